"""What `measure` returns: the bounds, and apart from them the measures."""

import math
from dataclasses import asdict, dataclass
from html import escape
from typing import Any, Self

import numpy as np

from genbound.certificate.claim import Claim
from genbound.certificate.theorems import THEOREMS, Evidence
from genbound.certificate.theorems.norms import LOG_STEP, log_unclipped
from genbound.core.arrays import Floats
from genbound.core.diagnostic import Diagnostic
from genbound.core.layout import columns
from genbound.core.notebook import grid
from genbound.core.rounding import confidence, is_vacuous, percent, percent_up
from genbound.nn.measures.layers import LayerNorms

_ASSUMED = (
    "The rows, and the new rows, are independent draws from one unchanging population.",
    "The architecture and the preparation of the inputs were chosen without these rows; "
    "the weights may have been trained on them.",
    "The network is the function that its weights define in exact arithmetic.",
)
_PERCENTILES = (0, 1, 5, 10, 25, 50, 75, 90, 100)
_MOST_POINTS = 2000
_OPERATORS = "Norms of each layer's operator, with batch norm folded in"

Table = tuple[str, list[list[str]], str]
"""A caption, the rows with their heading first, and each column's alignment."""


@dataclass(frozen=True, repr=False)
class NormBound:
    """With probability at least 1 − `delta`, the network's true error is at most `risk_bound`."""

    risk_bound: float
    log10_bound: float
    """The bound before it is cut at 1, in orders of magnitude."""
    vacuous: bool
    theorem: str
    delta: float
    margin: float
    margin_risk: float
    """The share of the rows whose margin is at most `margin`."""
    predictor: str
    assumptions: tuple[str, ...]
    evidence: Evidence

    @classmethod
    def of(cls, claim: Claim, also_assumes: tuple[str, ...]) -> Self:
        step = claim.evidence.get("theta_step")
        return cls(
            risk_bound=claim.bound,
            log10_bound=log_unclipped(claim.theorem, claim.evidence, claim.delta) / math.log(10),
            vacuous=is_vacuous(claim.bound),
            theorem=claim.theorem,
            delta=claim.delta,
            margin=0.0 if step is None else math.exp(step * LOG_STEP),
            margin_risk=claim.observed,
            predictor=claim.predictor,
            assumptions=(*_ASSUMED, *also_assumes),
            evidence=claim.evidence,
        )

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"assumptions": list(self.assumptions), "evidence": dict(self.evidence)}

    def __str__(self) -> str:
        if self.vacuous:
            return f"vacuous: 10^{math.ceil(self.log10_bound * 10) / 10:.1f}"
        return f"at most {percent_up(self.risk_bound)}"

    def __repr__(self) -> str:
        return f"<NormBound {self.theorem}, {self}>"


@dataclass(frozen=True, eq=False, repr=False)
class NetworkMeasures:
    model: str
    sha256: str
    """Of the folded layers and how they are joined."""
    delta: float
    bounds: dict[str, NormBound]
    """They hold together with probability 1 − `delta`, so the least may be quoted."""
    refused: dict[str, str]
    """Each bound whose theorem does not cover the network, and the layer at fault."""
    measures: Diagnostic
    layers: tuple[LayerNorms, ...]
    margins: Floats
    """One for each row, in order."""
    normalised_margins: Floats | None
    """`None` for a network that no bound covers."""

    @property
    def n_rows(self) -> int:
        return len(self.margins)

    def plot(self, ax: Any = None, *, normalised: bool = True, **style: Any) -> Any:
        """Draw the margins' cumulative distribution, and return the axes.

        `style` goes to `ax.plot`.
        """
        if ax is None:
            from matplotlib import pyplot

            ax = pyplot.gca()
        scaled = self.normalised_margins if normalised else None
        ordered = np.sort(self.margins if scaled is None else scaled)
        shown = np.linspace(0, self.n_rows - 1, min(self.n_rows, _MOST_POINTS)).astype(np.intp)
        ax.plot(ordered[shown], (shown + 1) / self.n_rows, **{"drawstyle": "steps-post", **style})
        ax.set_xlabel("margin" if scaled is None else "spectrally normalised margin")
        ax.set(ylim=(-0.02, 1.02), ylabel="share of rows with at most this margin")
        ax.grid(visible=True, alpha=0.3)
        if style.get("label"):
            ax.legend(loc="lower right")
        return ax

    def to_dict(self) -> dict[str, Any]:
        """JSON values. An infinite measure is the text "inf" or "-inf", which `float` reads."""
        measures = self.measures.to_dict()
        measures["values"] = {
            name: str(value) if value in (math.inf, -math.inf) else value
            for name, value in measures["values"].items()
        }
        return {
            "model": self.model,
            "sha256": self.sha256,
            "n_rows": self.n_rows,
            "delta": self.delta,
            "bounds": {name: bound.to_dict() for name, bound in self.bounds.items()},
            "refused": dict(self.refused),
            "measures": measures,
            "layers": [asdict(layer) for layer in self.layers],
            "margin_percentiles": _percentiles(self.margins),
            "normalised_margin_percentiles": _percentiles(self.normalised_margins),
        }

    def _title(self) -> str:
        return f"{self.model} (deterministic, {self.sha256[:12]}) on {self.n_rows:,} rows."

    def _tables(self) -> list[Table]:
        proved = [["bound", "true error", "margin", "rows within", "theorem"]]
        proved += [
            [name, str(b), f"{b.margin:.3g}", percent(b.margin_risk), THEOREMS[b.theorem].title]
            for name, b in self.bounds.items()
        ]
        proved += [[name, "refused", "", "", reason] for name, reason in self.refused.items()]
        assumed = [["all", assumption] for assumption in _ASSUMED]
        assumed += [[k, a] for k, b in self.bounds.items() for a in b.assumptions[len(_ASSUMED) :]]
        values = self.measures.values
        measures = [["measure", "value", "over the margin"]] + [
            [name, _shown(value), _shown(values.get(f"{name}_over_margin", ""))]
            for name, value in values.items()
            if not name.endswith("_over_margin")
        ]
        norms = [["layer", "spectral", "at most", "Frobenius", "(2,1)"]] + [
            [n.name, *map(_shown, (n.spectral, n.spectral_bound, n.frobenius, n.norm_2_1))]
            for n in self.layers
        ]
        together = f"Bounds, which hold together with {confidence(self.delta)} confidence"
        bounds = [
            (together, proved, "<<>><"),
            ("Assumptions", [["bound", "assumes"], *assumed], "<<"),
        ]
        why_none = "No norm bound covers this network", [["why"], [*self.refused.values()][:1]], "<"
        return [
            *(bounds if self.bounds else [why_none]),
            (f"Diagnostics, not certificates. {self.measures.caveat}", measures, "<>>"),
            (_OPERATORS if self.bounds else "Norms of each weight matrix", norms, "<>>>>"),
        ]

    def __str__(self) -> str:
        tables = (f"{caption}\n{columns(rows, sides)}" for caption, rows, sides in self._tables())
        return "\n\n".join([self._title(), *tables])

    def __repr__(self) -> str:
        least = min(self.bounds.values(), key=lambda one: one.log10_bound, default="not bounded")
        return f"<NetworkMeasures of {self.model} on {self.n_rows:,} rows; true error {least}>"

    def _repr_html_(self) -> str:
        tables = (grid(caption, rows) for caption, rows, _ in self._tables())
        return f"<p><b>{escape(self._title())}</b></p>{''.join(tables)}"


def _percentiles(margins: Floats | None) -> dict[str, float]:
    if margins is None:
        return {}
    found = np.percentile(margins, _PERCENTILES, method="inverted_cdf")
    return dict(zip(map(str, _PERCENTILES), found.tolist(), strict=True))


def _shown(value: float | str | None) -> str:
    if isinstance(value, float):
        return f"{value:.4g}"
    return f"{value:,}" if isinstance(value, int) else "not reached" if value is None else value

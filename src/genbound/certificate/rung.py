"""One bound on the ladder, taken apart."""

import math
from dataclasses import dataclass
from typing import Any

from genbound.certificate.claim import Claim
from genbound.certificate.quantity import Quantity
from genbound.certificate.theorems import THEOREMS, Evidence
from genbound.certificate.theorems.plain import PLAIN
from genbound.certificate.theorems.votes import NEVER_BEST
from genbound.certificate.what_if import with_more_rows, without_complexity
from genbound.core.rounding import is_vacuous, number

_MOST_ROWS = 10**15


@dataclass(frozen=True)
class Rung:
    """A bound that holds on its own. Its terms and the rows that it would need are diagnostics."""

    claim: Claim
    held_out: bool
    constant_guess_error: float

    @property
    def theorem(self) -> str:
        return self.claim.theorem

    @property
    def risk_bound(self) -> float:
        return self.claim.bound

    @property
    def unclipped(self) -> float:
        """The bound before it is cut at 1."""
        return self._evaluate(self.claim.evidence)

    @property
    def vacuous(self) -> bool:
        return is_vacuous(self.claim.bound / self._cap)

    @property
    def name(self) -> str:
        return PLAIN[self.theorem][0] if self.theorem in PLAIN else THEOREMS[self.theorem].title

    @property
    def charges_for(self) -> str:
        return PLAIN.get(self.theorem, ("", "the freedom to choose the model"))[1]

    def in_words(self, measure: Quantity) -> tuple[str, str, str]:
        """The bound, what it charges for, and its terms."""
        shown = number if measure.kind.is_graded else "{:,.1%}".format
        base, complexity, confidence = map(shown, self.terms().values())
        terms = f"base {base} + complexity {complexity} + confidence {confidence}"
        terms += f", on {self.claim.n_rows:,} {'held-out' if self.held_out else 'training'} rows"
        if (theta := self.claim.evidence.get("theta")) is not None:
            terms += f", at the margin {theta:.2g}"
        if self.vacuous and (needed := self.rows_to_reach(0.999 * self._cap)) is not None:
            terms += f"; needs about {float(f'{needed:.2g}'):,.0f} rows"
        bound = "vacuous" if self.vacuous else f"≤ {measure.shown_up(self.unclipped)}"
        return bound, f"charges for {self.charges_for} ({self.theorem})", terms

    @property
    def _cap(self) -> float:
        return self.claim.evidence.get("loss_cap", 1.0)

    def terms(self) -> dict[str, float]:
        """Three terms that add up to `unclipped`.

        `empirical` is what remains with no complexity and endless rows, `confidence` is what the
        actual number of rows adds to it, and `complexity` is the rest.
        """
        simple = dict(without_complexity(self.claim.evidence))
        value, theorem = self.unclipped, THEOREMS[self.theorem]
        if self.theorem in NEVER_BEST:  # they are undefined for one voter, and rest on this bound
            theorem, simple = THEOREMS["margin-kl"], {**simple, "kl": 0}
            del simple["models"]
        plain = min(value, float(theorem.unclipped(simple, self.claim.delta)))
        endless = with_more_rows(simple, _MOST_ROWS // self.claim.n_rows)
        empirical = min(plain, float(theorem.unclipped(endless, self.claim.delta)))
        complexity, confidence = value - plain, plain - empirical
        return {"empirical": empirical, "complexity": complexity, "confidence": confidence}

    def rows_to_reach(self, target: float) -> int | None:
        """Roughly the rows that bring the bound below `target`, if the observed rates stay."""

        def reaches(factor: float) -> bool:
            return self._evaluate(with_more_rows(self.claim.evidence, factor)) < target

        low, high = 1.0, float(_MOST_ROWS // self.claim.n_rows)
        if reaches(low):
            return self.claim.n_rows
        if not reaches(high):
            return None
        while high > 1.01 * low:
            middle = math.sqrt(low * high)
            low, high = (low, middle) if reaches(middle) else (middle, high)
        return math.ceil(high * self.claim.n_rows)

    def to_dict(self) -> dict[str, Any]:
        return {
            "theorem": self.theorem,
            "name": self.name,
            "charges_for": self.charges_for,
            "title": THEOREMS[self.theorem].title,
            "risk_bound": self.risk_bound,
            "delta": self.claim.delta,
            "empirical_risk": self.claim.observed,
            "n_rows": self.claim.n_rows,
            "predictor": self.claim.predictor,
            "held_out": self.held_out,
            "vacuous": self.vacuous,
            "evidence": dict(self.claim.evidence),
            "unclipped": self.unclipped,
            "terms": self.terms(),
            "rows_needed": self.rows_to_reach(0.999) if self.vacuous else None,
            "rows_to_beat_constant_guess": self.rows_to_reach(self.constant_guess_error),
        }

    def _evaluate(self, evidence: Evidence) -> float:
        return float(THEOREMS[self.theorem].unclipped(evidence, self.claim.delta))

"""Several bounds on one model, as a table in plain text and for a notebook."""

import math
from dataclasses import dataclass
from typing import Any

from genbound.certificate.certificate import Certificate
from genbound.certificate.rung import Rung
from genbound.certificate.wording import as_card
from genbound.core.diagnostic import Diagnostic
from genbound.core.layout import columns, headed
from genbound.core.notebook import grid
from genbound.core.rounding import confidence, percent, percent_up
from genbound.report.diagnostics import Diagnostics

_HEADER = ["bound", "rows", "θ", "empirical", "complexity", "confidence", "error ≤", ""]


@dataclass(frozen=True)
class Rungs:
    """Each of the `rungs` holds on its own at δ. `certificate` holds for the best of them."""

    certificate: Certificate
    diagnostics: Diagnostics

    @property
    def rungs(self) -> tuple[Rung, ...]:
        return self.diagnostics.ladder

    def to_dict(self) -> dict[str, Any]:
        return {**self.certificate.to_dict(), "rungs": [rung.to_dict() for rung in self.rungs]}

    def __str__(self) -> str:
        lines = list(map(_line, self.rungs))
        filled = map(any, zip(*lines, strict=True))  # a column that no rung fills has no heading
        header = [heading * is_filled for heading, is_filled in zip(_HEADER, filled, strict=True)]
        return (
            f"Each rung holds on its own with {confidence(self.certificate.delta)} confidence; "
            f"they do not all hold at once.\n\n{columns([header, *lines], '<>>>>>><')}\n\n"
            "The three terms add up to the bound. They and the rows needed are diagnostics: the\n"
            "estimate supposes that the observed rates and the size of the model stay as they are."
            "\n\nFor the best of the rungs, with δ shared among all that were tried:\n"
            + headed(self.certificate.statement, self._details())
        )

    def _repr_html_(self) -> str:
        caption = (
            "The claim above is for the best rung, with δ shared among all that were tried. Each "
            f"rung holds on its own with {confidence(self.certificate.delta)} confidence. Its "
            "three terms and the rows needed are diagnostics."
        )
        table = grid(caption, [_HEADER, *map(_line, self.rungs)])
        return as_card(self.certificate, self._details(), table)

    def _details(self) -> list[tuple[str, str]]:
        return self.certificate.details()


def training_text(bound: Diagnostic) -> str:
    thetas, shares, limits = bound.values.values()
    table = [
        ["margin at most", *(f"{theta:g}" for theta in thetas)],
        ["share of the rows", *map(percent, shares)],
        ["bound on that share", *(f"{math.ceil(limit * 1e4) / 100:g}%" for limit in limits)],
    ]
    heading = f"{bound.name} is no certificate.\n{bound.caveat}"
    return f"{heading}\n\n{columns(table, '<' + '>' * len(thetas))}"


def _line(rung: Rung) -> list[str]:
    note, theta = "", rung.claim.evidence.get("theta")
    if rung.vacuous:
        note = "vacuous with any number of rows"
        if (needed := rung.rows_to_reach(0.999)) is not None:
            note = f"vacuous; needs about {float(f'{needed:.2g}'):,.0f} rows"
    given = [rung.theorem, f"{rung.claim.n_rows:,}", "" if theta is None else f"{theta:.2f}"]
    terms = (f"{term:.1%}" for term in rung.terms().values())
    return [*given, *terms, percent_up(rung.unclipped), note]

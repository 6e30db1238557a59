"""Several bounds on one model, as a table in plain text and for a notebook."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from genbound.certificate.certificate import Certificate
from genbound.certificate.issue import Offer, least
from genbound.certificate.rung import Rung
from genbound.certificate.theorems import Evidence
from genbound.certificate.theorems.votes import NEVER_BEST
from genbound.certificate.wording import as_card
from genbound.core.budget import Budget
from genbound.core.diagnostic import Diagnostic
from genbound.core.layout import columns, headed
from genbound.core.notebook import grid
from genbound.core.rounding import percent
from genbound.report.content import Content
from genbound.report.diagnostics import Diagnostics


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
        return f"{headed(self.certificate.statement, self._details())}\n\n{self.table()}"

    def table(self) -> str:
        """The rungs in words, the lowest first."""
        lines = [(name, text) for name, *texts in self._lines() for text in texts]
        return headed(Content.of(self).ladder_caption, lines)

    def _repr_html_(self) -> str:
        rows = [["name", "bound", "", "terms"], *self._lines()]
        table = grid(Content.of(self).ladder_caption, rows)
        return as_card(self.certificate, self._details(), table)

    def _lines(self) -> list[list[str]]:
        rungs = sorted(self.rungs, key=lambda rung: rung.unclipped)
        return [[rung.name, *rung.in_words(self.certificate.measure)] for rung in rungs]

    def _details(self) -> list[tuple[str, str]]:
        return self.certificate.details()


def part_of(delta: float, share: Fraction) -> float:
    return Budget(delta, (("", share),)).delta_for("")


def best_rung(
    evidence: dict[str, Evidence],
    tried: Iterable[str],
    delta: float,
    share: Fraction,
    *others: tuple[str, Fraction],
) -> tuple[Offer, Budget]:
    """The theorems that were `tried` divide `share` of δ, and the `others` have their own."""
    names = [theorem for theorem in tried if theorem not in NEVER_BEST]
    budget = Budget(delta, (*((name, share / len(names)) for name in names), *others))
    offers = (Offer(name, evidence[name], name) for name in evidence if name not in NEVER_BEST)
    return least(offers, budget), budget


def training_text(bound: Diagnostic) -> str:
    thetas, shares, limits = bound.values.values()
    table = [
        ["margin at most", *(f"{theta:g}" for theta in thetas)],
        ["share of the rows", *map(percent, shares)],
        ["bound on that share", *(f"{math.ceil(limit * 1e4) / 100:g}%" for limit in limits)],
    ]
    heading = f"{bound.name} is no certificate.\n{bound.caveat}"
    return f"{heading}\n\n{columns(table, '<' + '>' * len(thetas))}"

"""What a certificate bounds, and how its figures are shown."""

import math
from dataclasses import dataclass
from decimal import Decimal

from genbound.core import rounding
from genbound.measures import MEASURES, Measure
from genbound.tables.wording import counted


@dataclass(frozen=True)
class Quantity:
    """A certificate's `measure`. It follows from the plan."""

    name: str
    label: str | None
    """The class that counts as positive."""
    setting: float | None
    """The k of top-k, or the tolerance."""
    cap: float
    """The largest that the loss can be."""
    threshold: float | None
    """The confidence below which the model abstains."""
    baseline: str | None
    """The model whose loss is subtracted."""
    group: str | None
    """What the rows of one draw share."""
    floor: float = 0.0
    """The least that the loss can be."""
    best: float = 1.0
    """The figure from which the loss is taken, where higher is better."""
    cutoff: float | None = None
    """The score from which the model answers with the positive class."""
    strata: str | None = None

    @property
    def kind(self) -> type[Measure]:
        return MEASURES[self.name]

    @property
    def loss(self) -> str:
        return self.kind.wording.format(**vars(self))

    @property
    def is_plain_error(self) -> bool:
        is_error = self.name in ("error", "accuracy")
        return is_error and (self.threshold, self.baseline, self.cutoff) == (None, None, None)

    @property
    def called(self) -> str:
        """The name of its complement."""
        return "coverage" if self.kind.covers else self.name

    @property
    def leaves_rows_out(self) -> bool:
        """Whether some certifying rows may play no part in it."""
        kind = self.kind()
        return self.threshold is not None or (kind.picks_rows and not kind.averages_classes)

    def draws(self, count: int, unit: str) -> str:
        """The `n_rows` of a claim in words."""
        is_rarer = self.name == "auc" and unit == "row" and not self.strata
        return counted(count, unit) + " of the rarer class" * is_rarer

    @property
    def has_complement(self) -> bool:
        return self.kind.has_complement and self.baseline is None

    @property
    def merit(self) -> str | None:
        return self.kind.merit and self.kind.merit.format(**vars(self))

    def at_least(self, bound: float) -> float | None:
        """The certified figure, where higher is better."""
        if not self.has_complement:
            return None
        if self.kind.covers:  # the bound is a target, which was typed in decimals
            return float(1 - Decimal(repr(bound)))
        if self.best == self.cap == 1:
            return complement(bound)
        return math.nextafter(self.best - bound, -math.inf)

    def shown_observed(self, loss: float) -> str:
        """An observed loss as the figure that a sentence speaks of."""
        best = self.best if self.baseline is None else 0
        return self.shown(loss if self.merit is None else best - loss)

    def is_vacuous(self, bound: float) -> bool:
        return rounding.is_vacuous((bound - self.floor) / (self.cap - self.floor))

    def shown(self, value: float) -> str:
        return (rounding.number if self.kind.is_graded else rounding.percent)(value)

    def shown_up(self, value: float) -> str:
        return (rounding.number_up if self.kind.is_graded else rounding.percent_up)(value)

    def shown_down(self, value: float) -> str:
        return (rounding.number_down if self.kind.is_graded else rounding.percent_down)(value)

    def shown_target(self, value: float) -> str:
        return f"{value:,.10g}" if self.kind.is_graded else f"{100 * value:.10g}%"


def complement(upper_bound: float) -> float:
    """1 − bound, rounded down."""
    return max(1 - upper_bound - 2.0**-52, 0.0)

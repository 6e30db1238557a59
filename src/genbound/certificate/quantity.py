"""What a certificate bounds, and how its figures are shown."""

from dataclasses import dataclass

from genbound.core import rounding
from genbound.measures import MEASURES, Measure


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

    @property
    def kind(self) -> type[Measure]:
        return MEASURES[self.name]

    @property
    def loss(self) -> str:
        return self.kind.wording.format(**vars(self))

    @property
    def is_plain_error(self) -> bool:
        return (self.name, self.threshold, self.baseline) == ("error", None, None)

    @property
    def has_complement(self) -> bool:
        return self.kind.has_complement and self.baseline is None

    def shown(self, value: float) -> str:
        return (rounding.number if self.kind.is_graded else rounding.percent)(value)

    def shown_up(self, value: float) -> str:
        return (rounding.number_up if self.kind.is_graded else rounding.percent_up)(value)

    def shown_down(self, value: float) -> str:
        return (rounding.number_down if self.kind.is_graded else rounding.percent_down)(value)

    def shown_target(self, value: float) -> str:
        return f"{value:.10g}" if self.kind.is_graded else f"{100 * value:.10g}%"


def complement(upper_bound: float) -> float:
    """1 − bound, rounded down."""
    return max(1 - upper_bound - 2.0**-52, 0.0)

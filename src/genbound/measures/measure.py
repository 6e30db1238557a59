"""A measure gives each row a loss. It knows nothing of groups, slices, baselines or δ."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from genbound.core.arrays import Array, Floats, Mask

Codes = NDArray[np.integer[Any]]
Costs = dict[str, dict[str, float]]
"""By truth, and then by prediction."""


@dataclass(frozen=True)
class Answers:
    """One model's labels beside the truth, as positions in `texts`."""

    truth: Codes
    guesses: Sequence[Codes]
    """The best first. Only top-k has several."""
    unknown: Mask
    """Where the first is missing or is no known label. It must count as the worst answer."""
    positive: int | None
    texts: Sequence[str]
    key_of: Callable[[str], str]
    """Equal for two spellings of one label."""

    @property
    def said(self) -> Codes:
        return self.guesses[0]


class Term(NamedTuple):
    """Each row's loss, from 0 to 1, and the rows over which it is averaged: by default all."""

    loss: Array
    concerned: Mask | bool = True


@dataclass(frozen=True)
class Measure:
    """A measure of labels writes `term`, and one of numbers writes `losses`."""

    k: int | None = None
    tolerance: float | None = None
    clip: float | None = None
    costs: Costs | None = None
    grade_range: tuple[float, float] | None = None
    coverage: float | None = None

    wording: ClassVar[str]
    """The loss in a sentence. It may use `label`, `setting` and `cap`."""
    merit: ClassVar[str | None] = None
    """What a sentence speaks of instead, where nobody would name the loss."""
    aliases: ClassVar[tuple[str, ...]] = ()
    needs: ClassVar[str | None] = None
    """The one setting above that it takes."""
    caveat: ClassVar[str | None] = None
    """What a reader could wrongly conclude from it."""
    is_numeric: ClassVar[bool] = False
    """Whether it reads numbers instead of labels."""
    reads_truth: ClassVar[bool] = True
    reads_grades: ClassVar[bool] = False
    reads_losses: ClassVar[bool] = False
    reads_scores: ClassVar[bool] = False
    """Whether it reads a score for the positive class instead of the model's label."""
    reads_probabilities: ClassVar[bool] = False
    covers: ClassVar[bool] = False
    """Whether the answer is an interval or a set, whose size the certifying rows settle."""
    is_mean: ClassVar[bool] = True
    """Whether it is the mean of the `term` or the `losses`, perhaps class by class."""
    is_f1: ClassVar[bool] = False
    is_graded: ClassVar[bool] = False
    """Whether the loss has units of its own. If not, it is 0 or 1."""
    about_one_class: ClassVar[bool] = False
    has_complement: ClassVar[bool] = False
    """Whether people quote one minus the loss, under the measure's name."""
    goes_by_answer: ClassVar[bool] = False
    """Whether the model's answer picks the concerned rows, so that two models have their own."""
    averages_classes: ClassVar[bool] = False
    """Whether each true class weighs the same."""
    ignores_class_shares: ClassVar[bool] = False
    """Whether it stays the same when one class is oversampled."""
    is_seldom_zero: ClassVar[bool] = True
    """Whether no loss at all, on many rows, suggests that the model has seen them."""

    @property
    def cap(self) -> float:
        """What a loss of 1 is in the measure's own units."""
        return 1.0 if self.clip is None else self.clip

    @property
    def picks_rows(self) -> bool:
        """Whether it may concern only some of the rows."""
        return self.is_f1 or (self.about_one_class and not self.reads_scores)

    @property
    def floor(self) -> float:
        """What a loss of 0 is in those units."""
        return 0.0

    @property
    def span(self) -> float:
        return self.cap - self.floor

    def ends(self, is_difference: bool) -> tuple[float, float]:
        """The least and the most that the loss, or the difference of two, can be."""
        return (-self.span, self.span) if is_difference else (self.floor, self.cap)

    @property
    def best(self) -> float:
        """The figure from which the loss is taken, where people quote the rest."""
        return 1.0 if self.grade_range is None else self.grade_range[1]

    def term(self, answers: Answers) -> Term:
        raise NotImplementedError

    def losses(self, truth: Any, answers: Floats) -> Floats:
        """From 0 to 1, in a new array. A missing answer has the largest."""
        raise NotImplementedError

    def constant_guess(self, sizes: Floats, answers: Answers) -> tuple[int, float] | None:
        """The best single label for classes of these sizes and its loss, if that is telling."""
        return None

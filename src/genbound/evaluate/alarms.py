"""Rows in order, watched for a loss above a limit, with δ divided among the limits and slices."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from genbound.bounds.changes import first_alarm, first_alarm_in_groups
from genbound.certificate.goals import Goal
from genbound.certificate.plan import Plan
from genbound.core.arrays import Floats, Mask, Rows
from genbound.core.errors import InputError
from genbound.evaluate import roles
from genbound.evaluate.answered import called_positive, negative_class
from genbound.evaluate.answers import positive_position
from genbound.evaluate.cells import count
from genbound.evaluate.fits import fits_of
from genbound.evaluate.labels import Labels
from genbound.measures.measure import Answers, Measure
from genbound.sampling.designs import group_codes
from genbound.tables.batch import TRUTH, Batch, Coded, unlabelled
from genbound.tables.labels import answer_key

FEW_GROUPS = 30


@dataclass(frozen=True)
class Limit:
    """The most that a goal's loss may be: on all rows, in one slice, or in each of a column's."""

    goal: Goal
    most: float
    column: str | None = None
    value: str | None = None
    besides: tuple[str, ...] = ()
    """The column's values that have a limit of their own."""


@dataclass(frozen=True)
class Alarm:
    """A loss that has provably been above its `limit`. Rows are counted from 1."""

    goal: Goal
    limit: float
    slice: str | None
    """That for which it is proved, unless it is for all rows."""
    proved_at: int
    since: int
    """An estimate, like the rest."""
    observed: float
    """The loss from `since` to `proved_at`."""
    mostly_in: str | None = None
    """For all rows, the slice that then exceeded the limit by most."""


def can_watch(goal: Goal, measure: Measure) -> bool:
    """Whether it follows from the mean of a loss that each row has by itself."""
    is_apart = goal.is_difference and measure.goes_by_answer
    is_mean = (measure.is_mean or measure.is_f1) and not measure.averages_classes
    return is_mean and not is_apart and goal.scope != "gap"


@dataclass(frozen=True)
class Watched:
    plan: Plan
    rows: Batch
    """One without a label counts as the best case, so that a late label changes no guarantee."""
    counts: Mask
    apart: Sequence[str] = ()
    """Look-alike classes that the model tells apart."""
    reach: float = 0.0
    """That of the certified intervals or sets."""
    groups: Rows | None = None
    """Equal for rows that may err together."""

    def alarms(self, limits: Sequence[Limit], *, of_the_last_few: bool = False) -> list[Alarm]:
        """The limits on all rows have one half of δ, and those on slices the other.

        `of_the_last_few` is a diagnostic: it counts row by row where groups are too few.
        """
        if not len(self.rows):
            return []
        found, sizes = [], pd.Series([one.column is None for one in limits]).value_counts()
        terms = {goal: self._term(goal) for goal in {one.goal for one in limits}}
        for limit in limits:
            (losses, concerned), (most, figure) = terms[limit.goal], self._scale(limit)
            delta = self.plan.delta / len(sizes) / sizes[limit.column is None]
            for name, own, share in self._parts(limit):
                if self.groups is not None and of_the_last_few:
                    own = own[_last_few(self.groups[own])]
                given = losses[own], concerned[own], most, delta * share
                if self.groups is None or of_the_last_few:
                    rise = first_alarm(*given)
                else:
                    rise = first_alarm_in_groups(*given, self.groups[own])
                if not rise:
                    continue
                during = (stretch := own[rise[0] : rise[1] + 1])[concerned[stretch]]
                worst = None if name else self._worst_slice(during, losses[during] - most)
                rows = int(stretch[-1]) + 1, int(during[0]) + 1
                observed = figure(float(losses[during].mean()))
                found.append(Alarm(limit.goal, limit.most, name, *rows, observed, worst))
        return sorted(found, key=lambda alarm: alarm.proved_at)

    def strangers(self, named: Sequence[str]) -> Mask:
        """The rows with a label like "pending", which nobody named and no model says."""
        if not isinstance(self.rows.columns.get(TRUTH), Coded) or self.plan.measure.covers:
            return np.zeros(len(self.rows), bool)
        codes, texts, positive = self._labels
        keys = set(map(self._key, (*named, *(self.plan.costs or ()))))
        known = {0, positive, *(code for code, text in enumerate(texts) if self._key(text) in keys)}
        known.update(*(np.unique(one).tolist() for role, one in codes.items() if role != TRUTH))
        others = set(range(len(texts))) - known
        is_the_negative = len(others) == 1 and len(known) == 2 and self.plan.reads_scores
        return np.isin(codes[TRUTH], [] if is_the_negative else list(others))

    @property
    def positive(self) -> str | None:
        if not (self.plan.has_positive and len(self.rows)):
            return self.plan.positive
        return self._labels[1][self._labels[2]]

    def _scale(self, limit: Limit) -> tuple[float, Callable[[float], float]]:
        """The limit as a mean loss from 0 to 1, and the way back."""
        measure = self.plan.named(limit.goal.metric)[1]
        low, high = measure.ends(limit.goal.is_difference)
        if not 0 < (most := (limit.most - low) / (high - low)) < 1:
            raise InputError(f"every model or none meets the limit on {limit.goal.name}; change it")
        if measure.is_f1:
            return 2 * most / (1 + most), lambda loss: loss / (2 - loss)
        return most, lambda loss: low + (high - low) * loss

    def _parts(self, limit: Limit) -> Iterator[tuple[str | None, Rows, float]]:
        """Slices may appear at any time, so the j-th to do so has 1/(j(j+1)) of their δ."""
        if limit.column is None:
            yield None, np.arange(len(self.rows)), 1.0
            return
        column, codes = self._slices[limit.column]
        besides = set(map(self._key, limit.besides))
        for j, own in enumerate(pd.Series(codes).groupby(codes).indices.values(), 1):
            name = f"{limit.column} = {(text := column.texts[column.codes[own[0]]].strip())!r}"
            if limit.value is None and self._key(text) not in besides:
                yield name, own, 1 / (j * (j + 1))
            elif limit.value is not None and self._key(text) == self._key(limit.value):
                yield name, own, 1.0

    @cached_property
    def _slices(self) -> dict[str, tuple[Coded, Rows]]:
        each = {n: self.rows.columns[roles.slice_role(at)] for at, n in enumerate(self.plan.sliced)}
        return {name: (one, group_codes(one, self.plan.exact_labels)) for name, one in each.items()}

    def _worst_slice(self, rows: Rows, excess: Floats) -> str | None:
        found = []
        for name, (column, codes) in self._slices.items():
            clarity = np.bincount(own := codes[rows], excess) / np.sqrt(np.bincount(own).clip(1))
            text = column.texts[column.codes[np.argmax(codes == clarity.argmax())]]
            found.append((clarity.max(), f"{name} = {text.strip()!r}"))
        return max(found)[1] if found else None

    def _key(self, text: str) -> str:
        return answer_key(text, self.plan.exact_labels or text.strip() in self.apart)

    def _term(self, goal: Goal) -> tuple[Floats, Mask]:
        measure = self.plan.named(goal.metric)[1]
        with np.errstate(invalid="ignore", over="ignore"):
            losses, concerned = self._own_term(measure, 0)
            if goal.is_difference:
                losses = (1 + losses - self._own_term(measure, None)[0]) / 2
        concerned = self.counts & concerned
        if (threshold := self.plan.threshold) is not None:
            concerned &= ~(self.rows.columns[roles.confidence_role(0)] < threshold)
        return np.where(unlabelled(self.rows), 0.0, losses), concerned

    def _own_term(self, measure: Measure, candidate: int | None) -> tuple[Floats, Mask | bool]:
        plan, columns = self.plan, self.rows.columns
        own = [roles.answer_role(candidate, rank) for rank in range(measure.k or 1)]
        if measure.covers:
            least = self.reach * (-1 if measure.is_numeric else 1)
            return (fits_of(self.rows, 0, plan)[0] < least).astype(float), True
        if measure.is_numeric:
            return measure.losses(columns.get(TRUTH), columns[own[0]]), True
        codes, texts, positive = self._labels
        if measure.reads_scores:
            scores = columns[roles.score_role(candidate)]
            return np.square(scores - (codes[TRUTH] == positive)), True
        if plan.cutoff is None or candidate is None:
            guesses = [codes[role] for role in own]
        else:
            negative = negative_class(range(1, len(texts)), positive, positive)
            is_other = (codes[TRUTH] != positive) & (codes[TRUTH] != 0)  # so "no" is right
            is_called = called_positive(columns[roles.score_role(0)], plan.cutoff)
            guesses = [np.where(is_called, positive, np.where(is_other, codes[TRUTH], negative))]
        truth = np.where(codes[TRUTH] == 0, guesses[0], codes[TRUTH])
        term = measure.term(Answers(truth, guesses, guesses[0] == 0, positive, texts, self._key))
        return 1.0 * term.loss, term.concerned

    @cached_property
    def _labels(self) -> tuple[dict[str, Rows], list[str], int]:
        """By role, codes for the texts, of which 0 is a missing one; and the positive class's."""
        plan, columns, names = self.plan, self.rows.columns, {TRUTH: TRUTH}
        for rank in range(plan.ranks or 1):
            own, rival = roles.answer_role(0, rank), roles.answer_role(None, rank)
            names |= {own: roles.guess_key(rank), rival: rival}
        names = {role: name for role, name in names.items() if role in columns}
        labels = Labels(count({names[role]: columns[role] for role in names}), plan, self.apart)
        codes = {role: labels.merged(name, columns[role]) for role, name in names.items()}
        texts = list(labels.cells.keys[TRUTH].texts)
        if plan.positive and len(texts) < 3 and labels.code_of(plan.positive) is None:
            texts.append(plan.positive)  # it may be rare
        texts += ["another class"] * (plan.cutoff is not None and len(texts) < 3)
        return codes, texts, 1 + positive_position(plan, texts[1:]) if plan.has_positive else 0


def _last_few(groups: Rows) -> slice:
    """The end of a log that has too few groups, unless it is a small part of it."""
    n_rows = np.count_nonzero(np.maximum.accumulate(pd.factorize(groups[::-1])[0]) < FEW_GROUPS - 1)
    return slice(len(groups) - n_rows * (10 * n_rows >= len(groups)), None)

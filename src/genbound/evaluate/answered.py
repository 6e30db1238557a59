"""One candidate's rows as a tally counted them, ready to be scored for any goal and cut-off."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from genbound.certificate.goals import Goal
from genbound.certificate.plan import Plan
from genbound.core.arrays import Array, Floats
from genbound.core.errors import InputError
from genbound.evaluate import roles
from genbound.evaluate.cells import Cells
from genbound.evaluate.labels import Labels
from genbound.evaluate.tally import Tally
from genbound.store.archive import digest
from genbound.tables.batch import GROUP, TRUTH, Coded

_ROWS_AT_ONCE = 2**20


@dataclass(frozen=True)
class ScoredRows:
    cells: Array
    """The position of each row's cell."""
    scores: Any = None
    rival: Floats | None = None
    fits: Any = None
    sizes: Any = None


@dataclass(frozen=True)
class Answered:
    tally: Tally
    candidate: int
    by_goal: dict[Goal, Labels]
    """For each of the tally's goals."""

    @classmethod
    def of(
        cls, tally: Tally, candidate: int, apart: Sequence[str] = (), classes: Sequence[str] = ()
    ) -> Self:
        known = tally.plan, apart, classes, tally.first_lines
        by_goal = {goal: Labels(tally.cells(candidate, goal), *known) for goal in tally.goals}
        return cls(tally, candidate, by_goal)

    @property
    def plan(self) -> Plan:
        return self.tally.plan

    @property
    def labels(self) -> Labels:
        return self.by_goal[self.plan.goals[0]]

    @property
    def has_own_cover(self) -> bool:
        return self.tally.has_own_cover[self.candidate]

    @cached_property
    def positive(self) -> int | None:
        return self.labels.positive(self.plan.positive) if self.plan.has_positive else None

    @cached_property
    def group_sizes(self) -> Array | None:
        cells = self.labels.cells
        return np.bincount(cells.codes(GROUP), cells.n) if GROUP in cells.keys else None

    @cached_property
    def rows(self) -> ScoredRows:
        keys, steps = self.labels.cells.keys, []
        own = np.zeros(len(self.labels.cells), np.int64)
        for key in keys.values():  # the cells so far, with one more key each time
            combinations, own = np.unique(own * len(key.texts) + key.codes, return_inverse=True)
            steps.append(combinations)
        position, found = np.argsort(own).astype(np.int32), []
        for spelt, values in (batches := self.tally.scored[self.candidate]):
            for start in range(0, n_rows := len(next(iter(values.values()))), _ROWS_AT_ONCE):
                cell: Array = np.zeros(min(_ROWS_AT_ONCE, n_rows - start), np.int64)
                for (name, key), combinations in zip(keys.items(), steps, strict=True):
                    codes = self.labels.merged(name, spelt[name][start : start + _ROWS_AT_ONCE])
                    cell = np.searchsorted(combinations, cell * len(key.texts) + codes)
                found.append(position[cell])
        kept = {name: _joined([one[name] for _, one in batches]) for name in values}
        return ScoredRows(np.concatenate(found), **kept)

    @cached_property
    def is_positive(self) -> Array:
        """For each of the `rows`."""
        return (self.labels.cells.codes(TRUTH) == self.positive)[self.rows.cells]

    @cached_property
    def by_class(self) -> tuple[Floats, Floats]:
        """The sorted scores of the positive rows, and those of the others."""
        scores = self.rows.scores
        return np.sort(scores[self.is_positive]), np.sort(scores[~self.is_positive])

    @cached_property
    def precision(self) -> Any:
        return _precision_of(self.rows.scores)

    def digest(self, *, with_answers: bool) -> str:
        """The hash of the rows alone, or with this candidate's answers. Certificates store it."""
        hashed, hashes, own = [TRUTH], self.tally.number_hashes, self.candidate
        if with_answers:
            hashed += roles.BASELINE, roles.answer_role(own), roles.confidence_role(own)
            hashed += roles.score_role(own), roles.score_role(None), roles.spread_role(own)
            hashed += roles.end_roles(own)
            hashed += sorted(role for role in hashes if role.startswith(roles.chance_role(own)))
        numbers = b"".join(hashes[role].digest() for role in hashed if role in hashes)
        return digest(self.labels.digest(with_answers=with_answers) + numbers)

    def in_precision(self, cutoff: Any) -> Any:
        with np.errstate(over="ignore"):
            return self.precision(cutoff).astype(float)

    def at_cutoff(self, cutoff: float) -> Cells:
        """The cells, with the positive class as the answer from this score on."""
        cells, truth = self.labels.cells, self.labels.cells.keys[TRUTH]
        is_called = self.rows.scores >= self.in_precision(cutoff)
        above = np.bincount(self.rows.cells[is_called], minlength=len(cells))
        said = Coded(np.repeat([self.positive or 0, self._negative], len(cells)), truth.texts)
        both = replace(cells.joined(cells), n=np.r_[above, cells.n - above])
        return both.having(roles.FIRST_GUESS, said).where(both.n > 0)

    def covered_from(self, cutoff: float) -> Cells:
        """The cells, whose loss counts the rows with a lower fit."""
        cells = self.labels.cells
        outside = np.bincount(self.rows.cells[self.rows.fits < cutoff], minlength=len(cells))
        return replace(cells, loss=outside.astype(float))

    @cached_property
    def _negative(self) -> int:
        """Without any such row, it is the code of a missing answer."""
        others = set(self.labels.cells.codes(TRUTH).tolist()) - {self.positive}
        is_about_all = self.plan.per_class or not all(m.about_one_class for m in self.plan.measures)
        if len(others) > 1 and is_about_all:
            raise InputError(
                f"a cut-off decides between two classes, and the truth has {len(others) + 1}; "
                "merge the others, or choose a measure of one class, such as recall"
            )
        return negative_class(others, self.positive, 0)


def _precision_of(scores: Floats) -> Any:
    """That from which the scores were widened. A stored 0.7 must reach a cut-off of 0.7."""
    with np.errstate(all="ignore"):
        kinds = (np.float16, np.float32) if (scores.round(6) != scores).any() else ()
        return next((kind for kind in kinds if (scores.astype(kind) == scores).all()), np.float64)


def called_positive(scores: Floats, cutoff: Any) -> Array:
    with np.errstate(over="ignore"):
        return scores >= float(_precision_of(scores)(cutoff))


def negative_class(classes: Iterable[Any], positive: Any, otherwise: Any) -> Any:
    """What a score below the cut-off says, as a code, a key or a name."""
    return min(set(classes) - {positive}, default=otherwise)


def _joined(parts: Sequence[Floats]) -> Floats:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)

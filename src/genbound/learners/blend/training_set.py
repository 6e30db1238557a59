"""The training rows in the forms that members need, their folds, and the work allowed."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from genbound.learners.arrays import Floats, Labels, Rows, Singles
from genbound.learners.blend.features import Features
from genbound.learners.folds import Groups, deal, take, usable_groups
from genbound.trees.threads import Team

T = TypeVar("T")
R = TypeVar("R")

_MOST_NUMBERS = 150_000_000  # 600 MB
_CELLS_FOR_FEATURES = 5_000_000
_CELLS_AT_ONCE = 1 << 21
_MOST_SCORED_ROWS = 40_000
_MOST_SCORED_CELLS = 2_000_000
_ROWS_WORTH_THREADS = 400


class TrainingSet:
    """Rows are shuffled, with the scored ones first, fold by fold. Positions count in that order.

    `work` is roughly the seconds of one core that each family of members may take. Families turn
    it into rounds, steps or trees by fixed rates, so that no clock shapes the model.
    """

    def __init__(
        self,
        X: Floats,
        y: Labels,
        categorical: NDArray[np.bool_],
        effort: float,
        seed: int,
        team: Team,
        groups: Groups = None,
    ) -> None:
        self.X, self.categorical, self.effort, self._seed = X, categorical, effort, seed
        self.n_rows, self.n_classes = len(y), int(y.max()) + 1
        self.team = team if X.size * self.n_rows > 10 * _ROWS_WORTH_THREADS**2 else Team(1)
        groups = usable_groups(groups, y)
        self.order, self.folds = _dealt(y, groups, self.generator("folds"))
        self.y, self.groups = y[self.order], take(groups, self.order)
        self.n_scored = self.folds[-1].stop
        self.work = effort * min(45.0, max(6.0, (X.size / 5_000) ** 0.5, self.n_classes / 50))

        sample = self.order[: max(2_000, _CELLS_FOR_FEATURES // X.shape[1])]
        self.features = Features.fit(X[sample], categorical)
        kept = self.order[: max(2 * self.n_scored, _MOST_NUMBERS // max(1, self.features.width))]
        self.numbers = self._numbers(kept)
        """`Features` of every row, or of the first rows of a vast table."""

    @property
    def scored_y(self) -> Labels:
        return self.y[: self.n_scored]

    def generator(self, purpose: str, number: int = 0) -> np.random.Generator:
        """A stream of its own for each task, whichever thread runs it and when."""
        return np.random.default_rng([self._seed, number, *purpose.encode()])

    def map(self, function: Callable[[T], R], items: Iterable[T]) -> list[R]:
        return self.team.map(function, items)

    def _numbers(self, rows: Rows) -> Singles:
        numbers = np.empty((len(rows), self.features.width), np.float32)
        step = max(256, _CELLS_AT_ONCE // max(1, self.features.width))

        def fill(start: int) -> None:
            part = slice(start, start + step)
            numbers[part] = self.features.transform(self.X[rows[part]])

        self.map(fill, range(0, len(rows), step))
        return numbers


class Fold(NamedTuple):
    start: int
    stop: int
    outside: NDArray[np.bool_]
    """The rows to train on: all but the fold's own and the rest of their groups."""

    @property
    def rows(self) -> slice:
        return slice(self.start, self.stop)

    def others(self, n_rows: int) -> Rows:
        """The positions below `n_rows` that are outside the fold."""
        return np.flatnonzero(self.outside[:n_rows])


def _dealt(y: Labels, groups: Groups, generator: np.random.Generator) -> tuple[Rows, list[Fold]]:
    """An order of the rows, and folds at its front that each have the table's mix of classes."""
    n_rows, n_classes = len(y), int(y.max()) + 1
    if n_rows <= 1_000:
        n_folds = n_parts = min(5, n_rows)
    elif n_rows <= 50_000:
        n_folds, n_parts = (6, 6) if n_rows <= 2_500 else (4, 8)
    else:
        n_folds, n_parts = 2, 10
    most = min(_MOST_SCORED_ROWS, max(1_000, _MOST_SCORED_CELLS // n_classes))
    n_parts = max(n_parts, -(-n_folds * n_rows // most))
    shuffled = generator.permutation(n_rows)
    part = deal(y[shuffled], take(groups, shuffled), n_parts)
    # A large group is held out whole, but only so many of its rows are scored.
    parts = np.unique(part[part < n_folds])
    scored = [np.flatnonzero(part == k)[: -(-most // n_folds)] for k in parts]
    front, ends = np.concatenate(scored), np.cumsum([0, *map(len, scored)]).tolist()
    order = np.append(front, np.delete(np.arange(n_rows), front))
    return shuffled[order], [Fold(ends[k], ends[k + 1], part[order] != k) for k in parts]

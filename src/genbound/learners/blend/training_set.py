"""What a family of members is given (rows, folds and the work allowed), and what it returns."""

from typing import NamedTuple, Protocol

import numpy as np

from genbound.core.arrays import Array, Floats, Labels, Mask, Rows, Singles, row_chunks
from genbound.learners.blend.features import Effect, Features, fit_effects
from genbound.learners.folds import Groups, deal, take, usable_groups
from genbound.trees.threads import Team

_MOST_NUMBERS = 150_000_000  # 600 MB
_CELLS_FOR_FEATURES = 5_000_000
_CELLS_AT_ONCE = 1 << 21
_MOST_SCORED_ROWS = 40_000
_MOST_SCORED_CELLS = 2_000_000
_ROWS_WORTH_THREADS = 400
_FOLDS_FOR_EFFECTS = 8


class Member(Protocol):
    """It also has `to_state` and `from_state`."""

    def scores(self, X: Floats, numbers: Singles) -> Array:
        """Log odds for each row and class, up to a factor. `numbers` is `X` as `Features`.

        A row's scores are the same, bit for bit, in any batch.
        """


class Candidate(NamedTuple):
    name: str
    member: Member
    unseen: Array
    """The scores that each scored row got from a version of the member not trained on it."""


class TrainingSet:
    """Rows are shuffled, with the scored ones first, fold by fold. Positions count in that order.

    `work` is roughly the seconds of one core that each family of members may take. Families turn
    it into rounds, steps or trees by fixed rates, so that no clock shapes the model.
    A `y` of floats holds standardised numbers, for which a member has one score: its prediction.
    """

    def __init__(
        self,
        X: Floats,
        y: Array,
        categorical: Mask,
        effort: float,
        seed: int,
        team: Team,
        groups: Groups = None,
        keep_rows: bool = False,
    ) -> None:
        self.effort, self._seed = effort, seed
        self.n_rows, self.keep_rows, self.is_numeric = len(y), keep_rows, holds_numbers(y)
        self.n_classes = 1 if self.is_numeric else int(y.max()) + 1
        strata = strata_of(y)
        self.team = team if X.size * self.n_rows > 10 * _ROWS_WORTH_THREADS**2 else Team(1)
        groups = usable_groups(groups, strata)
        self.order, self.folds = _dealt(strata, groups, self.generator("folds"))
        self.effects: list[Effect] = []
        if self.n_classes <= 2 and categorical.any():
            parts, categorical = deal(strata, groups, _FOLDS_FOR_EFFECTS), categorical.copy()
            self.effects, X = fit_effects(X, y, categorical, parts)
            categorical[[effect.column for effect in self.effects]] = False
        self.X, self.categorical = X, categorical
        self.y, self.groups = y[self.order], take(groups, self.order)
        self.n_scored = self.folds[-1].rows.stop
        self.scored_y = self.y[: self.n_scored]
        self.work = effort * min(45.0, max(6.0, (X.size / 5_000) ** 0.5, self.n_classes / 50))

        sample = self.order[: max(2_000, _CELLS_FOR_FEATURES // X.shape[1])]
        self.features = Features.fit(X[sample], categorical, keep_rows)
        width = max(1, self.features.width)
        kept = self.order[: max(2 * self.n_scored, _MOST_NUMBERS // width)]
        self.numbers = np.empty((len(kept), self.features.width), np.float32)
        """`Features` of every row, or of the first rows of a vast table."""

        def fill(rows: slice) -> None:
            self.numbers[rows] = self.features.transform(X[kept[rows]])

        self.team.map(fill, row_chunks(len(kept), max(256, _CELLS_AT_ONCE // width)))

    def generator(self, purpose: str, number: int = 0) -> np.random.Generator:
        """A stream of its own for each task, whichever thread runs it and when."""
        return np.random.default_rng([self._seed, number, *purpose.encode()])


def holds_numbers(y: Array) -> bool:
    return y.dtype.kind == "f"


def strata_of(y: Array) -> Labels:
    """The classes, or the quarters of numbers."""
    return np.argsort(np.argsort(y, kind="stable")) * 4 // len(y) if holds_numbers(y) else y


class Fold(NamedTuple):
    rows: slice
    outside: Mask
    """The rows to train on: all but the fold's own and the rest of their groups."""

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
    return shuffled[order], [Fold(slice(ends[k], ends[k + 1]), part[order] != k) for k in parts]

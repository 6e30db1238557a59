"""An encoded table as finite numbers, seen both standardised and by rank."""

from typing import Annotated, Self

import numpy as np

from genbound.core.arrays import Array, Floats, Longs, Mask, Rows, Singles
from genbound.core.saved import Known, Saved, below, between, require
from genbound.learners.design import Design
from genbound.learners.few_rows import blurred

MODERATE = between(-1e15, 1e15)
"""The rule for the numbers that a saved blend computes with."""
_KNOTS = 33
_FEWEST_LEVELS, _MOST_LEVELS = 25, 1_000
_ROWS_OF_PRIOR = 20


class Features(Saved, frozen=True):
    """The columns of a `Design`, then the standardised rank of each number of 3 or more values."""

    design: Design
    ranked: Annotated[Longs, "n_ranked", below("n_features")]
    knots: Annotated[Floats, "n_ranked n_knots"]
    """A rank is interpolated between its column's quantiles, which may repeat."""
    ranks: Annotated[Floats, "n_ranked n_knots", MODERATE]

    @classmethod
    def fit(cls, X: Floats, categorical: Mask, keep_rows: bool) -> Self:
        ranked, knots, ranks = [], [], []
        for column in np.flatnonzero(~categorical):
            values = np.sort(X[~np.isnan(X[:, column]), column])
            if np.count_nonzero(np.diff(values)) < 2:
                continue
            positions = np.linspace(0, len(values) - 1, _KNOTS).astype(int)
            at = values[positions] if keep_rows else blurred(values, positions)
            middle = np.searchsorted(values, at, "left") + np.searchsorted(values, at, "right")
            found = np.interp(values, at, middle)
            if not np.ptp(found):
                continue
            ranked.append(column)
            knots.append(at)
            ranks.append((middle - found.mean()) / found.std())
        tables = np.reshape([knots, ranks], (2, -1, _KNOTS))
        return cls(Design.fit(X, categorical), np.array(ranked, np.int64), *tables)

    @property
    def width(self) -> int:
        return self.design.width + len(self.ranked)

    def view(self, *, by_rank: bool) -> Longs:
        """The columns of `transform`'s result that hold each feature once."""
        columns = np.arange(self.design.width, dtype=np.int64)
        if by_rank:
            replaced = np.searchsorted(self.design.numeric, self.ranked)
            columns[replaced] = np.arange(self.design.width, self.width)
        return columns

    def transform(self, X: Floats) -> Singles:
        numbers = np.empty((len(X), self.width), np.float32)
        numbers[:, : self.design.width] = self.design.transform(X)
        for index, column in enumerate(self.ranked):
            found = np.interp(X[:, column], self.knots[index], self.ranks[index])
            numbers[:, self.design.width + index] = found
        return np.nan_to_num(numbers, copy=False)

    def _check(self, known: Known) -> None:
        require(known.n_knots and (np.diff(self.knots) >= 0).all(), "knots", "is not ascending")


class Effect(Saved, frozen=True):
    """A category of many levels as one number: its rows' mean target, shrunk towards all rows'.

    Trees that may split such levels in any way fit their noise, and 0/1 columns drown a kernel.
    """

    column: Annotated[int, below("n_features")]
    values: Annotated[Floats, "n_levels", MODERATE, lambda values, _: values.size]
    """For each code. The last is for a gap, and for any higher code."""


def with_effects(X: Floats, effects: list[Effect]) -> Floats:
    replaced = X.copy() if effects else X
    for one in effects:
        replaced[:, one.column] = one.values[_positions(X[:, one.column], len(one.values))]
    return replaced


def fit_effects(X: Floats, y: Array, categorical: Mask, folds: Rows) -> tuple[list[Effect], Floats]:
    """For two classes or for numbers. The rows get the effects that the other folds show."""
    effects, unseen, centred = [], X, y - y.mean()
    for column in np.flatnonzero(categorical).tolist():
        levels = np.unique(X[~np.isnan(X[:, column]), column])
        if len(levels) < _FEWEST_LEVELS or levels[-1] > _MOST_LEVELS:
            continue
        codes = _positions(X[:, column], size := int(levels[-1]) + 2)
        sums, rows = np.zeros((2, folds.max() + 1, size))
        np.add.at(sums, (folds, codes), centred)
        np.add.at(rows, (folds, codes), 1)
        effects.append(Effect(column, sums.sum(axis=0) / (rows.sum(axis=0) + _ROWS_OF_PRIOR)))
        others = (sums.sum(axis=0) - sums) / (rows.sum(axis=0) - rows + _ROWS_OF_PRIOR)
        unseen = X.copy() if unseen is X else unseen
        unseen[:, column] = others[folds, codes]
    return effects, unseen


def _positions(codes: Floats, size: int) -> Rows:
    return np.where((codes >= 0) & (codes < size), codes, size - 1).astype(np.intp)

"""An encoded table as finite numbers, seen both standardised and by rank."""

from typing import Annotated, Self

import numpy as np

from genbound.core.arrays import Floats, Longs, Mask, Singles
from genbound.core.saved import Known, Saved, below, between, require
from genbound.learners.design import Design
from genbound.learners.few_rows import blurred

MODERATE = between(-1e15, 1e15)
"""The rule for the numbers that a saved blend computes with."""
_KNOTS = 33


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

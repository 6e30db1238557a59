"""An encoded table as finite, comparable numbers, for linear, kernel and neighbour models."""

from typing import Annotated, Self

import numpy as np

from genbound.core.arrays import Floats, Longs, Mask
from genbound.core.saved import Saved, below, positive

_CLIP = 8.0  # standard deviations
_MOST_LEVELS = 64  # of a category column


class Design(Saved, frozen=True):
    """Numbers are standardised, a gap is the mean, and categories and gaps get 0/1 columns."""

    numeric: Annotated[Longs, "n_numbers", below("n_features")]
    centre: Annotated[Floats, "n_numbers"]
    scale: Annotated[Floats, "n_numbers", positive]
    flagged: Annotated[Longs, "n_flags", below("n_features")]
    level: Annotated[Floats, "n_flags"]
    """Each 0/1 column is 1 where the column `flagged` holds `level`; −1 stands for a gap."""

    @classmethod
    def fit(cls, X: Floats, categorical: Mask) -> Self:
        present = ~np.isnan(X)
        numeric = np.flatnonzero(~categorical)
        counts = np.maximum(present.sum(axis=0), 1)
        centre = np.nansum(X, axis=0) / counts
        scale = np.sqrt(np.nansum((X - centre) ** 2, axis=0) / counts)
        constant = scale <= 1e-12 * np.abs(centre)
        flags = [(column, -1.0) for column in np.flatnonzero(~present.all(axis=0))]
        for column in np.flatnonzero(categorical):
            levels, sizes = np.unique(X[present[:, column], column], return_counts=True)
            commonest = np.argsort(-sizes, kind="stable")[:_MOST_LEVELS]
            flags += [(column, level) for level in levels[commonest]]
        flagged, level = np.array(flags).reshape(-1, 2).T
        scale = np.where(constant, 1.0, scale)
        return cls(numeric, centre[numeric], scale[numeric], flagged.astype(np.int64), level)

    @property
    def width(self) -> int:
        return len(self.numeric) + len(self.flagged)

    def transform(self, X: Floats) -> Floats:
        numbers = np.clip((X[:, self.numeric] - self.centre) / self.scale, -_CLIP, _CLIP)
        cells = X[:, self.flagged]
        flags = np.where(self.level < 0, np.isnan(cells), cells == self.level)
        return np.hstack([np.nan_to_num(numbers, copy=False), flags])

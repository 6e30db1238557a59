"""A statistic of one or two rows gives those rows back, so a saved model takes none."""

import numpy as np

from genbound.core.arrays import Floats, Labels, Longs, Mask

FEWEST_ROWS = 3


def in_common_class(y: Labels) -> Mask:
    return np.bincount(y)[y] >= FEWEST_ROWS


def blank_if_few(X: Floats) -> Floats:
    """For rows whose mean and spread will be saved."""
    return X if len(X) >= FEWEST_ROWS else np.zeros_like(X)


def blank_scarce_classes(X: Floats, y: Labels, categorical: Mask | None) -> Floats:
    """A class of too few rows keeps its place, and its rows become the mean of the others."""
    common = in_common_class(y)
    if common.all():
        return X
    counts = np.maximum(np.count_nonzero(~np.isnan(X[common]), axis=0), 1)
    blank = np.nansum(X[common], axis=0) / counts
    if categorical is not None:
        blank[categorical] = 0
    return np.where(common[:, None], X, blank)


def blurred(ordered: Floats, positions: Longs) -> Floats:
    """Quantiles of sorted columns. A value that one row has is averaged with its neighbours.

    Otherwise the quantiles of columns that rise together would be rows, as would the maxima of a
    table with one outlier.
    """
    inner = np.clip(positions, 1, len(ordered) - 2)
    low, middle, high = (ordered.take(inner + step, axis=0, mode="clip") for step in (-1, 0, 1))
    return np.where((low == middle) | (middle == high), middle, (low + middle + high) / 3)

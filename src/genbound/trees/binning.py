"""Features as small integer codes. Bins are learned from rows, so binning is training."""

from typing import Any, NamedTuple

import numpy as np

from genbound.core.arrays import LARGEST, Array, Floats, Longs, Mask, Rows, row_chunks
from genbound.trees.compiled import kernel
from genbound.trees.threads import Team

MAX_CATEGORIES = 255
_EDGE_SAMPLE = 100_000
_COLUMNS_AT_ONCE, _ROWS_AT_ONCE = 8, 1024  # these stay in the cache


class Binned(NamedTuple):
    """A table of codes. Each feature's last bin holds its missing values."""

    codes: Array  # [feature, row]
    n_bins: Longs
    offsets: Longs  # of each feature's first bin, and then the end
    values: Floats  # per bin: its inclusive upper edge, or its category
    categorical: Mask


def bin_table(
    X: Array,
    rows: Rows,
    weights: Floats | None,
    categorical: Mask,
    max_bins: int | None,
    team: Team,
) -> Binned:
    """Bin `X[rows]`, whose positive `weights` count as repeats. `None` keeps every threshold."""
    narrow = max_bins is not None and max_bins <= 255
    codes = np.zeros((X.shape[1], len(rows)), np.uint8 if narrow else np.uint32)
    sample: Any = slice(None)
    if max_bins is not None and len(rows) > (size := max(_EDGE_SAMPLE, 10 * max_bins)):
        sample = np.sort(np.random.default_rng(0).choice(len(rows), size, replace=False))
    sample_weights = None if weights is None else weights[sample]

    def bin_columns(features: slice) -> list[Floats]:
        columns, found = np.empty(codes[features].shape), []
        for some in row_chunks(len(rows), _ROWS_AT_ONCE):
            columns[:, some] = X[rows[some], features].T
        for feature, column in enumerate(columns, features.start):
            if categorical[feature]:
                distinct, mass = _tally(column, weights)
                found.append(np.sort(distinct[np.argsort(-mass, kind="stable")[:MAX_CATEGORIES]]))
                column = np.where(np.isin(column, found[-1]), column, np.nan)
            else:
                found.append(_upper_edges(*_tally(column[sample], sample_weights), max_bins))
            _encode(column, found[-1], codes[feature])
        return found

    parts = team.map(bin_columns, row_chunks(X.shape[1], _COLUMNS_AT_ONCE))
    bins = [np.append(found, LARGEST) for part in parts for found in part]
    n_bins = np.array(list(map(len, bins)), np.int64)
    return Binned(codes, n_bins, np.append(0, n_bins.cumsum()), np.concatenate(bins), categorical)


def _tally(column: Floats, weights: Floats | None) -> tuple[Floats, Array]:
    """The distinct values other than NaN, ascending, and the weight of each."""
    mass: Array
    if weights is None:
        distinct, mass = np.unique(column, return_counts=True)
    else:
        distinct, inverse = np.unique(column, return_inverse=True)
        mass = np.bincount(inverse, weights)
    end = len(distinct) - int(np.isnan(distinct[-1]))
    return distinct[:end], mass[:end]


def _upper_edges(distinct: Floats, mass: Array, max_bins: int | None) -> Floats:
    """Midpoints between neighbouring values, thinned to quantiles if there are too many."""
    below, above = distinct[:-1], distinct[1:]
    if max_bins is not None and len(distinct) > max_bins:
        # Uncapped, a value that fills most of the column would use up most of the quantiles.
        running = np.cumsum(np.minimum(mass, mass.sum() / max_bins))
        cuts = np.searchsorted(running, running[-1] / max_bins * np.arange(1, max_bins))
        cuts = np.unique(np.minimum(cuts, len(below) - 1))
        below, above = below[cuts], above[cuts]
    middle = below / 2 + above / 2
    return np.append(np.where((below <= middle) & (middle < above), middle, below), LARGEST)


@kernel
def _encode(column: Floats, edges: Floats, codes: Array) -> None:
    """Raise each code from 0 to the index of the first edge at or above its value.

    Many binary searches go side by side, since each step waits for the one before it.
    """
    for start in range(0, len(column), _ROWS_AT_ONCE):
        rows = range(np.uint64(start), np.uint64(min(start + _ROWS_AT_ONCE, len(column))))
        span = len(edges)
        while span > 1:
            half = span >> 1
            for row in rows:
                # The sign bit stands in for a comparison, which would be an unpredictable branch.
                gap: Any = np.float64(edges[np.uint64(codes[row] + half - 1)] - column[row] + 0.0)
                codes[row] += half & (gap.view(np.int64) >> 63)
            span -= half
        for row in rows:
            if column[row] != column[row]:
                codes[row] = len(edges)

"""Features as small integer codes. Bins are learned from rows, so binning is training."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from genbound.core.arrays import LARGEST, Array, Floats, Longs, Mask
from genbound.trees.compiled import helper, kernel
from genbound.trees.threads import Team

BLOCK = 8
"""Features stored side by side: their two-class histograms fit the first-level cache."""

MAX_CATEGORIES = 255
_EDGE_SAMPLE = 100_000


class Binned(NamedTuple):
    """A table of codes. Each feature's last bin holds its missing values.

    Features are padded to a multiple of `BLOCK` with ones that are always missing.
    """

    codes: Array  # [block, row, feature within the block]
    offsets: Longs  # feature f owns the bins offsets[f]:offsets[f + 1]
    values: Floats  # per bin: its inclusive upper edge, or its category
    categorical: Mask


def bin_table(
    X: Array,
    rows: NDArray[np.intp],
    weights: Floats | None,
    categorical: Mask,
    max_bins: int | None,
    team: Team,
) -> Binned:
    """Bin `X[rows]`, whose positive `weights` count as repeats. `None` keeps every threshold."""
    n_blocks = -(-X.shape[1] // BLOCK)
    categorical = np.pad(categorical, (0, n_blocks * BLOCK - X.shape[1]))
    narrow = max_bins is not None and max_bins <= 255
    codes = np.zeros((n_blocks, len(rows), BLOCK), np.uint8 if narrow else np.uint32)
    sample: Any = slice(None)
    if max_bins is not None and len(rows) > max(_EDGE_SAMPLE, 10 * max_bins):
        size = max(_EDGE_SAMPLE, 10 * max_bins)
        sample = np.sort(np.random.default_rng(0).choice(len(rows), size, replace=False))
    sample_weights = None if weights is None else weights[sample]

    def bin_block(block: int) -> list[Floats]:
        first = block * BLOCK
        columns = np.ascontiguousarray(X[rows, first : first + BLOCK].T, dtype=np.float64)
        found = [np.empty(0)] * BLOCK
        for lane, column in enumerate(columns):
            if categorical[first + lane]:
                found[lane] = _commonest(*_tally(column, weights))
                column = np.where(np.isin(column, found[lane]), column, np.nan)
            else:
                found[lane] = _upper_edges(*_tally(column[sample], sample_weights), max_bins)
            _encode(column, found[lane], codes[block], lane)
        return found

    bins = [found for block in team.map(bin_block, range(n_blocks)) for found in block]
    offsets = np.cumsum([0] + [len(found) + 1 for found in bins], dtype=np.int64)
    values = np.concatenate([part for found in bins for part in (found, [LARGEST])])
    return Binned(codes, offsets, values, categorical)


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


def _commonest(distinct: Floats, mass: Array) -> Floats:
    return np.sort(distinct[np.argsort(-mass, kind="stable")[:MAX_CATEGORIES]])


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
def _encode(column: Floats, edges: Floats, codes: Array, lane: int) -> None:
    """Write the index of the first edge at or above each value.

    Four binary searches run side by side, since each step waits for the one before it.
    """
    last = len(column) - 1
    for start in range(0, len(column), 4):
        rows = start, min(start + 1, last), min(start + 2, last), min(start + 3, last)
        values = column[rows[0]], column[rows[1]], column[rows[2]], column[rows[3]]
        low, span = (0, 0, 0, 0), len(edges)
        while span > 1:
            half = span >> 1
            low = (
                _step(edges, values[0], low[0], half),
                _step(edges, values[1], low[1], half),
                _step(edges, values[2], low[2], half),
                _step(edges, values[3], low[3], half),
            )
            span -= half
        for k in range(4):
            codes[np.uint64(rows[k]), lane] = low[k] if values[k] == values[k] else len(edges)


@helper
def _step(edges: Floats, value: float, low: int, half: int) -> int:
    # The sign bit stands in for a comparison, which would compile to an unpredictable branch.
    gap: Any = np.float64(edges[np.uint64(low + half - 1)] - value + 0.0)
    return low + (half & (gap.view(np.int64) >> 63))

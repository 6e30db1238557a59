"""The arrays that the grower's kernels share.

A row's weight is a whole number of units times a scale that its class shares. Each class holds
at most 2**52 units, so even float64 adds and subtracts them exactly: a histogram never drifts, does
not depend on the order of its rows, and is zero exactly where it has no rows.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from genbound.core.arrays import Array, Floats, Longs, Mask
from genbound.trees.binning import MAX_CATEGORIES, Binned
from genbound.trees.lanes import BLOCK

NO_SLOT = -1

TIE = 1e-9
"""Costs and weights that differ by less than this share of their node's weight are equal."""

# What a split minimises, summed over its two sides.
ERROR = 0  # the weight outside the heaviest class
GINI = 1  # the weight times the Gini impurity
EXPONENTIAL = 2  # √(W₊W₋), for two classes

JOB = np.dtype(
    [
        ("node", np.int64),
        ("start", np.int64),  # the part of the batch to add to the histogram
        ("end", np.int64),
        ("slot", np.int64),  # where the histogram is kept, if anywhere
        ("parent_slot", np.int64),  # if set, the histogram is this one minus the previous job's
        ("wanted", np.int64),  # 0 if the node is pure and only its sibling needs the histogram
    ]
)
SPLIT = np.dtype(
    [
        ("cost", np.float64),
        ("feature", np.int64),
        ("low", np.int64),  # the last occupied bin on the left
        ("high", np.int64),  # the first occupied bin on the right
        ("missing_left", np.int64),  # EITHER_SIDE if the node has no missing value
    ]
)
LANE = np.dtype([("feature", np.int64), ("gap", np.int64), ("categorical", np.int64)])
# A class in a node: its units there, and the share of the node's weight that one of them is.
PRESENT = np.dtype([("label", np.int64), ("units", np.float64), ("share", np.float64)])


class Blocks(NamedTuple):
    """The binned table, with features of about as many bins side by side.

    A block's histogram is `cells[class, bin, lane]`, and is as high as its longest feature.
    """

    codes: Array  # [block, row, lane]
    lanes: Array  # [block, lane]; those left over hold nothing but gaps
    starts: Longs  # of each block's cells
    binary: Mask  # per block: whether its only codes are 0 and 1

    @classmethod
    def of(cls, table: Binned, n_classes: int) -> Self:
        gaps, (n_features, n_rows) = table.n_bins - 1, table.codes.shape
        lanes = np.zeros((-(-n_features // BLOCK), BLOCK), LANE)
        codes = np.zeros((len(lanes), n_rows, BLOCK), table.codes.dtype)
        for place, feature in enumerate(np.lexsort((-gaps, table.categorical))):
            lanes[divmod(place, BLOCK)] = feature, gaps[feature], table.categorical[feature]
            codes[place // BLOCK, :, place % BLOCK] = table.codes[feature]
        # An odd height spreads the classes over the cache. Even a block of gaps has a bin for ones.
        heights = np.maximum(lanes["gap"].max(axis=1) + 1, 2) | 1
        starts = np.append(0, np.cumsum(heights)) * (n_classes * BLOCK)
        return cls(codes, lanes, starts, codes.max(axis=(1, 2)) <= 1)


class Rows(NamedTuple):
    """The training rows, which are sorted by class."""

    labels: NDArray[np.uint32]
    units: Floats  # at least 1
    scale: Floats  # per class
    order: NDArray[np.uint32]  # each node's rows are consecutive here, and ascending
    spare: NDArray[np.uint32]
    goes_left: NDArray[np.uint8]  # per bin, in the split that is being made


class Batch(NamedTuple):
    """Amounts on their way into histograms, gathered once for all blocks of features."""

    rows: NDArray[np.uint32]
    labels: NDArray[np.uint32]
    amounts: Longs


class Growth(NamedTuple):
    """The tree being grown, and the search for the splits of its deepest level."""

    nodes: Array
    spans: Longs  # [node, start or end] in `Rows.order`
    totals: Floats  # [node, class], in units
    categories: Floats
    jobs: Array
    splits: Array  # [job, block]: the best split on the block's features
    sides: NDArray[np.int8]  # [job, block, bin]: as `missing_left`, for that split's categories


class Scratch(NamedTuple):
    """What one thread needs to search a block of features."""

    criterion: int
    cells: Longs  # the histogram of a node without a slot
    sorted: Longs  # a histogram with its categories in the order of cutting
    bins: Longs  # [lane, place]: that order, ended by -1
    keys: Floats
    present: Array
    left: Floats  # [position in `present`, lane]: units on the left of the cut
    cheapest: Floats  # per lane: the cost of the best cut
    places: Floats  # per lane: its number

    @classmethod
    def of(cls, criterion: int, n_cells: int, n_classes: int, any_categorical: bool) -> Self:
        """A few spare entries keep threads off each other's cache lines."""
        cells, ordered = np.empty(n_cells, np.int64), np.empty(n_cells * any_categorical, np.int64)
        bins, keys = np.empty((BLOCK, MAX_CATEGORIES + 2), np.int64), np.empty(MAX_CATEGORIES + 1)
        present, lanes = np.empty(n_classes + 8, PRESENT), np.empty((n_classes + 4, BLOCK))
        return cls(criterion, cells, ordered, bins, keys, present, lanes[3:], lanes[1], lanes[2])

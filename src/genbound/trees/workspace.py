"""The arrays that the grower's kernels share.

A row's weight is a whole number of units times a scale that its class shares. Each class holds
under 2**53 units, so float64 adds and subtracts them exactly: a histogram never drifts, does not
depend on the order of its rows, and is zero exactly where it has no rows.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from genbound.core.arrays import Array, Floats, Longs, Singles

NO_SLOT = -1
EITHER_SIDE = -1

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


class Rows(NamedTuple):
    """The training rows, which are sorted by class."""

    labels: NDArray[np.uint32]
    units: Floats  # at least 1
    scale: Floats  # per class
    order: NDArray[np.uint32]  # each node's rows are consecutive here, and ascending
    spare: NDArray[np.uint32]


class Batch(NamedTuple):
    """Amounts on their way into histograms, gathered once for all blocks of features."""

    rows: NDArray[np.uint32]
    labels: NDArray[np.uint32]
    amounts: Floats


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

    cells: Floats  # the histogram of a node without a slot; zero between uses
    bins: Longs
    keys: Floats  # per bin; zero between uses
    classes: Longs  # those present in the node
    sums: Floats  # [scale, total or left; position in `classes`]
    running: Floats  # [one of two classes, bin]: units up to and in the bin
    rough: Singles  # per bin: an estimate of the cost of cutting after it

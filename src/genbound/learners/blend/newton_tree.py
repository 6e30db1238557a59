"""One regression tree on gradients and curvatures, grown best leaf first."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from genbound.core.arrays import Array, Floats, Longs, Mask, Singles
from genbound.trees.compiled import helper, kernel

_RIDGE = 1.0
_LEAST_CURVATURE = 0.5  # of a leaf
_CATEGORY_RIDGE = 5.0  # keeps rare categories in the middle of the order
_CATEGORY_DISCOUNT = 0.8  # on a gain that was found among many subsets
_LARGEST_STEP = 4.0

GROWN = np.dtype(
    [
        ("feature", np.int64),  # of the best split; it was made if `left` is not 0
        ("left", np.int64),
        ("step", np.float64),
        ("gain", np.float64),
        ("gradient", np.float64),
        ("curvature", np.float64),
        ("start", np.int64),
        ("stop", np.int64),
        ("slot", np.int64),
    ]
)


class Grown(NamedTuple):
    label: int
    nodes: Array
    goes_left: Mask  # [node, bin]


class Table(NamedTuple):
    codes: NDArray[np.uint8]  # [feature, row]; a feature's last bin holds its gaps
    n_bins: Longs
    categorical: Mask


class Scratch(NamedTuple):
    rows: NDArray[np.uint32]  # the rows to learn from, which end up grouped by leaf
    spare: NDArray[np.uint32]
    gathered: Singles  # [place, gradient or curvature]
    histograms: Floats  # [leaf, tried feature, bin, gradient or curvature]
    order: Longs
    keys: Floats


@kernel
def grow(
    table: Table, tried: Longs, gradients: Array, curvatures: Array, scratch: Scratch, tree: Grown
) -> int:
    """Fill `tree`, which comes zeroed. Returns the number of nodes."""
    _, nodes, goes_left = tree
    nodes[0].stop = len(scratch.rows)
    _count(table, tried, gradients, curvatures, scratch, nodes[0])
    _search(table, tried, scratch, nodes[0], goes_left[0])
    n_nodes = 1
    while n_nodes < len(nodes):
        best, gain = -1, 1e-6
        for index in range(n_nodes):
            if nodes[index].left == 0 and nodes[index].gain > gain:
                best, gain = index, nodes[index].gain
        if best < 0:
            break
        parent, left, right = nodes[best], nodes[n_nodes], nodes[n_nodes + 1]
        parent.left = n_nodes
        left.start, right.stop = parent.start, parent.stop
        middle = _partition(table.codes[parent.feature], goes_left[best], scratch, parent)
        left.stop = right.start = middle
        fewer_left = middle - left.start < right.stop - middle
        small, large = nodes[n_nodes + 1 - fewer_left], nodes[n_nodes + fewer_left]
        small.slot, large.slot = (n_nodes + 1) // 2, parent.slot
        _count(table, tried, gradients, curvatures, scratch, small)
        rest, part = scratch.histograms[large.slot], scratch.histograms[small.slot]
        for lane in range(len(tried)):
            for code in range(table.n_bins[tried[lane]]):
                rest[lane, code, 0] -= part[lane, code, 0]
                rest[lane, code, 1] -= part[lane, code, 1]
        large.gradient = parent.gradient - small.gradient
        large.curvature = parent.curvature - small.curvature
        for child in range(n_nodes, n_nodes + 2):
            _search(table, tried, scratch, nodes[child], goes_left[child])
        n_nodes += 2
    return n_nodes


@kernel
def add_steps(
    table: Table, tree: Grown, grouped: Array, start: int, stop: int, logits: Singles
) -> None:
    """Move the rows that grew the tree, and the rows `start:stop`, which did not."""
    _, nodes, goes_left = tree
    for node in nodes:
        if node.left == 0:
            for row in grouped[node.start : node.stop]:
                logits[row] += node.step
    for row in range(start, stop):
        at = 0
        while nodes[at].left:
            at = nodes[at].left + 1 - goes_left[at, table.codes[nodes[at].feature, row]]
        logits[row] += nodes[at].step


@helper
def _count(
    table: Table, tried: Any, gradients: Any, curvatures: Any, scratch: Scratch, node: Any
) -> None:
    rows, gathered = scratch.rows[node.start : node.stop], scratch.gathered
    gradient = curvature = 0.0
    for place in range(len(rows)):
        gathered[place, 0], gathered[place, 1] = gradients[rows[place]], curvatures[rows[place]]
        gradient += gathered[place, 0]
        curvature += gathered[place, 1]
    node.gradient, node.curvature = gradient, curvature
    for lane in range(len(tried)):
        codes, sums = table.codes[tried[lane]], scratch.histograms[node.slot, lane]
        for code in range(table.n_bins[tried[lane]]):
            sums[code, 0] = sums[code, 1] = 0
        for place in range(len(rows)):
            found = codes[rows[place]]
            sums[found, 0] += gathered[place, 0]
            sums[found, 1] += gathered[place, 1]


@helper
def _partition(codes: Any, goes_left: Any, scratch: Scratch, node: Any) -> int:
    rows, n_left, n_right = scratch.rows[node.start : node.stop], np.uint64(0), np.uint64(0)
    for place in range(len(rows)):
        row = rows[place]
        left = np.uint64(goes_left[codes[row]])
        rows[n_left] = scratch.spare[n_right] = row
        n_left += left
        n_right += np.uint64(1) - left
    middle = np.int64(n_left)
    for place in range(len(rows) - middle):
        rows[middle + place] = scratch.spare[place]
    return node.start + middle


@helper
def _search(table: Table, tried: Any, scratch: Scratch, node: Any, goes_left: Any) -> None:
    """Set the node's step, and its best split: a front part of some order of the bins."""
    gradient, curvature, order = node.gradient, node.curvature, scratch.order
    node.step = max(-_LARGEST_STEP, min(_LARGEST_STEP, -gradient / (curvature + _RIDGE)))
    unsplit = gradient * gradient / (curvature + _RIDGE)
    for lane in range(len(tried) if curvature >= 2 * _LEAST_CURVATURE else 0):
        feature, sums = tried[lane], scratch.histograms[node.slot, lane]
        n_bins, categorical = table.n_bins[feature], table.categorical[feature]
        has_gaps = sums[n_bins - 1, 1] > 1e-9
        for gaps_first in range(2 if has_gaps and not categorical else 1):
            if categorical:
                _order_categories(sums, n_bins, gradient / (curvature + _RIDGE), scratch)
            else:
                order[0] = n_bins - 1
                for code in range(n_bins):
                    order[code + gaps_first] = code
            best, cut, g, h = 0.0, 0, 0.0, 0.0
            for place in range(n_bins - 1):
                g += sums[np.uint64(order[place]), 0]
                h += sums[np.uint64(order[place]), 1]
                if h >= _LEAST_CURVATURE and curvature - h >= _LEAST_CURVATURE:
                    score = g * g / (h + _RIDGE) + (gradient - g) ** 2 / (curvature - h + _RIDGE)
                    if score > best:
                        best, cut = score, place
            gain = (best - unsplit) * (_CATEGORY_DISCOUNT if categorical and n_bins > 4 else 1)
            if gain > node.gain:
                node.gain, node.feature = gain, feature
                for place in range(n_bins):
                    goes_left[order[place]] = place <= cut


@helper
def _order_categories(sums: Any, n_bins: int, usual: float, scratch: Scratch) -> None:
    order, keys = scratch.order, scratch.keys
    for code in range(n_bins):
        key = (sums[code, 0] + _CATEGORY_RIDGE * usual) / (sums[code, 1] + _CATEGORY_RIDGE)
        place = code
        while place and keys[place - 1] > key:
            keys[place], order[place] = keys[place - 1], order[place - 1]
            place -= 1
        keys[place], order[place] = key, code

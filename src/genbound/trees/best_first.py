"""Best-first growth, by cutting back a tree that grows level by level.

A node's split does not depend on when it is made. So after each level, the splits that best-first
growth would not reach within its leaves are undone; deeper levels could only delay them.
"""

import numpy as np

from genbound.core.arrays import Array, Floats, Longs
from genbound.trees.compiled import helper, kernel
from genbound.trees.forest import LEAF
from genbound.trees.workspace import TIE, Growth, Rows


def undo_surplus_splits(rows: Rows, growth: Growth, n_nodes: int, max_leaves: int) -> None:
    """Make leaves of all but the splits that lower the Gini impurity most, parents first."""
    if n_nodes >= 2 * max_leaves:
        scratch = np.empty(n_nodes, np.int64), np.empty(n_nodes)
        _undo_surplus(growth.nodes[:n_nodes], growth.totals, rows.scale, max_leaves, *scratch)


def drop_undone_nodes(rows: Rows, growth: Growth, n_nodes: int) -> tuple[int, int]:
    """Close the gaps that undone splits left. Returns the numbers of nodes and of categories."""
    places, undone = np.zeros(n_nodes, np.int64), np.empty((n_nodes, 2), np.int64)
    n_kept, n_categories, n_undone = _close_gaps(growth, places, undone)
    for start, end in undone[:n_undone].tolist():
        rows.order[start:end].sort()
    return n_kept, n_categories


@kernel
def _undo_surplus(
    nodes: Array, totals: Floats, scale: Floats, max_leaves: int, frontier: Longs, gains: Floats
) -> None:
    frontier[0], gains[0], n_open = 0, 0.0, 1
    for _ in range(max_leaves - 1):
        if n_open == 0:
            break
        best = 0
        for at in range(n_open):
            if gains[at] > gains[best] + TIE:
                best = at
        left = nodes[frontier[best]].left
        n_open -= 1
        frontier[best], gains[best] = frontier[n_open], gains[n_open]
        for child in range(left, left + 2):
            if nodes[child].feature != LEAF:
                below = nodes[child].left
                after = _purity(totals[below], scale) + _purity(totals[below + 1], scale)
                frontier[n_open], gains[n_open] = child, after - _purity(totals[child], scale)
                n_open += 1
    for at in range(n_open):
        nodes[frontier[at]].feature = LEAF  # `left` stays, as the mark of an undone split
    for node in nodes:
        if node.feature == LEAF and node.left:
            nodes[node.left].feature = nodes[node.left + 1].feature = LEAF


@helper
def _purity(units: Floats, scale: Floats) -> float:
    weight = squares = 0.0
    for label in range(len(scale)):
        weight += units[label] * scale[label]
        squares += (units[label] * scale[label]) ** 2
    return squares / weight


@kernel
def _close_gaps(growth: Growth, places: Longs, undone: Longs) -> tuple[int, int, int]:
    """`places` is zero for a node that is dropped, and for the root."""
    n_placed, n_undone, read, written = 1, 0, 0, 0
    for old in range(len(places)):
        first, new = read, places[old]
        read += growth.nodes[old].n_categories
        if old and not new:
            continue
        growth.nodes[new] = growth.nodes[old]
        growth.spans[new, 0], growth.spans[new, 1] = growth.spans[old, 0], growth.spans[old, 1]
        for label in range(growth.totals.shape[1]):
            growth.totals[new, label] = growth.totals[old, label]
        node = growth.nodes[new]
        if node.feature != LEAF:
            places[node.left], places[node.left + 1] = n_placed, n_placed + 1
            node.left = n_placed
            n_placed += 2
            for at in range(first, read):
                growth.categories[written] = growth.categories[at]
                written += 1
        elif node.left:
            node.left, node.threshold, node.missing_left, node.n_categories = 0, 0.0, False, 0
            undone[n_undone, 0], undone[n_undone, 1] = growth.spans[new, 0], growth.spans[new, 1]
            n_undone += 1
    return n_placed, written, n_undone

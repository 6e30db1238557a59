"""Splitting the nodes of one level, and planning the histograms of the next."""

from typing import Any

import numpy as np

from genbound.core.arrays import Array, Floats, Longs
from genbound.trees.binning import Binned
from genbound.trees.compiled import helper, kernel
from genbound.trees.forest import LEAF
from genbound.trees.search import EITHER_SIDE, beats
from genbound.trees.workspace import NO_SLOT, TIE, Batch, Growth, Rows

Span = tuple[int, int]
Room = tuple[int, int]  # the number of slots, and the rows that are worth one


@kernel
def split_level(
    table: Binned, rows: Rows, growth: Growth, n_jobs: int, n_nodes: int, n_categories: int
) -> tuple[int, int]:
    """Apply each job's best split. Returns the new numbers of nodes and of listed categories."""
    nodes, spans, totals = growth.nodes, growth.spans, growth.totals
    if n_nodes == 1:
        _make_leaf(nodes[0])
        for row in range(len(rows.order)):
            rows.order[row] = row
    for position in range(n_jobs):
        # Siblings' jobs come smaller first, but categories are listed in the order of nodes.
        index = position
        if position + 1 < n_jobs and growth.jobs[position + 1].node < growth.jobs[position].node:
            index += 1
        elif position > 0 and growth.jobs[position].node < growth.jobs[position - 1].node:
            index -= 1
        splits, block = growth.splits[index], 0
        for other in range(len(splits)):
            if beats(splits[other].cost, splits[other].feature, splits[block]):
                block = other
        split, parent = splits[block], growth.jobs[index].node
        if split.feature == LEAF:
            continue

        values = table.values[table.offsets[split.feature] : table.offsets[split.feature + 1]]
        categorical = table.categorical[split.feature]
        sides, goes_left = growth.sides[index, block], rows.goes_left
        for code in range(len(values)):
            goes_left[code] = sides[code] == 1 if categorical else code <= split.low
        goes_left[len(values) - 1] = split.missing_left == 1
        start, end = spans[parent, 0], spans[parent, 1]
        own = rows.order[start:end]
        middle = start + partition(own, table.codes[split.feature], goes_left, rows.spare)
        left, right = n_nodes, n_nodes + 1
        n_nodes += 2
        spans[left, 0], spans[left, 1] = start, middle
        spans[right, 0], spans[right, 1] = middle, end
        _make_leaf(nodes[left])
        _make_leaf(nodes[right])

        small, large = (left, right) if middle - start <= end - middle else (right, left)
        _total(rows, rows.order[spans[small, 0] : spans[small, 1]], totals[small])
        lead = weight = 0.0
        for label in range(len(rows.scale)):
            totals[large, label] = totals[parent, label] - totals[small, label]
            lead += (totals[left, label] - totals[right, label]) * rows.scale[label]
            weight += totals[parent, label] * rows.scale[label]

        node = nodes[parent]
        node.feature, node.left = split.feature, left
        node.missing_left = split.missing_left == 1 or (
            split.missing_left == EITHER_SIDE and lead > TIE * weight
        )
        if categorical:
            for code in range(len(values) - 1):
                if sides[code] == 1 - node.missing_left:
                    growth.categories[n_categories] = values[code]
                    n_categories += 1
                    node.n_categories += 1
        else:
            # Halfway across the bins that the node leaves empty, unless only NaN goes right.
            low, high = values[split.low], values[split.high - 1]
            only_missing = split.high == len(values) - 1
            node.threshold = high if only_missing else min(max(low / 2 + high / 2, low), high)
    return n_nodes, n_categories


@kernel
def plan_level(
    rows: Rows, batch: Batch, growth: Growth, slots: Longs, parents: Span, room: Room
) -> tuple[int, int]:
    """Queue the impure children of these nodes. Returns the numbers of jobs and of batched rows.

    A large child's histogram is its parent's minus its sibling's, and takes the parent's slot.
    The root needs no entry in `slots`, so the first is the last slot taken.
    """
    n_slots, rows_worth_a_slot = room
    n_jobs = n_batched = 0
    if parents[0] == 0:
        slots[0] = 1
    for parent in range(*parents):
        if growth.nodes[parent].feature == LEAF:
            continue
        left, spans = growth.nodes[parent].left, growth.spans
        surplus = 2 * spans[left, 1] - spans[left, 0] - spans[left + 1, 1]
        small, large = (left + 1, left + 0) if surplus > 0 else (left + 0, left + 1)
        subtract = (
            n_slots > 1
            and slots[parent] != NO_SLOT
            and spans[large, 1] - spans[large, 0] >= rows_worth_a_slot
            and rows.labels[rows.order[spans[large, 0]]]
            != rows.labels[rows.order[spans[large, 1] - 1]]
        )
        for child in (small, large):
            own = rows.order[spans[child, 0] : spans[child, 1]]
            impure = rows.labels[own[0]] != rows.labels[own[len(own) - 1]]
            if not (impure or subtract):
                continue
            job = growth.jobs[n_jobs]
            n_jobs += 1
            job.node, job.wanted, job.start = child, impure, n_batched
            job.slot = job.parent_slot = NO_SLOT
            if subtract and child == large:  # the root's own is kept for the next tree
                job.slot, job.parent_slot = (slots[parent], slots[parent]) if parent else (1, 0)
            elif impure and len(own) >= rows_worth_a_slot and slots[0] + 1 < n_slots:
                job.slot = slots[0] = slots[0] + 1
            slots[child] = job.slot
            if job.parent_slot == NO_SLOT:
                for row in own:
                    at = np.uint64(n_batched)
                    batch.rows[at], batch.labels[at] = row, rows.labels[row]
                    batch.amounts[at] = rows.units[row]
                    n_batched += 1
            job.end = n_batched
    return n_jobs, n_batched


@helper
def _make_leaf(node: Any) -> None:
    node.feature, node.left, node.threshold, node.missing_left = LEAF, 0, 0.0, False
    node.n_categories = node.n_votes = 0


@helper
def partition(order: Array, column: Array, goes_left: Array, spare: Array) -> int:
    """Move the rows that go left to the front, keeping each side ascending, and count them."""
    n_left = np.uint64(0)
    for at in range(len(order)):
        # Writing to both sides avoids a branch that no processor could predict.
        row = order[n_left] = spare[np.uint64(at) - n_left] = order[at]
        n_left += goes_left[column[row]]
    rest = order[n_left:]
    for at in range(len(rest)):
        rest[at] = spare[at]
    return len(order) - len(rest)


@helper
def _total(rows: Rows, order: Array, totals: Floats) -> None:
    for label in range(len(totals)):
        totals[label] = 0.0
    label, units = rows.labels[order[0]], 0.0
    for row in order:
        if rows.labels[row] != label:
            totals[label] = units
            label, units = rows.labels[row], 0.0
        units += rows.units[row]
    totals[label] = units


@kernel
def undo_surplus(
    nodes: Array, totals: Floats, scale: Floats, max_leaves: int, frontier: Longs, gains: Floats
) -> None:
    """Make leaves of all but the splits that lower the Gini impurity most, parents first.

    A node's split does not depend on when it is made. So undoing, after each level, those that
    best-first growth would not reach gives its very tree; deeper levels could only delay them.
    """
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
def close_gaps(growth: Growth, places: Longs, undone: Longs) -> tuple[int, int, int]:
    """Drop the nodes below undone splits, and list in `undone` the spans that are out of order.

    `places` comes zeroed. Returns the numbers of nodes, of categories and of such spans.
    """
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

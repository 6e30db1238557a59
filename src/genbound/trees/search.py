"""Histograms and best splits for one level of a tree, a block of features at a time."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from genbound.core.arrays import Array, Floats, Longs
from genbound.trees.binning import BLOCK, Binned
from genbound.trees.compiled import helper, kernel
from genbound.trees.forest import LEAF
from genbound.trees.scans import scan_in_order, scan_two_classes, sort_categories
from genbound.trees.workspace import EITHER_SIDE, NO_SLOT, Batch, Growth, Scratch

_WORSE_THAN_ANY_COST = 2.0


class Search(NamedTuple):
    """All that one thread searches in."""

    table: Binned
    batch: Batch
    growth: Growth
    scale: Floats
    histograms: Floats
    scratch: Scratch
    criterion: int


@kernel
def search_level(search: Search, n_jobs: int, first_block: int, stop_block: int) -> None:
    """Fill `growth.splits` for these blocks. Calls on different blocks may run at once."""
    table, batch, growth, scale, histograms, scratch, criterion = search
    n_classes, bins, keys, sums = len(scale), scratch.bins, scratch.keys, scratch.sums
    for block in range(first_block, stop_block):
        codes = table.codes[block]
        offsets = table.offsets[block * BLOCK : (block + 1) * BLOCK + 1]
        low, high = offsets[0] * n_classes, offsets[BLOCK] * n_classes
        for index in range(n_jobs):
            job = growth.jobs[index]
            rows, labels = batch.rows[job.start : job.end], batch.labels[job.start : job.end]
            kept = job.slot != NO_SLOT
            cells = histograms[job.slot][low:high] if kept else scratch.cells[: high - low]
            if job.parent_slot != NO_SLOT:
                parent = histograms[job.parent_slot][low:high]
                sibling = histograms[growth.jobs[index - 1].slot][low:high]
                for cell in range(len(cells)):
                    cells[cell] = parent[cell] - sibling[cell]
            else:
                if kept and job.node != 0:  # the root's batch is a change to its histogram
                    for cell in range(len(cells)):
                        cells[cell] = 0.0
                amounts = batch.amounts[job.start : job.end]
                _add_rows(cells, codes, offsets, n_classes, rows, labels, amounts)

            split = growth.splits[index, block]
            split.cost, split.feature = _WORSE_THAN_ANY_COST, LEAF
            if not job.wanted:
                continue
            n_present = _describe_node(growth.totals[job.node], scale, scratch.classes, sums)
            classes = scratch.classes[:n_present]
            for lane in range(BLOCK):
                first, n_bins = offsets[lane] - offsets[0], offsets[lane + 1] - offsets[lane]
                own = cells[first * n_classes : (first + n_bins) * n_classes]
                sparse = not kept and 8 * len(rows) < n_bins * (n_present - 1)
                categorical = table.categorical[block * BLOCK + lane]
                cost = split.cost
                if n_classes == 2 and not categorical and not sparse:
                    _cut_two_classes(own, scratch, job.node != 0, criterion, split)
                else:
                    count = 0
                    if sparse:
                        for row in rows:
                            keys[codes[row, lane]] = 1.0
                        for code in range(n_bins):
                            bins[count + 1] = code
                            count += keys[code] > 0
                            keys[code] = 0.0
                    else:
                        count = _list_occupied(own, n_classes, classes, bins[1:])
                    if categorical:
                        listed, sides = bins[1 : count + 1], growth.sides[index, block][:n_bins]
                        sort_categories(own, listed, classes, sums, keys)
                        _cut_categories(own, listed, classes, sums, criterion, split, sides)
                    else:
                        _cut_numbers(own, bins[: count + 1], classes, sums, criterion, split)
                if split.cost < cost:
                    split.feature = block * BLOCK + lane

            if not kept and 4 * BLOCK * len(rows) < len(cells):
                for at in range(len(rows)):
                    for lane in range(BLOCK):
                        code = offsets[lane] - offsets[0] + codes[rows[at], lane]
                        cells[code * n_classes + labels[at]] = 0.0
            elif not kept:
                for cell in range(len(cells)):
                    cells[cell] = 0.0


@helper
def _add_rows(
    cells: Floats,
    codes: Array,
    offsets: Longs,
    n_classes: int,
    rows: NDArray[np.uint32],
    labels: NDArray[np.uint32],
    amounts: Floats,
) -> None:
    """The hottest loop. Starts held in a tuple stay in registers while `cells` is written."""
    base = offsets[0]
    starts = (
        0,
        (offsets[1] - base) * n_classes,
        (offsets[2] - base) * n_classes,
        (offsets[3] - base) * n_classes,
        (offsets[4] - base) * n_classes,
        (offsets[5] - base) * n_classes,
        (offsets[6] - base) * n_classes,
        (offsets[7] - base) * n_classes,
    )
    for at in range(len(rows)):
        first, label, amount = np.int64(rows[at]) * BLOCK, labels[at], amounts[at]
        for lane in range(BLOCK):
            code = codes.flat[np.uint64(first + lane)]
            cells[np.uint64(starts[lane] + label + code * n_classes)] += amount


@helper
def _describe_node(totals: Floats, scale: Floats, classes: Longs, sums: Floats) -> int:
    """List the classes to scan, with their units and the share of the node that a unit is."""
    count, weight = 0, 0.0
    for label in range(len(scale)):
        count += totals[label] > 0
    every = 3 * count > len(scale)  # then a vector loop over all is faster than picking them out
    count = 0
    for label in range(len(scale)):
        if every or totals[label] > 0:
            classes[count], sums[1, count] = label, totals[label]
            weight += totals[label] * scale[label]
            count += 1
    for k in range(count):
        sums[0, k] = scale[classes[k]] / weight
    return count


@helper
def _list_occupied(cells: Floats, n_classes: int, classes: Longs, bins: Longs) -> int:
    count = 0
    for code in range(len(cells) // n_classes):
        own, occupied = cells[code * n_classes : (code + 1) * n_classes], False
        if len(classes) == n_classes:
            for label in range(n_classes):
                occupied |= own[label] > 0
        else:
            for label in classes:
                occupied |= own[np.uint64(label)] > 0
        bins[count] = code
        count += occupied
    return count


@helper
def _cut_two_classes(
    cells: Floats, scratch: Scratch, patchy: bool, criterion: int, split: Any
) -> None:
    missing = len(cells) // 2 - 1
    has_missing = cells[2 * missing] + cells[2 * missing + 1] > 0
    for missing_left in range(1 + has_missing):
        cost, low = scan_two_classes(
            cells, scratch, missing_left == 1, patchy, criterion, split.cost
        )
        if low >= 0:
            high = low + 1
            while high < missing and cells[2 * high] + cells[2 * high + 1] == 0:
                high += 1
            split.cost, split.low, split.high = cost, low, high
            split.missing_left = missing_left if has_missing else EITHER_SIDE


@helper
def _cut_numbers(
    cells: Floats, bins: Longs, classes: Longs, sums: Floats, criterion: int, split: Any
) -> None:
    """`bins` lists the occupied bins after one free place, where the missing bin can move."""
    missing = len(cells) // sums.shape[1] - 1
    has_missing = bins[len(bins) - 1] == missing
    bins[0] = missing
    for missing_left in range(1 + has_missing):
        order = bins[1 - missing_left : len(bins) - missing_left]
        cost, last = scan_in_order(cells, order, classes, sums, criterion, split.cost)
        if last >= missing_left:
            split.cost, split.low, split.high = cost, order[last], order[last + 1]
            split.missing_left = missing_left if has_missing else EITHER_SIDE


@helper
def _cut_categories(
    cells: Floats,
    bins: Longs,
    classes: Longs,
    sums: Floats,
    criterion: int,
    split: Any,
    sides: NDArray[np.int8],
) -> None:
    cost, last = scan_in_order(cells, bins, classes, sums, criterion, split.cost)
    if last >= 0:
        for code in range(len(sides)):
            sides[code] = EITHER_SIDE
        for position in range(len(bins)):
            sides[bins[position]] = position <= last
        split.cost, split.missing_left = cost, sides[len(sides) - 1]

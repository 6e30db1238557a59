"""Histograms and best splits for one level of a tree, a block of features at a time."""

from typing import Any, NamedTuple

import numpy as np

from genbound.core.arrays import Array, Floats, Longs
from genbound.trees.compiled import helper, kernel
from genbound.trees.forest import LEAF
from genbound.trees.lanes import BLOCK, if_less, load, prefetch, root, spread, store
from genbound.trees.workspace import ERROR, GINI, NO_SLOT, TIE, Batch, Blocks, Growth, Scratch

EITHER_SIDE = -1
_WORSE_THAN_ANY_COST = 2.0


class Search(NamedTuple):
    """All that one thread searches in."""

    blocks: Blocks
    batch: Batch
    growth: Growth
    scale: Floats
    histograms: Longs  # [slot, cell]
    scratch: Scratch


@kernel
def search_level(search: Search, n_jobs: int, first_block: int, stop_block: int) -> None:
    """Fill `growth.splits` for these blocks. Calls on different blocks may run at once."""
    blocks, batch, growth, scale, histograms, scratch = search
    present = scratch.present
    for block in range(first_block, stop_block):
        low, high, lanes = blocks.starts[block], blocks.starts[block + 1], blocks.lanes[block]
        size, cells = (high - low) // len(scale), scratch.cells
        height = size // BLOCK
        for index in range(n_jobs):
            job, split, sibling = growth.jobs[index], growth.splits[index, block], cells
            n_present = _describe_node(growth.totals[job.node], scale, present)
            cells = scratch.cells if job.slot == NO_SLOT else histograms[job.slot][low:high]
            # The root's batch is a change to its histogram. Absent classes are never read.
            for k in range(n_present * (job.slot != 0)):
                label = present[k].label
                plane = range(np.uint64(label * size), np.uint64(label * size + size))
                if job.parent_slot == NO_SLOT:
                    for cell in plane:
                        cells[cell] = 0
                    continue
                if job.slot != job.parent_slot:
                    for cell in plane:
                        cells[cell] = histograms[job.parent_slot, np.uint64(low) + cell]
                if growth.totals[growth.jobs[index - 1].node, label] > 0:
                    for cell in plane:
                        cells[cell] -= sibling[cell]
            if blocks.binary[block]:
                _add_bits(cells, size, blocks.codes[block], batch, job, scratch.places)
            else:
                _add_rows(cells, size, blocks.codes[block], batch, job)

            split.cost, split.feature = _WORSE_THAN_ANY_COST, LEAF
            if job.wanted:
                sides = growth.sides[index, block]
                _find_split(cells, height, lanes, scratch, n_present, split, sides)


@helper
def _find_split(
    cells: Longs,
    height: int,
    lanes: Array,
    scratch: Scratch,
    n_present: int,
    split: Any,
    sides: Array,
) -> None:
    present, ordered, gaps, winner = scratch.present, cells, 0, 0
    for lane in range(BLOCK):
        scratch.cheapest[lane] = _WORSE_THAN_ANY_COST
        if lanes[lane].categorical:
            if ordered is cells:
                ordered = scratch.sorted
                for cell in range(height * BLOCK * (present[n_present - 1].label + 1)):
                    ordered[cell] = cells[cell]
            _sort_bins(cells, height, scratch, n_present, lane)

    # Gaps fill a feature's last bin, so they go right. A second scan starts with them.
    for gaps_left in range(2):
        for lane in range(BLOCK):
            last = lanes[lane].gap
            moves = last > 0 and not lanes[lane].categorical
            for k in range(n_present):
                units = moves * cells[(present[k].label * height + last) * BLOCK + lane]
                scratch.left[k, lane] = units * gaps_left
                gaps |= (units > 0) << lane
        _scan(ordered, height, scratch, n_present, gaps_left * height)
        if not gaps:
            break

    for lane in range(BLOCK):
        if beats(scratch.cheapest[lane], lanes[lane].feature, split):
            split.cost, split.feature, winner = scratch.cheapest[lane], lanes[lane].feature, lane
    place, last, at, units = int(scratch.places[winner]), lanes[winner].gap, 0, 0
    if split.feature != LEAF and lanes[winner].categorical:
        for code in range(last + 1):
            sides[code] = EITHER_SIDE
        while scratch.bins[winner, at] >= 0:
            sides[scratch.bins[winner, at]] = at <= place
            at += 1
        split.missing_left = sides[last]
    elif split.feature != LEAF:
        split.missing_left = place >= height if gaps >> winner & 1 else EITHER_SIDE
        split.low = split.high = place - height * (place >= height)
        while not units and split.high < last:
            split.high += 1
            for k in range(n_present):
                units += cells[(present[k].label * height + split.high) * BLOCK + winner]


@helper
def beats(cost: float, feature: int, split: Any) -> bool:
    """Of equal splits, that of the first feature wins."""
    return cost < split.cost + (TIE if LEAF < feature < split.feature else -TIE)


@helper
def _add_rows(cells: Longs, size: int, codes: Array, batch: Batch, job: Any) -> None:
    """The hottest loop. It asks ahead for the next block, which a wide table has not in cache."""
    start = job.start
    for at in range(np.uint64(start), np.uint64(job.end)):
        row, amount = np.int64(batch.rows[at]), batch.amounts[at]
        first = np.int64(batch.labels[at]) * size
        prefetch(codes, len(codes) + row)
        prefetch(cells, (len(cells) + 2 * (np.int64(at) - start)) >> 3)
        for lane in range(BLOCK):
            code = np.int64(codes.flat[np.uint64(row * BLOCK + lane)])
            cells[np.uint64(first + code * BLOCK + lane)] += amount


@helper
def _add_bits(cells: Longs, size: int, codes: Array, batch: Batch, job: Any, spare: Floats) -> None:
    """The same for codes of 0 or 1, which multiply the amount."""
    ones, total, end = spread(0), 0, job.end
    for at in range(job.start, end):
        label, amount = batch.labels[np.uint64(at)], batch.amounts[np.uint64(at)]
        ones, total = ones + load(codes, batch.rows[np.uint64(at)]) * spread(amount), total + amount
        if at + 1 == end or batch.labels[np.uint64(at + 1)] != label:
            store(spare, 0, ones)
            for lane in range(BLOCK):
                cells[np.uint64(label * size + lane)] += total - int(spare[lane])
                cells[np.uint64(label * size + BLOCK + lane)] += int(spare[lane])
            ones, total = spread(0), 0


@helper
def _describe_node(totals: Floats, scale: Floats, present: Array) -> int:
    count, weight = 0, 0.0
    for label in range(len(scale)):
        present[count].label, present[count].units = label, totals[label]
        weight += totals[label] * scale[label]
        count += totals[label] > 0
    for k in range(count):
        present[k].share = scale[present[k].label] / weight
    return count


@helper
def _scan(cells: Longs, height: int, scratch: Scratch, n_present: int, first: int) -> None:
    """Improve on `scratch.cheapest`, with cuts numbered from `first` that add to `left`.

    A cut replaces the best so far only if it is cheaper by more than `TIE`, so the first of equal
    cuts wins whatever the rounding, and no cut follows an empty bin.
    """
    criterion, present, units = scratch.criterion, scratch.present, scratch.left
    best, place = load(scratch.cheapest, 0), load(scratch.places, 0)
    zero, one, tie, here = spread(0), spread(1), spread(TIE), spread(first)
    a, b, units_a, units_b = present[0], present[1], load(units, 0), load(units, 1)
    for code in range(height):
        if n_present == 2:  # the sums stay in registers
            units_a = units_a + load(cells, a.label * height + code)
            units_b = units_b + load(cells, b.label * height + code)
            left_a, right_a = _sides(units_a, a)
            left_b, right_b = _sides(units_b, b)
            left, right = left_a + left_b, right_a + right_b
            if criterion == GINI:
                cost = (left_a * left_b * right + right_a * right_b * left) / (left * right)
                cost = cost + cost
            elif criterion == ERROR:
                cost = if_less(left_a, left_b, left_a, left_b)
                cost = cost + if_less(right_a, right_b, right_a, right_b)
            else:
                cost = root(left_a * left_b) + root(right_a * right_b)
        else:
            left = right = pure_left = pure_right = zero
            for k in range(n_present):
                moved = load(units, k) + load(cells, present[np.uint64(k)].label * height + code)
                store(units, k, moved)
                on_left, on_right = _sides(moved, present[np.uint64(k)])
                left, right = left + on_left, right + on_right
                if criterion == GINI:
                    pure_left = pure_left + on_left * on_left
                    pure_right = pure_right + on_right * on_right
                else:
                    pure_left = if_less(pure_left, on_left, on_left, pure_left)
                    pure_right = if_less(pure_right, on_right, on_right, pure_right)
            if criterion == GINI:
                cost = one - (pure_left * right + pure_right * left) / (left * right)
            else:
                cost = one - pure_left - pure_right
        cost = if_less(zero, left * right, cost, spread(np.inf))
        place = if_less(cost + tie, best, here, place)
        best = if_less(cost + tie, best, cost, best)
        here = here + one
    store(scratch.cheapest, 0, best)
    store(scratch.places, 0, place)


@helper
def _sides(units: Any, kind: Any) -> tuple[Any, Any]:
    """A class's share of the node's weight on each side, given its units on the left."""
    share = spread(kind.share)
    return units * share, (spread(kind.units) - units) * share


@helper
def _sort_bins(cells: Longs, height: int, scratch: Scratch, n_present: int, lane: int) -> None:
    """Put a feature's bins into `scratch.sorted` by their share of the node's heaviest class.

    With two classes the best subset of categories is a cut of this order. Empty bins come last.
    """
    present, bins, keys = scratch.present, scratch.bins, scratch.keys
    lead = count = 0
    for k in range(n_present):
        if present[k].share * present[k].units > present[lead].share * present[lead].units + TIE:
            lead = k
    for code in range(height):
        weight = key = 0.0
        for k in range(n_present):
            at = np.uint64((present[k].label * height + code) * BLOCK + lane)
            part = cells[at] * present[k].share
            weight, key, scratch.sorted[at] = weight + part, key + part * (k == lead), 0
        if weight > 0:
            key, place, count = key / weight, count, count + 1
            while place > 0 and keys[place - 1] > key + TIE:
                keys[place], bins[lane, place] = keys[place - 1], bins[lane, place - 1]
                place -= 1
            keys[place], bins[lane, place] = key, code
    bins[lane, count] = -1
    for k in range(n_present):
        first = present[k].label * height * BLOCK + lane
        for place in range(count):
            scratch.sorted[first + place * BLOCK] = cells[first + bins[lane, place] * BLOCK]

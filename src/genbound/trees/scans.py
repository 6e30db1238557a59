"""The best cut of one feature, from its histogram `cells[bin * n_classes + class]`.

A cut replaces the best so far only if it is cheaper by more than `TIE`, so the first of equal
cuts wins whatever the rounding. `sums[0]` turns units into shares of the node's weight.
"""

import math
from typing import Any

import numpy as np

from genbound.core.arrays import Floats, Longs
from genbound.trees.compiled import helper, summing_helper
from genbound.trees.workspace import ERROR, EXPONENTIAL, GINI, TIE, Scratch

_ROUGHNESS = 1e-6  # more than the relative error of a cost in float32
_NOT_ZERO = np.float32(1e-30)


@helper
def scan_two_classes(
    cells: Floats, scratch: Scratch, missing_left: bool, patchy: bool, criterion: int, best: float
) -> tuple[float, int]:
    """The cost and last left bin of the best cut that beats `best`, or bin -1.

    Vector instructions estimate every cost in float32. Only the few cuts that might be the best
    are then costed in full. If `patchy`, many bins are empty and are left out first.
    """
    sums, rough = scratch.sums, scratch.rough
    scale0, scale1, total0, total1 = sums[0, 0], sums[0, 1], sums[1, 0], sums[1, 1]
    running0, running1 = scratch.running[0], scratch.running[1]
    missing = len(cells) // 2 - 1
    units0 = cells[2 * missing] * missing_left
    units1 = cells[2 * missing + 1] * missing_left
    bins, count = scratch.bins, np.uint64(0)
    if patchy:
        for index in range(missing):
            cell0, cell1 = cells[2 * index], cells[2 * index + 1]
            units0, units1 = units0 + cell0, units1 + cell1
            running0[count], running1[count], bins[count] = units0, units1, index
            count += np.uint64(cell0 + cell1 > 0)
    else:
        count = np.uint64(missing)
        for pair in range((missing + 1) >> 1):  # halves the chain of dependent additions
            running0[2 * pair] = units0 + cells[4 * pair]
            running1[2 * pair] = units1 + cells[4 * pair + 1]
            units0 += cells[4 * pair] + cells[4 * pair + 2]
            units1 += cells[4 * pair + 1] + cells[4 * pair + 3]
            running0[2 * pair + 1], running1[2 * pair + 1] = units0, units1

    # Non-negative floats are ordered as their bits are, and a minimum of integers vectorises.
    least = np.int32(0x7F000000)
    for index in range(np.int64(count)):
        left0, right0 = running0[index] * scale0, (total0 - running0[index]) * scale0
        left1, right1 = running1[index] * scale1, (total1 - running1[index]) * scale1
        on_left = _cost(np.float32(left0), np.float32(left1), criterion)
        estimate = on_left + _cost(np.float32(right0), np.float32(right1), criterion)
        rough[index] = estimate
        least = min(least, np.float32(estimate).view(np.int32))
    lowest = np.int32(least).view(np.float32)
    found = -1
    if lowest * (1 - _ROUGHNESS) >= best - TIE:
        return best, found

    bar = np.float32(lowest * (1 + _ROUGHNESS) + 2 * TIE)
    for index in range(np.int64(count)):
        if rough[index] > bar:
            continue
        code = bins[index] if patchy else index
        if cells[2 * code] + cells[2 * code + 1] == 0:
            continue
        units0, units1 = running0[index], running1[index]
        cost = _cost(units0 * scale0, units1 * scale1, criterion)
        cost += _cost((total0 - units0) * scale0, (total1 - units1) * scale1, criterion)
        if cost < best - TIE and (units0 < total0 or units1 < total1):
            best, found = cost, code
    return best, found


@helper
def _cost(first: Any, second: Any, criterion: int) -> Any:
    """The cost of one side that holds these weights of two classes, in their own precision."""
    if criterion == ERROR:
        return min(first, second)
    if criterion == EXPONENTIAL:
        return math.sqrt(first * second)
    return (first + first) * second / (first + second + _NOT_ZERO)


@summing_helper
def scan_in_order(
    cells: Floats, bins: Longs, classes: Longs, sums: Floats, criterion: int, best: float
) -> tuple[float, int]:
    """The cost and last left position of the best cut of occupied `bins`, or position -1."""
    n_classes = sums.shape[1]
    scale, total, units = sums[0], sums[1], sums[2]
    for k in range(len(classes)):
        units[k] = 0.0
    found = -1
    for position in range(len(bins) - 1):
        first = bins[position] * n_classes
        left = right = left_purity = right_purity = 0.0
        if criterion == GINI and len(classes) == n_classes:  # the same sums, in vector form
            own = cells[first : first + n_classes]
            for k in range(n_classes):
                moved = units[k] = units[k] + own[k]
                on_left, on_right = moved * scale[k], (total[k] - moved) * scale[k]
                left, right = left + on_left, right + on_right
                left_purity += on_left * on_left
                right_purity += on_right * on_right
        else:
            for k in range(len(classes)):
                units[k] += cells[np.uint64(first + classes[k])]
                on_left, on_right = units[k] * scale[k], (total[k] - units[k]) * scale[k]
                left, right = left + on_left, right + on_right
                if criterion == ERROR:
                    left_purity = max(left_purity, on_left)
                    right_purity = max(right_purity, on_right)
                else:
                    left_purity += on_left * on_left
                    right_purity += on_right * on_right
        if criterion == ERROR:
            cost = left + right - left_purity - right_purity
        elif criterion == GINI:
            cost = left + right - left_purity / left - right_purity / right
        else:
            cost = math.sqrt(units[0] * scale[0] * units[1] * scale[1]) + math.sqrt(
                (total[0] - units[0]) * scale[0] * (total[1] - units[1]) * scale[1]
            )
        if cost < best - TIE:
            best, found = cost, position
    return best, found


@helper
def sort_categories(cells: Floats, bins: Longs, classes: Longs, sums: Floats, keys: Floats) -> None:
    """Sort `bins` by their share of the node's heaviest class.

    With two classes the best subset of categories is a cut of this order.
    """
    n_classes = sums.shape[1]
    lead = 0
    for k in range(len(classes)):
        if sums[0, k] * sums[1, k] > sums[0, lead] * sums[1, lead] + TIE:
            lead = k
    for position in range(len(bins)):
        index = bins[position]
        weight = 0.0
        for k in range(len(classes)):
            weight += cells[index * n_classes + classes[k]] * sums[0, k]
        key = cells[index * n_classes + classes[lead]] * sums[0, lead] / weight
        while position > 0 and keys[position - 1] > key + TIE:
            keys[position], bins[position] = keys[position - 1], bins[position - 1]
            position -= 1
        keys[position], bins[position] = key, index
    for position in range(len(bins)):
        keys[position] = 0.0

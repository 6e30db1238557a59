"""Compiled passes that score every question of a menu at once."""

import numpy as np

from genbound.core.arrays import Floats, Ints, Labels, Longs, Rows
from genbound.learners.readable.menu import Bins
from genbound.trees.compiled import helper, kernel

SHIFTS = 16
"""A stump's two sides each move a class's score by one of the numbers from −8 to 7."""
NO_SHIFT = SHIFTS // 2
MARGIN_LIMIT = 64
_HUGE = 2**40


@helper
def _to_running_totals(bins: Bins, total: Ints, sums: Ints) -> None:
    """Fill in each column's commonest bin, then add up its bins in order."""
    for column in range(len(bins.commonest)):
        first, stop = bins.column_start[column], bins.column_start[column + 1]
        for at in range(first + 1, stop):
            for k in range(len(total)):
                sums[np.uint64(at), k] += sums[np.uint64(at - 1), k]
        for at in range(bins.commonest[column], stop):
            for k in range(len(total)):
                sums[np.uint64(at), k] += total[k] - sums[np.uint64(stop - 1), k]


@kernel
def count_labels(bins: Bins, rows: Rows, labels: Labels, total: Ints, sums: Ints) -> None:
    """Put in the zeroed `sums[bin, label]` how many of `rows` lie in a column's bins up to it."""
    for at in range(len(rows)):
        label = np.uint64(labels[at])
        for entry in range(bins.row_start[rows[at]], bins.row_start[rows[at] + 1]):
            sums[np.uint32(bins.entries[np.uint32(entry)]), label] += 1
    _to_running_totals(bins, total, sums)


@kernel
def information(bins: Bins, total: Ints, sums: Ints, x_log_x: Floats, gains: Floats) -> None:
    """The bits of label that each question reveals; −∞ if all rows answer it alike."""
    size, whole = 0, 0.0
    for count in total:
        size += count
        whole -= x_log_x[count]
    whole += x_log_x[size]
    for item in range(len(gains)):
        before, last = np.uint32(bins.before[item]), np.uint32(bins.last[item])
        n_yes, gain = 0, whole
        for k in range(len(total)):
            yes = sums[last, k] - sums[before, k]
            n_yes += yes
            gain += x_log_x[np.uint32(yes)] + x_log_x[np.uint32(total[k] - yes)]
        gain -= x_log_x[n_yes] + x_log_x[size - n_yes]
        gains[item] = gain if 0 < n_yes < size else -np.inf


@kernel
def sum_shifted_losses(
    bins: Bins, scores: Longs, y: Labels, label: int, loss: Ints, own: Ints, total: Ints, sums: Ints
) -> None:
    """As `count_labels`, for each row's loss after each shift in the score of `label`.

    `loss[MARGIN_LIMIT + m]` is the loss of a row that could lose m points and still be right.
    Rows whose loss no shift changes are left out. `own` is scratch space.
    """
    for row in range(len(y)):
        truth = y[row]
        safe = _HUGE
        for k in range(len(scores)):
            if k != truth and k != label:
                safe = min(safe, scores[truth, row] - scores[k, row] - (k < truth))
        lead = scores[truth, row] - scores[label, row] - (label < truth)
        for at in range(SHIFTS):
            shift = at - NO_SHIFT
            margin = safe + shift if truth == label else min(safe, lead - shift)
            own[at] = loss[np.uint64(min(max(margin, -MARGIN_LIMIT), MARGIN_LIMIT) + MARGIN_LIMIT)]
        if own[0] == own[SHIFTS - 1]:
            continue
        for at in range(SHIFTS):
            total[at] += own[at]
        for entry in range(bins.row_start[row], bins.row_start[row + 1]):
            where = np.uint32(bins.entries[np.uint32(entry)])
            for at in range(len(own)):
                sums[where, np.uint64(at)] += own[np.uint64(at)]
    _to_running_totals(bins, total, sums)


@kernel
def best_stump(
    bins: Bins, total: Ints, sums: Ints, prices: Floats, weight_prices: Floats
) -> tuple[int, int, int]:
    """The question, and the shifts for yes and no, with the least sum of loss and prices.

    The question is −1 if none beats moving all rows alike.
    """
    plain = NO_SHIFT
    for at in range(SHIFTS):
        if total[at] < total[plain]:
            plain = at
    best, chosen, for_yes, for_no = float(total[plain]), -1, plain, plain
    for item in range(len(prices)):
        before, last = np.uint32(bins.before[item]), np.uint32(bins.last[item])
        least_yes = least_no = _HUGE
        for at in range(SHIFTS):
            yes = sums[last, at] - sums[before, at]
            least_yes, least_no = min(least_yes, yes), min(least_no, total[at] - yes)
        if least_yes + least_no + prices[item] + weight_prices[1] >= best:
            continue
        for a in range(SHIFTS):
            partial = sums[last, a] - sums[before, a] + prices[item]
            if partial + least_no + weight_prices[1] >= best:
                continue
            for b in range(SHIFTS):
                no = total[b] - sums[last, b] + sums[before, b]
                cost = partial + no + weight_prices[abs(a - b)]
                if a != b and cost < best:
                    best, chosen, for_yes, for_no = cost, item, a, b
    return chosen, for_yes - NO_SHIFT, for_no - NO_SHIFT

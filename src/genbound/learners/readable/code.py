"""The length in bits of a readable model.

A length is −log₂ of a probability, and the probabilities of all models add up to at most 1. That
is Kraft's inequality, which is all that Occam's bound needs of a prefix-free code. Everything
here depends on the fixing rows alone.
"""

import math
from collections.abc import Sequence
from functools import cache
from itertools import starmap

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from genbound.core.arrays import Floats, Labels, Longs
from genbound.learners.readable.questions import Kind, Question
from genbound.learners.self_certifying import BoundRows

_POWERS = np.array([float(f"1e{exponent}") for exponent in range(81)])
_SMALLEST_EXPONENT = -45
_DECADES = np.array([float(f"1e{exponent}") for exponent in range(_SMALLEST_EXPONENT, 40)])
# A step is this many decades above the column's spread. Halving the probability at each decade
# from the two likeliest makes the sum less than 1.
_STEP_DECADES = np.arange(8, -18, -1)
_STEP_CHANCES = 0.25 * 0.5 ** (np.abs(_STEP_DECADES + 0.5) - 0.5)
_RESOLUTIONS = (4, 8, 16, 32, 128)
_QUANTILES = np.concatenate([np.arange(1, parts) / parts for parts in _RESOLUTIONS])
_QUANTILE_CHANCES = np.concatenate(
    [np.full(parts - 1, 1 / (parts - 1) / len(_RESOLUTIONS)) for parts in _RESOLUTIONS]
)

_MOST_FIXING_ROWS = 2000
_MOST_RANKED_CLASSES = 32
_URN_SIZES = np.array([2.0, 16.0, 256.0])
_TYPICAL_COUNT = 6.0
_NEW_CATEGORY = 1 / 64


def count_chance(count: Floats | float, scale: Floats | float) -> Floats:
    """A heavy-tailed distribution on 0, 1, 2, ..., with half of its mass below `scale`."""
    return np.asarray(scale / (scale + count) / (scale + count + 1))


def integer_chance(value: Floats | float, scale: Floats | float) -> Floats:
    """The same on all integers, symmetric about −1/2."""
    return count_chance(np.abs(value + 0.5) - 0.5, scale) / 2


def _times_power(values: Floats | float, exponents: Longs) -> Floats:
    # Dividing gives the float that is written 0.3, where 3 × 0.1 does not.
    return values * _POWERS[np.maximum(exponents, 0)] / _POWERS[np.maximum(-exponents, 0)]


class ThresholdCode:
    """A fixed probability for every threshold of one column: coarse ones are cheap, none is barred.

    A threshold is either a cut between two of the fixing rows' values, or a multiple of a power of
    ten, counted from their median. Which numbers have a probability is settled by exact arithmetic,
    so that it is the same on every machine.
    """

    def __init__(self, present: Floats) -> None:
        """`present` holds the fixing rows' values, without the missing ones."""
        values, counts = np.unique(present if len(present) else [0.0], return_counts=True)
        self._centre = values[len(values) // 2]
        self._spread = values[len(values) * 7 // 8] - values[len(values) // 8] or 1.0
        decade = int(np.searchsorted(_DECADES, self._spread / 2, "right")) + _SMALLEST_EXPONENT - 1
        self._exponents = (decade + _STEP_DECADES)[:, None]
        self.grid = self._roundest(values[:-1], values[1:])
        self._grid_share = {1: 0.0, 2: 31 / 32}.get(len(values), 3 / 4)
        self._grid_chances = _cut_chances(counts) if len(self.grid) else np.zeros(0)

    def chances(self, thresholds: Floats) -> Floats:
        """The probability of each threshold. Over all numbers these add up to at most 1."""
        steps = np.rint(_times_power(thresholds, -self._exponents))
        level, which = np.nonzero(_times_power(steps, self._exponents) == thresholds)
        origin = np.floor(_times_power(self._centre, -self._exponents[:, 0])) + 1
        scale = np.maximum(_times_power(self._spread / 2, -self._exponents[:, 0]), 1)
        # Past 2^52 a float no longer tells one count of steps from the next.
        exact = (np.abs(steps[level, which]) < 2**52) & (np.abs(origin[level]) < 2**52)
        each = integer_chance(steps[level, which] - origin[level], scale[level]) * exact
        decimal = np.bincount(which, each * _STEP_CHANCES[level], len(thresholds))
        chances = (1 - self._grid_share) * decimal
        if len(self.grid):
            nearest = np.minimum(np.searchsorted(self.grid, thresholds), len(self.grid) - 1)
            on_grid = self.grid[nearest] == thresholds
            chances += self._grid_share * on_grid * self._grid_chances[nearest]
        return np.asarray(chances, np.float64)

    def cheapest(self, values: Floats, most: int) -> tuple[Floats, Floats]:
        """Ascending thresholds that part these sorted, distinct `values` in different ways.

        Returns the likeliest `most` of them and their probabilities.
        """
        low, high = values[:-1], values[1:]
        if len(low) > 2 * most:
            # Wide gaps hold round numbers; evenly spaced ranks reach the crowded places.
            edges = values[np.linspace(0, len(low), 2 * most).astype(int)]
            low, high = edges[:-1], edges[1:]
        inward = np.clip(self._centre, low, np.nextafter(high, -np.inf))
        offered = np.concatenate([self.grid, self._roundest(low, high, inward)])
        chances = self.chances(offered)
        gap = np.searchsorted(values, offered, "right")
        order = np.argsort(-chances, kind="stable")
        order = order[(chances[order] > 0) & (gap[order] > 0) & (gap[order] < len(values))]
        firsts = np.sort(np.unique(gap[order], return_index=True)[1])
        best = order[firsts[:most]]
        best = best[np.argsort(offered[best])]
        return offered[best], chances[best]

    def _roundest(self, low: Floats, high: Floats, near: Floats | None = None) -> Floats:
        """In each [low, high), a number with the fewest digits, by default near the middle."""
        target = low / 2 + high / 2 if near is None else near
        below = np.floor(_times_power(target, -self._exponents))
        options = _times_power(np.stack([below, below + 1]), self._exponents)
        inside = (low <= options) & (options < high)
        choice = np.where(inside[0], options[0], np.where(inside[1], options[1], low))
        return choice[inside.any(axis=0).argmax(axis=0), np.arange(len(low))] + 0.0


def _cut_chances(counts: NDArray[np.intp]) -> Floats:
    """Quantiles at several resolutions, both of the rows and of their distinct values."""
    n_cuts = len(counts) - 1
    chances = np.full(n_cuts, 0.2 / n_cuts)
    for share, sizes in ((0.3, counts), (0.5, np.ones_like(counts))):
        below = np.cumsum(sizes)[:-1] / sizes.sum()
        nearest = np.searchsorted((below[:-1] + below[1:]) / 2, _QUANTILES)
        chances += share * np.bincount(nearest, _QUANTILE_CHANCES, n_cuts)
    return chances


def bits_of(chance: float) -> float:
    return -math.log2(chance) if chance > 0 else math.inf


def count_bits(count: int) -> float:
    """For the number of questions in a model."""
    return bits_of(float(count_chance(count, _TYPICAL_COUNT)))


def mixture_bits(log_chances: Floats) -> float:
    """The length under an equal mixture of codes, from the natural logs of their probabilities."""
    return math.log2(len(log_chances)) - float(np.logaddexp.reduce(log_chances)) / math.log(2)


class ColumnCode:
    """The probability of each question about one column."""

    def __init__(self, cells: Floats, categorical: bool) -> None:
        present = cells[~np.isnan(cells)]
        gappy = len(present) < len(cells)
        self.thresholds = None if categorical else ThresholdCode(present)
        self._levels = set(present.tolist()) if categorical else set()
        self.kind_chances = np.zeros(4)
        if categorical:
            self.kind_chances[Kind.MISSING] = 1 / (len(self._levels) + 2) if gappy else 1 / 64
            self.kind_chances[Kind.EQUAL] = 1 - self.kind_chances[Kind.MISSING]
        else:
            shares = (0.45, 0.45, 0.1) if gappy else (31 / 32, 3 / 128, 1 / 128)
            self.kind_chances[[Kind.AT_MOST, Kind.AT_MOST_OR_MISSING, Kind.MISSING]] = shares

    def chance(self, kind: int, value: float) -> float:
        if kind == Kind.MISSING:
            of_value = float(value == 0)
        elif self.thresholds is not None:
            of_value = self.thresholds.chances(np.array([value]))[0]
        elif value in self._levels:
            of_value = (1 - _NEW_CATEGORY) / len(self._levels)
        else:
            whole = value >= 0 and value == int(value)
            of_value = _NEW_CATEGORY * float(count_chance(value, _TYPICAL_COUNT)) if whole else 0.0
        return float(self.kind_chances[kind] * of_value)


class Code:
    """The parts of the code that trees and stumps share: columns, questions and classes."""

    def __init__(self, rows: BoundRows) -> None:
        X, y = rows.fixing_X[:_MOST_FIXING_ROWS], rows.fixing_y[:_MOST_FIXING_ROWS]
        self.column = cache(lambda at: ColumnCode(X[:, at], bool(rows.categorical[at])))
        self._bits = cache(lambda at, kind, value: bits_of(self.column(at).chance(kind, value)))
        self.shape, self.n_classes = rows.shape, rows.n_classes
        shares = np.bincount(y, minlength=rows.n_classes) / len(y)
        self.class_chances = (shares + 1 / rows.n_classes) / 2
        by_rank = 1 / (2 + np.argsort(np.argsort(-_promise(X, y), kind="stable")))
        self.column_chances = (by_rank / by_rank.sum() + 1 / len(by_rank)) / 2

    def questions_bits(self, questions: Sequence[Question]) -> float:
        """For a list of known length. Its order makes no difference."""
        uses = self._uses([question.column for question in questions])
        return mixture_bits(self._urn_logs(uses)) + sum(starmap(self._bits, questions))

    def next_column_bits(self, columns: Sequence[int]) -> Floats:
        """What each column would add to the length of a list that holds `columns`."""
        uses = self._uses(columns)
        logs = self._urn_logs(uses)
        weights = np.exp(logs - np.logaddexp.reduce(logs)) / (_URN_SIZES + len(columns))
        return -np.log2(uses * weights.sum() + self.column_chances * (weights * _URN_SIZES).sum())

    def _uses(self, columns: Sequence[int]) -> NDArray[np.intp]:
        return np.bincount(np.array(columns, np.intp), minlength=len(self.column_chances))

    def _urn_logs(self, uses: NDArray[np.intp]) -> Floats:
        """Columns are drawn from Pólya's urn, in which each use makes the next one cheaper."""
        start = _URN_SIZES[:, None] * self.column_chances[uses > 0]
        drawn = (gammaln(start + uses[uses > 0]) - gammaln(start)).sum(axis=1)
        return drawn - gammaln(_URN_SIZES + uses.sum()) + gammaln(_URN_SIZES)


def _promise(X: Floats, y: Labels) -> Floats:
    """The purity of each column's best cut. Counts are whole, so that ties fall alike anywhere."""
    if len(y) < 2:
        return np.zeros(X.shape[1])
    order = np.argsort(X, axis=0, kind="stable")
    ordered = np.nan_to_num(np.take_along_axis(X, order, axis=0), nan=np.inf)
    left, right = np.zeros((2, len(y) - 1, X.shape[1]), np.int64)
    sizes = np.bincount(y)
    for label in np.argsort(-sizes, kind="stable")[:_MOST_RANKED_CLASSES]:
        below = np.cumsum((y == label)[order[:-1]], axis=0)
        left += below**2
        right += (sizes[label] - below) ** 2
    before = np.arange(1, len(y))[:, None]
    purity = left / before + right / (len(y) - before)
    return np.where(ordered[:-1] < ordered[1:], purity, 0.0).max(axis=0)

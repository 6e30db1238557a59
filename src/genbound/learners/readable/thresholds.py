"""A fixed probability for every threshold of one column: coarse ones are cheap, none is barred.

A threshold is either a cut between two of the fixing rows' values, or a multiple of a power of
ten, counted from their median. Which numbers have a probability is settled by exact arithmetic,
so that it is the same on every machine.
"""

import numpy as np
from numpy.typing import NDArray

from genbound.core.arrays import Floats, Longs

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

"""Searches for the point at which a monotone condition starts to hold."""

from collections.abc import Callable

from genbound.bounds._formula import PAD


def root_from_above(excess: Callable[[float], float], low: float, high: float) -> float | None:
    """A point just past the root of an increasing function, checked to be past it.

    None if the function is still negative at `high`.
    """
    from scipy.optimize import brentq  # a slow import that few formulas need

    if not excess(high) >= 0:
        return None
    if excess(low) >= 0:
        return low
    point = brentq(excess, low, high, xtol=1e-300, rtol=1e-15, maxiter=200, disp=False)
    step = max(abs(point), 1e-300) * PAD / 16
    while point < high and not excess(point) >= 0:
        point, step = point + step, 2 * step
    return min(point, high)


def bisected(holds: Callable[[float], bool], low: float, high: float) -> float:
    """A point just past that from which a condition holds, or else `high`."""
    while high - low > 1e-13 * high and low < (middle := (low + high) / 2) < high:
        low, high = (low, middle) if holds(middle) else (middle, high)
    return high


def first_whole(holds: Callable[[int], bool], guess: int = 0, floor: int = 0) -> int:
    """A whole number from `floor` on at which `holds` turns true. Quick if `guess` is close."""
    low, high, step = max(guess, floor) - 1, max(guess, floor), 1
    while not holds(high):
        low, high, step = high, high + step, 2 * step
    while low >= floor and holds(low):
        low, high, step = max(low - step, floor - 1), low, 2 * step
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if holds(middle) else (middle, high)
    return high

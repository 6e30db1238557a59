"""Limited-memory BFGS with a diagonal preconditioner that changes from step to step.

A Gaussian posterior's variances estimate the inverse curvature in its mean. SciPy's minimisers
cannot be told so, and need several times as many steps.
"""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from genbound.core.arrays import Array

_MEMORY = 8
_HALVINGS = 8
_PATIENCE = 5


class Slope(NamedTuple):
    value: float
    gradient: Array
    inverse_curvature: Array


def minimise(
    slope_at: Callable[[Array], Slope], point: Array, steps: int, tolerance: float
) -> tuple[Array, float]:
    """Stops early once a few steps together gain less than the relative `tolerance`."""
    here = slope_at(point)
    history: deque[tuple[Array, Array, float]] = deque(maxlen=_MEMORY)
    values = [here.value]
    for _ in range(steps):
        move = -_newton_step(here, history)
        for _ in range(_HALVINGS):
            there = slope_at(point + move)
            if there.value < here.value:
                break
            move /= 3
        else:
            break
        change = there.gradient - here.gradient
        if (curvature := float(move @ change)) > 1e-8 * np.abs(move) @ np.abs(change):
            history.append((move, change, curvature))
        point, here = point + move, there
        values.append(here.value)
        if len(values) > _PATIENCE and values[-_PATIENCE - 1] < here.value * (1 + tolerance):
            break
    return point, here.value


def _newton_step(here: Slope, history: deque[tuple[Array, Array, float]]) -> Array:
    step, weights = here.gradient.copy(), []
    for move, change, curvature in reversed(history):
        weights.append(move @ step / curvature)
        step -= weights[-1] * change
    step *= here.inverse_curvature
    if not history:
        return step / max(1.0, np.abs(step).max(initial=0))
    _, change, curvature = history[-1]
    step *= curvature / (change @ (here.inverse_curvature * change))
    for (move, change, curvature), weight in zip(history, reversed(weights), strict=True):
        step += (weight - change @ step / curvature) * move
    return step

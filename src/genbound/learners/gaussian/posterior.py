"""Training a Gaussian posterior, or two-class weights that need no draw, on their own bound.

Nothing here bears on validity: the theorems hold for any posterior, however it was found.
"""

import math
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import eigh
from scipy.special import ndtr

from genbound.core.arrays import Array, row_chunks
from genbound.learners.gaussian.normal import Normal, class_codes, principal_axes

OFFSETS = (0.0, 0.6, 1.2, 2.0)
ROWS_AT_ONCE = 1_000

# A soft maximum at this temperature mimics the largest of several rivals' noisy scores.
_RIVAL_TEMPERATURE = 0.7
_LOG_SPREADS = (-9.0, 2.0)

# For a single-precision matrix of five columns times a vector, OpenBLAS's AVX-512 kernel also adds
# up stale memory. It discards that sum, but a NaN there leaves the processor's flag raised.
_without_false_alarms = np.errstate(invalid="ignore")

_MEMORY = 8
_HALVINGS = 8
_PATIENCE = 5

Slope = tuple[float, Array, Array]
"""A value, its gradient, and an estimate of the inverse curvature along each coordinate."""


class Problem(NamedTuple):
    """Rows in the coordinates where the prior is N(0, I): scores are `offsets + features·v`."""

    features: Array
    offsets: Array
    y: Array
    n_classes: int
    n: int
    """The number of rows that these stand for."""
    nats: float
    """What the bound pays besides the KL divergence."""
    unknown: float
    """The share of the rows that are left out here, since every model gets them wrong."""

    def with_unknown(self, risk: Any) -> Any:
        return self.unknown + (1 - self.unknown) * risk


def smooth_errors(scores: Array, y: Array) -> tuple[Array, Array]:
    """Each row's chance of error under unit noise on scores [code, row], and its gradient."""
    codes = class_codes(len(scores) + 1).astype(scores.dtype)
    if len(scores) == 1:
        direction = (codes[y].T * math.sqrt(2)).astype(scores.dtype)
        margins = (direction * scores)[0]
    else:
        own = y, np.arange(len(y))
        rivals = codes @ scores / _RIVAL_TEMPERATURE
        margins = rivals[own]
        rivals[own] = -np.inf
        top = rivals.max(axis=0)
        rivals = np.exp(np.maximum(rivals - top, -30))
        total = rivals.sum(axis=0)
        margins = (margins - top - np.log(total)) * (_RIVAL_TEMPERATURE / math.sqrt(2))
        rivals /= -total
        rivals[own] = 1
        direction = codes.T @ rivals / math.sqrt(2)
    # The cap keeps subnormal numbers, which are slow, out of the matrix products.
    density = np.exp(-np.minimum(margins**2, 50) / 2) / math.sqrt(2 * math.pi)
    return ndtr(-margins), -density * direction


def catoni_objective(risk: float, budget: float) -> tuple[float, float, float]:
    """A fast stand-in for −ln(1 − kl⁺(risk, budget)), with its slopes in both arguments."""
    risk = min(max(risk, 1e-9), 1 - 1e-6)
    entropy = -risk * math.log(risk) - (1 - risk) * math.log1p(-risk)
    value = (budget + entropy) / (1 - risk)
    for _ in range(50):
        bound = -math.expm1(-value)
        slope = 1 - risk / bound
        step = ((1 - risk) * value - risk * math.log(bound) - entropy - budget) / slope
        value -= step
        if step < 1e-10 * value:
            break
    return value, (math.log(bound * (1 - risk) / risk) + value) / slope, 1 / slope


class Trainer:
    """A posterior that is diagonal along `axes` and equals the prior across them."""

    @_without_false_alarms
    def __init__(self, problem: Problem, most_axes: int) -> None:
        self._problem = problem
        values, self._axes = principal_axes(problem.features, most_axes)
        self._along = problem.features @ self._axes
        self._squares = np.square(self._along)
        lengths = np.einsum("ij,ij->i", problem.features, problem.features)
        self._across = np.maximum(lengths - self._squares.sum(axis=1), 0) + 1e-12
        self._offsets = np.ascontiguousarray(problem.offsets.T)
        # Ridge regression on the classes' codes is the starting point.
        gaps = 1.5 * class_codes(problem.n_classes)[problem.y] - problem.offsets
        noise = 4 * len(problem.y) / problem.n
        self._mean = gaps.T.astype(np.float32) @ self._along / (values + noise)
        self._log_spread = np.log(noise / (values + noise)) / 2
        self.bound = 1.0

    @_without_false_alarms
    def train(self, steps: int, tolerance: float) -> None:
        start = np.append(self._mean, self._log_spread).astype(np.float64)
        point, value = _minimise(self._slope, start, steps, tolerance)
        self._mean, self._log_spread = self._unpack(point)
        self.bound = -math.expm1(-value)

    @_without_false_alarms
    def turn_axes(self) -> None:
        """Align the axes with the risk's curvature, which the rows near a boundary decide."""
        variance = np.exp(2 * self._log_spread)
        risk, _, pull = self._risk(self._mean, variance)
        # Half of the present precision is kept, which damps the step and settles ties.
        _, by_risk, by_budget = self._objective(risk, self._mean, self._log_spread)
        weights = (2 * self._problem.n * by_risk / by_budget / self._along.shape[0]) * pull
        chunks = row_chunks(len(pull), ROWS_AT_ONCE)
        parts = ((self._along[some], weights[some, None]) for some in chunks)
        curvature = sum(along.T @ (along * weight) for along, weight in parts) / len(self._mean)
        rotation = eigh(curvature + np.diag(1 / variance), driver="evd")[1]
        self._log_spread = -np.log((1 / variance) @ rotation**2) / 2
        self._mean = self._mean @ rotation
        self._axes = self._axes @ rotation.astype(np.float32)
        np.matmul(self._along, rotation.astype(np.float32), out=self._squares)
        self._along, self._squares = self._squares, self._along
        np.square(self._along, out=self._squares)

    def posterior(self) -> Normal:
        # An axis whose spread is the prior's, or nearly, need not be saved.
        moved = np.abs(self._log_spread) > 0.01
        mean = self._axes.astype(np.float64) @ self._mean.T
        spread = np.exp(self._log_spread[moved], dtype=np.float64)
        return Normal(mean, np.ascontiguousarray(self._axes[:, moved]), spread)

    def _unpack(self, point: Array) -> tuple[Array, Array]:
        mean = point[: self._mean.size].reshape(self._mean.shape)
        return mean, np.clip(point[self._mean.size :], *_LOG_SPREADS)

    def _risk(self, mean: Array, variance: Array) -> tuple[float, Array, Array]:
        """The risk, and the slopes of each row's loss in its scores and in its variance."""
        noise = np.sqrt(self._squares @ variance.astype(np.float32) + self._across)
        scores = (mean.astype(np.float32) @ self._along.T + self._offsets) / noise
        losses, by_score = smooth_errors(scores, self._problem.y)
        by_score /= noise
        by_variance = np.einsum("ij,ij->j", by_score, scores) / (-2 * noise)
        return float(losses.mean(dtype=np.float64)), by_score, by_variance

    def _objective(self, risk: float, mean: Array, log_spread: Array) -> tuple[float, float, float]:
        problem, variance = self._problem, np.exp(2 * log_spread)
        kl = (np.vdot(mean, mean) + len(mean) * np.sum(variance - 1 - 2 * log_spread)) / 2
        return catoni_objective(problem.with_unknown(risk), (kl + problem.nats) / problem.n)

    def _slope(self, point: Array) -> Slope:
        mean, log_spread = self._unpack(point)
        variance, n_codes = np.exp(2 * log_spread), len(mean)
        risk, by_score, by_variance = self._risk(mean, variance)
        value, by_risk, by_budget = self._objective(risk, mean, log_spread)
        per_row = by_risk * (1 - self._problem.unknown) / len(by_variance)
        per_nat = by_budget / self._problem.n
        by_mean = per_row * (by_score @ self._along) + per_nat * mean
        by_spread = per_row * 2 * variance * (by_variance @ self._squares)
        gradient = np.append(by_mean, by_spread + per_nat * n_codes * (variance - 1))
        scales = np.append(np.tile(variance, n_codes), np.full(len(variance), 0.5 / n_codes))
        return value, gradient, scales / per_nat


def train_margin(problem: Problem, steps: int) -> tuple[Array, float]:
    """The best weights, in the coordinates where the prior is N(0, I), and their offset."""
    point, results = np.zeros(problem.features.shape[1]), []
    if not len(problem.y):
        return point[:, None], OFFSETS[0]
    signs = 1 - 2 * problem.y  # class 0 has the positive code
    factors = (signs / np.linalg.norm(problem.features, axis=1)).astype(np.float32)
    nats = problem.nats + math.log(len(OFFSETS) * 2 * math.sqrt(problem.n))

    def slope_at(offset: float, weights: Array) -> Slope:
        scores = problem.features @ weights.astype(np.float32) + problem.offsets[:, 0]
        gaps = offset - factors * scores
        risk = problem.with_unknown(ndtr(gaps).mean(dtype=np.float64))
        budget = (weights @ weights / 2 + nats) / problem.n
        value, by_risk, by_budget = catoni_objective(risk, budget)
        density = np.exp(-np.minimum(gaps**2, 50) / 2) / math.sqrt(2 * math.pi)
        pull = (density * factors) @ problem.features * ((1 - problem.unknown) / len(gaps))
        per_nat = by_budget / problem.n
        return value, per_nat * weights - by_risk * pull, np.full(len(pull), 1 / per_nat)

    for offset in OFFSETS:
        point, value = _minimise(partial(slope_at, offset), point, steps, tolerance=1e-3)
        results.append((-math.expm1(-value) / ndtr(offset), offset, point))
    _, offset, point = min(results, key=lambda result: result[0])
    return point[:, None], offset


def _minimise(
    slope_at: Callable[[Array], Slope], point: Array, steps: int, tolerance: float
) -> tuple[Array, float]:
    """Limited-memory BFGS, until a few steps together gain less than the relative `tolerance`.

    A Gaussian posterior's variances estimate the inverse curvature in its mean, anew at each step.
    SciPy's minimisers cannot be told so, and need several times as many steps.
    """
    value, gradient, scales = slope_at(point)
    history: deque[tuple[Array, Array, float]] = deque(maxlen=_MEMORY)
    values = [value]
    for _ in range(steps):
        move = -_newton_step(gradient, scales, history)
        for _ in range(_HALVINGS):
            if (there := slope_at(point + move))[0] < value:
                break
            move /= 3
        else:
            break
        change = there[1] - gradient
        if (curvature := float(move @ change)) > 1e-8 * np.abs(move) @ np.abs(change):
            history.append((move, change, curvature))
        point, (value, gradient, scales) = point + move, there
        values.append(value)
        if len(values) > _PATIENCE and values[-_PATIENCE - 1] < value * (1 + tolerance):
            break
    return point, value


def _newton_step(
    gradient: Array, scales: Array, history: deque[tuple[Array, Array, float]]
) -> Array:
    step, weights = gradient.copy(), []
    for move, change, curvature in reversed(history):
        weights.append(move @ step / curvature)
        step -= weights[-1] * change
    step *= scales
    if not history:
        return step / max(1.0, np.abs(step).max(initial=0))
    _, change, curvature = history[-1]
    step *= curvature / (change @ (scales * change))
    for (move, change, curvature), weight in zip(history, reversed(weights), strict=True):
        step += (weight - change @ step / curvature) * move
    return step

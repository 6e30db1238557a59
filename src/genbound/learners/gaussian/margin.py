"""Two-class weights trained on the margin bound, which covers them with no draw."""

import math

import numpy as np
from scipy.special import ndtr

from genbound.core.arrays import Array
from genbound.learners.gaussian.descent import Slope, minimise
from genbound.learners.gaussian.posterior import Problem, catoni_objective

OFFSETS = (0.0, 0.6, 1.2, 2.0)


def signs(y: Array) -> Array:
    """Class 0 has the positive code."""
    return 1 - 2 * y


def train_margin(problem: Problem, steps: int) -> tuple[Array, float]:
    """The best weights, in the coordinates where the prior is N(0, I), and their offset."""
    point, results = np.zeros(problem.features.shape[1]), []
    if not len(problem.y):
        return point[:, None], OFFSETS[0]
    factors = (signs(problem.y) / np.linalg.norm(problem.features, axis=1)).astype(np.float32)
    nats = problem.nats + math.log(len(OFFSETS) * 2 * math.sqrt(problem.n))
    for offset in OFFSETS:

        def slope_at(weights: Array, offset: float = offset) -> Slope:
            scores = problem.features @ weights.astype(np.float32) + problem.offsets[:, 0]
            gaps = offset - factors * scores
            risk = problem.unknown + (1 - problem.unknown) * ndtr(gaps).mean(dtype=np.float64)
            budget = (weights @ weights / 2 + nats) / problem.n
            value, by_risk, by_budget = catoni_objective(risk, budget)
            density = np.exp(-np.minimum(gaps**2, 50) / 2) / math.sqrt(2 * math.pi)
            pull = (density * factors) @ problem.features * ((1 - problem.unknown) / len(gaps))
            per_nat = by_budget / problem.n
            return Slope(value, per_nat * weights - by_risk * pull, np.full(len(pull), 1 / per_nat))

        point, value = minimise(slope_at, point, steps, tolerance=1e-3)
        results.append((-math.expm1(-value) / ndtr(offset), offset, point))
    _, offset, point = min(results, key=lambda result: result[0])
    return point[:, None], offset

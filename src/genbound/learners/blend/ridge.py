"""Kernel ridge regression on indicators or numbers, with exact scores for left-out groups."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import scipy

from genbound.core.arrays import Array, Rows, Singles
from genbound.learners.blend.pooling import loss_of
from genbound.learners.blend.rowwise import city_block_distances
from genbound.learners.blend.training_set import holds_numbers
from genbound.learners.folds import Groups
from genbound.learners.fourier import CITY_BLOCK, GAUSSIAN, LAPLACE, Waves

_LARGEST_EXPONENT = 30  # keeps products clear of subnormal numbers, which are slow
_SMALLEST_SPLIT = 160
_MOST_GRADIENTS = 32
_MOVES = (1, 0), (-1, 0), (0, 1), (0, -1), (-1, -1)


class Solution(NamedTuple):
    coefficients: Singles
    intercept: Singles
    left_out: Singles


def indicators(y: Array, n_classes: int) -> Singles:
    """Numbers stand for themselves."""
    return (y[:, None] if holds_numbers(y) else y[:, None] == np.arange(n_classes)).astype("f4")


def _renumbered(y: Array) -> tuple[Array, Singles]:
    """With a column of targets for each class that is present."""
    y = y if holds_numbers(y) else np.unique(y, return_inverse=True)[1]
    return y, indicators(y, int(y.max()) + 1)


def distances(left: Singles, right: Singles, kernel: str) -> Singles:
    """For training only: the last digits depend on the batch."""
    if kernel == CITY_BLOCK:
        return city_block_distances(left, right.T)
    squares = left @ (-2 * right.T)
    squares += np.square(left).sum(axis=1)[:, None]
    squares += np.square(right).sum(axis=1)
    np.maximum(squares, 0, out=squares)
    return squares if kernel == GAUSSIAN else np.sqrt(squares, out=squares)


def mean_distance(apart: Singles) -> float:
    return max(float(apart.mean()), 1e-6)


def stretch(factor: float, kernel: str) -> np.float32:
    """What to multiply points by, for their distances to grow by `factor`."""
    return np.float32(factor**0.5 if kernel == GAUSSIAN else factor)


def similarities(apart: Singles, factor: float) -> Singles:
    exponents = apart * np.float32(-factor)
    np.maximum(exponents, -_LARGEST_EXPONENT, out=exponents)
    return np.exp(exponents, out=exponents)


def solve(gram: Singles, targets: Singles, ridge: float, groups: Groups = None) -> Solution:
    """The fit with a free intercept. It overwrites `gram`.

    With C the matrix that maps targets to coefficients, leaving out the rows g changes their
    residuals to C[g, g]⁻¹ (C targets)[g], so one factorisation serves every group and class.
    """
    whitener = np.zeros_like(gram)
    while True:
        np.fill_diagonal(gram, 1 + ridge)
        if _invert_cholesky(gram, whitener):
            break
        ridge *= 4  # single precision has run out
    ones = whitener.T @ whitener.sum(axis=1)
    intercept = ones @ targets / ones.sum()
    coefficients = whitener.T @ (whitener @ (targets - intercept))
    if groups is not None:
        return Solution(coefficients, intercept, _without_own_group(whitener, targets, groups))
    diagonal = np.einsum("ij,ij->j", whitener, whitener) - ones * ones / ones.sum()
    left_out = targets - coefficients / np.maximum(diagonal, 1e-6)[:, None]
    return Solution(coefficients, intercept, left_out)


def _without_own_group(whitener: Singles, targets: Singles, groups: Rows) -> Singles:
    """Zeros if there is no other group. A large block of C needs double precision."""
    ones = whitener.sum(axis=1, dtype=np.float64)
    ones /= np.linalg.norm(ones)
    whitened = np.column_stack([ones, whitener @ targets])
    whitened[:, 1:] -= np.outer(ones, ones @ whitened[:, 1:])  # the intercept is free
    order, sizes = np.argsort(groups, kind="stable"), np.bincount(groups)[groups]
    left_out = np.zeros_like(targets)
    for size in np.unique(sizes[sizes < len(groups)]):  # groups of one size make one batch
        rows = order[sizes[order] == size].reshape(-1, size)
        roots = whitener.take(rows, axis=1).astype(np.float64).transpose(1, 2, 0)
        shared, coefficients = np.split(roots @ whitened, [1], axis=2)
        blocks = roots @ roots.swapaxes(1, 2) - shared * shared.swapaxes(1, 2)
        left_out[rows] = targets[rows] - np.linalg.solve(blocks, coefficients)
    return left_out


def tune(
    points: Singles, y: Array, kernel: str, groups: Groups, waves: Waves | None
) -> tuple[float, float]:
    """A factor for distances, in units of their mean, and a ridge.

    It walks downhill on a grid, by the loss on left-out rows or groups.
    """
    apart, (y, targets) = distances(points, points, kernel), _renumbered(y)
    unit = mean_distance(apart)
    losses: dict[tuple[int, int], float] = {}

    @lru_cache(maxsize=4)
    def gram(factor: float) -> Singles:
        if waves is None:
            return similarities(apart, factor)
        features = waves.features(points * stretch(factor, kernel)).astype(np.float32)
        return features @ features.T * waves.unit

    def loss(at: tuple[int, int]) -> float:
        if not (-4 <= at[0] <= 5 and -5 <= at[1] <= 1):
            return np.inf
        if at not in losses:
            fit = solve(gram(2.0 ** at[0] / unit).copy(), targets, 5.0 ** at[1], groups)
            losses[at] = loss_of(fit.left_out, y)
        return losses[at]

    at = (1 if kernel == GAUSSIAN else 0, -2)
    while len(y) >= 30 and np.ptp(y):
        best = min(((at[0] + across, at[1] + up) for across, up in _MOVES), key=loss)
        if not loss(best) < 0.995 * loss(at):
            break
        at = best
    return 2.0 ** at[0], 5.0 ** at[1]


def relevance(points: Singles, y: Array) -> Singles:
    """A weight for each column: how steeply a Laplace kernel's fit varies along it.

    The second pass fits on the columns as the first weighted them.
    """
    targets = _renumbered(y)[1]
    if (n_present := targets.shape[1]) == 2:
        targets = targets[:, :1]
    elif n_present > _MOST_GRADIENTS:  # random mixtures of classes have the same mean slope
        mix = np.random.default_rng(0).standard_normal((n_present, _MOST_GRADIENTS), np.float32)
        targets = targets @ mix
    weights = np.ones(points.shape[1], np.float32)
    for _ in range(2):
        scaled = points * weights
        apart = distances(scaled, scaled, LAPLACE)
        unit = mean_distance(apart)
        gram = similarities(apart, 1 / unit)
        pull = np.where(apart > 0.01 * unit, gram / np.maximum(apart, 0.01 * unit), 0)
        steepness = np.zeros_like(weights)
        for column in solve(gram, targets, 0.05).coefficients.T:
            slopes = pull @ (column[:, None] * scaled) - (pull @ column)[:, None] * scaled
            steepness += np.square(slopes * weights).sum(axis=0)
        if not steepness.mean() > 1e-20:
            break
        weights = np.sqrt(steepness / steepness.mean())
        weights[weights < 1e-3] = 0
    return weights


def _invert_cholesky(matrix: Array, inverse: Array) -> bool:
    """Fill the lower triangle of `inverse` with L⁻¹, where L Lᵀ = `matrix`, if there is an L.

    Halving turns the work into matrix products, which release the GIL as SciPy's LAPACK does not.
    """
    if len(matrix) <= _SMALLEST_SPLIT:
        factor, failed = scipy.linalg.lapack.spotrf(matrix, lower=True)
        if not failed:
            inverse[:] = scipy.linalg.lapack.strtri(factor, lower=True)[0]
        return not failed
    top, bottom = slice(len(matrix) // 2), slice(len(matrix) // 2, None)
    if not _invert_cholesky(matrix[top, top], inverse[top, top]):
        return False
    corner = matrix[bottom, top] @ inverse[top, top].T
    if not _invert_cholesky(matrix[bottom, bottom] - corner @ corner.T, inverse[bottom, bottom]):
        return False
    inverse[bottom, top] = inverse[bottom, bottom] @ (corner @ -inverse[top, top])
    return True

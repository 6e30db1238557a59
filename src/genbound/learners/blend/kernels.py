"""Kernel members, on random features unless the model may hold rows.

On a large table each is a patchwork of fits on overlapping cells.
"""

from typing import Annotated, NamedTuple

import numpy as np

from genbound.core.arrays import Floats, Longs, Rows, Singles
from genbound.core.provenance import MAX_SEED
from genbound.core.saved import Known, Saved, below, require
from genbound.learners.blend import ridge
from genbound.learners.blend.features import MODERATE
from genbound.learners.blend.rowwise import city_block_distances, product, squared_distances
from genbound.learners.blend.training_set import Candidate, TrainingSet, strata_of
from genbound.learners.folds import take
from genbound.learners.fourier import CITY_BLOCK, GAUSSIAN, LAPLACE, MOST_FREQUENCIES, Waves

_MOST_ROWS_IN_ONE_CELL = 3_200
_CELL_ROWS = 1_500
_OWN_ROWS = 600  # of a cell, on average; the others lie just outside it
_TUNING_ROWS = 800
_RELEVANCE_ROWS = 1_000
_MOST_ROWS_CROSS_FITTED = 2_000
_MOST_STORED_NUMBERS = 10_000_000
_ROWS_AT_ONCE = 512
_FEWEST_ROWS_IN_A_CENTRE = 20
_FEWEST_ROWS_TO_HIDE = 80  # a short search recovers fewer from the weights
_WAVES = (600, 4_096), (_MOST_ROWS_IN_ONE_CELL, 2_048), (np.inf, 1_024)
"""Up to so many rows, so many waves. Larger tables cannot afford as many."""


class Recipe(NamedTuple):
    name: str
    kernel: str
    by_rank: bool
    weighted: bool


# The most useful first, since a large table cannot afford them all.
_RECIPES = (
    Recipe("weighted Gaussian kernel", GAUSSIAN, by_rank=False, weighted=True),
    Recipe("weighted L1 kernel on ranks", CITY_BLOCK, by_rank=True, weighted=True),
    Recipe("Laplace kernel", LAPLACE, by_rank=False, weighted=False),
    Recipe("Gaussian kernel on ranks", GAUSSIAN, by_rank=True, weighted=False),
    Recipe("Gaussian kernel", GAUSSIAN, by_rank=False, weighted=False),
)


class Patchwork(Saved, frozen=True):
    """A row is scored by the cell whose centre is nearest."""

    columns: Annotated[Longs, "n_columns", below("features.width")]
    scale: Annotated[Singles, "n_columns", MODERATE]
    centres: Annotated[Singles, "n_cells n_columns", MODERATE, lambda centres, _: len(centres)]
    intercepts: Annotated[Singles, "n_cells n_classes", MODERATE]

    def scores(self, X: Floats, numbers: Singles) -> Singles:
        queries = numbers[:, self.columns] * self.scale
        nearest = squared_distances(queries, self.centres.T).argmin(axis=1)
        scores = self.intercepts[nearest]
        for cell in np.unique(nearest):
            own = np.flatnonzero(nearest == cell)
            for rows in np.array_split(own, -(-len(own) // _ROWS_AT_ONCE)):
                scores[rows] += self._sums(cell, queries[rows]).T
        return scores

    def _sums(self, cell: int, queries: Singles) -> Singles:
        """By class and query."""
        raise NotImplementedError


class KernelMachine(Patchwork, frozen=True):
    kernel: Annotated[str, lambda kernel, _: kernel in (GAUSSIAN, LAPLACE, CITY_BLOCK)]
    points: Annotated[Singles, "n_points n_columns", MODERATE]
    """The training rows, scaled."""
    cells: Annotated[Longs, "n_cells n_places", below("n_points"), lambda cells, _: cells.size]
    coefficients: Annotated[Singles, "n_cells n_classes n_places", MODERATE]

    def _sums(self, cell: int, queries: Singles) -> Singles:
        measure = city_block_distances if self.kernel == CITY_BLOCK else squared_distances
        apart = measure(queries, self.points[self.cells[cell]].T)
        alike = ridge.similarities(np.sqrt(apart) if self.kernel == LAPLACE else apart, 1)
        return product(self.coefficients[cell], alike.T)


class FourierMachine(Patchwork, frozen=True):
    """The same model on random features. A centre is the mean of many rows."""

    waves: Waves
    weights: Annotated[Singles, "n_cells n_classes waves.width", MODERATE]

    def _sums(self, cell: int, queries: Singles) -> Singles:
        return product(self.weights[cell], self.waves.features(queries).T)

    def _check(self, known: Known) -> None:
        require(self.waves.n_inputs == known.n_columns, "waves", "does not match the columns")


def train_kernels(data: TrainingSet) -> list[Candidate]:
    n_rows, width = data.n_rows, data.features.design.width
    if n_rows < _FEWEST_ROWS_TO_HIDE and not data.keep_rows:
        return []
    n_cells, size = _layout(n_rows)
    stored = n_rows * width + n_cells * size * data.n_classes
    if stored > _MOST_STORED_NUMBERS * max(1, data.effort) or n_rows > len(data.numbers):
        return []
    seconds = n_cells * size**2 * (size + 3 * width + 4 * data.n_classes + 1_000) / 7e10
    recipes = _RECIPES[: int(min(1.25 * data.work / (seconds + 0.4), 8 * data.effort))]
    offered = [recipe for recipe in recipes if data.keep_rows or recipe.kernel != LAPLACE]
    return data.team.map(lambda recipe: _train(data, recipe), offered)


def _layout(n_rows: int) -> tuple[int, int]:
    """The number of cells, and of rows in each."""
    return (1, n_rows) if n_rows <= _MOST_ROWS_IN_ONE_CELL else (n_rows // _OWN_ROWS, _CELL_ROWS)


def _waves(data: TrainingSet, recipe: Recipe) -> Waves:
    (n_cells, _), width = _layout(data.n_rows), data.features.design.width
    wanted = next(count for most_rows, count in _WAVES if data.n_rows <= most_rows)
    room = MOST_FREQUENCIES // max(1, width), _MOST_STORED_NUMBERS // (2 * n_cells * data.n_classes)
    n_waves = max(1, int(min(wanted * data.effort**0.5, *room)))
    return Waves(recipe.kernel, width, n_waves, int(data.generator(recipe.name).integers(MAX_SEED)))


def _train(data: TrainingSet, recipe: Recipe) -> Candidate:
    columns, kernel, y = data.features.view(by_rank=recipe.by_rank), recipe.kernel, data.y
    raw = data.numbers.take(columns, axis=1)
    waves = None if data.keep_rows else _waves(data, recipe)

    def weights_from(rows: Rows) -> Singles:
        rows = rows[-_RELEVANCE_ROWS:]  # in a large table, the last rows are not scored
        if recipe.weighted:
            return ridge.relevance(raw[rows], y[rows])
        return np.ones(len(columns), np.float32)

    def scale_for(weights: Singles) -> Singles:
        sample = raw[tuning] * weights
        factor = sharpness / ridge.mean_distance(ridge.distances(sample, sample, kernel))
        return weights * ridge.stretch(factor, kernel)

    weights = weights_from(np.arange(len(y)))
    means, cells, home = _cells(raw, weights, 0 if data.keep_rows else _FEWEST_ROWS_IN_A_CENTRE)
    # Rows from all over the table lie further apart than a cell's, and would ask for more ridge.
    strata = strata_of(y)
    tuning = max(cells[:, :_TUNING_ROWS], key=lambda rows: -np.bincount(strata[rows]).max())
    if data.groups is not None and len(cells) == 1:  # the first rows may all be of one group
        tuning = data.generator("kernels").permutation(len(y))[:_TUNING_ROWS]
    its_groups = take(data.groups, tuning)
    sharpness, damping = ridge.tune(raw[tuning] * weights, y[tuning], kernel, its_groups, waves)
    scale = scale_for(weights)

    def solve(points: Singles, rows: Rows, waves: Waves | None) -> ridge.Solution:
        """Its coefficients weigh the rows or, given waves, their features."""
        targets, groups = ridge.indicators(y[rows], data.n_classes), take(data.groups, rows)
        if not np.ptp(y[rows]):
            others_agree = groups is None or np.ptp(groups) > 0
            zeros = np.zeros((waves.width if waves else len(rows), data.n_classes), np.float32)
            return ridge.Solution(zeros, targets[0], targets * others_agree)
        if waves:
            features = waves.features(points).astype(np.float32)
            fit = ridge.solve(features @ features.T * waves.unit, targets, damping, groups)
            return fit._replace(coefficients=features.T @ fit.coefficients * waves.unit)
        gram = ridge.similarities(ridge.distances(points, points, kernel), 1)
        return ridge.solve(gram, targets, damping, groups)

    points, unseen = raw * scale, np.zeros((len(y), data.n_classes), np.float32)
    coefficients, intercepts = [], []
    for cell, rows in enumerate(cells):
        solution = solve(points[rows], rows, waves)
        coefficients.append(solution.coefficients.T)
        intercepts.append(solution.intercept)
        own = home[rows] == cell
        unseen[rows[own]] = solution.left_out[own]
    if recipe.weighted and len(y) <= _MOST_ROWS_CROSS_FITTED:
        # The weights have seen every label, which would flatter the leave-one-out scores.
        # These fits are not saved, so they take the exact kernel, which is quicker.
        for fold in data.folds:
            reweighted = raw * scale_for(weights_from(fold.others(len(y))))
            unseen[fold.rows] = solve(reweighted, np.arange(len(y)), None).left_out[fold.rows]
    shared, solved = (columns, scale, means * scale, np.array(intercepts)), np.array(coefficients)
    exact = kernel, points, cells, solved
    machine = FourierMachine(*shared, waves, solved) if waves else KernelMachine(*shared, *exact)
    return Candidate(recipe.name, machine, unseen[: data.n_scored])


def _cells(raw: Singles, weights: Singles, fewest: int) -> tuple[Singles, Longs, Rows]:
    """Unweighted centres by k-means, the rows in and around each cell, and each row's own cell.

    The mean of a few rows would show them, so a centre of under `fewest` is dropped.
    A crowded cell cannot hold all its own rows. Those left over get no leave-one-out scores.
    """
    n_cells, size = _layout(len(raw))
    points, means = raw * weights, raw[:n_cells].copy()
    for _ in range(8):
        home = ridge.distances(points, means * weights, GAUSSIAN).argmin(axis=1)
        for cell in np.unique(home):
            means[cell] = raw[home == cell].mean(axis=0)
    means = means[np.bincount(home, minlength=n_cells) >= min(fewest, len(raw))]
    outside = ridge.distances(points, means * weights, GAUSSIAN)
    home = outside.argmin(axis=1)
    outside -= outside.min(axis=1, keepdims=True)
    return means, np.argsort(outside.T, axis=1, kind="stable")[:, :size].astype(np.int64), home

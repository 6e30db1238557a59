"""Kernel members. On a large table each is a patchwork of exact fits on overlapping cells."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from genbound.core.state import State, damaged, value_field
from genbound.learners.arrays import Floats, Rows, Singles
from genbound.learners.blend import ridge
from genbound.learners.blend.member import Candidate, Shape, column_field, finite_field
from genbound.learners.blend.ridge import CITY_BLOCK, GAUSSIAN, KERNELS, LAPLACE
from genbound.learners.blend.rowwise import city_block_distances, product, squared_distances
from genbound.learners.blend.training_set import TrainingSet
from genbound.learners.folds import take

_MOST_ROWS_IN_ONE_CELL = 3_200
_CELL_ROWS = 1_500
_OWN_ROWS = 600  # of a cell, on average; the others lie just outside it
_TUNING_ROWS = 800
_RELEVANCE_ROWS = 1_000
_MOST_ROWS_CROSS_FITTED = 2_000
_MOST_STORED_NUMBERS = 10_000_000
_ROWS_AT_ONCE = 512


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


@dataclass(frozen=True)
class KernelMachine:
    """A row is scored by the cell whose centre is nearest."""

    kernel: str
    columns: NDArray[np.int64]
    scale: Singles
    points: Singles
    """The training rows, scaled."""
    centres: Singles
    cells: NDArray[np.int64]
    """[cell, place]: a position in `points`."""
    coefficients: Singles
    """[cell, class, place]."""
    intercepts: Singles

    def scores(self, X: Floats, numbers: Singles) -> Singles:
        queries = numbers[:, self.columns] * self.scale
        nearest = squared_distances(queries, self.centres.T).argmin(axis=1)
        scores = self.intercepts[nearest]
        measure = city_block_distances if self.kernel == CITY_BLOCK else squared_distances
        for cell in np.unique(nearest):
            rows = np.flatnonzero(nearest == cell)
            points = self.points[self.cells[cell]].T.copy()
            for part in np.array_split(rows, -(-len(rows) // _ROWS_AT_ONCE)):
                apart = measure(queries[part], points)
                alike = ridge.similarities(np.sqrt(apart) if self.kernel == LAPLACE else apart, 1)
                scores[part] += product(self.coefficients[cell], alike.T).T
        return scores

    def to_state(self) -> State:
        return dict(vars(self))

    @classmethod
    def from_state(cls, state: State, shape: Shape) -> Self:
        kernel = value_field(state, "kernel", str)
        if kernel not in KERNELS:
            raise damaged("kernel", "names no known kernel")
        columns = column_field(state, "columns", shape.width)
        points = finite_field(state, "points", (None, len(columns)))
        cells = column_field(state, "cells", len(points), (None, None))
        if not cells.size:
            raise damaged("cells", "is empty")
        return cls(
            kernel,
            columns,
            finite_field(state, "scale", columns.shape),
            points,
            finite_field(state, "centres", (len(cells), len(columns))),
            cells,
            finite_field(state, "coefficients", (len(cells), shape.n_classes, cells.shape[1])),
            finite_field(state, "intercepts", (len(cells), shape.n_classes)),
        )


def train_kernels(data: TrainingSet) -> list[Candidate]:
    n_rows, width = data.n_rows, data.features.design.width
    n_cells, size = _layout(n_rows)
    stored = n_rows * width + n_cells * size * data.n_classes
    if stored > _MOST_STORED_NUMBERS * max(1, data.effort) or n_rows > len(data.numbers):
        return []
    seconds = n_cells * size**2 * (size + 3 * width + 4 * data.n_classes + 1_000) / 7e10
    recipes = _RECIPES[: int(min(1.25 * data.work / (seconds + 0.4), 8 * data.effort))]
    return data.map(lambda recipe: _train(data, recipe), recipes)


def _layout(n_rows: int) -> tuple[int, int]:
    """The number of cells, and of rows in each."""
    return (1, n_rows) if n_rows <= _MOST_ROWS_IN_ONE_CELL else (n_rows // _OWN_ROWS, _CELL_ROWS)


def _train(data: TrainingSet, recipe: Recipe) -> Candidate:
    columns, kernel, y = data.features.view(by_rank=recipe.by_rank), recipe.kernel, data.y
    raw = data.numbers.take(columns, axis=1)

    def weights_from(rows: Rows) -> Singles:
        rows = rows[-_RELEVANCE_ROWS:]  # in a large table, the last rows are not scored
        if recipe.weighted:
            return ridge.relevance(raw[rows], y[rows])
        return np.ones(len(columns), np.float32)

    def scale_for(weights: Singles) -> Singles:
        sample = raw[tuning] * weights
        factor = setting.sharpness / ridge.mean_distance(ridge.distances(sample, sample, kernel))
        return weights * np.float32(factor**0.5 if kernel == GAUSSIAN else factor)

    weights = weights_from(np.arange(len(y)))
    means, cells, home = _cells(raw, weights)
    # Rows from all over the table lie further apart than a cell's, and would ask for more ridge.
    tuning = max(cells[:, :_TUNING_ROWS], key=lambda rows: len(rows) - np.bincount(y[rows]).max())
    if data.groups is not None and len(cells) == 1:  # the first rows may all be of one group
        tuning = data.generator("kernels").permutation(len(y))[:_TUNING_ROWS]
    setting = ridge.tune(raw[tuning] * weights, y[tuning], kernel, take(data.groups, tuning))
    scale = scale_for(weights)

    def solve(points: Singles, rows: Rows) -> ridge.Solution:
        targets, groups = ridge.indicators(y[rows], data.n_classes), take(data.groups, rows)
        if not np.ptp(y[rows]):
            others_agree = groups is None or np.ptp(groups) > 0
            return ridge.Solution(np.zeros_like(targets), targets[0], targets * others_agree)
        gram = ridge.similarities(ridge.distances(points, points, kernel), 1)
        return ridge.solve(gram, targets, setting.ridge, groups)

    points, centres = raw * scale, means * scale
    unseen = np.zeros((len(y), data.n_classes), np.float32)
    coefficients, intercepts = [], []
    for cell, rows in enumerate(cells):
        solution = solve(points[rows], rows)
        coefficients.append(solution.coefficients.T)
        intercepts.append(solution.intercept)
        own = home[rows] == cell
        unseen[rows[own]] = solution.left_out[own]
    if recipe.weighted and len(y) <= _MOST_ROWS_CROSS_FITTED:
        # The weights have seen every label, which would flatter the leave-one-out scores.
        for fold in data.folds:
            reweighted = raw * scale_for(weights_from(fold.others(len(y))))
            unseen[fold.rows] = solve(reweighted, np.arange(len(y))).left_out[fold.rows]
    machine = KernelMachine(
        kernel, columns, scale, points, centres, cells, np.array(coefficients), np.array(intercepts)
    )
    return Candidate(recipe.name, machine, unseen[: data.n_scored])


def _cells(raw: Singles, weights: Singles) -> tuple[Singles, NDArray[np.int64], Rows]:
    """Unweighted centres by k-means, the rows in and around each cell, and each row's own cell.

    A crowded cell cannot hold all its own rows. Those left over get no leave-one-out scores.
    """
    n_cells, size = _layout(len(raw))
    points, means = raw * weights, raw[:n_cells].copy()
    for _ in range(8):
        home = ridge.distances(points, means * weights, GAUSSIAN).argmin(axis=1)
        for cell in np.unique(home):
            means[cell] = raw[home == cell].mean(axis=0)
    outside = ridge.distances(points, means * weights, GAUSSIAN)
    home = outside.argmin(axis=1)
    outside -= outside.min(axis=1, keepdims=True)
    return means, np.argsort(outside.T, axis=1, kind="stable")[:, :size].astype(np.int64), home

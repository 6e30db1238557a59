"""Kernel ridge regression that takes in one row at a time and keeps every row's scores current."""

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from genbound.core.arrays import Floats, Labels
from genbound.learners.compression.kernels import Setting, Space
from genbound.learners.compression.machine import STEPS_PER_UNIT
from genbound.trees.compiled import kernel

_FORESEEN = 16
_MOST_FORESEEN = 96
_CELLS_WORTH_FORESIGHT = 1_000_000


class GrowingRidge:
    """The model on `start` and the rows added since, by a Cholesky factor that grows a row."""

    def __init__(
        self,
        space: Space,
        setting: Setting,
        start: tuple[Floats, Labels],
        rows: tuple[Floats, Labels],
        n_classes: int,
        most: int,
    ) -> None:
        self._space, self._setting = space, setting
        (start_points, start_y), (self._points, self._y) = start, rows
        self._size = len(start_y)
        gram = space.kernel(setting, start_points, start_points)
        lower = cholesky(gram + setting.ridge * np.eye(self._size), lower=True)
        inverse = solve_triangular(lower, np.eye(self._size), lower=True)
        self._factor = np.empty((self._size + most, len(self._y)))
        known = self._factor[: self._size]
        np.matmul(inverse, space.kernel(setting, start_points, self._points), out=known)
        self._scores = known.T @ (inverse @ (start_y[:, None] == np.arange(n_classes)))
        self._margins = np.empty(len(self._y))
        self._foreseen: dict[int, tuple[Floats, int]] = {}
        self._unpicked = np.ones(len(self._y), bool)
        _step(self._scores, self._y, np.zeros(len(self._y)), np.zeros(n_classes), self._margins)

    def margins(self) -> Floats:
        return self._margins

    def add(self, row: int) -> None:
        if row not in self._foreseen:
            self._foresee(row)
        column, since = self._foreseen.pop(row)
        newer = self._factor[since : self._size]
        column = column - newer[:, row] @ newer
        pivot = np.sqrt(column[row] + self._setting.ridge)
        np.divide(column, pivot, out=self._factor[self._size])
        residual = (np.arange(self._scores.shape[1]) == self._y[row]) - self._scores[row]
        _step(self._scores, self._y, self._factor[self._size], residual / pivot, self._margins)
        self._size += 1
        self._unpicked[row] = False

    def _foresee(self, row: int) -> None:
        """Prepare `row` and the likeliest next ones in one pass over the factor.

        This saves time, since that pass is limited by memory, and changes no result.
        """
        rows = [row]
        known = self._factor[: self._size]
        if known.size > _CELLS_WORTH_FORESIGHT:
            wrong = np.flatnonzero(self._unpicked & (self._margins < 0))
            worst = wrong[np.argsort(self._margins[wrong], kind="stable")].tolist()
            likely = set(worst[:_MOST_FORESEEN])
            self._foreseen = {at: kept for at, kept in self._foreseen.items() if at in likely}
            others = (at for at in worst[:_MOST_FORESEEN] if at != row and at not in self._foreseen)
            rows += list(others)[: _FORESEEN - 1]
        columns = self._space.kernel(self._setting, self._points[rows], self._points)
        columns -= np.ascontiguousarray(known[:, rows].T) @ known
        for at, column in zip(rows, columns, strict=True):
            self._foreseen[at] = column.copy(), self._size


@kernel
def _step(scores: Floats, y: Labels, along: Floats, residual: Floats, margins: Floats) -> None:
    """Add the outer product to `scores`. A margin is negative just where `winners` errs."""
    for row in range(len(y)):
        truth = y[row]
        earlier = later = -np.inf
        for label in range(len(residual)):
            scores[row, label] += along[row] * residual[label]
        for label in range(truth):
            earlier = max(earlier, scores[row, label])
        for label in range(truth + 1, len(residual)):
            later = max(later, scores[row, np.uint64(label)])
        rival = max(np.rint(earlier * STEPS_PER_UNIT) + 1, np.rint(later * STEPS_PER_UNIT))
        margins[row] = np.rint(scores[row, truth] * STEPS_PER_UNIT) - rival

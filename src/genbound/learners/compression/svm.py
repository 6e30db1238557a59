"""A support vector machine with few support vectors, certified by sample compression.

The usual fit keeps every row inside the margin, and the bound charges for each. So the rows are
chosen for the bound itself, by adding, dropping and swapping them, and the machine is the one
that those rows alone give.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls

from genbound import bounds
from genbound.core.arrays import Floats, Labels
from genbound.core.errors import InputError
from genbound.core.saved import Known, require
from genbound.learners.blas import one_blas_thread
from genbound.learners.compression import machine
from genbound.learners.compression.machine import SQUARES, SUMS, VIEWS, Machine, Space, winners
from genbound.learners.self_certifying import BoundRows, SelfCertifying
from genbound.trees.compiled import kernel

_WORK = {"low": 0.1, "normal": 1.0, "high": 5.0}
_STEPS = 2e9  # inner-loop steps at normal effort
_STEPS_A_CALL = 300_000
_MOST_ROWS = 5000  # that guide the search
_MOST_CANDIDATES = 600
_MOST_KEPT = 200
_MOST_CLASSES = 50
_ROWS_PER_SWAP = 10
_FINALISTS = 3
_PATIENCE = 3
_SUITED_ROWS = 1500


class SupportVectorMachine(Machine, frozen=True):
    """Each class against the rest, with the squared hinge loss, whose dual has one solution."""

    SETTINGS = machine.in_every_view(
        (SQUARES, 0.2, 0.003), (SQUARES, 1.0, 0.03), (SQUARES, 3.0, 0.1), (SUMS, 1.0, 0.03)
    )

    @staticmethod
    def solve(gram: Floats, y: Labels, n_classes: int) -> Floats:
        upper = cholesky(gram, check_finite=False)
        weights = np.empty((len(y), n_classes))
        for label in range(n_classes):
            signs = np.where(y == label, 1.0, -1.0)
            target = solve_triangular(upper, signs, trans="T", check_finite=False)
            weights[:, label] = signs * nnls(upper * signs, target, maxiter=50 * len(y))[0]
        return weights

    def describe(self) -> str:
        return (
            "a support vector machine; the saved model contains its support vectors, "
            f"{len(self.kept):,} of the training rows"
        )

    def _check(self, known: Known) -> None:
        super()._check(known)
        small = known.n_kept <= _MOST_KEPT and self.n_classes <= _MOST_CLASSES
        require(small and known.n_kept == known.n_rows, "kept", "does not match the rows")


class _Fit(NamedTuple):
    bound: float
    kept: tuple[int, ...]
    scores: Floats


class _Search:
    """Under one setting. `near` is the kernel between the candidates, which come first, and all."""

    def __init__(
        self, near: Floats, y: Labels, n_classes: int, ridge: float, n_wrong: int, delta: float
    ) -> None:
        self._near, self._y, self._n_classes, self._ridge = near, y, n_classes, ridge
        self._n_wrong, self._delta = n_wrong, delta
        self._signs = np.where(y[: len(near), None] == np.arange(n_classes), 1.0, -1.0)
        self._steps = 0.0
        self.best = self._fit([])

    def improve(self, swaps: int, steps: float, rng: np.random.Generator) -> None:
        self._steps = steps
        for _ in range(swaps if len(self._near) else 0):
            kept = rng.permutation(self.best.kept)[rng.integers(1, 3) :].tolist()
            if not kept or rng.random() < 0.3:
                kept = list({*kept, int(rng.integers(len(self._near)))})
            fit, idle = self._fit(kept), 0
            while True:
                idle = 0 if fit.bound < self.best.bound else idle + 1
                self.best = fit if fit.bound < self.best.bound else self.best
                full = len(fit.kept) >= min(_MOST_KEPT, len(self._near))
                if full or self._steps <= 0 or idle > _PATIENCE:
                    break
                fit = self._extended(fit)
            if self._steps <= 0:
                return

    def _gram(self, kept: list[int]) -> Floats:
        return self._near[np.ix_(kept, kept)] + self._ridge * np.eye(len(kept))

    def _fit(self, kept: list[int]) -> _Fit:
        scores = np.zeros((len(self._y), self._n_classes))
        if kept:
            weights = SupportVectorMachine.solve(self._gram(kept), self._y[kept], self._n_classes)
            scores = self._near[kept].T @ weights
            # Dropping a row that is no support vector leaves the solution as it is.
            kept = [row for row, own in zip(kept, weights, strict=True) if own.any()]
        self._steps -= _STEPS_A_CALL + self._n_classes * len(kept) ** 3
        errors = np.count_nonzero(np.delete(winners(scores) != self._y, kept)) + self._n_wrong
        n, bits = len(self._y) + self._n_wrong, SupportVectorMachine.message_bits()
        bound = bounds.compression(int(errors), len(kept), n, self._delta, bits=bits)
        return _Fit(float(bound), tuple(kept), scores)

    def _extended(self, fit: _Fit) -> _Fit:
        """With the row that would remove most errors, if the others stayed support vectors."""
        kept, count = list(fit.kept), len(self._near)
        known = self._near[kept]
        effect = self._near - np.linalg.solve(self._gram(kept), known[:, :count]).T @ known
        shortfall = np.maximum(1 - self._signs * fit.scores[:count], 0)
        pulls = self._signs * shortfall / (np.diagonal(effect) + self._ridge)[:, None]
        errors = np.empty(count)
        _count_errors(np.ascontiguousarray(fit.scores.T), self._y, effect, pulls, errors)
        errors[kept] = np.inf
        self._steps -= effect.size * (2 * self._n_classes + len(kept) / 8)
        return self._fit([*kept, int(errors.argmin())])


@kernel
def _count_errors(scores: Floats, y: Labels, effect: Floats, pulls: Floats, errors: Floats) -> None:
    for candidate in range(len(errors)):
        wrong = 0
        for row in range(len(y)):
            truth, moved = np.uint64(y[row]), effect[candidate, row]
            own = scores[truth, row] + moved * pulls[candidate, truth]
            not_below = 0
            for label in range(len(scores)):
                not_below += scores[label, row] + moved * pulls[candidate, label] >= own
            wrong += not_below > 1
        errors[candidate] = wrong


class CompressedSVM(SelfCertifying):
    _model_type = SupportVectorMachine
    _theorems = ("compression",)

    def suits(self, fixing_X: Floats, n_rows: int, n_classes: int) -> bool:
        return n_rows <= _SUITED_ROWS and n_classes == 2

    def _train(self, rows: BoundRows, delta: float) -> SupportVectorMachine:
        if rows.n_classes > _MOST_CLASSES:
            raise InputError(
                f"svm takes at most {_MOST_CLASSES} classes, and the table has "
                f"{rows.n_classes:,}; choose another learner"
            )
        rng, work = np.random.default_rng(self.random_state), _WORK[self.effort]
        usable = rows.known(_MOST_ROWS)
        n_wrong, y = len(rows.y[:_MOST_ROWS]) - len(usable), rows.y[usable]
        spaces = [Space.fit(rows, view) for view in VIEWS]
        points = [space.points(rows.X[usable]) for space in spaces]
        settings, searches = SupportVectorMachine.SETTINGS, []
        swaps = round(work * min(len(y), _MOST_CANDIDATES) / _ROWS_PER_SWAP)
        with one_blas_thread():
            for setting in settings:
                own = points[setting.view]
                near = spaces[setting.view].kernel(setting, own[:_MOST_CANDIDATES], own)
                searches.append(_Search(near, y, rows.n_classes, setting.ridge, n_wrong, delta))
                searches[-1].improve(1 + swaps // 20, work * _STEPS / len(settings), rng)
            for search in sorted(searches, key=lambda search: search.best.bound)[:_FINALISTS]:
                search.improve(swaps, work * _STEPS / _FINALISTS, rng)
        choice = int(np.argmin([search.best.bound for search in searches]))
        kept = usable[sorted(searches[choice].best.kept)]
        return SupportVectorMachine.of(rows, spaces[settings[choice].view], choice, kept)

"""The learners `linear` and `kernel`."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import check_random_state

from genbound.certificate.claim import Claim
from genbound.core.arrays import Floats, Labels
from genbound.core.errors import InputError
from genbound.core.provenance import MAX_SEED
from genbound.core.saved import State
from genbound.learners.blas import one_blas_thread
from genbound.learners.few_rows import blank_scarce_classes
from genbound.learners.gaussian.draw import Draw
from genbound.learners.gaussian.features import Fixed
from genbound.learners.gaussian.model import DrawnModel, GaussianModel, MarginModel
from genbound.learners.gaussian.normal import Normal
from genbound.learners.gaussian.plan import Workload, plan_for
from genbound.learners.gaussian.posterior import Problem, Trainer, train_margin
from genbound.learners.gaussian.search import Task, choose_recipe
from genbound.learners.learner import chosen
from genbound.learners.self_certifying import BoundRows, SelfCertifying

_DRAW, _MARGIN = DrawnModel.theorem, MarginModel.theorem
_METHODS = {"best": (_DRAW, _MARGIN), "draw": (_DRAW,), "margin": (_MARGIN,)}
_MOST_SUITED_CLASSES = 100
_FEWEST_ROWS_A_CLASS = 5


@dataclass(eq=False, repr=False)
class _GaussianLearner(SelfCertifying):
    """`method` is "draw", "margin" (two classes only), or "best" to share δ between them."""

    method: str = "best"
    keep_rows: bool = False
    _is_linear: ClassVar[bool]
    _most_suited_cells: ClassVar[int]

    def theorems(self, n_classes: int) -> tuple[str, ...]:
        theorems = chosen("method", self.method, _METHODS)
        if self.method == "margin" and n_classes > 2:
            raise InputError(f"the margin method needs two classes, not {n_classes}; use 'draw'")
        return theorems if n_classes == 2 else (_DRAW,)

    def suits(self, fixing_X: Floats, n_rows: int, n_classes: int) -> bool:
        is_quick = n_rows * max(fixing_X.shape[1], 100) <= self._most_suited_cells
        return is_quick and n_classes <= min(_MOST_SUITED_CLASSES, n_rows / _FEWEST_ROWS_A_CLASS)

    def fit(self, X: Floats, y: Labels, categorical: Any = None) -> Self:
        if not self.keep_rows:
            X = blank_scarce_classes(X, y, categorical)
        return super().fit(X, y, categorical)

    def _plan(self, rows: BoundRows, width: int) -> Workload:
        return plan_for(len(rows.y), width, rows.n_classes, self._is_linear, self.effort)

    @one_blas_thread()
    def _train(self, rows: BoundRows, delta: float) -> GaussianModel:
        theorems = self.theorems(rows.n_classes)
        seed = int(check_random_state(self.random_state).randint(MAX_SEED, dtype=np.int64))
        fixed = Fixed.of(rows, seed, not self.keep_rows)
        plan = self._plan(rows, fixed.design.width)
        task = Task.of(fixed, rows, max(stage.rows for stage in (*plan.screens, plan.final)), delta)
        features, prior, problem = task.pose(choose_recipe(task, plan, self._is_linear), plan.final)
        shared = (*rows.shape, fixed.design, features, seed, fixed.discreet)

        def trained(theorem: str) -> GaussianModel:
            if theorem == _MARGIN:
                point, offset = train_margin(problem, plan.final.steps // 2)
                return MarginModel(*shared, prior.mean + prior.stretch(point), offset)
            draw = Draw.best(_posterior(problem, plan), problem, seed, plan.draw_work)
            return DrawnModel(*shared, prior.mean + prior.stretch(draw.replay(seed)[0]), draw)

        def bound(model: GaussianModel) -> float:
            evidence = model.evidence_under(prior, rows)[model.theorem]
            return Claim(model.theorem, evidence, delta).bound

        return min(map(trained, theorems), key=bound) if len(theorems) > 1 else trained(*theorems)

    @classmethod
    def from_state(cls, state: State) -> Self:
        kind = DrawnModel if "draw" in state else MarginModel
        return cls()._adopt(kind.from_state(state, is_linear=cls._is_linear))


class GaussianLinear(_GaussianLearner):
    """A linear classifier on warped columns, trained on its own PAC-Bayes bound."""

    _is_linear = True
    _most_suited_cells = 200_000_000


class GaussianKernel(_GaussianLearner):
    """A linear classifier on random Fourier features, trained on its own PAC-Bayes bound."""

    _is_linear = False
    _most_suited_cells = 30_000_000


def _posterior(problem: Problem, plan: Workload) -> Normal:
    if problem.n_classes == 1 or not len(problem.y):
        width, n_codes = problem.features.shape[1], problem.offsets.shape[1]
        return Normal(np.zeros((width, n_codes)), np.zeros((width, 0), np.float32), np.zeros(0))
    trainer = Trainer(problem, plan.final.axes)
    trainer.train(plan.final.steps, tolerance=1e-3)
    for _ in range(plan.turns):
        trainer.turn_axes()
        trainer.train(plan.final.steps // 2, tolerance=1e-3)
    return trainer.posterior()

"""The learners `linear` and `kernel`."""

from dataclasses import replace
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_random_state

from genbound.certificate.claim import Claim
from genbound.certificate.theorems import Evidence
from genbound.core.errors import InputError
from genbound.core.provenance import MAX_SEED
from genbound.core.state import State, value_field
from genbound.learners.blas import one_blas_thread
from genbound.learners.gaussian.draw import Draw
from genbound.learners.gaussian.features import Fixed
from genbound.learners.gaussian.margin import train_margin
from genbound.learners.gaussian.model import DRAW_THEOREM, MARGIN_THEOREM, Model
from genbound.learners.gaussian.normal import Normal
from genbound.learners.gaussian.plan import Workload, plan_for
from genbound.learners.gaussian.posterior import Problem, Trainer
from genbound.learners.gaussian.search import Task, choose_recipe
from genbound.learners.self_certifying import BoundRows, SelfCertifying

_METHODS = {
    "best": (DRAW_THEOREM, MARGIN_THEOREM),
    "draw": (DRAW_THEOREM,),
    "margin": (MARGIN_THEOREM,),
}
_MOST_SUITED_CLASSES = 100
_FEWEST_ROWS_A_CLASS = 5


class _GaussianLearner(SelfCertifying):
    """`method` is "draw", "margin" (two classes only), or "best" to share δ between them."""

    _is_linear: ClassVar[bool]
    _most_suited_cells: ClassVar[int]

    def __init__(
        self, *, method: str = "best", effort: str = "normal", random_state: int | None = None
    ) -> None:
        self.method = method
        self.effort = effort
        self.random_state = random_state

    def theorems(self, n_classes: int) -> tuple[str, ...]:
        if self.method not in _METHODS:
            raise InputError(f"the method is {self.method!r}; choose from {', '.join(_METHODS)}")
        if self.method == "margin" and n_classes > 2:
            raise InputError(f"the margin method needs two classes, not {n_classes}; use 'draw'")
        return _METHODS[self.method if n_classes == 2 else "draw"]

    def suits(self, fixing_X: NDArray[np.float64], n_rows: int, n_classes: int) -> bool:
        is_quick = n_rows * max(fixing_X.shape[1], 100) <= self._most_suited_cells
        return is_quick and n_classes <= min(_MOST_SUITED_CLASSES, n_rows / _FEWEST_ROWS_A_CLASS)

    def _plan(self, rows: BoundRows, width: int) -> Workload:
        return plan_for(len(rows.y), width, rows.n_classes, self._is_linear, self.effort)

    def _fit_bound(self, rows: BoundRows, delta: float) -> None:
        theorems = self.theorems(rows.n_classes)
        seed = int(check_random_state(self.random_state).randint(MAX_SEED, dtype=np.int64))
        with one_blas_thread():
            fixed = Fixed.of(rows, seed)
            plan = self._plan(rows, fixed.design.width)
            most_rows = max(stage.rows for stage in (*plan.screens, plan.final))
            task = Task.of(fixed, rows, most_rows, delta)
            features, prior, problem = task.pose(
                choose_recipe(task, plan, self._is_linear), plan.final
            )
            blank = Model(fixed.design, features, prior.mean, rows.n_classes, seed, 0.0)
            models = [_trained(blank, theorem, prior, problem, plan) for theorem in theorems]

            def bound(model: Model) -> float:
                ((theorem, evidence),) = model.evidence_under(prior, rows).items()
                return Claim(theorem, evidence, delta).bound

            self.model_ = min(models, key=bound) if len(models) > 1 else models[0]

    def evidence(self, rows: BoundRows) -> dict[str, Evidence]:
        with one_blas_thread():
            return self.model_.evidence(rows)

    def predict(self, X: NDArray[np.float64]) -> NDArray[np.intp]:
        return self.model_.predict(X)

    def describe(self) -> str:
        recipe, size = self.model_.features.recipe, len(self.model_.features.recipe.columns)
        kind = {"linear": "a linear", "radial": "a radial kernel", "additive": "an additive kernel"}
        drawn = isinstance(self.model_.origin, Draw)
        how = "drawn once from a Gaussian posterior" if drawn else "trained for a wide margin"
        return f"{kind[recipe.shape]} model on {size:,} input{'s' * (size != 1)}, {how}"

    def to_state(self) -> State:
        return {"n_features": self.n_features_in_, **self.model_.to_state()}

    @classmethod
    def from_state(cls, state: State) -> Self:
        learner = cls()
        learner.n_features_in_ = value_field(state, "n_features", int)
        learner.model_ = Model.from_state(state, learner.n_features_in_, cls._is_linear)
        learner.classes_ = np.arange(learner.model_.n_classes)
        return learner


class GaussianLinear(_GaussianLearner):
    """A linear classifier on warped columns, trained on its own PAC-Bayes bound."""

    _is_linear = True
    _most_suited_cells = 200_000_000


class GaussianKernel(_GaussianLearner):
    """A linear classifier on random Fourier features, trained on its own PAC-Bayes bound."""

    _is_linear = False
    _most_suited_cells = 30_000_000


def _trained(blank: Model, theorem: str, prior: Normal, problem: Problem, plan: Workload) -> Model:
    origin: Draw | float
    if theorem == MARGIN_THEOREM:
        point, origin = train_margin(problem, plan.final.steps // 2)
    else:
        origin = Draw.best(_posterior(problem, plan), problem, blank.seed, plan.draw_work)
        point = origin.replay(blank.seed)[0]
    return replace(blank, weights=prior.mean + prior.stretch(point), origin=origin)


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

"""The learners `linear` and `kernel`: quick fits search the menu, and a full one is kept."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from msgspec.structs import astuple, replace
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.utils import check_random_state

from genbound.certificate.claim import Claim
from genbound.core.arrays import Array, Floats, Labels, row_chunks
from genbound.core.errors import InputError
from genbound.core.provenance import MAX_SEED
from genbound.core.saved import State
from genbound.learners.blas import one_blas_thread
from genbound.learners.few_rows import blank_scarce_classes
from genbound.learners.gaussian import menu
from genbound.learners.gaussian.menu import FeatureMap, Fixed, Recipe
from genbound.learners.gaussian.model import Draw, DrawnModel, GaussianModel, MarginModel
from genbound.learners.gaussian.normal import Normal
from genbound.learners.gaussian.posterior import ROWS_AT_ONCE, Problem, Trainer, train_margin
from genbound.learners.learner import chosen
from genbound.learners.self_certifying import BoundRows, SelfCertifying

_DRAW, _MARGIN = DrawnModel.theorem, MarginModel.theorem
_METHODS = {"best": (_DRAW, _MARGIN), "draw": (_DRAW,), "margin": (_MARGIN,)}
_MOST_SUITED_CLASSES = 100
_FEWEST_ROWS_A_CLASS = 5

_MOST_COLUMNS = 2048  # from a wider design only subsets are used
_EFFORTS = {"low": 0.25, "normal": 1.0, "high": 4.0}
_CELLS = 33_000_000
_SCREEN_WORK, _DRAW_WORK = 2.5e11, 2e10  # floating-point operations, roughly
_HAMMER_TOLL = 2.0  # nats, less what the exact tail saves over the kl form
_TREES = 24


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

    @one_blas_thread()
    def _train(self, rows: BoundRows, delta: float) -> GaussianModel:
        theorems = self.theorems(rows.n_classes)
        seed = int(check_random_state(self.random_state).randint(MAX_SEED, dtype=np.int64))
        fixed = Fixed.of(rows, seed, not self.keep_rows)
        search = _Search(fixed, rows, self._is_linear, _EFFORTS[self.effort], delta)
        features, prior, problem = search.pose(search.best_recipe(), search.final)
        shared = (*rows.shape, fixed.design, features, seed, fixed.discreet)

        def trained(theorem: str) -> GaussianModel:
            if theorem == _MARGIN:
                point, offset = train_margin(problem, search.final.steps // 2)
                return MarginModel(*shared, prior.mean + prior.stretch(point), offset)
            draw = Draw.best(search.posterior(problem), problem, seed, search.work * _DRAW_WORK)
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


class Stage(NamedTuple):
    rows: int
    waves: int
    """Each gives two features of a kernel model."""
    axes: int
    steps: int
    fits: int = 1


def plan_for(n: int, width: int, n_classes: int, is_linear: bool, scale: float) -> list[Stage]:
    """The screens, then the final fit. They follow from sizes, never from the rows or a clock."""
    cells = int(_CELLS * min(scale, 2))

    def stage(rows: int, waves: int, steps: int, most_fits: int) -> Stage:
        waves = max(32, min(waves, 32_768 // n_classes))
        size = min(width, _MOST_COLUMNS) + 1 if is_linear else 2 * waves
        per_row = max(size, width, 16 * n_classes, 64, (size + n_classes) * n_classes // 32)
        rows = min(rows, n, max(500, cells // per_row))
        axes = min(size, rows, int(512 * max(1, scale**0.5)))
        passes = steps * (4 * (axes + n_classes) * n_classes + 30 * axes + 1500 * n_classes)
        work = rows * (passes + 4 * size * (axes + min(width, _MOST_COLUMNS)))
        work += 20 * min(rows, size) ** 3 + 500 * min(n // 25, 2000) * axes * n_classes
        return Stage(rows, waves, axes, steps, min(most_fits, int(scale * _SCREEN_WORK / work)))

    most_waves = int(512 * min(scale, 2))
    screens = [stage(3000, 64 if scale < 1 else 128, 25, int(48 * scale))]
    # The first screen's rows may be too few to show the rare errors of a large table.
    if n * scale > 20_000:
        screens.append(stage(20_000, 192, 30, int(16 * scale)))
    final = stage(n, min(most_waves, max(128, cells // (2 * n))), int(60 * scale**0.5), 1)
    return [*(screen for screen in screens if screen.fits > 1), final]


class _Search:
    """It trains on all the certifying rows, unless there are very many."""

    def __init__(self, fixed: Fixed, rows: BoundRows, is_linear: bool, work: float, delta: float):
        self.fixed, self.is_linear, self.work, self.delta = fixed, is_linear, work, delta
        self.n, self.width, known = len(rows.y), fixed.design.width, rows.known()
        *self.screens, self.final = plan_for(self.n, self.width, rows.n_classes, is_linear, work)
        used = known[: max(stage.rows for stage in (*self.screens, self.final))]
        self.cells, self.y = fixed.design.transform(rows.X[used]).astype(np.float32), rows.y[used]
        self.unknown = 1 - len(known) / self.n
        self.can_learn = len(used) > 0 and rows.n_classes > 1

    def pose(self, recipe: Recipe, stage: Stage) -> tuple[FeatureMap, Normal, Problem]:
        features = FeatureMap.fit(recipe, self.fixed, stage.waves)
        prior = menu.prior_for(features, self.fixed)
        rough = Normal(*(part.astype(np.float32) for part in astuple(prior)))
        cells, y = self.cells[: stage.rows], self.y[: stage.rows]
        stretched = np.empty((len(y), features.width), np.float32, order="F")
        offsets = np.empty((len(y), rough.mean.shape[1]), np.float32)
        for some in row_chunks(len(y), ROWS_AT_ONCE):
            values = features.apply(cells[some], np.float32)
            stretched[some], offsets[some] = rough.stretch(values.T).T, values @ rough.mean
        # A posterior that took a few rows for very many would overfit them.
        n = min(self.n, round(2 * max(len(y), 1) / max(1 - self.unknown, 1e-9)))
        nats = math.log(recipe.price(self.width)) - math.log(self.delta) + _HAMMER_TOLL
        problem = Problem(stretched, offsets, y, self.fixed.n_classes, n, nats, self.unknown)
        return features, prior, problem

    def posterior(self, problem: Problem) -> Normal:
        if not self.can_learn:
            width, n_codes = problem.features.shape[1], problem.offsets.shape[1]
            return Normal(np.zeros((width, n_codes)), np.zeros((width, 0), np.float32), np.zeros(0))
        trainer = Trainer(problem, self.final.axes)
        trainer.train(self.final.steps, tolerance=1e-3)
        for _ in range(2 if self.work >= 1 else 1):
            trainer.turn_axes()
            trainer.train(self.final.steps // 2, tolerance=1e-3)
        return trainer.posterior()

    def best_recipe(self) -> Recipe:
        """A subset's price does not depend on how it was found."""
        sizes = menu.subset_sizes(self.width)
        subsets = [[tuple(sorted(order[:size])) for size in sizes] for order in self._orders(sizes)]
        whole = tuple(range(self.width)) if self.width <= _MOST_COLUMNS else subsets[0][-1]
        best = Recipe("linear", 0.0, whole) if self.is_linear else Recipe("radial", 0.45, whole)
        ladders = [list(dict.fromkeys([*ladder, whole])) for ladder in subsets]
        for number, stage in enumerate(self.screens if self.can_learn else ()):
            best = self._descend(stage, best, ladders, is_first=number == 0)
        return best

    def _orders(self, sizes: list[int]) -> Iterator[Sequence[int]]:
        """Of the columns, the most promising first."""
        most = min(5000, max(200, 4_000_000 // max(self.width, 1)))
        cells, y = self.cells[:most], self.y[:most]
        if not sizes or not len(y):
            yield range(self.width)
            return
        yield forward_order(cells, y, sizes[-1], bent=not self.is_linear)
        if not self.is_linear and self.work >= 1:
            # A small forest sees columns that matter only together.
            forest = ExtraTreesClassifier(
                _TREES, max_features=min(self.width, 32), min_samples_leaf=4, random_state=0
            )
            yield np.argsort(-forest.fit(cells, y).feature_importances_, kind="stable").tolist()

    def _descend(
        self, stage: Stage, best: Recipe, ladders: list[list[tuple[int, ...]]], is_first: bool
    ) -> Recipe:
        """Walk both ways along each axis while the bound falls, until the fits are spent."""
        bounds: dict[Recipe, float] = {}

        def bound(recipe: Recipe) -> float:
            if recipe not in bounds and len(bounds) < stage.fits:
                trainer = Trainer(self.pose(recipe, stage)[2], stage.axes)
                trainer.train(stage.steps, tolerance=3e-3)
                bounds[recipe] = trainer.bound
            return bounds.get(recipe, math.inf)

        if is_first:
            # The bound often has two dips along a ladder of subsets, which a walk would not cross.
            jumps = [replace(best, columns=rung) for ladder in ladders for rung in ladder[1:-1:2]]
            best = min([best, *jumps[: stage.fits // 3]], key=bound)
        axes = [*menu.axes_of(self.is_linear).items(), *(("columns", each) for each in ladders)]
        before = None
        while best != before:
            before = best
            for name, options in axes:
                line = [replace(best, **{name: option}) for option in options]
                smaller = sum(len(recipe.columns) < len(best.columns) for recipe in line)
                place = line.index(best) if best in line else smaller
                for walk in line[place:], line[:place][::-1]:
                    for recipe in walk:
                        if recipe != best and bound(best) <= bound(recipe):
                            break
                        best = recipe
        return best


def forward_order(cells: Array, y: Array, most: int, *, bent: bool) -> list[int]:
    """Forward selection by least squares on the classes. `bent` also offers each column's size."""
    terms = np.arcsinh(cells - cells.mean(axis=0))
    terms = np.hstack([terms, np.abs(terms)]) if bent else terms
    terms -= terms.mean(axis=0)
    reach = terms.T @ (y[:, None] == np.unique(y)).astype(terms.dtype)
    lengths = np.einsum("ij,ij->j", terms, terms)
    floor = 1e-3 * lengths + 1e-9
    # Row k holds every term's component along the k-th orthogonalised choice.
    components = np.zeros((min(most, terms.shape[1]), terms.shape[1]), terms.dtype)
    order = []
    for step in range(len(components)):
        gains = np.einsum("ij,ij->i", reach, reach) / np.maximum(lengths, floor) * (lengths > floor)
        best = int(gains.argmax())
        if gains[best] <= 0:
            break
        size = np.sqrt(lengths[best])
        components[step] = (terms[:, best] @ terms - components[:, best] @ components) / size
        reach -= np.outer(components[step], reach[best] / size)
        lengths -= components[step] ** 2
        order.append(best % cells.shape[1])
    return list(dict.fromkeys([*order, *range(cells.shape[1])]))[:most]

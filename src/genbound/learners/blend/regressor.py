"""The blend for numbers, with a second, small blend for how far each prediction may miss."""

from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from scipy.stats import skew
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_random_state

from genbound.core.arrays import Floats
from genbound.core.saved import Known, Saved, State, between, require
from genbound.learners._inputs import categorical_mask
from genbound.learners.blas import one_blas_thread
from genbound.learners.blend.estimator import EFFORTS, QUICK_FAMILIES, Blended, blended
from genbound.learners.blend.training_set import TrainingSet
from genbound.learners.few_rows import blurred
from genbound.learners.folds import Groups, take
from genbound.learners.learner import chosen
from genbound.trees.threads import Team

_FINITE = between(-1e300, 1e300)
LEAST_MISS, MOST_MISS = 0.25, 20.0
"""As multiples of the usual one."""
SPREAD_POWER = 0.75
"""Below 1, since an estimated miss is noisy, and covering the hardest rows costs most width."""
_FEWEST_ROWS_FOR_A_SPREAD = 100


class Scale(Saved, frozen=True):
    """The members learn `(asinh(y/bend) − centre)/unit`, or with no bend `(y − centre)/unit`."""

    bend: Annotated[float, between(0, 1e300)]
    centre: Annotated[float, _FINITE]
    unit: Annotated[float, between(1e-300, 1e300)]
    least: Annotated[float, between(-1e6, 1e6)]
    most: Annotated[float, between(-1e6, 1e6)]

    @classmethod
    def fit(cls, y: Floats, may_bend: bool) -> Self:
        """A long tail to the right is shortened, as a logarithm would."""
        bend, sizes = 0.0, np.abs(y[y != 0])
        if may_bend and np.ptp(y) > 1e-9 * np.abs(y).max() and skew(y / sizes.max()) > 1:
            bends = np.quantile(sizes, [0.05, 0.5, 0.9]) / 2
            bend = float(min(bends, key=lambda one: abs(skew(np.arcsinh(y / one)))))
        bent = np.arcsinh(y / bend) if bend else y
        centre, unit = float(bent.mean()), float(bent.std()) or 1.0
        low, high = (blurred(np.sort(bent), np.array([0, len(y) - 1])) - centre) / unit
        return cls(bend, centre, unit, float(np.floor(low) - 1), float(np.ceil(high) + 1))

    def inward(self, y: Floats) -> Floats:
        return ((np.arcsinh(y / self.bend) if self.bend else y) - self.centre) / self.unit

    def outward(self, scores: Floats) -> tuple[Floats, Floats]:
        """The numbers, and their slopes."""
        bent = scores.clip(self.least, self.most) * self.unit + self.centre
        if not self.bend:
            return bent, np.full(len(bent), self.unit)
        with np.errstate(over="ignore"):
            return self.bend * np.sinh(bent), self.bend * self.unit * np.cosh(bent)


class Regression(Saved, frozen=True):
    scale: Scale
    mean: Blended
    miss: list[Blended]
    """None or one. It also reads the first's score, and gives the miss ÷ the usual one, less 1."""

    def predict(self, X: Floats) -> tuple[Floats, Floats]:
        """The numbers, and their spreads."""
        scores = self.mean.from_logits(X, np.ravel)
        numbers, slopes = self.scale.outward(scores)
        for blend in self.miss:
            misses = 1 + blend.from_logits(np.column_stack([X, scores]), np.ravel)
            slopes = slopes * misses.clip(LEAST_MISS, MOST_MISS)
        usual = self.scale.outward(np.zeros(1))[1]
        return numbers, (slopes / usual) ** SPREAD_POWER

    def _check(self, known: Known) -> None:
        shapes = [(one.n_features, one.n_classes) for one in (self.mean, *self.miss)]
        expected = [(self.mean.n_features + more, 1) for more in range(2)]
        require(shapes == expected[: len(shapes)], "miss", "does not match the mean")


@dataclass(eq=False, repr=False)
class BlendRegressor(RegressorMixin, BaseEstimator):
    """Takes an encoded matrix."""

    categorical_features: Any = None
    effort: str = "normal"
    keep_rows: bool = False
    aims_at_the_mean: bool = False
    """As a squared error asks. Otherwise a skewed target gets about its median."""
    random_state: int | None = None

    def fit(self, X: Floats, y: Floats, groups: Groups = None) -> Self:
        effort, X = chosen("effort", self.effort, EFFORTS), np.asarray(X, np.float64)
        categorical = categorical_mask(self.categorical_features, X, None, {})
        scale = Scale.fit(y := np.asarray(y, np.float64), not self.aims_at_the_mean)
        seed, scores = (
            int(check_random_state(self.random_state).randint(2**31 - 1)),
            scale.inward(y),
        )
        with one_blas_thread(), Team.for_jobs(None) as team:
            data = TrainingSet(X, scores, categorical, effort, seed, team, groups, self.keep_rows)
            (mean, unseen), rows, miss = blended(data), data.order[: data.n_scored], []
            misses = np.abs(scores[rows] - unseen[:, 0])
            misses = np.minimum(misses, np.quantile(misses, 0.99))
            if len(rows) >= _FEWEST_ROWS_FOR_A_SPREAD and misses.mean() > 1e-9:
                inputs, targets = np.column_stack([X[rows], unseen]), misses / misses.mean() - 1
                settings = effort / 2, seed, team, take(groups, rows), self.keep_rows
                data = TrainingSet(inputs, targets, np.append(categorical, False), *settings)
                miss.append(blended(data, QUICK_FAMILIES)[0])
        return self._adopt(Regression(scale, mean, miss))

    def predict(self, X: Floats) -> Floats:
        return self.model_.scale.outward(self.model_.mean.from_logits(X, np.ravel))[0]

    def describe(self) -> str:
        return self.model_.mean.describe()

    def to_state(self) -> State:
        return self.model_.to_state()

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls()._adopt(Regression.from_state(state))

    def _adopt(self, model: Regression) -> Self:
        self.model_, self.n_features_in_ = model, model.mean.n_features
        return self

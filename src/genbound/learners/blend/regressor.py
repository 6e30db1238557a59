"""The blend for numbers, with a second, small blend for how far each prediction may miss."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.stats import skew
from sklearn.base import RegressorMixin

from genbound.core.arrays import Floats
from genbound.learners._inputs import categorical_mask
from genbound.learners.blend.estimator import Blending
from genbound.learners.blend.model import Regression, Scale
from genbound.learners.few_rows import blurred
from genbound.learners.folds import Groups, take

_FEWEST_ROWS_FOR_A_SPREAD = 100


def _scale_of(y: Floats, may_bend: bool) -> Scale:
    """A long tail to the right is shortened, as a logarithm would."""
    bend, sizes = 0.0, np.abs(y[y != 0])
    if may_bend and np.ptp(y) > 1e-9 * np.abs(y).max() and skew(y / sizes.max()) > 1:
        bends = np.quantile(sizes, [0.05, 0.5, 0.9]) / 2
        bend = float(min(bends, key=lambda one: abs(skew(np.arcsinh(y / one)))))
    bent = np.arcsinh(y / bend) if bend else y
    centre, unit = float(bent.mean()), float(bent.std()) or 1.0
    low, high = (blurred(np.sort(bent), np.array([0, len(y) - 1])) - centre) / unit
    return Scale(bend, centre, unit, float(np.floor(low) - 1), float(np.ceil(high) + 1))


@dataclass(eq=False, repr=False)
class BlendRegressor(RegressorMixin, Blending):
    aims_at_the_mean: bool = False
    """As a squared error asks. Otherwise a skewed target gets about its median."""
    random_state: int | None = None
    _model_type = Regression

    def fit(self, X: Floats, y: Floats, groups: Groups = None) -> Self:
        X, y = np.asarray(X, np.float64), np.asarray(y, np.float64)
        categorical = categorical_mask(self.categorical_features, X)
        scores = (scale := _scale_of(y, not self.aims_at_the_mean)).inward(y)
        mean, unseen, rows = self._blend(X, scores, categorical, groups)
        misses = np.abs(scores[rows] - unseen[:, 0])
        misses = np.minimum(misses, np.quantile(misses, 0.99))
        if len(rows) < _FEWEST_ROWS_FOR_A_SPREAD or not misses.mean() > 1e-9:
            return self._adopt(Regression(scale, mean, []))
        X, y = np.column_stack([X[rows], unseen]), misses / misses.mean() - 1
        miss = self._blend(X, y, np.append(categorical, False), take(groups, rows), quick=True)[0]
        return self._adopt(Regression(scale, mean, [miss]))

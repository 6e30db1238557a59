"""The boosters as named learners, with their settings chosen on their own training rows."""

import warnings
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from genbound.core.arrays import Floats, Labels, Rows
from genbound.core.errors import InputError
from genbound.core.progress import listening, report_progress
from genbound.learners.adaboost import AdaBoostClassifier, AdaBoostStarClassifier, ArcGVClassifier
from genbound.learners.boosting.booster import Booster
from genbound.learners.boosting.lpboost import MOST_CELLS, LPBoostClassifier
from genbound.learners.folds import Groups, deal, take, usable_groups
from genbound.learners.learner import Learner

Menu = tuple[dict[str, Any], ...]
"""Simplest first, which wins a tie."""

_DISCRETE: Menu = (
    {"max_depth": 1, "n_estimators": 400},
    {"max_depth": 3, "n_estimators": 300},
    {"max_depth": 6, "n_estimators": 200},
    {"max_depth": 14, "n_estimators": 150},
)
_FOLDS = 4
_ENOUGH_SCORED_ROWS = 1_000


@dataclass(eq=False, repr=False)
class TunedAdaBoost(Learner):
    categorical_features: Any = None

    _model_type: ClassVar[Any] = AdaBoostClassifier
    _menu: ClassVar[Menu] = (
        {"algorithm": "real", "max_depth": 1, "n_estimators": 400},
        {"algorithm": "real", "max_depth": 3, "n_estimators": 200},
        *_DISCRETE[1:],
    )
    _most_tuning_rows: ClassVar[int] = 50_000

    def fit(self, X: Floats, y: Labels, groups: Groups = None) -> Self:
        shuffled = np.random.default_rng(self.random_state).permutation(len(y))
        rows = shuffled[: self._most_tuning_rows]
        part = deal(np.zeros_like(rows), usable_groups(take(groups, rows), y[rows]), _FOLDS)
        given = {"categorical_features": self.categorical_features}
        boosters = [self._model_type(**settings, **given) for settings in self._menu]
        errors = []
        for number, booster in enumerate(boosters):
            report_progress("Choosing the depth of the trees", number, len(boosters))
            with listening(None):
                errors.append(_validation_errors(booster, X, y, rows, part))
        return self._adopt(boosters[int(np.argmin(errors))].fit(X, y))

    def predict_proba(self, X: Floats) -> Floats:
        return self.booster_.predict_proba(X)

    def _adopt(self, booster: Booster) -> Self:
        self.model_ = self.booster_ = booster
        self.classes_, self.n_features_in_ = booster.classes_, booster.n_features_in_
        return self


def _validation_errors(booster: Booster, X: Floats, y: Labels, rows: Rows, part: Rows) -> int:
    """Cross-validation, stopped once enough rows have been scored."""
    errors = scored = 0
    for train, test in ((rows[part != fold], rows[part == fold]) for fold in range(_FOLDS)):
        if scored < _ENOUGH_SCORED_ROWS and len(test) and len(np.unique(y[train])) > 1:
            said = clone(booster).fit(X[train], y[train]).predict(X[test])
            errors, scored = errors + int(np.count_nonzero(said != y[test])), scored + len(test)
    return errors


class TunedArcGV(TunedAdaBoost):
    _model_type, _menu = ArcGVClassifier, _DISCRETE


class TunedAdaBoostStar(TunedAdaBoost):
    _model_type, _menu = AdaBoostStarClassifier, _DISCRETE


class TunedLPBoost(TunedAdaBoost):
    _model_type, _most_tuning_rows = LPBoostClassifier, 6_000
    _menu = tuple(
        {"max_depth": depth, "nu": nu, "n_estimators": 100}
        for depth, nu in ((1, 0.5), (1, 0.1), (3, 0.05), (6, 0.02), (14, 0.01))
    )

    def fit(self, X: Floats, y: Labels, groups: Groups = None) -> Self:
        if len(y) > (most := MOST_CELLS // self._menu[0]["n_estimators"]):
            raise InputError(f"lpboost trains on at most {most:,} rows; choose adaboost-star")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # validation weeds those out
            return super().fit(X, y, groups)


TUNED = {
    "adaboost": TunedAdaBoost,
    "adaboost-star": TunedAdaBoostStar,
    "arc-gv": TunedArcGV,
    "lpboost": TunedLPBoost,
}
BOOSTERS = {name: tuned._model_type for name, tuned in TUNED.items()}
"""The plain booster behind each name."""

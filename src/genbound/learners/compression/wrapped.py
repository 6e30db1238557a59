"""A user's classifier as a fixed map from encoded rows to a model."""

from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.dummy import DummyClassifier

from genbound.core.arrays import Floats, Labels
from genbound.core.errors import InputError, refusing
from genbound.core.seeding import seeded

_SCORERS = ("decision_function", "predict_proba")
_REMEDY = (
    "without a hold-out it must cope with few rows, given as a matrix of numbers with NaN in gaps"
)


class Wrapped:
    """A fresh copy of `estimator`, trained on these rows with every open seed set to `seed`."""

    def __init__(self, estimator: Any, seed: int, X: Floats, y: Labels) -> None:
        self.name = type(estimator).__name__
        # Many estimators refuse rows of one class.
        model = clone(estimator) if y.min() < y.max() else DummyClassifier()
        self._n_rows = len(y)
        with self._explained():
            self.model = seeded(model, seed).fit(X, y)

    def predict(self, X: Floats) -> Labels:
        with self._explained():
            labels = np.asarray(self.model.predict(X)).ravel()
        if len(labels) != len(X) or not np.isin(labels, self.model.classes_).all():
            raise InputError(f"{self.name} must predict one of its classes for each row")
        return labels.astype(np.intp)

    def leads(self, X: Floats, y: Labels) -> Floats:
        """By how much each row's own class outscores the best other: 0 if there are no scores."""
        methods = (getattr(self.model, name, None) for name in _SCORERS)
        scorer, classes = next(filter(None, methods), None), np.asarray(self.model.classes_)
        if scorer is None:
            return np.zeros(len(y))
        with self._explained():
            scores = np.nan_to_num(np.asarray(scorer(X), float))
        if scores.ndim == 1:
            scores = np.column_stack([-scores, scores])
        if scores.shape[1] != len(classes):  # one score for each pair of classes
            return np.zeros(len(y))
        own = y[:, None] == classes
        return np.where(own, scores, -np.inf).max(1) - np.where(own, -np.inf, scores).max(1)

    def _explained(self) -> AbstractContextManager[None]:
        problem = f"{self.name} failed when trained on {self._n_rows:,} rows"
        return refusing(problem, _REMEDY, ValueError)

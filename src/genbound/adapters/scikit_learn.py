"""Estimators and pipelines that follow scikit-learn's interface."""

from collections.abc import Callable
from contextlib import suppress
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from genbound.adapters.base import Adapter, not_fitted
from genbound.adapters.inputs import documents
from genbound.adapters.intake import Intake, Values
from genbound.adapters.pipelines import Trace, reads_documents
from genbound.core.errors import InputError


class Estimator(Adapter):
    def __init__(self, model: Any, adapter_of: Callable[[Any], Adapter | None]) -> None:
        """`adapter_of` knows the parts that come from other libraries."""
        self._adapter_of, name = adapter_of, type(model).__name__
        if isinstance(model, BaseEstimator) and hasattr(model, "fit"):
            check_fitted(model)
        self.model = model
        self.description = f"the fitted {name}"
        if (names := getattr(model, "feature_names_in_", None)) is not None:
            self.columns = tuple(map(str, names))
        if (classes := getattr(model, "classes_", None)) is not None and len(classes):
            if np.ndim(classes[0]):
                raise InputError(f"the {name} has several targets; certify one at a time")
            self.classes = np.asarray(classes)
        self.n_features = getattr(model, "n_features_in_", None) or None

    def _predict(self, X: Any) -> Any:
        return self.model.predict(X)

    def _scores(self, X: Any) -> Any:
        if not hasattr(self.model, "predict_proba"):
            raise self._no_scores()
        return self.model.predict_proba(X)

    def own_cover(self, X: Any) -> Any:
        model: Any = self.model
        steps: list[Any] = []
        while not hasattr(model, "certificate_"):
            if isinstance(model, Pipeline):
                steps, model = steps + [model[:-1]] * (len(model) > 1), model[-1]
            elif (model := getattr(model, "best_estimator_", None)) is None:
                return None
        if getattr(model.certificate_, "covering", None) is None:
            return None
        cover = getattr(model, "predict_set", None) or model.predict_interval
        return self.run(lambda rows: cover(reduce(lambda at, s: s.transform(at), steps, rows)), X)

    def margins(self, X: Any) -> Any:
        if hasattr(self.model, "predict_proba") or not hasattr(self.model, "decision_function"):
            return None
        found = self.run(self.model.decision_function, X)
        return found if found.ndim > 1 else found[:, None] * [-1.0, 1.0]

    def intakes(self, width: int, values: Values) -> list[Intake]:
        return Trace(values, self._adapter_of).intakes(self.model, width)

    def _typed(self, X: pd.DataFrame) -> Any:
        is_unnamed = self.n_features is None and self.columns is None
        if is_unnamed and reads_documents(self.model):
            # A vectorizer would take the names of the columns for its documents.
            is_first = self.intakes(1, lambda _: X.iloc[:, 0])[0].kind == "text"
            return documents(X) if is_first or (X.shape[1] == 1 and not self._takes(X)) else X
        is_matrix = self.from_file and self.columns is None and self.n_features is not None
        return X.to_numpy() if is_matrix and "category" not in list(map(str, X.dtypes)) else X

    def _takes(self, X: pd.DataFrame) -> bool:
        """A step of the user's own may pick the column out, or may clean its texts."""
        with suppress(Exception):
            return len(self.model.predict(X.iloc[[0, 0]])) == 2
        return False

    def _respell(self, name: str) -> str:
        """A wrapper repeats the names that LightGBM reports."""
        return name.replace(" ", "_")


def check_fitted(model: BaseEstimator) -> None:
    try:
        check_is_fitted(model)
    except NotFittedError:
        raise not_fitted(model) from None

"""Estimators and pipelines that follow scikit-learn's interface."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from genbound.adapters.base import Adapter, not_fitted
from genbound.adapters.inputs import as_known, cell_text, documents, map_cells
from genbound.core.errors import InputError


class Estimator(Adapter):
    def __init__(self, model: Any) -> None:
        name = type(model).__name__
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
        self.n_features = getattr(model, "n_features_in_", None)

    def _predict(self, X: Any) -> Any:
        return self.model.predict(X)

    def _scores(self, X: Any) -> Any:
        if not hasattr(self.model, "predict_proba"):
            raise self._no_scores()
        return self.model.predict_proba(X)

    def select(self, X: Any) -> Any:
        X = super().select(X)
        if not isinstance(X, pd.DataFrame):
            return X
        if hasattr(_first_step(self.model), "build_analyzer"):
            # A vectorizer would take the names of a frame's columns for its documents.
            text = documents(X)
            return map_cells(text, cell_text, "") if self.from_file else text
        if not self.from_file:
            return X
        # An encoder that ignores unknown categories would silently ignore 7.0 for "007".
        for name, known in _encoded_columns(self.model, list(X.columns)):
            column = as_known(X[name], known)
            X[name] = column if known.dtype.kind in "OU" else column.infer_objects()
        return X.to_numpy() if self.columns is None and self.n_features is not None else X


def check_fitted(model: BaseEstimator) -> None:
    try:
        check_is_fitted(model)
    except NotFittedError:
        raise not_fitted(model) from None


def _first_step(model: Any) -> Any:
    """The part of a model that first reads the values of its features."""
    if isinstance(model, Pipeline):
        steps = [
            step for _, step in model.steps if not isinstance(step, SimpleImputer | str | None)
        ]
        return _first_step(steps[0]) if steps else None
    return _first_step(model.best_estimator_) if hasattr(model, "best_estimator_") else model


def _encoded_columns(model: Any, names: Sequence[Any]) -> Iterator[tuple[Any, Any]]:
    """Each column that goes to an encoder of categories, with the categories that it knows."""
    step = _first_step(model)
    step = getattr(step, "_preprocessor", None) or step  # as in HistGradientBoosting
    if names and len(getattr(step, "categories_", ())) == len(names):
        yield from zip(names, step.categories_, strict=True)
    for _, part, chosen in getattr(step, "transformers_", ()):
        if np.ndim(chosen) == 1 and len(chosen):
            by_name = isinstance(next(iter(chosen)), str)
            yield from _encoded_columns(part, list(chosen if by_name else pd.Index(names)[chosen]))

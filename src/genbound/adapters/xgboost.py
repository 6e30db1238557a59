"""XGBoost's estimators, boosters and files."""

import json
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from genbound.adapters.base import Adapter, best_class, not_fitted
from genbound.adapters.inputs import text_positions, with_categories
from genbound.core.errors import InputError, require

_library = partial(require, "xgboost", "an XGBoost model")


class XGBoost(Adapter):
    def __init__(self, model: Any) -> None:
        is_wrapper = hasattr(model, "get_booster")
        if is_wrapper and not model.__sklearn_is_fitted__():
            raise not_fitted(model)
        self.wrapper = model if is_wrapper else None
        self.booster = booster = model.get_booster() if is_wrapper else model
        learner = json.loads(booster.save_config())["learner"]
        self.objective = learner["objective"]["name"]
        if self.objective.startswith("rank:"):
            raise InputError("the XGBoost model ranks rows; give a classifier or a regressor")
        self.description = f"the fitted {type(model).__name__ if is_wrapper else 'XGBoost booster'}"
        self.n_features = booster.num_features()
        self.columns = tuple(booster.feature_names) if booster.feature_names else None
        if hasattr(self.wrapper, "classes_"):
            self.classes = np.asarray(model.classes_)
        elif not is_wrapper and self.objective.startswith(("binary:", "multi:")):
            self.classes = np.arange(max(2, int(learner["learner_model_param"]["num_class"])))
        self.categories = _stored_categories(booster)
        self.assumptions = (
            _rounds_used(booster, stops_early=is_wrapper),
            "The model was trained without a base margin, or is deployed without one.",
            *(["A category not seen in training counts as missing."] if self.categories else []),
        )

    def _typed(self, X: pd.DataFrame) -> Any:
        if self.columns is None and not self.categories:
            return X.to_numpy()
        for position in set(text_positions(X)) - self.categories.keys():
            if self.from_file or X.dtypes.iloc[position] != "category":
                raise InputError(
                    f"column {X.columns[position]!r} holds text, and the XGBoost model lists no "
                    "categories for it; encode it as in training"
                )
        return with_categories(X, self.categories, self.from_file)

    def _predict(self, X: Any) -> Any:
        if self.wrapper is not None:
            return self.wrapper.predict(X)
        output = self.output_of(X)
        if self.classes is None:
            return output
        if self.objective == "multi:softprob":
            return best_class(output)
        if self.objective == "multi:softmax":
            return output.astype(np.intp)
        return (output > (0 if self.objective == "binary:logitraw" else 0.5)).astype(np.intp)

    def _scores(self, X: Any) -> Any:
        if self.classes is None or self.objective in ("binary:hinge", "binary:logitraw"):
            raise self._no_scores()
        if self.wrapper is not None:
            return self.wrapper.predict_proba(X)
        if self.objective == "multi:softmax":
            return softmax(self.output_of(X, output_margin=True), axis=1)
        output = self.output_of(X)
        return output if output.ndim == 2 else np.column_stack([1 - output, output])

    def output_of(self, X: Any, **options: bool) -> Any:
        matrix = _library().DMatrix(
            X,
            enable_categorical=True,
            feature_names=self.booster.feature_names,
            feature_types=None if isinstance(X, pd.DataFrame) else self.booster.feature_types,
        )
        return self.booster.predict(matrix, **options)


def read(content: bytes) -> XGBoost:
    """A file predicts as the object that saved it did, which settles the rounds that count."""
    xgboost = _library()
    booster = xgboost.Booster(model_file=bytearray(content))
    if (saved_by := booster.attr("scikit_learn")) is None:
        return XGBoost(booster)
    is_classifier = "classifier" in saved_by
    wrapper = xgboost.XGBClassifier() if is_classifier else xgboost.XGBRegressor()
    wrapper.load_model(bytearray(content))
    adapter = XGBoost(wrapper)
    adapter.assumptions += ("Only NaN marks a missing value: the file keeps no `missing` setting.",)
    return adapter


def _stored_categories(booster: Any) -> dict[int, list[Any]]:
    if "c" not in (booster.feature_types or ()) or not hasattr(booster, "get_categories"):
        return {}
    stored = booster.get_categories(export_to_arrow=True).to_arrow() or []
    return {i: known.to_pylist() for i, (_, known) in enumerate(stored) if known is not None}


def _rounds_used(booster: Any, *, stops_early: bool) -> str:
    rounds, best = booster.num_boosted_rounds(), booster.attr("best_iteration")
    if best is None:
        return f"All {rounds} boosting rounds are used."
    used = (
        f"The first {int(best) + 1} of {rounds} boosting rounds are used"
        if stops_early
        else f"All {rounds} boosting rounds are used, as by Booster.predict, "
        f"and not the best {int(best) + 1}"
    )
    return f"{used}; these rows played no part in early stopping."

"""LightGBM's estimators, boosters and text files."""

import re
from typing import Any

import numpy as np
import pandas as pd

from genbound.adapters.base import Adapter, best_class, not_fitted
from genbound.adapters.inputs import text_positions, with_categories
from genbound.core.arrays import Array
from genbound.core.errors import InputError, require

_BINARY = ("binary", "cross_entropy")
_MULTICLASS = ("multiclass", "multiclassova")
_RANKING = ("lambdarank", "rank_xendcg")
_LEAF_COUNTS = re.compile(r"^leaf_count=(.*)$", re.MULTILINE)


class LightGBM(Adapter):
    def __init__(self, model: Any) -> None:
        is_wrapper = hasattr(model, "fit")
        if is_wrapper and not model.__sklearn_is_fitted__():
            raise not_fitted(model)
        self.wrapper = model if is_wrapper else None
        self.booster = booster = model.booster_ if is_wrapper else model
        header = booster.dump_model(num_iteration=1)
        self.objective = header.get("objective", "custom").split()[0]
        is_classifier = hasattr(model, "classes_")
        if self.objective in _RANKING:
            raise InputError("the LightGBM model ranks rows; give a classifier or a regressor")
        if self.objective == "custom" and (is_classifier or not is_wrapper):
            raise InputError(
                "the LightGBM model has a custom objective and gives raw scores; "
                "wrap it in a function that returns its predictions"
            )
        name = type(model).__name__ if is_wrapper else "LightGBM booster"
        self.description = f"the fitted {name}"
        self.n_features = booster.num_feature()
        if booster.feature_name() != [f"Column_{i}" for i in range(self.n_features)]:
            self.columns = tuple(booster.feature_name())
        if is_classifier:
            self.classes = np.asarray(model.classes_)
        elif not is_wrapper and self.objective in _BINARY + _MULTICLASS:
            self.classes = np.arange(max(2, header["num_class"]))
        rounds = booster.current_iteration()
        self.assumptions = (
            f"The first {booster.best_iteration} boosting rounds are used; "
            "these rows played no part in early stopping."
            if booster.best_iteration > 0
            else f"All {rounds} boosting rounds are used.",
            "The model was trained without an init_score, or is deployed without one.",
        )

    def leaf_counts(self, X: Any, n_trees: int) -> list[tuple[Array, Array]]:
        """For each of the first trees: the rows that grew each leaf, and those of `X` in it."""
        rounds = -(-n_trees // self.booster.num_model_per_iteration())
        text = self.booster.model_to_string(num_iteration=rounds)
        grown = [np.array(line.split(), np.intp) for line in _LEAF_COUNTS.findall(text)]
        reached = self.booster.predict(self.select(X), pred_leaf=True, num_iteration=rounds)
        return [
            (counts, np.bincount(leaves, minlength=len(counts)))
            for counts, leaves in zip(grown, reached.reshape(len(reached), -1).T, strict=False)
            if len(counts) > 1
        ]

    def _respell(self, name: str) -> str:
        return name.replace(" ", "_")

    def _typed(self, X: pd.DataFrame) -> Any:
        if self.booster.pandas_categorical or text_positions(X):
            return with_categories(X, self._categories(X), self.from_file)
        return X if self.columns is not None else X.to_numpy()

    def _categories(self, X: pd.DataFrame) -> dict[int, list[Any]]:
        """The model lists its columns' categories in order, but not which columns those are."""
        lists, parameters = self.booster.pandas_categorical or [], self.booster.params
        declared = parameters.get("categorical_column") or parameters.get("categorical_feature")
        split_as_categories = {i for i in declared or () if isinstance(i, int)}
        text = set(text_positions(X))
        for positions in (text, text | split_as_categories):
            if len(positions) == len(lists):
                return dict(zip(sorted(positions), lists, strict=True))
        raise InputError(
            f"the LightGBM model has {len(lists)} columns of categories and the rows have "
            f"{len(text)}; give a data frame whose columns have the types of training"
        )

    def _predict(self, X: Any) -> Any:
        if self.wrapper is not None:
            return self.wrapper.predict(X)
        return self.booster.predict(X) if self.classes is None else best_class(self._scores(X))

    def _scores(self, X: Any) -> Any:
        if self.classes is None:
            raise self._no_scores()
        output = self.booster.predict(X)
        return output if output.ndim == 2 else np.column_stack([1 - output, output])


def read(content: bytes) -> LightGBM:
    text = content.decode().replace("\r\n", "\n")
    # LightGBM's parser ends the process on a file that is cut short.
    if "\nend of parameters\n" not in text:
        raise InputError("the LightGBM file is cut short; save or copy it again")
    return LightGBM(require("lightgbm", "a LightGBM model").Booster(model_str=text))

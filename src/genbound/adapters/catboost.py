"""CatBoost's models and files."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from genbound.adapters.base import Adapter, not_fitted
from genbound.adapters.inputs import cell_text, map_cells
from genbound.core.errors import InputError, require

_RANKING = ("YetiRank", "PairLogit", "Query", "Stochastic", "LambdaMart")
_EXPONENTIAL = ("Poisson", "Tweedie")


class CatBoost(Adapter):
    def __init__(self, model: Any) -> None:
        if not model.is_fitted():
            raise not_fitted(model)
        self.model = model
        self.loss = str(model.get_all_params().get("loss_function"))
        if self.loss.startswith(_RANKING):
            raise InputError("the CatBoost model ranks rows; give a classifier or a regressor")
        name = type(model).__name__
        self.description = f"the fitted {'CatBoost model' if name == 'CatBoost' else name}"
        names = model.feature_names_
        self.n_features = len(names)
        if names != [str(i) for i in range(len(names))]:
            self.columns = tuple(names)
        if len(model.classes_):
            self.classes = np.asarray(model.classes_)
        elif self.loss in ("Logloss", "CrossEntropy"):
            self.classes = np.arange(2)
        self.assumptions = (
            f"All {model.tree_count_} trees are used; these rows were in no eval_set.",
            "The model was trained without a baseline, or is deployed without one.",
        )

    def _typed(self, X: pd.DataFrame) -> Any:
        X = X.copy(deep=False)
        for position in self.model.get_cat_feature_indices():
            # CatBoost hashes a category's text, and refuses floats and gaps.
            if self.from_file or X.dtypes.iloc[position].kind == "f":
                X.isetitem(position, map_cells(X.iloc[:, position], cell_text, "nan"))
        return X if self.columns is not None else X.to_numpy(object)

    def _predict(self, X: Any) -> Any:
        if self.classes is not None:
            return self.model.predict(X, prediction_type="Class")
        kind = "Exponent" if self.loss.startswith(_EXPONENTIAL) else "RawFormulaVal"
        return self.model.predict(X, prediction_type=kind)

    def _scores(self, X: Any) -> Any:
        if self.classes is None:
            raise self._no_scores()
        return self.model.predict(X, prediction_type="Probability")


def read(content: bytes) -> CatBoost:
    model = require("catboost", "a CatBoost model").CatBoost()
    if not (is_binary := content.startswith(b"CBM1")):
        json.loads(content)  # CatBoost would load the first half of a file as a model
    with TemporaryDirectory() as folder:  # JSON loads only from a path
        path = Path(folder, "model")
        path.write_bytes(content)
        model.load_model(str(path), format="cbm" if is_binary else "json")
    adapter = CatBoost(model)
    if model.get_cat_feature_indices():
        adapter.assumptions += (
            "Categories are spelled as genbound reads them: 007 as 7, true as 1, "
            "and a gap, NA or ? as nan.",
        )
    return adapter

"""CatBoost's models and files."""

import json
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from genbound.adapters.base import Adapter, not_fitted
from genbound.adapters.inputs import cell_text, map_cells
from genbound.adapters.intake import GAP_FILLERS, NUMBER, TEXT, UNNAMED, Intake, Values
from genbound.core.errors import InputError, require
from genbound.tables.notation import first_reading

_RANKING = ("YetiRank", "PairLogit", "Query", "Stochastic", "LambdaMart")
_EXPONENTIAL = ("Poisson", "Tweedie")
_VALUES_ASKED = 1000
_MULTIPLIER = 0x4906BA494954CB65
_library = partial(require, "catboost", "a CatBoost model")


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

    def intakes(self, width: int, values: Values) -> list[Intake]:
        """CatBoost keeps only hashes of its categories, so it is asked about likely spellings."""
        intakes = [NUMBER] * width
        texts, places = self.model.get_text_feature_indices(), self.model.get_cat_feature_indices()
        for at in (*texts, *places):
            intakes[at] = TEXT
        if places and not texts:  # a model with those cannot be saved as JSON
            asked = [_spellings(values(at)) for at in places]
            for at, known in zip(places, self._known(asked), strict=True):
                intakes[at] = Intake("text", known)
        return intakes

    def _known(self, asked: list[set[str]]) -> Iterator[tuple[Any, ...]]:
        places, texts = self.model.get_cat_feature_indices(), sorted(set().union(*asked))
        rows = np.zeros((len(texts), len(self.model.feature_names_)), object)
        rows[:, places] = np.array(texts, object)[:, None]
        pool = _library().Pool(rows, cat_features=places, feature_names=self.model.feature_names_)
        with TemporaryDirectory() as folder:
            self.model.save_model(path := str(Path(folder, "model")), format="json", pool=pool)
            saved = json.loads(Path(path).read_bytes())
        features = saved["features_info"]
        hashes = {one["value"]: one["hash"] for one in features["cat_features_hash"]}
        counted: dict[int, set[int]] = defaultdict(set)
        for name, table in saved.get("ctr_data", {}).items():
            if len(parts := json.loads(name)["identifier"]) == 1:
                keys = table["hash_map"][:: table["hash_stride"]]
                counted[parts[0].get("cat_feature_index")].update(map(int, keys))
        for index, feature in enumerate(features["categorical_features"]):
            keys = counted[index] | set(map(_table_key, feature.get("values", ())))
            known = tuple(text for text in sorted(asked[index]) if _table_key(hashes[text]) in keys)
            yield known or (UNNAMED,) * bool(keys)

    def _typed(self, X: pd.DataFrame) -> Any:
        X = X.copy(deep=False)
        for at in self.model.get_cat_feature_indices():
            if X.dtypes.iloc[at].kind == "f" or X.iloc[:, at].hasnans:  # which CatBoost refuses
                X.isetitem(at, map_cells(X.iloc[:, at], cell_text, "nan"))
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
    model = _library().CatBoost()
    if not (is_binary := content.startswith(b"CBM1")):
        json.loads(content)  # CatBoost would load the first half of a file as a model
    with TemporaryDirectory() as folder:  # JSON loads only from a path
        path = Path(folder, "model")
        path.write_bytes(content)
        model.load_model(str(path), format="cbm" if is_binary else "json")
    return CatBoost(model)


def _spellings(column: pd.Series) -> set[str]:
    """The column's commonest values, as they are and as other programs would write them."""
    found = set(GAP_FILLERS)
    for value in column.value_counts().index[:_VALUES_ASKED]:
        found |= {str(value), text := cell_text(value), f" {text}", text.strip()}
        found |= {text.lower(), text.upper(), text.title()}
        if isinstance(number := first_reading(text), float):
            whole = cell_text(number)
            found |= {str(number), f"{number:.2f}", *(whole.zfill(size) for size in range(11))}
            found |= {str(bool(number))} if number in (0, 1) else set()
        elif isinstance(number, datetime):
            found |= {str(number), str(number.date())}
    return found


def _table_key(category_hash: int) -> int:
    """Under which CatBoost's tables of counts hold a category."""
    signed = (category_hash + 2**31) % 2**32 - 2**31
    return _MULTIPLIER * _MULTIPLIER * signed % 2**64

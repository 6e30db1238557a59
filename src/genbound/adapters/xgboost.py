"""XGBoost's estimators, boosters and files."""

import codecs
import json
from contextlib import suppress
from functools import cache, partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.special import softmax

from genbound.adapters.base import Adapter, best_class, not_fitted
from genbound.adapters.intake import NUMBER, OPAQUE, Intake, Values, likeness
from genbound.core.errors import InputError, require
from genbound.tables.wording import quoted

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
        self.types = booster.feature_types or ()
        self.assumptions = (
            _rounds_used(booster, stops_early=is_wrapper),
            "The model was trained without a base margin, or is deployed without one.",
            *(["A category not seen in training counts as missing."] if "c" in self.types else []),
        )

    def saved(self) -> dict[str, Any]:
        """The booster as its file has it. DART keeps its `model` one level deeper."""
        saved = json.loads(self.booster.save_raw("json"))["learner"]["gradient_booster"]
        return saved | saved.get("gbtree", {})

    def intakes(self, width: int, values: Values) -> list[Intake]:
        if "c" not in self.types:
            return [NUMBER] * width
        stored = self.saved()["model"].get("cats", {}).get("enc") or [{}] * width
        return [
            _category_intake(stored[at], values(at)) if kind == "c" else NUMBER
            for at, kind in enumerate(self.types)
        ]

    def _typed(self, X: pd.DataFrame) -> Any:
        return X.to_numpy() if self.columns is None and "c" not in self.types else X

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
    wrapper.enable_categorical = True  # which XGBoost 3.1 does not restore
    adapter = XGBoost(wrapper)
    adapter.assumptions += ("Only NaN marks a missing value: the file keeps no `missing` setting.",)
    return adapter


def _category_intake(stored: dict[str, Any], column: pd.Series) -> Intake:
    if not stored.get("values"):
        if column.dtype == "category" or not len(column):
            return OPAQUE
        if all(isinstance(likeness(value), float) for value in column.dropna().unique()[:100]):
            return NUMBER  # it was trained on codes
        raise InputError(
            f"column {quoted(str(column.name))} holds text, and the XGBoost model lists no "
            "categories for it; encode it as in training"
        )
    if "offsets" not in stored:
        return Intake("category", tuple(stored["values"]))
    content, ends = np.array(stored["values"]).astype(np.uint8).tobytes(), stored["offsets"]
    with suppress(UnicodeError):  # a version that counts bytes loses nothing
        names = [content[a:b].decode() for a, b in pairwise(ends)]
        if content.isascii() or _counts_bytes():
            return Intake("category", tuple(names))
    return Intake("category", tuple(_uncut(content, ends, column)))


@cache
def _counts_bytes() -> bool:
    matrix = _library().DMatrix(pd.DataFrame({"x": pd.Categorical(["é"])}), enable_categorical=True)
    stored = matrix.get_categories(export_to_arrow=True).to_arrow()[0][1]
    return len(stored.cast(pa.binary())[0].as_py()) == 2


def _uncut(content: bytes, ends: list[int], column: pd.Series) -> list[str]:
    """The names, of which XGBoost 3.2 keeps only as many bytes as they have characters.

    Those at the end are lost in whole or in part, and the column must show which they were.
    """
    decoder = codecs.getincrementaldecoder("utf-8")()
    kept = decoder.decode(content)
    names = [kept[a:b] for a, b in pairwise(ends)]
    if column.dtype == "category":
        listed = list(map(str, column.cat.categories))
        is_same = np.array_equal(list(map(len, listed)), np.diff(ends))
        if is_same and "".join(listed).encode().startswith(content):
            return listed
    spare = {str(value) for value in column.dropna().unique()}
    lost = [at for at, end in enumerate(ends[1:]) if end > len(kept)]
    spare -= set(names[: lost[0]])
    for at in lost:
        start, length = content[len(kept[: ends[at]].encode()) :], ends[at + 1] - ends[at]
        start *= at == lost[0]
        fitting = [
            name for name in spare if len(name) == length and name.encode().startswith(start)
        ]
        rivals = [other for other in lost if other > at and ends[other + 1] - ends[other] == length]
        if len(fitting) > 1 or (fitting and rivals and not start):
            raise InputError(
                f"XGBoost kept only a part of the categories of column {quoted(str(column.name))}"
                ", as some are not ASCII; give that column the category type of training, in "
                "Parquet or in Python"
            )
        names[at] = fitting[0] if fitting else _stand_in(start, length, at)
        spare.discard(names[at])
    return names


def _stand_in(start: bytes, length: int, at: int) -> str:
    """A name that no row has, which XGBoost will cut as it cut the real one."""
    whole = (start + b"\xa0" * 3).decode(errors="ignore")
    if not whole.encode().startswith(start):
        whole = (start + b"\x90" * 3).decode(errors="ignore")
    return whole.ljust(length, chr(0xF0000 + at))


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

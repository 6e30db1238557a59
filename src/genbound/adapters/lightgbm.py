"""LightGBM's estimators, boosters and text files."""

import re
from typing import Any

import numpy as np
import pandas as pd

from genbound.adapters.base import Adapter, best_class, not_fitted
from genbound.adapters.intake import NUMBER, Intake, Values, likeness
from genbound.core.arrays import Array
from genbound.core.errors import InputError, require
from genbound.tables.wording import quoted

_BINARY = ("binary", "cross_entropy")
_MULTICLASS = ("multiclass", "multiclassova")
_RANKING = ("lambdarank", "rank_xendcg")
_VALUES_COMPARED = 1000
_RANGES = re.compile(r"^feature_infos=(.*)$", re.MULTILINE)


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

    def listed(self, field: str, rounds: int) -> list[Array]:
        """The numbers that the model's file has under this name, for each tree of these rounds."""
        text = self.booster.model_to_string(num_iteration=rounds)
        return [np.array(line.split(), float) for line in re.findall(f"\n{field}=(.*)", text)]

    def leaf_counts(self, X: Any, n_trees: int) -> list[tuple[Array, Array]]:
        """For each of the first trees: the rows that grew each leaf, and those of `X` in it."""
        rounds = -(-n_trees // self.booster.num_model_per_iteration())
        grown = [counts.astype(np.intp) for counts in self.listed("leaf_count", rounds)]
        reached = self.booster.predict(self.select(X), pred_leaf=True, num_iteration=rounds)
        return [
            (counts, np.bincount(leaves, minlength=len(counts)))
            for counts, leaves in zip(grown, reached.reshape(len(reached), -1).T, strict=False)
            if len(counts) > 1
        ]

    def _respell(self, name: str) -> str:
        return name.replace(" ", "_")

    def intakes(self, width: int, values: Values) -> list[Intake]:
        """The model lists its columns' categories in order, but not which columns those are."""
        intakes, lists = [NUMBER] * width, self.booster.pandas_categorical or []
        if lists:
            ranges = _RANGES.findall(self.booster.model_to_string(num_iteration=1))[0].split()
            fits = np.array([_fits(r, values(at), lists) for at, r in enumerate(ranges)]).T
            first = _best_places(fits)
            last = [width - 1 - at for at in _best_places(fits[::-1, ::-1])][::-1]
            for known, at, other in zip(lists, first, last, strict=True):
                if at != other and known != list(range(len(known))):
                    names = " or ".join(quoted(str(values(i).name)) for i in (at, other))
                    raise InputError(
                        f"the LightGBM model does not say whether {names} held the categories "
                        f"{known!r:.60}; give a data frame with the types of training"
                    )
                intakes[at] = Intake("category", tuple(known))
        return intakes

    def _typed(self, X: pd.DataFrame) -> Any:
        return X if self.columns is not None or self.booster.pandas_categorical else X.to_numpy()

    def _predict(self, X: Any) -> Any:
        if self.wrapper is not None:
            return self.wrapper.predict(X)
        return self.booster.predict(X) if self.classes is None else best_class(self._scores(X))

    def _scores(self, X: Any) -> Any:
        if self.classes is None:
            raise self._no_scores()
        output = self.booster.predict(X)
        return output if output.ndim == 2 else np.column_stack([1 - output, output])


def _fits(trained: str, column: pd.Series, lists: list[list[Any]]) -> list[float]:
    """How well each list suits a column that training saw as `[0:2]`, `-1:0:1:2` or `none`."""
    seen = [float(end) for end in trained.strip("[]").split(":") if end != "none"]
    are_codes = all(end.is_integer() and end >= -(trained[0] != "[") for end in seen)
    room = max(seen, default=-1) if are_codes else np.inf
    if room >= max(map(len, lists)):
        return [-np.inf] * len(lists)
    sizes = column.value_counts().head(_VALUES_COMPARED)
    keys = [likeness(value) for value in sizes.index]
    is_marked = column.dtype == "category" or any(isinstance(key, str) for key in keys)
    bonus = is_marked + 0.01 * (trained[0] not in "[n")
    found, total = [], max(1, sizes.sum())
    for known in lists:
        alike = set(map(likeness, known))
        share = sum(n for key, n in zip(keys, sizes, strict=True) if key in alike) / total
        found.append(round(1000 * (share + bonus)) if room < max(1, len(known)) else -np.inf)
    return found


def _best_places(fits: Array) -> list[int]:
    """Rising columns, one for each row, with the largest sum. Ties go to the earliest."""
    totals = [fits[0]]
    for row in fits[1:]:
        totals.append(row + np.maximum.accumulate(np.r_[-np.inf, totals[-1][:-1]]))
    places = [fits.shape[1]]
    for row in reversed(totals):
        places.append(int(row[: places[-1]].argmax()))
    return places[:0:-1]


def read(content: bytes) -> LightGBM:
    text = content.decode().replace("\r\n", "\n")
    # LightGBM's parser ends the process on a file that is cut short.
    if "\nend of parameters\n" not in text:
        raise InputError("the LightGBM file is cut short; save or copy it again")
    return LightGBM(require("lightgbm", "a LightGBM model").Booster(model_str=text))

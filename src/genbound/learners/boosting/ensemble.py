"""What every boosted model shares: its settings, the tables that it reads, and its saved form."""

import math
from dataclasses import KW_ONLY, dataclass, field
from numbers import Integral, Real
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from genbound.core.arrays import Array, Floats, Longs, Mask, Rows
from genbound.core.errors import InputError
from genbound.core.frames import as_pandas
from genbound.core.saved import (
    Known,
    Saved,
    State,
    below,
    between,
    damaged,
    list_field,
    require,
    value_field,
)
from genbound.learners import _inputs
from genbound.trees.binning import Binned, bin_table
from genbound.trees.forest import Forest
from genbound.trees.grower import Limits
from genbound.trees.threads import Team

Rules = dict[str, tuple[bool, str]]
"""For each setting, whether its value is allowed, and what would be."""

# Numbers keep their type until they are binned, so that a table of bytes is never copied whole.
_ARRAY_RULES: dict[str, Any] = {
    "dtype": [np.float64, np.float32, np.int64, np.int32, np.uint8],
    "ensure_all_finite": "allow-nan",
}
_NOT_SAVED = ("n_jobs", "estimator", "random_state")  # none of them affects our own trees
_UNLIMITED = 2**31


class _TextColumn(Saved, frozen=True):
    column: Annotated[int, below("n_features")]
    names: list[str]


class _SavedTrees(Saved, frozen=True):
    n_features: Annotated[int, between(1, _UNLIMITED - 1)]
    feature_names: list[str]
    levels: list[_TextColumn]
    forest: Forest

    def _check(self, known: Known) -> None:
        named = len(self.feature_names) in (0, self.n_features)
        require(named, "n_features", "does not match the model's columns")


@dataclass(eq=False, repr=False)
class Ensemble(BaseEstimator):
    n_estimators: int = 200
    _: KW_ONLY
    max_depth: int | None = None
    max_leaf_nodes: int | None = None
    max_bins: int | None = 255
    categorical_features: ArrayLike | None = None
    n_jobs: int | None = None

    _forest: Forest = field(init=False)
    _USUAL_DEPTH = 1

    @property
    def tree_depths_(self) -> Longs:
        """The depth of each tree."""
        return self._forest.depths()

    @property
    def leaf_counts_(self) -> Longs:
        """The number of leaves of each tree."""
        return self._forest.leaf_counts()

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_estimators_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _rules(self) -> Rules:
        threads = self.n_jobs is None or (_whole(self.n_jobs, -math.inf) and self.n_jobs != 0)
        return {
            "n_estimators": (_whole(self.n_estimators, 1), "a whole number from 1"),
            "max_depth": _limit(self.max_depth, 1),
            "max_leaf_nodes": _limit(self.max_leaf_nodes, 2),
            "max_bins": _limit(self.max_bins, 2),
            "n_jobs": (threads, "a number of threads, or None for every core"),
        }

    def _check_parameters(self) -> None:
        for name, (holds, remedy) in self._rules().items():
            if not holds:
                raise InputError(f"{name}={getattr(self, name)!r} is not allowed; give {remedy}")

    def _read_training(
        self, X: Any, y: Any, sample_weight: Any
    ) -> tuple[Array, Array, Floats, Mask]:
        """The matrix, the targets, the weights, and which columns are categorical."""
        self._check_parameters()
        for name in ("n_estimators_", "_forest", "estimators_"):
            self.__dict__.pop(name, None)  # a failed refit must not leave the old model behind
        X, y = as_pandas(X), as_pandas(y)
        self._dates = _inputs.date_positions(X)
        X = _inputs.encode_dates(X, self._dates)
        self._levels = _inputs.learn_levels(X)
        with _inputs.as_input_errors():
            X, y = validate_data(self, _inputs.encode_levels(X, self._levels), y, **_ARRAY_RULES)
        names = getattr(self, "feature_names_in_", None)
        categorical = _inputs.categorical_mask(self.categorical_features, X, names, self._levels)
        weights = _inputs.checked_weights(1 if sample_weight is None else sample_weight, len(X))
        return X, y, weights, categorical

    def _checked(self, X: Any) -> Array:
        check_is_fitted(self)
        with _inputs.as_input_errors():
            X = _inputs.encode_dates(as_pandas(X), self._dates)
            X = _inputs.encode_levels(X, self._levels)
            return validate_data(self, X, reset=False, **_ARRAY_RULES)

    def _binned(self, X: Array, rows: Rows, weights: Any, categorical: Any, team: Team) -> Binned:
        repeats = None if (weights == 1).all() else weights
        max_bins = None if self.max_bins is None else int(self.max_bins)
        return bin_table(X, rows, repeats, categorical, max_bins, team)

    @property
    def _limits(self) -> Limits:
        if self.max_leaf_nodes is None:
            return Limits(int(self.max_depth or self._USUAL_DEPTH), None)
        leaves = int(self.max_leaf_nodes)
        return Limits(min(int(self.max_depth or _UNLIMITED), leaves - 1), leaves)

    def _trees_in_words(self) -> str:
        depth, leaves = limits = self._limits
        size = f"depth {depth}" if leaves is None else f"{limits.most_leaves:,} leaves"
        return "stumps" if depth == 1 else f"trees of {size}"

    def _shared_state(self) -> State:
        check_is_fitted(self)
        names = self.get_params(deep=False).keys() - _NOT_SAVED
        parameters = {name: np.asarray(getattr(self, name)).tolist() for name in sorted(names)}
        columns = list(getattr(self, "feature_names_in_", []))
        levels = [_TextColumn(*entry) for entry in self._levels.items()]
        trees = _SavedTrees(self.n_features_in_, columns, levels, self._forest)
        dates = {"dates": self._dates} if self._dates else {}
        return {"parameters": parameters, **trees.to_state(), **dates}

    @classmethod
    def _from_shared_state(cls, state: State, n_outputs: int) -> Self:
        try:
            model = cls(**value_field(state, "parameters", dict))
            model._check_parameters()
        except (TypeError, OverflowError, InputError):
            raise damaged("parameters", "is missing or holds a wrong setting") from None
        saved = _SavedTrees.from_state(state, n_classes=n_outputs)
        if saved.feature_names:
            model.feature_names_in_ = np.array(saved.feature_names, object)
        model._dates = list_field(state, "dates", int) if "dates" in state else []
        model._levels = {level.column: level.names for level in saved.levels}
        model.n_features_in_, model._forest = saved.n_features, saved.forest
        model.n_estimators_ = saved.forest.n_trees
        return model


def is_between(value: Any, low: float, high: float) -> bool:
    """Whether it is a number strictly between the two."""
    return isinstance(value, Real) and low < float(value) < high


def _limit(value: Any, least: int) -> tuple[bool, str]:
    return value is None or _whole(value, least), f"a whole number from {least}, or None"


def _whole(value: Any, least: float) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least

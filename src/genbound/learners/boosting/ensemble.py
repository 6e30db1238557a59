"""What every boosted model shares: settings, reading tables, adding up votes, the saved form."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, field
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from genbound.core.arrays import Array, Floats, Longs, Mask, Rows, row_chunks
from genbound.core.errors import InputError, check_count
from genbound.core.frames import as_pandas
from genbound.core.parallel import check_jobs
from genbound.core.saved import OPTIONAL, Saved, State, below, between, damaged, value_field
from genbound.learners import _inputs
from genbound.trees.binning import Binned, bin_table
from genbound.trees.forest import Forest
from genbound.trees.grower import Limits
from genbound.trees.threads import Team

# Numbers keep their type until they are binned, so that a table of bytes is never copied whole.
_ARRAY_RULES: dict[str, Any] = {
    "dtype": [np.float64, np.float32, np.int64, np.int32, np.uint8],
    "ensure_all_finite": "allow-nan",
}
_NOT_SAVED = ("n_jobs", "estimator", "random_state")  # none of them affects our own trees
_UNLIMITED = 2**31
_SCORES_AT_ONCE = 1 << 22


class _TextColumn(Saved, frozen=True):
    column: Annotated[int, below("n_features")]
    names: list[str]


class _SavedTrees(Saved, frozen=True):
    n_features: Annotated[int, between(1, _UNLIMITED - 1)]
    feature_names: list[str]
    levels: list[_TextColumn]
    dates: Annotated[list[int], OPTIONAL, below("n_features")]
    forest: Forest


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
    _start: Floats = field(init=False)  # the scores before any vote
    _USUAL_DEPTH = 1

    @property
    def tree_depths_(self) -> Longs:
        """The depth of each tree."""
        return self._forest.depths()

    @property
    def leaf_counts_(self) -> Longs:
        """The number of leaves of each tree."""
        return self._forest.leaf_counts()

    def describe(self) -> str:
        """The fitted model in a few words."""
        depth, leaves = limits = self._limits
        size = f"depth {depth}" if leaves is None else f"{limits.most_leaves:,} leaves"
        kind = "stumps" if depth == 1 else f"trees of {size}"
        if (weak := getattr(self, "estimator", None)) is not None:
            kind = type(weak).__name__
        return f"{self._name} on {kind}, {self.n_estimators_:,} in all"

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_estimators_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    @property
    def _name(self) -> str:
        raise NotImplementedError

    def _check_parameters(self) -> None:
        check_count("n_estimators", self.n_estimators)
        for name, least in {"max_depth": 1, "max_leaf_nodes": 2, "max_bins": 2}.items():
            if (limit := getattr(self, name)) is not None:
                check_count(name, limit, least)
        check_jobs(self.n_jobs)

    def _read_training(self, X: Any, y: Any, weights: Any) -> tuple[Array, Array, Floats, Mask]:
        """The matrix, the targets, the weights, and which columns are categorical."""
        self._check_parameters()
        for name in ("n_estimators_", "_forest", "estimators_"):
            self.__dict__.pop(name, None)  # a failed refit must not leave the old model behind
        self._dates, self._levels = _inputs.dates_and_levels(X := as_pandas(X))
        X = _inputs.encoded(X, self._dates, self._levels)
        with _inputs.as_input_errors():
            X, y = validate_data(self, X, as_pandas(y), **_ARRAY_RULES)
        names = getattr(self, "feature_names_in_", None)
        categorical = _inputs.categorical_mask(self.categorical_features, X, names)
        categorical[list(self._levels)] = True
        return X, y, _inputs.checked_weights(weights, len(X)), categorical

    def _checked(self, X: Any) -> Array:
        check_is_fitted(self)
        with _inputs.as_input_errors():
            X = _inputs.encoded(as_pandas(X), self._dates, self._levels)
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

    def _add_votes(self, X: Array, rounds: range, scores: Floats, team: Team) -> None:
        self._forest.add_scores(X, rounds, scores, team)

    def _scores(self, X: Array, rounds: int | None = None) -> Iterator[Floats]:
        """The scores of successive rows, in parts that stay small with many classes."""
        with Team.for_jobs(self.n_jobs) as team:
            for rows in row_chunks(len(X), _SCORES_AT_ONCE // len(self._start)):
                scores = np.tile(self._start, (len(X[rows]), 1))
                self._add_votes(X[rows], range(rounds or self.n_estimators_), scores, team)
                yield scores

    def _staged_scores(self, X: Any) -> Iterator[Floats]:
        X = self._checked(X)
        if hasattr(self, "_forest"):
            X = np.require(X, np.float64, ["C", "W"])
        scores = np.tile(self._start, (len(X), 1))
        for index in range(self.n_estimators_):
            self._add_votes(X, range(index, index + 1), scores, Team(1))
            yield scores

    def _shared_state(self) -> State:
        check_is_fitted(self)
        names = self.get_params(deep=False).keys() - _NOT_SAVED
        parameters = {name: np.asarray(getattr(self, name)).tolist() for name in sorted(names)}
        columns = list(getattr(self, "feature_names_in_", []))
        levels = [_TextColumn(*entry) for entry in self._levels.items()]
        trees = _SavedTrees(self.n_features_in_, columns, levels, self._dates, self._forest)
        return {"parameters": parameters, **trees.to_state()}

    @classmethod
    def _from_shared_state(cls, state: State, start: Floats) -> Self:
        try:
            model = cls(**value_field(state, "parameters", dict))
            model._check_parameters()
        except (TypeError, OverflowError, InputError):
            raise damaged("parameters", "is missing or holds a wrong setting") from None
        saved = _SavedTrees.from_state(state, n_classes=len(start))
        if names := saved.feature_names:
            if len(names) != saved.n_features:
                raise damaged("n_features", "does not match the columns")
            model.feature_names_in_ = np.array(names, object)
        model._dates, model._levels = saved.dates, {one.column: one.names for one in saved.levels}
        model.n_features_in_, model._forest = saved.n_features, saved.forest
        model.n_estimators_, model._start = saved.forest.n_trees, start
        return model

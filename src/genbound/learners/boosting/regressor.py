"""Gradient boosting for regression, on the same tree grower as the classifiers.

Each row enters the grower twice, once in each of two classes, with the weights 1 − g and 1 + g for
its gradient g. A leaf's Gini impurity is then a constant minus its size times its squared mean
gradient, so the grower's splits are those of least squares.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from genbound.core.arrays import Floats, Longs
from genbound.core.errors import InputError, check_positive, check_setting
from genbound.core.progress import report_progress
from genbound.core.saved import State, require, value_field
from genbound.learners import _inputs
from genbound.learners.boosting.ensemble import Ensemble
from genbound.trees.forest import Forest, Tree
from genbound.trees.grower import Grower
from genbound.trees.threads import Team
from genbound.trees.workspace import GINI, TIE

_LOSSES = ("squared_error", "absolute_error")
_LARGEST_TARGET = 1e90


@dataclass(eq=False, repr=False, kw_only=True)
class BoostedRegressor(RegressorMixin, Ensemble):
    """Gradient-boosted regression trees, with gaps and categories.

    The other arguments are those of `AdaBoostClassifier`.

    Args:
        n_estimators: the most rounds. The fit ends sooner if no residual is left.
        loss: "squared_error" estimates the mean, and "absolute_error" the median.
        learning_rate: multiplies every tree; at most 1.
        max_depth: of a tree. None means 3, unless `max_leaf_nodes` is given.

    Examples:
        >>> genbound.BoostedRegressor().fit([[0], [1], [2]], [1, 4, 9]).predict([[1]]).round(3)
        array([4.])
    """

    loss: str = "squared_error"
    learning_rate: float = 0.1
    _name, _USUAL_DEPTH = "boosted regression", 3

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Boost. A whole-number weight acts as that many copies of its row."""
        X, y, weights, categorical = self._read_training(X, y, sample_weight)
        rows = np.flatnonzero(weights)
        targets, weights = numeric_targets(y)[rows], weights[rows]
        with Team.for_jobs(self.n_jobs) as team:
            table = self._binned(X, rows, weights, categorical, team)
            twice = table._replace(codes=np.concatenate([table.codes] * 2, axis=1))
            grower = Grower(twice, np.repeat([0, 1], len(rows)), self._limits, GINI, team)
            weights = weights / weights.max()
            self._start = self._centres(targets, weights, np.zeros(len(rows), np.int64))
            self._forest = Forest.of(list(self._trees(grower, targets - self._start, weights)))
        self.n_estimators_ = self._forest.n_trees
        return self

    def predict(self, X: Any) -> Floats:
        return np.concatenate(list(self._scores(self._checked(X))))[:, 0]

    def staged_predict(self, X: Any) -> Iterator[Floats]:
        """`predict` after each round."""
        return (sums[:, 0].copy() for sums in self._staged_scores(X))

    def to_state(self) -> State:
        """The fitted model as JSON values and numeric arrays."""
        return self._shared_state() | {"start": float(self._start[0])}

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Rebuild a model from `to_state`'s result. Raises `InputError` if that is damaged."""
        require(np.isfinite(start := value_field(state, "start", float)), "start", "is not finite")
        return cls._from_shared_state(state, np.array([start]))

    def _trees(self, grower: Grower, residuals: Floats, weights: Floats) -> Iterator[Tree]:
        negligible = np.abs(residuals).max() * 1e-13
        for done in range(self.n_estimators):
            report_progress("boosting", done, self.n_estimators)
            slopes = residuals * (np.abs(residuals) > negligible)
            if done and not slopes.any():
                break
            if self.loss == "absolute_error":
                slopes = np.sign(slopes)
            pull = weights * (slopes / (np.abs(slopes).max() or 1.0))
            tree, leaf_of = grower.fit_tree(np.append(weights - pull, weights + pull))
            leaf_of = leaf_of[: len(weights)]
            steps = self.learning_rate * self._centres(residuals, weights, leaf_of)
            tree.votes["label"], tree.votes["weight"] = 0, steps
            residuals = residuals - steps[leaf_of]
            yield tree
        report_progress("boosting", self.n_estimators, self.n_estimators)

    def _centres(self, values: Floats, weights: Floats, groups: Longs) -> Floats:
        """The constant that minimises the loss in each group."""
        sizes = np.bincount(groups, weights)
        if self.loss == "squared_error":
            return np.bincount(groups, weights * values) / sizes
        order = np.argsort(values)
        order = order[np.argsort(groups[order], kind="stable")]
        # Each group's shares add up to 1, so group g is half passed at g + ½.
        passed = np.cumsum((weights / sizes[groups])[order])
        halves = np.arange(len(sizes)) + 0.5
        below, above = (order[np.searchsorted(passed, halves + side)] for side in (-TIE, TIE))
        return values[below] / 2 + values[above] / 2

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_setting("loss", self.loss, self.loss in _LOSSES, " or ".join(map(repr, _LOSSES)))
        rate = check_positive("learning_rate", self.learning_rate)
        check_setting("learning_rate", rate, rate <= 1, "above 0, up to 1")


def numeric_targets(y: Any) -> Floats:
    with _inputs.as_input_errors():
        targets = np.asarray(y, np.float64)
    if not (np.abs(targets) <= _LARGEST_TARGET).all():
        raise InputError("y has gaps, or values beyond 1e90; give every row a finite number")
    return targets

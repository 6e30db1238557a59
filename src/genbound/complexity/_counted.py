"""Classes whose best fit is too hard to find, so that only their labelings are counted."""

import copy
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import linprog
from sklearn.tree import DecisionTreeClassifier

from genbound import bounds
from genbound.complexity._base import HypothesisClass, Member, Restriction, Signs
from genbound.complexity._inputs import as_points, as_signs, as_vector
from genbound.core.arrays import Array, Floats, Labels
from genbound.core.errors import InputError, check_count, check_finite

# The linear program finds a separator whenever there is one, but slows sharply with the table.
_MAX_PROGRAM_CELLS = 50_000


class _Counted(HypothesisClass):
    _symmetric = True
    exact = False

    def _on(self, X: Any) -> Restriction:
        return counted_restriction(self, X, len(as_points(X)))


def counted_restriction(hypotheses: HypothesisClass, X: Any, n_rows: int) -> Restriction:
    log_growth = hypotheses._log_growth(X, n_rows)
    ceiling = min(1.0, float(bounds.rademacher_growth(n_rows, log_growth=log_growth)))
    return Restriction(lambda signs: np.full(signs.shape[1], ceiling), np.ones(n_rows), ceiling)


@dataclass(frozen=True)
class Halfspaces(_Counted):
    """`+1` where `weights·x + intercept > 0`, and `−1` elsewhere.

    Examples:
        >>> certificate = cx.certify(cx.Halfspaces().member(weights=[1, 0], intercept=0), X, y)
    """

    def member(self, weights: Any, intercept: float = 0.0) -> Member:
        vector, intercept = as_vector("weights", weights), check_finite("intercept", intercept)
        return Member(self, "a halfspace", partial(_side, vector, intercept))

    def _log_growth(self, X: Any, m: int, n_labels: int = 2) -> float:
        return float(bounds.log_growth_halfspaces(n=m, features=as_points(X).shape[1]))

    def _fit_signs(self, X: Any, signs: Signs) -> Member:
        points = as_points(X)
        centre, scale = points.mean(axis=0), _scales(points)
        signed = signs[:, None] * standardised_with_ones(points)
        direction = _squared_hinge_fit(signed)
        if 0 < np.mean(signed @ direction <= 0) < 0.05 and signed.size <= _MAX_PROGRAM_CELLS:
            with suppress(InputError):
                exact = separator(signed)
                direction = direction if exact is None else exact
        weights = direction[:-1] / scale
        return self.member(weights, direction[-1] - weights @ centre)


def _side(weights: Floats, intercept: float, X: Any) -> Array:
    return np.where(as_points(X, columns=len(weights)) @ weights + intercept > 0, 1, -1)


def _scales(points: Floats) -> Floats:
    spread = points.std(axis=0)
    return np.where(spread > 0, spread, 1.0)


def standardised_with_ones(points: Floats) -> Floats:
    """Coordinates in which halfspaces pass through 0. They label the points as before."""
    return np.column_stack([(points - points.mean(axis=0)) / _scales(points), np.ones(len(points))])


def separator(signed: Floats) -> Floats | None:
    """A direction with a positive product with every row, if there is one."""
    solved = linprog(
        np.zeros(signed.shape[1]),
        A_ub=sparse.csr_array(-signed),
        b_ub=-np.ones(len(signed)),
        bounds=(None, None),
    )
    if solved.status not in (0, 2):
        raise InputError("the points are too nearly collinear to separate reliably; round them")
    return solved.x if solved.status == 0 else None


def _squared_hinge_fit(signed: Floats) -> Floats:
    """Newton steps on the rows inside the margin, keeping the step with the fewest errors."""
    inside = np.ones(len(signed), bool)
    ridge = 1e-3 * np.eye(signed.shape[1])
    steps = []
    for _ in range(30):
        rows = signed[inside]
        direction = np.linalg.solve(rows.T @ rows + ridge, rows.sum(axis=0))
        margins = signed @ direction
        steps.append((np.sum(margins <= 0), direction))
        if np.array_equal(margins < 1, inside):
            break
        inside = margins < 1
    return min(reversed(steps), key=lambda step: step[0])[1]


@dataclass(frozen=True)
class Trees(_Counted):
    """Decision trees of at most `leaves` leaves, each split one feature against a threshold.

    They alone take more than two labels.

    Examples:
        >>> model = cx.ERMClassifier(cx.Trees(leaves=4)).fit(X, y)
    """

    leaves: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "leaves", check_count("leaves", self.leaves, 2))

    def member(self, tree: DecisionTreeClassifier) -> Member:
        """A copy of a fitted scikit-learn tree."""
        fitted = isinstance(tree, DecisionTreeClassifier) and hasattr(tree, "tree_")
        if not fitted or tree.n_outputs_ != 1 or len(tree.classes_) < 2:
            raise InputError("pass a DecisionTreeClassifier fitted to one column of 2+ classes")
        if tree.get_n_leaves() > self.leaves:
            raise InputError(f"the tree has {tree.get_n_leaves():,} leaves, too many for {self}")
        return self._member(tree, np.arange(len(tree.classes_)), tree.classes_.copy())

    def _member(self, tree: Any, codes: Labels, labels: Array) -> Member:
        answers = codes[tree.tree_.value[:, 0].argmax(axis=1)]
        answers = answers if len(labels) > 2 else as_signs(answers)
        function = partial(_leaf_answers, copy.deepcopy(tree.tree_), answers)
        return Member(self, f"a tree of {tree.get_n_leaves():,} leaves", function, labels)

    def _log_growth(self, X: Any, m: int, n_labels: int = 2) -> float:
        features = as_points(X).shape[1]
        return float(bounds.log_growth_trees(m, features, leaves=self.leaves, classes=n_labels))

    def _fit(self, X: Any, codes: Labels, n_labels: int) -> Member:
        tree = DecisionTreeClassifier(max_leaf_nodes=self.leaves, random_state=0)
        tree.fit(as_points(X), codes)
        return self._member(tree, tree.classes_, np.arange(n_labels))


def _leaf_answers(tree: Any, answers: Array, X: Any) -> Array:
    # Rounding to float32 keeps the order of values, so each split is still a threshold.
    return answers[tree.apply(as_points(X, columns=tree.n_features).astype(np.float32))]

"""The classes of models that the margin theorems cover. Neither depends on the rows."""

import math
from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn import preprocessing
from sklearn.utils import check_array
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from genbound import bounds
from genbound.core.arrays import Floats
from genbound.trees.forest import LEAF, Forest

CATEGORIES = "its trees split on categories that were read from the rows"


@dataclass(frozen=True)
class TreeVoters:
    """Trees with one vote each. The class is every tree with so many leaves, used or not."""

    forest: Callable[[], Forest]
    weights: Floats
    """Of the forest's first trees, which are the voters."""
    leaves: int
    n_features: int
    n_classes: int
    threshold_bits: int
    """The width of the numbers that a split compares."""

    def in_words(self, grid: int | None) -> str:
        trees = "stump" if self.leaves == 2 else f"tree of up to {self.leaves:,} leaves"
        cuts = f"any {self.threshold_bits}-bit threshold"
        if grid is not None:
            cuts = f"cuts between {grid:,} bins that, as you declared, were fixed beforehand"
        return f"{trees} on the {self.n_features:,} columns, with {cuts}"

    def log_size(self, grid: int | None) -> float:
        """A column has a threshold for each number that the machine holds, or for each bin."""
        cuts = 2.0**self.threshold_bits if grid is None else grid + 1.0
        # Each further leaf more than doubles the count, so all smaller trees fit in a factor 2.
        return self.log_growth(1) + (self.leaves - 1) * math.log(cuts / 2) + math.log(2)

    def log_growth(self, n_points: int) -> float:
        # Gaps may go either way, which doubles the splits.
        features, classes = 2 * self.n_features, max(2, self.n_classes)
        return float(bounds.log_growth_trees(n_points, features, self.leaves, classes))

    def merged_weights(self, grid: int | None) -> Floats:
        """The share of the weight on each distinct member."""
        forest = self.forest()

        def spelled(root: int, place: int = 0) -> Hashable:
            """Equal for two trees exactly when they are one member of the class."""
            if forest.feature[node := root + place] == LEAF:
                return forest.vote_class[forest.vote_start[node]]
            cut = float(forest.threshold[node])
            if grid is not None:
                cut = math.floor(min(max(cut, -1), grid - 1))
            below, above = (spelled(root, forest.left[node] + side) for side in (0, 1))
            return int(forest.feature[node]), cut, bool(forest.missing_left[node]), below, above

        totals: Counter[Hashable] = Counter()
        for tree in np.flatnonzero(self.weights > 0):
            totals[spelled(forest.tree_start[tree])] += self.weights[tree]
        merged = np.array(list(totals.values()))
        return merged / merged.sum()


@dataclass(frozen=True)
class Halfspace:
    """The second of two classes where `weights·x + intercept > 0`, on the user's own columns."""

    weights: Floats
    intercept: float
    select: Callable[[Any], Any] = lambda X: X
    """Puts the columns in the order of the weights."""

    def cosines(self, X: Any) -> Floats:
        length = float(np.hypot(np.linalg.norm(self.weights), self.intercept)) or 1.0
        return per_length(self.select(X), self.weights[None], self.intercept)[0][:, 0] / length

    def selecting(self, first: Callable[[Any], Any]) -> "Halfspace":
        return replace(self, select=lambda X: self.select(first(X)))


Parts = TreeVoters | Halfspace | str
"""What the theorems need of a model or, if none covers it, the reason."""


def unless_split_on(parts: Parts, coded: ArrayLike) -> Parts:
    """No class is fixed if it asks about the columns `coded`, whose codes came from the rows."""
    if not isinstance(parts, TreeVoters) or not np.size(coded):
        return parts
    forest = parts.forest()
    asks = np.isin(forest.feature[: forest.tree_start[len(parts.weights)]], coded).any()
    return CATEGORIES if asks else parts


def before_step(parts: Parts, step: Any) -> Parts:
    """The same classifier on the input of a pipeline's step, if that only shifts and stretches.

    The linear bound holds for all weights at once, so such a step may have been fitted on the rows.
    """
    if isinstance(parts, str):
        return parts
    if isinstance(parts, TreeVoters) or (affine := _slope_and_shift(step)) is None:
        return (
            f"the {type(step).__name__} in its pipeline may have been fitted on these rows; if no "
            "earlier step was, pass their output and the last step"
        )
    weights, (slope, shift) = parts.weights, affine
    return Halfspace(weights * slope, parts.intercept + float(np.sum(weights * shift)))


def per_length(X: Any, slopes: Floats, intercepts: Any) -> tuple[Floats, Floats]:
    """Linear scores over the rows' lengths, and those. With an intercept, a row gains a 1."""
    matrix = check_array(X, accept_sparse="csr", dtype=np.float64)
    lengths = np.sqrt(row_norms(matrix, squared=True) + np.any(intercepts))[:, None]
    lengths[lengths == 0] = 1
    return (safe_sparse_dot(matrix, slopes.T) + intercepts) / lengths, lengths


def _slope_and_shift(step: Any) -> tuple[Any, Any] | None:
    if getattr(step, "clip", False):
        return None
    if (kind := type(step)) is preprocessing.MinMaxScaler:
        return step.scale_, step.min_
    if kind is preprocessing.StandardScaler:
        centre = step.mean_ if step.with_mean else None
    elif kind in (preprocessing.RobustScaler, preprocessing.MaxAbsScaler):
        centre = getattr(step, "center_", None)
    else:
        return None
    slope = 1.0 if step.scale_ is None else 1 / step.scale_.astype(np.float64)
    return slope, 0.0 if centre is None else -centre * slope

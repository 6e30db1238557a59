"""Trees that cast one vote each, as members of a class that does not depend on the rows."""

import math
from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from genbound import bounds
from genbound.core.arrays import Floats
from genbound.trees.forest import LEAF, Forest

CATEGORIES = "its trees split on categories that were read from the rows"


@dataclass(frozen=True)
class TreeVoters:
    """The class is every tree with so many leaves, whichever of them the model uses."""

    forest: Callable[[], Forest]
    weights: Floats
    """Of the forest's first trees, which are the voters."""
    leaves: int
    n_features: int
    n_classes: int
    threshold_bits: int
    """The width of the numbers that a split compares."""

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
        totals: Counter[Hashable] = Counter()
        for tree in np.flatnonzero(self.weights > 0):
            totals[_spelled(forest, grid, forest.tree_start[tree])] += self.weights[tree]
        merged = np.array(list(totals.values()))
        return merged / merged.sum()


def _spelled(forest: Forest, grid: int | None, root: int, place: int = 0) -> Hashable:
    """Equal for two trees exactly when they are one member of the class."""
    if forest.feature[node := root + place] == LEAF:
        return forest.vote_class[forest.vote_start[node]]
    cut = float(forest.threshold[node])
    if grid is not None:
        cut = math.floor(min(max(cut, -1), grid - 1))
    below, above = (_spelled(forest, grid, root, forest.left[node] + side) for side in (0, 1))
    return int(forest.feature[node]), cut, bool(forest.missing_left[node]), below, above


def unless_split_on(voters: TreeVoters | str, coded: ArrayLike) -> TreeVoters | str:
    """No class is fixed if it asks about the columns `coded`, whose codes came from the rows."""
    if isinstance(voters, str) or not np.size(coded):
        return voters
    forest = voters.forest()
    asks = np.isin(forest.feature[: forest.tree_start[len(voters.weights)]], coded).any()
    return CATEGORIES if asks else voters

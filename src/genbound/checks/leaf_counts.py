"""What the rows in a tree's leaves say about whether they are its training rows."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtr

Counts = tuple[NDArray[np.intp], NDArray[np.intp]]
"""For each leaf of a tree: the rows that grew it, and the certifying rows that reach it."""

_TELLING_COUNTS = 16
_CHANCE = 1e-6


def are_the_same(trees: Sequence[Counts]) -> bool:
    """Whether every leaf gets its own count back, in so many ways that chance cannot explain it."""
    different = {count for grown, _ in trees for count in grown.tolist()}
    return len(different) >= _TELLING_COUNTS and all(np.array_equal(*tree) for tree in trees)


def are_too_alike(trees: Sequence[Counts]) -> bool:
    """Whether some tree's two samples agree better than independent ones do, as if sharing rows."""
    return any(_chance_of_agreeing(*tree) < _CHANCE / len(trees) for tree in trees)


def _chance_of_agreeing(grown: NDArray[np.intp], found: NDArray[np.intp]) -> float:
    """The lower tail of the chi-square test of homogeneity."""
    both = (grown + found)[used := grown + found > 0]
    share = found.sum() / both.sum()
    if len(both) < 2 or not 0 < share < 1:
        return 1.0
    # Counts are whole, so a gap of 0 stands for any gap up to a half.
    gaps = np.abs(found[used] - share * both) + 0.5
    return float(chdtr(len(both) - 1, np.sum(gaps**2 / (both * share * (1 - share)))))

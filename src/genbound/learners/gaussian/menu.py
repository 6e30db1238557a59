"""The fixed menu of feature maps and priors, and the price of choosing from it.

An option of price p has prior weight 1/p, so the reciprocals along each axis add up to at most 1.
A bound pays the logarithm of the product of its options' prices.
"""

import math
from itertools import pairwise
from typing import Any

from genbound.core.saved import Known, Saved, require

WARPS = {"plain": 4, "soft": 2, "rank": 4}
WHITENINGS = {0.0: 2, 1.0: 4, 5.0: 4}
PENALTIES = {3.0: 4, 0.5: 3, 0.1: 4, 0.02: 12, 0.004: 12}
BANDWIDTHS = {0.25: 6, 0.45: 3, 0.8: 4, 1.4: 6, 2.5: 12}
SHAPES = {"radial": 2, "additive": 2}
_SUBSET_SIZES = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64)


def axes_of(is_linear: bool) -> dict[str, dict[Any, int]]:
    """The fields of `Recipe` other than `columns`, each with its options and their prices."""
    return {
        "shape": {"linear": 1} if is_linear else SHAPES,
        "bandwidth": {0.0: 1} if is_linear else BANDWIDTHS,
        "penalty": PENALTIES,
        "warp": WARPS,
        "whitening": WHITENINGS,
    }


def subset_sizes(width: int) -> list[int]:
    return [size for size in _SUBSET_SIZES if size < width]


class Recipe(Saved, frozen=True):
    """With the fixing rows and the seed, this determines the features and the prior."""

    shape: str
    bandwidth: float
    """The typical frequency of the Fourier features: larger is more wiggly."""
    columns: tuple[int, ...]
    """Columns of the design, in increasing order."""
    penalty: float = 0.5
    """On the logistic regression that centres the prior: smaller trusts the fixing rows more."""
    warp: str = "soft"
    whitening: float = 0.0

    def price(self, width: int) -> int:
        """The reciprocal of this recipe's prior weight, for a design of this width."""
        size, sizes = len(self.columns), subset_sizes(width)
        subset = 2 * len(sizes) * math.comb(width, size) if size < width else 1 + bool(sizes)
        axes = axes_of(self.shape == "linear")
        return subset * math.prod(prices[getattr(self, name)] for name, prices in axes.items())

    def _check(self, known: Known) -> None:
        for name, prices in axes_of(known.is_linear).items():
            require(getattr(self, name) in prices, name, "is not on the menu")
        width = known.design.width
        in_order = all(left < right for left, right in pairwise([-1, *self.columns, width]))
        offered = len(self.columns) in [*subset_sizes(width), width]
        require(in_order and offered, "columns", "is not on the menu")

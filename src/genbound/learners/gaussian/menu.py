"""The fixed menu of feature maps and priors, and the price of choosing from it.

A recipe's map and prior come from the fixing rows and the seed alone. An option of price p has
prior weight 1/p, so the reciprocals along each axis add up to at most 1. A bound pays the logarithm
of the product of its options' prices.
"""

import math
from itertools import pairwise
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from msgspec.structs import replace
from numpy.typing import DTypeLike
from scipy.special import softmax

from genbound.core.arrays import Array, Floats
from genbound.core.saved import Known, Saved, positive, require
from genbound.learners.design import Design
from genbound.learners.few_rows import blank_if_few, blurred, in_common_class
from genbound.learners.gaussian.normal import Normal, class_codes, principal_axes, stream
from genbound.learners.self_certifying import BoundRows

WARPS = {"plain": 4, "soft": 2, "rank": 4}
WHITENINGS = {0.0: 2, 1.0: 4, 5.0: 4}
PENALTIES = {3.0: 4, 0.5: 3, 0.1: 4, 0.02: 12, 0.004: 12}
BANDWIDTHS = {0.25: 6, 0.45: 3, 0.8: 4, 1.4: 6, 2.5: 12}
SHAPES = {"radial": 2, "additive": 2}
_SUBSET_SIZES = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64)

_MOST_FIXING_ROWS = 2000
_MOST_FIXING_CELLS = 10_000_000
_KNOTS = 65
_CONSTANT_FEATURE = 0.5
_LOGISTIC_STEPS = 60
_PRIOR_NOISE = 2.0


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


class Fixed(NamedTuple):
    """All that a feature map or a prior may know."""

    design: Design
    cells: Array
    """The fixing rows, through `design`."""
    y: Array
    n_classes: int
    seed: int
    discreet: bool
    """Whether to take no statistic of one or two rows."""

    @classmethod
    def of(cls, rows: BoundRows, seed: int, discreet: bool) -> Self:
        most = min(_MOST_FIXING_ROWS, max(20, _MOST_FIXING_CELLS // max(1, rows.X.shape[1])))
        X, y = rows.fixing_X[:most], rows.fixing_y[:most]
        X = blank_if_few(X) if discreet else X
        design = Design.fit(X, rows.categorical)
        return cls(design, design.transform(X), y, rows.n_classes, seed, discreet)

    def for_classes(self, values: Array) -> Array:
        """A row of `values` for each fixing row, with zeros where its class is too scarce."""
        return values * in_common_class(self.y)[:, None] if self.discreet else values


class FeatureMap(Saved, frozen=True):
    """Warp each column, mix them, take waves for a kernel, centre, and append a constant."""

    recipe: Recipe
    knots: Annotated[Floats, "n_columns n_knots"]
    """Each column's quantiles for the rank warp, and its mean for the others."""
    mixing: Annotated[Floats, "n_columns n_mixed"]
    """Has no columns if the warped columns are used as they are."""
    centre: Annotated[Floats, "n_raw"]
    scale: Annotated[float, positive]

    @classmethod
    def fit(cls, recipe: Recipe, fixed: Fixed, n_waves: int) -> Self:
        cells = fixed.cells[:, recipe.columns]
        if recipe.warp == "rank":
            positions = np.append(np.arange(_KNOTS - 1) * len(cells) // _KNOTS, len(cells) - 1)
            ordered = np.sort(cells, axis=0)
            knots = (blurred(ordered, positions) if fixed.discreet else ordered[positions]).T
        else:
            knots = cells.mean(axis=0)[:, None]
        warped = _warp(cells, recipe.warp, knots)
        mixing = np.zeros((len(knots), 0))
        if recipe.shape != "linear" or recipe.whitening:
            whitening = _whitening(warped, fixed, recipe.whitening)
            directions = _directions(recipe, n_waves, fixed.seed)
            mixing = whitening.stretch(directions) / _radius(whitening.stretch(warped.T).T)
        blank = cls(recipe, np.ascontiguousarray(knots), mixing, np.zeros(0), 1.0)
        raw = blank._raw(fixed.cells, np.float64)
        return replace(blank, centre=raw.mean(axis=0), scale=_radius(raw))

    @property
    def width(self) -> int:
        return len(self.centre) + 1

    def apply(self, cells: Array, dtype: DTypeLike = np.float64) -> Array:
        """The features of rows that went through the design."""
        features = np.full((len(cells), self.width), _CONSTANT_FEATURE, dtype)
        np.subtract(self._raw(cells, dtype), self.centre.astype(dtype), out=features[:, :-1])
        features[:, :-1] /= self.scale
        return features

    def _raw(self, cells: Array, dtype: DTypeLike) -> Array:
        warped = _warp(cells[:, self.recipe.columns].astype(dtype), self.recipe.warp, self.knots)
        mixed = warped @ self.mixing.astype(dtype) if self.mixing.shape[1] else warped
        return mixed if self.recipe.shape == "linear" else np.hstack([np.cos(mixed), np.sin(mixed)])

    def _check(self, known: Known) -> None:
        size, n_knots = len(self.recipe.columns), _KNOTS if self.recipe.warp == "rank" else 1
        require(self.knots.shape == (size, n_knots), "knots", "does not match the recipe")
        n_raw = (known.n_mixed or size) * (1 if self.recipe.shape == "linear" else 2)
        require(known.n_raw == n_raw, "centre", "does not match the recipe")


def prior_for(features: FeatureMap, fixed: Fixed) -> Normal:
    """Centred on a logistic regression of the fixing rows, and narrower where they lie.

    A set number of steps on a convex loss gives the same prior on any machine, to rounding.
    """
    rows, penalty = fixed.for_classes(features.apply(fixed.cells)), features.recipe.penalty
    values, axes = principal_axes(rows, len(rows))
    along, targets = rows @ axes, np.eye(fixed.n_classes)[fixed.y]
    weights = before = np.zeros((len(values), fixed.n_classes))
    for step in range(_LOGISTIC_STEPS):
        ahead, before = weights + (weights - before) * (step / (step + 3)), weights
        gradient = along.T @ (softmax(along @ ahead, axis=1) - targets) + penalty * ahead
        weights = ahead - gradient / (values / 2 + penalty)[:, None]
    mean = axes @ (weights @ class_codes(fixed.n_classes))
    return Normal(mean, axes, np.sqrt(_PRIOR_NOISE / (values + _PRIOR_NOISE)))


def _warp(cells: Array, warp: str, knots: Array) -> Array:
    if warp == "rank":
        ranks = np.empty(cells.shape[::-1], cells.dtype)
        for column, points in enumerate(knots):
            levels = points.searchsorted(points, "left") + points.searchsorted(points, "right")
            ranks[column] = np.interp(cells[:, column], points, levels / _KNOTS - 1)
        return ranks.T
    centred = cells - knots.T.astype(cells.dtype)
    return np.arcsinh(1.3 * centred) if warp == "soft" else centred


def _radius(rows: Array) -> float:
    """The root mean square distance from the mean, or 1 if the rows are all alike."""
    radius = math.sqrt(rows.var(axis=0).sum())
    return radius if radius > 1e-6 else 1.0


def _whitening(warped: Array, fixed: Fixed, strength: float) -> Normal:
    """A map that shrinks the directions in which the rows of one class vary."""
    size = warped.shape[1]
    if not strength or not size:
        return Normal(np.zeros(0), np.zeros((size, 0), np.float32), np.zeros(0))
    members = np.eye(fixed.n_classes)[fixed.y]
    means = members.T @ warped / np.maximum(members.sum(axis=0), 1)[:, None]
    values, axes = principal_axes(fixed.for_classes(warped - means[fixed.y]), size)
    return Normal(np.zeros(0), axes, (1 + strength * size * values / values.sum()) ** -0.5)


def _directions(recipe: Recipe, n_waves: int, seed: int) -> Array:
    """The frequencies of the waves, one column each."""
    size, random = len(recipe.columns), stream(seed, "frequencies")
    if recipe.shape == "linear":
        return np.eye(size)
    if recipe.shape == "radial" or not size:
        return recipe.bandwidth * random.standard_normal((n_waves, size)).T
    # Each wave reads one column. The heavy tail allows a few sharp bends.
    waves, frequencies = np.arange(n_waves), np.zeros((size, n_waves))
    frequencies[waves % size, waves] = random.standard_t(3, n_waves)
    return recipe.bandwidth * math.sqrt(size) * frequencies

"""Similarities between rows that depend on the fixing rows alone."""

from typing import Annotated, NamedTuple, Self

import numpy as np
from msgspec.structs import replace
from scipy.spatial.distance import cdist

from genbound.core.arrays import Floats, Labels, row_chunks
from genbound.core.saved import Saved, between
from genbound.learners.design import Design
from genbound.learners.few_rows import blank_if_few, blurred
from genbound.learners.self_certifying import BoundRows

STANDARD, WARPED, WEIGHTED = VIEWS = range(3)
SQUARES, SUMS = "sqeuclidean", "cityblock"

_MOST_FIXING_ROWS = 2000
_ROWS_FOR_DISTANCES = 200
_MOST_COORDINATES = 400
OFFSET = 0.1  # a constant term in the kernel plays the part of an intercept
_SMALLEST_UNIT = 1e-200
_ROWS_PER_CHUNK = 2048
_MODERATE = between(-1e100, 1e100)


class Setting(NamedTuple):
    view: int
    metric: str
    sharpness: float
    """The kernel falls by e to this power over a typical distance."""
    ridge: float


class Space(Saved, frozen=True):
    """Rows as points: numbers are standardised or, in the other views, have their tails drawn in.

    The weighted view also stretches the coordinates in which the classes differ.
    """

    centre: Annotated[Floats, "n_features", _MODERATE]
    unit: Annotated[Floats, "n_features", _MODERATE]
    """A column is replaced by asinh((x − centre)/unit), unless its unit is 0."""
    design: Design
    stretch: Annotated[Floats, "design.width", _MODERATE]
    """0 drops a coordinate."""
    typical: Annotated[Floats, "2", between(1e-9, 1e100)]
    """The mean distance between fixing rows, as a sum of squares and as a plain sum."""

    @classmethod
    def fit(cls, rows: BoundRows, view: int, discreet: bool = False) -> Self:
        """If `discreet`, it holds no statistic of one or two rows."""
        X, y = rows.fixing_X[:_MOST_FIXING_ROWS], rows.fixing_y[:_MOST_FIXING_ROWS]
        X = blank_if_few(X) if discreet else X
        centre, unit = np.zeros((2, X.shape[1]))
        if view != STANDARD:
            centre = _low_median(X, 0.0, discreet)
            away = np.abs(X - centre)
            unit = _low_median(np.where(away > _SMALLEST_UNIT, away, np.nan), 1.0, discreet)
            unit[rows.categorical] = 0
        X = _warp(X, centre, unit)
        design = Design.fit(X, rows.categorical)
        if view != STANDARD:
            design = replace(design, scale=np.ones_like(design.scale))
        points = design.transform(X)
        relevance = _relevance(points, y)
        stretch = np.sqrt(relevance) if view == WEIGHTED else np.ones(design.width)
        stretch[np.argsort(-relevance.round(9), kind="stable")[_MOST_COORDINATES:]] = 0
        some = points[:_ROWS_FOR_DISTANCES, stretch > 0] * stretch[stretch > 0]
        typical = np.array([cdist(some, some, metric).mean() for metric in (SQUARES, SUMS)])
        return cls(centre, unit, design, stretch, np.where(typical > 1e-9, typical, 1.0))

    def points(self, X: Floats) -> Floats:
        used = self.stretch > 0
        points = np.empty((len(X), used.sum()))
        for rows in row_chunks(len(X), _ROWS_PER_CHUNK):
            points[rows] = self.design.transform(_warp(X[rows], self.centre, self.unit))[:, used]
        points *= self.stretch[used]
        return points

    def kernel(self, setting: Setting, some: Floats, others: Floats) -> Floats:
        values = cdist(some, others, setting.metric)
        values *= -setting.sharpness / self.typical[int(setting.metric == SUMS)]
        np.exp(values, out=values)
        values += OFFSET
        return values


def _warp(X: Floats, centre: Floats, unit: Floats) -> Floats:
    if not unit.any():
        return X
    return np.where(unit > 0, np.arcsinh((X - centre) / np.where(unit > 0, unit, 1)), X)


def _low_median(X: Floats, if_empty: float, blur: bool) -> Floats:
    medians = np.full(X.shape[1], if_empty)
    for column, cells in enumerate(X.T):
        if len(values := np.sort(cells[~np.isnan(cells)])):
            middle = np.array((len(values) - 1) // 2)
            medians[column] = blurred(values, middle) if blur else values[middle]
    return medians


def _relevance(points: Floats, y: Labels) -> Floats:
    """The share of each coordinate's variance that the classes explain, shrunk towards chance."""
    _, y, sizes = np.unique(y, return_inverse=True, return_counts=True)
    centred = points - points.mean(axis=0)
    sums = np.zeros((len(sizes), points.shape[1]))
    np.add.at(sums, y, centred)
    explained = (sums**2 / sizes[:, None]).sum(axis=0) / ((centred**2).sum(axis=0) + 1e-6)
    by_chance = max(len(sizes) - 1, 1) / len(y)
    return np.maximum(explained - by_chance, 0) + by_chance / 2

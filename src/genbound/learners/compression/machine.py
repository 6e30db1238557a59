"""Kernel classifiers that hold training rows and nothing else learned from those rows.

Their kernels depend on the fixing rows alone. Their weights are never saved: they are solved for
afresh, so an opened model is the rebuilt one.
"""

import math
from functools import cached_property
from itertools import product
from typing import Annotated, ClassVar, NamedTuple, Self

import numpy as np
from msgspec.structs import replace
from scipy.linalg import cho_factor, cho_solve
from scipy.spatial.distance import cdist

from genbound.core.arrays import Array, Floats, Labels, Longs, Rows, row_chunks
from genbound.core.saved import Known, Saved, agree, below, between, require
from genbound.learners.blas import one_blas_thread
from genbound.learners.design import Design
from genbound.learners.few_rows import blank_if_few, blurred
from genbound.learners.self_certifying import BoundRows, Findings

STANDARD, WARPED, WEIGHTED = VIEWS = range(3)
SQUARES, SUMS = "sqeuclidean", "cityblock"

_MOST_FIXING_ROWS = 2000
_ROWS_FOR_DISTANCES = 200
_MOST_COORDINATES = 400
OFFSET = 0.1  # a constant term in the kernel plays the part of an intercept
_SMALLEST_UNIT = 1e-200
_ROWS_PER_CHUNK = 2048
_MODERATE = between(-1e100, 1e100)

MOST_ROWS = 5000
MOST_CLASSES = 10_000
STEPS_PER_UNIT = 1e7
"""Scores are rounded to such steps, so that a tie is a tie on every machine."""
_CELLS_PER_CHUNK = 1 << 21
# A replay depends on these two, so they never change.
_MOST_STARTING_ROWS = 512
_MOST_STARTING_CELLS = 8_000_000

Kept = Annotated[Longs, "n_kept", between(0, math.inf), lambda at, _: len({*at}) == len(at)]
"""The distinct positions, among the certifying rows, of those that a model is rebuilt from."""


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


def in_every_view(*kernels: tuple[str, float, float]) -> tuple[Setting, ...]:
    return tuple(Setting(view, *kernel) for view, kernel in product(VIEWS, kernels))


def winners(scores: Floats) -> Labels:
    return np.rint(scores * STEPS_PER_UNIT).argmax(axis=1)


def picked_in_words(kept: Rows) -> str:
    return f"trained by Pick-to-Learn on {len(kept):,} picked row{'' if len(kept) == 1 else 's'}"


def compression_evidence(predicted: Labels, rows: BoundRows, kept: Rows, bits: float) -> Findings:
    errors = int(np.count_nonzero(np.delete(predicted != rows.y, kept)))
    return {"compression": {"errors": errors, "kept": len(kept), "n": len(rows.y), "bits": bits}}


class Machine(Saved, frozen=True):
    SETTINGS: ClassVar[tuple[Setting, ...]]
    """Saved models name these by position, so the list never changes."""

    n_classes: Annotated[int, between(1, MOST_CLASSES)]
    X: Annotated[Floats, "n_rows n_features", lambda X, _: ~(np.abs(X) > 1e100)]  # gaps are NaN
    y: Annotated[Longs, "n_rows", below("n_classes")]
    space: Space
    choice: int
    kept: Kept

    @classmethod
    def of(cls, rows: BoundRows, space: Space, choice: int, kept: Rows) -> Self:
        return cls(rows.n_classes, *cls.training_rows(rows, kept), space, choice, kept)

    @staticmethod
    def training_rows(rows: BoundRows, kept: Rows) -> tuple[Floats, Labels]:
        return rows.X[kept], rows.y[kept]

    @property
    def n_features(self) -> int:
        return self.X.shape[1]

    @classmethod
    def message_bits(cls) -> float:
        return math.log2(len(cls.SETTINGS))

    @staticmethod
    def solve(gram: Floats, y: Labels, n_classes: int) -> Floats:
        """Each row's weight for each class."""
        raise NotImplementedError

    @property
    def setting(self) -> Setting:
        return self.SETTINGS[self.choice]

    @property
    def kernel_steps(self) -> int:
        """The work of one kernel value, for planning a search."""
        return int(np.count_nonzero(self.space.stretch))

    def embed(self, X: Floats) -> Array:
        """Rows as `kernel` takes them."""
        return self.space.points(X)

    @cached_property
    def points(self) -> Array:
        return self.embed(self.X)

    def kernel(self, some: Array, others: Array) -> Floats:
        return self.space.kernel(self.setting, some, others)

    def gram(self) -> Floats:
        """The kernel matrix of its rows, with the ridge added."""
        gram = self.kernel(self.points, self.points)
        gram[np.diag_indices_from(gram)] += self.setting.ridge
        return gram

    @cached_property
    def coefficients(self) -> Floats:
        return self.solve(self.gram(), self.y, self.n_classes)

    @one_blas_thread()
    def predict(self, X: Floats) -> Labels:
        labels = np.zeros(len(X), np.intp)
        step = _CELLS_PER_CHUNK // max(len(self.y), self.n_classes)
        for rows in row_chunks(len(X), step) if len(self.y) else ():
            near = self.kernel(self.embed(X[rows]), self.points)
            labels[rows] = winners(near @ self.coefficients)
        return labels

    def evidence(self, rows: BoundRows) -> Findings:
        """Empty unless it holds just the kept rows, in the space that the fixing rows give."""
        if (self.kept >= len(rows.y)).any():
            return {}
        X, y = self.training_rows(rows, self.kept)
        same_rows = np.array_equal(self.X, X, equal_nan=True) and np.array_equal(self.y, y)
        space = Space.fit(rows, self.setting.view)
        if not (same_rows and agree(self.space, space, rtol=1e-9, atol=1e-12)):
            return {}
        return compression_evidence(self.predict(rows.X), rows, self.kept, self.message_bits())

    def _check(self, known: Known) -> None:
        require(self.choice in range(len(self.SETTINGS)), "choice", "names no setting")
        require(known.n_rows <= MOST_ROWS, "X", "is too large")


class RidgeMachine(Machine, frozen=True):
    """Kernel ridge regression on each class's indicator."""

    SETTINGS = (
        *in_every_view(
            (SUMS, 2.0, 0.03),
            (SUMS, 3.0, 1.0),
            (SQUARES, 1.0, 0.05),
            (SQUARES, 3.0, 0.1),
            (SQUARES, 3.0, 1.0),
        ),
        Setting(STANDARD, SQUARES, 0.3, 0.005),
    )
    FEWEST_OF_A_CLASS: ClassVar[int] = 1
    """It learns a class once it has so many rows of it. Above 1, its space is discreet too."""

    @staticmethod
    def solve(gram: Floats, y: Labels, n_classes: int) -> Floats:
        return cho_solve(cho_factor(gram), y[:, None] == np.arange(n_classes))

    @staticmethod
    def training_rows(rows: BoundRows, kept: Rows) -> tuple[Floats, Labels]:
        """Some fixing rows, which cost the bound nothing, and then the kept rows."""
        free = max(1, min(_MOST_STARTING_ROWS, _MOST_STARTING_CELLS // len(rows.y)))
        return rows.with_fixing(kept, free)

    @classmethod
    def space_of(cls, rows: BoundRows, view: int) -> Space:
        return Space.fit(rows, view, discreet=cls.FEWEST_OF_A_CLASS > 1)

    def for_trial(self, share: float) -> Self:
        """What stands in for it on this share of the rows. The whole share gives itself."""
        return self

    def describe(self) -> str:
        return (
            f"a kernel ridge classifier {picked_in_words(self.kept)}; "
            f"the saved model contains {len(self.y):,} training rows"
        )

    def _check(self, known: Known) -> None:
        super()._check(known)
        require(known.n_kept < known.n_rows, "kept", "does not match the rows")

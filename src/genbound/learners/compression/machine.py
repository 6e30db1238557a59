"""Kernel classifiers that hold training rows and nothing else learned from those rows.

Their weights are never saved: they are solved for afresh, so an opened model is the rebuilt one.
"""

import math
from functools import cached_property
from itertools import product
from typing import Annotated, ClassVar, Self

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from genbound.core.arrays import Array, Floats, Labels, Longs, Rows, row_chunks
from genbound.core.saved import Known, Saved, agree, below, between, require
from genbound.learners.blas import one_blas_thread
from genbound.learners.compression.kernels import SQUARES, STANDARD, SUMS, VIEWS, Setting, Space
from genbound.learners.self_certifying import BoundRows, Findings

MOST_ROWS = 5000
MOST_CLASSES = 10_000
STEPS_PER_UNIT = 1e7
"""Scores are rounded to such steps, so that a tie is a tie on every machine."""
_CELLS_PER_CHUNK = 1 << 21
# A replay depends on these two, so they never change.
_MOST_STARTING_ROWS = 512
_MOST_STARTING_CELLS = 8_000_000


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
    kept: Annotated[Longs, "n_kept", between(0, math.inf)]
    """The positions, among the certifying rows, of those that it is rebuilt from."""

    @classmethod
    def of(cls, rows: BoundRows, space: Space, choice: int, kept: Rows) -> Self:
        return cls(rows.n_classes, *cls.training_rows(rows, kept), space, choice, kept)

    @staticmethod
    def space_of(rows: BoundRows, view: int) -> Space:
        return Space.fit(rows, view)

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

    def predict(self, X: Floats) -> Labels:
        labels = np.zeros(len(X), np.intp)
        step = _CELLS_PER_CHUNK // max(len(self.y), self.n_classes)
        with one_blas_thread():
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
        space = self.space_of(rows, self.setting.view)
        if not (same_rows and agree(self.space, space, rtol=1e-9, atol=1e-12)):
            return {}
        return compression_evidence(self.predict(rows.X), rows, self.kept, self.message_bits())

    def _check(self, known: Known) -> None:
        require(self.choice in range(len(self.SETTINGS)), "choice", "names no setting")
        require(known.n_rows <= MOST_ROWS, "X", "is too large")
        require(len(np.unique(self.kept)) == known.n_kept, "kept", "does not name distinct rows")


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
    """It learns a class once it has so many rows of it."""

    @staticmethod
    def solve(gram: Floats, y: Labels, n_classes: int) -> Floats:
        return cho_solve(cho_factor(gram), y[:, None] == np.arange(n_classes))

    @staticmethod
    def training_rows(rows: BoundRows, kept: Rows) -> tuple[Floats, Labels]:
        """Some fixing rows, which cost the bound nothing, and then the kept rows."""
        free = max(1, min(_MOST_STARTING_ROWS, _MOST_STARTING_CELLS // len(rows.y)))
        return rows.with_fixing(kept, free)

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

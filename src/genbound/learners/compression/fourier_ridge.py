"""Kernel ridge regression on random Fourier features, which can be saved without its rows."""

import math
from typing import Annotated, Self

import numpy as np
from msgspec.structs import replace

from genbound.core.arrays import Array, Floats, Labels, Rows, row_chunks
from genbound.core.saved import Known, agree, between, require
from genbound.learners.blas import one_blas_thread
from genbound.learners.compression import machine
from genbound.learners.compression.machine import (
    OFFSET,
    SQUARES,
    SUMS,
    RidgeMachine,
    Setting,
    Space,
)
from genbound.learners.few_rows import FEWEST_ROWS, in_common_class
from genbound.learners.fourier import CITY_BLOCK, GAUSSIAN, Waves
from genbound.learners.self_certifying import BoundRows, Findings, Model

# A replay depends on these, so they never change. The theorems need one seed for every table.
_SEED = 0
_MOST_WAVES = 4096
_MOST_PHASES = 60_000_000
_MOST_WEIGHTS = 2_000_000

_PRODUCTS_IN_A_STEP = 20
_LEAST_TRIAL_SHARE = 0.25
_CELLS_PER_CHUNK = 1 << 20


def _features(X: Floats, space: Space, setting: Setting, waves: Waves) -> Array:
    factor = setting.sharpness / space.typical[int(setting.metric == SUMS)]
    return waves.features(space.points(X) * (factor if setting.metric == SUMS else factor**0.5))


class FourierRidge(RidgeMachine, frozen=True):
    """The model in training. It holds rows, and is never saved."""

    # The features' noise calls for more ridge, and smoother kernels, than the exact ones do.
    SETTINGS = (
        *machine.in_every_view(
            (SUMS, 0.7, 0.3),
            (SUMS, 2.0, 1.5),
            (SUMS, 2.0, 0.03),
            (SQUARES, 0.3, 0.5),
            (SQUARES, 2.0, 0.7),
            (SQUARES, 1.0, 0.05),
            (SQUARES, 3.0, 0.1),
        ),
        Setting(machine.STANDARD, SQUARES, 0.3, 0.005),
    )
    FEWEST_OF_A_CLASS = FEWEST_ROWS

    waves: Waves

    @classmethod
    def of(cls, rows: BoundRows, space: Space, choice: int, kept: Rows) -> Self:
        kernel = GAUSSIAN if cls.SETTINGS[choice].metric == SQUARES else CITY_BLOCK
        room = min(_MOST_PHASES // len(rows.y), _MOST_WEIGHTS // rows.n_classes)
        waves = Waves(kernel, int(np.count_nonzero(space.stretch)), min(_MOST_WAVES, room), _SEED)
        return cls(rows.n_classes, *cls.training_rows(rows, kept), space, choice, kept, waves)

    @staticmethod
    def training_rows(rows: BoundRows, kept: Rows) -> tuple[Floats, Labels]:
        """Without scarce classes, whose weights would be little more than one row's features.

        A class that is scarce among the fixing rows is learnt from its kept rows alone.
        """
        X, y = RidgeMachine.training_rows(rows, kept)
        n_fixing = len(y) - len(kept)
        used = np.append(in_common_class(y[:n_fixing]), np.ones(len(kept), bool))
        used[used] = in_common_class(y[used])
        return X[used], y[used]

    @property
    def kernel_steps(self) -> int:
        return self.waves.width // _PRODUCTS_IN_A_STEP

    def for_trial(self, share: float) -> Self:
        """Fewer rows meet the same noise with fewer waves."""
        n_waves = math.ceil(self.waves.n_waves * max(share, _LEAST_TRIAL_SHARE))
        return replace(self, waves=replace(self.waves, n_waves=n_waves))

    def embed(self, X: Floats) -> Array:
        return _features(X, self.space, self.setting, self.waves)

    def kernel(self, some: Array, others: Array) -> Floats:
        return self.waves.similarities(some, others) + OFFSET


class FourierWeights(Model, frozen=True):
    """What a `FourierRidge` comes to: a weight for each feature and class."""

    space: Space
    choice: Annotated[int, between(0, len(FourierRidge.SETTINGS) - 1)]
    kept: machine.Kept
    waves: Waves
    weights: Annotated[Floats, "waves.width n_classes", between(-1e100, 1e100)]
    intercepts: Annotated[Floats, "n_classes", between(-1e100, 1e100)]

    @classmethod
    @one_blas_thread()
    def of(cls, ridge: FourierRidge) -> Self:
        dual, waves = ridge.coefficients, ridge.waves
        solved = ridge.points.T @ dual * waves.unit, OFFSET * dual.sum(axis=0)
        shape = ridge.n_features, ridge.n_classes
        return cls(*shape, ridge.space, ridge.choice, ridge.kept, waves, *solved)

    @one_blas_thread()
    def predict(self, X: Floats) -> Labels:
        labels, setting = np.zeros(len(X), np.intp), FourierRidge.SETTINGS[self.choice]
        for rows in row_chunks(len(X), _CELLS_PER_CHUNK // max(self.weights.shape)):
            features = _features(X[rows], self.space, setting, self.waves)
            labels[rows] = machine.winners(features @ self.weights + self.intercepts)
        return labels

    def evidence(self, rows: BoundRows) -> Findings:
        """Empty unless the fixing rows and the kept rows give these very weights."""
        if (self.kept >= len(rows.y)).any() or (rows.y[self.kept] < 0).any():
            return {}
        space = FourierRidge.space_of(rows, FourierRidge.SETTINGS[self.choice].view)
        rebuilt = self.of(FourierRidge.of(rows, space, self.choice, self.kept))
        if not agree(self, rebuilt, rtol=1e-9, atol=1e-12):
            return {}
        bits = FourierRidge.message_bits()
        return machine.compression_evidence(self.predict(rows.X), rows, self.kept, bits)

    def describe(self) -> str:
        picked = machine.picked_in_words(self.kept)
        return f"a ridge classifier on random Fourier features, {picked}"

    def _check(self, known: Known) -> None:
        fits = self.waves.n_inputs == np.count_nonzero(self.space.stretch)
        require(fits, "waves", "does not match the columns")
        require(known.n_kept <= machine.MOST_ROWS, "kept", "is too large")

"""Random Fourier features: a kernel model that needs a seed and weights, and no training row.

Points, frequencies and features are rounded to whole numbers, whose sums are exact in any order.
So a row's features are the same in any batch and on any machine.

Source: Rahimi and Recht (2007), "Random features for large-scale kernel machines".
"""

from functools import cached_property
from typing import Annotated

import numpy as np
from numpy.linalg import cholesky, inv
from numpy.typing import NDArray

from genbound.core.arrays import Array, Floats, row_chunks
from genbound.core.provenance import MAX_SEED
from genbound.core.saved import Known, Saved, between, require
from genbound.trees.deferred import deferred_kernel, suits_numpy

GAUSSIAN, LAPLACE, CITY_BLOCK = "gaussian", "laplace", "city-block"
"""Each is exp(−distance), for the squared Euclidean, Euclidean and L1 distance.

The Laplace kernel has no waves here: its peak would take far too many.
"""
MOST_WAVES = 1 << 14
MOST_FREQUENCIES = 1 << 23

WaveValues = NDArray[np.int8]

# Saved models depend on these, so they never change.
_POINT_BITS, _FREQUENCY_BITS, _PHASE_BITS = 16, 8, 10
_SHIFT = _POINT_BITS + _FREQUENCY_BITS - _PHASE_BITS
_FARTHEST = 128  # of a coordinate
_FASTEST = 2  # radians for each input, of an L1 kernel's wave
_AMPLITUDE = 127
_ANGLES = 2 * np.pi * np.arange(1 << _PHASE_BITS) / (1 << _PHASE_BITS)
_CIRCLE = np.rint(_AMPLITUDE * np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])).astype(np.int8)

_CELLS_AT_ONCE = 1 << 19


class Waves(Saved, frozen=True):
    """The dot product of two points' features, times `unit`, is close to their kernel."""

    kernel: Annotated[str, lambda kernel, _: kernel in (GAUSSIAN, CITY_BLOCK)]
    n_inputs: Annotated[int, between(0, MOST_FREQUENCIES)]
    n_waves: Annotated[int, between(1, MOST_WAVES)]
    seed: Annotated[int, between(0, MAX_SEED)]

    @property
    def width(self) -> int:
        return 2 * self.n_waves

    @property
    def unit(self) -> float:
        return 1 / (self.n_waves * _AMPLITUDE**2)

    def features(self, points: Array) -> WaveValues:
        """Each wave's cosine and sine, side by side."""
        whole = np.rint(np.clip(points, -_FARTHEST, _FARTHEST, dtype=float) * 2**_POINT_BITS)
        pairs = np.empty((len(points), self.n_waves), np.int16)
        for rows in row_chunks(len(points), max(64, _CELLS_AT_ONCE // self.n_waves)):
            phases, circle = whole[rows] @ self._frequencies, _CIRCLE.view(np.int16)[:, 0]
            if suits_numpy(5e-9 * phases.size):
                pairs[rows] = circle[(phases.astype(np.int64) >> _SHIFT) & (len(circle) - 1)]
            else:
                _look_up(phases, circle, pairs[rows])
        return pairs.view(np.int8)

    def similarities(self, some: WaveValues, others: WaveValues) -> Floats:
        sums = np.empty((len(some), len(others)))
        _dot_products(some, others, sums)
        return sums * self.unit

    @cached_property
    def _frequencies(self) -> Floats:
        """NumPy has frozen RandomState, so any version draws the same ones."""
        random, shape = np.random.RandomState(self.seed), (self.n_inputs, self.n_waves)
        if self.kernel == CITY_BLOCK:
            # Cauchy's far tail would give waves too short to learn from, which only add noise.
            radians = np.tan(random.uniform(-1, 1, shape) * np.arctan(_FASTEST * self.n_inputs))
        else:
            radians = random.standard_normal(shape)
            if 4 * self.n_inputs <= self.n_waves:  # an exact covariance removes some of the noise
                radians = inv(cholesky(radians @ radians.T / self.n_waves)) @ radians
            radians *= 2**0.5
        highest = 2**53 // (_FARTHEST * 2**_POINT_BITS * max(1, self.n_inputs))  # keeps sums exact
        return np.clip(np.rint(radians / (2 * np.pi) * 2**_FREQUENCY_BITS), -highest, highest)

    def _check(self, known: Known) -> None:
        require(self.n_inputs * self.n_waves <= MOST_FREQUENCIES, "n_waves", "is too large")


@deferred_kernel
def _dot_products(some: WaveValues, others: WaveValues, sums: Floats) -> None:
    for other in range(len(others)):
        for one in range(len(some)):
            total = np.int32(0)  # wide enough for `MOST_WAVES`, and quicker than 64 bits
            for at in range(some.shape[1]):
                total = np.int32(total + np.int32(some[one, at]) * np.int32(others[other, at]))
            sums[one, other] = total


@deferred_kernel
def _look_up(phases: Floats, circle: Array, pairs: Array) -> None:
    for row in range(len(phases)):
        for wave in range(phases.shape[1]):
            step = np.int64(phases[row, wave]) >> _SHIFT
            pairs[row, wave] = circle[np.uint64(step & ((1 << _PHASE_BITS) - 1))]

"""Random signs, drawn in seeded blocks so that the number of workers changes nothing."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from genbound.complexity._base import Signs
from genbound.complexity._inputs import check_count
from genbound.core.arrays import Array, Floats
from genbound.core.errors import InputError
from genbound.core.progress import report_progress

MAX_DRAWS = 1_000_000

# One row's signs then fill one cache line.
_DRAWS_A_BLOCK = 64
_SIGNS_A_BLOCK = 2**25
# Keeps the signs apart from rows that a user simulated with the same seed.
_STREAM = 0x5167

Measure = Callable[[Signs], Floats]


@dataclass(frozen=True)
class Draws:
    """How many sign vectors to draw, and how."""

    count: int
    seed: int
    n_jobs: int | None

    def __post_init__(self) -> None:
        object.__setattr__(self, "count", check_count("draws", self.count))

    def mean(
        self, measure: Measure, n_rows: int, *, balanced: bool = False, compiled: bool = True
    ) -> float:
        """Of `measure` over the vectors. `balanced` ones are half +1, so need even rows.

        `compiled` work shares memory between threads; the rest goes to processes draw by draw.
        """
        if (draws := self.count) > MAX_DRAWS:
            raise InputError(f"draws is {draws:,}, past the limit of {MAX_DRAWS:,}; ask for fewer")
        width = min(_DRAWS_A_BLOCK, max(1, _SIGNS_A_BLOCK // n_rows)) if compiled else 1
        starts, task = range(0, draws, width), delayed(self._block)
        run = Parallel(self.n_jobs, prefer="threads" if compiled else None, return_as="generator")
        blocks = []
        for block in run(task(measure, n_rows, at, width, balanced) for at in starts):
            blocks.append(block)
            report_progress("Fitting random labels", len(blocks), len(starts))
        return float(np.concatenate(blocks).mean())

    def _block(self, measure: Measure, n_rows: int, start: int, most: int, balanced: bool) -> Array:
        rng = np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=(_STREAM, start)))
        draws = min(most, self.count - start)
        bits: Any
        if balanced:
            halves = np.tile(np.arange(n_rows) % 2 == 0, (draws, 1))
            bits = np.ascontiguousarray(rng.permuted(halves, axis=1).T)
        else:
            packed = np.frombuffer(rng.bytes(-(-n_rows * draws // 8)), np.uint8)
            bits = np.unpackbits(packed, count=n_rows * draws).reshape(n_rows, draws)
        return measure(bits.view(np.int8) * 2 - 1)

"""Graded losses from −1 to 1 on a few levels, which lie closest together near 0."""

import numpy as np
from numpy.typing import NDArray

from genbound.core.arrays import Array
from genbound.tables.batch import Coded

_STEPS = 32
_ROOTS = np.arange(-_STEPS, _STEPS + 1) / _STEPS
_LEVELS = _ROOTS * np.abs(_ROOTS)
_N_LEVELS = len(_LEVELS)
_LEVEL_TEXTS = [str(level) for level in range(_N_LEVELS)]
_FINEST = 4 * _STEPS**2
_FINE_STEPS = np.arange(-_FINEST, _FINEST + 1) / _FINEST
_LEVEL_OF_FINEST = np.searchsorted(_LEVELS[1:], _FINE_STEPS, "right").astype(np.uint16)
_MOST_EXACT_PAIRS = 200


def _level_below(losses: Array) -> NDArray[np.uint16]:
    """The position of the last level that is at most each loss."""
    # Every level is a whole multiple of 1/_FINEST, so a table replaces the search.
    steps = losses + 1
    steps *= _FINEST
    return _LEVEL_OF_FINEST.take(steps.astype(np.int16))


def level_key(losses: Array) -> Coded:
    return Coded(_level_below(losses), _LEVEL_TEXTS)


def histogram(values: Array, counts: Array, *, exact: bool) -> tuple[Array, Array]:
    """Levels and their counts. A value is shared between the levels around it, keeping its mean.

    Without `exact`, a value is the mean of rows that lie between the same two levels. Only exact
    values can serve as levels themselves, since a mean hides spread.
    """
    values = np.clip(values, -1, 1)
    if exact and len(np.unique(values[:1000])) <= _STEPS:
        distinct, positions = np.unique(values, return_inverse=True)
        if len(distinct) <= _STEPS:
            return distinct, np.bincount(positions, counts)
    shared = sum(np.bincount(at, part, _N_LEVELS) for at, part in _around(values, counts))
    return _LEVELS[shared > 0], np.asarray(shared)[shared > 0]


def joint_histogram(
    values: Array, shares: Array, rows: Array | None = None
) -> tuple[Array, Array, Array]:
    """Levels of both, and the count of each pair. Sharing keeps the mean of their product too."""
    values = np.clip(values, -1, 1)
    pairs, at = np.unique(values + 1j * shares, return_inverse=True)
    counts = np.bincount(at, rows)
    if len(pairs) <= _MOST_EXACT_PAIRS:
        return pairs.real, pairs.imag, counts.astype(float)
    shared = np.zeros((_N_LEVELS, _N_LEVELS))
    for row, part in _around(pairs.real, counts):
        for column, subpart in _around(pairs.imag, part):
            np.add.at(shared, (row, column), subpart)
    rows, columns = np.nonzero(shared)
    return _LEVELS[rows], _LEVELS[columns], shared[rows, columns]


def _around(values: Array, counts: Array) -> list[tuple[Array, Array]]:
    """The level above each value and the one below, each with its part of the count."""
    below = np.minimum(_level_below(values), _N_LEVELS - 2)
    above = np.maximum(values - _LEVELS[below], 0)  # rounding can put a value just under its level
    upper = counts * above / (_LEVELS[below + 1] - _LEVELS[below])
    return [(below + 1, upper), (below, np.maximum(counts - upper, 0))]

"""Folds for tuning that keep groups whole, so that memorising a group earns nothing."""

import heapq

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from genbound.learners.arrays import Labels, Rows

Groups = NDArray[np.intp] | None
"""Rows with equal codes stay in one fold. With None, each row stands alone."""

_MOST_HELD_OUT = 2 / 3  # of the rows: a larger group would leave too little to train on
_FEWEST_ROWS_BESIDE_IT = 30


def take(groups: Groups, rows: Rows) -> Groups:
    return None if groups is None else groups[rows]


def usable_groups(groups: Groups, y: Labels) -> Groups:
    """Codes from 0 up, or None if the groups are single rows or holding them out tells nothing."""
    if groups is None:
        return None
    _, codes, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    held = sizes[codes] <= _MOST_HELD_OUT * len(y)
    learnable = pd.Series(codes).groupby(y).transform("nunique").to_numpy() > 1
    enough = held.sum() >= min(len(y), _FEWEST_ROWS_BESIDE_IT)
    return codes if enough and sizes.max() > 1 and len(np.unique(y[held & learnable])) > 1 else None


def deal(strata: Labels, groups: Groups, n_parts: int) -> Rows:
    """A part for each of some shuffled rows, with sizes and strata as even as the groups allow.

    The last parts are empty if groups are few. A group too large to hold out gets `n_parts`.
    """
    if groups is None:
        return np.argsort(np.argsort(strata, kind="stable")) % n_parts
    _, first, codes = np.unique(groups, return_index=True, return_inverse=True)
    sizes, part = np.bincount(codes), np.full(len(first), n_parts)
    loads = [(0, number) for number in range(n_parts)]
    # Large groups go first, so that the small ones, stratum by stratum, can level the parts.
    order = np.lexsort((first, strata[first], -(8 * n_parts * sizes // len(codes))))
    for group in order[sizes[order] <= _MOST_HELD_OUT * len(codes)]:
        load, lightest = loads[0]
        part[group] = lightest
        heapq.heapreplace(loads, (load + int(sizes[group]), lightest))
    return part[codes]

"""How much a quick model gains from rows that a new case would not have had.

The model votes among nearest neighbours, so one table of distances serves every way of hiding rows.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from genbound.checks.candidates import Column, Floats, Rows
from genbound.checks.clustering import Signals, standardised, whole_groups
from genbound.tables.cells import TEXT

_ROWS, _SCORED, _NEIGHBOURS = 4000, 1200, 12


@dataclass(frozen=True)
class Leak:
    ratio: float
    """The loss with related rows hidden, over the loss with them."""
    t: float

    @property
    def is_clear(self) -> bool:
        return (self.ratio > 1.1 and self.t > 3) or (self.ratio > 1.5 and self.t > 2)


def group_leak(features: list[Column], target: Signals, groups: Column) -> Leak:
    """The group's own column is left out: any informative category would leak through that."""
    rows = whole_groups(groups, _ROWS, scattered=True)
    scored = np.random.default_rng(0).permutation(len(rows))[:_SCORED]
    codes, y = groups.values[rows], target(rows)
    distances = _distances([c for c in features if c is not groups], rows, y, scored)
    before = _losses(distances, y, scored)
    distances[codes[scored, None] == codes] = np.inf
    return _leak(before, _losses(distances, y, scored), codes[scored], y)


def time_leak(features: list[Column], target: Signals, time: Column) -> Leak:
    """The latest third, predicted from earlier rows alone and from as many rows of any time."""
    rng = np.random.default_rng(0)
    known = np.flatnonzero(~np.isnan(time.values))
    rows = rng.choice(known, min(len(known), _ROWS), replace=False)
    times, y = time.values[rows], target(rows)
    is_late = times >= np.quantile(times, 2 / 3)
    if min(is_late.sum(), (~is_late).sum()) < 2 * _NEIGHBOURS:
        return Leak(1, 0)
    scored = np.flatnonzero(is_late)[:_SCORED]
    distances = _distances([c for c in features if c is not time], rows, y, scored)
    before, after = (
        _losses(distances[:, ~hidden], y, scored, ~hidden)
        for hidden in (rng.permutation(is_late), is_late)
    )
    return _leak(before, after, np.arange(len(scored)), y)


def _distances(columns: list[Column], rows: Rows, y: Floats, scored: Rows) -> NDArray[np.float32]:
    """From the scored rows to all, up to a constant for each. Telling columns weigh more."""
    parts, relevance = [np.zeros((len(rows), 1))], [0.0]
    for column, numbers in zip(columns, standardised(columns, rows).T, strict=True):
        if column.kind == TEXT:
            bins = pd.factorize(column.values[rows])[0] % 16
            parts.append(np.eye(bins.max() + 1)[bins])
        else:
            bins = (1.5 * (numbers + 3)).astype(int)
            parts.append(numbers[:, None])
        sizes = np.bincount(bins)
        sums = np.array([np.bincount(bins, each - each.mean()) for each in y.T])
        explained = np.sum(sums**2 / np.maximum(sizes, 1)) / (y.var(axis=0).sum() + 1e-9)
        relevance.append(np.sqrt(max(0, explained - np.count_nonzero(sizes))))
    weights = np.sqrt(0.3 + np.array(relevance) / (np.mean(relevance) + 1e-9))
    x = np.hstack([p * w for p, w in zip(parts, weights, strict=True)], dtype=np.float32)
    # Ties must not be settled by the order of the file.
    x[:, 0] = np.random.default_rng(0).normal(0, 0.05, len(x))
    distances = (-2 * x[scored]) @ x.T
    distances += np.sum(x**2, axis=1)
    distances[np.arange(len(scored)), scored] = np.inf
    return distances


def _losses(
    distances: NDArray[np.float32], y: Floats, scored: Rows, seen: NDArray[np.bool_] | None = None
) -> Floats:
    nearest = np.argpartition(distances, _NEIGHBOURS, axis=1)[:, :_NEIGHBOURS]
    order = np.argsort(np.take_along_axis(distances, nearest, 1), axis=1)
    votes = (y if seen is None else y[seen])[np.take_along_axis(nearest, order, 1)]
    weights = 1 / np.arange(1, _NEIGHBOURS + 1)
    return np.sum((np.average(votes, axis=1, weights=weights) - y[scored]) ** 2, axis=1)


def _leak(before: Floats, after: Floats, clusters: NDArray[np.generic], y: Floats) -> Leak:
    # Without a floor, a few rows would decide the ratio of a nearly perfect model.
    floor = 0.05 * y.var(axis=0).sum() + 1e-9
    rise = after - before
    error = np.sqrt(np.sum(np.bincount(pd.factorize(clusters)[0], rise - rise.mean()) ** 2))
    return Leak(float(1 + rise.mean() / max(before.mean(), floor)), rise.sum() / (error + 1e-9))

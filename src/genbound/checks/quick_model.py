"""How much a quick model gains from rows that a new case would not have had.

The model votes among nearest neighbours, so one table of distances serves every way of hiding rows.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from genbound.checks.candidates import Column, some_of, times_among
from genbound.checks.clustering import chi_square, standardised, whole_groups
from genbound.core.arrays import Floats, Rows, Singles, used_codes
from genbound.tables.cells import TEXT

_ROWS, _SCORED, _NEIGHBOURS, _CLASSES = 4000, 1200, 12, 30


class Task:
    """Predicting `truth` from `inputs`, beside `extras` that the model does not see."""

    def __init__(self, inputs: list[Column], extras: list[Column], truth: Column) -> None:
        self.inputs, self.extras, self.truth = inputs, extras, truth
        self.columns, self.features = inputs + extras, some_of(inputs)
        self.n_rows, self.times = len(truth.values), times_among(self.columns)
        self.width = min(_CLASSES, truth.count) if truth.kind == TEXT else 1

    def take(self, rows: Rows, without: tuple[Column, ...] = ()) -> "Task":
        inputs = [column.take(rows) for column in self.inputs if column not in without]
        return Task(inputs, [column.take(rows) for column in self.extras], self.truth.take(rows))

    def target(self, rows: Rows) -> Floats:
        """`width` numbers for each row. Beyond that many classes, several share a place."""
        if self.truth.kind != TEXT:
            return standardised([self.truth], rows)
        return np.eye(self.width)[self.truth.values[rows].astype(int) % self.width]

    def signals(self, rows: Rows, without: Column | None = None) -> Floats:
        others = [column for column in self.features if column is not without]
        return np.hstack([self.target(rows), standardised(others, rows)])


@dataclass(frozen=True)
class Leak:
    ratio: float
    """The loss with related rows hidden, over the loss with them."""
    t: float

    @property
    def is_clear(self) -> bool:
        # A handful of groups cannot give a high t, however much leaks.
        return any(self.ratio > ratio and self.t > t for ratio, t in ((1.1, 3), (1.5, 2), (3, 1.5)))

    def evidence(self, condition: str) -> str:
        return f"a quick model's loss is {self.ratio:.1f} times as high when {condition}"


def group_leak(task: Task, groups: Column) -> Leak:
    """The group's own column is left out: any informative category would leak through that."""
    rows = whole_groups(groups, _ROWS, scattered=True)
    if len(rows) < 2 * _NEIGHBOURS:
        return Leak(1, 0)
    scored = np.random.default_rng(0).permutation(len(rows))[:_SCORED]
    codes, y = groups.values[rows], task.target(rows)
    distances = _distances([c for c in task.features if c is not groups], rows, y, scored)
    before = _losses(distances, y, y[scored])
    distances[codes[scored, None] == codes] = np.inf
    return _leak(before, _losses(distances, y, y[scored]), pd.factorize(codes[scored])[0], y)


def time_leak(task: Task, time: Column) -> Leak:
    """The latest third, predicted from earlier rows alone and from as many rows of any time."""
    rng = np.random.default_rng(0)
    known = np.flatnonzero(~np.isnan(time.values))
    rows = rng.choice(known, min(len(known), _ROWS), replace=False)
    times, y = time.values[rows], task.target(rows)
    is_late = times >= np.quantile(times, 2 / 3)
    if min(is_late.sum(), (~is_late).sum()) < 2 * _NEIGHBOURS:
        return Leak(1, 0)
    scored = np.flatnonzero(is_late)[:_SCORED]
    clock = (time.name, *time.finer)
    distances = _distances([c for c in task.features if c.name not in clock], rows, y, scored)
    before, after = (
        _losses(distances[:, seen], y[seen], y[scored])
        for seen in (rng.permutation(~is_late), ~is_late)
    )
    return _leak(before, after, np.arange(len(scored)), y)


def _distances(columns: list[Column], rows: Rows, y: Floats, scored: Rows) -> Singles:
    """From the scored rows to all, up to a constant for each. Telling columns weigh more."""
    parts, relevance = [np.zeros((len(rows), 1))], [0.0]
    for column, numbers in zip(columns, standardised(columns, rows).T, strict=True):
        if column.kind == TEXT:
            bins = pd.factorize(column.values[rows])[0] % 16
            parts.append(np.eye(bins.max() + 1)[bins])
        else:
            bins = (1.5 * (numbers + 3)).astype(int)
            parts.append(numbers[:, None])
        relevance.append(np.sqrt(max(0, chi_square(bins, y) - len(used_codes(bins)))))
    weights = np.sqrt(0.3 + np.array(relevance) / (np.mean(relevance) + 1e-9))
    x = np.hstack([p * w for p, w in zip(parts, weights, strict=True)], dtype=np.float32)
    # The first place is noise, so that the order of the file settles no ties.
    x[:, 0] = np.random.default_rng(0).normal(0, 0.05, len(x))
    distances = (-2 * x[scored]) @ x.T
    distances += np.sum(x**2, axis=1)
    distances[np.arange(len(scored)), scored] = np.inf
    return distances


def _losses(distances: Singles, votes: Floats, truth: Floats) -> Floats:
    nearest = np.argpartition(distances, _NEIGHBOURS, axis=1)[:, :_NEIGHBOURS]
    order = np.argsort(np.take_along_axis(distances, nearest, 1), axis=1)
    weights = 1 / np.arange(1, _NEIGHBOURS + 1)
    predicted = np.average(votes[np.take_along_axis(nearest, order, 1)], axis=1, weights=weights)
    return np.sum((predicted - truth) ** 2, axis=1)


def _leak(before: Floats, after: Floats, clusters: Rows, y: Floats) -> Leak:
    # Without a floor, a few rows would decide the ratio of a nearly perfect model.
    level = max(before.mean(), 0.05 * y.var(axis=0).sum() + 1e-9)
    rise = after - before
    error = np.sqrt(np.sum(np.bincount(clusters, rise - rise.mean()) ** 2))
    return Leak(float(max(0, 1 + rise.mean() / level)), float(rise.sum() / (error + 1e-9)))

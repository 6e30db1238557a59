"""Dependence that would let a model score better on held-out rows than on new cases.

Cheap screens name candidates, and a quick model measures what leaks through each. It votes among
nearest neighbours, so one table of distances serves every way of hiding rows.
"""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd

from genbound.checks import candidates, clustering, copies
from genbound.checks.candidates import FEWEST_ROWS, Column, Dependence
from genbound.checks.vocabulary import names_category, names_owner
from genbound.core.arrays import Array, Floats, Rows, Singles, used_codes
from genbound.tables.cells import TEXT
from genbound.tables.wording import quoted

_MEASURED = 3
_FEWEST_UNNAMED = 12
_ROWS, _SCORED, _NEIGHBOURS, _CLASSES = 4000, 1200, 12, 30


class Task:
    """Predicting `truth` from `inputs`, beside `extras` that the model does not see."""

    def __init__(self, inputs: list[Column], extras: list[Column], truth: Column) -> None:
        self.inputs, self.extras, self.truth = inputs, extras, truth
        self.columns, self.features = inputs + extras, candidates.some_of(inputs)
        self.n_rows = len(truth.values)
        self.width = min(_CLASSES, truth.count) if truth.kind == TEXT else 1

    @cached_property
    def times(self) -> list[Column]:
        return candidates.times_among(self.columns)

    def take(self, rows: Rows, without: tuple[Column, ...] = ()) -> "Task":
        inputs = [column.take(rows) for column in self.inputs if column not in without]
        return Task(inputs, [column.take(rows) for column in self.extras], self.truth.take(rows))

    def target(self, rows: Rows) -> Floats:
        """`width` numbers for each row. Beyond that many classes, several share a place."""
        if self.truth.kind != TEXT:
            return clustering.standardised([self.truth], rows)
        return np.eye(self.width)[self.truth.values[rows].astype(int) % self.width]

    def signals(self, rows: Rows, without: Column | None = None) -> Floats:
        others = [column for column in self.features if column is not without]
        return np.hstack([self.target(rows), clustering.standardised(others, rows)])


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
    rows = clustering.whole_groups(groups, _ROWS, scattered=True)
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
    for column, numbers in zip(columns, clustering.standardised(columns, rows).T, strict=True):
        if column.kind == TEXT:
            bins = pd.factorize(column.values[rows])[0] % 16
            parts.append(np.eye(bins.max() + 1)[bins])
        else:
            bins = (1.5 * (numbers + 3)).astype(int)
            parts.append(numbers[:, None])
        relevance.append(np.sqrt(max(0, clustering.chi_square(bins, y) - len(used_codes(bins)))))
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


def find_dependence(
    features: pd.DataFrame,
    target: Array,
    others: pd.DataFrame | None = None,
    *,
    numeric: bool = False,
) -> Dependence | None:
    """The cautious reading of a table, or None if its rows look independent.

    `others` are columns that the model will not see, but that may name groups or times.
    """
    if len(features) < FEWEST_ROWS:
        return None
    inputs = copies.telling_columns(features)
    extras = [] if others is None else copies.telling_columns(others)
    task = Task(inputs, extras, candidates.read_target(target, numeric))
    ids = list(filter(candidates.is_repeated_id, task.columns))
    found = _unnamed(task, ids)
    if not ids:
        return found
    best = _finest_id(task, ids)
    named = _grouped(task, best, candidates.id_evidence(best))
    others = [column for column in task.features if column is not best]
    signals = task.target, partial(clustering.standardised, others)
    if not any(clustering.share_between(best, one) > 0.01 for one in signals):
        return found or (named if candidates.is_id_by_name_alone(best) else None)
    return found if found and _outweighs(task, found, best) else named


def _outweighs(task: Task, found: Dependence, named: Column) -> bool:
    """Whether what was found matters more than an id that matters too."""
    if found.kind == "copies" or (found.kind == "runs" and named.is_in_blocks):
        return False
    if found.kind == "time":  # a few shops followed over many drifting days are a series
        return named.count < task.times[0].count and not names_owner(named.name)
    runs = clustering.runs_of(found.run_length or 1, task.n_rows)
    groups = next((column for column in task.columns if column.name == found.column), runs)
    if copies.codes_of([groups, named], task.n_rows).max() < 1.1 * min(groups.count, named.count):
        return False  # the same groups under another name
    return group_leak(task, groups).ratio > 1.2 * max(1, group_leak(task, named).ratio)


def _unnamed(task: Task, ids: list[Column]) -> Dependence | None:
    """What the table shows apart from these ids."""
    numeric, names = task.truth.kind != TEXT, [column.name for column in ids]
    classes = None if numeric else task.truth.values.astype(np.intp)
    # Equal features with different classes are no copies of one case.
    cases = copies.codes_of(task.inputs if numeric else [*task.inputs, task.truth], task.n_rows)
    if (copied := copies.find_copies(task.inputs, cases, classes)) is None:
        return _search(task, names)
    # Copies make every fine column look like an id, so the search goes on without them.
    firsts = np.unique(cases, return_index=True)[1]
    found = _search(task.take(firsts), names) if len(firsts) >= FEWEST_ROWS else None
    if found and found.run_length:
        is_near = np.arange(task.n_rows) - firsts[cases] < found.run_length
        found = _runs(task, drifts=False) if is_near.mean() > 0.9 else None
    return found or copied


def _search(task: Task, ids: list[str]) -> Dependence | None:
    times = task.times
    drifts = ((time, *found) for time in times if (found := _drift(task, time)))
    time, ratio, drift = next(drifts, (None, 1.0, None))
    pool = [c for c in candidates.group_candidates(task.columns, times, time) if c.name not in ids]
    if keys := candidates.panel_keys(pool, task.columns, times, time):
        best = _finest_id(task, keys)
        return _grouped(task, best, candidates.key_evidence(best))
    if groups := _measured_groups(task, pool, ratio):
        return groups
    return drift if time and time.is_in_blocks else _runs(task, drifts=bool(drift)) or drift


def _drift(task: Task, time: Column) -> tuple[float, Dependence] | None:
    leak, name = time_leak(task, time), quoted(time.name)
    if leak.is_clear and leak.t > 3:
        evidence = leak.evidence(f"it must predict the latest rows by {name}")
    elif (share := clustering.share_of_time(time, task.target)) > 0.03:
        evidence = f"{name} explains {share:.0%} of the target's variance"
    else:
        return None
    return max(leak.ratio, 1.1), Dependence("time", evidence, time.name, finer=time.finer)


def _measured_groups(task: Task, pool: list[Column], drift_ratio: float) -> Dependence | None:
    """Groups under any name. A category is informative too, so more than that is asked."""
    screened = []
    for column in (c for c in pool if not names_category(c.name)):
        shares = clustering.clear_shares(column, partial(task.signals, without=column), 3000)
        # A person's rows are alike in the target, and leave marks on the other features too.
        own, marks = shares[: task.width].max(), shares[task.width :].sum()
        is_marked = marks > 1.5 or own > 0.3 or (marks > 0.2 and column.is_in_blocks)
        is_id = column in task.extras or candidates.is_no_category(column, is_marked=is_marked)
        # A few values with faint marks, in counts as drawn, are grades such as a gem's clarity.
        is_arranged = column.is_in_blocks or candidates.is_too_even(column.tally[1])
        if column.count < _FEWEST_UNNAMED and not (is_id or is_marked or is_arranged):
            continue
        if marks > (0.1 if is_id or column.count >= 50 else 1) or (is_id and own > 0.15):
            screened.append(((own + 0.1) * (marks + 1) * np.log(column.count), own, is_id, column))
    ratios, evidence = {}, {}
    for _, own, is_id, column in sorted(screened, key=lambda item: -item[0])[:_MEASURED]:
        leak, name = group_leak(task, column), quoted(column.name)
        # Under drift, any column that moves with the times leaks a little.
        if drift_ratio > max(1, leak.ratio) and not (is_id and column.is_whole):
            continue
        if leak.is_clear and (leak.ratio > 1.25 or (is_id and (own or column.is_whole))):
            evidence[column] = leak.evidence(f"rows that share {name} stay together")
        elif is_id and own > 0.15:
            evidence[column] = f"{name} by itself explains {own:.0%} of the target's variance"
        else:
            continue
        ratios[column] = leak.ratio
    return _grouped(task, best := _finest(ratios), evidence[best]) if ratios else None


def _finest_id(task: Task, ids: list[Column]) -> Column:
    ids = sorted(ids, key=lambda column: (-column.count, not column.is_whole))[:_MEASURED]
    return _finest({c: group_leak(task, c).ratio for c in ids}) if len(ids) > 1 else ids[0]


def _finest(ratios: dict[Column, float]) -> Column:
    """The column with the most groups, of those that remove about all of the leak."""
    enough = [column for column, ratio in ratios.items() if ratio >= max(ratios.values()) / 1.1]
    return max(enough, key=lambda column: (column.count, column.is_whole))


def _grouped(task: Task, groups: Column, evidence: str) -> Dependence:
    """With the time along which the groups' first rows drift, if they start at many times."""
    for time in task.times:
        order = np.argsort(time.values, kind="stable")
        rows = order[~pd.Series(groups.values[order]).duplicated().to_numpy()]
        starts = time.take(rows)
        # Where most rows belong to groups that were there from the start, none is left to train.
        began = pd.Series(time.values).groupby(groups.values, dropna=False).transform("min")
        can_split = starts.count >= 30 and np.mean(time.values < began.quantile(0.7)) > 0.35
        if can_split and _drift(task.take(rows, without=(groups, time)), starts):
            return Dependence("groups", evidence, groups.name, time=time.name, finer=time.finer)
    return Dependence("groups", evidence, groups.name)


def _runs(task: Task, *, drifts: bool) -> Dependence | None:
    """Short runs in the features can hide longer ones in the target."""
    return _runs_in(task.signals, task, drifts) or _runs_in(task.target, task, drifts)


def _runs_in(signals: clustering.Signals, task: Task, drifts: bool) -> Dependence | None:
    n_rows = task.n_rows
    reach, shares = clustering.likeliest_run(signals, n_rows)
    is_short = reach <= n_rows / 40
    if not shares.any() or candidates.is_sorted_by([*task.columns, task.truth], reach):
        return None
    if drifts and not is_short:
        return None
    head = signals(np.arange(min(n_rows, max(6000, 40 * reach))))
    length = clustering.run_length(head * np.sqrt(shares), reach, n_rows)
    leak = group_leak(task, clustering.runs_of(length, n_rows))
    # In a file sorted by class, the target says nothing of runs, and hiding one costs something.
    is_sorted = np.count_nonzero(np.diff(task.truth.values)) < 4 * task.width
    own = 0 if is_sorted else shares[: task.width].max()
    trend = 0 if is_sorted else clustering.share_of_time(clustering.runs_of(1, n_rows), task.target)
    marks = shares[task.width :].sum() / max(1, len(task.features))
    # Cutting a number into classes keeps 2/π of a correlation, and one bar serves both.
    strength = own * (1 if task.width > 1 else 2 / np.pi) + marks
    if leak.is_clear and (marks > 0.15 or max(own, trend) > (0.08 if is_short else 0.4)):
        evidence = leak.evidence(f"runs of {length:,} neighbouring rows stay together")
    elif reach <= 64 and (is_short or leak.t > 3) and strength > 0.14:
        what = "target's" if own > marks else "features'"
        evidence = f"runs of neighbouring rows explain {max(own, marks):.0%} of the {what} variance"
    else:
        return None
    return Dependence("runs", evidence, run_length=length)

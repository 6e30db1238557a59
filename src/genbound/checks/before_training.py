"""Dependence that would let a model score better on held-out rows than on new cases.

Cheap screens name candidates, and a quick model measures what leaks through each.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from genbound.checks import candidates, clustering, copies
from genbound.checks.candidates import Column, Floats, Rows
from genbound.checks.clustering import clear_shares, standardised
from genbound.checks.finding import FEWEST_ROWS, Dependence
from genbound.checks.quick_model import group_leak, time_leak
from genbound.checks.vocabulary import names_category
from genbound.tables.cells import NUMBER, TEXT
from genbound.tables.wording import quoted

_CLASSES, _FEATURES, _SCREENED, _MEASURED = 30, 64, 40, 3


def find_dependence(
    features: pd.DataFrame,
    target: NDArray[Any],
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
    truth = _read_target(target, numeric)
    cases = copies.codes_of(inputs, len(features))
    copied = copies.find_copies(inputs, cases, None if numeric else truth.values.astype(np.intp))
    if copied is None:
        return _Search(inputs, extras, truth).run()
    # Copies make every fine column look like an id, so the search goes on without them.
    rows = np.unique(cases, return_index=True)[1]
    if len(rows) < FEWEST_ROWS:
        return copied
    inputs, extras = ([column.take(rows) for column in part] for part in (inputs, extras))
    found = _Search(inputs, extras, truth.take(rows)).run()
    return found if found and found.kind != "runs" else copied


def _read_target(target: NDArray[Any], numeric: bool) -> Column:
    """Numbers, or classes numbered from the commonest."""
    column = candidates.read_column("", pd.Series(target))
    if numeric:
        return replace(column, kind=NUMBER)
    codes = pd.factorize(column.values, use_na_sentinel=False)[0]
    ranks = np.argsort(np.argsort(-np.bincount(codes), kind="stable"))
    return Column("", TEXT, ranks[codes].astype(float))


class _Search:
    def __init__(self, inputs: list[Column], extras: list[Column], truth: Column) -> None:
        self.columns, self.truth, self.n_rows = inputs + extras, truth, len(truth.values)
        self.extras = extras
        self.features = inputs[:: 1 + len(inputs) // _FEATURES]
        self.times = sorted(filter(candidates.is_time, self.columns), key=lambda c: -c.count)[:3]
        self.width = min(_CLASSES, truth.count) if truth.kind == TEXT else 1

    def target(self, rows: Rows) -> Floats:
        if self.truth.kind == NUMBER:
            return standardised([self.truth], rows)
        return np.eye(self.width)[self.truth.values[rows].astype(int) % self.width]

    def signals(self, rows: Rows, without: Column | None = None) -> Floats:
        others = [column for column in self.features if column is not without]
        return np.hstack([self.target(rows), standardised(others, rows)])

    def run(self) -> Dependence | None:
        ratio, drift, time = self.drift()
        pool = [c for c in self.columns if c not in self.times and candidates.may_hold_groups(c)]
        keys = candidates.panel_keys(pool, self.times, time)
        if time is not None:
            pool = [column for column in pool if not candidates.follows_time(column, time)]
        ids = list(filter(candidates.is_repeated_id, self.columns))
        groups = self.evident_groups(ids or keys) or self.measured_groups(pool, ratio)
        if groups is not None:
            column, evidence = groups
            return Dependence("groups", evidence, column.name, time=self.drift_of_starts(column))
        if time is not None and time.is_in_blocks:
            return drift
        return self.runs(ratio) or drift

    def evident_groups(self, ids: list[Column]) -> tuple[Column, str] | None:
        if not ids:
            return None
        best = ids[0]
        if len(set(ids)) > 1:
            ids = sorted(ids, key=lambda column: (-column.count, not column.is_whole))[:_MEASURED]
            best = _finest({c: group_leak(self.features, self.target, c).ratio for c in ids})
        return best, f"{quoted(best.name)} has {best.count:,} values in {self.n_rows:,} rows"

    def measured_groups(self, pool: list[Column], to_beat: float) -> tuple[Column, str] | None:
        screened = []
        for column in sorted(pool, key=lambda c: -c.count)[:_SCREENED]:
            shares = clear_shares(column, partial(self.signals, without=column), 3000)
            own, rest = shares[: self.width].max(), shares[self.width :].sum()
            is_id = (
                candidates.is_no_category(column)
                or column in self.extras
                or (
                    column.count >= 40
                    and rest > 0.2
                    and (own > 0.4 or rest > 1.5 or column.is_in_blocks)
                )
            )
            # Hiding any category that shifts a feature costs the model something.
            may_leak = rest > (0.1 if is_id or column.count >= 50 else 1)
            if (may_leak or (is_id and own > 0.1)) and not names_category(column.name):
                screened.append(
                    ((own + 0.1) * (rest + 1) * np.log(column.count), own, is_id, column, rest)
                )
        ratios, evidence = {}, {}
        for _, own, is_id, column, rest in sorted(screened, key=lambda item: -item[0])[:_MEASURED]:
            leak, name = group_leak(self.features, self.target, column), quoted(column.name)
            TRACE.append(
                f"{column.name}[{column.count}] own={own:.2f} rest={rest:.1f} r={leak.ratio:.2f} t={leak.t:.1f} id={is_id}"
            )
            if not (is_id and column.is_whole) and to_beat > 1 and leak.ratio < to_beat:
                continue
            if leak.is_clear and (is_id or leak.ratio > 1.25):
                evidence[column] = _as_high(leak.ratio, f"rows that share {name} stay together")
            elif is_id and own > 0.15:
                evidence[column] = f"{name} by itself explains {own:.0%} of the target's variance"
            else:
                continue
            ratios[column] = leak.ratio
        if not ratios:
            return None
        best = _finest(ratios)
        return best, evidence[best]

    def drift(self) -> tuple[float, Dependence | None, Column | None]:
        for time in self.times:
            leak, name = time_leak(self.features, self.target, time), quoted(time.name)
            share = clustering.share_of_time(time, self.target)
            TRACE.append(
                f"time {time.name}[{time.count}] share={share:.2f} r={leak.ratio:.2f} t={leak.t:.1f}"
            )
            if leak.is_clear and leak.t > 3:
                evidence = _as_high(leak.ratio, f"it must predict the latest rows by {name}")
            elif share > 0.03:
                evidence = f"{name} explains {share:.0%} of the target's variance"
            else:
                continue
            return max(leak.ratio, 1.1), Dependence("time", evidence, time.name), time
        return 1, None, None

    def drift_of_starts(self, groups: Column) -> str | None:
        """A time along which the groups' first rows drift, if they start at many times."""
        for time in self.times[:1]:
            order = np.argsort(time.values, kind="stable")
            rows = order[~pd.Series(groups.values[order]).duplicated().to_numpy()]
            starts = time.take(rows)
            if len(rows) >= FEWEST_ROWS and starts.count >= 30:
                inputs = [c.take(rows) for c in self.features if c not in (groups, time)]
                search = _Search(inputs, [], self.truth.take(rows))
                search.times = [starts]
                return time.name if search.drift()[1] else None
        return None

    def runs(self, to_beat: float) -> Dependence | None:
        reach, shares = clustering.likeliest_run(self.signals, self.n_rows)
        if not shares.any() or candidates.is_sorted_by([*self.columns, self.truth]):
            return None
        # In a file sorted by class, perhaps within a few categories, labels say nothing of runs.
        is_sorted = np.count_nonzero(np.diff(self.truth.values)) < 4 * self.width
        own, rest = (0 if is_sorted else shares[: self.width].max()), shares[self.width :]
        head = self.signals(np.arange(min(self.n_rows, max(6000, 40 * reach))))
        length = clustering.run_length(head * np.sqrt(shares), reach, self.n_rows)
        leak = group_leak(self.features, self.target, clustering.runs_of(length, self.n_rows))
        TRACE.append(
            f"runs reach={reach} L={length} own={own:.2f} rest={rest.mean():.2f} r={leak.ratio:.2f} t={leak.t:.1f}"
        )
        trend = clustering.share_of_time(clustering.runs_of(1, self.n_rows), self.target)
        is_marked = rest.sum() > 0.15 * len(rest) or (
            not is_sorted and (max(own, trend) > 0.05 or leak.t > 7)
        )
        is_short = reach <= self.n_rows / 40
        if leak.is_clear and is_marked and (to_beat == 1 or (is_short and leak.ratio > to_beat)):
            evidence = _as_high(leak.ratio, f"runs of {length:,} neighbouring rows stay together")
        elif own > (0.05 if rest.sum() > 0.05 * len(rest) else 0.15) and is_short and to_beat == 1:
            evidence = f"runs of neighbouring rows explain {own:.0%} of the target's variance"
        else:
            return None
        return Dependence("runs", evidence, run_length=length)


TRACE: list[str] = []


def _finest(ratios: dict[Column, float]) -> Column:
    """The column with the most groups, of those that remove about all of the leak."""
    enough = [column for column, ratio in ratios.items() if ratio >= max(ratios.values()) / 1.1]
    return max(enough, key=lambda column: (column.count, column.is_whole))


def _as_high(ratio: float, condition: str) -> str:
    return f"a quick model's loss is {ratio:.1f} times as high when {condition}"

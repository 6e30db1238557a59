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
    inputs = [c for c in candidates.read_columns(features) if not copies.numbers_rows(c)]
    extras = [] if others is None else candidates.read_columns(others)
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
        drift = self.drift()
        groups = self.named_groups() or self.measured_groups(drift is not None)
        if groups is None:
            return drift or self.runs()
        column, evidence = groups
        found = Dependence("groups", evidence, column.name)
        return found

    def named_groups(self) -> tuple[Column, str] | None:
        ids = list(filter(candidates.is_repeated_id, self.columns))[:_MEASURED]
        if not ids:
            return None
        best = ids[0]
        if len(ids) > 1:
            best = _finest({c: group_leak(self.features, self.target, c).ratio for c in ids})
        return best, f"{quoted(best.name)} has {best.count:,} values in {self.n_rows:,} rows"

    def measured_groups(self, drifts: bool) -> tuple[Column, str] | None:
        pool = [c for c in self.columns if candidates.may_hold_groups(c) and c not in self.times]
        screened = []
        for column in sorted(pool, key=lambda c: -c.count)[:_SCREENED]:
            shares = clear_shares(column, partial(self.signals, without=column), 3000)
            own, rest = shares[: self.width].max(), shares[self.width :]
            if own > 0.05 or rest.max(initial=0) > 0.1:
                screened.append((own + rest.sum(), own, column))
        ratios, evidence = {}, {}
        for _, own, column in sorted(screened, key=lambda item: -item[0])[:_MEASURED]:
            leak = group_leak(self.features, self.target, column)
            name = quoted(column.name)
            is_id = candidates.is_no_category(column, self.times)
            TRACE.append(f"{column.name}[{column.count}] own={own:.2f} all={_:.1f} r={leak.ratio:.2f} t={leak.t:.1f} id={is_id}")
            if leak.is_clear and (is_id or not (drifts or names_category(column.name))):
                evidence[column] = _as_high(leak.ratio, f"rows that share {name} stay together")
            elif is_id and own > 0.2:
                evidence[column] = f"{name} by itself explains {own:.0%} of the target's variance"
            else:
                continue
            ratios[column] = leak.ratio
        if not ratios:
            return None
        best = _finest(ratios)
        return best, evidence[best]

    def drift(self) -> Dependence | None:
        for time in self.times:
            leak, name = time_leak(self.features, self.target, time), quoted(time.name)
            share = clustering.share_of_time(time, self.target)
            TRACE.append(f"time {time.name}[{time.count}] share={share:.2f} r={leak.ratio:.2f} t={leak.t:.1f}")
            if leak.is_clear:
                evidence = _as_high(leak.ratio, f"it must predict the latest rows by {name}")
                return Dependence("time", evidence, time.name)
            if share > 0.04:
                evidence = f"{name} explains {share:.0%} of the target's variance"
                return Dependence("time", evidence, time.name)
        return None

    def runs(self) -> Dependence | None:
        reach, shares = clustering.likeliest_run(self.signals, self.n_rows)
        if shares.max() < 0.05 or any(map(candidates.explains_order, [*self.columns, self.truth])):
            return None
        head = self.signals(np.arange(min(self.n_rows, max(6000, 10 * reach))))
        length = clustering.run_length(head * np.sqrt(shares), reach, self.n_rows)
        leak = group_leak(self.features, self.target, clustering.runs_of(length, self.n_rows))
        TRACE.append(f"runs reach={reach} L={length} own={shares[:self.width].max():.2f} all={shares.sum():.1f} r={leak.ratio:.2f} t={leak.t:.1f}")
        if not leak.is_clear:
            return None
        evidence = _as_high(leak.ratio, f"runs of {length:,} neighbouring rows stay together")
        return Dependence("runs", evidence, run_length=length)


TRACE: list[str] = []


def _finest(ratios: dict[Column, float]) -> Column:
    """The column with the most groups, of those that remove about all of the leak."""
    enough = [column for column, ratio in ratios.items() if ratio >= max(ratios.values()) / 1.1]
    return max(enough, key=lambda column: (column.count, column.is_whole))


def _as_high(ratio: float, condition: str) -> str:
    return f"a quick model's loss is {ratio:.1f} times as high when {condition}"

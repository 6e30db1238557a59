"""A table's columns as numbers, and which of them may hold groups, times or the file's order."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import takewhile
from typing import Any, Literal

import numpy as np
import pandas as pd

from genbound.checks import vocabulary
from genbound.core.arrays import Array, Floats, Rows
from genbound.tables.cells import DATE, NUMBER, TEXT, column_kind, split_cells
from genbound.tables.notation import joined, with_texts_as_times
from genbound.tables.wording import quoted

FEWEST_ROWS = 60
"""Below this nothing can be told, so nothing is reported."""
_LONG = 20_000
"""Rows beyond which a sample stands for a column."""
_CALENDARS = ((1900, 2100), (1900_00, 2100_00), (1900_00_00, 2100_00_00))
_UNIX_TIMES = ((5e8, 4e9), (5e11, 4e12))
_PARTS_OF_A_DATE = (vocabulary.YEAR, 1900, 2100), (vocabulary.MONTH, 1, 12), (vocabulary.DAY, 1, 31)
_MANY_VALUES = 250
"""No category has more."""


@dataclass(frozen=True)
class Dependence:
    """A cautious reading of a table. It is evidence, and proves nothing."""

    kind: Literal["groups", "copies", "runs", "time"]
    evidence: str
    """One clause for the terminal, without cell values."""
    column: str | None = None
    """The column that names the groups, or the time."""
    run_length: int | None = None
    time: str | None = None
    """For groups that start at many times: a column along which they also drift."""
    finer: tuple[str, ...] = ()
    """Where the time is a year, the columns of its month and day."""


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    kind: int
    values: Floats
    """Numbers, days or codes of texts. NaN where missing."""
    finer: tuple[str, ...] = ()
    """The columns of a year's parts, if the values hold those too."""

    def take(self, rows: Rows) -> "Column":
        return replace(self, values=self.values[rows])

    @cached_property
    def tally(self) -> tuple[Floats, Rows]:
        """The distinct values in order, and the number of rows of each."""
        return np.unique(self.values[~np.isnan(self.values)], return_counts=True)

    @property
    def count(self) -> int:
        return len(self.tally[0])

    @property
    def is_whole(self) -> bool:
        return bool(np.all(self.tally[0] == np.floor(self.tally[0])))

    @property
    def is_in_blocks(self) -> bool:
        """Whether the file is sorted by it, or at least keeps each value's rows together."""
        steps = np.diff(self.values[~np.isnan(self.values)])
        if len(steps) < len(self.values) / 2:
            return False
        is_sorted = np.all(steps >= 0) or np.all(steps <= 0)
        return bool(is_sorted or np.count_nonzero(steps) < min(len(steps) / 1.5, 1.1 * self.count))


def read_column(name: str, series: pd.Series) -> Column:
    if len(series) > _LONG and series.dtype.kind == "O":
        # Parsing a million different cells one by one would take too long.
        sample = read_column(name, series.iloc[:: len(series) // 1000])
        kind = sample.kind if sample.count > 950 else NUMBER
        if kind == DATE:
            series = _as_dates(series.astype(str))
        elif kind == TEXT:
            codes = pd.factorize(series.astype(str).where(series.notna()))[0]
            return Column(name, TEXT, np.where(codes < 0, np.nan, codes))
    cells = with_texts_as_times(split_cells(series))
    kind = NUMBER if series.dtype.kind in "biuf" else column_kind(cells, None)
    # Numbers among texts are codes too, and must not meet the texts' positions.
    stray = cells.values + len(cells.texts) if kind == TEXT else np.nan
    values = np.where(cells.kinds == kind, cells.values, stray)
    return Column(name, kind, np.clip(values, -1e30, 1e30, out=values))


def _as_dates(texts: pd.Series) -> pd.Series:
    ways: list[dict[str, Any]] = [{"format": "ISO8601"}, {"dayfirst": False}, {"dayfirst": True}]
    with warnings.catch_warnings(action="ignore"):
        parse = partial(pd.to_datetime, errors="coerce", utc=True)
        return parse(texts, **max(ways, key=lambda way: parse(texts.iloc[::97], **way).count()))


def read_target(target: Array, numeric: bool) -> Column:
    """Numbers, or classes numbered from the commonest."""
    if numeric:
        return replace(read_column("", pd.Series(target)), kind=NUMBER)
    codes = split_cells(pd.Series(target)).codes()
    ranks = np.argsort(np.argsort(-np.bincount(codes), kind="stable"))
    return Column("", TEXT, ranks[codes].astype(float))


def some_of(columns: list[Column]) -> list[Column]:
    """At most 64, which bounds the work on a wide table."""
    return columns[:: 1 + len(columns) // 65]


def times_among(columns: list[Column]) -> list[Column]:
    """The three finest, with year, month and day as one. A row's own time is seldom missing."""
    columns = [column for column in columns if np.isnan(column.values).mean() < 0.1]
    times = list(filter(is_time, columns))
    found = (next((c for c in columns if _is_part(c, *part)), None) for part in _PARTS_OF_A_DATE)
    if len(parts := list(filter(None, takewhile(bool, found)))) > 1:
        values = joined(*(part.values for part in parts))
        date = Column(parts[0].name, DATE, values, tuple(part.name for part in parts[1:]))
        times = [date, *(time for time in times if time not in parts)]
    return sorted(times, key=lambda column: -column.count)[:3]


def _is_part(column: Column, name: str, least: int, most: int) -> bool:
    is_named = column.kind == NUMBER and vocabulary.is_named_like(name, column.name)
    return is_named and bool(np.isin(column.tally[0], range(least, most + 1)).all())


def is_time(column: Column) -> bool:
    name = column.name
    is_named = vocabulary.names_time(name) or vocabulary.names_clock(name)
    if column.kind == TEXT or vocabulary.names_origin(name):
        return False
    if not (is_named or column.kind == DATE):
        return not vocabulary.names_id(name) and _is_calendar(column)
    if column.count < 3:
        return False
    if column.kind == DATE or vocabulary.names_date(name):
        return True
    if _is_part(column, *_PARTS_OF_A_DATE[1]):  # without its year, only the file can order it
        return bool(np.all(np.diff(column.values) >= 0))
    values, sizes = column.tally
    if any(low <= values[0] and values[-1] <= high for low, high in _CALENDARS + _UNIX_TIMES):
        return True
    # A duration has gaps and a long tail; a count of periods has neither.
    has_no_gaps = column.is_whole and np.ptp(values) < 1.1 * column.count
    counts_periods = has_no_gaps and sizes.max() <= 3 * np.median(sizes) + 10
    return vocabulary.names_clock(name) and bool(counts_periods or column.is_in_blocks)


def _is_calendar(column: Column) -> bool:
    """Whether it holds years, YYYYMM, YYYYMMDD or Unix times of this century."""
    if any(np.all(np.abs(column.values[:1000] / unit - 1.5e9) < 6e8) for unit in (1, 1000)):
        return True
    if not np.any([low <= column.values[0] <= high for low, high in _CALENDARS]):
        return False
    values = column.tally[0]
    while values[0] > 9999 and np.all(values % 100 <= 31):
        values = values // 100
    return column.count >= 3 and column.is_whole and values[0] >= 1900 and values[-1] <= 2040


def is_repeated_id(column: Column) -> bool:
    """Named like an id, with more than a handful of values and more than stray repeats."""
    name = column.name
    if not vocabulary.names_id(name) or vocabulary.names_category(name) or is_time(column):
        return False
    fewest, filled = (5 if vocabulary.names_owner(name) else 10), column.tally[1].sum()
    repeats = filled - column.count >= 0.1 * len(column.values)
    return bool(column.count >= fewest and repeats and column.is_whole)


def is_id_by_name_alone(column: Column) -> bool:
    """Whether a repeated id counts although its rows are not alike. A few values are kinds."""
    return column.count >= (10 if vocabulary.names_owner(column.name) else 30)


def id_evidence(column: Column) -> str:
    return f"{quoted(column.name)} has {column.count:,} values in {len(column.values):,} rows"


def key_evidence(column: Column) -> str:
    return f"the {column.count:,} values of {quoted(column.name)} recur regularly, as in a panel"


def group_candidates(
    columns: list[Column], times: list[Column], drifting: Column | None
) -> list[Column]:
    """The forty finest columns that may hold groups, and are not the drifting time in disguise."""
    pool = [column for column in columns if column not in times and _may_hold_groups(column)]
    pool = sorted(pool, key=lambda column: -column.count)[:40]
    return [column for column in pool if not (drifting and _follows_time(column, drifting))]


def _may_hold_groups(column: Column) -> bool:
    """Most rows share their value, no value dominates, and it does not look like a measurement."""
    sizes, n_rows = column.tally[1], len(column.values)
    shared = sizes[sizes > 1]
    if len(shared) < 8 or shared.max() > n_rows / 4:
        return False
    is_code = column.is_whole and np.ptp(column.tally[0]) < 10 * column.count
    if shared.sum() < (0.4 if is_code else 0.7) * n_rows:
        return False
    if column.kind == TEXT or sizes.std() < 0.6 * sizes.mean():
        return True
    # A measurement's counts rise and fall smoothly, or pile up on a few popular values.
    logs = np.log(sizes)
    is_smooth = np.mean(np.diff(logs) ** 2) < logs.var()
    return not (is_smooth or (sizes.std() > 1.2 * sizes.mean() and not column.is_whole))


def is_too_even(sizes: Rows) -> bool:
    """Whether these counts of rows vary less than independent draws from any population would.

    Such draws give each value a Poisson count, and those above 0 have a variance of at least their
    mean less 1. The logarithm of a variance of k counts has a standard error of √(2/k).
    """
    allowed = min(0.8, np.exp(-4 * np.sqrt(2 / len(sizes))))
    return bool(sizes.var() < allowed * (sizes.mean() - 1))


def panel_keys(
    pool: list[Column], table: list[Column], times: list[Column], drifting: Column | None
) -> list[Column]:
    """Columns whose layout shows that cases were followed, whatever the target does."""
    clocks = [column for column in table if vocabulary.names_clock(column.name)]
    times = [*times, *clocks[:3]]
    return [
        column
        for column in pool
        if not vocabulary.names_time(column.name)
        # A few shops followed over many drifting days are a series, not a sample of shops.
        and not (drifting and column.count < drifting.count)
        and (_has_equal_visits(column) or any(_is_once_at_each(column, time) for time in times))
    ]


def _has_equal_visits(column: Column) -> bool:
    """Many cases with about equally many rows. A counter that starts anew has that shape too."""
    sizes, k = column.tally[1], column.count
    is_counter = np.array_equal(column.values[k:], column.values[:-k])
    is_plain = not is_counter and not vocabulary.names_category(column.name)
    return is_plain and k >= max(20, sizes.mean()) and is_too_even(sizes)


def _is_once_at_each(column: Column, time: Column) -> bool:
    """Whether a value hardly ever recurs at one time, where chance would repeat many a pair."""
    if column.tally[1].max() > 1.5 * time.count:
        return False
    rows = np.flatnonzero(~np.isnan(column.values + time.values))[:_LONG]
    values, when = column.values[rows], time.values[rows]
    by_chance = _repeats(values, np.random.default_rng(0).permutation(when))
    return by_chance >= 15 + 10 * _repeats(values, when)


def _follows_time(column: Column, time: Column) -> bool:
    """Whether rows of one time share its value, as they would a day's weather."""
    values, times = column.values[:_LONG], time.values[:_LONG]
    return _repeats(values, times) > 0.8 * max(_repeats(times, times), 0.1 * len(times))


def _repeats(first: Floats, second: Floats) -> int:
    return len(first) - len(pd.unique(pd.factorize(first)[0] * _LONG + pd.factorize(second)[0]))


def is_no_category(column: Column, *, is_marked: bool = False) -> bool:
    """Whether it looks like an id, and not like a category, whose values new rows would share.

    `is_marked` says that rows of one value are alike in other columns too.
    """
    sizes = column.tally[1]
    if not column.is_whole:
        # A person's exact age recurs at each visit; a rounded measurement has popular values.
        return bool(column.count >= 30 and sizes.std() < 0.8 * sizes.mean())
    is_balanced = column.is_in_blocks and is_too_even(sizes)
    return column.count > _MANY_VALUES or is_balanced or (is_marked and column.count >= 40)


def is_sorted_by(columns: list[Column], reach: int) -> bool:
    """Whether a sort by ordinary columns explains why rows within `reach` are alike."""
    # A rising counter, such as an invoice's number, only records the order in which rows came.
    keys = [column for column in columns if not (is_time(column) or _is_counter(column))]
    if not keys:
        return False
    n_rows = len(keys[0].values)
    stride = 1 + n_rows // 5000
    steps = np.array([np.diff(column.values[::stride]) for column in keys])
    steps = steps[np.isnan(steps).sum(axis=1) < steps.shape[1] / 2]
    # Each further key of a sort is in order within the ties of the keys before it.
    breaks = 0
    for _ in range(6):
        is_key = np.any(steps > 0, axis=1) != np.any(steps < 0, axis=1)
        is_tied = ~np.any(np.abs(steps[is_key]) > 0, axis=0)
        steps, breaks = steps[:, is_tied], breaks + int(np.sum(~is_tied))
    blocks = max([breaks, *(c.count for c in keys if c.kind == TEXT and c.is_in_blocks)])
    # People listed state by state make runs far shorter than the blocks of the sort.
    return blocks >= max(6, n_rows / (8 * max(reach, stride)))


def _is_counter(column: Column) -> bool:
    is_fine = column.kind == NUMBER and column.count > 0.9 * len(column.values)
    return bool(column.name) and is_fine and column.is_whole

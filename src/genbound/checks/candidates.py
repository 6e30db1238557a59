"""A table's columns as numbers, and which of them may hold groups, times or the file's order."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from genbound.checks import vocabulary
from genbound.tables.cells import DATE, NUMBER, TEXT, column_kind, split_cells

Floats = NDArray[np.float64]
Rows = NDArray[np.intp]

_LONG = 20_000
_STAMPS = ((5e8, 4e9), (5e11, 4e12), (1900e4, 2100e4), (1900e2, 2100e2), (1800, 2100))


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    kind: int
    values: Floats
    """Numbers, days or codes of texts. NaN where missing."""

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
        if np.all(steps >= 0) or np.all(steps <= 0):
            return True
        return bool(np.count_nonzero(steps) < min(1.1 * self.count, len(steps) / 1.5))


def read_column(name: str, series: pd.Series) -> Column:
    if len(series) > _LONG and series.dtype.kind == "O":
        # Parsing a million different cells one by one would take too long.
        kind = read_column(name, series.iloc[:: len(series) // 1000]).kind
        if kind == DATE:
            series = pd.to_datetime(series.astype(str), errors="coerce", format="ISO8601", utc=True)
        elif kind == TEXT:
            codes = pd.factorize(series.astype(str).where(series.notna()))[0]
            return Column(name, TEXT, np.where(codes < 0, np.nan, codes))
    cells = split_cells(series)
    kind = NUMBER if series.dtype.kind in "biuf" else column_kind(cells, None)
    # Numbers among texts are codes too, and must not meet the texts' positions.
    stray = cells.values + len(cells.texts) if kind == TEXT else np.nan
    values = np.where(cells.kinds == kind, cells.values, stray)
    return Column(name, kind, np.clip(values, -1e30, 1e30, out=values))


def read_columns(frame: pd.DataFrame) -> list[Column]:
    """In order of name, so that the table's own order of columns decides nothing."""
    columns = [read_column(str(label), series) for label, series in frame.items()]
    return sorted(columns, key=lambda column: column.name.casefold())


def is_time(column: Column) -> bool:
    name = column.name
    is_named = vocabulary.names_time(name) or vocabulary.names_clock(name)
    if column.kind == TEXT or not (is_named or column.kind == DATE):
        return False
    if column.count < 3 or vocabulary.names_origin(name):
        return False
    low, high = column.tally[0][[0, -1]]
    if column.kind == DATE or any(first <= low and high <= last for first, last in _STAMPS):
        return True
    # A duration has gaps and a long tail; a count of periods has neither.
    is_even = column.tally[1].max() <= 3 * np.median(column.tally[1]) + 10
    counts_periods = column.is_whole and high - low < 1.1 * column.count and is_even
    return vocabulary.names_clock(name) and bool(counts_periods or column.is_in_blocks)


def is_repeated_id(column: Column) -> bool:
    """Named like an id, with more than a handful of values and more than stray repeats."""
    name = column.name
    if not vocabulary.names_id(name) or vocabulary.names_category(name) or is_time(column):
        return False
    fewest, filled = (5 if vocabulary.names_owner(name) else 10), column.tally[1].sum()
    repeats = filled - column.count >= 0.1 * len(column.values)
    return bool(column.count >= fewest and repeats and column.is_whole)


def may_hold_groups(column: Column) -> bool:
    """Many rows share their value, and no value dominates."""
    sizes, n_rows = column.tally[1], len(column.values)
    shared = sizes[sizes > 1]
    return bool(len(shared) >= 8 and shared.sum() >= 0.3 * n_rows and shared.max() <= n_rows / 4)


def is_panel_key(column: Column, times: list[Column]) -> bool:
    """Whether each value occurs once at each time, where chance would repeat many a pair."""
    for time in times:
        pairs = pd.DataFrame({"value": column.values, "time": time.values}).dropna()[:_LONG]
        mixed = pairs.assign(time=np.random.default_rng(0).permutation(pairs["time"]))
        if mixed.duplicated().sum() >= 15 + 10 * pairs.duplicated().sum():
            return True
    return False


def is_no_category(column: Column, times: list[Column]) -> bool:
    """Whether its shape alone tells it from a category, whose values new rows would share."""
    sizes = column.tally[1]
    if is_panel_key(column, times):
        return True
    if vocabulary.names_category(column.name):
        return False
    is_balanced = sizes.var() < 0.1 * sizes.mean() and column.is_in_blocks
    is_fingerprint = column.count >= 30 and not column.is_whole
    return bool(column.count > 250 or is_balanced or is_fingerprint)


def explains_order(column: Column) -> bool:
    """Whether the file is sorted by this measurement, so that neighbours are bound to be alike."""
    if column.count < 8 or not column.is_in_blocks:
        return False
    numbers_rows = column.count == len(column.values) and column.is_whole
    return not (numbers_rows or is_time(column))

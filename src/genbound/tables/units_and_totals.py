"""Rows at a table's edges that describe the data and are none: units on top, totals below."""

import re
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from genbound.core.arrays import Floats, Mask, used_codes
from genbound.tables.cells import Cell
from genbound.tables.names import fold
from genbound.tables.notation import first_reading
from genbound.tables.raw import RawColumn

TOTAL_CAPTION = re.compile(r"((grand |sub-?)?totals?|sum|summe|gesamt|average|mean)( ?\(.*\))?:?")
_DASHES = re.compile(r"\s*[-–—]+\s*")
_ROWS_COMPARED = 20
_MAX_TOTALS = 3
EDGE_ROWS = _ROWS_COMPARED + _MAX_TOTALS
"""Only so many rows at either edge are looked at one by one."""


class Peek:
    """Single cells of a raw column, in whichever notation reads them first."""

    def __init__(self, raw: RawColumn) -> None:
        self.raw, self.numbers, self.texts = raw, raw.numbers, raw.distinct
        self.codes = raw.codes if len(self.texts) else None
        self._recurring: set[str] = set()
        self._summaries: list[tuple[float, ...]] = []

    def see_also(self, raw: RawColumn, rows: Mask) -> None:
        """Where the column holds only a file's edges, take account of some rows between them."""
        used = (raw.texts[code] for code in used_codes(raw.codes[rows]).tolist())
        self._recurring |= set(self.raw.texts).intersection(used)
        if any(
            isinstance(self.cell(row), float) for row in range(len(self.numbers))[-_MAX_TOTALS:]
        ):
            self._summaries.append(_summary(Peek(raw).quantities[rows]))

    def text(self, row: int) -> str:
        code = -1 if self.codes is None else int(self.codes[row])
        return "" if code < 0 else self.texts[code].as_py()

    def cell(self, row: int) -> Cell:
        number = float(self.numbers[row])
        return first_reading(self.text(row)) if np.isnan(number) else number

    def is_lone_word(self, row: int) -> bool:
        """Whether the cell is text or a dash, and the only such cell in its column."""
        is_word = isinstance(self.cell(row), str) or _DASHES.fullmatch(self.text(row))
        if self.codes is None or not is_word or self.text(row) in self._recurring:
            return False
        return bool(np.count_nonzero(self.codes == self.codes[row]) == 1)

    def says_total(self, row: int) -> bool:
        return bool(TOTAL_CAPTION.fullmatch(fold(self.text(row)))) and self.is_lone_word(row)

    def holds_quantities(self, rows: range) -> bool:
        cells = [cell for cell in map(self.cell, rows) if cell is not None]
        return bool(cells) and not any(isinstance(cell, str) for cell in cells)

    @cached_property
    def quantities(self) -> Floats:
        if self.codes is None:
            return self.numbers
        cells = map(first_reading, self.texts.to_pylist())
        values = np.array([cell if isinstance(cell, float) else np.nan for cell in cells])
        return np.where(self.codes >= 0, values[self.codes], self.numbers)

    def sums_up(self, row: int, *, or_averages: bool = False) -> bool:
        above = np.array([*self._summaries, _summary(self.quantities[:row])])
        count, nonzero, total = above[:, :3].sum(axis=0)
        wanted = [total] * int(nonzero > 2)
        if or_averages and count > 2 and above[:, 3].min() < above[:, 4].max():
            wanted.append(total / count)
        return bool(np.isclose(self.quantities[row], wanted, rtol=1e-4, atol=0).any())


def _summary(numbers: Floats) -> tuple[float, ...]:
    numbers = numbers[np.isfinite(numbers)]
    extremes = numbers.min(initial=np.inf), numbers.max(initial=-np.inf)
    return len(numbers), int(np.count_nonzero(numbers)), numbers.sum(), *extremes


def units_and_totals(columns: Sequence[Peek], end: int) -> dict[int, str]:
    """What each such row is, by its position among the `end` rows."""
    found = {0: "units"} if end > 2 and _is_units(columns, end) else {}
    for row in range(max(2, end - _MAX_TOTALS), end):
        captioned = "totals" in found.values() and any(c.says_total(row) for c in columns)
        if captioned or _is_total(columns, row):
            found[row] = "totals"
    return found


def _is_units(columns: Sequence[Peek], end: int) -> bool:
    """Whether the first row has only words of its own, some of them above numbers."""
    written = []
    for column in columns:
        if column.is_lone_word(0):
            written.append(column)
        elif column.cell(0) is not None:
            return False
    below = range(1, min(end, _ROWS_COMPARED))
    units = [column.text(0).strip() for column in written if column.holds_quantities(below)]
    return len(units) > 1 or any(unit[0] + unit[-1] in ("()", "[]") for unit in units)


def _is_total(columns: Sequence[Peek], row: int) -> bool:
    """Whether the row is called a total and looks it, or else holds several sums and no more."""
    captions = [column for column in columns if column.says_total(row)]
    # A row that has one of a column's usual categories, such as a class, is data unless it sums.
    has_category = any(isinstance(c.cell(row), str) and not c.is_lone_word(row) for c in columns)
    is_plain = bool(captions) and not has_category
    before = range(max(1, row - _ROWS_COMPARED), row)
    if is_plain and any(column.holds_quantities(before) for column in captions):
        return True
    if is_plain and all(column.cell(row) is None for column in columns if column not in captions):
        return len(columns) > len(captions)
    filled = [c for c in columns if isinstance(c.cell(row), float) and c.cell(row) != 0]
    # Adding up a column of many texts, such as ids, is slow, and another seldom leaves the need.
    filled.sort(key=lambda column: len(column.texts))
    if captions:
        return any(column.sums_up(row, or_averages=True) for column in filled)
    is_data = has_category or len(filled) < 2 or row < 10
    return not is_data and all(column.sums_up(row) for column in filled)

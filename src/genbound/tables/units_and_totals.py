"""Rows at a table's edges that describe the data and are none: units on top, totals below."""

import re

import numpy as np

from genbound.core.arrays import Floats
from genbound.tables.cells import Cell
from genbound.tables.names import fold
from genbound.tables.notation import first_reading
from genbound.tables.raw import RawColumn

TOTAL_CAPTION = re.compile(r"((grand |sub-?)?totals?|sum|summe|gesamt|average|mean)( ?\(.*\))?:?")
_DASHES = re.compile(r"\s*[-–—]+\s*")
_ROWS_COMPARED = 20
_MAX_TOTALS = 3


def units_and_totals(raw: list[RawColumn], end: int) -> dict[int, str]:
    """What each such row is, by its position among the `end` rows."""
    if end < 3:
        return {}
    columns = [_Peek(column) for column in raw]
    found = {0: "units"} if _is_units(columns, end) else {}
    below_total = False
    for row in range(max(2, end - _MAX_TOTALS), end):
        captioned = below_total and any(column.says_total(row) for column in columns)
        if captioned or _is_total(columns, row):
            found[row], below_total = "totals", True
    return found


class _Peek:
    """Single cells of a raw column, in whichever notation reads them first."""

    def __init__(self, raw: RawColumn) -> None:
        self.numbers, self.texts = raw.numbers, raw.texts
        self.codes = raw.codes if self.texts else None

    def text(self, row: int) -> str:
        return "" if self.codes is None or self.codes[row] < 0 else self.texts[self.codes[row]]

    def cell(self, row: int) -> Cell:
        number = float(self.numbers[row])
        return first_reading(self.text(row)) if np.isnan(number) else number

    def is_lone_word(self, row: int) -> bool:
        """Whether the cell is text or a dash, and the only such cell in its column."""
        is_word = isinstance(self.cell(row), str) or _DASHES.fullmatch(self.text(row))
        if self.codes is None or not is_word:
            return False
        return bool(np.count_nonzero(self.codes == self.codes[row]) == 1)

    def says_total(self, row: int) -> bool:
        return bool(TOTAL_CAPTION.fullmatch(fold(self.text(row)))) and self.is_lone_word(row)

    def holds_quantities(self, rows: range) -> bool:
        cells = [cell for cell in map(self.cell, rows) if cell is not None]
        return bool(cells) and not any(isinstance(cell, str) for cell in cells)

    def above(self, row: int) -> Floats:
        numbers = self.numbers[:row]
        if self.codes is not None:
            cells = map(first_reading, self.texts)
            values = np.array([cell if isinstance(cell, float) else np.nan for cell in cells])
            numbers = np.where(self.codes[:row] >= 0, values[self.codes[:row]], numbers)
        return numbers[np.isfinite(numbers)]


def _is_units(columns: list[_Peek], end: int) -> bool:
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


def _is_total(columns: list[_Peek], row: int) -> bool:
    """Whether the row is called a total and looks it, or else holds several sums and no more."""
    captions = [column for column in columns if column.says_total(row)]
    # A row that has one of a column's usual categories, such as a class, is data unless it sums.
    is_plain = bool(captions) and not any(
        isinstance(column.cell(row), str) and not column.is_lone_word(row) for column in columns
    )
    before = range(max(1, row - _ROWS_COMPARED), row)
    if is_plain and any(column.holds_quantities(before) for column in captions):
        return True
    if is_plain and all(column.cell(row) is None for column in columns if column not in captions):
        return len(columns) > len(captions)
    sums = 0
    for column in columns:
        value = column.cell(row)
        if not isinstance(value, float) or value == 0:
            if not captions and isinstance(value, str) and not column.is_lone_word(row):
                return False
            continue
        above = column.above(row)
        if np.count_nonzero(above) > 2 and np.isclose(value, above.sum(), rtol=1e-4, atol=0):
            sums += 1
        elif not captions:
            return False
        elif len(above) > 2 and np.ptp(above) > 0 and np.isclose(value, above.mean(), 1e-4, 0):
            sums += 1
    return sums > 0 if captions else sums > 1 and row >= 10

"""The sizes of table that are accepted."""

from genbound.core.errors import InputError

MIN_ROWS = 10
FEWEST_ROWS_TO_NAME = 5
"""A text that fewer rows have could tell who they are, and is not saved."""
MAX_CLASSES = 1_000
MAX_ROWS = 100_000_000
MAX_COLUMNS = 100_000
MAX_CELLS = 2_000_000_000
MAX_FILE_BYTES = 32 * 2**30
MAX_LINE_CHARACTERS = 2**24
MAX_WORKBOOK_BYTES = 4 * 2**30
MAX_JSON_CHARACTERS = 2**29
MAX_SHEET_CELLS = 100_000_000
"""Calamine's own limit, which counts the empty cells between the corners too."""
HEADER_SEARCH_ROWS = 100


def check_size(rows: float, columns: int) -> None:
    for found, limit, unit in (
        (columns, MAX_COLUMNS, "columns"),
        (rows, MAX_ROWS, "rows"),
        (rows * columns, MAX_CELLS, "cells"),
    ):
        if found > limit:
            raise InputError(f"the table has more than {limit:,} {unit}; use a part of it")

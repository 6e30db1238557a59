"""Spreadsheet files."""

import fnmatch
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime, time, timedelta
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from genbound.core.errors import InputError, refusing
from genbound.tables import limits
from genbound.tables.header import REPEATED_HEADER, find_header, repeats_header
from genbound.tables.names import fold
from genbound.tables.options import ReadOptions
from genbound.tables.raw import RawColumn
from genbound.tables.source import Chunks, Source
from genbound.tables.wording import listed_texts, quoted

BATCH_ROWS = 10_000
_PERCENT_FORMAT = re.compile(rb'xf [^>]*numFmtId="(9|10)"|formatCode="[^"]*%|type="percentage"')
_SPANNED_ROWS = re.compile(rb'number-rows-spanned="(\d+)"')
_EXTENT = re.compile(r'dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"')


class Workbook(Source):
    def _header(self, wanted: Sequence[str]) -> list[str]:
        if zipfile.is_zipfile(self.path):
            with zipfile.ZipFile(self.path) as archive:
                _check_size(archive)
        with self.path.open("rb") as file:
            workbook = CalamineWorkbook.from_filelike(file)
        offered = _offered_sheets(workbook, self.options)
        self._is_ods = bool(self._part("mimetype"))
        tops = partial(_sheet_tops, workbook, offered, load_merged_cells=not self._is_ods)
        try:
            self._sheet, self._above, names = find_header(tops(), wanted)
        except InputError as error:
            hidden = [name for name in workbook.sheet_names if name not in offered]
            if self.options.sheet is not None or not hidden:
                raise
            hint = f"only --sheet reads {listed_texts(hidden)}, hidden"
            raise type(error)(f"{error} ({hint})") from None
        limits.check_size(self._sheet.height, self._sheet.width)
        if self.options.sheet is None and len(workbook.sheet_names) > 1:
            keys = set(map(fold, wanted))
            fitting = [
                other.name
                for other, top in tops()
                if any(keys <= set(map(fold, row)) and _is_like(row, names) for row in top)
            ]
            if len(fitting) > 1 and not self.options.is_version_1:
                raise InputError(
                    f"the sheets {listed_texts(fitting)} all have these columns; "
                    "name one with --sheet"
                )
            self.notes.append(
                f"read sheet {quoted(self._sheet.name)} only, of {len(workbook.sheet_names)}; "
                "choose another with --sheet"
            )
        return names

    def shows_percentages(self) -> bool:
        """Whether any cell has such a format. Calamine gives the bare fraction."""
        styles = self._part("xl/styles.xml") or self._part("content.xml")
        return bool(_PERCENT_FORMAT.search(styles))

    def stream(self, positions: Sequence[int]) -> Iterator[Chunks]:
        self.skipped.clear()
        self.blank_lines.clear()
        below = islice(enumerate(self._unmerged_rows(), 1), self._above + 1, None)
        while batch := list(islice(below, BATCH_ROWS)):
            rows = {}
            for line, row in batch:
                if repeats_header(map(_as_shown, row), self.header):
                    self.skipped[REPEATED_HEADER].append(line)
                elif any(not isinstance(cell, str) or cell.strip() for cell in row):
                    rows[line] = row
                else:
                    self.blank_lines.append(line)
            if rows:
                yield [[row[at] for row in rows.values()] for at in positions], np.array(list(rows))

    def _unmerged_rows(self) -> Iterator[list[Any]]:
        """A merged cell holds for each row that it spans, but in its first column alone.

        Else a remark across the truth and the prediction would count as a right answer.
        """
        spans, first = defaultdict(list), (self._sheet.start or (0, 0))[1]
        for (top, left), (bottom, _) in self._merged_cells():
            if self._above < top < bottom and 0 <= left - first < self._sheet.width:
                spans[top].append((left - first, bottom))
        filling: list[tuple[int, int, Any]] = []
        for index, row in enumerate(self._sheet.iter_rows()):
            filling = [span for span in filling if span[1] >= index]
            if any(cell != "" for cell in row):
                for column, _, value in filling:
                    row[column] = value
            filling += [(column, bottom, row[column]) for column, bottom in spans.get(index, ())]
            yield row

    def _merged_cells(self) -> list[Any]:
        if self.options.is_version_1:
            return []
        if not self._is_ods:
            return self._sheet.merged_cell_ranges
        # Calamine does not list those of an ods file. A title may have some.
        spans = map(int, _SPANNED_ROWS.findall(self._part("content.xml")))
        if sum(span - 1 for span in spans) > max(0, self._above - 1):
            raise InputError("the workbook has merged cells; unmerge them, or save it as xlsx")
        return []

    def _part(self, name: str) -> bytes:
        with suppress(zipfile.BadZipFile, KeyError), zipfile.ZipFile(self.path) as archive:
            return archive.read(name)
        return b""

    def as_arrow(self, chunk: Sequence[Any]) -> pa.Array:
        return pa.array([_as_shown(cell) or None for cell in chunk], pa.string())

    def add(self, column: RawColumn, chunk: Sequence[Any], lines: Any) -> None:
        numbers, rest = np.full(len(chunk), np.nan), list(chunk)
        for row, cell in enumerate(() if column.verbatim else chunk):
            if type(cell) in (float, int, timedelta):
                numbers[row] = cell / timedelta(days=1) if isinstance(cell, timedelta) else cell
                rest[row] = ""
        column.add(numbers, self.as_arrow(rest))

    @contextmanager
    def _damage(self) -> Iterator[None]:
        problem = "the workbook is truncated, damaged or locked"
        kinds = CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError
        with refusing(problem, "save it again as xlsx without a password", *kinds):
            try:
                yield
            except CalamineError as error:
                if "cell limit" in str(error).lower():
                    raise _too_large("far") from None
                raise


def _is_like(row: Sequence[str], header: Sequence[str]) -> bool:
    """A sheet that describes the columns has each name in a row of its own."""
    own, names = (set(map(fold, cells)) - {""} for cells in (row, header))
    return len(own & names) > 1 or own == names


def _check_size(archive: zipfile.ZipFile) -> None:
    """Refuse from the archive's own figures: calamine ends the process if memory runs out."""
    for name in fnmatch.filter(archive.namelist(), "xl/worksheets/*.xml"):
        with archive.open(name) as sheet:
            for letters, height in _EXTENT.findall(sheet.read(2000).decode("latin-1")):
                width = sum((ord(c) - 64) * 26**place for place, c in enumerate(letters[::-1]))
                if width * int(height) > limits.MAX_SHEET_CELLS:
                    raise _too_large(f"to cell {letters}{height}")
    if sum(member.file_size for member in archive.infolist()) > limits.MAX_WORKBOOK_BYTES:
        raise InputError(
            f"the workbook unpacks to over {limits.MAX_WORKBOOK_BYTES // 2**30} GiB; "
            "save the table as CSV or Parquet"
        )


def _too_large(reach: str) -> InputError:
    return InputError(
        f"a sheet reaches {reach}, over {limits.MAX_SHEET_CELLS:,} cells; delete its unused rows "
        "and columns, or save the table as CSV"
    )


def _offered_sheets(workbook: CalamineWorkbook, options: ReadOptions) -> list[str]:
    """A hidden sheet is seldom the one that its sender means."""
    if options.sheet is None:
        shown = [s.name for s in workbook.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        return workbook.sheet_names if options.is_version_1 else shown
    if names := [name for name in workbook.sheet_names if fold(name) == fold(options.sheet)]:
        return names
    raise InputError(
        f"the workbook has no sheet {quoted(options.sheet)}; "
        f"give --sheet one of {listed_texts(workbook.sheet_names)}"
    )


def _sheet_tops(
    workbook: CalamineWorkbook, names: Sequence[str], *, load_merged_cells: bool
) -> Iterator[tuple[CalamineSheet, list[list[str]]]]:
    for name in names:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=load_merged_cells)
        if sheet.height:
            top = islice(sheet.iter_rows(), limits.HEADER_SEARCH_ROWS + 5)
            yield sheet, [[_as_shown(cell) for cell in row] for row in top]


def _as_shown(cell: object) -> str:
    if isinstance(cell, bool):
        return "TRUE" if cell else "FALSE"
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, datetime) and cell.time() == time():
        return str(cell.date())
    return str(cell)

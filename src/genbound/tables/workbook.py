"""Spreadsheet files."""

import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from datetime import datetime, time, timedelta
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from genbound.core.errors import InputError, refusing
from genbound.tables import limits
from genbound.tables.header import REPEATED_HEADER, find_header, repeats_header
from genbound.tables.names import fold
from genbound.tables.raw import RawColumn
from genbound.tables.source import Chunks, Source
from genbound.tables.wording import listed_texts, quoted

BATCH_ROWS = 10_000
_PERCENT_FORMAT = re.compile(rb'xf [^>]*numFmtId="(9|10)"|formatCode="[^"]*%|type="percentage"')
_EXTENT = re.compile(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"')


class Workbook(Source):
    def _header(self, wanted: Sequence[str]) -> list[str]:
        _check_size(self.path)
        with self.path.open("rb") as file:
            workbook = CalamineWorkbook.from_filelike(file)
        sheet, row, names = find_header(_sheet_tops(workbook, self.options.sheet), wanted)
        limits.check_size(sheet.height, sheet.width)
        self._rows = islice(enumerate(sheet.iter_rows(), 1), row + 1, None)
        if self.options.sheet is None and len(workbook.sheet_names) > 1:
            keys = set(map(fold, wanted))
            fitting = [
                other.name
                for other, top in _sheet_tops(workbook, None)
                if keys and any(keys <= set(map(fold, row)) and _is_like(row, names) for row in top)
            ]
            if len(fitting) > 1:
                raise InputError(
                    f"the sheets {listed_texts(fitting)} all have these columns; "
                    "name one with --sheet"
                )
            self.notes.append(
                f"read sheet {quoted(sheet.name)} only, of {len(workbook.sheet_names)}; "
                "choose another with --sheet"
            )
        return names

    @property
    def shows_percentages(self) -> bool:
        """Whether any cell has such a format. Calamine gives the bare fraction."""
        with suppress(zipfile.BadZipFile, KeyError), zipfile.ZipFile(self.path) as archive:
            name = "content.xml" if self.path.suffix.lower() == ".ods" else "xl/styles.xml"
            return bool(_PERCENT_FORMAT.search(archive.read(name)))
        return False

    def _load(self, most_rows: float) -> None:
        self._collect(self._batches(), most_rows)

    def _batches(self) -> Iterator[Chunks]:
        while batch := list(islice(self._rows, BATCH_ROWS)):
            rows = {}
            for line, row in batch:
                if repeats_header(map(_as_shown, row), self.header):
                    self.skipped[REPEATED_HEADER].append(line)
                elif any(not isinstance(cell, str) or cell.strip() for cell in row):
                    rows[line] = row
                else:
                    self.blank_lines.append(line)
            if rows:
                yield list(zip(*rows.values(), strict=True)), np.array(list(rows))

    def _add(self, column: RawColumn, chunk: Sequence[Any]) -> None:
        numbers = np.full(len(chunk), np.nan)
        texts: list[str | None] = [None] * len(chunk)
        for row, cell in enumerate(chunk):
            if column.verbatim or type(cell) not in (float, int, timedelta):
                texts[row] = _as_shown(cell) or None
            else:
                numbers[row] = cell / timedelta(days=1) if isinstance(cell, timedelta) else cell
        column.add(numbers, pa.array(texts, pa.string()))

    def _damage(self) -> AbstractContextManager[None]:
        problem = "the workbook is truncated, damaged or locked"
        kinds = CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError
        return refusing(problem, "save it again as xlsx without a password", *kinds)


def _is_like(row: Sequence[str], header: Sequence[str]) -> bool:
    """A sheet that describes the columns has each name in a row of its own."""
    return len(set(map(fold, row)).intersection(map(fold, header)) - {""}) > 1


def _check_size(path: Path) -> None:
    """Refuse from the archive's own figures: calamine ends the process if memory runs out."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            if name.startswith("xl/worksheets/") and name.endswith(".xml"):
                with archive.open(name) as sheet:
                    _check_extent(sheet.read(2000))
        if sum(member.file_size for member in archive.infolist()) > limits.MAX_WORKBOOK_BYTES:
            raise InputError(
                f"the workbook unpacks to over {limits.MAX_WORKBOOK_BYTES // 2**30} GiB; "
                "save the table as CSV or Parquet"
            )


def _check_extent(sheet_start: bytes) -> None:
    if (corner := _EXTENT.search(sheet_start)) is None:
        return
    letters, height = corner[1].decode(), int(corner[2])
    width = sum((ord(letter) - 64) * 26**place for place, letter in enumerate(letters[::-1]))
    if width * height > limits.MAX_SHEET_CELLS:
        raise InputError(
            f"a sheet reaches to cell {letters}{height}, over {limits.MAX_SHEET_CELLS:,} "
            "cells; delete its unused rows and columns, or save the table as CSV"
        )


def _sheet_tops(
    workbook: CalamineWorkbook, chosen: str | None
) -> Iterator[tuple[CalamineSheet, list[list[str]]]]:
    names = workbook.sheet_names
    if chosen is not None:
        names = [name for name in names if fold(name) == fold(chosen)]
        if not names:
            raise InputError(
                f"the workbook has no sheet {quoted(chosen)}; "
                f"give --sheet one of {listed_texts(workbook.sheet_names)}"
            )
    for name in names:
        sheet = workbook.get_sheet_by_name(name)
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

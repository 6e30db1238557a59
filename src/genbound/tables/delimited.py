"""The rows of CSV and TSV files.

Arrow parses a file in which every line is one full row. Any other file goes through the standard
library's parser, which is slower but knows each row's line and notices a quote left open.
"""

import csv
import io
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
from numpy.typing import NDArray

from genbound.core.errors import InputError
from genbound.tables import limits
from genbound.tables.cells import standard_cell
from genbound.tables.header import REPEATED_HEADER, filled, repeats_header, with_placeholders
from genbound.tables.names import match_columns
from genbound.tables.options import ReadOptions
from genbound.tables.raw import RawColumn, RawTable, text_bytes
from genbound.tables.text_layout import Layout, decoding, find_layout, limited_lines, open_text
from genbound.tables.wording import listed_lines

BLOCK_BYTES = 2**22
BATCH_CELLS = 500_000

TextRows = tuple[list[pa.Array], NDArray[np.int64]]
"""Columns of text, and the line of each row."""


class _IrregularError(Exception):
    """The parser in use cannot read this file, but the next one may."""


def read_delimited(
    path: Path,
    wanted: Sequence[str],
    verbatim: Sequence[str],
    options: ReadOptions,
    most_rows: float = math.inf,
) -> RawTable:
    layout = find_layout(path, wanted, options)
    with decoding(options.encoding):
        try:
            return _collect(layout, verbatim, options, most_rows, fast=True)
        except (_IrregularError, pa.ArrowInvalid):
            pass
        try:
            return _collect(layout, verbatim, options, most_rows, fast=False)
        except _IrregularError:
            return _collect(
                replace(layout, quoting=False), verbatim, options, most_rows, fast=False
            )


def stream_delimited(layout: Layout, noted: RawTable) -> Iterator[TextRows]:
    """The data rows. Lines that are none are recorded in `noted`.

    A slower parser takes over from the line at which a faster one gives up.
    """
    done = 0
    with decoding(layout.encoding):
        for quoting, fast in ((True, True), (True, False), (False, False)):
            noted.skipped.clear()
            with suppress(_IrregularError, pa.ArrowInvalid):
                for chunks, lines in _batches(replace(layout, quoting=quoting), noted, fast=fast):
                    noted.blank_lines.clear()
                    if (first := int(np.searchsorted(lines, done, "right"))) < len(lines):
                        done = lines[-1]
                        yield [chunk[first:] for chunk in chunks], lines[first:]
                return
    raise InputError(f"the rows after line {done} cannot be read; export the table again")


def _collect(
    layout: Layout, verbatim: Sequence[str], options: ReadOptions, most_rows: float, *, fast: bool
) -> RawTable:
    names = layout.names
    as_text = set(match_columns(verbatim, with_placeholders(names)))
    columns = [RawColumn(options.decimal, verbatim=i in as_text) for i in range(len(names))]
    table = RawTable(names, columns, np.empty(0, np.int64), point_expected=layout.sep == ",")
    all_lines, count = [table.lines], 0
    point_likely = table.point_expected
    for chunks, lines in _batches(layout, table, fast=fast):
        for column, chunk in zip(columns, chunks, strict=True):
            column.add_text(chunk, point_likely=point_likely)
            point_likely = point_likely or column.mark == "."
        all_lines.append(lines)
        count += len(all_lines[-1])
        limits.check_size(count, len(names))
        if count >= most_rows:
            break
    with layout.path.open("rb") as file:
        file.seek(-1, io.SEEK_END)
        table.ends_mid_line = file.read() not in b"\r\n\0"
    table.lines = np.concatenate(all_lines)
    return table


def _batches(layout: Layout, table: RawTable, *, fast: bool) -> Iterator[TextRows]:
    """Without blank rows and repeats of the header, which are noted in `table`."""
    for chunks, lines in _arrow_batches(layout) if fast else _csv_batches(layout, table):
        keep = np.ones(len(lines), bool)
        keep[_blank_rows(chunks)] = False
        table.blank_lines += lines[~keep].tolist()
        for row in _header_rows(chunks, layout.names):
            keep[row] = False
            table.skip(REPEATED_HEADER, int(lines[row]))
        if not keep.all():
            chunks = [chunk.filter(pa.array(keep)) for chunk in chunks]
        yield chunks, lines[keep]


def _blank_rows(chunks: list[pa.Array]) -> NDArray[np.intp]:
    rows = np.arange(len(chunks[0]))
    for chunk in chunks:
        blank = pc.equal(pc.utf8_trim_whitespace(chunk.take(rows)), "").fill_null(True)
        rows = rows[blank.to_numpy(zero_copy_only=False)]
        if not len(rows):
            break
    return rows


def _header_rows(chunks: list[pa.Array], names: list[str]) -> list[int]:
    # A header of numbers alone, such as 0,1,2, looks just like a row of data.
    worded = (i for i, name in enumerate(names) if isinstance(standard_cell(name), str))
    first = next(worded, None)
    if first is None:
        return []
    cells = pc.utf8_lower(pc.utf8_trim(chunks[first], " \t\ufeff"))
    rows = pc.indices_nonzero(pc.equal(cells, names[first].lower())).to_pylist()
    return [
        row for row in rows if repeats_header([chunk[row].as_py() or "" for chunk in chunks], names)
    ]


def _arrow_batches(layout: Layout) -> Iterator[TextRows]:
    if layout.sep == " " or not layout.sep.isascii():
        raise _IrregularError
    fields = [str(position) for position in range(len(layout.names))]
    reading = arrow_csv.ReadOptions(
        use_threads=False,
        block_size=max(BLOCK_BYTES, BLOCK_BYTES // 1000 * len(fields)),
        skip_rows=layout.header_lines,
        column_names=fields,
        encoding=layout.encoding or "utf8",
    )
    parsing = arrow_csv.ParseOptions(
        delimiter=layout.sep, newlines_in_values=True, ignore_empty_lines=False
    )
    converting = arrow_csv.ConvertOptions(
        column_types=dict.fromkeys(fields, pa.string()), null_values=[""], strings_can_be_null=True
    )
    line = layout.header_lines + 1
    with pa.OSFile(str(layout.path)) as file:
        for batch in arrow_csv.open_csv(file, reading, parsing, converting):
            chunks = batch.columns
            if any(_needs_care(chunk) for chunk in chunks):
                raise _IrregularError
            if layout.spaced:
                chunks = [pc.ascii_ltrim(chunk, " ") for chunk in chunks]
            yield chunks, np.arange(line, line + len(batch))
            line += len(batch)


def _needs_care(chunk: pa.Array) -> bool:
    """Whether a cell spans lines, or has a space before its opening quote."""
    characters = text_bytes(chunk)
    if b"\n" in characters or b"\r" in characters:
        return True
    return b'"' in characters and pc.match_substring_regex(chunk, '^ +"').true_count > 0


def _csv_batches(layout: Layout, table: RawTable) -> Iterator[TextRows]:
    numbered = _csv_rows(layout, table)
    while batch := list(islice(numbered, max(100, BATCH_CELLS // len(layout.names)))):
        cells = zip(*(row for row, _ in batch), strict=True)
        chunks = [pa.array([cell or None for cell in column], pa.string()) for column in cells]
        yield chunks, np.array([line for _, line in batch])


def _csv_rows(layout: Layout, table: RawTable) -> Iterator[tuple[list[str], int]]:
    width = len(layout.names)
    named = max(position for position, name in enumerate(layout.names, 1) if name or position == 1)
    with open_text(layout.path, layout.encoding) as file:
        reader = csv.reader(
            islice(limited_lines(file), layout.header_lines, None),
            delimiter=layout.sep,
            skipinitialspace=True,
            strict=True,
            quoting=csv.QUOTE_MINIMAL if layout.quoting else csv.QUOTE_NONE,
        )
        line = layout.header_lines + 1
        joined = []
        try:
            for row in reader:
                if len(row) == width:
                    yield row, line
                elif len(row) >= named and not filled(row[width:]):
                    yield (row + [""] * width)[:width], line
                elif filled(row) and _is_note(row):
                    table.skip("note", line)
                elif filled(row):
                    raise _ragged(line, len(row), width, is_last=not any(map(filled, reader)))
                else:
                    table.blank_lines.append(line)
                end = layout.header_lines + reader.line_num
                if end > line and _swallows_rows(row, layout.sep, end - line):
                    joined.append(line)
                line = end + 1
        except csv.Error:
            if layout.may_be_unquoted and layout.quoting:
                raise _IrregularError from None
            raise InputError(
                f"a quote on line {line} is not closed where its cell ends; close it, or export "
                "the table again if the file is truncated"
            ) from None
    if joined:
        table.notes.append(
            f"a quoted cell seems to swallow the rows below it, on {listed_lines(joined)}; "
            "check the quotes there"
        )


def _swallows_rows(row: list[str], sep: str, breaks: int) -> bool:
    return len(row) > 2 and any(cell.count(sep) == breaks * (len(row) - 1) for cell in row)


def _is_note(row: list[str]) -> bool:
    """Whether a row of the wrong length is a comment, a code fence or a sentence."""
    first = row[0].strip()
    if first.startswith(("#", "```")):
        return True
    has_separator = any(sep in first for sep in ";\t|") or first.count(",") > 1
    is_sentence = " " in first and isinstance(standard_cell(first), str) and not has_separator
    return len(row) == 1 and is_sentence


def _ragged(line: int, found: int, width: int, *, is_last: bool) -> InputError:
    if found > width:
        remedy = "quote cells that hold the separator, or name the separator with --sep"
    elif is_last:
        remedy = "the file looks truncated, so export it again or delete that line"
    else:
        remedy = "complete or delete that line"
    return InputError(f"the header has {width} cells but line {line} has {found}; {remedy}")

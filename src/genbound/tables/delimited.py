"""CSV and TSV files.

Arrow parses a file in which every line is one full row. Any other file goes through the standard
library's parser, which is slower but knows each row's line and notices a quote left open.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from genbound.core.errors import InputError
from genbound.tables import limits
from genbound.tables.cells import standard_cell
from genbound.tables.header import REPEATED_HEADER, filled, find_header, repeats_header
from genbound.tables.raw import RawColumn, text_bytes
from genbound.tables.source import Chunks, Source, read_ahead, unpacked, unpacker

SEPARATORS = ",;\t|"
BLOCK_BYTES = 2**22
BATCH_CELLS = 500_000
_COMMENTS = ("#", "```")
_QUOTED_NAMES = re.compile(r'"[^"]*"(."[^"]*")*\s*')
_SPACED_QUOTE = re.compile(r'\0 +"')
_MOST_NOTES = 10
_FAILURE = re.compile(
    r"\b(ERROR|FAILED|FATAL)\b"
    r"|(?i:^\W*(\w*error|exception|failed)\b *:|^traceback|^\W*skipp|crashed|timed ?out|no answer)"
)


class _IrregularError(Exception):
    """The parser in use cannot read this file, but the next one may."""


_GIVING_UP = _IrregularError, pa.ArrowInvalid, UnicodeError


class Delimited(Source):
    def _header(self, wanted: Sequence[str]) -> list[str]:
        top, size = [], 0
        for line in islice(self._text_lines(), limits.HEADER_SEARCH_ROWS + 5):
            top.append(line if size else line.lstrip("\ufeff"))
            size += len(line)
            if size > 2**20 and len(top) > 5:
                break
        declared = re.fullmatch(r"sep=(.)\s*", top[0]) if top else None
        separators = self.options.sep or (declared[1] if declared else SEPARATORS)
        is_from_r = bool(top and _QUOTED_NAMES.fullmatch(top[0]))
        separators += " " * (is_from_r and not self.options.sep)
        splits = ((sep, list(_split(top, sep))) for sep in separators)
        self._sep, row, names = find_header(splits, wanted, "name the separator with --sep")
        reader = _split(top, self._sep)
        next(islice(reader, row, None))
        self._header_lines, last_line = reader.line_num, top[reader.line_num - 1]
        self.point_expected = self._sep == ","
        # A space that follows each separator is no part of the next cell.
        self.is_spaced = self._sep + " " in last_line
        # Many programs write TSV without quoting, so that a quote is a plain character.
        may_be_unquoted = self._sep == "\t" and '"' not in last_line
        # The ways to parse that have not failed yet: by Arrow, or with this quoting.
        self._ways = [None, csv.QUOTE_MINIMAL, *[csv.QUOTE_NONE] * may_be_unquoted]
        # Some programs end the header with a separator and not the rows, or the other way round.
        below, *rest = list(filter(filled, reader)) or [names]
        # R's write.table starts each row with a quoted name of its own, and gives those no heading.
        is_wider = len(below) == len(names) + 1 and is_from_r and top[-1].startswith('"')
        is_named = len({cells[0] for cells in (below, *rest)}) > len(rest)
        if is_wider and is_named and any(cells[-1] for cells in (below, *rest)):
            self.index_names = ("Unnamed: 0",)
            return ["", *names]
        if filled(below[len(names) :]) or filled(names[len(below) :]):
            return names
        return (names + [""] * len(below))[: len(below)]

    def _load(self, most_rows: float) -> None:
        with self.path.open("rb") as file:
            file.seek(-1, io.SEEK_END)
            self.ends_mid_line = file.read() not in b"\r\n\0" and not unpacker(self.path)
        for batches in self._attempts():
            with suppress(*_GIVING_UP):
                self.collect(batches, most_rows)
                return

    def add(self, column: RawColumn, chunk: pa.Array, lines: Any) -> None:
        column.add_text(chunk, lines, point_likely=self._point_likely)
        self._point_likely |= column.mark == "."

    def stream(self, positions: Sequence[int]) -> Iterator[Chunks]:
        """A slower parser takes over from the line at which a faster one gives up."""
        done = 0
        for batches in self._attempts():
            with suppress(*_GIVING_UP):
                for chunks, lines in batches:
                    if (first := int(np.searchsorted(lines, done, "right"))) < len(lines):
                        done = lines[-1]
                        yield [chunks[at][first:] for at in positions], lines[first:]
                return

    def empty_rows(self) -> list[int]:
        """A line without separators is no row, unless it lies within a table of one column."""
        blank, last = set(self.blank_lines), self.lines.max(initial=0) * (len(self.names) == 1)
        numbered = enumerate(islice(self._text_lines(), max(blank, default=0)), 1)
        return [
            line
            for line, text in numbered
            if line in blank and (line < last or self._sep in text or '"' in text)
        ]

    def _attempts(self) -> Iterator[Iterator[Chunks]]:
        """The data rows from the start, as each parser in turn reads them."""
        while self._ways:
            way, was_spaced, self._point_likely = self._ways[0], self.is_spaced, self.point_expected
            self.skipped.clear()
            self.blank_lines.clear()
            batches = read_ahead(self._arrow_batches()) if way is None else self._csv_batches(way)
            yield map(self._data_among, batches)
            if self.is_spaced == was_spaced:
                del self._ways[0]
        raise InputError("the rows cannot be read; export the table again")

    def _data_among(self, batch: Chunks) -> Chunks:
        """Without blank rows and repeats of the header, which are noted."""
        chunks, lines = batch
        blank = np.arange(len(lines))
        for chunk in chunks:
            cells = pc.utf8_trim_whitespace(chunk.take(blank) if len(blank) < len(chunk) else chunk)
            blank = blank[pc.equal(cells, "").fill_null(True).to_numpy(zero_copy_only=False)]
            if not len(blank):
                break
        self.blank_lines += lines[blank].tolist()
        if headers := _header_rows(chunks, self.header):
            self.skipped[REPEATED_HEADER] += lines[headers].tolist()
        elif not len(blank):
            return batch
        keep = np.delete(np.arange(len(lines)), [*blank, *headers])
        return [chunk.take(keep) for chunk in chunks], lines[keep]

    def _text_lines(self) -> Iterator[str]:
        limit = limits.MAX_LINE_CHARACTERS
        csv.field_size_limit(max(csv.field_size_limit(), limit))
        with self.text() as file:
            while line := file.readline(limit + 1):
                if len(line) > limit:
                    raise InputError(
                        f"a line has over {limit:,} characters; check that this is a table"
                    )
                yield line

    def _arrow_batches(self) -> Iterator[Chunks]:
        if self._sep == " " or not self._sep.isascii():
            raise _IrregularError
        fields = [str(position) for position in range(len(self.names))]
        reading = arrow_csv.ReadOptions(
            use_threads=False,
            block_size=max(BLOCK_BYTES, BLOCK_BYTES // 1000 * len(fields)),
            skip_rows=self._header_lines,
            column_names=fields,
            encoding=self.options.encoding or "utf8",
        )
        parsing = arrow_csv.ParseOptions(
            delimiter=self._sep, newlines_in_values=True, ignore_empty_lines=False
        )
        types = dict.fromkeys(fields, pa.string())
        as_text = arrow_csv.ConvertOptions(
            column_types=types, null_values=[""], strings_can_be_null=True
        )
        line = self._header_lines + 1
        with unpacked(self.path) if unpacker(self.path) else pa.OSFile(str(self.path)) as file:
            for batch in arrow_csv.open_csv(file, reading, parsing, as_text):
                if any(map(_needs_care, chunks := batch.columns)):
                    raise _IrregularError
                if self.is_spaced:
                    chunks = [pc.ascii_ltrim(chunk, " ") for chunk in chunks]
                yield chunks, np.arange(line, line + len(batch))
                line += len(batch)

    def _csv_batches(self, quoting: Any) -> Iterator[Chunks]:
        numbered = self._csv_rows(quoting)
        while batch := list(islice(numbered, max(100, BATCH_CELLS // len(self.names)))):
            cells = zip(*(row for row, _ in batch), strict=True)
            chunks = [pa.array([cell or None for cell in column], pa.string()) for column in cells]
            yield chunks, np.array([line for _, line in batch])

    def _csv_rows(self, quoting: Any) -> Iterator[tuple[list[str], int]]:
        width, line = len(self.header), self._header_lines + 1
        named = max(at for at, name in enumerate(self.header, 1) if name or at == 1)
        sentences: list[int] = []
        notes: Counter[str] = Counter()
        below = islice(self._text_lines(), self._header_lines, None)
        skips_spaces = self.is_spaced or self._sep == " "
        reader = _split(below, self._sep, skips_spaces, strict=True, quoting=quoting)
        try:
            for row in reader:
                if not skips_spaces and _SPACED_QUOTE.search("\0".join(["", *row])):
                    self.is_spaced = True  # in the rows, if not in the header
                    raise _IrregularError
                if len(row) == width or (len(row) >= named and not filled(row[width:])):
                    if sentences and filled(row):
                        if not repeats_header(row, self.header):
                            raise _lost_row(sentences[0])
                        sentences.clear()  # the title of a second export
                        notes.clear()
                    yield row if len(row) == width else (row + [""] * width)[:width], line
                elif filled(row) and _is_note(row):
                    self.skipped["note"].append(line)
                    sentences += [line] * (not row[0].strip().startswith(_COMMENTS))
                    notes[text := re.sub(r"\d+", "", " ".join(row))] += 1
                    is_repeated = notes[text] > (2 if line in sentences else _MOST_NOTES)
                    if len(sentences) > _MOST_NOTES or is_repeated or _FAILURE.search(text):
                        raise _lost_row(line)
                elif filled(row):
                    raise _ragged(line, len(row), width, is_last=not any(map(filled, reader)))
                else:
                    self.blank_lines.append(line)
                end = self._header_lines + reader.line_num
                if end > line and _swallows_rows(row, self._sep, end - line):
                    raise InputError(
                        f"a quote on line {line} swallows the rows down to line {end}; delete it "
                        "or, if they are one cell, save the table as xlsx or Parquet"
                    )
                line = end + 1
        except csv.Error:
            if len(self._ways) > 1 or not skips_spaces:
                self.is_spaced |= len(self._ways) == 1
                raise _IrregularError from None
            raise InputError(
                f"a quote on line {line} is not closed where its cell ends; close it, or export "
                "the table again if the file is truncated"
            ) from None


def _split(lines: Any, sep: str, skips_spaces: bool = True, **dialect: Any) -> Any:
    return csv.reader(lines, delimiter=sep, skipinitialspace=skips_spaces, **dialect)


def _header_rows(chunks: Sequence[pa.Array], names: list[str]) -> list[int]:
    # A header of numbers alone, such as 0,1,2, looks just like a row of data.
    at = next((i for i, name in enumerate(names) if isinstance(standard_cell(name), str)), None)
    if at is None:
        return []
    characters, name = text_bytes(chunks[at]), names[at].lower()
    if characters.isascii() and name.encode() not in characters.lower():
        return []
    cells = pc.utf8_lower(pc.utf8_trim(chunks[at], " \t\ufeff"))
    rows = pc.indices_nonzero(pc.equal(cells, name)).to_pylist()
    return [row for row in rows if repeats_header([c[row].as_py() or "" for c in chunks], names)]


def _needs_care(chunk: pa.Array) -> bool:
    """Whether a cell spans lines, or has a space before its opening quote."""
    characters = text_bytes(chunk)
    if b"\n" in characters or b"\r" in characters:
        return True
    return b'"' in characters and pc.match_substring_regex(chunk, '^ +"').true_count > 0


def _swallows_rows(row: list[str], sep: str, breaks: int) -> bool:
    """Whether a cell's lines complete this row and begin others. Prose has spaces."""
    for at, cell in enumerate(row):
        wanted = [len(row) - 1 - at, *[len(row) - 1] * (breaks - 1), at]
        if [part.count(sep) for part in cell.splitlines()] == wanted:
            return len(row) > 1 and (" " if breaks == 1 else f"{sep} ") not in cell
    return False


def _lost_row(line: int) -> InputError:
    return InputError(
        f"line {line} holds a message where a row may be missing, and leaving it out would hide "
        "that; give the row its label and an empty prediction or, if it is a note, delete it"
    )


def _is_note(row: list[str]) -> bool:
    """Whether a row of the wrong length is a comment, a code fence or a sentence."""
    first = row[0].strip()
    if first.startswith(_COMMENTS):
        return True
    has_separator = any(sep in first for sep in ";\t|") or first.count(",") > 1
    is_sentence = " " in first and isinstance(standard_cell(first), str) and not has_separator
    return len(row) == 1 and is_sentence


def _ragged(line: int, found: int, width: int, *, is_last: bool) -> InputError:
    if found > width:
        remedy = "quote cells that hold the separator, or name the separator with --sep"
        remedy += "; if rows start with their names, head that column" * (found == width + 1)
    elif is_last:
        remedy = "the file looks truncated, so export it again or delete that line"
    else:
        remedy = "complete or delete that line"
    return InputError(f"the header has {width} cells but line {line} has {found}; {remedy}")

"""One file of any format: a header, the rows below it, and the values of those in hand."""

import bz2
import gzip
import io
import lzma
import math
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from itertools import islice
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from genbound.core.arrays import Array, Mask
from genbound.core.errors import InputError, first_line, refusing
from genbound.tables import limits
from genbound.tables.header import with_placeholders
from genbound.tables.names import match_columns
from genbound.tables.options import ReadOptions
from genbound.tables.raw import RawColumn, Reading
from genbound.tables.units_and_totals import Peek, units_and_totals
from genbound.tables.wording import drop_flag, listed_lines, listed_texts, quoted

Chunks = tuple[Sequence[Any], Any]
"""The cells of some rows, column by column, and the line of each row."""


class Source:
    """Opening finds the header that holds the `wanted` columns. The `verbatim` ones stay text.

    A format supplies the methods that are left open here.
    """

    point_expected = False
    """Whether the format itself speaks for a decimal point."""
    is_typed = False
    """Whether it tells the number 4 from the text 4."""
    ends_mid_line = is_spaced = False
    index_names: tuple[str, ...] = ()
    """The columns that only number the rows."""

    def __init__(
        self,
        path: Path,
        wanted: Sequence[str],
        verbatim: Iterable[str],
        options: ReadOptions,
        partition: Mapping[str, str | None],
    ) -> None:
        self.path, self.options, self.partition, self._is_loaded = path, options, partition, False
        self.lines: Any = np.empty(0, np.int64)
        """Where each row in hand stands in the file: all that are loaded, or a stream's latest."""
        self.skipped: dict[str, list[int]] = defaultdict(list)
        """The lines that are no data, by what they are."""
        self.blank_lines: list[int] = []
        self.notes: list[str] = []
        self.nullable: dict[str, str] = {}
        """The columns that pandas saved from a type such as Int64."""
        with self.reading():
            self.header = self._header(wanted)
        self.names = with_placeholders(self.header)
        self.positions = dict(zip(wanted, match_columns(wanted, self.names), strict=True))
        texts = {self.positions[name] for name in verbatim}
        self.columns = [
            RawColumn(name, options, verbatim=at in texts) for at, name in enumerate(self.names)
        ]

    def _header(self, wanted: Sequence[str]) -> list[str]:
        raise NotImplementedError

    def stream(self, positions: Sequence[int]) -> Iterator[Chunks]:
        """These columns, in the file's own types."""
        raise NotImplementedError

    def add(self, column: RawColumn, chunk: Any, lines: Any) -> None:
        raise NotImplementedError

    def _damage(self) -> AbstractContextManager[None]:
        """Explains the parser's own errors."""
        return nullcontext()

    def shows_percentages(self) -> bool:
        return False

    def as_arrow(self, chunk: Any) -> pa.Array:
        return chunk

    def empty_rows(self) -> list[int]:
        """Those of the `blank_lines` that are rows with nothing in their cells."""
        return self.blank_lines

    def _load(self, most_rows: float) -> None:
        self.collect(self.stream(range(len(self.names))), most_rows)

    def loaded(self, most_rows: float = math.inf) -> Self:
        """With every row in hand. They may be cut off soon after `most_rows`."""
        if most_rows == math.inf and self.path.stat().st_size > limits.MAX_FILE_BYTES:
            limit = f"{limits.MAX_FILE_BYTES // 2**30} GiB"
            raise InputError(f"{str(self.path)!r} is larger than {limit}; use a part of the table")
        if not self._is_loaded:
            with self.reading():
                self._load(most_rows)
            self._is_loaded = True
        return self

    def collect(
        self, batches: Iterable[Chunks], most_rows: float = math.inf, positions: Sequence[int] = ()
    ) -> None:
        """Take these rows in hand, in place of any others. By default they have every column."""
        columns = [self.columns[at] for at in positions] or self.columns
        for column in columns:
            column.clear()
        all_lines, count = [np.empty(0, np.int64)], 0
        for chunks, lines in batches:
            for column, chunk in zip(columns, chunks, strict=True):
                self.add(column, chunk, lines)
            all_lines.append(line_array(lines))
            limits.check_size(count := count + len(lines), len(columns))
            if count >= most_rows:
                break
        self.lines = np.concatenate(all_lines)

    def stored(self, names: Sequence[str], most_batches: int | None = None) -> pa.Table:
        """These columns as the file spells and holds them, in the rows that loading gives."""
        positions = match_columns(names, self.names)
        with self.reading():
            batches = islice(self.stream(positions), most_batches)
            parts = [list(map(self.as_arrow, chunks)) for chunks, _ in batches]
        spelt, nothing = [self.names[at] for at in positions], [pa.nulls(0)] * len(names)
        return pa.concat_tables(pa.table(part, spelt) for part in parts or [nothing])

    def named(self, names: Sequence[str]) -> dict[str, RawColumn]:
        positions = match_columns(names, self.names)
        return {name: self.columns[at] for name, at in zip(names, positions, strict=True)}

    def frame(
        self,
        columns: Mapping[str, RawColumn],
        keep: Mask,
        doubts: dict[str, str] | None = None,
        witnesses: Iterable[RawColumn] = (),
        frees: bool = False,
    ) -> pd.DataFrame:
        """These columns in the rows to keep. The `witnesses` also show the file's decimal mark.

        A column of doubtful notation is refused or, with `doubts` to take the reason, stays text.
        If it `frees` them, each raw column is cleared before the next is copied.
        """
        found = {name: Reading(raw, self.lines, keep) for name, raw in columns.items()}
        in_file, series = {way for raw in columns.values() for way in raw.evidence}, {}
        in_file.update(str(raw.mark) for raw in witnesses if raw.is_proved)
        for name, raw in columns.items():
            try:
                cells = found.pop(name).values(in_file, self.point_expected)
            except InputError as error:
                if doubts is None:
                    raise
                doubts[name], written = str(error), np.array([*raw.texts, None], object)[raw.codes]
                cells = np.where(raw.codes < 0, raw.numbers, written)[keep]
            # An explicit dtype keeps pandas from converting columns of objects.
            series[name] = (
                pd.Series(cells, dtype=object, copy=False) if cells.dtype == object else cells
            )
            if frees:
                raw.clear()
        return pd.DataFrame(series, pd.RangeIndex(np.count_nonzero(keep)), copy=False)

    def data_rows(self, peeks: Sequence[Peek] = ()) -> tuple[Mask, list[str]]:
        """Which of the rows in hand are data, and warnings about the lines that are not."""
        keep, others = np.ones(len(self.lines), bool), defaultdict(list)
        for row, what in units_and_totals(peeks or [*map(Peek, self.columns)], len(keep)).items():
            keep[row] = False
            others[what].append(int(self.lines[row]))
        return keep, self.warnings(**others)

    def warnings(self, **also_skipped: list[int]) -> list[str]:
        skipped = {**self.skipped, **also_skipped}.items()
        return self.notes + [f"left out {listed_lines(at)}: {why}, not data" for why, at in skipped]

    @contextmanager
    def reading(self) -> Iterator[None]:
        with reading(self.path), self._damage():
            yield

    @contextmanager
    def text(self) -> Iterator[io.TextIOWrapper]:
        try:
            with unpacked(self.path) as file:
                yield io.TextIOWrapper(file, self.options.encoding or "utf-8-sig", newline="")
        except UnicodeError:
            raise InputError(
                f"the file is not {self.options.encoding or 'UTF-8'} text; save it as UTF-8, or "
                "name its encoding with --encoding (such as cp1252 or utf-16)"
            ) from None


def check_readable(columns: Iterable[RawColumn]) -> None:
    for column in columns:
        if column.unreadable:
            raise InputError(
                f"column {quoted(column.name)} has type {quoted(column.unreadable)}; turn it "
                f"into columns of numbers, dates or text, or train with {drop_flag(column.name)}"
            )


def read_ahead(batches: Iterator[Any]) -> Generator[Any, None, None]:
    """Decode the next batch while the caller codes and counts this one."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = reader.submit(next, batches, None)
            yield batch


def line_array(lines: Any) -> Array:
    return np.arange(lines.start, lines.stop) if type(lines) is range else lines


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """In this block, a failure is the file's fault."""
    shown = repr(str(path))
    try:
        yield
    except OSError as error:
        cause = error.strerror or first_line(error)
        raise InputError(f"cannot read {shown} ({cause}); check the path and permissions") from None
    except MemoryError:
        raise InputError(f"{shown} does not fit in memory; use a part of the table") from None


def _only_member(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        # macOS adds a twin of each file, with a dot before its name.
        names = [n for n in archive.namelist() if n[-1:] != "/" and "/." not in f"/{n}"]
        if len(names) != 1:
            found = listed_texts(names) or "no file"
            raise InputError(f"{path.name} holds {found}; unpack it, and name one")
        return archive.open(names[0])


_UNPACKERS: dict[bytes, Callable[[Path], Any]] = {
    b"\x1f\x8b": gzip.open,
    **{b"BZh%d1AY" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda path: io.BufferedReader(pa.input_stream(path, "zstd")),
    b"PK\x03\x04": _only_member,
}
_DAMAGE = EOFError, OSError, RuntimeError, lzma.LZMAError, zipfile.BadZipFile, zlib.error


def unpacker(path: Path) -> Callable[[Path], Any] | None:
    """What opens the file, if it is compressed."""
    with path.open("rb") as file:
        start = file.read(8)
    return next((one for mark, one in _UNPACKERS.items() if start.startswith(mark)), None)


@contextmanager
def unpacked(path: Path) -> Iterator[Any]:
    opener, problem = unpacker(path), f"{path.name} is truncated, damaged or locked"
    guard = refusing(problem, "compress it again", *_DAMAGE * bool(opener))
    with guard, opener(path) if opener else path.open("rb") as file:
        yield file

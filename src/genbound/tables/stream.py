"""The one reader of tables: a file or a folder of files, whole or a batch at a time."""

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from genbound.core.errors import InputError
from genbound.core.progress import report_progress
from genbound.tables.batch import Batch, Coded, concatenate
from genbound.tables.delimited import read_delimited, stream_delimited
from genbound.tables.files import data_rows, read_raw, reader_for, skipped_notes
from genbound.tables.frames import as_they_come, features, stacked
from genbound.tables.header import column_names, with_placeholders
from genbound.tables.names import match_columns
from genbound.tables.options import ReadOptions
from genbound.tables.parquet import PANDAS_INDEX, damaged_parquet, read_parquet
from genbound.tables.raw import RawColumn, RawTable
from genbound.tables.resolve import resolve_columns
from genbound.tables.text_layout import find_layout
from genbound.tables.wording import quoted

T = TypeVar("T")

WHOLE_TEXT_BYTES = 2**24
"""A text file up to this size is read whole, which also finds its rows of units and totals."""
BATCH_CELLS = 2**20
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".tab")


def table_files(path: Path) -> list[Path]:
    """The file itself, or the tables anywhere in the folder, in the order of their names."""
    if not path.is_dir():
        return [path]
    # Writers of datasets leave markers and checksums under names that start so.
    files = [
        file
        for file in sorted(path.rglob("*"))
        if file.is_file()
        and file.name.lower() not in ("thumbs.db", "desktop.ini", "icon\r")  # from file managers
        and not any(part.startswith((".", "_", "~$")) for part in file.relative_to(path).parts)
    ]
    for file in files:
        is_text = file.suffix.lower() in _TABLE_SUFFIXES
        if not is_text and reader_for(file) is read_delimited:
            raise InputError(
                f"the folder holds {quoted(file.name)}, which is no CSV, TSV, Parquet or xlsx "
                "file; move it away, or name one file"
            )
    if not files:
        raise InputError(f"the folder {quoted(str(path))} holds no table; check the path")
    return files


@dataclass
class Table:
    """Iterating gives batches whose columns are named by role. `notes` fills as they are read.

    A file that is read whole is parsed once, whatever is then asked of it.
    """

    path: Path
    texts: Mapping[str, str]
    """For each role, the column to read as text."""
    numbers: Mapping[str, str]
    options: ReadOptions
    anchors: Sequence[str] = ()
    """Further columns by which the header is known."""
    notes: list[str] = field(default_factory=list)
    _parsed: tuple[Path, RawTable] | None = field(default=None, repr=False)

    def __iter__(self) -> Iterator[Batch]:
        return self._in_each_file(self._batches)

    def whole(self) -> Batch:
        batches = [batch for batch in self if len(batch)]
        if not batches:
            raise InputError(f"{self.path.name} has no rows below its header; export it again")
        return concatenate(batches)

    @property
    def wanted(self) -> list[str]:
        return list(dict.fromkeys([*self.texts.values(), *self.numbers.values(), *self.anchors]))

    @cached_property
    def header(self) -> list[str]:
        """The named columns."""
        file = table_files(self.path)[0]
        reader = reader_for(file) if file.is_file() and file.stat().st_size else None
        if reader is read_parquet:
            try:
                names = column_names(pq.read_schema(file).names)
            except (pa.ArrowException, OSError) as error:
                raise damaged_parquet(error) from None
            match_columns(self.wanted, names)
        elif reader is read_delimited:
            names = find_layout(file, self.wanted, self.options).names
        else:
            names = self.raw(file).names
        return [name for name in names if name and not name.startswith(PANDAS_INDEX)]

    def frame(self, names: Sequence[str]) -> pd.DataFrame:
        """These columns of every data row. `attrs["warnings"]` names the doubtful lines."""
        if not names:
            return pd.DataFrame()
        return stacked(self._in_each_file(lambda f: [features(self.raw(f), names, self.options)]))

    def glance(self, names: Sequence[str], n_rows: int | None = None) -> pd.DataFrame:
        """The first rows of columns that nobody asked for, so that no cell in them is refused."""
        frames: list[pd.DataFrame] = []
        for file in table_files(self.path) if names else ():
            left = None if n_rows is None else n_rows - sum(map(len, frames))
            if left is not None and left <= 0:
                break
            if self._streams(file):  # as in its batches, units and totals stay
                raw = self.raw(file) if left is None else self._read(file, most_rows=left)
                keep = np.ones(len(raw.lines), bool)
            else:
                keep = data_rows(raw := self.raw(file))[0]
            frames.append(as_they_come(raw, names, keep, self.options).iloc[:left])
        return stacked(frames) if frames else pd.DataFrame()

    def raw(self, file: Path) -> RawTable:
        """A copy of the parsed file, which may be used up."""
        if self._parsed is None or self._parsed[0] != file:
            self._parsed = file, self._read(file)
        return replace(self._parsed[1], columns=list(self._parsed[1].columns))

    def parsed_files(self) -> Iterator[RawTable]:
        """Each file whole. None is kept."""
        return self._in_each_file(lambda file: [self._read(file)])

    def batch_of(self, table: RawTable, keep: NDArray[np.bool_]) -> Batch:
        at, lines = self._positions(table.names), table.lines[keep]
        columns: dict[str, Any] = {
            role: Coded.from_codes(table.columns[at[n]].codes[keep], table.columns[at[n]].texts)
            for role, n in self.texts.items()
        }
        if self.numbers:
            # Every column is read, since any of them may show the file's decimal mark.
            wanted = [at[name] for name in self.numbers.values()]
            spare = replace(table, columns=list(table.columns))
            resolved = resolve_columns(spare, wanted, keep, self.options, witnesses=True)
            for (role, name), values in zip(self.numbers.items(), resolved, strict=True):
                columns[role] = _as_numbers(name, values, lines)
        return Batch(columns, lines)

    def _in_each_file(self, read: Callable[[Path], Iterable[T]]) -> Iterator[T]:
        for file in table_files(self.path):
            known = len(self.notes)
            try:
                yield from read(file)
            except InputError as error:
                if file == self.path:
                    raise
                raise InputError(f"in {quoted(file.name)}: {error}") from None
            if file != self.path:
                self.notes[known:] = [f"in {file.name}: {note}" for note in self.notes[known:]]

    def _positions(self, names: Sequence[str]) -> dict[str, int]:
        found = match_columns(self.wanted, with_placeholders(names))
        return dict(zip(self.wanted, found, strict=True))

    def _read(self, file: Path, most_rows: int | None = None) -> RawTable:
        verbatim = list(dict.fromkeys(self.texts.values()))
        return read_raw(file, self.wanted, verbatim, self.options, most_rows)

    def _streams(self, file: Path) -> bool:
        size = file.stat().st_size if file.is_file() else 0
        is_large_text = size > WHOLE_TEXT_BYTES and reader_for(file) is read_delimited
        return is_large_text or (size > 0 and reader_for(file) is read_parquet)

    def _batches(self, file: Path) -> Iterable[Batch]:
        if self._streams(file):
            return (
                self._parquet(file) if reader_for(file) is read_parquet else self._large_text(file)
            )
        keep, notes = data_rows(table := self.raw(file))
        self.notes += notes
        return [self.batch_of(table, keep)]

    def _large_text(self, file: Path) -> Iterator[Batch]:
        layout = find_layout(file, self.wanted, self.options)
        at = self._positions(layout.names)
        noted = RawTable(layout.names, [], np.empty(0, np.int64))
        for chunks, lines in stream_delimited(layout, noted):
            cells = {name: chunks[position] for name, position in at.items()}
            yield self._from_arrow(cells, lines, point_expected=layout.sep == ",")
        self.notes += noted.notes + skipped_notes(noted.skipped)

    def _parquet(self, path: Path) -> Iterator[Batch]:
        try:
            stored = pq.read_schema(path).names
            at = {name: stored[i] for name, i in self._positions(column_names(stored)).items()}
            as_text = [at[name] for name in self.texts.values()]
            with pq.ParquetFile(
                path, read_dictionary=as_text, pre_buffer=False, buffer_size=2**20
            ) as file:
                start, size = 1, max(BATCH_CELLS // len(at), 2**14)
                decoded = file.iter_batches(size, columns=list(at.values()), use_threads=False)
                with closing(_read_ahead(decoded)) as batches:
                    for batch in batches:
                        cells = {name: batch.column(column) for name, column in at.items()}
                        lines = range(start, start + len(batch))
                        report_progress(f"Counted {start - 1:,} rows", 0, 1)
                        yield self._from_arrow(cells, lines, point_expected=True)
                        start += len(batch)
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise damaged_parquet(error) from None

    def _from_arrow(self, cells: dict[str, pa.Array], lines: Any, *, point_expected: bool) -> Batch:
        for name, chunk in cells.items():
            if pa.types.is_nested(chunk.type):
                raise InputError(
                    f"column {quoted(name)} has type {quoted(str(chunk.type))}; "
                    "give a column with one label or number in each row"
                )
        columns: dict[str, Any] = {r: Coded.from_arrow(cells[n]) for r, n in self.texts.items()}
        for role, name in self.numbers.items():
            chunk = cells[name]
            if pa.types.is_integer(chunk.type) or pa.types.is_floating(chunk.type):
                columns[role] = chunk.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
                continue
            raw = RawColumn(self.options.decimal)
            raw.add_text(chunk.cast(pa.string()), point_likely=point_expected)
            table = RawTable([name], [raw], np.asarray(lines), point_expected=point_expected)
            [values] = resolve_columns(table, [0], np.ones(len(lines), bool), self.options)
            columns[role] = _as_numbers(name, values, lines)
        return Batch(columns, lines)


def _as_numbers(name: str, values: NDArray[Any], lines: Any) -> NDArray[np.float64]:
    if values.dtype.kind == "f":
        return values
    for cell, line in zip(values.tolist(), lines, strict=True):
        if cell is not None and not isinstance(cell, float):
            raise InputError(
                f"column {quoted(name)} must hold numbers, but line {line} has "
                f"{quoted(str(cell))}; correct it, or choose another column or --metric"
            )
    return pd.to_numeric(values).astype(float)


def _read_ahead(batches: Iterator[pa.RecordBatch]) -> Generator[pa.RecordBatch, None, None]:
    """Decode the next batch while the caller codes and counts this one."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = reader.submit(next, batches, None)
            yield batch

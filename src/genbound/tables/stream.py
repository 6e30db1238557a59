"""The one reader of tables: a file or a folder of files, whole or a batch at a time."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from genbound.core.arrays import Array, Floats, Mask
from genbound.core.errors import InputError
from genbound.tables.arrow_types import plain
from genbound.tables.batch import GROUP, ID, Batch, Coded, concatenate
from genbound.tables.delimited import Delimited
from genbound.tables.formats import format_of, partition_of, streams, table_files
from genbound.tables.names import fold
from genbound.tables.options import ReadOptions
from genbound.tables.raw import RawColumn
from genbound.tables.rows import Layout, Rows, one_type
from genbound.tables.source import Source, check_readable
from genbound.tables.texts import Texts
from genbound.tables.wording import quoted

T = TypeVar("T")

WRITTEN, POSSIBLE = "written", "possible"
_NO_ROWS = "the table has no rows below its header; export it again"
_PERCENT = re.compile(r"\d\W*[%％]")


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
    percentages: set[str] = field(default_factory=set)
    """`WRITTEN` once a number had a percent sign; `POSSIBLE` where a sheet has that format."""
    _last: Source | None = field(default=None, repr=False)
    _layouts: dict[Path, Layout] = field(default_factory=dict, repr=False)

    def __iter__(self) -> Iterator[Batch]:
        return self.in_each_file(self._batches)

    def whole(self) -> Batch:
        batches = [batch for batch in self if len(batch)]
        if not batches:
            raise InputError(f"{self.path.name} has no rows below its header; export it again")
        return concatenate(batches)

    @property
    def wanted(self) -> list[str]:
        return list(dict.fromkeys([*self.texts.values(), *self.numbers.values(), *self.anchors]))

    @cached_property
    def files(self) -> list[Path]:
        return table_files(self.path, self.options.is_version_1)

    @cached_property
    def header(self) -> list[str]:
        """The named columns."""
        first = self.kept(self.files[0])
        return [name for name in first.header if name and name not in first.index_names]

    @property
    def names(self) -> list[str]:
        """All columns, the unnamed ones as pandas calls them."""
        return self.kept(self.files[0]).names

    def frame(
        self, names: Sequence[str], *, with_lists: bool = False, written: "Written | None" = None
    ) -> pd.DataFrame:
        """These columns of every data row. `attrs["warnings"]` names the doubtful lines."""
        warnings: list[str] = []

        def read(file: Path) -> Iterator[pd.DataFrame]:
            columns = (source := self.kept(file).loaded()).named(names)
            check_readable(() if with_lists else columns.values())
            keep, notes = source.data_rows()
            warnings.extend(notes)
            yield source.frame(
                columns, keep, written.doubts_in(source, columns) if written else None
            )

        frame = stacked(self.in_each_file(read)) if names else pd.DataFrame()
        if names and not len(frame):
            raise InputError(_NO_ROWS)
        frame.attrs["warnings"] = tuple(warnings)
        return frame

    def written(self, names: Sequence[str]) -> "Written":
        return Written(self, names)

    def rows(self, names: Sequence[str], kept: pa.Schema | None = None) -> Iterator[Rows]:
        """Like `frame`, but a batch at a time, and with the empty rows and those that are no data.

        A file gives the same cells whether it streams or not. `kept` comes from `schema_of`.
        """

        def read(file: Path) -> Iterator[Rows]:
            if not streams(file):
                source = self.kept(file).loaded()
                return Layout(source, names).rows(source, kept, self.notes)
            if file not in self._layouts:
                self._layouts[file] = Layout.surveyed(self.open(file), self.open(file), names)
            return self._layouts[file].rows(self.open(file), kept, self.notes)

        self.notes.clear()
        rows = None
        for rows in self.in_each_file(read):
            yield rows
        if rows is None:
            raise InputError(_NO_ROWS)

    def schema_of(self, names: Sequence[str]) -> pa.Schema:
        """These columns as the first file spells them, in types that hold every file's values."""
        schemas, fields = (
            list(self.in_each_file(lambda f: [self.open(f).stored(names, 1).schema])),
            [],
        )
        for position, name in enumerate(schemas[0].names):
            kinds = [pa.schema([(name, schema.types[position])]) for schema in schemas]
            with one_type(name):
                fields += pa.unify_schemas(kinds, promote_options="permissive")
        return pa.schema(fields)

    def glance(self, names: Sequence[str], n_rows: int | None = None) -> pd.DataFrame:
        """The first rows of columns that nobody asked for, so that no cell in them is refused."""
        frames: list[pd.DataFrame] = []
        asked, left = {fold(name): name for name in names}, math.inf if n_rows is None else n_rows
        for file in self.files if names else ():
            if left <= 0:
                break
            unspelt, is_large = replace(self, texts={}, anchors=self.wanted), streams(file)
            is_part = is_large and n_rows is not None  # and numbers parse faster if not verbatim
            source = unspelt.open(file).loaded(left) if is_part else self.kept(file).loaded()
            # In a file that streams, units and totals stay, as they do in its batches.
            keep = np.ones(len(source.lines), bool) if is_large else source.data_rows()[0]
            found = {asked[key]: raw for raw in source.columns if (key := fold(raw.name)) in asked}
            frames.append(source.frame(found, keep, doubts={}))
            left -= len(frames[-1])
        return stacked(frames).iloc[:n_rows] if frames else pd.DataFrame()

    def in_each_file(self, read: Callable[[Path], Iterable[T]]) -> Iterator[T]:
        """In a folder, errors and notes name their file."""
        for file in self.files:
            known = len(self.notes)
            try:
                yield from read(file)
            except InputError as error:
                if file == self.path:
                    raise
                raise InputError(f"in {quoted(file.name)}: {error}") from None
            if file != self.path:
                self.notes[known:] = [f"in {file.name}: {note}" for note in self.notes[known:]]

    def open(self, file: Path) -> Source:
        if not file.exists():
            raise InputError(f"there is no file {str(file)!r}; check the path")
        if not file.is_file():
            raise InputError(f"{str(file)!r} is a pipe or a device; save the table to a file first")
        if not file.stat().st_size:
            raise InputError(f"{str(file)!r} is empty; export the table again")
        kind, partition = format_of(file) or Delimited, partition_of(file, self.path)
        return kind(file, self.wanted, self.texts.values(), self.options, partition)

    def kept(self, file: Path) -> Source:
        """As `open`, but the last file stays open, with any rows that it has loaded."""
        if self._last is None or self._last.path != file:
            self._last = self.open(file)
        return self._last

    def _batches(self, file: Path) -> Iterator[Batch]:
        if streams(file):
            with (source := self.open(file)).reading():
                for chunks, lines in source.stream(list(source.positions.values())):
                    source.blank_lines.clear()
                    yield self._from_arrow(source, chunks, lines)
            self.notes += source.warnings()
        else:
            keep, notes = (source := self.kept(file).loaded()).data_rows()
            self.notes += notes
            yield self.batch_of(source, keep)

    def batch_of(self, source: Source, keep: Mask) -> Batch:
        raw = {name: source.columns[position] for name, position in source.positions.items()}
        for name, column in raw.items():
            if column.unreadable and name not in self.anchors:
                raise _not_one_value(name, column.unreadable)
        columns: dict[str, Any] = {}
        for role, name in self.texts.items():
            texts = Texts(raw[name].distinct) if role in (ID, GROUP) else raw[name].texts
            columns[role] = Coded.from_codes(raw[name].codes[keep], texts)
        columns |= self._numbers(source, self.numbers, keep, source.columns)
        return Batch(columns, source.lines[keep])

    def _from_arrow(self, source: Source, chunks: Sequence[pa.Array], lines: Any) -> Batch:
        columns: dict[str, Any] = {}
        cells = dict(zip(source.positions, chunks, strict=True))
        for role, name in (*self.texts.items(), *self.numbers.items()):
            kind = (chunk := plain(cells[name], self.options.is_version_1)).type
            if pa.types.is_nested(kind):
                raise _not_one_value(name, str(kind))
            if role == ID and kind == pa.string():
                columns[role] = Coded(np.arange(len(lines)), Texts(chunk))
            elif role not in self.numbers:
                columns[role] = Coded.from_arrow(chunk)
            elif pa.types.is_integer(kind) or pa.types.is_floating(kind):
                columns[role] = chunk.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
            else:
                source.collect([([chunk], lines)], positions=[source.positions[name]])
                columns |= self._numbers(source, {role: name}, np.ones(len(lines), bool), ())
        return Batch(columns, lines)

    def _numbers(
        self, source: Source, roles: Mapping[str, str], keep: Mask, witnesses: Sequence[RawColumn]
    ) -> dict[str, Floats]:
        columns = {role: source.columns[source.positions[name]] for role, name in roles.items()}
        for role, raw in columns.items():
            if role.startswith(("confidence", "score", "weight", "chance")):
                continue
            if any(map(_PERCENT.search, raw.texts)):
                self.percentages.add(WRITTEN)
            elif source.shows_percentages() and np.mean(abs(raw.numbers) < 5) > 0.5:
                self.percentages.add(POSSIBLE)
        found, lines = source.frame(columns, keep, witnesses=witnesses), source.lines[keep]
        return {
            role: _as_numbers(name, np.array(found[role]), lines) for role, name in roles.items()
        }


class Written:
    """The rows of `Table.frame` as their file holds them, for a model with its own way to read."""

    def __init__(self, table: Table, names: Sequence[str]) -> None:
        self._table, self._names = table, names
        self.doubts: dict[str, str] = {}
        """For each column that cannot safely be read as numbers, why."""
        self.untyped: set[str] = set()
        """The columns whose file knows only text, as CSV does."""
        self.is_spaced = False
        """Whether a space after each separator was taken off."""
        self.parsed = table.frame(names, written=self)
        """As genbound reads them. A column of doubtful notation stays text."""

    def doubts_in(self, source: Source, columns: Mapping[str, RawColumn]) -> dict[str, str]:
        self.is_spaced |= source.is_spaced
        for name, column in columns.items():
            if not source.is_typed or column.name in source.partition:
                self.untyped.add(name)
            share = next(filter(_PERCENT.search, column.texts), None)
            if share and not source.options.is_version_1:
                self.doubts[name] = (
                    f"column {quoted(name)} has {quoted(share)}, which the model may know in "
                    "points or as a fraction; write the number that it was trained on"
                )
        return self.doubts

    @cached_property
    def held(self) -> pd.DataFrame:
        return stacked(self._table.in_each_file(self._held_in))

    def _held_in(self, file: Path) -> Iterator[pd.DataFrame]:
        source = self._table.kept(file).loaded()
        stored, is_old = source.stored(self._names).columns, source.options.is_version_1
        columns = [pa.chunked_array([plain(chunk, is_old) for chunk in c.chunks]) for c in stored]
        table = pa.table(columns, list(self._names)).filter(source.data_rows()[0])
        # As floats, long whole numbers would run together.
        frame = table.to_pandas(integer_object_nulls=True)
        yield frame.astype({name: kind for name, kind in source.nullable.items() if name in frame})


def stacked(frames: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """The files of a folder as one table."""
    first, *rest = frames
    names = {fold(name): name for name in first.columns}
    for frame in rest:
        frame.columns = [names.get(fold(name), name) for name in frame.columns]
    return pd.concat([first, *rest], ignore_index=True) if rest else first


def _as_numbers(name: str, values: Array, lines: Array) -> Floats:
    if values.dtype.kind == "f":
        return values
    for cell, line in zip(values.tolist(), lines, strict=True):
        if cell is not None and not isinstance(cell, float):
            raise InputError(
                f"column {quoted(name)} must hold numbers, but line {line} has "
                f"{quoted(str(cell))}; correct it, or choose another column or --metric"
            )
    return pd.to_numeric(values).astype(float)


def _not_one_value(name: str, kind: str) -> InputError:
    return InputError(
        f"column {quoted(name)} has type {quoted(kind)}; "
        "give a column with one label or number in each row"
    )

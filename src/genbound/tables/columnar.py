"""Files whose columns have types: Parquet, Feather and JSON."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from genbound.core.errors import InputError, refusing
from genbound.core.progress import report_progress
from genbound.tables import limits
from genbound.tables.arrow_types import cell_texts, plain
from genbound.tables.cells import split_cells
from genbound.tables.header import column_names
from genbound.tables.names import fold
from genbound.tables.raw import RawColumn
from genbound.tables.source import Chunks, Source, read_ahead
from genbound.tables.wording import listed_texts

_NULLABLE = re.compile(r"U?Int\d+|boolean")
_CELLS_AT_ONCE = 2**20
_PANDAS_INDEX = "__index_level_"  # how the names start under which pandas stores an unnamed index
_FAILED = re.compile(
    r"(?i)(?<![a-z])(failed|failures|errors|errored|skipped|time.?outs?|unanswered)(?![a-z])"
)
_NEXT = re.compile(r"\S")


class Columnar(Source):
    """A record's fields are columns with dotted names. By default the file is held whole."""

    point_expected = is_typed = True
    _table: pa.Table

    def _header(self, wanted: Sequence[str]) -> list[str]:
        pa.array(pd.array([], "period[D]"))  # until then, Arrow reads a month as a bare count
        self._schema, self._n_rows = self._open(wanted)
        self._stored = [
            (name, position, leaf)
            for position, field in enumerate(self._schema)
            for leaf, (name, _) in enumerate(_leaves(field.name, pa.nulls(0, field.type)))
            if name in wanted or not name.startswith(_PANDAS_INDEX)
        ]
        names = [name for name, *_ in self._stored]
        added: dict[str, Any] = dict(self.partition)
        saved = self._schema.pandas_metadata or {}
        kinds = ((one["field_name"], str(one["numpy_type"])) for one in saved.get("columns", ()))
        self.nullable = {name: kind for name, kind in kinds if _NULLABLE.fullmatch(kind)}
        # Of an index that counts the rows, pandas keeps only the start and the step.
        for index in saved.get("index_columns", ()):
            if not isinstance(index, dict) or not index["name"] or str(index["name"]) in names:
                continue
            # A part that was cut from the frame still carries the whole frame's count.
            if len(counted := range(index["start"], index["stop"], index["step"])) == self._n_rows:
                added[name := str(index["name"])] = counted
                self.index_names = (name,)
        self._added = [(name, value) for name, value in added.items() if name not in names]
        return column_names(names + [name for name, _ in self._added])

    def _load(self, most_rows: float) -> None:
        limits.check_size(min(self._n_rows, most_rows), len(self.names))
        size = min(max(1000, 4 * _CELLS_AT_ONCE // len(self.names)), most_rows)
        self.collect(self.stream(range(len(self.names)), int(size)), most_rows)

    def stream(self, positions: Sequence[int], size: int = 0) -> Iterator[Chunks]:
        stored = {at: self._stored[at] for at in positions if at < len(self._stored)}
        roots, rows = sorted({root for _, root, _ in stored.values()}), range(0)
        for batch in self._batches(roots, size or max(_CELLS_AT_ONCE // len(positions), 2**14)):
            rows = range(rows.stop, rows.stop + len(batch))
            leaves = {at: list(_leaves("", c)) for at, c in zip(roots, batch.columns, strict=True)}
            own = {at: leaves[root][leaf][1] for at, (_, root, leaf) in stored.items()}
            chunks = [own[at] if at in own else self._made(at, rows) for at in positions]
            yield chunks, self._lines(rows)

    def _made(self, position: int, rows: range) -> pa.Array:
        """A column that is not stored row by row: a counting index, or a partition's value."""
        if isinstance(value := self._added[position - len(self._stored)][1], range):
            return pa.array(value.start + value.step * np.arange(rows.start, rows.stop))
        return pa.repeat(pa.scalar(value, pa.string()), len(rows))

    def add(self, column: RawColumn, chunk: pa.Array, lines: Any) -> None:
        chunk = plain(chunk, self.options.is_version_1)
        if pa.types.is_dictionary(chunk.type):
            chunk = chunk.dictionary_decode()
        kind, is_a = chunk.type, pa.types
        is_number = is_a.is_integer(kind) or is_a.is_floating(kind) or is_a.is_boolean(kind)
        if (is_number or is_a.is_duration(kind)) and column.verbatim:
            column.add(None, pa.array([text or None for text in cell_texts(chunk)], pa.string()))
        elif is_number:
            column.add(chunk.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))
        elif is_a.is_duration(kind):
            column.add(split_cells(chunk.to_pandas()).values)
        elif is_a.is_timestamp(kind):
            column.add(None, chunk.cast(pa.timestamp(kind.unit)).cast(pa.string()))
        else:
            try:
                texts = chunk.cast(pa.string())
            except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
                column.unreadable = str(kind)
                _add_fingerprints(column, chunk)
            else:
                column.add_text(texts, lines, point_likely=True)

    def _open(self, wanted: Sequence[str]) -> tuple[pa.Schema, int]:
        raise NotImplementedError

    def _batches(self, roots: list[int], size: int) -> Iterable[pa.RecordBatch]:
        return self._table.select(roots).to_batches(size)

    def _lines(self, rows: range) -> Any:
        return range(rows.start + 1, rows.stop + 1)

    def _damage(self) -> AbstractContextManager[None]:
        problem = f"the {type(self).__name__} file is truncated or damaged"
        return refusing(problem, "export it again", pa.ArrowException, OSError, UnicodeError)


class Feather(Columnar):
    def _open(self, wanted: Sequence[str]) -> tuple[pa.Schema, int]:
        with pa.memory_map(str(self.path)) as file:
            is_stream = file.read_at(1, 0) == b"\xff"
            self._table = (pa.ipc.open_stream if is_stream else pa.ipc.open_file)(file).read_all()
        self._table.validate(full=True)
        return self._table.schema, len(self._table)


class Parquet(Columnar):
    def _open(self, wanted: Sequence[str]) -> tuple[pa.Schema, int]:
        with pq.ParquetFile(self.path) as file:
            return file.schema_arrow, file.metadata.num_rows

    def _batches(self, roots: list[int], size: int) -> Iterator[pa.RecordBatch]:
        names = [self._schema.names[root] for root in roots]
        pairs = zip(self._stored, self.columns, strict=False)
        fields = [self._schema.field(root) for (_, root, _), raw in pairs if raw.verbatim]
        as_text = [field.name for field in fields if field.type in (pa.string(), pa.large_string())]
        is_all = len(roots) == len(self._schema) or len(set(self._schema.names)) < len(self._schema)
        with pq.ParquetFile(
            self.path, read_dictionary=as_text, pre_buffer=False, buffer_size=2**18
        ) as file:
            decoded = file.iter_batches(size, columns=None if is_all else names, use_threads=False)
            with closing(read_ahead(decoded)) as batches:
                for number, batch in enumerate(batches):
                    report_progress(f"Read {number * size:,} rows", 0, 1)
                    yield batch.select(roots if is_all else names)


def _leaves(name: str, chunk: pa.Array) -> Iterator[tuple[str, pa.Array]]:
    if pa.types.is_struct(chunk.type):
        for field, child in zip(chunk.type, chunk.flatten(), strict=True):
            yield from _leaves(f"{name}.{field.name}", child)
    else:
        yield name, chunk


def _add_fingerprints(column: RawColumn, chunk: pa.Array) -> None:
    """A list is no feature, but still shows which rows are copies."""
    item = getattr(chunk.type, "value_type", pa.null())
    if not (pa.types.is_integer(item) or pa.types.is_floating(item)):
        column.add(None, pa.array(map(str, chunk.to_pylist()), pa.string()))
        return
    sizes = pc.list_value_length(chunk).fill_null(0).to_numpy()
    rows = np.repeat(np.arange(len(chunk)), sizes)
    places = np.arange(len(rows)) - (np.cumsum(sizes) - sizes)[rows]
    values = np.nan_to_num(pc.list_flatten(chunk).to_numpy(zero_copy_only=False).astype(float))
    column.add(np.bincount(rows, values * np.sqrt(places + 2), len(chunk)) + sizes)


class JsonRecords(Columnar):
    """Arrow's reader refuses a field whose type varies, as answers do, and respells dates."""

    def _open(self, wanted: Sequence[str]) -> tuple[pa.Schema, int]:
        with self.text() as file:
            text = file.read(limits.MAX_JSON_CHARACTERS + 1).lstrip("\ufeff")
        if len(text) > limits.MAX_JSON_CHARACTERS:
            raise InputError(
                f"the JSON file has over {limits.MAX_JSON_CHARACTERS:,} characters; "
                "split it into a folder of files, or save it as Parquet"
            )
        columns: dict[str, list[Any]] = defaultdict(list)
        lines, keys = [], tuple(map(fold, wanted))
        for row, (line, record) in enumerate(_records(text, keys, self.notes)):
            if not isinstance(record, dict):
                raise InputError(
                    f"line {line} holds no JSON object; give one object for each row, as with "
                    "orient='records' in pandas"
                )
            lines.append(line)
            for name, value in _fields(record, keys):
                if len(cells := columns[name]) != row:
                    if len(cells) > row:
                        raise InputError(f"line {line} has the field {name!r} twice; rename one")
                    limits.check_size(row, len(columns))
                    cells += [None] * (row - len(cells))
                cells.append(value)
        if not columns:
            raise InputError("the JSON file has no records; export the table again")
        # A null in place of an object is no field of its own.
        objects = {name[: dot.start()] for name in columns for dot in re.finditer(r"\.", name)}
        self._table = pa.table(
            {
                name: _typed(cells + [None] * (len(lines) - len(cells)))
                for name, cells in columns.items()
                if name not in objects or cells.count(None) < len(cells)
            }
        )
        self._record_lines = np.array(lines)
        return self._table.schema, len(lines)

    def _lines(self, rows: range) -> Any:
        return self._record_lines[rows.start : rows.stop]

    def _damage(self) -> AbstractContextManager[None]:
        kinds = json.JSONDecodeError, RecursionError, ValueError
        return refusing("the JSON is truncated or damaged", "export it again", *kinds)


def _records(text: str, keys: Sequence[str], notes: list[str]) -> Iterator[tuple[int, Any]]:
    """Each with its line or, if the file is one list, its place in that."""
    decode, line, start, end = json.JSONDecoder().raw_decode, 1, 0, 0
    while found := _NEXT.search(text, end):
        is_first, line = not end, line + text.count("\n", start, found.start())
        value, end = decode(text, start := found.start())
        if is_first and not _NEXT.search(text, end):
            yield from enumerate(_list_in(value, keys, notes), 1)
        else:
            yield line, value


def _list_in(document: Any, keys: Sequence[str], notes: list[str]) -> list[Any]:
    """The records of a file that is one value: a list, a log around a list, or one record."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]

    def fits(record: Any) -> bool:
        names = (fold(name) for name, _ in _fields(record, keys))
        return not keys or not set(keys).isdisjoint(names)

    lists = {
        name: value
        for name, value in document.items()
        if isinstance(value, list) and value and all(isinstance(item, dict) for item in value)
    }
    fitting = [name for name, records in lists.items() if any(map(fits, records))]
    is_flat = not all(isinstance(value, dict | list) for value in document.values())
    if is_flat and not fitting and (fits(document) or not lists):
        return [document]
    fitting = fitting or list(lists)
    # Rows that failed are often listed apart, and leaving them out would hide that.
    fitting += [
        n
        for n, v in document.items()
        if v and type(v) in (list, dict) and _FAILED.search(n) and n not in fitting
    ]
    if len(fitting) != 1:
        found = f"records under {listed_texts(fitting)}" if fitting else "no list of records"
        raise InputError(
            f"the JSON file has {found}; save the rows alone, as with orient='records' in pandas"
        )
    if others := [name for name in lists if name not in fitting]:
        notes.append(f"read the records under {fitting[0]!r}, and not {listed_texts(others)}")
    return document[fitting[0]]


def _fields(record: Any, keys: Sequence[str], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """A list is opened only for a wanted name such as `choices.0.text`."""
    for key, value in record.items() if type(record) is dict else enumerate(record):
        name = f"{prefix}{key}"
        if type(value) is dict or (
            type(value) is list and any(key.startswith(f"{fold(name)}.") for key in keys)
        ):
            yield from _fields(value, keys, f"{name}.")
        else:
            yield name, value


def _typed(cells: list[Any]) -> pa.Array:
    """Lists, and cells of several types, become text."""
    kinds = set(map(type, cells)) - {type(None)}
    if (len(kinds) < 2 and list not in kinds) or kinds == {int, float}:
        with suppress(OverflowError, ValueError):
            return pa.array(cells)
    filled = (None if cell != cell else cell for cell in cells)
    texts = (cell if isinstance(cell, str | None) else json.dumps(cell) for cell in filled)
    # Half a surrogate pair is legal in JSON, where an answer was cut short.
    return pa.array([text and text.encode(errors="backslashreplace").decode() for text in texts])

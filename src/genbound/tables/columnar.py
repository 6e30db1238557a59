"""Files whose columns have types, which Arrow reads: Parquet and Feather."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from genbound.core.errors import refusing
from genbound.core.progress import report_progress
from genbound.tables.arrow_types import cell_texts, plain
from genbound.tables.cells import split_cells
from genbound.tables.header import column_names
from genbound.tables.limits import check_size
from genbound.tables.raw import RawColumn
from genbound.tables.source import Chunks, Source, read_ahead

_NULLABLE = re.compile(r"U?Int\d+|boolean")
_CELLS_AT_ONCE = 2**20
_PANDAS_INDEX = "__index_level_"  # how the names start under which pandas stores an unnamed index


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
        check_size(min(self._n_rows, most_rows), len(self.names))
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

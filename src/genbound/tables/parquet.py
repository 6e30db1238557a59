"""Parquet files."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from genbound.core.errors import refusing
from genbound.core.progress import report_progress
from genbound.tables.cells import split_cells
from genbound.tables.header import column_names
from genbound.tables.limits import check_size
from genbound.tables.raw import RawColumn
from genbound.tables.source import Chunks, Source

_CELLS_LOADED_AT_ONCE = 4_000_000
_CELLS_STREAMED_AT_ONCE = 2**20
_PANDAS_INDEX = "__index_level_"  # how the names start under which pandas stores an unnamed index


class Parquet(Source):
    point_expected = True

    def _header(self, wanted: Sequence[str]) -> list[str]:
        self._stored = [
            (position, name)
            for position, name in enumerate(pq.read_schema(self.path).names)
            if name in wanted or not name.startswith(_PANDAS_INDEX)
        ]
        return column_names([name for _, name in self._stored])

    def _load(self, most_rows: float) -> None:
        with pq.ParquetFile(self.path, pre_buffer=False, buffer_size=2**16) as file:
            check_size(min(file.metadata.num_rows, most_rows), len(self.names))
            size = min(max(1000, _CELLS_LOADED_AT_ONCE // len(self.names)), most_rows)
            batches = file.iter_batches(size, use_threads=False)
            self._collect(_numbered(batches, [at for at, _ in self._stored]), most_rows)

    def stream(self) -> Iterator[Chunks]:
        names = [self._stored[position][1] for position in self.positions.values()]
        as_text = [self._stored[position][1] for position in self._verbatim]
        size = max(_CELLS_STREAMED_AT_ONCE // len(names), 2**14)
        with pq.ParquetFile(
            self.path, read_dictionary=as_text, pre_buffer=False, buffer_size=2**20
        ) as file:
            decoded = file.iter_batches(size, columns=names, use_threads=False)
            with closing(_read_ahead(decoded)) as batches:
                for chunks, lines in _numbered(batches, names):
                    report_progress(f"Counted {lines.start - 1:,} rows", 0, 1)
                    yield chunks, lines

    def _add(self, column: RawColumn, chunk: pa.Array) -> None:
        try:
            _add_chunk(column, chunk)
        except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
            column.unreadable = str(chunk.type)
            column.add(np.full(len(chunk), np.nan))

    def _damage(self) -> AbstractContextManager[None]:
        problem = "the Parquet file is truncated or damaged"
        return refusing(problem, "export it again", pa.ArrowException, OSError, UnicodeError)


def _numbered(batches: Iterable[pa.RecordBatch], columns: Sequence[int | str]) -> Iterator[Chunks]:
    lines = range(1, 1)
    for batch in batches:
        lines = range(lines.stop, lines.stop + len(batch))
        yield [batch.column(column) for column in columns], lines


def _read_ahead(batches: Iterator[pa.RecordBatch]) -> Generator[pa.RecordBatch, None, None]:
    """Decode the next batch while the caller codes and counts this one."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = reader.submit(next, batches, None)
            yield batch


def _add_chunk(column: RawColumn, chunk: pa.Array) -> None:
    if pa.types.is_dictionary(chunk.type):
        chunk = chunk.dictionary_decode()
    kind, is_a, verbatim = chunk.type, pa.types, column.verbatim
    nothing = np.full(len(chunk), np.nan)
    is_number = is_a.is_integer(kind) or is_a.is_floating(kind) or is_a.is_boolean(kind)
    if is_number and verbatim:
        # NaN, the one value unequal to itself, is how pandas writes a missing label.
        cells = [None if cell is None or cell != cell else str(cell) for cell in chunk.to_pylist()]
        column.add(nothing, pa.array(cells, pa.string()))
    elif is_number:
        column.add(chunk.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))
    elif is_a.is_decimal(kind) and not verbatim:
        column.add(chunk.cast(pa.string()).cast(pa.float64()).to_numpy(zero_copy_only=False))
    elif is_a.is_duration(kind) and not verbatim:
        column.add(split_cells(chunk.to_pandas()).values)
    elif is_a.is_timestamp(kind):
        column.add(nothing, chunk.cast(pa.timestamp(kind.unit)).cast(pa.string()))
    else:
        column.add_text(chunk.cast(pa.string()), point_likely=True)

"""Parquet files."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from genbound.core.errors import InputError
from genbound.tables.cells import split_cells
from genbound.tables.header import column_names, with_placeholders
from genbound.tables.limits import check_size
from genbound.tables.names import match_columns
from genbound.tables.options import ReadOptions
from genbound.tables.raw import RawColumn, RawTable
from genbound.tables.wording import one_line

BATCH_CELLS = 4_000_000
PANDAS_INDEX = "__index_level_"
"""How the names start under which pandas stores an unnamed index."""


def read_parquet(
    path: Path,
    wanted: Sequence[str],
    verbatim: Sequence[str],
    options: ReadOptions,
    most_rows: int = 2**62,
) -> RawTable:
    try:
        with pq.ParquetFile(path, pre_buffer=False, buffer_size=2**16) as file:
            return _read(file, wanted, verbatim, options, most_rows)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise damaged_parquet(error) from None


def damaged_parquet(error: Exception) -> InputError:
    return InputError(
        f"the Parquet file is truncated or damaged ({one_line(error)}); export it again"
    )


def _read(
    file: pq.ParquetFile,
    wanted: Sequence[str],
    verbatim: Sequence[str],
    options: ReadOptions,
    most_rows: int,
) -> RawTable:
    stored = file.schema_arrow.names
    positions = [i for i, name in enumerate(stored) if not name.startswith(PANDAS_INDEX)]
    names = column_names([stored[i] for i in positions])
    rows = min(file.metadata.num_rows, most_rows)
    check_size(rows, len(names))
    match_columns(wanted, with_placeholders(names))
    as_text = set(match_columns(verbatim, with_placeholders(names)))
    columns = [RawColumn(options.decimal, verbatim=i in as_text) for i in range(len(names))]
    table = RawTable(names, columns, np.arange(1, rows + 1), point_expected=True)
    size = min(max(1000, BATCH_CELLS // len(stored)), most_rows)
    batches = file.iter_batches(size, use_threads=False)
    for start, batch in zip(range(0, rows, size), batches, strict=False):
        for index, (column, position) in enumerate(zip(columns, positions, strict=True)):
            chunk = batch.column(position)[: rows - start]
            try:
                _add_chunk(column, chunk, verbatim=index in as_text)
            except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
                table.unreadable[index] = str(chunk.type)
                column.add(np.full(len(chunk), np.nan))
    return table


def _add_chunk(column: RawColumn, chunk: pa.Array, *, verbatim: bool) -> None:
    if pa.types.is_dictionary(chunk.type):
        chunk = chunk.dictionary_decode()
    kind, is_a = chunk.type, pa.types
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

"""Tables as the bytes of a file."""

import csv
import io
import json
import math
import re
from collections.abc import Iterable
from contextlib import nullcontext, suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from genbound.core.errors import InputError
from genbound.tables.arrow_types import cell_text, plain
from genbound.tables.formats import PACKED, named_format

_PARQUET, _JSON_LINES = (".parquet", ".pq"), (".jsonl", ".ndjson")
_SEPARATORS = {".csv": ",", ".txt": ",", ".tsv": "\t", ".tab": "\t"}
# Beside those that the reader knows.
_OTHER_FORMATS = re.compile(
    r"\.(7z|rar|tar|tgz|lz4|br|snappy|orc|avro|parq|np[yz]|h5|hdf5?|pkl|pickle|joblib|db|sqlite3?"
    r"|duckdb|sql|xml|html?|md|ya?ml|toml|pdf|docx?|dta|sav|rds|rdata|mat|sas7bdat|arff|png|jpe?g)"
)
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")
_HARMLESS = re.compile(r"\s*[+-]((\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?%?)?\s*")


def check_format(path: Path) -> None:
    """A name that promises no format gets CSV."""
    if (suffix := path.suffix.lower()) in (*_PARQUET, *_JSON_LINES, *_SEPARATORS):
        return
    if named_format(path) or suffix in PACKED or _OTHER_FORMATS.fullmatch(suffix):
        raise InputError(
            f"genbound writes no {suffix} files; end the name in .csv, .tsv, .parquet or .jsonl"
        )


def write_batches(batches: Iterable[pa.Table], file: BinaryIO, suffix: str = "") -> int:
    """Write tables of one schema as one, and count its rows. Only CSV and TSV change any text."""
    suffix, count, rest = suffix.lower(), 0, iter(batches)
    names = (first := next(rest)).column_names
    with pq.ParquetWriter(file, first.schema) if suffix in _PARQUET else nullcontext() as parquet:
        for batch in chain([first], rest):
            if parquet:
                parquet.write_table(batch)
            elif suffix in _JSON_LINES:
                rows = zip(*map(_json_values, batch.columns), strict=True)
                lines = (f"{json.dumps(dict(zip(names, row, strict=True)))}\n" for row in rows)
                file.write("".join(lines).encode())
            else:
                frame = pd.DataFrame({name: _csv_cells(batch[name]) for name in names})
                file.write(as_csv(frame, _SEPARATORS.get(suffix, ","), header=batch is first))
            count += len(batch)
    return count


def columns_in(path: Path) -> list[str]:
    """Those of a file that `write_batches` wrote. Any other file may give none."""
    suffix = path.suffix.lower()
    with path.open("rb") as file, suppress(ValueError, TypeError, OSError, csv.Error):
        if suffix in _PARQUET:
            return pq.read_schema(file).names
        top = io.StringIO(file.read(2**20).decode(errors="replace"))
        if suffix in _JSON_LINES:
            return list(dict(json.loads(top.readline())))
        return next(csv.reader(top, delimiter=_SEPARATORS.get(suffix, ",")), [])
    return []


def as_csv(frame: pd.DataFrame, sep: str = ",", *, header: bool = True) -> bytes:
    """An apostrophe goes before any text that a spreadsheet would run as a formula."""
    safe = frame.rename(columns=_inert)
    for position, (_, column) in enumerate(frame.items()):
        if column.dtype.kind == "O":
            texts = {cell: _inert(cell) for cell in column.unique()}
            safe.isetitem(position, column.map(texts).to_numpy(object))
    text = safe.to_csv(sep=sep, header=header, index=False, lineterminator="\n")
    return text.encode(errors="backslashreplace")


def _csv_cells(column: pa.ChunkedArray) -> pd.Series:
    """Floats get the fewest digits that give them back, and a list is one cell of JSON."""
    if column.type in (pa.float32(), pa.float64()):
        return column.to_pandas()
    spelt = partial(json.dumps, ensure_ascii=False) if pa.types.is_nested(column.type) else str
    return pd.Series([None if v is None else spelt(v) for v in _json_values(column)], dtype=object)


def _json_values(column: pa.ChunkedArray) -> list[Any]:
    cells = plain(column.combine_chunks())
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        cells = cells.cast(pa.string())
    return [_json_value(cell) for cell in cells.to_pylist()]


def _json_value(cell: Any) -> Any:
    """What JSON has no type for becomes text, as does infinity. NaN is a missing value."""
    if isinstance(cell, str | int | None) or (isinstance(cell, float) and math.isfinite(cell)):
        return cell
    if isinstance(cell, list | tuple):
        return [_json_value(item) for item in cell]
    if isinstance(cell, dict):
        return {name: _json_value(item) for name, item in cell.items()}
    return cell_text(cell) or None


def _inert(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    cell = cell.replace("\r\n", "\n").replace("\r", "\n")  # a bare return would start a new row
    return f"'{cell}" if _FORMULA.match(cell) and not _HARMLESS.fullmatch(cell) else cell

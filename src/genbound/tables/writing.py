"""A table as the bytes of a file."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow.parquet as pq

_PARQUET, _JSON_LINES = (".parquet", ".pq"), (".jsonl", ".ndjson")
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")
_HARMLESS = re.compile(r"\s*[+-]((\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?%?)?\s*")


def as_file(frame: pd.DataFrame, path: Path | None) -> bytes:
    """In the format that `path` names. Only CSV, the default, changes any text."""
    suffix = "" if path is None else path.suffix.lower()
    if suffix in _PARQUET:
        return frame.to_parquet(index=False)
    if suffix in _JSON_LINES:
        return frame.to_json(orient="records", lines=True, double_precision=15).encode()
    return as_csv(frame)


def columns_in(path: Path) -> list[str]:
    """Those of a file that `as_file` wrote. Any other file may give none."""
    with path.open("rb") as file, suppress(ValueError, TypeError, OSError):
        if path.suffix.lower() in _PARQUET:
            return pq.read_schema(file).names
        line = file.readline(2**16).decode().removesuffix("\n")
        return list(json.loads(line)) if path.suffix.lower() in _JSON_LINES else line.split(",")
    return []


def as_csv(frame: pd.DataFrame) -> bytes:
    """An apostrophe goes before any text that a spreadsheet would run as a formula."""
    safe = frame.rename(columns=_inert)
    for position, (_, column) in enumerate(frame.items()):
        if column.dtype.kind == "O":
            texts = {cell: _inert(cell) for cell in column.unique()}
            safe.isetitem(position, column.map(texts).to_numpy(object))
    return safe.to_csv(index=False, lineterminator="\n").encode(errors="backslashreplace")


def _inert(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    cell = cell.replace("\r\n", "\n").replace("\r", "\n")  # a bare return would start a new row
    return f"'{cell}" if _FORMULA.match(cell) and not _HARMLESS.fullmatch(cell) else cell

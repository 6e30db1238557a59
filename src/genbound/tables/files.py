"""From a path to the rows that are data."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from genbound.core.errors import InputError
from genbound.tables import limits
from genbound.tables.delimited import read_delimited
from genbound.tables.options import ReadOptions
from genbound.tables.parquet import read_parquet
from genbound.tables.raw import RawTable
from genbound.tables.units_and_totals import units_and_totals
from genbound.tables.wording import listed_lines, one_line
from genbound.tables.workbook import read_workbook

Reader = Callable[..., RawTable]

_BY_SUFFIX: dict[str, Reader] = {
    ".parquet": read_parquet,
    ".pq": read_parquet,
}
_BY_SUFFIX |= dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), read_workbook)
_ARCHIVES = (".gz", ".zip", ".bz2", ".xz", ".zst", ".7z")
_IMAGES = (".npz", ".npy", ".png", ".jpg", ".jpeg")


def reader_for(path: Path) -> Reader:
    if path.suffix.lower() in _ARCHIVES:
        raise InputError(f"{str(path)!r} is compressed; unpack it first")
    if path.suffix.lower() in _IMAGES:
        raise InputError(f"{str(path)!r} holds images or arrays, and a table is needed here")
    return _BY_SUFFIX.get(path.suffix.lower(), read_delimited)


def read_raw(
    path: Path,
    wanted: Sequence[str],
    verbatim: Sequence[str],
    options: ReadOptions,
    most_rows: int | None = None,
) -> RawTable:
    """The table whose header holds the `wanted` columns. The `verbatim` ones stay text.

    A text or Parquet file may be cut off soon after `most_rows`.
    """
    shown = repr(str(path))
    try:
        if not path.exists():
            raise InputError(f"there is no file {shown}; check the path")
        if not path.is_file():
            raise InputError(f"{shown} is a pipe or a device; save the table to a file first")
        size = path.stat().st_size
        if size == 0:
            raise InputError(f"{shown} is empty; export the table again")
        if size > limits.MAX_FILE_BYTES and most_rows is None:
            limit = limits.MAX_FILE_BYTES // 2**30
            raise InputError(f"{shown} is larger than {limit} GiB; use a part of the table")
        first = () if most_rows is None else (most_rows,)
        return reader_for(path)(path, wanted, verbatim, options, *first)
    except OSError as error:
        cause = error.strerror or one_line(error)
        raise InputError(f"cannot read {shown} ({cause}); check the path and permissions") from None
    except MemoryError:
        raise InputError(f"{shown} does not fit in memory; use a part of the table") from None


def data_rows(table: RawTable) -> tuple[NDArray[np.bool_], list[str]]:
    """Which rows are data, and warnings about the lines that are not."""
    keep = np.ones(len(table.lines), bool)
    skipped = {what: list(lines) for what, lines in table.skipped.items()}
    for row, what in units_and_totals(table).items():
        keep[row] = False
        skipped.setdefault(what, []).append(int(table.lines[row]))
    return keep, table.notes + skipped_notes(skipped)


def skipped_notes(skipped: dict[str, list[int]]) -> list[str]:
    return [f"left out {listed_lines(lines)}: {what}, not data" for what, lines in skipped.items()]

"""From a file's raw cells to data frames."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from genbound.core.errors import InputError
from genbound.tables.files import data_rows
from genbound.tables.header import with_placeholders
from genbound.tables.names import fold, match_columns
from genbound.tables.options import ReadOptions
from genbound.tables.raw import RawTable
from genbound.tables.resolve import resolve_columns
from genbound.tables.wording import drop_flag, listed_lines, quoted


def features(table: RawTable, columns: Sequence[str], options: ReadOptions) -> pd.DataFrame:
    table.names = with_placeholders(table.names)
    positions = match_columns(columns, table.names)
    check_readable(table, positions)
    keep, warnings = data_rows(table)
    if not keep.any():
        raise InputError("the table has no rows below its header; export it again")
    if gaps := sorted(line for line in table.blank_lines if line < table.lines[-1]):
        warnings.append(f"left out {listed_lines(gaps)}: empty")
    frame = as_frame(columns, resolve_columns(table, positions, keep, options))
    if bare := table.lines[keep][frame.isna().all(axis=1).to_numpy()].tolist():
        warnings.append(
            f"kept {listed_lines(bare)}, where every feature is missing; delete what is no data"
        )
    frame.attrs["warnings"] = tuple(warnings)
    return frame


def as_they_come(
    table: RawTable, names: Sequence[str], keep: NDArray[np.bool_], options: ReadOptions
) -> pd.DataFrame:
    """Those of these columns that the table has. One of doubtful notation stays as written."""
    wanted, found = {fold(name): name for name in names}, {}
    for name, column in zip(table.names, table.columns, strict=True):
        if fold(name) in wanted:
            try:
                alone = replace(table, names=[name], columns=[column])
                [values] = resolve_columns(alone, [0], keep, options)
            except InputError:
                written = np.array([*column.texts, None], object)[column.codes]
                values = np.where(column.codes < 0, column.numbers, written)[keep]
            found[wanted[fold(name)]] = values
    return as_frame(list(found), list(found.values())).reindex(range(np.count_nonzero(keep)))


def stacked(frames: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """The files of a folder as one table."""
    first, *rest = frames
    names = {fold(name): name for name in first.columns}
    for frame in rest:
        frame.columns = [names.get(fold(name), name) for name in frame.columns]
    whole = pd.concat([first, *rest], ignore_index=True) if rest else first
    whole.attrs["warnings"] = tuple(w for f in (first, *rest) for w in f.attrs.get("warnings", ()))
    return whole


def check_readable(table: RawTable, positions: Sequence[int]) -> None:
    for position in positions:
        if position in table.unreadable:
            name = table.names[position]
            raise InputError(
                f"column {quoted(name)} has type {quoted(table.unreadable[position])}; turn it "
                f"into columns of numbers, dates or text, or train with {drop_flag(name)}"
            )


def as_frame(names: Sequence[str], columns: list[NDArray[Any]]) -> pd.DataFrame:
    # An explicit dtype keeps pandas from converting columns of objects.
    series = [pd.Series(c, dtype=object, copy=False) if c.dtype == object else c for c in columns]
    return pd.DataFrame(dict(zip(names, series, strict=True)), copy=False)

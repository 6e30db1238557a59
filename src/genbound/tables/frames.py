"""From a file's raw cells to data frames."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from genbound.core.arrays import Array, Mask
from genbound.core.errors import InputError
from genbound.tables.names import fold, match_columns
from genbound.tables.raw import RawColumn
from genbound.tables.resolve import resolve_columns
from genbound.tables.source import Source
from genbound.tables.wording import drop_flag, listed_lines, quoted


def features(source: Source, names: Sequence[str]) -> pd.DataFrame:
    columns = [source.columns[position] for position in match_columns(names, source.names)]
    check_readable(columns)
    keep, warnings = source.data_rows()
    if not keep.any():
        raise InputError("the table has no rows below its header; export it again")
    if gaps := sorted(line for line in source.blank_lines if line < source.lines[-1]):
        warnings.append(f"left out {listed_lines(gaps)}: empty")
    frame = as_frame(names, resolve_columns(columns, source, keep))
    if bare := source.lines[keep][frame.isna().all(axis=1).to_numpy()].tolist():
        warnings.append(
            f"kept {listed_lines(bare)}, where every feature is missing; delete what is no data"
        )
    frame.attrs["warnings"] = tuple(warnings)
    return frame


def as_they_come(source: Source, positions: Mapping[str, int], keep: Mask) -> pd.DataFrame:
    """These columns, each read alone. One of doubtful notation stays as written."""
    found = []
    for column in (source.columns[position] for position in positions.values()):
        try:
            found += resolve_columns([column], source, keep)
        except InputError:
            written = np.array([*column.texts, None], object)[column.codes]
            found.append(np.where(column.codes < 0, column.numbers, written)[keep])
    return as_frame(list(positions), found).reindex(range(np.count_nonzero(keep)))


def stacked(frames: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """The files of a folder as one table."""
    first, *rest = frames
    names = {fold(name): name for name in first.columns}
    for frame in rest:
        frame.columns = [names.get(fold(name), name) for name in frame.columns]
    whole = pd.concat([first, *rest], ignore_index=True) if rest else first
    whole.attrs["warnings"] = tuple(w for f in (first, *rest) for w in f.attrs.get("warnings", ()))
    return whole


def check_readable(columns: Iterable[RawColumn]) -> None:
    for column in columns:
        if column.unreadable:
            raise InputError(
                f"column {quoted(column.name)} has type {quoted(column.unreadable)}; turn it "
                f"into columns of numbers, dates or text, or train with {drop_flag(column.name)}"
            )


def as_frame(names: Sequence[str], columns: list[Array]) -> pd.DataFrame:
    # An explicit dtype keeps pandas from converting columns of objects.
    series = [pd.Series(c, dtype=object, copy=False) if c.dtype == object else c for c in columns]
    return pd.DataFrame(dict(zip(names, series, strict=True)), copy=False)

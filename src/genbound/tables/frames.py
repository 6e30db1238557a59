"""From a file's raw cells to data frames."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa

from genbound.core.arrays import Array, Mask
from genbound.core.errors import InputError
from genbound.tables.names import fold, match_columns
from genbound.tables.raw import RawColumn
from genbound.tables.resolve import resolve_columns
from genbound.tables.source import Source
from genbound.tables.wording import drop_flag, quoted


def features(source: Source, names: Sequence[str], with_lists: bool = False) -> pd.DataFrame:
    columns, keep, warnings = data_columns(source, names, with_lists)
    frame = as_frame(names, resolve_columns(columns, source, keep))
    frame.attrs["warnings"] = tuple(warnings)
    return frame


def data_columns(
    source: Source, names: Sequence[str], with_lists: bool = False
) -> tuple[list[RawColumn], Mask, list[str]]:
    """These columns, which of their rows are data, and warnings about the others."""
    columns = [source.columns[position] for position in match_columns(names, source.names)]
    check_readable(() if with_lists else columns)
    return columns, *source.data_rows()


def as_they_come(
    source: Source, positions: Mapping[str, int], keep: Mask, doubts: dict[str, str] | None = None
) -> pd.DataFrame:
    """These columns. One of doubtful notation stays as written, with the reason in `doubts`."""
    columns, found = [source.columns[position] for position in positions.values()], []
    with suppress(InputError):
        found = resolve_columns(list(columns), source, keep)
    for name, column in zip(positions, columns * (not found), strict=False):
        try:
            found += resolve_columns([column], source, keep, witnesses=columns)
        except InputError as error:
            written = np.array([*column.texts, None], object)[column.codes]
            found.append(np.where(column.codes < 0, column.numbers, written)[keep])
            if doubts is not None:
                doubts[name] = str(error)
    return as_frame(list(positions), found).reindex(range(np.count_nonzero(keep)))


def as_held(source: Source, names: Sequence[str], lines: Array) -> pd.DataFrame:
    """These columns on these lines, in the file's own types."""
    with source.reading():
        batches = list(source.as_written(match_columns(names, source.names)))
    if not batches:
        return pd.DataFrame(columns=list(names))
    chunks, at = zip(*batches, strict=True)
    columns = map(pa.chunked_array, zip(*chunks, strict=True))
    table = pa.table(dict(zip(names, columns, strict=True)))
    # As floats, long whole numbers would run together.
    frame = table.filter(np.isin(np.concatenate(at), lines)).to_pandas(integer_object_nulls=True)
    return frame.astype({name: kind for name, kind in source.nullable.items() if name in frame})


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

"""One row for each row of a file, so that answers can be put beside them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from genbound.core.arrays import Mask
from genbound.core.errors import InputError
from genbound.tables.frames import as_frame, check_readable
from genbound.tables.kept import Kept
from genbound.tables.layout import Layout, RawBatch, raw_batches
from genbound.tables.names import match_columns
from genbound.tables.resolve import resolve_columns
from genbound.tables.source import Source
from genbound.tables.wording import listed_lines, quoted


@dataclass(frozen=True)
class Rows:
    cells: pd.DataFrame
    is_data: Mask
    """Empty rows are. Units, totals and repeated headers are not, and have no `cells`."""
    kept: pa.Table | None

    def split(self, size: int) -> Iterator["Rows"]:
        for start in range(0, len(self.is_data), size):
            part = slice(start, start + size)
            kept = None if self.kept is None else self.kept[part]
            yield Rows(self.cells.iloc[part], self.is_data[part], kept)


def rows_of(
    source: Source, names: Sequence[str], layout: Layout | None, kept: Kept | None, notes: list[str]
) -> Iterator[Rows]:
    """In batches or, without a `layout`, all that are loaded. Warnings join the `notes`."""
    positions = match_columns(names, source.names)
    batches: Iterable[RawBatch]
    if layout is None:
        layout = Layout.of(source)
        batches = [([source.columns[position] for position in positions], source.lines)]
    else:
        batches = raw_batches(source, positions)
    no_data = np.concatenate([layout.units_and_totals, layout.headers])
    waiting = np.sort(np.concatenate([layout.empty_rows, layout.headers]))
    errors, is_filled, bare = dict[str, str](), np.zeros(len(names), bool), list[int]()
    for columns, own in batches:
        check_readable(columns)
        for name, column in zip(names, columns, strict=True):
            if error := next((text for text in column.texts if text.startswith("#")), None):
                errors.setdefault(name, error)
        keep, end = ~np.isin(own, no_data), own.max(initial=0)
        frame = as_frame(names, resolve_columns(columns, source, keep, shown=layout.evidence))
        due = len(waiting) if end == layout.last_line else np.searchsorted(waiting, end)
        lines, waiting = np.sort(np.concatenate([own, waiting[:due]])), waiting[due:]
        cells = frame.set_axis(own[keep]).reindex(lines).reset_index(drop=True)
        is_data, has_value = ~np.isin(lines, no_data), cells.notna().to_numpy()
        is_filled |= has_value.any(axis=0)
        bare += lines[is_data & ~has_value.any(axis=1)].tolist()
        if len(lines):
            yield Rows(cells, is_data, kept and kept.on(lines))
    for name, has_values in zip(names, is_filled, strict=True):
        if name in errors and not has_values:
            raise InputError(
                f"column {quoted(name)} holds only errors such as {quoted(errors[name])}; "
                "mend its formula, or empty the column"
            )
    notes += layout.warnings
    if bare:
        notes.append(f"every feature is missing on {listed_lines(bare)}; delete what is no data")

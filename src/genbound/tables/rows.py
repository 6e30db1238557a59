"""One row for each row of a file, so that answers can be put beside them."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from genbound.core.arrays import Mask
from genbound.core.errors import InputError, refusing
from genbound.tables.header import REPEATED_HEADER
from genbound.tables.names import match_columns
from genbound.tables.raw import Reading
from genbound.tables.source import Source, check_readable, line_array
from genbound.tables.units_and_totals import EDGE_ROWS, Peek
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


class Layout:
    """What only a whole file tells about its rows and its notation."""

    def __init__(self, source: Source, names: Sequence[str], peeks: Sequence[Peek] = ()) -> None:
        """Of a loaded file, or of one whose edges are in hand and whose `peeks` saw the rest."""
        keep, self.warnings = source.data_rows(peeks)
        headers = source.skipped.get(REPEATED_HEADER, [])
        self.no_data = np.array([*source.lines[~keep], *headers], np.int64)
        self.in_no_batch = np.array(sorted([*source.empty_rows(), *headers]), np.int64)
        self.names, self.last_line = names, source.lines.max(initial=0)
        self.evidence = {name: raw.evidence for name, raw in source.named(names).items()}
        for raw in source.named(names).values() if peeks else ():
            Reading(raw, source.lines, keep)

    @classmethod
    def surveyed(cls, edges: Source, source: Source, names: Sequence[str]) -> "Layout":
        """Without holding the file, which is opened twice and read twice."""
        every, ends = range(len(source.names)), list[pa.Table]()
        with edges.reading():
            for chunks, lines in edges.stream(every):
                batch = pa.table([*chunks, line_array(lines)], [*map(str, every), "line"])
                rows = pa.concat_tables([*ends, batch])
                ends = [rows[:EDGE_ROWS], rows[EDGE_ROWS:][-EDGE_ROWS:]]
            parts = [part.columns for end in ends for part in end.to_batches() if len(part)]
            edges.collect((part[:-1], part[-1].to_numpy()) for part in parts)
        peeks, columns = list(map(Peek, edges.columns)), source.named(names)
        for name, edge in edges.named(names).items():
            columns[name].evidence = edge.evidence
        for _ in _in_hand(source, every, []):
            inner = ~np.isin(source.lines, edges.lines)
            for peek, raw in zip(peeks, source.columns, strict=True):
                peek.see_also(raw, inner)
            for raw in columns.values():
                Reading(raw, source.lines, inner)
        return cls(edges, names, peeks)

    def rows(self, source: Source, kept: pa.Schema | None, notes: list[str]) -> Iterator[Rows]:
        """All that `source` has in hand, or else its batches. Warnings join the `notes`."""
        columns, waiting = source.named(self.names), self.in_no_batch
        for name, raw in columns.items():
            raw.evidence = self.evidence[name]
        errors, is_filled, bare = dict[str, str](), np.zeros(len(columns), bool), list[int]()
        for chunks in self._batches(source, kept.names if kept else []):
            check_readable(columns.values())
            for name, raw in columns.items():
                if error := next((text for text in raw.texts if text.startswith("#")), None):
                    errors.setdefault(name, error)
            own = source.lines
            keep, end = ~np.isin(own, self.no_data), own.max(initial=0)
            due = len(waiting) if end == self.last_line else np.searchsorted(waiting, end)
            lines, waiting = np.sort(np.concatenate([own, waiting[:due]])), waiting[due:]
            cells = source.frame(columns, keep).set_axis(own[keep]).reindex(lines)
            is_data, has_value = ~np.isin(lines, self.no_data), cells.notna().to_numpy()
            is_filled |= has_value.any(axis=0)
            bare += lines[is_data & ~has_value.any(axis=1)].tolist()
            copied = _copied(chunks, kept, pd.Index(own).get_indexer(lines)) if kept else None
            if len(lines):
                yield Rows(cells.reset_index(drop=True), is_data, copied)
        for name, has_values in zip(columns, is_filled, strict=True):
            if name in errors and not has_values:
                raise InputError(
                    f"column {quoted(name)} holds only errors such as {quoted(errors[name])}; "
                    "mend its formula, or empty the column"
                )
        notes += self.warnings
        if bare:
            notes.append(
                f"every feature is missing on {listed_lines(bare)}; delete what is no data"
            )

    def _batches(self, source: Source, kept: list[str]) -> Iterator[Sequence[pa.Array]]:
        if len(source.lines) or not self.last_line:
            yield source.stored(kept).columns if kept else []
        else:  # where no point is expected, any column may show that the file has one
            own, every = match_columns(self.names, source.names), range(len(source.names))
            copied = match_columns(kept, source.names)
            yield from _in_hand(source, own if source.point_expected else every, copied)


def _in_hand(source: Source, read: Sequence[int], kept: list[int]) -> Iterator[Sequence[pa.Array]]:
    """Takes one batch after another in hand, and gives its `kept` columns."""
    with source.reading():
        for chunks, lines in source.stream([*read, *kept]):
            source.collect([(chunks[: len(read)], lines)], positions=read)
            yield chunks[len(read) :]


def _copied(chunks: Sequence[pa.Array], schema: pa.Schema, rows: np.ndarray) -> pa.Table:
    """An empty row or a repeated header, numbered -1, has nothing in these columns."""
    columns = []
    for chunk, field in zip(chunks, schema, strict=True):
        with one_type(field.name):
            columns.append(chunk.cast(field.type))
    table = pa.table(columns, schema=schema)
    return table if len(rows) == len(table) else table.take(pa.array(rows, mask=rows < 0))


def one_type(name: str) -> AbstractContextManager[None]:
    problem = f"no one type holds column {quoted(name)} of all the files"
    return refusing(problem, "give it one type, or take a file at a time", pa.ArrowException)

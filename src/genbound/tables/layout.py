"""What only a whole file tells about its rows, found without holding it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from genbound.core.arrays import Array
from genbound.tables.header import REPEATED_HEADER
from genbound.tables.names import match_columns
from genbound.tables.raw import RawColumn
from genbound.tables.resolve import Evidence, evidence_in
from genbound.tables.source import Chunks, Source, line_array
from genbound.tables.units_and_totals import EDGE_ROWS, Summary

RawBatch = tuple[list[RawColumn], Array]
"""Some rows, column by column, and the line of each."""


@dataclass(frozen=True)
class Layout:
    last_line: int
    """That of the last row with cells of its own."""
    units_and_totals: Array
    empty_rows: Array
    headers: Array
    """These three hold lines."""
    warnings: list[str]
    evidence: dict[str, Evidence]

    @classmethod
    def of(cls, source: Source, between: Sequence[Summary] = ()) -> "Layout":
        """Of a loaded file, or one whose edges are in hand. It has no evidence yet."""
        keep, warnings = source.data_rows(between)
        empty, headers = source.empty_rows(), source.skipped.get(REPEATED_HEADER, [])
        lines = source.lines[~keep], np.array(empty, np.int64), np.array(headers, np.int64)
        return cls(source.lines.max(initial=0), *lines, warnings, {})


def survey(opening: Callable[[], Source], names: Sequence[str]) -> Layout | None:
    """Reads the file twice. One that is all edges gets no layout, and is to be loaded."""
    edges, source = opening(), opening()
    if not _hold_edges(edges):
        return None
    positions = match_columns(names, source.names)
    between, evidence = [Summary()] * len(source.names), dict[str, Evidence]()

    def gather(columns: list[RawColumn], lines: Array, no_data: Array) -> None:
        source.lines, keep = lines, ~np.isin(lines, no_data)
        for raw in (columns[position] for position in positions):
            evidence[raw.name] = evidence_in(raw, source, keep, evidence.get(raw.name, {}))

    doubtful = []
    for columns, lines in raw_batches(source, range(len(source.names))):
        inner = ~np.isin(lines, edges.lines)
        each = zip(between, columns, edges.columns, strict=True)
        between = [so_far.with_rows(raw, inner, outer) for so_far, raw, outer in each]
        if inner.all():
            gather(columns, lines, lines[:0])
        else:  # a row of totals may have a notation of its own
            doubtful.append((columns, lines))
    layout = Layout.of(edges, between)
    for columns, lines in doubtful:
        gather(columns, lines, layout.units_and_totals)
    layout.evidence.update(evidence)
    return layout


def raw_batches(source: Source, positions: Sequence[int]) -> Iterator[RawBatch]:
    """The cells that loading would give. `source.lines` follows the batches."""
    # Where no point is expected, any column may show that the file has one.
    read = positions if source.point_expected else range(len(source.names))
    marks = dict.fromkeys(read, source.options.decimal)
    with source.reading():
        for chunks, lines in source.stream(read):
            columns = {at: RawColumn(source.names[at], marks[at]) for at in read}
            for column, chunk in zip(columns.values(), chunks, strict=True):
                source.add(column, chunk)
            marks = {at: column.mark for at, column in columns.items()}
            source.lines = line_array(lines)
            yield [columns[at] for at in positions], source.lines


def _hold_edges(source: Source) -> bool:
    """Load the first and the last rows alone, if there are others between them."""
    source.remembers_blank_lines = True
    top: list[Chunks] = []
    bottom: list[Chunks] = []
    count = 0
    with source.reading():
        for batch in source.stream(range(len(source.names))):
            if count < EDGE_ROWS:
                top.append(_cut(batch, slice(EDGE_ROWS - count)))
            count += len(batch[1])
            bottom = _last_rows([*bottom, batch])
        if count <= 2 * EDGE_ROWS:
            return False
        source.collect([*top, *bottom])
    return True


def _last_rows(batches: Sequence[Chunks]) -> list[Chunks]:
    found, left = list[Chunks](), EDGE_ROWS
    for batch in reversed(batches):
        if left:
            found.insert(0, _cut(batch, slice(-left, None)))
            left -= len(found[0][1])
    return found


def _cut(batch: Chunks, rows: slice) -> Chunks:
    chunks, lines = batch
    return [chunk[rows] for chunk in chunks], lines[rows]

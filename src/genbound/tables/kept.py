"""Columns that are copied from a file, with their values and types as it holds them."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager

import numpy as np
import pyarrow as pa

from genbound.core.arrays import Array
from genbound.core.errors import refusing
from genbound.tables.names import match_columns
from genbound.tables.source import Source, line_array
from genbound.tables.wording import quoted


class Kept:
    """Reads on through one file as its rows are asked for."""

    def __init__(self, source: Source, schema: pa.Schema) -> None:
        self._batches, self._schema = _batches(source, schema.names), schema
        self._ahead, self._lines = schema.empty_table(), np.empty(0, np.int64)

    @staticmethod
    def schema_in(source: Source, names: Sequence[str]) -> pa.Schema:
        spelt = [source.names[at] for at in match_columns(names, source.names)]
        chunks, _ = next(_batches(source, spelt), ([pa.nulls(0)] * len(names), None))
        return pa.schema(zip(spelt, (chunk.type for chunk in chunks), strict=True))

    def on(self, lines: Array) -> pa.Table:
        """The next rows. An empty row or a repeated header has nothing in these columns."""
        while self._lines.max(initial=0) < lines[-1] and (batch := next(self._batches, None)):
            columns = []
            for chunk, field in zip(batch[0], self._schema, strict=True):
                with _one_type(field.name):
                    columns.append(chunk.cast(field.type))
            self._ahead = pa.concat_tables([self._ahead, pa.table(columns, schema=self._schema)])
            self._lines = np.concatenate([self._lines, batch[1]])
        count = int(np.searchsorted(self._lines, lines[-1], "right"))
        rows, held = self._ahead[:count], self._lines[:count]
        self._ahead, self._lines = self._ahead[count:], self._lines[count:]
        if np.array_equal(held, lines):
            return rows
        return rows.take(pa.array(np.searchsorted(held, lines), mask=~np.isin(lines, held)))


def common_schema(schemas: Sequence[pa.Schema]) -> pa.Schema:
    """The files of a folder may differ, as whole numbers and fractions do."""
    fields = []
    for position, name in enumerate(schemas[0].names):
        kinds = [pa.schema([(name, schema.types[position])]) for schema in schemas]
        with _one_type(name):
            fields += pa.unify_schemas(kinds, promote_options="permissive")
    return pa.schema(fields)


def _batches(source: Source, names: Sequence[str]) -> Iterator[tuple[Sequence[pa.Array], Array]]:
    with source.reading():
        for chunks, lines in source.as_stored(match_columns(names, source.names)):
            yield chunks, line_array(lines)


def _one_type(name: str) -> AbstractContextManager[None]:
    problem = f"no one type holds column {quoted(name)} of all the files"
    return refusing(problem, "give it one type, or take a file at a time", pa.ArrowException)

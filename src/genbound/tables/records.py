"""JSON Lines and JSON records.

Arrow's own reader refuses a field whose type varies, as a model's answers do, and respells dates.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from typing import Any

import numpy as np
import pyarrow as pa

from genbound.core.errors import InputError, refusing
from genbound.tables import limits
from genbound.tables.columnar import Columnar
from genbound.tables.names import fold
from genbound.tables.wording import listed_texts

_FAILED = re.compile(
    r"(?i)(?<![a-z])(failed|failures|errors|errored|skipped|time.?outs?|unanswered)(?![a-z])"
)
_NEXT = re.compile(r"\S")


class JsonRecords(Columnar):
    def _open(self, wanted: Sequence[str]) -> tuple[pa.Schema, int]:
        with self.text() as file:
            text = file.read(limits.MAX_JSON_CHARACTERS + 1).lstrip("\ufeff")
        if len(text) > limits.MAX_JSON_CHARACTERS:
            raise InputError(
                f"the JSON file has over {limits.MAX_JSON_CHARACTERS:,} characters; "
                "split it into a folder of files, or save it as Parquet"
            )
        columns: dict[str, list[Any]] = defaultdict(list)
        lines, keys = [], tuple(map(fold, wanted))
        for row, (line, record) in enumerate(_records(text, keys, self.notes)):
            if not isinstance(record, dict):
                raise InputError(
                    f"line {line} holds no JSON object; give one object for each row, as with "
                    "orient='records' in pandas"
                )
            lines.append(line)
            for name, value in _fields(record, keys):
                if len(cells := columns[name]) != row:
                    if len(cells) > row:
                        raise InputError(f"line {line} has the field {name!r} twice; rename one")
                    limits.check_size(row, len(columns))
                    cells += [None] * (row - len(cells))
                cells.append(value)
        if not columns:
            raise InputError("the JSON file has no records; export the table again")
        # A null in place of an object is no field of its own.
        objects = {name[: dot.start()] for name in columns for dot in re.finditer(r"\.", name)}
        self._table = pa.table(
            {
                name: _typed(cells + [None] * (len(lines) - len(cells)))
                for name, cells in columns.items()
                if name not in objects or cells.count(None) < len(cells)
            }
        )
        self._record_lines = np.array(lines)
        return self._table.schema, len(lines)

    def _lines(self, rows: range) -> Any:
        return self._record_lines[rows.start : rows.stop]

    def _damage(self) -> AbstractContextManager[None]:
        kinds = json.JSONDecodeError, RecursionError, ValueError
        return refusing("the JSON is truncated or damaged", "export it again", *kinds)


def _records(text: str, keys: Sequence[str], notes: list[str]) -> Iterator[tuple[int, Any]]:
    """Each with its line or, if the file is one list, its place in that."""
    decode, line, start, end = json.JSONDecoder().raw_decode, 1, 0, 0
    while found := _NEXT.search(text, end):
        is_first, line = not end, line + text.count("\n", start, found.start())
        value, end = decode(text, start := found.start())
        if is_first and not _NEXT.search(text, end):
            yield from enumerate(_list_in(value, keys, notes), 1)
        else:
            yield line, value


def _list_in(document: Any, keys: Sequence[str], notes: list[str]) -> list[Any]:
    """The records of a file that is one value: a list, a log around a list, or one record."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]

    def fits(record: Any) -> bool:
        names = (fold(name) for name, _ in _fields(record, keys))
        return not keys or not set(keys).isdisjoint(names)

    lists = {
        name: value
        for name, value in document.items()
        if isinstance(value, list) and value and all(isinstance(item, dict) for item in value)
    }
    fitting = [name for name, records in lists.items() if any(map(fits, records))]
    is_flat = not all(isinstance(value, dict | list) for value in document.values())
    if is_flat and not fitting and (fits(document) or not lists):
        return [document]
    fitting = fitting or list(lists)
    # Rows that failed are often listed apart, and leaving them out would hide that.
    fitting += [
        n
        for n, v in document.items()
        if v and type(v) in (list, dict) and _FAILED.search(n) and n not in fitting
    ]
    if len(fitting) != 1:
        found = f"records under {listed_texts(fitting)}" if fitting else "no list of records"
        raise InputError(
            f"the JSON file has {found}; save the rows alone, as with orient='records' in pandas"
        )
    if others := [name for name in lists if name not in fitting]:
        notes.append(f"read the records under {fitting[0]!r}, and not {listed_texts(others)}")
    return document[fitting[0]]


def _fields(record: Any, keys: Sequence[str], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """A list is opened only for a wanted name such as `choices.0.text`."""
    for key, value in record.items() if type(record) is dict else enumerate(record):
        name = f"{prefix}{key}"
        if type(value) is dict or (
            type(value) is list and any(key.startswith(f"{fold(name)}.") for key in keys)
        ):
            yield from _fields(value, keys, f"{name}.")
        else:
            yield name, value


def _typed(cells: list[Any]) -> pa.Array:
    """Lists, and cells of several types, become text."""
    kinds = set(map(type, cells)) - {type(None)}
    if (len(kinds) < 2 and list not in kinds) or kinds == {int, float}:
        with suppress(OverflowError, ValueError):
            return pa.array(cells)
    filled = (None if cell != cell else cell for cell in cells)
    texts = (cell if isinstance(cell, str | None) else json.dumps(cell) for cell in filled)
    # Half a surrogate pair is legal in JSON, where an answer was cut short.
    return pa.array([text and text.encode(errors="backslashreplace").decode() for text in texts])

"""Some rows of a few columns, in a form that is quick to count."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from genbound.core.arrays import Array, Floats, Mask, Rows, used_codes
from genbound.core.errors import InputError
from genbound.tables.arrow_types import cell_text, cell_texts, dictionary_encoded
from genbound.tables.labels import missing_markers
from genbound.tables.texts import Texts, in_arrow, stripped

TRUTH, GROUP, TIME, ID = "truth", "group", "time", "id"
"""The roles of the columns that describe a row."""

_SMALL_NUMBER = 128
_DENSE_RANGE = 1024


@dataclass(frozen=True)
class Coded:
    """A column of text. `texts` may repeat, and may hold some that no row uses."""

    codes: NDArray[np.integer[Any]]
    texts: Sequence[str]
    """An empty text stands for a missing cell."""

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> "Coded":
        return Coded(self.codes[rows], self.texts)

    def blank(self) -> Mask | None:
        """Which rows are missing, or None if none can be."""
        texts = stripped(pc.ascii_trim(in_arrow(self.texts), "\0"))
        is_blank = pc.binary_length(texts).to_numpy() == 0
        return is_blank[self.codes] if is_blank.any() else None

    def compact(self) -> tuple[Rows, Rows]:
        """The codes that occur, in order, and each row's position among them."""
        used, positions = used_codes(self.codes), np.empty(len(self.texts), np.intp)
        positions[used] = np.arange(len(used))
        return used, positions[self.codes]

    def used_texts(self) -> list[str]:
        return [self.texts[code] for code in used_codes(self.codes)]

    def strings(self) -> NDArray[np.object_]:
        return np.array(list(self.texts), object)[self.codes]

    @classmethod
    def from_codes(cls, codes: Array, texts: Sequence[str]) -> "Coded":
        """Here the code −1 is a missing cell."""
        if len(codes) and codes.min() < 0:
            return cls(codes + 1, ["", *texts])
        return cls(codes, texts)

    @classmethod
    def from_values(cls, values: Any) -> "Coded":
        codes, distinct = pd.factorize(values)
        return cls.from_codes(codes, [cell_text(value) for value in distinct])

    @classmethod
    def from_numbers(cls, numbers: NDArray[np.integer[Any]]) -> "Coded":
        low, high = int(numbers.min()), int(numbers.max())
        return cls(numbers - low, [str(number) for number in range(low, high + 1)])

    @classmethod
    def from_arrow(cls, chunk: pa.Array) -> "Coded":
        if pa.types.is_boolean(chunk.type) and not chunk.null_count:
            return cls(chunk.to_numpy(zero_copy_only=False).view(np.uint8), ["False", "True"])
        if pa.types.is_integer(chunk.type) and len(chunk) > chunk.null_count == 0:
            values = chunk.to_numpy()
            # One pass settles the usual case of small class numbers; a negative one sets the sign.
            if 0 <= (bits := int(np.bitwise_or.reduce(values))) < _SMALL_NUMBER:
                return cls(values.astype(np.uint8), [str(value) for value in range(bits + 1)])
            low, high = int(values.min()), int(values.max())
            if high - low < _DENSE_RANGE:
                codes = values.astype(np.uint16) - np.uint16(low % 2**16)
                return cls(codes, [str(value) for value in range(low, high + 1)])
        encoded = chunk if pa.types.is_dictionary(chunk.type) else pc.dictionary_encode(chunk)
        is_many = len(cells := encoded.dictionary) > _DENSE_RANGE and not cells.null_count
        if is_many and pa.types.is_integer(cells.type):
            cells = cells.cast(pa.string())
        texts = Texts(cells) if is_many and cells.type == pa.string() else cell_texts(cells)
        if encoded.null_count:
            indices = encoded.indices.cast(pa.int32()).fill_null(len(texts))
            return cls(indices.to_numpy(), [*texts, ""])
        return cls(encoded.indices.to_numpy(), texts)


Column = Coded | Floats


@dataclass(frozen=True)
class Batch:
    columns: dict[str, Any]
    """Each is a `Column`."""
    lines: range | Array
    """Where each row stands in its file."""

    def __len__(self) -> int:
        return len(self.lines)

    def having(self, role: str, column: Column) -> "Batch":
        return Batch({**self.columns, role: column}, self.lines)

    def blocks(self, size: int) -> Iterator["Batch"]:
        return (self.take(slice(start, start + size)) for start in range(0, len(self), size))

    def take(self, rows: Rows | slice) -> "Batch":
        columns, lines = {role: column[rows] for role, column in self.columns.items()}, self.lines
        if isinstance(rows, slice):
            return Batch(columns, lines[rows])
        return Batch(
            columns, rows + lines.start if isinstance(lines, range) else np.take(lines, rows)
        )


def missing(column: Column) -> Mask | None:
    return column.blank() if isinstance(column, Coded) else np.isnan(column)


def unlabelled(batch: Batch, *, markers: bool = False) -> Mask:
    """The rows with no true value. With `markers`, NA and the like are none."""
    truth = batch.columns.get(TRUTH)
    if markers and isinstance(truth, Coded):
        gaps = set(missing_markers(truth.texts))
        truth = Coded(truth.codes, ["" if text in gaps else text for text in truth.texts])
    found = None if truth is None else missing(truth)
    return np.zeros(len(batch), bool) if found is None else found


def refuse_gaps(batch: Batch, gaps: Mask | None, what: str, remedy: str) -> None:
    if gaps is not None and gaps.any():
        raise InputError(f"line {batch.lines[int(np.argmax(gaps))]} has no {what}; {remedy}")


def end_to_end(parts: Sequence[Coded], *, distinct: bool = False) -> Coded:
    """With the texts of all the parts in turn. If `distinct`, each stays where it first stands."""
    starts = np.cumsum([0, *(len(part.texts) for part in parts[:-1])])
    codes = np.concatenate([p.codes.astype(int) + at for p, at in zip(parts, starts, strict=True)])
    texts = pa.concat_arrays([in_arrow(part.texts) for part in parts])
    if distinct:
        encoded = dictionary_encoded(texts)
        codes, texts = encoded.indices.to_numpy()[codes], encoded.dictionary
    return Coded(codes, Texts(texts))


def concatenate(batches: Sequence[Batch]) -> Batch:
    if len(batches) == 1:
        return batches[0]
    columns: dict[str, Any] = {}
    for role, first in batches[0].columns.items():
        parts = [batch.columns[role] for batch in batches]
        if role == ID:  # which seldom repeat, so that merging equal ones gains nothing
            columns[role] = end_to_end(parts)
        elif isinstance(first, Coded):
            columns[role] = Coded.from_values(np.concatenate([part.strings() for part in parts]))
        else:
            columns[role] = np.concatenate(parts)
    return Batch(columns, np.concatenate([batch.lines for batch in batches]))

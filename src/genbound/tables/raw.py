"""A file's cells, and settling their decimal mark and date order or refusing to guess.

A cell that can be read in one way only is read so, and is evidence for that notation. A cell such
as 1,234 or 01/02/2024 follows the evidence in its column, or else in the file, and is refused
where that is lacking or contradicts itself.
"""

import re
from array import array
from datetime import datetime
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from genbound.core.arrays import Array, Floats, Ints, Mask, used_codes
from genbound.core.errors import InputError
from genbound.tables.arrow_types import cell_texts, dictionary_encoded
from genbound.tables.cells import standard_cell
from genbound.tables.notation import DATE_ORDERS, DECIMAL_MARKS, is_money, plain_readings, readings
from genbound.tables.options import ReadOptions
from genbound.tables.wording import quoted

_MANY_TEXTS = 500
_DIGIT = re.compile(rb"[0-9]")
_PLAIN_NUMBER = {
    None: r"^-?[0-9]+$",
    ".": r"^-?[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]{1,2})?$",
    ",": r"^-?[0-9]+(,[0-9]+)?([eE][+-]?[0-9]{1,2})?$",
}
_CHOICES = {
    DECIMAL_MARKS: ("decimal mark", "--decimal . or --decimal ,"),
    DATE_ORDERS: ("order of day and month", "--date-order dmy or --date-order mdy"),
}


def text_bytes(chunk: pa.Array) -> bytes:
    """The characters of a string array, to search for a mark without visiting each cell."""
    return bytes(chunk.buffers()[2] or b"")


class RawColumn:
    """One column, filled chunk by chunk. Plain numbers are kept as text only if it is verbatim."""

    def __init__(self, name: str, options: ReadOptions, *, verbatim: bool) -> None:
        self.name, self.options, self.verbatim, self.mark = name, options, verbatim, options.decimal
        self.evidence: dict[str, str] = {}
        """For each notation, a cell that fits only it, and where that stands."""
        self.is_proved = False
        """Whether a cell showed the `mark`."""
        self.assumed: str | None = None
        """A cell such as 1.234, if it was read with a point only because the file is."""
        self.unreadable: str | None = None
        """Its type, if that cannot serve for features or labels."""
        self.clear()

    def clear(self) -> None:
        """Drop the rows, and keep what they showed of the notation."""
        self._numbers, self._codes = array("d"), array("i")
        self._distinct = pa.array([], pa.large_string())
        self._waiting: list[pa.Array] = []  # the texts of the rows that have no codes yet
        vars(self).pop("texts", None)

    @property
    def numbers(self) -> Floats:
        """Each row's plain number, or NaN."""
        return np.frombuffer(self._numbers)

    @property
    def distinct(self) -> pa.Array:
        self._encode()
        return self._distinct

    @cached_property
    def texts(self) -> list[str]:
        return cell_texts(self.distinct)

    @property
    def codes(self) -> Ints:
        """Each row's position in `texts`, or -1."""
        self._encode()
        self._pad_codes()
        return np.frombuffer(self._codes, np.int32)

    def add(self, numbers: Floats | None, texts: pa.Array = None) -> None:
        """Append rows that hold a number, or else a text, or neither."""
        numbers = np.full(len(texts), np.nan) if numbers is None else numbers
        if texts is not None and texts.null_count < len(texts):
            texts.validate(full=True)
            if not self._waiting:
                self._pad_codes()
            self._waiting.append(texts.cast(self._distinct.type))
        elif self._waiting:
            self._waiting.append(pa.nulls(len(numbers), self._distinct.type))
        self._numbers.frombytes(numbers.tobytes())
        # Encoding goes through the known texts again, so it waits for rows in proportion.
        if len(self._numbers) - len(self._codes) > 4 * len(self._distinct):
            self._encode()

    def _encode(self) -> None:
        if self._waiting:
            encoded = dictionary_encoded(pa.concat_arrays([self._distinct, *self._waiting]))
            codes = encoded.indices[len(self._distinct) :].fill_null(-1)
            self._codes.frombytes(codes.to_numpy().tobytes())
            self._distinct, self._waiting = encoded.dictionary, []

    def _pad_codes(self) -> None:
        if gap := len(self._numbers) - len(self._codes):
            self._codes.extend(array("i", [-1]) * gap)

    def add_text(self, chunk: pa.Array, lines: Any, *, point_likely: bool) -> None:
        """Append rows of text, converting at once those that can only be one number."""
        characters = text_bytes(chunk)
        if self.verbatim or not _DIGIT.search(characters):
            return self.add(None, chunk)
        if self.mark is None:
            marks = [mark for mark in DECIMAL_MARKS if mark.encode() in characters]
            self._find_mark(chunk, lines, marks, may_assume=point_likely and marks == ["."])
        if b" " in characters:
            chunk = pc.ascii_trim_whitespace(chunk)
        if self.mark == "." or b"." not in characters:
            try:
                return self.add(self._cast(chunk))
            except pa.ArrowInvalid:
                pass
        if chunk.offset:  # pyarrow 23's if_else garbles a slice
            chunk = pa.concat_arrays([chunk])
        plain = pc.match_substring_regex(chunk, _PLAIN_NUMBER[self.mark])
        return self.add(self._cast(pc.if_else(plain, chunk, None)), pc.if_else(plain, None, chunk))

    def _cast(self, chunk: pa.Array) -> Floats:
        if self.mark == ",":
            chunk = pc.replace_substring(chunk, ",", ".")
        return chunk.cast(pa.float64()).to_numpy(zero_copy_only=False)

    def _find_mark(self, chunk: pa.Array, lines: Any, marks: list[str], may_assume: bool) -> None:
        ambiguous = None
        for mark in marks:
            for row in pc.indices_nonzero(pc.match_substring(chunk, mark))[:50].to_pylist():
                if (ways := list(readings(text := chunk[row].as_py()))) == [mark]:
                    self.mark, self.is_proved = mark, True
                    self.evidence.setdefault(mark, _placed(text, lines[row]))
                    return
                if mark in ways:
                    ambiguous = ambiguous or _placed(text, lines[row])
        # Otherwise a column written to three decimals would have to be kept as text.
        if may_assume and ambiguous:
            self.mark, self.assumed = ".", ambiguous


class Reading:
    """A column's texts in the rows to keep. Making one adds to the column's evidence."""

    def __init__(self, raw: RawColumn, lines: Any, keep: Mask) -> None:
        self.raw, self.lines, self.keep = raw, lines, keep
        self.cells: Array = np.full(len(raw.distinct) + 1, None)  # the last serves code -1
        self.waiting: dict[tuple[str, ...], list[int]] = {ways: [] for ways in (*_CHOICES, ())}
        """The codes that two notations can read, or that the user's date order cannot."""
        given = {raw.options.decimal, raw.options.date_order}
        excluded = {way for ways in _CHOICES if given.intersection(ways) for way in ways} - given
        used = used_codes(raw.codes[keep]) if len(raw.distinct) else np.arange(0)
        if len(used) > _MANY_TEXTS:
            is_whole, is_tag = plain_readings(texts := raw.distinct.take(used))
            if is_whole.all():
                self.cells = np.full(len(self.cells), np.nan)
            self.cells[used[is_whole]] = texts.filter(is_whole).cast("double").to_numpy()
            self.cells[used[is_tag]] = texts.filter(is_tag).to_numpy(zero_copy_only=False)
            used = used[~is_whole & ~is_tag]
        for code in used.tolist():
            found = readings(raw.texts[code], raw.options.is_version_1)
            ways = tuple(way for way in found if way not in excluded)
            if len(ways) == 1:
                self.cells[code] = found[ways[0]]
                if ways[0] and ways[0] not in raw.evidence:
                    raw.evidence[ways[0]] = self._placed(code)
            elif ways or excluded.intersection(found, DATE_ORDERS):
                self.waiting[ways].append(code)
            else:
                self.cells[code] = standard_cell(raw.texts[code])

    def values(self, in_file: set[str], point_expected: bool) -> Array:
        """Floats, dates, or objects where the column holds text or a mixture."""
        if contrary := self.waiting[()]:
            raise InputError(
                f"{self._placed(contrary[0])} in column {quoted(self.raw.name)} contradicts "
                "--date-order, as given now or to fit; correct the date or the flag"
            )
        for ways in _CHOICES:
            self._settle(ways, in_file, point_expected)
        numbers = self.raw.numbers if self.keep.all() else self.raw.numbers[self.keep]
        types = set(map(type, self.cells)) - {type(None)} if self.cells.dtype == object else {float}
        if not types:
            return numbers
        codes, cells, is_number = self.raw.codes[self.keep], self.cells, ~np.isnan(numbers)
        if types == {float}:
            return np.where(is_number, numbers, cells.astype(float)[codes])
        if types == {datetime} and not is_number.any():
            return cells.astype("datetime64[us]")[codes]
        mixed = cells[codes]
        mixed[is_number] = numbers[is_number]
        return mixed

    def _settle(self, ways: tuple[str, str], in_file: set[str], point_expected: bool) -> None:
        raw, (subject, flags) = self.raw, _CHOICES[ways]
        own = [way for way in ways if way in raw.evidence]
        ambiguous = (
            f" in column {quoted(raw.name)} is ambiguous, as the file does not settle its "
            f"{subject}; give {flags}"
        )
        if raw.assumed and "," in ways and "," in in_file and own != ["."]:
            raise InputError(raw.assumed + ambiguous)
        if len(own) > 1:
            raise InputError(
                f"in column {quoted(raw.name)}, {' and '.join(raw.evidence[way] for way in own)} "
                f"differ in their {subject}; correct one" + f", or give {flags}" * ("," in ways)
            )
        for code in self.waiting[ways]:
            text = raw.texts[code]
            possible = set(own) or in_file.intersection(ways)
            if not own and "." in text and (point_expected or ways == DATE_ORDERS):
                possible.add(ways[0])  # a point, or the day first: nobody writes month.day.year
            if not own and "," in ways and is_money(text) and not raw.options.is_version_1:
                # Money seldom has three decimals, and is often pasted from another country.
                possible = set() if possible.intersection(text) else possible
            if len(possible) != 1:
                raise InputError(self._placed(code) + ambiguous)
            self.cells[code] = readings(text)[possible.pop()]

    def _placed(self, code: int) -> str:
        return _placed(self.raw.texts[code], self.lines[int(np.argmax(self.raw.codes == code))])


def _placed(text: str, line: int) -> str:
    return f"{quoted(text.strip())} on line {line}"

"""What a cell holds: nothing, a number, a date or text.

The answer depends on that cell alone, never on its column's dtype, which other rows decide.
"""

import math
import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from genbound.core.arrays import Array, Floats, Rows
from genbound.tables.names import tidy

MISSING, NUMBER, DATE, TEXT = range(4)
MICROSECONDS_A_DAY = 86_400e6

Cell = float | datetime | str | None

MISSING_MARKERS = frozenset(
    {"", "na", "n/a", "n.a.", "<na>", "nan", "-nan", "+nan", "nat", "null", "\\n", "?", "."}
    | {"-", "--", "–", "—", "#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
)
_WORDS: dict[str, Cell] = dict.fromkeys(MISSING_MARKERS) | {"true": 1.0, "false": 0.0}
_NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)", re.ASCII)
_C_NAN = re.compile(r"[+-]?nan\(\w*\)", re.ASCII)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?", re.ASCII)
# Chinese, Japanese and Thai have no spaces, and words of about two signs.
_WORD_OF_PROSE = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]{1,2}|\b[^\W\d_]+\b")
_EPOCH = datetime(1970, 1, 1)
_MICROSECOND = timedelta(microseconds=1)


def standard_cell(text: str) -> Cell:
    """Read `text` in the standard notation: a decimal point and ISO dates."""
    text = tidy(text)
    lower = text.lower()
    if lower in _WORDS:
        return _WORDS[lower]
    if _NUMBER.fullmatch(lower):
        return float(lower)
    if "nan(" in lower and _C_NAN.fullmatch(lower):
        return None
    if _ISO_DATE.fullmatch(text):
        try:
            moment = datetime.fromisoformat(text.removesuffix(" UTC"))
            return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
        except (ValueError, OverflowError):
            return text
    return text


def _kind_and_value(cell: Any) -> tuple[int, Any]:
    if isinstance(cell, str):
        cell = standard_cell(cell)
        if isinstance(cell, str):
            return TEXT, cell
    if cell is None or cell is pd.NaT:
        return MISSING, math.nan
    if isinstance(cell, timedelta | np.timedelta64):
        return NUMBER, _days(pd.Series([cell]).to_numpy())[0]
    if isinstance(cell, float | Real | Decimal | np.bool_):
        number = float(Decimal(cell) if isinstance(cell, int) else cell)
        return (MISSING if math.isnan(number) else NUMBER), number
    if isinstance(cell, datetime):
        since = cell.replace(tzinfo=None) - _EPOCH - (cell.utcoffset() or timedelta())
        return DATE, (since // _MICROSECOND) / MICROSECONDS_A_DAY
    if isinstance(cell, date | np.datetime64):
        return DATE, _days(np.array([np.datetime64(cell)]))[0]
    if isinstance(cell, pd.Period):
        return _kind_and_value(cell.start_time)
    return _kind_and_value(cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell))


def _days(times: Array) -> Floats:
    ticks = times.astype(f"{times.dtype.kind}8[us]").view(np.int64)
    return np.where(np.isnat(times), np.nan, ticks / MICROSECONDS_A_DAY)


@dataclass(frozen=True)
class Cells:
    """A column. A value is the number, the days since 1970, or a position in the sorted `texts`."""

    kinds: NDArray[np.uint8]
    values: Floats
    texts: list[str]

    def take(self, rows: NDArray[np.intp]) -> "Cells":
        return Cells(self.kinds[rows], self.values[rows], self.texts)

    def of_kind(self, kind: int) -> Floats:
        return self.values[self.kinds == kind]

    def codes(self) -> Rows:
        """Equal for equal cells, and numbered by first appearance."""
        return pd.factorize((pd.factorize(self.values)[0] + 1) * 4 + self.kinds)[0]

    def spelling(self, kind: int, value: float) -> str:
        """The one way to write a cell."""
        if kind == TEXT:
            return self.texts[int(value)]
        if kind == DATE:
            return str(np.datetime64(round(value * MICROSECONDS_A_DAY), "us"))
        return repr(float(value) + 0.0)


def split_cells(column: pd.Series) -> Cells:
    """Sort the cells of a column of any dtype into their kinds."""
    dtype = column.dtype
    if dtype.kind in "biuf":
        plain = isinstance(dtype, np.dtype)
        numbers = column.to_numpy(float) if plain else column.to_numpy(float, na_value=np.nan)
        return _uniform(NUMBER, numbers)
    if isinstance(dtype, pd.DatetimeTZDtype):
        return split_cells(column.dt.tz_convert(None))
    if isinstance(dtype, np.dtype) and dtype.kind in "mM":
        return _uniform(DATE if dtype.kind == "M" else NUMBER, _days(column.to_numpy()))
    try:
        codes, distinct = pd.factorize(column)
    except (TypeError, NotImplementedError):
        hashable = [cell if cell.__hash__ else str(cell) for cell in column.tolist()]
        codes, distinct = pd.factorize(pd.Series(hashable, dtype=object))
    # The last entry serves code -1, a missing cell.
    pairs = [_kind_and_value(cell) for cell in [*distinct.tolist(), None]]
    texts = sorted({value for kind, value in pairs if kind == TEXT})
    position = {text: index for index, text in enumerate(texts)}
    kinds = np.array([kind for kind, _ in pairs], np.uint8)
    values = np.array([position[value] if kind == TEXT else value for kind, value in pairs], float)
    return Cells(kinds[codes], values[codes], texts)


def _uniform(kind: int, values: Floats) -> Cells:
    return Cells((~np.isnan(values)).view(np.uint8) * np.uint8(kind), values, [])


def column_kind(cells: Cells, dtype: object) -> int:
    """Whether these cells make a NUMBER, DATE or TEXT (category) column."""
    counts = [np.count_nonzero(cells.kinds == kind) for kind in range(4)]
    if isinstance(dtype, pd.CategoricalDtype) and counts[MISSING] < len(cells.kinds):
        return TEXT  # the user's own choice: no reader of files picks this dtype
    kind = DATE if counts[DATE] > counts[NUMBER] else NUMBER
    if counts[TEXT] <= 0.1 * (counts[kind] + counts[TEXT]):
        return kind
    # Many different numbers beside a few words are measurements with remarks, not categories.
    different = len(np.unique(cells.of_kind(kind)))
    return kind if different > max(10, 2 * len(np.unique(cells.of_kind(TEXT)))) else TEXT


def is_prose(cells: Cells) -> bool:
    """Whether a column holds free text: several words to a cell, and too varied for categories."""
    codes = cells.of_kind(TEXT)
    distinct = np.unique(codes)
    if len(codes) < max(5, np.count_nonzero(cells.kinds) / 2):
        return False
    texts = [cells.texts[int(code)] for code in distinct[:: len(distinct) // 500 + 1]]
    words = np.mean(
        [len(_WORD_OF_PROSE.findall(text)) * (" " in text or not text.isascii()) for text in texts]
    )
    most_categories = 25 if words >= 10 else 250
    return bool(words >= 3 and len(distinct) > min(most_categories, 0.4 * len(codes)))

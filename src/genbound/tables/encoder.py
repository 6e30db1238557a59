"""From a data frame to the matrix of numbers that learners take."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from genbound.core.arrays import Floats, Mask, Rows
from genbound.core.errors import InputError
from genbound.core.saved import State, damaged, list_field, value_field
from genbound.tables.cells import DATE, MISSING, NUMBER, TEXT, Cells, column_kind, split_cells
from genbound.tables.limits import FEWEST_ROWS_TO_NAME
from genbound.tables.names import check_distinct, fold, match_columns
from genbound.tables.wording import listed_texts, quoted

MAX_CATEGORIES = 254
LARGEST = float(np.finfo(np.float32).max)
"""Values are clipped to this, which stays finite in learners that compute in single precision."""

_KIND_NAMES = {NUMBER: "number", DATE: "date", TEXT: "category"}
_TRUTH_VALUES = dict.fromkeys(("yes", "y", "t", "1", "1.0"), True)
_TRUTH_VALUES |= dict.fromkeys(("no", "n", "f", "0", "0.0"), False)
_SERIAL_OF_1970 = 25_569
_SERIALS = (10_000, 80_000)  # spreadsheets' numbers for the days from 1927 to 2119


@dataclass(eq=False, repr=False)
class TableEncoder:
    """Each column's kind and categories, learned from the rows passed to `fit` alone."""

    columns: list[str]
    kinds: list[int]
    _categories: list[list[str]]

    @classmethod
    def fit(
        cls,
        frame: pd.DataFrame,
        fewest: int = 1,
        owners: Rows | None = None,
        is_ignored: Callable[[str, Cells, int], bool] | None = None,
    ) -> Self:
        """A category needs `fewest` rows, each of another owner. An ignored column gets none."""
        names = [str(name) for name in frame.columns]
        if not names:
            raise InputError("the table has no feature columns; add some")
        check_distinct(names)
        kinds, categories = [], []
        for name, (_, column) in zip(names, frame.items(), strict=True):
            kind = column_kind(cells := split_cells(column), column.dtype)
            ignored = is_ignored is not None and is_ignored(name, cells, kind)
            kinds.append(TEXT if ignored else kind)
            if kind == TEXT and owners is not None:
                pairs = pd.DataFrame({"cell": cells.codes(), "owner": owners})
                cells = cells.take(np.flatnonzero(~pairs.duplicated()))
            categories.append(_commonest(cells, fewest) if kind == TEXT and not ignored else [])
        return cls(names, kinds, categories)

    def naming_rare(self, frame: pd.DataFrame) -> list[int]:
        """The columns with a category that too few of these rows have to save it as text."""
        found = []
        for index, column in self._select(frame):
            if known := self._categories[index]:
                codes = self._encode(index, split_cells(column))
                sizes = np.bincount(codes[~np.isnan(codes)].astype(int), minlength=len(known))
                found += [index] * bool(sizes.min() < FEWEST_ROWS_TO_NAME)
        return found

    def with_categories(self, other: Self, columns: Sequence[int]) -> Self:
        """With those of `other` in these columns."""
        both = enumerate(zip(self._categories, other._categories, strict=True))
        return replace(self, _categories=[pair[index in columns] for index, pair in both])

    @property
    def ignored(self) -> list[str]:
        """The columns of which it knows no value."""
        each = zip(self.columns, self.kinds, self._categories, strict=True)
        return [name for name, kind, known in each if kind == TEXT and not known]

    @property
    def prose(self) -> list[str]:
        """The columns that it reads as free text."""
        return []

    @property
    def categorical(self) -> Mask:
        """Which columns hold category codes."""
        return np.array(self.kinds) == TEXT

    def transform(self, frame: pd.DataFrame) -> Floats:
        """Encode each row by itself. What is missing, unseen or of the wrong kind becomes NaN."""
        matrix = np.empty((len(frame), len(self.columns)))
        for index, column in self._select(frame):
            matrix[:, index] = self._encode(index, split_cells(column))
        return matrix

    def identities(self, frame: pd.DataFrame) -> Floats:
        """Equal for rows that the model cannot tell apart."""
        return self.transform(frame)

    def readable(self, frame: pd.DataFrame, *, stops: bool = True) -> pd.DataFrame:
        """A file's columns, respelt where one is written otherwise throughout. Else that stops."""
        frame = frame.copy(deep=False)
        for index, column in list(self._select(frame)):
            if self._is_unreadable(index, cells := split_cells(column)):
                frame[column.name] = column = self.respelt(index, column)
                if stops and self._is_unreadable(index, split_cells(column)):
                    row, known = int(np.argmax(cells.kinds != MISSING)), self._categories[index]
                    takes = listed_texts(known) if known else f"a {_KIND_NAMES[self.kinds[index]]}"
                    raise InputError(
                        f"column {quoted(self.columns[index])} has values such as "
                        f"{quoted(cells.spelling(cells.kinds[row], cells.values[row]))} where the "
                        f"model takes {takes}; write them as in training, or empty the column"
                    )
        return frame

    def _is_unreadable(self, index: int, cells: Cells) -> bool:
        filled = cells.take(np.flatnonzero(cells.kinds != MISSING))
        kind, known, size = self.kinds[index], self._categories[index], len(filled.kinds)
        if not size or (kind == TEXT and not known):
            return False
        share = float(np.mean(~np.isnan(self._encode(index, filled))))
        if kind != TEXT:
            return share == 0 or (share < 0.1 and column_kind(filled, None) != kind)
        # A few rows, or values that seldom repeat, may all be new.
        kinds = split_cells(pd.Series(known, dtype=object)).kinds
        is_closed = size >= max(10, 3 * len(np.unique(filled.codes())))
        return (share < 0.02 and is_closed) or not np.isin(filled.kinds, kinds).any()

    def respelt(self, index: int, column: pd.Series) -> pd.Series:
        """20241031 as a date, and yes and no in the model's own words."""
        if self.kinds[index] == DATE:
            digits = pd.to_numeric(column, errors="coerce").map("{:.0f}".format)
            digits = digits.where(digits.str.len() == 8)
            dates = pd.to_datetime(digits, format="%Y%m%d", errors="coerce")
            return dates.astype(object).where(dates.notna(), column)
        words = {_truth_value(text): text for text in self._categories[index] or ("0", "1")}
        words.pop(None, None)
        return column.map(lambda cell: words.get(_truth_value(cell), cell)).astype(object)

    def _select(self, frame: pd.DataFrame) -> Iterator[tuple[int, pd.Series]]:
        """Our columns in the frame's order. Holding thousands at once would stir the collector."""
        positions = match_columns(self.columns, [str(name) for name in frame.columns])
        index_of = {position: index for index, position in enumerate(positions)}
        for position, (_, column) in enumerate(frame.items()):
            if position in index_of:
                yield index_of[position], column

    def _encode(self, index: int, cells: Cells) -> Floats:
        kind = self.kinds[index]
        if kind == TEXT:
            return _category_codes(cells, self._categories[index])
        values = np.where(cells.kinds == kind, cells.values, np.nan)
        if kind == DATE:
            first, last = _SERIALS
            serial = (cells.kinds == NUMBER) & (cells.values >= first) & (cells.values <= last)
            values[serial] = cells.values[serial] - _SERIAL_OF_1970
        return np.clip(values, -LARGEST, LARGEST, out=values)

    def to_state(self) -> State:
        return {
            "columns": list(self.columns),
            "kinds": [_KIND_NAMES[kind] for kind in self.kinds],
            "categories": [list(categories) for categories in self._categories],
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        columns = list_field(state, "columns", str)
        if not columns or len(set(columns)) < len(columns):
            raise damaged("columns", "is empty or repeats a name")
        kind_of = {name: kind for kind, name in _KIND_NAMES.items()}
        kinds = [kind_of.get(name, -1) for name in list_field(state, "kinds", str)]
        if len(kinds) != len(columns) or -1 in kinds:
            raise damaged("kinds", "does not give each column a known kind")
        saved = value_field(state, "categories", list)
        categories = [list_field({"categories": names}, "categories", str) for names in saved]
        if len(categories) != len(columns) or not all(
            (kind == TEXT or not names) and len(set(names)) == len(names) <= MAX_CATEGORIES
            for kind, names in zip(kinds, categories, strict=True)
        ):
            raise damaged("categories", "does not fit the columns")
        return cls(columns, kinds, categories)


def _commonest(cells: Cells, fewest: int) -> list[str]:
    counts = []
    for kind in _KIND_NAMES:
        values, sizes = np.unique(cells.of_kind(kind), return_counts=True)
        top = np.argsort(-sizes, kind="stable")[:MAX_CATEGORIES]
        counts += [(-sizes[i], cells.spelling(kind, values[i])) for i in top if sizes[i] >= fewest]
    return sorted({spelling for _, spelling in sorted(counts)[:MAX_CATEGORIES]})


def _category_codes(cells: Cells, categories: list[str]) -> Floats:
    exact = {name: code for code, name in enumerate(categories)}
    # Case can carry meaning (Aa, aa), so it is ignored only where that leaves one category.
    folded = [fold(name) for name in categories]
    sharing = Counter(folded)
    loose = {name: code for code, name in enumerate(folded) if sharing[name] == 1}
    codes = np.full(len(cells.kinds), np.nan)
    for kind in _KIND_NAMES:
        rows = cells.kinds == kind
        if rows.any():
            positions, values = pd.factorize(cells.values[rows])
            names = (cells.spelling(kind, value) for value in values.tolist())
            known = [exact[n] if n in exact else loose.get(fold(n), np.nan) for n in names]
            codes[rows] = np.array(known, float)[positions]
    return codes


def _truth_value(cell: object) -> bool | None:
    return _TRUTH_VALUES.get(fold(str(cell)))

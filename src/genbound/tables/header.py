"""Finding the header: the first row that holds the columns that we were asked for."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from genbound.core.errors import InputError
from genbound.tables.cells import standard_cell
from genbound.tables.limits import check_size
from genbound.tables.names import NoSuchColumn, fold, match_columns, nearest_name, no_such_column
from genbound.tables.wording import listed_texts

Source = TypeVar("Source")
REPEATED_HEADER = "repeated header"


@dataclass(frozen=True)
class Header(Generic[Source]):
    source: Source
    row: int
    names: list[str]


def filled(row: Sequence[str]) -> int:
    return sum(1 for cell in row if cell.strip())


def column_names(row: Sequence[str]) -> list[str]:
    return [cell.strip().lstrip("\ufeff") for cell in row]


def with_placeholders(names: Sequence[str]) -> list[str]:
    """Name unnamed columns as pandas does, so that a model made from a data frame finds them."""
    return [name or f"Unnamed: {position}" for position, name in enumerate(names)]


def find_header(
    sources: Iterable[tuple[Source, list[list[str]]]], wanted: Sequence[str], hint: str = ""
) -> Header[Source]:
    """Search the top rows of each source: a sheet, or the file split at one separator.

    `hint` is the remedy for a table that seems to have one column.
    """
    keys = {fold(name) for name in wanted}
    best: tuple[tuple[int, bool, bool, int], Header[Source]] | None = None
    for source, rows in sources:
        widths = [filled(row) for row in rows]
        last = sorted([width for width in widths if width][-5:])
        usual = last[len(last) // 2] if last else 0
        for index, row in enumerate(rows):
            if not widths[index]:
                continue
            names = column_names(row)
            hits = len(keys.intersection(map(fold, with_placeholders(names))))
            if hits and _is_data(rows, index, widths, keys):
                hits = 0
            # A title, a note or a row of group names may name a column too, but is not as wide.
            is_full = usual > 1 and 2 * widths[index] > usual and len(row) >= usual - 1
            # A sheet that describes the columns holds their names below a header of its own.
            is_top = hits > 0 and max(widths[:index], default=0) < max(1, widths[index] - 1)
            rank = (hits, is_full, is_top, 0 if hits else usual)
            if best is None or rank > best[0]:
                best = rank, Header(source, index, names)
            if hits == len(keys) and is_full and is_top:
                return _checked(best[1], wanted)
    if best is None:
        raise InputError("the file is empty; export the table again")
    (hits, *_), header = best
    if hits or not wanted:
        return _checked(header, wanted)
    cause = f"the table has no column {listed_texts(wanted)}"
    if _mostly_numbers(header.names) or keys.intersection(map(fold, header.names)):
        raise NoSuchColumn(f"{cause}; its first row looks like data, so add a row of column names")
    if hint and filled(header.names) == 1 and not nearest_name(wanted[0], header.names):
        raise NoSuchColumn(f"{cause}, only {listed_texts(header.names)}; {hint}")
    raise no_such_column(wanted, header.names)


def _is_data(rows: list[list[str]], index: int, widths: list[int], keys: set[str]) -> bool:
    """Whether a row holds a wanted name as a value, as when a class is given for the target."""
    row = rows[index]
    position = next((i for i, cell in enumerate(row) if fold(cell) in keys), None)
    if position is None:
        return False
    recurs = any(
        len(other) == len(row) and other[position] == row[position] and other != row
        for other in rows
    )
    below_full_row = any(width >= max(2, widths[index] - 1) for width in widths[:index])
    if below_full_row and len(keys) == 1 and any(_is_number(cell) for cell in row):
        return True
    return recurs and len(keys) == 1 and (below_full_row or _mostly_fractions(row))


def _is_number(text: str) -> bool:
    return isinstance(standard_cell(text), float)


def _mostly_numbers(row: Sequence[str]) -> bool:
    return 2 * sum(map(_is_number, row)) > len(row)


def _mostly_fractions(row: Sequence[str]) -> bool:
    return _mostly_numbers([cell if "." in cell else "" for cell in row])


def _checked(header: Header[Source], wanted: Sequence[str]) -> Header[Source]:
    check_size(0, len(header.names))
    match_columns(wanted, with_placeholders(header.names))
    return header


def repeats_header(row: Iterable[str], names: Sequence[str]) -> bool:
    pairs = zip(row, names, strict=False)
    return all(fold(cell.lstrip("\ufeff")) == fold(name) for cell, name in pairs)

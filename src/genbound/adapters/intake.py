"""What a model takes in a column, and that column's values in those types."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from genbound.adapters.inputs import cell_text, map_cells
from genbound.core.errors import InputError
from genbound.tables.cells import MISSING_MARKERS
from genbound.tables.names import fold
from genbound.tables.notation import first_reading
from genbound.tables.wording import listed, quoted

Values = Callable[[int], pd.Series]
"""The column at a position of the model's input, as its file or frame holds it."""

_WHOLE = re.compile(r"\s*[+-]?[0-9]{1,99}\s*")
GAP_FILLERS = ("", "nan", "NaN", "None", "NA", "N/A", "<NA>", "?", "missing", "Missing", "-999")
UNNAMED = ...
"""Stands for categories that a model has and cannot name."""


@dataclass(frozen=True)
class Intake:
    kind: Literal["number", "text", "value", "category", "opaque"]
    """A value has any type. A category needs that dtype. Opaque code does not say what it takes."""
    known: tuple[Any, ...] = ()
    """The values that the model lists for the column, if any."""


NUMBER, TEXT, OPAQUE = Intake("number"), Intake("text"), Intake("opaque")


def from_frame(column: pd.Series, intake: Intake, *, is_pandas: bool) -> pd.Series:
    """A frame's values are meant as they are. Only a dtype that the model insists on is added."""
    if intake.kind == "text" and intake.known:
        return from_file(column, None, intake)
    if not is_pandas and intake.kind == "value" and None in intake.known:
        column = map_cells(column, lambda cell: cell, None)
    return _checked(column, intake)


def from_file(column: pd.Series, parsed: pd.Series | None, intake: Intake) -> pd.Series:
    """Each cell as the known value that it spells exactly, or else as it is.

    `parsed` has the numbers and dates that the cells stand for, if the file has only text.
    """
    codes, distinct = pd.factorize(column)
    cells, texts = distinct.tolist(), {value for value in intake.known if isinstance(value, str)}
    others = {value: value for value in intake.known if not (value in texts or pd.isna(value))}
    if not texts.intersection(cells):
        # A space after each separator is kept by some readers, and dropped by others.
        unspaced = {text.lstrip(" "): text for text in texts}
        cells = [unspaced.get(c.lstrip(" "), c) if isinstance(c, str) else c for c in cells]
    meanings = cells
    if parsed is not None and others:
        first_rows = np.unique(codes, return_index=True)[1][int(column.hasnans) :]
        meanings = parsed.iloc[first_rows].tolist()
    is_gap = [_is_gap(cell, intake, texts, is_typed=parsed is None) for cell in cells]
    gap = _gap(column, intake, cells) if column.hasnans or any(is_gap) else None
    values = [
        gap if is_missing else _value(column.name, cell, meaning, texts, others, intake)
        for cell, meaning, is_missing in zip(cells, meanings, is_gap, strict=True)
    ]
    _refuse_respelt(column.name, values, intake)
    found = pd.Series(np.array([*values, gap], object)[codes], column.index, object, column.name)
    return _checked(found.infer_objects() if _is_uniform(values, gap) else found, intake)


def _is_gap(cell: Any, intake: Intake, texts: set[str], *, is_typed: bool) -> bool:
    """A model that had met NA as a category would list it."""
    if is_typed or intake.kind == "text" or cell in texts:
        return False
    return cell == "None" or (cell != " " and fold(str(cell)) in MISSING_MARKERS)


def _gap(column: pd.Series, intake: Intake, present: Sequence[Any]) -> Any:
    """What stood for a gap in training."""
    if intake.kind != "text":
        ways = [value for value in intake.known if pd.isna(value)]
        is_text = column.hasnans and "" in intake.known and "" not in present
        ways += [""] * is_text
    else:
        ways = [text for text in GAP_FILLERS if text in intake.known and text not in present]
        if ways[:1] not in ([], [""], ["nan"]):
            raise _untold(column.name, "a gap", f"the {ways[0]!r} of training")
        ways = ways[:1] or [""]
    if len(ways) > 1:
        raise _untold(column.name, "a gap", " or ".join(map(repr, ways)))
    return ways[0] if ways else np.nan


def _value(
    name: Any, cell: Any, meaning: Any, texts: set[str], others: dict[Any, Any], intake: Intake
) -> Any:
    if isinstance(cell, str) and others:
        meaning = int(cell) if _WHOLE.fullmatch(cell) else meaning
        meaning = first_reading(meaning) if isinstance(meaning, str) else meaning
    if isinstance(meaning, int) and isinstance(next(iter(others), 0), float):
        meaning = float(meaning)  # as the gaps made them in training
    ways = [text for text in {str(cell), cell_text(cell)} if text in texts]
    ways += [others[meaning]] if meaning in others else []
    if len(ways) > 1:
        raise _untold(name, repr(cell), " or ".join(sorted(map(repr, ways))))
    if ways:
        return ways[0]
    return cell_text(cell) if intake.kind == "text" else meaning if others and not texts else cell


def _is_uniform(values: list[Any], gap: Any) -> bool:
    """Whether a numeric dtype would change no value."""
    are_numbers = all(isinstance(value, int | float | np.number) for value in values)
    return are_numbers and (
        gap is None or all(value == float(value) for value in values if value == value)
    )


def _refuse_respelt(name: Any, values: Sequence[Any], intake: Intake) -> None:
    """A column with 7 and no 007, which the model knows, has been through a spreadsheet."""
    if strangers := set(values).difference(intake.known):
        absent = {likeness(value): value for value in set(intake.known).difference(values)}
        for value in sorted(strangers, key=str):
            if (key := likeness(value)) is not None and key in absent:
                raise _untold(name, repr(value), f"the model's {absent[key]!r}")


def likeness(value: Any) -> Any:
    """Equal for spellings of one value."""
    if pd.isna(value):
        return None
    reading = first_reading(str(value))
    if isinstance(reading, float) and abs(reading) >= 2**53:  # which would round alike
        return str(value).strip().lstrip("0")
    return fold(reading) if isinstance(reading, str) else reading


def _checked(column: pd.Series, intake: Intake) -> pd.Series:
    """Refuse a column that the model would take for unknown throughout."""
    known = pd.Index([value for value in intake.known if not pd.isna(value)], dtype=object)
    if not len(known):
        return column
    codes, distinct = pd.factorize(column)
    position = {value: code for code, value in enumerate(known)}
    found = np.array([*(position.get(value, -1) for value in distinct.tolist()), -1])
    if len(distinct) and found.max() < 0:
        named = f" ({_shown(known.tolist())})" * (UNNAMED not in position)
        raise InputError(
            f"no value in column {quoted(str(column.name))} ({_shown(distinct.tolist())}) is among "
            f"the model's categories{named}; write them as in training or, if "
            "all are new, certify a column of the model's predictions"
        )
    if intake.kind != "category":
        return column
    typed = pd.Categorical.from_codes(found[codes], pd.Index(known.tolist()))
    return pd.Series(typed, column.index, name=column.name)


def _shown(values: Sequence[Any]) -> str:
    return listed([f"{value!r:.40}" for value in values[:5]], len(values))


def _untold(name: Any, cell: str, reading: str) -> InputError:
    return InputError(
        f"in column {quoted(str(name))}, it cannot be told whether {cell:.60} stands for "
        f"{reading:.120}; write it as in training, or certify a column of the model's predictions"
    )

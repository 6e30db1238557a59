"""What a model takes in a column, and that column's values in those types."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from genbound.adapters.inputs import cell_text, map_cells
from genbound.certificate.declarations import AS_WRITTEN
from genbound.core.errors import InputError
from genbound.tables.cells import MISSING_MARKERS
from genbound.tables.names import fold
from genbound.tables.notation import first_reading
from genbound.tables.wording import listed, quoted

Values = Callable[[int], pd.Series]
"""The column at a position of the model's input, as its file or frame holds it."""

_WHOLE = re.compile(r"\s*[+-]?[0-9]{1,99}\s*")
_PANDAS_GAPS = {"na", "n/a", "#n/a", "<na>", "nan", "-nan", "null"}
GAP_FILLERS = ("", "nan", "NaN", "None", "NA", "N/A", "<NA>", "?", "missing", "Missing", "-999")
UNNAMED = ...
"""Stands for categories that a model has and cannot name."""


@dataclass(frozen=True)
class Intake:
    kind: Literal["number", "text", "value", "category", "opaque", "unread"]
    """A value has any type. A category needs that dtype. Opaque code does not say what it takes."""
    known: tuple[Any, ...] = ()
    """The values that the model lists for the column, if any."""
    is_imputed: bool = False
    is_vouched: bool = False
    """Whether the user declared that values which the model does not know are meant so."""


NUMBER, TEXT, OPAQUE = Intake("number"), Intake("text"), Intake("opaque")


def from_frame(column: pd.Series, intake: Intake, *, is_pandas: bool) -> pd.Series:
    """A frame's values are meant as they are, unless the model could not take them so."""
    if intake.kind == "text" and (column.dtype.kind == "f" or column.hasnans):
        return from_file(column, None, intake)
    is_text = intake.kind == "value" and all(isinstance(value, str) for value in intake.known)
    if intake.kind == "text" or (intake.is_imputed and is_text):  # the latter as for CatBoost
        _checked(map_cells(column, lambda cell: _text(cell, intake.known), np.nan), intake)
        return column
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
    others |= {str(value): value for value in others if isinstance(value, pd.Interval)}
    meanings = cells
    if parsed is not None and others:
        first_rows = np.unique(codes, return_index=True)[1][int(column.hasnans) :]
        meanings = parsed.iloc[first_rows].tolist()
    is_gap = [
        parsed is not None and cell not in texts and _is_gap(column.name, cell, intake)
        for cell in cells
    ]
    gap = _gap(column, intake, cells) if column.hasnans or any(is_gap) else None
    values = [
        gap if is_missing else _value(column.name, cell, meaning, texts, others, intake)
        for cell, meaning, is_missing in zip(cells, meanings, is_gap, strict=True)
    ]
    if intake.known:
        _refuse_respelt(column.name, values, intake)
    found = pd.Series(np.array([*values, gap], object)[codes], column.index, object, column.name)
    return _checked(found.infer_objects() if _is_uniform(values, gap) else found, intake)


def _is_gap(name: Any, text: str, intake: Intake) -> bool:
    """For a text that is no known category. A model that had met NA as one would list it."""
    if intake.kind == "text" and not intake.known:
        return False
    if text in ("", "None") or fold(text) in _PANDAS_GAPS:
        return True
    if fold(text) not in MISSING_MARKERS:
        return False
    # pandas keeps a ? as text unless it is told otherwise.
    if intake.kind == "value" and (intake.is_imputed or any(map(pd.isna, intake.known))):
        if not intake.is_vouched:
            raise _untold(name, repr(text), "a gap", declarable=True)
        return False
    return intake.kind != "text"


def _text(cell: Any, known: Collection[Any]) -> str:
    """CatBoost takes a truth value for the category 1 or 0."""
    number = {"true": "1", "false": "0"}.get(str(cell).lower())
    return number if number and number in known and str(cell) not in known else cell_text(cell)


def _gap(column: pd.Series, intake: Intake, present: Sequence[Any]) -> Any:
    """What stood for a gap in training."""
    if intake.kind != "text":
        ways = [value for value in intake.known if pd.isna(value)]
        is_text = column.hasnans and "" in intake.known and "" not in present
        ways += [""] * (is_text and not intake.is_imputed)
    else:
        ways = [text for text in GAP_FILLERS if text in intake.known and text not in present]
        if intake.known and not {"", "nan"}.intersection(intake.known):
            if not intake.is_vouched:
                filled = f"the {ways[0]!r}" if ways else "a value that filled the gaps"
                raise _untold(column.name, "a gap", f"{filled} of training", declarable=True)
            ways = []
        ways = ways[:1] or ["nan" if "nan" in intake.known else ""]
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
    spelt = _text(cell, texts) if intake.kind == "text" or intake.is_imputed else cell_text(cell)
    ways = [text for text in {str(cell), spelt} if text in texts]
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
    absent = {likeness(value): value for value in set(intake.known).difference(values)}
    strangers = sorted(set(values).difference(intake.known), key=str)
    absent.pop(None, None)
    alike = [(value, key) for value in strangers if (key := likeness(value)) in absent]
    # One word in another case is as likely to be a slip of the pen.
    if not intake.is_vouched and (
        len(alike) > 1 or any(not isinstance(key, str) for _, key in alike)
    ):
        value, key = alike[0]
        raise _untold(name, repr(value), f"the model's {absent[key]!r}", declarable=True)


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
    if len(distinct) and found.max() < 0 and not intake.is_vouched:
        named = f" ({_shown(known.tolist())})" * (UNNAMED not in position)
        raise InputError(
            f"no value in column {quoted(str(column.name))} ({_shown(distinct.tolist())}) is among "
            f"the model's categories{named}; write them as in training or, if "
            f"all are new, add --declare {AS_WRITTEN}"
        )
    if intake.kind != "category":
        return column
    typed = pd.Categorical.from_codes(found[codes], pd.Index(known.tolist()))
    return pd.Series(typed, column.index, name=column.name)


def _shown(values: Sequence[Any]) -> str:
    return listed([f"{value!r:.40}" for value in values[:5]], len(values))


def _untold(name: Any, cell: str, reading: str, *, declarable: bool = False) -> InputError:
    other = f"add --declare {AS_WRITTEN}" if declarable else "certify a column of predictions"
    return InputError(
        f"in column {quoted(str(name))}, it cannot be told whether {cell:.60} stands for "
        f"{reading:.120}; write it as in training, or {other}"
    )

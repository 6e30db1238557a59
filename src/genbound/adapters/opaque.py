"""Typing a text file's columns for code that does not say what it takes, by asking it."""

import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from genbound.core.arrays import Array
from genbound.core.errors import InputError
from genbound.tables.wording import quoted

Ask = Callable[[pd.DataFrame], Array]
_ROWS_ASKED = 300
_VALUES_ASKED = 200
_MOST_STARTS = 50


def readings(text: pd.Series, parsed: pd.Series | None, *, is_spaced: bool) -> list[pd.Series]:
    """As pandas reads the column, as genbound does, and as text. Some may be equal."""
    saved = io.StringIO(text.to_frame("column").to_csv(index=False))
    usual = pd.read_csv(
        saved, skip_blank_lines=False, low_memory=False, float_precision="round_trip"
    )
    first = usual["column"].set_axis(text.index)
    is_news = parsed is not None and parsed.dtype != object and first.dtype.kind == "O"
    return [first, parsed if is_news else first, text, *[" " + text] * is_spaced]


def with_usual_gaps(column: pd.Series) -> pd.Series:
    """As pandas reads a typed file: whole numbers with gaps are floats."""
    is_whole = column.dtype == object and pd.api.types.infer_dtype(column) == "integer"
    return column.astype(float) if is_whole else column


def settled(frame: pd.DataFrame, choices: dict[int, list[pd.Series]], ask: Ask) -> pd.DataFrame:
    """`frame` with the one reading of each such column that the model can use.

    A reading is of no use if the model fails on it, or takes notice only of another.
    """
    for start in _starts(choices):
        trial = _with(frame, {at: choices[at][way] for at, way in start.items()})
        if _answers(ask, trial.iloc[:_ROWS_ASKED]) is not None:
            break
    else:
        return _with(frame, {at: ways[0] for at, ways in choices.items()})  # to fail in the open
    for position, ways in choices.items():
        trial = _with(trial, {position: _useful(trial, position, ways, ask)})
    return trial


def _starts(choices: dict[int, list[pd.Series]]) -> Iterator[dict[int, int]]:
    yield from (dict.fromkeys(choices, way) for way in range(3))
    for position in list(choices)[:_MOST_STARTS]:
        yield from (dict.fromkeys(choices, way) | {position: 2} for way in range(2))


def _useful(frame: pd.DataFrame, position: int, ways: list[pd.Series], ask: Ask) -> pd.Series:
    current = frame.iloc[:, position]
    firsts = np.flatnonzero(~ways[2].duplicated())
    if current.dtype.kind == "f" and len(firsts) > max(_VALUES_ASKED, len(frame) / 2):
        return current  # measurements
    rows = np.union1d(firsts[:_VALUES_ASKED], np.arange(min(len(frame), _ROWS_ASKED)))
    some = frame.iloc[rows]
    tried: list[tuple[pd.Series, Any]] = []
    for way in (current, *ways):
        if not any(way.equals(other) for other, _ in tried):
            tried.append((way, _answers(ask, _with(some, {position: way.iloc[rows]}))))
    working = [(way, said) for way, said in tried if said is not None]
    if not all(_agree(said, working[0][1]) for _, said in working):
        working = [
            (way, said)
            for way, said in working
            if not _agree(said, _answers(ask, _with(some, {position: _rolled(way.iloc[rows])})))
        ]
        if not working or not all(_agree(said, working[0][1]) for _, said in working):
            raise InputError(
                f"the model answers otherwise if column {quoted(str(current.name))} is read as "
                "plain text, and its code does not show which is meant; save the table as "
                "Parquet, which keeps types, or certify a column of the model's predictions"
            )
    return working[0][0] if working else current


def _rolled(column: pd.Series) -> pd.Series:
    """Its values in other rows, and its gaps where they were."""
    order, filled = np.arange(len(column)), np.flatnonzero(column.notna())
    order[filled] = np.roll(filled, len(filled) // 2)
    return column.iloc[order].set_axis(column.index)


def _with(frame: pd.DataFrame, columns: dict[int, pd.Series]) -> pd.DataFrame:
    frame = frame.copy(deep=False)
    for position, column in columns.items():
        frame.isetitem(position, column)
    return frame


def _answers(ask: Ask, frame: pd.DataFrame) -> Array | None:
    with suppress(InputError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ask(frame.copy())
    return None


def _agree(one: Array, other: Array | None) -> bool:
    if other is None or one.shape != other.shape:
        return False
    if one.dtype.kind == other.dtype.kind == "f":
        return np.allclose(one, other, rtol=1e-6, atol=1e-9, equal_nan=True)
    return np.array_equal(one, other)

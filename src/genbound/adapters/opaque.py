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
    """As pandas reads a text file's column, as genbound does, and as text. Some may be equal."""
    saved = io.StringIO(text.to_frame("column").to_csv(index=False))
    options = {"skip_blank_lines": False, "low_memory": False, "float_precision": "round_trip"}
    first = pd.read_csv(saved, **options)["column"].set_axis(text.index)
    nullable = [first.convert_dtypes()] * bool(first.hasnans and first.dtype.kind == "f")
    return [first, _parsed(first, parsed), text, *[" " + text] * is_spaced, *nullable]


def typed_readings(column: pd.Series, parsed: pd.Series) -> list[pd.Series]:
    """The same for a file with types. pandas has two for whole numbers with gaps."""
    if column.dtype == object and pd.api.types.infer_dtype(column) == "integer":
        return [column.astype(float), *[column.astype("Int64")] * 2]
    is_text = pd.api.types.infer_dtype(column) == "string"
    column = column.where(column.notna(), np.nan) if is_text else column  # None in pandas 2
    are_dates = is_text and parsed.dtype.kind == "M"
    return [column, _parsed(column, parsed) if are_dates else column, column]


def _parsed(column: pd.Series, parsed: pd.Series | None) -> pd.Series:
    if parsed is None or parsed.dtype == object or column.dtype.kind != "O":
        return column
    if parsed.dtype.kind == "M" and column.str.contains(r":\d\d.*[-+]\d\d:?\d\d$").any():
        # genbound's own reading is in UTC, where the hours are others.
        with suppress(ValueError), warnings.catch_warnings(action="ignore"):
            return pd.to_datetime(column)
        return column
    return parsed


def settled(frame: pd.DataFrame, choices: dict[int, list[pd.Series]], ask: Ask) -> pd.DataFrame:
    """`frame` with the one reading of each such column that the model can use.

    A reading is of no use if the model fails on it, or takes notice only of another.
    """
    for start in _starts(choices):
        trial = _with(frame, start)
        if (said := _answers(ask, some := trial.iloc[:_ROWS_ASKED])) is None:
            continue
        # The categories of training are unknown, so their order and number must not matter.
        guessed = {at: some.iloc[:, at] for at, c in start.items() if _is_guessed(c, choices[at])}
        turned = {at: c.cat.set_categories(c.cat.categories[::-1]) for at, c in guessed.items()}
        padded = {at: c.cat.set_categories(["", *c.cat.categories]) for at, c in guessed.items()}
        others = [_answers(ask, _with(some, change)) for change in (turned, padded) if change]
        if all(other is None or _agree(said, other) for other in others):
            break
    else:
        return _with(frame, {at: ways[0] for at, ways in choices.items()})  # to fail in the open
    for position, ways in choices.items():
        trial = _with(trial, {position: _useful(trial, position, ways, ask)})
    return trial


def _is_guessed(column: pd.Series, ways: list[pd.Series]) -> bool:
    return column.dtype == "category" and ways[0].dtype != "category"


def _starts(choices: dict[int, list[pd.Series]]) -> Iterator[dict[int, pd.Series]]:
    alike = [{at: ways[way] for at, ways in choices.items()} for way in range(3)]
    yield from alike
    for usual in alike[:2]:  # a booster wants the dtype
        yield usual | {at: c.astype("category") for at, c in usual.items() if c.dtype.kind == "O"}
    for position in list(choices)[:_MOST_STARTS]:
        yield from (usual | {position: choices[position][2]} for usual in alike[:2])


def _useful(frame: pd.DataFrame, position: int, ways: list[pd.Series], ask: Ask) -> pd.Series:
    current = frame.iloc[:, position]
    if _is_guessed(current, ways):
        ways = [way.astype("category") for way in ways]
    firsts = np.flatnonzero(~ways[2].duplicated())
    if all(way is current or way.equals(current) for way in ways):
        return current
    is_fine = current.dtype.kind == "f" and (current % 1 > 0).any()
    if is_fine and len(firsts) > max(_VALUES_ASKED, len(frame) / 2):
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
            if all(
                not _agree(said, _answers(ask, _with(some, {position: changed})))
                for changed in _changes(way.iloc[rows], ways[0].iloc[rows].isna())
            )
        ]
        if not working and ways[0].dropna().tolist() == ways[2][ways[0].notna()].tolist():
            return current  # it differs only where pandas sees gaps
        if not working or not all(_agree(said, working[0][1]) for _, said in working):
            raise InputError(
                f"the model answers otherwise if column {quoted(str(current.name))} is read as "
                "another type, and its code does not show which is meant; save the table as "
                "Parquet with pandas, which keeps types, or certify a column of predictions"
            )
    return working[0][0] if working else current


def _changes(column: pd.Series, gaps: pd.Series) -> Iterator[pd.Series]:
    """Changes that a model must notice if this is its reading. pandas sees these `gaps`."""
    order, filled = np.arange(len(column)), np.flatnonzero(~gaps)
    order[filled] = np.roll(filled, len(filled) // 2)
    yield column.iloc[order].set_axis(column.index)
    if (words := gaps & column.notna()).any():  # such as NA
        other = column.astype(object).mask(words, "no category")
        yield other.astype("category") if column.dtype == "category" else other


def _with(frame: pd.DataFrame, columns: dict[int, pd.Series]) -> pd.DataFrame:
    frame = frame.copy(deep=False)
    for position, column in columns.items():
        frame.isetitem(position, column)
    return frame


def _answers(ask: Ask, frame: pd.DataFrame) -> Array | None:
    with suppress(InputError), warnings.catch_warnings(action="ignore"):
        return ask(frame.copy())
    return None


def _agree(one: Array, other: Array | None) -> bool:
    if other is None or one.shape != other.shape:
        return False
    if one.dtype.kind == other.dtype.kind == "f":
        return np.allclose(one, other, rtol=1e-6, atol=1e-9, equal_nan=True)
    return np.array_equal(one, other)

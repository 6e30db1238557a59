"""What users hand to a tree learner: frames with text, category codes, labels and weights."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.multiclass import check_classification_targets

from genbound.core.arrays import Array, Floats, Labels, Mask
from genbound.core.errors import InputError
from genbound.core.saved import State, damaged, list_field, require, value_field
from genbound.tables.cells import split_cells

Levels = dict[int, list[str]]
"""For each text or category column of a frame, by position, its values in the order of codes."""
_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal")
_DATES = ("date", "datetime", "datetime64")


@contextmanager
def as_input_errors() -> Iterator[None]:
    """Give scikit-learn's complaints about input our type, keeping its conventional wording."""
    try:
        yield
    except ValueError as error:
        raise InputError(str(error)) from None


def dates_and_levels(X: Any) -> tuple[list[int], Levels]:
    """The positions of a frame's dates, and the levels of its text."""
    dates, levels = [], {}
    for position, (_, column) in enumerate(X.items() if isinstance(X, pd.DataFrame) else ()):
        if (kind := pd.api.types.infer_dtype(column)) in _DATES:
            dates.append(position)
        elif column.dtype.kind in "OSU" and kind not in _NUMBERS:
            levels[position] = sorted(set(_factorize(column)[1]))
    return dates, levels


def encoded(X: Any, dates: list[int], levels: Levels) -> Any:
    """With days since 1970 for dates, and codes for text. Gaps and values never seen become NaN."""
    if not dates and not levels:
        return X
    frame = pd.DataFrame(X).copy(deep=False)
    # A wrong width is reported by scikit-learn's validation.
    for position in (at for at in (*dates, *levels) if at < frame.shape[1]):
        if position in levels:
            found, names = _factorize(frame.iloc[:, position])
            code_of = {name: code for code, name in enumerate(levels[position])}
            codes = np.array([code_of.get(name, np.nan) for name in names] + [np.nan])
            frame.isetitem(position, codes[found])
        else:
            frame.isetitem(position, split_cells(frame.iloc[:, position]).values)
    return frame


def categorical_mask(chosen: Any, X: Array, names: Any = None) -> Mask:
    """The columns that are `chosen` by mask, position or name."""
    mask = np.zeros(X.shape[1], bool)
    picks = np.asarray([] if chosen is None else chosen)
    if picks.size:
        if picks.dtype.kind in "OU" and names is not None and np.isin(picks, names).all():
            picks = np.isin(names, picks)
        try:
            mask[picks] = True
        except IndexError:
            raise InputError(
                f"categorical_features does not match the {len(mask)} columns of X;"
                " give a mask, positions or column names"
            ) from None
    for position in np.flatnonzero(mask):
        column = X[:, position]
        if (column < 0).any() or (column % 1 > 0).any():
            raise InputError(
                f"categorical column {position} holds a negative or fractional value;"
                " use codes 0, 1, 2, ... and NaN for gaps"
            )
    return mask


def encode_labels(y: Array) -> tuple[Array, Labels]:
    """The sorted classes, and each row's position among them."""
    try:
        with as_input_errors():
            check_classification_targets(y)
        return np.unique(y, return_inverse=True)
    except TypeError:
        raise InputError("y has gaps or mixed types; give every row a label of one type") from None


def checked_weights(sample_weight: Any, n_rows: int) -> Floats:
    with as_input_errors():
        weights = np.asarray(1 if sample_weight is None else sample_weight, np.float64)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise InputError(f"sample_weight has shape {weights.shape}; give {n_rows} weights")
    with np.errstate(over="ignore", invalid="ignore"):
        if not np.isfinite(weights.sum()) or (weights < 0).any():
            raise InputError("sample_weight is negative or not finite; give weights of 0 or more")
    if not weights.any():
        raise InputError("every sample weight is zero; give some rows a positive weight")
    return weights


def classes_to_state(classes: Array) -> State:
    if classes.dtype.kind in "biuf":
        return {"numbers": classes.copy()}
    if not all(isinstance(label, str) for label in classes):
        raise InputError("only numbers and text can be saved as labels; convert y to one of them")
    return {"texts": [str(label) for label in classes], "objects": classes.dtype.kind == "O"}


def classes_from_state(state: State) -> Array:
    if "numbers" in state:
        classes = value_field(state, "numbers", np.ndarray)
        require(classes.dtype.kind in "biuf" and np.isfinite(classes), "numbers", "is not finite")
    else:
        dtype = object if value_field(state, "objects", bool) else str
        classes = np.array(list_field(state, "texts", str), dtype)
    if classes.ndim != 1 or len(classes) < 2 or not (classes[:-1] < classes[1:]).all():
        raise damaged("classes", "does not list two or more labels in order")
    return classes


def _factorize(column: Any) -> tuple[Labels, list[str]]:
    """Positions (-1 for a gap) in a list of names. A gap turns 1 into 1.0, so those are one."""
    found, values = column.factorize()
    return found, [
        str(int(value) if isinstance(value, float | np.floating) and value % 1 == 0 else value)
        for value in values
    ]

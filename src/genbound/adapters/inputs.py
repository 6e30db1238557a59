"""The rows and columns of whatever a model is given."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from genbound.core.arrays import Rows
from genbound.core.errors import InputError
from genbound.core.frames import column_names, take_columns
from genbound.tables.names import match_columns


def count_rows(X: Any) -> int:
    if getattr(X, "shape", ()):
        return int(X.shape[0])
    if isinstance(X, str | bytes | dict) or not hasattr(X, "__len__"):
        raise InputError(
            f"X is a {type(X).__name__}; give an array, a data frame or a list of rows"
        )
    return len(X)


def take_rows(X: Any, rows: slice | Rows) -> Any:
    if isinstance(X, pd.DataFrame | pd.Series):
        return X.iloc[rows]
    if not isinstance(rows, slice):
        if type(X).__module__.startswith("pyarrow"):
            return X.take(rows)
        if not hasattr(X, "shape"):
            return [X[row] for row in rows.tolist()]
    return X.tocsr()[rows] if hasattr(X, "tocsr") else X[rows]


def model_columns(X: Any, columns: Sequence[str] | None, n_features: int | None) -> Any:
    """The model's columns of a frame, by name, which some libraries would take by position."""
    if columns is not None and (names := column_names(X)) is not None:
        X = take_columns(X, match_columns(columns, list(map(str, names))))
        return X.set_axis(list(columns), axis=1) if isinstance(X, pd.DataFrame) else X
    shape: Any = getattr(X, "shape", ())
    if n_features is not None and len(shape) == 2 and shape[1] != n_features:
        raise InputError(
            f"the model takes {n_features} features by position and the rows have {shape[1]}; "
            "keep only its features, in the order that it was trained on"
        )
    return X


def map_cells(column: pd.Series, convert: Callable[[Any], Any], gap: Any) -> pd.Series:
    codes, cells = pd.factorize(column)
    values = np.array([*map(convert, cells), gap], object)[codes]
    return pd.Series(values, column.index, dtype=object, name=column.name)


def documents(X: Any) -> Any:
    """The one column of a frame, for a model that takes a text, not a row of features."""
    if not isinstance(X, pd.DataFrame):
        return X
    if X.shape[1] != 1:
        raise InputError(
            f"the model takes one column of text and the rows have {X.shape[1]}; keep only that one"
        )
    return X.iloc[:, 0].fillna("")


def cell_text(cell: Any) -> str:
    """A cell as a file would spell it: 3.0 was written 3."""
    is_whole = isinstance(cell, float | np.floating) and float(cell).is_integer()
    return str(int(cell)) if is_whole else str(cell)

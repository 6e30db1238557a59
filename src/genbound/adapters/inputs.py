"""Rows in the form that a model was trained on."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from genbound.core.arrays import Rows
from genbound.core.errors import InputError
from genbound.tables.cells import standard_cell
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
    if columns is not None and hasattr(X, "to_pandas") and hasattr(X, "columns"):
        X = X.to_pandas()
    if columns is not None and isinstance(X, pd.DataFrame):
        positions = match_columns(columns, [str(name) for name in X.columns])
        return X.iloc[:, positions].set_axis(list(columns), axis=1)
    shape: Any = getattr(X, "shape", ())
    if n_features is not None and len(shape) == 2 and shape[1] != n_features:
        raise InputError(
            f"the model takes {n_features} features by position and the rows have {shape[1]}; "
            "keep only its features, in the order that it was trained on"
        )
    return X


def as_pandas_reads(X: pd.DataFrame) -> pd.DataFrame:
    """A frame from `genbound.tables` with its text typed as `pandas.read_csv` would type it."""
    X = X.copy(deep=False)
    for position in np.flatnonzero(X.dtypes == np.dtype(object)):
        # Encoders and imputers know a gap as NaN, and take None for a category of its own.
        X.isetitem(position, map_cells(X.iloc[:, position], cell_text, np.nan))
    return X


def map_cells(column: pd.Series, convert: Callable[[Any], Any], gap: Any) -> pd.Series:
    codes, cells = pd.factorize(column)
    values = np.array([*map(convert, cells), gap], object)[codes]
    return pd.Series(values, column.index, dtype=object, name=column.name)


def as_known(column: pd.Series, categories: Sequence[Any]) -> pd.Series:
    """Cells spelled as the categories that they were read from: 7.0 was 007, and a gap was ?.

    A cell that is none of them stays as it is.
    """
    readings = defaultdict(list)
    for category in categories:
        readings[_reading(category)].append(category)

    def category_of(cell: Any) -> Any:
        found = readings.get(_reading(cell), [cell])
        if len(found) > 1:
            raise InputError(
                f"in column {column.name!r}, the model tells {found[0]!r} from {found[1]!r}, which "
                "read alike; predict in Python and certify that column with --prediction"
            )
        return found[0]

    return map_cells(column, category_of, category_of(np.nan) if column.hasnans else np.nan)


def _reading(cell: Any) -> Any:
    return None if pd.isna(cell) else standard_cell(cell) if isinstance(cell, str) else cell


def with_categories(X: pd.DataFrame, categories: Mapping[int, Sequence[Any]], read: bool) -> Any:
    """`X` with the category types of training at these positions. New categories are gaps.

    `read` says that the cells came from a file, which may have changed their spelling.
    """
    X = X.copy(deep=False)
    for position, known in categories.items():
        column, index = X.iloc[:, position], pd.Index(known)
        codes = index.get_indexer(as_known(column, known) if read else column.astype(object))
        X.isetitem(position, pd.Categorical.from_codes(codes, index))
    return X


def text_positions(X: pd.DataFrame) -> list[int]:
    """The columns of text or categories."""
    return [position for position, dtype in enumerate(X.dtypes) if dtype.kind in "OU"]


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

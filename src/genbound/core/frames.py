"""Frames and columns of polars and Arrow. Our code reads them as pandas; a user's gets its own."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from genbound.core.errors import InputError

EXACT_IN_FLOATS = 2**53


def as_pandas(X: Any) -> Any:
    """A polars or Arrow table or column as its pandas counterpart, and anything else as it is."""
    if not _converts(X):
        return X
    view = X.to_pandas()
    if isinstance(view, pd.Series):
        view = X.to_pandas(integer_object_nulls=True) if _may_be_rounded(X, view) else view
        return view.rename(view.name or None)
    if isinstance(view, pd.DataFrame):
        rounded = [i for i, (_, column) in enumerate(view.items()) if _may_be_rounded(X, column)]
        if rounded:
            view.isetitem(rounded, X.to_pandas(integer_object_nulls=True).iloc[:, rounded])
        for at, (_, column) in enumerate(view.items()):
            if column.dtype == object and pd.api.types.infer_dtype(column) == "string":
                view.isetitem(at, column.where(column.notna(), np.nan))  # None in pandas 2
    return view


def for_estimator(X: Any) -> Any:
    """scikit-learn's steps read polars, but few of them read Arrow."""
    return as_pandas(X) if _library(X) == "pyarrow" else X


def column_names(X: Any) -> list[Any] | None:
    """Of a pandas, polars or Arrow table. Anything else has None."""
    if not isinstance(X, pd.DataFrame) and not (_converts(X) and hasattr(X, "select")):
        return None
    return list(X.column_names if hasattr(type(X), "column_names") else X.columns)


def take_columns(X: Any, positions: Sequence[int]) -> Any:
    """These columns of a table, in a table of its own kind."""
    if isinstance(X, pd.DataFrame):
        return X.iloc[:, list(positions)]
    return X.select(list(positions)) if _library(X) == "pyarrow" else X[:, list(positions)]


def is_module(thing: Any) -> bool:
    """Whether it is a `torch.nn.Module`, without importing PyTorch."""
    return any(kind.__module__ == "torch.nn.modules.module" for kind in type(thing).__mro__)


def _library(X: Any) -> str:
    return type(X).__module__.partition(".")[0]


def _converts(X: Any) -> bool:
    if _library(X) == "polars" and hasattr(X, "collect"):
        # Collected here, it might give its rows in another order than it gave the labels.
        raise InputError("a LazyFrame has no rows yet; give what its .collect() returns")
    return hasattr(type(X), "to_pandas")


def _may_be_rounded(X: Any, column: pd.Series) -> bool:
    """A gap turns whole numbers into floats, in which long identifiers would merge."""
    has_gaps = _library(X) in ("polars", "pyarrow") and column.dtype == float and column.hasnans
    return has_gaps and bool((column.abs() >= EXACT_IN_FLOATS).any())

"""The ways in which a caller in Python may give models, predictions and columns."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from genbound.adapters import labelled_batches
from genbound.core.errors import InputError


def is_model(thing: Any) -> bool:
    if isinstance(thing, pd.DataFrame | pd.Series | np.ndarray):
        return False
    return isinstance(thing, str | PathLike) or hasattr(thing, "predict") or callable(thing)


def describe_predictions(thing: Any, name: Any = None) -> str:
    """How the certificate names a set of predictions."""
    name = name if name is not None else getattr(thing, "name", None)
    if isinstance(name, str | int):
        return f"the predictions {name!r}"
    return "the given predictions"


def named_candidates(model: Any) -> list[tuple[Any, Any]]:
    """A list of labels is one candidate; a list of models, or of their predictions, is several."""
    if isinstance(model, Mapping | pd.DataFrame):
        return list(model.items())
    is_list = isinstance(model, list | tuple) and len(model) > 0 and not isinstance(model[0], str)
    if is_list and (is_model(model[0]) or np.ndim(model[0]) > 0):
        return list(enumerate(model))
    return [(None, model)]


def named_columns(given: Any, X: Any, default: str) -> dict[str, Any]:
    """Arrays by name, from an array, a column name of `X`, a list of names, a dict or a frame."""
    if given is None:
        return {}
    if isinstance(given, Mapping | pd.DataFrame):
        return {str(name): values for name, values in given.items()}
    names = [given] if isinstance(given, str) else given
    columns = X.columns if isinstance(X, pd.DataFrame) else ()
    if isinstance(names, list | tuple) and all(isinstance(n, str) and n in columns for n in names):
        return {name: X[name] for name in names}
    if isinstance(given, str):
        raise InputError(f"X has no column {given!r}; give the values themselves")
    name = getattr(given, "name", None)
    return {default if name is None else str(name): given}


def candidates_and_rows(model: Any, X: Any, y: Any) -> tuple[list[tuple[Any, Any]], Any, Any]:
    """The candidates, rows and truth, from any of the ways to give them."""
    if model is None:
        model, X = X, None
    candidates = named_candidates(model)
    if y is None and X is not None:
        if any(is_model(candidate) for _, candidate in candidates):
            if not hasattr(X, "dataset"):
                raise InputError("y is missing; give the true value of each row")
            X, y = labelled_batches(X)
        else:
            X, y = None, X
    if y is None:
        raise InputError("y is missing; give the true value of each row")
    return candidates, X, y

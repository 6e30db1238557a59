"""The plain form of a fitted object, and checked access to one that came from a file."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from genbound.core.arrays import Array
from genbound.core.errors import InputError

State = dict[str, Any]
"""Nested dicts and lists of strict JSON values (no NaN or infinity) and numeric arrays."""

T = TypeVar("T")


def damaged(field: str, problem: str) -> InputError:
    return InputError(f"the saved field {field!r} {problem}; restore the original file")


def value_field(state: State, name: str, kind: type[T]) -> T:
    """The JSON value `name`, which must be of this type. A whole number serves as a float."""
    value = state.get(name) if isinstance(state, dict) else None
    if kind is float and type(value) is int and abs(value) < 2**1023:
        value = float(value)
    if not isinstance(value, kind) or (isinstance(value, bool) and kind is not bool):
        raise damaged(name, f"is missing or is no {kind.__name__}")
    return value


def list_field(state: State, name: str, kind: type[T]) -> list[T]:
    """The JSON list `name`, whose items must be of this type."""
    return [value_field({name: item}, name, kind) for item in value_field(state, name, list)]


def array_field(state: State, name: str, dtype: DTypeLike, shape: tuple[int | None, ...]) -> Array:
    """The array `name`, which must have this dtype and shape. `None` allows any length."""
    array = value_field(state, name, np.ndarray)
    fits = array.ndim == len(shape) and all(
        wanted in (None, found) for wanted, found in zip(shape, array.shape, strict=True)
    )
    if array.dtype != dtype or not fits:
        raise damaged(name, f"has the wrong type or shape ({array.dtype}, {array.shape})")
    return np.ascontiguousarray(array)

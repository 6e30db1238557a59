"""Advice, outcomes and losses as the arrays that the kernels take."""

import warnings
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from genbound.core.arrays import Array, Floats
from genbound.core.errors import InputError
from genbound.core.frames import as_pandas
from genbound.tables.labels import answer_key


def as_table(values: Any, n_experts: int, name: str, *, one_row: bool = False) -> Array:
    table = _as_array(values)
    if table.shape[-1:] != (n_experts,) or table.ndim != 2 - one_row:
        wanted = "one value" if one_row else "a row for each round and a column"
        raise InputError(
            f"{name} has shape {table.shape}; give {wanted} for each of the {n_experts:,} experts"
        )
    return table.reshape(-1, n_experts)


def as_losses(table: Array) -> Array:
    if not _is_numeric(table) or (table.size and not (table.min() >= 0 and table.max() <= 1)):
        raise InputError("a loss is not a number from 0 to 1; divide the losses by their cap")
    return _compact(table)


def comparable(advice: Array) -> Array:
    """Numbers that are equal where the labels are, and NaN where an expert abstains."""
    return _compact(advice) if _is_numeric(advice) else _coded(advice)


def comparable_pair(advice: Array, outcomes: Any) -> tuple[Array, Array]:
    outcomes = _as_array(outcomes)
    if outcomes.shape != (len(advice),):
        raise InputError(
            f"the outcomes have shape {outcomes.shape}; give one label for each of the "
            f"{len(advice):,} rounds"
        )
    if pd.isna(outcomes).any():
        raise InputError("an outcome is missing; leave out the rounds that have none")
    if _is_numeric(advice) and _is_numeric(outcomes):
        are_chances = ((advice[:100] > 0) & (advice[:100] < 1)).any()
        if are_chances and np.isin(outcomes, (0, 1)).all():
            raise InputError(
                "the advice holds probabilities and the outcomes are 0 or 1; round the advice, "
                "or pass losses=abs(advice - outcome)"
            )
        return _compact(advice), outcomes.astype(float if outcomes.dtype.kind == "f" else np.int64)
    labels = np.column_stack([outcomes.astype(object), advice.astype(object)])
    both = _coded(labels)
    _check_spellings(labels, both)
    return np.ascontiguousarray(both[:, 1:]), both[:, 0].copy()


def _check_spellings(labels: Array, codes: Floats) -> None:
    """The outcomes are the first column. Labels are compared exactly, so name near misses."""
    is_stranger = ~np.isin(codes, codes[:, 0]) & ~np.isnan(codes)
    key = partial(answer_key, exact=False)
    outcomes = {key(str(label)): label for label in pd.unique(labels[:, 0])}
    for said in pd.unique(labels[is_stranger]):
        if (outcome := outcomes.get(key(str(said)))) is not None:
            found = f"the advice {said!r} differs from the outcome {outcome!r} only in its spelling"
            if isinstance(said, str) != isinstance(outcome, str):
                raise InputError(f"{found}; give both as numbers, or both as text")
            warnings.warn(f"{found}, and counts as a mistake", stacklevel=2)


def _as_array(values: Any) -> Array:
    values = as_pandas(values)
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError("the rows differ in length; give every expert a value in each") from None
    # NumPy would spell a number or a NaN among texts as a text.
    return np.asarray(values, object) if array.dtype.kind in "SU" else array


def _is_numeric(array: Array) -> bool:
    return array.dtype.kind in "biuf"


def _compact(array: Array) -> Array:
    array = np.ascontiguousarray(array, np.float32 if array.dtype == np.float16 else None)
    return array.view(np.uint8) if array.dtype == bool else array


def _coded(labels: Array) -> Floats:
    codes = pd.factorize(labels.ravel())[0].reshape(labels.shape)
    return np.where(codes < 0, np.nan, codes)

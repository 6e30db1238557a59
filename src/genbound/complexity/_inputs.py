"""Checked rows, labels and settings."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils import check_array

from genbound.certificate.declarations import UNSEEN
from genbound.certificate.plan import Plan
from genbound.checks.label_means import refuse_label_means
from genbound.core.arrays import Array, Floats, Labels
from genbound.core.errors import InputError, input_error
from genbound.core.frames import as_pandas
from genbound.evaluate.spellings import check_truth
from genbound.evaluate.weights import refuse_weighted_rows
from genbound.sampling.choosing import as_table, require_independent

MAX_LISTED_VALUES = 200_000_000


class TooMany(InputError):
    """A class has more members on these rows than can be handled one by one."""


def as_points(X: Any, *, columns: int | None = None, missing: bool = False) -> Floats:
    """`X` as a matrix of finite numbers, with NaN only if `missing`."""
    is_matrix = type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype == np.float64
    try:
        points = X if is_matrix else check_array(X, dtype=np.float64, ensure_all_finite=False)
    except (TypeError, ValueError) as error:
        cause = str(error).splitlines()[0].rstrip(":.")
        remedy = "Reshape your data into rows" if "array instead" in cause else "Convert it"
        message = f"X must be a dense table of numbers ({cause}). {remedy}"
        raise input_error(message, error) from error
    if (np.isinf(points) if missing else ~np.isfinite(points)).any():
        raise InputError("X holds NaN or inf; replace them by a rule that does not read these rows")
    if columns is not None and points.shape[1] != columns:
        raise InputError(f"X has {points.shape[1]} features, but {columns} are expected")
    return points


def count_rows(X: Any) -> int:
    if isinstance(X, Mapping) and not hasattr(X, "shape"):
        raise InputError("X is a dict; pass one array, tensor or data frame of rows")
    shape = getattr(X, "shape", None) or (
        (len(X),) if hasattr(X, "__len__") else np.asarray(X).shape
    )
    if not shape or shape[0] == 0:
        raise InputError("X has no rows; pass at least one")
    return int(shape[0])


def encode_labels(y: Any, labels: Any = None) -> tuple[Array, Labels]:
    """The list of labels (the sorted ones of `y` unless given) and each row's place in it."""
    given = np.asarray(y)
    if given.ndim != 1 or not given.size or pd.isna(given).any():
        raise InputError("y must be a flat list with one label for each row, and none missing")
    try:
        known = np.unique(given) if labels is None else np.asarray(labels)
    except TypeError as error:
        raise InputError("y mixes text and numbers; use labels of one type") from error
    if known.ndim != 1 or len(known) < 2 or len(set(known.tolist())) < len(known):
        raise InputError("one class is too few; list two or more different labels in `labels`")
    codes = np.full(len(given), -1, dtype=np.intp)
    for code, label in enumerate(known.tolist()):
        codes[given == label] = code
    if (codes < 0).any():
        stranger = given[codes < 0].tolist()[0]
        raise InputError(f"the label {stranger!r} is not among {known.tolist()}; list it there")
    return known, codes


def checked_plan(X: Any, y: Array, independent: bool, declare: Any, what: str) -> Plan:
    """For a theorem that takes every row as a draw of its own, and its label as it is written."""
    plan, X = Plan(declared=declare), as_pandas(X)
    check_truth(Counter(map(str, y.tolist())), str, plan)
    refuse_weighted_rows([X] * isinstance(X, pd.DataFrame), y, plan)
    if UNSEEN not in plan.declared:
        refuse_label_means(as_table(X), y)
    return replace(plan, sampling=require_independent(X, y, independent, what))


def as_signs(codes: Labels) -> NDArray[np.int8]:
    return (2 * codes - 1).astype(np.int8)


def check_same_rows(n_rows: int, codes: Labels) -> None:
    if n_rows != len(codes):
        raise InputError(f"X has {n_rows:,} rows and y has {len(codes):,}; give one label a row")


def check_two_labels(hypotheses: object, n_labels: int) -> None:
    if n_labels != 2:
        raise InputError(
            f"Only binary classification is supported by {hypotheses}, and there are "
            f"{n_labels} labels; merge them into two, or use Trees"
        )


def check_listable(members: int, n_rows: int) -> None:
    if members * n_rows > MAX_LISTED_VALUES:
        raise TooMany(
            f"listing {members:,} members on {n_rows:,} rows passes the limit of "
            f"{MAX_LISTED_VALUES:,} values; use fewer rows"
        )


def as_vector(name: str, values: Any) -> Floats:
    """A copy, so that a later change to `values` cannot move a member out of its class."""
    try:
        vector = np.array(values, dtype=np.float64)
    except (TypeError, ValueError):
        vector = np.empty(0)
    if vector.ndim != 1 or not vector.size or not np.isfinite(vector).all():
        raise InputError(f"{name} must be a flat, non-empty list of finite numbers")
    return vector

"""Arrays and data frames as samples."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array, check_consistent_length, column_or_1d, indexable
from sklearn.utils.multiclass import check_classification_targets

from genbound.core.arrays import Array
from genbound.core.errors import InputError
from genbound.core.frames import as_pandas, for_estimator
from genbound.core.sample import Sample
from genbound.learners._inputs import as_input_errors
from genbound.learners.boosting.regressor import numeric_targets


def as_labels(y: Any) -> Array:
    if y is None:
        raise InputError("a classifier requires y to be passed, but the target y is None")
    labels = column_or_1d(as_pandas(y), warn=True)
    if (missing := pd.isna(labels)).any():
        raise InputError(
            f"y has no label (NaN) in {missing.sum():,} rows, first at position "
            f"{missing.argmax()}; label those rows or leave them out"
        )
    check_classification_targets(labels)
    return labels


def as_frame(X: Any, columns: Sequence[str] | None = None, who: str = "the model") -> pd.DataFrame:
    """A frame as it is; anything else by position, under the names `columns` if they fit."""
    if isinstance(X := as_pandas(X), pd.DataFrame):
        return X
    if isinstance(X, pd.Series | list) and pd.api.types.infer_dtype(X) == "string":  # documents
        X = np.array(X, object)[:, None]
    array = check_array(X, dtype=None, ensure_all_finite=False, input_name="X")
    if columns is not None and len(columns) != array.shape[1]:
        raise InputError(
            f"X has {array.shape[1]} features, but {who} is expecting "
            f"{len(columns)} features as input"
        )
    return pd.DataFrame(array, columns=columns, copy=False)


def own_sample(X: Any, y: Any) -> Sample:
    """Rows for one of our learners."""
    frame, labels = as_frame(X), as_labels(y)
    check_consistent_length(frame, labels)
    return Sample(frame, labels)


def regression_sample(X: Any, y: Any, *, foreign: bool = False, encoded: bool = False) -> Sample:
    """A `foreign` regressor, which is a user's, gets its own kind of frame."""
    if y is None:
        raise InputError("a regressor requires y to be passed, but the target y is None")
    with as_input_errors():
        view = as_pandas(X)
        X = for_estimator(X) if foreign else view
        X = as_frame(X) if encoded else X
        X = X if hasattr(view, "shape") or isinstance(X, list) else np.asarray(X)
        return Sample(*indexable(X, numeric_targets(column_or_1d(as_pandas(y), warn=True))))

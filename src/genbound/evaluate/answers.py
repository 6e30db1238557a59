"""Predictions, scores and labels in memory as the columns of a batch."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from genbound.certificate.plan import Plan
from genbound.core.arrays import Array, Floats
from genbound.core.errors import InputError, refusing
from genbound.core.frames import EXACT_IN_FLOATS, as_pandas
from genbound.evaluate.labels import usual_positive
from genbound.evaluate.roles import answer_role, chance_role, confidence_role, score_role
from genbound.tables.batch import Coded, Column, missing
from genbound.tables.cells import standard_cell
from genbound.tables.labels import answer_key
from genbound.tables.names import fold
from genbound.tables.notation import readings
from genbound.tables.wording import listed_texts, quoted

_PASSES = "pass", "passed", "yes", "y", "correct", "c", "right", "ok", "success"
_FAILS = "fail", "failed", "no", "n", "incorrect", "i", "wrong", "failure"
_GRADES = dict.fromkeys(_PASSES, 1.0) | dict.fromkeys(_FAILS, 0.0)


def as_array(values: Any) -> Array:
    if hasattr(values, "detach"):
        values = values.detach().cpu()
    if isinstance(values, list | tuple):
        # NumPy would spell the NaN in a list of texts as the class "nan".
        return pd.Series(values).to_numpy() if np.ndim(values[:1]) < 2 else np.asarray(values)
    view = as_pandas(values)
    kind = view.dtype.kind if isinstance(view, pd.Series) else None
    # Hashes hold a date as it is spelled, and pandas would add a time of day.
    array = np.asarray(values if kind == "M" else view)
    if kind in ("i", "u") and array.dtype.kind == "f" and (abs(array) >= EXACT_IN_FLOATS).any():
        return view.to_numpy(object, na_value=None)  # a gap made floats of long identifiers
    return array


def as_column(values: Any, name: str, n_rows: int | None, *, numbers: bool = False) -> Column:
    array = as_array(values)
    if array.ndim == 0 or array.shape[1:] not in ((), (1,)):
        raise InputError(f"{name} has shape {array.shape}; give one value for each row")
    if n_rows is not None and len(array) != n_rows:
        raise InputError(
            f"{name} has {len(array):,} rows and y has {n_rows:,}; give one value for each row"
        )
    if not numbers:
        return Coded.from_values(array.ravel())
    with refusing(f"{name} must hold numbers for this metric", "correct it", TypeError, ValueError):
        return pd.Series(array.ravel()).to_numpy(float, na_value=np.nan)


def as_truth(y: Any, *, numbers: bool) -> Column:
    truth = as_column(y, "y", None, numbers=numbers)
    if (gaps := missing(truth)) is not None and gaps.any():
        raise InputError(
            f"y has no value in {gaps.sum():,} rows, first at position {gaps.argmax()}; "
            "label those rows"
        )
    return truth


def check_alignment(named: Mapping[str, Any]) -> None:
    """Rows are matched by position, so refuse pandas objects with one index in two orders."""
    indexes = [(n, v.index) for n, v in named.items() if isinstance(v, pd.Series | pd.DataFrame)]
    for name, index in indexes[1:]:
        first, order = indexes[0]
        if len(index) != len(order) or index.equals(order):
            continue
        if index.isin(order).all() and order.isin(index).all():
            raise InputError(
                f"{name} and {first} have one index in two orders; use .reindex({first}.index) "
                "to match them by index, or .to_numpy() to match them by position"
            )


def wanted_of(plan: Plan, candidate: int | None) -> tuple[bool, bool]:
    """Whether the plan needs the answers, and the scores, of a candidate or of the baseline."""
    if candidate is None:
        return plan.compares(scores=False), plan.compares(scores=True)
    return plan.reads_answers, plan.reads_scores


def positive_position(plan: Plan, classes: Sequence[str]) -> int:
    if plan.positive is None:
        return usual_positive(classes)
    for is_exact in (True, plan.exact_labels):
        keys = [answer_key(name, is_exact) for name in classes]
        if (key := answer_key(plan.positive, is_exact)) in keys:
            return keys.index(key)
    raise InputError(
        f"the model has no class {quoted(plan.positive)}, only {listed_texts(classes)}; "
        "check --positive, or name the classes with --classes"
    )


def as_grades(column: Any) -> Floats:
    """Numbers, or words for a pass and a fail."""
    values = []
    for code, text in enumerate(column.texts):
        ways = set(readings(text).values())
        grade = _GRADES.get(fold(text), standard_cell(text) if "." in text else next(iter(ways)))
        if not isinstance(grade, float | None) or (len(ways) > 1 and "," in text):
            if (column.codes == code).any():
                raise InputError(
                    f"the grade {quoted(text)} is no clear number, pass or fail; write it as one"
                )
            grade = None
        values.append(grade)
    return np.array(values, float)[column.codes]


def answer_columns(
    plan: Plan,
    candidate: int | None,
    predictions: Array | None,
    scores: Floats | None,
    classes: Sequence[Any] | Array | None,
) -> dict[str, Column]:
    """A candidate's, or for None the baseline's. Without `predictions`, the best score answers."""
    role = partial(answer_role, candidate)
    columns: dict[str, Column] = {}
    wants_answers, wants_scores = wanted_of(plan, candidate)
    if predictions is not None and wants_answers:
        is_numeric = plan.measure.is_numeric
        if plan.measure.reads_grades:
            predictions = as_grades(as_column(predictions, "the grades", None))
        columns[role(0)] = as_column(predictions, "the predictions", None, numbers=is_numeric)
    if scores is None:
        return columns
    names = list(map(str, range(scores.shape[1]) if classes is None else classes))
    if len(names) != scores.shape[1]:
        raise InputError(f"the scores have {scores.shape[1]} columns; name each one in classes")
    if (plan.ranks or 1) >= len(names):
        raise InputError(f"the model has {len(names)} classes, so top-{plan.ranks} cannot be wrong")
    if plan.metric == "prediction-set" and candidate is not None:
        each = zip(names, scores.T.astype(float), strict=True)
        columns |= {chance_role(candidate, name): column for name, column in each}
    if wants_scores:
        columns[score_role(candidate)] = scores[:, positive_position(plan, names)].astype(float)
    if wants_answers and (predictions is None or plan.ranks is not None):
        ranked = np.argsort(-scores, axis=1, kind="stable")[:, : plan.ranks or 1]
        ranked[np.isnan(scores).any(axis=1)] = -1
        for rank, codes in enumerate(ranked.T):
            columns[role(rank)] = Coded.from_codes(codes, names)
    if plan.thresholds and candidate is not None:
        columns[confidence_role(candidate)] = scores.max(axis=1)
    return columns

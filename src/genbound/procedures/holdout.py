"""The hold-out procedure: split by seed, train on one part, count errors on the other."""

import math
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.dummy import DummyClassifier

from genbound.certificate.certificate import Certificate
from genbound.certificate.records import DataRecord
from genbound.core.budget import Budget
from genbound.core.errors import InputError
from genbound.core.provenance import Provenance
from genbound.core.row_by_row import ROW_BY_ROW, draws_at_random
from genbound.core.sample import Sample
from genbound.learners.catalog import can_save, is_ours
from genbound.learners.table_model import TableModel
from genbound.procedures.inspection import sample_warnings
from genbound.procedures.measuring import measure
from genbound.procedures.result import Result, model_record
from genbound.procedures.scoring import constant_guess, error_count, predict_labels

_SHARE = "error"


def holdout_rows(n_rows: int, seed: int) -> Provenance:
    """The split. It depends on the number of rows and the seed alone."""
    if n_rows < 2:
        raise InputError("1 sample cannot both train and certify a model; supply more rows")
    share = 0.4 if n_rows < 1_000 else 0.3 if n_rows < 10_000 else 0.25
    held = math.ceil(share * n_rows)
    return Provenance(n_rows - held, held, seed)


def fit_with_holdout(
    estimator: Any, sample: Sample, *, delta: float, seed: int, data: DataRecord
) -> Result:
    """Train a copy of `estimator`, which is one of our learners or any of the user's."""
    budget = Budget.equal(delta, [_SHARE])
    rows = holdout_rows(len(sample), seed)
    train_rows, held_rows = rows.split()
    train, held = sample.take(train_rows), sample.take(held_rows)
    model = train_copy(estimator, train)
    predictions = predict_labels(model, held)
    known = can_save(estimator)
    randomized = not known and draws_at_random(
        lambda some: predict_labels(model, held.take(some)), len(held)
    )
    certificate = Certificate(
        theorem="holdout-randomized" if randomized else "holdout",
        evidence=error_count(predictions, held),
        budget=budget,
        share=_SHARE,
        rows=rows,
        model=model_record(model, rows, budget, held),
        also_assumes=() if known else (ROW_BY_ROW,),
        data=data,
        constant_guess=constant_guess(held),
        warnings=tuple(sample_warnings(sample, rows)),
    )
    return Result(model, certificate, measure(model, train, held, predictions))


def train_copy(estimator: Any, train: Sample) -> Any:
    if is_ours(estimator):
        return TableModel.fit(estimator, train)
    if len(np.unique(train.labels)) == 1:  # which many estimators refuse
        return DummyClassifier().fit(train.features, train.labels)
    return clone(estimator).fit(train.features, train.labels)

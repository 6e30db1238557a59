"""Cross-fitting: every row is scored by a model that never saw it."""

from dataclasses import dataclass, field
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from genbound import bounds
from genbound.adapters.inputs import count_rows, model_columns
from genbound.certificate.certificate import Certificate
from genbound.certificate.issue import Offer, issue
from genbound.certificate.records import DataRecord, ModelRecord
from genbound.certificate.theorems import Evidence
from genbound.checks.sketch import Sketch
from genbound.core.arrays import Array, Floats, Rows
from genbound.core.budget import Budget
from genbound.core.errors import InputError
from genbound.core.frames import column_names, for_estimator
from genbound.core.notebook import ShowsCertificate
from genbound.core.parallel import run_tasks
from genbound.core.provenance import MAX_SEED, Provenance
from genbound.core.row_by_row import ROW_BY_ROW, draws_at_random
from genbound.core.sample import Sample
from genbound.core.seeding import as_seed
from genbound.evaluate.findings import SHARE
from genbound.learners.catalog import can_save, is_ours
from genbound.learners.table_model import TableModel
from genbound.procedures.holdout import train_copy
from genbound.procedures.in_memory import as_frame
from genbound.procedures.outside.arguments import Beside
from genbound.procedures.scoring import (
    constant_guess,
    predict_labels,
    predictions_digest,
    sketch_of,
)
from genbound.procedures.training import Training

_NOMINAL_ERROR = 0.1


@dataclass(frozen=True, eq=False)
class FoldMixture(ShowsCertificate):
    """A randomized predictor: each row is labelled by one of the folds' models, drawn afresh."""

    estimators_: list[Any]
    weights_: Floats
    """The chance of each model, which is its fold's share of the rows."""
    classes_: Array
    certificate_: Certificate
    _seen: Sketch | None = field(default=None, repr=False)
    _columns: list[Any] | None = field(default=None, repr=False)
    """For a user's estimator that keeps no names of its own."""

    def predict(self, X: Any, random_state: Any = None) -> Array:
        """`random_state` repeats the draws. Use a new one, or none, for each batch of new rows."""
        first = self.estimators_[0]
        if isinstance(first, TableModel):
            X = as_frame(X, first.encoder.columns)
        else:
            names = getattr(first, "feature_names_in_", self._columns)
            X = model_columns(for_estimator(X), names, None)
        random = np.random.default_rng(random_state)
        drawn = random.choice(len(self.weights_), count_rows(X), p=self.weights_)
        rows = Sample(X.tocsr() if hasattr(X, "tocsr") else X, drawn)
        labels = np.empty(len(drawn), self.classes_.dtype)
        for fold in np.unique(drawn):
            chosen = np.flatnonzero(drawn == fold)
            seed = int(random.integers(MAX_SEED))
            labels[chosen] = _labels(self.estimators_[fold], rows.take(chosen), seed)
        return labels


def cross_certify(
    estimator: Any,
    X: Any,
    y: Any,
    folds: int = 5,
    *,
    delta: float = 0.05,
    random_state: Any = None,
    groups: Any = None,
    independent: bool = False,
    declare: Any = (),
    n_jobs: int | None = None,
) -> FoldMixture:
    """Fit a copy of `estimator` without each fold, and certify the mixture of those copies.

    The bound is about as tight as a hold-out of one fold's size. It does not cover a model that is
    refitted on all rows. The other arguments are those of `CertifiedClassifier`.

    Args:
        X: the rows, with their labels in `y`.
        folds: how many parts they are cut into.
        groups: what rows share. Of each group, given or found, only a random row is used.
        n_jobs: how many folds are fitted at once.

    Returns:
        The mixture, with `predict` and `certificate_`.

    Examples:
        >>> genbound.cross_certify(GaussianNB(), X, y, random_state=0).certificate_.predictor
        'randomized'
    """
    beside = Beside.of(X, groups)
    plan = beside.plan(y, independent=independent, declared=declare, delta=delta)
    training = Training(estimator, plan, as_seed(random_state))
    template, drawn = training.estimator(), training.rows(y, beside).drawn(plan, training.seed)
    sample = drawn.independent_rows(keep_columns=not is_ours(template))
    if not isinstance(folds, Integral) or not 2 <= folds <= len(sample):
        raise InputError(
            f"folds is {folds!r}, but must be a whole number from 2 to the {len(sample):,} rows"
        )
    rows = Provenance(0, len(sample), drawn.seed)
    parts = np.array_split(rows.split()[1], folds)
    tasks = (partial(_fit_fold, template, sample, parts, fold, drawn.seed) for fold in range(folds))
    models, predictions = zip(*run_tasks("Fitting folds", tasks, folds, n_jobs), strict=True)
    if not can_save(template):
        first = sample.take(parts[0])
        draws_at_random(lambda some: _labels(models[0], first.take(some), 0), len(first))
    sizes, each = np.array(list(map(len, parts))), zip(predictions, parts, strict=True)
    errors = [int(np.count_nonzero(said != sample.labels[part])) for said, part in each]
    description = f"one of {folds} fitted {type(template).__name__} models, drawn for each row"
    certificate = issue(
        Offer(*_claim(errors, sizes, plan.delta), SHARE),
        Budget.equal(delta, [SHARE]),
        plan=drawn.plan,
        rows=drawn.provenance(rows, len(sample)),
        model=ModelRecord(
            description, predictions_digest(np.concatenate(predictions)), "predictions"
        ),
        data=drawn.table.record(sample) if is_ours(template) else DataRecord(),
        also_assumes=(*[ROW_BY_ROW] * (not can_save(template)), *drawn.even_classes),
        constant_guess=constant_guess(sample),
        warnings=tuple(drawn.warnings(sample, np.concatenate(parts[:-1]), parts[-1])),
    )
    seen = sketch_of(None, drawn.table.sample)
    names = column_names(X) if all(isinstance(n, str) for n in column_names(X) or ()) else None
    weights, classes = sizes / sizes.sum(), np.unique(sample.labels)
    return FoldMixture(list(models), weights, classes, certificate, seen, names)


def _fit_fold(
    estimator: Any, sample: Sample, parts: list[Rows], fold: int, seed: int
) -> tuple[Any, Array]:
    model = train_copy(estimator, sample.take(np.concatenate(parts[:fold] + parts[fold + 1 :])))
    return model, _labels(model, sample.take(parts[fold]), seed ^ fold)


def _labels(model: Any, rows: Sample, seed: int) -> Array:
    if isinstance(model, TableModel):
        return model.predict(rows.features, random_state=seed)
    return predict_labels(model, rows)


def _claim(errors: list[int], sizes: Rows, delta: float) -> tuple[str, Evidence]:
    """The form that would be tighter at a nominal error. The real errors have no say in it."""
    n, folds, nominal = int(sizes.sum()), len(sizes), np.round(_NOMINAL_ERROR * sizes)
    pooled = bounds.kfold_pooled(nominal.sum(), n, folds, delta)
    if pooled < bounds.kfold_union(nominal, sizes, delta):
        return "kfold-pooled", {"errors": sum(errors), "n": n, "folds": folds}
    return "kfold-union", {"errors": errors, "n": sizes.tolist()}

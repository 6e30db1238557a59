"""`fit` with a hold-out: split, train, and then the evaluation that `certify` runs."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from msgspec import structs
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier

from genbound.certificate.records import DataRecord, Kind
from genbound.checks.similar_texts import repeating_texts
from genbound.core.arrays import Array, Rows
from genbound.core.errors import InputError
from genbound.core.provenance import Provenance
from genbound.core.row_by_row import ROW_BY_ROW, draws_at_random
from genbound.core.sample import Sample, rows_at
from genbound.evaluate.answered import Answered
from genbound.evaluate.answers import as_truth
from genbound.evaluate.findings import Findings, evaluate
from genbound.evaluate.labels import told_apart
from genbound.evaluate.outside import Candidate, Source
from genbound.evaluate.roles import BASELINE, spread_role
from genbound.evaluate.strata import population_of
from genbound.evaluate.tally import Tally
from genbound.learners.blend.regressor import BlendRegressor
from genbound.learners.boosting.regressor import BoostedRegressor
from genbound.learners.catalog import can_save, is_ours
from genbound.learners.naming import identifiers, ignored_warnings
from genbound.learners.table_model import TableModel, TableRegressor
from genbound.procedures.aiming import aimed, with_measures_aside
from genbound.procedures.labelled import Drawn
from genbound.procedures.measuring import measure
from genbound.procedures.outside.models import Asker
from genbound.procedures.scoring import (
    class_names,
    class_sizes,
    model_record,
    predict_labels,
    sketch_of,
)
from genbound.procedures.shares import held_share
from genbound.results.result import Result
from genbound.tables.batch import TRUTH, Batch, Coded


def fit_with_holdout(estimator: Any, drawn: Drawn) -> Result:
    """Train a copy of `estimator`, which is one of our learners or any of the user's."""
    table, sampling = drawn.table, drawn.plan.sampling
    if sampling.unit not in ("row", "case"):  # which would not keep a text's copies on one side
        texts = repeating_texts(table.columns.features)
        drawn = drawn.planning(sampling=structs.replace(sampling, texts=texts))
    plan = (drawn := drawn.planning(held_share=held_share(estimator, drawn))).plan
    training, held_rows = drawn.split()
    drawn.held(held_rows)  # too few groups should not wait for the training
    if plan.cutoff is not None and (count := len(pd.unique(table.sample.labels))) > 2:
        raise InputError(f"a cut-off decides between two classes, and the table has {count}")
    is_known = can_save(estimator) or type(estimator) in (BoostedRegressor, BlendRegressor)
    is_encoded = is_ours(estimator) or type(estimator) is BlendRegressor
    names = drawn.no_features(training)
    if not (is_known or is_ours(estimator)):  # a pipeline may ask for any but the given groups
        given_groups = plan.sampling.group_column if plan.sampling.basis == "named" else None
        names = [name for name in names if name == given_groups]
    sample = drawn.without(names)
    folds = plan.sampling.folds(drawn.marked.take(training), plan.exact_labels)
    train = replace(sample.take(training), groups=folds, owners=drawn.owners(training))
    held = sample.take(held_rows)
    if is_encoded and sample is table.sample:
        train = _blanked(train, names)
    if type(estimator) is BoostedRegressor and table.data.file is None:  # it has no encoder
        train = _blanked(train, identifiers(train))
    model = train_copy(estimator, train, encode=is_encoded or table.data.file is not None)
    plan = (drawn := with_measures_aside(estimator, drawn, train)).plan
    model = aimed(model, drawn, training, len(held))

    found, said, source = on_held_rows(uncut := model, sample, drawn, held_rows)
    if found.cutoff is not None:
        positive = next(k for k, name in class_names(sample).items() if name == found.positive)
        said = predict_labels(model := _with_cutoff(model, positive, found.cutoff, held), held)
    rows = drawn.provenance(Provenance(len(train), len(held), drawn.seed), len(train) + len(held))
    draws = not is_known and draws_at_random(
        lambda at: predict_labels(model, held.take(at)), len(held)
    )
    is_saved = is_known and not (table.is_numeric and table.loss is not None)
    kind: Kind = "unsaved" if not is_saved else "regressor" if table.is_numeric else "classifier"
    seen = sketch_of(model, replace(train, features=sample.take(training).features))
    named_by, baseline = None if is_saved else said, source.baseline or Candidate("")
    warnings = *drawn.warnings(sample, training, held_rows), *ignored_warnings(model, sample)
    certificate = found.certificate(
        randomized=draws or baseline.randomized,
        rows=rows,
        model=model_record(model, rows, found.budget, plan, named_by, seen, found.covering),
        origin=drawn.origin(kind, sample),
        data=table.record(sample) if is_saved or is_ours(estimator) else DataRecord(),
        also_assumes=[*[ROW_BY_ROW] * (not is_known), *baseline.assumptions, *drawn.assumptions],
        warnings=(*warnings, *source.warnings),
    )
    if table.is_numeric:
        return Result(model, certificate, seen=seen)
    return Result(model, certificate, measure(uncut, train, held, said), seen)


def _with_cutoff(model: Any, positive: Any, cutoff: float, some: Sample) -> Any:
    """The predictor that the certificate covers."""
    if len(model.classes_) != 2:
        raise InputError("the training rows have one class only, so a cut-off decides nothing")
    if isinstance(model, TableModel):
        return replace(model, cutoff=(model.classes_.tolist().index(positive), cutoff))
    options = {"threshold": cutoff, "pos_label": positive, "response_method": "predict_proba"}
    cut = FixedThresholdClassifier(FrozenEstimator(model), **options)
    return cut.fit(some.features, some.labels)


def train_copy(estimator: Any, train: Sample, *, encode: bool = False) -> Any:
    """With `encode`, a regressor takes text, dates and gaps as our classifiers do."""
    if is_ours(estimator):
        return TableModel.fit(estimator, train)
    if encode:
        return TableRegressor.fit(estimator, train)
    if is_classifier(estimator) and len(np.unique(train.labels)) == 1:  # which many refuse
        return DummyClassifier().fit(train.features, train.labels)
    wants_groups = "Group" in type(getattr(estimator, "cv", None)).__name__
    groups = {"groups": train.groups} if wants_groups and train.groups is not None else {}
    return clone(estimator).fit(train.features, train.labels, **groups)


def on_held_rows(
    model: Any, sample: Sample, drawn: Drawn, rows: Rows
) -> tuple[Findings, Array, Source]:
    """With its predictions. `sample` is the whole table as the model takes it."""
    held, plan, batch, scores = sample.take(rows), drawn.plan, drawn.held(rows), None
    asker = Asker(plan, held.labels, dict(batch.columns), loss=drawn.table.loss)
    if plan.metric == "interval" and isinstance(model, TableRegressor):
        said, asker.given[spread_role(0)] = model.with_spreads(held.features)
    else:
        said = predict_labels(model, held)
    if plan.reads_probabilities or plan.thresholds or plan.aside:
        if not hasattr(getattr(model, "learner", model), "predict_proba"):
            raise InputError(
                "scores, top-k and abstention need probabilities; choose a learner that has them"
            )
        scores = model.predict_proba(held.features)
    if (rival := drawn.table.rival) is not None:
        asker.ask(rival, rows_at(drawn.table.read_for(rival, plan), rows), is_baseline=True)
    answers = said, scores, getattr(model, "classes_", None)
    findings = evaluate_own(asker, batch.lines, sample, *answers, drawn.marked)
    for metric in plan.aside:
        alone = replace(plan, metric=metric, aside=(), max_error=None)
        with suppress(InputError):  # the held rows may lack the rare class
            found = evaluate_own(
                Asker(alone, held.labels, batch.columns), batch.lines, sample, *answers
            )
            findings = findings.beside(found)
    return findings, said, asker.source


def evaluate_own(
    asker: Asker,
    lines: Any,
    sample: Sample,
    said: Any,
    scores: Any,
    classes: Any,
    whole: Batch | None = None,
) -> Findings:
    """For a model that was trained on a part of `sample`, and so spells its labels alike."""
    plan, truth, names = asker.plan, asker.y, {}
    if not plan.measure.is_numeric:
        names = class_names(sample)
        truth, said = _named(truth, names), _named(said, names)
        classes = None if scores is None else _named(np.asarray(classes), names)
    asker.take(0, said, scores, classes)
    batch, tally = Batch(asker.columns, lines), Tally(plan, 1)
    if plan.measure.reads_truth:
        batch = batch.having(TRUTH, as_truth(truth, numbers=plan.measure.is_numeric))
    tally.add(batch)
    population, sizes = None, None
    if whole is not None:
        tally.note_slices(whole)
        population, sizes = population_of(whole, plan) if plan.strata else None, class_sizes(sample)
    texts = list(names.values())
    labels = (answered := Answered.of(tally, 0, told_apart(texts), texts)).labels
    if not plan.measure.is_numeric:
        labels.check(None)
    asker.source.warnings += [*labels.group_warnings(), *labels.stranger_warnings(BASELINE)]
    return evaluate([answered], population, sizes)


def _named(labels: Array, names: dict[Any, str]) -> Array:
    codes, distinct = pd.factorize(labels)
    return Coded.from_codes(codes, [names.get(label, "") for label in distinct.tolist()]).strings()


def _blanked(train: Sample, names: list[str]) -> Sample:
    """Columns without names must keep their places."""
    if not names or len(names) >= train.features.shape[1]:
        return train
    features = train.features.copy()
    features[[label for label in features if str(label) in names]] = np.nan
    return replace(train, features=features)

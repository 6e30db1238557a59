"""Certifying a model on the rows that it was trained on."""

import math
from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone

from genbound import bounds
from genbound.certificate.issue import Offer, issue, least
from genbound.core.budget import Budget
from genbound.core.errors import InputError
from genbound.core.progress import listening, report_progress
from genbound.core.provenance import Provenance, holdout_rows
from genbound.core.row_by_row import ROW_BY_ROW
from genbound.core.sample import Sample
from genbound.learners.catalog import can_save
from genbound.learners.self_certifying import (
    UNKNOWN_CLASS,
    BoundRows,
    SelfCertifying,
    fixing_row_counts,
)
from genbound.learners.table_model import TableModel
from genbound.procedures.labelled import Drawn
from genbound.procedures.measuring import measure
from genbound.procedures.scoring import constant_guess, model_record
from genbound.results.result import Result

_MOST_MOVED = 10
_SHARE_OF_EACH_COUNT_MOVED = Fraction(1, 200)
_SHARE_OF_MORE_FIXING_ROWS = Fraction(1, 20)
_MOST_ROWS = 20_000  # of each part; fewer than a real run has, which understates the hold-out


def training_rows(sample: Sample, seed: int) -> Provenance:
    """The split into a few fixing rows and the certifying rest.

    The list of classes belongs to what a theorem holds fixed, so it comes from the fixing rows.
    Where they lack a sizeable class, more of them are taken, or that class's first row is moved
    to them. `choice_share` pays for both.
    """
    if len(sample) < 2:
        raise InputError("1 sample cannot both train and certify a model; supply more rows")
    codes = pd.factorize(sample.labels)[0]
    splits = [_with_moved_rows(codes, first, seed) for first in fixing_row_counts(len(sample))]
    return max(splits, key=choice_share)


def _with_moved_rows(codes: NDArray[np.intp], first: int, seed: int) -> Provenance:
    fixing, rest = Provenance(first, len(codes) - first, seed).split()
    sizes = np.bincount(codes)
    sizes[codes[fixing]] = 0
    room = min(_MOST_MOVED, max(1, len(codes) // 10 - first), len(rest) - 1)
    # Moving a row costs about ln n nats, more than the errors on a smaller class would.
    lacking = [
        code
        for code in np.argsort(-sizes, kind="stable")[:room]
        if sizes[code] > math.log(len(codes))
    ]
    moved = sorted(int(rest[np.argmax(codes[rest] == code)]) for code in lacking)
    return Provenance(first + len(moved), len(rest) - len(moved), seed, tuple(moved))


def choice_share(rows: Provenance) -> Fraction:
    """The share of δ for this split. Those of all the splits that a seed allows add up to 1."""
    usual = rows.fixing - len(rows.moved) == fixing_row_counts(rows.total)[0]
    share = 1 - _SHARE_OF_MORE_FIXING_ROWS if usual else _SHARE_OF_MORE_FIXING_ROWS
    if not rows.moved:
        return share * (1 - _MOST_MOVED * _SHARE_OF_EACH_COUNT_MOVED)
    return share * _SHARE_OF_EACH_COUNT_MOVED / math.comb(rows.total, len(rows.moved))


def _unknown_classes(rows: BoundRows) -> list[str]:
    count = np.count_nonzero(rows.y == UNKNOWN_CLASS)
    warning = (
        f"the model never predicts the rare classes of {count:,} of the rows, which count as "
        "errors; the default hold-out learns them"
    )
    return [warning] if count else []


def fit_without_holdout(learners: Mapping[str, SelfCertifying], drawn: Drawn) -> Result:
    """Train the named `learners` that suit the table under one δ, and keep the least bound."""
    sample, plan = drawn.independent_rows(), drawn.plan
    rows = training_rows(sample, drawn.seed)
    fixing, certifying = (sample.take(part) for part in rows.split())
    blank = TableModel.untrained(fixing)
    encoded = blank.bound_rows(fixing, certifying)
    suited = {
        name: learner
        for name, learner in learners.items()
        if learner.suits(encoded.fixing_X, len(certifying), encoded.n_classes)
    } or dict(learners)
    theorems = {name: learner.theorems(encoded.n_classes) for name, learner in suited.items()}
    budget = Budget(
        plan.delta,
        tuple(
            (f"{name}: {theorem}", choice_share(rows) / len(suited) / len(tried) / plan.tried)
            for name, tried in theorems.items()
            for theorem in tried
        ),
    )
    offers, models = [], {}
    for number, (name, learner) in enumerate(suited.items()):
        report_progress(f"Training {name}", number, len(suited))
        fitted = clone(learner).fit_bound(encoded, budget.delta_for(f"{name}: {theorems[name][0]}"))
        for theorem, evidence in fitted.evidence(encoded).items():
            if theorem in theorems[name]:
                offers.append(Offer(theorem, evidence, f"{name}: {theorem}"))
                models[offers[-1].share] = replace(blank, learner=fitted)
    model = models[(best := least(offers, budget)).share]
    is_saved = can_save(model.learner)
    about = drawn.on_training_rows("classifier" if is_saved else "unsaved", rows, sample)
    named_by = None if is_saved else model.predict(certifying.features, random_state=0)
    certificate = issue(
        best,
        budget,
        **about,
        tried=plan.tried,
        model=model_record(model, about["rows"], budget, plan, named_by),
        also_assumes=() if is_saved else (ROW_BY_ROW,),
        constant_guess=constant_guess(certifying),
        warnings=(*drawn.warnings(sample), *_unknown_classes(encoded)),
    )
    return Result(model, certificate, measure(model, certifying))


def holdout_advice(quick_learner: Any, drawn: Drawn, achieved: float) -> list[str]:
    """A warning, if a trial run says so. Its figure is rough on purpose: δ has not paid for it."""
    report_progress("Comparing with a hold-out", 0, 1)
    sample = drawn.independent_rows()
    rows = holdout_rows(len(sample), drawn.seed)
    train, held = (sample.take(part[:_MOST_ROWS]) for part in rows.split())
    with listening(None):
        model = TableModel.fit(quick_learner, train)
    rate = np.mean(model.predict(held.features) != held.labels)
    estimate = bounds.holdout(round(rate * rows.certifying), rows.certifying, drawn.plan.delta)
    if estimate >= achieved:
        return []
    return [
        f"a hold-out would probably have proved more: roughly {float(f'{100 * estimate:.2g}'):g}% "
        "(an estimate, not a certificate); if you fit both ways and keep the better bound, "
        "its δ is the sum of the two, so give each run half of --delta"
    ]

"""Certifying a model on the rows that it was trained on."""

import math
from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from genbound import bounds
from genbound.certificate.claim import Claim
from genbound.certificate.issue import Offer, issue, least
from genbound.core.arrays import Array, Rows
from genbound.core.budget import Budget
from genbound.core.errors import InputError
from genbound.core.progress import listening, report_progress
from genbound.core.provenance import Provenance, holdout_rows
from genbound.core.row_by_row import ROW_BY_ROW
from genbound.core.sample import Sample
from genbound.evaluate.doubts import check_unlabelled
from genbound.learners.catalog import can_save
from genbound.learners.naming import discreet_encoder, ignored_warnings, stray_rows
from genbound.learners.self_certifying import (
    UNKNOWN_CLASS,
    GaveUp,
    SelfCertifying,
    fixing_row_counts,
)
from genbound.learners.table_model import TableModel
from genbound.learners.text.encoder import with_texts
from genbound.procedures.labelled import Drawn
from genbound.procedures.measuring import measure
from genbound.procedures.scoring import constant_guess, model_record, sketch_of
from genbound.results.result import Result
from genbound.tables import TableEncoder
from genbound.tables.limits import FEWEST_ROWS_TO_NAME

_MOST_MOVED = 10
_SHARE_OF_EACH_COUNT_MOVED = Fraction(1, 200)
_SHARE_OF_MORE_FIXING_ROWS = Fraction(1, 20)
_SHARE_OF_STRAYS = Fraction(1, 50)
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


def _with_moved_rows(codes: Rows, first: int, seed: int) -> Provenance:
    fixing, rest = Provenance(first, len(codes) - first, seed).split()
    sizes = np.bincount(codes)
    sizes[codes[fixing]] = 0
    room = min(_MOST_MOVED, max(1, len(codes) // 10 - first), len(rest) - 1)
    # Moving a row costs about ln n nats, more than the errors on a smaller class would.
    largest = np.argsort(-sizes, kind="stable")[:room]
    lacking = largest[sizes[largest] > math.log(len(codes))]
    moved = sorted(int(rest[np.argmax(codes[rest] == code)]) for code in lacking)
    return Provenance(first + len(moved), len(rest) - len(moved), seed, tuple(moved))


def choice_share(rows: Provenance) -> Fraction:
    """The share of δ for this split. Those of all the splits that a seed allows add up to 1."""
    usual = rows.fixing - len(rows.moved) == fixing_row_counts(rows.total)[0]
    share = 1 - _SHARE_OF_MORE_FIXING_ROWS if usual else _SHARE_OF_MORE_FIXING_ROWS
    if not rows.moved:
        return share * (1 - _MOST_MOVED * _SHARE_OF_EACH_COUNT_MOVED)
    return share * _SHARE_OF_EACH_COUNT_MOVED / math.comb(rows.total, len(rows.moved))


def untrained_model(sample: Sample, rows: Provenance) -> tuple[TableModel, Fraction]:
    """The encoding and classes of the fixing rows, and the share of δ that choosing them leaves.

    So few rows cannot show which texts are rare. They give a list of encodings and of classes that
    may be stray cells, from which the whole table picks. The shares of a list add up to 1.
    """
    fixing, share = sample.take(first := rows.split()[0]), choice_share(rows)
    if sample.keep_rows:
        encoder = with_texts(discreet_encoder(fixing), fixing, None)[0]
        return TableModel.untrained(fixing, encoder), share
    encoder, factor = _encoder_for(fixing, sample.features)
    encoder = with_texts(encoder, fixing, None)[0]
    kept, for_strays = without_strays(sample.labels, first, most_rows=2)
    return TableModel.untrained(sample.take(kept), encoder), share * factor * for_strays


def without_strays(labels: Array, fixing: Rows, most_rows: int) -> tuple[Rows, Fraction]:
    """The fixing rows less those of stray classes, and the share of δ that this choice leaves.

    All the labels pick the strays, among the classes with at most `most_rows` fixing rows.
    """
    codes = pd.factorize(labels[fixing])[0]
    is_scarce = np.bincount(codes) <= most_rows
    is_stray = stray_rows(labels)[fixing] & is_scarce[codes]
    if is_stray.all() or not is_stray.any():
        return fixing, 1 - _SHARE_OF_STRAYS if is_scarce.any() else Fraction(1)
    n_strays = len(set(codes[is_stray]))
    ways = math.comb(int(is_scarce.sum()), n_strays)
    return fixing[~is_stray], _SHARE_OF_STRAYS / 2**n_strays / ways


def _encoder_for(fixing: Sample, table: pd.DataFrame) -> tuple[TableEncoder, Fraction]:
    """The usual one, or one that is stricter in a column or two, or in all."""
    encoders = (discreet_encoder(fixing, fewest) for fewest in range(1, FEWEST_ROWS_TO_NAME + 1))
    usual, *stricter = {str(encoder.to_state()): encoder for encoder in encoders}.values()
    if not stricter or not (rare := usual.naming_rare(table)):
        return usual, Fraction(3, 4) if stricter else Fraction(1)
    if len(rare) <= 2:
        ways = math.comb(len(usual.naming_rare(fixing.features)), len(rare))
        return usual.with_categories(stricter[-1], rare), Fraction(1, 16 * ways)
    return next(e for e in stricter if not e.naming_rare(table)), Fraction(1, 8 * len(stricter))


def fit_without_holdout(learners: Mapping[str, SelfCertifying], drawn: Drawn) -> Result:
    """Train the named `learners` that suit the table under one δ, and keep the least bound."""
    sample, plan = drawn.independent_rows(), drawn.plan
    rows = training_rows(sample, drawn.seed)
    fixing, certifying = (sample.take(part) for part in rows.split())
    blank, share = untrained_model(sample, rows)
    encoded = blank.bound_rows(fixing, certifying)
    suited = {
        name: learner
        for name, learner in learners.items()
        if learner.suits(encoded.fixing_X, len(certifying), encoded.n_classes)
    } or dict(learners)
    theorems = {name: learner.theorems(encoded.n_classes) for name, learner in suited.items()}
    share /= len(suited) * plan.tried
    shares = ((f"{name}: {one}", share / len(own)) for name, own in theorems.items() for one in own)
    budget = Budget(plan.delta, tuple(shares))
    offers, models, rival = [], {}, 1.0
    for number, name in enumerate(sorted(suited, key=lambda name: suited[name]._may_give_up)):
        report_progress(f"Training {name}", number, len(suited))
        delta = budget.delta_for(f"{name}: {theorems[name][0]}")
        try:
            fitted = clone(suited[name]).fit_bound(encoded, delta, rival)
        except GaveUp:
            continue
        for theorem, evidence in fitted.evidence(encoded).items():
            if theorem in theorems[name]:
                offers.append(Offer(theorem, evidence, f"{name}: {theorem}"))
                models[offers[-1].share] = replace(blank, learner=fitted)
                rival = min(rival, Claim(theorem, evidence, delta).bound)
    model = models[(best := least(offers, budget)).share]
    is_saved = can_save(model.learner)
    about = drawn.on_training_rows("classifier" if is_saved else "unsaved", rows, sample)
    about["also_assumes"] += (ROW_BY_ROW,) * (not is_saved)
    seen = sketch_of(model, sample)
    named_by = None if is_saved else model.predict(certifying.features, random_state=0)
    warnings = [*drawn.warnings(sample), *ignored_warnings(model, sample)]
    if count := np.count_nonzero(encoded.y == UNKNOWN_CLASS):
        warnings.append(
            f"the model never predicts the rare classes of {count:,} of the rows, which count as "
            "errors; the default hold-out learns them"
        )
    certificate = issue(
        best,
        budget,
        **about,
        tried=plan.tried,
        model=model_record(model, about["rows"], budget, plan, named_by, seen),
        constant_guess=constant_guess(certifying),
        warnings=tuple(warnings),
    )
    check_unlabelled(certificate)
    return Result(model, certificate, measure(model, certifying), seen)


def holdout_advice(quick_learner: Any, drawn: Drawn, achieved: float) -> list[str]:
    """A warning, if a trial run says so. Its figure is rough on purpose: δ has not paid for it."""
    report_progress("Comparing with a hold-out", 0, 1)
    sample = drawn.independent_rows()
    rows = holdout_rows(len(sample), drawn.seed)
    train, held = (sample.take(part[:_MOST_ROWS]) for part in rows.split())
    with listening(None):
        model = TableModel.fit(quick_learner, replace(train, backbone=None))
    rate = np.mean(model.predict(held.features) != held.labels)
    estimate = bounds.holdout(round(rate * rows.certifying), rows.certifying, drawn.plan.delta)
    if estimate >= achieved:
        return []
    return [
        f"a hold-out would probably have proved more: roughly {float(f'{100 * estimate:.2g}'):g}% "
        "(an estimate, not a certificate); if you fit both ways and keep the better bound, "
        "its δ is the sum of the two, so give each run half of --delta"
    ]

"""Certifying from arrays, data frames and models in memory."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from genbound.certificate.certificate import Certificate
from genbound.certificate.declarations import UNSEEN
from genbound.certificate.gate import GateFailed, passed_gate
from genbound.certificate.plan import Plan
from genbound.certificate.plan_file import with_plan_file
from genbound.certificate.records import Origin
from genbound.checks.overlap import not_compared, overlap_warnings, refuse_shared
from genbound.core.errors import InputError
from genbound.core.frames import as_pandas, column_names
from genbound.evaluate.answers import as_array, as_column, as_truth
from genbound.evaluate.outside import Source, certificate_for
from genbound.evaluate.roles import score_role
from genbound.evaluate.sampled import cautious_plan, rows_checked, tallied, unsearched
from genbound.evaluate.weights import refuse_weighted_rows
from genbound.procedures.outside.arguments import (
    Beside,
    candidates_and_rows,
    describe_predictions,
    is_model,
    settled_choices,
)
from genbound.procedures.outside.models import Asker, class_texts, has_classes
from genbound.results.folder import check_destination
from genbound.results.result import Result
from genbound.sampling.choosing import as_table
from genbound.sampling.designs import Columns, Grouped
from genbound.tables.batch import GROUP, TRUTH, Batch, Coded
from genbound.tables.names import NoSuchColumn


def certify(
    model: Any = None,
    X: Any = None,
    y: Any = None,
    *,
    delta: float = 0.05,
    metric: str | Sequence[str] | None = None,
    require: str | Sequence[str] = (),
    score: Any = None,
    cutoff: float | str | None = None,
    coverage: float | None = None,
    spread: Any = None,
    grade: Any = None,
    grade_range: Any = None,
    strata: Any = None,
    weight: Any = None,
    plan: str | PathLike[str] | None = None,
    positive: Any = None,
    per_class: bool = False,
    by: Any = None,
    groups: Any = None,
    time: Any = None,
    independent: bool = False,
    declare: str | Sequence[str] = (),
    tried: int = 1,
    baseline: Any = None,
    baseline_score: Any = None,
    tolerance: float | None = None,
    clip: float | None = None,
    costs: Any = None,
    loss: Callable[[Any, Any], Any] | None = None,
    abstain: bool = False,
    threshold: float | None = None,
    confidence: Any = None,
    anytime: bool = False,
    train: Any = None,
    max_error: float | None = None,
    classes: Sequence[Any] | None = None,
    exact_labels: bool = False,
    out: str | PathLike[str] | None = None,
    overwrite: bool = False,
    n_jobs: int | None = None,
) -> Certificate:
    """Certify a trained model on labelled rows that it has never seen.

    Args:
        model: a model, its file or folder, its predictions, or a list, dict or frame of candidates.
            With None, `X` holds the predictions.
        X: the rows, or a PyTorch data loader, which needs no `y`. Predictions need no `X`.
        y: their true values.
        delta: the chance allowed for the certificate to be false.
        metric: one measure or a list, the headline's first: "error", "accuracy", "balanced-error",
            "macro-f1", "top-5" and the like; for the class `positive`, "recall", "precision", "f1",
            "false-positive-rate", "auc", "average-precision", "brier" or "calibration-error"; or
            "absolute-error" or "squared-error". `tolerance`, `costs`, `grade` and `loss` imply
            theirs.
        require: what must be proved, such as "recall>=0.55", "error[site]<=0.1",
            "gap(recall,sex)<=0.1" or "auc>=baseline".
        score: each row's score for the positive class, beside predictions or in place of a model.
        cutoff: the score from which the answer is the positive class, or "auto" to meet `require`.
        coverage: certifies intervals or sets that hold this share of rows. A numeric `y` gets
            intervals by default.
        spread: for intervals, a number for each row in proportion to its width.
        grade: each answer's pass or fail, or its grade within `grade_range`, worst to best.
        strata: each row's stratum.
        weight: how many rows of the population each row stands for.
        plan: a TOML file of further choices.
        per_class: also bounds each class, all at once.
        by: also bounds each slice of these columns, all at once.
        groups: what rows share, such as a patient. The bound then counts groups.
        time: when each row arose. The bound then counts periods, and speaks of later ones.
        independent: declares that new rows come from the same customers and period as these.
            Without this, `groups` or `time`, a check finds the cautious reading.
        declare: settles a doubt that stopped a run, by the name that its message gives.
        tried: how many models were scored on these rows in all.
        baseline: a model or predictions. The bound is then on the loss less the baseline's.
        baseline_score: its scores, where both answers and scores are compared.
        tolerance: bounds the share of predicted numbers that miss by more than this.
        clip: the size at which each miss, or each row's `loss`, is cut.
        costs: a nested dict, frame or matrix, with a row for each true class and a column for each
            prediction.
        loss: a function of `(y, predictions)` that gives each row's loss.
        abstain: answers only the rows whose `confidence` reaches a threshold, which it chooses.
        threshold: the same, for a threshold that you fixed beforehand.
        confidence: each row's; by default the model's highest probability.
        anytime: gives a bound that holds however often you look as rows arrive.
        train: the training rows, to check that `X` is not among them.
        max_error: the most that the bound may be.
        classes: the names of numbered classes, or of the columns of scores.
        exact_labels: keeps labels and groups apart that differ only in case or number format.
        out: a folder to save the certificate in. `overwrite` replaces a result that is there.
        n_jobs: how many batches of rows are scored at once.

    Returns:
        The model's certificate.

    Raises:
        CheckFailed: unless `max_error` and `require` are proved. It has the `.certificate`.

    Examples:
        >>> truth, predictions = [1] * 800 + [0] * 1200, [1] * 840 + [0] * 1160
        >>> genbound.certify(predictions, y=truth).statement
        "With 95% confidence, this model's error on new rows is at most 2.6%."
    """
    choices = with_plan_file(dict(locals()), certify.__kwdefaults__ or {}, plan)
    score, grade, folder = choices["score"], choices["grade"], None if out is None else Path(out)
    check_destination(folder, [model, choices["baseline"]], overwrite=overwrite)
    if grade is not None:
        choices["metric"] = choices["metric"] or "grade"
    elif score is not None and choices["cutoff"] is None and not choices["require"]:
        choices["metric"] = choices["metric"] or ("auc" if model is None else ["error", "auc"])
    candidates, X, y, choices["score"] = candidates_and_rows(model, X, y, score, grade)
    if confidence is not None and len(candidates) > 1:
        raise InputError("confidence belongs to one model; give each candidate's scores instead")
    if confidence is not None and choices["threshold"] is None:
        choices["abstain"] = True
    beside, settled = settled_choices(X, y, choices)
    if settled.may_be_for_numbers and (
        spread is not None or (settled.coverage and not has_classes(candidates[0][1]))
    ):
        settled = settled.for_numbers()
    job = ArrayJob(candidates, y, beside, choices["classes"], train, n_jobs)
    certificate = settled.or_for_numbers(job.run, is_open=not choices["metric"])
    if folder is not None:
        Result(None, certificate).save(folder, overwrite=overwrite)
    return passed_gate(certificate)


def assert_certified(
    model: Any = None, X: Any = None, y: Any = None, **options: Any
) -> Certificate:
    """`certify` as a test: raises `AssertionError` unless `max_error` and `require` are met.

    A passing test prints nothing, so the certificate's warnings are raised as Python's. `model`,
    `X`, `y`, the `options` and the result are those of `certify`.

    Examples:
        >>> certificate = genbound.assert_certified(X[:, 0] > 0.1, y=y > 0, max_error=0.1)
    """
    __tracebackhide__ = True  # pytest then shows the caller's line
    try:
        certificate = certify(model, X, y, **options)
    except GateFailed as failure:
        raise AssertionError(str(failure)) from None
    if not certificate.plan.limits:
        raise InputError("there is nothing to assert; give max_error or require")
    for warning in certificate.warnings:
        warnings.warn(warning, stacklevel=2)
    return certificate


@dataclass(frozen=True)
class ArrayJob:
    candidates: list[tuple[Any, Any]]
    y: Any
    beside: Beside
    classes: Sequence[Any] | None = None
    train: Any = None
    n_jobs: int | None = None

    def run(self, plan: Plan, *, check: bool = True) -> Certificate:
        """`check` looks for dependence, unless the plan says how the rows were drawn."""
        has_names = column_names(X := self.beside.X)
        rows, source = self._ask(plan)
        # Only a check, or what it found, reads the features. Images would all be hashed.
        is_read = plan.sampling.basis in ("assumed", "found")
        table = Columns(as_table(X if is_read else None), self.beside.others(len(rows)))
        if check and has_names:
            truth = getattr(rows.columns.get(TRUTH), "codes", None)
            refuse_weighted_rows([as_table(X), table.others], truth, plan)
        if check and plan.sampling.basis == "assumed":
            plan = self._checked(plan, rows, table)
        if isinstance(plan.sampling, Grouped):
            rows = plan.sampling.marked(rows, table)
        if self.train is not None:
            source.origin = Origin("outside", train="the given rows")
            source.warnings[:0] = self._training_overlap(plan, rows)
        return certificate_for(tallied(plan, [rows], len(self.candidates), lambda: table), source)

    def _ask(self, plan: Plan) -> tuple[Batch, Source]:
        y, beside, measure = self.y, self.beside, plan.measure
        if measure.reads_grades:  # some may be missing
            truth = as_column(y, "grade", None)
        else:
            truth = as_truth(y, numbers=measure.is_numeric and measure.reads_truth)
        if not len(truth):
            raise InputError("y has no rows; supply labelled rows that the model has not seen")
        if not self.candidates:
            raise InputError("the list of candidates is empty; give at least one model")
        first = {"y": y} if isinstance(y, pd.Series | pd.DataFrame) else {"X": beside.X}
        said = {describe_predictions(one, name): one for name, one in self.candidates}
        beside.check_aligned_with(first | said)
        given = ({TRUTH: truth} if measure.reads_truth else {}) | beside.roles(plan, len(truth))
        if score_role(0) in given and (len(self.candidates) > 1 or not plan.reads_scores):
            raise InputError("score belongs to one model, and to cutoff= or a metric such as auc")
        if score_role(0) in given and not plan.reads_answers:
            raise InputError(
                "these choices read only the scores; give the model or score=, not both"
            )
        source = Source(Origin("outside"), classes=class_texts(self.classes))
        asker = Asker(plan, y, given, source, self.classes, beside.loss, self.n_jobs)
        for name, model in self.candidates:
            asker.ask(model, beside.X, name)
        if beside.baseline is not None:
            asker.ask(beside.rival, beside.X, is_baseline=True)
        return Batch(asker.columns, range(len(truth))), source

    def _checked(self, plan: Plan, rows: Batch, table: Columns) -> Plan:
        is_searched = [str(name) not in unsearched(plan) for name in table.features]
        n_rows = rows_checked(sum(is_searched) + table.others.shape[1])
        seen = table.features.iloc[:n_rows, is_searched]
        names = list(map(str, seen)) if any(is_model(one) for _, one in self.candidates) else []
        if not table.others.empty:
            seen = pd.concat([seen.reset_index(drop=True), table.others[:n_rows]], axis=1)
        return cautious_plan(plan, rows, seen, names)

    def _training_overlap(self, plan: Plan, rows: Batch) -> list[str]:
        is_pair = isinstance(self.train, tuple) and len(self.train) == 2
        train, found = self.train[0] if is_pair else self.train, []
        if (group := plan.sampling.group_column) is not None:
            try:
                trained = Columns(as_table(train), Beside.of(train).others(0))[group]
            except NoSuchColumn:
                found.append(not_compared("train", group, "group", UNSEEN in plan.declared))
            else:
                here, there = rows.columns[GROUP].texts, Coded.from_values(trained).texts
                refuse_shared("group", list(here), list(there), exact=plan.exact_labels)
        return found + overlap_warnings(*_comparable(self.beside.X, train))


def _comparable(X: Any, train: Any) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Both as frames. Arrays are compared by position."""
    X, train = as_pandas(X), as_pandas(train)
    if isinstance(X, pd.DataFrame) and isinstance(train, pd.DataFrame):
        return X, train
    try:
        arrays = [as_array(r.toarray() if hasattr(r, "toarray") else r) for r in (X, train)]
        here, there = (pd.DataFrame(array.reshape(len(array), -1)) for array in arrays)
    except (TypeError, ValueError):
        raise InputError("train needs X, and both must be arrays or data frames") from None
    if here.shape[1] != there.shape[1]:
        raise InputError(
            f"X has {here.shape[1]} columns and train has {there.shape[1]}; give the same features"
        )
    return here, there

"""`genbound.certify` and `genbound.assert_certified`."""

import warnings
from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from genbound.certificate.certificate import Certificate
from genbound.certificate.gate import GateFailed, passed_gate
from genbound.core.errors import InputError
from genbound.procedures.outside.arguments import Beside, candidates_and_rows
from genbound.procedures.outside.arrays import ArrayJob
from genbound.procedures.outside.asking import Asker
from genbound.results.folder import check_destination
from genbound.results.result import Result


def certify(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    delta: float = 0.05,
    metric: str | None = None,
    positive: Any = None,
    per_class: bool = False,
    by: Any = None,
    groups: Any = None,
    time: Any = None,
    independent: bool = False,
    declare: str | Sequence[str] = (),
    tried: int = 1,
    baseline: Any = None,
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

    Parameters
    ----------
    model : a model, its file or folder, its predictions, or a list, dict or frame of candidates
        With `None`, `X` holds the predictions.
    X, y : the rows and their true values
        A PyTorch data loader needs no `y`, and predictions need no `X`.
    metric : str
        "error", "recall", "precision", "false-positive-rate" (these three for the class
        `positive`), "balanced-error", "top-5" and the like, or "absolute-error" or
        "squared-error" with each miss cut at `clip`. `tolerance`, `costs` and `loss` imply theirs.
    per_class, by : also bound each class, and each slice of `by`, all at once
    groups : what rows share, such as a patient; the bound then counts groups
    time : when each row arose; the bound then counts periods, and speaks of later ones
    independent : declares that new rows come from the same customers and period as these.
        Without this, `groups` or `time`, a check finds the cautious reading.
    declare : settles a doubt that stopped a run, by the name that its message gives
    tried : how many models were scored on these rows in all
    baseline : a model or predictions; the bound is then on the loss less the baseline's
    loss : a function of `(y, predictions)` that gives each row's loss, which is cut at `clip`
    abstain, threshold, confidence : answer only from a confidence on, chosen or fixed
    anytime : a bound that holds however often you look as rows arrive
    train : the training rows, to check that `X` is not among them
    max_error : raise `CheckFailed`, which has the `.certificate`, unless the bound is within this
    classes : the names of numbered classes, or of the columns of scores
    exact_labels : keep labels and groups apart that differ only in case or number format
    out : a folder to save the certificate in

    Examples
    --------
    >>> truth, predictions = [1] * 1000 + [0] * 1000, [1] * 1040 + [0] * 960
    >>> certify(predictions, y=truth).statement
    "With 95% confidence, this model's error on new rows is at most 2.6%."
    """
    folder = None if out is None else Path(out)
    check_destination(folder, [model, baseline], overwrite=overwrite)
    candidates, X, y = candidates_and_rows(model, X, y)
    if confidence is not None and len(candidates) > 1:
        raise InputError("confidence belongs to one model; give each candidate's scores instead")
    beside = Beside.of(X, groups, time, by)
    plan = beside.plan(
        y,
        independent=independent,
        declared=declare,
        baseline=baseline,
        loss=loss,
        costs=costs,
        classes=classes,
        delta=delta,
        metric=metric,
        positive=positive,
        tolerance=tolerance,
        clip=clip,
        per_class=per_class,
        tried=tried,
        threshold=threshold,
        abstain=abstain or (confidence is not None and threshold is None),
        max_error=max_error,
        anytime=anytime,
        exact_labels=exact_labels,
    )
    asker = Asker(plan, y, classes, loss, confidence is not None, n_jobs)
    certificate = ArrayJob(asker, candidates, X, beside, baseline, confidence, train).run()
    if folder is not None:
        Result(None, certificate).save(folder, overwrite=overwrite)
    return passed_gate(certificate)


def assert_certified(
    model: Any, X: Any = None, y: Any = None, *, max_error: float, **options: Any
) -> Certificate:
    """`certify` as a test: raises `AssertionError` unless the bound is within `max_error`.

    A passing test prints nothing, so the certificate's warnings are raised as Python's.
    """
    __tracebackhide__ = True  # pytest then shows the caller's line
    try:
        certificate = certify(model, X, y, max_error=max_error, **options)
    except GateFailed as failure:
        raise AssertionError(str(failure)) from None
    for warning in certificate.warnings:
        warnings.warn(warning, stacklevel=2)
    return certificate

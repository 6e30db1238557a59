"""Carrying a certificate over to another model, through their disagreement on unlabelled rows."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from genbound.adapters import Adapter
from genbound.certificate.certificate import Certificate
from genbound.certificate.measure import Measure
from genbound.certificate.plan import Plan
from genbound.core.budget import Budget, check_delta
from genbound.core.errors import InputError
from genbound.evaluate.answers import as_column, check_alignment
from genbound.evaluate.findings import KEPT_APART, SHARE, Candidate, Source, issue
from genbound.evaluate.labels import told_apart
from genbound.evaluate.tally import TRUTH, Tally, answer_role
from genbound.procedures.outside.arguments import describe_predictions, is_model
from genbound.procedures.outside.models import ask, open_model
from genbound.procedures.outside.saving import check_out, save_certificate
from genbound.procedures.outside.seen_rows import seen_rows_warnings
from genbound.results.folder import MODEL_FILE, load_certificate
from genbound.tables.batch import Batch, Column, missing

Answers = tuple[Candidate, Column, list[str]]
"""A model's record, its labels for the unlabelled rows, and warnings."""

_SAME_ORIGINAL = "The original's predictions come from the very model that was certified."


def transfer(
    certified: Any,
    model: Any,
    X: Any = None,
    *,
    original: Any = None,
    delta: float | None = None,
    classes: Sequence[Any] | None = None,
    exact_labels: bool = False,
    out: str | PathLike[str] | None = None,
    overwrite: bool = False,
) -> Certificate:
    """Certify `model` from another model's certificate, with no new labels.

    Parameters
    ----------
    certified : a `Certificate`, a model that has a `certificate_`, or a result folder
    model : the quantised, distilled or refitted model, or its predictions for `X`
    X : unlabelled rows from the same population, on which neither model was trained
    original : the certified model or its predictions for `X`, unless `certified` holds it
    delta : the total; by default that of the certificate. Each half of the bound gets half.
    exact_labels : as in `certify`. Labels that the certificate kept apart stay apart without it.
    """
    folder = None if out is None else Path(out)
    check_out(folder, [certified, model, original], overwrite=overwrite)
    if isinstance(certified, str | PathLike):
        holds_model = (Path(certified) / MODEL_FILE).is_file()
        held, certified = certified if holds_model else None, load_certificate(Path(certified))
    elif isinstance(getattr(certified, "certificate_", None), Certificate):
        held, certified = certified, certified.certificate_
    elif isinstance(certified, Certificate):
        held = None
    else:
        raise InputError("give a certificate, a model that has one, or a result folder")
    if original is None and held is None:
        raise InputError("give the certified model, or its predictions for X, as original=")
    check_alignment({"X": X, "original": original, "model": model})
    old = in_memory_answers(held if original is None else original, X, classes)
    new = in_memory_answers(model, X, classes)
    source = Source(reading={"certify": {"transfer": True}, "exact_labels": bool(exact_labels)})
    certificate = carry(halved(certified, delta), old, new, source)
    if folder is not None:
        save_certificate(certificate, folder, overwrite=overwrite)
    return certificate


def halved(certificate: Certificate, delta: float | None) -> Certificate:
    """The same evidence at half of the total δ."""
    if certificate.measure != Measure() or certificate.carried_from is not None:
        raise InputError(
            "only a bound on the plain error can be carried over; start from a certificate "
            "without --metric, --group, --baseline or a threshold, that was not itself carried over"
        )
    before, evidence = certificate.budget, dict(certificate.evidence)
    budget = Budget(check_delta(before.delta if delta is None else delta) / 2, before.shares)
    # A network's Monte Carlo has a share too, which its evidence repeats as a plain number.
    for name, _ in before.shares:
        if before.delta_for(name) == certificate.evidence.get("sampling_delta"):
            evidence["sampling_delta"] = budget.delta_for(name)
    return replace(certificate, evidence=evidence, budget=budget)


def carry(original: Certificate, old: Answers, new: Answers, source: Source) -> Certificate:
    """`original` is at half of the total δ."""
    if len(old[1]) != len(new[1]):
        raise InputError(
            f"the models answer {len(old[1]):,} and {len(new[1]):,} rows; give both all"
        )
    if (gaps := missing(old[1])) is not None and gaps.any():
        raise InputError("the original has missing predictions; have it answer every row")
    is_known = old[0].sha256 is not None and original.model.hashed == "model file"
    if is_known and old[0].sha256 != original.model.sha256:
        raise InputError(f"{old[0].description} is not the model that the certificate covers")
    source = replace(source, reading=_inherited(original, old[0], source.reading))
    tally = Tally(Plan(exact_labels=source.reading["exact_labels"]), 1)
    tally.add(Batch({TRUTH: old[1], answer_role(0): new[1]}, range(len(old[1]))))
    try:
        counted = issue(tally, [new[0]], source)
    except InputError as error:
        raise InputError(str(error).replace("the truth", "the original")) from None
    evidence = {
        "surrogate_bound": original.risk_bound,
        "surrogate_delta": original.delta,
        "disagreements": counted.evidence["errors"],
        "n": counted.n_rows,
    }
    about_spelling = [
        w for w in counted.warnings if not w.startswith(("the model is", "every row"))
    ]
    return replace(
        counted,
        theorem="transfer" + "-randomized" * new[0].randomized,
        evidence=evidence,
        budget=Budget.equal(2 * original.delta, [SHARE]),
        constant_guess=None,
        further=(),
        carried_from=original,
        also_assumes=(*counted.also_assumes, *([] if is_known else [_SAME_ORIGINAL])),
        warnings=tuple(dict.fromkeys((*original.warnings, *old[2], *new[2], *about_spelling))),
    )


def _inherited(original: Certificate, old: Candidate, reading: dict[str, Any]) -> dict[str, Any]:
    """Both halves of the bound must tell the same labels apart."""
    before = original.data.reading
    plan = before.get("certify", {}).get("plan", {})
    exact = any(settings.get("exact_labels") for settings in (reading, before, plan))
    merges = (w for w in original.warnings if w.startswith("read as one label"))
    if exact and any("--exact-labels" in warning for warning in merges):
        raise InputError(
            "the certificate read several spellings as one label; leave out --exact-labels, "
            "or certify the original with it too"
        )
    apart = sorted({*before.get(KEPT_APART, ()), *told_apart(old.classes)})
    return {**reading, "exact_labels": exact, **({KEPT_APART: apart} if apart else {})}


def in_memory_answers(model: Any, X: Any, classes: Sequence[Any] | None) -> Answers:
    if not is_model(model):
        answers = as_column(model, "the predictions", None)
        return Candidate(describe_predictions(model)), answers, []
    if X is None:
        raise InputError("X is missing; give unlabelled rows on which neither model was trained")
    return answers_of(open_model(model, classes), X)


def answers_of(adapter: Adapter, X: Any) -> Answers:
    record, predictions, _ = ask(adapter, X, with_scores=False)
    answers = as_column(predictions, "the predictions", None)
    return record, answers, seen_rows_warnings(adapter, X, predictions)

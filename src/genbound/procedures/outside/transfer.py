"""Carrying a certificate over to another model, through their disagreement on unlabelled rows."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from genbound.certificate.certificate import Certificate
from genbound.certificate.declarations import BALANCED, LABELLED_ONLY, NA_CLASS
from genbound.certificate.issue import Offer, issue
from genbound.certificate.plan import Plan
from genbound.certificate.records import Origin, Roles, file_name
from genbound.certificate.wording import EVEN_CLASSES
from genbound.checks.copied_files import refuse_copied_files
from genbound.core.budget import Budget, check_delta
from genbound.core.errors import InputError
from genbound.core.provenance import Provenance
from genbound.evaluate.answers import as_column, check_alignment
from genbound.evaluate.doubts import unanswered_warnings
from genbound.evaluate.findings import SHARE, UNPICKED, UNPICKED_IN_A_CLASS, evaluate
from genbound.evaluate.labels import told_apart
from genbound.evaluate.outside import Candidate, Source, data_record, matched_labels, records
from genbound.evaluate.roles import answer_role
from genbound.evaluate.sampled import cautious_plan, rows_checked
from genbound.evaluate.tally import Tally
from genbound.evaluate.weights import refuse_weighted_rows
from genbound.procedures.outside.arguments import describe_predictions, is_model
from genbound.procedures.outside.models import answers_of, open_for_table, open_model
from genbound.procedures.outside.own_models import OwnModel
from genbound.procedures.outside.seen_rows import seen_rows_warnings
from genbound.results.folder import MODEL_FILE, check_destination, load_certificate
from genbound.results.result import Result
from genbound.sampling.choosing import as_table, named
from genbound.tables import ReadOptions
from genbound.tables.batch import TRUTH, Batch, Column, unlabelled
from genbound.tables.digest import table_digest
from genbound.tables.names import fold
from genbound.tables.stream import Table
from genbound.tables.wording import quoted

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
    independent: bool = False,
    declare: Any = (),
    out: str | PathLike[str] | None = None,
    overwrite: bool = False,
) -> Certificate:
    """Certify `model` from another model's certificate, with no new labels.

    The other arguments are those of `certify`. Rows that look dependent are refused by default, and
    labels that the certificate kept apart stay apart.

    Args:
        certified: a `Certificate`, a model that has a `certificate_`, or a result folder.
        model: the quantised, distilled or refitted model, or its predictions for `X`.
        X: unlabelled rows from the same population, on which neither model was trained.
        original: the certified model or its predictions for `X`, unless `certified` holds it.
        delta: the total; by default that of the certificate. Each half of the bound gets half.

    Returns:
        The certificate of `model`.

    Examples:
        >>> old, new = (lambda X: X[:, 0] > 0), (lambda X: X[:, 0].round(1) > 0)
        >>> certified = genbound.certify(old, X[:200], y[:200] > 0)
        >>> certificate = genbound.transfer(certified, new, X[200:], original=old)
    """
    folder = None if out is None else Path(out)
    check_destination(folder, [certified, model, original], overwrite=overwrite)
    held = None
    if isinstance(certified, str | PathLike):
        holds_model = (Path(certified) / MODEL_FILE).is_file()
        held, certified = certified if holds_model else None, load_certificate(Path(certified))
    elif isinstance(getattr(certified, "certificate_", None), Certificate):
        held, certified = certified, certified.certificate_
    elif not isinstance(certified, Certificate):
        raise InputError("give a certificate, a model that has one, or a result folder")
    if original is None and held is None:
        raise InputError("give the certified model, or its predictions for X, as original=")
    check_alignment({"X": X, "original": original, "model": model})
    sampling = named(independent=independent)
    plan = Plan(sampling=sampling, exact_labels=exact_labels, declared=declare)
    both = held if original is None else original, model
    certificate = transfer_arrays(halved(certified, delta), both, X, classes, plan, as_table(X))
    if folder is not None:
        Result(None, certificate).save(folder, overwrite=overwrite)
    return certificate


def halved(certificate: Certificate, delta: float | None) -> Certificate:
    """The same evidence at half of the total δ."""
    plan, measure = certificate.plan, certificate.measure
    is_plain = len(plan.goals) == 1 and measure.is_plain_error and not measure.group
    if not is_plain or plan.strata or certificate.origin.lock or certificate.carried_from:
        raise InputError(
            "only a bound on the plain error of independent rows can be carried over; start from a "
            "certificate without --metric, groups, times, --baseline, a threshold or a lock, that "
            "was not itself carried over"
        )
    has_signs = any(name.endswith("signs") for name, _ in certificate.budget.shares)
    if certificate.theorem == "margin-rademacher" and has_signs:
        raise InputError("this certificate's random signs hold at its own δ alone; issue it again")
    before, evidence = certificate.budget, dict(certificate.evidence)
    budget = Budget(check_delta(before.delta if delta is None else delta) / 2, before.shares)
    # A network's Monte Carlo has a share too, which its evidence repeats as a plain number.
    for name, _ in before.shares:
        if before.delta_for(name) == certificate.evidence.get("sampling_delta"):
            evidence["sampling_delta"] = budget.delta_for(name)
    return replace(certificate, evidence=evidence, budget=budget)


def transfer_arrays(
    original: Certificate,
    models: tuple[Any, Any],
    X: Any,
    classes: Sequence[Any] | None,
    plan: Plan,
    columns: pd.DataFrame | None = None,
) -> Certificate:
    source = Source(Origin("transfer"))
    old, new = (_labels_of(model, X, classes, plan, source) for model in models)
    return _carried(original, old, new, source, plan, columns)


def _labels_of(model: Any, X: Any, classes: Any, plan: Plan, source: Source) -> Column:
    """The model, or its predictions, becomes the next of the source's candidates."""
    if not is_model(model):
        record, said = Candidate(describe_predictions(model)), model
    elif X is None:
        raise InputError("X is missing; give unlabelled rows on which neither model was trained")
    else:
        X = (adapter := open_model(model, classes)).conformed(X, plan.takes_values_as_written)
        record, said = answers_of(adapter, X, None, plan, source)
    source.candidates.append(record)
    return as_column(said, "the predictions", None)


def _carried(
    original: Certificate,
    old: Column,
    new: Column,
    source: Source,
    plan: Plan,
    columns: pd.DataFrame | None,
) -> Certificate:
    """`original` is at half of the total δ. With their `columns`, the rows are checked."""
    if len(old) != len(new):
        raise InputError(f"the models answer {len(old):,} and {len(new):,} rows; give both all")
    certified, changed = source.candidates
    rows = Batch({TRUTH: old, answer_role(0): new}, range(len(old)))
    declared, is_new = {*plan.declared, *original.plan.declared}, not plan.counts_as_version_1
    if unlabelled(rows, markers=is_new and NA_CLASS not in declared).any():
        raise InputError("the original has missing predictions; have it answer every row")
    if is_new and original.rows.unlabelled and LABELLED_ONLY not in plan.declared:
        raise InputError(
            "the certificate covers only rows of the kind that get a label, and the models may "
            f"differ more there; if these rows are of that kind, add --declare {LABELLED_ONLY}"
        )
    if (is_even := EVEN_CLASSES in original.assumptions) and BALANCED not in plan.declared:
        raise InputError(
            "the certificate covers rows that are balanced by class, and the models may differ on "
            "a class that is rare among these; if they are balanced in the same way, add "
            f"--declare {BALANCED}, and otherwise certify the original on a random sample"
        )
    if NA_CLASS in declared:
        plan = replace(plan, declared=(*plan.declared, NA_CLASS))
    refuse_weighted_rows([] if columns is None else [columns], None, plan)
    is_known = certified.sha256 is not None and original.model.hashed == "model file"
    if is_known and certified.sha256 != original.model.sha256:
        raise InputError(f"{certified.description} is not the model that the certificate covers")
    # Both halves of the bound must tell the same labels apart.
    plan = replace(plan, exact_labels=plan.exact_labels or original.plan.exact_labels)
    if plan.exact_labels and original.origin.merged_labels:
        raise InputError(
            "the certificate read several spellings as one label; leave out --exact-labels, "
            "or certify the original with it too"
        )
    apart = (*original.origin.kept_apart, *told_apart(certified.classes))
    if not (original.origin.merged_labels or plan.counts_as_version_1):
        apart += (*told_apart(getattr(old, "texts", ())),)
    source = replace(source, origin=replace(source.origin, kept_apart=apart), candidates=[changed])
    if columns is not None and plan.sampling.basis == "assumed":
        plan = cautious_plan(plan, rows, columns.iloc[: len(rows)], list(map(str, columns)))
    if plan.sampling.group is not None:
        raise plan.sampling.refusal("a transfer needs independent rows", "keep one row of each")
    (tally := Tally(plan, 1)).add(rows)
    try:
        [answered] = matched_labels(tally, source)
    except InputError as error:
        raise InputError(str(error).replace("the truth", "the original")) from None
    labels, counted = answered.labels, evaluate([answered]).headline.evidence
    evidence = {"surrogate_bound": original.risk_bound, "surrogate_delta": original.delta}
    evidence |= {"disagreements": counted["errors"], "n": counted["n"]}
    warnings = [*original.warnings, *source.warnings, *labels.spelling_warnings()]
    unpicked = UNPICKED_IN_A_CLASS if is_even else UNPICKED
    return issue(
        Offer("transfer" + "-randomized" * changed.randomized, evidence, SHARE),
        Budget.equal(2 * original.delta, [SHARE]),
        plan=plan,
        rows=Provenance(0, counted["n"], None),
        **records([answered], 0, source),
        origin=source.origin,
        carried_from=original,
        also_assumes=(unpicked, *changed.assumptions, *[_SAME_ORIGINAL] * (not is_known)),
        warnings=tuple(dict.fromkeys(warnings + unanswered_warnings(answered))),
    )


def transfer_files(
    original: Certificate,
    path: Path,
    columns: Roles,
    options: ReadOptions,
    plan: Plan,
    *,
    model: Path | None,
    original_model: Path | None,
    allow_pickle: bool,
    check: bool = True,
) -> Certificate:
    """Each model is a file, or a column: `columns.baseline` for the original's predictions."""
    named = [*columns.baseline, *columns.predictions]
    if len(set(named)) < len(named):
        raise InputError(f"{quoted(named[0])} is named for both models; name each one's column")
    table = Table(path, {name: name for name in named}, {}, options, columns.drop)
    models = tuple(filter(None, [file_name(model)]))
    origin = Origin("transfer", columns, models, file_name(original_model))
    source, notes = Source(origin, data_record(path, options)), list[str]()
    features: list[str] = []  # a model without names for them takes the original's, if they fit

    def answers(file: Path | None, names: tuple[str, ...]) -> Column:
        if file is None:
            if not names:
                raise InputError("a model is named neither by its file nor by a column")
            source.candidates.append(Candidate(f"the predictions in {quoted(names[0])}"))
            return table.whole().columns[names[0]]
        adapter = open_for_table(file, columns.classes, allow_pickle=allow_pickle)
        if adapter.columns is not None or adapter.n_features != len(features):
            spelt = adapter.columns_among(table.header)
            taken = set(map(fold, table.wanted))
            features[:] = spelt or [name for name in table.header if fold(name) not in taken]
        reader = table if table.wanted else Table(path, {}, {}, options, features)
        X, parsed = adapter.read(reader, features, plan.takes_values_as_written)
        if isinstance(adapter, OwnModel):
            _refuse_own_table(adapter, path, X, options, plan)
        notes.extend(parsed.attrs["warnings"])
        source.digest += table_digest(parsed)
        return _labels_of(adapter, X, None, plan, source)

    old, new = answers(original_model, columns.baseline), answers(model, columns.predictions)
    source.warnings += table.notes + notes
    whole = Table(path, {}, {}, options, [*named, *features])
    others = [name for name in whole.header if fold(name) not in map(fold, named)]
    if check:
        refuse_copied_files(whole, next(iter(columns.baseline), None), table.notes)
    seen = whole.glance(others, rows_checked(len(others))) if check else None
    return _carried(original, old, new, source, plan, seen)


def _refuse_own_table(own: OwnModel, path: Path, X: Any, options: ReadOptions, plan: Plan) -> None:
    """A table that still has its labels can be known by its hash."""
    if (target := own.certificate.origin.columns.target) is not None:
        try:
            truth = Table(path, {TRUTH: target}, {}, options).whole().columns[TRUTH]
        except InputError:
            return
        if len(truth) == len(X):
            seen_rows_warnings(own, X, truth, plan)

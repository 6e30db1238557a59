"""`genbound fit`."""

import textwrap
from dataclasses import replace
from pathlib import Path

from genbound.certificate.plan import Plan
from genbound.certificate.records import Roles
from genbound.cli.choices import baseline_roles, plan_from
from genbound.cli.commands import Fit
from genbound.cli.flags import Notation, Reading, flag_for
from genbound.cli.output import Shown, certified, fingerprint, verify_command
from genbound.core.errors import InputError, IsQuantity
from genbound.images import holds_images
from genbound.procedures.labelled import LabelledRows
from genbound.procedures.outside.models import open_for_table
from genbound.procedures.training import Training
from genbound.results.folder import RULES_FILE, check_destination
from genbound.tables.labels import are_counts

_MOST_PRINTED_LINES = 40
_NEED_COLUMNS = ("group", "time", "by", "baseline", "baseline_model", "baseline_score", "strata")


def fit(given: Fit) -> Shown:
    table, learner, rival = given.table, given.learner, given.baseline_model
    plan, holdout = plan_from(given, given.target), not given.no_holdout
    if holds_images(table):
        return _fit_images(given, plan)
    if given.target is None:
        lack = "name the table's column of labels with --target"
        raise InputError(lack if table.exists() else f"{table} does not exist")
    if plan.measure.reads_losses:
        raise InputError("a loss of your own is a function; give it to an estimator in Python")
    baseline, names = baseline_roles(given, plan), given.class_names
    columns = Roles(target=given.target, drop=tuple(given.drop), classes=names, **baseline)
    opened = rival and open_for_table(rival, names, allow_pickle=given.allow_pickle)
    check_destination(given.out, [rival], overwrite=given.overwrite)
    is_open, is_auto = given.metric in ([], ["coverage"]), learner in (None, "auto")

    def read(plan: Plan) -> tuple[Training, LabelledRows]:
        if (is_numeric := plan.measure.is_numeric) and not is_auto:
            raise InputError(
                f"{learner} learns classes, and this needs numbers; leave out --learner"
            )
        settings = given.seed, holdout, given.effort, given.keep_rows, given.backbone
        training = Training(None if is_numeric else learner, plan, *settings, is_numeric)
        rows = LabelledRows.read(table, columns, given.options, plan, rival)
        may_count = is_open and is_auto and holdout and plan.may_be_for_numbers
        if may_count and are_counts(rows.sample.labels):
            raise IsQuantity
        return training, rows

    training, rows = plan.or_for_numbers(read, is_open=is_open)
    settings = {"learner": learner or "auto", "holdout": holdout, "effort": given.effort}
    backbone = given.backbone and Path(given.backbone).name
    settings |= {"backbone": backbone, "keep_rows": given.keep_rows}
    rows = replace(rows, origin=replace(rows.origin, training=settings), rival=opened)
    if given.fingerprint:
        from genbound.verification.commitments import fit_fingerprint

        known = table, rows.data, rows.origin, training.plan, rival
        return fingerprint(fit_fingerprint(*known, allow_pickle=given.allow_pickle))
    result, more = training.run(rows), ""
    given.out = result.save(given.out, overwrite=given.overwrite)
    if hasattr(result.model, "rules") and (rules := result.model.rules()) is not None:
        more = f"\n\nThe model is written out in {given.out / RULES_FILE}"
        more += ("\n\n" + textwrap.indent(rules, "  ")) * (rules.count("\n") < _MOST_PRINTED_LINES)
    summary = "Table", rows.summary(result.certificate.origin.unused)
    check = verify_command(given.out, table, given.allow_pickle, baseline_model=[rival])
    return certified(given, result.certificate, summary, rows.rows_read, check, more)


def _fit_images(given: Fit, plan: Plan) -> Shown:
    for_tables = "target", "learner", "drop", Notation, Reading, "keep_rows", "fingerprint"
    if wrong := [flag_for(name) for name in given.of(*for_tables, *_NEED_COLUMNS)]:
        raise InputError(f"{wrong[0]} is for a table's file, and {given.table} is read as images")
    from genbound.procedures.images.fitting import ImageTraining, labelled_images

    training = ImageTraining(plan, given.seed, not given.no_holdout, given.effort, given.backbone)
    check_destination(given.out, overwrite=given.overwrite)
    images, file = labelled_images(given.table, None)
    try:
        network, kept = training.run(images, file, Path(given.out or "").parent)
    except BaseException as stop:
        stop.add_note("the same command goes on from the last checkpoint")
        raise
    given.out = network._result().save(given.out, overwrite=given.overwrite)
    kept.discard()
    read = "Images", f"{len(images):,} from {images.source or file}"
    check = verify_command(given.out, given.table)
    return certified(given, network.certificate_, read, len(images), check)

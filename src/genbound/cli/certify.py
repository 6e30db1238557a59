"""`genbound certify`."""

from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from genbound.cli import flags
from genbound.cli.flags import takes
from genbound.cli.output import print_result, showing_progress, table_line, verify_command
from genbound.core.errors import InputError, IsQuantity


@flags.reads_labelled_table
@flags.offers_every_choice
def certify(
    table: flags.Table,
    target: Annotated[str | None, takes("COL", "The column of true values.")] = None,
    prediction: Annotated[
        list[str] | None, takes("COL", "A column of predictions. Repeat for candidates.")
    ] = None,
    score: Annotated[
        list[str] | None, takes("COL", "A column of scores for the positive class. Repeatable.")
    ] = None,
    grade: Annotated[
        list[str] | None, takes("COL", "A column that passes, fails or grades each answer.")
    ] = None,
    grade_range: Annotated[str | None, takes("LOW,HIGH", "The worst grade and the best.")] = None,
    spread: Annotated[
        str | None, takes("COL", "For intervals: a column in proportion to each one's width.")
    ] = None,
    probabilities: Annotated[
        str | None, takes("PREFIX", "For sets: columns named so, and then by their class.")
    ] = None,
    model: flags.Models = None,
    join: flags.Join = None,
    id_: Annotated[
        str | None, Option("--id", metavar="COL", help="The column that names each row.")
    ] = None,
    train: Annotated[Path | None, flags.takes_table("The training rows, to find overlap.")] = None,
    loss: Annotated[
        list[str] | None, takes("COL", "A column of each row's loss, instead of predictions.")
    ] = None,
    confidence: Annotated[
        str | None, takes("COL", "The confidence of each prediction, to abstain.")
    ] = None,
    out: flags.Keep = None,
    overwrite: flags.Overwrite = False,
    json: flags.Json = False,
    drop: flags.Drop = None,
    classes: flags.Classes = None,
    allow_pickle: flags.AllowPickle = False,
    scheduler: Annotated[str | None, takes("ADDRESS", "Score on this Dask cluster.")] = None,
    *,
    choices: flags.Choices,
    reading: flags.Reading,
) -> None:
    """Certify a model that you already have, on labelled rows that it has not seen."""
    if loss and (prediction or grade or choices.setdefault("metric", ["loss"]) != ["loss"]):
        raise InputError("--loss stands for --prediction and --metric; leave those out")
    if grade and (prediction or score or target):
        raise InputError("--grade stands for --prediction and --target; leave those out")
    choices["grade_range"] = grade_range
    if grade:
        choices.setdefault("metric", ["grade"])
    elif score and not choices.keys() & {"metric", "require", "cutoff"}:
        choices["metric"] = ["error", "auc"] if prediction else ["auc"]
    if confidence is not None and "threshold" not in choices:
        choices["abstain"] = True
    with showing_progress(f"Reading {table.name}"):
        from genbound.certificate.records import Roles
        from genbound.procedures.outside.files import FileJob
        from genbound.results.folder import check_destination
        from genbound.results.result import Result
        from genbound.tables import ReadOptions

        is_open = "metric" not in choices
        if spread is not None or probabilities is not None:
            choices["metric"] = ["interval" if spread else "coverage", *choices.get("metric", ())]
        plan = flags.plan_from(choices, read_options := ReadOptions(**reading), target)
        if (
            plan.coverage
            and plan.may_be_for_numbers
            and not probabilities
            and not _has_classes(model, allow_pickle)
        ):
            plan = plan.for_numbers()
        if plan.measure.reads_grades != bool(grade):
            raise InputError("--grade goes with the metric pass-rate or grade, and they with it")
        if plan.metric == "loss" and not loss:
            raise InputError("name the column of losses with --loss")
        job = FileJob(
            plan=plan,
            table=table,
            columns=Roles(
                target=target,
                predictions=tuple(loss or grade or prediction or ()),
                scores=tuple(score or ()),
                **flags.baseline_roles(choices, plan),
                spread=spread,
                probabilities=probabilities,
                confidence=confidence,
                id=id_,
                drop=tuple(drop or ()),
                classes=flags.class_names(classes),
            ),
            options=read_options,
            models=model or [],
            baseline_model=choices.get("baseline_model"),
            join=join,
            train=train,
            allow_pickle=allow_pickle,
        )
        check_destination(out, [table, join, job.baseline_model, *job.models], overwrite=overwrite)
        with _cluster(scheduler):
            try:
                certificate = job.run()
            except IsQuantity:
                if not (is_open and plan.may_be_for_numbers):
                    raise
                certificate = (job := replace(job, plan=plan.for_numbers())).run()
        if out is not None:
            Result(None, certificate).save(out, overwrite=overwrite)
    again = {"--model": job.models, "--baseline-model": [job.baseline_model], "--join": [join]}
    check = verify_command(out, table, again, allow_pickle=allow_pickle)
    read = table_line(certificate, job.rows_read)
    print_result(certificate, read, job.rows_read, out, check, as_json=json)


def _has_classes(models: list[Path] | None, allow_pickle: bool) -> bool:
    from genbound.procedures.outside.models import open_for_table

    return any(
        open_for_table(path, None, allow_pickle=allow_pickle).classes is not None
        for path in models or ()
    )


def _cluster(address: str | None) -> Any:
    if address is None:
        return nullcontext()
    from genbound.api.cluster import scheduler

    return scheduler(address)

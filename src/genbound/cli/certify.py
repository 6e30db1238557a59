"""`genbound certify`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from genbound.cli import flags
from genbound.cli.flags import takes
from genbound.cli.output import print_result, showing_progress, table_line, verify_command
from genbound.core.errors import InputError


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

        plan = flags.plan_from(choices, read_options := ReadOptions(**reading))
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
            certificate = job.run()
        if out is not None:
            Result(None, certificate).save(out, overwrite=overwrite)
    again = {"--model": job.models, "--baseline-model": [job.baseline_model], "--join": [join]}
    check = verify_command(out, table, again, allow_pickle=allow_pickle)
    read = table_line(certificate, job.rows_read)
    print_result(certificate, read, job.rows_read, out, check, as_json=json)


def _cluster(address: str | None) -> Any:
    if address is None:
        return nullcontext()
    from genbound.api.cluster import scheduler

    return scheduler(address)

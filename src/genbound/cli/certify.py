"""`genbound certify`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from genbound.cli import options
from genbound.cli.flags import (
    Choices,
    Reading,
    offers_every_choice,
    plan_from,
    reads_labelled_table,
)
from genbound.cli.output import print_result, showing_progress, table_line, verify_command
from genbound.core.errors import InputError


def _column(flag: str, text: str) -> Any:
    return Option(flag, metavar="COL", help=text)


@reads_labelled_table
@offers_every_choice
def certify(
    table: options.Table,
    target: Annotated[str | None, _column("--target", "The column of true values.")] = None,
    prediction: Annotated[
        list[str] | None, _column("--prediction", "A column of predictions. Repeat for candidates.")
    ] = None,
    model: options.Models = None,
    join: options.Join = None,
    id_: Annotated[str | None, _column("--id", "The column that names each row.")] = None,
    train: Annotated[
        Path | None, Option(metavar="TABLE", help="The training rows, to find overlap.")
    ] = None,
    loss: Annotated[
        list[str] | None, _column("--loss", "A column of each row's loss, instead of predictions.")
    ] = None,
    confidence: Annotated[
        str | None, _column("--confidence", "The confidence of each prediction, to abstain.")
    ] = None,
    out: options.Keep = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
    drop: options.Drop = None,
    classes: options.Classes = None,
    allow_pickle: options.AllowPickle = False,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Score on this Dask cluster.")
    ] = None,
    *,
    choices: Choices,
    reading: Reading,
) -> None:
    """Certify a model that you already have, on labelled rows that it has not seen."""
    if loss and (prediction or choices.setdefault("metric", "loss") != "loss"):
        raise InputError("--loss stands for --prediction and --metric; leave those out")
    if confidence is not None and "threshold" not in choices:
        choices["abstain"] = True
    with showing_progress(f"Reading {table.name}"):
        from genbound.certificate.records import Roles
        from genbound.procedures.outside.files import FileJob
        from genbound.results.folder import check_destination
        from genbound.results.result import Result
        from genbound.tables import ReadOptions

        plan = plan_from(choices, read_options := ReadOptions(**reading))
        if not plan.measure.reads_truth and not loss:
            raise InputError("name the column of losses with --loss")
        job = FileJob(
            plan=plan,
            table=table,
            columns=Roles(
                target=target,
                predictions=tuple(loss or prediction or ()),
                baseline=tuple(choices.get("baseline", ())),
                confidence=confidence,
                id=id_,
                drop=tuple(drop or ()),
                classes=options.class_names(classes),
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

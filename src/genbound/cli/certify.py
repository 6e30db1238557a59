"""`genbound certify`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from genbound.cli import options
from genbound.cli.output import print_sign_off, showing_progress, verify_command
from genbound.cli.reading import Reading, reads_labelled_table
from genbound.core.errors import InputError

_METRICS = (
    "error, recall, precision, false-positive-rate, balanced-error, top-5 and the like, "
    "absolute-error or squared-error."
)


def _column(flag: str, text: str) -> Any:
    return Option(flag, metavar="COL", help=text)


def _number(flag: str, metavar: str, text: str) -> Any:
    return Option(flag, metavar=metavar, help=text)


@reads_labelled_table
def certify(
    table: options.Table,
    target: Annotated[str | None, _column("--target", "The column of true values.")] = None,
    prediction: Annotated[
        list[str] | None, _column("--prediction", "A column of predictions. Repeat for candidates.")
    ] = None,
    model: options.Models = None,
    join: options.Join = None,
    id_: Annotated[str | None, _column("--id", "The column that names each row.")] = None,
    metric: Annotated[str | None, Option("--metric", metavar="NAME", help=_METRICS)] = None,
    positive: Annotated[
        str | None, Option("--positive", metavar="LABEL", help="The class that a rate is about.")
    ] = None,
    per_class: Annotated[bool, Option("--per-class", help="Also bound each class.")] = False,
    by: Annotated[
        list[str] | None, _column("--by", "Also bound each value of this column. Repeatable.")
    ] = None,
    group: Annotated[
        str | None, _column("--group", "What rows share, such as a patient. Groups are counted.")
    ] = None,
    tried: Annotated[int, _number("--tried", "K", "How many models you scored on these rows.")] = 1,
    train: Annotated[
        Path | None, Option("--train", metavar="TABLE", help="The training rows, to find overlap.")
    ] = None,
    baseline: Annotated[
        str | None, _column("--baseline", "Bound the loss less that of these predictions.")
    ] = None,
    baseline_model: options.BaselineModel = None,
    tolerance: Annotated[
        float | None, _number("--tolerance", "T", "Regression: a miss above T is an error.")
    ] = None,
    clip: Annotated[
        float | None, _number("--clip", "M", "Cut each miss or loss at M, chosen beforehand.")
    ] = None,
    costs: Annotated[
        Path | None,
        Option("--costs", metavar="TABLE", help="A column 'truth', and one for each prediction."),
    ] = None,
    loss: Annotated[
        list[str] | None, _column("--loss", "A column of each row's loss, instead of predictions.")
    ] = None,
    abstain: Annotated[
        bool, Option("--abstain", help="Choose a confidence threshold that meets --max-error.")
    ] = False,
    threshold: Annotated[
        float | None, _number("--threshold", "T", "Abstain below this fixed confidence.")
    ] = None,
    confidence: Annotated[
        str | None, _column("--confidence", "The confidence of each prediction, to abstain.")
    ] = None,
    anytime: Annotated[
        bool, Option("--anytime", help="Stay valid when you look again as labels arrive.")
    ] = False,
    max_error: options.MaxError = None,
    delta: options.Delta = 0.05,
    out: options.Keep = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
    drop: options.Drop = None,
    classes: options.Classes = None,
    allow_pickle: options.AllowPickle = False,
    scheduler: Annotated[
        str | None, Option("--scheduler", metavar="ADDRESS", help="Score on this Dask cluster.")
    ] = None,
    *,
    reading: Reading,
) -> None:
    """Certify a model that you already have, on labelled rows that it has not seen."""
    if loss and (prediction or metric not in (None, "loss")):
        raise InputError("--loss stands for --prediction and --metric; leave those out")
    if metric == "loss" and not loss:
        raise InputError("name the column of losses with --loss")
    if baseline is not None and baseline_model is not None:
        raise InputError("give --baseline or --baseline-model, not both")
    with showing_progress(f"Reading {table.name}"):
        from genbound.certificate.plan import Plan
        from genbound.evaluate.costs import read_costs
        from genbound.procedures.outside.files import Columns, FileJob
        from genbound.procedures.outside.saving import check_out, save_certificate
        from genbound.tables import ReadOptions

        read_options = ReadOptions(**reading)
        rival = baseline if baseline_model is None else baseline_model.name
        plan = Plan(
            delta=delta,
            metric="loss" if loss else metric,
            positive=positive,
            tolerance=tolerance,
            clip=clip,
            costs=None if costs is None else read_costs(costs, read_options),
            per_class=per_class,
            by=tuple(by or ()),
            group=group,
            baseline=None if rival is None else repr(rival),
            tried=tried,
            threshold=threshold,
            abstain=abstain or (confidence is not None and threshold is None),
            max_error=max_error,
            anytime=anytime,
            exact_labels=read_options.exact_labels,
        )
        job = FileJob(
            plan=plan,
            table=table,
            columns=Columns(
                target=target,
                predictions=loss or prediction or [],
                baseline=baseline,
                confidence=confidence,
                id=id_,
                drop=drop or [],
                classes=options.class_names(classes),
            ),
            options=read_options,
            models=model or [],
            baseline_model=baseline_model,
            join=join,
            train=train,
            allow_pickle=allow_pickle,
        )
        check_out(out, [table, join, baseline_model, *job.models], overwrite=overwrite)
        with _cluster(scheduler):
            certificate = job.run()
        if out is not None:
            save_certificate(certificate, out, overwrite=overwrite)
    again = {"--model": job.models, "--baseline-model": [baseline_model], "--join": [join]}
    check = verify_command(out, table, again, allow_pickle=allow_pickle)
    print_sign_off(certificate, job.rows_read, max_error, out, check, as_json=json)


def _cluster(address: str | None) -> Any:
    if address is None:
        return nullcontext()
    from genbound.api.cluster import scheduler

    return scheduler(address)

"""`genbound experts`."""

from typing import Annotated

from typer import Option

from genbound.cli import options
from genbound.cli.flags import (
    Choices,
    Reading,
    assumes_independence,
    plan_from,
    reads_labelled_table,
)
from genbound.cli.output import print_json, showing_progress


@reads_labelled_table
@assumes_independence
def experts(
    table: options.Table,
    target: options.Target,
    shrink: Annotated[
        float, Option(metavar="B", help="Weighted Majority's factor for a mistake.")
    ] = 0.5,
    seed: options.Seed = 0,
    drop: options.Drop = None,
    json: options.Json = False,
    *,
    reading: Reading,
    choices: Choices,
) -> None:
    """Learn online from a table whose columns are forecasters."""
    with showing_progress(f"Reading {table.name}"):
        from genbound.studies.expert_table import ExpertReport
        from genbound.tables import ReadOptions

        plan = plan_from(choices, read_options := ReadOptions(**reading))
        report = ExpertReport.of(table, target, drop or (), read_options, shrink, plan, seed)
    if json:
        print_json(report.to_dict())
    else:
        print(report)

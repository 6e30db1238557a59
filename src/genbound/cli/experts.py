"""`genbound experts`."""

from typing import Annotated

from typer import Option

from genbound.cli import options
from genbound.cli.flags import Reading, reads_labelled_table
from genbound.cli.output import print_json, showing_progress


@reads_labelled_table
def experts(
    table: options.Table,
    target: options.Target,
    shrink: Annotated[
        float, Option(metavar="B", help="Weighted Majority's factor for a mistake.")
    ] = 0.5,
    delta: options.Delta = 0.05,
    seed: options.Seed = 0,
    drop: options.Drop = None,
    json: options.Json = False,
    *,
    reading: Reading,
) -> None:
    """Learn online from a table whose columns are forecasters."""
    with showing_progress(f"Reading {table.name}"):
        from genbound.studies.expert_table import ExpertReport
        from genbound.tables import ReadOptions

        read_options = ReadOptions(**reading)
        report = ExpertReport.of(table, target, drop or (), read_options, shrink, delta, seed)
    if json:
        print_json(report.to_dict())
    else:
        print(report)

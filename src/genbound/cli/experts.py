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
        float, Option("--shrink", metavar="B", help="Weighted Majority's factor for a mistake.")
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
        from genbound.studies.expert_table import ExpertReport, Forecasts
        from genbound.tables import ReadOptions

        forecasts = Forecasts.read(table, target, drop or (), ReadOptions(**reading))
        report = ExpertReport.of(forecasts, shrink, delta, seed)
    if json:
        print_json({**report.to_dict(), "rows_read": forecasts.rows_read})
    else:
        rounds, count = forecasts.advice.shape
        read = f"{forecasts.rows_read:,} rows read, {rounds:,} used, {count:,} experts"
        print(f"{table.name}: {read}\n\n{report}")

"""`genbound experts`."""

from typing import Annotated

from genbound.cli import flags
from genbound.cli.flags import takes
from genbound.cli.output import print_json, showing_progress


@flags.reads_labelled_table
@flags.assumes_independence
def experts(
    table: flags.Table,
    target: flags.Target,
    shrink: Annotated[float, takes("B", "Weighted Majority's factor for a mistake.")] = 0.5,
    seed: flags.Seed = 0,
    drop: flags.Drop = None,
    json: flags.Json = False,
    *,
    reading: flags.Reading,
    choices: flags.Choices,
) -> None:
    """Learn online from a table whose columns are forecasters."""
    with showing_progress(f"Reading {table.name}"):
        from genbound.studies.expert_table import ExpertReport
        from genbound.tables import ReadOptions

        plan = flags.plan_from(choices, read_options := ReadOptions(**reading))
        report = ExpertReport.of(table, target, drop or (), read_options, shrink, plan, seed)
    if json:
        print_json(report.to_dict())
    else:
        print(report)

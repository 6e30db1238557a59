"""`genbound explain`."""

from typing import Annotated

from typer import Option

from genbound.cli import options
from genbound.cli.flags import Choices, Reading, counts_groups, plan_from, reads_labelled_table
from genbound.cli.output import print_json, saved_lines, showing_progress, verify_command
from genbound.core.layout import headed


@reads_labelled_table
@counts_groups
def explain(
    table: options.Table,
    target: options.Target,
    learner: Annotated[
        str | None,
        Option("--learner", metavar="NAME", help="A learner of `fit`. Default: boosted stumps."),
    ] = None,
    seed: options.Seed = 0,
    drop: options.Drop = None,
    out: options.Out = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
    *,
    choices: Choices,
    reading: Reading,
) -> None:
    """Show every bound that applies to one model, term by term."""
    with showing_progress(f"Reading {table.name}"):
        from genbound.certificate.records import Roles
        from genbound.procedures.labelled import LabelledRows
        from genbound.procedures.training import Training
        from genbound.results.folder import check_destination
        from genbound.studies.ladder import climb
        from genbound.tables import ReadOptions

        plan = plan_from(choices, read_options := ReadOptions(**reading))
        training = Training(learner, plan, seed)
        check_destination(out, overwrite=overwrite)
        file = LabelledRows.read(
            table, Roles(target=target, drop=tuple(drop or ())), read_options, plan
        )
        ladder = climb(training, file)
        folder = ladder.save(out, overwrite=overwrite)
    if json:
        print_json({**ladder.to_dict(), "rows_read": file.rows_read, "folder": str(folder)})
    else:
        print(f"{file.summary(ladder.certificate.origin.unused)}\n\n{ladder}")
        check = verify_command(folder, table)
        print(headed("", saved_lines(folder, check)).removeprefix("\n"))

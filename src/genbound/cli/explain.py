"""`genbound explain`."""

from dataclasses import replace
from typing import Annotated

from typer import Option

from genbound.cli import options
from genbound.cli.output import print_json, saved_lines, showing_progress, verify_command
from genbound.cli.reading import Reading, reads_labelled_table
from genbound.core.layout import headed


@reads_labelled_table
def explain(
    table: options.Table,
    target: options.Target,
    learner: Annotated[
        str | None,
        Option("--learner", metavar="NAME", help="A learner of `fit`. Default: boosted stumps."),
    ] = None,
    delta: options.Delta = 0.05,
    seed: options.Seed = 0,
    drop: options.Drop = None,
    out: options.Out = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
    *,
    reading: Reading,
) -> None:
    """Show every bound that applies to one model, term by term."""
    with showing_progress(f"Reading {table.name}"):
        from genbound.procedures.table_file import TableFile
        from genbound.procedures.training import Training
        from genbound.results.folder import check_destination, save_files
        from genbound.studies.ladder import climb
        from genbound.tables import ReadOptions

        training = Training(learner, delta, seed)
        check_destination(out, overwrite=overwrite)
        file = TableFile.read(table, target, drop or (), ReadOptions(**reading))
        ladder = climb(training, file.sample, file.record)
        ladder = replace(ladder, certificate=file.with_warnings(ladder.certificate))
        folder = save_files(ladder.files(), out, overwrite=overwrite)
    if json:
        print_json({**ladder.to_dict(), "rows_read": file.rows_read, "folder": str(folder)})
    else:
        print(f"{file.summary()}\n\n{ladder}")
        check = verify_command(folder, table)
        print(headed("", saved_lines(folder, check)).removeprefix("\n"))

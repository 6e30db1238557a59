"""`genbound fit`."""

import textwrap
from pathlib import Path
from typing import Annotated

from typer import Option

from genbound.cli import options
from genbound.cli.fit_images import fit_images
from genbound.cli.output import print_fit, showing_progress
from genbound.cli.reading import Reading, flag_for, reads_labelled_table
from genbound.core.errors import InputError

_MOST_PRINTED_LINES = 40


@reads_labelled_table
def fit(
    table: options.TableOrImages,
    target: Annotated[
        str | None, Option("--target", metavar="COL", help="A table's column of labels.")
    ] = None,
    learner: Annotated[
        str | None, Option("--learner", metavar="NAME", help=options.LEARNER_HELP)
    ] = None,
    no_holdout: Annotated[
        bool, Option("--no-holdout", help="Compute the bound on the training rows themselves.")
    ] = False,
    backbone: Annotated[
        str | None,
        Option("--backbone", metavar="NAME", help="For images: a pretrained Hugging Face model."),
    ] = None,
    effort: Annotated[
        str, Option("--effort", metavar="low|normal|high", help="Time to trade for tightness.")
    ] = "normal",
    delta: options.Delta = 0.05,
    seed: options.Seed = 0,
    drop: options.Drop = None,
    out: options.Out = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
    *,
    reading: Reading,
) -> None:
    """Train a classifier on a table or on images, and certify its error."""
    from genbound.images import holds_images

    if holds_images(table):
        for_tables = {"target": target, "learner": learner, "drop": drop, **reading}
        if given := [flag_for(name) for name, value in for_tables.items() if value]:
            raise InputError(f"{given[0]} is for a table's file, and {table} is read as images")
        fit_images(
            table,
            holdout=not no_holdout,
            backbone=backbone,
            effort=effort,
            delta=delta,
            seed=seed,
            out=out,
            overwrite=overwrite,
            as_json=json,
        )
        return
    if target is None or backbone is not None:
        raise InputError(_wrong_for_a_table(table, backbone))
    with showing_progress(f"Reading {table.name}"):
        from genbound.procedures.table_file import TableFile
        from genbound.procedures.training import Training
        from genbound.results.folder import RULES_FILE, check_destination, save_files
        from genbound.tables import ReadOptions

        training = Training(learner, delta, seed, not no_holdout, effort)
        check_destination(out, overwrite=overwrite)
        file = TableFile.read(table, target, drop or (), ReadOptions(**reading))
        result = file.fit(training)
        folder = save_files(result.files(), out, overwrite=overwrite)
    print_fit(
        result.certificate, ("Table", file.summary()), file.rows_read, table, folder, as_json=json
    )
    if not json and (rules := result.model.rules()) is not None:
        print(f"\nThe model is written out in {folder / RULES_FILE}")
        if rules.count("\n") < _MOST_PRINTED_LINES:
            print("\n" + textwrap.indent(rules, "  "))


def _wrong_for_a_table(table: Path, backbone: str | None) -> str:
    if not table.exists():
        return f"{table} does not exist"
    if backbone is not None:
        return f"--backbone is for images, and {table} is read as a table"
    return "name the table's column of labels with --target"

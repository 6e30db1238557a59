"""`genbound predict`."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from typer import Option

from genbound.cli import flags
from genbound.cli.flags import takes
from genbound.cli.output import showing_progress


@flags.reads_table
def predict(
    folder: flags.Folder,
    table: flags.TableOrImages,
    out: Annotated[
        Path | None, takes("FILE", "A CSV, .tsv, .parquet or .jsonl. Default: print it.")
    ] = None,
    keep: Annotated[
        list[str] | None, takes("COL", "A column to copy into the output. Repeatable.")
    ] = None,
    probabilities: Annotated[
        bool, Option("--probabilities", help="Add each class's probability.")
    ] = False,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace --out even if it holds no earlier predictions.")
    ] = False,
    *,
    reading: flags.Reading,
) -> None:
    """Label each row of a table, or each image, with a certified model."""
    # Rows that are printed as they come would break up the bar.
    is_shown = out is None and sys.stdout.isatty()
    with nullcontext() if is_shown else showing_progress(f"Labelling {table.name}"):
        from genbound.cli.answers import Labelling
        from genbound.cli.answers_file import check_out
        from genbound.store.atomic import whole_or_absent
        from genbound.tables.writing import write_batches

        kept = list(dict.fromkeys(keep or ()))
        if out is not None:
            check_out(out, folder, table, kept, overwrite=overwrite)
        labelling = Labelling(folder, table, reading, kept, probabilities)
        if out is None:
            write_batches(labelling, sys.stdout.buffer)
            sys.stdout.flush()
        else:
            with whole_or_absent(out) as file:
                count = write_batches(labelling, file, out.suffix)
    for warning in labelling.warnings:
        print(f"Warning: {warning}", file=sys.stderr)
    if out is not None:
        print(f"Wrote {count:,} predictions to {out}")

"""Arguments that several commands share."""

import csv
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

# Written out, since the table of learners is too slow to import for `--help`. A test compares them.
LEARNER_HELP = (
    "auto (the default), adaboost, adaboost-star, arc-gv or lpboost; or, made for --no-holdout: "
    "forest, linear, kernel, tree, stumps, svm, pick-to-learn, dirichlet-margin, "
    "and the randomized dirichlet and progressive."
)

Table = Annotated[
    Path, Argument(metavar="TABLE", help="A CSV, TSV, Parquet or xlsx file.", show_default=False)
]
TableOrImages = Annotated[
    Path,
    Argument(
        metavar="DATA",
        help="A CSV, TSV, Parquet or xlsx file; or images, as an .npz file or a folder.",
        show_default=False,
    ),
]
Folder = Annotated[
    Path, Argument(metavar="DIR", help="A folder that genbound wrote.", show_default=False)
]
Target = Annotated[str, Option("--target", metavar="COL", help="The column of labels.")]
Drop = Annotated[
    list[str] | None, Option("--drop", metavar="COL", help="A column to leave out. Repeatable.")
]
Delta = Annotated[
    float, Option("--delta", metavar="D", help="The chance allowed for a false claim.")
]
Seed = Annotated[int, Option("--seed", metavar="N", help="Fixes the shuffle and the training.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an earlier result at --out.")]
Out = Annotated[
    Path | None, Option("--out", metavar="DIR", help="The result folder. Default: a new one.")
]
Keep = Annotated[
    Path | None, Option("--out", metavar="DIR", help="A folder to save the certificate in.")
]
MaxError = Annotated[
    float | None, Option("--max-error", metavar="R", help="Exit 1 unless the bound is within R.")
]
Models = Annotated[
    list[Path] | None,
    Option("--model", metavar="FILE", help="A model's file, or a genbound folder. Repeatable."),
]
BaselineModel = Annotated[
    Path | None, Option("--baseline-model", metavar="FILE", help="The model to compare with.")
]
Join = Annotated[
    Path | None, Option("--join", metavar="TABLE", help="A second table, with the predictions.")
]
Classes = Annotated[
    str | None, Option("--classes", metavar="A,B,...", help="Names for a model's classes 0, 1, ...")
]
AllowPickle = Annotated[
    bool,
    Option(
        "--allow-pickle",
        help="Open a pickled model. Opening one can run any code, so only for a file you trust.",
    ),
]


def class_names(text: str | None) -> tuple[str, ...] | None:
    """The names in --classes. One that holds a comma is quoted, as in a CSV file."""
    return None if text is None else tuple(next(csv.reader([text], skipinitialspace=True), []))

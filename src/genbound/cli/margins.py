"""`genbound margins`."""

from pathlib import Path
from typing import Annotated

from genbound.cli import flags
from genbound.cli.flags import takes
from genbound.cli.output import print_json, showing_progress
from genbound.core.errors import InputError

_MOST_ROUNDS = 100_000


@flags.reads_labelled_table
@flags.assumes_independence
def margins(
    table: flags.Table,
    target: flags.Target,
    learner: Annotated[
        str | None, takes("NAME", "What to train on all rows. Default: adaboost.")
    ] = None,
    model: Annotated[Path | None, takes("FILE", "A model's file, or a genbound folder.")] = None,
    rounds: Annotated[list[str] | None, takes("N,N,...", "The rounds to look at.")] = None,
    depth: Annotated[int | None, takes("N", "Of a booster's trees. Default: stumps.")] = None,
    grid: Annotated[
        int | None, takes("N", "Declares features binned beforehand, as 0 to N-1.")
    ] = None,
    out: Annotated[Path | None, takes("DIR", "A folder for two CSV files and the plot.")] = None,
    overwrite: flags.Overwrite = False,
    classes: flags.Classes = None,
    allow_pickle: flags.AllowPickle = False,
    seed: flags.Seed = 0,
    drop: flags.Drop = None,
    json: flags.Json = False,
    *,
    choices: flags.Choices,
    reading: flags.Reading,
) -> None:
    """Show a model's margins, and the bounds that follow from them."""
    counts = _counts(rounds or [])
    if model is not None and (learner is not None or depth is not None):
        raise InputError("--model is already trained; leave out --learner and --depth")
    if model is None and classes is not None:
        raise InputError("--classes names the classes of a --model; leave it out")
    if depth is not None and depth < 1:
        raise InputError(f"--depth is {depth}; give a whole number from 1")
    with showing_progress(f"Reading {table.name}"):
        from genbound.certificate.records import Roles
        from genbound.procedures.labelled import LabelledRows
        from genbound.procedures.outside.models import open_model
        from genbound.procedures.training import Training
        from genbound.store import atomic
        from genbound.studies.margin_table import FILES, MarginReport, trained
        from genbound.tables import ReadOptions

        plan = flags.plan_from(choices, read_options := ReadOptions(**reading))
        training = Training(learner or "adaboost", plan, seed)
        if out is not None:
            atomic.check_folder_is_free(out, overwrite=overwrite, ours=FILES)
        file = LabelledRows.read(
            table, Roles(target=target, drop=tuple(drop or ())), read_options, plan
        )
        if model is None:
            fitted = trained(training, file.sample, counts, depth)
        else:
            fitted = open_model(model, flags.class_names(classes), allow_pickle=allow_pickle)
        report = MarginReport.of(fitted, file, counts, plan, grid, None if model else seed)
        if out is not None:
            atomic.write_folder(out, report.files(), overwrite=overwrite, ours=FILES)
    if json:
        print_json({**report.to_dict(), "rows_read": file.rows_read, "folder": out and str(out)})
    else:
        saved = f"\n\nWrote {', '.join(FILES)} in {out}" if out else ""
        print(f"{file.summary()}\n\n{report}{saved}")


def _counts(given: list[str]) -> list[int]:
    parts = " ".join(given).replace(",", " ").split()
    if not all(part.isdecimal() and 0 < int(part[:9]) <= _MOST_ROUNDS for part in parts):
        raise InputError(
            f"--rounds is {','.join(given)!r}; give whole numbers from 1 to {_MOST_ROUNDS}, "
            "such as 5,100,1000"
        )
    return [int(part) for part in parts]

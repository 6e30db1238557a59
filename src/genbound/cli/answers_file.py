"""The files that `predict` must not replace."""

from collections.abc import Sequence
from pathlib import Path

from genbound.cli.answers import ENDS, FILE, PREDICTION, PROBABILITY, SET
from genbound.core.errors import InputError
from genbound.results.folder import load_certificate
from genbound.tables.formats import named_format, table_files
from genbound.tables.names import fold
from genbound.tables.writing import check_format, columns_in


def check_out(out: Path, folder: Path, data: Path, kept: Sequence[str], *, overwrite: bool) -> None:
    check_format(out)
    if not out.exists():
        return
    if not out.is_file():
        raise InputError(f"{out} is not a file; give --out a file name")
    if data.is_dir() and load_certificate(folder).origin.is_network:
        # Earlier predictions may lie among the pictures.
        read = [file for file in data.rglob("*") if named_format(file) is None]
    else:
        read = table_files(data)
    if any(file.exists() and out.samefile(file) for file in read):
        raise InputError(f"{out} is read as input; give --out another file")
    if not overwrite and out.stat().st_size and not _are_predictions(columns_in(out), kept):
        raise InputError(
            f"{out} exists and holds no earlier predictions, or other columns beside them; "
            "choose another file, or replace it with --overwrite"
        )


def _are_predictions(columns: list[str], kept: Sequence[str]) -> bool:
    """Only columns that are kept again, since a table with the truth may end in `prediction`."""
    if PREDICTION not in columns:
        return False
    at = columns.index(PREDICTION)
    before, after = columns[:at], [c for c in columns[at + 1 :] if not c.startswith(PROBABILITY)]
    is_kept = before == [FILE] or set(map(fold, before)) <= set(map(fold, kept))
    return is_kept and after in ([], [SET], list(ENDS))

"""Tables that arrive through a pipe. They are read more than once, so each is kept for the run."""

import shutil
import sys
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from typer import Context

from genbound.core.errors import InputError

PIPED = "piped table"
"""The name under which a certificate records one."""


def kept_if_piped(context: Context, given: Any) -> Any:
    """In place of `-` or a pipe's path, a private file that lasts until the command ends."""
    if isinstance(given, list | tuple):
        return [kept_if_piped(context, path) for path in given]
    if given is None or not (str(given) == "-" or Path(given).is_fifo()):
        return given
    is_standard = str(given) == "-"
    if is_standard and (sys.stdin is None or sys.stdin.isatty()):
        raise InputError("- stands for the standard input; pipe a table into the command")
    copy = Path(context.with_resource(TemporaryDirectory()), PIPED)
    with (
        nullcontext(sys.stdin.buffer) if is_standard else Path(given).open("rb") as pipe,
        copy.open("wb") as file,
    ):
        shutil.copyfileobj(pipe, file)
    if not copy.stat().st_size:
        raise InputError(f"nothing came through {given}; check the command that feeds it")
    return copy

"""A folder that holds a certificate and no model."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

from genbound.certificate.certificate import Certificate
from genbound.core.errors import InputError
from genbound.results.folder import CERTIFICATE_FILE, check_destination, save_files


def check_out(folder: Path | None, inputs: Iterable[Any], *, overwrite: bool) -> None:
    """Refuse, before the work, a folder in which saving would lose something."""
    if folder is None:
        return
    paths = [Path(path).resolve() for path in inputs if isinstance(path, str | PathLike)]
    if any(path.is_relative_to(folder.resolve()) for path in paths):
        raise InputError(f"{folder} holds an input of this run; choose another folder to save in")
    check_destination(folder, overwrite=overwrite)


def save_certificate(certificate: Certificate, folder: Path, *, overwrite: bool) -> None:
    content = f"{certificate.to_json()}\n".encode()
    save_files({CERTIFICATE_FILE: content}, folder, overwrite=overwrite)

"""The folder in which a result is kept: its files, and writing it whole."""

import json
import warnings
from pathlib import Path

from genbound.certificate.certificate import FORMAT_VERSION, Certificate
from genbound.certificate.reading import read_certificate
from genbound.core.budget import Budget
from genbound.core.errors import CheckFailed, InputError
from genbound.core.provenance import Provenance
from genbound.core.state import State, value_field
from genbound.report.content import Content
from genbound.report.diagnostics import Diagnostics, read_diagnostics
from genbound.store import archive, atomic

CERTIFICATE_FILE = "certificate.json"
MODEL_FILE = "model.zip"
WEIGHTS_FILE = "weights.safetensors"
RULES_FILE = "model.txt"
PAGE_FILE = "report.html"
DIAGNOSTICS_FILE = "report.json"
DEMO_TABLE_FILE = "demo-table.csv"

STATE_HASH = "model.zip sha256"
"""The one entry in the metadata of the weights, through which their hash covers the other file."""

RESULT_FILES = (
    *(CERTIFICATE_FILE, MODEL_FILE, WEIGHTS_FILE, RULES_FILE),
    *(PAGE_FILE, DIAGNOSTICS_FILE, DEMO_TABLE_FILE),
)


def check_destination(folder: Path | None, *, overwrite: bool) -> None:
    """Call this before long work too, so that a refusal does not come after it."""
    if folder is not None:
        atomic.check_folder_is_free(folder, overwrite=overwrite, ours=RESULT_FILES)


def save_files(files: dict[str, bytes], folder: Path | None, *, overwrite: bool) -> Path:
    """Write a result folder and return it. `None` asks for a new one in the working folder."""
    if folder is None:
        stem = Path("genbound-result")
        return atomic.write_new_folder(stem, _with_report(files, next(atomic.free_names(stem))))
    files = _with_report(files, folder)
    atomic.write_folder(folder, files, overwrite=overwrite, ours=RESULT_FILES)
    return folder


def text_file(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


def _with_report(files: dict[str, bytes], folder: Path) -> dict[str, bytes]:
    """The page is drawn from the very bytes that are saved, as `genbound report` would draw it."""
    try:
        from genbound.report.page import render_page

        files = {DIAGNOSTICS_FILE: Diagnostics().to_json(files[CERTIFICATE_FILE]), **files}
        page = render_page(_content(files[CERTIFICATE_FILE], files[DIAGNOSTICS_FILE], folder))
        return {**files, PAGE_FILE: text_file(page)}
    except Exception as error:  # no picture is worth a trained model
        warnings.warn(f"the result is saved without {PAGE_FILE}: {error!r}", stacklevel=3)
        return files


def load_report(folder: Path) -> Content:
    """What a folder's report says. Folders without diagnostics have a report too."""
    path = folder / DIAGNOSTICS_FILE
    saved = path.read_bytes() if path.exists() else None
    return _content((folder / CERTIFICATE_FILE).read_bytes(), saved, folder)


def _content(certificate_file: bytes, saved: bytes | None, folder: Path) -> Content:
    certificate, diagnostics = read_certificate(certificate_file), Diagnostics()
    if saved is not None:
        try:
            diagnostics = read_diagnostics(saved, certificate, certificate_file)
        except InputError as error:
            raise InputError(f"cannot use {folder / DIAGNOSTICS_FILE}: {error}") from error
    # Only the name, since a page that is sent on should not show its author's folders.
    name = folder.resolve().name
    return Content(certificate, diagnostics, name, archive.digest(certificate_file), saved is None)


def load_certificate(folder: Path) -> Certificate:
    """A folder's certificate, if its figures follow from its evidence."""
    if not (folder / CERTIFICATE_FILE).is_file():
        raise InputError(f"{folder} holds no {CERTIFICATE_FILE}; name a folder that genbound wrote")
    return read_certificate((folder / CERTIFICATE_FILE).read_bytes())


def is_for_network(certificate: Certificate) -> bool:
    """Whether its model is a network, of the user's or for images, saved as safetensors."""
    return "network" in certificate.data.reading or "images" in certificate.data.reading


def is_for_regressor(certificate: Certificate) -> bool:
    return "regression" in certificate.data.reading


def certified_content(path: Path, sha256: str) -> bytes:
    """The bytes of a model's file, if they are the ones that were certified."""
    if not path.is_file():
        raise CheckFailed(f"the certified model is gone: {path.parent} holds no {path.name}")
    content = path.read_bytes()
    if (found := archive.digest(content)) != sha256:
        raise CheckFailed(
            f"this is another model: the hash of {path.name} is {found[:12]}, "
            f"and the certificate covers {sha256[:12]}"
        )
    return content


def network_files(folder: Path, certificate: Certificate) -> tuple[bytes, State]:
    """A network's safetensors and the rest of its state, if they are the certified ones.

    The header is read here, so that an auditor can check the hashes without PyTorch.
    """
    weights = certified_content(folder / WEIGHTS_FILE, certificate.model.sha256)
    try:
        header = json.loads(weights[8 : 8 + int.from_bytes(weights[:8], "little")])
    except (ValueError, RecursionError):
        header = None
    state_hash = value_field(value_field(header, "__metadata__", dict), STATE_HASH, str)
    state = archive.unpack(certified_content(folder / MODEL_FILE, state_hash))
    check_settled(state, certificate)
    return weights, state


def check_same_data(certificate: Certificate, n_rows: int, sha256: str | None) -> None:
    if sha256 != certificate.data.sha256 or n_rows != certificate.rows.total:
        raise CheckFailed(
            f"this is other data: it has {n_rows:,} rows and the hash {sha256!s:.12}, "
            f"and the certified data has {certificate.rows.total:,} rows "
            f"and the hash {certificate.data.sha256!s:.12}"
        )


def settled(rows: Provenance, budget: Budget) -> State:
    """What was settled before training, which no replay could work out again.

    It is saved with the model, so that the model's hash covers it.
    """
    return {
        "format_version": FORMAT_VERSION,
        "rows": rows.to_dict(),
        "budget": budget.named_shares(),
    }


def check_settled(state: State, certificate: Certificate) -> None:
    if state.get("rows") != certificate.rows.to_dict():
        raise CheckFailed("the certificate names other rows than the model was trained with")
    if state.get("budget") != certificate.budget.named_shares():
        raise CheckFailed("the certificate divides delta otherwise than the training did")

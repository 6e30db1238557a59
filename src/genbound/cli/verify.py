"""`genbound verify`, `genbound sign` and `genbound report`."""

import os
import shlex
import sys
from getpass import getpass
from pathlib import Path

from genbound.cli.commands import Report, Sign, Verify
from genbound.cli.flags import Again, Notation
from genbound.cli.output import Shown, gate_lines, showing_progress
from genbound.core.errors import CheckFailed, InputError
from genbound.core.layout import headed
from genbound.report import to_html, to_markdown
from genbound.results.folder import PAGE_FILE, RESULT_FILES, RULES_FILE, SIGNATURE_FILE, text_file
from genbound.store.atomic import write_file
from genbound.verification import verifying

_PASSPHRASE = "GENBOUND_PASSPHRASE"
_OWN_PAGE = b'<meta name="generator" content="genbound'


def verify(given: Verify) -> Shown:
    try:
        checked = _verified(given, given.key)
    except CheckFailed as failure:
        return Shown("", {"verified": False, "reason": str(failure)}, str(failure))
    certificate, gate = checked.certificate, checked.gate
    if given.json:
        scope = {"checked": checked.checked, "not_checked": checked.not_checked}
        outcome = {"verified": True, "level": checked.level, "gate": gate and gate.to_dict()}
        return Shown("", outcome | scope | {"signature": checked.signature} | certificate.to_dict())
    shown, last = certificate.details(), ("Rows", "Locked", "Warning", "Assumes")
    details = [
        ("Claim", certificate.statement),
        *gate_lines(gate),
        *(line for line in shown if line[0] in ("Worst slice", "Worst class", "Scope")),
        *(("Checked", text) for text in checked.checked),
        *(("Not checked", text) for text in checked.not_checked),
        *(("Signer saw", text) for text in (checked.signature or {}).get("checked", ())),
        *(line for heading in last for line in shown if line[0] == heading),
    ]
    missed = "" if gate is None or gate.passed else f" Its target is not met: {gate.verdict}."
    return Shown(headed(f"Verified at the {checked.level} level.{missed}", details))


def _verified(given: Verify | Sign, key: Path | None = None) -> verifying.Verification:
    again = given.of(Again)
    again |= {"baseline": again.pop("baseline_model", None), "options": given.of(Notation)}
    return verifying.verify(given.folder, key=key, **again)


def sign(given: Sign) -> Shown:
    from genbound.results.opening import load_result
    from genbound.verification import signing

    folder, key = given.folder, given.key
    if (folder / SIGNATURE_FILE).exists() and not given.overwrite:
        raise InputError(f"{folder} is signed already; replace that signature with --overwrite")
    if key.resolve().is_relative_to(folder.resolve()):
        raise InputError(f"{key} would be sent on with the folder; move it out of {folder}")
    signer = signing.private_key(key, lambda: _passphrase(key))
    with showing_progress("Verifying"):
        checked = _verified(given)
    if (folder / RULES_FILE).exists():
        is_saved = not (origin := checked.certificate.origin).is_outside and not origin.is_network
        model = load_result(folder).model if is_saved and checked.model_checked else None
        if (rules := getattr(model, "rules", lambda: None)()) is None:
            raise InputError(f"this model has no rules to write out; move {RULES_FILE} away")
        write_file(folder / RULES_FILE, text_file(f"{rules}\n"))
    write_file(folder / PAGE_FILE, text_file(to_html(checked)))
    signed = signing.sign(folder, signer, checked.checked)
    details = [
        ("Claim", checked.certificate.statement),
        *gate_lines(checked.gate),
        ("Key", signed["key"]),
        ("Covers", ", ".join(signed["files"])),
        *(("Checked", text) for text in signed["checked"]),
        ("To check", shlex.join(["genbound", "verify", str(folder), "--key", f"{key}.pub"])),
    ]
    return Shown(headed(f"Signed {folder} at {signed['date']}.", details), signed)


def _passphrase(key: Path) -> str:
    if _PASSPHRASE in os.environ:
        return os.environ[_PASSPHRASE]
    if sys.stdin is None or not sys.stdin.isatty():
        raise InputError(f"{key} has a passphrase; sign in a terminal, or set {_PASSPHRASE}")
    try:
        return getpass(f"Passphrase for {key}: ")
    except EOFError:
        return ""


def report(given: Report) -> Shown:
    checked, out = verifying.verify(given.folder), given.out
    text = (to_markdown if given.markdown else to_html)(checked)
    shown = text.removesuffix("\n")
    if out is not None:
        _check_out(out, overwrite=given.overwrite)
    elif not given.markdown:
        out = given.folder / PAGE_FILE
    if out is not None:
        is_signed = out.resolve().with_name(SIGNATURE_FILE).exists()
        if is_signed and not (out.is_file() and out.read_bytes() == text_file(text)):
            raise InputError(
                f"writing {out} would break its folder's signature; give another --out"
            )
        write_file(out, text_file(text))
        shown = f"{checked.certificate.statement}\n\nThe report is in {out}"
    summary = {"markdown": text} if given.markdown else {}
    return Shown(shown, {**checked.certificate.to_dict(), "report": out and str(out), **summary})


def _check_out(out: Path, *, overwrite: bool) -> None:
    if out.is_dir():
        raise InputError(f"{out} is a folder; name a file, such as {out / PAGE_FILE}")
    if (name := out.resolve().name).lower() in set(RESULT_FILES) - {PAGE_FILE}:
        raise InputError(f"{name} is the name of a result's own file; choose another")
    if not out.exists():
        return
    if not out.is_file():
        raise InputError(f"{out} is no ordinary file; choose another")
    with out.open("rb") as file:
        if not overwrite and _OWN_PAGE not in file.read(200):
            raise InputError(f"{out} exists; choose another file, or replace it with --overwrite")

"""`genbound verify`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from genbound.cli import flags
from genbound.cli.output import print_json, showing_progress
from genbound.core.errors import CheckFailed
from genbound.core.layout import headed

_SAME_MODEL = ("Checked", "The model has the certified hash.")
_ARITHMETIC = [("Checked", "The bound follows from the evidence."), _SAME_MODEL]
_FINDINGS = {
    "arithmetic": _ARITHMETIC,
    "replay": [
        *_ARITHMETIC,
        ("Checked", "The data has the certified hash."),
        ("Checked", "Re-scoring the certifying rows gives the same evidence."),
    ],
}


@flags.reads_table
def verify(
    folder: flags.Folder,
    data: Annotated[
        Path | None,
        Option("--data", metavar="DATA", help="The certified table or images, to re-score."),
    ] = None,
    json: flags.Json = False,
    model: flags.Models = None,
    baseline_model: flags.BaselineModel = None,
    join: flags.Join = None,
    allow_pickle: flags.AllowPickle = False,
    *,
    reading: flags.Reading,
) -> None:
    """Check a certificate against its evidence, model and data."""
    try:
        with showing_progress("Verifying"):
            from genbound.report.proof import can_replay
            from genbound.verification import verifying

            again = {"model": model or None, "baseline": baseline_model, "join": join}
            checked = verifying.verify(
                folder, data, options=reading, **again, allow_pickle=allow_pickle
            )
    except CheckFailed as failure:
        if json:
            print_json({"verified": False, "reason": str(failure)})
        raise
    certificate = checked.certificate
    if json:
        print_json({"verified": True, "level": checked.level, **certificate.to_dict()})
        return
    findings = _FINDINGS[checked.level]
    if checked.level == "arithmetic":
        unchecked = "Whether the evidence is true."
        if can_replay(certificate):
            in_python = "call genbound.verify(folder, data) in Python"
            how = "add --data DATA" if certificate.data.file else in_python
            unchecked += f" To re-score the rows, {how}."
        findings = [*findings, ("Not checked", unchecked)]
    if not checked.model_checked:
        findings = [finding for finding in findings if finding != _SAME_MODEL]
        findings.append(("Not checked", "Which model it covers, as the folder holds none."))
    details = [
        ("Claim", certificate.statement),
        *findings,
        *(("Assumes", assumption) for assumption in certificate.assumptions),
    ]
    print(headed(f"Verified at the {checked.level} level.", details))

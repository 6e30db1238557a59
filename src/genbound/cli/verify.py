"""`genbound verify`."""

from pathlib import Path
from typing import Annotated

from genbound.cli import flags
from genbound.cli.output import gate_lines, print_json, showing_progress
from genbound.core.errors import CheckFailed
from genbound.core.layout import headed


@flags.reads_table
def verify(
    folder: flags.Folder,
    data: Annotated[
        Path | None,
        flags.takes_table("The certified table or images, to re-score.", metavar="DATA"),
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
            from genbound.verification import verifying

            again = {"model": model or None, "baseline": baseline_model, "join": join}
            checked = verifying.verify(
                folder, data, options=reading, **again, allow_pickle=allow_pickle
            )
    except CheckFailed as failure:
        if json:
            print_json({"verified": False, "reason": str(failure)})
        raise
    certificate, gate = checked.certificate, checked.gate
    if json:
        scope = {"checked": checked.checked, "not_checked": checked.not_checked}
        outcome = {"verified": True, "level": checked.level, "gate": gate and gate.to_dict()}
        print_json({**outcome, **scope, **certificate.to_dict()})
        return
    shown = certificate.details()
    details = [
        ("Claim", certificate.statement),
        *gate_lines(gate),
        *(("Checked", text) for text in checked.checked),
        *(("Not checked", text) for text in checked.not_checked),
        *(
            line
            for heading in ("Rows", "Warning", "Assumes")
            for line in shown
            if line[0] == heading
        ),
    ]
    missed = "" if gate is None or gate.passed else f" Its target is not met: {gate.verdict}."
    print(headed(f"Verified at the {checked.level} level.{missed}", details))

"""What commands show: progress on standard error, the result on standard output."""

import shlex
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from genbound.cli.flags import PIPED, Saves, flag_for
from genbound.core.layout import headed
from genbound.core.progress import listening

if TYPE_CHECKING:
    from genbound.certificate.certificate import Certificate
    from genbound.certificate.gate import Gate

_SECONDS_BETWEEN_LINES = 60
_FIRST = ("Worst slice", "Worst class", "Scope", "Warning")


class Shown(NamedTuple):
    """What a command hands back."""

    text: str
    fields: dict[str, Any] | None = None
    """Printed in place of the text, under --json."""
    failure: str | None = None
    """A check that did not hold. The run fails only once the rest is printed."""


@contextmanager
def showing_progress(first_stage: str) -> Iterator[None]:
    """Show a progress bar while the block runs. In a log, a long run gets a line now and then."""
    last = time.monotonic()

    def log(stage: str, done: int, total: int) -> None:
        nonlocal last
        if time.monotonic() - last >= _SECONDS_BETWEEN_LINES:
            last = time.monotonic()
            print(f"{stage}: {done / max(total, 1):.0%}", file=sys.stderr, flush=True)

    if not sys.stderr.isatty():
        with listening(log):
            yield
        return
    from rich import progress
    from rich.console import Console

    with progress.Progress(
        progress.SpinnerColumn(),
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task(first_stage, total=None)

        def show(stage: str, done: int, total: int) -> None:
            # Just short of the end, since a finished task stops its spinner and clock.
            bar.update(task, description=stage, completed=done, total=total + 1e-9)

        with listening(show):
            yield


def certified(
    given: Saves,
    certificate: "Certificate",
    read: tuple[str, str],
    rows_read: int,
    check: str,
    more: str = "",
) -> Shown:
    """`read` is a heading and a line about the data, and `check` the command that replays it."""
    from genbound.certificate.gate import gate_of

    gate = gate_of(certificate)
    failure = None if gate is None or gate.passed else gate.message
    if given.json:
        run = {"rows_read": rows_read, "gate": gate and gate.to_dict()}
        return Shown(
            "", certificate.to_dict() | run | {"folder": given.out and str(given.out)}, failure
        )
    details = certificate.details()
    details.insert([heading for heading, _ in details].index("Rows"), read)
    return Shown(result_text(certificate, details, gate, given.out, check) + more, None, failure)


def result_text(
    certificate: "Certificate",
    details: list[tuple[str, str]],
    gate: "Gate | None",
    folder: Path | None,
    check: str,
) -> str:
    """As in the report: the claim, the verdict and any bad news, what to do next, and the rest."""
    from genbound.results.folder import PAGE_FILE

    lines = gate_lines(gate) + [line for line in details if line[0] in _FIRST]
    for part in () if gate is None else gate.parts or (gate,):
        about = f"for {part.requirement}, " * bool(part.requirement)
        lines += [("Next", about + part.advice)] * bool(part.advice)
    lines += [line for line in details if line[0] not in _FIRST]
    if folder is not None:
        page = [("Report", str(folder / PAGE_FILE))] * (folder / PAGE_FILE).is_file()
        lines += [("Saved in", str(folder)), *page, ("To check", check)]
    return headed(certificate.statement, lines)


def gate_lines(gate: "Gate | None") -> list[tuple[str, str]]:
    return [
        ("Verdict" if one is gate else "Requirement", f"{word}: {one.finding}")
        for one in (() if gate is None else (gate, *gate.parts))
        for word in ["passed" if one.passed else one.verdict]
    ]


def verify_command(
    folder: Path | None, data: Path, allow_pickle: bool = False, **again: Sequence[Path | None]
) -> str:
    """The command that replays a result. `again` has the paths that each flag names."""
    words = ["genbound", "verify", str(folder)]
    for name, paths in {"data": [data], **again}.items():
        for path in filter(None, paths):
            words += [flag_for(name), "-" if path.name == PIPED else str(path)]
    return shlex.join(words + ["--allow-pickle"] * allow_pickle)


def fingerprint(found: str) -> Shown:
    text = f"Give the auditor this fingerprint, then run again with the --seed you get:\n{found}"
    return Shown(text, {"fingerprint": found})

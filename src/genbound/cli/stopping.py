"""Ending a command when it is told to stop, or when its output has nowhere to go."""

import io
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from genbound.store.signals import handling_stops

_BY_SIGNAL = 128  # a shell adds the signal's number to this
_CLOSED_PIPE = _BY_SIGNAL + 13


class _Stopped(BaseException):
    """Unlike `KeyboardInterrupt`, which some libraries take as a cue to end training early."""


class _Messages(io.FileIO):
    """A message that nobody can read changes no outcome."""

    def write(self, content: Any) -> int:
        with suppress(OSError):
            return super().write(content)
        return len(content)


def mend_streams() -> None:
    """A closed stream becomes the null device, and standard error never fails."""
    # Otherwise the next file opened would take a closed stream's number, and its output.
    while (null := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(null, True)
    os.close(null)
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, "w", errors="backslashreplace"))  # noqa: SIM115
    if (given := sys.__stderr__) and given is sys.stderr and not given.isatty():
        raw = _Messages(given.fileno(), "w", closefd=False)
        sys.stderr = io.TextIOWrapper(raw, given.encoding, given.errors, write_through=True)


@contextmanager
def stopping_in_one_line() -> Iterator[None]:
    received: list[int] = []

    def stop(number: int, _frame: object) -> None:
        received.append(number)
        raise _Stopped

    try:
        with handling_stops(stop):
            yield
    except BaseException as raised:  # compiled code can turn the stop into another error
        if not received:
            raise
        outcome = getattr(raised, "__notes__", ["no file was left half written"])[-1]
        with suppress(OSError):  # after a hang-up there is no terminal
            print(f"Stopped by {signal.Signals(received[0]).name}; {outcome}", file=sys.stderr)
        sys.exit(_BY_SIGNAL + received[0])


@contextmanager
def delivering_output() -> Iterator[None]:
    """A reader that has left, as `head` does, must not look like a check that failed."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        yield
    except SystemExit as leaving:
        if isinstance(leaving.__context__, BrokenPipeError):  # Typer makes that exit code 1
            sys.exit(_CLOSED_PIPE)
        raise
    finally:
        _flush()


def _flush() -> None:
    try:
        print(end="", flush=True)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # else exit tries again
        if isinstance(error, BrokenPipeError):
            sys.exit(_CLOSED_PIPE)
        raise OSError(error.errno, error.strerror, "the standard output") from error

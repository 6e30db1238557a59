"""The commands, and the exit codes: 0 done, 1 a check did not hold, 2 bad input."""

import json
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from inspect import Parameter, Signature
from pkgutil import resolve_name
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperCommand

from genbound import __version__
from genbound.cli import commands
from genbound.cli.flags import Flags
from genbound.cli.output import showing_progress
from genbound.cli.stopping import delivering_output, mend_streams, stopping_in_one_line
from genbound.core.errors import CheckFailed, InputError

_READING, _STARTING = "Reading {table.name}", "Starting (the first run compiles the learners)"
COMMANDS: dict[type[Flags], tuple[str, str | None]] = {
    commands.Demo: ("demo", None),
    commands.Fit: ("fit", _READING),
    commands.Predict: ("predict", None),
    commands.Export: ("export", "Exporting {folder.name}"),
    commands.Sample: ("sample", _READING),
    commands.Certify: ("certify", _READING),
    commands.Transfer: ("certify", _READING),
    commands.Sign: ("verify", None),
    commands.Verify: ("verify", "Verifying"),
    commands.Monitor: ("monitor", _READING),
    commands.Report: ("verify", "Checking the folder"),
    commands.Bound: ("bound", None),
    commands.Plan: ("plan", None),
    commands.Explain: ("studies", _READING),
    commands.Reproduce: ("reproduce", _STARTING),
    commands.Margins: ("studies", _READING),
    commands.Experts: ("studies", _READING),
}
"""The module that does each one's work, and the first words of a progress bar around all of it."""


def _runner(command: type[Flags], module: str, stage: str | None) -> Callable[..., None]:
    """A function with the command's name, help and flags, for Typer to read."""

    def run(**values: Any) -> None:
        given = command(**values)
        with showing_progress(stage.format(**values)) if stage else nullcontext():
            text, fields, failure = resolve_name(f"genbound.cli.{module}:{run.__name__}")(given)
        if values.get("json") and fields is not None:
            text = json.dumps(fields, indent=2, allow_nan=False)
        print(text, end="\n" * bool(text), flush=True)
        if failure is not None:
            raise CheckFailed(failure)

    context = Parameter("context", Parameter.KEYWORD_ONLY, annotation=typer.Context)
    run.__name__, run.__doc__ = command.__name__.lower(), command.__doc__
    vars(run)["__signature__"] = Signature(parameters := [context, *command.parameters()])
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Typer would keep the last of two values, and a gate could pass on the laxer one."""
        if (path := self.make_parser(ctx).parse_args(args=list(args))[0].get("plan")) is not None:
            args = [*self._flags_in(path), *args]
        given = Counter(self.make_parser(ctx).parse_args(args=list(args))[2])
        for option, times in given.items():
            if times > 1 and not (option.multiple or getattr(option, "is_flag", False)):
                raise InputError(f"{option.opts[0]} is given {times} times; keep one")
        return super().parse_args(ctx, args)

    def _flags_in(self, path: str) -> list[str]:
        """`plan` forecasts for a plan that says more than it needs."""
        from genbound.certificate.plan_file import read_plan_file

        options, words = {flag: one for one in self.params for flag in one.opts}, []
        for key, value in read_plan_file(path).items():
            if self.name == "plan" and (f"--{key}" not in options or key == "target"):
                continue
            if (option := options.get(f"--{key}")) is None:
                raise InputError(f"the plan has {key}, which {self.name} does not take")
            values = value if isinstance(value, list) else [value]
            if getattr(option, "is_flag", False):
                words += [f"--{key}"] * value
            elif key in ("grade-range", "classes"):
                words.append(f"--{key}={','.join(map(str, values))}")
            else:
                words += [f"--{key}={one}" for one in values]
        return words


app = typer.Typer(
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command, where in COMMANDS.items():
    app.command(cls=_Command)(_runner(command, *where))


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"genbound {__version__}")
        raise typer.Exit


@app.callback()
def _genbound(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """How wrong can a classifier be on new data, provably?

    Exit codes: 0 done, 1 a check did not hold, 2 bad input. As in a shell, 130 follows Ctrl-C, 143
    a request to terminate, and 141 a closed pipe. Errors and progress go to standard error.
    """


def main(arguments: Sequence[str] | None = None) -> None:
    mend_streams()
    try:
        with stopping_in_one_line(), delivering_output():
            app(arguments, prog_name="genbound")
    except CheckFailed as failure:
        _stop(1, f"Check failed: {failure}")
    except InputError as error:
        _stop(2, f"Error: {error}")
    except OSError as error:
        _stop(2, f"Error: cannot use {error.filename or 'a file'}: {error.strerror or error}")
    except MemoryError:
        _stop(2, "Error: the memory ran out; use fewer rows or columns, or a larger machine")


def _stop(code: int, message: str) -> NoReturn:
    print(" ".join(message.splitlines()), file=sys.stderr)
    sys.exit(code)

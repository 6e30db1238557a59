"""The two ways in which a command can end without its result, and the checks of settings."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from numbers import Integral, Real
from typing import Any

_LOG_PREFIX = re.compile(r"^(\[[\d:]+\] )?\S+\.(cc|cpp|h):\d+: ")


class InputError(ValueError):
    """Bad input. The message is one line that names the cause and the remedy."""


class IsQuantity(InputError):
    """The truth was read as classes, and holds measurements."""


class CheckFailed(Exception):
    """A check ran and did not hold. The message says which."""


class _WrongType(InputError, TypeError):
    pass


def input_error(message: str, cause: Exception) -> InputError:
    """It is a `TypeError` too if its cause was one, as scikit-learn's conventions ask."""
    return (_WrongType if isinstance(cause, TypeError) else InputError)(message)


def first_line(error: BaseException) -> str:
    """A library's message, without the place in its C++ source."""
    lines = str(error).strip().splitlines()
    return _LOG_PREFIX.sub("", lines[0])[:200].rstrip(":. ") if lines else type(error).__name__


@contextmanager
def refusing(problem: str, remedy: str, *kinds: type[Exception]) -> Iterator[None]:
    """In this block, a library's failure of these kinds is bad input."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except kinds as error:
        raise input_error(f"{problem} ({first_line(error)}); {remedy}", error) from error


def require(module: str, purpose: str, package: str | None = None) -> Any:
    """The module, or the command that installs it."""
    try:
        return import_module(module)
    except ModuleNotFoundError:
        raise InputError(
            f"{purpose} needs {module}; install it with: pip install {package or module}"
        ) from None


def check_setting(name: str, value: Any, holds: object, allowed: str) -> None:
    if not holds:
        raise InputError(f"{name} is {value!r}, but must be {allowed}")


def check_count(name: str, value: Any, least: int = 1, most: float = math.inf) -> int:
    is_whole = isinstance(value, Integral) and not isinstance(value, bool)
    span = f", {least} or more" if most == math.inf else f" from {least} to {most:,}"
    check_setting(name, value, is_whole and least <= value <= most, f"a whole number{span}")
    return int(value)


def check_finite(name: str, value: Any) -> float:
    check_setting(name, value, isinstance(value, Real) and math.isfinite(value), "a finite number")
    return float(value)


def check_positive(name: str, value: Any, below: float = math.inf) -> float:
    allowed = "above 0" if below == math.inf else f"strictly between 0 and {below:g}"
    check_setting(name, value, 0 < check_finite(name, value) < below, allowed)
    return float(value)

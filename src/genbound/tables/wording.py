"""Pieces of one-line messages."""

import shlex
from collections.abc import Sequence

SHOWN = 5


def quoted(text: str) -> str:
    """A user's text, shortened and with control characters escaped."""
    return repr(str(text) if len(text) <= 60 else text[:57] + "...")


def listed(items: Sequence[str], total: int | None = None) -> str:
    """The first few of `items`, and how many of the `total` are not shown."""
    hidden = (len(items) if total is None else total) - SHOWN
    return ", ".join(items[:SHOWN]) + (f" and {hidden:,} more" if hidden > 0 else "")


def listed_texts(texts: Sequence[str]) -> str:
    return listed([quoted(text) for text in texts[:SHOWN]], len(texts))


def listed_lines(lines: Sequence[int]) -> str:
    numbers = listed([str(line) for line in lines[:SHOWN]], len(lines))
    return f"line {numbers}" if len(lines) == 1 else f"lines {numbers}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def drop_flag(column: str) -> str:
    return f"--drop {shlex.quote(column) if column.isprintable() else quoted(column)}"

"""What a search for dependent rows reports."""

from dataclasses import dataclass
from typing import Literal

FEWEST_ROWS = 60
"""Below this nothing can be told, so nothing is reported."""


@dataclass(frozen=True)
class Dependence:
    """A cautious reading of a table. It is evidence, and proves nothing."""

    kind: Literal["groups", "copies", "runs", "time"]
    evidence: str
    """One clause for the terminal, without cell values."""
    column: str | None = None
    """The column that names the groups, or the time."""
    run_length: int | None = None
    time: str | None = None
    """For groups that start at many times: a column along which they also drift."""
    finer: tuple[str, ...] = ()
    """Where the time is a year, the columns of its month and day."""

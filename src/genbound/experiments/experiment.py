"""What an experiment declares beforehand, and what it hands back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from genbound.experiments.figures import Panel

ERRORS = ("test_error", "training_error")
FITTED = 0.005
"""A network with no more training error has fitted its rows."""

Verdict = tuple[bool | None, str]
"""Whether a criterion is met (None if it does not apply), and the figures."""


@dataclass(frozen=True)
class Outcome:
    method: str
    numbers: pd.DataFrame
    """Everything measured: one observation a row."""
    summary: pd.DataFrame
    """A few rows, for the screen."""
    verdicts: list[Verdict]
    panels: list[Panel]


@dataclass(frozen=True)
class Experiment:
    name: str
    finding: str
    criteria: tuple[str, ...]
    """The finding has appeared if all of these that apply are met."""
    run: Callable[..., Outcome]
    """Takes the data. Its other arguments set its size, and have defaults."""
    most_rows: int = 0
    """Of each table in its list. An experiment with none takes one `ImageSet`, and needs torch."""
    most_tables: int = 1
    originals: tuple[str, ...] = ()
    """The names on OpenML of the published data, if any."""
    shipped: tuple[str, ...] = ("breast cancer", "digits", "diabetes")
    """What stands in for them, from scikit-learn."""


def declared(name: str, finding: str, *criteria: str, **data: Any) -> Callable[..., Experiment]:
    """A decorator for `run`, whose verdicts are in the order of these criteria."""
    return lambda run: Experiment(name, finding, criteria, run, **data)


def above(first: float, second: float, form: str = ".2f") -> Verdict:
    return first > second, against(first, second, form)


def against(first: float, second: float, form: str) -> str:
    return f"{first:{form}} against {second:{form}}"


def all_fitted(networks: pd.DataFrame) -> Verdict:
    return networks.training_error.max() <= FITTED, f"at most {networks.training_error.max():.2%}"

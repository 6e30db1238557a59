"""Columns exactly as their file holds them, for a model that reads them in its own way."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import pandas as pd


@dataclass
class Written:
    parsed: pd.DataFrame
    """As genbound reads them. A column of doubtful notation stays text."""
    doubts: dict[str, str]
    """For each column that cannot safely be read as numbers, why."""
    untyped: set[str]
    """The columns whose file knows only text, as CSV does."""
    is_spaced: bool
    """Whether a space after each separator was taken off."""
    _read: Callable[[], pd.DataFrame]

    @cached_property
    def held(self) -> pd.DataFrame:
        return self._read()

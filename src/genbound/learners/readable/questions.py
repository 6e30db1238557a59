"""The yes-or-no questions that readable models ask about one cell, and their wording."""

import json
import math
from collections.abc import Sequence
from enum import IntEnum
from typing import Annotated, Any, NamedTuple

import numpy as np

from genbound.core.arrays import Array, Floats, Longs, Mask
from genbound.core.saved import Saved, State, below, between

_SECONDS_A_DAY = 86_400
_LAST_DAY = 1e12  # later ones overflow a count of seconds


class Kind(IntEnum):
    AT_MOST, AT_MOST_OR_MISSING, EQUAL, MISSING = range(4)


class Question(NamedTuple):
    column: int
    kind: int
    value: float
    """A threshold, a category's code, or 0 where the question is whether the cell is missing."""

    def answers(self, cells: Floats) -> Mask:
        if self.kind == Kind.AT_MOST:
            return cells <= self.value
        if self.kind == Kind.AT_MOST_OR_MISSING:
            return ~(cells > self.value)
        return cells == self.value if self.kind == Kind.EQUAL else np.isnan(cells)


class SavedQuestions(Saved, frozen=True):
    column: Annotated[Longs, "n_questions", below("n_features")]
    kind: Annotated[Longs, "n_questions", between(min(Kind), max(Kind))]
    value: Annotated[Floats, "n_questions"]

    @classmethod
    def write(cls, questions: Sequence[Question]) -> State:
        column, kind, value = np.array(questions, np.float64).reshape(-1, 3).T
        return cls(column.astype(np.int64), kind.astype(np.int64), value.copy()).to_state()

    @classmethod
    def read(cls, state: State, /, **known: Any) -> list[Question]:
        saved = cls.from_state(state, **known)
        return list(map(Question, saved.column.tolist(), saved.kind.tolist(), saved.value.tolist()))


class Wording(NamedTuple):
    """The names of a table's columns, classes and categories, and which columns hold dates."""

    columns: Sequence[str]
    classes: Sequence[object] | Array
    categories: Sequence[Sequence[str]]
    dates: Sequence[bool]

    def label(self, position: int) -> str:
        return _in_quotes(self.classes[position])

    def question(self, question: Question) -> str:
        column, kind, value = question
        name = self.columns[column]
        name = name if name.isprintable() else _in_quotes(name)
        categories = self.categories[column]
        if kind == Kind.MISSING:
            return f"{name} is missing" + (" or a new category" if categories else "")
        if kind == Kind.EQUAL:
            known = value in range(len(categories))
            return f"{name} is {_in_quotes(categories[int(value)]) if known else repr(value)}"
        if self.dates and self.dates[column] and abs(value) < _LAST_DAY:
            moment = np.datetime64(math.floor(value * _SECONDS_A_DAY + 1e-3), "s")
            limit = str(moment).removesuffix("T00:00:00").replace("T", " ")
        else:
            limit = repr(value + 0.0).removesuffix(".0")
        return f"{name} <= {limit}" + (" or is missing" if kind == Kind.AT_MOST_OR_MISSING else "")


def _in_quotes(text: object) -> str:
    return json.dumps(str(text), ensure_ascii=False)

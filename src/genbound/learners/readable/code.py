"""The length in bits of a readable model.

A length is −log₂ of a probability, and the probabilities of all models add up to at most 1. That
is Kraft's inequality, which is all that Occam's bound needs of a prefix-free code. Everything
here depends on the fixing rows alone.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from genbound.core.arrays import Floats, Labels
from genbound.learners.readable.questions import Kind, Question
from genbound.learners.readable.thresholds import ThresholdCode, count_chance
from genbound.learners.self_certifying import BoundRows

_MOST_FIXING_ROWS = 2000
_MOST_RANKED_CLASSES = 32
_URN_SIZES = np.array([2.0, 16.0, 256.0])
_TYPICAL_COUNT = 6.0
_NEW_CATEGORY = 1 / 64


def bits_of(chance: float) -> float:
    return -math.log2(chance) if chance > 0 else math.inf


def count_bits(count: int) -> float:
    """For the number of questions in a model."""
    return bits_of(float(count_chance(count, _TYPICAL_COUNT)))


def mixture_bits(log_chances: Floats) -> float:
    """The length under an equal mixture of codes, from the natural logs of their probabilities."""
    return math.log2(len(log_chances)) - float(np.logaddexp.reduce(log_chances)) / math.log(2)


class ColumnCode:
    """The probability of each question about one column."""

    def __init__(self, cells: Floats, categorical: bool) -> None:
        present = cells[~np.isnan(cells)]
        gappy = len(present) < len(cells)
        self.thresholds = None if categorical else ThresholdCode(present)
        self._levels = set(present.tolist()) if categorical else set()
        self.kind_chances = np.zeros(4)
        if categorical:
            self.kind_chances[Kind.MISSING] = 1 / (len(self._levels) + 2) if gappy else 1 / 64
            self.kind_chances[Kind.EQUAL] = 1 - self.kind_chances[Kind.MISSING]
        else:
            shares = (0.45, 0.45, 0.1) if gappy else (31 / 32, 3 / 128, 1 / 128)
            self.kind_chances[[Kind.AT_MOST, Kind.AT_MOST_OR_MISSING, Kind.MISSING]] = shares

    def chance(self, kind: int, value: float) -> float:
        if kind == Kind.MISSING:
            of_value = float(value == 0)
        elif self.thresholds is not None:
            of_value = self.thresholds.chances(np.array([value]))[0]
        elif value in self._levels:
            of_value = (1 - _NEW_CATEGORY) / len(self._levels)
        else:
            whole = value >= 0 and value == int(value)
            of_value = _NEW_CATEGORY * float(count_chance(value, _TYPICAL_COUNT)) if whole else 0.0
        return float(self.kind_chances[kind] * of_value)


class Code:
    """The parts of the code that trees and stumps share: columns, questions and classes."""

    def __init__(self, rows: BoundRows) -> None:
        self._X, y = rows.fixing_X[:_MOST_FIXING_ROWS], rows.fixing_y[:_MOST_FIXING_ROWS]
        self._categorical = rows.categorical
        self._columns: dict[int, ColumnCode] = {}
        self._known: dict[Question, float] = {}
        self.shape, self.n_classes = rows.shape, rows.n_classes
        shares = np.bincount(y, minlength=rows.n_classes) / len(y)
        self.class_chances = (shares + 1 / rows.n_classes) / 2
        by_rank = 1 / (2 + np.argsort(np.argsort(-_promise(self._X, y), kind="stable")))
        self.column_chances = (by_rank / by_rank.sum() + 1 / len(by_rank)) / 2

    def column(self, column: int) -> ColumnCode:
        if column not in self._columns:
            self._columns[column] = ColumnCode(self._X[:, column], self._categorical[column])
        return self._columns[column]

    def questions_bits(self, questions: Sequence[Question]) -> float:
        """For a list of known length. Its order makes no difference."""
        for question in questions:
            if question not in self._known:
                self._known[question] = bits_of(self.column(question.column).chance(*question[1:]))
        uses = self._uses([question.column for question in questions])
        return mixture_bits(self._urn_logs(uses)) + sum(map(self._known.__getitem__, questions))

    def next_column_bits(self, columns: Sequence[int]) -> Floats:
        """What each column would add to the length of a list that holds `columns`."""
        uses = self._uses(columns)
        logs = self._urn_logs(uses)
        weights = np.exp(logs - np.logaddexp.reduce(logs)) / (_URN_SIZES + len(columns))
        return -np.log2(uses * weights.sum() + self.column_chances * (weights * _URN_SIZES).sum())

    def _uses(self, columns: Sequence[int]) -> NDArray[np.intp]:
        return np.bincount(np.array(columns, np.intp), minlength=len(self.column_chances))

    def _urn_logs(self, uses: NDArray[np.intp]) -> Floats:
        """Columns are drawn from Pólya's urn, in which each use makes the next one cheaper."""
        start = _URN_SIZES[:, None] * self.column_chances[uses > 0]
        drawn = (gammaln(start + uses[uses > 0]) - gammaln(start)).sum(axis=1)
        return drawn - gammaln(_URN_SIZES + uses.sum()) + gammaln(_URN_SIZES)


def _promise(X: Floats, y: Labels) -> Floats:
    """The purity of each column's best cut. Counts are whole, so that ties fall alike anywhere."""
    if len(y) < 2:
        return np.zeros(X.shape[1])
    order = np.argsort(X, axis=0, kind="stable")
    ordered = np.nan_to_num(np.take_along_axis(X, order, axis=0), nan=np.inf)
    left, right = np.zeros((2, len(y) - 1, X.shape[1]), np.int64)
    sizes = np.bincount(y)
    for label in np.argsort(-sizes, kind="stable")[:_MOST_RANKED_CLASSES]:
        below = np.cumsum((y == label)[order[:-1]], axis=0)
        left += below**2
        right += (sizes[label] - below) ** 2
    before = np.arange(1, len(y))[:, None]
    purity = left / before + right / (len(y) - before)
    return np.where(ordered[:-1] < ordered[1:], purity, 0.0).max(axis=0)

"""The questions worth trying on the training rows, and those rows in a form that is quick to count.

The menu depends on the training rows, which is allowed: the code prices every question, on the
menu or not.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from genbound import bounds
from genbound.core.arrays import Floats, Ints, Mask, Rows
from genbound.learners.readable.code import Code, ColumnCode
from genbound.learners.readable.models import Readable, Scorecard, Tree
from genbound.learners.readable.questions import Kind, Question
from genbound.learners.self_certifying import BoundRows, SelfCertifying

_MOST_ROWS = 200_000
_MOST_CELLS = 10_000_000
_MOST_COLUMNS = 2000
_FEWEST_CUTS, _MOST_CUTS = 24, 1000
_ROWS_PER_CUT = 80
_MOST_BINS = 40_000
_GAP_BIN = 1  # after an empty bin, from which running totals start
_FIRST_BIN = 2
_WORK = {"low": 0.15, "normal": 1.0, "high": 4.0}


class Bins(NamedTuple):
    """Rows as lists of bins, numbered across all columns, without each column's commonest bin.

    Question q is answered yes by the bins after `before[q]`, up to and including `last[q]`.
    """

    row_start: Ints
    entries: Ints
    column_start: Ints
    commonest: Ints
    before: Ints
    last: Ints


class Menu:
    def __init__(self, rows: BoundRows, delta: float) -> None:
        self.code = code = Code(rows)
        self._delta = delta
        columns = np.sort(np.argsort(-code.column_chances, kind="stable")[:_MOST_COLUMNS])
        self._n = min(len(rows.y), _MOST_ROWS, _MOST_CELLS // len(columns))
        known = rows.known(self._n)
        self.y = rows.y[known]
        most = min(len(known) // _ROWS_PER_CUT, _MOST_CUTS, _MOST_BINS // len(columns))
        self._bin_of = np.empty((len(columns), len(known)), np.int32)
        starts, commonest, offers = [0], [], []
        for place, column in enumerate(columns):
            cells = rows.X[known, column]
            bins, offer = _offer(code.column(column), cells, max(most, _FEWEST_CUTS))
            sizes = np.bincount(bins, minlength=_FIRST_BIN + 1)
            self._bin_of[place] = bins + starts[-1]
            offer[:, -2:] += starts[-1]
            offers.append(offer)
            commonest.append(starts[-1] + sizes.argmax())
            starts.append(starts[-1] + len(sizes))
        self._place = np.repeat(np.arange(len(columns)), [len(offer) for offer in offers])
        self._kind, self._value, chances, before, last = np.concatenate(offers).T
        self.column = columns[self._place]
        self.bits = -np.log2(chances)
        """Of each question, once its column is known."""
        listed = np.not_equal(self._bin_of.T, commonest)
        row_start = np.append(0, np.cumsum(listed.sum(axis=1)))
        parts = (row_start, self._bin_of.T[listed], starts, commonest, before, last)
        self.bins = Bins._make(np.array(part, np.int32) for part in parts)
        self.n_bins = starts[-1]
        self.entries_per_row = len(self.bins.entries) / max(len(known), 1)

    def __len__(self) -> int:
        return len(self.column)

    def question(self, item: int) -> Question:
        return Question(int(self.column[item]), int(self._kind[item]), float(self._value[item]))

    def answers(self, item: int, rows: Rows | slice) -> Mask:
        bins = self._bin_of[self._place[item]][rows]
        return (bins > self.bins.before[item]) & (bins <= self.bins.last[item])

    def next_bits(self, items: list[int]) -> Floats:
        """What each question would add to the length of a model that asks `items`."""
        return self.bits + self.code.next_column_bits(self.column[items].tolist())[self.column]

    def judge(self, model: Tree | Scorecard, errors: int) -> tuple[float, float]:
        """The bound of a model with these errors on the menu's rows, and its `errors_per_bit`."""
        errors += self._n - len(self.y)
        bound = float(bounds.occam(errors, self._n, self._delta, bits=model.bits(self.code)))
        return bound, self.errors_per_bit((errors + 0.5) / (self._n + 1), min(bound, 0.999))

    def errors_per_bit(self, observed: float, bound: float) -> float:
        """How many errors cost the bound as much as one more bit, near such a model."""
        odds_ratio = bound / (1 - bound) * (1 - observed) / observed
        return math.log(2) / math.log(max(odds_ratio, 1.01))


def _offer(code: ColumnCode, cells: Floats, most: int) -> tuple[NDArray[np.intp], Floats]:
    """Each cell's bin, and for each question its kind, value, probability and range of bins."""
    missing = np.isnan(cells)
    values = np.unique(cells[~missing])
    gappy = bool(missing.any())
    offers = [_table(Kind.MISSING, 0, code.chance(Kind.MISSING, 0), 0, _GAP_BIN)] if gappy else []
    if code.thresholds is None:
        edges = values
        own = _FIRST_BIN + np.arange(len(values))
        chances = np.array([code.chance(Kind.EQUAL, value) for value in values])
        offers.append(_table(Kind.EQUAL, values, chances, own - 1, own))
    else:
        edges, chances = code.thresholds.cheapest(values, most)
        last = _FIRST_BIN + np.arange(len(edges))
        for kind, before in [(Kind.AT_MOST, _GAP_BIN), (Kind.AT_MOST_OR_MISSING, 0)][: 1 + gappy]:
            offers.append(_table(kind, edges, chances * code.kind_chances[kind], before, last))
    offer = np.concatenate(offers)
    bins = np.where(missing, _GAP_BIN, _FIRST_BIN + np.searchsorted(edges, cells))
    return bins, offer[offer[:, 2] > 0]


def _table(*columns: Any) -> Floats:
    return np.column_stack(np.broadcast_arrays(*columns))


class ReadableLearner(SelfCertifying):
    """Searches the menu for the model with the least Occam bound."""

    _theorems = ("occam",)
    _search: Any

    def _train(self, rows: BoundRows, delta: float) -> Readable:
        rng = np.random.default_rng(self.random_state)
        return self._search(Menu(rows, delta), _WORK[self.effort], rng).run()

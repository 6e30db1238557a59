"""Boosted stumps from a finite class fixed beforehand, to which every family of bounds applies."""

import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning

from genbound import bounds
from genbound.core.arrays import Floats, Labels, Longs, row_chunks
from genbound.core.saved import Known, between, require
from genbound.learners.design import Design
from genbound.learners.few_rows import blank_if_few
from genbound.learners.self_certifying import BoundRows, Findings, Model, SelfCertifying
from genbound.learners.tuned_boosters import BOOSTERS
from genbound.learners.vote_evidence import VOTE_EVIDENCE, VoteOnRows, training_bound
from genbound.trees.forest import LEAF, Forest

_THRESHOLDS = 32
_WEIGHT_BITS = 8
_CELLS_PER_CHUNK = 1 << 20
_FEWEST_ROWS_PER_CHUNK = 256  # or a wide table would spend its time in loops over the columns


class Grid(Model, frozen=True):
    """The thresholds that the fixing rows give each column of the design."""

    design: Design
    thresholds_per_column: Annotated[Longs, "design.width", between(1, _THRESHOLDS)]
    thresholds: Annotated[Floats, "n_thresholds"]

    @cached_property
    def _grid(self) -> list[Floats]:
        return np.split(self.thresholds, self.thresholds_per_column.cumsum()[:-1])

    def ranks(self, X: Floats) -> NDArray[np.uint8]:
        """For each cell, how many of its column's thresholds lie below it."""
        ranks = np.empty((len(X), self.design.width), np.uint8)
        for rows in self._chunks(X):
            for column, cells in enumerate(self.design.transform(X[rows]).T):
                ranks[rows, column] = np.searchsorted(self._grid[column], cells)
        return ranks

    def _chunks(self, X: Floats) -> Iterator[slice]:
        step = _CELLS_PER_CHUNK // max(self.design.width, self.n_classes)
        return row_chunks(len(X), max(step, _FEWEST_ROWS_PER_CHUNK))


class StumpVote(Grid, frozen=True):
    """A stump compares a column with a threshold of the grid, and votes on each side.

    The weights are whole numbers, so the vote has a short description and its ties are exact.
    They go to the first class.
    """

    booster: str
    rounds: int
    delta: float
    stumps: Annotated[Longs, "n_stumps 4"]
    """Each is a column, a rank, the class at or below it and the class above it."""
    weights: Annotated[Longs, "n_stumps", between(1, 2**_WEIGHT_BITS)]

    def predict(self, X: Floats) -> Labels:
        return np.concatenate([self.votes(X[rows]).argmax(axis=1) for rows in self._chunks(X)])

    def evidence(self, rows: BoundRows) -> Findings:
        n = len(rows.y)
        errors, right = 0, np.empty(n, np.int64)
        for chunk in self._chunks(rows.X):
            scores, y = self.votes(rows.X[chunk]), rows.y[chunk]
            errors += int(np.count_nonzero(scores.argmax(axis=1) != y))
            right[chunk] = np.where(y >= 0, scores[np.arange(len(y)), y], 0)  # 0 if unknown
        total = self.weights.sum()
        wrong, log_size = (total - right) / total, math.log(self._class_size())
        vote = VoteOnRows(wrong, self.weights / total, log_size, self.n_classes)
        found: Findings = {
            "vc-agnostic": {"risk": errors / n, "n": n, "log_growth": self._log_growth(n)},
            "vc-relative": {"risk": errors / n, "n": n, "log_growth_2n": self._log_growth(2 * n)},
        }
        if errors == 0:
            found["vc-realizable"] = {"n": n, "log_growth_2n": self._log_growth(2 * n)}
        found["occam"] = {"errors": errors, "n": n, "bits": self._bits()}
        return found | {name: measure(vote, self.delta) for name, measure in VOTE_EVIDENCE.items()}

    def describe(self) -> str:
        return (
            f"{self.rounds} rounds of {self.booster}: a vote of {len(self.stumps)} "
            f"from {self._class_size():,} possible stumps"
        )

    def _check(self, known: Known) -> None:
        counted = self.thresholds_per_column.sum()
        require(len(self.thresholds) == counted, "thresholds", "does not match the columns")
        require(1 <= known.n_stumps <= self.rounds, "stumps", "does not match the rounds")
        limits = (self.design.width, _THRESHOLDS + 1, self.n_classes, self.n_classes)
        exist = (self.stumps >= 0) & (self.stumps < limits)
        require(exist, "stumps", "names a column, threshold or class that the model lacks")

    def votes(self, X: Floats) -> Longs:
        cells, scores = self.design.transform(X), np.zeros((self.n_classes, len(X)), np.int64)
        ranks = {at: np.searchsorted(self._grid[at], cells[:, at]) for at in {*self.stumps[:, 0]}}
        for (column, rank, below, above), weight in zip(self.stumps, self.weights, strict=True):
            is_above = ranks[column] > rank
            scores[above] += weight * is_above
            scores[below] += weight * ~is_above
        return scores.T

    def _class_size(self) -> int:
        """The constant voters, and each threshold with each ordered pair of classes."""
        return self.n_classes + len(self.thresholds) * self.n_classes * (self.n_classes - 1)

    def _log_growth(self, n_points: int) -> float:
        # With the stumps chosen, a label follows from the signs of the score differences, and
        # each of those is a halfspace in the weights.
        comparisons = n_points * max(1, math.comb(self.n_classes, 2))
        choices = math.log(self._class_size())
        return float(bounds.log_growth_votes(comparisons, choices, self.rounds))

    def _bits(self) -> float:
        """The number of stumps, then which set of them, then their weights."""
        count = len(self.stumps)
        sets = self.rounds * math.comb(self._class_size(), count)
        return math.log2(sets) * (1 + 1e-12) + _WEIGHT_BITS * count


@dataclass(eq=False, repr=False)
class GridVote(SelfCertifying):
    n_estimators: int = 100
    booster: str = "adaboost"

    _model_type = StumpVote
    _rounds = training_bound_ = None
    _theorems = ("vc-agnostic", "vc-relative", "vc-realizable", "occam", *VOTE_EVIDENCE)

    def _train(self, rows: BoundRows, delta: float) -> StumpVote:
        fixing = blank_if_few(rows.fixing_X)
        design = Design.fit(fixing, rows.categorical)
        positions = np.linspace(0, len(fixing) - 1, _THRESHOLDS).astype(np.int64)
        # One outlier could be every column's last value, and so be read off the cuts.
        quantiles = np.sort(design.transform(fixing), axis=0)[positions.clip(1, len(fixing) - 2)]
        cuts = [np.unique(column) for column in quantiles.T]
        grid = (*rows.shape, design, np.array(list(map(len, cuts))), np.concatenate(cuts))
        votes = {(0, 0, 0, 0): 1.0}
        self.training_bound_ = self._rounds = None
        if rows.n_classes > 1:
            X, y = rows.with_fixing(rows.known())
            ranks = Grid(*grid).ranks(X)
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", ConvergenceWarning)  # any vote has its bounds
                self._rounds = booster = BOOSTERS[self.booster](self.n_estimators).fit(ranks, y)
            if rows.n_classes == 2 and self.booster == "adaboost":
                steps, margins = booster.estimator_weights_ / 2, booster.margins(ranks, y)
                self.training_bound_ = training_bound(margins, steps.sum(), len(steps))
            votes = _merged_stumps(booster._forest) or votes
        stumps, weights = np.array(list(votes)), np.array(list(votes.values()))
        weights = np.ceil(weights / weights.max() * 2**_WEIGHT_BITS).astype(np.int64)
        return StumpVote(*grid, self.booster, self.n_estimators, delta, stumps, weights)

    def staged_predict(self, X: Floats) -> Iterator[Labels]:
        """After each round, before the weights are rounded. A saved model keeps no rounds."""
        if self._rounds is not None:
            yield from self._rounds.staged_predict(self.model_.ranks(X))


def _merged_stumps(forest: Forest) -> dict[tuple[int, int, int, int], float]:
    """The total weight of each distinct stump."""
    votes: dict[tuple[int, int, int, int], float] = {}
    for root, weight in zip(forest.tree_start[:-1], forest.largest_votes(), strict=True):
        if weight > 0:
            is_split = forest.feature[root] != LEAF
            leaves = root + is_split * (forest.left[root] + np.arange(2))
            below, above = forest.vote_class[forest.vote_start[leaves]].tolist()
            where = (forest.feature[root], forest.threshold[root]) if below != above else (0, 0)
            stump = (int(where[0]), int(where[1]), below, above)
            votes[stump] = votes.get(stump, 0.0) + weight
    return votes

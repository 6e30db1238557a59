"""A vote of committees of randomised trees, certified on the rows outside their bags."""

import math
from dataclasses import dataclass
from itertools import chain
from typing import Annotated

import numpy as np

from genbound.core.arrays import Floats, Labels, Longs, Mask
from genbound.core.saved import Known, between, require
from genbound.learners.few_rows import blank_scarce_classes
from genbound.learners.self_certifying import BoundRows, Findings, GaveUp, SelfCertifying
from genbound.learners.votes.bagged import QUORUM, BaggedErrors, pac_bayes_theorems
from genbound.learners.votes.voters import TreeVote, grow_tree, rare_classes_allowed, top_classes
from genbound.trees.forest import Forest, Tree
from genbound.trees.threads import Team

# Saved models are replayed with these bags, so they must never change.
N_VOTERS = 5
# Every pair of voters, in an order that keeps the bags' sizes within one row of each other.
_PAIRS = ((0, 1), (2, 3), (4, 0), (1, 2), (3, 4), (0, 2), (4, 1), (3, 0), (2, 4), (1, 3))
_LEFT_OUT_BY = np.array([np.isin(range(N_VOTERS), pair) for pair in _PAIRS])

_TREES_PER_COMMITTEE = {"low": 16, "normal": 128, "high": 384}
_FEWEST_TREES = 12
_LEAST_MARKUP = 1.25  # of the bound on one voter's error; three voters alike give 1.5
# For each tree that the effort asks for; a larger table gets fewer trees.
_ROWS_PER_TREE = 4_000
_CELLS_PER_TREE = 200_000
# For any one tree. Its node arrays hold a count for every class.
_MOST_ROWS = 60_000
_MOST_CELLS = 3_000_000
_MOST_LEAVES = 4_096
_MOST_LEAF_COUNTS = 5_000_000


def outside_bags(n_rows: int) -> Mask:
    """By voter and shuffled row. Two voters leave out each row, so any three train on all."""
    return _LEFT_OUT_BY[np.arange(n_rows) % len(_LEFT_OUT_BY)].T


def _theorems(n_classes: int) -> tuple[str, ...]:
    return (QUORUM, *pac_bayes_theorems(n_classes))


class Committees(TreeVote, frozen=True):
    """Only the voters that have weight keep their trees."""

    weights: Annotated[Floats, str(N_VOTERS), between(0, math.inf)]

    def predict(self, X: Floats) -> Labels:
        """The class with the most weight. A tie goes to the earliest voter."""
        ballots, weights = self._ballots(X), self._seated
        support = [((ballots == ballot) * weights[:, None]).sum(axis=0) for ballot in ballots]
        return ballots[np.argmax(support, axis=0), np.arange(len(X))]

    def votes(self, X: Floats) -> Floats:
        named = self._ballots(X)[:, :, None] == np.arange(self.n_classes)
        return np.tensordot(self._seated, named, axes=1)

    def errors(self, rows: BoundRows) -> BaggedErrors:
        outside = outside_bags(len(rows.y))
        wrong = np.ones_like(outside)
        for seat, voter in enumerate(np.flatnonzero(self.weights)):
            scored = outside[voter]
            wrong[voter, scored] = self._ballot(seat, rows.X[scored]) != rows.y[scored]
        return BaggedErrors.count(wrong, outside)

    def evidence(self, rows: BoundRows) -> Findings:
        return self.errors(rows).evidence(self.weights, _theorems(rows.n_classes))

    def describe(self) -> str:
        kind = "an equal" if np.ptp(self._seated) == 0 else "a weighted"
        voters, size = len(self._seated), self.trees.n_trees // len(self._seated)
        return f"{kind} vote of {voters} committees, each of {size} randomised trees"

    @property
    def _seated(self) -> Floats:
        return self.weights[self.weights > 0]

    def _ballot(self, seat: int, X: Floats) -> Labels:
        """The class that one of the voters with weight names for each row."""
        size = self.trees.n_trees // len(self._seated)
        return top_classes(self.trees, X, range(seat * size, (seat + 1) * size), self.n_classes)

    def _ballots(self, X: Floats) -> Labels:
        return np.array([self._ballot(seat, X) for seat in range(len(self._seated))])

    def _check(self, known: Known) -> None:
        super()._check(known)
        require(abs(self.weights.sum() - 1) < 1e-12, "weights", "does not share out a total of 1")
        divides = self.trees.n_trees % len(self._seated) == 0
        require(divides, "trees", "does not divide into the committees")


@dataclass(eq=False, repr=False)
class OutOfBagForest(SelfCertifying):
    """Five voters, each a committee of trees grown on one bag and the fixing rows.

    A vote's bound is a multiple of its voters' error, so a few strong voters prove far more than
    many single trees.
    """

    n_trees: int | None = None
    keep_rows: bool = False
    _model_type = Committees
    _may_give_up = True

    def theorems(self, n_classes: int) -> tuple[str, ...]:
        return _theorems(n_classes)

    def _train(self, rows: BoundRows, delta: float) -> Committees:
        size = self.n_trees or self._committee_size(rows)
        seeds = np.random.RandomState(self.random_state).randint(2**31, size=(N_VOTERS, size))
        committees: list[list[Tree]] = []
        for outside, own_seeds in zip(outside_bags(len(rows.y)), seeds, strict=True):
            committees.append(self._grow_committee(rows, ~outside, own_seeds))
            if len(committees) == 1 and self._rival < 1 and outside.any():
                trees = Forest.of(committees[0])
                said = top_classes(trees, rows.X[outside], range(size), rows.n_classes)
                if np.mean(said != rows.y[outside]) * _LEAST_MARKUP > self._rival:
                    raise GaveUp  # any smaller forest would have been chosen by its own test rows

        def seat(weights: Floats) -> Committees:
            trees = [tree for voter in np.flatnonzero(weights) for tree in committees[voter]]
            return Committees(*rows.shape, Forest.of(trees), weights)

        errors = seat(np.full(N_VOTERS, 1 / N_VOTERS)).errors(rows)
        return seat(errors.best_weights(_theorems(rows.n_classes), delta))

    def _committee_size(self, rows: BoundRows) -> int:
        n_rows = min(len(rows.fixing_y) + 3 * len(rows.y) // N_VOTERS, _rows_per_tree(rows))
        cells = n_rows * max(rows.shape)
        load = max(1.0, n_rows / _ROWS_PER_TREE, cells / _CELLS_PER_TREE)
        return max(_FEWEST_TREES, int(_TREES_PER_COMMITTEE[self.effort] / load))

    @rare_classes_allowed()
    def _grow_committee(self, rows: BoundRows, bag: Mask, seeds: Longs) -> list[Tree]:
        known = rows.known()
        X, y = rows.with_fixing(known[bag[known]])
        if not self.keep_rows:  # or the leaves of a scarce class would close in on its rows
            X = blank_scarce_classes(X, y, rows.categorical)
        parts = -(-len(y) // _rows_per_tree(rows))
        most_leaves = max(2, min(_MOST_LEAVES, _MOST_LEAF_COUNTS // rows.n_classes))
        leaves = most_leaves if most_leaves < len(y) // parts else None

        def grow(number: int) -> Tree:
            part = slice(number // 2 % parts, None, parts)
            return grow_tree(X[part], y[part], number, int(seeds[number]), leaves)

        with Team.for_jobs(None if X.size > 20_000 else 1) as team:
            # In runs, so that each thread gets both kinds of tree.
            runs = np.array_split(np.arange(len(seeds)), team.size)
            return list(chain(*team.map(lambda run: list(map(grow, run)), runs)))


def _rows_per_tree(rows: BoundRows) -> int:
    return max(100, min(_MOST_ROWS, _MOST_CELLS // rows.X.shape[1]))

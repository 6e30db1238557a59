"""The compiled steps of a round with the exponential cost.

In every variant a row's weight is proportional to exp(mean score − its own class's score).
They differ only in the votes, which are on the scale of log odds.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from genbound.core.arrays import Array, Floats, Longs
from genbound.trees.binning import Binned
from genbound.trees.compiled import helper, kernel
from genbound.trees.forest import LEAF, NODE, VOTE
from genbound.trees.grower import LIGHTEST, RESCALE, UNITS, Grower
from genbound.trees.partition import Room, plan_level, split_level
from genbound.trees.search import Search, search_level
from genbound.trees.workspace import NO_SLOT, TIE, Batch, Growth, Rows

LARGEST_VOTE = 100.0  # keeps every product of weights finite at any learning rate
USEFUL, PERFECT, USELESS = 0, 1, 2

# A discrete vote is sized so that, after reweighing, its voter's error would be this target.
CHANCE = 0  # AdaBoost: that of a guess
WORST_ROW = 1  # arc-gv: the largest share of the votes so far that any row has against it
WORST_VOTER = 2  # AdaBoost*: the largest error so far, plus some slack

# What a fit remembers, by position in its ledger.
LAST_ERROR, LAST_VOTE, LARGEST_ERROR, ALL_VOTES, MOST_AGAINST, LEDGER_SIZE = range(6)

RUN = np.dtype([("start", np.int64), ("end", np.int64), ("exponent", np.float64)])


class Steps(NamedTuple):
    """How each round sizes its vote."""

    smoothing: float
    real: bool = False
    learning_rate: float = 1.0
    target: int = CHANCE
    slack: float = 0.0
    max_vote: float = LARGEST_VOTE


class Books(NamedTuple):
    """What a fit keeps from round to round, besides the grower's arrays."""

    ledger: Floats
    against: Floats  # per row, the votes that it has against it; empty unless arc-gv needs them
    exact_units: Floats  # the rows' units before rounding
    runs: Array  # of rows with one leaf and class, in the last tree
    per_class: Floats  # scratch
    votes: Array  # of the last tree, or batch of trees
    nodes: Array  # of that batch
    errors: Floats

    @classmethod
    def of(cls, grower: Grower, steps: Steps, at_once: int) -> Self:
        units, n_classes, leaves = grower.exact_units, len(grower.rows.scale), grower.most_leaves
        ledger, against = np.zeros(LEDGER_SIZE), np.zeros(len(units) * (steps.target == WORST_ROW))
        runs = np.empty(min(len(units), n_classes * leaves), RUN)
        trees = np.zeros(len(runs) * (at_once + 1), VOTE), np.zeros(2 * leaves * at_once, NODE)
        return cls(
            ledger, against, units, runs, np.empty((2, n_classes)), *trees, np.empty(at_once)
        )


@kernel
def many_rounds(
    grower: tuple[Search, Binned, Rows, Longs, Room, int, int], steps: Steps, books: Books, n: int
) -> tuple[int, int, int, int]:
    """Up to `n` rounds, without the trips to Python that would dominate a small one.

    Stops before a round that is not ordinary. Counts the trees, nodes, votes and last changes.
    """
    search, table, rows, slots, room, depth, n_changes = grower
    zero: Any = np.int64(0)  # literals would compile the kernels below a second time
    one, n_trees, n_kept, n_votes = zero + 1, 0, 0, 0
    batch, growth, votes = search.batch, search.growth, books.votes
    while n_trees < n and n_changes != RESCALE:
        root, first, n_nodes, n_jobs = growth.jobs[0], zero, one, one
        root.node = root.start = root.slot = 0
        root.end, root.parent_slot, root.wanted = n_changes, NO_SLOT, 1
        for level in range(depth):
            search_level(search, n_jobs, zero, len(search.blocks.codes))
            parents = first, n_nodes
            first, n_nodes = n_nodes, split_level(table, rows, growth, n_jobs, n_nodes, zero)[0]
            if level + 1 < depth:
                n_jobs, _ = plan_level(rows, batch, growth, slots, parents, room)
                if n_jobs == 0:
                    break
        verdict, n_cast, n_runs = cast_votes(rows, growth, n_nodes, steps, books, votes[n_votes:])
        if verdict != USEFUL:
            return n_trees, n_kept, n_votes, 0
        for node in range(n_nodes):
            books.nodes[n_kept + node] = growth.nodes[node]
        books.errors[n_trees] = books.ledger[LAST_ERROR]
        n_trees, n_kept, n_votes = n_trees + 1, n_kept + n_nodes, n_votes + n_cast
        n_changes = reweigh(rows, growth.totals[0], books, n_runs, batch)
    return n_trees, n_kept, n_votes, n_changes


@kernel
def cast_votes(
    rows: Rows, growth: Growth, n_nodes: int, steps: Steps, books: Books, votes: Array
) -> tuple[int, int, int]:
    """Fill in the leaves' votes, and the log of the factor for each run of one leaf and class."""
    smoothing, real, learning_rate = steps[:3]
    n_classes, scale, ledger, runs = len(rows.scale), rows.scale, books.ledger, books.runs
    right = wrong = 0.0
    for leaf in range(n_nodes):
        node, totals = growth.nodes[leaf], growth.totals[leaf]
        if node.feature == LEAF:
            winner = 0
            for label in range(n_classes):
                if totals[label] * scale[label] > totals[winner] * scale[winner] * (1 + TIE):
                    winner = label
            node.n_votes = winner  # parked until the votes are cast
            for label in range(n_classes):
                right += totals[label] * scale[label] * (label == winner)
                wrong += totals[label] * scale[label] * (label != winner)

    verdict = size_vote(right, wrong, n_classes, steps, ledger)
    alpha = ledger[LAST_VOTE]
    n_votes = n_runs = 0
    for leaf in range(n_nodes):
        node, totals = growth.nodes[leaf], growth.totals[leaf]
        if node.feature != LEAF:
            continue
        lightest = 1.0
        for label in range(n_classes):
            lightest = min(lightest, totals[label] * scale[label])
        winner, first_vote, first_run, cast = node.n_votes, n_votes, n_runs, 0.0
        start, order = growth.spans[leaf, 0], rows.order[: growth.spans[leaf, 1]]
        while start < len(order):
            label = rows.labels[order[start]]
            weight = alpha * (label == winner)
            if real and verdict == USEFUL:
                odds = (totals[label] * scale[label] + smoothing) / (lightest + smoothing)
                weight = min(learning_rate * math.log(odds), LARGEST_VOTE)
            if weight > 0:
                votes[n_votes].label, votes[n_votes].weight = label, weight
                n_votes += 1
                cast += weight
            run = runs[n_runs]
            n_runs += 1
            run.start, run.exponent = start, -weight
            run.end = start = _end_of_class(rows.labels, order, start)
        for index in range(first_run, n_runs):
            runs[index].exponent += cast / n_classes
        node.n_votes = n_votes - first_vote
    return verdict, n_votes, n_runs


@kernel
def size_vote(right: float, wrong: float, n_classes: int, steps: Steps, ledger: Floats) -> int:
    """Judge a voter that is right and wrong on these weights, and enter its error and vote."""
    smoothing, real, learning_rate, target, slack, most = steps
    ledger[LAST_ERROR] = wrong / (right + wrong)
    ledger[LARGEST_ERROR] = max(ledger[LARGEST_ERROR], ledger[LAST_ERROR])
    allowance = chance = n_classes - 1.0  # the odds of the target
    if target == WORST_VOTER:
        aim = ledger[LARGEST_ERROR] + slack
        allowance = min(chance, aim / max(1 - aim, LIGHTEST))
    elif target == WORST_ROW and ledger[ALL_VOTES] > 0:
        aim = ledger[MOST_AGAINST] / ledger[ALL_VOTES]
        allowance = aim / max(1 - aim, LIGHTEST)

    # Smoothing lets real AdaBoost go on past a perfect tree, unless that is all there is to find.
    perfect = wrong == 0 and not (real and ledger[LARGEST_ERROR] > 0)
    useless = not perfect and right * min(allowance, chance) <= wrong * (1 + TIE)
    odds = 1 + 1 / smoothing if perfect else right * allowance / wrong
    most = LARGEST_VOTE if perfect else min(most, LARGEST_VOTE)
    ledger[LAST_VOTE] = 0.0 if useless else min(learning_rate * math.log(odds), most)
    return PERFECT if perfect else USELESS if useless else USEFUL


@helper
def _count_against(order: Array, runs: Array, ledger: Floats, against: Floats) -> None:
    """Add the last discrete vote to the rows that it got wrong: those that gain weight."""
    vote, most = ledger[LAST_VOTE], ledger[MOST_AGAINST]
    for run in runs:
        if run.exponent > 0:
            for row in order[run.start : run.end]:
                against[row] += vote
                most = max(most, against[row])
    ledger[ALL_VOTES] += vote
    ledger[MOST_AGAINST] = most


@helper
def _end_of_class(labels: Array, order: Array, start: int) -> int:
    """Where the run of rows with the class of `order[start]` ends."""
    label, end = labels[order[start]], len(order)
    while end - start > 1:
        middle = (start + end) >> 1
        if labels[order[middle]] == label:
            start = middle
        else:
            end = middle
    return end


@kernel
def reweigh(rows: Rows, totals: Floats, books: Books, n_runs: int, batch: Batch) -> int:
    """Apply the runs' factors, and batch the changes in units. Returns their number or RESCALE.

    The factor of a class's longest run goes into the class's scale, so those rows stay untouched.
    """
    runs, exact_units = books.runs[:n_runs], books.exact_units
    if len(books.against):
        _count_against(rows.order, runs, books.ledger, books.against)
    longest, shared = books.per_class[0], books.per_class[1]
    for label in range(len(totals)):
        longest[label] = 0
    for run in runs:
        label = rows.labels[rows.order[run.start]]
        if run.end - run.start > longest[label]:
            longest[label], shared[label] = run.end - run.start, run.exponent

    n_changes = 0
    for run in runs:
        label = rows.labels[rows.order[run.start]]
        if run.exponent == shared[label]:
            continue
        factor, gain = math.exp(run.exponent - shared[label]), 0.0
        for row in rows.order[run.start : run.end]:
            exact = max(exact_units[row] * factor, LIGHTEST)
            units = np.ceil(exact)
            change = units - rows.units[row]
            exact_units[row], rows.units[row] = exact, units
            at = np.uint64(n_changes)
            batch.rows[at], batch.labels[at], batch.amounts[at] = row, label, change
            n_changes += 1
            gain += change
        totals[label] += gain
        if totals[label] > 16 * UNITS:  # no longer exact, even if a later run shrinks
            totals[label] = np.inf

    weight, in_range = 0.0, True
    for label in range(len(totals)):
        rows.scale[label] *= math.exp(shared[label])
        weight += rows.scale[label] * totals[label]
        in_range &= UNITS / 16 <= totals[label] <= 16 * UNITS
    if not in_range:
        return RESCALE
    for label in range(len(totals)):
        rows.scale[label] = max(rows.scale[label] / weight, LIGHTEST / UNITS)
    return n_changes

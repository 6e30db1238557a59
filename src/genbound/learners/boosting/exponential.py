"""The fast loop, for the exponential cost on our own trees: grow, vote, reweigh the few rows."""

from typing import NamedTuple

import numpy as np

from genbound.core.arrays import Floats
from genbound.core.progress import report_progress
from genbound.learners.boosting import rounds
from genbound.learners.boosting.rounds import Books, Rule, cast_votes, reweigh, stump_rounds
from genbound.learners.boosting.voters import Problem, rescale, start_from
from genbound.trees.forest import NODE, VOTE, Forest, Tree
from genbound.trees.grower import Grower

_STUMPS_AT_ONCE = 100


class Steps(NamedTuple):
    """How each round sizes its vote."""

    cost: str = "exponential"
    real: bool = False
    learning_rate: float = 1.0
    target: int = rounds.CHANCE
    slack: float = 0.0

    def rule(self, rounds_done: int, problem: Problem) -> Rule:
        smoothing = 1 / problem.size
        return self.real, rounds_done, self.learning_rate, smoothing, self.target, self.slack


def boost(
    grower: Grower, problem: Problem, steps: Steps, n_rounds: int, most_leaves: int
) -> tuple[Forest, Floats]:
    """The trees, and the weighted error of each."""
    rows, n_rows = grower.rows, len(problem.labels)
    exact_units = start_from(grower, problem.weights)
    most_runs = min(n_rows, problem.n_classes * most_leaves)
    at_once = _STUMPS_AT_ONCE if grower.grows_small_stumps else 0
    votes, stumps = np.zeros(most_runs * (at_once + 1), VOTE), np.zeros(3 * at_once, NODE)
    ledger = np.zeros(rounds.LEDGER_SIZE)
    against = np.zeros(n_rows * (steps.target == rounds.WORST_ROW))
    runs, stump_errors = np.empty(most_runs, rounds.RUN), np.empty(at_once)
    books = Books(ledger, against, exact_units, runs, np.empty((2, problem.n_classes)))
    parts: list[Tree] = []  # each is one tree, or several stumps end to end
    sizes: list[int] = []
    errors: list[float] = []

    def accept(n_changes: int) -> None:
        if n_changes == rounds.RESCALE:
            rescale(grower, exact_units)
        else:
            grower.amend(n_changes)

    while len(sizes) < n_rounds:
        report_progress("boosting", len(sizes), n_rounds)
        if at_once and sizes:
            rule, room = steps.rule(len(sizes), problem), stumps[: 3 * (n_rounds - len(sizes) - 1)]
            n_stumps, n_votes, n_changes = stump_rounds(
                *grower.kernel_arguments(), rule, books, room, votes, stump_errors
            )
            parts.append(Tree(stumps[: 3 * n_stumps].copy(), np.empty(0), votes[:n_votes].copy()))
            sizes += [3] * n_stumps
            errors += stump_errors[:n_stumps].tolist()
            accept(n_changes)

        grower.grow()
        rule, growth = steps.rule(len(sizes), problem), grower.growth
        verdict, n_votes, n_runs = cast_votes(rows, growth, grower.n_nodes, rule, books, votes)
        if verdict == rounds.PERFECT:
            parts, sizes, errors = [], [], []
        if verdict != rounds.USELESS or not sizes:
            parts.append(Tree(*grower.structure(), np.frombuffer(votes[:n_votes].tobytes(), VOTE)))
            sizes.append(grower.n_nodes)
            errors.append(ledger[rounds.LAST_ERROR])
        if verdict != rounds.USEFUL:
            break
        accept(reweigh(rows, growth.totals[0], books, n_runs, grower.batch))
    report_progress("boosting", n_rounds, n_rounds)
    forest = Forest.of(parts)._replace(tree_start=np.cumsum([0, *sizes], dtype=np.int64))
    return forest, np.array(errors)

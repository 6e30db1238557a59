"""The two loops of boosting, which size their votes alike.

`boost` is the fast one, for the exponential cost on our own trees: grow, vote, reweigh few rows.

`descend` takes any weak learner, and any cost of a row's lead. A row's lead is the votes for its
class, minus the votes against it over K − 1. With two classes that is the log odds of its own.
Each round weighs the rows by the slope of the cost at their lead.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import brentq

from genbound.core.arrays import Floats, Mask
from genbound.core.progress import report_progress
from genbound.learners.boosting import rounds
from genbound.learners.boosting.rounds import LARGEST_VOTE, PERFECT, USEFUL, USELESS, Steps
from genbound.trees.forest import VOTE, Forest, Tree
from genbound.trees.grower import LIGHTEST, Grower
from genbound.trees.workspace import TIE

WeakLearner = Callable[[Floats], tuple[Any, Mask]]
"""From the rows' weights to a voter and the rows that it gets wrong."""
Votes = list[tuple[Any, float, float]]
"""The outcome of boosting: each voter, its weight, and its error in its own round."""

COSTS = ("exponential", "logistic", "hinge")
_TREES_AT_ONCE = 100
_ROUNDS_WORTH_A_LOOP = 150  # which takes seconds to compile


class Problem(NamedTuple):
    """The training rows that have weight, and the classes among them."""

    weights: Floats
    n_classes: int
    n_rounds: int

    @property
    def size(self) -> float:
        """The number of rows, where a whole-number weight counts as repeats."""
        return max(float(self.weights.sum()), len(self.weights))


def boost(grower: Grower, problem: Problem, steps: Steps) -> tuple[Forest, Floats]:
    """The trees, and the weighted error of each."""
    grower.weigh(problem.weights)
    rows, n_rounds = grower.rows, problem.n_rounds
    at_once = _TREES_AT_ONCE * (grower.grows_small_trees and n_rounds >= _ROUNDS_WORTH_A_LOOP)
    books = rounds.Books.of(grower, steps, at_once)
    trees: list[Tree] = []
    errors: list[float] = []
    while len(errors) < n_rounds:
        report_progress("boosting", len(errors), n_rounds)
        if at_once and errors:
            most = min(at_once, n_rounds - len(errors) - 1)
            made = rounds.many_rounds(grower.resume(), steps, books, most)
            n_trees, n_nodes, n_votes, n_changes = made
            nodes, votes = books.nodes[:n_nodes].copy(), books.votes[:n_votes].copy()
            trees.append(Tree(nodes, np.empty(0), votes))
            errors += books.errors[:n_trees].tolist()
            grower.amend(n_changes)

        grower.grow()
        growth, n_nodes, votes = grower.growth, grower.n_nodes, books.votes
        verdict, n_votes, n_runs = rounds.cast_votes(rows, growth, n_nodes, steps, books, votes)
        if verdict == PERFECT:
            trees, errors = [], []
        if verdict != USELESS or not errors:
            trees.append(grower.tree(np.frombuffer(votes[:n_votes].tobytes(), VOTE)))
            errors.append(books.ledger[rounds.LAST_ERROR])
        if verdict != USEFUL:
            break
        grower.amend(rounds.reweigh(rows, growth.totals[0], books, n_runs, grower.batch))
    return Forest.of(trees), np.array(errors)


def descend(learn: WeakLearner, problem: Problem, steps: Steps, cost: str) -> Votes:
    rivals, prior = problem.n_classes - 1, problem.weights / problem.weights.max()
    ledger, against = np.zeros(rounds.LEDGER_SIZE), np.zeros(len(prior))
    kept: Votes = []
    for done in range(problem.n_rounds):
        report_progress("boosting", done, problem.n_rounds)
        corner = 2 / math.sqrt(done + 1)
        leads = ledger[rounds.ALL_VOTES] - against * (1 + 1 / rivals)
        if cost == "exponential":
            weights = np.maximum(prior * np.exp(against - against.max()), LIGHTEST)
        elif cost == "logistic":
            floor, rises = _logistic_terms(leads)
            weights = np.maximum(prior / (floor + rises), LIGHTEST)
        elif leads.min() < 1 - TIE:
            weights = prior * _hinge_slope(leads, corner)
        else:
            break
        voter, wrong = learn(weights)
        verdict = rounds.size_vote(weights @ ~wrong, weights @ wrong, rivals + 1, steps, ledger)
        if verdict == PERFECT and wrong.any():  # only on the rows that the hinge still weighs
            verdict = USEFUL
        if verdict == USELESS and kept and (cost == "hinge" or steps.target == rounds.WORST_ROW):
            continue  # a sharper corner, or a weak learner's next draw, may do better
        vote = ledger[rounds.LAST_VOTE]
        if verdict == PERFECT:
            kept.clear()
        elif verdict == USEFUL and cost == "logistic":
            vote = steps.learning_rate * _logistic_step(prior, leads, wrong, rivals)
        elif verdict == USEFUL and cost == "hinge":
            vote = steps.learning_rate * _hinge_step(prior, leads, wrong, corner)
        vote = min(vote, LARGEST_VOTE)
        if verdict != USELESS or not kept:
            kept.append((voter, vote, ledger[rounds.LAST_ERROR]))
        if verdict != USEFUL:
            break
        against += vote * wrong
        ledger[rounds.ALL_VOTES] += vote
        ledger[rounds.MOST_AGAINST] = against.max()
    return kept


def _logistic_terms(leads: Floats) -> tuple[float, Floats]:
    """The two terms of 1 + exp(lead), scaled alike so that neither overflows."""
    shift = max(float(leads.min()), 0.0)
    return math.exp(-shift), np.exp(np.minimum(leads - shift, -math.log(LIGHTEST)))


def _logistic_step(prior: Floats, leads: Floats, wrong: Mask, rivals: int) -> float:
    """The vote that minimises the cost."""
    floor, rises = _logistic_terms(leads)
    (prior_right, right), (prior_wrong, missed) = ((prior[r], rises[r]) for r in (~wrong, wrong))

    def balance(vote: float) -> float:
        gain = prior_right @ (1 / (floor + right * math.exp(vote)))
        loss = prior_wrong @ (1 / (floor + missed * math.exp(-vote / rivals))) / rivals
        return float((gain - loss) / (gain + loss))

    return _line_search(balance)


def _hinge_slope(leads: Floats, corner: float) -> Floats:
    """Minus the slope of the hinge, with its corner rounded over this width.

    At a sharp corner no single voter may lower the cost, though several together would.
    """
    return (0.5 + (1 - leads) / corner).clip(0, 1)


def _hinge_step(prior: Floats, leads: Floats, wrong: Mask, corner: float) -> float:
    signs = 1 - 2.0 * wrong
    pulls = prior * signs
    return _line_search(lambda vote: float(pulls @ _hinge_slope(leads + vote * signs, corner)))


def _line_search(balance: Callable[[float], float]) -> float:
    """The vote at which the cost stops falling. `balance` is positive until then."""
    if balance(0.0) <= 0:
        return 0.0
    longest = 1.0
    while longest < LARGEST_VOTE and balance(longest) > 0:
        longest *= 2
    return longest if longest >= LARGEST_VOTE else brentq(balance, 0.0, longest)

"""The general loop: any weak learner, and any cost of a row's lead.

A row's lead is the votes for its class, minus the votes against it over K − 1. With two classes
that is the log odds of its own. Each round weighs the rows by the slope of the cost at their lead.
"""

import math
from typing import Any

import numpy as np
from scipy.optimize import brentq

from genbound.core.arrays import Floats, Mask
from genbound.core.progress import report_progress
from genbound.learners.boosting import rounds
from genbound.learners.boosting.exponential import Steps
from genbound.learners.boosting.rounds import (
    LARGEST_VOTE,
    LIGHTEST,
    PERFECT,
    USEFUL,
    USELESS,
    size_vote,
)
from genbound.learners.boosting.voters import Problem, Vote, WeakLearner
from genbound.trees.workspace import TIE

COSTS = ("exponential", "logistic", "hinge")


def descend(learn: WeakLearner, problem: Problem, steps: Steps, n_rounds: int) -> Vote:
    rivals, prior = problem.n_classes - 1, problem.weights / problem.weights.max()
    ledger, against = np.zeros(rounds.LEDGER_SIZE), np.zeros(len(prior))
    voters: list[Any] = []
    votes: list[float] = []
    errors: list[float] = []
    while len(voters) < n_rounds:
        report_progress("boosting", len(voters), n_rounds)
        leads = ledger[rounds.ALL_VOTES] - against * (1 + 1 / rivals)
        if steps.cost == "exponential":
            weights = np.maximum(prior * np.exp(against - against.max()), LIGHTEST)
        elif steps.cost == "logistic":
            floor, rises = _logistic_terms(leads)
            weights = np.maximum(prior / (floor + rises), LIGHTEST)
        elif not (weights := prior * (leads < 1 - TIE)).any():
            break
        voter, wrong = learn(weights)
        rule = steps.rule(len(voters), problem)
        verdict = size_vote(weights @ ~wrong, weights @ wrong, rivals + 1, rule, ledger)
        if verdict == PERFECT and wrong.any():  # only on the rows that the hinge still weighs
            verdict = USEFUL
        vote = ledger[rounds.LAST_VOTE]
        if verdict == PERFECT:
            voters, votes, errors = [], [], []
        elif verdict == USEFUL and steps.cost == "logistic":
            vote = steps.learning_rate * _logistic_step(prior, leads, wrong, rivals)
        elif verdict == USEFUL and steps.cost == "hinge":
            # A line search would stall at a kink, so this is a subgradient step.
            vote = steps.learning_rate / math.sqrt(len(voters) + 1)
        vote = min(vote, LARGEST_VOTE)
        if verdict != USELESS or not voters:
            voters.append(voter)
            votes.append(vote)
            errors.append(ledger[rounds.LAST_ERROR])
        if verdict != USEFUL:
            break
        against += vote * wrong
        ledger[rounds.ALL_VOTES] += vote
        ledger[rounds.MOST_AGAINST] = against.max()
    report_progress("boosting", n_rounds, n_rounds)
    return Vote(voters, np.array(votes), np.array(errors))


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

    if balance(0.0) <= 0:
        return 0.0
    longest = 1.0
    while longest < LARGEST_VOTE and balance(longest) > 0:
        longest *= 2
    return longest if longest >= LARGEST_VOTE else brentq(balance, 0.0, longest)

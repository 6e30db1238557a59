"""Littlestone and Warmuth, 1994: drawing lots halves the worst case of following experts."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from genbound.core.arrays import Array
from genbound.experiments.data import Table
from genbound.experiments.experiment import Outcome, declared, lines
from genbound.online import RandomizedWeightedMajority, WeightedMajority

_SHRINK = 0.9
_ADVERSARY = "an adversary's sequence"
Sequence = tuple[Array, Array]
"""The advice [round, expert], and the outcomes."""


@declared(
    "randomness",
    "Weighted Majority can be forced to twice the best expert's mistakes; its randomized form not.",
    "Both learners stay below their bounds throughout",
    "The adversary forces Weighted Majority to twice the best expert's mistakes",
    "On that sequence the randomized form makes at most 1.1 times the best expert's",
    shipped=("breast cancer",),
    most_rows=50_000,
)
def experiment(tables: list[Table], rounds: int = 2000) -> Outcome:
    [table] = tables
    sequences = {_ADVERSARY: _against_majority(rounds), table.name: _thresholds_on(table)}
    numbers = pd.DataFrame(
        [{"sequence": name, **row} for name, own in sequences.items() for row in _played(*own)]
    )
    summary = numbers.groupby(["sequence", "learner"], sort=False).last().reset_index()
    majority, randomized = (summary.mistakes / summary.best_expert).iloc[:2]
    slack = (numbers.bound - numbers.mistakes).min()
    best = numbers.assign(learner="the best expert", mistakes=numbers.best_expert, bound=np.nan)
    drawn = pd.concat([numbers, best.drop_duplicates(["sequence", "round"])])
    return Outcome(
        f"A wrong expert's weight is multiplied by {_SHRINK}. The adversary has two experts who "
        "disagree, and makes Weighted Majority wrong in every round. On the table, in two classes, "
        "each expert compares a column with a quartile. Randomized mistakes are expected ones.",
        numbers,
        summary,
        [
            (slack >= 0, f"by at least {slack:.1f} mistakes"),
            (majority >= 2, f"{majority:.2f} times"),
            (randomized <= 1.1, f"{randomized:.2f} times"),
        ],
        [
            lines(own, "round", "mistakes", "bound", by="learner", title=name)
            for name, own in drawn.groupby("sequence", sort=False)
        ],
    )


def _against_majority(rounds: int) -> Sequence:
    learner, outcomes = WeightedMajority(2, _SHRINK), []
    for _ in range(rounds):
        outcomes.append(1 - learner.predict([0, 1]))
        learner.update([0, 1], outcomes[-1])
    return np.tile([0, 1], (rounds, 1)), np.array(outcomes)


def _thresholds_on(table: Table) -> Sequence:
    table = table.in_two_classes().take(np.random.default_rng(0).permutation(len(table.y)))
    quartiles = pd.DataFrame(table.X).quantile([0.25, 0.5, 0.75]).to_numpy()
    above = np.hstack([cuts < table.X for cuts in quartiles])
    return np.hstack([above, ~above]).astype(np.int8), table.y


def _played(advice: Array, outcomes: Array) -> Iterator[dict[str, Any]]:
    n_experts = advice.shape[1]
    for learner in (
        WeightedMajority(n_experts, _SHRINK),
        RandomizedWeightedMajority(n_experts, _SHRINK, random_state=0),
    ):
        for rows in np.array_split(np.arange(len(outcomes)), min(50, len(outcomes))):
            learner.run(advice[rows], outcomes[rows])
            yield {
                "learner": learner.name,
                "round": learner.rounds,
                "mistakes": learner.loss,
                "bound": learner.bound,
                "best_expert": round(learner.best_loss),
            }

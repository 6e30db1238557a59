"""A model that memorises has no training error, and only its complexity gives it away."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from genbound import bounds
from genbound.core.errors import InputError
from genbound.core.progress import listening, report_progress
from genbound.core.rounding import is_vacuous
from genbound.experiments.data import Rows, Table
from genbound.experiments.experiment import ERRORS, Outcome, above, declared, lines
from genbound.learners.adaboost import AdaBoostClassifier

_DELTA = 0.05
_REAL, _COINS = "real", "coin flips"
_DRAWN = *ERRORS, "holdout_bound", "vc_bound", "fit_to_noise"
_AXES: dict[str, Any] = {"xscale": "log", "ylim": (-0.03, 1.03)}


@declared(
    "memoriser",
    "a memoriser has zero training error and chance test error, and its complexity exposes it.",
    "On coin flips, an unlimited tree has no training error",
    "Its test error is within three standard errors of 50%",
    "Its fit to noise is above 0.99 where a stump's is below 0.5, and its VC bound is vacuous",
    "It needs more leaves for coin flips than for the real labels",
    shipped=("breast cancer",),
    most_rows=3_000,
)
def experiment(tables: list[Table], draws: int = 10) -> Outcome:
    # Equal rows with different labels cannot be memorised.
    table = tables[0].in_two_classes().take(~pd.DataFrame(tables[0].X).duplicated().to_numpy())
    if len(table.y) < 40:
        raise InputError(f"{table.name} has under 40 distinct rows; give a table with more")
    n_train = table.n_train
    flips = np.random.default_rng(1).integers(2, size=(draws, len(table.y)))
    labellings = [(_REAL, table), *((_COINS, replace(table, y=y)) for y in flips)]
    trees = pd.DataFrame(_trees([(name, own.split(0, n_train)) for name, own in labellings]))
    numbers = trees.groupby(["labels", "leaves_allowed"], sort=False).mean().reset_index()
    noise_errors = numbers[numbers.labels == _COINS].set_index("leaves_allowed").training_error
    numbers["fit_to_noise"] = 1 - 2 * numbers.leaves_allowed.map(noise_errors)
    numbers["leaves_used"] = numbers.leaves_used.round().astype(int)
    real, memoriser = (numbers[numbers.labels == name].iloc[-1] for name in (_REAL, _COINS))
    stump, noise = numbers.iloc[0], math.sqrt(0.25 / (len(table.y) - n_train) / draws)
    fit, stump_fit, bound = memoriser.fit_to_noise, stump.fit_to_noise, memoriser.vc_bound
    exposed = fit > 0.99 and is_vacuous(bound) and stump_fit < 0.5
    return Outcome(
        f"Trees of ever more leaves on {n_train:,} distinct rows, in two classes, and the mean of "
        f"{draws} labellings of those rows by coin flips. Fit to noise, a tree's correlation with "
        "the flips that it is trained on, estimates Rademacher complexity from below. The bounds "
        f"are at {1 - _DELTA:.0%} confidence, each on its own, and 1 is vacuous.",
        numbers,
        numbers[numbers.leaves_allowed.isin([2, 8, n_train])],
        [
            (memoriser.training_error == 0, f"{memoriser.training_error:.1%}"),
            (abs(memoriser.test_error - 0.5) <= 3 * noise, f"{memoriser.test_error:.1%}"),
            (exposed, f"{fit:.2f} against {stump_fit:.2f}, and a bound of {bound:.2f}"),
            above(memoriser.leaves_used, real.leaves_used, ","),
        ],
        [
            lines(own, "leaves_allowed", *_DRAWN, title=f"{table.name}, labels: {name}", **_AXES)
            for name, own in numbers.groupby("labels", sort=False)
        ],
    )


def _trees(labellings: list[tuple[str, tuple[Rows, Rows]]]) -> Iterator[dict[str, Any]]:
    for done, (name, (train, test)) in enumerate(labellings):
        report_progress("Growing trees", done, len(labellings))
        n, n_columns = train.X.shape
        for leaves in (*(2**power for power in range(1, (n - 1).bit_length())), n):
            with listening(None):
                tree = AdaBoostClassifier(1, max_leaf_nodes=leaves, max_bins=None).fit(*train)
            risk, errors = 1 - tree.score(*train), np.sum(tree.predict(test.X) != test.y)
            # Gaps may go either way, which doubles the splits.
            growth = bounds.log_growth_trees(2 * n, 2 * n_columns, leaves)
            yield {
                "labels": name,
                "leaves_allowed": leaves,
                "leaves_used": tree.leaf_counts_[0],
                "training_error": risk,
                "test_error": errors / len(test.y),
                "vc_bound": float(bounds.vc_relative(risk, n, _DELTA, log_growth_2n=growth)),
                "holdout_bound": float(bounds.holdout(errors, len(test.y), _DELTA)),
            }

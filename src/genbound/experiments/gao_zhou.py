"""Gao and Zhou, 2013: the whole margin distribution matters, and not its minimum.

The paper proves bounds and runs no experiment, so this test of its thesis is our own.
"""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from genbound import bounds
from genbound.core.arrays import Floats
from genbound.core.progress import listening, report_progress
from genbound.core.rounding import is_vacuous
from genbound.experiments.data import Table
from genbound.experiments.experiment import Outcome, above, declared
from genbound.learners.adaboost import AdaBoostClassifier, AdaBoostStarClassifier, ArcGVClassifier
from genbound.learners.vote_evidence import THETAS

_LEAVES, _DELTA, _MANY_ROWS = 4, 0.05, 10**7
_BOOSTERS: dict[str, Any] = {
    "AdaBoost": AdaBoostClassifier,
    "AdaBoost at rate 0.3": partial(AdaBoostClassifier, learning_rate=0.3),
    "logistic": partial(AdaBoostClassifier, cost="logistic"),
    "arc-gv": ArcGVClassifier,
    "AdaBoost*": partial(AdaBoostStarClassifier, nu=0.1),
}
# Each statistic is signed so that, by the theory, larger is better.
_STATISTICS: dict[str, Any] = {
    "minimum_margin": np.min,
    "margin_at_5_percent": partial(np.quantile, q=0.05),
    "median_margin": np.median,
    "mean_margin": np.mean,
    "negative_variance": lambda margins: -margins.var(),
    "mean_over_deviation": lambda margins: margins.mean() / max(margins.std(), 1e-6),
}
_BOUNDS = {
    "minimum_margin_bound": "Breiman's minimum-margin bound",
    "schapire_bound": "Schapire et al.'s bound",
    "kth_margin_bound": "k-th-margin bound",
    "bernstein_bound": "empirical-Bernstein bound",
}


@declared(
    "gao-zhou-2013",
    "the whole margin distribution tracks test error better than the minimum margin does.",
    "The mean margin over its standard deviation tracks test error better than the minimum",
    "The empirical-Bernstein bound tracks it better than the minimum-margin bound",
    originals=("breast-w", "diabetes", "ionosphere", "sonar", "spambase"),
    most_rows=2_000,
    most_tables=8,
)
def experiment(
    tables: list[Table], rounds: tuple[int, ...] = (10, 30, 100, 300), splits: int = 5
) -> Outcome:
    found = (_models(table.in_two_classes(), rounds, splits) for table in tables)
    numbers = pd.DataFrame([record for records in found for record in records])
    models = numbers.groupby(["table", "algorithm", "rounds"], sort=False).mean().round(9)
    scores = {name: _tracking(own) for name, own in models.groupby("table", sort=False)}
    tracking = pd.DataFrame(scores)
    overall = tracking.mean(axis=1)
    summary = pd.concat([tracking, overall.rename("all tables")], axis=1)
    rivals = ("mean_over_deviation", "minimum_margin"), ("bernstein_bound", "minimum_margin_bound")
    return Outcome(
        f"{len(_BOOSTERS)} boosters of {_LEAVES}-leaf trees at {len(rounds)} lengths, averaged "
        f"over {splits} random 70/30 splits, in two classes. Each figure is the rank correlation "
        "with test error among one table's models: 1 is as the theory has it, and a constant "
        f"gets 0. At their true size {numbers.vacuous.mean():.0%} of the fits have only vacuous "
        f"bounds, so the bounds are diagnostics here, as if from {_MANY_ROWS:,} rows.",
        numbers,
        summary.rename(index=_in_words).reset_index(names="statistic or bound"),
        [above(overall[first], overall[second]) for first, second in rivals],
        [partial(_draw, tracking.rename(index=_in_words))],
    )


def _models(table: Table, rounds: tuple[int, ...], splits: int) -> Iterator[dict[str, Any]]:
    n_train = table.n_train
    # The trees of one class for all models. Gaps may go either way, which doubles the splits.
    voters = math.ceil(math.exp(bounds.log_growth_trees(n_train, 2 * table.X.shape[1], _LEAVES)))
    for split in range(splits):
        report_progress(table.name, split, splits)
        train, test = table.split(split, n_train)
        for name, kind in _BOOSTERS.items():
            with listening(None):
                model = kind(max(rounds), max_leaf_nodes=_LEAVES).fit(*train)
            totals = np.cumsum(model.estimator_weights_)
            own, held = (list(model.staged_decision_function(part.X)) for part in (train, test))
            for length in rounds:
                last = min(length, model.n_estimators_) - 1
                margins = np.clip(own[last] * (2 * train.y - 1) / (totals[last] or 1), -1, 1)
                yield {
                    "table": table.name,
                    "split": split,
                    "algorithm": name,
                    "rounds": length,
                    "test_error": np.mean((held[last] > 0) != test.y),
                    **{key: measure(margins) for key, measure in _STATISTICS.items()},
                    **dict(zip(_BOUNDS, _bounds(margins, voters, _MANY_ROWS), strict=True)),
                    "vacuous": is_vacuous(min(_bounds(margins, voters, n_train))),
                }


def _bounds(margins: Floats, voters: float, n: int) -> list[float]:
    """Each at its best θ, which all of these theorems allow."""
    risks, least = (margins[:, None] <= THETAS).mean(axis=0), float(margins.min())
    forms = bounds.margin_finite, bounds.margin_kth, bounds.margin_bernstein
    shared: dict[str, Any] = {"models": voters, "n": n, "delta": _DELTA}
    return [
        float(bounds.margin_minimum(least, **shared)) if least > 0 else 1.0,
        *(float(np.min(form(risks, THETAS, **shared))) for form in forms),
    ]


def _tracking(models: pd.DataFrame) -> pd.Series:
    ranks = pd.concat([-models[list(_STATISTICS)], models[["test_error", *_BOUNDS]]], axis=1)
    return ranks.corr("spearman").test_error.drop("test_error").fillna(0.0)


def _in_words(name: str) -> str:
    return _BOUNDS.get(name, name.replace("_", " "))


def _draw(tracking: pd.DataFrame, ax: Any) -> None:
    colours = ["0.85"] * len(_STATISTICS) + ["0.7"] * len(_BOUNDS)
    ax.barh(tracking.index, tracking.mean(axis=1), color=colours, label="mean of the tables")
    for name, values in tracking.items():
        ax.scatter(values, tracking.index, s=22, label=f" {name}")
    ax.axvline(0, color="black", linewidth=0.8)
    ax.invert_yaxis()
    ax.set(title="What tracks test error?", xlim=(-1.05, 1.05))
    ax.set_xlabel("rank correlation among a table's models; 1 is as the theory has it")
    ax.figure.legend(loc="outside right center")

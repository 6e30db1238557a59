"""AdaBoost and arc-gv on the same rows and the same kind of tree.

Breiman, 1999: a larger minimum margin does not buy a better test error. Reyzin and Schapire, 2006:
arc-gv pays for its minimum margin with more complex trees.
"""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from genbound.core.progress import listening, report_progress
from genbound.experiments.data import Table
from genbound.experiments.experiment import Outcome, Panel, Verdict, declared
from genbound.learners.adaboost import AdaBoostClassifier, ArcGVClassifier

_ADABOOST, _ARC_GV = "AdaBoost", "arc-gv"
_KINDS = {_ADABOOST: AdaBoostClassifier, _ARC_GV: ArcGVClassifier}
_ABOUT = "table", "leaves", "split", "algorithm", "rounds"
_MEASURED = "minimum_margin", "mean_margin", "depth", "test_error"


@declared(
    "breiman-1999",
    "arc-gv has a larger minimum margin than AdaBoost, and no better test error.",
    "arc-gv's minimum margin is the larger on most tables",
    "Its test error is not below AdaBoost's by more than two standard errors",
    originals=("breast-w", "ionosphere", "sonar"),
    most_rows=1_000,
    most_tables=8,
)
def breiman(tables: list[Table], rounds: int = 300, splits: int = 10) -> Outcome:
    numbers = pd.concat([_duel(table, rounds, splits) for table in tables]).drop(columns="margins")
    errors = 100 * lead_of_arc_gv(numbers, "test_error")
    excess, noise = errors.mean(), errors.sem()
    panels: list[Panel] = [
        partial(_draw_pairs, numbers, "minimum_margin", "Minimum training margin, by split"),
        partial(_draw_pairs, numbers, "test_error", "Test error in %, by split", unit=100),
    ]
    return Outcome(
        f"{rounds:,} trees with equal leaves, on {splits} random 70/30 splits, in two classes.",
        numbers,
        _means(numbers, ["table", "leaves", "algorithm"], "rounds", "minimum_margin", "test_error"),
        [
            _ahead_on_most(lead_of_arc_gv(numbers, "minimum_margin")),
            (excess >= -2 * noise, f"it differs by {excess:+.2f} ± {noise:.2f} points"),
        ],
        panels,
    )


@declared(
    "reyzin-schapire-2006",
    "with equal leaves arc-gv grows deeper trees; with stumps AdaBoost has the better margins.",
    "With equal leaves, arc-gv's trees are the deeper on most tables",
    "With stumps, AdaBoost's mean margin is the larger on most tables",
    originals=("breast-w", "ionosphere", "splice"),
    most_rows=1_000,
    most_tables=8,
)
def reyzin_schapire(
    tables: list[Table], rounds: int = 300, splits: int = 10, stump_rounds: int = 100
) -> Outcome:
    trees = pd.concat([_duel(table, rounds, splits) for table in tables])
    stumps = pd.concat([_duel(table, stump_rounds, splits, 2) for table in tables])
    numbers = pd.concat([trees.assign(voters="trees"), stumps.assign(voters="stumps")])
    depths, margins = lead_of_arc_gv(trees, "depth"), lead_of_arc_gv(stumps, "mean_margin")
    measures = "depth", "minimum_margin", "mean_margin", "test_error"
    return Outcome(
        f"{rounds:,} trees and {stump_rounds:,} stumps, on {splits} random 70/30 splits, in two "
        "classes.",
        numbers.drop(columns="margins"),
        _means(numbers, ["voters", "table", "leaves", "algorithm"], *measures),
        [_ahead_on_most(depths), _ahead_on_most(-margins)],
        [
            partial(_draw_pairs, trees, "depth", "Equal leaves: mean depth"),
            partial(_draw_pairs, stumps, "mean_margin", "Stumps: mean margin"),
            partial(_draw_margins, stumps, tables[0].name),
        ],
    )


def _duel(table: Table, rounds: int, splits: int, leaves: int = 16) -> pd.DataFrame:
    """With the largest trees, of up to `leaves`, of which none is perfect and so ends a fit."""
    records = []
    for split in range(splits):
        report_progress(f"{table.name}, {leaves} leaves", split, splits)
        train, test = table.in_two_classes().split(split, table.n_train)
        for name, kind in _KINDS.items():
            model = kind(rounds, max_leaf_nodes=leaves, categorical_features=table.categorical)
            with listening(None):
                model.fit(*train)
            if leaves > 2 and model.estimator_errors_[0] == 0:
                return _duel(table, rounds, splits, leaves // 2)
            margins = model.margins(*train)
            grown = model.n_estimators_, margins.min(), margins.mean(), model.tree_depths_.mean()
            records += [(table.name, leaves, split, name, *grown, 1 - model.score(*test), margins)]
    return pd.DataFrame(records, columns=[*_ABOUT, *_MEASURED, "margins"])


def _means(numbers: pd.DataFrame, keys: list[str], *measures: str) -> pd.DataFrame:
    return numbers.groupby(keys, sort=False)[list(measures)].mean().reset_index()


def lead_of_arc_gv(numbers: pd.DataFrame, measure: str) -> pd.Series:
    """For each table and split."""
    wide = numbers.pivot(index=["table", "split"], columns="algorithm", values=measure)
    return wide[_ARC_GV] - wide[_ADABOOST]


def _ahead_on_most(leads: pd.Series) -> Verdict:
    """Whether the mean lead is positive on more than half of the tables."""
    wins = leads.groupby("table").mean() > 0
    return wins.mean() > 0.5, f"on {wins.sum()} of {len(wins)}"


def _draw_pairs(numbers: pd.DataFrame, measure: str, title: str, ax: Any, unit: float = 1) -> None:
    """A dot for each split, above the diagonal where arc-gv's value is the larger."""
    for name, own in numbers.groupby("table", sort=False):
        values = (unit * own[own.algorithm == kind][measure] for kind in _KINDS)
        ax.scatter(*values, s=18, alpha=0.75, linewidths=0, label=f" {name}")
    limits = (*ax.get_xlim(), *ax.get_ylim())
    ends = min(limits), max(limits)
    ax.plot(ends, ends, color="grey", linewidth=0.8, zorder=0)
    ax.set(title=title, xlabel=_ADABOOST, ylabel=_ARC_GV, xlim=ends, ylim=ends)
    ax.legend(loc="best", fontsize="small", handletextpad=0)


def _draw_margins(stumps: pd.DataFrame, name: str, ax: Any) -> None:
    for kind, by_split in stumps[stumps.table == name].groupby("algorithm", sort=False).margins:
        ax.ecdf(np.concatenate(list(by_split)), label=kind)
    ax.set(title=f"Stumps: {name}", xlabel="margin θ", ylabel="share of rows at or below θ")
    ax.legend(loc="lower right")

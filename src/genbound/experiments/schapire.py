"""Schapire, Freund, Bartlett and Lee, 1998: boosting goes on improving at zero training error."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from genbound.core.arrays import Floats, Mask
from genbound.core.progress import listening, report_progress
from genbound.experiments.data import Rows, Table
from genbound.experiments.experiment import ERRORS, Outcome, Panel, Verdict, above, declared, lines
from genbound.learners.adaboost import AdaBoostClassifier

_LETTER_SHAPE = (20_000, 16, 26)
_PUBLISHED = {5: (0.084, 0.14), 100: (0.033, 0.52), 1000: (0.031, 0.55)}
_LEAST_TREE_ERROR = 0.07
_DEEPEST = 24
_BAGS = 100  # a bag's vote is an average, which has settled by then


@declared(
    "schapire-1998",
    "boosting's test error keeps falling at zero training error, as its margins grow.",
    "Boosting's training error reaches zero within 10 rounds",
    "From then on its test error falls",
    "From then on its minimum margin grows",
    "Its minimum margin ends above bagging's",
    "On letter, its test error ends at 3.3% or less",
    originals=("letter",),
    shipped=("digits",),
    most_rows=20_000,
)
def experiment(tables: list[Table], rounds: int = 1000) -> Outcome:
    [table] = tables
    is_letter = (*table.X.shape, table.n_classes) == _LETTER_SHAPE
    train, test = table.split(None if is_letter else 0, len(table.y) * 4 // 5)
    make = partial(AdaBoostClassifier, categorical_features=table.categorical)
    booster = _boosted(make, train, rounds)
    both = Rows(np.vstack([train.X, test.X]), np.append(train.y, test.y))
    shown = sorted({min(5, rounds), min(100, rounds), rounds})
    votes = {
        "boosting": _boosting_votes(booster, both.X, table.y.max() + 1, rounds),
        "bagging": _bagging_votes(make(1, max_depth=booster.max_depth), train, both, rounds),
    }
    records, spreads = [], {method: dict[int, Floats]() for method in votes}
    for method, stages in votes.items():
        for done, wrong, margins in _measured(method, stages, both.y, rounds, shown):
            own = np.sort(margins[: len(train.y)])
            errors = wrong[: len(own)].mean(), wrong[len(own) :].mean()
            records.append((method, done, *errors, own[0], own.mean()))
            if done in shown:
                spreads[method][done] = own
    names = ["method", "round", "training_error", "test_error", "minimum_margin", "mean_margin"]
    numbers = pd.DataFrame(records, columns=names)
    summary = numbers[numbers["round"].isin(shown)].drop(columns="mean_margin")
    if is_letter:
        published = [("published boosting", done, 0.0, *rest) for done, rest in _PUBLISHED.items()]
        summary = pd.concat([summary, pd.DataFrame(published, columns=summary.columns)])
    method = (
        f"{rounds:,} trees of depth {booster.max_depth} on {'the first ' * is_letter}"
        f"{len(train.y):,} rows, tested on the other {len(test.y):,}; "
        f"beside a bag of {min(rounds, _BAGS)}."
    )
    curves = lines(numbers, "round", *ERRORS, by="method", title=table.name, xscale="log")
    panels: list[Panel] = [curves, *(partial(_draw_margins, *one) for one in spreads.items())]
    return Outcome(method, numbers, summary, _verdicts(numbers, is_letter), panels)


def _boosted(make: Any, train: Rows, rounds: int) -> AdaBoostClassifier:
    """On the deepest trees that still err, as pruned ones do. A perfect tree would end the fit."""
    depth = 1
    with listening(None):
        while depth < _DEEPEST:
            if 1 - make(1, max_depth=depth + 1).fit(*train).score(*train) < _LEAST_TREE_ERROR:
                break
            depth += 1
    while True:
        booster = make(rounds, max_depth=depth).fit(*train)
        if depth == 1 or booster.estimator_errors_[0] > 0:
            return booster
        depth = depth * 3 // 4


def _boosting_votes(
    booster: AdaBoostClassifier, X: Floats, n_classes: int, rounds: int
) -> Iterator[tuple[Floats, float]]:
    """The votes for each class after each round, and their total. An ended fit stands still."""
    votes, stages = np.zeros((len(X), n_classes)), booster._staged_scores(X)
    for done in range(rounds):
        if done < booster.n_estimators_ and len(booster.classes_) == n_classes:
            votes = next(stages)
        elif done < booster.n_estimators_:
            votes[:, booster.classes_] = next(stages)
        yield votes, booster.estimator_weights_[: done + 1].sum() or 1.0


def _bagging_votes(
    tree: AdaBoostClassifier, train: Rows, both: Rows, rounds: int
) -> Iterator[tuple[Floats, float]]:
    random, n_rows = np.random.default_rng(0), len(train.y)
    votes = np.zeros((len(both.y), both.y.max() + 1))
    for done in range(min(rounds, _BAGS)):
        rows = random.integers(n_rows, size=n_rows)
        said = train.y[rows[0]]
        if (train.y[rows] != said).any():
            with listening(None):
                said = tree.fit(*train, np.bincount(rows, minlength=n_rows)).predict(both.X)
        votes[np.arange(len(votes)), said] += 1
        yield votes, done + 1


def _measured(
    method: str, stages: Iterable[tuple[Floats, float]], y: Any, rounds: int, shown: list[int]
) -> Iterator[tuple[int, Mask, Floats]]:
    """The round, the wrong rows and the margins: at each early round, and then ever more rarely."""
    wanted = {*range(1, 31), *np.geomspace(1, rounds, 60).round().astype(int), *shown}
    for done, (votes, total) in enumerate(stages, 1):
        report_progress(f"Following {method}", done, rounds)
        if done in wanted:
            own = y[:, None] == np.arange(votes.shape[1])
            leads = votes[own] - np.where(own, 0, votes).max(axis=1)
            yield done, votes.argmax(axis=1) != y, leads / total


def _verdicts(numbers: pd.DataFrame, is_letter: bool) -> list[Verdict]:
    boosting, bagging = (numbers[numbers.method == name] for name in ("boosting", "bagging"))
    last, bagged = boosting.iloc[-1], bagging.iloc[-1].minimum_margin
    verdicts: list[Verdict] = [(False, "the training error never reaches zero")] * 3
    if len(perfect := boosting[boosting.training_error == 0]):
        first = perfect.iloc[0]
        errors, margins = ((first[c], last[c]) for c in ("test_error", "minimum_margin"))
        verdicts = [
            (first["round"] <= 10, f"in round {first['round']}"),
            (errors[1] < errors[0], "from {:.2%} to {:.2%}".format(*errors)),
            (margins[1] > margins[0], "from {:.2f} to {:.2f}".format(*margins)),
        ]
    error = last.test_error
    end = (error <= 0.033, f"{error:.2%}") if is_letter else (None, "other data")
    return [*verdicts, above(last.minimum_margin, bagged), end]


def _draw_margins(method: str, by_round: dict[int, Floats], ax: Any) -> None:
    for done, stroke in zip(reversed(by_round), ("-", "--", ":"), strict=False):
        ax.ecdf(by_round[done], color="k", linestyle=stroke, label=f"{done:,} rounds")
    ax.set(title=f"Training margins of {method}", ylabel="share of rows at or below θ")
    ax.set(xlabel="margin θ", xlim=(-1.02, 1.02))
    ax.legend(loc="upper left")

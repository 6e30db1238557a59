"""Gradient-boosted trees: a start for each class, plus one leaf's value from each tree.

The scale is the most that a class's score could be on any row, so it is read from the leaves.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import cycle, repeat
from typing import Any

import numpy as np

from genbound.core.arrays import Floats
from genbound.diagnostics.scikit_learn import at_round
from genbound.diagnostics.scorer import Method, Scorer, normalised

_REAL_VOTERS = "its voters give real numbers, and the theorems need one vote each"


def _summed(
    stage: Scorer, values: list[Floats], columns: Iterable[Any], leaves: Method, raw: Method
) -> Scorer:
    """Each tree has its `values` by leaf, and the `columns` of the score that it adds to.

    The start is what the model's `raw` scores have beyond the `leaves` that a row reaches, which
    must be constant.
    """
    trees = list(zip(columns, values, strict=False))
    reach = np.zeros(1 + max(np.max(own) for own, _ in trees))
    for own, by_leaf in trees:
        reach[own] += np.abs(by_leaf).max(axis=0)

    def scores(X: Any) -> Floats:
        reached = np.asarray(leaves(X)).astype(np.intp)
        rebuilt = np.zeros((n := len(reached), len(reach)))
        for (own, by_leaf), leaf in zip(trees, reached.reshape(n, -1).T, strict=False):
            rebuilt[:, own] += by_leaf[leaf]
        if (given := np.asarray(raw(X), np.float64).reshape(n, -1)).shape != rebuilt.shape:
            raise stage.cannot_rebuild()
        scale = reach + np.abs(start := np.median(given - rebuilt, axis=0))
        return stage.checked(normalised(given, scale), normalised(rebuilt + start, scale))

    tolerance = max(stage.tolerance, 1e-7)
    return replace(stage, kind="scores", scores=scores, parts=_REAL_VOTERS, tolerance=tolerance)


def _staged(model: Any, stage: Scorer, values: list[Floats], leaves: Method) -> Scorer:
    """scikit-learn's boosters have a tree for each column in each round."""
    stage = replace(stage, predict=stage.predict or at_round(model.staged_predict, stage.rounds))
    raw = at_round(model.staged_decision_function, stage.rounds)
    return _summed(stage, values, cycle(range(len(values) // stage.rounds)), leaves, raw)


def gradient_boosting(model: Any, rounds: int | None) -> Scorer:
    stage = Scorer.of(model).at(rounds, len(model.estimators_), planned=model.n_estimators)
    members = [member.tree_ for member in model.estimators_[: stage.rounds].ravel()]
    values = [model.learning_rate * np.where(t.feature < 0, t.value[:, 0, 0], 0) for t in members]

    def leaves(X: Any) -> Any:
        return model.apply(X.to_numpy() if hasattr(X, "to_numpy") else X)

    return _staged(model, stage, values, leaves)


def histogram_boosting(model: Any, rounds: int | None) -> Scorer:
    """It does not tell which leaf a row reaches, so each round's step is matched to a leaf."""
    stage = Scorer.of(model).at(rounds, model.n_iter_)
    try:
        nodes = [tree.nodes for trees in model._predictors[: stage.rounds] for tree in trees]
        start = model._baseline_prediction.ravel()
    except AttributeError:
        raise stage.cannot_rebuild() from None
    values = [np.sort(each["value"][each["is_leaf"] > 0]) for each in nodes]

    def steps(X: Any) -> Iterator[Floats]:
        before = start
        for raw in model.staged_decision_function(X):
            after = raw.reshape(len(raw), -1).copy()
            yield from (after - before).T
            before = after

    def leaves(X: Any) -> Any:
        pairs = zip(values, steps(X), strict=False)
        return np.column_stack([np.searchsorted((v[1:] + v[:-1]) / 2, step) for v, step in pairs])

    return _staged(model, stage, values, leaves)


def xgboost(adapter: Any, rounds: int | None) -> Scorer:
    booster, wrapper, saved = adapter.booster, adapter.wrapper, adapter.saved()
    whole, forest = Scorer.of(adapter, tolerance=1e-5), saved["model"]
    if "trees" not in forest or adapter.objective == "binary:hinge":
        raise whole.cannot_rebuild()
    best = int(booster.attr("best_iteration") or -1) + 1 if wrapper else 0
    stage = whole.at(rounds, booster.num_boosted_rounds(), deployed=best)
    trees = forest["trees"][: forest["iteration_indptr"][stage.rounds]]
    drops = saved.get("weight_drop") or forest.get("weight_drop") or repeat(1.0)
    values = [
        drop * np.where(np.equal(tree["left_children"], -1), tree["split_conditions"], 0)
        for tree, drop in zip(trees, drops, strict=False)
    ]
    output = partial(adapter.output_of, iteration_range=(0, stage.rounds))
    leaves, raw = partial(output, pred_leaf=True), partial(output, output_margin=True)
    if wrapper:  # which alone knows what marks a missing value
        leaves = partial(wrapper.apply, **output.keywords)
        raw = partial(wrapper.predict, **raw.keywords)
    return _summed(stage, values, forest["tree_info"], leaves, raw)


def lightgbm(adapter: Any, rounds: int | None) -> Scorer:
    booster, planned = adapter.booster, getattr(adapter.wrapper, "n_estimators", 0)
    fitted, best = booster.current_iteration(), max(booster.best_iteration, 0)
    stage = Scorer.of(adapter).at(rounds, fitted, deployed=best, planned=planned)
    if any(adapter.listed("is_linear", stage.rounds)):
        raise stage.cannot_rebuild()
    output = partial(booster.predict, num_iteration=stage.rounds)
    leaves, raw = partial(output, pred_leaf=True), partial(output, raw_score=True)
    columns = cycle(range(booster.num_model_per_iteration()))
    return _summed(stage, adapter.listed("leaf_value", stage.rounds), columns, leaves, raw)


def catboost(adapter: Any, rounds: int | None) -> Scorer:
    model, counts = adapter.model, adapter.model.get_tree_leaf_counts()
    stage = Scorer.of(adapter).at(rounds, model.tree_count_)
    table = model.get_scale_and_bias()[0] * model.get_leaf_values().reshape(counts.sum(), -1)
    values = np.split(table, counts.cumsum())[: stage.rounds]
    leaves = partial(model.calc_leaf_indexes, ntree_end=stage.rounds)
    raw = partial(model.predict, prediction_type="RawFormulaVal", ntree_end=stage.rounds)
    return _summed(stage, values, repeat(np.arange(table.shape[1])), leaves, raw)

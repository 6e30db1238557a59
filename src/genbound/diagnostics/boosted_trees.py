"""Gradient-boosted trees: a start for each class, plus one leaf's value from each tree.

The scale is the most that a class's score could be on any row, so it is read from the leaves.
"""

import json
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from genbound.core.arrays import Floats
from genbound.core.errors import InputError
from genbound.diagnostics.scikit_learn import at_round
from genbound.diagnostics.scorer import Scorer, Stage, cannot_rebuild, checked, normalised

Method = Callable[[Any], Any]


def _scorer(
    stage: Stage,
    classes: Any,
    trees: list[tuple[Any, Floats]],
    leaves: Method,
    raw: Method,
    predict: Method | None,
    tolerance: float = 1e-9,
) -> Scorer:
    """Each tree has the columns of the score that it adds to, and its values by leaf.

    The start is what the model's `raw` scores have beyond the `leaves` that a row reaches, which
    must be constant.
    """
    description, width = stage.description, 1 + max(np.max(columns) for columns, _ in trees)
    reach = np.zeros(width)
    for columns, values in trees:
        reach[columns] += np.abs(values).max(axis=0)

    def scores(X: Any) -> Floats:
        reached = np.asarray(leaves(X)).astype(np.intp)
        rebuilt = np.zeros((len(reached), width))
        for (columns, values), leaf in zip(
            trees, reached.reshape(len(reached), -1).T, strict=False
        ):
            rebuilt[:, columns] += values[leaf]
        own = np.asarray(raw(X), np.float64).reshape(len(rebuilt), -1)
        if own.shape != rebuilt.shape:
            raise cannot_rebuild(description, "scores")
        start = np.median(own - rebuilt, axis=0)
        scale = reach + np.abs(start)
        given = normalised(own, scale)
        checked(normalised(rebuilt + start, scale), given, description, tolerance)
        return given

    return Scorer(
        description, "scores", classes, scores, predict, stage.used, tolerance=max(tolerance, 1e-7)
    )


def _in_turn(values: list[Floats], width: int) -> list[tuple[int, Floats]]:
    """Where each round has a tree for each column."""
    return [(index % width, each) for index, each in enumerate(values)]


def _staged(model: Any, stage: Stage, trees: list[tuple[int, Floats]], leaves: Method) -> Scorer:
    raw = at_round(model.staged_decision_function, stage.used)
    predict = model.predict if stage.is_whole else at_round(model.staged_predict, stage.used)
    return _scorer(stage, model.classes_, trees, leaves, raw, predict)


def gradient_boosting(model: Any, rounds: int | None) -> Scorer:
    fitted, width = model.estimators_.shape
    stage = Stage.of(model, rounds, fitted, planned=model.n_estimators)
    members = [member.tree_ for member in model.estimators_[: stage.used].ravel()]
    values = [model.learning_rate * np.where(t.feature < 0, t.value[:, 0, 0], 0) for t in members]

    def leaves(X: Any) -> Any:
        return model.apply(X.to_numpy() if hasattr(X, "to_numpy") else X)

    return _staged(model, stage, _in_turn(values, width), leaves)


def histogram_boosting(model: Any, rounds: int | None) -> Scorer:
    """It does not tell which leaf a row reaches, so each round's step is matched to a leaf."""
    stage = Stage.of(model, rounds, model.n_iter_)
    try:
        nodes = [tree.nodes for trees in model._predictors[: stage.used] for tree in trees]
        start = model._baseline_prediction.ravel()
    except AttributeError:
        raise cannot_rebuild(stage.description, "scores") from None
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

    return _staged(model, stage, _in_turn(values, model.n_trees_per_iteration_), leaves)


def xgboost(adapter: Any, rounds: int | None) -> Scorer:
    booster, wrapper = adapter.booster, adapter.wrapper
    saved = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]
    forest = saved.get("gbtree", saved)["model"]
    if "trees" not in forest or adapter.objective == "binary:hinge":
        raise cannot_rebuild(adapter.description, "scores")
    best = None if wrapper is None else booster.attr("best_iteration")
    deployed = None if best is None else int(best) + 1
    stage = Stage.of(adapter, rounds, booster.num_boosted_rounds(), deployed=deployed)
    count = forest["iteration_indptr"][stage.used]
    drops = saved.get("weight_drop") or forest.get("weight_drop") or [1.0] * count
    values = [
        drop * np.where(np.equal(tree["left_children"], -1), tree["split_conditions"], 0)
        for tree, drop in zip(forest["trees"][:count], drops, strict=False)
    ]
    trees = list(zip(forest["tree_info"], values, strict=False))
    span = {"iteration_range": (0, stage.used)}

    def leaves(X: Any) -> Any:
        return wrapper.apply(X, **span) if wrapper else adapter.output_of(X, pred_leaf=True, **span)

    def raw(X: Any) -> Any:
        return (wrapper.predict if wrapper else adapter.output_of)(X, output_margin=True, **span)

    predict = adapter.own_predictions if stage.is_whole else None
    return _scorer(stage, _own_classes(adapter), trees, leaves, raw, predict, 1e-5)


def lightgbm(adapter: Any, rounds: int | None) -> Scorer:
    booster, planned = adapter.booster, getattr(adapter.wrapper, "n_estimators", 0)
    fitted, best = booster.current_iteration(), max(booster.best_iteration, 0)
    stage = Stage.of(adapter, rounds, fitted, deployed=best, planned=planned)
    lines = booster.model_to_string(num_iteration=stage.used).splitlines()
    if "is_linear=1" in lines:
        raise cannot_rebuild(adapter.description, "scores")
    listed = (line.partition("=")[2] for line in lines if line.startswith("leaf_value="))
    values = [np.array(text.split(), float) for text in listed]
    trees = _in_turn(values, booster.num_model_per_iteration())
    leaves = partial(booster.predict, num_iteration=stage.used, pred_leaf=True)
    raw = partial(booster.predict, num_iteration=stage.used, raw_score=True)
    predict = adapter.own_predictions if stage.is_whole else None
    return _scorer(stage, _own_classes(adapter), trees, leaves, raw, predict)


def catboost(adapter: Any, rounds: int | None) -> Scorer:
    model = adapter.model
    stage, counts = Stage.of(adapter, rounds, model.tree_count_), model.get_tree_leaf_counts()
    table = model.get_scale_and_bias()[0] * model.get_leaf_values().reshape(counts.sum(), -1)
    values = np.split(table, counts.cumsum())[: stage.used]
    trees = [(np.arange(table.shape[1]), each) for each in values]
    leaves = partial(model.calc_leaf_indexes, ntree_end=stage.used)
    raw = partial(model.predict, prediction_type="RawFormulaVal", ntree_end=stage.used)
    predict = partial(model.predict, prediction_type="Class", ntree_end=stage.used)
    return _scorer(stage, _own_classes(adapter), trees, leaves, raw, predict)


def _own_classes(adapter: Any) -> Any:
    """As the model calls them, whatever names the adapter has been given for them."""
    if adapter.classes is None:
        raise InputError(f"{adapter.description} is no classifier, so it has no margins")
    own = adapter.own_classes
    return adapter.classes if own is None else np.asarray(own)

"""scikit-learn's forests, bagging, AdaBoost and linear models."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import check_array
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from genbound.core.arrays import Floats
from genbound.diagnostics.scorer import (
    SOFT_VOTE,
    Scorer,
    Stage,
    checked,
    normalised,
    positions,
    whole_model,
)
from genbound.diagnostics.voters import TreeVoters
from genbound.trees.forest import LEAF, Forest, Tree, import_tree

_SINGLE_PRECISION = 1e-6  # a linear model may compute in it


def averaged(model: Any, rounds: int | None) -> Scorer:
    """A forest, a bag or a single tree: the mean of the members' probabilities."""
    everyone = getattr(model, "estimators_", [model])
    description, used, is_whole = Stage.of(model, rounds, len(everyone))
    columns = getattr(model, "estimators_features_", [slice(None)] * len(everyone))

    def scores(X: Any) -> Floats:
        matrix = _matrix(X, everyone[0])
        total = np.zeros((matrix.shape[0], len(model.classes_)))
        for count, (member, own) in enumerate(zip(everyone, columns, strict=True), 1):
            rows = X if member is model else matrix[:, own]
            if hasattr(member, "predict_proba"):
                # A bagged member may have seen only some of the classes.
                seen = member.classes_.astype(np.intp) if member is not model else slice(None)
                total[:, seen] += member.predict_proba(rows)
            else:
                total[np.arange(len(total)), member.predict(rows).astype(np.intp)] += 1
            if count == used:
                wanted = total / used
        checked(total / len(everyone), model.predict_proba(X), description)
        return wanted

    members = everyone[:used]
    predict = model.predict if is_whole else None
    if hasattr(members[0], "predict_proba") and not all(map(_has_pure_leaves, members)):
        return Scorer(description, "soft vote", model.classes_, scores, predict, used, SOFT_VOTE)
    voters = tree_voters(model, members, np.ones(used), columns)
    return Scorer(description, "vote", model.classes_, scores, predict, used, voters)


def adaboost(model: Any, rounds: int | None) -> Scorer:
    everyone, n_classes = model.estimators_, len(model.classes_)
    description, used, is_whole = Stage.of(model, rounds, len(everyone), planned=model.n_estimators)
    weights = model.estimator_weights_[:used]

    def scores(X: Any) -> Floats:
        matrix = _matrix(X, everyone[0])
        totals, rows = np.zeros((matrix.shape[0], n_classes)), np.arange(matrix.shape[0])
        for member, weight in zip(everyone[:used], weights, strict=True):
            labels, which = np.unique(member.predict(matrix), return_inverse=True)
            totals[rows, positions(model.classes_, labels)[which]] += weight
        shares = totals / (np.cumsum(weights)[-1] or 1.0)
        centred = (n_classes * shares - 1) / (n_classes - 1)
        rebuilt = centred[:, 1] - centred[:, 0] if n_classes == 2 else centred
        checked(rebuilt, at_round(model.staged_decision_function, used)(X), description)
        return shares

    predict = model.predict if is_whole else None
    voters = tree_voters(model, everyone[:used], weights)
    steps = weights.sum() / 2
    return Scorer(description, "vote", model.classes_, scores, predict, used, voters, steps)


def linear(model: Any, rounds: int | None) -> Scorer:
    """The cosine between the weights and the row, to which a 1 is added for the intercept."""
    slopes = model.coef_.toarray() if hasattr(model.coef_, "toarray") else model.coef_
    slopes, intercepts = np.atleast_2d(slopes).astype(float), np.asarray(model.intercept_, float)
    norms = np.sqrt((slopes**2).sum(axis=1) + intercepts**2)

    def scores(X: Any) -> Floats:
        own = model.decision_function(X)
        matrix = check_array(X, accept_sparse="csr", dtype=np.float64)
        lengths = np.sqrt(row_norms(matrix, squared=True) + intercepts.any())[:, None]
        lengths[lengths == 0] = 1
        raw = normalised((safe_sparse_dot(matrix, slopes.T) + intercepts) / lengths, norms)
        given = normalised(own.reshape(len(own), -1) / lengths, norms)
        return checked(raw, given, scorer.description, _SINGLE_PRECISION)

    scorer = whole_model(model, rounds, "scores", scores, "it is a linear model, not a vote")
    return replace(scorer, tolerance=_SINGLE_PRECISION)


def at_round(stages: Callable[[Any], Iterator[Any]], used: int) -> Callable[[Any], Any]:
    return lambda X: next(islice(stages(X), used - 1, None))


def tree_voters(
    model: Any, members: Sequence[Any], weights: Floats, columns: Sequence[Any] | None = None
) -> TreeVoters | str:
    if not all(map(_is_tree, members)):
        return f"its voters are of the type {type(members[0]).__name__}, and only trees are counted"
    every_column = np.arange(model.n_features_in_)

    def trees() -> Iterator[Tree]:
        labels = np.unique(np.concatenate([member.classes_ for member in members]))
        for index, member in enumerate(members):
            tree = import_tree(member, np.searchsorted(labels, member.classes_), soft=False)
            feature, exact = tree.nodes["feature"], tree.nodes["threshold"]
            own = every_column[columns[index] if columns else slice(None)]
            feature[:] = np.where(feature == LEAF, LEAF, own[feature])
            # Rows are compared in single precision, so only this much of a threshold counts.
            cut = np.minimum(exact, np.finfo(np.float32).max).astype(np.float32)
            exact[:] = np.where(cut > exact, np.nextafter(cut, -np.inf), cut)
            yield tree

    leaves = max(2, *(int(member.get_n_leaves()) for member in members))
    sizes = leaves, len(every_column), len(model.classes_)
    return TreeVoters(lambda: Forest.of(list(trees())), weights, *sizes, 32)


def _is_tree(member: Any) -> bool:
    """A subclass from elsewhere could predict by another rule."""
    kind = type(member)
    return issubclass(kind, DecisionTreeClassifier) and kind.__module__.startswith("sklearn.")


def _has_pure_leaves(member: Any) -> bool:
    if not _is_tree(member):
        return False
    leaves = member.tree_.value[member.tree_.feature < 0, 0]
    return bool((np.count_nonzero(leaves, axis=1) == 1).all())


def _matrix(X: Any, member: Any) -> Any:
    """An ensemble gives its members plain arrays."""
    dtype = np.float32 if _is_tree(member) else None
    return check_array(X, accept_sparse="csr", dtype=dtype, ensure_all_finite=False)

"""scikit-learn's forests, bagging, AdaBoost, linear models and kernel machines, and the rest."""

import copy
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import check_array
from sklearn.utils.extmath import row_norms

from genbound.core.arrays import Floats
from genbound.diagnostics.parts import Halfspace, Parts, TreeVoters, per_length
from genbound.diagnostics.scorer import SOFT_VOTE, Scorer, normalised, positions, shares
from genbound.trees.forest import LEAF, Forest, Tree, import_tree


def averaged(model: Any, rounds: int | None) -> Scorer:
    """A forest, a bag or a single tree: the mean of the members' probabilities."""
    everyone = getattr(model, "estimators_", [model])
    stage = Scorer.of(model).at(rounds, len(everyone))
    columns = getattr(model, "estimators_features_", [slice(None)] * len(everyone))

    def scores(X: Any) -> Floats:
        matrix = _matrix(X, everyone[0])
        total = np.zeros((matrix.shape[0], len(model.classes_)))
        for count, (member, own) in enumerate(zip(everyone, columns, strict=True), 1):
            if member is model:
                total += model.predict_proba(X)
            elif hasattr(member, "predict_proba"):  # it may have seen only some of the classes
                total[:, member.classes_.astype(np.intp)] += member.predict_proba(matrix[:, own])
            else:
                total[np.arange(len(total)), member.predict(matrix[:, own]).astype(np.intp)] += 1
            if count == stage.rounds:
                wanted = total / count
        stage.checked(total / len(everyone), model.predict_proba(X))
        return wanted

    members = everyone[: stage.rounds]
    if hasattr(members[0], "predict_proba") and not all(map(_has_pure_leaves, members)):
        return replace(stage, scores=scores, parts=SOFT_VOTE)
    voters = tree_voters(model, members, np.ones(len(members)), columns)
    return replace(stage, kind="vote", scores=scores, parts=voters)


def adaboost(model: Any, rounds: int | None) -> Scorer:
    stage = Scorer.of(model).at(rounds, len(model.estimators_), planned=model.n_estimators)
    members, weights = model.estimators_[: stage.rounds], model.estimator_weights_[: stage.rounds]
    n_classes = len(model.classes_)

    def scores(X: Any) -> Floats:
        matrix = _matrix(X, members[0])
        totals, rows = np.zeros((matrix.shape[0], n_classes)), np.arange(matrix.shape[0])
        for member, weight in zip(members, weights, strict=True):
            labels, which = np.unique(member.predict(matrix), return_inverse=True)
            totals[rows, positions(model.classes_, labels)[which]] += weight
        votes = totals / (np.cumsum(weights)[-1] or 1.0)
        centred = (n_classes * votes - 1) / (n_classes - 1)
        rebuilt = centred[:, 1] - centred[:, 0] if n_classes == 2 else centred
        stage.checked(rebuilt, at_round(model.staged_decision_function, stage.rounds)(X))
        return votes

    voters = tree_voters(model, members, weights)
    return replace(stage, kind="vote", scores=scores, parts=voters, total_step=weights.sum() / 2)


def linear(model: Any, rounds: int | None) -> Scorer:
    """The cosine between the weights and the row, to which a 1 is added for the intercept."""
    whole = by_its_scores(model, rounds)
    slopes = model.coef_.toarray() if hasattr(model.coef_, "toarray") else model.coef_
    slopes, intercepts = np.atleast_2d(slopes).astype(float), np.asarray(model.intercept_, float)
    norms = np.sqrt((slopes**2).sum(axis=1) + intercepts**2)

    def scores(X: Any) -> Floats:
        own, (raw, lengths) = model.decision_function(X), per_length(X, slopes, intercepts)
        given = normalised(own.reshape(len(own), -1) / lengths, norms)
        return whole.checked(normalised(raw, norms), given)

    parts: Parts = Halfspace(slopes[0], float(intercepts.ravel()[0]))
    if len(slopes) > 1:
        parts = "the bound for linear classifiers needs two classes"
    elif not type(model).__module__.startswith("sklearn."):
        parts = f"a {type(model).__name__} could predict by another rule than its weights"
    return replace(whole, kind="scores", scores=scores, parts=parts)


def support_vectors(model: Any, rounds: int | None) -> Scorer:
    """With two classes, `linear` in the kernel's space. With more, the vote of the pairs."""
    whole = Scorer.of(model, kind="scores").at(rounds)
    if (n_classes := len(model.classes_)) > 2:
        voting, width = copy.copy(model), n_classes - 1 / 3
        voting.decision_function_shape = "ovr"  # the votes, plus under ⅓ for their confidence
        tied = 2 / 3 / width  # `predict` parts ties in its own way
        return replace(whole, scores=lambda X: voting.decision_function(X) / width, tolerance=tied)
    if model.kernel == "linear":
        return linear(model, rounds)
    if model.kernel != "rbf" and not (model.kernel == "poly" and model.coef0 >= 0):
        soft = by_its_scores(model, rounds)  # its probabilities may disagree with `predict`
        return replace(soft, scores=lambda X: shares(model.decision_function(X)))
    intercept, centres = float(model.intercept_[0]), model.support_vectors_
    with warnings.catch_warnings(action="ignore"):  # the centres have no names for their columns
        squared = (model.dual_coef_ @ (model.decision_function(centres) - intercept)).sum()
    norm = np.sqrt([max(squared, 0) + intercept**2])

    def scores(X: Any) -> Floats:
        own, sizes = model.decision_function(X), 1.0
        if model.kernel == "poly":
            squares = row_norms(check_array(X, accept_sparse="csr", dtype=np.float64), squared=True)
            sizes = (model._gamma * squares + model.coef0) ** model.degree
        return normalised((own / np.sqrt(sizes + 1))[:, None], norm)

    return replace(whole, scores=scores)


def by_its_scores(model: Any, rounds: int | None) -> Scorer:
    return Scorer.of(model, tolerance=1e-6).at(rounds)  # it may compute in single precision


def at_round(stages: Callable[[Any], Iterator[Any]], used: int) -> Callable[[Any], Any]:
    return lambda X: next(islice(stages(X), used - 1, None))


def tree_voters(
    model: Any, members: Sequence[Any], weights: Floats, columns: Sequence[Any] | None = None
) -> Parts:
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

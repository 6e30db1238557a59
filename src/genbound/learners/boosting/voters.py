"""Weak learners: given a weight for each training row, each proposes a voter."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.utils.validation import has_fit_parameter

from genbound.core.arrays import Array, Floats, Labels, Mask
from genbound.core.progress import listening
from genbound.learners.boosting.rounds import LIGHTEST, UNITS
from genbound.trees.forest import LEAF, VOTE, Tree
from genbound.trees.grower import Grower
from genbound.trees.workspace import TIE


class Problem(NamedTuple):
    """The training rows that have weight. Every class from 0 upward is among the labels."""

    labels: Labels
    weights: Floats
    n_classes: int
    size: float
    """The number of rows, where a whole-number weight counts as repeats."""


class Vote(NamedTuple):
    """The outcome of boosting: for each voter, its weight and its error in its own round."""

    voters: list[Any]
    weights: Floats
    errors: Floats


WeakLearner = Callable[[Floats], tuple[Any, Mask]]
"""From the rows' weights to a voter and the rows that it gets wrong."""


def start_from(grower: Grower, weights: Floats) -> Floats:
    """Give the grower these row weights. Returns them in units, before rounding."""
    exact_units = np.maximum(weights / weights.max(), LIGHTEST)
    grower.rows.scale[:] = 1.0
    rescale(grower, exact_units)
    return exact_units


def rescale(grower: Grower, exact_units: Floats) -> None:
    """Give every class `UNITS` units, and make the weights sum to 1."""
    labels, scale = grower.rows.labels, grower.rows.scale
    totals = np.bincount(labels, exact_units)
    exact_units *= (UNITS / totals)[labels]
    np.ceil(exact_units, out=grower.rows.units)
    scale *= totals
    scale[:] = np.maximum(scale / scale.sum(), LIGHTEST) / UNITS
    grower.recount()


def grow_tree(grower: Grower, weights: Floats) -> tuple[Tree, NDArray[np.intp]]:
    """A tree whose leaves vote 1 for their heaviest class, and the number of each row's leaf."""
    start_from(grower, weights)
    grower.grow()
    nodes, categories = grower.structure()
    nodes, leaves = nodes.copy(), np.flatnonzero(nodes["feature"] == LEAF)
    nodes["n_votes"][leaves] = 1
    mass = grower.growth.totals[leaves] * grower.rows.scale
    votes = np.zeros(len(leaves), VOTE)
    votes["label"] = (mass * (1 + TIE) >= mass.max(axis=1, keepdims=True)).argmax(axis=1)
    votes["weight"] = 1.0

    starts, ends = grower.growth.spans[leaves].T
    in_order, leaf_of = np.argsort(starts), np.empty(len(weights), np.intp)
    leaf_of[grower.rows.order] = np.repeat(in_order, (ends - starts)[in_order])
    return Tree(nodes, categories, votes), leaf_of


def tree_voter(grower: Grower, weights: Floats) -> tuple[Tree, Mask]:
    tree, leaf_of = grow_tree(grower, weights)
    return tree, tree.votes["label"][leaf_of] != grower.rows.labels


def estimator_learner(
    estimator: Any, X: Array, y: Array, size: float, random: np.random.RandomState
) -> WeakLearner:
    """Copies of a classifier, fitted with weights that sum to `size`, or else on a resample."""
    weighs = has_fit_parameter(estimator, "sample_weight")
    seeded = [name for name in estimator.get_params() if name.split("__")[-1] == "random_state"]

    def propose(weights: Floats) -> tuple[Any, Mask]:
        shares = weights / weights.sum()
        rows = np.flatnonzero(shares) if weighs else random.choice(len(y), len(y), p=shares)
        # Many classifiers refuse rows of one class.
        voter = DummyClassifier() if (y[rows] == y[rows[0]]).all() else clone(estimator)
        if type(voter) is type(estimator):
            voter.set_params(**{name: random.randint(2**31 - 1) for name in seeded})
        with listening(None):
            voter.fit(X[rows], y[rows], **{"sample_weight": size * shares[rows]} if weighs else {})
        return voter, np.ravel(voter.predict(X)) != y

    return propose

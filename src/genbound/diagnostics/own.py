"""genbound's own voting learners."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from genbound.core.arrays import Floats
from genbound.diagnostics.parts import CATEGORIES, Parts, TreeVoters, unless_split_on
from genbound.diagnostics.scikit_learn import tree_voters
from genbound.diagnostics.scorer import SOFT_VOTE, Scorer, normalised
from genbound.learners.boosting.booster import Booster
from genbound.learners.grid_vote import GridVote
from genbound.learners.readable.stump_search import ShortStumps
from genbound.learners.votes.dirichlet import DirichletMarginVote
from genbound.learners.votes.forest import OutOfBagForest
from genbound.trees.forest import LEAF, Forest

_SELF_CERTIFYING = "its voters were built for a bound of its own, which `genbound explain` shows"


def reader_for(model: Any) -> Callable[[Any, int | None], Scorer] | None:
    if isinstance(model, Booster):
        return _booster
    if isinstance(model, ShortStumps):
        return _scorecard
    if isinstance(model, DirichletMarginVote | GridVote | OutOfBagForest):
        return _fixed_vote
    return _soft_vote if hasattr(model, "predict_proba") else None


def _soft_vote(model: Any, rounds: int | None) -> Scorer:
    return Scorer.of(model, parts=SOFT_VOTE).at(rounds)


def _fixed_vote(model: Any, rounds: int | None) -> Scorer:
    def shares(X: Floats) -> Floats:
        votes = model.votes(X)
        return votes / votes.sum(axis=1, keepdims=True)

    return replace(Scorer.of(model).at(rounds), kind="vote", scores=shares, parts=_SELF_CERTIFYING)


def _scorecard(model: ShortStumps, rounds: int | None) -> Scorer:
    card = model.model_
    # About its middle, a question gives or takes half of its points.
    middle = card.start + np.bincount(card.labels, card.points, len(card.start)) / 2
    swing = np.bincount(card.labels, np.abs(card.points), len(card.start)) / 2
    centre = ((middle + swing).max() + (middle - swing).min()) / 2

    def scores(X: Floats) -> Floats:
        points = card.scores(X).T - centre
        return normalised(points, np.abs(middle - centre) + swing)[:, : len(card.start)]

    return replace(
        Scorer.of(model).at(rounds), kind="scores", scores=scores, parts=_SELF_CERTIFYING
    )


def _booster(model: Booster, rounds: int | None) -> Scorer:
    stage = Scorer.of(model).at(rounds, model.n_estimators_, planned=model.n_estimators)
    weights, forest = model.estimator_weights_[: stage.rounds], getattr(model, "_forest", None)
    # Summed in the predictor's order, so that a unanimous vote gives exactly 1.
    total = np.cumsum(weights)[-1] or 1.0

    def scores(X: Any) -> Floats:
        return np.vstack(list(model._scores(model._checked(X), stage.rounds))) / total

    if forest is not None and not _votes_once(forest, weights):
        return replace(stage, scores=scores, parts=SOFT_VOTE)
    if not weights.any():
        voters: Parts = "no voter has any weight"
    elif forest is None:
        voters = tree_voters(model, model.estimators_[: stage.rounds], weights)
    elif forest.category_start[(starts := forest.tree_start[: len(weights) + 1])[-1]]:
        voters = CATEGORIES
    else:
        leaves, n_classes = max(2, (int(np.diff(starts).max()) + 1) // 2), len(model.classes_)
        voters = TreeVoters(lambda: forest, weights, leaves, model.n_features_in_, n_classes, 64)
    voters = unless_split_on(voters, list(model._levels))
    steps = total / 2 if getattr(model, "cost", None) == "exponential" else None
    return replace(stage, kind="vote", scores=scores, parts=voters, total_step=steps)


def _votes_once(forest: Forest, weights: Floats) -> bool:
    """Whether every leaf gives its tree's whole weight to one class."""
    starts = forest.tree_start[: len(weights) + 1]
    of_node = np.repeat(weights, np.diff(starts))
    leaves = np.flatnonzero((forest.feature[: starts[-1]] == LEAF) & (of_node > 0))
    return bool(
        (np.diff(forest.vote_start)[leaves] == 1).all()
        and (forest.vote_weight[forest.vote_start[leaves]] == of_node[leaves]).all()
    )

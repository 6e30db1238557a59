"""Votes certified on their training rows, and the leaks that would break them."""

from dataclasses import replace
from functools import partial

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from benchmarks.coverage import worlds
from benchmarks.coverage.simulation import Case
from genbound import bounds, certify_out_of_bag
from genbound.learners.votes.dirichlet import DirichletMarginVote, StochasticVote
from genbound.learners.votes.forest import OutOfBagForest
from genbound.procedures.in_memory import as_frame, own_sample
from genbound.procedures.no_holdout import fit_without_holdout

# Twenty rows prove something about a vote only where one class prevails.
_LOPSIDED = worlds.World(worlds.NOISY.points, np.tile([0.95, 0.05], (len(worlds.NOISY.points), 1)))


class _ForestWithoutBags(OutOfBagForest):
    def _grow_committee(self, rows, bag, seeds):
        return super()._grow_committee(rows, np.ones_like(bag), seeds)


class _LearnedVoters:
    def _search(self, rows, delta):
        return super()._search(replace(rows, fixing_X=rows.X, fixing_y=rows.y), delta)


class _LeakyStochasticVote(_LearnedVoters, StochasticVote):
    pass


class _LeakyMarginVote(_LearnedVoters, DirichletMarginVote):
    pass


def _true_risk(model, world):
    points = as_frame(world.points)
    if not model.randomized:
        return world.risk(model.predict(points))
    # With two classes, a drawn vote's chance of naming the first is a beta tail.
    scores = model.learner.votes(world.points)
    first = 1 - bounds.vote_dirichlet_loss(scores[:, 0], scores[:, 1:].sum(axis=1))
    right = world.label_chances[:, model.classes_]
    return 1 - float(np.mean(first * right[:, 0] + (1 - first) * right[:, -1]))


def _learned(kind, settings, world, n_rows, rng, delta):
    seed = int(rng.integers(2**32))
    sample = own_sample(*world.draw(n_rows, rng))
    learners = {"vote": kind(random_state=seed, **settings)}
    result = fit_without_holdout(learners, worlds.as_independent(sample, delta, seed))
    return result.certificate.risk_bound, _true_risk(result.model, world)


def _users_forest(world, n_rows, optimize, rng, delta):
    X, y = world.draw(n_rows, rng)
    seed = int(rng.integers(2**32))
    forest = RandomForestClassifier(5, max_samples=n_rows // 4, random_state=seed).fit(X, y)
    vote = certify_out_of_bag(
        forest, X, y, delta=delta, optimize_weights=optimize, independent=True
    )
    return vote.risk_bound, world.risk(vote.predict(world.points))


def _oversampled_table(rng, delta):
    X, y = (np.repeat(part, 6, axis=0) for part in worlds.PURE_NOISE.draw(100, rng))
    forest = RandomForestClassifier(5, random_state=int(rng.integers(2**32))).fit(X, y)
    return certify_out_of_bag(forest, X, y, delta=delta, independent=True).risk_bound, 0.5


def _cases(procedure, kind, twin, fault, **settings):
    def case(situation, learner, world, n_rows, **options):
        trial = partial(_learned, learner, settings, world, n_rows)
        return Case(procedure, situation, trial, quick_trials=12, **options)

    return [
        case("15% label noise", kind, worlds.NOISY, 300),
        case("risk near 0", kind, worlds.NEARLY_CLEAN, 500),
        case("pure noise", kind, worlds.PURE_NOISE, 200),
        case("20 rows", kind, _LOPSIDED, 20),
        case(fault, twin, worlds.PURE_NOISE, 100, broken=True),
    ]


def _user_case(situation, *arguments):
    return Case("a user's forest", situation, partial(_users_forest, *arguments), quick_trials=12)


_LEAK = "voters grown on the certifying rows"

CASES = [
    *_cases("forest", OutOfBagForest, _ForestWithoutBags, "bags hold every row", n_trees=1),
    *_cases("dirichlet", StochasticVote, _LeakyStochasticVote, _LEAK, effort="low"),
    *_cases("dirichlet-margin", DirichletMarginVote, _LeakyMarginVote, _LEAK, effort="low"),
    _user_case("15% label noise, optimised weights", worlds.NOISY, 500, True),
    _user_case("risk near 0", worlds.NEARLY_CLEAN, 500, False),
    _user_case("pure noise, 5% of one class", _LOPSIDED, 200, False),
    _user_case("20 rows", _LOPSIDED, 20, False),
    Case("a user's forest", "copied rows", _oversampled_table, broken=True, quick_trials=12),
]

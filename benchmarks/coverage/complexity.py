"""Certificates from a class's complexity, and the shortcuts that would break them."""

import math
from functools import partial

import numpy as np
from sklearn.dummy import DummyClassifier

from benchmarks.coverage.simulation import Case
from benchmarks.coverage.worlds import NEARLY_CLEAN, NOISY, PURE_NOISE, THREE_CLASSES, World
from genbound import bounds
from genbound import complexity as cx

_DRAWS = 16
_GRID = cx.Stumps([[0.25, 0.5, 0.75, 1.0]] * 4)
_CENTRED = World(2 * NEARLY_CLEAN.points - [1.5, 1, 1, 1], NEARLY_CLEAN.label_chances)
_TREES = [cx.Trees(2), cx.Trees(4), cx.Trees(64)]
# So many features that a linear score can memorise a small sample.
_WIDE_NOISE = World(np.random.default_rng(1).normal(size=(2000, 100)), PURE_NOISE.label_chances)


def _fit(estimator, hypotheses, world, n_rows, rng, delta, **settings):
    X, y = world.draw(n_rows, rng)
    labels, seed = list(range(world.label_chances.shape[1])), int(rng.integers(2**32))
    model = estimator(
        hypotheses, delta=delta, labels=labels, draws=_DRAWS, random_state=seed, **settings
    )
    return model.set_params(independent=True).fit(X, y), X, y


def _certified(estimator, hypotheses, world, n_rows, bound, rng, delta):
    model, _, _ = _fit(estimator, hypotheses, world, n_rows, rng, delta, bound=bound)
    return model.certificate_.risk_bound, world.risk(model.predict(world.points))


def _without_complexity(hypotheses, world, n_rows, bound, term, rng, delta):
    """The same certificate, with `term` set to what a class of one member would have."""
    model, _, _ = _fit(cx.ERMClassifier, hypotheses, world, n_rows, rng, delta, bound=bound)
    formula = getattr(bounds, model.certificate_.theorem.replace("-", "_"))
    broken = formula(**{**model.certificate_.evidence, **term}, delta=delta)
    return broken, world.risk(model.predict(world.points))


def _weak_maximiser(formula, rng, delta):
    """A memoriser's class is measured with a learner that cannot find its best fits."""
    X, y = PURE_NOISE.draw(200, rng)
    weak, seed = DummyClassifier(), int(rng.integers(2**32))
    if formula is bounds.maximum_discrepancy:
        measured = cx.maximum_discrepancy(weak, X, y, draws=1, random_state=seed)
    else:
        measured = cx.rademacher(weak, X, draws=1, random_state=seed)
    error = 1 - cx.ERMClassifier(cx.Trees(200)).fit(X, y).score(X, y)
    return formula(error, measured.values["estimate"], len(y), delta), 0.5


def _cover_of_the_trained_model(rng, delta):
    model, X, y = _fit(cx.ERMClassifier, cx.Trees(200), PURE_NOISE, 200, rng, delta)
    trained = cx.Finite([model.predict(X)], labels=[0, 1])
    return cx.certify(trained.member(0), None, y, bound="chaining", delta=delta).risk_bound, 0.5


def _penalty_of_the_smallest_class(rng, delta):
    model, _, _ = _fit(cx.SRMClassifier, [_GRID, cx.Trees(200)], PURE_NOISE, 200, rng, delta)
    table = model.candidates_
    return table.training_error.min() + table.penalty.min(), 0.5


def _vote_of_stumps(rng, delta):
    X, y = NEARLY_CLEAN.draw(1000, rng)
    learner = cx.ERMClassifier(_GRID, bound="finite", independent=True)
    voters = [learner.fit(X[i::2], y[i::2]).member_ for i in (0, 1)]
    vote = cx.AbsoluteConvexHull(_GRID).member(voters, [0.6, 0.4])
    seed = int(rng.integers(2**32))
    found = cx.certify(vote, X, y, delta=delta, draws=_DRAWS, random_state=seed, independent=True)
    return found.risk_bound, NEARLY_CLEAN.risk(vote.predict(NEARLY_CLEAN.points))


def _complexity_limit(field, rng, delta):
    """On 10 rows the two constants have the complexity E|mean σ| = C(10, 5)/2¹⁰."""
    constants = cx.Finite(np.outer([1, -1], np.ones(10)))
    measured = cx.rademacher(constants, draws=4, delta=delta, random_state=int(rng.integers(2**32)))
    return getattr(measured, field), math.comb(10, 5) / 2**10


def _erm(procedure, situation, hypotheses, world, n_rows, bound):
    trial = partial(_certified, cx.ERMClassifier, hypotheses, world, n_rows, bound)
    return Case(procedure, situation, trial, quick_trials=25)


def _srm(situation, classes, world, n_rows):
    trial = partial(_certified, cx.SRMClassifier, classes, world, n_rows, "best")
    return Case("structural risk minimisation", situation, trial, quick_trials=25)


def _twin(procedure, situation, trial, *arguments):
    return Case(procedure, situation, partial(trial, *arguments), broken=True, quick_trials=25)


def _on_stumps(procedure, bound, hypotheses=_GRID):
    return [
        _erm(procedure, "stumps, pure noise", hypotheses, PURE_NOISE, 401, bound),
        _erm(procedure, "stumps, risk near 0", hypotheses, NEARLY_CLEAN, 1000, bound),
    ]


_TINY = World(NEARLY_CLEAN.points[:, :1].round(), NEARLY_CLEAN.label_chances)
_ONE_CUT = cx.Finite([lambda X: X[:, 0] > 0.5])

CASES = [
    *_on_stumps("finite class", "finite"),
    _erm("finite class", "stumps, 20 rows", _GRID, NOISY, 20, "finite"),
    _twin(
        "finite class",
        "the best of many stumps, counted as one",
        _without_complexity,
        _GRID,
        PURE_NOISE,
        100,
        "finite",
        {"models": 1},
    ),
    *_on_stumps("VC", "vc", cx.Stumps()),
    _erm(
        "VC",
        "relative bound, halfspaces, risk near 0",
        cx.Halfspaces(),
        NEARLY_CLEAN,
        500,
        "vc-relative",
    ),
    _erm("VC", "halfspaces, pure noise", cx.Halfspaces(), PURE_NOISE, 500, "best"),
    _erm("VC", "one-feature stumps, 20 rows", cx.Stumps(), _TINY, 20, "vc"),
    _twin(
        "VC",
        "a memorising tree with no complexity term",
        _without_complexity,
        cx.Trees(64),
        PURE_NOISE,
        100,
        "vc",
        {"log_growth": 0},
    ),
    *_on_stumps("random signs", "rademacher", cx.Stumps()),
    _erm("random signs", "one rule, 20 rows", _ONE_CUT, _TINY, 20, "rademacher"),
    _twin("random signs", "a heuristic maximiser", _weak_maximiser, bounds.rademacher_monte_carlo),
    *_on_stumps("maximum discrepancy", "discrepancy", cx.Stumps()),
    _erm("maximum discrepancy", "one rule, 20 rows", _ONE_CUT, _TINY, 20, "discrepancy"),
    _twin(
        "maximum discrepancy", "a heuristic maximiser", _weak_maximiser, bounds.maximum_discrepancy
    ),
    _erm("chaining", "stumps, pure noise", _GRID, PURE_NOISE, 2000, "chaining"),
    _erm("chaining", "stumps, risk near 0", _GRID, NEARLY_CLEAN, 1000, "chaining"),
    _twin("chaining", "a cover of the trained model alone", _cover_of_the_trained_model),
    _erm("margins of scores", "linear, L2, risk near 0", cx.Linear(2), _CENTRED, 500, "best"),
    _erm("margins of scores", "linear, L1, risk near 0", cx.Linear(2, 1), _CENTRED, 500, "best"),
    _erm("margins of scores", "linear, 15% label noise", cx.Linear(4), NOISY, 3000, "best"),
    _erm(
        "margins of scores",
        "Gaussian kernel, risk near 0",
        cx.Kernel(2, gamma=0.5),
        _TINY,
        200,
        "best",
    ),
    Case("margins of scores", "a vote of stumps", _vote_of_stumps, quick_trials=25),
    _twin(
        "margins of scores",
        "a memorising score with no complexity term",
        _without_complexity,
        cx.Linear(2),
        _WIDE_NOISE,
        60,
        "best",
        {"rademacher": 0},
    ),
    _srm("trees, three classes", _TREES[:2], THREE_CLASSES, 1000),
    _srm("stumps to a memorising tree, pure noise", [_GRID, *_TREES[1:]], PURE_NOISE, 200),
    _srm("stumps and trees, risk near 0", [cx.Stumps(), cx.Trees(4)], NEARLY_CLEAN, 500),
    _srm("stumps to a memorising tree, 20 rows", [_GRID, cx.Trees(20)], NOISY, 20),
    _twin(
        "structural risk minimisation",
        "the richest fit with the smallest penalty",
        _penalty_of_the_smallest_class,
    ),
    Case(
        "limit on Rademacher complexity",
        "10 rows, 4 draws",
        partial(_complexity_limit, "upper_bound"),
    ),
    Case(
        "limit on Rademacher complexity",
        "the bare estimate",
        partial(_complexity_limit, "estimate"),
        broken=True,
    ),
]

"""The learners that are certified on their own training rows, and a user's forest."""

from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier

from benchmarks.coverage import faults, worlds
from benchmarks.coverage.simulation import LEAKED, Case, Fault, Twin, checked
from genbound import CertifiedClassifier, PickToLearn, certify_out_of_bag
from genbound.learners.gaussian.learner import GaussianKernel, GaussianLinear
from genbound.learners.votes.forest import OutOfBagForest

_DRAWS = 200_000
_PICKING = "learners.compression.pick_to_learn"
# These save time and have no part in a bound: a second model for a warning, and long runs of picks.
_briefly = faults.both(
    faults.replaced("procedures.training.holdout_advice", lambda *_: []),
    faults.replaced(f"{_PICKING}._MOST_PICKS", 60),
)


def _learned(learner, world, n_rows, rng, delta):
    model = CertifiedClassifier(
        learner, delta, worlds.seed(rng), holdout=False, effort="low", independent=True
    )
    with _briefly():
        model.fit(*world.draw(n_rows, rng))
    if model.certificate_.predictor == "deterministic":
        return checked(model.certificate_, world.risk(model.predict(world.points)))
    return checked(model.certificate_, _sampled_risk(model, world, rng))


def _sampled_risk(model, world, rng):
    """Of the draws that the model really makes. The standard error is below 0.001."""
    if np.ptp(world.label_chances) == 0:
        return 0.5
    many = worlds.World(*(np.repeat(a, _DRAWS // len(a), axis=0) for a in vars(world).values()))
    return many.risk(model.estimator_.predict(model._as_fitted(many.points), worlds.seed(rng)))


class _Sign(ClassifierMixin, BaseEstimator):
    """It learns nothing, so Pick-to-Learn picks just the rows that it gets wrong."""

    def fit(self, X, y):
        self.classes_ = np.arange(2)
        return self

    def predict(self, X):
        return (X[:, 0] > 0).astype(int)


def _picking_to_the_end(estimator, n_rows, rng, delta):
    """Where a run stops is a free choice, and only a finished one has Pick-to-Learn's theorem."""
    last = faults.replaced(f"{_PICKING}._best_count", lambda run, *_: len(run.picked))
    with last():
        return _learned(PickToLearn(estimator), worlds.NOISY, n_rows, rng, delta)


class _BlindSpot(ClassifierMixin, BaseEstimator):
    """Says 1, except at the point 0 and at one other that its seed names."""

    def __init__(self, random_state=None):
        self.random_state = random_state

    def fit(self, X, y):
        self.classes_ = np.arange(2)
        return self

    def predict(self, X):
        return 1 - np.isin(X[:, 0], [0, 1 + self.random_state % 5])


_SIX_POINTS = worlds.World(np.arange(6.0)[:, None], np.eye(2)[np.sign(np.arange(6))])


def _out_of_bag(forest, world, n_rows, rng, delta):
    X, y = world.draw(n_rows, rng)
    fitted = forest(random_state=worlds.seed(rng)).fit(X, y)
    vote = certify_out_of_bag(fitted, X, y, delta=delta, independent=True)
    return checked(vote.certificate_, world.risk(vote.predict(world.points)))


class _Broken(NamedTuple):
    """A twin for any learner, with the population on which its fault matters."""

    name: str
    fault: Fault
    world: worlds.World
    n_rows: int
    trials: int = 4
    caught: bool = True

    def of(self, learner):
        trial = partial(_learned, learner, self.world, self.n_rows)
        return Twin(self.name, self.fault, self.trials, trial, self.caught)


def _case(name, learner, n_rows, trials, *broken, **power):
    trial, twins = partial(_learned, learner, worlds.NOISY, n_rows), (b.of(learner) for b in broken)
    return Case("no hold-out", name, trial, trials, twins=tuple(twins), **power)


def _gaussian(kind, method):
    return kind(method=method, effort="low")


_FREE_ROWS = faults.replaced("bounds._binomial.log_choose", lambda n, kept: 0.0 * kept)
_FREE_BITS = faults.both(
    faults.uncharged("occam", bits=0),
    faults.replaced("learners.readable.menu.Menu.errors_per_bit", lambda *_: 0.02),
)
_LEAK = _Broken(LEAKED, faults.fixed_by_certifying_rows, worlds.WIDE_NOISE, 100)
_UNPAID_BITS = _Broken("bits are not paid for", _FREE_BITS, worlds.coin_flips(20), 100, 10)
_UNPAID_ROWS = _Broken("the choice of rows is not paid for", _FREE_ROWS, worlds.NOISE, 200)
_ALL_OUT_OF_BAG = faults.replaced(
    "procedures.out_of_bag.certifying.audited_outside",
    lambda bagged, matrix, codes: np.ones((len(bagged.members), len(codes)), bool),
)
_TWO_BLIND_SPOTS = partial(BaggingClassifier, _BlindSpot(), 2, max_samples=0.01)
_DEEP_TREES = partial(RandomForestClassifier, 5, max_samples=2.0)

CASES = [
    _case(
        "the default menu",
        None,
        5000,
        4,
        _LEAK._replace(world=worlds.NOISE, n_rows=100, trials=3),
        catches=(),
    ),
    _case("`tree`", "tree", 10_000, 40, _UNPAID_BITS, _LEAK._replace(caught=False)),
    _case("`stumps`", "stumps", 10_000, 20, _UNPAID_BITS, _LEAK._replace(caught=False)),
    _case(
        "`svm`",
        "svm",
        2000,
        4,
        _UNPAID_ROWS._replace(trials=20),
        _LEAK._replace(world=worlds.coin_flips(300), n_rows=60, trials=8),
        cut=0.75,
        catches=(),
    ),
    _case("`pick-to-learn`", "pick-to-learn", 5000, 4, _UNPAID_ROWS._replace(n_rows=100), _LEAK),
    _case(
        "`pick-to-learn-fourier`",
        "pick-to-learn-fourier",
        5000,
        4,
        _UNPAID_ROWS._replace(n_rows=100),
        _LEAK,
        in_suite=False,
    ),
    Case(
        "no hold-out",
        "Pick-to-Learn around a user's estimator",
        partial(_picking_to_the_end, _Sign(), 1400),
        20,
        catches=(),
    ),
    _case("`linear`, one draw", _gaussian(GaussianLinear, "draw"), 10_000, 12, _LEAK),
    _case("`kernel`, one draw", _gaussian(GaussianKernel, "draw"), 10_000, 6, _LEAK),
    _case("`linear`, by its margin", _gaussian(GaussianLinear, "margin"), 20_000, 8, _LEAK),
    _case("`forest`", OutOfBagForest(n_trees=1), 20_000, 8, _LEAK, cut=0.62, catches=()),
    _case("`dirichlet`", "dirichlet", 10_000, 6, _LEAK),
    _case("`dirichlet-margin`", "dirichlet-margin", 20_000, 6, _LEAK),
    _case("`progressive`", "progressive", 10_000, 6, _LEAK),
    Case(
        "a user's forest",
        "two voters with different blind spots",
        partial(_out_of_bag, _TWO_BLIND_SPOTS, _SIX_POINTS, 50_000),
        20,
        slack=0.8,
        twins=(
            Twin(LEAKED, _ALL_OUT_OF_BAG, 5, partial(_out_of_bag, _DEEP_TREES, worlds.NOISE, 500)),
        ),
    ),
]

"""The mixture of K folds' models, and the pooled interval that is often put in its place."""

from functools import partial

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.tree import DecisionTreeClassifier

from benchmarks.coverage import worlds
from benchmarks.coverage.simulation import Case
from genbound import bounds, cross_certify

_FOLD_ROWS = 21
_STUMP = DecisionTreeClassifier(max_depth=1)


class _Parity(ClassifierMixin, BaseEstimator):
    """Always says the parity of its training folds' majorities.

    When all the majorities have even parity, that is the majority of the fold left out. So half
    the time, every fold is lucky at once.
    """

    def fit(self, X, y):
        self.label_ = int(np.sum(y.reshape(-1, _FOLD_ROWS).mean(axis=1) > 0.5) % 2)
        return self

    def predict(self, X):
        return np.full(len(X), self.label_)


def _fit(estimator, world, n_rows, folds, rng, delta):
    X, y = world.draw(n_rows, rng)
    seed = int(rng.integers(2**32))
    model = cross_certify(
        estimator, X, y, folds, delta=delta, random_state=seed, independent=True, n_jobs=1
    )
    risks = [world.risk(member.predict(world.points)) for member in model.estimators_]
    return model.certificate_, float(model.weights_ @ risks)


def _certified(estimator, world, n_rows, folds, rng, delta):
    certificate, risk = _fit(estimator, world, n_rows, folds, rng, delta)
    return certificate.risk_bound, risk


def _one_binomial(rng, delta):
    n_rows = 10 * _FOLD_ROWS
    certificate, risk = _fit(_Parity(), worlds.PURE_NOISE, n_rows, 10, rng, delta)
    return bounds.holdout(np.sum(certificate.evidence["errors"]), n_rows, delta), risk


def _case(situation, *setting):
    return Case("cross-fitting", situation, partial(_certified, *setting), quick_trials=40)


CASES = [
    _case("stumps, 15% label noise, 2 folds", _STUMP, worlds.NOISY, 500, 2),
    _case("stumps, risk near 0", _STUMP, worlds.NEARLY_CLEAN, 2000, 5),
    _case("stumps, 20 rows", _STUMP, worlds.NOISY, 20, 3),
    _case("an unstable learner, pure noise", _Parity(), worlds.PURE_NOISE, 10 * _FOLD_ROWS, 10),
    _case("an unstable learner, 40 folds", _Parity(), worlds.PURE_NOISE, 40 * _FOLD_ROWS, 40),
    Case(
        "cross-fitting", "an unstable learner's folds as one binomial", _one_binomial, broken=True
    ),
]

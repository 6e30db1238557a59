"""The procedures that train on some rows and certify on others."""

from functools import partial

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.dummy import DummyClassifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from benchmarks.coverage import faults, worlds
from benchmarks.coverage.simulation import DOUBLED, DROPPED, LEAKED, Case, Checked, Twin, checked
from genbound import CertifiedClassifier, CertifiedRegressor, cross_certify, explain
from genbound.learners.grid_vote import GridVote

_MEMORISER = DecisionTreeClassifier(random_state=0)
_OWNERS = 3000


def _fit(estimator, world, n_rows, rng, delta):
    model = CertifiedClassifier(estimator, delta, worlds.seed(rng), effort="low", independent=True)
    model.fit(*world.draw(n_rows, rng))
    return checked(model.certificate_, world.risk(model.predict(world.points)))


def _regression(world, n_rows, rng, delta):
    """The targets are the classes as numbers, so a miss is the distance to 0 or to 1."""
    X, y = world.draw(n_rows, rng)
    model = CertifiedRegressor(
        DecisionTreeRegressor(), clip=0.6, delta=delta, random_state=0, independent=True
    )
    misses = np.abs(model.fit(X, 1.0 * y).predict(world.points)[:, None] - [0, 1])
    return checked(model.certificate_, np.mean(2 * world.label_chances * misses.clip(0, 0.6)))


def _dependent(reading, sizes, rng, delta):
    """An owner, a person or a day, brings several rows that share their traits and their label.

    The traits say nothing about a new owner's label.
    """
    owners = np.repeat(np.arange(_OWNERS), rng.choice(sizes, _OWNERS))
    X = pd.DataFrame(rng.normal(size=(_OWNERS, 2))[owners], columns=["a", "b"])
    if reading != "copies":
        X += rng.normal(0, 1e-4, X.shape)
    if reading == "people":
        X["x3"] = rng.permutation(_OWNERS)[owners]
    if reading == "days":
        X["day"] = owners
    order = np.arange(len(X)) if reading in ("days", "neighbours") else rng.permutation(len(X))
    y = rng.integers(2, size=_OWNERS)[owners]
    model = CertifiedClassifier(_MEMORISER, delta, 0).fit(X.iloc[order], y[order])
    return checked(model.certificate_, 0.5)


def _sorted_by_class(rng, delta):
    """Independent rows that predict nothing, with the class of a fifth of them first."""
    y = np.sort(rng.random(3000) > 0.2)
    X = rng.integers(50, size=(len(y), 3))
    model = CertifiedClassifier(DummyClassifier(), delta, 0, independent=True).fit(X, y)
    return checked(model.certificate_, 0.2)


class _Parity(ClassifierMixin, BaseEstimator):
    """Always says the parity of its training folds' majorities.

    When all the majorities have even parity, that is the majority of the fold left out. So half
    the time, every fold is lucky at once.
    """

    FOLD_ROWS = 21

    def fit(self, X, y):
        self.label_ = int(np.sum(y.reshape(-1, self.FOLD_ROWS).mean(axis=1) > 0.5) % 2)
        return self

    def predict(self, X):
        return np.full(len(X), self.label_)


def _cross_fitted(estimator, world, n_rows, folds, rng, delta):
    settings = {"delta": delta, "random_state": worlds.seed(rng), "independent": True, "n_jobs": 1}
    model = cross_certify(estimator, *world.draw(n_rows, rng), folds, **settings)
    risks = [world.risk(member.predict(world.points)) for member in model.estimators_]
    return checked(model.certificate_, model.weights_ @ risks)


def _ladder(world, n_rows, rng, delta):
    settings = {"delta": delta, "random_state": worlds.seed(rng), "independent": True}
    ladder = explain(*world.draw(n_rows, rng), GridVote(20), **settings)
    risk = world.risk(ladder.model.predict(pd.DataFrame(world.points)))
    rungs = [Checked(rung.claim, risk, rung.theorem) for rung in ladder.rungs]
    return checked(ladder.certificate, risk) + rungs


def _with_own_fold(fit_fold, estimator, sample, parts, fold, seed):
    return fit_fold(estimator, sample, [*parts, parts[fold]], fold, seed)


def _leak(trial, fault=faults.trained_on_held_rows, trials=4):
    return Twin(LEAKED, fault, trials, trial)


def _found(situation, reading, sizes=(3, 4, 5)):
    twins = (Twin("the rows are not checked", _UNCHECKED, 4), _leak(None))
    trial = partial(_dependent, reading, sizes)
    return Case("fit, dependent rows", situation, trial, 8, catches=(), twins=twins)


_UNCHECKED = faults.replaced("sampling.choosing.find_dependence", lambda *_, **__: None)
_ONE_SHUFFLE = faults.replaced("tables.digest.derived_seed", lambda given, _: given)
_OWN_FOLD = faults.around("procedures.cross_fitting._fit_fold", _with_own_fold)
_AS_ONE_FOLD = faults.around(
    "procedures.cross_fitting._claim",
    lambda claim, errors, sizes, delta: claim([sum(errors)], sizes.sum(keepdims=True), delta),
)

CASES = [
    Case(
        "fit",
        "a user's tree",
        partial(_fit, _MEMORISER, worlds.NOISY, 3000),
        400,
        slack=0.7,
        catches=(DOUBLED, DROPPED),
        twins=(_leak(partial(_fit, _MEMORISER, worlds.NOISE, 200)),),
    ),
    Case(
        "fit",
        "the default learner, `auto`",
        partial(_fit, None, worlds.NOISY, 5000),
        4,
        catches=(),
        twins=(_leak(partial(_fit, None, worlds.ROTE, 1000), trials=3),),
    ),
    Case(
        "fit",
        "a table sorted by class",
        _sorted_by_class,
        100,
        slack=0.5,
        twins=(Twin("one shuffle for every table", _ONE_SHUFFLE, 30),),
    ),
    Case(
        "fit",
        "regression",
        partial(_regression, worlds.NOISY, 10_000),
        40,
        twins=(_leak(partial(_regression, worlds.NOISE, 200)),),
    ),
    _found("people, in a column named x3", "people"),
    _found("runs: four rows a person, with no id", "neighbours", [4]),
    Case(
        "fit, dependent rows",
        "runs: three to five rows a person",
        partial(_dependent, "neighbours", [3, 4, 5]),
        200,
        in_suite=False,
    ),
    _found("copies", "copies"),
    _found("days", "days"),
    Case(
        "cross-fitting",
        "two folds",
        partial(_cross_fitted, _MEMORISER, worlds.NOISY, 10_000, 2),
        40,
        twins=(
            _leak(partial(_cross_fitted, _MEMORISER, worlds.NOISE, 200, 2), _OWN_FOLD),
            Twin(
                "folds that are lucky together count as one",
                _AS_ONE_FOLD,
                40,
                partial(_cross_fitted, _Parity(), worlds.NOISE, 10 * _Parity.FOLD_ROWS, 10),
            ),
        ),
    ),
    Case(
        "cross-fitting",
        "forty folds, pooled",
        partial(_cross_fitted, DummyClassifier(), worlds.NOISY, 40_000, 40),
        4,
        catches=(),
    ),
    Case(
        "explain",
        "the best rung, and each alone",
        partial(_ladder, worlds.NOISY, 20_000),
        20,
        twins=(_leak(partial(_ladder, worlds.WIDE_NOISE, 100), faults.overlapping_split),),
    ),
]

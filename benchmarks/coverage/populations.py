"""Tables whose rows are not independent or not shuffled, through the whole default `fit`.

A population has finitely many owners (people, or kinds of day), each with a few possible rows. An
owner's rows share their traits and lean to one label, which the traits hardly predict.
"""

from functools import partial
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.dummy import DummyClassifier

from benchmarks.coverage.simulation import Case
from genbound import CertifiedClassifier

_OWNERS, _ROWS_EACH = 1500, 8
_RNG = np.random.default_rng(0)
_TRAITS = _RNG.normal(size=(_OWNERS, 3))
_LEANS_TO_ONE = _TRAITS[:, 0] + 2 * _RNG.normal(size=_OWNERS) > 0
_OWNER = np.repeat(np.arange(_OWNERS), _ROWS_EACH)
_ROWS = pd.DataFrame(
    _TRAITS[_OWNER] + _RNG.normal(0, 0.05, (len(_OWNER), 3)), columns=["a", "b", "c"]
)
_CHANCE_OF_ONE = np.where(_LEANS_TO_ONE[_OWNER], 0.95, 0.05)
_FIRST_DAY, _DAYS = pd.Timestamp("2020-01-01"), 150


def _drawn(rng, n_owners):
    """Positions in `_ROWS`: four to eight of each owner's, one owner after another."""
    owners = rng.integers(_OWNERS, size=n_owners)
    sizes = rng.integers(4, _ROWS_EACH + 1, n_owners)
    parts = [rng.permutation(_ROWS_EACH)[:size] for size in sizes]
    return np.repeat(owners, sizes) * _ROWS_EACH + np.concatenate(parts), sizes


def _labels(rng, rows):
    return (rng.random(len(rows)) < _CHANCE_OF_ONE[rows]).astype(int)


def _outcome(X, y, population, delta, *, independent=False, **named):
    model = CertifiedClassifier(delta=delta, random_state=0, independent=independent)
    said = model.fit(X, y, **named).predict(population)
    return model.certificate_.risk_bound, np.mean(np.abs(said - _CHANCE_OF_ONE))


def _people(rng, delta, **options):
    """Shuffled visits, with the person under a name that says nothing."""
    population, rows = _ROWS.assign(x4=_OWNER), rng.permutation(_drawn(rng, 100)[0])
    return _outcome(population.iloc[rows], _labels(rng, rows), population, delta, **options)


def _neighbours(rng, delta):
    rows = _drawn(rng, 150)[0]
    return _outcome(_ROWS.iloc[rows], _labels(rng, rows), _ROWS, delta)


def _copies(rng, delta, **options):
    cases = rng.integers(len(_ROWS), size=200)
    order = rng.permutation(3 * len(cases)) % len(cases)
    return _outcome(_ROWS.iloc[cases[order]], _labels(rng, cases)[order], _ROWS, delta, **options)


def _days(rng, delta, **options):
    """Each day is an owner. The risk is that on the days of the following year."""
    rows, sizes = _drawn(rng, _DAYS)
    dates = _FIRST_DAY + pd.to_timedelta(np.repeat(np.arange(_DAYS), sizes), "D")
    later = _FIRST_DAY + pd.to_timedelta(_DAYS + _OWNER % 365, "D")
    X, population = _ROWS.iloc[rows].assign(date=dates), _ROWS.assign(date=later)
    return _outcome(X, _labels(rng, rows), population, delta, **options)


def _sorted_by_class(rng, delta, estimator=None):
    """Independent rows that predict nothing, with the class of a fifth of them first."""
    y = np.sort(rng.random(3000) > 0.2)
    X = rng.integers(50, size=(len(y), 3))
    model = CertifiedClassifier(estimator, delta=delta, random_state=0).fit(X, y)
    points = np.indices((50,) * 3).reshape(3, -1).T
    return model.certificate_.risk_bound, np.mean(np.abs(model.predict(points) - 0.8))


def _one_fixed_shuffle(rng, delta):
    with patch("genbound.tables.digest.derived_seed", lambda given, _: given):
        return _sorted_by_class(rng, delta, DummyClassifier())


def _case(procedure, situation, trial, *, broken=False, quick_trials=5, **options):
    trial = partial(trial, **options)
    return Case(f"default fit: {procedure}", situation, trial, broken, quick_trials)


CASES = [
    _case("groups", "people, named", _people, groups="x4"),
    _case("groups", "people, found", _people),
    _case("groups", "people in a row, with no id", _neighbours),
    _case("groups", "each case three times", _copies),
    _case("groups", "people taken as independent rows", _people, broken=True, independent=True),
    _case("ordered", "days, named", _days, time="date"),
    _case("ordered", "days, found", _days),
    _case("ordered", "days taken as independent rows", _days, broken=True, independent=True),
    _case("sorted", "by class", _sorted_by_class),
    _case(
        *("sorted", "by class, with a constant guess", _sorted_by_class),
        estimator=DummyClassifier(),
        quick_trials=40,
    ),
    _case(
        "sorted", "one shuffle for every table", _one_fixed_shuffle, broken=True, quick_trials=40
    ),
]

"""Every measure in `MEASURES`, on groups and less a baseline. Listing one enrols it here.

The population is one table of equally likely rows, so the true value is what counting it gives.
The contract tests compare that count with scikit-learn's. Figures are shares of the largest loss.
"""

from functools import cache, partial

import numpy as np

from benchmarks.coverage.simulation import Case
from genbound import certify
from genbound.measures import MEASURES

_SETTINGS = {
    "tolerance": {"tolerance": 0.5},
    "clip": {"clip": 1.5},
    "costs": {"costs": [[0, 1, 2], [3, 0, 1], [2, 1, 0]]},
}
_RNG = np.random.default_rng(0)
_CLASSES = _RNG.choice(3, 5000, p=[0.5, 0.3, 0.2])
_SCORES = [skill * np.eye(3)[_CLASSES] + _RNG.normal(size=(5000, 3)) for skill in (1, 1.5)]


def rows_for(name):
    """The truth, and the answers of a model and of a baseline, in the form that it reads."""
    measure = MEASURES[name]
    if measure.is_numeric:
        return _CLASSES.astype(float), *(_CLASSES + scores[:, 0] for scores in _SCORES)
    return _CLASSES, *(s if measure.needs == "k" else s.argmax(axis=1) for s in _SCORES)


def choices_for(name):
    """The keywords that ask `certify` for this measure."""
    measure = MEASURES[name]
    choices = {"metric": name.replace("-k", "-2"), **_SETTINGS.get(measure.needs, {})}
    if measure.about_one_class:
        choices["positive"] = 1
    if not measure.reads_truth:
        choices["loss"] = lambda y, said: np.abs(y - said) ** 0.5
    return choices


def _certificate(name, rows, with_baseline, **options):
    truth, said, old = (column[rows] for column in rows_for(name))
    baseline = old if with_baseline else None
    return certify(said, y=truth, baseline=baseline, **choices_for(name), **options)


@cache
def _true_value(name, with_baseline):
    return _certificate(name, slice(None), with_baseline, independent=True).empirical_risk


def _trial(name, rng, delta, *, copies=1, with_baseline=False, counted_once=True):
    draws = np.repeat(np.arange(300), copies)
    how = {"groups": draws} if copies > 1 and counted_once else {"independent": True}
    rows = rng.integers(len(_CLASSES), size=300)[draws]
    found = _certificate(name, rows, with_baseline, delta=delta, **how)
    cap = found.measure.cap
    return found.risk_bound / cap, _true_value(name, with_baseline) / cap


_WAYS = {
    "less a baseline's": {"with_baseline": True},
    "on groups": {"copies": 3},
    "on groups, less a baseline's": {"copies": 3, "with_baseline": True},
}
_PROCEDURE = "certify: every measure"
CASES = [
    *(
        Case(_PROCEDURE, f"{name}, {way}", partial(_trial, name, **options), quick_trials=10)
        for name in MEASURES
        for way, options in _WAYS.items()
    ),
    Case(
        _PROCEDURE,
        "a hundred copies counted as rows",
        partial(_trial, "error", copies=100, counted_once=False),
        broken=True,
    ),
]

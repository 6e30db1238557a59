"""`certify` on rows that come in spells, with the reading named or left to the check."""

from functools import partial
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks.coverage.simulation import Case
from genbound import certify

_DAYS, _ROWS_A_DAY = 200, 20
_DAY = np.repeat(np.arange(_DAYS), _ROWS_A_DAY)
_DATES = pd.DataFrame({"date": pd.to_datetime(_DAY, unit="D")})


def _bound(chances, rng, delta, X=None, **options):
    truth = rng.integers(2, size=len(_DAY))
    said = truth ^ (rng.random(len(_DAY)) < chances[_DAY])
    return certify(said, X, truth, delta=delta, **options).risk_bound


def _good_and_bad_days(rng, delta, **options):
    return _bound(rng.beta(0.2, 0.8, _DAYS), rng, delta, **options), 0.2


def _a_lasting_rise(rng, delta):
    """The risk is that from the last quarter on."""
    chances = np.where(np.arange(_DAYS) < 0.7 * _DAYS, 0.05, 0.4)
    return _bound(chances, rng, delta, time=_DAY), 0.4


def _all_periods_pooled(rng, delta):
    with patch("genbound.evaluate.doubts.latest_if_worse", return_value=None):
        return _a_lasting_rise(rng, delta)


def _case(situation, trial, *, broken=False, **options):
    trials = 100 if broken else 15
    return Case("certify: periods", situation, partial(trial, **options), broken, trials)


CASES = [
    _case("good and bad days, named", _good_and_bad_days, time=_DAY),
    _case("good and bad days, found", _good_and_bad_days, X=_DATES),
    _case("good and bad days, with no date", _good_and_bad_days),
    _case("a lasting rise", _a_lasting_rise),
    _case("days taken as independent rows", _good_and_bad_days, broken=True, independent=True),
    _case("a lasting rise, with all periods pooled", _all_periods_pooled, broken=True),
]

from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import TargetEncoder

from genbound import CertifiedClassifier, InputError
from genbound.checks.label_means import made_from_labels


def encoded(zone, y, how):
    by_zone = (y := pd.Series(y, dtype=float)).groupby(zone)
    sums, sizes = by_zone.transform("sum"), by_zone.transform("size")
    return {
        "plain": sums / sizes,
        "rounded": (sums / sizes).round(4),
        "in percent": (100 * sums / sizes).round().astype(int),
        "scaled": 7 - 3 * sums / sizes,
        "left out": ((sums - y) / (sizes - 1)).fillna(y.mean()),
        "left out, with gaps": (sums - y) / (sizes - 1),
        "smoothed": (sums + 10 * y.mean()) / (sizes + 10),
    }[how]


@pytest.mark.parametrize("levels", [30, 600])
@pytest.mark.parametrize(
    "how", ["plain", "rounded", "in percent", "scaled", "left out", "left out, with gaps"]
)
def test_a_mean_of_coin_flips_is_found_without_its_category(rng, levels, how):
    zone, y = rng.integers(levels, size=2000), rng.integers(2, size=2000)
    X = pd.DataFrame({"noise": rng.random(2000), "rate": encoded(zone, y, how)})
    assert made_from_labels(X, np.array(["no", "yes"])[y]) == "rate"


@pytest.mark.parametrize("how", ["plain", "left out", "smoothed"])
@pytest.mark.parametrize("numeric", [False, True])
def test_its_category_shows_any_of_them_even_in_levels_of_one_size(rng, how, numeric):
    zone = np.arange(2000) // 4
    y = rng.normal(size=2000) if numeric else rng.permutation(2000) % 2
    X = pd.DataFrame({"rate": encoded(zone, y, how)})
    assert made_from_labels(X, y, pd.DataFrame({"zone": zone.astype(str)})) == "rate"


@pytest.mark.parametrize("n", [12, 60, 400, 3000])
def test_honest_columns_pass(rng, n):
    for trial in range(40):
        chance = rng.integers(0, (top := 1 + trial % 12) + 1, n) / top
        y = (rng.random(n) < chance).astype(int)
        if trial % 4 == 0:
            y = (chance + rng.random(n)).argsort().argsort() // (n // 2)
        X = pd.DataFrame(
            {
                "calibrated": chance,
                "grade": chance * top / 2,
                "percent": (100 * chance).round().astype(int),
                "flag": 1.0 * rng.permutation(y),
                "label": y / 2,
                "rank": pd.Series(chance).rank().sub(1) / (n - 1),
                "share": rng.random(n).round(2),
                "zone": rng.integers(15, size=n),
            }
        )
        for labels in (y, chance, chance + y, chance + rng.normal(size=n) / 10 ** (trial % 6)):
            assert made_from_labels(X, labels) is None


def test_a_designed_table_passes():
    X = pd.DataFrame(product(np.arange(12) / 2, repeat=3), columns=list("abc"))
    assert made_from_labels(X, X.sum(axis=1)) is made_from_labels(X, X["a"] > X["b"]) is None


@pytest.mark.parametrize("holdout", [True, False])
def test_fit_stops_until_it_is_overruled(rng, holdout):
    zone, y = rng.integers(200, size=600), rng.integers(2, size=600)
    X = pd.DataFrame({"noise": rng.random(600), "rate": encoded(zone, y, "plain")})
    model = CertifiedClassifier(GaussianNB() if holdout else "stumps", holdout=holdout)
    with pytest.raises(InputError, match=r"column 'rate' .* --drop rate.* --declare unseen"):
        model.fit(X, y)
    assert "As you declared" in str(model.set_params(declare="unseen").fit(X, y).certificate_)


def test_an_encoder_that_was_fitted_on_other_rows_passes(rng):
    zone = rng.integers(100, size=(4000, 1))
    y = (rng.random(4000) < rng.random(100)[zone[:, 0]]).astype(int)
    rate = TargetEncoder(smooth=0).fit(zone[:2000], y[:2000]).transform(zone[2000:])
    X = pd.DataFrame({"zone": zone[2000:, 0], "rate": rate[:, 0]})
    assert made_from_labels(X, y[2000:]) is None

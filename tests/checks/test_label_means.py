from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import TargetEncoder

from genbound import CertifiedClassifier, InputError, certify_out_of_bag, complexity, margins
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
        "smoothed": (sums + 10 * y.mean()) / (sizes + 10),
        "count": sums.astype(int),
        "log odds": np.log((sums.abs() + 1) / ((sizes - sums).abs() + 1)).round(2),
        "by variance": (sums * y.var() + y.mean() * by_zone.transform("var", ddof=0))
        / (sizes * y.var() + by_zone.transform("var", ddof=0)),
    }[how]


@pytest.mark.parametrize(
    ("levels", "how"),
    [*product([30, 600], ["plain", "rounded", "in percent", "scaled"]), (30, "left out")],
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


@pytest.mark.parametrize("how", ["count", "log odds", "by variance"])
def test_its_category_shows_any_function_of_small_levels_counts(rng, how):
    zone, y = rng.integers(600, size=2000), rng.integers(2, size=2000)
    X = pd.DataFrame({"zone": zone, "visits": np.bincount(zone)[zone]})
    assert made_from_labels(X, y) is None
    assert made_from_labels(X.assign(rate=encoded(zone, y, how)), y) == "rate"


def test_three_rows_to_every_level_are_found_without_the_category(rng):
    y = rng.integers(2, size=3000)
    X = pd.DataFrame({"rate": encoded(np.arange(3000) // 3, y, "plain")})
    assert made_from_labels(X, y) == "rate"


def test_shares_in_groups_with_one_winner_pass(rng):
    race = np.repeat(np.arange(400), rng.integers(4, 18, 400))
    speed = pd.Series(rng.random(len(race))).groupby(race)
    odds = pd.Series(rng.integers(1, 9, len(race)))
    X = pd.DataFrame({"race": race, "even": 1 / speed.transform("size")})
    X["share"] = odds / odds.groupby(race).transform("sum")
    assert made_from_labels(X, speed.rank() == 1) is None


def test_lists_below_a_run_of_gaps_are_no_levels(rng):
    X = pd.DataFrame({"p": rng.random(6000), "c": [None] * 5000 + [[1]] * 1000})
    assert made_from_labels(X, rng.integers(2, size=6000)) is None


def test_a_count_of_earlier_events_passes(rng):
    person = np.repeat(np.arange(600), rng.integers(1, 8, 600))
    y = pd.Series(rng.integers(2, size=len(person)) * (np.diff(person, append=-1) == 0))
    X = pd.DataFrame({"person": person, "earlier": y.groupby(person).cumsum() - y})
    assert made_from_labels(X, y) is None


@pytest.mark.parametrize(
    "zone",
    [np.arange(300) % 60 + 1.0, np.arange(15_000) % 5000, np.arange(2000) // 2],
    ids=["codes read as floats", "sorted by wave", "pairs"],
)
def test_its_category_is_found_however_it_is_laid_out(rng, zone):
    y = rng.random(len(zone)) < 0.55
    X = pd.DataFrame({"zone": zone, "rate": encoded(zone, y, "smoothed")})
    assert made_from_labels(X, y) == "rate"


def test_a_score_that_is_even_for_mixed_pairs_passes(rng):
    chance = rng.choice([0.0, 0.5, 1.0], 1000).repeat(2)
    X = pd.DataFrame({"pair": np.arange(2000) // 2, "chance": chance})
    assert made_from_labels(X, rng.random(2000) < chance) is None


def test_every_bound_on_the_training_rows_looks_for_one(rng):
    zone, y = rng.integers(800, size=2000), rng.integers(2, size=2000)
    X = pd.DataFrame({"zone": zone, "rate": encoded(zone, y, "log odds")})
    with pytest.raises(InputError, match="column 'rate' follows from"):
        complexity.ERMClassifier(complexity.Stumps(), independent=True).fit(X, y)
    forest = RandomForestClassifier(10, random_state=0).fit(X, y)
    with pytest.raises(InputError, match="column 'rate' follows from"):
        certify_out_of_bag(forest, X, y, independent=True)
    vote = margins(AdaBoostClassifier(n_estimators=3).fit(X, y), X, y)
    assert "column 'rate' seems to be a mean" in vote.bounds(independent=True).caveat

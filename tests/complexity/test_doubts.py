"""Doubts about arrays of rows, which every bound on the training rows settles alike."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

import genbound
from genbound import InputError
from genbound import complexity as cx
from genbound.online import AdaHedge

_RNG = np.random.default_rng(0)
X, COINS = _RNG.normal(size=(1000, 4)), _RNG.integers(2, size=1000)
RULE = (X[:, 0] > 0) ^ (_RNG.random(1000) < 0.1)


@pytest.mark.parametrize("y", [COINS, RULE], ids=["coins", "noisy rule"])
def test_a_finite_class_of_a_memoriser_is_refused(y):
    memoriser, honest = (DecisionTreeClassifier().fit(X[at], y[at]) for at in np.s_[:500, 500:])
    rows = X[:500], y[:500]
    for hypotheses in (cx.Finite([honest, memoriser]), cx.Union(cx.Finite([memoriser]))):
        with pytest.raises(InputError, match="finite class may have been fitted"):
            cx.ERMClassifier(hypotheses).fit(*rows)
    assert cx.certify(cx.Finite([honest]).member(0), *rows).risk_bound > 0.1
    assert cx.certify(cx.Finite([memoriser]).member(0), *rows, declare="unseen").risk_bound < 0.1


def forest(rows, y):
    return RandomForestClassifier(5, random_state=0).fit(rows, y)


ROUTES = {
    "class": lambda rows, y, **more: cx.ERMClassifier(**more).fit(rows, y),
    "out of bag": lambda rows, y, **more: genbound.certify_out_of_bag(
        forest(rows, y), rows, y, **more
    ),
    "margins": lambda rows, y, **more: genbound.margins(forest(rows, y), rows, y).bounds(**more),
    "experts": lambda rows, y, **more: AdaHedge(1).certify(y[::-1, None], y, beside=rows, **more),
    "ladder": lambda rows, y, **more: genbound.explain(rows, y, "stumps", **more),
}


@pytest.mark.parametrize("route", ROUTES)
def test_a_marker_is_no_class_and_weighted_rows_are_no_sample(route):
    rows, y = pd.DataFrame(X[:200], columns=list("abcd")), np.where(RULE[:200], "yes", "NA")
    with pytest.raises(InputError, match="--declare na-class"):
        ROUTES[route](rows, y)
    rows["sample_weight"] = 1 + COINS[:200]
    with pytest.raises(InputError, match="--declare unweighted"):
        ROUTES[route](rows, y, declare="na-class")
    ROUTES[route](rows, y, declare=["na-class", "unweighted"])


def test_margins_do_not_merge_labels_that_the_truth_uses_side_by_side():
    model = genbound.AdaBoostClassifier(5).fit(X, np.where(RULE, "aa", "b"))
    with pytest.warns(UserWarning, match="as the model spells it"):
        found = genbound.margins(model, X, np.where(RULE, np.where(COINS, "aa", "Aa"), "b"))
    with pytest.raises(InputError, match="side by side"):
        found.bounds()


def test_a_grid_of_the_rows_own_quantiles_is_not_believed():
    bins = X.argsort(0).argsort(0) // 125
    found = genbound.margins(genbound.AdaBoostClassifier(5).fit(bins, RULE), bins, RULE)
    cautious, plain = (found.bounds(grid=grid).certificate for grid in (8, None))
    assert (cautious.risk_bound, "quantiles" in cautious.warnings[0]) == (plain.risk_bound, True)
    assert found.bounds(grid=8, declare="unseen").certificate.risk_bound < plain.risk_bound

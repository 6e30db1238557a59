"""A model knows a table that holds many of its training rows, in any order."""

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import (
    ExtraTreesClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import genbound
from genbound import CertifiedClassifier, CertifiedRegressor, InputError, certify
from genbound.checks.sketch import Sketch
from genbound.tables.digest import row_hashes


def draw(seed, n_rows=600):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 4)).round(3), columns=list("abcd"))
    return X, (X.a + rng.normal(size=n_rows) > 0).astype(int)


def holding_the_table(X, y):
    more = draw(99, 300)
    order = np.random.default_rng(0).permutation(len(y))
    yield X[1:], y[1:]
    yield X.iloc[order], y.iloc[order]
    yield pd.concat([more[0], X], ignore_index=True), pd.concat([more[1], y], ignore_index=True)


@pytest.mark.parametrize(
    "model",
    [
        CertifiedClassifier(effort="low", random_state=0),
        CertifiedClassifier("tree", holdout=False, random_state=0),
        CertifiedClassifier(LogisticRegression(), random_state=0),
        RandomForestClassifier(10, random_state=0),
        ExtraTreesClassifier(10, random_state=0),
        DecisionTreeClassifier(random_state=0),
        CalibratedClassifierCV(RandomForestClassifier(10, random_state=0)),
        SVC(),
    ],
    ids=repr,
)
def test_a_table_that_holds_the_training_rows_is_refused_and_a_new_one_is_not(model):
    model.fit(*draw(0))
    for X, y in holding_the_table(*draw(0)):
        with pytest.raises(InputError, match=r"many of these rows|these very rows"):
            certify(model, X, y)
    for seed, n_rows in enumerate([40, 300, 600, 3000], start=1):
        assert certify(model, *draw(seed, n_rows)).risk_bound > 0.2


def test_a_saved_model_knows_a_part_of_its_table_without_labels_too(tmp_path):
    X, y = draw(0)
    CertifiedClassifier("adaboost", random_state=0).fit(X, y).save(tmp_path / "r")
    part = X[::-4][list("dcba")]
    with pytest.raises(InputError, match="--declare unseen"):
        certify(tmp_path / "r", part, y[::-4])
    with pytest.raises(InputError, match="many of these rows"):
        genbound.transfer(tmp_path / "r", y[::-4].to_numpy(), part)
    declared = certify(genbound.load(tmp_path / "r"), part, y[::-4], declare="unseen")
    assert any("As you declared, nothing" in text for text in declared.assumptions)


def test_a_regressor_knows_its_rows_after_saving(tmp_path):
    X, _ = draw(0)
    CertifiedRegressor(tolerance=1, random_state=0).fit(X, X.a).save(tmp_path / "r")
    with pytest.raises(InputError, match="many of these rows"):
        certify(genbound.load(tmp_path / "r"), X[:400], X.a[:400], tolerance=1)


def test_the_sketch_cannot_confirm_one_row():
    sketch = Sketch.of(row_hashes(draw(0, 5000)[0]))
    bits, others = sketch._unpacked(), row_hashes(draw(1, 5000)[0])
    assert 0.2 < bits[others % np.uint64(len(bits))].mean() < 0.3


@pytest.mark.parametrize("n_kinds", [10, 300, 3000, 10**6])
def test_rows_that_recur_by_chance_raise_no_alarm(n_kinds):
    rng = np.random.default_rng(0)

    def rows(count):
        return row_hashes((n_kinds * rng.random((count, 1)) ** 3).round())

    alarms = [Sketch.of(rows(500)).holds_many_of(rows(n)) for n in (50, 500, 5000) * 40]
    assert not any(alarms)


def test_a_histogram_booster_knows_its_table():
    model = HistGradientBoostingClassifier(max_iter=10).fit(*draw(0, 2000))
    with pytest.raises(InputError, match="many of these rows"):
        certify(model, *(part[9:] for part in draw(0, 2000)))
    assert certify(model, *draw(1, 2000)).risk_bound > 0.2


def test_where_rows_recur_a_model_that_does_too_well_is_doubted():
    def coins(seed):
        rng = np.random.default_rng(seed)
        return rng.integers(8, size=(3000, 3)), rng.integers(2, size=3000)

    X, y = coins(0)
    model = CertifiedClassifier(DecisionTreeClassifier(), random_state=0).fit(X, y)
    with pytest.raises(InputError, match="does far better"):
        certify(model, X[:2000], y[:2000])
    assert certify(model, *(part[:2000] for part in coins(1))).risk_bound > 0.5

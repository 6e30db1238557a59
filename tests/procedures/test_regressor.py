import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.utils.estimator_checks import parametrize_with_checks

import genbound
from genbound import BoostedRegressor, CertifiedRegressor, CheckFailed, InputError, bounds, certify
from genbound.certificate.reading import read_certificate

X, Y = load_diabetes(return_X_y=True)


@parametrize_with_checks([CertifiedRegressor(BoostedRegressor(15, learning_rate=0.4), clip=5)])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_a_tolerance_gives_the_exact_binomial_bound_on_the_held_rows():
    model = CertifiedRegressor(tolerance=80, delta=0.01, random_state=3).fit(X, Y)
    certificate = read_certificate(model.certificate_.to_json().encode())
    held = certificate.rows.split()[1]
    misses = np.sum(np.abs(model.predict(X[held]) - Y[held]) > 80)
    assert certificate.risk_bound == pytest.approx(bounds.holdout(misses, len(held), 0.01))
    assert "more than 80" in certificate.statement


@pytest.mark.parametrize(
    ("loss", "of_miss"),
    [
        (None, lambda miss: np.minimum(np.abs(miss), 100)),
        ("squared-error", lambda miss: np.minimum(np.abs(miss), 100) ** 2),
        (lambda y, said: np.maximum(y - said, 0), lambda miss: np.clip(miss, 0, 100)),
    ],
)
def test_clipped_losses_are_bounded_from_the_held_rows(loss, of_miss):
    model = CertifiedRegressor(Ridge(), clip=100, loss=loss, random_state=0).fit(X, Y)
    held = model.certificate_.rows.split()[1]
    observed = of_miss(Y[held] - model.predict(X[held])).mean()
    assert model.certificate_.empirical_risk == pytest.approx(observed, rel=0.02)
    assert observed < model.certificate_.risk_bound < 1.5 * observed


@pytest.mark.usefixtures("still_seed")
def test_held_rows_do_not_shape_the_model():
    first = CertifiedRegressor(clip=100, random_state=0).fit(X, Y)
    held, other_X, other_y = first.certificate_.rows.split()[1], X.copy(), Y.copy()
    other_X[held], other_y[held] = 0.0, 1e6
    second = CertifiedRegressor(clip=100, random_state=0).fit(other_X, other_y)
    np.testing.assert_array_equal(first.predict(X), second.predict(X))
    assert second.certificate_.risk_bound == 100


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"loss": "squared-error"}, "bounded loss"),
        ({"tolerance": 1, "loss": "squared-error"}, "goes with clip"),
        ({"clip": 0}, "above 0"),
        ({"clip": 1, "loss": "huber"}, "no metric"),
        ({"clip": 1, "estimator": LogisticRegression()}, "regressor"),
        ({"clip": 1, "estimator": FrozenEstimator(Ridge().fit(X, Y))}, "frozen"),
    ],
)
def test_refusals_name_the_cause(settings, message):
    with pytest.raises(InputError, match=message):
        CertifiedRegressor(**settings).fit(X, Y)


@pytest.mark.parametrize("row", range(5))
def test_a_cell_of_the_wrong_type_is_a_type_error_in_either_part(row):
    features = np.arange(5.0)[:, None].astype(object)
    features[row, 0] = {"no": "number"}
    with pytest.raises(TypeError, match="number"):
        CertifiedRegressor(BoostedRegressor(), clip=1, random_state=0).fit(features, np.arange(5.0))


@pytest.mark.parametrize("measure", [{"tolerance": 80}, {"clip": 99.9, "loss": "squared_error"}])
@pytest.mark.parametrize("rows", [X, pd.DataFrame({"a": X[:, 2], "b": np.where(Y > 99, "u", "v")})])
def test_the_default_learner_saves_loads_and_replays(rows, measure, tmp_path):
    model = CertifiedRegressor(**measure, random_state=0).fit(rows, Y)
    model.save(tmp_path / "saved")
    assert (tmp_path / "saved" / "report.html").is_file()
    loaded = genbound.load(tmp_path / "saved")
    np.testing.assert_array_equal(loaded.predict(rows), model.predict(rows))
    assert genbound.verify(tmp_path / "saved", (rows, Y)).level == "replay"
    assert loaded.fit(rows, Y).certificate_.to_json() == model.certificate_.to_json()
    with pytest.raises(CheckFailed, match="other data"):
        genbound.verify(tmp_path / "saved", (rows, Y + 1))
    with pytest.raises(InputError, match="these very rows"):
        genbound.certify(loaded, rows, Y, tolerance=1)


def test_a_saved_regressor_cannot_claim_more_than_was_counted(tmp_path):
    model = CertifiedRegressor(tolerance=80, random_state=0).fit(X, Y)
    model.save(tmp_path / "saved")
    file, saved = tmp_path / "saved" / "certificate.json", model.certificate_.to_dict()
    file.write_text(json.dumps({**saved, "measure": {**saved["measure"], "setting": 8.0}}))
    with pytest.raises(CheckFailed, match="another measure"):
        genbound.verify(file.parent)
    fewer = {**model.certificate_.evidence, "errors": 0}
    file.write_text(replace(model.certificate_, evidence=fewer, further=()).to_json())
    with pytest.raises(CheckFailed, match="counts are false"):
        genbound.verify(file.parent, (X, Y))


@pytest.mark.parametrize("settings", [{"estimator": Ridge()}, {"loss": lambda y, said: y}])
def test_what_holds_code_is_not_saved(settings, tmp_path):
    with pytest.raises(InputError, match="to_json"):
        CertifiedRegressor(**settings, clip=9).fit(X, Y).save(tmp_path / "saved")


@pytest.mark.parametrize("metric", ["bits-per-token", ["bits-per-token"], ("loss",)])
def test_a_loss_of_ones_own_is_named_alone_or_in_a_list(metric):
    X = np.random.default_rng(0).random((200, 2))
    own = {"loss": lambda y, said: abs(y - said), "clip": 1, "independent": True}
    model = CertifiedRegressor(Ridge(), metric=metric, **own).fit(X, y := X.sum(axis=1))
    for found in (model.certificate_, certify(X[:, 0], y=y, metric=metric, **own)):
        assert found.plan.metric == np.ravel(metric)[0]
    with pytest.raises(InputError, match="not both"):
        certify(X[:, 0], y=y, metric=["bits-per-token", "error"], **own)


class _SilentAboveZero(Ridge):
    def predict(self, X):
        return np.where(X[:, 0] > 0, np.nan, super().predict(X))


def test_no_lower_bound_rests_on_a_missing_prediction():
    X = np.random.default_rng(0).normal(size=(400, 2))
    for estimator, has_one in (Ridge(), True), (_SilentAboveZero(), False):
        fitted = CertifiedRegressor(estimator, tolerance=0.5, random_state=0).fit(X, X.sum(axis=1))
        assert (fitted.certificate_.lower_bound is not None) == has_one

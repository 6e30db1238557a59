"""Intervals and sets, from `fit`, the estimators and `certify`."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline

import genbound
from genbound import CertifiedClassifier, CertifiedRegressor, InputError, bounds, certify
from genbound.cli.app import main


def houses(n, seed):
    """The price is skewed, and the noise grows with the age."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"size": rng.normal(size=n), "age": rng.random(n)})
    X["town"] = rng.choice([f"town {number}" for number in range(30)], n)
    level = X["size"] / 2 + X["town"].str[5:].astype(int) % 3 / 3
    return X, np.exp(12 + level + rng.normal(size=n) * (0.02 + X["age"] / 4)).round().to_numpy()


def run(*words):
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, words)))
    return stop.value.code


@pytest.fixture(scope="module")
def fitted():
    return CertifiedRegressor(effort="low", random_state=0).fit(*houses(2000, 0))


def test_the_default_intervals_hold_and_widen_where_the_model_is_less_sure(fitted):
    X, y = houses(20_000, 1)
    lower, upper = fitted.predict_interval(X).T
    assert (fitted.certificate_.risk_bound, fitted.certificate_.at_least) == (0.1, 0.9)
    assert "at least 90% of new rows fall inside" in fitted.certificate_.statement
    assert 0.89 < np.mean((lower <= y) & (y <= upper)) < 0.96
    widths = (upper - lower) / fitted.predict(X)
    assert widths[X["age"] > 0.8].mean() > 1.5 * widths[X["age"] < 0.2].mean()
    assert np.mean(np.abs(fitted.predict(X) / y - 1)) < 0.15


def test_a_saved_regressor_gives_the_same_intervals_and_keeps_its_reach(fitted, tmp_path):
    fitted.save(folder := tmp_path / "r")
    X, y = houses(2000, 0)
    assert genbound.verify(folder, (X, y)).level == "replay"
    assert (genbound.load(folder).predict_interval(X[:9]) == fitted.predict_interval(X)[:9]).all()
    saved = json.loads((folder / "certificate.json").read_text())
    saved["covering"]["reach"] /= 2
    (folder / "certificate.json").write_text(json.dumps(saved))
    with pytest.raises(genbound.CheckFailed, match="other intervals"):
        genbound.load(folder)


def test_a_model_that_has_intervals_is_certified_as_it_is(fitted):
    X, y = houses(1000, 2)
    plain = CertifiedRegressor(
        make_pipeline(make_column_transformer(("passthrough", ["size"])), Ridge())
    )
    outer = make_pipeline("passthrough", plain).fit(*houses(300, 0))
    for model, own in ((fitted, fitted), (plain, plain), (outer, plain)):
        lower, upper = own.predict_interval(X).T
        outside = int(np.sum((3 * y < lower) | (3 * y > upper)))
        found = certify(model, X, 3 * y, coverage=0.9, independent=True)
        assert found.risk_bound == bounds.holdout(outside, 1000, 0.05) > 0.3


@pytest.mark.parametrize(("n", "rank"), [(29, 1), (100, 5), (1000, 85)])
def test_the_reach_is_the_order_statistic_of_wilks(n, rank):
    misses = np.random.default_rng(0).permutation(n) + 0.5
    found = certify(0 * misses, y=misses, independent=True)
    assert (found.covering.reach, found.risk_bound) == (n - rank + 0.5, 0.1)


def test_too_few_rows_prove_a_lower_share_and_say_so():
    found = certify(np.zeros(25), y=np.arange(25) + 0.5, coverage=0.9, independent=True)
    assert (found.covering.reach, found.risk_bound) == (24.5, bounds.holdout(0, 25, 0.05))
    assert "at least 88.7% of new rows" in found.statement


def test_a_missing_prediction_is_never_covered():
    y = np.arange(200) + 0.5
    said = np.where(np.arange(200) < 5, np.nan, 0)
    reaches = [certify(one, y=y, independent=True).covering.reach for one in (0 * y, said)]
    assert reaches[1] == reaches[0] + 5
    with pytest.raises(InputError, match="have no prediction"):
        certify(np.where(y < 50, np.nan, 0), y=y, coverage=0.9, independent=True)


def test_of_several_candidates_the_narrowest_wins_at_its_share_of_delta():
    y = np.random.default_rng(0).normal(size=500)
    found = certify({"far": 0 * y, "near": y / 2}, y=y, coverage=0.8, independent=True)
    assert ("near" in found.model.description, found.headline.delta) == (True, 0.025)


def test_any_regressor_gets_intervals_of_one_width():
    X, y = houses(600, 0)
    model = CertifiedRegressor(Ridge(), coverage=0.8, random_state=0).fit(X[["size"]], y)
    assert np.diff(model.predict_interval(X[["size"]])) == pytest.approx(
        2 * model.certificate_.covering.reach
    )


def test_sets_hold_the_class_and_are_never_empty():
    rng = np.random.default_rng(0)
    y = rng.choice(["a", "b", "c"], 9000)
    X = rng.normal(size=(9000, 3)) + 1.2 * (y[:, None] == ["a", "b", "c"])
    model = CertifiedClassifier(LogisticRegression(), coverage=0.95, random_state=0)
    sets = model.fit(X[:2000], y[:2000]).predict_set(X[2000:])
    assert 0.94 < sets[y[2000:, None] == model.classes_].mean() < 0.98
    assert set(sets.sum(axis=1)) == {1, 2, 3}
    again = certify(model, X[2000:], y[2000:], coverage=0.5)
    assert again.empirical_risk == pytest.approx(1 - sets[y[2000:, None] == model.classes_].mean())
    with pytest.raises(InputError, match="no interval or set was certified"):
        model.set_params(coverage=None).fit(X[:200], y[:200]).predict_set(X)


def test_certify_reads_sets_and_spreads_from_columns(tmp_path, capsys):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.dirichlet([1, 1, 1], 800), columns=["p_a", "p_b", "p_c"])
    table["y"] = [rng.choice(["A", "B", "C"], p=row) for row in table.to_numpy()]
    table.assign(value=rng.normal(0, table["p_a"]), said=0).to_csv(
        path := tmp_path / "t.csv", index=False
    )
    chances, choices = table.iloc[:, :3].to_numpy(), {"coverage": 0.9, "independent": True}
    expected = certify(chances, y=table["y"], classes=["A", "B", "C"], **choices).covering.reach
    flags = "--independent", "--json", "--overwrite", "--out", tmp_path / "r"
    assert run("certify", path, "--target", "y", "--probabilities", "p_", *flags) == 0
    assert json.loads(capsys.readouterr().out)["covering"]["reach"] == expected
    assert run("verify", tmp_path / "r", "--data", path) == 0
    capsys.readouterr()
    assert (
        run("certify", path, "--target", "value", "--prediction", "said", "--spread", "p_a", *flags)
        == 0
    )
    assert 1.6 < json.loads(capsys.readouterr().out)["covering"]["reach"] < 1.95


@pytest.mark.parametrize(
    ("target", "metric"),
    [
        (lambda rng: rng.normal(size=400), "interval"),
        (lambda rng: rng.poisson(30, 400), "interval"),
        (lambda rng: rng.integers(25, size=400), "error"),
        (lambda rng: rng.poisson(2, 400), "error"),
    ],
)
def test_fit_tells_quantities_and_counts_from_classes(target, metric, tmp_path, capsys):
    rng = np.random.default_rng(0)
    pd.DataFrame({"x": rng.normal(size=400), "y": target(rng)}).to_csv(
        tmp_path / "t.csv", index=False
    )
    flags = "--target", "y", "--effort", "low", "--json", "--out", tmp_path / "r"
    assert run("fit", tmp_path / "t.csv", *flags) == 0
    assert json.loads(capsys.readouterr().out)["measure"]["name"] == metric
    assert run("verify", tmp_path / "r", "--data", tmp_path / "t.csv") == 0


@pytest.mark.parametrize("values", [np.full(60, 3.5), np.r_[np.zeros(55), 1e9, -4, 2, 7, 1e-9]])
def test_a_target_that_hardly_varies_still_gets_finite_intervals(values):
    X = np.random.default_rng(0).normal(size=(60, 2))
    assert np.isfinite(CertifiedRegressor(random_state=0).fit(X, values).predict_interval(X)).all()


@pytest.mark.parametrize(
    ("choices", "cause"),
    [
        ({"coverage": 90}, "write 90% as 0.9"),
        ({"coverage": 0.9, "anytime": True}, "fixed number of rows"),
        ({"coverage": 0.9, "baseline": np.zeros(50)}, "does not go with --baseline"),
        ({"spread": np.zeros(50)}, "spread above 0"),
    ],
)
def test_refusals(choices, cause):
    with pytest.raises(InputError, match=cause):
        certify(np.zeros(50), y=np.arange(50) + 0.5, independent=True, **choices)


def test_an_infinite_target_is_refused_by_its_line(tmp_path, capsys):
    pd.DataFrame({"x": range(60), "y": [*np.arange(59) / 7, np.inf]}).to_csv(tmp_path / "t.csv")
    assert run("fit", tmp_path / "t.csv", "--target", "y", "--out", tmp_path / "r") == 2
    assert "line 61" in capsys.readouterr().err


def test_a_spread_beside_unpaired_predictions_and_scores_is_refused(tmp_path, capsys):
    pd.DataFrame(np.ones((20, 7)), columns=list("yabcdes")).to_csv(path := tmp_path / "t.csv")
    answers = [f"--prediction={name}" for name in "abc"] + ["--score=d", "--score=e"]
    assert (
        run("certify", path, "--target", "y", "--spread", "s", "--require=coverage>=0.9", *answers)
        == 2
    )
    assert "both its --prediction and its --score" in capsys.readouterr().err

"""Slips with scores, weights and slices that would make a certificate or a verdict false."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

import genbound
from genbound import CheckFailed, InputError
from genbound.report.certified import curves


def certify(*arguments, **choices):
    try:
        return genbound.certify(*arguments, independent="groups" not in choices, **choices)
    except CheckFailed as failure:
        return failure.certificate


@pytest.fixture
def rows():
    rng = np.random.default_rng(0)
    y = (rng.random(3000) < 0.3).astype(int)
    x = rng.normal(size=3000) + 1.5 * y
    site = rng.choice(["a", "b"], 3000)
    return pd.DataFrame(
        {"y": y, "x": x, "p": expit(1.5 * x - 2), "site": site, "said": 1 * (x > 1)}
    )


@pytest.mark.parametrize("kind", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("cutoff", [0.7, "auto"])
def test_a_cutoff_means_what_the_scores_own_type_makes_of_it(rows, kind, cutoff):
    votes = rows["p"].round(1).to_numpy(kind)
    for most in (0.03, 0.05):
        found = certify(score=votes, y=rows["y"], cutoff=cutoff, require=f"fpr<={most}")
        alarms = np.mean(votes[rows["y"] == 0] >= found.cutoff)
        assert alarms == pytest.approx(found.empirical_risk) or cutoff == "auto"
        assert alarms <= found.empirical_risk + 1e-12


def test_the_precision_floor_does_not_cut_across_a_tie(rows):
    floor = curves(certify(score=1.0 * (rows["x"] > 2.5), y=rows["y"]))[1].lines[0]
    assert np.interp(0.5, floor.x, floor.y) < 0.5 * 0.3 / (0.5 * 0.3 + 0.7) + 0.01


@pytest.mark.parametrize(("name", "weights"), [("w", [0.02, 1]), ("sampling_rate", [2, 100])])
def test_chances_of_being_drawn_are_no_weights(rows, name, weights):
    rows[name] = np.take(weights, rows["y"])
    with pytest.raises(InputError, match="chances of being drawn"):
        certify(rows["said"], rows[[name]], rows["y"], strata=rows["y"], weight=name)


def test_weights_by_class_cost_the_auc_nothing_unless_the_negatives_are_of_several(rows):
    design = {"strata": rows["y"], "weight": 20 - 19 * rows["y"]}
    found = [certify(score=rows["p"], y=rows["y"], **more).risk_bound for more in ({}, design)]
    assert found[0] == found[1]
    y = rows["y"] + 2 * (rows["x"] < -1) * (1 - rows["y"])
    plain = certify(score=rows["p"], y=y, positive=1)
    assert any("not balanced" in text for text in plain.assumptions)
    weighted = certify(score=rows["p"], y=y, positive=1, strata=y, weight=1 + 9 * (y == 0))
    assert weighted.empirical_risk > plain.empirical_risk + 0.01


def test_a_slice_that_only_the_training_rows_have_is_not_passed(rows, monkeypatch):
    monkeypatch.setattr("genbound.procedures.labelled.split_seed", lambda *_: 0)
    rows.loc[np.random.RandomState(0).permutation(3000)[:5], "site"] = "rare"
    model = genbound.CertifiedClassifier(LogisticRegression(), require="error[site]<=0.5")
    with pytest.raises(CheckFailed, match="no certifying row counts for 'rare'"):
        model.fit(rows[["x"]], rows["y"], by=rows["site"])


def test_lower_bounds_that_can_refute_one_gate_divide_their_delta(rows):
    found = certify(rows["said"], y=rows["y"], require=["recall>=0.5", "error<=0.5"])
    assert [claim.claim.delta for claim in found.claims if claim.kind == "lower"] == [0.025] * 2


def test_a_slice_of_a_comparison_names_the_baseline(rows):
    found = certify(rows["said"], y=rows["y"], baseline=0 * rows["y"], by=rows["site"])
    assert all(
        "that of the baseline" in text for name, text in found.details() if name == "By slice"
    )


def test_a_plans_baseline_and_delta_are_not_passed_over(rows, tmp_path):
    (plan := tmp_path / "plan.toml").write_text('baseline = "said"\ndelta = 0.2')
    assert certify(rows["said"], rows, rows["y"], plan=plan).empirical_risk == 0
    with pytest.raises(InputError, match="both in the plan and as a keyword"):
        certify(rows["said"], rows, rows["y"], plan=plan, delta=0.05)
    plan.write_text('independent = "false"')
    with pytest.raises(InputError, match="true or false"):
        genbound.certify(rows["said"], y=rows["y"], plan=plan)


def test_percent_signs_and_idle_models_are_refused(rows):
    with pytest.raises(InputError, match="percent sign"):
        certify(grade=100 * rows["p"], grade_range=(0, 100), require="grade>=70%")
    with pytest.raises(InputError, match="no score is above 1"):
        certify(score=rows["p"], y=rows["y"], cutoff=30)
    assert certify(score=rows["p"], y=rows["y"], cutoff="30%").cutoff == 0.3
    with pytest.raises(InputError, match="not both"):
        certify(DummyClassifier().fit(rows, rows["y"]), rows, rows["y"], score="p", metric="auc")


def test_a_margin_or_a_single_output_serves_as_a_score(rows):
    X, expected = rows[["x"]], certify(score=rows["x"], y=rows["y"]).risk_bound
    for model in (LinearSVC().fit(X, rows["y"]), lambda table: expit(table["x"])):
        assert certify(model, X, rows["y"], metric="auc").risk_bound == pytest.approx(expected)


def test_large_groups_that_rank_badly_are_named(rows):
    groups = np.where(np.arange(3000) < 1500, np.arange(3000) % 10, np.arange(3000))
    scores = np.where(groups < 10, -rows["x"], rows["x"])
    assert "large groups do worse" in " ".join(
        certify(score=scores, y=rows["y"], groups=groups).warnings
    )

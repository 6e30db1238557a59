"""The default learner aims at the measure, from training rows alone."""

import numpy as np
import pandas as pd
import pytest

import genbound
from genbound import CertifiedClassifier
from genbound.procedures import shares
from genbound.report import to_html


def loans(n, seed=0):
    rng = np.random.default_rng(seed)
    y = np.where(rng.random(n) < 0.05, "bad", "good")
    return pd.DataFrame(
        rng.normal(size=(n, 2)) + 1.2 * (y == "bad")[:, None], columns=["a", "b"]
    ), y


def fit(rows=None, **choices):
    return CertifiedClassifier(effort="low", random_state=0, **choices).fit(*rows or loans(6000))


@pytest.fixture(scope="module")
def plain():
    return fit()


def test_a_rare_class_also_gets_its_auc_and_recall(plain, tmp_path):
    found = plain.certificate_
    aside = {claim.metric: claim for claim in found.claims if claim.kind == "measure"}
    assert {claim.holds for claim in aside.values()} == {"on its own"}
    assert (aside["auc"].at_least > 0.8, aside["recall"].at_least < 0.3) == (True, True)
    assert found.headline.delta == 0.05
    assert "does not show that the model is better" in " ".join(str(found).split())
    assert "Each of these bounds holds on its own" in to_html(plain)
    plain.save(tmp_path / "r")
    assert genbound.verify(tmp_path / "r", loans(6000)).level == "replay"


@pytest.mark.parametrize(
    ("choices", "most"),
    [
        ({"metric": "f1", "positive": "bad"}, 0.68),
        ({"metric": "balanced-error"}, 0.28),
        ({"metric": "recall", "positive": "bad"}, 0.4),
        ({"costs": {"bad": {"bad": 0, "good": 20}, "good": {"bad": 1, "good": 0}}}, 0.52),
    ],
)
def test_the_answers_suit_the_measure(plain, choices, most, tmp_path):
    aimed, (X, y) = fit(**choices), loans(30_000, 1)
    found = [genbound.certify(m.predict(X), y=y, **choices).empirical_risk for m in (aimed, plain)]
    assert found[0] < most < found[1]
    aimed.save(tmp_path / "r")
    assert (genbound.load(tmp_path / "r").predict(X[:999]) == aimed.predict(X[:999])).all()


def test_requirements_that_pull_both_ways_are_met_at_no_cost_in_delta():
    found = fit(require=["recall>=0.5", "precision>=0.15"], positive="bad").certificate_
    assert (found.cutoff, found.headline.delta) == (None, 0.025)


def test_the_held_rows_shape_neither_the_share_nor_the_rule(monkeypatch):
    monkeypatch.setattr("genbound.procedures.labelled.split_seed", lambda *_: 7)
    (X, y), choices = loans(3000), {"metric": "f1", "positive": "bad", "independent": True}
    first = fit((X, y), **choices)
    held = first.certificate_.rows.split()[1]
    y[held] = np.random.default_rng(0).choice(["bad", "good"], len(held))
    second = fit((X, y), **choices)
    assert first.certificate_.rows == second.certificate_.rows
    assert (first.predict(X) == second.predict(X)).all()


def test_more_is_held_out_where_more_rows_teach_nothing():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 6))
    flat = X[:, 0] + rng.normal(size=4000) > 0
    steep = np.sin(3 * X[:, 0]) * np.sin(3 * X[:, 1]) + X[:, 2] * X[:, 3] > 0
    held = [fit((X, y)).certificate_.plan.held_share for y in (flat, steep)]
    assert held[1] + 0.2 <= held[0] <= shares.LARGEST_SHARE


def test_precision_alone_gets_a_model_that_sometimes_says_yes():
    assert fit(metric="precision", positive="bad").certificate_.at_least > 0.25

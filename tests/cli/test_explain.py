import os

import numpy as np
import pytest

from genbound import bounds, explain
from genbound.certificate.claim import Claim
from genbound.certificate.rung import Rung
from genbound.certificate.theorems.votes import NEVER_BEST
from genbound.learners.catalog import LEARNERS
from genbound.learners.grid_vote import GridVote
from genbound.learners.self_certifying import BoundRows
from genbound.learners.vote_evidence import VOTE_EVIDENCE

EXPLAIN = ("explain", "loans.csv", "--target", "grade")


@pytest.fixture
def ladder(genbound, loans):
    loans.to_csv("loans.csv", index=False)
    return genbound(*EXPLAIN, "--json").json


def test_every_family_has_a_rung_and_the_result_is_kept(ladder):
    names = [rung["theorem"] for rung in ladder["rungs"]]
    assert {"vc-agnostic", "vote-margin-rademacher", "margin-kl", "vote-tandem"} < set(names)
    assert names[-1] == "holdout"
    assert sum(ladder["split"].values()) == 300
    assert sorted(os.listdir()) == ["genbound-result", "loans.csv"]


def test_terms_add_up_and_vacuous_rungs_are_marked(genbound, ladder):
    for rung in ladder["rungs"]:
        assert sum(rung["terms"].values()) == pytest.approx(rung["unclipped"])
        assert min(rung["terms"].values()) >= 0
        assert rung["vacuous"] == (rung["unclipped"] > 0.999)
    text = genbound(*EXPLAIN).out
    assert text.count("vacuous") == sum(rung["vacuous"] for rung in ladder["rungs"]) > 0
    assert "holds on its own" in text


def test_the_best_rung_pays_for_every_rung_tried(ladder):
    assert set(ladder["budget"]) == set(GridVote().theorems(3)) - set(NEVER_BEST) | {"holdout"}
    assert ladder["theorem"] == "holdout"
    assert ladder["risk_bound"] == pytest.approx(
        bounds.holdout(**ladder["evidence"], delta=0.05 / 2)
    )


@pytest.mark.parametrize("learner", LEARNERS)
def test_every_learner_has_training_rungs_below_its_holdout(genbound, loans, learner):
    loans.to_csv("loans.csv", index=False)
    *training, holdout = genbound(*EXPLAIN, "--learner", learner, "--json").json["rungs"]
    assert genbound("verify", "genbound-result", "--data", "loans.csv").code == 0
    assert holdout["held_out"]
    assert {rung["predictor"] for rung in training} == {holdout["predictor"]}


@pytest.mark.parametrize("learner", ["adaboost", "arc-gv", "adaboost-star", "lpboost"])
def test_every_booster_gets_the_margin_rungs(loans, learner):
    ladder = explain(loans[["income", "opened"]], loans.income > 50, learner)
    assert set(VOTE_EVIDENCE) < {rung.theorem for rung in ladder.rungs}
    assert learner in ladder.certificate.model.description
    assert not set(NEVER_BEST) & set(ladder.certificate.budget.named_shares())
    assert ("is no certificate" in str(ladder)) == (learner == "adaboost")


def test_the_terms_of_an_additive_bound_are_its_own():
    evidence = {"risk": 0.1, "n": 1000, "log_growth": 500.0}
    rung = Rung(Claim("vc-agnostic", evidence, 0.05), False, 0.5)
    confidence = np.sqrt(np.log(20) / 2000)
    expected = {"empirical": 0.1, "complexity": 1.0, "confidence": confidence}
    assert rung.terms() == pytest.approx(expected, abs=1e-6)
    n = rung.rows_to_reach(0.5)
    growth = 500 * np.log(n + 1) / np.log(1001)
    assert 0.49 < bounds.vc_agnostic(0.1, n, 0.05, log_growth=growth) < 0.5
    assert rung.rows_to_reach(0.1) is None


def test_the_class_of_stumps_ignores_the_certifying_rows():
    rng = np.random.default_rng(0)
    fixing = rng.normal(size=(20, 3)), np.arange(20) % 2
    first, second = (
        GridVote(10).fit_bound(
            BoundRows(*fixing, X, (X[:, 0] > 0).astype(int), 2, np.zeros(3, bool)), 0.05
        )
        for X in rng.normal(size=(2, 200, 3))
    )
    vote = first.model_
    np.testing.assert_equal(vote.thresholds, second.model_.thresholds)
    assert all(rank < vote.thresholds_per_column[column] for column, rank, *_ in vote.stumps)


@pytest.mark.usefixtures("still_seed")
def test_held_rows_do_not_shape_the_model(loans):
    X, y = loans.drop(columns="grade").reset_index(drop=True), loans.grade.to_numpy(object)
    first = explain(X, y, independent=True)
    held = first.certificate.rows.split()[1]
    X.loc[held, "income"], y[held[:50]] = 0.0, "new"
    assert explain(X, y, independent=True).rungs[0].claim == first.rungs[0].claim
    np.testing.assert_equal(
        explain(X, y, independent=True).model.learner.model_.weights,
        first.model.learner.model_.weights,
    )

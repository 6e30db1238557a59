"""Every claim about scores, under any accepted choices, against its population's own figure."""

from ast import literal_eval
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import Phase, given, seed, settings
from hypothesis import strategies as st
from sklearn import metrics

from benchmarks.coverage import faults
from benchmarks.coverage.committee import certificate_for
from benchmarks.coverage.populations import COMMON, GROUPED, OF_ANSWERS, OF_SCORES, loss_of, losses
from genbound.certificate.goals import Goal

DESIGNS = {"rows": COMMON, "groups": GROUPED, "strata": COMMON}


def test_the_true_figures_are_scikit_learns():
    rows = GROUPED.rows
    y, p, weights = rows["y"], rows["score"], {"sample_weight": rows["share"]}
    found = losses(rows, rows["share"].to_numpy(), 0.4)
    expected = {
        "auc": 1 - metrics.roc_auc_score(y, p, **weights),
        "average-precision": 1 - metrics.average_precision_score(y, p, **weights),
        "brier": metrics.brier_score_loss(y, p, **weights),
        "f1": 1 - metrics.f1_score(y, p >= 0.4, **weights),
        "macro-f1": 1 - metrics.f1_score(y, p >= 0.4, average="macro", **weights),
        "precision": 1 - metrics.precision_score(y, p >= 0.4, **weights),
    }
    assert {name: found[name][0] for name in expected} == pytest.approx(expected)


def check_every_claim(metric, design, number, *, by=False, baseline=False, scope="", auto=False):
    population, rng = DESIGNS[design], np.random.default_rng(number)
    rows = population.sample(
        rng, 3000 if population.grouped else 9000, stratified=design == "strata"
    )
    sign = ">=0.01" if metric not in ("error", "balanced-error", *OF_SCORES[2:]) else "<=0.99"
    choices = {"metric": metric, "delta": 1e-4, "by": "site" if by else None}
    choices["require"] = {
        "": [],
        "worst": [f"{metric}[site]{sign}"],
        "gap": [f"gap({metric},site)<=0.9"],
    }[scope]
    if metric in OF_ANSWERS:
        choices["cutoff"] = "auto" if auto else population.cutoff
        choices["require"] += ["recall>=0.5"] * auto
    if baseline and metric in OF_SCORES:
        choices["baseline_score"] = rows["old"]
    found = certificate_for(population, rows, design, **choices)
    whole, cutoff = population.rows, found.cutoff or population.cutoff
    assert found.risk_bound >= population.truth(found.plan.goals[0], cutoff)
    for claim in (claim for claim in found.claims if claim.kind != "curve"):
        goal, weights = claim.goal or found.plan.goals[0], whole["share"].to_numpy()
        if claim.kind == "slice":
            weights = weights * (whole["site"] == literal_eval(claim.about.partition(" = ")[2]))
        truth = loss_of(goal, whole, np.asarray(weights), cutoff)[0]
        assert claim.bound <= truth if claim.kind == "lower" else claim.bound >= truth, claim
    return found


@pytest.mark.parametrize("metric", [*OF_SCORES, "error", "precision", "f1", "macro-f1"])
def test_every_claim_holds_under_any_accepted_choices(metric):
    flags = dict.fromkeys(("by", "baseline", "auto"), st.booleans())

    @seed(metric)
    @settings(max_examples=10, phases=[Phase.generate], report_multiple_bugs=False)
    @given(
        design=st.sampled_from(list(DESIGNS)),
        number=st.integers(0, 2**32),
        scope=st.sampled_from(["", "worst", "gap"]),
        **flags,
    )
    def holds(**choices):
        check_every_claim(metric, **choices)

    holds()


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("metric", [*OF_SCORES, *OF_ANSWERS])
def test_the_observed_figure_is_the_weighted_samples(metric, design):
    found, population = check_every_claim(metric, design, 0), DESIGNS[design]
    n = 3000 if population.grouped else 9000
    rows = population.sample(np.random.default_rng(0), n, stratified=design == "strata")
    expected = loss_of(Goal(metric), rows, rows["w"].to_numpy(), population.cutoff)[0]
    assert found.empirical_risk == pytest.approx(expected, abs=2e-3 if metric == "auc" else 1e-6)


def test_the_audit_fails_when_the_weights_are_ignored():
    def unweighted(of, *arguments):
        return replace(found := of(*arguments), shares=found.draws / found.draws.sum())

    with faults.around("evaluate.findings.Strata.of", unweighted)(), pytest.raises(AssertionError):
        check_every_claim("recall", "strata", 0)

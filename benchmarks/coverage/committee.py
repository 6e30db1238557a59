"""Scores, requirements and strata, on samples from a known population."""

from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.coverage import faults
from benchmarks.coverage.populations import COMMON, GROUPED, RARE, Population
from benchmarks.coverage.simulation import Case, Checked, Twin
from genbound import certify
from genbound.certificate.gate import GateFailed
from genbound.certificate.goals import Goal
from genbound.evaluate.cutoffs import Cut
from genbound.report.certified import curves


def certificate_for(population, rows, design, **choices):
    """`design` is "strata", "baseline" or any other text. The population says if it has groups."""
    choices |= {"groups": rows["draw"]} if population.grouped else {"independent": True}
    if design == "strata":
        choices |= {"strata": rows["band"], "weight": rows["w"]}
    if design == "baseline":
        choices["baseline_score"] = rows["old"]
    try:
        return certify(X=rows[["site"]], y=rows["y"], score=rows["score"], **choices)
    except GateFailed as failure:
        return failure.certificate


def _trial(population, n, design, rng, delta, **choices):
    rows = population.sample(rng, n, stratified=design == "strata")
    found, claims = certificate_for(population, rows, design, delta=delta, **choices), []
    for goal in found.plan.goals:
        (upper, _, lower), truth = found.bounds_on(goal), population.truth(goal, found.cutoff)
        claims += [Checked(upper, truth)]
        claims += [Checked(lower.claim, truth, "lower")] if lower and len(claims) == 1 else []
    return claims


def _curves(rng, delta):
    """The floors are compared with the true recall at each one's false-positive rate."""

    rows, whole = COMMON.sample(rng, 2000), COMMON.rows
    found = certificate_for(COMMON, rows, "", metric="auc", delta=delta)
    floor, (negatives, positives) = (
        curves(found)[0].lines[0],
        (np.sort(whole["score"][whole["y"] == y]) for y in (0, 1)),
    )
    cutoffs = negatives[((1 - np.array(floor.x)) * (len(negatives) - 1)).astype(int)]
    recalls = 1 - np.searchsorted(positives, cutoffs) / len(positives)
    claim = next(claim.claim for claim in found.claims if claim.kind == "curve")
    is_crossed = np.any(floor.y > recalls)
    return [Checked(claim, 2.0 if is_crossed else COMMON.truth(Goal("average-precision"), None))]


def _case_control(rng, delta):
    """As many rows of each class. Their weights count for the error, and not for the AUC."""
    whole = COMMON.rows
    pools = [np.flatnonzero(whole["y"] == y) for y in (0, 1)]
    rows = whole.iloc[np.concatenate([rng.choice(pool, 1500) for pool in pools])]
    rows = rows.assign(w=np.repeat([len(pool) / 1500 for pool in pools], 1500))
    rows = rows.sample(frac=1, random_state=rng, ignore_index=True)
    design = {"strata": rows["y"], "weight": rows["w"], "cutoff": COMMON.cutoff}
    found = certificate_for(COMMON, rows, "", metric=["auc", "error"], delta=delta, **design)
    assert found.plan.strata_are_classes
    goals = found.plan.goals
    return [Checked(found.bounds_on(goal)[0], COMMON.truth(goal, found.cutoff)) for goal in goals]


def _graded(rng, delta):
    """Three answers to each question, which is hard for both systems or for neither."""
    questions = np.repeat(np.arange(2000), 3)
    draw = rng.random(2000)[questions]
    new, old = np.where(draw < 0.5, 1, 5), np.where(draw < 0.1, 1, 5)
    found = certify(grade=new, baseline=old, grade_range=(1, 5), groups=questions, delta=delta)
    return [Checked(found.headline, 1.6)]


def _gains(rng, delta):
    """A right answer earns 1, and a wrong one costs 9."""
    truth = rng.integers(2, size=8000)
    said, costs = truth ^ (rng.random(8000) < 0.4), [[-1, 9], [9, -1]]
    return [Checked(certify(said, y=truth, costs=costs, independent=True, delta=delta).headline, 3)]


def _observed_bands(band, counts, total, *_):
    return np.minimum(counts / total, 1.0)


_NO_BAND = faults.around("bounds.curves._band", _observed_bands)
_UNWEIGHTED = Twin("the weights are ignored", faults.unweighted_strata, 5)
_NO_SLACK = faults.replaced("bounds.scores.calibration_limit", lambda risk, *_: risk)
_AS_OBSERVED = faults.replaced("certificate.theorems.measures._as_f1", lambda loss: loss / 2)
_ONE_PAIR = faults.around(
    "bounds.strata.rate_gap", lambda gap, first, second, delta: gap(first, second, 0.9)
)
_FREE_CHOICE = faults.around(
    "evaluate.findings.cuts_for", lambda cuts, *a: [Cut(c.at) for c in cuts(*a)]
)
_ONE_RANK_MORE = faults.around(
    "evaluate.cutoffs._at_a_rank",
    lambda at, one, delta: replace(at(one, delta), at=at(one, 0.6).at),
)
_BEHIND = Population(0.3, 0.85, is_behind=True)
_WEAK = Population(0.5, 0.6)


def _inflated(theorem):
    return (Twin("pairs of rows count as draws", faults.inflated(theorem, 200), 30),)


def _case(procedure, situation, population, n, trials, choices, design="", **power):
    trial = partial(_trial, population, n, design, **choices)
    return Case(procedure, situation, trial, trials, **{"catches": ()} | power)


_AUC, _CUT = {"metric": "auc"}, {"cutoff": COMMON.cutoff}
CASES = [
    _case("AUC", "both classes small", _WEAK, 700, 60, _AUC, twins=_inflated("auc-pairs")),
    _case(
        "AUC", "one class small", COMMON, 1000, 60, _AUC, cut=0.75, twins=_inflated("auc-blocks")
    ),
    _case("AUC", "30 positives among 3,000", RARE, 3000, 60, _AUC, cut=0.15),
    _case(
        "AUC", "thousands of each class", _WEAK, 6000, 40, _AUC, twins=_inflated("auc-placements")
    ),
    _case("AUC", "in groups", GROUPED, 1500, 30, _AUC, cut=0.75, twins=_inflated("weighted")),
    _case("AUC", "less a baseline's", _BEHIND, 12_000, 30, _AUC, "baseline", cut=0.7),
    Case(
        "curves",
        "the ROC floor and average precision",
        _curves,
        30,
        cut=0.55,
        catches=(),
        twins=(Twin("the observed curve is taken", _NO_BAND, 10),),
    ),
    _case(
        "calibration",
        "too high throughout",
        COMMON,
        6000,
        40,
        {"metric": "calibration-error"},
        twins=(Twin("the observed error is taken", _NO_SLACK, 30),),
    ),
    _case(
        "F1",
        "of one class",
        COMMON,
        6000,
        60,
        _CUT | {"metric": "f1"},
        twins=(Twin("F1 is taken as linear", _AS_OBSERVED, 5),),
    ),
    _case("F1", "macro", COMMON, 6000, 30, _CUT | {"metric": "macro-f1"}),
    _case("strata", "error", COMMON, 6000, 30, _CUT | {"metric": "error"}, "strata"),
    _case(
        "strata",
        "recall, AUC and Brier score",
        COMMON,
        6000,
        20,
        _CUT | {"metric": ["recall", "auc", "brier"]},
        "strata",
        twins=(_UNWEIGHTED,),
    ),
    Case("strata", "case-control", _case_control, 30, catches=()),
    _case(
        "requirements",
        "a gap",
        COMMON,
        8000,
        60,
        _CUT | {"require": "gap(recall,site)<=0.1"},
        twins=(Twin("the gap has next to no margin", _ONE_PAIR, 30),),
    ),
    _case(
        "requirements", "the worst slice", COMMON, 8000, 60, _CUT | {"require": "error[site]<=0.1"}
    ),
    _case(
        "cut-off",
        "at a rank, for a recall",
        COMMON,
        3000,
        100,
        {"cutoff": "auto", "require": "recall>=0.6"},
        twins=(Twin("the rank leaves no margin", _ONE_RANK_MORE, 20),),
    ),
    _case(
        "cut-off",
        "from the grid, for a precision",
        _WEAK,
        1500,
        20,
        {"cutoff": "auto", "require": "precision>=0.99"},
        twins=(Twin("the choice is not paid for", _FREE_CHOICE, 60),),
    ),
    Case("groups", "grades, less a baseline's", _graded, 30, catches=()),
    Case("graded losses", "costs below 0", _gains, 30, catches=()),
]

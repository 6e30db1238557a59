import numpy as np
import pandas as pd
import pytest
from scipy.stats import beta

import genbound
from genbound import CheckFailed, InputError, bounds, certify


def exact(errors, n, delta=0.05):
    return pytest.approx(beta.isf(delta, errors + 1, n - errors), rel=1e-9)


def with_errors(errors, n):
    truth = np.arange(n) % 2
    return truth ^ (np.arange(n) < errors), None, truth


@pytest.fixture
def rare():
    """40 positives of which 8 are missed, and 360 negatives of which 18 are flagged."""
    return np.repeat([1, 0, 1, 0], [32, 8, 18, 342]), None, np.repeat([1, 0], [40, 360])


@pytest.mark.parametrize(
    ("errors", "n", "bound"), [(0, 6, 0.39304), (0, 18, 0.15332), (18, 18, 1), (0, 20, 0.13911)]
)
def test_edges_of_the_error_rate(errors, n, bound):
    assert certify(*with_errors(errors, n)).risk_bound == pytest.approx(bound, abs=1e-5)


def test_the_plain_bound_spends_all_of_delta_and_the_lower_one_stands_alone():
    certificate = certify(*with_errors(40, 2000))
    assert certificate.risk_bound == exact(40, 2000)
    assert certificate.lower_bound == pytest.approx(beta.ppf(0.05, 40, 1961))
    assert [claim.holds for claim in certificate.claims] == ["on its own"]
    assert (certificate.rows.kind, certificate.constant_guess.error) == ("declared", 0.5)


@pytest.mark.parametrize(("n", "classes"), [(2**18, 16), (2**18 + 1, 3), (2**18, 17), (5000, 300)])
def test_every_way_of_counting_agrees(n, classes):
    said, truth = np.random.default_rng(0).integers(classes, size=(2, n))
    claims = certify(said, y=truth, per_class=True).claims[:-1]
    assert {int(c.about.strip("'")): tuple(c.evidence.values()) for c in claims} == {
        c: (np.sum(said[truth == c] != c), np.sum(truth == c)) for c in range(classes)
    }


def test_the_ways_to_give_predictions_agree():
    said, _, truth = with_errors(7, 100)
    forms = [(said, truth), (None, said, truth), (said.tolist(), None, truth), (said > 0, truth)]
    forms += [(said[:, None] * 1.0, pd.Series(truth).astype(str)), (np.eye(2)[said], truth)]
    assert {certify(*form).risk_bound for form in forms} == {bounds.holdout(7, 100, 0.05)}


def test_candidates_and_declared_tries_divide_delta():
    columns = {f"m{errors}": with_errors(errors, 2000)[0] for errors in (50, 40, 60)}
    truth = with_errors(0, 2000)[2]
    best = certify(columns, y=truth)
    assert best.risk_bound == exact(40, 2000, 0.05 / 3)
    assert best.lower_bound == pytest.approx(beta.ppf(0.05 / 3, 40, 1961))
    assert "'m40'" in best.model.description
    assert certify(pd.DataFrame(columns), y=truth, tried=20).risk_bound == exact(40, 2000, 0.0025)


@pytest.mark.parametrize(
    ("metric", "errors", "n"), [("recall", 8, 40), ("precision", 18, 50), ("fpr", 18, 360)]
)
def test_rates_of_one_class_have_their_own_n(rare, metric, errors, n):
    certificate = certify(*rare, metric=metric)
    assert (certificate.risk_bound, certificate.n_rows) == (exact(errors, n), n)
    assert certificate.at_least == (
        None if metric == "fpr" else pytest.approx(1 - certificate.risk_bound)
    )


def test_balanced_error_is_tighter_than_the_union_of_the_classes_bounds(rare):
    alone, union = ((beta.isf(d, 9, 32) + beta.isf(d, 19, 342)) / 2 for d in (0.2, 0.025))
    assert alone < certify(*rare, metric="balanced_error").risk_bound < union - 0.005


def test_classes_and_slices_hold_together_with_the_headline(rare):
    certificate = certify(*rare, per_class=True, by={"site": ["A", "A ", "b", None] * 100})
    found = {claim.about: claim for claim in certificate.claims if claim.holds == "together"}
    assert list(found) == ["'0'", "'1'", "site = ''", "site = 'A'", "site = 'b'"]
    assert certificate.risk_bound == exact(26, 400, 0.025)
    assert found["'1'"].bound == exact(8, 40, 0.05 / 8)
    assert found["site = 'A'"].bound == exact(14, 200, 0.05 / 12)
    assert sum(share for _, share in certificate.budget.shares) == 1


def test_precision_per_class_goes_by_what_was_said(rare):
    claims = certify(*rare, metric="precision", per_class=True).claims
    assert [claim.evidence for claim in claims[:2]] == [
        {"errors": 8, "n": 350},
        {"errors": 18, "n": 50},
    ]


def test_groups_count_once_whatever_their_size():
    said, _, truth = with_errors(10, 100)
    sizes = np.where(np.arange(100) < 10, 1, 30)
    repeated = (np.repeat(column, sizes) for column in (said, truth, np.arange(100)))
    certificate = certify(next(repeated), y=next(repeated), groups=next(repeated))
    assert (certificate.n_rows, certificate.empirical_risk) == (100, pytest.approx(0.1))
    assert bounds.holdout(10, 100, 0.05) < certificate.risk_bound < 0.2
    assert "a random row for a new `group`" in certificate.statement


def test_a_group_counts_in_one_slice_only():
    said, _, truth = with_errors(0, 400)
    certificate = certify(said, y=truth, groups=np.arange(400) // 4, per_class=True)
    sizes = [claim.n_rows for claim in certificate.claims if claim.kind == "class"]
    assert sum(sizes) == 100
    assert min(sizes) > 30


def test_top_k_ranks_the_scores():
    scores, truth = np.tile([0.5, 0.3, 0.2], (30, 1)), ["a"] * 10 + ["b"] * 15 + ["c"] * 5
    assert certify(scores, y=truth, metric="top-2", classes="abc").risk_bound == exact(5, 30)


@pytest.mark.parametrize(
    "costs",
    [
        [[0, 1], [10, 0]],
        {0: {1: 1}, 1: {0: 10}},
        {("0", "1"): 1, ("1.0", "0"): 10},
        pd.DataFrame([[0, 10], [1, 0]], index=[1, 0], columns=[1, 0]),
    ],
)
def test_costs_are_by_truth_and_then_prediction(rare, costs):
    certificate = certify(*rare, costs=costs)
    assert certificate.empirical_risk == pytest.approx(98 / 400)
    assert certificate.risk_bound == pytest.approx(
        bounds.histogram_mean([0, 1, 10], [374, 18, 8], 0.05, 10)
    )
    assert (certificate.constant_guess.label, certificate.constant_guess.error) == (
        "1",
        pytest.approx(0.9),
    )


def test_regression_is_in_the_units_of_the_truth():
    rng = np.random.default_rng(0)
    truth, miss = rng.normal(size=3000), np.r_[rng.normal(0, 2, 2999), np.nan]
    cut = np.fmin(np.abs(miss), 5)
    for metric, losses, cap in (("mae", cut, 5), ("mse", cut**2, 25)):
        certificate = certify(truth + miss, y=truth, metric=metric, clip=5)
        assert certificate.empirical_risk == pytest.approx(losses.mean())
        assert losses.mean() < certificate.risk_bound
        assert certificate.risk_bound < cap * bounds.chernoff(losses.mean() / cap, 3000, 0.05)
        assert not certificate.vacuous
    own = certify(truth + miss, y=truth, loss=lambda y, said: (y - said) ** 2, clip=25)
    assert own.risk_bound == pytest.approx(certificate.risk_bound)


def test_a_miss_of_exactly_the_tolerance_is_no_error():
    certificate = certify([1.1, 0.9, 1.2, np.nan, np.inf], y=[1.0] * 5, tolerance=0.1)
    assert certificate.evidence == {"errors": 3, "n": 5}


def test_a_paired_certificate_uses_the_disagreements():
    (new, _, truth), old = with_errors(100, 2000), with_errors(115, 2000)[0]
    better = certify(new, y=truth, baseline=old)
    assert better.evidence == {"only_first": 0, "only_second": 15, "n": 2000}
    assert better.risk_bound < 0
    assert "below that of the baseline" in better.statement
    assert 0.0075 < certify(old, y=truth, baseline=new).risk_bound < 0.015
    graded = certify(new + 0.0, y=truth, baseline=old * 3.0, metric="mae", clip=4)
    assert graded.empirical_risk < graded.risk_bound < 0


def test_a_chosen_threshold_pays_for_the_whole_grid():
    said, _, truth = with_errors(200, 2000)
    confidence = np.where(np.arange(2000) < 400, 0.62, 0.9)
    chosen = certify(said, y=truth, confidence=confidence, max_error=0.01)
    assert (chosen.measure.threshold, chosen.risk_bound) == (0.65, exact(0, 1600, 0.05 / 25))
    assert chosen.claims[-1].evidence == {"errors": 400, "n": 2000}
    assert certify(said, y=truth, confidence=confidence, threshold=0.9).risk_bound == exact(0, 1600)


def test_numbers_scored_in_blocks_count_every_row_once():
    misses = np.random.default_rng(0).random(70_001)
    certificate = certify(misses, y=np.zeros(70_001), metric="mae", clip=1, by=misses > 0.5)
    assert certificate.empirical_risk == pytest.approx(misses.mean(), rel=1e-12)
    assert certificate.claims[1].n_rows == np.sum(misses > 0.5)


def test_a_missing_prediction_is_the_worst_answer():
    said, truth = [1, None, 0, np.nan, "NA", 0], [1, 1, 0, 0, 0, 0]
    assert certify(said, y=truth).evidence == {"errors": 3, "n": 6}
    assert certify(said, y=truth, metric="precision").evidence == {"errors": 2, "n": 3}
    assert certify(said, y=truth, metric="fpr").evidence == {"errors": 2, "n": 4}
    assert "no prediction for 3 rows" in certify(said, y=truth).warnings[-1]


def test_spellings_are_merged_and_reported():
    certificate = certify(
        ["mild ", "NA", "1.0", "None"], y=["Mild", "NA", "1", "None"], declare="na-class"
    )
    assert certificate.evidence["errors"] == 0
    assert "'Mild' = 'mild '" in certificate.warnings[0]
    assert certify(["a", "a"], y=["A", "a"], exact_labels=True).evidence["errors"] == 1


def test_perfect_predictions_on_many_rows_get_a_warning():
    assert "right on all 500 rows" in certify(*with_errors(0, 500)).warnings[0]
    assert certify(*with_errors(1, 500)).warnings == ()


def test_the_gate_keeps_integer_counts_and_forecasts_rows():
    assert genbound.assert_certified(*with_errors(7, 100), max_error=0.13).risk_bound < 0.13
    with pytest.raises(AssertionError, match=r"293 more rows.* 299 fresh rows alone.*anytime"):
        genbound.assert_certified(*with_errors(0, 6), max_error=0.01)
    with pytest.raises(CheckFailed, match="refuted") as failure:
        certify(*with_errors(50, 100), max_error=0.1)
    assert failure.value.certificate.empirical_risk == 0.5


def test_the_forecast_for_groups_would_pass():
    def gate(copies):
        said, truth = (np.tile(column, copies) for column in with_errors(10, 200)[::2])
        return certify(said, y=truth, groups=np.arange(len(truth)) // 2, max_error=0.08)

    with pytest.raises(CheckFailed) as failure:
        gate(1)
    copies = 1 + -(-failure.value.gate.more_rows // 200)
    assert 0.065 < gate(copies).risk_bound <= 0.08


@pytest.mark.parametrize(("errors", "verdict"), [(1, "proved"), (12, "refuted")])
def test_watching_stops_on_either_side(errors, verdict):
    said, _, truth = with_errors(errors, 50)
    watch, batches = genbound.AnytimeBound(0.1), 0
    while watch.verdict == "not shown":
        watch.update(said, truth)
        batches += 1
    assert (watch.verdict, batches > 1) == (verdict, True)
    assert watch.certificate.risk_bound == bounds.anytime(errors * batches, 50 * batches, 0.05)


@pytest.mark.parametrize(
    ("said", "truth", "options", "message"),
    [
        (["yes", "no"], [1, 0], {}, "no label in common"),
        ([0.9, 0.0], [1, 0], {}, "look like scores"),
        (np.arange(30) / 7, np.arange(30) / 7, {"metric": "error"}, "a quantity"),
        ([1, 0], [1, 0, 1], {}, "2 predictions and y has 3"),
        ([1, 0], [1, None], {}, "y has no value"),
        ([], [], {}, "no rows"),
        (["a", "b"], ["a", "b"], {"metric": "recall"}, "--positive"),
        ([1, 0], [1, 0], {"metric": "recall", "positive": 2}, "no row has the class"),
        ([0, 0], [1, 0], {"metric": "precision"}, "none of these rows"),
        ([1, 0], [1, 0], {"metric": "kappa"}, "no metric 'kappa'"),
        ([1, 0], [1, 0], {"metric": "mae"}, "needs --clip"),
        ([1, 0], [1, 0], {"max_error": 3}, "write 3% as 0.03"),
        ([1, 0], [1, 0], {"tried": 0}, "--tried"),
        ([1, 0], [1, 0], {"tolerance": 1, "per_class": True}, "does not go with"),
        ([1, 0], [1, 0], {"groups": [1, None]}, "has no group"),
        ([1, 0], [1, 0], {"baseline": [1, None]}, "baseline"),
        ([1, 0], [1, 0], {"confidence": [90, 80], "max_error": 0.1}, "from 0 to 1"),
        ([1, 0], [1, 0], {"loss": lambda y, said: y - 2, "clip": 1}, "negative"),
        ([0, 1], [1, 0], {"costs": {(1, 0): 5}}, "the costs lack"),
        (pd.Series([1, 0]), pd.Series([1, 0], [1, 0]), {}, "two orders"),
    ],
)
def test_refusals(said, truth, options, message):
    with pytest.raises(InputError, match=message):
        certify(said, y=truth, **options)

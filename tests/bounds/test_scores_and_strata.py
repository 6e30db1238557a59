"""The formulas for strata, gaps, AUC and calibration, against known figures and exact sums."""

from itertools import product

import numpy as np
import pytest
from scipy.stats import binom

from genbound import bounds, certify
from genbound.bounds.scores import auc_placements
from genbound.bounds.strata import rate_gap


def test_strata_are_as_tight_as_the_better_of_the_two_routes():
    assert bounds.stratified(
        [4, 30, 90], [400, 300, 300], [0.9, 0.08, 0.02], 0.05
    ) == pytest.approx(0.0404, abs=1e-4)
    assert bounds.stratified([10] * 10, [100] * 10, [0.1] * 10, 0.05) == pytest.approx(
        0.1248, abs=1e-4
    )
    assert bounds.stratified([7], [90], [1], 0.05) == pytest.approx(bounds.holdout(7, 90, 0.05))


def test_a_hundred_classes_do_not_each_pay_for_a_bound():
    truth = np.repeat(np.arange(100), 100)
    said = (truth + (np.arange(10_000) % 20 == 0)) % 100
    found = certify(said, y=truth, metric="balanced-error", independent=True)
    assert 0.055 < found.risk_bound < 0.056


@pytest.mark.parametrize("kind", ["sum", "gap"])
def test_two_rates_are_covered_exactly_at_every_pair_of_true_values(kind):
    sizes, delta = (12, 20), 0.2
    counts = list(product(*(range(n + 1) for n in sizes)))
    if kind == "sum":
        found = [bounds.stratified(list(k), sizes, [0.7, 0.3], delta) for k in counts]
    else:
        found = [rate_gap({"errors": a, "n": 12}, {"errors": b, "n": 20}, delta) for a, b in counts]
    first, second = np.array(counts).T
    false = [
        binom.pmf(first, 12, p) * binom.pmf(second, 20, q) @ (np.array(found) < truth)
        for p, q in product(np.linspace(0, 1, 41), repeat=2)
        for truth in [0.7 * p + 0.3 * q if kind == "sum" else p - q]
    ]
    assert delta / 3 < max(false) <= delta


def test_a_gap_is_tighter_than_two_bounds():
    assert 0.066 < rate_gap({"errors": 120, "n": 1000}, {"errors": 40, "n": 500}, 0.05) < 0.07


def test_f1_is_a_function_of_a_binomial_share():
    truth, said = [1] * 100 + [0] * 225, [1] * 80 + [0] * 20 + [1] * 25 + [0] * 200
    found = certify(said, y=truth, metric="f1", independent=True)
    assert found.at_least == pytest.approx(0.72074, abs=1e-5)


def _placements(wrong, m, others_wrong, n, delta):
    """Scores of two values: a share of each class lies on the other's side, and ties with it."""
    own, other = wrong / m, others_wrong / n
    levels = [other / 2, (1 + other) / 2], [own / 2, (1 + own) / 2]
    counts = [m - wrong, wrong], [n - others_wrong, others_wrong]
    return auc_placements(levels[0], counts[0], levels[1], counts[1], m, delta)


@pytest.mark.parametrize(("p", "q"), [(0.0, 0.05), (0.05, 0.0), (0.03, 0.04)])
def test_auc_is_covered_exactly_for_scores_of_two_values(p, q):
    m, delta = 400, 0.3
    counts = [(a, b) for a in range(40 if p else 1) for b in range(40 if q else 1)]
    chances = np.array([binom.pmf(a, m, p) * binom.pmf(b, m, q) for a, b in counts])
    likely = [k for k, chance in zip(counts, chances, strict=True) if chance > 3e-4]
    holds = np.array([_placements(a, m, b, m, delta) >= (p + q) / 2 for a, b in likely])
    assert 1 - delta <= chances[chances > 3e-4] @ holds < 0.999
    pairs = np.array([bounds.auc_pairs((a + b) / (2 * m), m, delta) for a, b in likely])
    assert 1 - delta <= chances[chances > 3e-4] @ (pairs >= (p + q) / 2)


def test_a_perfect_ranking_proves_what_no_errors_prove():
    assert bounds.auc_pairs(0, 30, 0.05) == pytest.approx(bounds.holdout(0, 30, 0.05), rel=1e-6)


def test_calibration_pays_for_no_bin():
    assert 0.01 < bounds.calibration(0, 0.17, 5000, 0.05) < 0.02

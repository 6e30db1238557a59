"""The parts of the bounds that are too loose for a simulation to notice a fault in their slack.

Each is compared with an exact value, on a problem where the two come close.
"""

import itertools
import math

import numpy as np
import pytest
from scipy.stats import binom

from genbound import bounds
from genbound import complexity as cx
from genbound.certificate.theorems import THEOREMS

ENDLESS = 10**14


def samples(n_rows, n_points):
    """Every way in which so many draws can repeat each other, with its chance."""
    for rows in itertools.product(*(range(i + 1) for i in range(n_rows))):
        if all(row <= 1 + max(rows[:i], default=-1) for i, row in enumerate(rows)):
            yield list(rows), math.perm(n_points, 1 + max(rows)) / n_points**n_rows


@pytest.mark.parametrize(
    ("bound", "most"),
    [("rademacher", 1.4), ("discrepancy", 1.4), ("chaining", 1.6)],
)
def test_the_complexity_term_covers_the_mean_gap_of_a_memoriser(bound, most):
    """The class has every labelling of ten points, and the member is right only on those it saw.

    At δ near 1 a bound adds just its complexity term, which must exceed the gap on average.
    """
    labellings = np.array(list(itertools.product([0, 1], repeat=10)))
    gap = term = 0
    for rows, chance in samples(4, 10):
        member = cx.Finite(labellings[:, rows], labels=[0, 1]).member(0)
        found = cx.certify(member, None, [0] * 4, bound=bound, draws=2000, independent=True)
        term += chance * THEOREMS[found.theorem].unclipped(found.evidence, 1 - 1e-12)
        gap += chance * (1 - len(set(rows)) / 10)
    assert gap == pytest.approx(0.9**4)
    assert gap <= term <= most * gap


def test_the_growth_term_covers_the_gap_of_a_class_that_shatters_the_rows():
    """Among endless points such a class has a member with no error seen and a risk of 1."""
    term = bounds.vc_agnostic(0, 100, 1 - 1e-12, log_growth=100 * math.log(2), clip=False)
    assert 1 <= term <= 1.2


@pytest.mark.parametrize("layers", [1, 2, 3])
def test_the_complexity_of_a_network_covers_that_of_the_linear_scores_in_it(layers):
    """With one unit a layer and inputs that are not negative, a network has any positive score."""
    X = np.eye(12)
    sums = np.array(list(itertools.product([-1, 1], repeat=12))) @ X
    # The last layer can turn the sign.
    by_two_norm = (
        np.maximum(*(np.linalg.norm(s.clip(0), axis=1) for s in (sums, -sums))).mean() / 12
    )
    by_one_norm = np.abs(sums).max(axis=1).mean() / 12
    frobenius = bounds.rademacher_frobenius([1.0] * layers, np.linalg.norm(X), 12)
    path = bounds.rademacher_path(1, 1, layers, 12, 12)
    assert by_two_norm <= frobenius <= 4 * by_two_norm
    assert by_one_norm <= path <= 4 * by_one_norm


def vote_bounds(wrong_weight, chances):
    """From the exact moments of the weight that votes wrongly on a row."""
    risk, tandem = chances @ wrong_weight, chances @ wrong_weight**2
    exact = {"kl": 0, "n": ENDLESS, "delta": 0.05}
    return {
        "first order": bounds.vote_first_order(risk, **exact),
        "tandem": bounds.vote_tandem(tandem, **exact),
        "C-bound": bounds.vote_c_bound(risk, 2 * (risk - tandem), **exact),
        "Cantelli": bounds.vote_cantelli(risk, tandem, **exact),
    }


@pytest.mark.parametrize("risk", [0.05, 0.3, 0.7])
def test_the_bounds_on_a_vote_are_exact_where_every_error_is_a_tie(risk):
    found = vote_bounds(np.array([0, 0.5]), np.array([1 - risk, risk]))
    assert found == pytest.approx(dict.fromkeys(found, risk), abs=1e-4)
    assert min(found.values()) >= risk


def test_the_bounds_on_a_vote_hold_however_the_wrong_weight_is_spread():
    wrong_weight = np.linspace(0, 1, 11)
    for chances in np.random.default_rng(0).dirichlet(0.6 * (1.1 - wrong_weight) ** 2, 200):
        assert min(vote_bounds(wrong_weight, chances).values()) >= chances[5:].sum()


@pytest.mark.parametrize("voters", [2, 3, 5])
def test_the_quorum_bound_is_exact_where_a_bare_majority_errs(voters):
    majorities = list(itertools.combinations(range(voters), math.ceil(voters / 2)))
    wrong = np.array([np.isin(range(voters), majority) for majority in majorities])
    errors = np.rint(0.3 * 10**9 * wrong.mean(axis=0))
    assert 0.3 <= bounds.vote_quorum(errors, 10**9, voters, 0.05) <= 0.3001


@pytest.mark.parametrize("n", [20, 200, 2000])
def test_pick_to_learn_holds_for_a_learner_that_picks_its_errors_and_spends_some_of_delta(n):
    kept = np.arange(n + 1)
    upper = bounds.pick_to_learn(kept, n, 0.05)
    risks = upper[: -1 : max(1, n // 50), None] + 1e-12
    failures = (binom.pmf(kept, n, risks) * (upper < risks)).sum(axis=1)
    assert 0.05 / 10 < failures.max() <= 0.05


@pytest.mark.parametrize("n", [20, 200, 2000])
def test_the_compression_bound_spends_the_share_of_one_choice_of_rows(n):
    """A threshold at the largest of n uniform draws keeps one row, and its risk is Beta(1, n)."""
    failure = (1 - bounds.compression(0, 1, n, 0.05)) ** n
    assert failure == pytest.approx((0.05 / (2 * 3 * n)) ** (n / (n - 1)))

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from msgspec import structs
from scipy.optimize import approx_fprime

from genbound import InputError
from genbound.certificate.claim import Claim
from genbound.learners.self_certifying import UNKNOWN_CLASS, BoundRows, GaveUp
from genbound.learners.votes.dirichlet import DirichletMarginVote, Search, StochasticVote
from genbound.learners.votes.forest import N_VOTERS, OutOfBagForest, outside_bags
from genbound.learners.votes.voters import mistakes
from genbound.store.archive import pack

DIRICHLET = [StochasticVote, DirichletMarginVote]


def rows(seed=0, n_rows=300, n_classes=2):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(30 + n_rows, 4))
    y = np.digitize(X[:, :3].sum(axis=1), np.linspace(-3, 3, n_classes + 1)[1:-1])
    X[:, 3] = rng.choice([0, 1, 2, np.nan], len(X))
    return BoundRows(X[:30], y[:30], X[30:], y[30:], n_classes, np.arange(4) == 3)


def bound(model, data):
    return min(Claim(*found, 0.05).bound for found in model.evidence(data).items())


@pytest.mark.parametrize("n_rows", [1, 7, 10, 33])
def test_any_three_bags_hold_every_row_and_sizes_are_even(n_rows):
    outside = outside_bags(n_rows)
    assert not any(outside[list(trio)].all(axis=0).any() for trio in combinations(range(5), 3))
    assert np.ptp(outside.sum(axis=1)) <= 1


def test_the_bags_are_frozen():
    assert np.flatnonzero(outside_bags(12)[0]).tolist() == [0, 2, 5, 7, 10]


@pytest.mark.parametrize("voter", range(N_VOTERS))
def test_a_committee_ignores_the_rows_outside_its_bag(voter, monkeypatch):
    grown = []

    def recording(*arguments, grow=OutOfBagForest._grow_committee):
        trees = grow(*arguments)
        grown.append([[tree.nodes.tolist(), tree.votes.tolist()] for tree in trees])
        return trees

    monkeypatch.setattr(OutOfBagForest, "_grow_committee", recording)
    data, other = rows(), rows(seed=1)
    outside = outside_bags(len(data.y))[voter]
    for changed in (np.zeros_like(outside), outside, ~outside):
        X, y = np.where(changed[:, None], 9 * other.X, data.X), np.where(changed, other.y, data.y)
        OutOfBagForest(4, random_state=0).fit_bound(replace(data, X=X, y=y), 0.05)
    original, outside_changed, bag_changed = grown[voter::N_VOTERS]
    assert outside_changed == original != bag_changed


def test_the_forest_gives_up_only_against_a_bound_that_it_would_not_beat():
    data = rows()
    whole = OutOfBagForest(8, random_state=0).fit_bound(data, 0.05)
    close = OutOfBagForest(8, random_state=0).fit_bound(data, 0.05, bound(whole, data))
    assert pack(close.to_state()) == pack(whole.to_state())
    with pytest.raises(GaveUp):
        OutOfBagForest(8, random_state=0).fit_bound(data, 0.05, 0.01)


def test_no_voter_of_the_forest_decides_alone():
    data = rows(n_classes=3)
    model = OutOfBagForest(4, random_state=0).fit_bound(data, 0.05).model_
    assert model.weights.max() < 0.5
    fresh = rows(seed=1).X
    ballots = model._ballots(fresh)
    assert len(ballots) == 3
    agreeing = (ballots == model.predict(fresh)).sum(axis=0)
    all_differ = np.array([len(set(column)) == 3 for column in ballots.T])
    assert (agreeing[~all_differ] >= 2).all()
    assert (agreeing == 2).any()


@pytest.mark.parametrize("kind", DIRICHLET)
def test_fixed_voters_ignore_the_certifying_rows(kind):
    data, other = rows(), rows(seed=1)
    first, second, third = (
        pack(kind(random_state=0, effort="low").fit_bound(table, 0.05).model_.trees.to_state())
        for table in (data, replace(data, X=other.X, y=other.y), other)
    )
    assert first == second != third


@pytest.mark.parametrize("kind", [OutOfBagForest, *DIRICHLET])
def test_rows_of_an_unknown_class_are_errors(kind):
    data = rows()
    data = replace(data, y=np.where(np.arange(300) < 150, UNKNOWN_CLASS, data.y))
    assert bound(kind(random_state=0, effort="low").fit_bound(data, 0.05), data) > 0.5


@pytest.mark.parametrize("kind", DIRICHLET)
def test_many_stumps_prove_more_than_any_one_voter_could(kind):
    data = rows(n_rows=6000)
    model = kind(random_state=0).fit_bound(data, 0.05)
    assert bound(model, data) < mistakes(model.model_.trees, data.X, data.y).mean(axis=1).min()


def test_drawn_votes_err_at_the_rate_in_the_evidence():
    data = rows()
    model = StochasticVote(random_state=0, effort="low").fit_bound(data, 0.05)
    alpha = np.random.default_rng(0).exponential(0.02, len(model.model_.alpha))
    model.model_ = structs.replace(model.model_, alpha=alpha)
    drawn = model.predict(np.tile(data.X, (100, 1)), random_state=0) != np.tile(data.y, 100)
    assert drawn.mean() == pytest.approx(model.evidence(data)["dirichlet-vote"]["risk"], abs=0.01)


@pytest.mark.parametrize("with_margin", [False, True])
def test_the_search_follows_the_true_slope(with_margin):
    wrong = (np.random.default_rng(0).random((20, 500)) < 0.2).astype(np.float32)
    search = Search(wrong, 0.05, 500, 0.05, with_margin, 10)

    def at(point):
        return search._log_bound(np.exp(point[:-1]), point[-1], wrong[:5] * 1.0, wrong.sum(0) / 20)

    point = np.array([1.0, 2.0, 1.5, 0.3, 2.2, 3.0])
    assert at(point)[1] == pytest.approx(approx_fprime(point, lambda x: at(x)[0], 1e-6), abs=2e-3)


@pytest.mark.parametrize(
    ("kind", "field", "value"),
    [
        (OutOfBagForest, "weights", np.full(5, 0.3)),
        (OutOfBagForest, "weights", np.array([np.nan, 0, 0, 0, 1])),
        (OutOfBagForest, "n_classes", 0),
        (StochasticVote, "alpha", np.ones(3)),
        (DirichletMarginVote, "theta", 0.31),
    ],
)
def test_a_damaged_state_is_refused(kind, field, value):
    state = kind(random_state=0, effort="low").fit_bound(rows(n_rows=40), 0.05).to_state()
    with pytest.raises(InputError, match=field):
        kind.from_state({**state, field: value})

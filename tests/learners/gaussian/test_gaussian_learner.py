import copy
from dataclasses import replace

import numpy as np
import pytest

from genbound import InputError
from genbound.certificate.claim import Claim
from genbound.learners.gaussian import learner as learners
from genbound.learners.gaussian.learner import GaussianKernel, GaussianLinear
from genbound.learners.self_certifying import UNKNOWN_CLASS, BoundRows

both = pytest.mark.parametrize("kind", [GaussianLinear, GaussianKernel])
methods = pytest.mark.parametrize("method", ["draw", "margin"])


def rows_of(label, n=400, width=4, seed=0):
    X = np.random.default_rng(seed).normal(size=(n + 30, width))
    y = label(X).astype(np.intp)
    return BoundRows(X[:30], y[:30], X[30:], y[30:], int(y.max()) + 1, np.zeros(width, bool))


def halves(X):
    return X[:, 0] + X[:, 1] > 0


def fit(kind, rows, **options):
    return kind(**{"effort": "low", "random_state": 0, **options}).fit_bound(rows, 0.05)


def claim(learner, rows):
    ((theorem, evidence),) = learner.evidence(rows).items()
    return Claim(theorem, evidence, 0.05)


@both
@methods
def test_each_method_gives_its_own_theorem_and_survives_saving(kind, method):
    rows, fresh = rows_of(halves), rows_of(halves, n=5000, seed=1)
    learner = fit(kind, rows, method=method)
    found = claim(learner, rows)
    assert found.theorem == f"gaussian-{method}"
    assert np.mean(learner.predict(fresh.X) != fresh.y) < found.bound < 0.4
    assert claim(kind.from_state(learner.to_state()), rows) == found


def test_the_best_method_keeps_the_lower_bound():
    rows = rows_of(halves)
    each = {m: claim(fit(GaussianLinear, rows, method=m), rows).bound for m in ("draw", "margin")}
    assert claim(fit(GaussianLinear, rows), rows).bound == min(each.values())


def test_the_kernel_learns_a_ring_that_no_line_can():
    rows = rows_of(lambda X: np.hypot(X[:, 0], X[:, 1]) > 1.18, n=800, width=2)
    assert claim(fit(GaussianKernel, rows), rows).bound < 0.15
    assert claim(fit(GaussianLinear, rows), rows).bound > 0.35


def test_a_few_useful_columns_among_many_are_found_and_paid_for():
    rows = rows_of(halves, width=300)
    learner = fit(GaussianLinear, rows)
    found = claim(learner, rows)
    assert learner.model_.features.recipe.columns == (0, 1)
    assert found.evidence["grid_size"] >= 300 * 299 / 2 * learner.model_.draw.count
    assert found.bound < 0.15


@both
def test_the_certifying_rows_reach_features_and_prior_only_through_the_recipe(kind, monkeypatch):
    rows, other = rows_of(halves), rows_of(lambda X: X[:, 2] > 1, seed=5)
    first = fit(kind, rows, method="draw").model_
    monkeypatch.setattr(learners._Search, "best_recipe", lambda *_: first.features.recipe)
    second = fit(kind, replace(rows, X=other.X * 50, y=other.y), method="draw").model_
    np.testing.assert_equal(first.design.to_state(), second.design.to_state())
    np.testing.assert_equal(first.features.to_state(), second.features.to_state())
    assert not np.allclose(first.weights, second.weights)
    # The second model's weights are a draw about the prior that the first rows give.
    assert second.evidence(rows)


@both
def test_no_evidence_is_given_for_other_fixing_rows(kind):
    rows = rows_of(halves)
    learner = fit(kind, rows)
    assert learner.evidence(replace(rows, fixing_X=rows.X[:30])) == {}
    assert learner.evidence(replace(rows, fixing_y=1 - rows.fixing_y)) == {}


@pytest.fixture(scope="module")
def saved():
    return fit(GaussianKernel, rows_of(halves), method="draw").to_state()


def altered(state, path, change):
    state = place = copy.deepcopy(state)
    *parents, name = path.split(".")
    for parent in parents:
        place = place[parent]
    place[name] = change(place[name])
    return state


@pytest.mark.parametrize(
    ("path", "change"),
    [
        ("weights", lambda weights: weights * 1.001),
        ("seed", lambda seed: seed ^ 1),
        ("features.mixing", lambda mixing: mixing * 1.001),
        ("draw.posterior.spread", np.sqrt),
    ],
)
def test_weights_that_are_not_the_seeded_draw_get_no_evidence(saved, path, change):
    assert GaussianKernel.from_state(saved).evidence(rows_of(halves))
    assert GaussianKernel.from_state(altered(saved, path, change)).evidence(rows_of(halves)) == {}


@pytest.mark.parametrize(
    ("path", "change"),
    [
        ("weights", lambda weights: weights[1:]),
        ("weights", lambda weights: weights * np.nan),
        ("n_classes", lambda _: 0),
        ("seed", lambda _: -1),
        ("features.scale", lambda _: 0.0),
        ("features.recipe.bandwidth", lambda _: 0.3),
        ("features.recipe.shape", lambda _: "linear"),
        ("features.recipe.columns", lambda columns: [*columns[1:], 99]),
        ("draw.index", lambda _: 5000),
        ("draw.count", lambda _: 10**9),
        ("draw.posterior.mean", lambda mean: mean + np.inf),
    ],
)
def test_a_damaged_state_is_refused(saved, path, change):
    with pytest.raises(InputError, match="saved field"):
        GaussianKernel.from_state(altered(saved, path, change))


@both
@methods
@pytest.mark.parametrize("unknown", [100, 400])
def test_rows_of_an_unknown_class_are_errors(kind, method, unknown):
    rows = rows_of(halves)
    rows.y[:unknown] = UNKNOWN_CLASS
    assert claim(fit(kind, rows, method=method), rows).observed >= unknown / 400


@both
def test_one_known_class_is_always_predicted(kind):
    rows = rows_of(lambda X: np.zeros(len(X)))
    rows.y[:8] = UNKNOWN_CLASS
    found = claim(fit(kind, rows), rows)
    assert found.evidence["errors"] == 8
    assert found.bound < 0.1


@both
def test_a_table_with_no_usable_column_gets_the_commoner_class(kind):
    rows = rows_of(lambda X: X[:, 0] > 1, width=1)
    rows = replace(rows, fixing_X=rows.fixing_X * 0, X=rows.X * 0, categorical=np.ones(1, bool))
    assert claim(fit(kind, rows), rows).evidence["errors"] == rows.y.sum()


@both
def test_it_declines_hopeless_and_huge_tables(kind):
    fixing_X = np.zeros((20, 50))
    assert kind().suits(fixing_X, 1000, 10)
    assert not kind().suits(fixing_X, 100, 40)
    assert not kind().suits(fixing_X, 10**5, 1000)
    assert not kind().suits(fixing_X, 10**7, 2)


@pytest.mark.parametrize(
    ("method", "message"), [("mean", "choose from"), ("margin", "two classes")]
)
def test_an_impossible_method_is_refused(method, message):
    with pytest.raises(InputError, match=message):
        fit(GaussianLinear, rows_of(lambda X: np.digitize(X[:, 0], [0, 1])), method=method)

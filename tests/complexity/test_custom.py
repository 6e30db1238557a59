"""Classes that the user defines, through public names only."""

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from genbound import Diagnostic, InputError
from genbound import complexity as cx

X = np.random.default_rng(0).uniform(-1, 1, (1001, 1))
Y = (X[:, 0] > 0.2).astype(int)


class Cuts(cx.Custom):
    """The stumps on one feature. Its members refer to it, as a careless user's would."""

    def __init__(self, **declared):
        vars(self).update(declared)

    def best_fit(self, X, signs):
        assert set(signs) <= {-1, 1}
        order = X[:, 0].argsort()
        sums = signs.sum() - 2 * signs[order].cumsum()
        best = np.abs(sums).argmax()
        self.cut, self.above = X[order[best], 0], sums[best] > 0
        return lambda X: (X[:, 0] > self.cut) == self.above


class Ball(cx.Custom):
    exact, binary = True, False

    def best_fit(self, X, signs):
        weights = signs @ X
        return lambda X: X @ weights / np.linalg.norm(weights)

    def envelope(self, X):
        return np.linalg.norm(X, axis=1)


class Gini(cx.Custom):
    exact = True

    def best_fit(self, X, signs):
        return DecisionTreeClassifier(max_depth=1).fit(X, signs).predict


def test_an_exact_class_measures_as_the_same_class_built_in():
    own, stumps = Cuts(exact=True), cx.Stumps()
    for wrap in (lambda f: f, cx.AbsoluteConvexHull, lambda f: cx.Sum(f, cx.Scaled(f, -2))):
        found, expected = (cx.rademacher(wrap(f), X, draws=20) for f in (own, stumps))
        assert found.estimate == pytest.approx(expected.estimate)
        assert "Cuts is searched exactly" in str(found)
    gaps = [cx.maximum_discrepancy(f, X, Y, draws=20) for f in (own, stumps)]
    assert gaps[0] == pytest.approx(gaps[1])
    assert cx.growth(own, X[:5]) == 10
    assert cx.shatters(own, X[:3]) is False
    assert len(cx.find_shattered(own, X, attempts=20)) == 2


def test_real_scores_get_the_margin_bound():
    found = cx.certify(Ball().member(lambda X: X[:, 0]), X, Y, draws=20, thetas=[1])
    expected = cx.certify(cx.Linear(intercept=False).member([1]), X, Y, draws=20, thetas=[1])
    for key in ("rademacher", "spread", "margin_risk"):
        assert found.evidence[key] == pytest.approx(expected.evidence[key])
    assert any("envelope" in line for line in found.assumptions)


@pytest.mark.parametrize(
    ("declared", "theorem", "words"),
    [
        ({"exact": True}, "rademacher-monte-carlo", "searched exactly"),
        ({"vc_dimension": 2}, "vc-relative", "VC dimension of at most 2"),
        ({"size": 2**65}, "finite-class", f"at most {2**65} members"),
    ],
)
def test_each_declaration_gives_its_bound_and_is_stated(declared, theorem, words):
    model = cx.ERMClassifier(Cuts(**declared), draws=20).fit(X, Y)
    assert np.array_equal(model.predict(X), Y)
    assert model.certificate_.theorem == theorem
    assert 0 < model.certificate_.risk_bound < 0.25
    assert words in (stated := " ".join(model.certificate_.assumptions))
    assert "lies in it" in stated


def test_a_search_alone_gives_only_diagnostics():
    own = Cuts()
    expected = cx.rademacher(own, X).values["estimate"]
    assert 0.02 < expected < 0.08
    for whole in (cx.Union(own, cx.Stumps()), cx.AbsoluteConvexHull(own)):
        assert cx.rademacher(whole, X).values["estimate"] == pytest.approx(expected)
        with pytest.raises(InputError, match="proves no bound"):
            cx.ERMClassifier(whole).fit(X, Y)
    assert isinstance(cx.maximum_discrepancy(own, X, Y), Diagnostic)
    assert cx.growth(own, X[:4]).values["at_least"] == 8
    assert cx.shatters(own, X[:3]) is None


def test_a_member_that_later_fits_change_is_refused():
    shared = Cuts()

    class Leaky(cx.Custom):
        exact = True

        def best_fit(self, X, signs):
            return shared.best_fit(X, signs)

    with pytest.raises(InputError, match="answers changed"):
        cx.ERMClassifier(Leaky(), draws=3).fit(X, Y)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: cx.rademacher(Gini(), X), "is not exact"),
        (lambda: cx.rademacher(Cuts(vc_dimension=1.5), X), "vc_dimension is 1.5"),
        (lambda: Cuts().member(DecisionTreeClassifier()), "function of rows"),
        (lambda: Cuts().member(lambda X: X[:, 0]).predict(X), "binary = False"),
        (lambda: Cuts().member(lambda X: [1]).predict(X), "one answer for each row"),
        (lambda: Ball().member(lambda X: 2 * X).predict(X), "outside the envelope"),
        (lambda: cx.Network("net"), "torch.nn.Module"),
    ],
)
def test_a_broken_promise_is_refused(call, words):
    with pytest.raises(InputError, match=words):
        call()


def test_a_wide_network_fits_random_labels_and_a_linear_one_does_not():
    torch = pytest.importorskip("torch")
    nn, rows = torch.nn, np.random.default_rng(0).normal(size=(100, 8))
    torch.manual_seed(0)
    wide = nn.Sequential(nn.Linear(8, 128), nn.BatchNorm1d(128), nn.ReLU(), nn.Linear(128, 10))
    before = {name: value.clone() for name, value in wide.state_dict().items()}
    assert cx.rademacher(wide, rows, draws=2).values["estimate"] == 1
    assert wide.training
    assert all(torch.equal(value, before[name]) for name, value in wide.state_dict().items())
    linear = cx.Network(nn.Linear(8, 1), epochs=30, learning_rate=0.1)
    assert 0.1 < cx.rademacher(linear, torch.tensor(rows), draws=3).values["estimate"] < 0.5
    assert isinstance(cx.maximum_discrepancy(linear, rows, Y[:100], draws=1), Diagnostic)
    with pytest.raises(InputError, match="proves no bound"):
        cx.ERMClassifier(linear).fit(rows, Y[:100])
    with pytest.raises(InputError, match="cannot be trained"):
        cx.rademacher(linear, X)


def test_a_class_may_have_an_attribute_named_parts():
    class Constants(cx.Custom):
        exact, parts = True, 3

        def best_fit(self, X, signs):
            return lambda rows: np.full(len(rows), signs.sum() > 0)

    assert cx.rademacher(Constants(), np.zeros((100, 1))).estimate < 0.2

import math
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import genbound
from genbound import InputError, bounds
from genbound import complexity as cx
from genbound.certificate.reading import read_certificate


def table(n_rows, seed=0):
    points = np.random.default_rng(seed).uniform(-1, 1, (n_rows, 2))
    return points, np.where(points[:, 0] > 0, "yes", "no")


X, Y = table(1001)
SIGNS = np.where(Y == "yes", 1, -1)
GRID = cx.Stumps([[-0.5, 0.1], [0.0]])
STUMP = GRID.member(0, 0.1)
WRONG = STUMP.predict(X) != SIGNS
SPREAD = 3 * math.sqrt(math.log(20) / (2 * 1001))


def test_each_named_bound_is_its_theorem_on_the_measured_complexity(still_seed):
    def certified(bound):
        return pytest.approx(cx.certify(STUMP, X, Y, bound=bound).risk_bound)

    risk = WRONG.mean()
    assert certified("finite") == bounds.holdout(WRONG.sum(), 1001, 0.05 / 8)
    assert certified("rademacher") == risk + cx.rademacher(GRID, X).estimate + SPREAD
    assert certified("chaining") == risk + cx.chaining(GRID, X) + SPREAD
    assert certified("vc") == risk + math.sqrt(2 * math.log(4002) / 1001) + SPREAD / 3
    assert certified("vc-relative") == bounds.vc_relative(
        risk, 1001, 0.05, log_growth_2n=math.log(8006)
    )
    gap = cx.maximum_discrepancy(GRID, X, Y)
    assert certified("discrepancy") == WRONG[:1000].mean() + gap + SPREAD * math.sqrt(1.001)


def test_the_best_of_two_bounds_spends_half_of_delta():
    best = cx.certify(STUMP, X, Y)
    assert best.risk_bound == cx.certify(STUMP, X, Y, bound="finite", delta=0.025).risk_bound
    assert best.delta == 0.05
    assert "'yes' for a positive score" in best.model.description


def test_a_score_pays_for_its_margins_and_for_its_draws():
    ball = cx.Linear(5)
    found = cx.certify(ball.member([5, 0]), X, Y, thetas=[1, 2])
    limit = cx.rademacher(ball, X, delta=0.005).upper_bound
    expected = min(
        np.clip(1 - 5 * np.abs(X[:, 0]) / theta, 0, 1).mean() + 2 * limit / theta
        for theta in (1, 2)
    ) + 3 * math.sqrt(math.log(1 / 0.0225) / 2002)
    assert found.risk_bound == pytest.approx(expected)


def test_a_transfer_pays_for_the_signs_at_its_own_delta():
    member = cx.AbsoluteConvexHull(cx.Stumps()).member([cx.Stumps().member(0, 0.0)], [1])
    at_usual, at_half = (cx.certify(member, X, Y, delta=d, draws=3) for d in (0.05, 0.0005))
    said = member.predict(X)
    carried = genbound.transfer(at_usual, said, original=said, delta=0.001).carried_from
    assert carried.evidence["sampling_delta"] == pytest.approx(0.00005)
    assert carried.risk_bound == pytest.approx(at_half.risk_bound)
    assert "Rademacher" in genbound.report.to_markdown(at_usual)


def test_members_of_composed_classes_compute_what_they_say():
    line = cx.Linear().member([0.6, 0.8])
    vote = cx.AbsoluteConvexHull(GRID).member([STUMP, GRID.member(1, 0)], [0.75, -0.25])
    total = cx.Sum(cx.Linear(), vote.hypotheses).member(line, vote)
    doubled = cx.Scaled(total.hypotheses, 2).member(total)
    squashed = cx.Contraction(doubled.hypotheses, np.tanh).member(doubled)
    expected = X @ [0.6, 0.8] + 0.75 * STUMP.predict(X) - 0.25 * np.sign(X[:, 1])
    assert squashed.decision_function(X) == pytest.approx(np.tanh(2 * expected))
    assert cx.certify(squashed, X, Y).theorem == "margin-rademacher-sampled"


FITTED = [LogisticRegression().fit(*table(n, seed=n)) for n in (8, 400)]
CLASSES = [
    cx.Stumps(),
    cx.Finite(FITTED),
    cx.Halfspaces(),
    cx.Trees(3),
    cx.Linear(4),
    cx.Linear(4, norm=1, intercept=False),
    cx.Kernel(4),
    cx.Union(cx.Finite(FITTED), cx.Stumps()),
]


@pytest.mark.parametrize("hypotheses", CLASSES, ids=str)
def test_erm_learns_and_its_certificate_survives_saving(hypotheses):
    model = clone(cx.ERMClassifier(hypotheses)).fit(X, Y)
    certificate = model.certificate_
    error = 1 - pickle.loads(pickle.dumps(model)).score(*table(5000, seed=1))
    assert error < 0.05
    assert error < certificate.risk_bound < 1
    assert read_certificate(certificate.to_json().encode()).to_dict() == certificate.to_dict()
    assert cx.certify(model.member_, X, Y).risk_bound == certificate.risk_bound


def test_halfspaces_separate_whatever_can_be_separated():
    assert cx.ERMClassifier(cx.Halfspaces()).fit(X * [1e-6, 1e6], Y).score(X * [1e-6, 1e6], Y) == 1


def test_srm_takes_the_smallest_class_that_fits_and_splits_delta():
    points, _ = table(5000)
    y = (points[:, 0] > 0).astype(int) + ((points[:, 0] > 0) & (points[:, 1] > 0))
    model = cx.SRMClassifier([cx.Trees(2), cx.Trees(3), cx.Trees(9)], delta=0.06).fit(points, y)
    assert model.candidates_.chosen.tolist() == [False, True, False]
    assert model.certificate_.risk_bound == model.candidates_.risk_bound.min()
    alone = cx.ERMClassifier(cx.Trees(3), delta=0.02).fit(points, y)
    assert model.certificate_.risk_bound == pytest.approx(alone.certificate_.risk_bound)
    assert model.score(points, y) == 1


def test_labels_that_the_rows_lack_are_counted_when_listed():
    two, three = (
        cx.ERMClassifier(cx.Trees(2), labels=labels).fit(X, Y)
        for labels in (None, ["yes", "maybe", "no"])
    )
    assert three.certificate_.risk_bound > two.certificate_.risk_bound
    assert (three.predict(X) == Y).all()


def test_a_users_tree_is_copied_with_its_labels():
    tree = DecisionTreeClassifier(max_leaf_nodes=4).fit(X, np.where(X.sum(axis=1) > 0, "b", "a"))
    member, before = cx.Trees(4).member(tree), tree.predict(X)
    tree.fit(X, Y)
    assert (member.predict(X) == before).all()


def test_columns_are_matched_by_name():
    frame = pd.DataFrame(X, columns=["a", "b"])
    assert (cx.ERMClassifier().fit(frame, Y).predict(frame[["b", "a"]]) == Y).all()


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: cx.certify(FITTED[0], X, Y), "`member` method"),
        (lambda: GRID.member(0, 0.2), "not a threshold"),
        (lambda: cx.Linear(1).member([0.8, 0], 0.8), "norm 1.13"),
        (lambda: cx.Linear(1, norm=1).member([0.6, 0.6]), "norm 1.2"),
        (lambda: cx.Kernel(1).member(X[:1], [1.1]), "norm 1.1"),
        (lambda: cx.Kernel(1).member([[0], [1e-9]], [1e10, -1e10]), "norm"),
        (lambda: cx.Trees(2).member(DecisionTreeClassifier().fit(X, X.sum(1) > 0)), "too many"),
        (lambda: cx.AbsoluteConvexHull(GRID).member([STUMP] * 2, [0.6, -0.6]), "at most 1"),
        (lambda: cx.Union(GRID).member(cx.Stumps().member(0, 0.2)), "`member` method"),
        (lambda: cx.certify(STUMP, X, np.arange(1001) % 3), "binary"),
        (lambda: cx.certify(STUMP, X, Y[:5]), "rows"),
        (lambda: cx.certify(STUMP, X, Y, labels=["no", "maybe"]), "'yes' is not among"),
        (lambda: cx.certify(STUMP, X, ["no"] * 1001), "one class"),
        (lambda: cx.certify(STUMP, X, Y, thetas=[-1]), "above 0"),
        (lambda: cx.certify(cx.Finite(FITTED).member(0), X, Y, labels=["yes", "no"]), "agree"),
        (lambda: cx.ERMClassifier(cx.Trees(2), bound="rademacher").fit(X, Y), "does not apply"),
        (lambda: cx.ERMClassifier(cx.Finite([SIGNS])).fit(X, Y), "cannot predict"),
        (lambda: cx.ERMClassifier(cx.Scaled(GRID, 2)).fit(X, Y), "no learner"),
        (lambda: cx.SRMClassifier(GRID).fit(X, Y), "list of classes"),
    ],
)
def test_what_the_theorem_does_not_cover_is_refused(call, words):
    with pytest.raises(InputError, match=words):
        call()

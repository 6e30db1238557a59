"""Bounds for a whole class of models: its size, growth, complexity or margins; and experts."""

from functools import partial

import numpy as np
from scipy.linalg import circulant
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from benchmarks.coverage import faults, worlds
from benchmarks.coverage.simulation import DOUBLED, DROPPED, Case, Checked, Twin, checked
from genbound import AdaBoostClassifier, margins
from genbound import complexity as cx
from genbound.online import AdaHedge, Hedge


def _minimised(estimator, hypotheses, bound, world, n_rows, rng, delta):
    settings = {"labels": [0, 1], "draws": 4, "random_state": worlds.seed(rng), "independent": True}
    model = estimator(hypotheses, delta=delta, bound=bound, **settings)
    model.fit(*world.draw(n_rows, rng))
    return checked(model.certificate_, world.risk(model.predict(world.points)))


_erm, _srm = partial(_minimised, cx.ERMClassifier), partial(_minimised, cx.SRMClassifier)


def _best_of_equal_rules(rng, delta):
    """Rules that err independently make the union bound nearly exact."""
    y, wrong = rng.integers(2, size=1000), rng.random((50, 1000)) < 0.3
    best = cx.Finite(y ^ wrong, labels=[0, 1]).member(int(wrong.sum(axis=1).argmin()))
    return checked(cx.certify(best, None, y, bound="finite", delta=delta), 0.3)


def _margins(world, n_rows, rng, delta, model=lambda: AdaBoostClassifier(20, n_jobs=1)):
    X, y = world.draw(n_rows, rng)
    model = model().fit(X, y)
    found = margins(model, X, y).bounds(delta, independent=True)
    risk = world.risk(model.predict(world.points))
    return checked(found.certificate, risk) + [
        Checked(rung.claim, risk, rung.theorem) for rung in found.rungs
    ]


_svm = partial(_margins, model=lambda: make_pipeline(StandardScaler(), LinearSVC(dual=False)))


class _Listed(cx.Custom):
    """The sign of any one feature, either way round."""

    exact = True

    def best_fit(self, X, signs):
        fits = signs @ np.where(X > 0, 1, -1)
        best = np.abs(fits).argmax()
        return lambda X: (X[:, best] > 0) == (fits[best] > 0)


class _Memoriser(cx.Custom):
    """Every labelling of the points. It fits random signs, but for those of repeated points."""

    exact = True

    def best_fit(self, X, signs):
        points, where = np.unique(X[:, 0], return_inverse=True)
        positive = points[np.bincount(where, signs) > 0]
        return lambda X: np.isin(X[:, 0], positive)


def _drawn_expert(kind, risks, n_rows, rng, delta):
    """The outcome is always 0, and the experts err independently."""
    advice, outcomes = rng.random((n_rows, len(risks))) < risks, np.zeros(n_rows, int)
    found = kind(len(risks)).certify(advice, outcomes, delta=delta, independent=True)
    return checked(found.certificate_, found.weights @ risks)


def _vote_of_experts(rng, delta):
    """On a third of the rows, five experts of nine are wrong: just enough to mislead the vote."""
    advice = np.vstack([circulant(np.arange(9) < 5), np.zeros((18, 9))]).astype(int)
    rows, outcomes = rng.choice(advice, 20_000), np.zeros(20_000, int)
    found = Hedge(9, 1e-4).certify(rows, outcomes, delta=delta, randomized=False, independent=True)
    return checked(found.certificate_, found.predict(advice).mean())


def _in_hindsight(certified, ledger, *rest):
    ledger.totals[:] = ledger.losses.min()
    return certified(ledger, *rest)


def _uniform(name, bound, hypotheses, unpaid, rich, *, caught=True, **power):
    """`rich` is a class, a population and a number of rows at which it overfits."""
    overfitting = partial(_erm, rich[0], bound, *rich[1:])
    twin = Twin("complexity is not paid for", unpaid, 8, overfitting, caught)
    trial = partial(_erm, hypotheses, bound, worlds.NOISY, 100_000)
    return Case("a class of models", name, trial, 8, twins=(twin,), **power)


_STUMPS = cx.Stumps()
_RICH_TREES = cx.Trees(64), worlds.NOISE, 100
_RICH_STUMPS = _STUMPS, worlds.coin_flips(40), 40
_BY_ROTE = _Memoriser(), worlds.NOISE, 200
_RICH_SCORES = cx.Linear(2), worlds.coin_flips(400), 150
_NO_GROWTH = faults.uncharged("vc-agnostic", log_growth=0)
_NO_KL = faults.replaced("learners.vote_evidence.VoteOnRows.kl", 0.0)
_HINDSIGHT = faults.around("online.learners.certified_average", _in_hindsight)

CASES = [
    Case(
        "a class of models",
        "the best of 50 equal rules",
        _best_of_equal_rules,
        200,
        slack=0.8,
        catches=(DOUBLED, DROPPED),
        twins=(
            Twin("the class counts as one rule", faults.uncharged("finite-class", models=1), 20),
        ),
    ),
    _uniform("VC", "vc", _STUMPS, _NO_GROWTH, _RICH_TREES),
    _uniform(
        "relative VC",
        "vc-relative",
        _STUMPS,
        faults.uncharged("vc-relative", log_growth_2n=0),
        _RICH_TREES,
    ),
    _uniform(
        "random signs",
        "rademacher",
        _STUMPS,
        faults.uncharged("rademacher-monte-carlo", correlation=0),
        _BY_ROTE,
    ),
    _uniform(
        "maximum discrepancy",
        "discrepancy",
        _STUMPS,
        faults.uncharged("maximum-discrepancy", discrepancy=0),
        _BY_ROTE,
    ),
    _uniform(
        "chaining",
        "chaining",
        _STUMPS,
        faults.uncharged("rademacher-empirical", rademacher=0),
        _RICH_STUMPS,
        caught=False,
        catches=(),
    ),
    _uniform(
        "the user's own class",
        "rademacher",
        _Listed(),
        faults.uncharged("rademacher-monte-carlo", correlation=0),
        _BY_ROTE,
    ),
    _uniform(
        "margins of a score",
        "best",
        cx.Linear(1),
        faults.uncharged("margin-rademacher-sampled", ceiling=0),
        _RICH_SCORES,
        catches=(),
    ),
    Case(
        "a class of models",
        "structural risk minimisation",
        partial(_srm, [cx.Stumps([[0]]), cx.Trees(4)], "best", worlds.NOISY, 50_000),
        30,
        twins=(
            Twin(
                "complexity is not paid for",
                _NO_GROWTH,
                8,
                partial(_srm, [_STUMPS, cx.Trees(64)], "best", worlds.NOISE, 100),
            ),
        ),
    ),
    Case(
        "margins of a vote",
        "the best rung, and each alone",
        partial(_margins, worlds.NOISY, 200_000),
        6,
        twins=(
            Twin(
                "the choice of voters is not paid for",
                _NO_KL,
                6,
                partial(_margins, worlds.WIDE_NOISE, 100),
            ),
        ),
    ),
    Case(
        "margins of a linear classifier",
        "an SVM behind a scaler",
        partial(_svm, worlds.NOISY, 100_000),
        10,
        twins=(
            Twin(
                "the length of the weights is not paid for",
                faults.uncharged("linear-margin", distance=0),
                6,
                partial(_svm, *_RICH_SCORES[1:]),
            ),
        ),
    ),
    Case(
        "experts",
        "one is drawn",
        partial(_drawn_expert, AdaHedge, np.linspace(0.3, 0.4, 4), 10_000),
        100,
        twins=(
            Twin(
                "the best expert's loss counts as the learner's",
                _HINDSIGHT,
                10,
                partial(_drawn_expert, AdaHedge, np.full(2000, 0.5), 100),
            ),
        ),
    ),
    Case("experts", "their vote", _vote_of_experts, 10, cut=0.8, slack=0.6, catches=()),
]

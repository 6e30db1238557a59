"""Intervals and sets, whose true coverage follows from their reach."""

from functools import cache, partial

import numpy as np
from scipy.special import ndtr
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from benchmarks.coverage import faults, worlds
from benchmarks.coverage.simulation import LEAKED, Case, Checked, Twin, checked
from genbound import CertifiedClassifier, CertifiedRegressor, certify
from genbound.evaluate.cutoffs import Cut

_SCALES = np.array([1.0, 2.0])


def _claims(found, outside):
    """`outside` has each slice's true share, and the slices are equally likely."""
    slices = [claim for claim in found.claims if claim.kind == "slice"]
    return [
        Checked(found.headline, np.mean(outside)),
        *map(Checked, (c.claim for c in slices), outside),
    ]


def _intervals(n, design, rng, delta):
    """The misses are normal, and twice as large in one half of the population."""
    half = (rng.random(n) < (0.8 if design == "strata" else 0.5)).astype(int)
    y, choices = _SCALES[half] * rng.normal(size=n), {"independent": True}
    if design == "groups":  # whose rows are copies, and fewer where the miss is large
        choices = {"groups": (draws := np.repeat(np.arange(n), np.where(abs(y) > 2, 1, 3)))}
        y = y[draws]
    elif design == "strata":
        choices |= {"strata": half, "weight": 1e6 / np.bincount(half)[half]}
    elif design == "slices":
        choices["by"] = half
    found = certify(0 * y, y=y, coverage=0.9, delta=delta, **choices)
    return _claims(found, 2 * ndtr(-found.covering.reach / _SCALES))


def _sets(rng, delta):
    """The true class has a uniform probability below a half, and one other class has the rest."""
    y, own = rng.integers(2, size=4000), rng.random(4000) / 2
    chances = np.where(y[:, None] == [0, 1], own[:, None], 1 - own[:, None])
    found = certify(chances, y=y, coverage=0.9, delta=delta, independent=True)
    return _claims(found, [2 * found.covering.reach])


def _fitted(rng, delta):
    """The features tell nothing, so a miss is the difference of a new value and an old one."""
    X, y = rng.random((3000, 1)), rng.normal(size=3000)
    model = CertifiedRegressor(
        DecisionTreeRegressor(), delta=delta, random_state=0, independent=True
    )
    lower, upper = model.fit(X, y).predict_interval(np.linspace(0, 1, 50_000)[:, None]).T
    return _claims(model.certificate_, [np.mean(ndtr(lower) + ndtr(-upper))])


def _own(rng, delta):
    """A fitted model's intervals, as they are, on new rows whose values spread twice as far."""
    X, y = rng.random((2, 3000, 1)), rng.normal(size=(2, 3000))
    model = CertifiedRegressor(DecisionTreeRegressor(max_depth=1), random_state=0, independent=True)
    lower, upper = model.fit(X[0], y[0]).predict_interval(np.linspace(0, 1, 50_000)[:, None]).T
    found = certify(model, X[1], 2 * y[1], metric="interval", delta=delta, independent=True)
    return _claims(found, [np.mean(ndtr(lower / 2) + ndtr(-upper / 2))])


def _three_classes(*chances):
    """Each of three points has the classes in its own order."""
    return worlds.World(np.arange(3.0)[:, None], np.array([np.roll(chances, i) for i in range(3)]))


@cache
def _with_sets():
    rows = _three_classes(0.6, 0.37, 0.03).draw(2000, np.random.default_rng(2**32))  # no trial's
    settings = {"coverage": 0.9, "random_state": 0, "independent": True}
    return CertifiedClassifier(DecisionTreeClassifier(), **settings).fit(*rows)


def _own_sets(rng, delta):
    """A fitted model's sets, as they are, on new rows where the class that they omit is common."""
    model, world = _with_sets(), _three_classes(0.4, 0.3, 0.3)
    rows = world.draw(3000, rng)
    found = certify(model, *rows, metric="prediction-set", delta=delta, independent=True)
    return checked(found, np.sum(world.label_chances * ~model.predict_set(world.points)) / 3)


def _at_the_observed_share(cover, fits, bound_at, plan):
    """The usual split-conformal quantile, which holds the share on average and not with 1 − δ."""
    return Cut(
        float(np.quantile(fits, 1 - plan.coverage)), target=cover(fits, bound_at, plan).target
    )


def _tripled(columns, cover, *others):
    return columns(cover + np.diff(cover) * [-1, 1], *others)


_NO_MARGIN = faults.both(
    faults.around("evaluate.findings.smallest_cover", _at_the_observed_share),
    faults.replaced("certificate.theorems.measures.term_bound", lambda *_, **__: 0.0),
)
_RESIZED = Twin(
    "wider intervals than the model's are scored",
    faults.around("procedures.outside.models._cover_columns", _tripled),
    4,
)
_SIZED_ANEW = Twin(
    "the sets are sized anew",
    faults.replaced("procedures.outside.models._cover_columns", lambda *_: {}),
    4,
)
_PLAIN = {"catches": (), "twins": (Twin("the observed share is taken", _NO_MARGIN, 30),)}
CASES = [
    Case("intervals", "independent rows", partial(_intervals, 2000, ""), 200, slack=0.6, **_PLAIN),
    Case("intervals", "groups", partial(_intervals, 3000, "groups"), 30, cut=0.8, catches=()),
    Case("intervals", "strata", partial(_intervals, 4000, "strata"), 20, cut=0.8, catches=()),
    Case("intervals", "slices", partial(_intervals, 4000, "slices"), 60, catches=()),
    Case(
        "intervals",
        "after fit",
        _fitted,
        30,
        catches=(),
        twins=(Twin(LEAKED, faults.trained_on_held_rows, 4),),
    ),
    Case("intervals", "a model's own", _own, 30, catches=(), twins=(_RESIZED,)),
    Case("sets", "two classes", _sets, 100, slack=0.5, **_PLAIN),
    Case("sets", "a model's own", _own_sets, 100, slack=0.5, twins=(_SIZED_ANEW,)),
]

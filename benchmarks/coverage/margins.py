"""The bounds that attach to a vote's margins on its own training rows."""

from functools import partial

from benchmarks.coverage import worlds
from benchmarks.coverage.simulation import Case
from genbound import AdaBoostClassifier, bounds, margins


def _measure(world, n_rows, rng):
    X, y = world.draw(n_rows, rng)
    model = AdaBoostClassifier(10, n_jobs=1).fit(X, y)
    return margins(model, X, y), world.risk(model.predict(world.points))


def _least_rung(world, n_rows, rng, delta):
    """More than is claimed: if this holds, so do every rung and the best-of figure."""
    found, risk = _measure(world, n_rows, rng)
    return min(rung.risk_bound for rung in found.bounds(delta, independent=True).rungs), risk


def _voters_taken_as_fixed(rng, delta):
    found, risk = _measure(worlds.PURE_NOISE, 100, rng)
    return bounds.finite_class(round(found.error() * 100), 100, 10, delta), risk


def _case(situation, trial, **options):
    return Case("margins", situation, trial, quick_trials=20, **options)


CASES = [
    _case("pure noise", partial(_least_rung, worlds.PURE_NOISE, 200)),
    _case("20 rows", partial(_least_rung, worlds.NEARLY_CLEAN, 20)),
    _case("three classes", partial(_least_rung, worlds.THREE_CLASSES, 2000)),
    _case("risk near 0", partial(_least_rung, worlds.NEARLY_CLEAN, 2000)),
    _case("only the chosen voters counted", _voters_taken_as_fixed, broken=True),
]

"""Progressive validation, and why the binomial bound does not apply to it."""

from functools import partial

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from benchmarks.coverage import worlds
from benchmarks.coverage.readable import fitted
from benchmarks.coverage.simulation import Case
from genbound import ProgressiveValidation, bounds
from genbound.learners.progressive import tradeoffs

_LEARNER = partial(ProgressiveValidation, DecisionTreeClassifier())


def _certified(world, n_rows, rng, delta):
    result = fitted(_LEARNER, world, n_rows, rng, delta)
    learner, classes = result.model.learner, result.model.classes_
    blocks = range(len(learner.model_.ends))
    risks = [world.risk(classes[learner.model_.answers(at, world.points)]) for at in blocks]
    mixture = np.average(risks, weights=np.diff(learner.model_.ends, prepend=0))
    return result.certificate.risk_bound, mixture


def _optional_stopping(valid, rng, delta, n=2000, risk=0.1):
    """A learner with a risk of 10% turns perfect once its luck has misled the binomial bound."""
    errors = np.cumsum(rng.random(n) < risk)
    mean_risk = risk * np.arange(1, n + 1) / n
    binomial = bounds.holdout(np.arange(errors[-1] + 1), n, delta)[errors]
    misled = binomial < mean_risk
    stop = misled.argmax() if misled.any() else n - 1
    grid = bounds.progressive_grid(errors[stop] / n, n, delta, tradeoffs(n))
    return grid if valid else binomial[stop], mean_risk[stop]


def _case(situation, *arguments):
    return Case("progressive", situation, partial(_certified, *arguments), quick_trials=12)


CASES = [
    _case("trees, risk near 0", worlds.NEARLY_CLEAN, 500),
    _case("trees, pure noise", worlds.PURE_NOISE, 200),
    _case("trees, 20 rows", worlds.NEARLY_CLEAN, 20),
    Case("progressive", "a learner that stops optionally", partial(_optional_stopping, True)),
    Case(
        "progressive",
        "the binomial bound on a learner that stops optionally",
        partial(_optional_stopping, False),
        broken=True,
    ),
]

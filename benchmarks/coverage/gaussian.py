"""The Gaussian linear and kernel learners, by a single draw and by the margin argument."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.coverage import worlds
from benchmarks.coverage.simulation import Case
from genbound.core.sample import Sample
from genbound.learners.gaussian.learner import GaussianKernel, GaussianLinear
from genbound.learners.gaussian.plan import Stage, Workload
from genbound.procedures.no_holdout import fit_without_holdout

_WIDE_NOISE = worlds.World(
    np.random.default_rng(0).standard_normal((2000, 150)), worlds.PURE_NOISE.label_chances
)


class _Brief:
    """Every step of a real fit, with few enough iterations to run thousands of times."""

    steps = 4

    def _plan(self, rows, width):
        screen, final = Stage(500, 8, 16, steps=2, fits=2), Stage(1000, 16, 64, self.steps)
        return Workload(
            (screen,), final, turns=1, draw_work=3e6, ordering_rows=200, uses_forest=False
        )


class _Linear(_Brief, GaussianLinear):
    pass


class _Kernel(_Brief, GaussianKernel):
    pass


class _Unpaid(_Linear):
    """Trains as if the posterior were nearly free, and then does not pay for it."""

    steps = 16

    def _train(self, rows, delta):
        repeated = replace(rows, X=np.tile(rows.X, (12, 1)), y=np.tile(rows.y, 12))
        return super()._train(repeated, delta)

    def evidence(self, rows):
        ((theorem, honest),) = super().evidence(rows).items()
        complexity = "log_ratio" if self.method == "draw" else "distance"
        return {theorem: {**honest, complexity: 0, "grid_size": 1}}


def _certified(kind, method, world, n_rows, rng, delta):
    X, y = world.draw(n_rows, rng)
    seed = int(rng.integers(2**32))
    drawn = worlds.as_independent(Sample(_frame(X), y), delta, seed)
    result = fit_without_holdout({"gaussian": kind(method=method, random_state=seed)}, drawn)
    return result.certificate.risk_bound, world.risk(result.model.predict(_frame(world.points)))


def _frame(X):
    return pd.DataFrame(X).add_prefix("x")


def _case(method, situation, kind, world, n_rows, broken=False):
    trial = partial(_certified, kind, method, world, n_rows)
    return Case(f"Gaussian {method}", situation, trial, broken, quick_trials=20)


CASES = [
    _case("draw", "linear, pure noise", _Linear, worlds.PURE_NOISE, 100),
    _case("draw", "linear, risk near 0", _Linear, worlds.NEARLY_CLEAN, 500),
    _case("draw", "kernel, three classes", _Kernel, worlds.THREE_CLASSES, 300),
    _case("draw", "kernel, 20 rows", _Kernel, worlds.NOISY, 20),
    _case("draw", "the density ratio is not paid for", _Unpaid, _WIDE_NOISE, 80, broken=True),
    _case("margin", "kernel, pure noise", _Kernel, worlds.PURE_NOISE, 500),
    _case("margin", "linear, risk near 0", _Linear, worlds.NEARLY_CLEAN, 500),
    _case("margin", "linear, 20 rows", _Linear, worlds.NEARLY_CLEAN, 20),
    _case("margin", "the distance is not paid for", _Unpaid, _WIDE_NOISE, 80, broken=True),
]

"""Running one procedure many times and judging its violation rate."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from joblib import Parallel, delayed
from scipy.stats import binom

from genbound.sampling.designs import DependentRows

Trial = Callable[[np.random.Generator, float], tuple[float, float]]
"""From a generator and δ to a certified upper bound and the true value of what it bounds."""

# A valid procedure is wrongly called broken with at most this probability.
_FALSE_ALARM = 1e-3


@dataclass(frozen=True)
class Case:
    procedure: str
    situation: str
    trial: Trial
    broken: bool = False
    """A twin with a deliberate fault, which the simulation must catch."""
    quick_trials: int = 100
    """How many trials the test suite runs."""


@dataclass(frozen=True)
class Outcome:
    trials: int
    violations: int
    mean_bound: float
    mean_risk: float

    def exceeds(self, delta: float) -> bool:
        """Whether there are more violations than chance explains at a true rate of δ."""
        return bool(binom.sf(self.violations - 1, self.trials, delta) < _FALSE_ALARM)


def simulate(case: Case, trials: int, delta: float, n_jobs: int | None = None) -> Outcome:
    """Each trial has its own seed, so the outcome is the same for any number of workers."""
    found = Parallel(n_jobs)(delayed(_unless_refused)(case, seed, delta) for seed in range(trials))
    if found.count(None) > 1 + trials // 20:
        raise RuntimeError(f"{found.count(None)} of {trials} trials were refused as dependent")
    bounds, risks = np.array(list(filter(None, found))).T
    return Outcome(len(bounds), int(np.sum(~(risks <= bounds))), bounds.mean(), risks.mean())


def _unless_refused(case: Case, seed: int, delta: float) -> tuple[float, float] | None:
    """The check for dependent rows raises a false alarm now and then. That issues no claim."""
    try:
        return case.trial(np.random.default_rng(seed), delta)
    except DependentRows:
        return None

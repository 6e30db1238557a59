"""Running one procedure many times, and judging how often its claims are false."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from scipy.stats import binom

from genbound.certificate.claim import Claim
from genbound.core.budget import Budget
from genbound.sampling.designs import DependentRows

DELTA = 0.05
# A valid promise is wrongly called broken with at most this probability.
_FALSE_ALARM = 1e-3
TOGETHER = "together"
UNDIVIDED, DOUBLED, DROPPED = "δ undivided", "n doubled", "a tenth of the errors dropped"
LEAKED = "held rows leaked into training"


@dataclass(frozen=True)
class Checked:
    """One claim beside the true value of what it bounds."""

    claim: Claim
    truth: float
    promise: str = TOGETHER
    """The claims of one promise share a δ: all hold, or the promise is broken."""

    @property
    def is_lower(self) -> bool:
        return self.promise == "lower"

    @property
    def is_false(self) -> bool:
        bound = self.claim.bound
        return not (bound <= self.truth if self.is_lower else self.truth <= bound)


Trial = Callable[[np.random.Generator, float], list[Checked]]
Fault = Callable[[], AbstractContextManager[Any]]


def checked(certificate: Any, truth: float, **others: float) -> list[Checked]:
    """Every claim of a certificate. `others` has the truth of any kind of claim that differs."""
    found = [Checked(certificate.headline, truth)]
    alone = Budget(certificate.delta, (("", Fraction(1, certificate.tried)),))
    for one in certificate.claims:
        if one.share is None:
            promise, delta = one.kind, alone.delta_for("")
        else:
            promise, delta = TOGETHER, certificate.budget.delta_for(one.share)
        claim = Claim(one.theorem, one.evidence, delta)
        if not np.isclose(claim.bound, one.bound, rtol=1e-9):
            raise RuntimeError(f"{one.about} was not computed at the δ that its share gives")
        found.append(Checked(claim, others.get(one.kind, truth), promise))
    return found


@dataclass(frozen=True)
class Twin:
    """The product with one safeguard removed."""

    name: str
    fault: Fault
    trials: int
    trial: Trial | None = None
    """For a safeguard that only matters on another population than the case's."""
    caught: bool = True
    """If not, the rest of the bound hides the fault. Only the benchmark runs such a twin."""


@dataclass(frozen=True)
class Case:
    procedure: str
    situation: str
    trial: Trial
    trials: int
    """How many the test suite runs. They must have the power that the next three fields state."""
    cut: float = 0.85
    """The case fails if upper bounds are multiplied by this."""
    slack: float | None = None
    """It fails if each bound keeps this share of its distance from the observed figure."""
    catches: tuple[str, ...] = (DROPPED,)
    """It fails under each of these `mutations`."""
    twins: tuple[Twin, ...] = ()
    in_suite: bool = True
    """If not, it takes too long, and only the benchmark runs it."""


@dataclass(frozen=True)
class Outcome:
    trials: Sequence[Sequence[Checked]]
    delta: float

    def first(self, count: int) -> "Outcome":
        return Outcome(self.trials[:count], self.delta)

    def changed(self, change: Callable[[Checked], Checked]) -> "Outcome":
        return Outcome([list(map(change, trial)) for trial in self.trials], self.delta)

    @property
    def violations(self) -> int:
        """Of the promise that is broken most often."""
        broken = ({one.promise for one in trial if one.is_false} for trial in self.trials)
        return max(Counter(name for names in broken for name in names).values(), default=0)

    @property
    def too_many(self) -> int:
        """The fewest violations that chance does not explain at a true rate of δ."""
        return int(binom.isf(_FALSE_ALARM, len(self.trials), self.delta)) + 1

    @property
    def fails(self) -> bool:
        return self.violations >= self.too_many

    @property
    def cut(self) -> float:
        """With upper bounds multiplied by anything less, the case would fail."""
        return self._critical(
            lambda one: 0 if one.is_lower or one.claim.bound <= 0 else one.truth / one.claim.bound
        )

    @property
    def slack(self) -> float:
        """With any smaller share of each bound's distance from the observed figure, too."""

        def needed(one: Checked) -> float:
            added = one.claim.bound - one.claim.observed
            return (one.truth - one.claim.observed) / added if added else 0

        return self._critical(needed)

    def _critical(self, needed: Callable[[Checked], float]) -> float:
        """A claim is false at any factor below the one that it has `needed`."""
        worst: Mapping[str, np.ndarray] = defaultdict(lambda: np.zeros(len(self.trials) + 1))
        for number, trial in enumerate(self.trials):
            for one in trial:
                worst[one.promise][number] = max(worst[one.promise][number], needed(one))
        return float(max(np.sort(factors)[-self.too_many] for factors in worst.values()))

    def __repr__(self) -> str:
        return f"{self.violations} violations in {len(self.trials)} trials at δ = {self.delta:g}"


def simulate(
    trial: Trial,
    trials: int,
    delta: float = DELTA,
    fault: Fault = nullcontext,
    n_jobs: int | None = None,
) -> Outcome:
    """Each trial has its own seed, so the outcome is the same for any number of workers."""
    runs = (delayed(_unless_refused)(trial, fault, seed, delta) for seed in range(trials))
    found = Parallel(n_jobs)(runs)
    if found.count([]) > 1 + trials // 20:
        raise RuntimeError(f"{found.count([])} of {trials} trials were refused as dependent")
    return Outcome(found, delta)


def _unless_refused(trial: Trial, fault: Fault, seed: int, delta: float) -> list[Checked]:
    """The check for dependent rows raises a false alarm now and then. That issues no claim."""
    try:
        with fault():
            return trial(np.random.default_rng(seed), delta)
    except DependentRows:
        return []

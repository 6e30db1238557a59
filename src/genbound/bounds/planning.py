"""How many rows a certificate needs, and what a given number of rows can certify."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from genbound.bounds._arguments import Range
from genbound.bounds._formula import Real, formula, require, round_up
from genbound.bounds._kl import binary_kl
from genbound.bounds._search import first_whole
from genbound.bounds._terms import confidence
from genbound.bounds.finite import finite_class
from genbound.bounds.held_out import holdout
from genbound.bounds.vc import vc_realizable, vc_relative
from genbound.core.errors import InputError
from genbound.core.special import betaincc

MOST_ROWS = 1e12
# Well below the size at which the binomial bound gives way to Chernoff's.
MOST_BINOMIAL_ROWS = 1e10
# Long walks arise only at billions of rows, where stopping costs a few rows in a million.
_LONGEST_WALK = 2000
_PLANNED_ROWS = Range("a whole number from 1 to 1e12", 1, MOST_ROWS, whole=True)


@dataclass(frozen=True)
class Study:
    """It succeeds when its count of errors is small enough to certify a target."""

    true_risk: float
    delta: float
    models: float
    vc_dimension: float | None

    def within_reach(self, n: int) -> int:
        limit = MOST_BINOMIAL_ROWS if self.vc_dimension is None else MOST_ROWS
        if n > limit:
            raise InputError(f"this plan takes more than {limit:,.0f} rows, the most it can handle")
        return n

    def chance(self, errors: int, n: int, risk: float | None = None) -> float:
        """Of at most so many errors, at the true risk unless another is given."""
        if errors < 0 or errors >= n:
            return float(errors >= 0)
        return float(betaincc(errors + 1, n - errors, self.true_risk if risk is None else risk))

    def bound(self, errors: int, n: int) -> float:
        if self.vc_dimension is None:
            return finite_class(errors, n, self.models, self.delta)
        if self.true_risk == 0 and errors == 0:
            return vc_realizable(n, self.delta, vc_dimension=self.vc_dimension)
        return vc_relative(errors / n, n, self.delta, vc_dimension=self.vc_dimension)

    def certifies(self, errors: int, n: int, target: float) -> bool:
        if errors >= n:
            return False
        level = self.delta / self.models
        if self.vc_dimension is None and level > 1e-250:
            # One tail is far quicker than its inverse, and decides all but the near ties.
            ratio = self.chance(errors, n, target) / level
            if abs(ratio - 1) > 1e-7:
                return ratio < 1
        return self.bound(errors, n) <= target

    def power(self, rows: float, target: float) -> float:
        n = self.within_reach(int(rows))
        allowed = first_whole(lambda errors: not self.certifies(errors, n, target)) - 1
        return self.chance(allowed, n)

    def likely_bound(self, rows: float, power: float) -> float:
        n = int(rows)
        return self.bound(first_whole(lambda k: self.chance(k, n) >= power), n)

    def lasting_rows(self, target: float, power: float) -> int:
        """The fewest rows from which the power never again drops below what is wanted."""
        start = self._teeth(target)
        tooth = first_whole(lambda k: self.chance(k, start(k + 1)) >= power)
        for _ in range(min(tooth, _LONGEST_WALK)):
            if self.chance(tooth - 1, start(tooth) - 1) < power:
                break
            tooth -= 1
        return self.within_reach(start(tooth))

    def fewest_rows(self, target: float, power: float) -> int:
        """The fewest rows at which the power is reached at all."""
        start = self._teeth(target)
        lowest = first_whole(lambda k: self.chance(k, start(k) - 1) >= power)
        for tooth in range(lowest, lowest + _LONGEST_WALK):
            if self.chance(tooth, start(tooth)) >= power:
                return self.within_reach(start(tooth))
        return self.lasting_rows(target, power)

    def _teeth(self, target: float) -> Callable[[int], int]:
        """Power is a sawtooth in n, and tooth k starts at the fewest rows that afford k errors.

        It falls until tooth k + 1 starts. Up to the rounding of n, the peaks rise with k and so do
        the troughs. So a search bisects with a row to spare, then walks to the exact tooth.
        """
        if self.true_risk >= target:
            raise InputError("true_risk must be below target: no number of rows is enough")
        last_errors, last_rows = 0, 1

        @functools.cache
        def start(errors: int) -> int:
            def affords(n: int) -> bool:
                self.within_reach(n // 8)  # the search doubles its steps, so it may overshoot
                return self.certifies(errors, n, target)

            nonlocal last_errors, last_rows
            guess = last_rows + int(min((errors - last_errors) / target, MOST_BINOMIAL_ROWS))
            last_errors, last_rows = errors, first_whole(affords, guess, floor=1)
            return last_rows

        return start


@formula("quantity")
def rows_for_risk(risk: Real, target: Real, delta: Real) -> Real:
    """Enough held-out rows to certify `target`, if their error rate turns out at most `risk`.

    Statement: `⌈ln(1/δ)/kl(risk‖target)⌉`. With no errors it is exact: `⌈ln δ/ln(1 − target)⌉`.

    Assumptions: as for `holdout`. It allows nothing for bad luck in the rate; `plan_rows` does.

    Source: Hoeffding (1963).
    """
    require(risk < target, "risk must be below target")
    return np.ceil(round_up(confidence(delta) / binary_kl(risk, target)))


@formula("quantity")
def rows_for_gap(gap: Real, delta: Real) -> Real:
    """Enough held-out rows for the bound to lie within `gap` of any empirical risk.

    Statement: `⌈ln(1/δ)/(2·gap²)⌉`.

    Assumptions: as for `hoeffding`.

    Source: Hoeffding (1963).
    """
    return np.ceil(round_up(confidence(delta) / (2 * gap**2)))


def most_errors(n: int, target: float, delta: float) -> int:
    """The most errors in n rows whose exact bound is within `target`, or 0 if none is."""
    return max(first_whole(lambda k: k >= n or holdout(k, n, delta) > target) - 1, 0)


def _planned(
    answer: Callable[..., float], risk: Real, delta: Real, models: Real, vc: Any, *more: Real
) -> Real:
    """`answer(study, *more)` for each study that the arguments broadcast to."""
    require(vc is None or models == 1, "give models or vc_dimension, not both")
    studies = np.vectorize(Study, otypes=[object])(risk, delta, models, vc)
    return np.vectorize(answer, otypes=[float])(studies, *more)


@formula("quantity")
def plan_rows(
    true_risk: Real,
    target: Real,
    delta: Real,
    power: Real = 0.8,
    *,
    models: Real = 1,
    vc_dimension: Real | None = None,
) -> Real:
    """The rows needed to certify `target` with the wanted power, at that size and all larger ones.

    Statement: the least n such that `plan_power` is at least `power` for every size from n on.

    Assumptions: as for `plan_power`.

    Source: the exact binomial distribution of the error count.
    """
    return _planned(Study.lasting_rows, true_risk, delta, models, vc_dimension, target, power)


@formula("quantity")
def plan_fewest_rows(
    true_risk: Real,
    target: Real,
    delta: Real,
    power: Real = 0.8,
    *,
    models: Real = 1,
    vc_dimension: Real | None = None,
) -> Real:
    """The fewest rows that have the wanted power. A few rows more may have less.

    Statement: the least n at which `plan_power` is at least `power`.

    Assumptions: as for `plan_power`.

    Source: the exact binomial distribution of the error count.
    """
    return _planned(Study.fewest_rows, true_risk, delta, models, vc_dimension, target, power)


@formula("quantity", n=_PLANNED_ROWS)
def plan_power(
    true_risk: Real,
    target: Real,
    n: Real,
    delta: Real,
    *,
    models: Real = 1,
    vc_dimension: Real | None = None,
) -> Real:
    """The probability that n rows will certify `target`.

    Statement: `P(Binomial(n, true_risk) ≤ k)`, where k is the most errors at which the bound is
    within the target. The bound is `holdout`, `finite_class` if there are several `models`, or
    `vc_relative` if `vc_dimension` is given (`vc_realizable` if `true_risk` is 0).

    Assumptions: n is fixed before any row is scored. For a class, some member has `true_risk` and
    the member with the fewest errors is chosen; the power is then at least this.

    Source: the exact binomial distribution of the error count.
    """
    return _planned(Study.power, true_risk, delta, models, vc_dimension, n, target)


@formula("quantity", n=_PLANNED_ROWS)
def plan_bound(
    true_risk: Real,
    n: Real,
    delta: Real,
    power: Real = 0.8,
    *,
    models: Real = 1,
    vc_dimension: Real | None = None,
) -> Real:
    """The risk that n rows will certify, with the wanted power. A forecast, not a certificate.

    Statement: the bound of `plan_power` at the `power` quantile of `Binomial(n, true_risk)`.

    Assumptions: as for `plan_power`.

    Source: the exact binomial distribution of the error count.
    """
    return _planned(Study.likely_bound, true_risk, delta, models, vc_dimension, n, power)

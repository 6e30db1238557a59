"""Held-out bounds for repeated looks, for graded losses and for pairs of models.

Each needs only counts, so the evidence stays small and the order of the rows does not matter.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import betainc

from genbound.bounds._binomial import binomial_lower, binomial_upper, log_mass
from genbound.bounds._formula import Real, Reals, formula, require, risk_bound, round_up
from genbound.bounds._search import root_from_above
from genbound.bounds._terms import confidence

# Five bets, each sized for half the spread of the one before. The first suits a 0/1 loss.
_BET_WEIGHTS = np.array([0.6, 0.2, 0.1, 0.05, 0.05])
_BET_SIZES = 2.0 ** np.arange(5)
_BET_CAPS = np.array([0.8, 0.9, 0.95, 0.95, 0.95])
# Sixteen bets that need no number of rows: each stakes half of what the one before does.
_STEADY_STAKES = 0.95 / 2.0 ** np.arange(16)
# Log-wealth is a sum of many large terms, so it gets a wider margin than a closed form does.
_SLACK = 1 + 1e-9
_BELOW_ONE = 1 - 2.0**-50


def _complement(upper: Real) -> Real:
    """1 − upper, rounded down."""
    return np.maximum(1 - upper - 2.0**-52, 0.0)


@np.vectorize(otypes=[float])
def _anytime_upper(errors: float, n: float, nats: float) -> float:
    errors, n = np.float64(errors), np.float64(n)

    def excess_log_wealth(level: float) -> float:
        mixed = np.log(betainc(errors + 1, n - errors + 1, level) / ((n + 1) * level))
        return float(mixed - log_mass(errors, n, np.float64(level)) - nats * _SLACK - 1e-12)

    if errors == n:
        return 1.0
    root = root_from_above(excess_log_wealth, max(errors, 1e-6) / n, _BELOW_ONE)
    return 1.0 if root is None else root


@formula()
def anytime(errors: Real, n: Real, delta: Real) -> Real:
    """A bound that holds at every number of rows at once, so that you may stop when you like.

    Statement: R is at most the u at which `∫₀¹ t^k·((1 − tu)/(1 − u))^(n−k) dt = 1/δ`, with k the
    errors so far. At u = R the integral is a martingale of mean 1.

    Assumptions: the model is fixed and the loss is 0 or 1. The rows are the first n of a
    sequence whose order does not depend on the errors; n may.

    Source: Ville (1939); Robbins (1970). Derived in proofs.md.
    """
    return risk_bound(_anytime_upper(errors, n, confidence(delta)))


@formula()
def anytime_lower(errors: Real, n: Real, delta: Real) -> Real:
    """A lower bound that holds at every number of rows at once.

    Statement: `R ≥ 1 − anytime(n − errors, n, δ)`.

    Assumptions: as for `anytime`.

    Source: as for `anytime`.
    """
    return _complement(anytime(n - errors, n, delta))


def _mixed_bets(levels: NDArray[Any], counts: Reals, delta: Real, *, steady: bool = False) -> Real:
    """The upper bound on the mean of values in [0, 1]."""
    weights = np.asarray(counts)
    n = np.rint(weights.sum())
    require(n >= 1 and abs(weights.sum() - n) < 1e-3, "counts must sum to a whole number of rows")

    def solve(nats: float) -> float:
        sizes = _BET_SIZES * np.sqrt(2 * nats / n)

        def excess_log_wealth(mean: float) -> float:
            stakes = np.minimum(sizes / np.sqrt(mean * (1 - mean)), _BET_CAPS / (1 - mean))
            shares = _BET_WEIGHTS
            if steady:
                stakes, shares = _STEADY_STAKES / (1 - mean), np.array(1 / len(_STEADY_STAKES))
            wealths = np.log1p(stakes[:, None] * (mean - levels)) @ weights
            mixed = np.logaddexp.reduce(wealths + np.log(shares))
            return float(mixed - nats * _SLACK - 1e-12)

        observed = min(max(levels @ weights / n, 1e-300), _BELOW_ONE)
        # Bisection, as importing a faster solver would take longer than it saves.
        low, high = observed, 1.0
        while high - low > 1e-13 * high and low < (middle := (low + high) / 2) < high:
            low, high = (low, middle) if excess_log_wealth(middle) >= 0 else (middle, high)
        return high

    return risk_bound(np.vectorize(solve, otypes=[float])(confidence(delta)))


@formula()
def histogram_mean(levels: Reals, counts: Reals, delta: Real, loss_cap: Real = 1) -> Real:
    """A bound on the mean of a graded loss, from its histogram. It gains from a small spread.

    Statement: with losses divided by `loss_cap`, R is at most the u at which
    `Σⱼ wⱼ·∏(1 + λⱼ(u − loss))` reaches 1/δ. For j = 0 to 4, w is 0.6, 0.2, 0.1, 0.05, 0.05 and
    `λⱼ = min(2ʲ·√(2·ln(1/δ)/(n·u(1−u))), cⱼ/(1−u))`, with c = 0.8, 0.9, 0.95, 0.95, 0.95. A row
    may be shared between two levels so that its mean is kept, which only raises the bound.

    Assumptions: the model, the number of rows and `loss_cap` are fixed.

    Source: Markov's inequality for the bets of Waudby-Smith and Ramdas (2024); see proofs.md.
    """
    return loss_cap * _mixed_bets(_scaled(levels, loss_cap), counts, delta)


@formula()
def histogram_mean_lower(levels: Reals, counts: Reals, delta: Real, loss_cap: Real = 1) -> Real:
    """A lower bound on the mean of a graded loss, from its histogram.

    Statement: `R ≥ loss_cap − histogram_mean(loss_cap − levels, counts, δ, loss_cap)`.

    Assumptions: as for `histogram_mean`.

    Source: as for `histogram_mean`.
    """
    return loss_cap * _complement(_mixed_bets(1 - _scaled(levels, loss_cap), counts, delta))


@formula()
def histogram_difference(
    differences: Reals, counts: Reals, delta: Real, loss_cap: Real = 1
) -> Real:
    """How much greater one model's mean graded loss can be than another's.

    Statement: `R(first) − R(second)` is at most `histogram_mean` for the differences, moved from
    [−loss_cap, loss_cap] to [0, 1] and back.

    Assumptions: as for `histogram_mean`, for both models.

    Source: as for `histogram_mean`.
    """
    bound = _mixed_bets((1 + _scaled(differences, loss_cap)) / 2, counts, delta)
    return loss_cap * (2 * bound - 1)


@formula()
def anytime_mean(levels: Reals, counts: Reals, delta: Real, loss_cap: Real = 1) -> Real:
    """A bound on the mean of a graded loss that holds at every number of rows at once.

    Statement: with losses divided by `loss_cap`, R is at most the u at which the mean over
    j = 0 to 15 of `∏(1 + cⱼ(u − loss)/(1 − u))` reaches 1/δ, with `cⱼ = 0.95/2ʲ`. At u = R it is a
    martingale of mean 1. Rows may be shared between levels as in `histogram_mean`.

    Assumptions: the model and `loss_cap` are fixed. The rows are the first n of a sequence whose
    order does not depend on the losses; n may.

    Source: Ville (1939), for the bets of Waudby-Smith and Ramdas (2024); see proofs.md.
    """
    return loss_cap * _mixed_bets(_scaled(levels, loss_cap), counts, delta, steady=True)


@formula()
def anytime_mean_lower(levels: Reals, counts: Reals, delta: Real, loss_cap: Real = 1) -> Real:
    """A lower bound on the mean of a graded loss that holds at every number of rows at once.

    Statement: `R ≥ loss_cap − anytime_mean(loss_cap − levels, counts, δ, loss_cap)`.

    Assumptions: as for `anytime_mean`.

    Source: as for `anytime_mean`.
    """
    upper = _mixed_bets(1 - _scaled(levels, loss_cap), counts, delta, steady=True)
    return loss_cap * _complement(upper)


@formula()
def anytime_difference(differences: Reals, counts: Reals, delta: Real, loss_cap: Real = 1) -> Real:
    """How much greater one model's mean loss can be than another's, at every number of rows.

    Statement: `R(first) − R(second)` is at most `anytime_mean` for the differences, moved from
    [−loss_cap, loss_cap] to [0, 1] and back.

    Assumptions: as for `anytime_mean`, for both models.

    Source: as for `anytime_mean`.
    """
    bound = _mixed_bets((1 + _scaled(differences, loss_cap)) / 2, counts, delta, steady=True)
    return loss_cap * (2 * bound - 1)


def _scaled(values: Reals, loss_cap: Real) -> NDArray[Any]:
    require(np.ndim(loss_cap) == 0, "loss_cap must be one number")
    require(np.abs(values) <= loss_cap, "no loss can exceed loss_cap")
    return np.asarray(values) / loss_cap


@formula()
def paired_conditional(only_first: Real, only_second: Real, n: Real, delta: Real) -> Real:
    """How much worse the first model can be than the second. Tight where the two are close.

    Statement: `R(first) − R(second) ≤ d·(2θ − 1)`, where `m = only_first + only_second` and
    `θ = Bin⁺(only_first, m, 0.8δ)`. d is `Bin⁺(m, n, 0.2δ)` if θ > ½, else `Bin⁻(m, n, 0.2δ)`.
    The sign of the true difference settles which side of d must hold, so only one is paid for.

    Assumptions: both models were fixed without any use of these rows.

    Source: the conditioning of McNemar (1947), with Clopper and Pearson (1934); see proofs.md.
    """
    differing = only_first + only_second
    require(differing <= n, "only_first plus only_second cannot exceed n")
    lean = 2 * binomial_upper(only_first, differing, -confidence(delta, 1.25)) - 1
    log_rest = -confidence(delta, 5)
    rate = np.where(
        lean > 0, binomial_upper(differing, n, log_rest), binomial_lower(differing, n, log_rest)
    )
    return np.minimum(round_up(rate * lean), 1.0)

"""Held-out bounds for repeated looks and for graded losses.

Each needs only counts, so the evidence stays small and the order of the rows does not matter.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import betainc

from genbound.bounds._binomial import log_mass
from genbound.bounds._formula import Real, Reals, formula, require, risk_bound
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


@formula("model")
def anytime(errors: Real, n: Real, delta: Real) -> Real:
    """A bound that holds at every number of rows at once, so that you may stop when you like.

    Statement: R is at most the u at which `∫₀¹ t^k·((1 − tu)/(1 − u))^(n−k) dt = 1/δ`, with k the
    errors so far. At u = R the integral is a martingale of mean 1.

    Assumptions: the model is fixed and the loss is 0 or 1. The rows are the first n of a
    sequence whose order does not depend on the errors; n may.

    Source: Ville (1939); Robbins (1970). Derived in proofs.md.
    """
    return risk_bound(_anytime_upper(errors, n, confidence(delta)))


@formula("model from below")
def anytime_lower(errors: Real, n: Real, delta: Real) -> Real:
    """A lower bound that holds at every number of rows at once.

    Statement: `R ≥ 1 − anytime(n − errors, n, δ)`.

    Assumptions: as for `anytime`.

    Source: as for `anytime`.
    """
    return _complement(anytime(n - errors, n, delta))


def mixed_bets(
    levels: NDArray[Any],
    counts: Reals,
    delta: Real,
    concerned: Reals | None = None,
    *,
    steady: bool = False,
) -> Real:
    """The upper bound on the mean of values in [0, 1], each weighted by `concerned`."""
    weights, scale = np.asarray(counts), 1.0 if concerned is None else np.asarray(concerned)
    require(np.sum(scale * weights) > 0, "counts must hold some concerned row")
    n = np.rint(weights.sum())
    require(n >= 1 and abs(weights.sum() - n) < 1e-3, "counts must sum to a whole number of rows")

    def solve(nats: float) -> float:
        sizes = _BET_SIZES * np.sqrt(2 * nats / n)

        def excess_log_wealth(mean: float) -> float:
            stakes = np.minimum(sizes / np.sqrt(mean * (1 - mean)), _BET_CAPS / (1 - mean))
            shares = _BET_WEIGHTS
            if steady:
                stakes, shares = _STEADY_STAKES / (1 - mean), np.array(1 / len(_STEADY_STAKES))
            wealths = np.log1p(stakes[:, None] * (scale * (mean - levels))) @ weights
            mixed = np.logaddexp.reduce(wealths + np.log(shares))
            return float(mixed - nats * _SLACK - 1e-12)

        observed = min(max(np.average(levels, None, scale * weights), 1e-300), _BELOW_ONE)
        # Bisection, as importing a faster solver would take longer than it saves.
        low, high = observed, 1.0
        while high - low > 1e-13 * high and low < (middle := (low + high) / 2) < high:
            low, high = (low, middle) if excess_log_wealth(middle) >= 0 else (middle, high)
        return high

    return risk_bound(np.vectorize(solve, otypes=[float])(confidence(delta)))


@formula("model")
def histogram_mean(
    levels: Reals, counts: Reals, delta: Real, loss_cap: Real = 1, concerned: Reals | None = None
) -> Real:
    """A bound on the mean of a graded loss, from its histogram. It gains from a small spread.

    Statement: with losses divided by `loss_cap`, R is at most the u at which
    `Σⱼ wⱼ·∏(1 + λⱼ(u − loss))` reaches 1/δ. For j = 0 to 4, w is 0.6, 0.2, 0.1, 0.05, 0.05 and
    `λⱼ = min(2ʲ·√(2·ln(1/δ)/(n·u(1−u))), cⱼ/(1−u))`, with c = 0.8, 0.9, 0.95, 0.95, 0.95. A row
    may be shared between two levels so that its mean is kept, which only raises the bound.
    With `concerned`, a row stands for a group of which that share b has this mean loss. Each bet
    is then on `b·(u − loss)`, and R is `E[b·loss]/E[b]`: the loss on a concerned row.

    Assumptions: the model, the number of rows and `loss_cap` are fixed.

    Source: Markov's inequality for the bets of Waudby-Smith and Ramdas (2024); see proofs.md.
    """
    return loss_cap * mixed_bets(scaled(levels, loss_cap), counts, delta, concerned)


@formula("model from below")
def histogram_mean_lower(
    levels: Reals, counts: Reals, delta: Real, loss_cap: Real = 1, concerned: Reals | None = None
) -> Real:
    """A lower bound on the mean of a graded loss, from its histogram.

    Statement: `R ≥ loss_cap − histogram_mean(loss_cap − levels, counts, δ, loss_cap)`.

    Assumptions: as for `histogram_mean`.

    Source: as for `histogram_mean`.
    """
    return loss_cap * _complement(
        mixed_bets(1 - scaled(levels, loss_cap), counts, delta, concerned)
    )


@formula("model")
def anytime_mean(
    levels: Reals, counts: Reals, delta: Real, loss_cap: Real = 1, concerned: Reals | None = None
) -> Real:
    """A bound on the mean of a graded loss that holds at every number of rows at once.

    Statement: with losses divided by `loss_cap`, R is at most the u at which the mean over
    j = 0 to 15 of `∏(1 + cⱼ(u − loss)/(1 − u))` reaches 1/δ, with `cⱼ = 0.95/2ʲ`. At u = R it is a
    martingale of mean 1. Rows may be shared between levels as in `histogram_mean`.

    Assumptions: the model and `loss_cap` are fixed. The rows are the first n of a sequence whose
    order does not depend on the losses; n may.

    Source: Ville (1939), for the bets of Waudby-Smith and Ramdas (2024); see proofs.md.
    """
    return loss_cap * mixed_bets(scaled(levels, loss_cap), counts, delta, concerned, steady=True)


@formula("model from below")
def anytime_mean_lower(
    levels: Reals, counts: Reals, delta: Real, loss_cap: Real = 1, concerned: Reals | None = None
) -> Real:
    """A lower bound on the mean of a graded loss that holds at every number of rows at once.

    Statement: `R ≥ loss_cap − anytime_mean(loss_cap − levels, counts, δ, loss_cap)`.

    Assumptions: as for `anytime_mean`.

    Source: as for `anytime_mean`.
    """
    upper = mixed_bets(1 - scaled(levels, loss_cap), counts, delta, concerned, steady=True)
    return loss_cap * _complement(upper)


def scaled(values: Reals, loss_cap: Real) -> NDArray[Any]:
    require(np.ndim(loss_cap) == 0, "loss_cap must be one number")
    require(np.abs(values) <= loss_cap, "no loss can exceed loss_cap")
    return np.asarray(values) / loss_cap

"""How far the mean of losses in [0, 1] can lie from its expectation."""

import numpy as np
from numpy.typing import NDArray

from genbound.bounds._arguments import TWO_OR_MORE
from genbound.bounds._formula import Real, Reals, formula, risk_bound, round_up
from genbound.bounds._kl import at_most, lower_inverse, upper_inverse
from genbound.bounds._search import root_from_above
from genbound.bounds._terms import confidence, deviation


@formula("model")
def chernoff(risk: Real, n: Real, delta: Real) -> Real:
    """The kl bound on the mean of losses that may be fractional.

    Statement: `R ≤ kl⁺(risk, ln(1/δ)/n)`.

    Assumptions: the model is fixed, and its losses are independent and in [0, 1]. They need not
    share one distribution; R is then the mean of their expectations.

    Source: Hoeffding (1963).
    """
    return upper_inverse(risk, confidence(delta) / n)


@formula("model from below")
def chernoff_lower(risk: Real, n: Real, delta: Real) -> Real:
    """The kl lower bound on the mean of losses that may be fractional.

    Statement: `R ≥ kl⁻(risk, ln(1/δ)/n)`.

    Assumptions: as for `chernoff`.

    Source: Hoeffding (1963).
    """
    return lower_inverse(risk, confidence(delta) / n)


@formula("model", clips=True)
def hoeffding(risk: Real, n: Real, delta: Real) -> Real:
    """The square-root bound on a fixed model's risk.

    Statement: `R ≤ risk + √(ln(1/δ)/(2n))`. It is never below `chernoff`.

    Assumptions: as for `chernoff`.

    Source: Hoeffding (1963).
    """
    return risk + deviation(n, confidence(delta))


@formula("quantity")
def hoeffding_tail(gap: Real, n: Real) -> Real:
    """The δ at which Hoeffding's bound lies `gap` above the empirical risk.

    Statement: `P(R − risk ≥ gap) ≤ exp(−2n·gap²)`.

    Assumptions: as for `chernoff`.

    Source: Hoeffding (1963).
    """
    return at_most(round_up(np.exp(round_up(-2 * gap * gap * n))) + 5e-324, 1.0)


@formula("model", clips=True, n=TWO_OR_MORE)
def empirical_bernstein(risk: Real, variance: Real, n: Real, delta: Real) -> Real:
    """A bound that gains from losses with a small spread.

    Statement: `R ≤ risk + √(2·variance·ln(2/δ)/n) + 7·ln(2/δ)/(3(n−1))`.

    Assumptions: the model is fixed, its losses are in [0, 1], and n ≥ 2.

    Source: Maurer and Pontil (2009).
    """
    nats = confidence(delta, 2)
    return risk + np.sqrt(2 * variance * nats / n) + 7 / 3 * nats / (n - 1)


@formula("model")
def betting(losses: Reals, delta: Real, stake_cap: Real = 0.75) -> Real:
    """A bound by betting, often the tightest for fractional losses.

    Statement: R is at most the least u at which the wealth `∏(1 + λᵢ(u − lossᵢ))` ever reaches
    1/δ. The stake is `λᵢ = min(√(2·ln(1/δ)/(n·vᵢ)), stake_cap/(1−u))`, where vᵢ estimates the
    variance from the rows before row i.

    Assumptions: the model is fixed and its losses are in [0, 1]. Their number, their order and
    `stake_cap` do not depend on their values.

    Source: Waudby-Smith and Ramdas (2024).
    """
    values = np.asarray(losses)
    seen = np.arange(1, values.size + 1)
    running_mean = (0.5 + np.cumsum(values)) / (seen + 1)
    squares = np.concatenate(([0.0], np.cumsum((values - running_mean) ** 2)[:-1]))
    precision = seen / (0.25 + squares)
    solve = np.vectorize(lambda nats, cap: _bet(values, precision, nats, cap), otypes=[float])
    return risk_bound(solve(confidence(delta), stake_cap))


def _bet(
    losses: NDArray[np.float64], precision: NDArray[np.float64], nats: float, cap: float
) -> float:
    stakes = np.sqrt(2 * nats * precision / losses.size)

    def excess_log_wealth(level: float) -> float:
        gains = np.log1p(np.minimum(stakes, np.divide(cap, 1 - level)) * (level - losses))
        # A running sum's rounding error grows with the size of its terms, not of its result.
        return float(np.cumsum(gains - 1e-13 * np.abs(gains)).max() - round_up(nats))

    root = root_from_above(excess_log_wealth, 0.0, 1.0)
    return 1.0 if root is None else root

"""Terms that several families of bounds share, on arguments that are already checked."""

import numpy as np

from genbound.bounds._formula import Real, round_down, round_up
from genbound.bounds._kl import at_most, pick, upper_inverse


def confidence(delta: Real, shares: Real = 1.0) -> Real:
    """ln(shares/δ): the price, in nats, of one of `shares` equal parts of δ."""
    return np.log(shares) - np.log(delta)


def deviation(n: Real, nats: Real) -> Real:
    """Hoeffding's deviation at failure probability e^(−nats)."""
    return np.sqrt(nats / n / 2)


def pac_bayes_budget(kl: Real, n: Real, nats: Real) -> Real:
    """(KL + ln(2√n) + nats)/n, which is infinite when there are no rows."""
    return pick(n == 0, np.inf, (kl + np.log(2 * np.sqrt(n)) + nats) / n)


def catoni_inverse(risk: Real, divergence: Real, tradeoff: Real) -> Real:
    return np.expm1(-tradeoff * risk - divergence) / np.expm1(-tradeoff)


def derandomise(margin_risk: Real, log_slip: Real, budget: Real) -> Real:
    """A model's risk, from PAC-Bayes on noisy copies that stray with probability e^log_slip."""
    log_slip = at_most(round_up(log_slip), 0.0)
    noisy_risk = at_most(round_up(margin_risk + (1 - margin_risk) * np.exp(log_slip)), 1.0)
    steady = round_down(np.fabs(np.expm1(log_slip)))
    return upper_inverse(noisy_risk, budget) / steady


def times(first: Real, second: Real) -> Real:
    """A product in which 0·∞ = 0."""
    return pick((first == 0) | (second == 0), 0.0, first * second)

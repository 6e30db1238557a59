"""Bounds for a model from a countable class, or one rebuilt from a few of its training rows."""

import math

import numpy as np

from genbound.bounds import _binomial
from genbound.bounds._arguments import Range
from genbound.bounds._binomial import LARGEST_VARIANCE, LOG_2, binomial_upper
from genbound.bounds._formula import (
    PAD,
    Real,
    formula,
    one_of,
    require,
    risk_bound,
    round_down,
    round_up,
)
from genbound.bounds._kl import at_least, lower_inverse
from genbound.bounds._search import root_from_above
from genbound.bounds._terms import confidence, deviation
from genbound.core.special import gammaln


@formula("model")
def finite_class(errors: Real, n: Real, models: Real, delta: Real) -> Real:
    """The best of several models, chosen on the very rows that test it.

    Statement: `R ≤ Bin⁺(errors, n, δ/models)` for all the models at once.

    Assumptions: every model was fixed without any use of these rows, and the loss is 0 or 1. A
    model built after seeing another's score is not fixed.

    Source: Langford (2005).
    """
    return binomial_upper(errors, n, -confidence(delta, models))


@formula("model", clips=True)
def finite_class_hoeffding(risk: Real, n: Real, models: Real, delta: Real) -> Real:
    """The textbook square-root bound for a finite class.

    Statement: `R ≤ risk + √(ln(models/δ)/(2n))` for all the models at once.

    Assumptions: the class is fixed, and the losses are in [0, 1].

    Source: Hoeffding (1963); the union bound.
    """
    return risk + deviation(n, confidence(delta, models))


@formula("model")
def occam(
    errors: Real,
    n: Real,
    delta: Real,
    *,
    bits: Real | None = None,
    prior_weight: Real | None = None,
) -> Real:
    """Occam's razor: a model with a short description may be tested on its training rows.

    Statement: `R ≤ Bin⁺(errors, n, δ·π)` for all models at once, where π is `prior_weight` or
    `2^(−bits)`. Give one of the two.

    Assumptions: the weights, or the prefix-free code and its decoder, were fixed without any use
    of these rows. The loss is 0 or 1.

    Source: Blumer, Ehrenfeucht, Haussler and Warmuth (1987); Langford (2005).
    """
    return binomial_upper(errors, n, np.log(delta) - _description_nats(bits, prior_weight))


@formula("model", clips=True)
def weighted_union(
    risk: Real, n: Real, delta: Real, *, bits: Real | None = None, prior_weight: Real | None = None
) -> Real:
    """Occam's razor in its square-root form, the first step towards PAC-Bayes.

    Statement: `R ≤ risk + √(ln(1/(δ·π))/(2n))` for all models at once, with π as in `occam`.

    Assumptions: as for `occam`, but the losses may lie anywhere in [0, 1].

    Source: McAllester (1999).
    """
    nats = confidence(delta) + _description_nats(bits, prior_weight)
    return risk + deviation(n, nats)


@formula("model")
def occam_variance(risk: Real, variance: Real, n: Real, delta: Real, bits: Real) -> Real:
    """Occam's razor for any loss in [0, 1]. It is tighter where the rows' losses are alike.

    Statement: `R ≤ 1 − b·kl⁻(u/b, (bits·ln 2 + ln(2√(n+1)/δ))/n)` for all models at once, with
    `u = 1 − risk` and `b = u + variance·(n−1)/(n·u)`.

    Assumptions: the prefix-free code and its decoder were fixed without any use of these rows.

    Source: after Hoeffding (1963) and Cover and Ordentlich (1996); proved in
    nn/subspace/METHOD.md.
    """
    room = at_least(1 - risk, 1e-100)
    reach = round_up(room + variance * (1 - 1 / n) / room)
    budget = (bits * LOG_2 + confidence(delta, 2 * np.sqrt(n + 1))) / n
    return risk_bound(1 - round_down(reach * lower_inverse(room / reach, budget)))


def _description_nats(bits: Real | None, prior_weight: Real | None) -> Real:
    size = one_of(bits=bits, prior_weight=prior_weight)
    return size * LOG_2 if bits is not None else -np.log(size)


@formula("model")
def compression(
    errors: Real, kept: Real, n: Real, delta: Real, *, bits: Real = 0, ordered: bool = False
) -> Real:
    """The bound for a model rebuilt from s kept rows and a message of `bits` bits.

    Statement: `R ≤ Bin⁺(errors, n − s, δ·2^(−bits)/((s+1)(s+2)·C(n, s)))` for all s at once.
    `errors` counts the rows that were not kept. If the kept rows are `ordered`, C(n, s) is
    multiplied by s!.

    Assumptions: a fixed, deterministic procedure rebuilds the model from the kept rows and the
    message alone. For a support vector machine, that is the model refitted on all its support
    vectors.

    Source: Littlestone and Warmuth (1986); Langford (2005).
    """
    require(errors <= n - kept, "errors cannot exceed n less kept: it counts only the other rows")
    choices = _binomial.log_choose(n, kept) + (gammaln(kept + 1) if ordered else 0)
    nats = choices + np.log1p(kept) + bits * LOG_2 + confidence(delta, kept + 2)
    return binomial_upper(errors, n - kept, -nats)


@formula("model", kept=Range("a whole number from 0 to 1e10", 0, LARGEST_VARIANCE, whole=True))
def pick_to_learn(kept: Real, n: Real, delta: Real, *, two_sided: bool = False) -> Real:
    """The bound for a learner that keeps adding its worst row until no other row is wrong.

    Statement: R is at most the ε above s/n at which `δ·T(n) = nε·P(Binomial(n, ε) = s)`, where s
    is `kept` and `T(m) = P(Binomial(m, ε) > s)`. With `two_sided`, the left side is
    `(δ·T(n)/3 + δ·T(4n+1)/6)/(1 + δ/(6n))`.

    Assumptions: the first model, the learner, its seed and a tie-break by row content are fixed.
    Each model is trained on the picked rows alone, and a row's score depends only on that row and
    the model. If the loop stopped while an unpicked row was wrong, use `compression`.

    Source: Campi and Garatti (2023); Paccagnan, Campi and Garatti (2023).
    """
    return risk_bound(np.vectorize(_picked_root, otypes=[float])(kept, n, delta, two_sided))


def _picked_root(kept: float, n: float, delta: float, two_sided: bool) -> float:
    kept, n = np.float64(kept), np.float64(n)

    def excess(log_risk: float) -> float:
        risk = np.exp(log_risk)
        left = -np.expm1(_binomial.log_lower_tail(kept, n, risk))
        if two_sided:
            longer = -np.expm1(_binomial.log_lower_tail(kept, 4 * n + 1, risk))
            left = (left / 3 + longer / 6) / (1 + delta / (6 * n))
        return float(
            np.log(left / (n * risk)) + np.log(delta) - _binomial.log_mass(kept, n, risk) - PAD
        )

    if kept == n:
        return 1.0
    lowest, highest = math.log(max(kept, 1e-20) / n), math.log1p(-1e-15)
    root = root_from_above(excess, lowest, highest) if lowest < highest else None
    return 1.0 if root is None else math.exp(root)

"""Weighted sums of independent rates: strata, the classes of a balanced error, and gaps."""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from genbound.bounds._binomial import binomial_upper
from genbound.bounds._formula import Real, Reals, formula, require, risk_bound
from genbound.bounds._search import root_from_above
from genbound.core.arrays import Floats
from genbound.core.special import chdtrc, chndtrix, comb, log_ndtr

_STEPS = 512
_MOST_IN_A_BALL = 16
_TYPICAL_RATE = 0.1
_GAP_OFFSET = 3.0
_SLACK = 1e-9


def _over_a_ball(
    errors: Floats, n: Floats, weights: Floats, radius: float, offsets: Floats
) -> float:
    """The largest Σ w·Bin⁺(k, n, Φ(−z)) with Σ (z + offset)² ≤ radius², each part rounded up."""
    count = _STEPS * (4 if len(n) == 3 else 1)
    steps = np.arange(count + 1)
    reach = radius * np.sqrt(np.minimum(steps + 1, count) / count)
    *middle, last = (
        weight * binomial_upper(k + 0 * reach, size + 0 * reach, log_ndtr(offset - reach))
        for k, size, weight, offset in zip(errors, n, weights, offsets, strict=True)
    )
    best = middle.pop() if middle else np.zeros(count + 1)
    for own in middle:
        earlier = sliding_window_view(np.r_[np.full(count, -np.inf), best], count + 1)
        best = (earlier + own[::-1]).max(axis=1)
    return float((best + last[::-1]).max())


def _by_exact_tails(errors: Floats, n: Floats, shares: Floats, delta: float) -> float:
    active = np.arange(1, len(n) + 1)
    chances = comb(len(n), active) / 2.0 ** len(n)
    square = root_from_above(lambda c: delta * (1 - _SLACK) - chances @ chdtrc(active, c), 0, 1e4)
    return _over_a_ball(errors, n, shares, np.sqrt(square or 1e4), 0 * n)


def _by_chernoff(errors: Floats, n: Floats, shares: Floats, delta: float) -> float:
    """Any λ and ν give a valid bound, so the search need not be exact."""
    from scipy.optimize import minimize_scalar

    each, nats = shares / n, -np.log(delta)
    observed, unit = each @ errors, 1 / each.max()

    def at(log_ratio: float, tilt: float) -> float:
        price, lost = tilt * np.exp(log_ratio), -np.expm1(-tilt * each)
        worst = np.clip(1 / lost - 1 / (price * each), 0, 1)
        return (tilt * observed + n @ np.log1p(-worst * lost) + nats) / price + shares @ worst

    def least(log_tilt: float) -> float:
        options = {"method": "bounded", "options": {"xatol": 1e-9}}
        return minimize_scalar(at, bounds=(-8, 8), args=(unit * np.exp(log_tilt),), **options).fun

    found = minimize_scalar(least, bounds=(-14, 3.4), method="bounded", options={"xatol": 1e-7})
    return found.fun * (1 + _SLACK)


@lru_cache(maxsize=256)
def _prefers_tails(n: tuple[float, ...], shares: tuple[float, ...], delta: float) -> bool:
    """Judged on made-up errors, so that the real ones make no choice."""
    if len(n) <= 2 or len(n) > _MOST_IN_A_BALL:
        return len(n) <= 2
    typical = np.round(_TYPICAL_RATE * np.array(n)), np.array(n), np.array(shares), delta
    return _by_exact_tails(*typical) <= _by_chernoff(*typical)


@formula("model")
def stratified(errors: Reals, n: Reals, shares: Reals, delta: Real) -> Real:
    """The risk of a population from which each stratum was sampled on its own.

    Statement: for S strata, `Σ shares·R` is at most one of two bounds, picked from n, the shares
    and δ alone. The first is the largest `Σ shares·Bin⁺(errors, n, Φ(−z))` over z ≥ 0 with
    `Σ z² ≤ c`, where `Σⱼ C(S, j)·2^(−S)·P(χ²ⱼ > c) = δ`. The second is the least over λ, ν > 0 of
    `(λT + Σ maxₚ [n·ln(1 − p(1 − exp(−λ·shares/n))) + ν·shares·p] + ln(1/δ))/ν`, with
    `T = Σ shares·errors/n`.

    Assumptions: as for `holdout`, within each stratum. The strata are independent, and the shares
    and n do not depend on the errors.

    Source: Clopper and Pearson (1934); Chernoff (1952). Derived in bounds/METHOD.md.
    """
    counts = np.asarray(errors), np.asarray(n), np.asarray(shares)
    require(abs(counts[2].sum() - 1) < 1e-9, f"shares must sum to 1, not {counts[2].sum():.10g}")
    k, sizes, weights = (values[counts[2] > 0] for values in counts)

    def solve(level: float) -> float:
        is_few = _prefers_tails(tuple(sizes), tuple(weights), level)
        return (_by_exact_tails if is_few else _by_chernoff)(k, sizes, weights, level)

    return risk_bound(np.vectorize(solve, otypes=[float])(delta))


def rate_gap(first: Mapping[str, int], second: Mapping[str, int], delta: float) -> float:
    """The most by which the one's rate can exceed the other's, each from its `errors` and `n`.

    A ball whose centre lies far behind is nearly the half-plane that the normal interval uses.
    """
    errors, sizes = (np.array([first[key], second[key]], float) for key in ("errors", "n"))
    require((errors >= 0) & (errors <= sizes) & (sizes > 0), "errors must lie between 0 and n")
    offsets = _GAP_OFFSET * np.sqrt(sizes[::-1] / sizes.sum())
    if delta > 1e-8:
        radius = np.sqrt(chndtrix(1 - delta, 2, _GAP_OFFSET**2)) * (1 + 1e-6)
    else:  # 1 − δ would lose its digits; the noise moves the length by at most its own
        radius = _GAP_OFFSET + np.sqrt(-2 * np.log(delta))
    flipped = np.array([errors[0], sizes[1] - errors[1]], float)
    with np.errstate(all="ignore"):
        return min(_over_a_ball(flipped, sizes, np.ones(2), radius, offsets) - 1 + 1e-12, 1.0)

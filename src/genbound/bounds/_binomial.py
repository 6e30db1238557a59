"""Binomial tails and their inverses in log space, on arguments that are already checked.

A tail is its last term times a short sum of positive ratios, so nothing underflows or cancels,
whether delta is 0.05 or 2^−5000. The unknown is the shift t of `_kl`. In t the log of the tail is
concave and decreasing, so Newton's method from the Chernoff bound stays on the safe side.
"""

import functools
import math

import numpy as np

from genbound.bounds import _kl
from genbound.bounds._formula import PAD, Real, per_item
from genbound.bounds._kl import at_least, at_most, pick
from genbound.core.special import gammaln

LOG_2 = math.log(2)
# Past this variance the sum would take millions of terms, and Chernoff is within 0.002%.
LARGEST_VARIANCE = 1e10
_LOG_FACTORIALS = np.array([math.log(math.factorial(m)) for m in range(16)])
_TERMS_PER_BLOCK = 2**18


def _stirling_error(m: Real) -> Real:
    """ln m! less Stirling's approximation, for m ≥ 1."""
    x = 1 / (m * m)
    series = (1 / 12 - x * (1 / 360 - x * (1 / 1260 - x * (1 / 1680 - x / 1188)))) / m
    few = np.minimum(np.abs(m), 15)
    exact = gammaln(m + 1) if (few % 1).any() else _LOG_FACTORIALS[few.astype(int)]
    direct = exact - (m + 0.5) * np.log(m) + m - 0.5 * math.log(2 * math.pi)
    return pick(m < 16, direct, series)


def log_peak(k: Real, rest: Real) -> Real:
    """ln P(Binomial(n, k/n) = k), where n = k + rest."""
    n = k + rest
    errors = _stirling_error(n) - _stirling_error(k) - _stirling_error(rest)
    return pick((k == 0) | (rest == 0), 0.0, errors - 0.5 * np.log(2 * math.pi * (k / n) * rest))


def _log_entropy_count(k: Real, n: Real) -> Real:
    """n·H(k/n), for k ≤ n/2."""
    return pick(k == 0, 0.0, -k * np.log(k / n) - (n - k) * np.log1p(-k / n))


def log_choose(n: Real, k: Real) -> Real:
    k = at_most(k, n - k)
    return log_peak(k, n - k) + _log_entropy_count(k, n)


def _terms_needed(k: Real, rest: Real) -> int:
    """Ten standard deviations and more: what lies beyond is below 1e-20 of the sum."""
    variance = k / (k + rest) * rest
    terms = at_most(10 * np.sqrt(pick(variance <= LARGEST_VARIANCE, variance, 0.0)) + 30, k)
    return int(terms.max(initial=0) if isinstance(terms, np.ndarray) else terms) + 1


def block_size(k: Real, rest: Real) -> int:
    return max(1, _TERMS_PER_BLOCK // _terms_needed(k, rest))


def coefficient_ratios(k: Real, rest: Real) -> Real:
    """C(n, j−1)/C(n, j) for j = k, k−1, ..., along a new last axis."""
    steps = np.arange(_terms_needed(k, rest))
    return np.maximum(per_item(k) - steps, 0) / (per_item(rest + 1) + steps)


def tail_over_last_term(ratios: Real, odds: Real) -> Real:
    """P(X ≤ k)/P(X = k) for a binomial X whose mean is at least k; `odds` is (1−p)/p."""
    return 1 + (ratios * per_item(odds)).cumprod(axis=-1).sum(axis=-1)


def _solve_shift(k: Real, rest: Real, log_delta: Real) -> Real:
    """The shift from k/n at which P(Binomial(n, p) ≤ k) = delta ≤ 1/2, where n = k + rest."""
    n = k + rest
    near, far = at_least(k / n, 1e-300), rest / n
    chernoff = shift = _kl.kl_shift(near, far, -log_delta / n)
    is_final = (
        (k == 0) | (chernoff >= _kl.LARGEST_SHIFT) | (near * rest > LARGEST_VARIANCE) | (rest == 0)
    )
    ratios, target = coefficient_ratios(k, rest), log_delta - log_peak(k, rest)
    for _ in range(50):
        moved = -far * np.expm1(-shift)
        tail = tail_over_last_term(ratios, far * np.exp(-shift) / (near + moved))
        excess = np.log(tail) - rest * shift + k * np.log1p(moved / near) - target
        shift = pick(is_final, shift, shift + excess * tail / rest)
        # The error left after a step is about the square of the excess before it.
        is_final = is_final | (abs(excess) < 1e-8 - 1e-12 * log_delta)
        if np.all(is_final):
            break
    return shift


_remembered_shift = functools.lru_cache(maxsize=2**14)(_solve_shift)


def _shift(k: Real, rest: Real, log_delta: Real) -> Real:
    if np.ndarray in (type(k), type(rest), type(log_delta)):
        return _kl.in_blocks(_solve_shift, block_size(k, rest), k, rest, log_delta)
    return _remembered_shift(np.float64(k), np.float64(rest), np.float64(log_delta))


def _is_past_median(n: Real, log_delta: Real) -> Real:
    """For delta above 1/2 the small tail is the other one, wherever that can be summed."""
    return (log_delta > -LOG_2) & (n <= LARGEST_VARIANCE)


def binomial_upper(k: Real, n: Real, log_delta: Real) -> Real:
    """The p with P(Binomial(n, p) ≤ k) = delta, rounded up. It is 1 if k = n, even for n = 0."""
    result = _kl.shifted_up(k / n, (n - k) / n, _shift(k, n - k, at_most(log_delta, -LOG_2)))
    flipped = _is_past_median(n, log_delta)
    if np.any(flipped):
        log_rest = at_most(np.log(-np.expm1(log_delta)), -LOG_2)
        shift = _shift(at_least(n - k - 1, 0.0), k + 1, log_rest)
        result = pick(flipped, at_most(_kl.shifted_down((k + 1) / n, shift, -PAD), 1.0), result)
    return pick(k == n, 1.0, result)


def binomial_lower(k: Real, n: Real, log_delta: Real) -> Real:
    """The p with P(Binomial(n, p) ≥ k) = delta, rounded down. It is 0 if k = 0."""
    result = _kl.shifted_down(k / n, _shift(n - k, k, at_most(log_delta, -LOG_2)))
    flipped = _is_past_median(n, log_delta)
    if np.any(flipped):
        log_rest = at_most(np.log(-np.expm1(log_delta)), -LOG_2)
        shift = _shift(at_least(k - 1, 0.0), n - k + 1, log_rest)
        result = pick(flipped, _kl.shifted_up((k - 1) / n, (n - k + 1) / n, shift, -PAD), result)
    return pick(k == 0, 0.0, result)


def log_mass(k: Real, n: Real, p: Real) -> Real:
    """ln P(Binomial(n, p) = k)."""
    return log_peak(k, n - k) - n * _kl.binary_kl(k / n, p)


def log_lower_tail(k: float, n: float, p: float) -> Real:
    """ln P(Binomial(n, p) ≤ k), for p ≥ k/n and a variance within `LARGEST_VARIANCE`."""
    tail = tail_over_last_term(coefficient_ratios(k, n - k), (1 - p) / p)
    return log_mass(k, n, p) + np.log(tail)


def _log_lower_half_count(k: Real, n: Real) -> Real:
    """ln Σ C(n, i) over i ≤ k ≤ n/2."""
    tail = tail_over_last_term(coefficient_ratios(k, n - k), 1.0)
    exact = pick(k / n * (n - k) > LARGEST_VARIANCE, 0.0, log_peak(k, n - k) + np.log(tail))
    return exact + _log_entropy_count(k, n)


def log_subsets(n: Real, k: Real) -> Real:
    """ln of the number of subsets of n things that have at most k members."""
    is_small = (2 * k <= n) & (n > 0)
    smaller = pick(is_small, k, at_least(n - k - 1, 0.0))
    count = _kl.in_blocks(_log_lower_half_count, block_size(smaller, n - smaller), smaller, n)
    is_exact = (k < n) & (n <= LARGEST_VARIANCE)
    left_out = pick(is_exact, np.exp(count - n * LOG_2), 0.0)
    return pick(is_small, count, n * LOG_2 + np.log1p(-left_out))

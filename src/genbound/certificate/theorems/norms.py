"""Theorems that bound a network's error by its norms or its size, though it trained on the rows.

A margin or a cap that was read off the rows is a *step*: the whole number k of the grid point
2^(k/16). Step k has the share 1/(2(|k| + 1)(|k| + 2)) of δ, and these add up to less than 1.
Products of norms overflow, so each theorem is written as the logarithm of its unclipped bound.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from operator import itemgetter
from typing import Any

import numpy as np

from genbound import bounds
from genbound.certificate.theorems.record import Evidence, Theorem, error_rate
from genbound.core.rounding import is_vacuous

LOG_STEP = math.log(2) / 16
_LOG_PAD = 1e-9
_LOG_LARGE = 300.0
_LOG_SMALLEST_CAP = -100 * math.log(2)

Steps = Sequence[int]


def step_above(log_value: float) -> int:
    """The step of a cap. Any cap will do for zero, which has no logarithm."""
    return math.ceil(
        (_LOG_SMALLEST_CAP if log_value == -math.inf else log_value + _LOG_PAD) / LOG_STEP
    )


def step_below(log_value: float) -> int:
    return math.floor(log_value / LOG_STEP)


def _price(*steps: int) -> int:
    """One over the share of δ that this combination of steps has."""
    return math.prod(2 * (abs(step) + 1) * (abs(step) + 2) for step in steps)


def _in_range(log_ratio: float) -> tuple[float, float]:
    """A logarithm that floats can hold, and the excess, which then multiplies the whole bound."""
    kept = min(max(log_ratio, -_LOG_LARGE), _LOG_LARGE)
    return kept, max(log_ratio - kept, 0.0)


def _spectral(
    theta_step: int, spectral_steps: Steps, distance_steps: Steps, other_steps: Steps, **rest: Any
) -> float:
    # The bound depends only on ∏sᵢ/θ and on each bᵢ/sᵢ.
    kept, excess = _in_range((sum(spectral_steps) - theta_step) * LOG_STEP)
    norms = np.full(len(spectral_steps), math.exp(kept / len(spectral_steps)))
    distances = norms * np.exp(np.subtract(distance_steps, spectral_steps) * LOG_STEP)
    bits = math.log2(_price(theta_step, *spectral_steps, *distance_steps, *other_steps))
    bound = bounds.network_spectral(
        theta=1, spectral_norms=norms, row_norm_sums=distances, grid_bits=bits, clip=False, **rest
    )
    return math.log(bound) + excess


def _frobenius(
    theta_step: int,
    product_step: int,
    other_steps: Steps,
    layers: int,
    data_norm: float,
    **rest: Any,
) -> float:
    kept, excess = _in_range((product_step - theta_step) * LOG_STEP)
    norms = [math.exp(kept), *[1.0] * (layers - 1)]
    rademacher = bounds.rademacher_frobenius(norms, data_norm, rest["n"])
    return _by_margin(rademacher, _price(theta_step, product_step, *other_steps), **rest) + excess


def _path(
    theta_step: int, path_step: int, layers: int, column_norm: float, features: int, **rest: Any
) -> float:
    kept, excess = _in_range((path_step - theta_step) * LOG_STEP)
    rademacher = bounds.rademacher_path(math.exp(kept), column_norm, layers, features, rest["n"])
    return _by_margin(rademacher, _price(theta_step, path_step), **rest) + excess


def _by_margin(rademacher: float, price: int, **rest: Any) -> float:
    return math.log(
        bounds.network_margin(theta=1, rademacher=rademacher, grid_size=price, clip=False, **rest)
    )


def log_tolerated(spectral_norms: Sequence[float], theta_step: int, input_norm: float) -> float:
    """ln u, the norm of the noise that each layer tolerates in `bounds.network_pac_bayes`."""
    layers, log_product = len(spectral_norms), float(np.log(spectral_norms).sum())
    log_room = theta_step * LOG_STEP - math.log(math.sqrt(8) * input_norm) - log_product
    kept = _in_range(log_room)[0]
    growth = math.log(math.expm1(math.log1p(math.exp(kept)) / layers))
    return log_product / layers + growth + min(log_room - kept, 0.0)


def _pac_bayes(theta_step: int, noise_step: int, other_steps: Steps, **rest: Any) -> float:
    price, log_noise = _price(theta_step, noise_step, *other_steps), noise_step * LOG_STEP
    theta, noise = math.exp(theta_step * LOG_STEP), math.exp(log_noise)
    bound = 1.0
    if log_noise > -_LOG_LARGE:
        bound = bounds.network_pac_bayes(theta=theta, noise=noise, grid_size=price, **rest)
    if not is_vacuous(bound):
        return math.log(bound)
    # A kl bound only approaches 1. Its relaxation by Pinsker's inequality shows how far off it is.
    spectral, n = rest["spectral_norms"], rest["n"]
    reach = math.exp(log_tolerated(spectral, theta_step, rest["input_norm"]) - log_noise)
    slip = len(spectral) * math.exp(-(max(reach - 2 * math.sqrt(rest["width"]), 0) ** 2) / 2)
    if slip >= 1:
        return math.inf
    ranks = max(float(np.sum(np.divide(rest["frobenius_norms"], spectral) ** 2)), 1.0)
    log_kl = 2 * (np.log(spectral).mean() - log_noise) + math.log(ranks / 2)
    nats = math.log(2 * math.sqrt(n) * price) - math.log(rest["delta"])
    log_gap = (np.logaddexp(log_kl, math.log(nats)) - math.log(2 * n)) / 2
    noisy_risk = rest["margin_risk"] + (1 - rest["margin_risk"]) * slip
    relaxed = np.logaddexp(math.log(max(noisy_risk, 1e-300)), log_gap) - math.log1p(-slip)
    return max(float(relaxed), math.log(bound))


def _vc(errors: int, vc_dimension: float, n: int, delta: float) -> float:
    # Sauer's lemma. With fewer rows than that, d itself exceeds n·ln 2.
    log_growth = vc_dimension * (1 + max(math.log(n / vc_dimension), 0.0))
    return math.log(bounds.vc_agnostic(errors / n, n, delta, log_growth=log_growth, clip=False))


_LOG_BOUNDS: dict[str, tuple[Callable[..., float], str]] = {
    "network-vc": (_vc, "VC bound (Bartlett, Harvey, Liaw and Mehrabian, 2019)"),
    "network-spectral": (_spectral, "spectral margin bound (Bartlett, Foster and Telgarsky, 2017)"),
    "network-spectral-pac-bayes": (
        _pac_bayes,
        "PAC-Bayes margin bound (Neyshabur, Bhojanapalli and Srebro, 2018)",
    ),
    "network-frobenius": (_frobenius, "Frobenius bound (Golowich, Rakhlin and Shamir, 2018)"),
    "network-path": (_path, "path norm bound (Neyshabur, Tomioka and Srebro, 2015)"),
}


def log_unclipped(theorem: str, evidence: Evidence, delta: float) -> float:
    """ln of the bound before it is cut at 1."""
    return _LOG_BOUNDS[theorem][0](**evidence, delta=delta) + _LOG_PAD


def _theorem(name: str, title: str) -> Theorem:
    def formula(delta: float, **evidence: Any) -> float:
        return math.exp(min(log_unclipped(name, evidence, delta), 0.0))

    theorem = Theorem(title, formula, "the architecture or the preparation of the inputs")
    if name == "network-vc":
        return replace(theorem, observed=error_rate)
    return replace(
        theorem, observed=itemgetter("margin_risk"), observed_as="Share within the margin"
    )


THEOREMS = {name: _theorem(name, title) for name, (_, title) in _LOG_BOUNDS.items()}

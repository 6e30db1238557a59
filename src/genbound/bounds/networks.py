"""Bounds for ReLU networks without biases, from the norms of their layers.

A bias is a weight on a constant feature, which one unit carries through each layer.
"""

import math
from typing import Literal

import numpy as np

from genbound.bounds._arguments import TWO_OR_MORE
from genbound.bounds._binomial import LOG_2
from genbound.bounds._formula import Real, Reals, formula, round_down, round_up
from genbound.bounds._kl import pick
from genbound.bounds._terms import confidence, derandomise, deviation, pac_bayes_budget, times
from genbound.bounds.rademacher import contraction_bound


def _product(norms: Reals) -> Real:
    """In logs, so that a deep network's partial products cannot underflow."""
    logs = np.log(norms)
    return np.exp(np.sum(logs * (1 + 1e-15 * np.sign(logs))))


@formula("quantity")
def spectral_complexity(spectral_norms: Reals, row_norm_sums: Reals) -> Real:
    """The product of the spectral norms, times a measure of how far the layers have moved.

    Statement: `S = (∏ sᵢ)·(Σ (bᵢ/sᵢ)^(2/3))^(3/2)`. sᵢ is layer i's spectral norm, and bᵢ sums,
    over its output units, the 2-norm of the unit's weights less their reference.

    Assumptions: the reference matrices, such as the initial weights, are fixed.

    Source: Bartlett, Foster and Telgarsky (2017).
    """
    spread = np.sum(np.cbrt(np.divide(row_norm_sums, spectral_norms)) ** 2) ** 1.5
    return round_up(times(_product(spectral_norms), spread))


@formula("model", clips=True, n=TWO_OR_MORE)
def network_spectral(
    margin_risk: Real,
    theta: Real,
    spectral_norms: Reals,
    row_norm_sums: Reals,
    data_norm: Real,
    width: Real,
    n: Real,
    delta: Real,
    *,
    grid_size: Real = 1,
    grid_bits: Real = 0,
) -> Real:
    """The spectrally normalised margin bound.

    Statement: `R ≤ margin_risk + 8/n + 72·data_norm·S·√(ln(2·width²))·ln(n)/(θn) + 3ε`, where S is
    the `spectral_complexity` and `ε = √(ln(grid_size·2^grid_bits/δ)/(2n))`. The margin is the true
    class's output less the best other, or the label times a single output.

    Assumptions: θ and all the caps on norms are fixed, or are one of `grid_size` fixed
    combinations onto which the measured norms were rounded up. Power iteration gives too small a
    spectral norm; use an SVD.

    Source: Bartlett, Foster and Telgarsky (2017); the constants are derived in bounds/METHOD.md.
    """
    size = times(data_norm, spectral_complexity(spectral_norms, row_norm_sums))
    main = 72 * size * np.sqrt(LOG_2 + 2 * np.log(width)) * np.log(n) / theta / n
    spread = 3 * deviation(n, confidence(delta, grid_size) + grid_bits * LOG_2)
    return margin_risk + 8 / n + main + spread


@formula("model", clips=True)
def network_pac_bayes(
    margin_risk: Real,
    theta: Real,
    noise: Real,
    spectral_norms: Reals,
    frobenius_norms: Reals,
    input_norm: Real,
    width: Real,
    n: Real,
    delta: Real,
    *,
    grid_size: Real = 1,
) -> Real:
    """The spectral margin bound by PAC-Bayes, with explicit constants.

    Statement: `R ≤ kl⁺(margin_risk + (1 − margin_risk)·b, (KL + ln(2√n·grid_size/δ))/n)/(1 − b)`.
    With L layers and β the geometric mean of the spectral norms sᵢ,
    `KL = β²·Σ (frobeniusᵢ/sᵢ)²/(2·noise²)`, `u = (β^L + θ/(2√2·input_norm))^(1/L) − β`,
    `t = u/noise − 2·√width` and `b = L·exp(−t²/2)`. It is vacuous unless t > 0 and b < 1.

    Assumptions: `input_norm` holds on the whole population. θ and `noise` are fixed, or are one of
    `grid_size` fixed pairs. The norms may be those of the trained network.

    Source: after Neyshabur, Bhojanapalli and Srebro (2018); proved in bounds/METHOD.md.
    """
    layers, log_product = len(spectral_norms), np.sum(np.log(spectral_norms))
    scale = np.exp(log_product / layers) / noise
    kl = round_up(times(scale**2, np.sum(np.divide(frobenius_norms, spectral_norms) ** 2)) / 2)
    log_room = np.log(theta) - np.log(input_norm) - 1.5 * LOG_2 - log_product
    tolerated = round_down(times(scale, np.expm1(np.logaddexp(0, log_room) / layers)))
    slack = tolerated - 2 * np.sqrt(width)
    log_slip = pick(slack > 0, math.log(layers) - np.minimum(slack**2 / 2, 1e300), 0.0)
    budget = pac_bayes_budget(kl, n, confidence(delta, grid_size))
    return derandomise(margin_risk, log_slip, budget)


@formula("quantity")
def rademacher_frobenius(frobenius_norms: Reals, data_norm: Real, n: Real) -> Real:
    """The Rademacher complexity of one output of an L-layer network, whatever its width.

    Statement: `Rad ≤ (√(2L·ln 2) + 1)·(∏ frobenius_norms)·data_norm/n`.

    Assumptions: the caps on the norms are fixed.

    Source: Golowich, Rakhlin and Shamir (2018).
    """
    depth = math.sqrt(2 * len(frobenius_norms) * LOG_2) + 1
    return round_up(depth * times(_product(frobenius_norms), data_norm) / n)


@formula("quantity")
def rademacher_path(
    path_norm: Real, column_norm: Real, layers: Real, features: Real, n: Real
) -> Real:
    """The Rademacher complexity of one output of a network with a bounded 1-path norm.

    Statement: `Rad ≤ path_norm·column_norm·√(2·(layers·ln 2 + ln features))/n`.

    Assumptions: the cap on the path norm is fixed. No such bound holds for the 2-path norm.

    Source: after Neyshabur, Tomioka and Srebro (2015) and Golowich, Rakhlin and Shamir (2018);
    proved in bounds/METHOD.md.
    """
    return round_up(path_norm * column_norm * np.sqrt(2 * (layers * LOG_2 + np.log(features))) / n)


@formula("model", clips=True)
def network_margin(
    margin_risk: Real,
    theta: Real,
    rademacher: Real,
    outputs: Real,
    n: Real,
    delta: Real,
    *,
    grid_size: Real = 1,
) -> Real:
    """The margin bound for a network, from `rademacher_frobenius` or `rademacher_path`.

    Statement: `R ≤ margin_risk + k·rademacher/θ + 3·√(ln(grid_size/δ)/(2n))`, where k is 2 for one
    output and 4·outputs for more.

    Assumptions: as for `network_spectral`. `rademacher` holds for each output.

    Source: Koltchinskii and Panchenko (2002); Maurer (2016).
    """
    complexity = pick(outputs == 1, 1.0, 2 * outputs) * rademacher / theta
    nats = confidence(delta, grid_size)
    return contraction_bound(margin_risk, complexity, 1.0, n, nats, True)


@formula("quantity")
def vc_dimension_network(parameter_counts: Reals, sign_tests: Reals) -> Real:
    """An upper bound on the VC dimension of the errors of any piecewise linear network.

    Statement: `L + (ΣWᵢ)·log₂(2r·log₂ r)`, with `r = max(2e·Σtᵢ, 17)`. The network decides by L
    stages of tests of sign: ReLUs, pairs in a max pool, and at last the true class against each
    other. Stage i depends on Wᵢ parameters, and tᵢ is its number of tests for one input times their
    degree in the parameters.

    Assumptions: the architecture is fixed. Weights may be shared, and layers skipped.

    Source: after Bartlett, Harvey, Liaw and Mehrabian (2019); proved in nn/measures/METHOD.md.
    """
    ratio = np.maximum(2 * math.e * np.sum(sign_tests), 17)
    stages = len(parameter_counts)
    return round_up(stages + np.sum(parameter_counts) * np.log2(2 * ratio * np.log2(ratio)))


@formula("diagnostic")
def norm_measure(
    spectral_norms: Reals,
    frobenius_norms: Reals,
    theta: Real,
    measure: Literal["spectral", "frobenius", "rank", "spectral_rank"] = "spectral_rank",
) -> Real:
    """Measures that are used to compare networks, without a bound's constants.

    Statement: `∏ sᵢ²/θ²` (spectral), `∏ fᵢ²/θ²` (frobenius), `Σ fᵢ²/sᵢ²` (rank), or the first times
    the third (spectral_rank), for spectral norms s and Frobenius norms f.

    Assumptions: θ is usually the tenth percentile of the training margins, which must be above 0.
    A diagnostic: it bounds nothing.

    Source: Jiang, Neyshabur, Mobahi, Krishnan and Bengio (2020).
    """
    rank = np.sum(np.divide(frobenius_norms, spectral_norms) ** 2)
    if measure == "rank":
        return rank + np.zeros_like(theta)
    product = (_product(frobenius_norms if measure == "frobenius" else spectral_norms) / theta) ** 2
    return times(product, rank) if measure == "spectral_rank" else product


@formula("diagnostic")
def flatness_measure(distance: Real, noise: Real, n: Real) -> Real:
    """A measure in the shape of PAC-Bayes, of how flat a trained network's minimum is.

    Statement: `distance²/(4·noise²) + ln(n/noise) + 10`, where `distance` is from the initial
    weights.

    Assumptions: `noise` raises the training error by about 0.1. A diagnostic: it bounds nothing.

    Source: Jiang, Neyshabur, Mobahi, Krishnan and Bengio (2020).
    """
    return (distance / noise / 2) ** 2 + np.log(n) - np.log(noise) + 10

"""Margin bounds: the classical ones, boosting's own, and those from PAC-Bayes on noisy copies."""

from collections.abc import Callable

import numpy as np

from genbound.bounds._arguments import MARGIN, NOT_NEGATIVE, POSITIVE_RATE, RATE, TWO_OR_MORE
from genbound.bounds._formula import Real, Reals, formula, per_item, require, risk_bound
from genbound.bounds._kl import at_most, pick, upper_inverse
from genbound.bounds._terms import confidence, derandomise, deviation, pac_bayes_budget
from genbound.bounds.rademacher import contraction_bound
from genbound.core.special import betainc, ndtr

# Values of Nθ²/8. The grid is the same for every n and δ, which keeps the bounds monotone in them.
_SLIP_EXPONENTS = np.geomspace(0.25, 64, 192)
# Relative. SciPy's incomplete beta function loses more digits than the elementary functions.
_BETA_PAD = 1e-10


@formula("model", clips=True)
def margin_rademacher(
    margin_risk: Real,
    theta: Real,
    rademacher: Real,
    n: Real,
    delta: Real,
    *,
    observed: bool = True,
    grid_size: Real = 1,
) -> Real:
    """The margin bound for any class of scores, at a threshold fixed beforehand.

    Statement: `R ≤ margin_risk + 2·rademacher/θ + 3·√(ln(grid_size/δ)/(2n))`. With `observed`
    off, the 3 is a 1. The mean `ramp_cost` may stand in for `margin_risk`.

    Assumptions: the labels are binary and the class is fixed. θ is fixed, or is one of
    `grid_size` fixed values.

    Source: Koltchinskii and Panchenko (2002).
    """
    nats = confidence(delta, grid_size)
    return contraction_bound(margin_risk, rademacher / theta, 1.0, n, nats, observed)


@formula("model", clips=True, theta=POSITIVE_RATE)
def margin_uniform(margin_risk: Real, theta: Real, rademacher: Real, n: Real, delta: Real) -> Real:
    """The margin bound for any class of scores, at a threshold chosen afterwards.

    Statement: `R ≤ margin_risk + 4·rademacher/θ + √(ln log₂(2/θ)/n) + √(ln(2/δ)/(2n))` for all θ
    in (0, 1] at once.

    Assumptions: the labels are binary and the class is fixed. `rademacher` bounds the expectation
    over samples, as `rademacher_growth` does.

    Source: Koltchinskii and Panchenko (2002); Mohri, Rostamizadeh and Talwalkar (2018).
    """
    choice = np.sqrt(np.log1p(-np.log2(theta)) / n)
    spread = deviation(n, confidence(delta, 2))
    return margin_risk + 4 * rademacher / theta + choice + spread


@formula("vote", clips=True, theta=POSITIVE_RATE)
def margin_finite(
    margin_risk: Real,
    theta: Real,
    models: Real,
    n: Real,
    delta: Real,
    *,
    committee: Real | None = None,
) -> Real:
    """The first margin bound for votes, which does not grow with the rounds of boosting.

    Statement: `R ≤ margin_risk + 2·exp(−Nθ²/8) + √((N·ln models + ln(N(N+1)²/δ))/(2n))` for all
    votes, all θ and all committee sizes N at once.

    Assumptions: the voters come from a fixed class of `models` members. That is the whole base
    class, not only the voters that boosting picked.

    Source: Schapire, Freund, Bartlett and Lee (1998).
    """

    def at(size: Real) -> Real:
        nats = size * per_item(np.log(models)) + np.log(size) + 2 * np.log1p(size)
        spread = deviation(per_item(n), nats + per_item(confidence(delta)))
        slip = np.exp(-size * per_item(theta) ** 2 / 8)
        return per_item(margin_risk) + 2 * slip + spread

    return best_committee(at, theta, committee)


@formula("vote", theta=POSITIVE_RATE, models=TWO_OR_MORE)
def margin_kth(margin_risk: Real, theta: Real, models: Real, n: Real, delta: Real) -> Real:
    """The margin bound at the k-th smallest margin θ, where `margin_risk` is (k−1)/n.

    Statement: `R ≤ ln(H)/n + kl⁺(margin_risk, u/n)`, where H is `models` and
    `u = (8/θ²)·ln(2H)·ln(2n²/ln H) + ln(nH/δ)`. It is 1 unless `θ > √(8/H)` and `n > ln H`. The
    result is never put below `margin_kl` at KL = ln H, so that it rests on that bound's proof.

    Assumptions: as for `margin_finite`.

    Source: Gao and Zhou (2013).
    """
    log_models = np.log(models)
    applies = (n > log_models) & (theta > np.sqrt(8 / models))
    committee = 8 / theta**2 * (2 * np.log(n) + np.log(2 / log_models))
    nats = committee * np.log(2 * models) + log_models + confidence(delta, n)
    published = log_models / n + upper_inverse(margin_risk, pick(applies, nats / n, np.inf))
    return risk_bound(np.maximum(published, margin_kl(margin_risk, theta, log_models, n, delta)))


@formula("diagnostic", theta=POSITIVE_RATE)
def margin_minimum(theta: Real, models: Real, n: Real, delta: Real) -> Real:
    """Breiman's formula in the smallest margin θ.

    Statement: `B·(ln(2n) + ln(1/B) + 1) + ln(H/δ)/n`, where H is `models` and
    `B = 32·ln(2H)/(nθ²)`. It is 1 unless `θ > 4·√(2/H)` and `B ≤ 1`.

    Assumptions: as for `margin_finite`. A diagnostic: the constants are neither proved here nor
    checked against the paper. Certify with `margin_kl`.

    Source: Breiman (1999).
    """
    rate = 32 * np.log(2 * models) / (n * theta**2)
    value = rate * (np.log(2 * n / rate) + 1) + confidence(delta, models) / n
    return risk_bound(pick((theta > 4 * np.sqrt(2 / models)) & (rate <= 1), value, 1.0))


@formula("diagnostic", clips=True, theta=POSITIVE_RATE)
def margin_bernstein(margin_risk: Real, theta: Real, models: Real, n: Real, delta: Real) -> Real:
    """Gao and Zhou's formula in the whole margin distribution.

    Statement: `2/n + margin_risk + (7u + 3·√(3u))/(3n) + √(3u·margin_risk/n)`, where H is
    `models` and `u = 8·ln(n)·ln(2H)/θ² + ln(2H/δ)`. Below n = 5 it exceeds 1.

    Assumptions: as for `margin_finite`. A diagnostic: the constants are neither proved here nor
    checked against the paper. Certify with `margin_kl`.

    Source: Gao and Zhou (2013).
    """
    u = 8 * np.log(n) * np.log(2 * models) / theta / theta + confidence(delta, 2 * models)
    spread = pick(margin_risk == 0, 0.0, np.sqrt(3 * u * margin_risk / n))
    return margin_risk + (2 + 7 / 3 * u + np.sqrt(3 * u)) / n + spread


@formula("quantity", clips=True, theta=RATE)
def adaboost_training(round_errors: Reals, theta: Real = 0) -> Real:
    """The share of AdaBoost's training rows with a margin of at most θ.

    Statement: `margin_risk ≤ ∏ 2·√(e^(1−θ)·(1−e)^(1+θ))` over the rounds' weighted errors e. At
    θ = 0 it bounds the training error. It says nothing about new rows.

    Assumptions: the labels are binary, each round has the weight `½·ln((1−e)/e)`, and no e
    exceeds ½.

    Source: Freund and Schapire (1997); Schapire, Freund, Bartlett and Lee (1998).
    """
    errors, power = np.asarray(round_errors), per_item(theta)
    require(errors <= 0.5, "round_errors cannot exceed 0.5; flip such a voter, or drop it")
    logs = np.log(2 * np.sqrt(errors ** (1 - power) * (1 - errors) ** (1 + power)))
    return _product_bound(logs, 0.0)


@formula("quantity", clips=True, theta=NOT_NEGATIVE, total_weight=NOT_NEGATIVE)
def boosting_training(
    normalisers: Reals, theta: Real = 0, total_weight: Real | None = None
) -> Real:
    """The same share for any booster of the exponential cost, residual networks included.

    Statement: `margin_risk ≤ exp(θ·total_weight)·∏ normalisers`. It says nothing about new rows.

    Assumptions: the rows start with equal weights, which each round multiplies by the exponential
    cost of its step. Margins are divided by `total_weight`, which is needed if θ is above 0.

    Source: Schapire and Singer (1999); Huang, Ash, Langford and Schapire (2018).
    """
    if total_weight is None:
        require(theta == 0, "total_weight is needed when theta is above 0")
        total_weight = 0.0
    return _product_bound(np.log(normalisers), theta * total_weight)


def _product_bound(logs: np.ndarray, extra: Real) -> Real:
    # Each factor brings its own rounding error, however small the sum of the logs is.
    padded = logs * (1 + 1e-15 * np.sign(logs)) + 1e-15
    return np.exp(padded.sum(axis=-1) + extra)


def best_committee(bound_at: Callable[[Real], Real], theta: Real, committee: Real | None) -> Real:
    """The least bound over committee sizes, which `bound_at` takes along a last axis."""
    if committee is not None:
        return np.min(bound_at(per_item(committee)), axis=-1)
    sizes = np.minimum(np.ceil(8 * _SLIP_EXPONENTS / per_item(theta) ** 2), 1e300)
    return np.min(bound_at(sizes), axis=-1)


@formula("vote", clips=True, theta=POSITIVE_RATE)
def margin_kl(
    margin_risk: Real, theta: Real, kl: Real, n: Real, delta: Real, *, committee: Real | None = None
) -> Real:
    """The margin bound for a weighted vote, in its kl form.

    Statement: `R ≤ kl⁺(margin_risk + (1 − margin_risk)·b, c)/(1 − b)`, with `b = exp(−Nθ²/8)` and
    `c = (N·kl + ln(2√n·N(N+1)²/δ))/n`, for all votes, all θ and all committee sizes N at once.
    A row's margin is 1 − 2·(weight of the wrong voters), for any number of classes.

    Assumptions: the prior over the base class is fixed, and `kl` is that of the vote's weights,
    which sum to 1. Under a uniform prior on H voters it is at most ln H.

    Source: after Langford, Seeger and Megiddo (2001); proved in bounds/METHOD.md.
    """

    def at(size: Real) -> Real:
        nats = np.log(size) + 2 * np.log1p(size) + per_item(confidence(delta))
        budget = pac_bayes_budget(size * per_item(kl), per_item(n), nats)
        return derandomise(per_item(margin_risk), -size * per_item(theta) ** 2 / 8, budget)

    return best_committee(at, theta, committee)


@formula("vote", clips=True, theta=POSITIVE_RATE)
def margin_dirichlet(
    margin_risk: Real,
    theta: Real,
    concentration: Real,
    kl: Real,
    n: Real,
    delta: Real,
    *,
    grid_size: Real = 1,
) -> Real:
    """The margin bound for a weighted vote, from Dirichlet noise on its weights w.

    Statement: `R ≤ kl⁺(margin_risk + (1 − margin_risk)·b, c)/(1 − b)`, with `b = exp(−(K+1)θ²/8)`
    and `c = (kl + ln(2√n·grid_size/δ))/n`, for all w and all concentrations K at once. `kl` is
    `kl_dirichlet(K·w, prior)`, and margins are as in `margin_kl`.

    Assumptions: the voters and the Dirichlet prior are fixed. θ is fixed, or is one of
    `grid_size` fixed values.

    Source: after Biggs, Zantedeschi and Guedj (2022), with half their code's exponent; proved in
    bounds/METHOD.md.
    """
    budget = pac_bayes_budget(kl, n, confidence(delta, grid_size))
    return derandomise(margin_risk, -(concentration + 1) * theta**2 / 8, budget)


def beta_lower_tail(right: Real, wrong: Real, level: Real) -> Real:
    """P(Beta(right, wrong) ≤ level), rounded up, for a level strictly between 0 and 1."""
    tail = at_most(betainc(right, wrong, level) * (1 + _BETA_PAD), 1.0)
    return pick(right == 0, 1.0, pick(wrong == 0, 0.0, tail))


@formula("quantity", margin=MARGIN, theta=POSITIVE_RATE)
def margin_dirichlet_loss(margin: Real, theta: Real, concentration: Real) -> Real:
    """The chance that Dirichlet noise leaves a row's margin at or below θ/2.

    Statement: `P(Beta(KW, K(1−W)) ≥ ½ − θ/4)`, with `W = (1 − margin)/2` and K the concentration.

    Assumptions: margins are as in `margin_kl`.

    Source: after Biggs, Zantedeschi and Guedj (2022).
    """
    half = concentration / 2
    return beta_lower_tail(half * (1 + margin), half * (1 - margin), 0.5 + theta / 4)


@formula("vote", clips=True, theta=POSITIVE_RATE)
def margin_dirichlet_exact(
    risk: Real,
    theta: Real,
    concentration: Real,
    kl: Real,
    n: Real,
    delta: Real,
    *,
    grid_size: Real = 1,
) -> Real:
    """The tighter form of `margin_dirichlet`, with exact beta tails.

    Statement: `R ≤ kl⁺(risk, c)/P(Beta(K/2, K/2) ≥ ½ − θ/4)`, where `risk` is the mean of
    `margin_dirichlet_loss` over the rows, and c and K are as in `margin_dirichlet`.

    Assumptions: as for `margin_dirichlet`. The two rest on one event, so taking the smaller is
    free.

    Source: after Biggs, Zantedeschi and Guedj (2022); proved in bounds/METHOD.md.
    """
    budget = pac_bayes_budget(kl, n, confidence(delta, grid_size))
    half = concentration / 2
    # By symmetry the slip is at most ½, which also stands in if SciPy returns NaN.
    slip = np.fmin(beta_lower_tail(half, half, 0.5 - theta / 4), 0.5)
    return upper_inverse(risk, budget) / (1 - slip)


@formula("quantity")
def gaussian_linear_loss(margin: Real, offset: Real = 0) -> Real:
    """The chance that unit Gaussian noise on the weights leaves a margin at or below `offset`.

    Statement: `Φ(offset − margin)`, where a row's margin is `y·w·x/‖x‖`, or 0 if x = 0.

    Assumptions: the labels y are ±1.

    Source: Langford and Shawe-Taylor (2002).
    """
    return at_most(ndtr(offset - margin) * (1 + 1e-12), 1.0)


@formula("model", clips=True)
def gaussian_linear(
    risk: Real, distance: Real, n: Real, delta: Real, *, offset: Real = 0, grid_size: Real = 1
) -> Real:
    """The margin bound for a linear classifier, from Gaussian noise on its weights w.

    Statement: `R ≤ kl⁺(risk, (distance²/2 + ln(2√n·grid_size/δ))/n)/Φ(offset)` for all w, of any
    scale, at once. `risk` is the mean of `gaussian_linear_loss` at the same offset.

    Assumptions: the labels are binary. The prior's mean (usually 0) and the offset are fixed, or
    are one of `grid_size` fixed choices.

    Source: Langford and Shawe-Taylor (2002).
    """
    budget = pac_bayes_budget(distance**2 / 2, n, confidence(delta, grid_size))
    return upper_inverse(risk, budget) / ndtr(offset)

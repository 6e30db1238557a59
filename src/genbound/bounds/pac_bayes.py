"""PAC-Bayes bounds, for a predictor that draws its model: at once, or in stages."""

import inspect
import math
from itertools import accumulate
from typing import Literal

import numpy as np

from genbound.bounds._arguments import Range
from genbound.bounds._binomial import binomial_upper
from genbound.bounds._formula import (
    Real,
    Reals,
    formula,
    per_item,
    require,
    risk_bound,
    round_down,
    round_up,
)
from genbound.bounds._kl import at_least, lower_inverse, pick, upper_inverse
from genbound.bounds._terms import catoni_inverse, confidence, deviation, pac_bayes_budget

_BELOW_TWO = Range("above 0 and below 2", math.ulp(0.0), math.nextafter(2.0, 0.0))
# In nats. The toll of `occam_hammer` is within one nat of its least for complexities from 6 to 150.
_TYPICAL = 30.0
# For the rounding in rates that the caller averaged.
_SLACK = 1e-9


@formula("randomized")
def pac_bayes_kl(risk: Real, kl: Real, n: Real, delta: Real, *, grid_size: Real = 1) -> Real:
    """The PAC-Bayes bound in its kl form, the one to report.

    Statement: `R ≤ kl⁺(risk, c)` for all posteriors at once, with
    `c = (kl + ln(2√n·grid_size/δ))/n`. R and `risk` are averages over the posterior.

    Assumptions: the losses are in [0, 1]. The prior was fixed without any use of these rows, or
    is one of `grid_size` such priors. `risk` is exact; if it was sampled, use
    `pac_bayes_monte_carlo`. The posterior's mean model and its vote are not covered.

    Source: Seeger (2002); Maurer (2004).
    """
    return upper_inverse(risk, pac_bayes_budget(kl, n, confidence(delta, grid_size)))


@formula("randomized from below")
def pac_bayes_kl_lower(risk: Real, kl: Real, n: Real, delta: Real, *, grid_size: Real = 1) -> Real:
    """The lower side of `pac_bayes_kl`.

    Statement: `R ≥ kl⁻(risk, c)`. Both sides hold together at one δ.

    Assumptions: as for `pac_bayes_kl`.

    Source: Seeger (2002); Maurer (2004).
    """
    return lower_inverse(risk, pac_bayes_budget(kl, n, confidence(delta, grid_size)))


@formula("randomized", clips=True)
def pac_bayes_mcallester(
    risk: Real,
    kl: Real,
    n: Real,
    delta: Real,
    *,
    form: Literal["pinsker", "original", "simplified"] = "pinsker",
) -> Real:
    """The square-root forms of the PAC-Bayes bound.

    Statement: R exceeds `risk` by at most `√((kl + ln(2√n/δ))/(2n))` (pinsker),
    `√((kl + ln(2n/δ))/(2n−1))` (original) or `√((kl + ln(n/δ))/(2(n−1)))` (simplified; vacuous at
    n = 1).

    Assumptions: as for `pac_bayes_kl`. The pinsker form relaxes that bound, at no further δ.

    Source: McAllester (1999, 2003); Maurer (2004).
    """
    if form == "pinsker":
        square = pac_bayes_budget(kl, n, confidence(delta)) / 2
    elif form == "original":
        square = (kl + np.log(2) + confidence(delta, n)) / (n - 0.5) / 2
    else:
        square = (kl + confidence(delta, n)) / (n - 1) / 2
    return risk + np.sqrt(square)


@formula("randomized", clips=True)
def pac_bayes_catoni(
    risk: Real, kl: Real, n: Real, delta: Real, tradeoff: Real, *, grid_size: Real = 1
) -> Real:
    """Catoni's bound, which saves the ln(2√n) if λ is chosen well.

    Statement: `R ≤ (1 − exp(−λ·risk − (kl + ln(grid_size/δ))/n))/(1 − e^(−λ))`.

    Assumptions: as for `pac_bayes_kl`. λ is fixed, or is one of `grid_size` fixed values.

    Source: Catoni (2007).
    """
    return catoni_inverse(risk, (kl + confidence(delta, grid_size)) / n, tradeoff)


@formula("randomized", clips=True, tradeoff=_BELOW_TWO)
def pac_bayes_lambda(risk: Real, kl: Real, n: Real, delta: Real, tradeoff: Real) -> Real:
    """A relaxation of `pac_bayes_kl` that is linear in the risk and the KL.

    Statement: `R ≤ (risk + c/λ)/(1 − λ/2)` for all λ in (0, 2) at once, with c as in
    `pac_bayes_kl`. For a given λ the best posterior is `gibbs_posterior` at inverse temperature
    λn.

    Assumptions: as for `pac_bayes_kl`.

    Source: Thiemann, Igel, Wintenberger and Seldin (2017).
    """
    budget = pac_bayes_budget(kl, n, confidence(delta))
    return (risk + budget / tradeoff) / (1 - tradeoff / 2)


@formula("quantity")
def best_tradeoff(risk: Real, kl: Real, n: Real, delta: Real) -> Real:
    """The λ at which `pac_bayes_lambda` is least.

    Statement: `2/(1 + √(1 + 2·risk/c))`, with c as in `pac_bayes_kl`.

    Assumptions: none. It is no valid choice for `pac_bayes_catoni`, whose λ must be fixed.

    Source: Thiemann, Igel, Wintenberger and Seldin (2017).
    """
    return 2 / (1 + np.sqrt(1 + 2 * risk / pac_bayes_budget(kl, n, confidence(delta))))


@formula("randomized", clips=True)
def pac_bayes_quadratic(risk: Real, kl: Real, n: Real, delta: Real) -> Real:
    """A smooth relaxation of `pac_bayes_kl`, equal to `pac_bayes_lambda` at its best λ.

    Statement: `R ≤ (√(risk + c/2) + √(c/2))²`, with c as in `pac_bayes_kl`.

    Assumptions: as for `pac_bayes_kl`.

    Source: Rivasplata, Tankasali and Szepesvári (2019).
    """
    half = pac_bayes_budget(kl, n, confidence(delta)) / 2
    return (np.sqrt(risk + half) + np.sqrt(half)) ** 2


@formula("randomized", clips=True)
def pac_bayes_entropy(risk: Real, kl: Real, entropy: Real, n: Real, delta: Real) -> Real:
    """The average of `weighted_union` over a posterior, which pays for the posterior's entropy.

    Statement: `R ≤ risk + √((kl + entropy + ln(1/δ))/(2n))`.

    Assumptions: as for `pac_bayes_kl`, and the class is countable.

    Source: Boucheron, Bousquet and Lugosi (2005).
    """
    return risk + deviation(n, kl + entropy + confidence(delta))


@formula("randomized")
def pac_bayes_monte_carlo(
    risk: Real,
    kl: Real,
    n: Real,
    draws: Real,
    delta: Real,
    *,
    sampling_delta: Real | None = None,
    grid_size: Real = 1,
) -> Real:
    """The PAC-Bayes bound when the empirical risk is itself estimated by drawing models.

    Statement: `pac_bayes_kl` at δ − δ′, applied to `kl⁺(risk, ln(1/δ′)/draws)`. δ′ is
    `sampling_delta`, a fifth of δ unless given.

    Assumptions: as for `pac_bayes_kl`. The posterior and the number of draws were frozen before
    drawing. The draws are independent and cover the rows evenly: a model that a whole batch
    shares is one draw.

    Source: Langford and Caruana (2001).
    """
    sampling = delta / 5 if sampling_delta is None else sampling_delta
    require(sampling < delta, "sampling_delta is a part of delta, so it must be below delta")
    empirical = upper_inverse(risk, confidence(sampling) / draws)
    return upper_inverse(
        empirical, pac_bayes_budget(kl, n, confidence(delta - sampling, grid_size))
    )


@formula("model")
def pac_bayes_single_draw(
    risk: Real, log_ratio: Real, n: Real, delta: Real, *, grid_size: Real = 1
) -> Real:
    """The bound for one model, drawn once from the posterior and then kept.

    Statement: `R ≤ kl⁺(risk, max(0, log_ratio + ln(2√n·grid_size/δ))/n)`, over the rows and the
    draw together.

    Assumptions: the losses are in [0, 1] and the prior is fixed. The posterior was frozen before
    the draw, and `grid_size` counts every draw and prior that was tried.

    Source: Blanchard and Fleuret (2007); Rivasplata, Kuzborskij, Szepesvári and Shawe-Taylor
    (2020).
    """
    # A negative ratio may cancel the other terms, so those are rounded up first.
    rest = round_up(pac_bayes_budget(0.0, n, confidence(delta, grid_size)))
    budget = pick(np.isinf(log_ratio), log_ratio, round_up(log_ratio / n) + rest)
    return upper_inverse(risk, at_least(budget, 0.0))


@formula("model")
def occam_hammer(
    errors: Real, log_ratio: Real, n: Real, delta: Real, *, grid_size: Real = 1
) -> Real:
    """The exact binomial bound for one model, drawn once from the posterior and then kept.

    Statement: `R ≤ Bin⁺(errors, n, δ·e^(−L)·30²/(31·(30 + L)²))`, over the rows and the draw
    together, with `L = max(0, log_ratio + ln grid_size)`.

    Assumptions: the loss is 0 or 1. The prior was fixed without any use of these rows, or is on a
    fixed list where it has weight π. The posterior and the number J of draws to choose among were
    settled before drawing. `grid_size` is at least J/π.

    Source: after Blanchard and Fleuret (2007); proved in learners/gaussian/METHOD.md.
    """
    # A negative ratio may cancel the other term, so both are rounded up first.
    ratio = round_up(at_least(log_ratio, -1e300))
    nats = at_least(ratio + round_up(np.log(grid_size)), 0.0)
    toll = np.log(_TYPICAL + 1) + 2 * np.log1p(nats / _TYPICAL)
    return binomial_upper(errors, n, np.log(delta) - round_up(nats + toll))


@formula("quantity")
def delta_share(delta: Real, grid_index: Real) -> Real:
    """The part of δ for one statement in an endless list.

    Statement: `δ/(j(j+1))` for position j. The parts sum to δ, so statements made at these levels
    hold together and the best may be picked afterwards.

    Assumptions: the list and its order were fixed before the rows were seen.

    Source: the union bound.
    """
    return round_down(delta / grid_index / (grid_index + 1))


@formula("quantity")
def grid_penalty(grid_index: Real) -> Real:
    """The price, in nats, of choosing the j-th prior of an endless list.

    Statement: `ln(π²·j²/6)`, since the weights `6/(π²j²)` sum to 1.

    Assumptions: the list was fixed beforehand. If j came from rounding, the KL is that of the
    rounded prior.

    Source: Langford and Caruana (2001); Dziugaite and Roy (2017).
    """
    return round_up(math.log(math.pi**2 / 6) + 2 * np.log(grid_index))


@formula("randomized")
def pac_bayes_learnt_prior(
    risk: Real,
    kl: Real,
    total_rows: Real,
    prior_rows: Real,
    delta: Real,
    *,
    grid_size: Real = 1,
    grid_index: Real | None = None,
) -> Real:
    """The PAC-Bayes bound with a prior that was learnt on some of the rows.

    Statement: `pac_bayes_kl` with `n = total_rows − prior_rows`. If `grid_index` is given, its
    `grid_penalty` is added to the KL.

    Assumptions: as for `pac_bayes_kl`. The posterior may use all rows, but `risk` counts only
    those that the prior never saw. The split does not depend on the data.

    Source: Ambroladze, Parrado-Hernández and Shawe-Taylor (2006); Dziugaite and Roy (2017).
    """
    nats = confidence(delta, grid_size) + (0 if grid_index is None else grid_penalty(grid_index))
    return upper_inverse(risk, pac_bayes_budget(kl, total_rows - prior_rows, nats))


@formula("quantity")
def pac_bayes_recursive_step(
    previous_bound: Real,
    discount: Real,
    not_better: Real,
    wrong: Real,
    worse: Real,
    kl: Real,
    n: Real,
    stages: Real,
    delta: Real,
) -> Real:
    """One later stage of `pac_bayes_recursive`.

    Statement: `γ·(previous_bound − 1 + U(not_better) + U(worse)) + (1−γ)·U(wrong)`, where γ is
    the discount and U is `pac_bayes_kl` at `δ/(3·stages)`.

    Assumptions: as for `pac_bayes_recursive`. δ is that of all the stages together.

    Source: Wu, Zhang, Chérief-Abdellatif and Seldin (2024).
    """
    require(
        (worse <= wrong + _SLACK) & (wrong <= not_better + _SLACK),
        "worse cannot exceed wrong, nor wrong exceed not_better: each event implies the next",
    )
    budget = pac_bayes_budget(kl, n, confidence(delta, 3 * stages))
    gained = 1 - upper_inverse(not_better, budget)
    lost = discount * (previous_bound + upper_inverse(worse, budget))
    return risk_bound(
        round_up(lost + (1 - discount) * upper_inverse(wrong, budget)) - discount * gained
    )


@formula("randomized")
def pac_bayes_recursive(
    first_risk: Real,
    first_kl: Real,
    first_n: Real,
    discount: Reals,
    not_better: Reals,
    wrong: Reals,
    worse: Reals,
    kl: Reals,
    n: Reals,
    delta: Real,
) -> Real:
    """A chain of posteriors, each the prior of the next, that forgets no row.

    Statement: the first of T stages is `pac_bayes_kl` at δ/T. The lists describe the later
    stages, each a `pac_bayes_recursive_step`. The result bounds the last posterior.

    Assumptions: the loss is 0 or 1. The blocks of rows, the first prior and the discounts are
    fixed. Posterior t is trained on blocks 1 to t, and evaluated on blocks t to T against an
    independent draw from posterior t − 1. The rates are exact, or upper bounds whose own δ is
    counted apart.

    Source: Wu, Zhang, Chérief-Abdellatif and Seldin (2024).
    """
    stages = len(kl) + 1
    bound = upper_inverse(
        first_risk, pac_bayes_budget(first_kl, first_n, confidence(delta, stages))
    )
    for stage in zip(discount, not_better, wrong, worse, kl, n, strict=True):
        bound = inspect.unwrap(pac_bayes_recursive_step)(bound, *stage, stages, delta)
    return bound


@formula("randomized", clips=True)
def pac_bayes_chaining(
    first_risk: Real, first_kl: Real, worse: Reals, better: Reals, kl: Reals, n: Real, delta: Real
) -> Real:
    """PAC-Bayes along ever finer approximations of a model, each paying only for what it changes.

    Statement: `R ≤ kl⁺(first_risk, c₀) + Σ (kl⁺(worse_j, c_j) − kl⁻(better_j, c_j))` over J links.
    c₀ is as in `pac_bayes_kl` at `δ/(J+1)`, and c_j at half of that.

    Assumptions: the losses are in [0, 1]. The J + 1 approximating maps are fixed, and the last is
    the identity. `kl` compares the law of each pair of successive approximations with a fixed
    prior on pairs.

    Source: after Audibert and Bousquet (2007); proved in bounds/METHOD.md.
    """
    require(np.add(worse, better) <= 1 + _SLACK, "worse and better cannot sum to more than 1")
    require(
        first_risk + min(accumulate(np.subtract(worse, better))) >= -_SLACK,
        "better is too large: first_risk plus worse less better cannot be negative",
    )
    nats = confidence(delta, len(kl) + 1)
    coarse = upper_inverse(first_risk, pac_bayes_budget(first_kl, n, nats))
    budgets = pac_bayes_budget(np.add(kl, 0), per_item(n), per_item(nats) + math.log(2))
    links = upper_inverse(np.add(worse, 0), budgets) - lower_inverse(np.add(better, 0), budgets)
    return coarse + np.sum(links, axis=-1)

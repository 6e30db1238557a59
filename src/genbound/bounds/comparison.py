"""Bounds that compare two models on the same rows."""

import numpy as np

from genbound.bounds._binomial import binomial_lower, binomial_upper
from genbound.bounds._formula import Real, Reals, formula, require, round_down, round_up
from genbound.bounds._terms import confidence
from genbound.bounds.sign_off import mixed_bets, scaled


def _disagreement_bound(disagreements: Real, n: Real, delta: Real, spent: Real) -> Real:
    require(spent < delta, "surrogate_delta is a part of delta, so it must be below delta")
    return binomial_upper(disagreements, n, np.log(delta - spent))


@formula("model", clips=True)
def transfer(
    surrogate_bound: Real, surrogate_delta: Real, disagreements: Real, n: Real, delta: Real
) -> Real:
    """Carry a surrogate's bound over to any model that mostly agrees with it.

    Statement: `R ≤ surrogate_bound + Bin⁺(disagreements, n, δ − surrogate_delta)`.

    Assumptions: the n inputs, which need no labels, come from the same population and were used by
    neither model. The model may have trained on the rows that certified the surrogate. A
    randomized surrogate draws once for each input.

    Source: the triangle inequality, with Clopper and Pearson (1934).
    """
    return surrogate_bound + _disagreement_bound(disagreements, n, delta, surrogate_delta)


@formula("model from below")
def transfer_lower(
    surrogate_bound: Real, surrogate_delta: Real, disagreements: Real, n: Real, delta: Real
) -> Real:
    """Carry a surrogate's lower bound over to any model that mostly agrees with it.

    Statement: `R ≥ surrogate_bound − Bin⁺(disagreements, n, δ − surrogate_delta)`.

    Assumptions: as for `transfer`, but `surrogate_bound` is a lower bound.

    Source: the triangle inequality, with Clopper and Pearson (1934).
    """
    moved = _disagreement_bound(disagreements, n, delta, surrogate_delta)
    return np.maximum(round_down(surrogate_bound - moved), 0.0)


@formula("difference")
def paired_difference(only_first: Real, only_second: Real, n: Real, delta: Real) -> Real:
    """How much worse the first model can be than the second. Below 0, it is provably better.

    Statement: `R(first) − R(second) ≤ Bin⁺(only_first, n, δ/2) − Bin⁻(only_second, n, δ/2)`, a
    number between −1 and 1.

    Assumptions: both models were fixed without any use of these rows.

    Source: Clopper and Pearson (1934); the union bound.
    """
    require(only_first + only_second <= n, "only_first plus only_second cannot exceed n")
    log_half = -confidence(delta, 2)
    gap = binomial_upper(only_first, n, log_half) - binomial_lower(only_second, n, log_half)
    return np.minimum(round_up(gap), 1.0)


@formula("difference")
def paired_conditional(only_first: Real, only_second: Real, n: Real, delta: Real) -> Real:
    """How much worse the first model can be than the second. Tight where the two are close.

    Statement: `R(first) − R(second) ≤ d·(2θ − 1)`, where `m = only_first + only_second` and
    `θ = Bin⁺(only_first, m, 0.8δ)`. d is `Bin⁺(m, n, 0.2δ)` if θ > ½, else `Bin⁻(m, n, 0.2δ)`.
    The sign of the true difference settles which side of d must hold, so only one is paid for.

    Assumptions: both models were fixed without any use of these rows.

    Source: the conditioning of McNemar (1947), with Clopper and Pearson (1934); see
    bounds/METHOD.md.
    """
    differing = only_first + only_second
    require(differing <= n, "only_first plus only_second cannot exceed n")
    lean = 2 * binomial_upper(only_first, differing, -confidence(delta, 1.25)) - 1
    log_rest = -confidence(delta, 5)
    rate = np.where(
        lean > 0, binomial_upper(differing, n, log_rest), binomial_lower(differing, n, log_rest)
    )
    return np.minimum(round_up(rate * lean), 1.0)


@formula("difference")
def histogram_difference(
    differences: Reals,
    counts: Reals,
    delta: Real,
    loss_cap: Real = 1,
    concerned: Reals | None = None,
) -> Real:
    """How much greater one model's mean graded loss can be than another's.

    Statement: `R(first) − R(second)` is at most `histogram_mean` for the differences, moved from
    [−loss_cap, loss_cap] to [0, 1] and back.

    Assumptions: as for `histogram_mean`, for both models.

    Source: as for `histogram_mean`.
    """
    bound = mixed_bets((1 + scaled(differences, loss_cap)) / 2, counts, delta, concerned)
    return loss_cap * (2 * bound - 1)


@formula("difference")
def anytime_difference(
    differences: Reals,
    counts: Reals,
    delta: Real,
    loss_cap: Real = 1,
    concerned: Reals | None = None,
) -> Real:
    """How much greater one model's mean loss can be than another's, at every number of rows.

    Statement: `R(first) − R(second)` is at most `anytime_mean` for the differences, moved from
    [−loss_cap, loss_cap] to [0, 1] and back.

    Assumptions: as for `anytime_mean`, for both models.

    Source: as for `anytime_mean`.
    """
    levels = (1 + scaled(differences, loss_cap)) / 2
    return loss_cap * (2 * mixed_bets(levels, counts, delta, concerned, steady=True) - 1)

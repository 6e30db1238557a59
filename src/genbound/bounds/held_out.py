"""Bounds from rows that the model never saw."""

import numpy as np

from genbound.bounds._arguments import COUNT
from genbound.bounds._binomial import binomial_lower, binomial_upper
from genbound.bounds._formula import Real, Reals, formula, per_item, require, risk_bound
from genbound.bounds._kl import lower_inverse, upper_inverse
from genbound.bounds._terms import confidence


@formula("model")
def holdout(errors: Real, n: Real, delta: Real) -> Real:
    """The exact binomial bound on a fixed model's risk.

    Statement: `R ≤ Bin⁺(errors, n, δ)`, the p at which `P(Binomial(n, p) ≤ errors) = δ`.

    Assumptions: the model was fixed without any use of these rows, and the loss is 0 or 1.

    Source: Clopper and Pearson (1934); Langford (2005).
    """
    return binomial_upper(errors, n, np.log(delta))


@formula("model from below")
def holdout_lower(errors: Real, n: Real, delta: Real) -> Real:
    """The exact binomial lower bound on a fixed model's risk.

    Statement: `R ≥ Bin⁻(errors, n, δ)`, the p at which `P(Binomial(n, p) ≥ errors) = δ`.

    Assumptions: as for `holdout`. For a two-sided interval, give each side δ/2.

    Source: Clopper and Pearson (1934).
    """
    return binomial_lower(errors, n, np.log(delta))


@formula("model", n=COUNT)
def per_class(errors: Reals, n: Reals, delta: Real) -> Real:
    """One bound for each class or subgroup, all holding together.

    Statement: with C classes, `R_c ≤ Bin⁺(errors_c, n_c, δ/C)` for every c. A class with no rows
    gets 1. The result is an array with one bound per class.

    Assumptions: as for `holdout`. The classes or subgroups were fixed beforehand, and the lists
    include those that have no rows.

    Source: Clopper and Pearson (1934), conditioned on each row's class; the union bound.
    """
    counts = np.asarray(errors)
    return binomial_upper(counts, np.asarray(n), -per_item(confidence(delta, counts.size)))


@formula("model", n=COUNT)
def balanced_error(errors: Reals, n: Reals, delta: Real, shares: Reals | None = None) -> Real:
    """The mean of the classes' risks, or the risk under other class shares.

    Statement: `Σ shares_c·R_c ≤ Σ shares_c·Bin⁺(errors_c, n_c, δ/C)`. The shares are equal unless
    given.

    Assumptions: as for `per_class`.

    Source: as for `per_class`.
    """
    if shares is not None:
        require(abs(np.sum(shares) - 1) < 1e-9, f"shares must sum to 1, not {np.sum(shares):.10g}")
    return risk_bound(np.average(per_class(errors, n, delta), axis=-1, weights=shares))


@formula("model")
def group_mean(risk: Real, groups: Real, delta: Real) -> Real:
    """The error on a random row of a new group, such as a new patient.

    Statement: `R ≤ kl⁺(risk, ln(1/δ)/groups)`, where `risk` is the mean over the groups of each
    group's error rate.

    Assumptions: the groups are i.i.d., with any dependence inside a group. The model saw no row
    of any of them.

    Source: Hoeffding (1963), applied to groups.
    """
    return upper_inverse(risk, confidence(delta) / groups)


@formula("model", clips=True)
def group_rows(errors: Real, n: Real, groups: Real, size_cap: Real, delta: Real) -> Real:
    """The share of wrong rows in new groups, where a larger group counts for more.

    Statement: `R ≤ kl⁺(errors/M, c)/kl⁻(n/M, c)`, with `M = groups·size_cap` and
    `c = ln(2/δ)/groups`. R is a group's expected errors over its expected size.

    Assumptions: as for `group_mean`, and no group in the population exceeds `size_cap`.

    Source: Hoeffding (1963) for the numerator and for the denominator; the union bound.
    """
    room = groups * size_cap
    require(n <= room, "n cannot exceed groups times size_cap")
    budget = confidence(delta, 2) / groups
    return upper_inverse(errors / room, budget) / lower_inverse(n / room, budget)

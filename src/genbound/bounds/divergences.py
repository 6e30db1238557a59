"""Entropy, KL divergences and their inverses, and the posterior that convex duality makes best."""

from typing import Any

import numpy as np

from genbound.bounds._arguments import POSITIVE
from genbound.bounds._formula import Real, Reals, formula, per_item, round_up
from genbound.bounds._kl import binary_kl, lower_inverse, upper_inverse
from genbound.core.errors import InputError
from genbound.core.special import digamma, entr, gammaln, rel_entr

_SUM_TOLERANCE = 1e-5  # a softmax in single precision is this far off
# Relative to the sizes of the terms, which may be far larger than their sum.
_CANCELLATION_PAD = 4e-15


@formula("quantity")
def kl_bernoulli(risk: Real, true_risk: Real) -> Real:
    """The divergence kl(risk ‖ true_risk) between two coins, in nats.

    Statement: `kl(q‖p) = q·ln(q/p) + (1−q)·ln((1−q)/(1−p))`, with `0·ln 0 = 0`.

    Assumptions: none.

    Source: Kullback and Leibler (1951).
    """
    return binary_kl(risk, true_risk)


@formula("quantity")
def kl_upper(risk: Real, divergence: Real) -> Real:
    """The upper inverse of the kl divergence, written kl⁺.

    Statement: the largest p with `kl(risk‖p) ≤ divergence`, rounded up.

    Assumptions: none.

    Source: Langford (2005).
    """
    return upper_inverse(risk, divergence)


@formula("quantity")
def kl_lower(risk: Real, divergence: Real) -> Real:
    """The lower inverse of the kl divergence, written kl⁻.

    Statement: the smallest p with `kl(risk‖p) ≤ divergence`, rounded down.

    Assumptions: none.

    Source: Langford (2005).
    """
    return lower_inverse(risk, divergence)


def _distribution(name: str, weights: Any) -> Any:
    if not abs((total := np.sum(weights)) - 1) < _SUM_TOLERANCE:
        raise InputError(f"{name} must sum to 1, not {total:.10g}")
    return weights / total


def _prior_weights(prior: Any, size: int) -> Any:
    if prior is None:
        return np.full(size, 1 / size)
    if not 0 < (total := np.sum(prior)) < 1 + _SUM_TOLERANCE:
        raise InputError(f"prior must sum to more than 0 and at most 1, not {total:.10g}")
    return prior / max(total, 1.0)


def _sum_rounded_up(*terms: Any) -> Any:
    total = sum(np.sum(term) + _CANCELLATION_PAD * np.sum(np.abs(term)) for term in terms)
    return max(0.0, total) if np.isfinite(total) else np.inf


@formula("quantity")
def entropy(posterior: Reals) -> Real:
    """The entropy of a discrete distribution, in nats.

    Statement: `−Σ qᵢ·ln qᵢ`.

    Assumptions: the weights sum to 1.

    Source: Shannon (1948).
    """
    return round_up(np.sum(entr(_distribution("posterior", posterior))))


@formula("quantity")
def kl_discrete(posterior: Reals, prior: Reals | None = None) -> Real:
    """The KL divergence between two lists of weights, in nats.

    Statement: `Σ qᵢ·ln(qᵢ/pᵢ)`, which is infinite if the posterior has weight where the prior has
    none. The prior is uniform unless given.

    Assumptions: the posterior sums to 1 and the prior to at most 1, so models without posterior
    weight may be left out of both lists.

    Source: Kullback and Leibler (1951).
    """
    weights = _distribution("posterior", posterior)
    return _sum_rounded_up(rel_entr(weights, _prior_weights(prior, len(weights))))


@formula("quantity")
def kl_gaussian(
    posterior_mean: Reals, posterior_variance: Reals, prior_mean: Reals, prior_variance: Reals
) -> Real:
    """The KL divergence between two Gaussians with independent coordinates, in nats.

    Statement: `½·Σ (v/w − 1 − ln(v/w) + (posterior_mean − prior_mean)²/w)`, where v and w are the
    posterior's and the prior's variances.

    Assumptions: the lists cover every parameter that was trained.

    Source: Kullback (1959).
    """
    change = np.subtract(posterior_variance, prior_variance) / prior_variance
    log_ratio = np.where(
        np.abs(change) < 0.5,
        np.log1p(np.maximum(change, -0.5)),
        np.log(np.divide(posterior_variance, prior_variance)),
    )
    moved = np.subtract(posterior_mean, prior_mean) ** 2 / prior_variance
    return _sum_rounded_up(change, -log_ratio, moved) / 2


@formula("quantity", posterior=POSITIVE, prior=POSITIVE)
def kl_dirichlet(posterior: Reals, prior: Reals) -> Real:
    """The KL divergence between two Dirichlet distributions, in nats.

    Statement: `ln B(β) − ln B(α) + Σ (αᵢ − βᵢ)·(ψ(αᵢ) − ψ(Σα))` for posterior α and prior β, where
    B is the multivariate beta function and ψ the digamma function.

    Assumptions: every parameter is above 0.

    Source: Zantedeschi and others (2021).
    """
    alpha: Any = posterior
    beta: Any = prior
    if np.all(alpha == beta):
        return 0.0
    return _sum_rounded_up(
        gammaln(np.sum(alpha)),
        -gammaln(alpha),
        -gammaln(np.sum(beta)),
        gammaln(beta),
        (alpha - beta) * digamma(alpha),
        (beta - alpha) * digamma(np.sum(alpha)),
    )


def _gibbs(risks: Reals, inverse_temperature: Real, prior: Reals | None) -> tuple[Any, Any]:
    """The logits, and the logarithm of the sum of their exponentials."""
    logits = np.log(_prior_weights(prior, len(risks))) - per_item(inverse_temperature) * risks
    top = np.amax(logits, axis=-1)
    return logits, top + np.log(np.sum(np.exp(logits - per_item(top)), axis=-1))


@formula("quantity")
def gibbs_posterior(risks: Reals, inverse_temperature: Real, prior: Reals | None = None) -> Real:
    """The posterior that best trades empirical risk against KL.

    Statement: the array of weights proportional to `priorᵢ·exp(−β·risksᵢ)`. Among all posteriors
    it minimises `β·risk + KL`, where β is the inverse temperature.

    Assumptions: none. The prior is uniform unless given.

    Source: Donsker and Varadhan (1975); Catoni (2007).
    """
    logits = _gibbs(risks, inverse_temperature, prior)[0]
    weights = np.exp(logits - per_item(np.amax(logits, axis=-1)))
    return weights / per_item(np.sum(weights, axis=-1))


@formula("quantity")
def gibbs_objective(risks: Reals, inverse_temperature: Real, prior: Reals | None = None) -> Real:
    """The least value of `β·risk + KL`, which `gibbs_posterior` attains.

    Statement: `−ln Σ priorᵢ·exp(−β·risksᵢ)`, by the convex duality of KL and log-sum-exp.

    Assumptions: none. The prior is uniform unless given.

    Source: Donsker and Varadhan (1975).
    """
    return np.maximum(-_gibbs(risks, inverse_temperature, prior)[1], 0.0)

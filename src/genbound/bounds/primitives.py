"""The binary kl divergence, its inverses, and the division of δ."""

from genbound.bounds._formula import Real, formula, round_down
from genbound.bounds._kl import binary_kl, lower_inverse, upper_inverse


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


@formula("quantity")
def delta_share(delta: Real, grid_index: Real) -> Real:
    """The part of δ for one statement in an endless list.

    Statement: `δ/(j(j+1))` for position j. The parts sum to δ, so statements made at these levels
    hold together and the best may be picked afterwards.

    Assumptions: the list and its order were fixed before the rows were seen.

    Source: the union bound.
    """
    return round_down(delta / grid_index / (grid_index + 1))

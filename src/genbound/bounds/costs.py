"""Costs that lie above the 0/1 loss, and the bounds that they give."""

from typing import Literal

import numpy as np

from genbound.bounds._binomial import LOG_2
from genbound.bounds._formula import Real, formula, require, round_up
from genbound.bounds._terms import confidence, deviation


@formula("quantity")
def exponential_cost(margin: Real) -> Real:
    """The cost that AdaBoost minimises.

    Statement: `exp(−margin)`, which is at least 1 on a wrong row.

    Assumptions: none.

    Source: Freund and Schapire (1997).
    """
    return np.exp(-margin)


@formula("quantity")
def logistic_cost(margin: Real) -> Real:
    """The cost of logistic regression, in bits.

    Statement: `log₂(1 + exp(−margin))`. Only in base 2 is it at least 1 on a wrong row.

    Assumptions: none.

    Source: Boucheron, Bousquet and Lugosi (2005).
    """
    return np.logaddexp(0, -margin) / LOG_2


@formula("quantity")
def hinge_cost(margin: Real) -> Real:
    """The cost of a support vector machine.

    Statement: `max(0, 1 − margin)`.

    Assumptions: none.

    Source: Cortes and Vapnik (1995).
    """
    return np.maximum(1 - margin, 0.0)


@formula("quantity")
def ramp_cost(margin: Real, theta: Real) -> Real:
    """The cost that falls from 1 at margin 0 to 0 at margin θ.

    Statement: `min(1, max(0, 1 − margin/θ))`.

    Assumptions: none.

    Source: Koltchinskii and Panchenko (2002).
    """
    return np.clip(1 - margin / theta, 0.0, 1.0)


def contraction_bound(
    mean: Real, complexity: Real, cap: Real, n: Real, nats: Real, observed: bool
) -> Real:
    """The Rademacher bound for a cost in [0, cap] whose own complexity is `complexity`."""
    spread = (3 if observed else 1) * cap * deviation(n, nats)
    return mean + 2 * complexity + spread


@formula("model", clips=True)
def cost_bound(
    mean_loss: Real,
    lipschitz: Real,
    loss_cap: Real,
    rademacher: Real,
    n: Real,
    delta: Real,
    *,
    observed: bool = True,
) -> Real:
    """The error of a score's sign, from any Lipschitz cost of its margin.

    Statement: `R ≤ mean_loss + 2·lipschitz·rademacher + 3·loss_cap·√(ln(1/δ)/(2n))` for the whole
    class of scores at once. With `observed` off, the 3 is a 1.

    Assumptions: the labels are binary, and the class and the cost are fixed. The cost is at least
    1 at margins up to 0, and lies in [0, loss_cap] at every possible margin.

    Source: Bartlett and Mendelson (2002).
    """
    require(loss_cap >= 1, "loss_cap must be at least 1, the cost of a wrong row")
    nats = confidence(delta)
    return contraction_bound(mean_loss, lipschitz * rademacher, loss_cap, n, nats, observed)


@formula("vote", clips=True)
def weighted_vote(
    mean_loss: Real,
    total_weight: Real,
    rademacher: Real,
    n: Real,
    delta: Real,
    *,
    cost: Literal["exponential", "logistic", "hinge"] = "exponential",
    capped: bool = False,
    observed: bool = True,
    grid_size: Real = 1,
) -> Real:
    """The error of a weighted vote, from its mean cost and the complexity of its base class.

    Statement: `cost_bound` with complexity `λ·rademacher`, where λ is `total_weight`. The
    Lipschitz constant and the cap are e^λ and e^λ for the exponential cost, 1/ln 2 and
    log₂(1 + e^λ) for the logistic, and 1 and 1 + λ for the hinge. If the cost is `capped` at 1,
    the constants are 1, 1/(2·ln 2) and 1. The number of voters does not matter.

    Assumptions: the labels are binary. The base class is fixed, with outputs in [−1, 1], and
    the weights are not negative. λ and the cost are fixed, or are one of `grid_size` choices.

    Source: Boucheron, Bousquet and Lugosi (2005).
    """
    slope: Real = {"exponential": 1.0, "logistic": 0.5 / LOG_2, "hinge": 1.0}[cost]
    cap: Real = 1.0
    if not capped and cost == "exponential":
        slope = cap = np.exp(total_weight)
    elif not capped and cost == "logistic":
        slope, cap = 1 / LOG_2, np.logaddexp(0, total_weight) / LOG_2
    elif not capped:
        cap = 1 + total_weight
    require(mean_loss <= round_up(cap), f"mean_loss exceeds the most that this {cost} cost can be")
    complexity = np.where(rademacher == 0, 0.0, slope * total_weight * rademacher)
    nats = confidence(delta, grid_size)
    return contraction_bound(mean_loss, complexity, cap, n, nats, observed)

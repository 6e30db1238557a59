"""Rademacher complexity: its bounds on risk, its size for particular classes, and costs.

Throughout, Rad(F) = E sup (1/n)·Σ σᵢ·f(zᵢ): no absolute value and no factor 2.
"""

from typing import Literal

import numpy as np

from genbound.bounds._binomial import LOG_2
from genbound.bounds._formula import Real, Reals, formula, per_item, require, round_up
from genbound.bounds._terms import confidence, deviation, times
from genbound.bounds.vc import given_growth


@formula("model", clips=True)
def rademacher_expected(risk: Real, rademacher: Real, n: Real, delta: Real) -> Real:
    """The bound from the expected Rademacher complexity of the losses.

    Statement: `R ≤ risk + 2·rademacher + √(ln(1/δ)/(2n))` for the whole class at once.
    `rademacher` belongs to the class of losses; for ±1 classifiers it is half their own.

    Assumptions: the class is fixed and its losses are in [0, 1]. `rademacher` bounds the
    expectation over samples, as does any bound that holds for every sample.

    Source: Koltchinskii (2001); Bartlett and Mendelson (2002).
    """
    return risk + 2 * rademacher + deviation(n, confidence(delta))


@formula("model", clips=True)
def rademacher_empirical(risk: Real, rademacher: Real, n: Real, delta: Real) -> Real:
    """The bound from the Rademacher complexity of the losses on the observed rows.

    Statement: `R ≤ risk + 2·rademacher + 3·√(ln(1/δ)/(2n))` for the whole class at once.

    Assumptions: the class is fixed and its losses are in [0, 1]. `rademacher` is exact or an
    upper bound; for an estimate from sign draws, use `rademacher_monte_carlo`.

    Source: Koltchinskii (2001); Bartlett and Mendelson (2002).
    """
    return risk + 2 * rademacher + 3 * deviation(n, confidence(delta))


@formula("model", clips=True)
def rademacher_monte_carlo(risk: Real, correlation: Real, n: Real, delta: Real) -> Real:
    """The bound from fitting random signs, with the sampling error paid for.

    Statement: `R ≤ risk + correlation + 3·√(ln(1/δ)/(2n))`, over the rows and the signs together.
    For ±1 classifiers, one draw's correlation is 1 − 2·(least error on the random labels).

    Assumptions: the class and the number of draws are fixed. Each draw's correlation is at least
    the maximum over the class: a heuristic fit gives less, and certifies nothing.

    Source: after Koltchinskii (2001) and Bartlett, Boucheron and Lugosi (2002); proved in
    bounds/METHOD.md.
    """
    return round_up(risk + 3 * deviation(n, confidence(delta))) + correlation


@formula("model", clips=True)
def maximum_discrepancy(risk: Real, discrepancy: Real, n: Real, delta: Real) -> Real:
    """The bound from how differently the class can score on two halves of the rows.

    Statement: `R ≤ risk + discrepancy + 3·√(ln(1/δ)/(2n))`. For binary labels, the discrepancy is
    1 − 2·(least error once the first half's labels are flipped).

    Assumptions: the class is fixed, n is even, the halves do not depend on the data, and
    `discrepancy` is at least the maximum over the class.

    Source: Bartlett, Boucheron and Lugosi (2002).
    """
    require(n % 2 == 0, "n must be even, so that the halves are equal; leave out one row")
    return round_up(risk + 3 * deviation(n, confidence(delta))) + discrepancy


@formula("quantity")
def rademacher_from_draws(correlation: Real, draws: Real, n: Real, delta: Real) -> Real:
    """An upper limit on the Rademacher complexity itself, from random sign draws.

    Statement: with probability 1 − δ over the signs,
    `Rad ≤ correlation + √(2·ln(1/δ)/(n·draws))`.

    Assumptions: as for `rademacher_monte_carlo`, with values in [−1, 1]. This δ adds to that of
    any bound that uses the result.

    Source: McDiarmid (1989); proved in bounds/METHOD.md.
    """
    sampling = round_up(2 * deviation(n * draws, confidence(delta)))
    return np.maximum(round_up(correlation + sampling), 0.0)


@formula("quantity")
def massart(vector_norm: Real, models: Real, n: Real) -> Real:
    """The Rademacher complexity of a finite class.

    Statement: `Rad ≤ vector_norm·√(2·ln models)/n`. For ±1 outputs, `vector_norm` is √n.

    Assumptions: none.

    Source: Massart (2000).
    """
    return round_up(vector_norm * np.sqrt(2 * np.log(models)) / n)


@formula("quantity")
def rademacher_growth(
    n: Real, *, vc_dimension: Real | None = None, log_growth: Real | None = None
) -> Real:
    """The Rademacher complexity of ±1 classifiers, and of their votes, on any sample.

    Statement: `Rad ≤ √(2·ln Π(n)/n)`. Give either `vc_dimension` or `log_growth`.

    Assumptions: the outputs are ±1. A vote's weights are not negative and sum to 1.

    Source: Massart (2000).
    """
    return round_up(np.sqrt(2 * given_growth(n, vc_dimension, log_growth=log_growth) / n))


@formula("quantity")
def rademacher_linear_l2(weight_norm: Real, data_norm: Real, n: Real) -> Real:
    """The Rademacher complexity of linear or kernel scores with a bounded 2-norm.

    Statement: `Rad ≤ weight_norm·data_norm/n`.

    Assumptions: the cap on the norm is fixed. An intercept counts as a constant feature.

    Source: Bartlett and Mendelson (2002).
    """
    return round_up(weight_norm * data_norm / n)


@formula("quantity")
def rademacher_linear_l1(weight_norm: Real, column_norm: Real, features: Real, n: Real) -> Real:
    """The Rademacher complexity of linear scores with a bounded 1-norm.

    Statement: `Rad ≤ weight_norm·column_norm·√(2·ln(2·features))/n`.

    Assumptions: as for `rademacher_linear_l2`.

    Source: Massart (2000), applied to the columns and their negatives.
    """
    return round_up(weight_norm * column_norm * np.sqrt(2 * np.log(2 * features)) / n)


@formula("quantity")
def rademacher_union(rademachers: Reals, n: Real) -> Real:
    """The Rademacher complexity of a union of K classes.

    Statement: `Rad ≤ max(rademachers) + √(2·ln K/n)`.

    Assumptions: every function has values in [−1, 1].

    Source: McDiarmid (1989) for each class, then the maximal inequality of Massart (2000).
    """
    return round_up(np.max(rademachers) + np.sqrt(2 * np.log(np.size(rademachers)) / n))


@formula("quantity")
def dudley_sum(log_covering: Reals, radius: Real, n: Real) -> Real:
    """Rademacher complexity by chaining covers whose radii halve.

    Statement: `Rad ≤ t_J + (6/√n)·Σ t_j·√(ln N(t_j))` over j = 1 to J, with `t_j = radius/2^j`,
    at the best J. `log_covering` lists ln N(t_1), ln N(t_2) and so on.

    Assumptions: the covers are of the whole class on the rows, not only of the models that were
    trained.

    Source: Dudley (1967).
    """
    roots = np.sqrt(np.asarray(log_covering))
    # The floor keeps a very long list from underflowing to a scale of 0.
    halvings = np.maximum(0.5 ** np.arange(1, roots.size + 1), 1e-300)
    each = halvings + 6 * np.cumsum(halvings * roots) / per_item(np.sqrt(n))
    return round_up(radius * np.minimum(each.min(axis=-1), 1.0))


@formula("quantity")
def dudley_integral(scales: Reals, log_covering: Reals, radius: Real, n: Real) -> Real:
    """Rademacher complexity by the entropy integral, from covers at any radii.

    Statement: `Rad ≤ 4α + (12/√n)·∫ √(ln N(t)) dt` from α to radius/2, at the best α among the
    `scales`, and never above `radius`. Between two scales N is taken at the smaller, so the
    integral is bounded from above.

    Assumptions: as for `dudley_sum`.

    Source: Dudley (1967); Srebro, Sridharan and Tewari (2010).
    """
    order = np.argsort(scales)
    # A cover at one radius is also a cover at every larger one.
    roots = np.sqrt(np.minimum.accumulate(np.asarray(log_covering)[order]))
    starts = np.asarray(scales)[order]
    edges = np.minimum(np.append(starts, np.inf), per_item(radius / 2))
    strips = np.asarray(times(np.diff(edges, axis=-1), roots))
    areas = np.cumsum(strips[..., ::-1], axis=-1)[..., ::-1]
    each = 4 * starts + 12 * areas / per_item(np.sqrt(n))
    return round_up(np.minimum(each.min(axis=-1), radius))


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

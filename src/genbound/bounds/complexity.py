"""Upper bounds on the Rademacher complexity of particular classes."""

import numpy as np

from genbound.bounds._formula import Real, Reals, formula, per_item, round_up
from genbound.bounds._terms import times
from genbound.bounds.growth import given_growth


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

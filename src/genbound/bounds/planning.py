"""How many rows a certificate needs, and what a given number of rows can certify."""

from typing import Any

import numpy as np

from genbound.bounds._arguments import Range
from genbound.bounds._formula import Real, formula, require, round_up
from genbound.bounds._kl import binary_kl
from genbound.bounds._search import first_whole
from genbound.bounds._study import MOST_ROWS, RowSearch, Study
from genbound.bounds._terms import confidence
from genbound.bounds.held_out import holdout

_PLANNED_ROWS = Range("a whole number from 1 to 1e12", 1, MOST_ROWS, whole=True)


@formula("quantity")
def rows_for_risk(risk: Real, target: Real, delta: Real) -> Real:
    """Enough held-out rows to certify `target`, if their error rate turns out at most `risk`.

    Statement: `⌈ln(1/δ)/kl(risk‖target)⌉`. With no errors it is exact: `⌈ln δ/ln(1 − target)⌉`.

    Assumptions: as for `holdout`. It allows nothing for bad luck in the rate; `plan_rows` does.

    Source: Hoeffding (1963).
    """
    require(risk < target, "risk must be below target")
    return np.ceil(round_up(confidence(delta) / binary_kl(risk, target)))


@formula("quantity")
def rows_for_gap(gap: Real, delta: Real) -> Real:
    """Enough held-out rows for the bound to lie within `gap` of any empirical risk.

    Statement: `⌈ln(1/δ)/(2·gap²)⌉`.

    Assumptions: as for `hoeffding`.

    Source: Hoeffding (1963).
    """
    return np.ceil(round_up(confidence(delta) / (2 * gap**2)))


def most_errors(n: int, target: float, delta: float) -> int:
    """The most errors in n rows whose exact bound is within `target`, or 0 if none is."""
    return max(first_whole(lambda k: k >= n or holdout(k, n, delta) > target) - 1, 0)


def _studies(true_risk: Real, delta: Real, models: Real, vc_dimension: Real | None) -> Any:
    if vc_dimension is not None:
        require(models == 1, "give models or vc_dimension, not both")
    return np.vectorize(Study, otypes=[object])(true_risk, delta, models, vc_dimension)


@formula("quantity")
def plan_rows(
    true_risk: Real,
    target: Real,
    delta: Real,
    power: Real = 0.8,
    *,
    models: Real = 1,
    vc_dimension: Real | None = None,
) -> Real:
    """The rows needed to certify `target` with the wanted power, at that size and all larger ones.

    Statement: the least n such that `plan_power` is at least `power` for every size from n on.

    Assumptions: as for `plan_power`.

    Source: the exact binomial distribution of the error count.
    """
    search = np.vectorize(lambda *given: RowSearch(*given).lasting(), otypes=[float])
    return search(_studies(true_risk, delta, models, vc_dimension), target, power)


@formula("quantity")
def plan_fewest_rows(
    true_risk: Real,
    target: Real,
    delta: Real,
    power: Real = 0.8,
    *,
    models: Real = 1,
    vc_dimension: Real | None = None,
) -> Real:
    """The fewest rows that have the wanted power. A few rows more may have less.

    Statement: the least n at which `plan_power` is at least `power`.

    Assumptions: as for `plan_power`.

    Source: the exact binomial distribution of the error count.
    """
    search = np.vectorize(lambda *given: RowSearch(*given).first(), otypes=[float])
    return search(_studies(true_risk, delta, models, vc_dimension), target, power)


@formula("quantity", n=_PLANNED_ROWS)
def plan_power(
    true_risk: Real,
    target: Real,
    n: Real,
    delta: Real,
    *,
    models: Real = 1,
    vc_dimension: Real | None = None,
) -> Real:
    """The probability that n rows will certify `target`.

    Statement: `P(Binomial(n, true_risk) ≤ k)`, where k is the most errors at which the bound is
    within the target. The bound is `holdout`, `finite_class` if there are several `models`, or
    `vc_relative` if `vc_dimension` is given (`vc_realizable` if `true_risk` is 0).

    Assumptions: n is fixed before any row is scored. For a class, some member has `true_risk` and
    the member with the fewest errors is chosen; the power is then at least this.

    Source: the exact binomial distribution of the error count.
    """
    studies = _studies(true_risk, delta, models, vc_dimension)
    return np.vectorize(Study.power, otypes=[float])(studies, n, target)


@formula("quantity", n=_PLANNED_ROWS)
def plan_bound(
    true_risk: Real,
    n: Real,
    delta: Real,
    power: Real = 0.8,
    *,
    models: Real = 1,
    vc_dimension: Real | None = None,
) -> Real:
    """The risk that n rows will certify, with the wanted power. A forecast, not a certificate.

    Statement: the bound of `plan_power` at the `power` quantile of `Binomial(n, true_risk)`.

    Assumptions: as for `plan_power`.

    Source: the exact binomial distribution of the error count.
    """
    studies = _studies(true_risk, delta, models, vc_dimension)
    return np.vectorize(Study.likely_bound, otypes=[float])(studies, n, power)

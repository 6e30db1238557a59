"""Growth functions, as natural logarithms, with their VC dimensions and the bounds they give."""

import math
from collections.abc import Callable

import numpy as np

from genbound.bounds._arguments import Range
from genbound.bounds._binomial import LOG_2, log_choose, log_subsets
from genbound.bounds._formula import (
    Real,
    Reals,
    formula,
    one_of,
    per_item,
    require,
    risk_bound,
    round_up,
)
from genbound.bounds._kl import at_most, pick
from genbound.bounds._search import first_whole
from genbound.bounds._terms import confidence, deviation

_SEARCHABLE = Range("a whole number from 1 to 1e12", 1, 1e12, whole=True)


def sauer_count(n: Real, vc_dimension: Real) -> Real:
    return log_subsets(n, at_most(np.floor(vc_dimension), n))


def given_growth(points: Real, vc_dimension: Real | None, **given: Real | None) -> Real:
    """ln Π at these points: from the VC dimension, or else as it was given."""
    size = one_of(vc_dimension=vc_dimension, **given)
    return size if vc_dimension is None else sauer_count(points, size)


@formula("quantity")
def log_growth_sauer(n: Real, vc_dimension: Real) -> Real:
    """The most labellings of n points by a class of known VC dimension.

    Statement: `ln Π(n) ≤ ln Σ C(n, i)`, summed over `i ≤ vc_dimension`.

    Assumptions: the labels are binary.

    Source: Sauer (1972); Shelah (1972).
    """
    return round_up(sauer_count(n, vc_dimension))


@formula("quantity")
def log_growth_simple(n: Real, vc_dimension: Real) -> Real:
    """The familiar closed form of the Sauer–Shelah lemma.

    Statement: `ln Π(n) ≤ d·ln(e·n/d)` if `n ≥ d`, the VC dimension, and `n·ln 2` otherwise.

    Assumptions: the labels are binary.

    Source: Sauer (1972); Blumer, Ehrenfeucht, Haussler and Warmuth (1989).
    """
    d = np.floor(vc_dimension)
    return round_up(pick(d > n, n * LOG_2, pick(d == 0, 0.0, d * (1 + np.log(n / d)))))


@formula("quantity")
def log_growth_stumps(n: Real, features: Real) -> Real:
    """The most labellings of n points by a threshold on one feature, with either sign.

    Statement: `ln Π(n) ≤ ln(2 + 2·features·(n−1))`.

    Assumptions: the labels are binary. A feature whose missing values may go to either side
    counts as two.

    Source: counting. Each feature has n − 1 cuts and two signs, and two labellings are constant.
    """
    return round_up(LOG_2 + np.logaddexp(0, np.log(features) + np.log(n - 1)))


@formula("quantity")
def log_growth_halfspaces(n: Real, features: Real) -> Real:
    """The most labellings of n points by a linear classifier with an intercept.

    Statement: `ln Π(n) ≤ ln(2·Σ C(n−1, i))`, summed over `i ≤ features`.

    Assumptions: the labels are binary.

    Source: Cover (1965).
    """
    return round_up(LOG_2 + sauer_count(n - 1, features))


@formula("quantity")
def log_growth_trees(n: Real, features: Real, leaves: Real, classes: Real = 2) -> Real:
    """The most labellings of n points by a decision tree with at most L leaves.

    Statement: `Π(n) ≤ C(2L−2, L−1)/L · (features·(n+1))^(L−1) · classes^L`, as a logarithm.

    Assumptions: each split is a threshold on one feature, counted as in `log_growth_stumps`. If L
    was chosen from the data, it costs a share of δ.

    Source: counting shapes (a Catalan number), splits and leaf labels.
    """
    shapes = log_choose(2 * leaves - 2, leaves - 1) - np.log(leaves)
    splits = (leaves - 1) * (np.log(features) + np.log1p(n))
    return round_up(shapes + splits + leaves * np.log(classes))


@formula("quantity")
def log_growth_votes(n: Real, log_growth: Real, rounds: Real, intercept: bool = False) -> Real:
    """The most labellings of n points by a weighted vote of T members of a base class.

    Statement: `ln Π(n) ≤ T·log_growth + ln Σ C(n, i)`, summed over `i ≤ T`, or `i ≤ T + 1` with
    an intercept. T is `rounds`, and `log_growth` is the base class's, at the same n.

    Assumptions: the voters and the labels are binary, and ties go to a fixed label.

    Source: Baum and Haussler (1989); Freund and Schapire (1997).
    """
    return round_up(rounds * log_growth + sauer_count(n, rounds + intercept))


@formula("quantity")
def log_growth_relu(n: Real, widths: Reals) -> Real:
    """The most labellings of n points by a fully connected ReLU network.

    Statement: `Π(n) ≤ ∏ 2·(2e·n·i·uᵢ/Wᵢ)^Wᵢ` over the layers i, as a logarithm. Layer i has uᵢ
    units, and layers 1 to i have Wᵢ weights and biases. With fewer points than parameters, it is
    `2^n`.

    Assumptions: the one output is thresholded, and the architecture is fixed.

    Source: Bartlett, Harvey, Liaw and Mehrabian (2019); proved in bounds/METHOD.md.
    """
    parameters, degrees = _layer_counts(widths)
    each = LOG_2 + parameters * (np.log(2 * math.e * degrees / parameters) + per_item(np.log(n)))
    return round_up(pick(n < parameters[-1], n * LOG_2, each.sum(axis=-1)))


def _layer_counts(widths: Reals) -> tuple[np.ndarray, np.ndarray]:
    """For each layer: the parameters up to it, and its units times its depth."""
    units = np.asarray(widths)
    require(
        units.size >= 2 and units[-1] == 1,
        "widths must run from the input to one output unit, such as [10, 20, 1]",
    )
    return np.cumsum((units[:-1] + 1) * units[1:]), np.arange(1, units.size) * units[1:]


def _dimension(log_growth: Callable[..., float], *settings: Real) -> Real:
    """A number of points m such that m + 1 have fewer than 2^(m+1) labellings."""

    def search(*values: float) -> int:
        return first_whole(lambda m: log_growth(m + 1, *values) < (m + 1) * LOG_2)

    return np.vectorize(search, otypes=[float])(*settings)


@formula("quantity", features=_SEARCHABLE)
def vc_dimension_stumps(features: Real) -> Real:
    """An upper bound on the VC dimension of stumps.

    Statement: the largest m with `2^m ≤ 2 + 2·features·(m−1)`.

    Assumptions: as for `log_growth_stumps`.

    Source: a shattered set of m points needs 2^m labellings.
    """
    return _dimension(log_growth_stumps, features)


@formula("quantity")
def vc_dimension_halfspaces(features: Real) -> Real:
    """The VC dimension of linear classifiers with an intercept.

    Statement: `features + 1`.

    Assumptions: the labels are binary.

    Source: Cover (1965).
    """
    return features + 1


@formula("quantity", features=_SEARCHABLE, leaves=_SEARCHABLE)
def vc_dimension_trees(features: Real, leaves: Real) -> Real:
    """An upper bound on the VC dimension of decision trees.

    Statement: the largest m with `m·ln 2 ≤ log_growth_trees(m, features, leaves)`.

    Assumptions: as for `log_growth_trees`, with binary labels.

    Source: a shattered set of m points needs 2^m labellings.
    """
    return _dimension(log_growth_trees, features, leaves)


@formula("quantity", vc_dimension=Range("between 0 and 1e6", 0, 1e6), rounds=_SEARCHABLE)
def vc_dimension_votes(vc_dimension: Real, rounds: Real, intercept: bool = False) -> Real:
    """An upper bound on the VC dimension of weighted votes over a base class.

    Statement: the largest m with `m·ln 2 ≤ log_growth_votes(m, ...)`, where the base class of
    this `vc_dimension` grows as `log_growth_sauer` allows.

    Assumptions: as for `log_growth_votes`.

    Source: Baum and Haussler (1989); Freund and Schapire (1997).
    """

    def log_growth(m: int, base: float, voters: float) -> float:
        return log_growth_votes(m, log_growth_sauer(m, base), voters, intercept)

    return _dimension(log_growth, vc_dimension, rounds)


@formula("quantity")
def vc_dimension_relu(widths: Reals) -> Real:
    """An upper bound on the VC dimension of a fully connected ReLU network.

    Statement: `L + (ΣWᵢ)·log₂(4eS·log₂(2eS))` for L ≥ 2 layers, with `S = Σ i·uᵢ` and the rest as
    in `log_growth_relu`. A single layer is a halfspace.

    Assumptions: as for `log_growth_relu`.

    Source: Bartlett, Harvey, Liaw and Mehrabian (2019); proved in bounds/METHOD.md.
    """
    parameters, degrees = _layer_counts(widths)
    if parameters.size == 1:
        return parameters[0]
    ratio = 2 * math.e * degrees.sum()
    return round_up(parameters.size + parameters.sum() * np.log2(2 * ratio * np.log2(ratio)))


@formula("model", clips=True)
def vc_agnostic(
    risk: Real,
    n: Real,
    delta: Real,
    *,
    vc_dimension: Real | None = None,
    log_growth: Real | None = None,
) -> Real:
    """The VC bound for any training error.

    Statement: `R ≤ risk + √(2·ln Π(n)/n) + √(ln(1/δ)/(2n))` for the whole class at once. Give
    either `vc_dimension` or `log_growth`, which is ln Π(n).

    Assumptions: the class is fixed, and the loss is 0 or 1. `vc_dimension` needs binary labels.

    Source: Mohri, Rostamizadeh and Talwalkar (2018).
    """
    count = given_growth(n, vc_dimension, log_growth=log_growth)
    return risk + np.sqrt(2 * count / n) + deviation(n, confidence(delta))


@formula("model", clips=True)
def vc_relative(
    risk: Real,
    n: Real,
    delta: Real,
    *,
    vc_dimension: Real | None = None,
    log_growth_2n: Real | None = None,
) -> Real:
    """The VC bound that tightens as the training error falls.

    Statement: `R ≤ risk + 2c + 2·√(c² + risk·c)` for the whole class at once, with
    `c = ln(4·Π(2n)/δ)/n`. Give either `vc_dimension` or `log_growth_2n`, which is ln Π(2n).

    Assumptions: as for `vc_agnostic`.

    Source: Vapnik (1998); Anthony and Shawe-Taylor (1993).
    """
    count = given_growth(2 * n, vc_dimension, log_growth_2n=log_growth_2n)
    budget = (count + confidence(delta, 4)) / n
    return (np.sqrt(budget) + np.sqrt(budget + risk)) ** 2


@formula("model", clips=True)
def vc_realizable(
    n: Real, delta: Real, *, vc_dimension: Real | None = None, log_growth_2n: Real | None = None
) -> Real:
    """The VC bound for a model that gets every row right.

    Statement: `R ≤ (2/n)·log₂(2·Π(2n)/δ)` for all members with no error on the rows.

    Assumptions: as for `vc_agnostic`, and the model makes no error on the n rows.

    Source: Blumer, Ehrenfeucht, Haussler and Warmuth (1989).
    """
    count = given_growth(2 * n, vc_dimension, log_growth_2n=log_growth_2n)
    return 2 / LOG_2 * (count + confidence(delta, 2)) / n


@formula("model")
def vc_regression(
    mean_loss: Real,
    loss_cap: Real,
    pseudo_dimension: Real,
    n: Real,
    delta: Real,
    *,
    clip: bool = True,
) -> Real:
    """The VC bound for a real-valued loss, on the loss's own scale.

    Statement: `R ≤ mean_loss + M·√(2d·ln(e·n/d)/n) + M·√(ln(1/δ)/(2n))`, where M is `loss_cap`
    and d is the smaller of `pseudo_dimension` and n. It is cut at M instead of 1.

    Assumptions: the class is fixed, and every possible loss lies between 0 and M. The largest
    loss that was observed does not serve as M.

    Source: Pollard (1984); Mohri, Rostamizadeh and Talwalkar (2018).
    """
    share = at_most(pseudo_dimension / n, 1.0)
    gap = np.sqrt(2 * share * (1 - np.log(share))) + deviation(n, confidence(delta))
    return loss_cap * risk_bound(mean_loss / loss_cap + gap, clip)

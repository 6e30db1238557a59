"""Bounds that hold for every member of a class with a known growth function."""

import numpy as np

from genbound.bounds._binomial import LOG_2
from genbound.bounds._formula import Real, formula, risk_bound
from genbound.bounds._kl import at_most
from genbound.bounds._terms import confidence, deviation
from genbound.bounds.growth import given_growth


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

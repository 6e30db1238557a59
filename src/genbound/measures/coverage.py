"""The share of rows that fall outside their predicted interval, or set of classes."""

import numpy as np

from genbound.core.arrays import Floats, Mask
from genbound.measures.measure import Measure

_OUTWARD = 2.0**-48


class PredictionSet(Measure):
    wording = "share of rows outside their predicted set"
    needs = "coverage"
    caveat = "The share is over all rows. Some kinds of row may be covered less often than others."
    covers = has_complement = True
    is_seldom_zero = False


class Interval(PredictionSet):
    wording = "share of rows outside their predicted interval"
    is_numeric = True


def interval_ends(predictions: Floats, spreads: Floats, reach: float) -> tuple[Floats, Floats]:
    """Rounded outward, so that they hold each value whose miss is at most `reach` spreads."""
    half = reach * spreads
    half = half + _OUTWARD * (half + np.abs(predictions))
    return predictions - half, predictions + half


def inclusion_scores(probabilities: Floats) -> Floats:
    """A set has each class whose score reaches a cut-off. The likeliest is always in it."""
    return np.where(probabilities >= probabilities.max(axis=1, keepdims=True), 1.0, probabilities)


def set_members(probabilities: Floats, least: float) -> Mask:
    return inclusion_scores(probabilities) >= least

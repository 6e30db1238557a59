"""The cut-offs that the rows may choose, for scores or for a coverage, and what each one costs."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from fractions import Fraction

import numpy as np

from genbound.bounds._search import first_whole
from genbound.bounds.planning import most_errors
from genbound.certificate.goals import Goal
from genbound.certificate.plan import AUTO, Plan
from genbound.core.arrays import Floats
from genbound.core.errors import InputError
from genbound.evaluate.answered import Answered

_TAIL = [step / 10**digits for digits in (3, 4) for step in (1, 2, 3, 5, 7)]
_PROBABILITIES = sorted(
    {*(step / 100 for step in range(101)), *_TAIL, *(round(1 - p, 4) for p in _TAIL)}
)
# Any number of two or three digits, with a sign and a power of ten from a fixed range.
_DIGITS_AND_POWERS = ((2, 3), (3, 9))
_SHARES = Fraction(4, 5), Fraction(3, 20), Fraction(1, 20)
PRICE_OF_A_PROBABILITY = _SHARES[0] / len(_PROBABILITIES)
_QUANTILES = np.linspace(0, 1, 33)
_MONOTONE = {Goal("recall"), Goal("false-positive-rate")}


@dataclass(frozen=True)
class Cut:
    at: float | None
    share: Fraction = Fraction(1)
    """Of the δ of each goal that depends on it."""
    errors: dict[Goal, int] = field(default_factory=dict)
    """For a cut-off at a rank: the errors that the rank allows, whatever ties there are."""
    target: float | None = None
    """For intervals or sets: the bound that they were grown to, which itself costs nothing."""


def cuts_for(one: Answered, delta: float) -> list[Cut]:
    """`delta` is that of one goal."""
    if (cutoff := one.plan.cutoff) != AUTO:
        if cutoff is not None and float(cutoff) > 1 >= np.abs(one.rows.scores).max():
            raise InputError(f"--cutoff is {cutoff:g}, and no score is above 1; write 30% as 0.3")
        return [Cut(None if cutoff is None else float(cutoff))]
    if has_a_free_rank(one.plan) and (cut := _at_a_rank(one, delta)) is not None:
        return [cut]
    # The prices are fixed, so the rows may say which of the numbers are worth trying.
    sides = (one.rows.scores[rows] for rows in (one.is_positive, ~one.is_positive) if rows.any())
    near = np.concatenate([np.quantile(side, _QUANTILES, method="lower") for side in sides])
    cuts = [Cut(at, PRICE_OF_A_PROBABILITY) for at in _PROBABILITIES]
    for (digits, reach), share in zip(_DIGITS_AND_POWERS, _SHARES[1:], strict=True):
        price = share / (2 * 9 * 10 ** (digits - 1) * (2 * reach + 1))
        rounded = sorted({float(f"{at:.{digits}g}") for at in near})
        cuts += [Cut(at, price) for at in rounded if 10**-reach <= abs(at) < 10 ** (reach + 1)]
    # Of those that answer alike, the cheapest.
    numbers, ordered = np.array([cut.at for cut in cuts]), np.sort(one.rows.scores)
    ranks = np.searchsorted(ordered, numbers)
    clear = np.flatnonzero(ranks == np.searchsorted(ordered, one.in_precision(numbers)))
    return [cuts[first] for first in clear[np.unique(ranks[clear], return_index=True)[1]]]


def has_a_free_rank(plan: Plan) -> bool:
    """One class's rows choose a cut-off for their own rate at no cost, and leave the other's be."""
    depending = {goal for goal, measure in plan.measure_of.items() if not measure.reads_scores}
    is_divided = plan.sampling.group or plan.strata or plan.thresholds or plan.by or plan.per_class
    has_target = not depending.isdisjoint(dict(plan.limits))
    return not is_divided and has_target and depending <= _MONOTONE


def _at_a_rank(one: Answered, delta: float) -> Cut | None:
    limits = [(goal, limit) for goal, limit in one.plan.limits if goal in _MONOTONE]
    goal = limits[0][0]
    limit, is_recall = min(at for other, at in limits if other == goal), goal.metric == "recall"
    own = np.sort(one.rows.scores[one.is_positive == is_recall])
    if not (n := len(own)):
        return None
    errors = most_errors(n, limit, delta)
    above = np.nextafter(one.precision(own[-1 - errors]), one.precision(np.inf))
    at = float(own[errors] if is_recall else above)
    if not math.isfinite(at):
        raise InputError("the cut-off would lie at an infinite score; give finite scores")
    outward = Context(prec=6, rounding=ROUND_FLOOR if is_recall else ROUND_CEILING)
    return Cut(float(outward.create_decimal(repr(at))), errors={goal: errors})


def smallest_cover(fits: Floats, bound_at: Callable[[Cut], float], plan: Plan) -> Cut:
    """The highest cut-off whose bound is within the target, or as near to it as the rows allow.

    bounds/METHOD.md says why that choice is free.
    """
    target = max(plan.most_outside, bound_at(Cut(-np.inf)))
    # A bound on a slice pays for the number, which is therefore a short one.
    digits = 3 if plan.sliced or plan.per_class else 6
    ordered, rounded = np.unique(fits[np.isfinite(fits)])[::-1], Context(digits, ROUND_FLOOR)

    def cut(rank: int) -> Cut:
        at = rounded.create_decimal(repr(float(ordered[rank])))
        power = abs(at.adjusted()) if at else 0
        price = Fraction(1, 18 * 10 ** (digits - 1) * (power + 1) * (power + 2))
        return Cut(float(at), price, target=target)

    rank = first_whole(lambda k: k >= len(ordered) or bound_at(cut(k)) <= target)
    if rank >= len(ordered):
        raise InputError(
            f"{np.isinf(fits).sum():,} of {len(fits):,} rows have no prediction or a class that "
            f"the model lacks, so nothing covers {1 - target:.3g} of them; lower --coverage"
        )
    return cut(rank)

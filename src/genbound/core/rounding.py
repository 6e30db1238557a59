"""Percentages for people, rounded so that a printed claim is never stronger than the proved one."""

from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal
from functools import partial

_DIGITS = 3


def _percent(rate: float, rounding: str) -> str:
    rounded = Context(prec=_DIGITS, rounding=rounding).create_decimal(repr(float(rate)))
    return f"{(rounded * 100).normalize():f}%"


def _number(value: float, rounding: str) -> str:
    """A loss in its own units."""
    rounded = Context(prec=_DIGITS + 1, rounding=rounding).create_decimal(repr(float(value)))
    return f"{rounded.normalize():,f}"


# An observed value is rounded to the nearest, an upper bound up and a lower bound down.
_WAYS = ROUND_HALF_EVEN, ROUND_CEILING, ROUND_FLOOR
percent, percent_up, percent_down = (partial(_percent, rounding=way) for way in _WAYS)
number, number_up, number_down = (partial(_number, rounding=way) for way in _WAYS)


def is_vacuous(upper_bound: float) -> bool:
    """Whether a bound on an error rate prints as 100% or more. kl bounds only ever approach 1."""
    return upper_bound > 1 - 10**-_DIGITS


def confidence(delta: float) -> str:
    """1 − δ as a percentage, with as many nines as it takes."""
    miss = Context(prec=_DIGITS + 1, rounding=ROUND_CEILING).create_decimal(repr(float(delta)))
    exact = Context(prec=400)
    return f"{exact.subtract(Decimal(100), miss * 100).normalize(exact):f}%"

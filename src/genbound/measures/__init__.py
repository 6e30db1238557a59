"""What can be bounded. A line in `MEASURES` offers a measure in every command and estimator."""

import re

from genbound.core.errors import InputError
from genbound.measures.costs import Cost
from genbound.measures.measure import Measure
from genbound.measures.numbers import AbsoluteError, GivenLoss, SquaredError, Tolerance
from genbound.measures.rates import (
    BalancedError,
    Error,
    FalsePositiveRate,
    Precision,
    Recall,
    TopK,
)

MEASURES: dict[str, type[Measure]] = {
    "error": Error,
    "recall": Recall,
    "precision": Precision,
    "false-positive-rate": FalsePositiveRate,
    "balanced-error": BalancedError,
    "top-k": TopK,
    "tolerance": Tolerance,
    "cost": Cost,
    "loss": GivenLoss,
    "absolute-error": AbsoluteError,
    "squared-error": SquaredError,
}


def read_name(typed: str) -> tuple[str, int | None]:
    """A measure's own name, and the k of a top-k, from any way to write it."""
    name = re.sub(r"[_ ]", "-", typed.strip().lower())
    if top := re.fullmatch(r"top-?([1-9]\d{0,3})(-error|-accuracy)?", name):
        return "top-k", int(top[1])
    for known, measure in MEASURES.items():
        if name in (known, *measure.aliases):
            return known, None
    raise InputError(f"there is no metric {name!r}; choose from {', '.join(MEASURES)}")

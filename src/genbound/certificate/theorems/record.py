"""What the table says about one theorem."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import Any, Literal

from genbound.certificate.evidence import Record

Evidence = Mapping[str, Any]
"""The keyword arguments of a theorem's formula, other than `delta`, as JSON values."""

PredictorKind = Literal["deterministic", "randomized"]

INDEPENDENT_DRAWS = "The model makes an independent random draw for each prediction."


@dataclass(frozen=True)
class Theorem:
    title: str
    formula: Callable[..., Any]
    """A function of `genbound.bounds`, or a line or two around one."""
    holds_fixed: str = "the model"
    """What must have been settled without the certifying rows, as a noun phrase."""
    predictor: PredictorKind = "deterministic"
    observed: Callable[[Evidence], float] = itemgetter("risk")
    rows: Callable[[Evidence], int] = itemgetter("n")
    assumptions: tuple[str, ...] = ()
    """Conditions beyond those of every certificate."""
    observed_as: str = "Observed error"
    """What `observed` is, where it is not the model's own error rate."""
    record: type[Record] = Record
    """The type of its evidence."""
    lower: Callable[..., Any] | None = None
    """The formula that bounds the same quantity from below."""

    def unclipped(self, evidence: Evidence, delta: float) -> Any:
        """The formula's value before it is cut at 1, which shows how vacuous it is."""
        can_exceed_one = "clip" in inspect.signature(self.formula).parameters
        return self.formula(**evidence, delta=delta, **({"clip": False} if can_exceed_one else {}))

    @property
    def observes_error(self) -> bool:
        return self.observed_as == Theorem.observed_as

    @property
    def held_out(self) -> bool:
        """Whether the model itself must not have seen the certifying rows."""
        return self.holds_fixed == "the model"


def error_rate(evidence: Evidence) -> float:
    return evidence["errors"] / evidence["n"]


def with_variants(theorems: dict[str, Theorem]) -> dict[str, Theorem]:
    """With the ids that end in `-lower`, and those that end in `-randomized`."""
    both_sides = theorems | {
        f"{name}-lower": replace(theorem, formula=theorem.lower, lower=None)
        for name, theorem in theorems.items()
        if theorem.lower is not None
    }
    return both_sides | {
        f"{name}-randomized": replace(
            theorem, predictor="randomized", assumptions=(*theorem.assumptions, INDEPENDENT_DRAWS)
        )
        for name, theorem in both_sides.items()
        if not name.startswith("anytime")  # such a model would draw again at each look
    }

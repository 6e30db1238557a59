"""What a plan asks to have bounded, and the requirements that the bounds must meet."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Literal

from genbound.core.errors import InputError
from genbound.measures.measure import Measure

Scope = Literal["all", "worst", "gap"]
Named = Callable[[str], tuple[str, Measure]]
"""Gives a measure's own name, and the measure."""

_NUMBER = r"(?:\d{1,20}\.?\d{0,20}|\.\d{1,20})(?:e[+-]?\d\d?)? ?%?"
_GOAL = (
    r"(?:gap ?\((?P<of>[^,]+),(?P<between>.+)\)|(?P<metric>[^\[<>≤≥(=]+)(?:\[(?P<within>.+)\])?)"
)
_FIGURE = re.compile(rf"{_GOAL} ?= ?(?P<value>{_NUMBER})", re.IGNORECASE)
_REQUIREMENT = re.compile(
    rf"{_GOAL} ?(?P<sign>[<>]=?|[≤≥]) ?(?:(?P<baseline>baseline) ?(?P<margin>[+-] ?{_NUMBER})?"
    rf"|(?P<value>[+-]?{_NUMBER}))",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Goal:
    """One quantity that gets a bound, and a share of δ."""

    metric: str
    scope: Scope = "all"
    column: str | None = None
    """That whose slices the worst or the widest gap is taken over."""
    is_difference: bool = False
    """Whether the baseline's figure is subtracted."""

    @property
    def name(self) -> str:
        """As a requirement would write it."""
        forms = {"all": "{0}", "worst": "{0}[{1}]", "gap": "gap({0},{1})"}
        own = forms[self.scope].format(self.metric, self.column)
        return f"{own} - baseline" if self.is_difference else own


@dataclass(frozen=True)
class Requirement:
    text: str
    goal: Goal
    limit: float
    """The most that the goal's loss may be."""
    best: float | None
    """Where higher is better, the figure from which the loss is taken."""

    def figure(self, loss: float) -> float:
        """A loss in the terms of the text."""
        return loss if self.best is None else self.best - loss


def read_requirement(text: str, named: Named) -> Requirement:
    if not (found := _REQUIREMENT.fullmatch(text := " ".join(text.replace("−", "-").split()))):
        raise InputError(
            f"the requirement {text!r:.80} is unclear; write it, in quotes, as 'recall>=0.55', "
            "'error[site]<=0.1', 'gap(recall,sex)<=0.1' or 'auc>=baseline'"
        )
    goal, measure, is_merit = _goal_in(found, named)
    goal = replace(goal, is_difference=bool(found["baseline"]))
    if (found["sign"][0] in ">≥") != is_merit:
        way = "at least, with >=" if is_merit else "at most, with <="
        raise InputError(f"the requirement {text!r} points the wrong way; ask for {way}")
    if goal.is_difference and goal.scope == "gap":
        raise InputError(f"the requirement {text!r} compares two gaps; give a number")
    if text.endswith("%") and measure.span != 1:
        raise InputError(
            f"the requirement {text!r} has a percent sign; give the measure's own units"
        )
    value = _number(found["margin"] or found["value"] or "0")
    best = None if not is_merit else 0.0 if goal.is_difference else measure.best
    limit = float(value if best is None else Decimal(repr(best)) - value)
    low, high = (0, measure.span) if goal.scope == "gap" else measure.ends(goal.is_difference)
    if not low <= limit < high:
        raise InputError(
            f"the requirement {text!r} is met by every model or by none; write 55% as 0.55, "
            "and a comparison as in 'auc>=baseline+0.01'"
        )
    is_strict = found["sign"] in ("<", ">")
    return Requirement(text, goal, math.nextafter(limit, -math.inf) if is_strict else limit, best)


def read_figure(text: str, named: Named) -> tuple[Goal, float]:
    """From a text such as `recall=0.7`. The figure is the loss, or the measure's complement."""
    if not (found := _FIGURE.fullmatch(" ".join(text.split()))):
        raise InputError(f"{text!r:.80} is unclear; write it as 'recall=0.7'")
    (goal, measure, is_merit), value = _goal_in(found, named), float(_number(found["value"]))
    return goal, 1 - value if is_merit and not measure.has_complement else value


def _goal_in(found: re.Match[str], named: Named) -> tuple[Goal, Measure, bool]:
    """With whether higher is better."""
    typed, column = (found["of"] or found["metric"]).strip(), found["between"] or found["within"]
    metric, measure = named(typed)
    scope: Scope = "gap" if found["of"] else "worst" if column else "all"
    is_merit = measure.has_complement or "accuracy" in typed.lower()
    return Goal(metric, scope, column and column.strip()), measure, is_merit and scope != "gap"


def _number(text: str) -> Decimal:
    return Decimal(text.replace(" ", "").removesuffix("%")) / (100 if text.endswith("%") else 1)

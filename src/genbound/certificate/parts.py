"""A certificate's slices and classes, ranked by the evidence that they are bad.

The ranking is a diagnostic. By their upper bounds, the parts with the fewest rows would lead.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import TYPE_CHECKING

from genbound import bounds
from genbound.certificate.goals import Goal
from genbound.certificate.quantity import Quantity
from genbound.certificate.theorems.measures import term_bound, term_observed, term_rows, upper_terms

if TYPE_CHECKING:
    from genbound.certificate.certificate import Certificate


@dataclass(frozen=True)
class Part:
    goal: Goal
    """With the column of a slice, and with none for a class."""
    about: str
    measure: Quantity
    observed: float
    n_rows: int
    bound: float
    delta: float
    is_certified: bool = True
    """False for the slices behind a requirement, which bounds only their worst or their gap."""
    target: float | None = None
    """That for each slice of its column, or else that for the whole."""
    is_clearly_bad: bool = False
    """Whether chance cannot explain that it misses the target or, with none, the whole's bound."""

    @property
    def kind(self) -> str:
        return "class" if self.goal.column is None else "slice"

    @property
    def is_over(self) -> bool:
        return self.target is not None and self.observed > self.target


def ranked_parts(certificate: "Certificate") -> list[Part]:
    """The slices and then the classes, each with the worst first.

    Those that are clearly bad lead, by the least loss that their rows leave plausible. Next come
    those above the target and then those above the whole, each by the evidence for that.
    """
    plan, ranked = certificate.plan, []
    for part in _parts(certificate):
        whole, mean, line = replace(part.goal, scope="all", column=None), math.inf, math.inf
        if part.kind == "slice" or not part.measure.kind.about_one_class:
            own = plan.limit_on(part.goal)
            part = replace(part, target=plan.limit_on(whole) if own is None else own)
            if whole in plan.goals:
                claim = certificate.bounds_on(whole)[0]
                mean, line = claim.observed, claim.bound
        line = line if part.target is None else part.target
        is_bad = _evidence(part, line) > 1
        score = _least(part) if is_bad else _evidence(part, line if part.is_over else mean)
        measure = -[goal.metric for goal in plan.goals].index(whole.metric)
        rank = part.kind == "slice", is_bad, part.is_over, measure, score, part.observed, part.bound
        ranked.append((rank, replace(part, is_clearly_bad=is_bad)))
    return [part for _, part in sorted(ranked, key=itemgetter(0), reverse=True)]


def _parts(certificate: "Certificate") -> Iterator[Part]:
    plan, seen = certificate.plan, set()
    for claim in certificate.claims:
        if claim.kind in ("class", "slice"):
            named = (name for name in plan.by if claim.about.startswith(f"{name} = "))
            column = max(named, key=len, default="") if claim.kind == "slice" else None
            seen.add(goal := replace(claim.goal or plan.goals[0], scope="worst", column=column))
            figures = claim.empirical_risk, claim.n_rows, claim.bound, claim.claim.delta
            yield Part(goal, claim.about, claim.measure, *figures)
    for asked in plan.goals:
        if asked.column is not None and (goal := replace(asked, scope="worst")) not in seen:
            seen.add(goal)
            found, measure, _ = certificate.bounds_on(asked)
            terms = upper_terms(found.evidence)
            for name, term in zip(found.evidence["names"], terms, strict=False):
                bound = term_bound(term, delta := found.delta / len(terms), lower=False)
                figures = term_observed(term), term_rows(term), bound, delta
                yield Part(goal, f"{goal.column} = {name!r}", measure, *figures, False)


def _rate(part: Part, loss: float) -> float:
    low = -part.measure.cap if part.goal.is_difference else part.measure.floor
    return min(max((loss - low) / (part.measure.cap - low), 1e-12), 1 - 1e-12)


def _slack(part: Part) -> float:
    """What the upper bound leaves to chance, in kl. Groups and weights count as they do there."""
    observed, bound = _rate(part, part.observed), _rate(part, part.bound)
    if bound <= observed:  # every row is wrong
        return -math.log(part.delta) / max(part.n_rows, 1)
    return float(bounds.kl_bernoulli(observed, bound))


def _evidence(part: Part, line: float) -> float:
    """That the loss is above a line. Chance explains up to 1."""
    if part.observed <= line:
        return 0.0
    return float(bounds.kl_bernoulli(_rate(part, part.observed), _rate(part, line))) / _slack(part)


def _least(part: Part) -> float:
    return float(bounds.kl_lower(_rate(part, part.observed), _slack(part)))

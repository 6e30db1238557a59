"""The verdict on a target."""

import math
from dataclasses import dataclass
from typing import Literal

from genbound.certificate.claim import Claim, FurtherClaim
from genbound.certificate.goals import Requirement

Verdict = Literal["proved", "refuted", "not shown"]


def verdict_of(claim: Claim, lower: FurtherClaim | None, limit: float) -> Verdict:
    """Only one of "proved" and "refuted" can be false, so a verdict errs with chance δ at most."""
    if claim.bound <= limit:
        return "proved"
    return "refuted" if lower is not None and lower.bound > limit else "not shown"


@dataclass(frozen=True)
class Outcome:
    """Its figures are in the requirement's own terms: a recall for a recall."""

    requirement: str
    verdict: Verdict
    bound: float
    observed: float

    @classmethod
    def of(cls, asked: Requirement, claim: Claim, lower: FurtherClaim | None) -> "Outcome":
        bound = asked.figure(claim.bound)
        if asked.best is not None and not claim.theorem.startswith("risk-control"):
            bound = math.nextafter(bound, -math.inf)
        verdict = verdict_of(claim, lower, asked.limit)
        return cls(asked.text, verdict, bound, asked.figure(claim.observed))

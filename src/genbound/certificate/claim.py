"""One theorem applied to one piece of evidence: the headline or another claim, and its verdict."""

import math
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, Literal

from genbound.certificate.goals import Goal, Requirement
from genbound.certificate.quantity import Quantity
from genbound.certificate.theorems import THEOREMS, Evidence, PredictorKind
from genbound.core.budget import Budget
from genbound.core.errors import InputError

Kind = Literal["lower", "abstention", "class", "slice", "measure", "curve"]
Verdict = Literal["proved", "refuted", "not shown"]


def part_of_delta(delta: float, share: Fraction) -> float:
    """Rounded down."""
    return Budget(delta, (("", share),)).delta_for("")


@dataclass(frozen=True)
class Claim:
    """The figures are computed from the evidence here, and can never be passed in."""

    theorem: str
    evidence: Evidence
    delta: float
    bound: float = field(init=False)
    observed: float = field(init=False)
    n_rows: int = field(init=False)

    def __post_init__(self) -> None:
        theorem = THEOREMS.get(self.theorem)
        if theorem is None:
            raise InputError(
                f"this version of genbound knows no theorem {self.theorem!r}; upgrade genbound"
            )
        try:
            evidence = theorem.record.of(self.evidence)
            bound = float(theorem.formula(**evidence, delta=self.delta))
            observed, n_rows = float(theorem.observed(evidence)), int(theorem.rows(evidence))
        except (TypeError, ValueError, KeyError, ArithmeticError) as error:
            raise InputError(
                f"the evidence does not fit the theorem {self.theorem!r}: {error}"
            ) from error
        vars(self).update(evidence=evidence, bound=bound, observed=observed, n_rows=n_rows)

    @property
    def predictor(self) -> PredictorKind:
        return THEOREMS[self.theorem].predictor


@dataclass(frozen=True)
class FurtherEvidence:
    kind: Kind
    about: str
    """The class or slice, in words."""
    theorem: str
    evidence: Evidence
    share: str | None
    """The share of the budget that it spends. With none, the claim holds only on its own."""
    goal: Goal | None = None
    """What it is about, unless that is the headline's measure."""


@dataclass(frozen=True, kw_only=True)
class FurtherClaim(FurtherEvidence):
    """Every key of `to_dict()` is an attribute."""

    bound: float
    empirical_risk: float
    n_rows: int
    metric: str
    at_least: float | None
    """The certified figure, where higher is better."""
    claim: Claim = field(repr=False, compare=False)
    measure: Quantity = field(repr=False, compare=False)

    @classmethod
    def of(cls, given: FurtherEvidence, delta: float, measure: Quantity) -> "FurtherClaim":
        claim = Claim(given.theorem, given.evidence, delta)
        names = given.kind, given.about, given.theorem, claim.evidence, given.share, given.goal
        is_a_loss = given.kind in ("lower", "abstention") or given.theorem.startswith("gap")
        return cls(
            *names,
            bound=claim.bound,
            empirical_risk=claim.observed,
            n_rows=claim.n_rows,
            metric=measure.name,
            at_least=None if is_a_loss else measure.at_least(claim.bound),
            claim=claim,
            measure=measure,
        )

    @property
    def holds(self) -> str:
        return "on its own" if self.share is None else "together"

    def to_dict(self) -> dict[str, Any]:
        plain = {key: value for key, value in vars(self).items() if key not in ("claim", "measure")}
        own_forms = {"evidence": dict(self.evidence), "goal": self.goal and dict(vars(self.goal))}
        return {**plain, **own_forms, "holds": self.holds}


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

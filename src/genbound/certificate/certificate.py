"""The certificate: with probability at least 1 − δ, this predictor's true error is at most r."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

import msgspec

from genbound import __version__
from genbound.certificate import wording
from genbound.certificate.claim import Claim, FurtherClaim, FurtherEvidence, Outcome, part_of_delta
from genbound.certificate.goals import Goal
from genbound.certificate.plan import AUTO, Plan
from genbound.certificate.quantity import Quantity
from genbound.certificate.records import ConstantGuess, Covering, DataRecord, ModelRecord, Origin
from genbound.certificate.theorems import Evidence, PredictorKind
from genbound.core.budget import Budget
from genbound.core.errors import CheckFailed
from genbound.core.layout import headed
from genbound.core.provenance import Provenance

FORMAT_VERSION = 2

_KEYS = (
    *("format_version", "risk_bound", "delta", "empirical_risk", "n_rows", "predictor", "theorem"),
    *("vacuous", "evidence", "budget", "share", "rows", "model", "data", "constant_guess"),
    *("measure", "at_least", "lower_bound", "claims", "tried", "carried_from", "plan", "origin"),
    *("answered", "trend", "also_assumes", "assumptions", "warnings"),
    *("cutoff", "covering", "requirements", "genbound_version", "checks"),
)


@dataclass(frozen=True, kw_only=True, repr=False)
class Certificate:
    """With probability at least 1 − `delta`, the true error is at most `risk_bound`.

    The probability is over the draw of the rows. Every key of `to_dict()` is an attribute.

    Attributes:
        statement: the claim, as a sentence.
        risk_bound: the most that the error, or the chosen loss, can be on new rows.
        empirical_risk: the error or loss that was observed on the `n_rows` certifying rows.
        vacuous: whether the bound is the worst possible, and so says nothing.
        assumptions: what must be true for the claim to hold.
        claims: the further bounds, such as those on classes and slices.

    Examples:
        >>> certificate = genbound.certify(X[:, 0] > 0.1, y=y > 0)
        >>> certificate.empirical_risk < certificate.risk_bound < 0.1
        True
    """

    theorem: str
    evidence: Evidence
    budget: Budget
    share: str
    """The name of the budget's share that this bound spends."""
    rows: Provenance
    model: ModelRecord
    plan: Plan = field(default_factory=Plan)
    origin: Origin = field(default_factory=Origin)
    data: DataRecord = field(default_factory=DataRecord)
    positive: str | None = None
    threshold: float | None = None
    cutoff: float | None = None
    """The score from which the covered model answers with the positive class."""
    covering: Covering | None = None
    answered: float | None = None
    """Under a threshold, the observed share answered of the rows that the measure concerns."""
    further: tuple[FurtherEvidence, ...] = ()
    tried: int = 1
    """How many models, or models and thresholds, the covered one was picked from."""
    carried_from: "Certificate | None" = None
    """The certificate of the model that this one mostly agrees with."""
    constant_guess: ConstantGuess | None = None
    trend: tuple[float, ...] = ()
    """A diagnostic for rows in time: the observed loss in each quarter of the periods."""
    also_assumes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    genbound_version: str | None = field(default=__version__, compare=False)
    """That which issued it, if it was recorded."""
    claims: tuple[FurtherClaim, ...] = field(init=False, compare=False)
    headline: Claim = field(init=False, compare=False)
    """The theorem on this evidence, at its share of δ."""

    format_version = FORMAT_VERSION

    def __post_init__(self) -> None:
        claim = Claim(self.theorem, self.evidence, self.budget.delta_for(self.share))
        if claim.n_rows > self.rows.certifying:
            raise CheckFailed(
                f"the evidence counts {claim.n_rows:,} rows, "
                f"but only {self.rows.certifying:,} were set aside to certify"
            )
        vars(self).update(headline=claim, evidence=claim.evidence)
        vars(self).update(claims=tuple(self._further_claims()))
        self._check_coherence()

    def _further_claims(self) -> Iterator[FurtherClaim]:
        plan = self.plan
        spent = [self.share, *(given.share for given in self.further if given.share is not None)]
        if len(set(spent)) < len(spent):
            raise CheckFailed("two claims that should hold together spend one share of delta")
        if self.tried < 1 or self.tried * sum(share for _, share in self.budget.shares) > 1:
            raise CheckFailed(f"the shares of delta do not pay for {self.tried:,} tries")
        for given in self.further:
            if given.goal not in (None, *plan.goals, *map(Goal, plan.aside)):
                raise CheckFailed("a claim names another measure than those that were planned")
            own = plan if given.goal is None else plan.for_goal(given.goal)
            if given.kind == "curve":
                own = Plan(metric="average-precision", sampling=plan.sampling)
            if given.share is not None:
                delta = self.budget.delta_for(given.share)
            else:  # any one lower bound can refute the whole gate, so they divide their δ
                parts = max(1, len(dict(plan.limits))) if given.kind == "lower" else 1
                delta = part_of_delta(self.delta, Fraction(1, self.tried * parts))
            measure = own.quantity(self.positive, self.threshold, self.cutoff)
            yield FurtherClaim.of(given, delta, measure)

    def bounds_on(self, goal: Goal) -> tuple[Claim, Quantity, FurtherClaim | None]:
        """The claim on one of the plan's goals, what it bounds, and any lower bound."""
        own = None if goal == self.plan.goals[0] else goal
        found = {claim.kind: claim for claim in self.claims if claim.goal == own}
        if own is None:
            return self.headline, self.measure, found.get("lower")
        if "measure" not in found or found["measure"].share is None:
            raise CheckFailed(f"the certificate has no claim on {goal.name}, which was planned")
        return found["measure"].claim, found["measure"].measure, found.get("lower")

    @property
    def requirements(self) -> tuple[Outcome, ...]:
        """The verdict on each of the plan's."""
        each = ((asked, *self.bounds_on(asked.goal)) for asked in self.plan.requirements)
        return tuple(Outcome.of(asked, claim, lower) for asked, claim, _, lower in each)

    def _check_coherence(self) -> None:
        if self.threshold not in (self.plan.thresholds or [None]):
            raise CheckFailed("the certificate names another measure than the one that was planned")
        is_free = self.plan.cutoff == AUTO and self.cutoff is not None
        if not (is_free or self.cutoff == self.plan.cutoff):
            raise CheckFailed("the certificate names another cut-off than the one that was planned")
        if (self.covering is None) != (self.plan.coverage is None):
            raise CheckFailed("the certificate names other intervals or sets than were planned")
        for upper, measure, lower in map(self.bounds_on, self.plan.goals):
            observed = upper.observed + 1e-9 * (measure.cap - measure.floor)
            # Under groups, the terms of the two may have drawn different rows.
            if lower and lower.empirical_risk > observed and "terms" not in lower.evidence:
                raise CheckFailed("the lower bound has other evidence than the upper one")
        if "histogram" in self.theorem and self.evidence["loss_cap"] != self.measure.cap:
            raise CheckFailed("the evidence has another range than the loss that is named")
        if (sampling := self.evidence.get("sampling_delta")) is not None:
            others = dict(self.budget.shares).keys() - {self.share}
            if sampling not in map(self.budget.delta_for, others):
                raise CheckFailed("the Monte Carlo spends a delta that is no share of the budget")
        if self.theorem.startswith("transfer"):
            original = self.carried_from
            if (
                original is None
                or original.delta != self.evidence["surrogate_delta"]
                or original.risk_bound > self.evidence["surrogate_bound"] * (1 + 1e-9)
            ):
                raise CheckFailed("the bound that is carried over is not the original's")

    @property
    def risk_bound(self) -> float:
        return self.headline.bound

    @property
    def delta(self) -> float:
        return self.budget.delta

    @property
    def empirical_risk(self) -> float:
        return self.headline.observed

    @property
    def n_rows(self) -> int:
        """The draws that gave the bound: rows, or else groups, cases, runs or periods."""
        return self.headline.n_rows

    @property
    def predictor(self) -> PredictorKind:
        return self.headline.predictor

    @property
    def measure(self) -> Quantity:
        return self.plan.quantity(self.positive, self.threshold, self.cutoff)

    @property
    def lower_bound(self) -> float | None:
        """A lower bound on the same loss. It holds on its own, not together with the rest."""
        lower = self.bounds_on(self.plan.goals[0])[2]
        return None if lower is None else lower.bound

    @property
    def at_least(self) -> float | None:
        """The certified figure where higher is better, such as a recall or an AUC."""
        return self.measure.at_least(self.risk_bound)

    @property
    def vacuous(self) -> bool:
        return self.measure.is_vacuous(self.risk_bound)

    @property
    def assumptions(self) -> tuple[str, ...]:
        return wording.assumptions(self)

    @property
    def checks(self) -> tuple[str, ...]:
        """What the rows were searched for, of all that a run can leave out."""
        origin = self.origin
        ran = {
            "dependent rows": self.plan.sampling.basis in ("checked", "found"),
            "repeated ids": origin.kind == "outside" and origin.columns.id,
            "rows of the training table": origin.train,
            "rows that the model shows it has seen": origin.models,
            "rows that were not drawn": origin.lock,
        }
        return tuple(name for name, has_run in ran.items() if has_run and self.genbound_version)

    @property
    def statement(self) -> str:
        """The claim in one sentence."""
        return wording.statement(self)

    def details(self) -> list[tuple[str, str]]:
        """What a reader needs beside the statement, as headings and plain words."""
        return wording.details(self)

    def to_dict(self) -> dict[str, Any]:
        own_forms = {
            "evidence": dict(self.evidence),
            "budget": self.budget.named_shares(),
            "rows": self.rows.to_dict(),
            "claims": [claim.to_dict() for claim in self.claims],
            "carried_from": self.carried_from and self.carried_from.to_dict(),
        }
        fields = msgspec.to_builtins({key: getattr(self, key) for key in _KEYS} | own_forms)
        return json.loads(json.dumps(fields))

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2, allow_nan=False)

    def __str__(self) -> str:
        return headed(self.statement, self.details())

    def _repr_html_(self) -> str:
        return wording.as_card(self, self.details())

    def __repr__(self) -> str:
        return f"<Certificate: {self.statement}>"

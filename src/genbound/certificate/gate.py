"""The release gate: is the bound within the target, and if not, what would it take?"""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from genbound import bounds
from genbound.certificate.certificate import Certificate
from genbound.certificate.claim import Claim, Verdict, verdict_of
from genbound.certificate.goals import Goal, Requirement
from genbound.certificate.what_if import grown
from genbound.certificate.wording import amount, answered, as_target, legible, unbounded_slices
from genbound.core.errors import CheckFailed, InputError
from genbound.tables.wording import listed_texts

_GROWTH = 1.05
_SETTLED, _MOST_GROWTH = 50, 1e6


@dataclass(frozen=True)
class Gate:
    max_error: float | None
    verdict: Verdict
    more_rows: int | None
    """A forecast, if the loss stays as observed. None where no number of rows is likely to do."""
    message: str
    requirement: str | None = None
    parts: "tuple[Gate, ...]" = ()
    """Where the plan has requirements: the gate of each, and of any `max_error`."""
    advice: str = ""
    """The end of the message: what the author can do next."""

    @property
    def finding(self) -> str:
        """The message without its verdict and its advice."""
        return legible(self.message.partition(": ")[2].removesuffix(f"; {self.advice}"))

    @property
    def passed(self) -> bool:
        return self.verdict == "proved"

    def to_dict(self) -> dict[str, Any]:
        fields = {**vars(self), "passed": self.passed}
        del fields["advice"]
        if fields.pop("parts"):
            fields["requirements"] = [part.to_dict() for part in self.parts]
        return {key: value for key, value in fields.items() if value or key != "requirement"}


class GateFailed(CheckFailed):
    """The bound is not within the target. The certificate holds all the same."""

    def __init__(self, gate: Gate, certificate: Certificate) -> None:
        super().__init__(gate, certificate)
        self.gate, self.certificate = gate, certificate

    def __str__(self) -> str:
        messages = "\n".join(gate.message for gate in (self.gate, *self.gate.parts))
        return f"{messages}\n\n{self.certificate}"


def _judge_headline(certificate: Certificate, max_error: float) -> Gate:
    """The headline against a target."""
    measure = certificate.measure
    limit = as_target(measure, max_error)
    bound = amount(measure, measure.shown_up(certificate.risk_bound))
    least = measure.shown_down(certificate.lower_bound or 0.0)
    on = f" on {measure.loss}" * bool(measure.merit)
    findings = {
        "proved": f"the bound{on}, {bound}, is within {limit}",
        "refuted": f"the lower bound{on}, {least}, is above {limit}",
        "not shown": f"the bound{on}, {bound}, is above {limit}",
    }
    return _judged(certificate, certificate.plan.goals[0], max_error, findings)


def _judge_requirement(certificate: Certificate, asked: Requirement) -> Gate:
    claim, measure, lower = certificate.bounds_on(asked.goal)
    sides = [("at most", measure.shown_up), ("at least", measure.shown_down)]
    (side, shown), (other, other_shown) = sides if asked.best is None else sides[::-1]
    what = {"all": "it", "worst": "the worst", "gap": "the gap"}[asked.goal.scope]
    if asked.goal.is_difference:
        what = f"the {'worst ' * (asked.goal.scope == 'worst')}difference from the baseline"
    found = f"{side} {amount(measure, shown(asked.figure(claim.bound)))}"
    found += f" (observed: {amount(measure, measure.shown(asked.figure(claim.observed)))})"
    least = other_shown(asked.figure(0.0 if lower is None else lower.bound))
    findings = {
        "proved": f"{asked.text}, as {what} is {found}",
        "refuted": f"{asked.text}, as {what} is {other} {least}",
        "not shown": f"{asked.text}, as {what} is only proved to be {found}",
    }
    lacking = unbounded_slices(claim.evidence)
    if lacking and verdict_of(claim, lower, asked.limit) == "not shown":
        cause = f"no certifying row counts for {listed_texts(lacking)}"
        return Gate(None, "not shown", None, f"not shown: {asked.text}, as {cause}", asked.text)
    gate = _judged(certificate, asked.goal, asked.limit, findings)
    return replace(gate, max_error=None, requirement=asked.text)


def _judged(certificate: Certificate, goal: Goal, limit: float, findings: dict[str, str]) -> Gate:
    claim, measure, lower = certificate.bounds_on(goal)
    found = findings[verdict := verdict_of(claim, lower, limit)]
    if verdict == "proved":
        share = answered(certificate) and f", on the rows that it answers: {answered(certificate)}"
        return Gate(limit, verdict, None, f"passed: {found}{share}")
    carried = 0.0 if certificate.carried_from is None else certificate.carried_from.risk_bound
    factor = None if verdict == "refuted" else _growth_needed(claim, limit, carried)
    more = max(1, rows_at(certificate, factor) - certificate.rows.certifying) if factor else None
    if verdict == "refuted":
        advice = "more rows will not help, so improve the model"
    elif more is None:
        advice = "more rows are unlikely to help"
        advice += ", as the observed value is too high" * (not certificate.plan.require)
    elif certificate.plan.anytime:
        advice = f"keep labelling, as about {more:,} more rows would probably do"
    else:
        groups = f" in new {certificate.plan.sampling.unit}s" * (measure.group is not None)
        advice = (
            f"about {more:,} more rows would probably do, but δ does not cover a second look at "
            f"these: certify on {certificate.rows.certifying + more:,} fresh rows{groups} alone, "
            "which spends a δ of its own"
        )
        if certificate.origin.kind == "outside" and certificate.plan.can_be_anytime:
            advice += " (to add rows as you go, use --anytime from the first look)"
    return Gate(limit, verdict, more, f"{verdict}: {found}; {advice}", advice=advice)


def gate_of(certificate: Certificate) -> Gate | None:
    """The verdict on all that the plan asks, which is proved only if each part is."""
    plan = certificate.plan
    parts = [_judge_headline(certificate, plan.max_error)] if plan.max_error is not None else []
    if not plan.require:
        return next(iter(parts), None)
    parts += [_judge_requirement(certificate, asked) for asked in plan.requirements]
    if not (failed := [part for part in parts if not part.passed]):
        every = "the requirement is" if len(parts) == 1 else f"all {len(parts)} requirements are"
        return Gate(plan.max_error, "proved", None, f"passed: {every} proved", None, tuple(parts))
    verdict: Verdict = "refuted" if any(p.verdict == "refuted" for p in failed) else "not shown"
    forecasts = [part.more_rows or 0 for part in failed]
    names = ", ".join(part.requirement or "--max-error" for part in failed)
    message = f"{verdict}: {len(parts) - len(failed)} of {len(parts)} proved, and not {names}"
    more = max(forecasts) if all(forecasts) else None
    return Gate(plan.max_error, verdict, more, message, None, tuple(parts))


def passed_gate(certificate: Certificate) -> Certificate:
    """Raises `GateFailed` if the plan has a target that the bound is not within."""
    if (gate := gate_of(certificate)) is not None and not gate.passed:
        raise GateFailed(gate, certificate)
    return certificate


def rows_at(certificate: Certificate, factor: float) -> int:
    """The rows that give `factor` times the draws."""
    rows = certificate.rows.certifying
    periods = factor * certificate.n_rows * (certificate.plan.sampling.unit == "period")
    return math.ceil(max(factor * rows, periods**2) - 1e-6)  # n rows make √n


def _growth_needed(claim: Claim, target: float, carried: float) -> float | None:
    """The factor on every count at which the bound is two thirds of the way to the target.

    The last third leaves room for bad luck, as a power of about 80% does.
    """
    if (limit := claim.observed + carried) >= target:
        return None
    if claim.theorem in ("holdout", "holdout-randomized"):
        with suppress(InputError):  # more rows than can be planned for
            return float(bounds.plan_rows(limit, target, claim.delta) / claim.n_rows)
        return None
    aim, factor = limit + (target - limit) * 2 / 3, 1.0
    before = math.inf
    while factor < _MOST_GROWTH:
        if (bound := grown(claim, factor).bound) <= aim:
            return factor
        if factor > _SETTLED and before - bound < (bound - aim) / 4:  # what is left does not shrink
            return None
        factor *= max(_GROWTH, min(4.0, (bound - limit) / (aim - limit)))
        before = bound
    return None

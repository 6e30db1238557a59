"""The release gate: is the bound within the target, and if not, what would it take?"""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from genbound import bounds
from genbound.certificate.certificate import Certificate
from genbound.certificate.what_if import grown
from genbound.certificate.wording import answered
from genbound.core.errors import CheckFailed, InputError

Verdict = Literal["proved", "refuted", "not shown"]
_GROWTH = 1.05
_MOST_GROWTH = 1e6


@dataclass(frozen=True)
class Gate:
    max_error: float
    verdict: Verdict
    more_rows: int | None
    """A forecast, if the loss stays as observed. None where no number of rows is likely to do."""
    message: str

    @property
    def passed(self) -> bool:
        return self.verdict == "proved"

    def to_dict(self) -> dict[str, Any]:
        return {**vars(self), "passed": self.passed}


class GateFailed(CheckFailed):
    """The bound is not within the target. The certificate holds all the same."""

    def __init__(self, gate: Gate, certificate: Certificate) -> None:
        super().__init__(gate, certificate)
        self.gate, self.certificate = gate, certificate

    def __str__(self) -> str:
        return f"{self.gate.message}\n\n{self.certificate}"


def verdict_on(certificate: Certificate, max_error: float) -> Verdict:
    """Only one of "proved" and "refuted" can be false, so a verdict errs with chance δ at most."""
    if certificate.risk_bound <= max_error:
        return "proved"
    lower = certificate.lower_bound
    return "refuted" if lower is not None and lower > max_error else "not shown"


def judge(certificate: Certificate, max_error: float) -> Gate:
    measure, verdict = certificate.measure, verdict_on(certificate, max_error)
    limit = measure.shown_target(max_error)
    bound = measure.shown_up(certificate.risk_bound)
    if verdict == "proved":
        share = answered(certificate) and f", on the rows that it answers: {answered(certificate)}"
        message = f"passed: the bound, {bound}, is within {limit}{share}"
        return Gate(max_error, verdict, None, message)
    if verdict == "refuted":
        least = measure.shown_down(certificate.lower_bound or 0.0)
        message = f"refuted: the lower bound, {least}, is above {limit}, so more rows will not help"
        return Gate(max_error, verdict, None, message)
    more, message = _more_rows(certificate, max_error), f"not shown: the bound, {bound}, is above"
    if more is None:
        advice = "more rows are unlikely to help, as the observed value is too high"
    elif certificate.plan.anytime:
        advice = f"keep labelling, as about {more:,} more rows would probably do"
    else:
        groups = f" in new {certificate.plan.sampling.unit}s" * (measure.group is not None)
        advice = (
            f"about {more:,} more rows would probably do, but δ does not cover a second look at "
            f"these: certify on {certificate.rows.certifying + more:,} fresh rows{groups} alone, "
            "which spends a δ of its own"
        )
        if certificate.origin.kind == "outside" and certificate.plan.sampling.can_grow:
            advice += " (to add rows as you go, use --anytime from the first look)"
    return Gate(max_error, verdict, more, f"{message} {limit}; {advice}")


def passed_gate(certificate: Certificate) -> Certificate:
    """Raises `GateFailed` if the plan has a target that the bound is not within."""
    target = certificate.plan.max_error
    if target is not None and not (gate := judge(certificate, target)).passed:
        raise GateFailed(gate, certificate)
    return certificate


def _more_rows(certificate: Certificate, target: float) -> int | None:
    if certificate.empirical_risk >= target or not (factor := _growth_needed(certificate, target)):
        return None
    rows = certificate.rows.certifying
    periods = factor * certificate.n_rows * (certificate.plan.sampling.unit == "period")
    return max(1, math.ceil(max(factor * rows, periods**2) - rows - 1e-6))  # n rows make √n


def _growth_needed(certificate: Certificate, target: float) -> float | None:
    """The factor on every count at which the bound is two thirds of the way to the target.

    The last third leaves room for bad luck, as a power of about 80% does.
    """
    claim, limit = certificate.headline, certificate.empirical_risk
    if claim.theorem in ("holdout", "holdout-randomized"):
        with suppress(InputError):  # more rows than can be planned for
            return float(bounds.plan_rows(limit, target, claim.delta) / claim.n_rows)
        return None
    if certificate.carried_from is not None:
        limit += certificate.carried_from.risk_bound
    aim, factor = limit + (target - limit) * 2 / 3, 1.0
    while limit < target and factor < _MOST_GROWTH:
        if (bound := grown(claim, factor).bound) <= aim:
            return factor
        factor *= max(_GROWTH, min(4.0, (bound - limit) / (aim - limit)))
    return None

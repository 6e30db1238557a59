"""The one place where evidence becomes a certificate."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

from genbound.certificate.certificate import Certificate
from genbound.certificate.claim import Claim
from genbound.certificate.plan import Plan
from genbound.certificate.theorems import Evidence
from genbound.core.budget import Budget


class Offer(NamedTuple):
    """Evidence for a theorem, and the name of the share of δ that was set aside for it."""

    theorem: str
    evidence: Evidence
    share: str


def least(offers: Iterable[Offer], budget: Budget) -> Offer:
    """The offer with the lowest bound. Each has its own share, so any may be picked."""
    offered = list(offers)
    if len(offered) == 1:
        return offered[0]
    return min(offered, key=lambda o: Claim(o.theorem, o.evidence, budget.delta_for(o.share)).bound)


def issue(offer: Offer, budget: Budget, *, plan: Plan | None = None, **about: Any) -> Certificate:
    """`about` has the other fields of `Certificate`: at least the `rows` and the `model`."""
    plan = replace(plan or Plan(), delta=budget.delta)
    return Certificate(**offer._asdict(), budget=budget, plan=plan, **about)

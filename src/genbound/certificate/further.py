"""Claims beside the headline: for classes and slices, and from below."""

from dataclasses import dataclass
from typing import Any, Literal

from genbound.certificate.claim import Claim
from genbound.certificate.theorems import Evidence

Kind = Literal["lower", "abstention", "class", "slice"]


@dataclass(frozen=True)
class FurtherEvidence:
    kind: Kind
    about: str
    """The class or slice, in words."""
    theorem: str
    evidence: Evidence
    share: str | None
    """The share of the budget that it spends. With none, the claim holds only on its own."""


@dataclass(frozen=True)
class FurtherClaim(FurtherEvidence):
    """Every key of `to_dict()` is an attribute."""

    bound: float
    empirical_risk: float
    n_rows: int

    @classmethod
    def of(cls, given: FurtherEvidence, delta: float) -> "FurtherClaim":
        claim = Claim(given.theorem, given.evidence, delta)
        names = (given.kind, given.about, given.theorem, claim.evidence, given.share)
        return cls(*names, claim.bound, claim.observed, claim.n_rows)

    @property
    def holds(self) -> str:
        return "on its own" if self.share is None else "together"

    def to_dict(self) -> dict[str, Any]:
        return {**vars(self), "evidence": dict(self.evidence), "holds": self.holds}

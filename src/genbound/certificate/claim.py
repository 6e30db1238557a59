"""One theorem applied to one piece of evidence: the headline, or a claim beside it."""

from dataclasses import dataclass, field
from typing import Any, Literal

from genbound.certificate.theorems import THEOREMS, Evidence, PredictorKind
from genbound.core.errors import InputError

Kind = Literal["lower", "abstention", "class", "slice"]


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
            computed = {
                "evidence": evidence,
                "bound": float(theorem.formula(**evidence, delta=self.delta)),
                "observed": float(theorem.observed(evidence)),
                "n_rows": int(theorem.rows(evidence)),
            }
        except (TypeError, ValueError, KeyError, ArithmeticError) as error:
            raise InputError(
                f"the evidence does not fit the theorem {self.theorem!r}: {error}"
            ) from error
        for name, value in computed.items():
            object.__setattr__(self, name, value)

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

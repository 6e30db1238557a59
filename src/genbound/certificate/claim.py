"""One theorem applied to one piece of evidence."""

from dataclasses import dataclass, field

from genbound.certificate.theorems import THEOREMS, Evidence, PredictorKind
from genbound.core.errors import InputError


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

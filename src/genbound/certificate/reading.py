"""Reading a saved certificate. Its figures are recomputed, never trusted."""

import json
import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Annotated, Any

import msgspec

from genbound.certificate.certificate import FORMAT_VERSION, Certificate
from genbound.certificate.claim import FurtherEvidence
from genbound.certificate.issue import Offer, issue
from genbound.certificate.migration import from_version_1
from genbound.certificate.plan import Plan
from genbound.certificate.quantity import Quantity
from genbound.certificate.records import ConstantGuess, Covering, DataRecord, ModelRecord, Origin
from genbound.core.budget import Budget
from genbound.core.errors import CheckFailed, InputError, refusing
from genbound.core.provenance import Provenance
from genbound.core.saved import State, damaged, value_field

_DERIVED = (
    *("risk_bound", "empirical_risk", "n_rows", "predictor", "vacuous"),
    *("lower_bound", "at_least"),
)
_LATER_KEYS = ("metric", "at_least")  # which the claims of format version 1 lack
# Another machine's maths library may differ in the last digits.
_TOLERANCE = 1e-9


@dataclass(frozen=True)
class _Saved:
    theorem: str
    evidence: dict[str, Any]
    delta: float
    budget: dict[str, Annotated[str, msgspec.Meta(pattern=r"^\d{1,200}(/[1-9]\d{0,200})?$")]]
    share: str
    rows: Provenance
    model: ModelRecord
    plan: Plan
    origin: Origin
    data: DataRecord
    measure: Quantity
    claims: tuple[FurtherEvidence, ...]
    tried: int
    trend: tuple[Annotated[float, msgspec.Meta(ge=-1e300, le=1e300)], ...]
    also_assumes: tuple[str, ...]
    warnings: tuple[str, ...]
    answered: Annotated[float, msgspec.Meta(ge=0, le=1)] | None = None
    carried_from: dict[str, Any] | None = None
    constant_guess: ConstantGuess | None = None
    covering: Covering | None = None
    genbound_version: str | None = None


def read_certificate(content: bytes) -> Certificate:
    """Raises `CheckFailed` where a saved figure does not follow from the saved evidence."""
    remedy = "restore the original file"
    with refusing("the certificate is not valid JSON", remedy, ValueError, RecursionError):
        saved = json.loads(content)
    damage = msgspec.ValidationError, OverflowError, RecursionError
    with refusing("the certificate is damaged", remedy, *damage):
        return _checked(saved)


def _checked(saved: State) -> Certificate:
    version = value_field(saved, "format_version", int)
    if version < 1:
        raise damaged("format_version", "names no version")
    if version > FORMAT_VERSION:
        raise InputError(
            f"the certificate has format version {version}, and this genbound reads version "
            f"{FORMAT_VERSION}; upgrade genbound"
        )
    typed = msgspec.convert(from_version_1(saved) if version == 1 else saved, _Saved)
    certificate = _reissued(typed)
    if certificate.measure != typed.measure:
        raise CheckFailed("the certificate names another measure than the one that was counted")
    wrong = differences(saved, {name: getattr(certificate, name) for name in _DERIVED})
    wrong += differences(saved["rows"], {"kind": certificate.rows.kind})
    for given, claim in zip(saved["claims"], certificate.claims, strict=True):
        found = {k: v for k, v in claim.to_dict().items() if version > 1 or k not in _LATER_KEYS}
        wrong += [f"for {claim.about}, {text}" for text in differences(given, found)]
    if version > 1:
        verdicts = msgspec.to_builtins(list(certificate.requirements))
        wrong += differences(saved, {"requirements": verdicts, "cutoff": certificate.cutoff})
    if wrong:
        raise CheckFailed("a figure does not follow from the evidence: " + "; ".join(wrong))
    return certificate


def _reissued(saved: _Saved) -> Certificate:
    fields = {name: getattr(saved, name) for name in _Saved.__annotations__}
    offer = Offer(*(fields.pop(name) for name in Offer._fields))
    shares = tuple((name, Fraction(text)) for name, text in fields.pop("budget").items())
    budget, measure = Budget(fields.pop("delta"), shares), fields.pop("measure")
    fields |= {"positive": measure.label, "threshold": measure.threshold, "cutoff": measure.cutoff}
    if saved.carried_from is not None:
        fields["carried_from"] = _checked(saved.carried_from)
    return issue(offer, budget, further=fields.pop("claims"), **fields)


def differences(saved: Any, recomputed: dict[str, Any]) -> list[str]:
    """One phrase for each recomputed value that the saved one does not match."""
    return [
        f"{name} is given as {saved.get(name)!r:.80} but comes out as {value!r:.80}"
        for name, value in recomputed.items()
        if not _agree(saved.get(name), value)
    ]


def _agree(saved: Any, recomputed: Any) -> bool:
    if isinstance(recomputed, float) and isinstance(saved, float):
        return math.isclose(saved, recomputed, rel_tol=_TOLERANCE)
    if isinstance(recomputed, list) and isinstance(saved, list):
        return len(saved) == len(recomputed) and all(map(_agree, saved, recomputed))
    if isinstance(recomputed, dict) and isinstance(saved, dict):
        return saved.keys() == recomputed.keys() and not differences(saved, recomputed)
    return bool(saved == recomputed)

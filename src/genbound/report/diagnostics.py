"""What a report shows beyond the certificate, and its saved form. It holds no row of the data."""

import hashlib
import json
import math
from dataclasses import dataclass, field, replace
from typing import Annotated, Any

import msgspec
import numpy as np

from genbound.certificate.certificate import Certificate
from genbound.certificate.claim import Claim
from genbound.certificate.reading import differences
from genbound.certificate.rung import Rung
from genbound.core.arrays import Array
from genbound.core.errors import CheckFailed, InputError, refusing
from genbound.core.saved import damaged, value_field

FORMAT_VERSION = 1
SPLIT_PARTS = ("fixing", "training", "held_out")
# A fixed grid, so that no row's own margin is saved.
_MARGINS = tuple(step / 100 for step in range(-100, 101))

_Count = Annotated[int, msgspec.Meta(ge=0, le=10**15)]
_Size = Annotated[int, msgspec.Meta(ge=1, le=10**15)]


@dataclass(frozen=True)
class Curve:
    """A share of some rows, as it changes with `x`."""

    held_out: bool
    n_rows: _Size
    x: tuple[float, ...]
    y: tuple[Annotated[float, msgspec.Meta(ge=0, le=1)], ...]

    @classmethod
    def of_margins(cls, margins: Array, *, held_out: bool) -> "Curve":
        shares = np.searchsorted(np.sort(margins), _MARGINS, side="right") / len(margins)
        return cls(held_out, len(margins), _MARGINS, tuple(shares.tolist()))

    def rises_from(self, least: float) -> bool:
        is_rising = list(self.x) == sorted({at for at in self.x if least <= at < math.inf})
        return is_rising and len(self.x) == len(self.y) > 1


@dataclass(frozen=True)
class ClassErrors:
    label: str
    errors: _Count
    n_rows: _Size


@dataclass(frozen=True)
class Diagnostics:
    """Measured once the model and its certificate were settled, so it spends no δ."""

    margins: tuple[Curve, ...] = ()
    """The share of rows with a margin of at most x."""
    learning: tuple[Curve, ...] = ()
    """The error after x rounds."""
    classes: tuple[ClassErrors, ...] = ()
    """On the held-out rows."""
    ladder: tuple[Rung, ...] = ()
    split: dict[str, _Count] = field(default_factory=dict)
    """The ladder's rows, which have one part more than a certificate's."""

    def to_json(self, certificate_file: bytes) -> bytes:
        head = {"format_version": FORMAT_VERSION, "certificate_sha256": _digest(certificate_file)}
        saved = head | vars(self) | {"ladder": list(map(_SavedRung.of, self.ladder))}
        return f"{json.dumps(saved, default=vars, allow_nan=False)}\n".encode()


def read_diagnostics(
    content: bytes, certificate: Certificate, certificate_file: bytes
) -> Diagnostics:
    """Raises `CheckFailed` unless they were saved with this certificate, as it now stands."""
    damage = ValueError, RecursionError, msgspec.ValidationError
    with refusing("it is damaged", "restore the original file", *damage):
        saved = json.loads(content)
        if (version := value_field(saved, "format_version", int)) != FORMAT_VERSION:
            raise InputError(
                f"it has format version {version}, and this genbound reads version "
                f"{FORMAT_VERSION}; upgrade genbound"
            )
        if value_field(saved, "certificate_sha256", str) != _digest(certificate_file):
            raise CheckFailed("the certificate was edited or replaced after the folder was written")
        found = msgspec.convert(saved | {"ladder": ()}, Diagnostics)
        rungs = msgspec.convert(saved.get("ladder"), list[_SavedRung])
    curves = [*((curve, -1) for curve in found.margins), *((curve, 1) for curve in found.learning)]
    if not all(curve.rises_from(least) for curve, least in curves):
        raise damaged("x", "is no rising list of numbers, one for each share")
    if any(one.errors > one.n_rows for one in found.classes):
        raise damaged("errors", "is out of range")
    if found.split and not (found.split.keys() == {*SPLIT_PARTS} and found.split["held_out"]):
        raise damaged("split", "does not count the rows of each part")
    return replace(found, ladder=tuple(rung.checked(certificate) for rung in rungs))


def _digest(certificate_file: bytes) -> str:
    """Of the content, so that other line endings or indents do no harm."""
    content = json.dumps(json.loads(certificate_file), sort_keys=True)
    return hashlib.sha256(content.encode()).hexdigest()


@dataclass(frozen=True)
class _SavedRung:
    theorem: str
    evidence: dict[str, Any]
    delta: float
    risk_bound: float
    held_out: bool
    constant_guess_error: float

    @classmethod
    def of(cls, rung: Rung) -> "_SavedRung":
        claim, rest = rung.claim, (rung.held_out, rung.constant_guess_error)
        return cls(claim.theorem, dict(claim.evidence), claim.delta, claim.bound, *rest)

    def checked(self, certificate: Certificate) -> Rung:
        name, claim = f"the rung {self.theorem}", Claim(self.theorem, self.evidence, self.delta)
        if wrong := differences(vars(self), {"risk_bound": claim.bound}):
            raise CheckFailed(f"{name} does not follow from its evidence: {wrong[0]}")
        if self.delta > certificate.delta:
            raise CheckFailed(f"{name} spends more than the certificate's delta")
        return Rung(claim, self.held_out, self.constant_guess_error)

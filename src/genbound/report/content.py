"""The result that a report is about, and what several of its sections say of it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from genbound.certificate import wording
from genbound.certificate.certificate import Certificate
from genbound.certificate.gate import gate_of
from genbound.certificate.parts import Part, ranked_parts
from genbound.core.errors import InputError
from genbound.core.rounding import confidence, percent
from genbound.report.blocks import Facts, shortened
from genbound.report.diagnostics import Diagnostics
from genbound.sampling.designs import Independent
from genbound.tables.wording import counted

_GATE_TITLES = {"proved": "Target met", "not shown": "Target not shown", "refuted": "Target missed"}
_TONES = {True: "good", False: "bad"}


@dataclass(frozen=True)
class Content:
    certificate: Certificate
    diagnostics: Diagnostics
    folder: str | None = None
    """The name of the folder that holds the result."""
    fingerprint: str | None = None
    """The SHA-256 of the certificate's file."""
    lacks_diagnostics_file: bool = False
    """Then nothing shows whether the certificate's words were edited."""

    @classmethod
    def of(cls, result: Any) -> "Content":
        """From a certificate, or from anything that carries one."""
        if hasattr(result, "_report"):  # a verified folder
            return result._report()
        certificate = getattr(result, "certificate_", getattr(result, "certificate", result))
        if not isinstance(certificate, Certificate):
            raise InputError(
                "give a certificate, a fitted certified model, a ladder, or for a folder "
                "genbound.verify(folder)"
            )
        found = getattr(result, "_diagnostics", getattr(result, "diagnostics", None))
        return cls(certificate, found if isinstance(found, Diagnostics) else Diagnostics())

    @cached_property
    def parts(self) -> list[Part]:
        return ranked_parts(self.certificate)

    @property
    def beats_guess(self) -> bool | None:
        guess = (self.certificate.carried_from or self.certificate).constant_guess
        return None if guess is None else self.certificate.risk_bound < guess.error

    @property
    def tags(self) -> list[tuple[str, str]]:
        """Each with its tone: good, bad or care."""
        certificate = self.certificate
        tags = [("bad", "Vacuous bound")] if certificate.vacuous else []
        if certificate.plan.limits:
            title, _, mood = self.verdicts[0]
            tags.append((mood, title))
        for kind, plural in (("slice", "slices"), ("class", "classes")):
            bad = {part.about for part in self.parts if part.kind == kind and part.is_clearly_bad}
            if bad:
                tags.append(("bad", f"{len(bad):,} bad {plural if len(bad) > 1 else kind}"))
        if certificate.predictor == "randomized":
            tags.append(("care", "Randomized model"))
        if not certificate.vacuous and self.beats_guess is False:
            tags.append(("care", "Not shown to beat a constant guess"))
        if certificate.measure.baseline is not None and certificate.risk_bound >= 0:
            tags.append(("care", "Not shown to beat the baseline"))
        if count := len(certificate.warnings):
            tags.append(("care", counted(count, "warning")))
        return tags + [("care", "Not checked for edits")] * self.lacks_diagnostics_file

    @property
    def subject(self) -> list[tuple[str, str]]:
        """What is predicted, and for whom."""
        certificate, measure = self.certificate, self.certificate.measure
        what, sampling = "a target that has no recorded name", certificate.plan.sampling
        if (target := (certificate.carried_from or certificate).origin.columns.target) is not None:
            what = f"the column {target!r}"
        elif certificate.origin.kind == "images":
            what = "the class of an image"
        elif measure.name == "bits-per-token":
            what = "the next token"
        if measure.label is not None:
            what += f", with {measure.label!r} as the positive class"
        whom = sampling.new_rows.removeprefix("on ").rstrip(",")
        whom += " from the same population" * (type(sampling) is Independent and not sampling.texts)
        return [("Predicts", what), ("For", whom), *wording.covering_line(certificate)]

    @cached_property
    def verdicts(self) -> Facts:
        """The target, each requirement, the worst slice and class: a title, why, and a tone."""
        certificate, found = (
            self.certificate,
            Facts([("No target", "nothing passes or fails", "plain")]),
        )
        if (gate := gate_of(certificate)) is not None:  # judged afresh, never read
            title, why, mood = _GATE_TITLES[gate.verdict], gate.finding, _TONES[gate.passed]
            if gate.parts:
                n_proved = sum(part.passed for part in gate.parts)
                why = f"{n_proved} of {counted(len(gate.parts), 'requirement')} proved"
            if gate.passed and any(map(tone, self.parts)):
                title, mood = "Target met overall", "care"
            uncovered = wording.left_uncovered(certificate, self.parts)
            found[0] = title, "; ".join(filter(None, [why, uncovered])), mood
            found += [(p.verdict.capitalize(), p.finding, _TONES[p.passed]) for p in gate.parts]
        for part in wording.worst_of(self.parts):
            text = wording.worst_in_words(replace(part, about=shortened(part.about)), certificate)
            found.append((f"Worst {part.kind}", text, tone(part) or "plain"))
        return found

    @property
    def ladder_caption(self) -> str:
        errors = (
            f" The model errs on {percent(rung.claim.observed)} of its training rows."
            for rung in self.diagnostics.ladder
            if rung.theorem in ("occam", "vc-agnostic")
        )
        return (
            f"Each bound holds on its own with {confidence(self.certificate.delta)} confidence. "
            f"Picking the lowest must be paid for, so the claim is higher.{next(errors, '')} A "
            "base can be far higher, where a theorem counts narrow wins as errors or multiplies "
            "them. The three terms and the rows needed are diagnostics."
        )


def tone(part: Part) -> str:
    return "bad" if part.is_clearly_bad else "care" * part.is_over


def unit(certificate: Certificate) -> str:
    if certificate.measure.group is not None:
        return certificate.plan.sampling.unit
    return "image" if certificate.origin.kind == "images" else "row"


def sentence(text: str) -> str:
    """A message that begins with a user's text keeps that text's case."""
    first, space, rest = text.partition(" ")
    return (first.capitalize() if first.isalpha() else first) + space + rest.removesuffix(".") + "."

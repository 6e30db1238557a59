"""From a tally to the certificate of its best candidate."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any

from genbound.certificate.certificate import Certificate
from genbound.certificate.claim import Claim
from genbound.certificate.further import FurtherEvidence
from genbound.certificate.plan import Plan
from genbound.certificate.records import DataRecord, ModelRecord
from genbound.core.budget import Budget
from genbound.core.errors import InputError
from genbound.core.provenance import Provenance
from genbound.evaluate.cells import Cells
from genbound.evaluate.evidence import LOWER_THEOREMS, evidence_for, parts
from genbound.evaluate.labels import Labels, told_apart
from genbound.evaluate.scoring import Scored, concerned, constant_guess, score
from genbound.evaluate.tally import (
    BAND,
    BASELINE,
    FIRST_GUESS,
    TRUTH,
    Tally,
    answer_role,
    confidence_role,
    slice_role,
)
from genbound.tables.wording import counted

SHARE = "error"
KEPT_APART = "kept_apart"
"""In a certificate's reading: the look-alike classes that a model tells apart."""
_SUSPICIOUSLY_PERFECT = 100


@dataclass(frozen=True)
class Candidate:
    description: str
    sha256: str | None = None
    """Without one, the candidate is known by its answers."""
    assumptions: tuple[str, ...] = ()
    randomized: bool = False
    is_column: bool = True
    """Whether its answers are a part of the data."""
    classes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Source:
    """What the certificate says of the rows, beyond their counts."""

    file: str | None = None
    reading: dict[str, Any] = field(default_factory=dict)
    features_digest: str = ""
    warnings: Sequence[str] = ()
    baseline: Candidate | None = None


@dataclass(frozen=True)
class _Option:
    """A candidate at one threshold."""

    candidate: int
    band: int
    answered: Cells
    claim: Claim


def issue(tally: Tally, candidates: Sequence[Candidate], source: Source) -> Certificate:
    plan = tally.plan
    if plan.anytime and (drawing := [model for model in candidates if model.randomized]):
        raise InputError(
            f"{drawing[0].description} is randomized, and would draw again for the earlier rows "
            "at each look, which voids --anytime; save its predictions as the rows arrive, and "
            "certify those"
        )
    models = filter(None, [*candidates, source.baseline])
    own = (text for model in models for text in told_apart(model.classes))
    apart = sorted({*own, *source.reading.get(KEPT_APART, ())})
    reading = {**source.reading, KEPT_APART: apart} if apart else source.reading
    everyone = [_scored(tally, i, candidate, apart) for i, candidate in enumerate(candidates)]
    choices = plan.choices(len(candidates))
    headline = (SHARE, plan.headline_share / choices)
    best = _choose(everyone, plan, Budget(plan.delta, (headline,)).delta_for(SHARE))
    scored, winner = everyone[best.candidate], candidates[best.candidate]
    joint = list(_classes_and_slices(best.answered, plan, choices))
    further = [*(given for given, _ in joint), *_on_their_own(best, scored, plan)]
    involved = [winner, *filter(None, [source.baseline])]
    suffix = "-randomized" * any(model.randomized for model in involved)
    answers = [_digest(tally, one.labels, i) for i, one in enumerate(everyone)]
    columns = "".join(a for a, one in zip(answers, candidates, strict=True) if one.is_column)
    content = _digest(tally, scored.labels, None) + columns + source.features_digest
    threshold = plan.thresholds[best.band - 1] if best.band else None
    return Certificate(
        theorem=best.claim.theorem + suffix,
        evidence=best.claim.evidence,
        budget=Budget(plan.delta, (headline, *((str(g.share), part) for g, part in joint))),
        share=SHARE,
        rows=Provenance(0, scored.cells.rows, None),
        model=ModelRecord(
            winner.description + f", the best of {len(candidates):,}" * (len(candidates) > 1),
            winner.sha256 or answers[best.candidate],
            "model file" if winner.sha256 else "predictions",
        ),
        data=DataRecord(hashlib.sha256(content.encode()).hexdigest(), source.file, reading),
        constant_guess=constant_guess(scored, best.answered, plan),
        warnings=(*source.warnings, *tally.warnings(), *_warnings(tally, scored, best)),
        measure=plan.measure(scored.label, threshold),
        further=tuple(replace(given, theorem=given.theorem + suffix) for given in further),
        tried=choices,
        also_assumes=(
            *_assumptions(plan),
            *dict.fromkeys(text for model in involved for text in model.assumptions),
        ),
    )


def _scored(tally: Tally, position: int, candidate: Candidate, apart: Sequence[str]) -> Scored:
    labels = Labels(tally.cells(position), tally.plan, apart)
    if not tally.plan.is_numeric:
        labels.check(candidate.description)
    return score(labels, tally.plan)


def _choose(everyone: Sequence[Scored], plan: Plan, delta: float) -> _Option:
    """The lowest bound or, among thresholds that meet the target, the most rows answered."""
    options = []
    for candidate, scored in enumerate(everyone):
        for band in range(1, len(plan.thresholds) + 1) or [0]:
            cells = scored.cells
            answered = cells.where(cells.keys[BAND].codes >= band) if band else cells
            if len(counted_cells := concerned(answered)):
                claim = Claim(*evidence_for(counted_cells, plan), delta)
                options.append(_Option(candidate, band, answered, claim))
    if not options:
        raise InputError(
            f"none of these rows counts for the {plan.metric}, so nothing can be certified; "
            "check --positive and --threshold, or supply more rows"
        )
    target = plan.max_error if plan.abstain else None
    if within := [o for o in options if target is not None and o.claim.bound <= target]:
        return max(within, key=lambda option: (option.answered.rows, -option.claim.bound))
    return min(options, key=lambda option: option.claim.bound)


def _classes_and_slices(
    answered: Cells, plan: Plan, choices: int
) -> Iterator[tuple[FurtherEvidence, Fraction]]:
    """Each family has a fixed share of δ, which its members divide evenly."""
    families = [
        ("slice", f"{name} = ", parts(concerned(answered), slice_role(i), f"values of {name}"))
        for i, name in enumerate(plan.by)
    ]
    if plan.per_class:
        key = FIRST_GUESS if plan.metric == "precision" else TRUTH
        families.insert(0, ("class", "", parts(answered, key, "classes")))
    for kind, prefix, family in families:
        members = list(family)
        share = (1 - plan.headline_share) / (len(families) * len(members) * choices)
        for text, cells in members:
            about = f"{prefix}{text!r}"
            theorem, evidence = evidence_for(cells, plan)
            yield FurtherEvidence(kind, about, theorem, evidence, f"{kind} {about}"), share


def _on_their_own(best: _Option, scored: Scored, plan: Plan) -> Iterator[FurtherEvidence]:
    if lower := LOWER_THEOREMS.get(best.claim.theorem):
        yield FurtherEvidence("lower", "the lower bound", lower, best.claim.evidence)
    if best.band:
        silent = scored.cells.costing(scored.cells.keys[BAND].codes < best.band)
        rate = Plan(group=plan.group, anytime=plan.anytime)
        yield FurtherEvidence("abstention", "the abstentions", *evidence_for(silent, rate))


def _assumptions(plan: Plan) -> list[str]:
    found = []
    if plan.metric not in ("recall", "false-positive-rate", "balanced-error"):
        found.append("The rows were not balanced, oversampled or picked by their true values.")
    if plan.group is not None:
        found.append("No row of any of these groups shaped the model.")
        if plan.thresholds or plan.metric in ("recall", "precision", "false-positive-rate"):
            found.append("New groups count only by their rows that the measure concerns.")
    if plan.baseline is not None:
        found.append("The certifying rows did not shape the baseline either.")
    if plan.metric != "error" or plan.by or plan.threshold is not None:
        found.append("The measure and its settings were chosen without looking at these rows.")
    return found


def _warnings(tally: Tally, scored: Scored, best: _Option) -> list[str]:
    plan, labels, cells = tally.plan, scored.labels, scored.cells
    found = [] if plan.is_numeric else labels.warnings()
    found += labels.group_warnings()
    if gaps := tally.unanswered[best.candidate] if plan.is_numeric else labels.unanswered():
        found.append(f"no prediction for {counted(gaps, 'row')}; each counts as the worst answer")
    is_plain = plan.metric not in ("top-k", "tolerance", "false-positive-rate")
    is_perfect = is_plain and plan.baseline is None and not cells.loss.any()
    if is_perfect and cells.rows >= _SUSPICIOUSLY_PERFECT:
        found.append(
            f"the model is right on all {cells.rows:,} rows; if it was trained on them, or the "
            "predictions were copied from the truth, the bound is void (--train checks the rows)"
        )
    return found


def _digest(tally: Tally, labels: Labels, candidate: int | None) -> str:
    """The hash of the rows alone, or with one candidate's answers."""
    digest = hashlib.sha256(labels.digest(with_answers=candidate is not None))
    roles = [TRUTH]
    if candidate is not None:
        roles += [BASELINE, answer_role(candidate), confidence_role(candidate)]
    for role in roles:
        if role in tally.number_hashes:
            digest.update(tally.number_hashes[role].digest())
    return digest.hexdigest()

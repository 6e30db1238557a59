"""From the tally of an outside model's answers to its certificate."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from genbound.certificate.certificate import Certificate
from genbound.certificate.records import DataRecord, ModelRecord, Origin, file_name
from genbound.core.errors import InputError
from genbound.core.provenance import Provenance
from genbound.evaluate import doubts
from genbound.evaluate.answered import Answered
from genbound.evaluate.findings import evaluate
from genbound.evaluate.labels import told_apart
from genbound.evaluate.tally import Tally
from genbound.store.archive import digest
from genbound.tables import ReadOptions
from genbound.tables.batch import GROUP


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


@dataclass
class Source:
    """What the certificate says of the rows and the models, beyond their counts."""

    origin: Origin = field(default_factory=Origin)
    data: DataRecord = field(default_factory=DataRecord)
    candidates: list[Candidate] = field(default_factory=list)
    baseline: Candidate | None = None
    classes: Sequence[str] = ()
    """Those that the user named."""
    digest: str = ""
    """Of what the data's hash covers beside the counted columns."""
    warnings: list[str] = field(default_factory=list)
    unlabelled: int = 0
    """Rows that were left out before the tally."""

    @property
    def models(self) -> list[Candidate]:
        return [*self.candidates, *filter(None, [self.baseline])]

    def refuse_draws(self, consequence: str) -> None:
        for model in self.models:
            if model.randomized:
                raise InputError(f"{model.description} is randomized, and would {consequence}")


def data_record(path: Path, options: ReadOptions) -> DataRecord:
    return DataRecord(None, file_name(path), asdict(options))


def matched_labels(tally: Tally, source: Source) -> list[Answered]:
    """Each candidate's cells with spellings merged. The origin notes those that stay apart."""
    own = (text for model in source.models for text in told_apart(model.classes))
    named = () if tally.plan.counts_as_version_1 else told_apart(source.classes)
    apart = tuple(sorted({*own, *named, *source.origin.kept_apart}))
    source.origin, everyone = replace(source.origin, kept_apart=apart), []
    for position, one in enumerate(source.candidates):
        everyone.append(Answered.of(tally, position, apart, one.classes or source.classes))
        if not tally.plan.measure.is_numeric:
            everyone[-1].labels.check(one.description)
    return everyone


def certificate_for(tally: Tally, source: Source) -> Certificate:
    plan, sampling = tally.plan, tally.plan.sampling
    if plan.anytime:
        source.refuse_draws(
            "draw again for the earlier rows at each look, which voids --anytime; save its "
            "predictions as the rows arrive, and certify those"
        )
    answered = matched_labels(tally, source)
    answered[0].labels.check_truth(source.classes)
    # Whoever names a few groups gets their bound, however weak.
    if sampling.group is not None and (sampling.basis == "found" or not sampling.can_grow):
        sampling.check_enough(len(answered[0].labels.cells.by(GROUP)))
    findings = evaluate(answered)
    labels, best = findings.first.one.labels, findings.first.one.candidate
    left_out = 0 if plan.counts_as_version_1 else tally.unlabelled + source.unlabelled
    involved = [source.candidates[best], *filter(None, [source.baseline])]
    unseen = [f"No row of any of these {sampling.unit}s shaped the model."] * bool(sampling.group)
    return findings.certificate(
        randomized=any(model.randomized for model in involved),
        rows=Provenance(0, labels.cells.rows, None, unlabelled=left_out),
        **records(answered, best, source),
        origin=replace(source.origin, merged_labels=labels.has_merged),
        warnings=[*source.warnings, *doubts.about_answers(findings.first)],
        also_assumes=(*unseen, *dict.fromkeys(x for one in involved for x in one.assumptions)),
    )


def records(answered: list[Answered], best: int, source: Source) -> dict[str, Any]:
    """The certificate's `model` and `data`: the winner and the rows, each by its hash."""
    winner = (candidates := source.candidates)[best]
    answers = [one.digest(with_answers=True) for one in answered]
    columns = "".join(a for a, one in zip(answers, candidates, strict=True) if one.is_column)
    content = answered[best].digest(with_answers=False) + columns + source.digest
    model = ModelRecord(
        winner.description + f", the best of {len(candidates):,}" * (len(candidates) > 1),
        winner.sha256 or answers[best],
        "model file" if winner.sha256 else "predictions",
    )
    return {"model": model, "data": replace(source.data, sha256=digest(content.encode()))}

"""From batches of an outside model's answers to its certificate."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from genbound.certificate.certificate import Certificate
from genbound.certificate.plan import Plan
from genbound.certificate.records import DataRecord, ModelRecord, Origin, file_name
from genbound.checks.vocabulary import names_time
from genbound.core.arrays import Rows
from genbound.core.errors import InputError
from genbound.core.provenance import Provenance
from genbound.evaluate.answered import Answered
from genbound.evaluate.findings import evaluate
from genbound.evaluate.fits import fits_of
from genbound.evaluate.labels import Labels, told_apart
from genbound.evaluate.roles import (
    BASELINE,
    STRATUM,
    answer_role,
    chance_role,
    confidence_role,
    end_roles,
    score_role,
    spread_role,
)
from genbound.evaluate.spellings import skips_markers
from genbound.evaluate.tally import Tally
from genbound.sampling.choosing import after_scoring
from genbound.sampling.designs import Columns, Grouped, Independent, Runs
from genbound.store.archive import digest
from genbound.tables import ReadOptions
from genbound.tables.batch import GROUP, TRUTH, Batch, concatenate, unlabelled
from genbound.tables.labels import answer_key
from genbound.tables.wording import counted

_SUSPICIOUSLY_PERFECT = 100
_SORTED_STEPS = 0.8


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


def check_same_rows(n_rows: int, rows: Batch) -> None:
    """Of two readings of one file."""
    if n_rows != len(rows):
        raise InputError("a row of units or totals is unclear; delete it from the table")


def rows_checked(n_columns: int) -> int:
    """How many of the first rows are searched for dependence."""
    return min(1_000_000, max(2_000, 4_000_000 // (n_columns or 20)))


def unsearched(plan: Plan) -> list[str]:
    """Whoever slices by a column expects its values in new rows, unless it tells the time."""
    named = [name for name in (plan.strata, plan.weight) if name is not None]
    return named + [name for name in plan.sliced if not names_time(name)]


def cautious_plan(plan: Plan, rows: Batch, columns: pd.DataFrame, features: Sequence[str]) -> Plan:
    """The plan under the sampling that the first `rows`, their losses and their `columns` show."""
    first = rows.take(np.arange(min(len(rows), most := rows_checked(columns.shape[1]))))
    if not len(kept := _labelled(first, plan)):
        return plan
    is_aligned = min(len(columns), most) == len(first)
    columns = columns.iloc[kept] if is_aligned else pd.DataFrame(index=kept)
    losses, truth = _rough_losses(plan, first := first.take(kept))
    strata = first.columns[STRATUM].codes if STRATUM in first.columns else np.zeros(len(first), int)
    if STRATUM in first.columns:  # strata differ by design
        losses = losses - pd.Series(losses).groupby(strata).transform("mean")
    order, losses = np.arange(len(first)), np.asarray(losses)
    if is_sorted := _is_sorted_by_score(first):  # whose neighbours are alike, related or not
        order = np.random.RandomState(0).permutation(len(first))
    known = None if truth is None else truth[order]
    sampling = after_scoring(plan.sampling, columns.iloc[order], losses[order], known, features)
    if sampling.group is None and (is_sorted or strata.any()):
        order = np.argsort(strata, kind="stable")
        known = None if truth is None else truth[order]
        seen: tuple[Any, Any, Any] = columns.iloc[order], losses[order], known
        if is_sorted:  # at like scores, only related rows agree in their labels beyond chance
            seen = None, _less_its_trend(known == truth[0]), None
        if isinstance(within := after_scoring(plan.sampling, *seen, features), Runs):
            sampling = within
    if len(rows) >= most and sampling.basis == "checked":
        sampling = Independent(basis="checked", evidence=f"the first {len(kept):,} rows")
    return replace(plan, sampling=sampling)


def _less_its_trend(values: Any) -> Any:
    window = pd.Series(values, dtype=float).rolling(len(values) // 30 + 1, 1, center=True)
    return values - window.mean().to_numpy()


def _rough_losses(plan: Plan, rows: Batch) -> tuple[Any, Any]:
    """The first candidate's loss on each row, and the truth as numbers."""
    truth, answers = rows.columns.get(TRUTH), rows.columns.get(answer_role(0))
    if plan.measure.is_numeric:
        with np.errstate(invalid="ignore", over="ignore"):
            if plan.coverage is not None:
                return pd.Series(-fits_of(rows, 0, plan)[0]).rank(pct=True).to_numpy(), truth
            return plan.measure.losses(truth, rows.columns[answer_role(0)]).clip(0, 1), truth
    assert truth is not None
    texts = [*truth.texts, *(() if answers is None else answers.texts)]
    keys = pd.factorize(np.array([answer_key(text, plan.exact_labels) for text in texts]))[0]
    classes = keys[truth.codes]
    if plan.coverage is not None:
        return 1 - fits_of(rows, 0, plan)[0].clip(0, 1), classes
    if answers is not None and not plan.measure.reads_scores and plan.reads_answers:
        return (classes != keys[len(truth.texts) :][answers.codes]).astype(float), classes
    # Whichever class is positive, a row is scored badly if it ranks towards the others.
    scores = rows.columns.get(score_role(0), np.zeros(len(rows)))
    ranks = pd.Series(scores).rank(pct=True).fillna(0.5)
    is_high = ranks.groupby(classes).transform("mean") > ranks.mean()
    return np.where(is_high, 1 - ranks, ranks), classes


def _is_sorted_by_score(rows: Batch) -> bool:
    """Perhaps within classes or strata."""
    if (scores := rows.columns.get(score_role(0))) is None:
        return False
    with np.errstate(invalid="ignore"):
        steps = np.sign(np.diff(scores))
    return bool(abs(np.nansum(steps)) > max(2, _SORTED_STEPS * np.count_nonzero(steps)))


def tallied(
    plan: Plan, batches: Iterable[Batch], n_candidates: int, columns: Callable[[], Columns]
) -> Tally:
    """Rows, groups and runs are counted as they pass. Cases and periods need the whole table."""
    tally, sampling = Tally(plan, n_candidates), plan.sampling
    if sampling.group is None or isinstance(sampling, Runs | Grouped):
        for batch in batches:
            if isinstance(sampling, Runs) and len(batch):
                batch = sampling.marked(batch, None, tally.rows_read)
            tally.add(batch)
        return tally
    whole, rest = concatenate(list(batches)), columns()
    check_same_rows(max(len(rest.features), len(rest.others)), whole)
    if len(labelled := tally.labelled(whole)):
        marked = sampling.marked(labelled, rest.take(_labelled(whole, plan)))
        tally.count(sampling.draws(marked, plan.exact_labels))
    return tally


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
    everyone = [one.labels for one in answered]
    everyone[0].check_truth(source.classes)
    # Whoever names a few groups gets their bound, however weak.
    if sampling.group is not None and (sampling.basis == "found" or not sampling.can_grow):
        sampling.check_enough(len(everyone[0].cells.by(GROUP)))
    findings = evaluate(answered, plan)
    labels, gaps = everyone[best := findings.candidate], tally.unanswered[findings.candidate]
    if gaps and not plan.counts_as_version_1:
        # A missing number was scored as the worst, which no lower bound may rest on.
        further = tuple(claim for claim in findings.further if claim.kind != "lower")
        findings = replace(findings, further=further)
    warnings, n_rows = source.warnings + tally.warnings(), labels.cells.rows
    if not plan.measure.is_numeric:
        warnings += labels.spelling_warnings() + labels.one_class_warnings()
        gaps = labels.unanswered()
    warnings += labels.group_warnings() + unanswered_warnings(gaps)
    if findings.is_perfect and plan.measure.is_seldom_zero and n_rows >= _SUSPICIOUSLY_PERFECT:
        warnings.append(
            f"the model is right on all {n_rows:,} rows; if it was trained on them, or the "
            "predictions were copied from the truth, the bound is void (--train checks the rows)"
        )
    left_out = 0 if plan.counts_as_version_1 else tally.unlabelled + source.unlabelled
    involved = [source.candidates[best], *filter(None, [source.baseline])]
    unseen = [f"No row of any of these {sampling.unit}s shaped the model."] * bool(sampling.group)
    return findings.certificate(
        randomized=any(model.randomized for model in involved),
        rows=Provenance(0, n_rows, None, unlabelled=left_out),
        **records(tally, everyone, best, source),
        origin=replace(source.origin, merged_labels=labels.has_merged),
        warnings=warnings,
        also_assumes=(*unseen, *dict.fromkeys(x for one in involved for x in one.assumptions)),
    )


def records(tally: Tally, everyone: list[Labels], best: int, source: Source) -> dict[str, Any]:
    """The certificate's `model` and `data`: the winner and the rows, each by its hash."""
    winner = (candidates := source.candidates)[best]
    answers = [_digest(tally, labels, position) for position, labels in enumerate(everyone)]
    columns = "".join(a for a, one in zip(answers, candidates, strict=True) if one.is_column)
    content = _digest(tally, everyone[best], None) + columns + source.digest
    model = ModelRecord(
        winner.description + f", the best of {len(candidates):,}" * (len(candidates) > 1),
        winner.sha256 or answers[best],
        "model file" if winner.sha256 else "predictions",
    )
    return {"model": model, "data": replace(source.data, sha256=digest(content.encode()))}


def unanswered_warnings(gaps: int) -> list[str]:
    warning = f"no prediction for {counted(gaps, 'row')}; each counts as the worst answer"
    return [warning] if gaps else []


def _labelled(batch: Batch, plan: Plan) -> Rows:
    return np.flatnonzero(~unlabelled(batch, markers=skips_markers(plan)))


def _digest(tally: Tally, labels: Labels, candidate: int | None) -> str:
    """The hash of the rows alone, or with one candidate's answers."""
    roles, hashes = [TRUTH], tally.number_hashes
    if candidate is not None:
        roles += BASELINE, answer_role(candidate), confidence_role(candidate), score_role(candidate)
        roles += score_role(None), spread_role(candidate), *end_roles(candidate)
        roles += sorted(role for role in hashes if role.startswith(chance_role(candidate)))
    numbers = b"".join(hashes[role].digest() for role in roles if role in hashes)
    return digest(labels.digest(with_answers=candidate is not None) + numbers)

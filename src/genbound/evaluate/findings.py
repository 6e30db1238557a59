"""From a tally to the claims about its best candidate, with δ divided among them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import reduce
from typing import Any

import numpy as np

from genbound.certificate.certificate import Certificate
from genbound.certificate.claim import Claim, FurtherEvidence, Kind
from genbound.certificate.issue import Offer, issue
from genbound.certificate.plan import Plan
from genbound.certificate.theorems.sign_off import CLASSES
from genbound.core.budget import Budget
from genbound.core.errors import InputError
from genbound.evaluate import doubts
from genbound.evaluate.cells import Cells
from genbound.evaluate.evidence import Counted, Counting
from genbound.evaluate.labels import Labels
from genbound.evaluate.roles import BAND, FIRST_GUESS, slice_role
from genbound.evaluate.scoring import Scored, concerned, constant_guess, score
from genbound.tables.batch import GROUP, TRUTH

SHARE = "error"
UNPICKED = "The rows were not balanced, oversampled or picked by their true values or scores."
_UNPICKED_IN_A_CLASS = "Within a class, the rows were not picked by score, prediction or feature."


@dataclass(frozen=True)
class Findings:
    plan: Plan
    budget: Budget
    tried: int
    candidate: int
    threshold: float | None
    answered: float | None
    scored: Scored
    """That candidate's cells, of the rows that it answers."""
    headline: Counted
    further: tuple[FurtherEvidence, ...]
    assumptions: tuple[str, ...]
    warnings: list[str]

    def certificate(
        self,
        *,
        randomized: bool,
        also_assumes: Sequence[str] = (),
        warnings: Sequence[str] = (),
        **about: Any,
    ) -> Certificate:
        """`about` has what counting cannot tell, such as the `rows` and the `model`."""
        suffix = "-randomized" * randomized
        certificate = issue(
            Offer(self.headline.theorem + suffix, self.headline.evidence, SHARE),
            self.budget,
            plan=self.plan,
            positive=self.scored.positive,
            threshold=self.threshold,
            answered=self.answered,
            further=tuple(replace(one, theorem=one.theorem + suffix) for one in self.further),
            tried=self.tried,
            constant_guess=constant_guess(self.scored, self.plan),
            trend=doubts.trend(concerned(self.scored.cells), self.plan),
            also_assumes=(*self.assumptions, *also_assumes),
            warnings=(*self.warnings, *warnings),
            **about,
        )
        doubts.check_unlabelled(certificate)
        return certificate


@dataclass(frozen=True)
class _Option:
    """A candidate at one threshold."""

    candidate: int
    band: int
    answered: Scored
    counted: Counted
    bound: float


def evaluate(candidates: Sequence[Labels], plan: Plan) -> Findings:
    """Every candidate at every threshold has an equal part of each share of δ."""
    choices = plan.choices(len(candidates))
    headline = (SHARE, plan.headline_share / choices)
    counting = _counting(candidates, plan)
    everyone = [score(labels, plan) for labels in candidates]
    best = _choose(everyone, counting, delta := Budget(plan.delta, (headline,)).delta_for(SHARE))
    cells, latest = concerned(best.answered.cells), _latest(best, counting, delta)
    labels, whole = candidates[best.candidate], everyone[best.candidate].cells
    joint = [] if latest else list(_classes_and_slices(best.answered, labels, counting, choices))
    lower = None if latest else _from_below(best, labels, counting)
    alone = _on_their_own(lower, best.band, whole, plan)
    doubts.check_threshold(best.answered.cells, whole, labels.n_classes, plan)
    is_compared = best.answered.rival is None and not latest
    return Findings(
        plan,
        Budget(plan.delta, (headline, *((str(given.share), part) for given, part in joint))),
        choices,
        best.candidate,
        plan.thresholds[best.band - 1] if best.band else None,
        doubts.share_answered(best.answered.cells, whole) if best.band else None,
        best.answered,
        latest or best.counted,
        (*(given for given, _ in joint), *alone),
        (*_assumptions(plan), *[doubts.LATEST] * bool(latest)),
        doubts.vanished_classes(best.counted)
        + (doubts.large_group_warnings(cells, plan, best.bound) if is_compared else []),
    )


def _counting(candidates: Sequence[Labels], plan: Plan) -> Counting:
    cells, counting = candidates[0].cells, Counting(plan, candidates[0].digest(with_answers=False))
    if plan.counts_as_version_1:
        return counting
    if GROUP in cells.keys and (plan.measure.about_one_class or plan.thresholds):
        sizes: Any = np.bincount(cells.keys[GROUP].codes, cells.n)
        counting = replace(counting, sizes=sizes)
    return replace(counting, n_classes=max(labels.n_classes for labels in candidates))


def _from_below(best: _Option, labels: Labels, counting: Counting) -> Counted | None:
    if (lower := best.counted.from_below) is None or counting.plan.counts_as_version_1:
        return lower
    cells = concerned(score(labels, counting.plan, from_below=True).answered_from(best.band).cells)
    return counting.evidence(cells).from_below if len(cells) else None


def _latest(best: _Option, counting: Counting, delta: float) -> Counted | None:
    """The evidence of the latest periods, if it refutes the bound. A higher one spends no δ."""
    parts = [concerned(c) for c in (best.answered.cells, best.answered.rival) if c is not None]
    if (start := doubts.latest_if_worse(parts[0], counting.plan, best.bound)) is None:
        return None
    counted = counting.evidence(*(part.where(part.keys[GROUP].codes >= start) for part in parts))
    return counted if not counted.is_empty and Claim(*counted, delta).bound > best.bound else None


def _choose(everyone: Sequence[Scored], counting: Counting, delta: float) -> _Option:
    """The lowest bound or, among thresholds that meet the target, the most rows answered."""
    plan, options = counting.plan, []
    for candidate, scored in enumerate(everyone):
        for band in range(1, len(plan.thresholds) + 1) or [0]:
            answered = scored.answered_from(band)
            if len(cells := concerned(answered.cells)):
                rival = None if answered.rival is None else concerned(answered.rival)
                if not (counted := counting.evidence(cells, rival)).is_empty:
                    bound = Claim(*counted, delta).bound
                    options.append(_Option(candidate, band, answered, counted, bound))
    if not options:
        raise InputError(
            f"none of these rows counts for the {plan.metric}, so nothing can be certified; "
            "check --positive and --threshold, or supply more rows"
        )
    target = plan.max_error if plan.abstain else None
    if within := [option for option in options if target is not None and option.bound <= target]:
        return max(within, key=lambda option: (option.answered.cells.rows, -option.bound))
    return min(options, key=lambda option: option.bound)


def _classes_and_slices(
    answered: Scored, labels: Labels, counting: Counting, choices: int
) -> Iterator[tuple[FurtherEvidence, Fraction]]:
    """Each family has a fixed share of δ, which its members divide evenly."""
    plan, measure = counting.plan, counting.plan.measure
    families: list[tuple[Kind, str, str, str]] = [
        ("slice", f"{name} = ", slice_role(i), f"values of {name}")
        for i, name in enumerate(plan.by)
    ]
    if plan.per_class:
        families.insert(
            0, ("class", "", FIRST_GUESS if measure.goes_by_answer else TRUTH, "classes")
        )
    for kind, prefix, key, what in families:
        # Recall and precision take each class in turn as the positive one.
        of_all_rows = kind == "class" and measure.has_complement
        members, *rivals = (
            counting.parts(cells if of_all_rows else concerned(cells), key, what)
            for cells in (answered.cells, answered.rival)
            if cells is not None
        )
        parts = counting.shares_among(max(1, *map(len, (members, *rivals))))
        if key == FIRST_GUESS and not plan.counts_as_version_1:
            members = _with_doubtful_answers(members, labels)
        share = (1 - plan.headline_share) / (len(families) * parts * choices)
        for text, cells in members.items():
            rival = rivals[0].get(text, cells.where(slice(0))) if rivals else None
            about, counted = f"{prefix}{text!r}", counting.within(key).evidence(cells, rival)
            if not counted.is_empty:
                yield FurtherEvidence(kind, about, *counted, f"{kind} {about}"), share


def _with_doubtful_answers(by_answer: dict[str, Cells], labels: Labels) -> dict[str, Cells]:
    """An unknown answer is no class, and may have been meant as any that would be wrong."""
    code_of = {text: cells.keys[FIRST_GUESS].codes[:1] for text, cells in by_answer.items()}
    known = {text: cells for text, cells in by_answer.items() if not labels.unknown(code_of[text])}
    if doubtful := [cells for text, cells in by_answer.items() if text not in known]:
        every = reduce(Cells.joined, doubtful)
        for text, cells in known.items():
            known[text] = cells.joined(every.where(every.keys[TRUTH].codes != code_of[text]))
    return known


def _on_their_own(
    lower: Counted | None, band: int, cells: Cells, plan: Plan
) -> Iterator[FurtherEvidence]:
    if lower:
        yield FurtherEvidence("lower", "the lower bound", *lower, None)
    if band:
        silent = cells.costing(cells.keys[BAND].codes < band)
        rate = Counting(Plan(anytime=plan.anytime)).evidence(silent)
        yield FurtherEvidence("abstention", "the abstentions", *rate, None)


def _assumptions(plan: Plan) -> Iterator[str]:
    if plan.sampling.unit != "case":
        yield _UNPICKED_IN_A_CLASS if plan.measure.ignores_class_shares else UNPICKED
    if plan.measure.averages_classes:
        yield CLASSES
    if plan.anytime and plan.sampling.group is not None:
        yield f"Each {plan.sampling.unit} has all its rows from the look that first counts it."
    if plan.baseline is not None:
        yield "The certifying rows did not shape the baseline either."
    if plan.metric != "error" or plan.by or plan.threshold is not None:
        yield "The measure and its settings were chosen without looking at these rows."

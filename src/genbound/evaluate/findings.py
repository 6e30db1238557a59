"""From a tally to the claims about its best candidate, with δ divided among them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import product
from typing import Any

import numpy as np

from genbound.certificate.certificate import Certificate
from genbound.certificate.claim import FurtherEvidence, part_of_delta
from genbound.certificate.goals import Goal
from genbound.certificate.issue import Offer, issue
from genbound.certificate.plan import AUTO, Plan
from genbound.certificate.records import ConstantGuess, Covering
from genbound.certificate.theorems.held_out import CLASSES, LOOKS
from genbound.core.arrays import Array
from genbound.core.budget import Budget
from genbound.core.errors import InputError
from genbound.evaluate import doubts
from genbound.evaluate.aims import Aim
from genbound.evaluate.answered import Answered
from genbound.evaluate.cutoffs import Cut, cuts_for, smallest_cover
from genbound.evaluate.evidence import Counted, Counting
from genbound.evaluate.labels import Labels
from genbound.evaluate.ranking import ScoreCounting
from genbound.evaluate.roles import BAND, FIRST_GUESS
from genbound.evaluate.scoring import concerned, constant_guess, score
from genbound.evaluate.strata import Population, Strata
from genbound.sampling.designs import Sampled
from genbound.tables.batch import TRUTH

SHARE = "error"
UNPICKED = "The rows were not balanced, oversampled or picked by their true values or scores."
UNPICKED_IN_A_CLASS = "Within a class, the rows were not picked by score, prediction or feature."
_AT_A_RANK = "The cut-off lies at a rank of the scores, and rows that tie with it count as errors."
_LATEST = (
    "The loss rises no further. In the latest quarter of the periods it was above a bound on all "
    "of them, so the bound rests on that quarter alone, and no class or slice gets one."
)

Choice = dict[Goal, Aim]
"""A candidate at one cut-off and one threshold, for each goal."""


@dataclass(frozen=True)
class Findings:
    first: Aim
    """The headline's goal, on the chosen candidate at the chosen cut-off and threshold."""
    budget: Budget
    tried: int
    positive: str | None
    cutoff: float | None
    covering: Covering | None
    further: tuple[FurtherEvidence, ...]
    constant_guess: ConstantGuess | None
    assumptions: tuple[str, ...]
    warnings: list[str]

    @property
    def headline(self) -> Counted:
        return self.first.latest or self.first.counted

    def beside(self, other: "Findings") -> "Findings":
        """With another plan's headline, as a claim that holds on its own."""
        goal = other.first.goal
        claim = FurtherEvidence("measure", goal.name, *other.headline, None, goal)
        return replace(self, further=(*self.further, claim), positive=other.positive)

    def certificate(
        self,
        *,
        randomized: bool,
        also_assumes: Sequence[str] = (),
        warnings: Sequence[str] = (),
        **about: Any,
    ) -> Certificate:
        """`about` has what counting cannot tell, such as the `rows` and the `model`."""
        first, plan, band = self.first, self.first.one.plan, self.first.band
        if plan.strata is not None and about["rows"].unlabelled:
            raise InputError(
                "some rows of the stratified sample have no label, so the weights no longer stand "
                "for the population; label them all"
            )
        suffix = "-randomized" * randomized
        answered, whole = (concerned(one.cells).rows for one in (first.answered, first.whole))
        same = "tried", "positive", "cutoff", "covering", "constant_guess"
        certificate = issue(
            Offer(self.headline.theorem + suffix, self.headline.evidence, SHARE),
            self.budget,
            further=tuple(replace(one, theorem=one.theorem + suffix) for one in self.further),
            also_assumes=(*self.assumptions, *also_assumes),
            warnings=(*self.warnings, *warnings),
            plan=plan,
            threshold=plan.thresholds[band - 1] if band else None,
            answered=answered / whole if band else None,
            trend=first.trend(),
            **{name: getattr(self, name) for name in same},
            **about,
        )
        doubts.check_unlabelled(certificate)
        return certificate


def evaluate(
    candidates: Sequence[Answered], population: Population | None = None, sizes: Array | None = None
) -> Findings:
    """Every goal, for every candidate at every threshold, has an equal part of δ.

    If they are a part of a table, that gives the `population` of any strata and classes' `sizes`.
    """
    plan = candidates[0].plan
    tried, counting = plan.choices(len(candidates)), _counting(candidates, plan, population)
    options = _options(candidates, counting, Fraction(1, tried * len(plan.goals)))
    cut, choice = min(options, key=lambda option: _rank(option[1], plan))
    for goal in (goal for goal, aim in choice.items() if aim.counted.is_empty):
        raise InputError(
            f"none of these rows counts for the {goal.name.removesuffix(' - baseline')}, so "
            "nothing can be certified; check --positive and --threshold, or supply more rows"
        )
    aims, first = choice.values(), choice[plan.goals[0]]
    labels, positive = first.one.labels, first.one.positive
    joint = [claim for aim in aims for claim in _together(aim, aim is first)]
    shares = (SHARE, first.share), *((str(claim.share), part) for claim, part in joint)
    doubts.check_threshold(first, plan)
    return Findings(
        first=first,
        budget=Budget(plan.delta, shares),
        tried=tried,
        positive=None if positive is None else labels.cells.keys[TRUTH].texts[positive],
        cutoff=None if plan.coverage else cut.at,
        covering=first.covering(),
        further=(*(claim for claim, _ in joint), *_on_their_own(choice, counting)),
        constant_guess=constant_guess(first.answered, first.plan, counting.strata),
        assumptions=(
            *_assumptions(plan, labels, sizes),
            *[_AT_A_RANK] * bool(cut.errors),
            *[_LATEST] * any(aim.latest for aim in aims),
        ),
        warnings=list(dict.fromkeys(text for aim in aims for text in doubts.warnings(aim, plan))),
    )


def _counting(
    candidates: Sequence[Answered], plan: Plan, population: Population | None
) -> Counting:
    labels = candidates[0].labels
    counting = Counting(plan, labels.digest(with_answers=False))
    if plan.counts_as_version_1:
        return counting
    if plan.strata is not None:
        counting = replace(counting, strata=Strata.of(labels.cells, plan, population))
    n_classes = max(one.labels.n_classes for one in candidates)
    return replace(counting, sizes=candidates[0].group_sizes, n_classes=n_classes)


def _counting_for(plan: Plan, one: Answered, shared: Counting) -> Counting:
    sizes = shared.sizes if plan.thresholds or plan.measure.picks_rows else None
    is_unweighted = plan.strata_are_classes and plan.ignores_shares_of(shared.n_classes)
    if isinstance(plan.sampling, Sampled) and plan.sampling.splits_answers:
        # The rows that a precision concerns are then a simple random sample of one stratum.
        is_unweighted = plan.metric == "precision" and not (plan.per_class or plan.baseline)
    own = replace(shared, plan=plan, sizes=sizes, strata=None if is_unweighted else shared.strata)
    needs_rows = plan.measure.reads_scores and not plan.measure.is_mean
    return ScoreCounting(**vars(own), one=one) if needs_rows else own


def _options(
    candidates: Sequence[Answered], counting: Counting, allowance: Fraction
) -> Iterator[tuple[Cut, Choice]]:
    plan = counting.plan
    plans = {goal: plan.for_goal(goal) for goal in plan.goals}
    bands = range(1, len(plan.thresholds) + 1) or [0]
    for one, band in product(candidates, bands):
        uncut = {
            goal: Aim(goal, _counting_for(own, one, counting), one, Cut(None), band, allowance)
            for goal, own in plans.items()
        }
        if plan.coverage is None:
            cuts = cuts_for(one, part_of_delta(plan.delta, allowance))
            depending = [goal for goal in uncut if not plan.measure_of[goal].reads_scores]
        else:
            cuts = [_cover(uncut[plan.goals[0]], plan)]
            depending = [goal for goal in uncut if plan.measure_of[goal].covers]
        for cut in cuts:
            yield cut, uncut | {goal: replace(uncut[goal], cut=cut) for goal in depending}


def _cover(aim: Aim, plan: Plan) -> Cut:
    if aim.one.has_own_cover:
        return Cut(-1.0 if plan.measure.is_numeric else 1.0)
    return smallest_cover(aim.one.rows.fits, lambda cut: replace(aim, cut=Cut(cut.at)).bound, plan)


def _rank(choice: Choice, plan: Plan) -> tuple[float, ...]:
    """Of those that meet most targets: the most rows answered, or else the lowest bound."""
    first, empty = choice[plan.goals[0]], sum(aim.counted.is_empty for aim in choice.values())
    excess = ((choice[g].bound - limit) / choice[g].plan.measure.span for g, limit in plan.limits)
    if missed := [amount for amount in excess if amount > 0]:
        return empty, len(missed), max(missed), first.bound
    answered = first.answered.cells.rows * plan.abstain
    return empty, 0, -answered, _preference(choice, plan), first.bound


def _preference(choice: Choice, plan: Plan) -> float:
    """Between cut-offs that pass: the first measure with no target, or else the fewest errors.

    Between intervals or sets, the smallest.
    """
    if (found := choice[plan.goals[0]].covering()) is not None:
        return 0.0 if found.is_own else found.mean_size
    if plan.cutoff != AUTO:
        return 0.0
    aims = [aim for aim in choice.values() if aim.cut.at is not None]
    if free := [aim for aim in aims if aim.goal not in dict(plan.limits)]:
        return free[0].bound
    cells, weights_of = aims[0].answered.cells, aims[0].counting.weights_of
    said, truth = (cells.codes(key) == aims[0].one.positive for key in (FIRST_GUESS, TRUTH))
    return float(np.sum(cells.n * weights_of(cells) * (said != truth)))


def _together(aim: Aim, is_headline: bool) -> Iterator[tuple[FurtherEvidence, Fraction]]:
    goal, name = aim.goal, aim.goal.name
    if not is_headline:
        counted = aim.latest or aim.counted
        yield FurtherEvidence("measure", name, *counted, f"measure {name}", goal), aim.share
    for member, share in () if aim.latest else aim.members():
        own = member if is_headline else replace(member, share=f"{name}, {member.share}", goal=goal)
        yield own, share


def _on_their_own(choice: Choice, shared: Counting) -> Iterator[FurtherEvidence]:
    plan = shared.plan
    first = choice[plan.goals[0]]
    # A missing number was scored as the worst, which no lower bound may rest on.
    has_gaps = first.one.tally.unanswered[first.one.candidate] and not plan.counts_as_version_1
    for goal in dict.fromkeys([first.goal, *(asked.goal for asked in plan.requirements)]):
        aim = choice[goal]
        # No share of δ paid for a lower bound at a cut-off that was chosen.
        is_chosen = aim.cut.at not in (None, plan.cutoff) and not aim.one.has_own_cover
        if not (aim.latest or is_chosen or has_gaps) and (lower := aim.lower()):
            about = "the lower bound" + f" for {goal.name}" * (aim is not first)
            yield FurtherEvidence("lower", about, *lower, None, None if aim is first else goal)
    if first.band:
        cells = first.whole.cells
        silent = cells.costing(cells.codes(BAND) < first.band)
        rate = Counting(Plan(anytime=plan.anytime), strata=shared.strata).evidence(silent)
        yield FurtherEvidence("abstention", "the abstentions", *rate, None)
    if plan.reads_scores and not (plan.anytime or any(aim.latest for aim in choice.values())):
        own = Plan(metric="average-precision", threshold=next(iter(plan.thresholds), None))
        cells = score(first.one, own.goals[0], own, None).answered_from(first.band).cells
        if not (curve := _counting_for(own, first.one, shared).evidence(cells)).is_empty:
            yield FurtherEvidence("curve", "the curves", *curve, None)


def _assumptions(plan: Plan, labels: Labels, sizes: Array | None) -> Iterator[str]:
    measures = plan.measures
    if plan.sampling.unit != "case" and plan.sampling.basis != "drawn" and plan.strata is None:
        is_by_class = plan.ignores_shares_of(labels.n_classes)
        if sizes is None and TRUTH in labels.cells.keys:
            sizes = labels.cells.by(TRUTH).n
        yield from (
            even := [] if is_by_class or sizes is None else doubts.even_classes(sizes, plan)
        )
        yield UNPICKED_IN_A_CLASS if is_by_class or even else UNPICKED
        if is_by_class and plan.reads_scores:
            yield "For the precision–recall curve, the classes have their true shares too."
    if any(measure.averages_classes for measure in measures):
        yield CLASSES
    has_overlaps = plan.strata or any(measure.is_f1 for measure in measures)
    if (plan.strata and plan.sliced) or (has_overlaps and plan.per_class):
        yield "Every class and slice that the population has is among these rows."
    elif any(goal.column for goal in plan.goals):
        yield "A requirement on slices covers those values that these rows have."
    if plan.anytime:
        yield from LOOKS
    if plan.anytime and plan.sampling.group is not None:
        yield f"Each {plan.sampling.unit} has all its rows from the look that first counts it."
    if plan.baseline is not None:
        yield "The certifying rows did not shape the baseline either."
    has_settings = plan.by or plan.require or plan.also or plan.reads_scores
    if plan.metric != "error" or has_settings or plan.threshold is not None:
        yield "The measure and its settings were chosen without looking at these rows."

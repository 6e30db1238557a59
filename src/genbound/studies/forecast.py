"""How many rows requirements need. A forecast, from expected figures or from a pilot."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from scipy.special import ndtri

from genbound import bounds
from genbound.bounds._search import bisected
from genbound.certificate import evidence as records
from genbound.certificate.certificate import Certificate
from genbound.certificate.claim import Claim
from genbound.certificate.gate import rows_at
from genbound.certificate.goals import Goal, Requirement
from genbound.certificate.plan import AUTO, Plan
from genbound.certificate.what_if import grown
from genbound.core.errors import InputError
from genbound.evaluate import cutoffs, ranking
from genbound.evaluate.evidence import Counted
from genbound.measures import Measure

_ROWS = 200_000
"""Expected figures are written out as a sample of this size, which is then scaled."""
_FACTORS = 1e-4, 1e4
_GROWN = "intervals and sets grow to any coverage; 29 held rows prove 90%, and more shrink them"
_PILOT = "certify a pilot sample, and give its folder as --like"


@dataclass(frozen=True)
class Forecast:
    requirement: str
    expected: float
    rows_needed: int | None
    """None where the expected figure does not meet it."""
    bound: float | None
    """That which the given number of rows would prove if they showed the expected figure."""


@dataclass(frozen=True)
class Expectation:
    figures: Mapping[Goal, float]
    """As requirements write them: a recall for a recall."""
    prevalence: float | None
    slice_share: float | None

    def claim(self, plan: Plan, goal: Goal, n: int) -> Claim:
        measure, share = plan.named(goal.metric)[1], Fraction(1, plan.tried * len(plan.goals))
        if measure.covers:
            raise InputError(_GROWN)
        if goal.is_difference or measure.needs not in (None, "k"):
            raise InputError(f"no figure of yours could settle the spread of {goal.name}; {_PILOT}")
        share *= plan.for_goal(goal).headline_share
        if plan.cutoff == AUTO and not measure.reads_scores and not cutoffs.has_a_free_rank(plan):
            share *= cutoffs.PRICE_OF_A_PROBABILITY
        return Claim(*self._counted(goal, measure, n), plan.delta * float(share))

    def _counted(self, goal: Goal, measure: Measure, n: int) -> Counted:
        is_gap = goal.scope == "gap"
        own = Goal(goal.metric) if is_gap or goal not in self.figures else goal
        loss = self._figure(own)
        loss = 1 - loss if measure.has_complement else loss
        if goal.scope == "all":
            return self._sample(goal.metric, measure, loss, n)
        share = _needed(
            self.slice_share, f"{goal.name} needs --slice-share, that of the smallest slice"
        )
        if not is_gap:
            return self._sample(goal.metric, measure, loss, round(n * share))
        half, terms = self._figure(goal) / 2, []
        for value, part in ((loss + half, share), (loss - half, 1 - share)):
            upper = self._sample(goal.metric, measure, min(max(value, 0), 1), round(n * part))
            terms += [upper.times(1.0), (upper.from_below or upper).times(-1.0)]
        return Counted("gap", records.Slices(terms, ["one", "other"], 1.0))

    def _figure(self, goal: Goal) -> float:
        if not 0 <= (figure := self.figures.get(goal, -1)) <= 1:
            raise InputError(f"say what you expect, from 0 to 1, as in --expect '{goal.name}=0.3'")
        return figure

    def _sample(self, name: str, measure: Measure, loss: float, n: int) -> Counted:
        """F1 supposes that the model calls as many rows positive as there are."""

        def count(rate: float, rows: float) -> Counted:
            rows = max(rows, 1)
            return Counted("holdout", records.Count(round(rate * rows), round(rows)))

        def f1(rows: float) -> Counted:
            overlap = count(2 * loss / (1 + loss), rows * (1 + loss))
            return Counted("f1", records.Wrapped([overlap.times(1.0)]))

        if name == "brier":  # with the widest spread that such a mean allows
            return Counted("histogram", records.Histogram([0, 1], [n * (1 - loss), n * loss], 1.0))
        if not (measure.picks_rows or measure.averages_classes or measure.reads_scores):
            return count(loss, n)
        share = _needed(self.prevalence, f"{name} needs --prevalence, the share of positive rows")
        sizes = [max(round(n * share), 1), max(round(n * (1 - share)), 1)]
        if name == "calibration-error":
            return Counted("calibration", records.Residuals(loss, share * (1 - share), n, 0, n))
        if measure.reads_scores:
            return _of_normal_scores(name, loss, sizes)
        if name == "macro-f1":
            return Counted("sum", records.Sum([f1(size).times(0.5) for size in sizes], 2, 0.0))
        if measure.averages_classes:
            errors = [round(loss * size) for size in sizes]
            return Counted("stratified", records.StratumCounts(errors, sizes, [0.5, 0.5]))
        if name == "precision":
            return count(loss, sizes[0] * self._figure(Goal("recall")) / max(1 - loss, 1e-6))
        rows = {"false-positive-rate": sizes[1], "positive-rate": n}.get(name, sizes[0])
        return f1(rows) if measure.is_f1 else count(loss, rows)


def from_expectation(
    plan: Plan, expected: Expectation, power: float, rows: float | None
) -> list[Forecast]:
    found = []
    for asked in plan.targets:
        claim = expected.claim(plan, asked.goal, n := _ROWS)
        factor = _factor_needed(claim, asked.limit, power)
        if asked.goal.metric == "auc" and factor and factor < 1:  # fewer rows have another theorem
            claim = expected.claim(plan, asked.goal, n := max(round(factor * n), 200))
            factor = _factor_needed(claim, asked.limit, power)
        needed = factor and int(np.ceil(factor * n))
        found.append(_forecast(asked, claim, needed or None, rows and rows / n))
    return found


def from_pilot(
    pilot: Certificate, targets: Iterable[Requirement], power: float, rows: float | None
) -> list[Forecast]:
    """The same design, measures and shares of δ, on more rows like the pilot's."""
    found = []
    for asked in targets:
        if asked.goal not in pilot.plan.goals:
            raise InputError(f"the pilot had no goal {asked.goal.name}; certify it with that")
        if (claim := pilot.bounds_on(asked.goal)[0]).theorem.startswith("risk-control"):
            raise InputError(_GROWN)
        factor = _factor_needed(claim, asked.limit, power)
        growth = rows and rows / pilot.rows.certifying
        growth = growth and (growth**0.5 if pilot.plan.sampling.unit == "period" else growth)
        found.append(_forecast(asked, claim, rows_at(pilot, factor) if factor else None, growth))
    return found


def _forecast(
    asked: Requirement, claim: Claim, needed: int | None, growth: float | None
) -> Forecast:
    bound = asked.figure(_bound_at(claim, growth)) if growth else None
    return Forecast(asked.text, asked.figure(claim.observed), needed, bound)


def _bound_at(claim: Claim, factor: float) -> float:
    with suppress(InputError):  # so few rows that a count falls to 0
        return grown(claim, factor).bound
    return claim.observed + max(1.0, claim.bound - claim.observed)


def _factor_needed(claim: Claim, limit: float, power: float) -> float | None:
    """Exact for a count. Any other bound lies at least as far out as the normal interval's end."""
    if (room := limit - claim.observed) <= 0:
        return None
    if claim.theorem.startswith("holdout"):
        return float(bounds.plan_rows(claim.observed, limit, claim.delta, power) / claim.n_rows)
    aim = claim.observed + room / (1 + ndtri(power) / -ndtri(min(claim.delta, 0.25)))
    factor, most = _FACTORS
    while factor < most and _bound_at(claim, factor) > aim:
        factor *= 2
    if factor >= most:
        return None
    return next(f for f in factor * np.linspace(0.5, 1, 17) if _bound_at(claim, f) <= aim)


def _of_normal_scores(name: str, loss: float, sizes: list[int]) -> Counted:
    """Each class's scores are normal, as far apart as gives this figure."""
    noise = np.concatenate([ndtri((np.arange(size) + 0.5) / size) for size in sizes])
    is_positive = np.arange(len(noise)) < sizes[0]

    def at(distance: float) -> Counted:
        draws = ranking.Draws(is_positive, noise + distance * is_positive, None, len(noise))
        if name == "auc":
            return Counted(*ranking.independent_auc(draws))
        return Counted("average-precision", ranking.curve(draws))

    return at(bisected(lambda distance: at(distance).observed <= loss, 1e-3, 12.0))


def _needed(share: float | None, cause: str) -> float:
    if share is None or not 0 < share < 1:
        raise InputError(f"{cause}; give it above 0 and below 1")
    return share

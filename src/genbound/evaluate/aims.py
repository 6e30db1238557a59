"""One goal, on one candidate's rows at one cut-off and one threshold: its evidence."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, partial, reduce

import numpy as np

from genbound.certificate import evidence as records
from genbound.certificate.claim import Claim, FurtherEvidence, Kind
from genbound.certificate.goals import Goal
from genbound.certificate.plan import Plan
from genbound.core.budget import Budget
from genbound.core.errors import InputError
from genbound.evaluate import doubts
from genbound.evaluate.answered import Answered
from genbound.evaluate.cells import Cells
from genbound.evaluate.cutoffs import Cut
from genbound.evaluate.evidence import Counted, Counting
from genbound.evaluate.labels import Labels
from genbound.evaluate.roles import FIRST_GUESS, slice_role
from genbound.evaluate.scoring import Scored, concerned, score
from genbound.tables.batch import GROUP, TRUTH
from genbound.tables.labels import answer_key
from genbound.tables.wording import quoted


@dataclass(frozen=True)
class Aim:
    goal: Goal
    counting: Counting
    """With the plan for this goal alone."""
    one: Answered
    cut: Cut
    band: int
    allowance: Fraction
    """The share of δ for the goal, with its classes and slices."""

    @property
    def plan(self) -> Plan:
        return self.counting.plan

    @property
    def share(self) -> Fraction:
        return self.allowance * self.plan.headline_share * (1 if self._is_grown else self.cut.share)

    @property
    def _is_grown(self) -> bool:
        return self.cut.target is not None and self.goal.scope == "all"

    @cached_property
    def whole(self) -> Scored:
        return score(self.one, self.goal, self.plan, self.cut.at)

    @cached_property
    def answered(self) -> Scored:
        return self.whole.answered_from(self.band)

    @cached_property
    def counted(self) -> Counted:
        counted = self._evidence(self.answered)
        if self._is_grown:
            return Counted(
                "risk-control", records.Controlled([counted.times(1.0)], self.cut.target or 0.0)
            )
        if (errors := self.cut.errors.get(self.goal)) is None:
            return counted
        return Counted("holdout", records.Count(errors, counted.evidence["n"]))

    @cached_property
    def bound(self) -> float:
        return np.inf if self.counted.is_empty else self._bound(self.counted)

    @cached_property
    def latest(self) -> Counted | None:
        """The evidence of the latest periods, if it refutes the bound. A higher one spends no δ."""
        if self.plan.sampling.unit != "period":
            return None
        periods = doubts.quarters(cells := concerned(self.answered.cells))[-1]
        counted = self._evidence(self.answered, periods)
        if counted.is_empty or (bound := self._bound(counted)) <= self.bound:
            return None
        if self._is_a_mean:
            observed, error = doubts.mean_and_error(cells, periods, self.plan)
        else:  # such a bound lies at least four standard errors above what few periods show
            observed, error = counted.observed, (bound - counted.observed) / 4
        return counted if observed - error > self.bound else None

    def trend(self) -> tuple[float, ...]:
        if self.plan.sampling.unit != "period":
            return ()
        quarters = doubts.quarters(cells := concerned(self.answered.cells))
        if self._is_a_mean:
            return tuple(doubts.mean_and_error(cells, part, self.plan)[0] for part in quarters)
        found = (self._evidence(self.answered, part) for part in quarters)
        return tuple(counted.observed for counted in found if not counted.is_empty)

    def by_row(self) -> float:
        """The observed loss if each row, and not each group, weighs the same."""
        cells = concerned(self.answered.cells)
        cells = replace(
            cells, keys={role: key for role, key in cells.keys.items() if role != GROUP}
        )
        counting = replace(self.counting, sizes=None, plan=replace(self.plan, anytime=False))
        parts = {"": cells}
        if self.goal.column is not None:
            parts = dict(cells.split(slice_role(self.one.plan.sliced.index(self.goal.column))))
        each = (counting.evidence(part) for part in parts.values())
        return max((one.observed for one in each if not one.is_empty), default=-np.inf)

    def lower(self) -> Counted | None:
        if self.plan.counts_as_version_1:
            return self.counted.from_below if "terms" not in self.counted.evidence else None
        if self.plan.baseline is not None or self.goal.scope == "gap":
            return None
        is_certain = self.plan.measure.reads_scores  # a score is never missing or unknown
        return (self.counted if is_certain else self._evidence(self._at_best)).from_below

    def members(self) -> Iterator[tuple[FurtherEvidence, Fraction]]:
        """The classes and slices. Each family has a fixed share of δ, which they divide evenly."""
        plan, measure, answered = self.plan, self.plan.measure, self.answered
        families: list[tuple[Kind, str, str, str]] = [
            ("slice", f"{name} = ", slice_role(i), f"values of {name}")
            for i, name in enumerate(plan.by)
        ]
        if plan.per_class:
            by_answer = measure.goes_by_answer and not measure.is_f1
            families.insert(0, ("class", "", FIRST_GUESS if by_answer else TRUTH, "classes"))
        for kind, prefix, key, what in families:
            counting, sides = self.counting.within(key), []
            for cells in (one for one in (answered.cells, answered.rival) if one is not None):
                if kind == "class" and measure.is_f1:
                    counting, parts = self.counting.of_each_f1(cells)
                    counting = replace(counting, plan=replace(plan, metric="f1"))
                else:  # recall and precision take each class in turn as the positive one
                    of_all_rows = kind == "class" and measure.has_complement
                    parts = self.counting.parts(
                        cells if of_all_rows else concerned(cells), key, what
                    )
                sides.append(parts)
            members, *rivals = sides
            n_parts = max(1, *map(len, sides))
            if counting.strata is not None:  # its bets may not depend on which parts were drawn
                n_parts = max(
                    n_parts,
                    len(np.unique(self.whole.cells.keys[TRUTH if kind == "class" else key].codes)),
                )
            parts_of_delta = counting.shares_among(n_parts)
            if key == FIRST_GUESS and not plan.counts_as_version_1:
                members = _with_doubtful_answers(members, self.one.labels)
            share = (
                self.allowance
                * self.cut.share
                * (1 - plan.headline_share)
                / (len(families) * parts_of_delta)
            )
            for text, cells in members.items():
                rival = rivals[0].get(text, cells.where(slice(0))) if rivals else None
                about, counted = f"{prefix}{text!r}", counting.evidence(cells, rival)
                if not counted.is_empty:
                    yield FurtherEvidence(kind, about, *counted, f"{kind} {about}"), share

    @property
    def _is_a_mean(self) -> bool:
        return self.plan.measure.is_mean and self.goal.scope == "all"

    @cached_property
    def _at_best(self) -> Scored:
        found = score(self.one, self.goal, self.plan, self.cut.at, from_below=True)
        return found.answered_from(self.band)

    def _bound(self, counted: Counted) -> float:
        return Claim(*counted, Budget(self.plan.delta, (("", self.share),)).delta_for("")).bound

    def _evidence(self, scored: Scored, periods: range | None = None) -> Counted:
        if self.goal.scope != "all":
            return self._over_slices(scored, periods)
        sides = (concerned(cells) for cells in (scored.cells, scored.rival) if cells is not None)
        return self.counting.evidence(*(_among(cells, periods) for cells in sides))

    def _over_slices(self, scored: Scored, periods: range | None) -> Counted:
        """A slice with no row that counts cannot be vouched for."""
        column, is_gap = str(self.goal.column), self.goal.scope == "gap"
        key, what = slice_role(self.one.plan.sliced.index(column)), f"values of {column}"
        own = _among(self.whole.cells, periods).keys[key]
        names = [own.texts[code] for code in np.unique(own.codes)]
        key_of = partial(answer_key, exact=self.plan.exact_labels)
        others = {key_of(text): text.strip() for text in sorted(self.one.other_slices.get(key, ()))}
        names += [others[name] for name in others.keys() - set(map(key_of, names)) - {""}]
        if is_gap and len(names) < 2 and periods is None:
            raise InputError(f"column {quoted(column)} has one value only, so there is no gap")
        members, other = (
            {}
            if cells is None
            else self.counting.parts(_among(concerned(cells), periods), key, what)
            for cells in (scored.cells, self._at_best.cells if is_gap else scored.rival)
        )
        counting, terms, known = self.counting.within(key), [], []
        for name, cells in members.items():
            beside = other.get(name, cells.where(slice(0)))
            upper = counting.evidence(cells, None if scored.rival is None else beside)
            lower = counting.evidence(beside).from_below if is_gap else None
            if not upper.is_empty and (lower or not is_gap):
                terms += [upper.times(1.0), *([lower.times(-1.0)] if lower else [])]
                known.append(name)
        measure, rest = self.plan.measure, sorted(set(names).difference(known))
        most = measure.span if is_gap or self.plan.baseline else measure.cap
        return Counted(self.goal.scope, records.Slices(terms, known + rest, most))


def _among(cells: Cells, periods: range | None) -> Cells:
    return cells if periods is None else cells.where(np.isin(cells.keys[GROUP].codes, periods))


def _with_doubtful_answers(by_answer: dict[str, Cells], labels: Labels) -> dict[str, Cells]:
    """An unknown answer is no class, and may have been meant as any that would be wrong."""
    code_of = {text: cells.keys[FIRST_GUESS].codes[:1] for text, cells in by_answer.items()}
    known = {text: cells for text, cells in by_answer.items() if not labels.unknown(code_of[text])}
    if doubtful := [cells for text, cells in by_answer.items() if text not in known]:
        every = reduce(Cells.joined, doubtful)
        for text, cells in known.items():
            known[text] = cells.joined(every.where(every.keys[TRUTH].codes != code_of[text]))
    return known

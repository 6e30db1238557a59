"""One goal, on one candidate's rows at one cut-off and one threshold: its evidence."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, partial, reduce

import numpy as np

from genbound.certificate import evidence as records
from genbound.certificate.claim import Claim, FurtherEvidence, Kind, part_of_delta
from genbound.certificate.goals import Goal
from genbound.certificate.plan import Plan
from genbound.certificate.records import Covering
from genbound.core.errors import InputError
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

Parts = dict[str, Cells]
_PARTS_OF_A_TREND = 4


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
            evidence = records.Controlled([counted.times(1.0)], self.cut.target or 0.0)
            return Counted("risk-control", evidence)
        if (errors := self.cut.errors.get(self.goal)) is None:
            return counted
        return Counted("holdout", records.Count(errors, counted.evidence["n"]))

    @cached_property
    def bound(self) -> float:
        return np.inf if self.counted.is_empty else self._bound(self.counted)

    @cached_property
    def latest(self) -> Counted | None:
        """The evidence of the latest periods, if it refutes the bound. A higher one spends no δ."""
        if not (quarters := self._quarters):
            return None
        counted = self._evidence(self.answered, quarters[-1])
        if counted.is_empty or (bound := self._bound(counted)) <= self.bound:
            return None
        if self._is_a_mean:
            observed, error = self._mean_and_error(quarters[-1])
        else:  # such a bound lies at least four standard errors above what few periods show
            observed, error = counted.observed, (bound - counted.observed) / 4
        return counted if observed - error > self.bound else None

    def trend(self) -> tuple[float, ...]:
        if self._is_a_mean:
            return tuple(self._mean_and_error(part)[0] for part in self._quarters)
        found = (self._evidence(self.answered, part) for part in self._quarters)
        return tuple(counted.observed for counted in found if not counted.is_empty)

    def covering(self) -> Covering | None:
        if not self.plan.measure.covers or (at := self.cut.at) is None:
            return None
        rows = self.one.rows
        weights = self.counting.weights_of(self.one.labels.cells)[rows.cells]
        sizes = (rows.sizes >= at).sum(axis=1) if rows.sizes.ndim > 1 else 2 * abs(at) * rows.sizes
        median = float(np.quantile(sizes, 0.5, weights=weights, method="inverted_cdf"))
        mean = float(np.average(sizes, weights=weights))
        return Covering(abs(at), median, mean, self.one.has_own_cover)

    def by_row(self) -> float:
        """The observed loss if each row, and not each group, weighs the same."""
        cells = concerned(self.answered.cells)
        cells = replace(cells, keys={name: k for name, k in cells.keys.items() if name != GROUP})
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
        plan = self.plan
        families: list[tuple[Kind, str, str, str]] = [
            ("slice", f"{name} = ", slice_role(i), f"values of {name}")
            for i, name in enumerate(plan.by)
        ]
        if plan.per_class:
            by_answer = plan.measure.goes_by_answer and not plan.measure.is_f1
            families.insert(0, ("class", "", FIRST_GUESS if by_answer else TRUTH, "classes"))
        for_all = self.allowance * self.cut.share * (1 - plan.headline_share)
        for kind, prefix, key, what in families:
            counting, members = self._family(self.answered.cells, kind, key, what)
            rivals = None
            if self.answered.rival is not None:
                rivals = self._family(self.answered.rival, kind, key, what)[1]
            n_parts = max(1, len(members), len(rivals or ()))
            if counting.strata is not None:  # its bets may not depend on which parts were drawn
                every = self.whole.cells.codes(TRUTH if kind == "class" else key)
                n_parts = max(n_parts, len(np.unique(every)))
            share = for_all / (len(families) * counting.shares_among(n_parts))
            if key == FIRST_GUESS and not plan.counts_as_version_1:
                members = _with_doubtful_answers(members, self.one.labels)
            for text, cells in members.items():
                rival = None if rivals is None else rivals.get(text, cells.where(slice(0)))
                about, counted = f"{prefix}{text!r}", counting.evidence(cells, rival)
                if not counted.is_empty:
                    yield FurtherEvidence(kind, about, *counted, f"{kind} {about}"), share

    def _family(self, cells: Cells, kind: Kind, key: str, what: str) -> tuple[Counting, Parts]:
        if kind == "class" and self.plan.measure.is_f1:
            counting, parts = self.counting.of_each_f1(cells)
            return replace(counting, plan=replace(self.plan, metric="f1")), parts
        # Recall and precision take each class in turn as the positive one.
        if not (kind == "class" and self.plan.measure.has_complement):
            cells = concerned(cells)
        return self.counting.within(key), self.counting.parts(cells, key, what)

    @cached_property
    def _quarters(self) -> list[range]:
        """Of the periods that count. Other samplings have none."""
        if self.plan.sampling.unit != "period":
            return []
        periods = np.unique(concerned(self.answered.cells).codes(GROUP))
        parts = np.array_split(periods, min(_PARTS_OF_A_TREND, len(periods)))
        return [range(part[0], part[-1] + 1) for part in parts]

    def _mean_and_error(self, periods: range) -> tuple[float, float]:
        """The mean loss of the rows in these periods, and its standard error."""
        cells, measure = concerned(self.answered.cells), self.plan.quantity()
        if self.plan.measure.averages_classes:  # so that the mean of the rows is the measure
            sizes = np.bincount(cells.codes(TRUTH), cells.n)[cells.codes(TRUTH)]
            cells = Cells(cells.keys, cells.n / sizes, cells.loss / sizes)
        each, span = _among(cells.by(GROUP), periods), measure.cap - measure.floor
        rate = each.loss.sum() / each.n.sum()
        error = np.linalg.norm(each.loss - rate * each.n) / each.n.sum()
        return float(measure.floor + rate * span), float(error * span)

    @property
    def _is_a_mean(self) -> bool:
        return self.plan.measure.is_mean and self.goal.scope == "all"

    @cached_property
    def _at_best(self) -> Scored:
        found = score(self.one, self.goal, self.plan, self.cut.at, from_below=True)
        return found.answered_from(self.band)

    def _bound(self, counted: Counted) -> float:
        return Claim(*counted, part_of_delta(self.plan.delta, self.share)).bound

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
        others = {key_of(text): text.strip() for text in sorted(self.one.tally.other_slices[key])}
        names += [others[name] for name in others.keys() - set(map(key_of, names)) - {""}]
        if is_gap and len(names) < 2 and periods is None:
            raise InputError(f"column {quoted(column)} has one value only, so there is no gap")
        members, other = (
            self.counting.parts(_among(concerned(scored.cells), periods), key, what),
            {},
        )
        if (second := self._at_best.cells if is_gap else scored.rival) is not None:
            other = self.counting.parts(_among(concerned(second), periods), key, what)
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
    return cells if periods is None else cells.where(np.isin(cells.codes(GROUP), periods))


def _with_doubtful_answers(by_answer: Parts, labels: Labels) -> Parts:
    """An unknown answer is no class, and may have been meant as any that would be wrong."""
    code_of = {text: cells.codes(FIRST_GUESS)[:1] for text, cells in by_answer.items()}
    known = {text: cells for text, cells in by_answer.items() if not labels.unknown(code_of[text])}
    if doubtful := [cells for text, cells in by_answer.items() if text not in known]:
        every = reduce(Cells.joined, doubtful)
        for text, cells in known.items():
            known[text] = cells.joined(every.where(every.codes(TRUTH) != code_of[text]))
    return known

"""What is to be certified. All of it is settled before any row is scored."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from numbers import Integral, Real
from typing import Any, TypeVar

import numpy as np

from genbound.certificate.declarations import AS_WRITTEN, read_declarations
from genbound.certificate.goals import Goal, Requirement, read_requirement
from genbound.certificate.plan_checks import AUTO, SETTINGS, check
from genbound.certificate.quantity import Quantity
from genbound.core.budget import check_delta
from genbound.core.errors import InputError, IsQuantity
from genbound.measures import MEASURES, read_name
from genbound.measures.measure import Costs, Measure
from genbound.sampling.designs import AnySampling, Independent

THRESHOLDS = (*(step / 20 for step in range(20)), 0.97, 0.98, 0.99, 0.995, 0.999)

COVERAGE, USUAL_COVERAGE = "coverage", 0.9

_T = TypeVar("_T")
_COVERING = "prediction-set", "interval"
_MOST_TRIES = 10**15
_BETWEEN_ENDS = re.compile(r"[,;:]|(?<=\d)-|\.\.")


@dataclass(frozen=True, kw_only=True)
class Plan:
    delta: float = 0.05
    sampling: AnySampling = field(default_factory=Independent)
    metric: Any = None
    """The headline's measure. A list of several is divided between this and `also`."""
    k: int | None = None
    also: tuple[str, ...] = ()
    require: tuple[str, ...] = ()
    cutoff: float | str | None = None
    """The score from which the answer is the positive class, or `AUTO`."""
    coverage: float | None = None
    """The share of rows that intervals or sets must hold. Their measure is then the headline's."""
    aside: tuple[str, ...] = ()
    """Measures that nobody asked for. Each bound on one holds on its own."""
    held_share: float | None = None
    """Where `fit` chose it for the measure, from training rows alone."""
    strata: str | None = None
    weight: str | None = None
    strata_are_classes: bool = False
    """Whether the truth's own column names the strata, as in a case-control study."""
    grade_range: tuple[float, float] | None = None
    positive: str | None = None
    tolerance: float | None = None
    clip: float | None = None
    in_percent: bool = False
    """Whether that size was typed with a percent sign, like the cells."""
    costs: Costs | None = None
    per_class: bool = False
    by: tuple[str, ...] = ()
    baseline: str | None = None
    tried: int = 1
    threshold: float | None = None
    abstain: bool = False
    """Whether the threshold is to be chosen."""
    max_error: float | None = None
    anytime: bool = False
    exact_labels: bool = False
    declared: tuple[str, ...] = ()
    """Names in `DECLARATIONS`."""
    counts_as_version_1: bool = False
    """Only for replaying a result of format version 1; METHOD.md lists what differs."""

    def __post_init__(self) -> None:
        self._normalise_settings()
        self._normalise_measures()
        check(self)

    @cached_property
    def measure(self) -> Measure:
        """That of the headline."""
        return self.measures[0]

    @cached_property
    def measure_of(self) -> dict[Goal, Measure]:
        return {goal: self.named(goal.metric)[1] for goal in self.goals}

    @cached_property
    def measures(self) -> list[Measure]:
        return list(self.measure_of.values())

    def named(self, typed: str) -> tuple[str, Measure]:
        """A measure's own name and the measure, with those settings that it takes."""
        if typed.strip().lower() == COVERAGE:
            typed = self.metric if self.metric in _COVERING else _COVERING[0]
        name, k = read_name(typed)
        is_passing = name == "grade" or (name == "accuracy" and self.metric == "pass-rate")
        if is_passing and self.grade_range is None:
            name = "pass-rate"
        kind = MEASURES[name]
        settings = {key: getattr(self, key) for key in SETTINGS if key == kind.needs}
        return name.replace("-k", f"-{k or 'k'}"), kind(k, **settings)

    @cached_property
    def requirements(self) -> tuple[Requirement, ...]:
        return tuple(map(self.requirement, self.require))

    def requirement(self, text: str) -> Requirement:
        return read_requirement(text, self.named)

    @cached_property
    def reported(self) -> tuple[Goal, ...]:
        """The goals that get classes and slices, with the headline's first."""
        first = self.metric if self.k is None else f"top-{self.k}"
        return tuple(Goal(m, is_difference=self.baseline is not None) for m in (first, *self.also))

    @cached_property
    def goals(self) -> tuple[Goal, ...]:
        """Each has an equal share of δ."""
        return tuple(dict.fromkeys([*self.reported, *(one.goal for one in self.requirements)]))

    def for_goal(self, goal: Goal) -> "Plan":
        """As if that goal's measure were all that is asked for."""
        if (self.goals, self.cutoff) == ((goal,), None):
            return self
        measure, is_reported = self.named(goal.metric)[1], goal in self.reported
        settings: dict[str, Any] = dict.fromkeys(("k", "cutoff", "max_error"))
        return replace(
            self,
            **settings | {name: getattr(measure, name) for name in SETTINGS},
            metric=goal.metric,
            also=(),
            aside=(),
            require=(),
            positive=self.positive if measure.about_one_class else None,
            baseline=self.baseline if goal.is_difference else None,
            per_class=self.per_class and is_reported and not measure.reads_scores,
            by=self.by if is_reported else (),
            threshold=next(iter(self.thresholds), None),
            abstain=False,
        )

    @property
    def sliced(self) -> tuple[str, ...]:
        """The columns of slices: those to report, and then those of requirements."""
        return tuple(dict.fromkeys([*self.by, *(g.column for g in self.goals if g.column)]))

    @property
    def ranks(self) -> int | None:
        """How many guesses top-k needs."""
        return max((measure.k for measure in self.measures if measure.k), default=None)

    @property
    def reads_scores(self) -> bool:
        return self.cutoff is not None or any(measure.reads_scores for measure in self.measures)

    @property
    def has_positive(self) -> bool:
        """Whether one class counts as the positive one."""
        return self.cutoff is not None or any(one.about_one_class for one in self.measures)

    @property
    def reads_answers(self) -> bool:
        """Whether it needs the model's own labels or numbers."""
        each = (one.reads_scores or (one.covers and not one.is_numeric) for one in self.measures)
        return self.cutoff is None and not all(each)

    @property
    def reads_probabilities(self) -> bool:
        """Whether a model must give one for each class, short of its confidence."""
        return self.reads_scores or self.ranks is not None or self.metric == "prediction-set"

    def compares(self, *, scores: bool) -> bool:
        """Whether it needs the baseline's scores, or else its answers."""
        return any(g.is_difference and m.reads_scores == scores for g, m in self.measure_of.items())

    @property
    def can_be_anytime(self) -> bool:
        return self.sampling.can_grow and self.sampling.basis != "drawn" and not self.for_fixed_rows

    @property
    def for_fixed_rows(self) -> list[str]:
        """The choices that have no bound for a growing sample."""
        found = [
            goal.name
            for goal, one in self.measure_of.items()
            if goal.scope != "all" or one.covers or (one.reads_scores and not one.is_graded)
        ]
        found += [f"--cutoff {AUTO}"] * (self.cutoff == AUTO)
        return found + ["--strata"] * bool(self.strata)

    @property
    def ignores_class_shares(self) -> bool:
        """Thinning one class would change a row's weight in its group, and the share answered."""
        is_plain = self.sampling.group is None and not self.thresholds
        return is_plain and all(measure.ignores_class_shares for measure in self.measures)

    def ignores_shares_of(self, n_classes: int) -> bool:
        """Of more than two classes, the mix of the other ones matters to some measures."""
        pools = any(goal.metric in ("auc", "false-positive-rate") for goal in self.goals)
        return self.ignores_class_shares and not (pools and n_classes > 2)

    @property
    def most_outside(self) -> float:
        """One less the coverage, in decimals, since 1 − 0.9 falls short of 0.1 in binary."""
        return float(1 - Decimal(repr(self.coverage)))

    @property
    def targets(self) -> tuple[Requirement, ...]:
        """The requirements, with any `max_error` as the first."""
        if (most := self.max_error) is None:
            return self.requirements
        return Requirement(f"--max-error {most:g}", self.goals[0], most, None), *self.requirements

    @property
    def limits(self) -> list[tuple[Goal, float]]:
        return [(asked.goal, asked.limit) for asked in self.targets]

    def limit_on(self, goal: Goal) -> float | None:
        return min((limit for own, limit in self.limits if own == goal), default=None)

    @property
    def thresholds(self) -> tuple[float, ...]:
        return THRESHOLDS if self.abstain else () if self.threshold is None else (self.threshold,)

    @property
    def is_plain(self) -> bool:
        """Whether it asks for the error and no more."""
        more = self.thresholds or self.per_class or self.by or self.strata or len(self.goals) > 1
        return self.quantity().is_plain_error and not (more or self.reads_scores)

    @property
    def takes_values_as_written(self) -> bool:
        return AS_WRITTEN in self.declared or self.counts_as_version_1

    def for_numbers(self) -> "Plan":
        """For a truth that has turned out to be a quantity."""
        return replace(self, metric="interval")

    def or_for_numbers(self, run: Callable[["Plan"], _T], *, is_open: Any) -> _T:
        """Run this plan or, if no measure was named and the truth is a quantity, that for it."""
        with suppress(*[IsQuantity] if is_open and self.may_be_for_numbers else []):
            return run(self)
        return run(self.for_numbers())

    @property
    def may_be_for_numbers(self) -> bool:
        """Whether nothing in it speaks of classes."""
        of_classes = self.per_class or self.thresholds or self.cutoff is not None or self.baseline
        names = {goal.metric for goal in self.goals}
        is_default = names == {"error"} and not self.limits
        return not of_classes and (is_default or names == {_COVERING[0]})

    def choices(self, n_candidates: int) -> int:
        return max(self.tried, n_candidates) * max(len(self.thresholds), 1)

    @property
    def headline_share(self) -> Fraction:
        """It cannot depend on how many classes or slices turn up, since the headline's own
        errors would then help to set its δ."""
        return Fraction(1, 2) if self.per_class or self.by else Fraction(1)

    def quantity(
        self, label: str | None = None, threshold: float | None = None, cutoff: float | None = None
    ) -> Quantity:
        measure, group = self.measure, self.sampling.group
        setting = measure.tolerance if self.k is None else float(self.k)
        floor, cap = (measure.floor, measure.cap) if self.baseline is None else (0.0, measure.span)
        known = self.metric, label, setting, cap, threshold, self.baseline, group
        return Quantity(*known, floor, measure.best, cutoff, self.strata)

    def _set(self, name: str, value: Any) -> None:
        object.__setattr__(self, name, value)

    def _normalise_settings(self) -> None:
        if not isinstance(self.tried, Integral) or not 1 <= self.tried <= _MOST_TRIES:
            raise InputError(f"--tried is {self.tried!r}; give the number of models, 1 or more")
        self._set("tried", int(self.tried))
        self._set("delta", check_delta(self.delta))
        self._set("declared", read_declarations(self.declared))
        self._set("by", tuple(dict.fromkeys(self.by)))
        self._set("positive", None if self.positive is None else str(self.positive))
        for name in ("per_class", "abstain", "anytime", "exact_labels"):
            self._set(name, bool(getattr(self, name)))
        for name in ("tolerance", "clip", "threshold", "max_error", "coverage"):
            if (value := getattr(self, name)) is not None:
                if not isinstance(value, Real) or not abs(float(value)) < 1e150:
                    flag = name.replace("_", "-")
                    raise InputError(f"--{flag} is {value!r}; give a finite number")
                self._set(name, float(value))
        if isinstance(cutoff := self.cutoff, str) and cutoff.strip().lower() == AUTO:
            self._set("cutoff", AUTO)
        elif cutoff is not None:
            self._set("cutoff", _finite(cutoff, "--cutoff", f"a number, or {AUTO}"))
        if (ends := self.grade_range) is not None:
            parts = _BETWEEN_ENDS.split(ends) if isinstance(ends, str) else np.ravel(ends)
            meaning = SETTINGS["grade_range"]
            found = tuple(_finite(part, "--grade-range", meaning) for part in parts)
            if len(found) != 2 or found[0] >= found[1]:
                raise InputError(f"--grade-range is {ends!r}; give {meaning}")
            self._set("grade_range", found)

    def _with_coverage(self, typed: list[str]) -> list[str]:
        """With that measure first. It is of sets, unless something else speaks of numbers."""
        names = [_COVERING[0] if n.strip().lower() == COVERAGE else read_name(n)[0] for n in typed]
        asked = [one for one in map(self.requirement, self.require) if one.goal.metric in _COVERING]
        if not (self.coverage is not None or asked or set(names) & set(_COVERING)):
            return typed
        is_numeric = any(MEASURES[name].is_numeric for name in (*names, *self._implied))
        self._set("metric", _COVERING[is_numeric])
        if self.coverage is None:
            levels = [round(1 - one.limit, 12) for one in asked if one.goal.scope == "all"]
            self._set("coverage", max(levels, default=USUAL_COVERAGE))
        rest = [one for one, name in zip(typed, names, strict=True) if name not in _COVERING]
        return [self.metric, *(rest or self._implied)]

    @property
    def _implied(self) -> list[str]:
        settings = {"cost": self.costs, "tolerance": self.tolerance, "absolute-error": self.clip}
        return [name for name, setting in settings.items() if setting is not None]

    def _normalise_measures(self) -> None:
        self._set("require", tuple(dict.fromkeys(_listed(self.require))))
        typed = _listed(self.metric)
        if self.k is not None and typed == ["top-k"]:
            typed = [f"top-{self.k}"]
        typed = self._with_coverage(typed)
        if not typed and self.require and self.max_error is None:
            typed = [self.requirement(self.require[0]).goal.metric]
        implied = next(iter(self._implied), "error")
        self._set("metric", self.named((typed := typed or [implied])[0])[0])
        first, *also = dict.fromkeys(self.named(name)[0] for name in (*typed, *self.also))
        self._set("also", tuple(also))
        for name, value in zip(("metric", "k"), read_name(first), strict=True):
            self._set(name, value)


def _listed(given: Any) -> list[str]:
    return [str(one) for one in (given if isinstance(given, list | tuple) else [given]) if one]


def _finite(value: Any, flag: str, meaning: str) -> float:
    with suppress(TypeError, ValueError):
        text = value.strip()[:-1].strip() + "e-2" if str(value).strip().endswith("%") else value
        if abs(number := float(text)) < 1e150:
            return number
    raise InputError(f"{flag} has {value!r:.40}; give {meaning}")

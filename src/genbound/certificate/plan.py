"""What is to be certified. All of it is settled before any row is scored."""

from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from numbers import Integral, Real
from typing import Any

from genbound.certificate.declarations import AS_WRITTEN, read_declarations
from genbound.certificate.quantity import Quantity
from genbound.core.budget import check_delta
from genbound.core.errors import InputError
from genbound.measures import MEASURES, read_name
from genbound.measures.measure import Costs, Measure
from genbound.sampling.designs import AnySampling, Independent

THRESHOLDS = (*(step / 20 for step in range(20)), 0.97, 0.98, 0.99, 0.995, 0.999)

_SETTINGS = {
    "tolerance": "the largest miss that is no error",
    "clip": "a size, chosen beforehand, at which errors are cut",
    "costs": "the cost of each confusion",
}
_MOST_TRIES = 10**15


@dataclass(frozen=True, kw_only=True)
class Plan:
    delta: float = 0.05
    sampling: AnySampling = field(default_factory=Independent)
    metric: str | None = None
    k: int | None = None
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
    """Only for replaying a result of format version 1; docs/format.md lists what differs."""

    def __post_init__(self) -> None:
        self._normalise()
        self._check_settings()
        self._check_combinations()

    @cached_property
    def measure(self) -> Measure:
        return MEASURES[str(self.metric)](self.k, self.tolerance, self.clip, self.costs)

    @property
    def thresholds(self) -> tuple[float, ...]:
        return THRESHOLDS if self.abstain else () if self.threshold is None else (self.threshold,)

    @property
    def is_plain(self) -> bool:
        """Whether it asks for the error and no more."""
        return self.quantity().is_plain_error and not (self.thresholds or self.per_class or self.by)

    @property
    def takes_values_as_written(self) -> bool:
        return AS_WRITTEN in self.declared or self.counts_as_version_1

    def choices(self, n_candidates: int) -> int:
        return max(self.tried, n_candidates) * max(len(self.thresholds), 1)

    @property
    def headline_share(self) -> Fraction:
        """It cannot depend on how many classes or slices turn up, since the headline's own
        errors would then help to set its δ."""
        return Fraction(1, 2) if self.per_class or self.by else Fraction(1)

    def quantity(self, label: str | None = None, threshold: float | None = None) -> Quantity:
        setting = self.tolerance if self.k is None else float(self.k)
        name, cap, group = str(self.metric), self.measure.cap, self.sampling.group
        return Quantity(name, label, setting, cap, threshold, self.baseline, group)

    def _set(self, name: str, value: Any) -> None:
        object.__setattr__(self, name, value)

    def _normalise(self) -> None:
        if not isinstance(self.tried, Integral) or not 1 <= self.tried <= _MOST_TRIES:
            raise InputError(f"--tried is {self.tried!r}; give the number of models, 1 or more")
        self._set("tried", int(self.tried))
        self._set("delta", check_delta(self.delta))
        self._set("declared", read_declarations(self.declared))
        self._set("by", tuple(dict.fromkeys(self.by)))
        self._set("positive", None if self.positive is None else str(self.positive))
        for name in ("per_class", "abstain", "anytime", "exact_labels"):
            self._set(name, bool(getattr(self, name)))
        for name in ("tolerance", "clip", "threshold", "max_error"):
            if (value := getattr(self, name)) is not None:
                if not isinstance(value, Real) or not abs(float(value)) < 1e150:
                    flag = name.replace("_", "-")
                    raise InputError(f"--{flag} is {value!r}; give a finite number")
                self._set(name, float(value))
        implied = "cost" if self.costs else "error" if self.tolerance is None else "tolerance"
        metric, k = read_name(str(self.metric or implied))
        self._set("metric", metric)
        self._set("k", (k or self.k) if MEASURES[metric].needs == "k" else None)

    def _check_settings(self) -> None:
        measure = self.measure
        if measure.needs == "k" and not 0 < (self.k or 0) < 10_000:
            raise InputError("top-k needs its k; write it out, as in --metric top-5")
        for name, meaning in _SETTINGS.items():
            if getattr(self, name) is None and measure.needs == name:
                raise InputError(f"the metric {self.metric} needs --{name}: {meaning}")
            if getattr(self, name) is not None and measure.needs != name:
                takers = (metric for metric, kind in MEASURES.items() if kind.needs == name)
                raise InputError(f"--{name} goes with --metric {' or '.join(takers)}")
        if self.positive is not None and not measure.about_one_class:
            takers = (metric for metric, kind in MEASURES.items() if kind.about_one_class)
            raise InputError(f"--positive goes with --metric {' or '.join(takers)}")
        if (self.tolerance or 0) < 0 or not measure.cap > 0:
            raise InputError("--tolerance cannot be negative, and --clip must be above 0")
        low, high = 0 if self.baseline is None else -measure.cap, measure.cap
        if self.max_error is not None and not low <= self.max_error <= high:
            hint = "" if measure.is_graded else "; write 3% as 0.03"
            raise InputError(
                f"--max-error is {self.max_error:g}, but must be {low:g} to {high:g}{hint}"
            )
        if self.abstain and self.max_error is None:
            raise InputError(
                "a threshold is chosen to meet a target; give --max-error, or fix --threshold"
            )

    def _check_combinations(self) -> None:
        """Everything else combines."""
        if self.abstain and self.threshold is not None:
            raise InputError(
                "--abstain does not go with --threshold, as it chooses one; leave one of them out"
            )
        if self.per_class and self.measure.is_numeric:
            raise InputError(
                f"--metric {self.metric} does not go with --per-class, as numbers have no classes; "
                "slice with --by"
            )
        if self.anytime and not self.sampling.can_grow:
            raise self.sampling.refusal(
                "those would be cut anew at each look, which voids --anytime",
                "certify once without it",
            )

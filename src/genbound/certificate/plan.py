"""What is to be certified. All of it is settled before any row is seen."""

import math
import re
from dataclasses import dataclass
from fractions import Fraction
from numbers import Integral, Real
from typing import Any

from genbound.certificate.measure import ABOUT_ONE_CLASS, GRADED, NAMES, Measure
from genbound.core.budget import check_delta
from genbound.core.errors import InputError

Costs = dict[str, dict[str, float]]
"""By truth, and then by prediction."""

THRESHOLDS = (*(step / 20 for step in range(20)), 0.97, 0.98, 0.99, 0.995, 0.999)
_NUMERIC = ("tolerance", "absolute-error", "squared-error", "loss")
_CLIPPED = ("absolute-error", "squared-error", "loss")
_ALIASES = {
    "accuracy": "error",
    "error-rate": "error",
    "sensitivity": "recall",
    "fpr": "false-positive-rate",
    "balanced": "balanced-error",
    "balanced-accuracy": "balanced-error",
    "mae": "absolute-error",
    "mse": "squared-error",
}
_MOST_TRIES = 10**15


@dataclass(frozen=True, kw_only=True)
class Plan:
    """Every field is a JSON value, so that a certificate can carry its plan for a replay."""

    delta: float = 0.05
    metric: str | None = None
    k: int | None = None
    positive: str | None = None
    tolerance: float | None = None
    clip: float | None = None
    costs: Costs | None = None
    per_class: bool = False
    by: tuple[str, ...] = ()
    group: str | None = None
    baseline: str | None = None
    tried: int = 1
    threshold: float | None = None
    abstain: bool = False
    """Whether the threshold is to be chosen."""
    max_error: float | None = None
    anytime: bool = False
    exact_labels: bool = False

    def __post_init__(self) -> None:
        self._set("delta", check_delta(self.delta))
        self._set("by", tuple(dict.fromkeys(self.by)))
        if not isinstance(self.tried, Integral) or not 1 <= self.tried <= _MOST_TRIES:
            raise InputError(f"--tried is {self.tried!r}; give the number of models, 1 or more")
        self._set("tried", int(self.tried))
        for name in ("tolerance", "clip", "threshold", "max_error"):
            self._check_number(name)
        self._read_metric()
        self._check_settings()
        self._check_combinations()

    def _set(self, name: str, value: Any) -> None:
        object.__setattr__(self, name, value)

    def _check_number(self, name: str) -> None:
        if (value := getattr(self, name)) is not None:
            if not isinstance(value, Real) or not abs(float(value)) < 1e150:
                raise InputError(f"--{name.replace('_', '-')} is {value!r}; give a finite number")
            self._set(name, float(value))

    def _read_metric(self) -> None:
        implied = "cost" if self.costs else "error" if self.tolerance is None else "tolerance"
        name = re.sub(r"[_ ]", "-", str(self.metric or implied).strip().lower())
        if top := re.fullmatch(r"top-?([1-9]\d{0,3})(-error|-accuracy)?", name):
            name = "top-k"
            self._set("k", int(top[1]))
        self._set("metric", _ALIASES.get(name, name))
        if self.metric not in NAMES:
            raise InputError(f"there is no metric {name!r}; choose from {', '.join(NAMES)}")
        if self.metric == "top-k" and self.k is None:
            raise InputError("top-k needs its k; write it out, as in --metric top-5")

    def _check_settings(self) -> None:
        needs = {
            "--tolerance": (self.tolerance, ("tolerance",), "the largest miss that is no error"),
            "--clip": (self.clip, _CLIPPED, "a size, chosen beforehand, at which errors are cut"),
            "--costs": (self.costs, ("cost",), "the cost of each confusion"),
        }
        for flag, (value, metrics, meaning) in needs.items():
            if value is None and self.metric in metrics:
                raise InputError(f"the metric {self.metric} needs {flag}: {meaning}")
            if value is not None and self.metric not in metrics:
                raise InputError(f"{flag} goes with --metric {' or '.join(metrics)}")
        if self.positive is not None and self.metric not in ABOUT_ONE_CLASS:
            raise InputError(f"--positive goes with --metric {' or '.join(ABOUT_ONE_CLASS)}")
        if (self.tolerance or 0) < 0 or not self.cap > 0:
            raise InputError("--tolerance cannot be negative, and --clip must be above 0")
        low = 0 if self.baseline is None else -self.cap
        if self.max_error is not None and not low <= self.max_error <= self.cap:
            hint = "" if self.metric in GRADED else "; write 3% as 0.03"
            raise InputError(
                f"--max-error is {self.max_error:g}, but must be {low:g} to {self.cap:g}{hint}"
            )
        if self.abstain and self.max_error is None:
            raise InputError(
                "a threshold is chosen to meet a target; give --max-error, or fix --threshold"
            )

    def _check_combinations(self) -> None:
        given = {
            "--anytime": self.anytime,
            "--group": self.group is not None,
            "--by": bool(self.by),
            "--per-class": self.per_class,
            "--baseline": self.baseline is not None,
            "--abstain": self.abstain,
            "--threshold": self.threshold is not None,
        }
        no_graded = ["--anytime"] if self.metric in GRADED else []
        excluded = {
            "--anytime": ["--group", "--by", "--per-class", "--baseline", "--abstain"],
            "--baseline": ["--abstain", "--threshold"],
            "--abstain": ["--threshold"],
            f"--metric {self.metric}": {
                "balanced-error": ["--anytime", "--group", "--baseline"],
                "precision": ["--baseline"],
                "false-positive-rate": ["--per-class"],
                "top-k": ["--baseline"],
            }.get(str(self.metric), no_graded + ["--per-class"] * self.is_numeric),
        }
        for flag, others in excluded.items():
            for other in others:
                if given.get(flag, True) and given[other]:
                    raise InputError(f"{flag} does not go with {other}; leave one of them out")

    @property
    def is_numeric(self) -> bool:
        """Whether truth and predictions are numbers, or the loss is given, instead of labels."""
        return self.metric in _NUMERIC

    @property
    def cap(self) -> float:
        if self.costs is not None:
            return max(cost for row in self.costs.values() for cost in row.values())
        if self.clip is None:
            return 1.0
        return (
            math.copysign(self.clip**2, self.clip) if self.metric == "squared-error" else self.clip
        )

    @property
    def thresholds(self) -> tuple[float, ...]:
        return THRESHOLDS if self.abstain else () if self.threshold is None else (self.threshold,)

    def choices(self, n_candidates: int) -> int:
        return max(self.tried, n_candidates) * max(len(self.thresholds), 1)

    @property
    def headline_share(self) -> Fraction:
        """It cannot depend on how many classes or slices turn up, since the headline's own
        errors would then help to set its δ."""
        return Fraction(1, 2) if self.per_class or self.by else Fraction(1)

    def measure(self, label: str | None, threshold: float | None) -> Measure:
        setting = self.tolerance if self.k is None else float(self.k)
        name = str(self.metric)
        return Measure(name, label, setting, self.cap, threshold, self.baseline, self.group)

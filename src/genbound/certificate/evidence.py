"""What was counted, as frozen records. Each also reads as the mapping of a formula's arguments."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import FrozenInstanceError, dataclass
from typing import Any, Self, TypedDict, dataclass_transform

import msgspec


def plain_evidence(evidence: Mapping[str, Any]) -> dict[str, Any]:
    """Evidence as it reads back from JSON, so that a bound follows from exactly what is saved."""

    def plain(value: Any) -> Any:
        return dict(value) if isinstance(value, Mapping) else value.tolist()

    return json.loads(json.dumps(dict(evidence), allow_nan=False, default=plain))


@dataclass_transform(frozen_default=True, eq_default=False)
class Record(Mapping[str, Any]):
    """Without fields of its own, it holds whatever a theorem's formula takes and checks."""

    def __init_subclass__(cls) -> None:
        dataclass(cls, frozen=True, eq=False, repr=False)

    @classmethod
    def of(cls, evidence: Mapping[str, Any]) -> Self:
        values = plain_evidence(evidence)
        if cls is not Record:
            return msgspec.convert(vars(cls(**values)), cls, strict=False)
        record = cls()
        vars(record).update(values)
        return record

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]

    def __iter__(self) -> Iterator[str]:
        return iter(vars(self))

    def __len__(self) -> int:
        return len(vars(self))

    def __repr__(self) -> str:
        return repr(vars(self))

    def __setattr__(self, name: str, value: Any) -> None:
        raise FrozenInstanceError(f"cannot assign to field {name!r}")


class Count(Record):
    errors: int
    n: int


class ClassCounts(Record):
    errors: list[int]
    n: list[int]


class Paired(Record):
    """The rows on which only one of two models errs."""

    only_first: int
    only_second: int
    n: int


class Histogram(Record):
    levels: list[float]
    counts: list[float]
    loss_cap: float


class Differences(Record):
    """A histogram of one model's loss less another's."""

    differences: list[float]
    counts: list[float]
    loss_cap: float


class Ratio(Histogram):
    """Each level is the mean loss on a share of a group's rows."""

    concerned: list[float]


class RatioOfDifferences(Differences):
    concerned: list[float]


class StratumCounts(ClassCounts):
    shares: list[float]


class Weighted(Record):
    """A histogram of losses from `least` to `most`, each with a weight, from n draws."""

    losses: list[float]
    counts: list[float]
    concerned: list[float]
    least: float
    most: float
    sized_for: float
    n: int


class Pairs(Record):
    """The share of misordered pairs, and the rows of the rarer class."""

    risk: float
    n: int


class Blocks(Record):
    levels: list[float]
    counts: list[float]
    block: float


class Placements(Record):
    """Each row's share of misordered pairs: for the n rows of the rarer class, and the others."""

    levels: list[float]
    counts: list[float]
    other_levels: list[float]
    other_counts: list[float]
    n: int


class Residuals(Record):
    risk: float
    second_moment: float
    weight: float
    part_of: float
    n: int


class Curve(Record):
    """As `bounds.curves.Bands` takes them, with one minus the observed average precision."""

    positives: list[float]
    negatives: list[float]
    n: int
    is_exact: bool
    risk: float


class Summand(TypedDict):
    weight: float
    theorem: str
    evidence: Mapping[str, Any]


class Sum(Record):
    """A weighted sum of quantities that are each bounded at δ/`parts`."""

    terms: list[Summand]
    parts: int
    unseen: float
    """The weight of quantities with no draw, which count as 1."""


class Wrapped(Record):
    """One term, of whose quantity this is a rising function."""

    terms: list[Summand]


class Controlled(Wrapped):
    target: float


class Slices(Record):
    """Terms for each named slice that has a draw. For a gap, from above and from below in turn."""

    terms: list[Summand]
    names: list[str]
    most: float

"""Which rows count as one draw, and how they may be split."""

import math
from dataclasses import dataclass, field, replace
from typing import ClassVar, Literal

import numpy as np
import pandas as pd
from msgspec import Struct

from genbound.checks.copies import case_codes
from genbound.checks.similar_texts import joined_codes, similar_codes
from genbound.core.arrays import Floats, Mask, Rows
from genbound.core.errors import InputError
from genbound.core.provenance import holdout_rows
from genbound.tables.batch import GROUP, TIME, Batch, Coded, refuse_gaps
from genbound.tables.cells import column_kind, split_cells
from genbound.tables.labels import answer_key
from genbound.tables.limits import MIN_ROWS
from genbound.tables.names import match_columns
from genbound.tables.notation import joined, with_texts_as_times
from genbound.tables.wording import counted, quoted

FEWEST_DRAWS = 5
"""Below this, even a model that never errs is not shown to beat a coin."""
_FEWEST_PERIODS = 30
_PERIODS_TO_TUNE_ON = 8


class DependentRows(InputError):
    """The rows do not give the independent draws that a bound needs."""


@dataclass(frozen=True)
class Columns:
    """What a table holds beside truth and answers, row for row."""

    features: pd.DataFrame
    others: pd.DataFrame = field(default_factory=pd.DataFrame)

    def take(self, rows: Rows) -> "Columns":
        return Columns(*(f.iloc[rows] if len(f) else f for f in (self.features, self.others)))

    def __getitem__(self, name: str) -> pd.Series:
        if name in self.others:
            return self.others[name]
        both = [*self.others.items(), *self.features.items()]
        return both[match_columns([name], [str(label) for label, _ in both])[0]][1]


class Sampling(Struct, frozen=True, kw_only=True, tag_field="kind"):
    basis: Literal["assumed", "checked", "declared", "named", "found", "drawn"] = "assumed"
    """Independence is assumed, checked, declared or drawn. Anything else is named or found."""
    evidence: str | None = None
    """What the check found or, if it found nothing, which part of the rows it read."""
    texts: tuple[str, ...] = ()
    """Columns of free text with near-copies. Where other things make the draws, a held row that
    nearly repeats a training row's text is left out."""

    unit: ClassVar[str] = "row"
    """What counts as one draw."""
    can_grow: ClassVar[bool] = True
    """Whether its draws are the table's own, and not cut from it anew as rows are added."""
    wording: ClassVar[tuple[str, str]] = "independent rows", "on new rows"
    """The reading, and for whom a bound holds."""
    assumption: ClassVar[str] = (
        "The {0}s, and the new {0}s, are independent draws from one unchanging population."
    )

    @property
    def group(self) -> str | None:
        """What the rows of one draw share, if a draw can have several."""
        return {"row": None, "group": self.group_column}.get(self.unit, self.unit)

    @property
    def group_column(self) -> str | None:
        return None

    @property
    def columns(self) -> tuple[str, ...]:
        """Those that it names."""
        return () if self.group_column is None else (self.group_column,)

    @property
    def in_words(self) -> str:
        return self.wording[0].format(self)

    @property
    def new_rows(self) -> str:
        return self.wording[1].format(self) + self._with_new_text

    @property
    def _with_new_text(self) -> str:
        return ", with a new text," * bool(self.texts and self.unit != "case")

    def unlike_training(self, training: Rows, held: Rows, columns: Columns) -> Rows:
        """Given the training rows, these held rows are still independent draws, of new texts."""
        for name in self.texts:
            codes = similar_codes(columns[name])
            held = held[~np.isin(codes[held], codes[training])]
        return held

    @property
    def assumptions(self) -> tuple[str, ...]:
        declared = "As you declared, new rows come from the same customers and period as these."
        return self.assumption.format(self.unit), *[declared] * (self.basis == "declared")

    def marked(self, rows: Batch, columns: Columns) -> Batch:
        """`rows` with the `GROUP` and the `TIME` that this sampling needs."""
        if self.group_column is None:
            return rows
        if GROUP not in rows.columns:
            rows = rows.having(GROUP, Coded.from_values(columns[self.group_column]))
        if self.basis == "named":  # in a column that was found, rows without a value are one group
            refuse_gaps(rows, rows.columns[GROUP].blank(), "group", "give each row its group")
        return rows

    def split(
        self, rows: Batch, seed: int, exact: bool, share: float | None = None
    ) -> tuple[Rows, Rows]:
        """The rows that train and those that are held out, each shuffled. No label is read."""
        if self.group is None:
            return holdout_rows(len(rows), seed, share).split()
        groups = group_codes(rows.columns[GROUP], exact)
        held_groups = holdout_rows(max(2, int(groups.max()) + 1), seed, share).split()[1]
        is_held = np.isin(groups, held_groups)
        return _shuffled(~is_held, seed), _shuffled(is_held, seed)

    def folds(self, training: Batch, exact: bool) -> Rows | None:
        """Codes for rows that a learner must keep in one fold when it tunes."""
        return None if self.group is None else group_codes(training.columns[GROUP], exact)

    def draws(self, held: Batch, exact: bool) -> Batch:
        """`held`, in which `GROUP` tells the draws apart."""
        return held

    def one_of_each(self, rows: Batch, seed: int, exact: bool) -> Rows:
        """A random row of each draw. These are independent, as any theorem may ask."""
        if self.group is None:
            return np.arange(len(rows))
        if not self.can_grow:
            cause = "a bound on the training rows needs independent rows"
            raise self.refusal(cause, "use a hold-out")
        order = np.random.RandomState([seed, 1]).permutation(len(rows))
        firsts = np.unique(group_codes(rows.columns[GROUP], exact)[order], return_index=True)[1]
        self.check_enough(len(firsts), fewest=MIN_ROWS)
        return np.sort(order[firsts])

    def check_enough(self, draws: int, fewest: int = FEWEST_DRAWS) -> None:
        if self.group is not None and draws < fewest:
            raise self.refusal(
                f"only {counted(draws, self.unit)} would give the bound, too few to prove anything",
                f"supply more {self.unit}s",
            )

    def refusal(self, cause: str, remedy: str) -> DependentRows:
        why = f" ({self.evidence})" if self.evidence else ""
        return DependentRows(
            f"the rows are read as {self.in_words}{why}, and {cause}; {remedy} or, if new rows "
            "come from the same customers, categories and period as these, declare them "
            "--independent"
        )


class Independent(Sampling, frozen=True, kw_only=True, tag="independent"):
    """Each row is a draw of its own."""


class Grouped(Sampling, frozen=True, kw_only=True, tag="grouped"):
    """Rows that share a value of `column` are one draw, with any dependence among them."""

    column: str

    unit = "group"
    wording = "groups by `{0.column}`", "on a random row for a new `{0.column}`"

    @property
    def group_column(self) -> str:
        return self.column


class Copies(Sampling, frozen=True, kw_only=True, tag="copies"):
    """Rows with equal features are one draw, as are those that nearly share one of the `texts`."""

    unit = "case"
    wording = "cases with copies", "on a new case, however often it is copied,"

    def marked(self, rows: Batch, columns: Columns) -> Batch:
        codes = case_codes(columns.features)
        if self.texts:
            alike = (similar_codes(columns[name]) for name in self.texts)
            codes = joined_codes([pd.factorize(codes)[0], *alike])
        return rows.having(GROUP, Coded.from_numbers(codes))


class Runs(Sampling, frozen=True, kw_only=True, tag="runs"):
    """Each `length` neighbouring rows are one draw."""

    length: int

    unit, can_grow = "run", False
    wording = (
        "runs of {0.length:,} neighbours",
        "on a random row of a new run of {0.length:,} neighbouring rows",
    )

    def __post_init__(self) -> None:
        if not 0 < self.length < 2**62:
            raise InputError("a run needs at least one row")

    def marked(self, rows: Batch, columns: Columns | None, first_row: int = 0) -> Batch:
        runs = np.arange(first_row, first_row + len(rows)) // self.length
        return rows.having(GROUP, Coded.from_numbers(runs))

    def split(
        self, rows: Batch, seed: int, exact: bool, share: float | None = None
    ) -> tuple[Rows, Rows]:
        """A person may straddle two runs, so the rows beside a held run do not train."""
        training, held = super().split(rows, seed, exact, share)
        ahead, margin = np.append(np.sort(held), np.inf), math.ceil(self.length / 4)
        is_far = ahead[np.searchsorted(ahead, training - margin)] > training + margin
        if not is_far.any():
            cause = "no row lies far enough from the held runs to train on"
            raise self.refusal(cause, "supply more rows")
        return training[is_far], held


class Ordered(Sampling, frozen=True, kw_only=True, tag="ordered"):
    """The latest rows certify, and a period of neighbouring times is one draw.

    With `groups`, a whole group lies at the time of its first row.
    """

    column: str
    groups: str | None = None
    finer: tuple[str, ...] = ()
    """Where `column` is a year, the columns of its month and day."""

    unit, can_grow = "period", False
    assumption = (
        "The periods that gave the bound, and later ones, are like independent draws from one "
        "population. No data can prove that, and a trend or a change of season breaks it."
    )

    @property
    def in_words(self) -> str:
        clock = "`, `".join((self.column, *self.finer))
        return f"periods of `{clock}`" + f" with whole `{self.groups}`s" * bool(self.groups)

    @property
    def new_rows(self) -> str:
        whose = f", for a new `{self.groups}`," * bool(self.groups)
        return f"on a random row{whose} in a later period of `{self.column}`{self._with_new_text}"

    @property
    def group_column(self) -> str | None:
        return self.groups

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column, *self.finer, *filter(None, [self.groups]))

    def marked(self, rows: Batch, columns: Columns) -> Batch:
        rows, is_named = super().marked(rows, columns), self.basis == "named"
        clock = (self.column, *self.finer)
        times = joined(*(_as_times(columns[name], name, is_named=is_named) for name in clock))
        if is_named:
            refuse_gaps(rows, np.isnan(times), "time", "give each row its time")
        return rows.having(TIME, np.where(np.isnan(times), -np.inf, times))

    def split(
        self, rows: Batch, seed: int, exact: bool, share: float | None = None
    ) -> tuple[Rows, Rows]:
        starts = self._starts(rows, exact)
        cut = np.sort(starts)[holdout_rows(len(rows), seed, share).fixing]
        # The late rows of an early group neither train nor certify.
        is_early = rows.columns[TIME] < cut
        if not is_early.any():
            cause = "too many start at the first time to train on"
            raise self.refusal(cause, "supply earlier rows")
        return _shuffled(is_early, seed), _shuffled(starts >= cut, seed)

    def folds(self, training: Batch, exact: bool) -> Rows:
        return _periods(self._starts(training, exact), _PERIODS_TO_TUNE_ON)

    def draws(self, held: Batch, exact: bool) -> Batch:
        # With √n periods, both their number and their length grow with the table.
        count = max(_FEWEST_PERIODS, math.isqrt(len(held)))
        periods = Coded.from_numbers(_periods(self._starts(held, exact), count))
        columns = {role: column for role, column in held.columns.items() if role != TIME}
        return replace(held, columns=columns | {GROUP: periods})

    def _starts(self, rows: Batch, exact: bool) -> Floats:
        times = rows.columns[TIME]
        if self.groups is None:
            return times
        groups = group_codes(rows.columns[GROUP], exact)
        return pd.Series(times).groupby(groups).transform("min").to_numpy()


_ITS_POPULATION = (
    "The bound is for the locked population. It holds for new {0}s only as far as they are like it."
)


class Sampled(Independent, frozen=True, kw_only=True, tag="sampled"):
    """genbound drew the rows from a table with replacement, so they are independent."""

    population: str
    size: int
    splits_answers: bool = False
    """Whether the rows that the model calls positive are exactly one stratum."""

    wording = "random draws, with replacement", "on the {0.size:,} rows of `{0.population}`"
    assumption = _ITS_POPULATION


class SampledGroups(Grouped, frozen=True, kw_only=True, tag="sampled groups"):
    population: str
    size: int

    wording = (
        "random draws of a whole `{0.column}`, with replacement",
        "on a random row for a random `{0.column}` of `{0.population}`",
    )
    assumption = _ITS_POPULATION


AnySampling = Independent | Grouped | Copies | Runs | Ordered | Sampled | SampledGroups


def group_codes(groups: Coded, exact: bool) -> Rows:
    """Numbered as they first appear. Two spellings of one group must not count as independent."""
    keys = np.array([answer_key(text, exact) for text in groups.texts], object)
    return pd.factorize(pd.factorize(keys)[0][groups.codes])[0]


def _shuffled(chosen: Mask, seed: int) -> Rows:
    order = np.random.RandomState(seed).permutation(len(chosen))
    return order[chosen[order]]


def _periods(times: Floats, count: int) -> Rows:
    """About `count` periods of equally many rows, in order. Equal times stay together."""
    return np.searchsorted(np.sort(times), times) * count // len(times)


def _as_times(column: pd.Series, name: str, *, is_named: bool) -> Floats:
    cells = with_texts_as_times(split_cells(column))
    if is_named and cells.texts:
        raise InputError(
            f"column {quoted(name)} has {quoted(cells.texts[0])}, which is no time; "
            "give --time a column of dates or numbers"
        )
    return np.where(cells.kinds == column_kind(cells, None), cells.values, np.nan)

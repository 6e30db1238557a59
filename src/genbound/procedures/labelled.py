"""A table to train on, from a file or from Python, and its rows as a sampling reads them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from genbound.adapters import Adapter
from genbound.certificate.declarations import UNSEEN
from genbound.certificate.plan import Plan
from genbound.certificate.records import DataRecord, Kind, Origin, Roles, file_name
from genbound.checks.columns import data_warnings
from genbound.checks.copied_files import refuse_copied_files
from genbound.checks.label_means import refuse_label_means
from genbound.core.arrays import Floats, Rows
from genbound.core.frames import column_names, take_columns
from genbound.core.provenance import Provenance
from genbound.core.sample import Sample
from genbound.evaluate.doubts import even_classes
from genbound.evaluate.labels import told_apart
from genbound.evaluate.outside import data_record
from genbound.evaluate.roles import STRATUM, WEIGHT, answer_role, score_role, slice_role
from genbound.evaluate.spellings import check_percentages, check_truth, skips_markers
from genbound.evaluate.weights import refuse_weighted_rows
from genbound.learners.naming import stray_rows
from genbound.procedures.in_memory import as_frame
from genbound.procedures.outside.arguments import Beside, is_column, is_model
from genbound.procedures.outside.models import Asker
from genbound.procedures.scoring import class_sizes, written_labels
from genbound.sampling import choosing
from genbound.sampling.designs import Columns, group_codes
from genbound.tables import LabelledTable, ReadOptions, read_labelled
from genbound.tables.batch import GROUP, TIME, TRUTH, Batch
from genbound.tables.cells import DATE, is_prose, split_cells
from genbound.tables.digest import split_seed, table_digest
from genbound.tables.names import fold
from genbound.tables.stream import Table

_NO_FEATURES = "strata", "weight", "baseline_score"
_BACKBONE = "The backbone was not trained on these rows, as it may have been on public texts."


@dataclass(frozen=True)
class LabelledRows:
    sample: Sample
    roles: dict[str, Any] = field(default_factory=dict)
    """Groups, slices and a baseline's answers, as the columns of a batch."""
    others: pd.DataFrame = field(default_factory=pd.DataFrame)
    """Columns that are no features, but may still tie rows together."""
    is_numeric: bool = False
    data: DataRecord = field(default_factory=DataRecord)
    origin: Origin = field(default_factory=Origin)
    file: LabelledTable | None = None
    rows_read: int = 0
    warnings: tuple[str, ...] = ()
    unlabelled: int = 0
    rival: Any = None
    """A baseline that is a model. Like the `loss`, a replay needs it again."""
    loss: Any = None

    @classmethod
    def read(
        cls,
        path: Path,
        columns: Roles,
        options: ReadOptions,
        plan: Plan | None = None,
        baseline_model: Path | None = None,
    ) -> Self:
        plan, target = plan or Plan(), str(columns.target)
        is_numeric, sampling = plan.measure.is_numeric, plan.sampling
        group = sampling.group_column if sampling.basis == "named" else None
        texts = {slice_role(position): name for position, name in enumerate(plan.sliced)}
        texts |= {GROUP: group} if group is not None else {}
        numbers = {TRUTH: target} if is_numeric else {}
        answers = {answer_role(None, rank): name for rank, name in enumerate(columns.baseline)}
        (numbers if is_numeric else texts).update(answers)
        texts |= {} if plan.strata is None else {STRATUM: plan.strata}
        beside = {WEIGHT: plan.weight, score_role(None): columns.baseline_score}
        numbers |= {role: name for role, name in beside.items() if name is not None}
        # Strata and weights tell how a row was drawn, and may give its label away.
        design = (n for n in (plan.strata, *beside.values()) if n and fold(n) != fold(target))
        table = read_labelled(
            path,
            target,
            drop=[*columns.drop, *columns.baseline, *design],
            options=options,
            texts=texts,
            numbers=numbers,
            skip_markers=skips_markers(plan),
        )
        check_percentages(table.percentages, plan)
        if not plan.counts_as_version_1:
            refuse_copied_files(Table(path, {}, {}, options, [target]), None, may_overlap=True)
        sample = Sample(
            table.features, table.label_keys, spellings=None if is_numeric else table.labels
        )
        n_spellings = 0 if is_numeric else len({text.strip() for text in set(table.labels)})
        origin = Origin(
            columns=replace(columns, target=table.target),
            baseline_model=file_name(baseline_model),
            merged_labels=n_spellings > len(set(table.label_keys)),
        )
        data, unlabelled = (
            data_record(path, options),
            0 if plan.counts_as_version_1 else table.unlabelled,
        )
        read = data, origin, table, table.rows_read, table.warnings, unlabelled
        return cls(sample, table.roles.columns, table.dropped, is_numeric, *read)

    @classmethod
    def of(cls, sample: Sample, plan: Plan, beside: Beside, *, numeric: bool = False) -> Self:
        """Columns that have a role, but for groups and times, are taken out of the features."""
        X, rival = sample.features, beside.rival
        named: list[Any] = [beside.baseline, *map(beside.names.get, _NO_FEATURES)]
        if unused := tuple(name for name in named if is_column(name, X)):
            rest = [i for i, name in enumerate(column_names(X) or ()) if name not in unused]
            sample = replace(sample, features=take_columns(X, rest))
        beside.check_aligned_with({"X": X})
        roles = beside.roles(plan, len(sample))
        model = rival if is_model(rival) else None
        if rival is not model:
            classes = None if numeric else np.unique(sample.labels).tolist()
            asker = Asker(plan, sample.labels, roles, classes=classes, loss=beside.loss)
            asker.ask(rival, None, is_baseline=True)
            roles = asker.columns
        others, origin = beside.others(len(sample)), Origin(unused=unused)
        return cls(sample, roles, others, numeric, origin=origin, rival=model, loss=beside.loss)

    @cached_property
    def columns(self) -> Columns:
        return Columns(choosing.as_table(self.sample.features), self.others)

    def read_for(self, model: Adapter, plan: Plan) -> Any:
        """The rows as an outside model takes them. It may name a file's dropped columns."""
        if (file := self.file) is None:
            return self.sample.features
        names = model.columns_among(file.source.names) or list(self.sample.features)
        frame = model.read(file.source, names, plan.takes_values_as_written)[0]
        return frame.iloc[np.flatnonzero(file.used)]

    def record(self, used: Sample) -> DataRecord:
        """The table by the hash of its labels and of the features that the model takes."""
        return replace(self.data, sha256=table_digest(as_frame(used.features), used.labels))

    def drawn(self, plan: Plan, seed: int) -> "Drawn":
        """Under the plan's sampling or, if that is only assumed, under the cautious reading."""
        features, labels, own = self.sample.features, self.sample.labels, self.origin.columns
        if labels.dtype.kind in "OUS":
            written = list(map(str, written_labels(self.sample)))
            keys = dict(zip(written, map(str, labels), strict=True))
            check_truth(Counter(written), keys.__getitem__, plan, named=own.classes or ())
        refuse_weighted_rows([self.columns.features, self.others], labels, plan)
        if UNSEEN not in plan.declared:
            refuse_label_means(self.columns.features, labels, self.others)
        spoken_for = [*own.baseline, *filter(None, [own.baseline_score, plan.strata, plan.weight])]
        candidates = replace(self.columns, others=_without(self.others, spoken_for))
        strata = group_codes(self.roles[STRATUM], plan.exact_labels) if plan.strata else None
        found = choosing.before_training(
            plan.sampling, candidates, labels, numeric=self.is_numeric, strata=strata
        )
        derived = split_seed(seed, features, labels)
        return Drawn(self, replace(plan, sampling=found), derived, seed)

    def summary(self, unused: Sequence[str] = ()) -> str:
        names = ", ".join(f"`{name}`" for name in unused)
        return (
            f"{self.data.file}: {self.rows_read:,} rows read, {len(self.sample):,} used, "
            f"{self.sample.features.shape[1] - len(unused):,} feature columns"
        ) + f"; no feature, as new rows would have new values: {names}" * bool(names)


@dataclass(frozen=True)
class Drawn:
    """A table with its sampling and the seed of its split, both settled."""

    table: LabelledRows
    plan: Plan
    seed: int
    given_seed: int | None

    @cached_property
    def marked(self) -> Batch:
        table = self.table
        rows = Batch(table.roles, table.file.lines if table.file else range(len(table.sample)))
        return self.plan.sampling.marked(rows, table.columns)

    def split(self) -> tuple[Rows, Rows]:
        plan, sampling = self.plan, self.plan.sampling
        training, held = sampling.split(self.marked, self.seed, plan.exact_labels, plan.held_share)
        return training, sampling.unlike_training(training, held, self.table.columns)

    def planning(self, **changes: Any) -> "Drawn":
        return replace(self, plan=replace(self.plan, **changes))

    @property
    def assumptions(self) -> list[str]:
        return [_BACKBONE] * (self.table.sample.backbone is not None)

    @property
    def even_classes(self) -> list[str]:
        return even_classes(class_sizes(self.table.sample), self.plan)

    def held(self, rows: Rows) -> Batch:
        """The roles of these held rows, with a group for each draw."""
        sampling = self.plan.sampling
        batch = sampling.draws(self.marked.take(rows), self.plan.exact_labels)
        if sampling.group is not None:
            sampling.check_enough(len(np.unique(batch.columns[GROUP].codes)))
        return batch

    def owners(self, rows: Rows) -> Rows | None:
        """Equal for those of these rows that are of one group, case or run."""
        groups = self.marked.columns.get(GROUP)
        return None if groups is None else group_codes(groups[rows], self.plan.exact_labels)

    def independent_rows(self, *, keep_columns: bool = False) -> Sample:
        """For a theorem that needs them: a random row of each group, without the group's name."""
        kept = self.plan.sampling.one_of_each(self.marked, self.seed, self.plan.exact_labels)
        sample = self.table.sample if keep_columns else self.without_group()
        return sample if len(kept) == len(sample) else sample.take(kept)

    def no_features(self, training: Rows) -> list[str]:
        """Columns that in the training rows tell the time, or are labels of the groups and no more.

        A model that read the clock would meet, in every later period, values that were never tried.
        """
        sampling, marks = self.plan.sampling, self.marked.take(training).columns
        if not (named := list(map(fold, sampling.columns))):
            return []
        clock, group = named[0] if TIME in marks else None, sampling.group_column
        return [
            str(name)
            for name, column in self.table.columns.features.iloc[training].items()
            if (clock and (fold(str(name)) == clock or _tells_time(column, marks[TIME])))
            or (group and _only_names(column, marks[GROUP].codes, fold(str(name)) == fold(group)))
        ]

    def without(self, names: Sequence[str]) -> Sample:
        """The sample less these named columns, as long as one is left."""
        sample, features = self.table.sample, self.table.sample.features
        if not (known := column_names(features)) or not all(isinstance(n, str) for n in known):
            return sample
        rest = _without(features, names)
        return replace(sample, features=rest) if 0 < rest.shape[1] < features.shape[1] else sample

    def without_group(self) -> Sample:
        return self.without(list(filter(None, [self.plan.sampling.group_column])))

    def origin(self, kind: Kind, used: Sample) -> Origin:
        before, after = (column_names(one.features) or () for one in (self.table.sample, used))
        unused = (*self.table.origin.unused, *(name for name in before if name not in after))
        labels = used.labels if used.labels.dtype.kind in "OU" else used.labels[:0]
        alike = told_apart(map(str, pd.unique(labels)))
        strays = set(labels[stray_rows(labels)]) if alike else set()
        apart = tuple(text for text in alike if text not in strays)
        return replace(self.table.origin, kind=kind, unused=unused, kept_apart=apart)

    def on_training_rows(self, kind: Kind, rows: Provenance, sample: Sample) -> dict[str, Any]:
        """The fields of a certificate whose bound comes from the `independent_rows`, `sample`."""
        return {
            "plan": self.plan,
            "rows": self.provenance(rows, len(sample)),
            "origin": self.origin(kind, sample),
            "data": self.table.record(self.without_group()),
            "also_assumes": (*self.assumptions, *self.even_classes),
        }

    def provenance(self, rows: Provenance, n_used: int) -> Provenance:
        rows = replace(rows, unused=len(self.table.sample) - n_used)
        return replace(rows, given_seed=self.given_seed, unlabelled=self.table.unlabelled)

    def warnings(self, sample: Sample, training: Rows | None = None, held: Any = ()) -> list[str]:
        """Doubts about the file and its columns. By default every row trains."""
        features, marked = choosing.as_table(sample.features), self.marked
        if self.plan.sampling.unit == "period":
            features = _without(features, self.plan.sampling.columns)
        if features.empty or self.table.is_numeric:
            return list(self.table.warnings)
        rows = np.arange(len(sample)) if training is None else training
        is_whole = len(sample) == len(marked)
        groups = marked.columns[GROUP].codes if is_whole and GROUP in marked.columns else None
        lines = marked.lines if is_whole else None
        doubts = data_warnings(features, sample.labels, rows, held, groups, lines)
        return [*self.table.warnings, *doubts]


def _without(frame: Any, names: Sequence[str]) -> Any:
    unwanted = set(map(fold, names))
    kept = [i for i, n in enumerate(column_names(frame) or ()) if fold(str(n)) not in unwanted]
    return take_columns(frame, kept) if names else frame


def _only_names(column: pd.Series, groups: Rows, is_the_group: bool) -> bool:
    """Whether it has a value for each group, and is no measurement, date or free text."""
    cells = split_cells(column)
    if (cells.kinds == DATE).any() or (np.nan_to_num(cells.values) % 1).any() or is_prose(cells):
        return False
    values = pd.factorize(cells.values, use_na_sentinel=False)[0]
    return is_the_group or np.array_equal(values, pd.factorize(groups)[0])


def _tells_time(column: pd.Series, times: Floats) -> bool:
    """Whether it rises with the time, in more steps than chance or a switch would give."""
    cells = split_cells(column)
    steps = np.diff(cells.values[np.lexsort((cells.values, times))])
    is_timed = len(np.unique(times)) > 10
    return is_timed and not cells.texts and bool((steps >= 0).all() and (steps > 0).sum() >= 10)

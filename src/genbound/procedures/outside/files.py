"""Certifying from tables on disk: columns of predictions, or a model's file."""

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from genbound.certificate.certificate import Certificate
from genbound.certificate.declarations import UNSEEN
from genbound.certificate.plan import Plan
from genbound.certificate.records import Origin, Roles, file_name
from genbound.checks.candidates import id_evidence, is_id_by_name_alone, is_repeated_id
from genbound.checks.copied_files import refuse_copied_files
from genbound.checks.copies import telling_columns
from genbound.checks.overlap import refuse_training_part, training_overlap
from genbound.core.errors import InputError
from genbound.evaluate.answers import as_grades
from genbound.evaluate.outside import Candidate, Source, certificate_for, data_record
from genbound.evaluate.roles import (
    BASELINE,
    STRATUM,
    WEIGHT,
    answer_role,
    chance_role,
    confidence_role,
    score_role,
    slice_role,
    spread_role,
)
from genbound.evaluate.sampled import (
    cautious_plan,
    check_same_rows,
    rows_checked,
    tallied,
    unsearched,
)
from genbound.evaluate.spellings import check_percentages
from genbound.evaluate.weights import ROWS_READ, may_be_weights, refuse_weighted_rows
from genbound.procedures.outside.row_ids import RowIds
from genbound.sampling.designs import Columns, Ordered
from genbound.tables import ReadOptions
from genbound.tables.batch import GROUP, ID, TRUTH, Batch, Coded, concatenate
from genbound.tables.digest import table_digest
from genbound.tables.joining import join
from genbound.tables.names import fold, with_fields
from genbound.tables.stream import Table
from genbound.tables.wording import listed_texts, quoted

if TYPE_CHECKING:
    from genbound.adapters import Adapter

_OF_NUMBERS = "confidence", "score", "spread", "chance", WEIGHT


@dataclass(kw_only=True)
class FileJob:
    plan: Plan
    table: Path
    columns: Roles
    options: ReadOptions = field(default_factory=ReadOptions)
    models: Sequence[Path] = ()
    baseline_model: Path | None = None
    join: Path | None = None
    train: Path | None = None
    allow_pickle: bool = False
    is_labelled: bool = True
    """If not, the table lacks the truth, or the grades."""
    rows_read: int = field(init=False, default=0)

    def __post_init__(self) -> None:
        columns, plan = self.columns, self.plan
        if not (columns.predictions or columns.scores or columns.probabilities or self.models):
            raise InputError(
                "name the predictions with --prediction COL or --score COL, or the --model FILE"
            )
        if columns.predictions and len(columns.scores) not in (0, len(columns.predictions)):
            raise InputError("give each candidate both its --prediction and its --score")
        are_several = len(self._column_candidates) + len(self.models) > 1
        covers = (columns.spread, "interval"), (columns.probabilities, "prediction-set")
        for column, metric in covers:
            if column and plan.metric != metric:
                raise InputError(
                    "--spread is for intervals, and --probabilities for sets; give --coverage"
                )
            if column and are_several:
                raise InputError("--spread and --probabilities belong to one model; give --tried")
        if columns.scores and not plan.reads_scores:
            raise InputError("--score goes with --cutoff, or with a metric such as auc")
        if columns.predictions and not plan.reads_answers:
            raise InputError(
                "these choices read scores and no --prediction; name them with --score"
            )
        needs_truth = self.is_labelled and (plan.measure.reads_truth or self.model_files)
        if columns.target is None and needs_truth:
            raise InputError("name the column of true values with --target")
        if not plan.measure.reads_truth and self.model_files:
            raise InputError("--loss and --grade name a column, so they need no model")
        if self.join is not None and (columns.id is None or self.model_files):
            raise InputError("--join needs --id, the column that both files have, and no --model")
        if self.join is None and columns.target is not None and plan.measure.reads_truth:
            answers = [*columns.predictions, *columns.baseline, *columns.scores]
            if columns.target.strip() in map(str.strip, answers):
                raise InputError(f"{quoted(columns.target)} is the truth; name the predictions")
        if plan.ranks and columns.predictions and len(columns.predictions) != plan.ranks:
            raise InputError(
                f"top-{plan.ranks} needs {plan.ranks} --prediction columns, one for each guess"
            )
        if columns.confidence is not None and are_several:
            raise InputError("--confidence belongs to one model; certify one, with --tried")
        if plan.thresholds and self._column_candidates and columns.confidence is None:
            raise InputError("to abstain, name the column of confidences with --confidence")

    def run(self, *, check: bool = True) -> Certificate:
        """`check` looks for dependence, unless the plan says how the rows were drawn."""
        plan, table = self.plan, self._table(self.plan)
        source, scored, features = self._ask(table)
        others = _less(table.header, self._spoken_for)
        batches = self._batches(table, source, scored)
        if check and plan.sampling.basis == "assumed":
            batches, plan = self._checked(batches, table, features)
            if plan.sampling.group_column is not None:
                batches = self._batches(table := self._table(plan), source, scored)
        source.warnings += self._training_overlap(table, plan)

        def columns() -> Columns:
            if not isinstance(sampling := plan.sampling, Ordered):
                return Columns(table.glance(features or _less(others, plan.sliced)))
            read = table.frame if sampling.basis == "named" else table.glance
            return Columns(pd.DataFrame(), read([sampling.column, *sampling.finer]))

        tally = tallied(plan, (ids := RowIds()).noted(batches), len(source.candidates), columns)
        check_percentages(table.percentages, plan)
        if not plan.counts_as_version_1:
            if check:
                self._refuse_unfair_rows(table, others, plan)
            may_repeat = plan.sampling.group is not None or plan.sampling.basis == "declared"
            source.digest += ids.digest(may_repeat=may_repeat)
        self.rows_read = tally.rows_read
        source.warnings = list(dict.fromkeys([*table.notes, *source.warnings]))
        return certificate_for(tally, source)

    def whole(self, texts: Mapping[str, str]) -> tuple[Batch, Source]:
        """Every row, uncounted and in order. `texts` names further columns, by role."""
        source, scored, _ = self._ask(table := self._table(self.plan))
        source.refuse_draws(
            "answer otherwise at each run; save its predictions, and name them with --prediction"
        )
        rows = concatenate(list(self._batches(table, source, scored)) or [table.whole()])
        has_answers = self._answer_roles and (self.columns.predictions or self.columns.baseline)
        is_all = len(rows) and (has_answers or TRUTH in table.numbers)  # else they are yet to come
        check_percentages(table.percentages, self.plan, is_all=bool(is_all))
        refuse_copied_files(table, self.columns.target, table.notes)
        source.warnings += self._training_overlap(table, self.plan)
        source.warnings = list(dict.fromkeys([*table.notes, *source.warnings]))
        if texts:  # apart, as a model that takes columns by position leaves out those with a role
            more = concatenate(list(Table(self.table, texts, {}, self.options, table.wanted)))
            check_same_rows(len(more), rows)
            rows = Batch(rows.columns | more.columns, rows.lines)
        return rows, source

    def searched(self, table: Table) -> list[str]:
        """The columns that may tie rows together."""
        return _less(table.names, [*self._spoken_for, *unsearched(self.plan)])

    @property
    def _spoken_for(self) -> list[str]:
        return [*self._answer_roles.values(), self.columns.target or ""]

    def _ask(self, table: Table) -> tuple[Source, dict[str, Any], tuple[str, ...]]:
        """With the answers of any models in files, and the features of the first."""
        plan, roles = self.plan, self.columns
        models = tuple(path.resolve().name for path in self.models)
        others = file_name(self.baseline_model), file_name(self.join)
        origin = Origin("outside", roles, models, *others, train=file_name(self.train))
        source = Source(origin, data_record(self.table, self.options), classes=roles.classes or ())
        kind = "predictions" if roles.predictions else "scores"
        kind = "grades" if plan.measure.reads_grades else kind
        for names in self._column_candidates:
            where = ", ".join(map(quoted, names or [f"{roles.probabilities}…"]))
            source.candidates.append(Candidate(f"the {kind} in {where}"))
        if not self.model_files:
            return source, {}, ()
        from genbound.procedures.outside.models import Asker, open_for_table  # and every learner

        rows, features = table.whole(), list[tuple[str, ...]]()
        truth = rows.columns.get(TRUTH, Coded(np.zeros(len(rows), int), [""]))
        asker = Asker(plan, truth, rows.columns, source)
        for position, path in enumerate(self.model_files):
            adapter = open_for_table(path, roles.classes, allow_pickle=self.allow_pickle)
            names = self._features(table, adapter)
            X, parsed = adapter.read(table, names, plan.takes_values_as_written)
            if names not in features:
                features.append(names)
                source.digest += table_digest(parsed)
            check_same_rows(len(X), rows)
            if adapter.columns is None:
                assumed = f"The model's features are {listed_texts(names)}, in order."
                adapter.assumptions += (assumed,)
            asker.ask(adapter, X, is_baseline=position == len(self.models))
        return source, asker.columns, features[0]

    def _features(self, table: Table, adapter: "Adapter") -> tuple[str, ...]:
        """The model's own names or, if it has none, the table's other columns in their order."""
        plan, roles = self.plan, self.columns
        if adapter.columns is not None:
            if roles.target is not None and fold(roles.target) in map(fold, adapter.columns):
                raise InputError(
                    f"the model takes the target {quoted(roles.target)} as a feature; "
                    "train it without that"
                )
            return adapter.columns_among(table.header)

        def without(*unused: str) -> tuple[str, ...]:
            gone = {table.names[at] for name in unused for at in with_fields(name, table.names)}
            return tuple(name for name in table.header if name not in gone)

        # A column that gives slices, groups or times may well be a feature too. The width decides.
        ties = {*plan.sampling.columns, *filter(None, [plan.strata])} - {roles.target}
        used = {*table.wanted, *filter(None, [roles.id])} - {*plan.sliced, *ties} | {*roles.drop}
        if adapter.n_features is None:
            return without(*used, *plan.sliced, *(() if plan.sampling.basis == "found" else ties))
        for names in without(*used), without(*used, *ties), without(*used, *ties, *plan.sliced):
            if adapter.n_features == len(names):
                return names
        raise InputError(
            f"the model takes {adapter.n_features} features by position, and the table has "
            f"{len(names)} other columns ({listed_texts(names)}); "
            "leave out the extra ones with --drop"
        )

    def _training_overlap(self, table: Table, plan: Plan) -> list[str]:
        if self.train is None:
            return []
        keys = {"id": self.columns.id, "group": plan.sampling.group_column}
        compared = _less(_less(table.header, self._spoken_for), self.columns.drop)
        return training_overlap(table, self.train, compared, keys, UNSEEN in plan.declared)

    def _refuse_unfair_rows(self, table: Table, others: Sequence[str], plan: Plan) -> None:
        """Rows that are here twice, or were likelier to be drawn than others."""
        may_overlap = plan.sampling.group_column is not None
        refuse_copied_files(table, self.columns.target, table.notes, may_overlap=may_overlap)
        tables = [(table, others, [self.columns.target] * plan.ignores_class_shares)]
        if self.join is not None:
            answers = self._reader(self.join, self._answer_roles)
            tables.append((answers, names := _less(answers.header, answers.wanted), []))
            rows = answers.glance(_less(names, table.header), rows_checked(len(names)))
            ids = [c for c in telling_columns(rows) if is_repeated_id(c) and is_id_by_name_alone(c)]
            if ids and plan.sampling.group is None and plan.sampling.basis != "declared":
                cause = f"in {self.join.name}, {id_evidence(ids[0])}"
                raise plan.sampling.refusal(cause, f"put that column in {self.table.name}")
        for one, columns, target in tables:
            if UNSEEN not in plan.declared:
                refuse_training_part(one)
            if suspects := list(filter(may_be_weights, columns)):
                rows = one.glance([*suspects, *filter(None, target)], ROWS_READ)
                truth = rows.pop(target[0]).to_numpy() if target else None
                refuse_weighted_rows([rows], truth, plan)

    @property
    def model_files(self) -> list[Path]:
        return [*self.models, *filter(None, [self.baseline_model])]

    @property
    def _column_candidates(self) -> list[Sequence[str]]:
        predictions, scores = self.columns.predictions, self.columns.scores
        if self.plan.ranks and predictions:
            return [predictions]
        each = zip(*filter(None, [predictions, scores]), strict=True)
        return list(dict.fromkeys(each)) or [()] * bool(self.columns.probabilities)

    @cached_property
    def _chances(self) -> dict[str, str]:
        """The roles of the columns whose names start with `--probabilities`."""
        if (start := self.columns.probabilities) is None:
            return {}
        header = Table(self.join or self.table, {}, {}, self.options).header
        names = [name for name in header if name.lower().startswith(start.lower())]
        if len(names := _less(names, [*self.columns.predictions, self.columns.target or ""])) < 2:
            raise InputError(
                f"fewer than two columns start with {quoted(start)}; give one for each class"
            )
        return {chance_role(0, name[len(start) :].lstrip("_ .:")): name for name in names}

    @property
    def _answer_roles(self) -> dict[str, str]:
        columns = self.columns
        if not (self.is_labelled or self.plan.measure.reads_truth):
            return {}
        roles = {answer_role(None, rank): name for rank, name in enumerate(columns.baseline)}
        named = {score_role(None): columns.baseline_score, confidence_role(0): columns.confidence}
        named |= {spread_role(0): columns.spread, **self._chances}
        roles |= {role: name for role, name in named.items() if name is not None}
        for candidate, names in enumerate(self._column_candidates):
            if columns.scores:
                *names, roles[score_role(candidate)] = names
            roles |= {answer_role(candidate, rank): name for rank, name in enumerate(names)}
        return roles

    def _table(self, plan: Plan) -> Table:
        target = self.columns.target if plan.measure.reads_truth and self.is_labelled else None
        named = {TRUTH: target, GROUP: plan.sampling.group_column}
        named |= {STRATUM: plan.strata, WEIGHT: plan.weight}
        roles = {role: name for role, name in named.items() if name is not None}
        roles |= {slice_role(position): name for position, name in enumerate(plan.sliced)}
        return self._reader(self.table, roles if self.join else roles | self._answer_roles)

    def _reader(self, path: Path, roles: dict[str, str]) -> Table:
        measure = self.plan.measure  # a pass or a fail may be a word
        as_numbers = measure.is_numeric and (measure.is_graded or not measure.reads_grades)
        numeric = *_OF_NUMBERS, *(TRUTH, BASELINE, "answer") * as_numbers
        numbers = {role: name for role, name in roles.items() if role.startswith(numeric)}
        texts = {role: name for role, name in roles.items() if role not in numbers}
        if self.columns.id is not None and (self.join or not self.plan.counts_as_version_1):
            texts[ID] = self.columns.id
        return Table(path, texts, numbers, self.options)

    def _batches(self, table: Table, source: Source, scored: dict[str, Any]) -> Iterable[Batch]:
        batches: Iterable[Batch] = table
        if self.join is not None:
            batches = self._joined(table, self._reader(self.join, self._answer_roles), source)
        elif self.model_files:
            batches = [Batch(scored | (rows := table.whole()).columns, rows.lines)]
        return map(_with_grades, batches) if self.plan.metric == "pass-rate" else batches

    def _checked(
        self, batches: Iterable[Batch], table: Table, features: Sequence[str]
    ) -> tuple[Iterable[Batch], Plan]:
        """The batches as they were, and the plan that their first rows call for."""
        rest, read, first = iter(batches), [], []
        left = rows_checked(len(names := self.searched(table)))
        with ThreadPoolExecutor(1) as reader:  # a join has read the table, and has yet to match
            coming = self.join and reader.submit(table.glance, names, left)
            for batch in rest:
                read.append(batch)
                first.append(batch.take(np.arange(min(len(batch), left))))
                if not (left := left - len(first[-1])):
                    break
        rows = concatenate(first)
        others = coming.result().iloc[: len(rows)] if coming else table.glance(names, len(rows))
        return chain(_handed_on(read), rest), cautious_plan(self.plan, rows, others, features)

    def _joined(self, truth: Table, answers: Table, source: Source) -> Iterable[Batch]:
        def whole(table: Table) -> Batch:
            try:
                return table.whole()
            except InputError as error:
                raise InputError(f"in {table.path.name}: {error}") from None

        with ThreadPoolExecutor(1) as reader:
            coming = reader.submit(whole, answers)
            batches = whole(truth), coming.result()
        check_percentages(answers.percentages, self.plan, is_all=False)

        def matched(pair: tuple[Batch, Batch]) -> Batch:
            names = truth.path.name, answers.path.name
            batch, source.unlabelled, notes = join(*pair, names, exact=self.options.exact_labels)
            source.warnings[:0] = [*(f"in {names[1]}: {note}" for note in answers.notes), *notes]
            return batch

        return map(matched, [batches])


def _less(names: Sequence[str], unwanted: Sequence[str]) -> list[str]:
    folded = set(map(fold, unwanted))
    records = tuple(f"{name}." for name in folded.difference(map(fold, names)))
    return [name for name in names if not (fold(name) in folded or fold(name).startswith(records))]


def _with_grades(batch: Batch) -> Batch:
    for role, column in batch.columns.items():
        if role.startswith((BASELINE, "answer")):
            batch = batch.having(role, as_grades(column))
    return batch


def _handed_on(batches: list[Batch]) -> Iterable[Batch]:
    """Each is let go as it is counted."""
    while batches:
        yield batches.pop(0)

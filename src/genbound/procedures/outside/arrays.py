"""Certifying from arrays, data frames and models in memory."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from genbound.certificate.certificate import Certificate
from genbound.certificate.records import Origin
from genbound.checks.overlap import overlap_warnings, refuse_shared
from genbound.core.errors import InputError
from genbound.evaluate.answers import as_array, as_column, as_truth, check_alignment
from genbound.evaluate.roles import confidence_role
from genbound.procedures.outside.arguments import Beside, describe_predictions
from genbound.procedures.outside.asking import Asker
from genbound.procedures.outside.certifying import (
    ROWS_CHECKED,
    Source,
    cautious_plan,
    certificate_for,
    tallied,
)
from genbound.sampling.choosing import as_table
from genbound.sampling.designs import Columns, Grouped
from genbound.tables.batch import GROUP, TRUTH, Batch, Coded
from genbound.tables.names import fold


@dataclass(frozen=True)
class ArrayJob:
    asker: Asker
    candidates: list[tuple[Any, Any]]
    X: Any
    beside: Beside
    baseline: Any = None
    confidence: Any = None
    train: Any = None

    def run(self, *, check: bool = True) -> Certificate:
        """`check` looks for dependence, unless the plan says how the rows were drawn."""
        asker, plan = self.asker, self.asker.plan
        truth = as_truth(asker.y, numbers=plan.measure.is_numeric and plan.measure.reads_truth)
        if not len(truth):
            raise InputError("y has no rows; supply labelled rows that the model has not seen")
        if not self.candidates:
            raise InputError("the list of candidates is empty; give at least one model")
        self._check_alignment()
        columns = ({TRUTH: truth} if plan.measure.reads_truth else {}) | self.beside.roles(
            len(truth)
        )
        warnings, records, baseline = self._training_overlap(), [], None
        for position, (name, model) in enumerate(self.candidates):
            record, answers = asker.ask(model, self.X, position, name)
            records.append(record)
            columns |= answers
        if self.confidence is not None:
            confidence = as_column(self.confidence, "confidence", len(truth), numbers=True)
            columns[confidence_role(0)] = confidence
        if self.baseline is not None:
            baseline, answers = asker.ask(self.baseline, self.X, None)
            columns |= answers

        rows = Batch(columns, range(len(truth)))
        table = Columns(as_table(self.X), self.beside.times(len(truth)))
        if check and plan.sampling.basis == "assumed":
            first = np.arange(min(len(rows), ROWS_CHECKED))
            unnamed = [str(name) not in plan.by for name in table.features]
            seen = table.features.iloc[: len(first), unnamed]
            plan = cautious_plan(plan, rows.take(first), seen, list(map(str, seen.columns)))
        if isinstance(plan.sampling, Grouped):
            rows = plan.sampling.marked(rows, table)
        source = Source(Origin("outside"), warnings=warnings + asker.warnings, baseline=baseline)
        return certificate_for(tallied(plan, [rows], len(records), lambda: table), records, source)

    def _check_alignment(self) -> None:
        y = self.asker.y
        rows = {"y": y} if isinstance(y, pd.Series | pd.DataFrame) else {"X": self.X}
        rows |= {describe_predictions(said, name): said for name, said in self.candidates}
        others = {"confidence": self.confidence, "baseline": self.baseline}
        check_alignment(rows | self.beside.by_argument() | others)

    def _training_overlap(self) -> list[str]:
        if self.train is None:
            return []
        is_pair = isinstance(self.train, tuple) and len(self.train) == 2
        train = self.train[0] if is_pair else self.train
        return self._shared_group_warnings(train) + overlap_warnings(*_comparable(self.X, train))

    def _shared_group_warnings(self, train: Any) -> list[str]:
        if (group := self.asker.plan.sampling.group_column) is None:
            return []
        for name, column in train.items() if isinstance(train, pd.DataFrame) else ():
            if fold(str(name)) == fold(group):
                here = self.beside.roles(len(self.asker.y))[GROUP].texts
                there = Coded.from_values(as_array(column).ravel()).texts
                refuse_shared("group", list(here), list(there), exact=self.asker.plan.exact_labels)
                return []
        return [f"train has no column {group!r}, so no group was compared"]


def _comparable(X: Any, train: Any) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Both as frames. Arrays are compared by position."""
    if isinstance(X, pd.DataFrame) and isinstance(train, pd.DataFrame):
        return X, train
    try:
        arrays = [as_array(r.toarray() if hasattr(r, "toarray") else r) for r in (X, train)]
        here, there = (pd.DataFrame(array.reshape(len(array), -1)) for array in arrays)
    except (TypeError, ValueError):
        raise InputError("train needs X, and both must be arrays or data frames") from None
    if here.shape[1] != there.shape[1]:
        raise InputError(
            f"X has {here.shape[1]} columns and train has {there.shape[1]}; give the same features"
        )
    return here, there

"""Certifying from arrays, data frames and models in memory."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, asdict, dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from genbound.adapters.inputs import count_rows
from genbound.certificate.certificate import Certificate
from genbound.certificate.plan import Plan
from genbound.core.errors import InputError
from genbound.evaluate.answers import (
    answer_columns,
    as_array,
    as_column,
    as_truth,
    check_alignment,
    needs_scores,
)
from genbound.evaluate.findings import Candidate, Source, issue
from genbound.evaluate.tally import BASELINE, GROUP, TRUTH, Tally, confidence_role, slice_role
from genbound.procedures.outside.arguments import describe_predictions, is_model
from genbound.procedures.outside.models import ask, class_texts, open_model
from genbound.procedures.outside.seen_rows import seen_rows_warnings
from genbound.tables.batch import Batch, Coded
from genbound.tables.names import fold
from genbound.tables.overlap import overlap_warnings, refuse_shared
from genbound.tables.repeats import copy_warnings, may_name_groups, shared_id_warnings


@dataclass
class ArrayJob:
    plan: Plan
    candidates: list[tuple[Any, Any]]
    X: Any
    y: Any
    _: KW_ONLY
    groups: Any = None
    by: Sequence[Any] = ()
    baseline: Any = None
    confidence: Any = None
    loss: Callable[[Any, Any], Any] | None = None
    train: Any = None
    classes: Sequence[Any] | None = None
    n_jobs: int | None = None
    _warnings: list[str] = field(default_factory=list)

    def run(self) -> Certificate:
        plan = self.plan
        self._truth = self._checked_truth()
        self._check_alignment()
        n_rows = len(self._truth)
        columns = {} if plan.metric == "loss" else {TRUTH: self._truth}
        columns |= {slice_role(i): as_column(v, "by", n_rows) for i, v in enumerate(self.by)}
        if self.groups is not None:
            columns[GROUP] = as_column(self.groups, "groups", n_rows)
        else:
            self._warnings += _dependence_warnings(self.X)
        if self.train is not None:
            is_pair = isinstance(self.train, tuple) and len(self.train) == 2
            train = self.train[0] if is_pair else self.train
            self._warnings += self._shared_group_warnings(train)
            self._warnings += overlap_warnings(*_comparable(self.X, train))
        records, baseline = [], None
        for position, (name, model) in enumerate(self.candidates):
            record, answers = self._answers(position, name, model)
            records.append(record)
            columns |= answers
        if self.baseline is not None:
            baseline, answers = self._answers(0, None, self.baseline)
            columns[BASELINE] = next(iter(answers.values()))
        if not records:
            raise InputError("the list of candidates is empty; give at least one model")
        tally = Tally(plan, len(records))
        tally.add(Batch(columns, range(n_rows)))
        reading = {"certify": {"plan": asdict(plan)}}
        return issue(tally, records, Source(None, reading, "", self._warnings, baseline))

    def _check_alignment(self) -> None:
        rows = {"y": self.y} if isinstance(self.y, pd.Series | pd.DataFrame) else {"X": self.X}
        rows |= {describe_predictions(said, name): said for name, said in self.candidates}
        rows |= {f"by ({name})": v for name, v in zip(self.plan.by, self.by, strict=True)}
        others = {"groups": self.groups, "confidence": self.confidence, "baseline": self.baseline}
        check_alignment(rows | others)

    def _shared_group_warnings(self, train: Any) -> list[str]:
        if (group := self.plan.group) is None:
            return []
        for name, column in train.items() if isinstance(train, pd.DataFrame) else ():
            if fold(str(name)) == fold(group):
                here, there = (
                    list(Coded.from_values(as_array(ids).ravel()).texts)
                    for ids in (self.groups, column)
                )
                refuse_shared("group", here, there, exact=self.plan.exact_labels)
                return []
        return [f"train has no column {group!r}, so no group was compared"]

    def _checked_truth(self) -> Any:
        is_number = self.plan.is_numeric and self.plan.metric != "loss"
        truth = as_truth(self.y, numbers=is_number)
        if not len(truth):
            raise InputError("y has no rows; supply labelled rows that the model has not seen")
        return truth

    def _answers(self, position: int, name: Any, model: Any) -> tuple[Candidate, dict[str, Any]]:
        plan, n_rows, classes = self.plan, len(self._truth), self.classes
        wants_scores = needs_scores(plan, has_confidence=self.confidence is not None)
        predictions: NDArray[Any] | None
        if is_model(model):
            if self.X is None or count_rows(self.X) != n_rows:
                raise InputError(f"X must have a row for each of the {n_rows:,} values of y")
            adapter = open_model(model, classes)
            record, predictions, scores = ask(
                adapter, self.X, with_scores=wants_scores, n_jobs=self.n_jobs
            )
            self._warnings += seen_rows_warnings(adapter, self.X, self._truth)
            classes = None if adapter.classes is None else adapter.classes.tolist()
            if name is not None:
                record = replace(record, description=f"{record.description} ({name!r})")
        else:
            record = Candidate(describe_predictions(model, name), classes=class_texts(classes))
            predictions, scores = self._given(model, wants_scores)
        if self.loss is not None:
            outputs = scores if predictions is None else predictions
            predictions, scores = as_array(self.loss(as_array(self.y), outputs)), None
            as_column(predictions, "the loss", n_rows, numbers=True)
        columns = answer_columns(plan, position, predictions, scores, classes)
        if self.confidence is not None:
            confidence = as_column(self.confidence, "confidence", n_rows, numbers=True)
            columns[confidence_role(position)] = confidence
        return record, columns

    def _given(self, answers: Any, wants_scores: bool) -> tuple[Any, Any]:
        """Predictions or scores, whichever the array holds."""
        array = as_array(answers)
        if array.ndim == 0:
            raise InputError(f"{answers!r:.40} is no model; give an estimator, or predictions")
        if len(array) != len(self._truth):
            raise InputError(
                f"there are {len(array):,} predictions and y has {len(self._truth):,} rows; "
                "give one prediction for each row"
            )
        if array.ndim == 2 and array.shape[1] > 1 and array.dtype.kind == "f":
            if self.plan.is_numeric and self.loss is None:
                raise InputError("the predictions have several columns; give one number a row")
            return None, array
        if wants_scores:
            raise InputError("this needs a score for each class; give those, or a model")
        return array, None


def _dependence_warnings(X: Any) -> list[str]:
    if isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind == "f":
        X = pd.DataFrame(X, copy=False)
    if not isinstance(X, pd.DataFrame):
        return []
    ids = {str(name): column.to_numpy() for name, column in X.items() if may_name_groups(str(name))}
    return shared_id_warnings(ids) + copy_warnings(X)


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

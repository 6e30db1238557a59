"""Asking a trained model, or taking its predictions, for the columns that a tally counts."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from genbound.adapters.inputs import count_rows
from genbound.certificate.plan import Plan
from genbound.core.arrays import Array, Floats
from genbound.core.errors import InputError
from genbound.evaluate.answers import answer_columns, as_array, as_column, wanted_of
from genbound.evaluate.roles import chance_role, end_roles, score_role
from genbound.procedures.outside.arguments import describe_predictions, is_model
from genbound.procedures.outside.certifying import Candidate
from genbound.procedures.outside.models import answers_of, class_texts, open_model
from genbound.tables.batch import Coded, Column


def _cover_columns(cover: Array, candidate: int, classes: Any) -> dict[str, Column]:
    """A model's own intervals or sets are certified as they are, and not sized anew."""
    if cover.dtype != bool:
        return dict(zip(end_roles(candidate), cover.T.astype(float), strict=True))
    each = zip(classes, cover.T.astype(float), strict=True)
    members = {chance_role(candidate, str(name)): column for name, column in each}
    return {**members, end_roles(candidate)[0]: np.zeros(len(cover))}


@dataclass
class Asker:
    plan: Plan
    y: Any
    classes: Sequence[Any] | None = None
    loss: Callable[[Any, Any], Any] | None = None
    has_confidence: bool = False
    n_jobs: int | None = None
    warnings: list[str] = field(default_factory=list)
    given_roles: Collection[str] = ()
    """Those of the columns that the caller has, so that no model need be asked for them."""

    def ask(
        self, model: Any, X: Any, candidate: int | None, name: Any = None
    ) -> tuple[Candidate, dict[str, Column]]:
        """A candidate's record and columns, or for None the baseline's."""
        may_abstain = bool(self.plan.thresholds) and candidate is not None
        wants_scores = self.plan.ranks is not None or (may_abstain and not self.has_confidence)
        wants_scores |= self.plan.metric == "prediction-set"
        wants_answers, wants_one_score = wanted_of(self.plan, candidate)
        if not is_model(model):
            record = Candidate(describe_predictions(model, name), classes=class_texts(self.classes))
            said, scores = self._given(model, wants_scores)
            if said is not None and wants_one_score and not wants_answers:
                return record, {
                    score_role(candidate): as_column(said, "the scores", None, numbers=True)
                }
            return record, self.columns(candidate, said, scores, self.classes)
        if X is None or count_rows(X) != len(self.y):
            raise InputError(f"X must have a row for each of the {len(self.y):,} values of y")
        adapter = open_model(model, self.classes)
        margins = None
        if wants_one_score and not wants_scores and score_role(candidate) not in self.given_roles:
            margins = adapter.margins(adapter.conformed(X, self.plan.takes_values_as_written))
            wants_scores = margins is None
        record, predictions, scores, warnings = answers_of(
            adapter, X, self._truth(), self.plan, with_scores=wants_scores, n_jobs=self.n_jobs
        )
        self.warnings += warnings
        if name is not None:
            record = replace(record, description=f"{record.description} ({name!r})")
        is_single = margins is not None and margins.ndim == 1
        scores = scores if margins is None or is_single else margins
        columns = self.columns(candidate, predictions, scores, adapter.classes)
        columns |= {score_role(candidate): margins} if margins is not None and is_single else {}
        if self.plan.coverage is not None and candidate is not None:
            cover = adapter.own_cover(adapter.conformed(X, self.plan.takes_values_as_written))
            columns |= {} if cover is None else _cover_columns(cover, candidate, adapter.classes)
        return record, columns

    def columns(
        self, candidate: int | None, predictions: Any, scores: Any, classes: Any
    ) -> dict[str, Column]:
        if self.loss is not None:
            outputs = scores if predictions is None else predictions
            predictions = as_array(self.loss(as_array(self.y), outputs))
            as_column(predictions, "the loss", len(self.y), numbers=True)
        return answer_columns(self.plan, candidate, predictions, scores, classes)

    def _truth(self) -> Column:
        if isinstance(self.y, Coded):
            return self.y
        is_number = self.plan.measure.is_numeric and self.plan.measure.reads_truth
        return as_column(self.y, "y", None, numbers=is_number)

    def _given(self, answers: Any, wants_scores: bool) -> tuple[Any, Floats | None]:
        """Predictions or scores, whichever the array holds."""
        array = as_array(answers)
        if array.ndim == 0:
            raise InputError(f"{answers!r:.40} is no model; give an estimator, or predictions")
        if len(array) != len(self.y):
            raise InputError(
                f"there are {len(array):,} predictions and y has {len(self.y):,} rows; "
                "give one prediction for each row"
            )
        if array.ndim == 2 and array.shape[1] > 1 and array.dtype.kind == "f":
            if self.plan.measure.is_numeric and self.loss is None:
                raise InputError("the predictions have several columns; give one number a row")
            return None, array
        if wants_scores:
            raise InputError("this needs a score for each class; give those, or a model")
        return array, None

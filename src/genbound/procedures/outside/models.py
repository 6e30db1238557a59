"""Opening a trained model, and asking it for the columns that a tally counts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from genbound.adapters import Adapter, adapt, load_model, score_rows
from genbound.adapters.inputs import cell_text, count_rows, take_rows
from genbound.certificate.certificate import Certificate
from genbound.certificate.plan import Plan
from genbound.core.arrays import Array, Floats, Rows
from genbound.core.errors import InputError
from genbound.core.row_by_row import draws_at_random
from genbound.evaluate.answers import answer_columns, as_array, as_column, wanted_of
from genbound.evaluate.outside import Candidate, Source
from genbound.evaluate.roles import chance_role, confidence_role, end_roles, score_role
from genbound.learners.table_model import TableModel, TableRegressor
from genbound.procedures.outside.arguments import describe_predictions, is_model
from genbound.procedures.outside.own_models import OwnAdapter, OwnModel
from genbound.procedures.outside.seen_rows import seen_rows_warnings, steps_and_last
from genbound.results.folder import load_certificate
from genbound.results.opening import load_result
from genbound.tables.batch import Coded, Column
from genbound.tables.labels import answer_key
from genbound.tables.wording import listed

_ROWS_ASKED_AGAIN = 200


def open_model(model: Any, classes: Sequence[Any] | None, *, allow_pickle: bool = False) -> Adapter:
    """From an object, a file or a result folder."""
    if isinstance(model, str | PathLike):
        if not Path(model).is_dir():
            return load_model(model, allow_pickle=allow_pickle, classes=classes)
        model = _saved_in(Path(model))
    elif isinstance(getattr(model, "estimator_", None), TableModel | TableRegressor):
        model = OwnModel(model.estimator_, model.certificate_, model._seen)
    elif type(model).__name__ == "CertifiedNetwork":
        from genbound.procedures.outside.own_networks import OwnNetwork

        model = OwnNetwork(model)
    adapter = adapt(model)
    if classes is not None:
        adapter.name_classes(classes)
    return adapter


def has_classes(model: Any, *, allow_pickle: bool = False) -> bool:
    """Whether a model, or its answers in an array, choose among classes."""
    if is_model(model):
        return open_model(model, None, allow_pickle=allow_pickle).classes is not None
    return as_array(model).shape[1:] not in ((), (1,))


def open_for_table(path: Path, classes: Sequence[Any] | None, *, allow_pickle: bool) -> Adapter:
    if path.is_dir() and load_certificate(path).origin.kind == "images":
        raise InputError(
            f"the network in {path} takes images, and this command reads tables; in Python, "
            "give genbound.certify or genbound.transfer that folder and an array of images"
        )
    return open_model(path, classes, allow_pickle=allow_pickle)


def _saved_in(folder: Path) -> OwnAdapter:
    if (certificate := load_certificate(folder)).origin.is_network:
        from genbound.procedures.outside.own_networks import OwnNetwork

        return OwnNetwork.saved_in(folder, certificate)
    if not hasattr((result := load_result(folder)).model, "encoder"):
        raise InputError(f"{folder} holds a regressor; open it in Python, with genbound.load")
    return OwnModel(result.model, certificate, result.seen)


@dataclass
class Asker:
    """Gathers the answers of one model after another, and notes each model in the `source`."""

    plan: Plan
    y: Any
    given: dict[str, Any] = field(default_factory=dict)
    """The columns that the caller has. They count, and no model is asked for them."""
    source: Source = field(default_factory=Source)
    classes: Sequence[Any] | None = None
    loss: Callable[[Any, Any], Any] | None = None
    n_jobs: int | None = None
    _answers: dict[str, Any] = field(init=False, default_factory=dict)

    @property
    def columns(self) -> dict[str, Any]:
        return self._answers | self.given

    def ask(self, model: Any, X: Any, name: Any = None, *, is_baseline: bool = False) -> None:
        """The next candidate or the baseline, as a model or as its predictions or scores."""
        plan, candidate = self.plan, None if is_baseline else len(self.source.candidates)
        may_abstain = plan.thresholds and not is_baseline and confidence_role(0) not in self.given
        wants_scores = bool(plan.ranks or may_abstain or plan.metric == "prediction-set")
        if is_model(model):
            record = self._ask_model(model, X, candidate, wants_scores)
            if name is not None:
                record = replace(record, description=f"{record.description} ({name!r})")
        else:
            record = Candidate(describe_predictions(model, name), classes=class_texts(self.classes))
            said, scores = self._given(model, wants_scores)
            if said is not None and wanted_of(plan, candidate) == (False, True):
                said = as_column(said, "the scores", None, numbers=True)
                self._answers[score_role(candidate)] = said
            else:
                self.take(candidate, said, scores, self.classes)
        if is_baseline:
            self.source.baseline = record
        else:
            self.source.candidates.append(record)

    def take(self, candidate: int | None, said: Any, scores: Any, classes: Any) -> None:
        """A candidate's predictions and probabilities, or for None the baseline's."""
        if self.loss is not None:
            said = as_array(self.loss(as_array(self.y), scores if said is None else said))
            as_column(said, "the loss", len(self.y), numbers=True)
        self._answers |= answer_columns(self.plan, candidate, said, scores, classes)

    def _ask_model(
        self, model: Any, X: Any, candidate: int | None, wants_scores: bool
    ) -> Candidate:
        plan, truth, role = self.plan, self.y, score_role(candidate)
        if X is None or count_rows(X) != len(truth):
            raise InputError(f"X must have a row for each of the {len(truth):,} values of y")
        adapter, scores = open_model(model, self.classes), None
        X = adapter.conformed(X, plan.takes_values_as_written)
        if wanted_of(plan, candidate)[1] and not wants_scores and role not in self.given:
            wants_scores = (scores := adapter.margins(X)) is None
        if not isinstance(truth, Coded):
            is_number = plan.measure.is_numeric and plan.measure.reads_truth
            truth = as_column(truth, "y", None, numbers=is_number)
        record, said = answers_of(adapter, X, truth, plan, self.source, self.n_jobs)
        if wants_scores:
            scores = score_rows(adapter, X, scores=True, n_jobs=self.n_jobs)
        elif scores is not None and scores.ndim == 1:
            self._answers[role], scores = scores, None
        self.take(candidate, said, scores, adapter.classes)
        if plan.coverage and candidate is not None and (cover := adapter.own_cover(X)) is not None:
            self._answers |= _cover_columns(cover, candidate, adapter.classes)
        return record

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


def _cover_columns(cover: Array, candidate: int, classes: Any) -> dict[str, Column]:
    """A model's own intervals or sets are certified as they are, and not sized anew."""
    if cover.dtype != bool:
        return dict(zip(end_roles(candidate), cover.T.astype(float), strict=True))
    each = zip(classes, cover.T.astype(float), strict=True)
    members = {chance_role(candidate, str(name)): column for name, column in each}
    return {**members, end_roles(candidate)[0]: np.zeros(len(cover))}


def answers_of(
    adapter: Adapter, X: Any, truth: Any, plan: Plan, source: Source, n_jobs: int | None = None
) -> tuple[Candidate, Array]:
    """The model's record, and its predictions for conformed rows that it has not seen."""
    if is_own := isinstance(adapter, OwnAdapter):
        adapter.counts_as_version_1 = plan.counts_as_version_1
    said = score_rows(adapter, X, n_jobs=n_jobs)
    if isinstance(truth, Coded) and not plan.counts_as_version_1:
        refuse_other_numbering(adapter, said, [truth.texts[at] for at in np.unique(truth.codes)])
    draws = adapter.randomized or (not is_own and _shows_draws(adapter, X))
    told = (said, None) if truth is None else (truth, said)
    source.warnings += seen_rows_warnings(adapter, X, told[0], plan, told[1])
    known = adapter.description, adapter.sha256, adapter.assumptions
    return Candidate(*known, draws, is_column=False, classes=class_texts(adapter.classes)), said


def refuse_other_numbering(adapter: Adapter, said: Array | None, labels: Sequence[str]) -> None:
    """A file that was trained on the labels 1 and 2 calls them 0 and 1."""
    own = adapter.classes if adapter.classes is not None else said
    if own is None or own.dtype.kind not in "iu" or adapter.own_classes is not None:
        return
    keys = (answer_key(text, exact=False) for text in labels)
    true = {int(key) for key in keys if key.removeprefix("-").isdecimal()}
    numbers = set(np.unique(own).tolist())
    if 0 in numbers - true and numbers & true and true - numbers:
        raise InputError(
            f"{adapter.description} numbers its classes from 0, and the truth has "
            f"{listed(list(map(str, sorted(true))))}; name them in the model's order with --classes"
        )


def class_texts(classes: Sequence[Any] | Array | None) -> tuple[str, ...]:
    return () if classes is None else tuple(map(cell_text, classes))


class _NeedsAllRows(Exception):
    """A model may answer only for the whole table, or for no single row."""


def _shows_draws(adapter: Adapter, X: Any) -> bool:
    model: Any = getattr(adapter, "model", getattr(adapter, "function", None))
    last = steps_and_last(getattr(model, "__self__", model))[1]
    certificate = getattr(last, "certificate_", None)
    if isinstance(certificate, Certificate) and certificate.predictor == "randomized":
        return True  # asking twice cannot show the draws among members that seldom disagree

    def again(rows: Rows) -> Array:
        try:
            return adapter.predict(take_rows(X, rows))
        except InputError as error:
            raise _NeedsAllRows from error

    try:
        # Rows are scored in chunks, and a seeded model would repeat its draws in each.
        return draws_at_random(again, min(count_rows(X), _ROWS_ASKED_AGAIN), allow_seeded=False)
    except _NeedsAllRows:
        return False
    except InputError as error:
        raise InputError(f"{adapter.description} cannot be certified: {error}") from None

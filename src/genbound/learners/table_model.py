"""Whole predictors for tables: the encoding of columns, a learner and any classes."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from genbound.core.arrays import Array, Floats, Labels
from genbound.core.sample import Sample
from genbound.core.saved import State, list_field, require, value_field
from genbound.learners.boosting.regressor import BoostedRegressor
from genbound.learners.catalog import OneClass, learner_from_state, learner_state
from genbound.learners.folds import Groups
from genbound.learners.naming import discreet_encoder, stray_rows
from genbound.learners.readable.models import Scorecard, Tree
from genbound.learners.readable.questions import Wording
from genbound.learners.self_certifying import BoundRows, SelfCertifying
from genbound.tables import TableEncoder
from genbound.tables.names import match_columns

_MISMATCH = "does not match the learner"


@dataclass(frozen=True)
class TableModel:
    encoder: TableEncoder
    learner: Any
    """Predicts positions in `classes_`."""
    classes_: Array
    spellings: list[str] | None
    """Each class as the training file most often wrote it."""
    cutoff: tuple[int, float] | None = None
    """One of two classes by position, and the probability from which it is the answer."""

    @classmethod
    def fit(cls, learner: Any, sample: Sample) -> "TableModel":
        """Learn everything, the list of classes included, from `sample` alone."""
        if not sample.keep_rows and (strays := stray_rows(sample.labels)).any():
            sample = sample.take(np.flatnonzero(~strays))
        blank = cls.untrained(sample)
        X, y = blank._encode(sample)
        if len(blank.classes_) == 1:
            fitted: Any = OneClass(X.shape[1])
        elif isinstance(learner, SelfCertifying):
            fitted = clone(learner).fit(X, y, blank.encoder.categorical)
        else:
            fitted = _fitted(learner, blank.encoder, X, y, sample.groups)
        return replace(blank, learner=fitted)

    @classmethod
    def untrained(cls, sample: Sample, encoder: TableEncoder | None = None) -> "TableModel":
        """The encoding and the classes of `sample`, with no learner yet."""
        classes, codes = np.unique(sample.labels, return_inverse=True)
        spellings = commonest_spellings(sample, codes)
        return cls(encoder or discreet_encoder(sample), None, classes, spellings)

    def bound_rows(self, fixing: Sample, certifying: Sample) -> BoundRows:
        fixing = fixing.take(np.flatnonzero(pd.Index(fixing.labels).isin(self.classes_)))
        encoded = *self._encode(fixing), *self._encode(certifying)
        return BoundRows(*encoded, len(self.classes_), self.encoder.categorical)

    @property
    def written_classes(self) -> Array:
        return self.classes_ if self.spellings is None else np.array(self.spellings, object)

    @property
    def randomized(self) -> bool:
        return getattr(self.learner, "randomized", False)

    def predict(self, frame: pd.DataFrame, random_state: int | None = None) -> Array:
        return self.classes_[self._codes(frame, random_state)]

    def predict_as_written(self, frame: pd.DataFrame) -> Array:
        return self.written_classes[self._codes(frame)]

    def predict_proba(self, frame: pd.DataFrame) -> Floats:
        return self.learner.predict_proba(self.encoder.transform(frame))

    def describe(self) -> str:
        return self.learner.describe()

    def rules(self) -> str | None:
        """The whole model as text, if it is of a kind that a person can read."""
        model = getattr(self.learner, "model_", None)
        if self.cutoff is not None or not isinstance(model, Tree | Scorecard):
            return None
        table = self.encoder.to_state()
        dates = [kind == "date" for kind in table["kinds"]]
        wording = Wording(table["columns"], self.written_classes, table["categories"], dates)
        return "\n".join(model.lines(wording))

    def _encode(self, sample: Sample) -> tuple[Floats, Labels]:
        """A label that is none of the classes becomes −1."""
        positions = pd.Index(self.classes_).get_indexer(sample.labels)
        return self.encoder.transform(sample.features), positions

    def _codes(self, frame: pd.DataFrame, random_state: int | None = None) -> Labels:
        if len(frame) == 0:
            return np.zeros(0, np.intp)
        if self.cutoff is not None:
            positive, least = self.cutoff
            return np.where(self.predict_proba(frame)[:, positive] >= least, positive, 1 - positive)
        draws = {"random_state": random_state} if self.randomized else {}
        return self.learner.predict(self.encoder.transform(frame), **draws)

    def to_state(self) -> State:
        return {
            "encoder": self.encoder.to_state(),
            "learner": learner_state(self.learner),
            "classes": [np.asarray(label).item() for label in self.classes_],
            "spellings": self.spellings,
        } | ({} if self.cutoff is None else {"positive": self.cutoff[0], "cutoff": self.cutoff[1]})

    @classmethod
    def from_state(cls, state: State) -> "TableModel":
        learner = learner_from_state(value_field(state, "learner", dict))
        classes = value_field(state, "classes", list)
        spellings = None if state.get("spellings") is None else list_field(state, "spellings", str)
        kinds = {type(label) for label in classes}
        require(kinds in ({str}, {int}, {float}, {bool}), "classes", "is no list of labels")
        require(spellings is None or len(spellings) == len(classes), "spellings", _MISMATCH)
        require(np.array_equal(learner.classes_, np.arange(len(classes))), "classes", _MISMATCH)
        dtype = object if isinstance(classes[0], str) else None
        cutoff = None
        if "cutoff" in state:
            cutoff = value_field(state, "positive", int), value_field(state, "cutoff", float)
            is_binary = len(classes) == 2 and hasattr(learner, "predict_proba")
            require(is_binary and cutoff[0] in (0, 1), "cutoff", _MISMATCH)
        encoder = _saved_encoder(state, learner)
        return cls(encoder, learner, np.array(classes, dtype), spellings, cutoff)


@dataclass(frozen=True)
class TableRegressor:
    encoder: TableEncoder
    learner: BoostedRegressor

    @classmethod
    def fit(cls, learner: BoostedRegressor, sample: Sample) -> "TableRegressor":
        encoder = discreet_encoder(sample)
        X = encoder.transform(sample.features)
        return cls(encoder, _fitted(learner, encoder, X, sample.labels, sample.groups))

    def predict(self, frame: pd.DataFrame) -> Floats:
        return self.learner.predict(self.encoder.transform(frame)) if len(frame) else np.zeros(0)

    def describe(self) -> str:
        return self.learner.describe()

    def to_state(self) -> State:
        return {"encoder": self.encoder.to_state(), "learner": self.learner.to_state()}

    @classmethod
    def from_state(cls, state: State) -> "TableRegressor":
        learner = BoostedRegressor.from_state(value_field(state, "learner", dict))
        return cls(_saved_encoder(state, learner), learner)


def _saved_encoder(state: State, learner: Any) -> TableEncoder:
    encoder = TableEncoder.from_state(value_field(state, "encoder", dict))
    require(learner.n_features_in_ == len(encoder.columns), "encoder", _MISMATCH)
    return encoder


def _fitted(learner: Any, encoder: TableEncoder, X: Floats, y: Array, groups: Groups) -> Any:
    """A copy of `learner`, for which the encoder's category columns join any that it names."""
    named = np.asarray([] if learner.categorical_features is None else learner.categorical_features)
    categorical = encoder.categorical
    if named.dtype.kind in "OU":
        named = np.array(match_columns(named.tolist(), encoder.columns))
    if named.size:
        categorical[named] = True
    tuning = {"groups": groups} if has_fit_parameter(learner, "groups") else {}
    return clone(learner).set_params(categorical_features=categorical).fit(X, y, **tuning)


def commonest_spellings(sample: Sample, codes: Labels) -> list[str] | None:
    if sample.spellings is None:
        return None
    by_class = pd.Series(sample.spellings, dtype=object).groupby(codes)
    return [str(written.mode().iloc[0]) for _, written in by_class]

"""Whole predictors for tables: the encoding of columns, a learner and any classes.

Estimators are imported only where they are used, since a saved blend predicts without them.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from genbound.core.arrays import Array, Floats, Labels
from genbound.core.sample import Sample
from genbound.core.saved import State, array_field, list_field, require, value_field
from genbound.learners.blend.model import Blended, Regression
from genbound.learners.blend.rowwise import product
from genbound.learners.folds import Groups
from genbound.learners.naming import discreet_encoder, stray_rows
from genbound.learners.readable.questions import Wording
from genbound.learners.text.encoder import TextEncoder, with_texts
from genbound.tables import TableEncoder
from genbound.tables.names import match_columns
from genbound.tables.wording import listed_texts

if TYPE_CHECKING:
    from genbound.learners.self_certifying import BoundRows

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
    gains: Floats | None = None
    """By truth and answer. The model then gives the answer with the highest expected gain."""

    @classmethod
    def fit(cls, learner: Any, sample: Sample) -> "TableModel":
        """Learn everything, the list of classes included, from `sample` alone."""
        from sklearn.base import clone

        from genbound.learners.catalog import OneClass
        from genbound.learners.self_certifying import SelfCertifying

        kept = np.flatnonzero(~stray_rows(sample.labels) | sample.keep_rows)
        sample = sample if len(kept) == len(sample) else sample.take(kept)
        blank = cls.untrained(sample)
        y = pd.Index(blank.classes_).get_indexer(sample.labels)
        encoder, X = _encoded(blank.encoder, sample, y)
        if len(blank.classes_) == 1:
            fitted: Any = OneClass(X.shape[1])
        elif isinstance(learner, SelfCertifying):
            fitted = clone(learner).fit(X, y, encoder.categorical)
        else:
            fitted = _fitted(learner, encoder, X, y, sample.groups)
        if hasattr(fitted, "unseen_"):  # for the rows that the caller gave
            fitted.unseen_ = kept[fitted.unseen_[0]], fitted.unseen_[1]
        return replace(blank, encoder=encoder, learner=fitted)

    @classmethod
    def untrained(cls, sample: Sample, encoder: TableEncoder | None = None) -> "TableModel":
        """The encoding and the classes of `sample`, with no learner yet."""
        classes, codes = np.unique(sample.labels, return_inverse=True)
        spellings = commonest_spellings(sample, codes)
        return cls(encoder or discreet_encoder(sample), None, classes, spellings)

    def bound_rows(self, fixing: Sample, certifying: Sample) -> "BoundRows":
        from genbound.learners.self_certifying import BoundRows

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

    def decided(self, chances: Floats) -> Labels:
        """The position of the class that it answers with, given these probabilities."""
        if self.cutoff is not None:
            positive, least = self.cutoff
            return np.where(chances[:, positive] >= least, positive, 1 - positive)
        return (chances if self.gains is None else product(chances, self.gains)).argmax(axis=1)

    def describe(self) -> str:
        words = _described(self.learner, self.encoder)
        if self.gains is None:
            return words
        if len(self.classes_) > 2:
            return f"{words}, with its answers weighed for the measure"
        (no, alarm), (miss, hit) = self.gains
        least, name = (no - alarm) / (no - alarm + hit - miss or 1), str(self.written_classes[1])
        return f"{words}, saying {name!r} above a probability of {least:.3g}"

    def rules(self) -> str | None:
        """The whole model as text, if it is of a kind that a person can read."""
        from genbound.learners.readable.models import Scorecard, Tree

        model = getattr(self.learner, "model_", None)
        if self.cutoff is not None or self.encoder.prose or not isinstance(model, Tree | Scorecard):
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
        if self.cutoff is not None or self.gains is not None:
            return self.decided(self.predict_proba(frame))
        draws = {"random_state": random_state} if self.randomized else {}
        return self.learner.predict(self.encoder.transform(frame), **draws)

    def to_state(self) -> State:
        from genbound.learners.catalog import learner_state

        state = {"encoder": self.encoder.to_state(), "learner": learner_state(self.learner)}
        classes = [np.asarray(label).item() for label in self.classes_]
        rule = dict(zip(("positive", "cutoff"), self.cutoff or (), strict=False))
        gains = {} if self.gains is None else {"gains": self.gains}
        return {**state, "classes": classes, "spellings": self.spellings, **rule, **gains}

    @classmethod
    def from_state(cls, state: State, *, bare: bool = False) -> "TableModel":
        """With `bare`, a blend comes without its estimator. It can then only predict."""
        saved = value_field(state, "learner", dict)
        if bare and value_field(saved, "type", str) == "blend":
            learner: Any = Blended.from_state(value_field(saved, "state", dict))
            known, width = np.arange(learner.n_classes), learner.n_features
        else:
            from genbound.learners.catalog import learner_from_state

            learner = learner_from_state(saved)
            known, width = learner.classes_, learner.n_features_in_
        classes = value_field(state, "classes", list)
        spellings = None if state.get("spellings") is None else list_field(state, "spellings", str)
        kinds = {type(label) for label in classes}
        require(kinds in ({str}, {int}, {float}, {bool}), "classes", "is no list of labels")
        require(spellings is None or len(spellings) == len(classes), "spellings", _MISMATCH)
        require(np.array_equal(known, np.arange(len(classes))), "classes", _MISMATCH)
        dtype = object if isinstance(classes[0], str) else None
        cutoff, gains, has_chances = None, None, hasattr(learner, "predict_proba")
        if "cutoff" in state:
            cutoff = value_field(state, "positive", int), value_field(state, "cutoff", float)
            require(has_chances and len(classes) == 2 and cutoff[0] in (0, 1), "cutoff", _MISMATCH)
        if "gains" in state:
            gains = array_field(state, "gains", np.float64, (len(classes),) * 2)
            require(has_chances and (abs(gains) < 1e30).all(), "gains", _MISMATCH)
        encoder = _saved_encoder(state, width)
        return cls(encoder, learner, np.array(classes, dtype), spellings, cutoff, gains)


@dataclass(frozen=True)
class TableRegressor:
    encoder: TableEncoder
    learner: Any
    """A `BlendRegressor` or a `BoostedRegressor`."""

    @classmethod
    def fit(cls, learner: Any, sample: Sample) -> "TableRegressor":
        encoder, X = _encoded(discreet_encoder(sample), sample, sample.labels)
        return cls(encoder, _fitted(learner, encoder, X, sample.labels, sample.groups))

    def predict(self, frame: pd.DataFrame) -> Floats:
        return self.learner.predict(self.encoder.transform(frame)) if len(frame) else np.zeros(0)

    def with_spreads(self, frame: pd.DataFrame) -> tuple[Floats, Floats]:
        """The predictions, and the numbers to which their intervals are in proportion."""
        blend = getattr(self.learner, "model_", self.learner)
        if not (len(frame) and isinstance(blend, Regression)):
            return self.predict(frame), np.ones(len(frame))
        return blend.with_spreads(self.encoder.transform(frame))

    def describe(self) -> str:
        return _described(self.learner, self.encoder)

    def to_state(self) -> State:
        kind = "blend" if hasattr(self.learner, "model_") else "learner"
        return {"encoder": self.encoder.to_state(), kind: self.learner.to_state()}

    @classmethod
    def from_state(cls, state: State, *, bare: bool = False) -> "TableRegressor":
        saved_as = "blend" if isinstance(state, dict) and "blend" in state else "learner"
        saved = value_field(state, saved_as, dict)
        if bare and saved_as == "blend":
            blend = Regression.from_state(saved)
            return cls(_saved_encoder(state, blend.n_features), blend)
        from genbound.learners.blend.regressor import BlendRegressor
        from genbound.learners.boosting.regressor import BoostedRegressor

        learner = (BlendRegressor if saved_as == "blend" else BoostedRegressor).from_state(saved)
        return cls(_saved_encoder(state, learner.n_features_in_), learner)


def _encoded(plain: TableEncoder, sample: Sample, y: Array) -> tuple[TableEncoder, Floats]:
    encoder, scores = with_texts(plain, sample, y)
    return encoder, encoder.transform(sample.features, *[scores] * bool(scores))


def _described(learner: Any, encoder: TableEncoder) -> str:
    if not isinstance(encoder, TextEncoder):
        return learner.describe()
    ways = ["hashed n-grams"] * any(encoder.lexicons.values())
    ways += [] if encoder.backbone is None else [Path(encoder.backbone.source.name).name]
    return f"{learner.describe()}, reading {listed_texts(encoder.prose)} by {' and '.join(ways)}"


def _saved_encoder(state: State, width: int) -> TableEncoder:
    saved = value_field(state, "encoder", dict)
    encoder = (TextEncoder if "texts" in saved else TableEncoder).from_state(saved)
    require(width == len(encoder.categorical), "encoder", _MISMATCH)
    return encoder


def _fitted(learner: Any, encoder: TableEncoder, X: Floats, y: Array, groups: Groups) -> Any:
    """A copy of `learner`, for which the encoder's category columns join any that it names."""
    from sklearn.base import clone
    from sklearn.utils.validation import has_fit_parameter

    named = np.asarray([] if learner.categorical_features is None else learner.categorical_features)
    categorical = encoder.categorical
    if named.dtype.kind in "OU":
        named = np.array(match_columns(named.tolist(), encoder.columns))
    if named.size:
        categorical[: len(encoder.columns)][named] = True
    tuning = {"groups": groups} if has_fit_parameter(learner, "groups") else {}
    return clone(learner).set_params(categorical_features=categorical).fit(X, y, **tuning)


def commonest_spellings(sample: Sample, codes: Labels) -> list[str] | None:
    if sample.spellings is None:
        return None
    by_class = pd.Series(sample.spellings, dtype=object).groupby(codes)
    return [str(written.mode().iloc[0]) for _, written in by_class]

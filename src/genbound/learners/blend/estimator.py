"""The blend as an estimator: training its members, predicting, and the saved form."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state

from genbound.core.errors import InputError
from genbound.core.progress import report_progress
from genbound.core.state import State, damaged, list_field, value_field
from genbound.learners._inputs import categorical_mask
from genbound.learners.arrays import Floats, Labels
from genbound.learners.blas import one_blas_thread
from genbound.learners.blend.boosting import train_boosted_trees
from genbound.learners.blend.discriminant import Discriminant, train_discriminant
from genbound.learners.blend.features import Features
from genbound.learners.blend.forests import Votes, train_adaboost, train_extra_trees
from genbound.learners.blend.kernels import KernelMachine, train_kernels
from genbound.learners.blend.linear import train_linear
from genbound.learners.blend.member import Candidate, Member, Shape, finite_field
from genbound.learners.blend.network import Networks, train_networks
from genbound.learners.blend.pooling import pool
from genbound.learners.blend.training_set import TrainingSet
from genbound.learners.folds import Groups
from genbound.trees.threads import Team

_EFFORTS = {"low": 0.25, "normal": 1.0, "high": 4.0}
_FAMILIES: dict[str, Callable[[TrainingSet], list[Candidate]]] = {
    "Fitting a linear model": train_linear,
    "Fitting discriminants": train_discriminant,
    "Fitting kernel models": train_kernels,
    "Growing extra-trees": train_extra_trees,
    "Running AdaBoost": train_adaboost,
    "Boosting trees": train_boosted_trees,
    "Training neural networks": train_networks,
}
_SAVED_TYPES: dict[str, Any] = {
    "discriminant": Discriminant,
    "kernel": KernelMachine,
    "networks": Networks,
    "votes": Votes,
}
_CELLS_AT_ONCE = 1 << 21
_MOST_ROWS_AT_ONCE = 4_096


class Part(NamedTuple):
    name: str
    factor: float
    member: Member


class Blend(ClassifierMixin, BaseEstimator):
    """Takes an encoded matrix and class positions, of which every one from 0 up must occur."""

    def __init__(
        self,
        categorical_features: Any = None,
        effort: str = "normal",
        random_state: int | None = None,
    ) -> None:
        self.categorical_features = categorical_features
        self.effort = effort
        self.random_state = random_state

    def fit(self, X: Floats, y: Labels, groups: Groups = None) -> Self:
        if self.effort not in _EFFORTS:
            raise InputError(f"the effort is {self.effort!r}; choose from {', '.join(_EFFORTS)}")
        X, class_sizes = np.asarray(X, np.float64), np.bincount(y)
        if len(class_sizes) < 2 or not class_sizes.all():
            raise InputError("the classes are not 0, 1, ... with a row of each; renumber them")
        categorical = categorical_mask(self.categorical_features, X, None, {})
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        with one_blas_thread(), Team.for_jobs(None) as team:
            data = TrainingSet(X, y, categorical, _EFFORTS[self.effort], seed, team, groups)
            candidates = []
            for number, (stage, train) in enumerate(_FAMILIES.items()):
                report_progress(stage, number, len(_FAMILIES))
                candidates += train(data)
            found = pool([candidate.unseen for candidate in candidates], data.scored_y, class_sizes)
        parts = [
            Part(candidates[index].name, float(found.factors[index]), candidates[index].member)
            for index in np.argsort(-found.shares, kind="stable")
            if found.shares[index]
        ]
        return self._adopt(X.shape[1], data.features, parts, found.offsets)

    def predict(self, X: Floats) -> Labels:
        return self._in_chunks(X, lambda logits: logits.argmax(axis=1))

    def predict_proba(self, X: Floats) -> Floats:
        return self._in_chunks(X, lambda logits: softmax(logits, axis=1))

    def describe(self) -> str:
        *others, last = (part.name for part in self.parts_)
        words = f"a blend of {', '.join(others)} and {last}" if others else last
        if any(isinstance(part.member, KernelMachine) for part in self.parts_):
            return f"{words}; the saved model contains training rows"
        return words

    def to_state(self) -> State:
        tags = {kind: tag for tag, kind in _SAVED_TYPES.items()}
        return {
            "n_features": self.n_features_in_,
            "features": self.features_.to_state(),
            "offsets": self.offsets_,
            "parts": [
                {"name": name, "factor": factor, "type": tags[type(one)], "state": one.to_state()}
                for name, factor, one in self.parts_
            ],
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        n_features = value_field(state, "n_features", int)
        features = Features.from_state(value_field(state, "features", dict), n_features)
        offsets = finite_field(state, "offsets", (None,), np.float64)
        shape = Shape(n_features, features.width, len(offsets))
        parts = [_part_from_state(part, shape) for part in list_field(state, "parts", dict)]
        if not parts or len(offsets) < 2:
            raise damaged("parts", "holds no model of two or more classes")
        return cls()._adopt(n_features, features, parts, offsets)

    def _adopt(
        self, n_features: int, features: Features, parts: list[Part], offsets: Floats
    ) -> Self:
        self.n_features_in_, self.classes_ = n_features, np.arange(len(offsets))
        self.features_, self.parts_, self.offsets_ = features, parts, offsets
        return self

    def _in_chunks(self, X: Floats, finish: Callable[[Floats], NDArray[Any]]) -> NDArray[Any]:
        X = np.asarray(X, np.float64)
        if X.ndim != 2 or X.shape[1] != self.n_features_in_:
            raise InputError(f"X has shape {X.shape}; give rows of {self.n_features_in_} columns")
        widest = max(self.features_.width, len(self.classes_))
        step = int(np.clip(_CELLS_AT_ONCE // widest, 256, _MOST_ROWS_AT_ONCE))

        def answer(start: int) -> NDArray[Any]:
            return finish(self._logits(X[start : start + step]))

        with Team.for_jobs(None) as team:
            return np.concatenate(team.map(answer, range(0, max(1, len(X)), step)))

    def _logits(self, X: Floats) -> Floats:
        numbers = self.features_.transform(X)
        logits = np.tile(self.offsets_, (len(X), 1))
        for part in self.parts_:
            logits += part.factor * part.member.scores(X, numbers).astype(np.float64)
        return logits


def _part_from_state(state: State, shape: Shape) -> Part:
    tag, factor = value_field(state, "type", str), value_field(state, "factor", float)
    if tag not in _SAVED_TYPES:
        raise InputError(f"this version of genbound knows no model {tag!r}; upgrade genbound")
    if not 0 <= factor < 1e30:
        raise damaged("factor", "is negative or far too large")
    member = _SAVED_TYPES[tag].from_state(value_field(state, "state", dict), shape)
    return Part(value_field(state, "name", str), factor, member)

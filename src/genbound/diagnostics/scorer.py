"""What a model is reduced to, and the margins that follow from it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from genbound.adapters import Adapter
from genbound.core.arrays import Array, Floats, Labels
from genbound.core.errors import InputError, check_count
from genbound.core.special import softmax
from genbound.diagnostics.parts import Parts

Method = Callable[[Any], Any]
TIE = 1e-30
"""The size of a tied row's margin. Its sign says how the model broke the tie."""
SOFT_VOTE = "it averages its members' confidence, and the theorems need one vote from each"


@dataclass(frozen=True)
class Scorer:
    description: str
    classes: Array
    scores: Callable[[Any], Floats]
    """By row and class, scaled so that no two in a row differ by more than 1."""
    predict: Method | None = None
    """The model's own rule. Without one, the first class with the highest score wins."""
    kind: Literal["vote", "soft vote", "scores"] = "soft vote"
    """A vote's scores are shares of its weight. Other scores may be negative."""
    parts: Parts = (
        "it is no vote of trees and no linear classifier; certify it on rows that it never saw"
    )
    rounds: int = 0
    total_step: float | None = None
    """For AdaBoost, the sum of its steps ½·ln((1−e)/e)."""
    tolerance: float = 1e-9

    @classmethod
    def of(cls, model: Any, **fields: Any) -> "Scorer":
        """The whole model, by its own probabilities or the softmax of its scores."""
        if isinstance(model, Adapter) and model.classes is not None:
            return cls(model.description, model.classes, model.scores, model.predict, **fields)
        scores = getattr(model, "predict_proba", lambda X: shares(model.decision_function(X)))
        return cls(described(model), model.classes_, scores, model.predict, **fields)

    def at(self, rounds: Any, fitted: int = 0, *, deployed: int = 0, planned: Any = 0) -> "Scorer":
        """After some of its `fitted` rounds, and with no rule unless it predicts with just those.

        A fit that ended early stays as it is in the `planned` rounds that it did not need.
        """
        most, whole = max(fitted, planned or 0), deployed or fitted
        if rounds is not None and not most:
            raise InputError(f"{self.description} has no rounds; leave them out")
        used = whole if rounds is None else min(check_count("rounds", rounds, 1, most), fitted)
        if used == whole:
            return replace(self, rounds=whole)
        description = f"{self.description}, after round {used:,}"
        return replace(self, description=description, predict=None, rounds=used)

    def measure(self, X: Any, truth: Labels) -> tuple[Floats, Floats, Labels]:
        """Each row's margin, own score and predicted class. A truth of −1 is none of `classes`."""
        scores, rows = self.scores(X), np.arange(len(truth))
        if scores.shape != (len(truth), len(self.classes)) or not np.isfinite(scores).all():
            raise self.cannot_rebuild()
        predicted = scores.argmax(axis=1)
        if self.predict is not None:
            predicted = positions(self.classes, np.ravel(self.predict(X)))
        shortfall = scores.max(axis=1) - scores[rows, predicted]
        if (predicted < 0).any() or (shortfall > self.tolerance).any():
            raise self.cannot_rebuild("predictions")
        own = np.where(truth < 0, -np.inf if self.kind == "scores" else 0.0, scores[rows, truth])
        rival = scores.max(axis=1, initial=-1, where=truth[:, None] != np.arange(scores.shape[1]))
        lead = np.clip(own - rival, -1, 1)
        margins = np.where(predicted == truth, np.maximum(lead, TIE), np.minimum(lead, -TIE))
        return margins, own, predicted

    def through(self, call: Callable[[Method, Any], Any]) -> "Scorer":
        """With its methods run as `call(method, X)`."""
        predict = None if self.predict is None else partial(call, self.predict)
        return replace(self, scores=partial(call, self.scores), predict=predict)

    def after(self, transform: Method) -> "Scorer":
        return self.through(lambda method, X: method(transform(X)))

    def checked(self, rebuilt: Floats, own: Any) -> Floats:
        """`rebuilt`, if it is what the model itself gives."""
        own, near = np.asarray(own), self.tolerance
        if own.size != rebuilt.size or not np.allclose(rebuilt.ravel(), own.ravel(), near, near):
            raise self.cannot_rebuild()
        return rebuilt

    def cannot_rebuild(self, what: str = "scores") -> InputError:
        return InputError(
            f"genbound cannot rebuild the {what} of {self.description} from its parts, so it has "
            "no margins; a hold-out certificate needs only its predictions"
        )


def described(model: Any) -> str:
    return getattr(model, "description", None) or (
        model.describe() if hasattr(model, "describe") else f"the fitted {type(model).__name__}"
    )


def positions(classes: Array, labels: Array) -> Labels:
    """Where each label stands in `classes`, which need not be sorted, or −1."""
    place = {label: index for index, label in enumerate(classes.tolist())}
    return np.array([place.get(label, -1) for label in labels.tolist()], np.intp)


def shares(raw: Any) -> Floats:
    """The softmax of scores with no scale of their own. A single one is the second class's lead."""
    columns = np.asarray(raw, np.float64).reshape(len(raw), -1)
    return softmax(np.hstack([0 * columns, columns]) if columns.shape[1] == 1 else columns, axis=1)


def normalised(raw: Floats, reach: Floats) -> Floats:
    """Class scores from columns of raw ones, each at most its `reach` from 0.

    A single column is the lead of the second class over the first.
    """
    scaled = raw / (2 * (float(np.max(reach)) or 1.0))
    return np.hstack([-scaled, scaled]) if raw.shape[1] == 1 else scaled

"""A sum of stumps with whole weights, its length in bits and its text."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from genbound.core.state import State, array_field, damaged
from genbound.learners.readable.code import Code, count_bits, mixture_bits
from genbound.learners.readable.questions import (
    Question,
    Wording,
    questions_from_state,
    questions_state,
)
from genbound.learners.readable.thresholds import integer_chance

Whole = NDArray[np.int64]

_DECAYS = np.array([0.1, 0.4, 0.6, 0.8])
_MOST_POINTS = 2**30
_SCORES_PER_CHUNK = 1 << 22


def sizes_bits(sizes: Whole) -> float:
    """For the weights' sizes: geometric from 1 up, at a rate that the model pays for once."""
    return mixture_bits(len(sizes) * np.log1p(-_DECAYS) + (sizes - 1).sum() * np.log(_DECAYS))


def scored_classes(n_classes: int) -> range:
    """Of two classes only the second needs points."""
    return range(int(n_classes <= 2), n_classes)


@dataclass(frozen=True)
class Scorecard:
    """Each question, if answered yes, gives its points to its class.

    The class with the most points wins, and the first of those in a tie.
    """

    questions: list[Question]
    labels: Whole
    points: Whole
    start: Whole
    """Each class's points before any question. The first class has 0."""

    def predict(self, X: NDArray[np.float64]) -> NDArray[np.intp]:
        predicted = np.empty(len(X), np.intp)
        step = max(1, _SCORES_PER_CHUNK // len(self.start))
        for first in range(0, len(X), step):
            predicted[first : first + step] = self.scores(X[first : first + step]).argmax(axis=0)
        return predicted

    def scores(self, X: NDArray[np.float64]) -> Whole:
        """The points, by class and row."""
        scores = np.repeat(self.start[:, None], len(X), axis=1)
        for question, label, points in self._stumps():
            scores[label] += points * question.answers(X[:, question.column])
        return scores

    def bits(self, code: Code) -> float:
        """The number of stumps, each one's question, class and points, and the starting points."""
        count, scored = len(self.questions), scored_classes(len(self.start))
        stumps = set(zip(self.questions, self.labels.tolist(), strict=True))
        allowed = all(label in scored for _, label in stumps) and self.points.all()
        if len(stumps) < count or not allowed or self.start[0] != 0:
            return math.inf
        bits = count_bits(count) + code.questions_bits(self.questions)
        bits += count * (1 + math.log2(max(len(scored), 1))) + sizes_bits(np.abs(self.points))
        # Every order of distinct stumps is the same model, which so collects all their chances.
        bits -= math.lgamma(count + 1) / math.log(2)
        given = np.bincount(self.labels, self.points, len(self.start))
        reach = np.bincount(self.labels, np.abs(self.points), len(self.start))
        off_centre = self.start[1:] + (given[1:] - given[0]) // 2 - 1
        scale = 1 + (reach[1:] + reach[0]) / 6
        return bits - float(np.log2(integer_chance(off_centre, scale)).sum())

    def lines(self, wording: Wording) -> Iterator[str]:
        if not self.questions:
            yield f"predict {wording.label(int(self.start.argmax()))}"
        elif len(self.start) == 2 and self.labels.all():
            yield "Add up the points of the lines that hold:"
            yield from self._points_lines(1, wording)
            yield (
                f"Predict {wording.label(1)} if the sum is at least "
                f"{self.start[0] - self.start[1] + 1}, and otherwise {wording.label(0)}."
            )
        else:
            yield "Add up each class's points. Predict the class with most, or the first of those."
            for label, start in enumerate(self.start):
                yield f"{wording.label(label)} starts with {start}"
                yield from self._points_lines(label, wording)

    def _points_lines(self, wanted: int, wording: Wording) -> Iterator[str]:
        for question, label, points in sorted(self._stumps(), key=lambda stump: -abs(stump[2])):
            if label == wanted:
                yield f"{points:+5d}  {wording.question(question)}"

    def _stumps(self) -> Iterator[tuple[Question, int, int]]:
        return zip(self.questions, self.labels.tolist(), self.points.tolist(), strict=True)

    def to_state(self) -> State:
        arrays = {"labels": self.labels, "points": self.points, "start": self.start}
        return {**arrays, **questions_state(self.questions)}

    @classmethod
    def from_state(cls, state: State, n_features: int, n_classes: int) -> Self:
        questions = questions_from_state(state, n_features)
        labels = array_field(state, "labels", np.int64, (len(questions),))
        points = array_field(state, "points", np.int64, labels.shape)
        start = array_field(state, "start", np.int64, (n_classes,))
        if ((labels < 0) | (labels >= n_classes)).any():
            raise damaged("labels", "names a class that the model lacks")
        if (np.abs(np.append(points, start).astype(float)) > _MOST_POINTS).any():
            raise damaged("points", "is too large")
        return cls(questions, labels, points, start)

"""Decision trees and scorecards: what they predict, their length in bits, and their text."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Annotated, Any

import numpy as np

from genbound.core.arrays import Floats, Labels, Longs, row_chunks
from genbound.core.saved import Inline, Known, below, between, require
from genbound.learners.readable.code import Code, bits_of, count_bits, integer_chance, mixture_bits
from genbound.learners.readable.questions import Question, SavedQuestions, Wording
from genbound.learners.self_certifying import BoundRows, Findings, Model

SPLIT = -1
_DECAYS = np.array([0.1, 0.4, 0.6, 0.8])
_POINTS = between(-(2**30), 2**30)
_SCORES_PER_CHUNK = 1 << 22
_ROUNDING = 1 + 1e-12


class Readable(Model, frozen=True):
    """Subclasses also give their length, in `bits`, and their text, in `lines`."""

    questions: Annotated[list[Question], Inline(SavedQuestions.write, SavedQuestions.read)]

    def evidence(self: Any, rows: BoundRows) -> Findings:
        bits = self.bits(Code(rows)) * _ROUNDING
        if not math.isfinite(bits):
            return {}
        errors = int(np.count_nonzero(self.predict(rows.X) != rows.y))
        return {"occam": {"errors": errors, "n": len(rows.y), "bits": bits}}


class Tree(Readable, frozen=True):
    """It has one question for each split, in the order of `nodes`."""

    nodes: Annotated[Longs, "n_nodes", lambda at, known: (at >= SPLIT) & (at < known.n_classes)]
    """A leaf's class, or `SPLIT` followed by the subtree for yes and then the one for no."""

    def predict(self, X: Floats) -> Labels:
        labels = np.empty(len(X), np.intp)
        questions, waiting = iter(self.questions), [np.arange(len(X))]
        for node in self.nodes.tolist():
            rows = waiting.pop()
            if node == SPLIT:
                question = next(questions)
                yes = question.answers(X[rows, question.column])
                waiting += [rows[~yes], rows[yes]]
            else:
                labels[rows] = node
        return labels

    def bits(self, code: Code) -> float:
        """The number of splits, one of the shapes with that many, the questions and the leaves."""
        splits = len(self.questions)
        shapes = math.comb(2 * splits, splits) // (splits + 1)
        bits = count_bits(splits) + math.log2(shapes) + code.questions_bits(self.questions)
        chances, nodes = code.class_chances.tolist(), self.nodes.tolist()
        bits += sum(bits_of(chances[node]) for node in nodes if node != SPLIT)
        for (parent, first), second in zip(pairwise(nodes), nodes[2:], strict=False):
            if parent == SPLIT and SPLIT not in (first, second):
                # Two leaves of one split differ, so the second has one class less to pick from.
                if first == second:
                    return math.inf
                bits -= bits_of(1 - chances[first])
        return bits

    def lines(self, wording: Wording) -> Iterator[str]:
        questions, waiting = iter(self.questions), [(0, "")]
        for node in self.nodes.tolist():
            depth, opening = waiting.pop()
            if node == SPLIT:
                # The branch for no continues its parent's chain, as `else if`.
                keyword = "else if" if opening else "if"
                yield f"{'    ' * depth}{keyword} {wording.question(next(questions))}:"
                waiting += [(depth, "else:"), (depth + 1, "")]
            else:
                if opening:
                    yield "    " * depth + opening
                yield f"{'    ' * (depth + bool(opening))}predict {wording.label(node)}"

    def describe(self) -> str:
        leaves = len(self.questions) + 1
        return f"a decision tree with {leaves:,} {'leaf' if leaves == 1 else 'leaves'}"

    def _check(self, known: Known) -> None:
        require(known.n_nodes == 2 * len(self.questions) + 1, "nodes", "is no tree")
        open_branches = 1 + np.cumsum(np.where(self.nodes == SPLIT, 1, -1))
        require(open_branches[-1] == 0 and (open_branches[:-1] > 0).all(), "nodes", "is no tree")


def sizes_bits(sizes: Longs) -> float:
    """For the weights' sizes: geometric from 1 up, at a rate that the model pays for once."""
    return mixture_bits(len(sizes) * np.log1p(-_DECAYS) + (sizes - 1).sum() * np.log(_DECAYS))


def scored_classes(n_classes: int) -> range:
    """Of two classes only the second needs points."""
    return range(int(n_classes <= 2), n_classes)


class Scorecard(Readable, frozen=True):
    """Each question, if answered yes, gives its points to its class.

    The class with the most points wins, and the first of those in a tie.
    """

    labels: Annotated[Longs, "n_stumps", below("n_classes")]
    points: Annotated[Longs, "n_stumps", _POINTS]
    start: Annotated[Longs, "n_classes", _POINTS]
    """Each class's points before any question. The first class has 0."""

    def predict(self, X: Floats) -> Labels:
        chunks = row_chunks(len(X), _SCORES_PER_CHUNK // self.n_classes)
        return np.concatenate([self.scores(X[rows]).argmax(axis=0) for rows in chunks])

    def scores(self, X: Floats) -> Longs:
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

    def describe(self) -> str:
        count = len(self.questions)
        return f"a scorecard of {count:,} boosted stump{'' if count == 1 else 's'}"

    def _check(self, known: Known) -> None:
        require(known.n_stumps == len(self.questions), "labels", "does not match the questions")

"""A decision tree, its length in bits and its text."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated

import numpy as np

from genbound.core.arrays import Floats, Labels, Longs
from genbound.core.saved import Known, require
from genbound.learners.readable.base import Readable
from genbound.learners.readable.code import Code, bits_of, count_bits
from genbound.learners.readable.questions import Wording

SPLIT = -1


@dataclass(frozen=True)
class Tree(Readable):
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

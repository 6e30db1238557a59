"""Pick-to-Learn's loop: train on the picked rows, pick the worst row that is wrong, repeat."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from genbound.core.arrays import Floats, Labels, Rows
from genbound.core.progress import report_progress
from genbound.learners.compression.wrapped import Wrapped
from genbound.learners.self_certifying import BoundRows


class Student(Protocol):
    """A model of the rows added so far, which it takes by position in a list fixed at its start."""

    def margins(self) -> Floats:
        """Negative just for the rows that it gets wrong. Each depends on that row alone."""

    def add(self, row: int) -> None: ...


@dataclass(frozen=True)
class Run:
    picked: Rows
    """In the order of picking."""
    errors: Rows
    """How many unpicked rows were wrong before each pick, and after the last."""

    @property
    def finished(self) -> bool:
        return bool(self.errors[-1] == 0)


def by_content(rows: BoundRows) -> Rows:
    """The rows of known classes, in an order set by what they hold and not by where they stand.

    Ties go to the first in this order, so removing an unpicked row never changes a pick.
    """
    known = rows.known()
    digests: list[bytes] = []
    for part in np.array_split(known, 1 + len(known) // 4096):
        cells = np.column_stack([rows.X[part], rows.y[part]])
        cells = np.where(np.isnan(cells), np.inf, cells).astype("<f8", order="C")
        digests += [hashlib.blake2b(row.data, digest_size=16).digest() for row in cells]
    return known[np.argsort(np.array(digests, "S16"), kind="stable")]


def pick(student: Student, most: int) -> Run:
    """Go on until no unpicked row is wrong, or `most` are picked. A picked row may stay wrong."""
    picked: list[int] = []
    errors = []
    while True:
        margins = student.margins().copy()
        margins[picked] = np.inf
        errors.append(np.count_nonzero(margins < 0))
        if errors[-1] == 0 or len(picked) == most:
            return Run(np.array(picked, np.intp), np.array(errors))
        picked.append(int(margins.argmin()))
        student.add(picked[-1])


def picked_in_words(kept: Rows) -> str:
    return f"trained by Pick-to-Learn on {len(kept):,} picked row{'' if len(kept) == 1 else 's'}"


class Refitting:
    """A user's estimator, trained anew after each pick."""

    def __init__(self, train: Callable[[Rows], Wrapped], X: Floats, y: Labels, most: int) -> None:
        self._train, self._X, self._y, self._most = train, X, y, most
        self._picked: list[int] = []

    def margins(self) -> Floats:
        margins = np.zeros(len(self._y))
        if len(margins):
            model = self._train(np.array(self._picked, np.intp))
            wrong = model.predict(self._X) != self._y
            if wrong.any():
                margins[wrong] = np.minimum(model.leads(self._X[wrong], self._y[wrong]), 0) - 1
        return margins

    def add(self, row: int) -> None:
        self._picked.append(row)
        report_progress("Picking rows", len(self._picked), self._most)

"""What the readable learners share: Occam's bound on a model's errors and its length."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from genbound.certificate.theorems import Evidence
from genbound.core.arrays import Floats, Labels
from genbound.core.saved import Inline
from genbound.learners.learner import Model
from genbound.learners.readable.code import Code
from genbound.learners.readable.menu import Menu
from genbound.learners.readable.questions import Question, SavedQuestions, Wording
from genbound.learners.self_certifying import BoundRows, SelfCertifying

_WORK = {"low": 0.15, "normal": 1.0, "high": 4.0}
_ROUNDING = 1 + 1e-12


@dataclass(frozen=True)
class Readable(Model):
    questions: Annotated[list[Question], Inline(SavedQuestions.write, SavedQuestions.read)]

    def predict(self, X: Floats) -> Labels:
        raise NotImplementedError

    def bits(self, code: Code) -> float:
        raise NotImplementedError

    def evidence(self, rows: BoundRows) -> dict[str, Evidence]:
        bits = self.bits(Code(rows)) * _ROUNDING
        if not math.isfinite(bits):
            return {}
        errors = int(np.count_nonzero(self.predict(rows.X) != rows.y))
        return {"occam": {"errors": errors, "n": len(rows.y), "bits": bits}}


class ReadableLearner(SelfCertifying):
    """Its model is `Readable`, and has the method `lines`."""

    def theorems(self, n_classes: int) -> tuple[str, ...]:
        return ("occam",)

    def _train(self, rows: BoundRows, delta: float) -> Readable:
        rng = np.random.default_rng(self.random_state)
        return self._search(Menu(rows, Code(rows), delta), _WORK[self.effort], rng)

    def _search(self, menu: Menu, work: float, rng: np.random.Generator) -> Readable:
        raise NotImplementedError

    def rules(
        self,
        columns: Sequence[str],
        classes: Sequence[object],
        categories: Sequence[Sequence[str]],
        dates: Sequence[bool] = (),
    ) -> str:
        """The whole model as text. `categories` is empty for a column of numbers or dates."""
        return "\n".join(self.model_.lines(Wording(columns, classes, categories, dates)))

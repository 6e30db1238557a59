"""What the readable learners share: Occam's bound on a model's errors and its length."""

import math
from typing import Any

import numpy as np

from genbound.learners.readable.code import Code
from genbound.learners.readable.menu import Menu
from genbound.learners.readable.models import Readable
from genbound.learners.self_certifying import BoundRows, Findings, SelfCertifying

_WORK = {"low": 0.15, "normal": 1.0, "high": 4.0}
_ROUNDING = 1 + 1e-12


class ReadableLearner(SelfCertifying):
    _theorems = ("occam",)
    _search: Any

    def _train(self, rows: BoundRows, delta: float) -> Readable:
        rng = np.random.default_rng(self.random_state)
        return self._search(Menu(rows, Code(rows), delta), _WORK[self.effort], rng).run()

    def evidence(self, rows: BoundRows) -> Findings:
        bits = self.model_.bits(Code(rows)) * _ROUNDING
        if not math.isfinite(bits):
            return {}
        errors = int(np.count_nonzero(self.predict(rows.X) != rows.y))
        return {"occam": {"errors": errors, "n": len(rows.y), "bits": bits}}

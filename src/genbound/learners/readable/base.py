"""What the readable learners share: a search for the least Occam bound."""

from typing import Any

import numpy as np

from genbound.learners.readable.code import Code
from genbound.learners.readable.menu import Menu
from genbound.learners.readable.models import Readable
from genbound.learners.self_certifying import BoundRows, SelfCertifying

_WORK = {"low": 0.15, "normal": 1.0, "high": 4.0}


class ReadableLearner(SelfCertifying):
    _theorems = ("occam",)
    _search_type: Any

    def _train(self, rows: BoundRows, delta: float) -> Readable:
        rng = np.random.default_rng(self.random_state)
        return self._search(Menu(rows, Code(rows), delta), _WORK[self.effort], rng)

    def _search(self, menu: Menu, work: float, rng: np.random.Generator) -> Readable:
        return self._search_type(menu, work, rng).run()

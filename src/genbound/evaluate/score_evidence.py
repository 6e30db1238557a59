"""The theorem and the evidence for a measure that needs the scores of the rows themselves."""

import hashlib
from dataclasses import dataclass, replace

import numpy as np

from genbound.evaluate import ranking
from genbound.evaluate.answered import Answered
from genbound.evaluate.cells import Cells
from genbound.evaluate.evidence import NOTHING, Counted, Counting
from genbound.evaluate.histogram import joint_histogram
from genbound.evaluate.roles import CELL, RIVAL, STRATUM
from genbound.tables.batch import GROUP, TRUTH


@dataclass(frozen=True, kw_only=True)
class ScoreCounting(Counting):
    one: Answered

    def _measured(self, cells: Cells) -> Counted:
        draws, strata = self._draws(cells), self.strata
        if self.plan.metric == "calibration-error":
            # Independent rows of a part, or groups drawn for one, are a sample of their own.
            is_fixed = self._is_whole or (strata is None and self.sizes is None)
            whole = draws.n if strata is None else strata.total()
            return Counted("calibration", ranking.residuals(draws, whole, is_fixed=is_fixed))
        if not draws.has_both_classes:
            return NOTHING
        if self.plan.metric == "average-precision":
            return Counted("average-precision", ranking.curve(draws))
        return self._auc(draws)

    def _auc(self, draws: ranking.Draws) -> Counted:
        is_dealt = draws.groups is not None or draws.rival is not None
        # In single precision, so that a model's last digits do not change the deal.
        content = (
            np.sort(draws.scores).clip(-1e38, 1e38).astype("<f4").tobytes() if is_dealt else b""
        )
        random = np.random.RandomState(
            np.frombuffer(hashlib.sha256(self.salt + content).digest(), "<u4")
        )
        if (strata := self.strata) is not None:
            wrong, mixed = ranking.stratified_pairs(draws, strata)
            lists = np.array([[0.0, 1.0], [1.0, 1.0], [mixed - wrong, wrong]])
            found = self._weighted(lists[0], lists[1], lists[2], draws.n, strata.total() / 2)
            return found if mixed > 1e-9 else NOTHING
        if draws.groups is not None:
            pairs = ranking.paired_groups(draws, random)
            if not len(pairs[0]):
                return NOTHING
            return self._weighted(*joint_histogram(*pairs), draws.n, draws.n / 2)
        if draws.rival is not None:
            return self._graded(*ranking.paired_blocks(draws, random), exact=True)
        return Counted(*ranking.independent_auc(draws))

    def _draws(self, cells: Cells) -> ranking.Draws:
        rows, place = self.one.rows, np.full(len(self.one.labels.cells), -1, np.int32)
        place[cells.keys[CELL].codes] = np.arange(len(cells))
        chosen = slice(None) if place.min() >= 0 else np.flatnonzero(place[rows.cells] >= 0)
        at, theirs = place[rows.cells[chosen]], None if rows.rival is None else rows.rival[chosen]
        scores = theirs if theirs is not None and RIVAL in cells.keys else rows.scores[chosen]
        is_positive = (cells.keys[TRUTH].codes == self.one.positive)[at]
        rival = None if self.plan.baseline is None else theirs
        draws = ranking.Draws(is_positive, scores, rival, cells.rows)
        if GROUP not in cells.keys and self.strata is None:
            is_all = isinstance(chosen, slice) and RIVAL not in cells.keys
            return replace(draws, by_class=self.one.by_class) if is_all else draws
        weights = np.ones(len(cells)) * self.weights_of(cells)
        if GROUP in cells.keys:
            codes, groups = np.unique(cells.keys[GROUP].codes, return_inverse=True)
            sizes = np.bincount(groups, cells.n) if self.sizes is None else self.sizes[codes]
            draws, weights = (
                replace(draws, groups=groups[at], n=len(codes)),
                weights / sizes[groups],
            )
        if self.strata is not None:
            n = int(self.strata.draws.sum())
            draws = replace(draws, strata=cells.keys[STRATUM].codes[at], n=n)
        return replace(draws, weights=weights[at])

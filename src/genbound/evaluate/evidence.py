"""From scored cells to a theorem and its evidence.

The theorem follows from the plan alone, never from which bound would be smaller.
"""

import hashlib
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from genbound.certificate import evidence as records
from genbound.certificate.plan import Plan
from genbound.core.arrays import Floats
from genbound.core.errors import InputError
from genbound.evaluate.cells import Cells
from genbound.evaluate.histogram import histogram, joint_histogram
from genbound.tables.batch import GROUP, TRUTH
from genbound.tables.labels import answer_key
from genbound.tables.limits import MAX_CLASSES


class Counted(NamedTuple):
    theorem: str
    evidence: records.Record

    @property
    def from_below(self) -> "Counted | None":
        has_lower = isinstance(self.evidence, records.Count | records.Histogram)
        return Counted(f"{self.theorem}-lower", self.evidence) if has_lower else None

    @property
    def is_empty(self) -> bool:
        return self.evidence.get("terms") == []

    def times(self, weight: float) -> records.Summand:
        return records.Summand(weight=weight, theorem=self.theorem, evidence=self.evidence)


@dataclass(frozen=True)
class Counting:
    plan: Plan
    salt: bytes = b""
    """Makes the draw of a row in each group depend on the table, so that no sorting can aim it."""
    sizes: Floats | None = None
    """All rows of each group, by its code, where the cells may hold only some of them."""
    n_classes: int = 0
    """All classes, where the cells may hold only some of them."""

    def evidence(self, cells: Cells, rival: Cells | None = None) -> Counted:
        """For the mean loss of these cells, less that of any `rival` cells."""
        if rival is not None:
            return self._difference(cells, rival)
        if self.plan.measure.averages_classes:
            return self._mean_of_classes(cells)
        return self._mean(cells)

    def parts(self, cells: Cells, key: str, what: str) -> dict[str, Cells]:
        """The cells of each value of `key`. Given who belongs where, each is an i.i.d. sample.

        That is why the parts may be those that the rows happen to show.
        """
        if len(cells) and GROUP in cells.keys:
            cells = self._one_part_for_each_group(cells, key)
        if not len(cells):
            return {}
        if (found := len(np.unique(cells.keys[key].codes))) > MAX_CLASSES:
            limit = f"the limit is {MAX_CLASSES:,}"
            raise InputError(f"there are {found:,} {what}, and {limit}; merge them into fewer")
        return dict(cells.split(key))

    def within(self, key: str) -> "Counting":
        """For one of the `parts`. Its groups were drawn by their shares, so they weigh the same."""
        return replace(self, sizes=None, n_classes=0 if key == TRUTH else self.n_classes)

    def shares_among(self, members: int) -> int:
        """Into how many shares so many parts divide their δ.

        As rows arrive so may parts. The j-th to appear never gets more than 1/(j(j+1)).
        """
        return members * (members + 1) if self.plan.anytime else members

    def _mean(self, cells: Cells) -> Counted:
        plan, measure = self.plan, self.plan.measure
        if GROUP in cells.keys:
            groups = cells.by(GROUP)
            if self.sizes is not None:
                return self._ratio(groups.loss / groups.n, groups.n / self._sizes_of(groups))
            return self._graded(groups.loss / groups.n, np.ones(len(groups)), exact=True)
        if measure.is_graded or (plan.anytime and plan.baseline is not None):
            return self._graded(cells.loss / cells.n, cells.n, exact=not measure.is_numeric)
        if plan.baseline is not None:
            first, second = (int(cells.n[sign * cells.loss > 0].sum()) for sign in (1, -1))
            return Counted("paired", records.Paired(first, second, cells.rows))
        count = records.Count(int(cells.loss.sum()), cells.rows)
        return Counted("anytime" if plan.anytime else "holdout", count)

    def _graded(self, values: Floats, counts: Floats, *, exact: bool) -> Counted:
        kinds = records.Histogram, records.Differences
        return self._bets("histogram", kinds, *histogram(values, counts, exact=exact))

    def _ratio(self, values: Floats, shares: Floats) -> Counted:
        """A group weighs as much as its share of concerned rows. Others are conditioned away."""
        levels, shares, counts = joint_histogram(values, shares)
        kinds = records.Ratio, records.RatioOfDifferences
        return self._bets("histogram-ratio", kinds, levels, counts, shares.tolist())

    def _bets(self, name: str, kinds: Any, levels: Floats, counts: Floats, *more: Any) -> Counted:
        cap, is_difference = self.plan.measure.cap, self.plan.baseline is not None
        evidence = kinds[is_difference]((levels * cap).tolist(), counts.tolist(), cap, *more)
        theorem = "anytime-" * self.plan.anytime + name + "-difference" * is_difference
        return Counted(theorem, evidence)

    def _mean_of_classes(self, cells: Cells) -> Counted:
        """A class with no draw counts as always wrong."""
        classes, plan = cells.by(TRUTH), self.plan
        n_classes = max(self.n_classes, len(classes))
        if not (GROUP in cells.keys or plan.anytime or plan.baseline or len(classes) < n_classes):
            errors, sizes = (counts.astype(int).tolist() for counts in (classes.loss, classes.n))
            return Counted("balanced", records.ClassCounts(errors, sizes))
        parts = self.parts(cells, TRUTH, "classes").values()
        terms = [self.within(TRUTH)._mean(part).times(1 / n_classes) for part in parts]
        return self._sum(terms, self.shares_among(len(parts)), 1 - len(parts) / n_classes)

    def _difference(self, cells: Cells, rival: Cells) -> Counted:
        # A slice's δ can depend on the other model's rows. Bets fixed without δ allow that.
        anytime = self.plan.anytime or GROUP in cells.keys
        alone = Plan(metric=self.plan.metric, anytime=anytime)
        mean = replace(self, plan=alone)._mean
        terms = [mean(cells).times(1.0)]
        if len(rival) and (lower := mean(rival).from_below):
            terms.append(lower.times(-1.0))
        return self._sum(terms, 2, 0.0)

    def _sum(self, terms: list[records.Summand], parts: int, unseen: float) -> Counted:
        return Counted("anytime-" * self.plan.anytime + "sum", records.Sum(terms, parts, unseen))

    def _sizes_of(self, groups: Cells) -> Floats:
        return groups.n if self.sizes is None else self.sizes[groups.keys[GROUP].codes]

    def _one_part_for_each_group(self, cells: Cells, key: str) -> Cells:
        """Keep, of each group, the part in which one of its rows, drawn at random, lies.

        A group that counted in several parts would tie them together. The row may lie in none.
        """
        pairs, groups = cells.by(GROUP, key), cells.by(GROUP)
        within = np.floor(self._uniforms(groups, key) * self._sizes_of(groups))
        rows = (np.cumsum(groups.n) - groups.n + within)[is_here := within < groups.n]
        drawn = np.searchsorted(np.cumsum(pairs.n), rows, "right")
        part_of = np.full(len(cells.keys[GROUP].texts), -1)
        part_of[groups.keys[GROUP].codes[is_here]] = pairs.keys[key].codes[drawn]
        return cells.where(part_of[cells.keys[GROUP].codes] == cells.keys[key].codes)

    def _uniforms(self, groups: Cells, key: str) -> Floats:
        if self.plan.counts_as_version_1:
            return np.random.RandomState(0).random_sample(len(groups))
        # From one look to the next, a group must keep its row.
        start = key.encode() + (b"" if self.plan.anytime else self.salt)
        names = (answer_key(text, self.plan.exact_labels) for text in groups.keys[GROUP].strings())
        hashes = (hashlib.sha256(start + name.encode(errors="replace")).digest() for name in names)
        return np.array([int.from_bytes(hashed[:6]) for hashed in hashes]) / 2**48

"""From scored cells to a theorem and its evidence.

The theorem follows from the plan alone, never from which bound would be smaller.
"""

import hashlib
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from genbound.certificate import evidence as records
from genbound.certificate.plan import Plan
from genbound.certificate.theorems import THEOREMS
from genbound.core.arrays import Array, Floats
from genbound.core.errors import InputError
from genbound.evaluate.cells import Cells
from genbound.evaluate.histogram import histogram, joint_histogram
from genbound.evaluate.roles import DOUBTFUL, FIRST_GUESS, LEVEL, STRATUM
from genbound.evaluate.strata import Strata
from genbound.tables.batch import GROUP, TRUTH
from genbound.tables.labels import answer_key
from genbound.tables.limits import MAX_CLASSES


class Counted(NamedTuple):
    theorem: str
    evidence: records.Record

    @property
    def from_below(self) -> "Counted | None":
        """The lower bound on the same evidence, where there is one."""
        name, evidence = f"{self.theorem.replace('anytime-sum', 'sum')}-lower", self.evidence
        if name not in THEOREMS or self.is_empty:
            return None
        if "terms" not in evidence:
            return Counted(name, evidence)
        terms = []
        for term in evidence["terms"]:
            lower = Counted(term["theorem"], term["evidence"]).from_below
            if lower is None or term["weight"] <= 0:
                return None
            terms.append(lower.times(term["weight"]))
        return Counted(name, type(evidence)(**{**evidence, "terms": terms}))

    @property
    def is_empty(self) -> bool:
        return self.evidence.get("terms") == []

    @property
    def observed(self) -> float:
        return THEOREMS[self.theorem].observed(self.evidence)

    def times(self, weight: float) -> records.Summand:
        return records.Summand(weight=weight, theorem=self.theorem, evidence=self.evidence)


NOTHING = Counted("sum", records.Sum([], 1, 1.0))


@dataclass(frozen=True)
class Counting:
    plan: Plan
    salt: bytes = b""
    """Makes the draw of a row in each group depend on the table, so that no sorting can aim it."""
    sizes: Array | None = None
    """All rows of each group, by its code, where the cells may hold only some of them."""
    n_classes: int = 0
    """All classes, where the cells may hold only some of them."""
    strata: Strata | None = None
    is_part: bool = False
    """Whether the cells are those of a class or a slice."""

    def evidence(self, cells: Cells, rival: Cells | None = None) -> Counted:
        """For the measure on these cells, less that on any `rival` cells."""
        if rival is not None:
            return self._difference(cells, rival)
        return self._measured(cells) if len(cells) else NOTHING

    def _measured(self, cells: Cells) -> Counted:
        measure = self.plan.measure
        if measure.is_f1:
            return self._mean_f1(cells) if measure.averages_classes else self._f1(cells)
        return self._mean_of_classes(cells) if measure.averages_classes else self._mean(cells)

    def of_each_f1(self, cells: Cells) -> tuple["Counting", dict[str, Cells]]:
        """For each true class, the cells that have it or are wrongly called so. They overlap."""
        truth, said = cells.keys[TRUTH], cells.codes(FIRST_GUESS)
        is_wrong, is_doubtful = cells.loss > 0, cells.codes(DOUBTFUL) == 1
        parts = {
            truth.texts[code]: cells.where(
                (truth.codes == code) | (is_wrong & ((said == code) | is_doubtful))
            )
            for code in np.unique(truth.codes)
        }
        if GROUP in cells.keys and self.sizes is None:
            return replace(self, sizes=np.bincount(cells.codes(GROUP), cells.n)), parts
        return self, parts

    def weights_of(self, cells: Cells) -> Floats:
        """Of one draw in each."""
        strata = self.strata
        return np.ones(len(cells)) if strata is None else strata.weights[cells.codes(STRATUM)]

    def parts(self, cells: Cells, key: str, what: str) -> dict[str, Cells]:
        """The cells of each value of `key`. Given who belongs where, each is an i.i.d. sample.

        That is why the parts may be those that the rows happen to show.
        """
        if len(cells) and GROUP in cells.keys:
            cells = self._one_part_for_each_group(cells, key)
        if not len(cells):
            return {}
        if (found := len(np.unique(cells.codes(key)))) > MAX_CLASSES:
            limit = f"the limit is {MAX_CLASSES:,}"
            raise InputError(f"there are {found:,} {what}, and {limit}; merge them into fewer")
        return dict(cells.split(key))

    def within(self, key: str) -> "Counting":
        """For one of the `parts`. Its groups were drawn by their shares, so they weigh the same."""
        n_classes = 0 if key == TRUTH else self.n_classes
        return replace(self, sizes=None, n_classes=n_classes, is_part=True)

    def shares_among(self, members: int) -> int:
        """Into how many shares so many parts divide their δ.

        As rows arrive so may parts. The j-th to appear never gets more than 1/(j(j+1)).
        """
        return members * (members + 1) if self.plan.anytime else members

    def _mean(self, cells: Cells) -> Counted:
        plan, measure = self.plan, self.plan.measure
        if self.strata is not None or (measure.floor and plan.baseline is None):
            return self._weighted_mean(cells)
        if GROUP in cells.keys:
            groups = cells.by(GROUP)
            if self.sizes is not None:
                return self._ratio(groups.loss / groups.n, groups.n / self._sizes_of(groups))
            return self._bets(*histogram(groups.loss / groups.n, np.ones(len(groups)), exact=True))
        if measure.is_graded or (plan.anytime and plan.baseline is not None):
            return self._bets(*_histogram_of(cells))
        if plan.baseline is not None:
            first, second = (int(cells.n[sign * cells.loss > 0].sum()) for sign in (1, -1))
            return Counted("paired", records.Paired(first, second, cells.rows))
        count = records.Count(int(cells.loss.sum()), cells.rows)
        return Counted("anytime" if plan.anytime else "holdout", count)

    def _weighted_mean(self, cells: Cells) -> Counted:
        """Under strata a draw counts by its weight. Costs below 0 take this route too."""
        plan, strata, by = self.plan, self.strata, [STRATUM] * (self.strata is not None)
        if GROUP in cells.keys:
            groups = cells.by(GROUP, *by)
            shares = groups.n / self._sizes_of(groups) * self.weights_of(groups)
            return self._weighted(*joint_histogram(groups.loss / groups.n, shares), len(groups))
        is_rate = not plan.measure.is_graded and plan.baseline is None
        if strata is not None and is_rate and self._is_whole:
            rates = cells.by(STRATUM)
            shares = strata.shares[rates.codes(STRATUM)].tolist()
            return Counted("stratified", records.StratumCounts(*_whole_counts(rates), shares))
        parts = []
        for part in dict(cells.split(STRATUM)).values() if by else [cells]:
            levels, counts = _histogram_of(part)
            parts.append((levels, np.resize(self.weights_of(part), len(levels)), counts))
        levels, shares, counts = map(np.concatenate, zip(*parts, strict=True))
        return self._weighted(levels, shares, counts, cells.rows)

    def _weighted(
        self, levels: Floats, shares: Floats, counts: Floats, n: int, sized_for: float = 0
    ) -> Counted:
        measure, is_difference = self.plan.measure, self.plan.baseline is not None
        least, most = measure.ends(is_difference)
        values = (levels * measure.span + measure.floor * (not is_difference)).clip(least, most)
        if not (sized_for or self.plan.anytime):
            sized_for = n if self.strata is None else self.strata.total(2)
        lists = values.tolist(), counts.tolist(), shares.tolist()
        return Counted("weighted", records.Weighted(*lists, least, most, float(sized_for), n))

    @property
    def _is_whole(self) -> bool:
        """Whether the plan alone says that every row counts."""
        return not (self.is_part or self.plan.thresholds or self.plan.measure.picks_rows)

    def _ratio(self, values: Floats, shares: Floats) -> Counted:
        """A group weighs as much as its share of concerned rows. Others are conditioned away."""
        levels, shares, counts = joint_histogram(values, shares)
        return self._bets(levels, counts, shares.tolist())

    def _bets(self, levels: Floats, counts: Floats, *shares: list[float]) -> Counted:
        plan, cap = self.plan, self.plan.measure.span
        name = "anytime-" * plan.anytime + "histogram" + "-ratio" * bool(shares)
        name += "-difference" * (plan.baseline is not None)
        record: Any = THEOREMS[name].record
        return Counted(name, record((levels * cap).tolist(), counts.tolist(), cap, *shares))

    def _mean_of_classes(self, cells: Cells) -> Counted:
        """A class with no draw counts as always wrong."""
        classes, plan = cells.by(TRUTH), self.plan
        n_classes = max(self.n_classes, len(classes))
        is_plain = not (GROUP in cells.keys or plan.anytime or plan.baseline or self.strata)
        if is_plain and len(classes) == n_classes:
            if plan.counts_as_version_1:
                return Counted("balanced", records.ClassCounts(*_whole_counts(classes)))
            shares = [1 / n_classes] * n_classes
            return Counted("stratified", records.StratumCounts(*_whole_counts(classes), shares))
        parts = self.parts(cells, TRUTH, "classes").values()
        terms = [self.within(TRUTH)._mean(part).times(1 / n_classes) for part in parts]
        n_parts = len(parts) if self.strata is None else n_classes
        return self._sum(terms, self.shares_among(n_parts), 1 - len(parts) / n_classes)

    def _f1(self, cells: Cells) -> Counted:
        return Counted("f1", records.Wrapped([self._mean(cells).times(1.0)]))

    def _mean_f1(self, cells: Cells) -> Counted:
        """A class that no row has counts as an F1 of 0."""
        counting, parts = self.of_each_f1(cells)
        n_classes = max(self.n_classes, len(parts))
        terms = [counting._f1(part).times(1 / n_classes) for part in parts.values()]
        return self._sum(terms, self.shares_among(n_classes), 1 - len(parts) / n_classes)

    def _difference(self, cells: Cells, rival: Cells) -> Counted:
        # A slice's δ can depend on the other model's rows. Bets fixed without δ allow that.
        plan = self.plan
        anytime = plan.anytime or (GROUP in cells.keys and not plan.measure.reads_scores)
        threshold = next(iter(plan.thresholds), None)
        alone = Plan(metric=plan.metric, anytime=anytime, threshold=threshold)
        own, other = map(replace(self, plan=alone).evidence, (cells, rival))
        if own.is_empty:
            return own
        terms = [own.times(1.0)]
        if lower := other.from_below:
            terms.append(lower.times(-1.0))
        return self._sum(terms, 2, 0.0)

    def _sum(self, terms: list[records.Summand], parts: int, unseen: float) -> Counted:
        return Counted("anytime-" * self.plan.anytime + "sum", records.Sum(terms, parts, unseen))

    def _sizes_of(self, groups: Cells) -> Floats:
        return groups.n if self.sizes is None else self.sizes[groups.codes(GROUP)]

    def _one_part_for_each_group(self, cells: Cells, key: str) -> Cells:
        """Keep, of each group, the part in which one of its rows, drawn at random, lies.

        A group that counted in several parts would tie them together. The row may lie in none.
        """
        pairs, groups = cells.by(GROUP, key), cells.by(GROUP)
        within = np.floor(self._uniforms(groups, key) * self._sizes_of(groups))
        rows = (np.cumsum(groups.n) - groups.n + within)[is_here := within < groups.n]
        drawn = np.searchsorted(np.cumsum(pairs.n), rows, "right")
        part_of = np.full(len(cells.keys[GROUP].texts), -1)
        part_of[groups.codes(GROUP)[is_here]] = pairs.codes(key)[drawn]
        return cells.where(part_of[cells.codes(GROUP)] == cells.codes(key))

    def _uniforms(self, groups: Cells, key: str) -> Floats:
        if self.plan.counts_as_version_1:
            return np.random.RandomState(0).random_sample(len(groups))
        # From one look to the next, a group must keep its row.
        start = key.encode() + (b"" if self.plan.anytime else self.salt)
        names = (answer_key(text, self.plan.exact_labels) for text in groups.keys[GROUP].strings())
        hashes = (hashlib.sha256(start + name.encode(errors="replace")).digest() for name in names)
        return np.array([int.from_bytes(hashed[:6]) for hashed in hashes]) / 2**48


def _whole_counts(cells: Cells) -> tuple[list[int], list[int]]:
    return cells.loss.astype(int).tolist(), cells.n.astype(int).tolist()


def _histogram_of(cells: Cells) -> tuple[Floats, Floats]:
    return histogram(cells.loss / cells.n, cells.n, exact=LEVEL not in cells.keys)

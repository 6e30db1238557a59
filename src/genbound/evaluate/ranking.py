"""From scored rows to the theorem and the evidence for AUC, the curves and calibration.

bounds/METHOD.md says why.
"""

import hashlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from genbound.certificate import evidence as records
from genbound.certificate.theorems.measures import N_BINS
from genbound.core.arrays import Array, Floats, Mask, Rows
from genbound.core.special import gammaln, xlog1py, xlogy
from genbound.evaluate.answered import Answered
from genbound.evaluate.cells import Cells
from genbound.evaluate.evidence import NOTHING, Counted, Counting
from genbound.evaluate.histogram import histogram, joint_histogram
from genbound.evaluate.roles import CELL, RIVAL, STRATUM
from genbound.evaluate.strata import Strata
from genbound.tables.batch import GROUP, TRUTH

_FEWEST_FOR_PLACEMENTS = 400
_FEWEST_TO_A_BLOCK = 2
_LARGEST_BLOCK = 100
_FINE_LEVELS = 512
_STEPS_OF_A_CURVE = 100
_ROWS_PAIRED = 1_000_000
"""Random pairings are repeated until they have taken about so many rows, to average out."""
_MOST_PAIRINGS = 200


@dataclass(frozen=True)
class Draws:
    """Some rows. Under groups or strata each has a weight, and no draw weighs more than 1."""

    is_positive: Mask
    scores: Floats
    rival: Floats | None
    n: int
    """The draws of the design that these are from."""
    groups: Rows | None = None
    """Numbered from 0."""
    strata: Array | None = None
    weights: Floats | None = None
    by_class: tuple[Floats, Floats] | None = None
    """Each class's sorted scores, where that is done already."""

    @property
    def sides(self) -> list[tuple[Floats, Array | None]]:
        """The sorted scores of the positive rows and of the others, with any weights."""
        masks = self.is_positive, ~self.is_positive
        if self.weights is None:
            ordered = self.by_class or (np.sort(self.scores[rows]) for rows in masks)
            return [(scores, None) for scores in ordered]
        orders = (np.flatnonzero(rows)[np.argsort(self.scores[rows])] for rows in masks)
        return [(self.scores[order], self.weights[order]) for order in orders]


@dataclass(frozen=True, kw_only=True)
class ScoreCounting(Counting):
    """For a measure that needs the scores of the rows themselves."""

    one: Answered

    def _measured(self, cells: Cells) -> Counted:
        draws, strata = self._draws(cells), self.strata
        if self.plan.metric == "calibration-error":
            # Independent rows of a part, or groups drawn for one, are a sample of their own.
            is_fixed = self._is_whole or (strata is None and self.sizes is None)
            whole = draws.n if strata is None else strata.total()
            return Counted("calibration", _residuals(draws, whole, is_fixed=is_fixed))
        if draws.is_positive.all() or not draws.is_positive.any():
            return NOTHING
        if self.plan.metric == "average-precision":
            return Counted("average-precision", curve(draws))
        return self._auc(draws)

    def _auc(self, draws: Draws) -> Counted:
        if (strata := self.strata) is not None:
            wrong, mixed = _stratified_pairs(draws, strata)
            levels, shares, counts = np.array([[0.0, 1.0], [1.0, 1.0], [mixed - wrong, wrong]])
            found = self._weighted(levels, shares, counts, draws.n, strata.total() / 2)
            return found if mixed > 1e-9 else NOTHING
        if draws.groups is None and draws.rival is None:
            return independent_auc(draws)
        # In single precision, so that a model's last digits do not change the deal.
        content = np.sort(draws.scores).clip(-1e38, 1e38).astype("<f4").tobytes()
        digest = hashlib.sha256(self.salt + content).digest()
        random = np.random.RandomState(np.frombuffer(digest, "<u4"))
        if draws.groups is None:
            return self._bets(*histogram(*_paired_blocks(draws, random), exact=True))
        if not len((pairs := _paired_groups(draws, random))[0]):
            return NOTHING
        return self._weighted(*joint_histogram(*pairs), draws.n, draws.n / 2)

    def _draws(self, cells: Cells) -> Draws:
        rows, place = self.one.rows, np.full(len(self.one.labels.cells), -1, np.int32)
        place[cells.codes(CELL)] = np.arange(len(cells))
        chosen = slice(None) if place.min() >= 0 else np.flatnonzero(place[rows.cells] >= 0)
        at, theirs = place[rows.cells[chosen]], None if rows.rival is None else rows.rival[chosen]
        scores = theirs if theirs is not None and RIVAL in cells.keys else rows.scores[chosen]
        rival = None if self.plan.baseline is None else theirs
        draws = Draws((cells.codes(TRUTH) == self.one.positive)[at], scores, rival, cells.rows)
        if GROUP not in cells.keys and self.strata is None:
            is_all = isinstance(chosen, slice) and RIVAL not in cells.keys
            return replace(draws, by_class=self.one.by_class) if is_all else draws
        weights = self.weights_of(cells)
        if GROUP in cells.keys:
            codes, groups = np.unique(cells.codes(GROUP), return_inverse=True)
            sizes = np.bincount(groups, cells.n) if self.sizes is None else self.sizes[codes]
            weights = weights / sizes[groups]
            draws = replace(draws, groups=groups[at], n=len(codes))
        if self.strata is not None:
            draws = replace(draws, strata=cells.codes(STRATUM)[at], n=int(self.strata.draws.sum()))
        return replace(draws, weights=weights[at])


def _rarer_and_others(draws: Draws, scores: Floats) -> tuple[Floats, Floats]:
    """With signs such that a row of the rarer class should score higher."""
    positives, negatives = scores[draws.is_positive], scores[~draws.is_positive]
    return (positives, negatives) if len(positives) <= len(negatives) else (-negatives, -positives)


def _share_below(ordered: Floats, points: Floats) -> Floats:
    """A tie counts half."""
    twice = np.searchsorted(ordered, points, "left")
    twice += np.searchsorted(ordered, points, "right")
    return twice / (2 * len(ordered))


def _of_sorted(shares: Floats) -> tuple[list[float], list[float]]:
    """Their histogram."""
    starts = np.flatnonzero(np.r_[True, shares[1:] != shares[:-1]])
    levels, counts = histogram(shares[starts], np.diff(starts, append=len(shares)), exact=True)
    return levels.tolist(), counts.tolist()


def independent_auc(draws: Draws) -> Counted:
    (rarer, _), (others, _) = draws.sides
    if len(rarer) > len(others):
        rarer, others = -others[::-1], -rarer[::-1]
    misordered = 1 - _share_below(others, rarer)
    if len(rarer) >= _FEWEST_FOR_PLACEMENTS:
        own, theirs = _of_sorted(misordered), _of_sorted(_share_below(rarer, others))
        return Counted("auc-placements", records.Placements(*own, *theirs, len(rarer)))
    if (block := min(len(others) / len(rarer), _LARGEST_BLOCK)) < _FEWEST_TO_A_BLOCK:
        return Counted("auc-pairs", records.Pairs(float(misordered.mean()), len(rarer)))
    # Each step only spreads a row's share about its mean, which can only raise the bound.
    levels = np.linspace(0, 1, _FINE_LEVELS + 1) ** 2
    below = np.minimum(np.sqrt(misordered) * _FINE_LEVELS, _FINE_LEVELS - 1).astype(int)
    upper = np.clip((misordered - levels[below]) / np.diff(levels)[below], 0, 1)
    rows = np.bincount(below, 1 - upper, len(levels)) + np.bincount(below + 1, upper, len(levels))
    values, counts = [], []
    for size, part in ((int(block), 1 - block % 1), (int(block) + 1, block % 1)):
        wrong = np.arange(size + 1)[:, None]
        ways = gammaln(size + 1) - gammaln(wrong + 1) - gammaln(size - wrong + 1)
        chances = np.exp(ways + xlogy(wrong, levels) + xlog1py(size - wrong, -levels))
        values += [wrong[:, 0] / size] * bool(part)
        counts += [part * chances @ rows] * bool(part)
    levels, rows = histogram(np.concatenate(values), np.concatenate(counts), exact=True)
    return Counted("auc-blocks", records.Blocks(levels.tolist(), rows.tolist(), block))


def _paired_blocks(draws: Draws, random: Any) -> tuple[Floats, Floats]:
    """The histogram of each rarer row's share of misordered pairs, less the baseline's."""
    assert draws.rival is not None
    models = [_rarer_and_others(draws, scores) for scores in (draws.scores, draws.rival)]
    # In an order of their own, so that the order of the table changes nothing.
    orders = [np.lexsort(side) for side in zip(*models, strict=True)]
    (n_rarer, n_others), repeats = map(len, orders), _repeats(len(draws.scores))
    block = min(n_others // n_rarer, _LARGEST_BLOCK)
    found = np.zeros(4 * block + 1)
    for _ in range(repeats):
        dealt = orders[1][random.permutation(n_others)[: block * n_rarer]].reshape(n_rarer, block)
        own, rival = (
            (others[dealt] > mine).sum(axis=1) + (others[dealt] >= mine).sum(axis=1)
            for rarer, others in models
            for mine in [rarer[orders[0], None]]
        )
        found += np.bincount(own - rival + 2 * block, minlength=len(found))
    return np.linspace(-1, 1, len(found))[found > 0], found[found > 0] / repeats


def _paired_groups(draws: Draws, random: Any) -> tuple[Floats, Floats, Floats]:
    """For random pairs of groups: the share misordered, the weight of their pairs, and a count."""
    assert draws.groups is not None
    models = [s for s in (draws.scores, draws.rival) if s is not None]
    rankings = [_Ranking(draws, scores) for scores in models]
    within = [ranking.within(draws.groups, draws.n) for ranking in rankings]
    values, shares, repeats = [], [], _repeats(len(draws.scores))
    for _ in range(repeats):
        pair_of, n_pairs = random.permutation(draws.n) // 2, (draws.n + 1) // 2
        (wrong, mass), *rival = (
            ranking.within(pair_of[draws.groups], n_pairs)
            - np.array([np.bincount(pair_of, part, n_pairs) for part in own])
            for ranking, own in zip(rankings, within, strict=True)
        )
        is_mixed = mass > 1e-12
        values.append((wrong - (rival[0][0] if rival else 0))[is_mixed] / mass[is_mixed])
        shares.append(mass[is_mixed])
    low = -1 if draws.rival is not None else 0
    misordered, weights = np.concatenate(values).clip(low, 1), np.concatenate(shares).clip(0, 1)
    return misordered.round(12), weights.round(12), np.full(len(weights), 1 / repeats)


def _stratified_pairs(draws: Draws, strata: Strata) -> tuple[float, float]:
    """The weight of the pairs from two draws that are misordered, and of those with both classes.

    They are scaled so that no draw takes part in more than one pair's worth.
    """
    assert draws.strata is not None
    ranking, size = _Ranking(draws, draws.scores), len(strata.draws)
    alike = ranking.within(draws.strata, size)
    # Within a stratum, the pairs of different draws also stand for those of a draw with itself.
    extra = 1 / np.maximum(strata.draws - 1, 1)
    found = ranking.within(0 * draws.strata, 1)[:, 0] + alike @ extra
    if draws.groups is not None:
        of_group = np.zeros(draws.groups.max() + 1, int)
        of_group[draws.groups] = draws.strata
        found -= ranking.within(draws.groups, len(of_group)) @ (1 + extra[of_group])
    wrong, mass = np.maximum(found, 0) / strata.total()
    return float(min(wrong, mass)), float(mass)


class _Ranking:
    def __init__(self, draws: Draws, scores: Floats) -> None:
        assert draws.weights is not None
        self.ranks = np.unique(scores, return_inverse=True)[1]
        self.positive, self.negative = draws.weights * [draws.is_positive, ~draws.is_positive]

    def within(self, blocks: Rows, n_blocks: int) -> Floats:
        """For each block, the weight of its misordered pairs, and of all that have both classes."""
        width = int(self.ranks.max()) + 1
        steps, at = np.unique(blocks * width + self.ranks, return_inverse=True)
        block_of = steps // width
        positive, negative = np.bincount(at, self.positive), np.bincount(at, self.negative)
        totals = [np.bincount(block_of, side, n_blocks) for side in (positive, negative)]
        lower = np.cumsum(positive) - positive / 2 - (np.cumsum(totals[0]) - totals[0])[block_of]
        return np.array([np.bincount(block_of, negative * lower, n_blocks), totals[0] * totals[1]])


def curve(draws: Draws) -> records.Curve:
    """Each class's counts between cut-offs, which lie at quantiles of both classes."""
    sides = draws.sides
    quantiles = np.sin(np.linspace(0, np.pi / 2, _STEPS_OF_A_CURVE + 1)) ** 2
    cutoffs = np.unique([s[(quantiles * (len(s) - 1)).astype(int)] for s, _ in sides])[::-1]

    def above(side: tuple[Floats, Floats | None], points: Floats) -> Array:
        scores, weights = side
        lower = np.searchsorted(scores, points)
        if weights is None:
            return len(scores) - lower
        return np.r_[np.cumsum(weights[::-1])[::-1], 0][lower]

    hits, alarms = (above(side, sides[0][0]) for side in sides)
    precision = np.average(hits / (hits + alarms), weights=sides[0][1])
    positives, negatives = (np.diff(above(side, cutoffs), prepend=0.0).tolist() for side in sides)
    return records.Curve(positives, negatives, draws.n, draws.weights is None, float(1 - precision))


def _residuals(draws: Draws, whole: float, *, is_fixed: bool) -> records.Residuals:
    """All the draws of the design weigh `whole`. If `is_fixed`, so do these."""
    weight = float(whole if is_fixed or draws.weights is None else draws.weights.sum())
    bins = np.minimum((draws.scores * N_BINS).astype(np.intp), N_BINS - 1)
    weights = 1 if draws.weights is None else draws.weights
    errors: Array = (draws.is_positive - draws.scores) * weights
    total = np.abs(np.bincount(bins, errors)).sum()
    if draws.groups is not None:  # the most that any signs of the bins could make of a group
        parts, at = np.unique(draws.groups * N_BINS + bins, return_inverse=True)
        errors = np.bincount(parts // N_BINS, np.abs(np.bincount(at, errors)))
    risk, square = (min(float(figure) / weight, 1.0) for figure in (total, errors @ errors))
    return records.Residuals(risk, square, weight, 0.0 if is_fixed else whole, draws.n)


def _repeats(n_rows: int) -> int:
    return int(np.clip(_ROWS_PAIRED // n_rows, 1, _MOST_PAIRINGS))

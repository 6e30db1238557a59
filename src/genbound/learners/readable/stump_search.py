"""The search for the scorecard with the least Occam bound.

Stumps are added, and each is taken out and refitted in turn, while the loss hardens from the
logistic one, which boosting needs to get anywhere, to the count of errors that the bound charges.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from genbound.core.arrays import Floats, Ints, Longs
from genbound.learners.readable import scans
from genbound.learners.readable.menu import Menu, ReadableLearner
from genbound.learners.readable.models import Scorecard, scored_classes, sizes_bits

_ONE_ERROR = 256  # losses are whole numbers, so that their sums are exact
_LARGEST_LOSS = 16
_MARGINS = np.arange(-scans.MARGIN_LIMIT, scans.MARGIN_LIMIT + 1) + 0.5
_ERRORS_PER_NAT = 0.4  # of logistic loss, for a typical well-fitted model
_POINTS_PER_LOGIT = (1.0, 1.6, 0.6)
_MOST_STUMPS = 200
_STEPS = 1e10  # inner-loop steps at normal effort
_STEPS_A_CALL = 600_000
_MOST_ROUNDS = 60
_ROWS_PER_ROUND = 30
_MOST_CLASSES = 10


class _Stump(NamedTuple):
    item: int
    label: int
    points: int


class _Found(NamedTuple):
    bound: float
    errors_per_bit: float
    card: Scorecard
    stumps: tuple[_Stump, ...]


def _logistic(width: float) -> Ints:
    return _whole(_ERRORS_PER_NAT * np.logaddexp(0, -_MARGINS / width))


def _soft_step(width: float) -> Ints:
    return _whole(expit(-_MARGINS / width))


def _whole(losses: Floats) -> Ints:
    return np.rint(np.minimum(losses, _LARGEST_LOSS) * _ONE_ERROR).astype(np.int32)


_STEP = _whole(np.heaviside(-_MARGINS, 0))


class _Search:
    def __init__(self, menu: Menu, work: float, rng: np.random.Generator) -> None:
        self.menu, self.rng, self.work = menu, rng, work
        self.steps_left = work * _STEPS
        self.n_classes = menu.code.n_classes
        self.scored = scored_classes(self.n_classes)

    def run(self) -> Scorecard:
        sizes = np.bincount(self.menu.y, minlength=self.n_classes)
        constant = (np.arange(self.n_classes) == sizes.argmax()).astype(np.int64)
        self._load((), constant)
        best = self._judge()
        if len(self.menu) == 0 or not self.scored:
            return best.card
        rounds = min(_MOST_ROUNDS, len(self.menu.y) / _ROWS_PER_ROUND) * self.work
        for turn in range(max(1, round(rounds))):
            if turn < len(_POINTS_PER_LOGIT):
                width = _POINTS_PER_LOGIT[turn]
                self._load((), np.rint(width * np.log(sizes + 1)).astype(np.int64))
                rate = best.errors_per_bit if best.stumps else 0.5
                warm = [_logistic(width)] * 2
            else:
                width = self._shake(best)
                rate = best.errors_per_bit * self.rng.uniform(0.4, 1.0)
                warm = [_logistic(width)] if self.rng.random() < 0.5 else []
            for loss in [*warm, _soft_step(0.6 * width), _soft_step(0.3 * width), _STEP, _STEP]:
                self._sweep(loss, rate)
                found = self._judge()
                best, rate = min(best, found, key=lambda one: one.bound), found.errors_per_bit
            if self.steps_left <= 0:
                break
        return best.card

    def _shake(self, best: _Found) -> float:
        """Start from `best` with some stumps gone and the rest rescaled; give a loss's width."""
        factor = self.rng.choice([0.7, 1.0, 1.0, 1.4])
        self._load(best.stumps, best.card.start)
        centres = self.scores.mean(axis=1)
        scaled = [
            stump._replace(points=int(np.clip(round(factor * stump.points), -12, 12)))
            for stump in best.stumps
            if self.rng.random() > 0.15
        ]
        self._load(tuple(scaled), np.zeros(self.n_classes, np.int64))
        now = self.scores.mean(axis=1)
        self._load(tuple(scaled), np.rint(factor * centres - now).astype(np.int64))
        typical = np.mean([abs(stump.points) for stump in scaled]) if scaled else 1.5
        return float(typical * self.rng.uniform(0.35, 0.9))

    def _load(self, stumps: tuple[_Stump, ...], start: Longs) -> None:
        self.stumps, self.start = list(stumps), start.copy()
        self.scores = np.repeat(start[:, None], len(self.menu.y), axis=1)
        for item, label, points in stumps:
            self._shift(item, label, points, 0)

    def _shift(self, item: int, label: int, if_yes: int, if_no: int) -> None:
        self.start[label] += if_no
        self.scores[label] += if_no
        if if_yes != if_no:
            self.scores[label] += (if_yes - if_no) * self.menu.answers(item, slice(None))

    def _judge(self) -> _Found:
        items, labels, points = np.array(self.stumps, np.int64).reshape(-1, 3).T
        questions = [self.menu.question(item) for item in items]
        start = self.start - self.start[0]
        card = Scorecard(*self.menu.code.shape, questions, labels.copy(), points.copy(), start)
        errors = int(np.count_nonzero(self.scores.argmax(axis=0) != self.menu.y))
        return _Found(*self.menu.judge(card, errors), card, tuple(self.stumps))

    def _sweep(self, loss: Ints, errors_per_bit: float) -> None:
        """Refit each stump, which may drop it, then add stumps while they pay for their bits."""
        for stump in [self.stumps[at] for at in self.rng.permutation(len(self.stumps))]:
            if self.steps_left < -self.work * _STEPS:
                return
            self.stumps.remove(stump)
            half = stump.points // 2
            self._shift(stump.item, stump.label, half - stump.points, half)
            self._add(stump.label, loss, errors_per_bit)
        labels = list(self.scored)
        while labels and len(self.stumps) < _MOST_STUMPS and self.steps_left > 0:
            label = labels.pop(0)
            if self._add(label, loss, errors_per_bit):
                labels.append(label)

    def _add(self, label: int, loss: Ints, errors_per_bit: float) -> bool:
        menu, count = self.menu, len(self.stumps)
        own, total = np.zeros((2, scans.SHIFTS), np.int32)
        sums = np.zeros((menu.n_bins, scans.SHIFTS), np.int32)
        scans.sum_shifted_losses(menu.bins, self.scores, menu.y, label, loss, own, total, sums)
        per_row = scans.SHIFTS * (menu.entries_per_row + 10) + 4 * self.n_classes
        self.steps_left -= _STEPS_A_CALL + len(menu.y) * per_row + 10 * sums.size

        bits = menu.next_bits([stump.item for stump in self.stumps])
        bits += 1 + math.log2(len(self.scored) / (count + 1))
        bits[[stump.item for stump in self.stumps if stump.label == label]] = np.inf
        sizes = np.array([abs(stump.points) for stump in self.stumps], np.int64)
        base, one, two = (sizes_bits(np.append(sizes, more)) for more in (sizes[:0], 1, 2))
        size_bits = one - base + (two - one) * np.arange(-1, scans.SHIFTS - 1)
        price = errors_per_bit * _ONE_ERROR
        prices = price * bits, price * size_bits
        item, if_yes, if_no = scans.best_stump(menu.bins, total, sums, *prices)
        self._shift(item, label, if_yes, if_no)
        if item >= 0:
            self.stumps.append(_Stump(item, label, if_yes - if_no))
        return item >= 0


class ShortStumps(ReadableLearner):
    """The few boosted stumps, with whole weights, that best trade errors against their length."""

    _model_type, _search = Scorecard, _Search

    def suits(self, fixing_X: Floats, n_rows: int, n_classes: int) -> bool:
        return n_classes <= _MOST_CLASSES

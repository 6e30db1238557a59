"""The rounds, compiled. A stream calls the same kernels on one row at a time."""

import math
from typing import Any, NamedTuple

import numpy as np

from genbound.core.arrays import Array, Floats
from genbound.trees.compiled import fused_helper, kernel, summing_helper

ROUNDS, EXPECTED, MISTAKES, GAP = range(4)
SELF_TUNED = -1.0
ABSTAINS = -1

_ENDLESS_RATE = 1e300
_NEGLIGIBLE_EXPONENT = 45.0
_NEGLIGIBLE_WEIGHT = 1e-150
# Up to this rate a negligible weight is still negligible one round later.
_GENTLE_RATE = 10.0
# Taylor's series of exp, highest power first.
_SERIES = tuple(1 / math.factorial(power) for power in range(10, -1, -1))


class Ledger(NamedTuple):
    """All that a learner remembers. Each array but `totals` has one entry for each expert."""

    totals: Floats
    losses: Floats
    weights: Floats
    """For the coming round, in any scale."""
    weight_sums: Floats
    """Of each round's share of the weight."""
    scratch: Floats

    @classmethod
    def blank(cls, n_experts: int) -> "Ledger":
        return cls(np.zeros(4), np.zeros(n_experts), np.ones(n_experts), *np.zeros((2, n_experts)))


@kernel
def hedge_on_advice(
    ledger: Ledger, rate: float, advice: Array, outcomes: Array, draws: Floats
) -> None:
    for row in range(len(advice)):
        _mark_wrong(advice[row], outcomes[row], ledger.scratch)
        _hedge_round(ledger, rate, draws[row], True)


@kernel
def hedge_on_losses(ledger: Ledger, rate: float, losses: Array, draws: Floats) -> None:
    scratch = ledger.scratch
    for row in range(len(losses)):
        own, fractional = losses[row], False
        for expert in range(len(own)):
            scratch[expert] = loss = np.float64(own[expert])
            fractional |= (loss != 0) & (loss != 1)
        _hedge_round(ledger, rate, draws[row], not fractional)


@kernel
def majority_rounds(ledger: Ledger, shrink: float, advice: Array, outcomes: Array) -> None:
    totals, losses, weights, _, wrong = ledger
    # Within so many rounds no weight can underflow, nor a dropped one come to matter.
    period = max(1, min(256, int(-100 / math.log10(shrink))))
    for row in range(len(advice)):
        _mark_wrong(advice[row], outcomes[row], wrong)
        if _settle(ledger)[0] > 0.499:
            leader = _plurality(weights, advice[row], wrong)
            totals[MISTAKES] += leader == ABSTAINS or advice[row, leader] != outcomes[row]
            _mark_wrong(advice[row], outcomes[row], wrong)
        for expert in range(len(weights)):
            weights[expert] *= shrink if wrong[expert] else 1.0
        if int(totals[ROUNDS]) % period == 0:
            least = _least(losses)
            for expert in range(len(weights)):
                weight = shrink ** (losses[expert] - least)
                weights[expert] = weight if weight > _NEGLIGIBLE_WEIGHT else 0.0


@kernel
def pluralities(weights: Floats, advice: Array, scratch: Floats, out: Array) -> None:
    for row in range(len(advice)):
        out[row] = _plurality(weights, advice[row], scratch)


@kernel
def drawn_expert(weights: Floats, draw: float) -> int:
    return _draw(weights, draw * _sum(weights))


@summing_helper
def _plurality(weights: Floats, advice: Array, uncounted: Floats) -> int:
    """The first expert who names the heaviest label. Of tied labels, the first named wins."""
    leader, most, left = ABSTAINS, -1.0, 1.0
    for expert in range(len(advice)):
        uncounted[expert] = advice[expert] == advice[expert]
    for first in range(len(advice)):
        if uncounted[first]:
            label, support, left = advice[first], 0.0, 0.0
            for expert in range(len(advice)):
                same = advice[expert] == label
                support += weights[expert] if same else 0.0
                uncounted[expert] = 0.0 if same else uncounted[expert]
                left += weights[expert] * uncounted[expert]
            if support > most:
                leader, most = first, support
            if left <= most:
                break
    return leader


@summing_helper
def _mark_wrong(advice: Array, outcome: Any, wrong: Floats) -> None:
    for expert in range(len(advice)):
        wrong[expert] = 1.0 if advice[expert] != outcome else 0.0


@fused_helper
def _hedge_round(ledger: Ledger, rate: float, draw: float, zero_or_one: bool) -> None:
    totals, losses, weights, _, scratch = ledger
    self_tuned = rate == SELF_TUNED
    least_before = _least(losses) if self_tuned else 0.0
    expected, total = _settle(ledger)
    totals[MISTAKES] += scratch[_draw(weights, draw * total)]
    least = _least(losses)
    if self_tuned:
        rate = _tuned_rate(totals[GAP], len(losses))
        if zero_or_one and rate < _GENTLE_RATE:
            mixed = -math.log1p(expected * math.expm1(-rate)) / rate
        else:
            _weigh(losses, least, rate, weights)
            mixed = least - least_before - math.log(_sum(weights) / total) / rate
        totals[GAP] += max(0.0, expected - mixed)
        rate = _tuned_rate(totals[GAP], len(losses))
    _weigh(losses, least, rate, weights)


@fused_helper
def _tuned_rate(gap: float, n_experts: int) -> float:
    return min(math.log(n_experts) / gap, _ENDLESS_RATE) if n_experts > 1 else _ENDLESS_RATE


@summing_helper
def _settle(ledger: Ledger) -> tuple[float, float]:
    """Book the round whose losses are in `scratch`. Returns its expected loss and total weight."""
    totals, losses, weights, weight_sums, scratch = ledger
    total = weighted = 0.0
    for expert in range(len(weights)):
        total += weights[expert]
        weighted += weights[expert] * scratch[expert]
    scale = 1 / total
    for expert in range(len(weights)):
        weight_sums[expert] += weights[expert] * scale
        losses[expert] += scratch[expert]
    expected = min(1.0, weighted / total)
    totals[ROUNDS] += 1
    totals[EXPECTED] += expected
    return expected, total


@fused_helper
def _weigh(losses: Floats, least: float, rate: float, weights: Floats) -> None:
    """exp(−rate·(loss − least)) to 13 digits, in a form that vectorises as the library's cannot."""
    for expert in range(len(losses)):
        exponent = rate * (losses[expert] - least)
        small, weight = exponent * (-1 / 256), 0.0
        for coefficient in _SERIES:
            weight = weight * small + coefficient
        for _ in range(8):
            weight *= weight
        weights[expert] = weight if exponent < _NEGLIGIBLE_EXPONENT else 0.0


@summing_helper
def _sum(values: Floats) -> float:
    total = 0.0
    for index in range(len(values)):
        total += values[index]
    return total


@summing_helper
def _least(values: Floats) -> float:
    # Numbers from 0 up are ordered as their bits are, and only the integer minimum vectorises.
    least = np.float64(values[0]).view(np.int64)
    for index in range(len(values)):
        least = min(least, np.float64(values[index]).view(np.int64))
    return np.int64(least).view(np.float64)


@summing_helper
def _draw(weights: Floats, level: float) -> int:
    """The expert in whose stretch of the running sum `level` falls."""
    start = 0
    while start + 8 < len(weights):
        block = 0.0
        for offset in range(8):
            block += weights[np.uint64(start + offset)]
        if block > level:
            break
        start, level = start + 8, level - block
    for expert in range(start, len(weights) - 1):
        level -= weights[expert]
        if level < 0:
            return expert
    return len(weights) - 1

"""Complexity measured by fitting random labels."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from genbound.certificate.theorems.classes import rademacher_limit
from genbound.complexity import _inputs
from genbound.complexity._base import Restriction, Signs
from genbound.complexity._custom import Custom, as_class
from genbound.core.arrays import Array, Floats, Labels
from genbound.core.budget import check_delta
from genbound.core.diagnostic import Diagnostic
from genbound.core.errors import InputError, check_count
from genbound.core.parallel import run_tasks
from genbound.core.rounding import confidence
from genbound.core.seeding import as_seed

MAX_DRAWS = 1_000_000

# One row's signs then fill one cache line.
_DRAWS_A_BLOCK = 64
_SIGNS_A_BLOCK = 2**25
# Keeps the signs apart from rows that a user simulated with the same seed.
_STREAM = 0x5167
_DRAWS, _SEARCHED_DRAWS = 200, 10
_HEURISTIC = "A learner can miss its class's best fit, so the class may be more complex than this."

_Fit = Callable[[Signs], Floats]


@dataclass(frozen=True)
class Complexity:
    """With probability 1 − `delta` over the signs, Rad is at most `upper_bound` on these rows.

    If `exact`, `estimate` is an unbiased estimate of Rad. If not, it estimates a bound on it.
    `assumptions` are what you vouched for about the class.
    """

    upper_bound: float
    estimate: float
    exact: bool
    delta: float
    draws: int
    n_rows: int
    assumptions: tuple[str, ...] = ()

    def __str__(self) -> str:
        step = 10.0 ** (np.floor(np.log10(self.upper_bound or 1.0)) - 3)
        return (
            f"With {confidence(self.delta)} confidence, the Rademacher complexity on these "
            f"{self.n_rows:,} rows is at most {np.ceil(self.upper_bound / step) * step:.4g} "
            f"({self.draws:,} draws average {self.estimate:.4g})."
        ) + "".join(f" {assumption}" for assumption in self.assumptions)


class Draws:
    """Random signs, drawn in seeded blocks so that the number of workers changes nothing.

    Compiled fits share memory between threads. If `searched`, they go to processes draw by draw.
    """

    def __init__(self, count: Any, seed: int, n_jobs: int | None, searched: bool = False) -> None:
        default = _SEARCHED_DRAWS if searched else _DRAWS
        self.count = check_count("draws", default if count is None else count)
        self._seed, self._n_jobs, self._searched = seed, n_jobs, searched

    def mean(self, fit: _Fit, n_rows: int, *, balanced: bool = False) -> float:
        """Of `fit` over the vectors. `balanced` ones are half +1, so need even rows."""
        if (draws := self.count) > MAX_DRAWS:
            raise InputError(f"draws is {draws:,}, past the limit of {MAX_DRAWS:,}; ask for fewer")
        width = 1 if self._searched else min(_DRAWS_A_BLOCK, max(1, _SIGNS_A_BLOCK // n_rows))
        starts, prefer = range(0, draws, width), None if self._searched else "threads"
        block = partial(self._block, fit, n_rows, balanced=balanced)
        tasks = (partial(block, at, min(width, draws - at)) for at in starts)
        blocks = run_tasks("Fitting random labels", tasks, len(starts), self._n_jobs, prefer=prefer)
        return float(np.concatenate(blocks).mean())

    def complexity(self, on: Restriction) -> dict[str, Any]:
        """The arguments of `rademacher_limit`, other than δ."""
        estimate = self.mean(on.suprema, on.n_rows)
        spread = float(np.sqrt(np.mean(on.envelope**2)))
        if not np.isfinite([spread, estimate]).all():
            raise InputError("the scores are too large to measure; scale the features down")
        found = {"rademacher": estimate, "spread": spread, "ceiling": min(spread, on.ceiling)}
        return {**found, "draws": self.count, "n": on.n_rows}

    def discrepancy(self, on: Restriction, codes: Labels) -> float:
        """An odd row out takes the sign 0, and so adds nothing to any member's fit."""
        _inputs.check_same_rows(n_rows := on.n_rows, codes)
        if not (even := n_rows - n_rows % 2):
            raise InputError("one row cannot be halved; supply more rows")

        def fit(halves: Signs) -> Floats:
            flipped = halves * _inputs.as_signs(codes[:even])[:, None]
            return on.suprema(np.pad(flipped, ((0, n_rows - even), (0, 0)))) * n_rows / even

        return float(np.clip(self.mean(fit, even, balanced=True), -1, 1))

    def _block(self, fit: _Fit, n_rows: int, start: int, draws: int, balanced: bool) -> Array:
        rng = np.random.default_rng(np.random.SeedSequence(self._seed, spawn_key=(_STREAM, start)))
        bits: Any
        if balanced:
            halves = np.tile(np.arange(n_rows) % 2 == 0, (draws, 1))
            bits = np.ascontiguousarray(rng.permuted(halves, axis=1).T)
        else:
            packed = np.frombuffer(rng.bytes(-(-n_rows * draws // 8)), np.uint8)
            bits = np.unpackbits(packed, count=n_rows * draws).reshape(n_rows, draws)
        return fit(bits.view(np.int8) * 2 - 1)


def rademacher(
    hypotheses: Any,
    X: Any = None,
    *,
    draws: int | None = None,
    delta: float = 0.05,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> Complexity | Diagnostic:
    """The empirical Rademacher complexity `E sup_f mean σ·f(x)` over random signs σ.

    Args:
        hypotheses: a class, a scikit-learn classifier or a PyTorch module.
        X: the rows to measure it on.
        draws: how many vectors of signs to fit, from `random_state`, on `n_jobs` threads. By
            default 200 for a `Complexity` and 10 for a `Diagnostic`.
        delta: the chance allowed for the upper bound to be false.

    Returns:
        A `Complexity` for a class. A classifier, a module or a `Custom` class that declares nothing
            can miss the best fit, and gives a `Diagnostic`.

    Examples:
        >>> found = cx.rademacher(cx.Stumps(), X)
        >>> found.estimate < found.upper_bound
        True
    """
    hypotheses, delta = as_class(hypotheses), check_delta(delta)
    signs = Draws(draws, as_seed(random_state), n_jobs, searched := hypotheses._is_searched())
    on = hypotheses._on(X)
    if searched:
        values = {"estimate": signs.mean(on.suprema, on.n_rows), "draws": signs.count}
        return Diagnostic("random-label fit", values, _HEURISTIC)
    found = signs.complexity(on)
    figures = rademacher_limit(**found, delta=delta), found["rademacher"], hypotheses.exact
    return Complexity(*figures, delta, signs.count, on.n_rows, hypotheses._vouched())


def maximum_discrepancy(
    hypotheses: Any,
    X: Any,
    y: Any,
    *,
    draws: int | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> float | Diagnostic:
    """The most that one member's error can differ between two halves of the rows.

    This is the fit to `y` with half its labels flipped, averaged over random halvings. Of an odd
    number of rows, the last is left out. The other arguments are those of `rademacher`.

    Returns:
        A number for an exact class of ±1 classifiers. A learner, a network or an inexact `Custom`
            class gives a `Diagnostic`.

    Examples:
        >>> gap = cx.maximum_discrepancy(cx.Stumps(), X, y)
    """
    hypotheses, seed = as_class(hypotheses), as_seed(random_state)
    labels, codes = _inputs.encode_labels(y, hypotheses._own_labels())
    _inputs.check_two_labels("maximum_discrepancy", len(labels))
    if hypotheses.binary and hypotheses.exact:
        return Draws(draws, seed, n_jobs).discrepancy(hypotheses._on(X), codes)
    if not (hypotheses.binary and isinstance(hypotheses, Custom)):
        raise InputError(f"{hypotheses} has no exact ±1 fit; use Finite, Stumps or a Union")
    signs = Draws(draws, seed, n_jobs, searched=True)
    values = {"estimate": signs.discrepancy(hypotheses._by_search(X), codes), "draws": signs.count}
    return Diagnostic("maximum discrepancy", values, _HEURISTIC)

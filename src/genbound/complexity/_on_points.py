"""How many predictors a class holds on given points: its labelings, and the sizes of its covers."""

import itertools
import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from genbound import bounds
from genbound.complexity._base import HypothesisClass
from genbound.complexity._calculus import Contraction, Scaled, Union
from genbound.complexity._counted import Halfspaces, Trees, separator, standardised_with_ones
from genbound.complexity._custom import Custom, as_class
from genbound.complexity._inputs import TooMany, as_points, as_vector, count_rows
from genbound.complexity._listed import Finite, Stumps
from genbound.core.arrays import Array, Floats, Longs, Mask, Rows
from genbound.core.diagnostic import Diagnostic
from genbound.core.errors import InputError, check_count
from genbound.core.sample import rows_at
from genbound.core.seeding import as_seed

MAX_FITTED_POINTS = 12
MAX_PROGRAMS = 10_000
_FITTED = Trees, Custom
"""The classes whose labelings are found by fitting each."""
MAX_COVERED = 5_000
_HALVINGS = 20
# Relative to the longest vector's squared length: what a Gram matrix can lose to cancellation.
_CANCELLATION = 1e-11


def growth(hypotheses: Any, X: Any = None) -> int | Diagnostic:
    """How many ways the class `hypotheses` labels the rows of `X` with two labels.

    The count is exact for `Finite`, `Stumps` and their unions, and for `Halfspaces` (by linear
    programs, in double precision). `Trees` and scikit-learn learners are fitted to each labeling
    and can miss some, so they give a `Diagnostic` with the count `at_least`. So do networks, and
    `Custom` classes unless they are exact classifiers.

    Examples:
        >>> cx.growth(cx.Halfspaces(), [[0, 0], [0, 1], [1, 0], [1, 1]])
        14
    """
    if isinstance(hypotheses := _countable(hypotheses), Halfspaces):
        return _halfspace_labelings(np.unique(as_points(X), axis=0))
    if not isinstance(hypotheses, _FITTED):
        return _distinct(hypotheses._values(X) > 0)
    found = sum(_fits(hypotheses, X))
    if hypotheses.exact and hypotheses.binary:
        return found
    caveat = "The learner may have missed labelings that its class holds, so this is a lower bound."
    values = {"at_least": found, "labelings": 2 ** count_rows(X)}
    return Diagnostic("growth function", values, caveat)


def shatters(hypotheses: Any, X: Any = None) -> bool | None:
    """Whether the class `hypotheses` gives the rows of `X` every labeling.

    `None` means not known: a heuristic learner missed one, which its class may still hold.

    Examples:
        >>> cx.shatters(cx.Halfspaces(), X[:3]), cx.shatters(cx.Halfspaces(), X[:4])
        (True, False)
    """
    if isinstance(hypotheses := _countable(hypotheses), _FITTED):
        misses_none = hypotheses.exact and hypotheses.binary
        return all(_fits(hypotheses, X)) or (False if misses_none else None)
    if isinstance(hypotheses, Halfspaces):
        # They shatter exactly the affinely independent sets.
        points = as_points(X)
        few = len(points) <= points.shape[1] + 1
        return few and int(np.linalg.matrix_rank(standardised_with_ones(points))) == len(points)
    log_growth = None if X is None else hypotheses._log_growth(X, count_rows(X))
    if log_growth is not None and log_growth < (count_rows(X) - 0.5) * math.log(2):
        return False
    return _has_every_labeling(hypotheses._values(X) > 0)


def find_shattered(
    hypotheses: Any, X: Any = None, *, attempts: int = 1000, random_state: Any = 0
) -> Rows:
    """The positions of the largest set of rows of `X` that `hypotheses` was found to shatter.

    It tries `attempts` sets, drawn from `random_state`. The set's size is a lower bound on the VC
    dimension, and proves no upper bound.

    Examples:
        >>> len(cx.find_shattered(cx.Halfspaces(), X))
        3
    """
    hypotheses, attempts = _countable(hypotheses), check_count("attempts", attempts)
    listed = hypotheses._values(X) > 0 if isinstance(hypotheses, Finite) else None

    def is_shattered(rows: list[int]) -> bool | None:
        if listed is None:
            return shatters(hypotheses, rows_at(X, np.array(rows)))
        return _has_every_labeling(listed[:, rows])

    n_rows = count_rows(X) if listed is None else listed.shape[1]
    largest = MAX_FITTED_POINTS if isinstance(hypotheses, _FITTED) else n_rows
    rng = np.random.default_rng(as_seed(random_state))
    best: list[int] = []
    while attempts and len(best) < min(largest, n_rows):
        # Subsets of a shattered set are shattered, so one can be grown a row at a time.
        chosen: list[int] = []
        misses = 0
        for row in rng.permutation(n_rows)[:attempts].tolist():
            attempts -= 1
            if is_shattered([*chosen, row]):
                chosen, misses = [*chosen, row], 0
            elif (misses := misses + 1) > 20 * (len(chosen) + 1):
                break
            if len(chosen) == largest:
                break
        best = max(best, chosen, key=len)
    return np.array(sorted(best), dtype=np.intp)


def _countable(given: Any) -> HypothesisClass:
    for part in given.parts if isinstance(given, Union) else ():
        if isinstance(part, (Halfspaces, *_FITTED)):
            raise InputError(f"a union with {part} cannot be counted; count each part")
    return as_class(given)


def _fits(hypotheses: HypothesisClass, X: Any) -> Iterator[bool]:
    if (n_rows := count_rows(X)) > MAX_FITTED_POINTS:
        raise InputError(
            f"a learner is fitted to every labeling, so it takes at most {MAX_FITTED_POINTS} "
            f"points, not {n_rows:,}; pass fewer"
        )
    for labeling in itertools.product((0, 1), repeat=n_rows):
        yield np.array_equal(hypotheses._fit(X, np.array(labeling), 2)._codes(X), labeling)


def _distinct(labelings: Mask) -> int:
    return len({row.tobytes() for row in np.packbits(labelings, axis=1)})


def _has_every_labeling(labelings: Mask) -> bool:
    return _distinct(labelings) == 2 ** labelings.shape[1]


def _halfspace_labelings(points: Floats) -> int:
    """Twice those in which the first point is positive, which are extended a point at a time."""
    if shatters(Halfspaces(), points):
        return 2 ** len(points)
    # One program for each labeling of each prefix, up to sign: Cover's count with one more feature.
    if bounds.log_growth_halfspaces(len(points), points.shape[1] + 1) > math.log(2 * MAX_PROGRAMS):
        raise InputError(
            f"counting the halfspaces on {len(points):,} points could take more than "
            f"{MAX_PROGRAMS:,} linear programs; pass fewer points"
        )
    points = standardised_with_ones(points)
    cells = [(np.ones(1), points[0])]
    for count in range(2, len(points) + 1):
        extended = []
        for (labels, witness), label in itertools.product(cells, (1, -1)):
            longer, found = np.append(labels, label), witness
            if label * (points[count - 1] @ witness) <= 1e-6 * np.linalg.norm(witness):
                found = separator(longer[:, None] * points[:count])
            if found is not None:
                extended.append((longer, found))
        cells = extended
    return 2 * len(cells)


def covering_numbers(hypotheses: Any, X: Any = None, *, radii: Any) -> Longs:
    """The size of a cover at each of the `radii`, in the distance `√(mean (f − g)²)` on `X`.

    `hypotheses` is a class whose members can be listed, or a matrix with one predictor's values in
    each row. The covers are greedy: each is at least the smallest at its radius, and at most the
    smallest at half its radius. Stumps that are too many for that are covered feature by feature,
    and such a union part by part.

    Examples:
        >>> sizes = cx.covering_numbers(cx.Stumps(), X[:100], radii=[1, 0.5, 0.25])
    """
    scales = as_vector("radii", radii)
    if (scales < 0).any():
        raise InputError("a radius cannot be negative; give radii of 0 or more")
    return _covers(hypotheses, X)[1](scales)


def chaining(hypotheses: Any, X: Any = None) -> float | Diagnostic:
    """Dudley's upper bound on the empirical Rademacher complexity of `hypotheses` on the rows `X`.

    A bare matrix of predictions gives a `Diagnostic`, since the models that happened to be trained
    are not a class. If the matrix is the whole fixed class, wrap it in `Finite`.

    Examples:
        >>> bound = cx.chaining(cx.Stumps(), X[:100])
    """
    if isinstance(hypotheses, HypothesisClass):
        return chained_bound(hypotheses, X)
    caveat = "Only these predictions were covered, and the class that they came from may be richer."
    return Diagnostic("chaining", {"rademacher": chained_bound(hypotheses, X)}, caveat)


def chained_bound(hypotheses: Any, X: Any) -> float:
    radius, sizes_at, n_rows = _covers(hypotheses, X)
    sizes = sizes_at(radius * 0.5 ** np.arange(1, _HALVINGS + 1))
    return float(bounds.dudley_sum(np.log(sizes), radius, n_rows)) if radius else 0.0


def _covers(hypotheses: Any, X: Any) -> tuple[float, Callable[[Floats], Any], int]:
    """A bound on the members' lengths, the sizes of covers at given radii, and the rows."""
    try:
        is_class = isinstance(hypotheses, HypothesisClass)
        values = _distinct_rows(hypotheses._values(X) if is_class else as_points(hypotheses))
    except TooMany:
        if isinstance(hypotheses, Stumps):
            return 1.0, partial(hypotheses._cover_sizes, X), len(hypotheses._points(X))
        if isinstance(hypotheses, Union):
            radii, parts, rows = zip(*(_covers(part, X) for part in hypotheses.parts), strict=True)
            return max(radii), lambda at: sum(part(at) for part in parts), rows[0]
        if isinstance(hypotheses, Scaled):
            slope, offset = abs(hypotheses.factor), 0.0
        elif isinstance(hypotheses, Contraction):
            slope, offset = hypotheses.lipschitz, abs(hypotheses.function(np.zeros(1))[0])
        else:
            raise
        radius, sizes_at, n_rows = _covers(hypotheses.base, X)
        return slope * radius + offset, lambda at: sizes_at(at / max(slope, 1e-100)), n_rows
    radius = np.sqrt(np.mean(values**2, axis=1).max()) * (1 + _CANCELLATION)
    gaps = _gaps(values)
    return radius, lambda at: 1 + np.sum(gaps > at[:, None], axis=1), values.shape[1]


def _distinct_rows(values: Array) -> Floats:
    distinct = list({row.tobytes(): row for row in values}.values())
    if len(distinct) > MAX_COVERED:
        raise TooMany(
            f"a cover takes at most {MAX_COVERED:,} different prediction vectors, "
            f"not {len(distinct):,}; use fewer rows or predictors"
        )
    return np.array(distinct, dtype=np.float64)


def _gaps(values: Floats) -> Floats:
    """Take the vector farthest from those taken, again and again. These are its distances."""
    gram = values @ values.T
    lengths = gram.diagonal()
    is_exact = lengths.max() < 2**50 and np.array_equal(values, np.round(values))
    pad = 0.0 if is_exact else _CANCELLATION * lengths.max()
    nearest, gaps, centre = np.full(len(values), np.inf), [], 0
    for _ in range(len(values) - 1):
        np.minimum(nearest, lengths + lengths[centre] - 2 * gram[centre], out=nearest)
        nearest[centre] = -np.inf
        centre = int(nearest.argmax())
        gaps.append(nearest[centre] + pad)
    return np.sqrt(np.array(gaps) / values.shape[1])

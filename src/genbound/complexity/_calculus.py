"""Classes made from other classes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import logsumexp

from genbound import bounds
from genbound.complexity import _base
from genbound.complexity._base import HypothesisClass, Member, Restriction, check_member
from genbound.complexity._inputs import as_vector
from genbound.core.arrays import Array, Floats, Labels
from genbound.core.errors import InputError, check_finite, check_positive


class _Made(HypothesisClass):
    def _make_from(self, *parts: HypothesisClass) -> None:
        object.__setattr__(self, "_made_from", tuple(map(_base.check_class, parts)))
        object.__setattr__(self, "exact", self.exact and all(part.exact for part in parts))
        object.__setattr__(self, "binary", self.binary and all(part.binary for part in parts))


@dataclass(frozen=True, init=False, repr=False)
class _Combination(_Made):
    parts: tuple[HypothesisClass, ...]

    def __init__(self, *parts: HypothesisClass):
        if not parts:
            raise InputError(f"{type(self).__name__} needs at least one class")
        object.__setattr__(self, "parts", parts)
        self._make_from(*parts)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(repr, self.parts))})"


class Union(_Combination):
    """Every member of every one of the classes in `parts`.

    Examples:
        >>> model = cx.ERMClassifier(cx.Union(cx.Stumps(), cx.Halfspaces())).fit(X, y)
    """

    def member(self, member: Member) -> Member:
        """A member of one of the parts, as a member of the union."""
        return replace(check_member(member, *self.parts), hypotheses=self)

    def _on(self, X: Any) -> Restriction:
        return _union([part._on(X) for part in self.parts], self)

    def _size(self) -> int | None:
        sizes = [size for part in self.parts if (size := part._size()) is not None]
        return sum(sizes) if len(sizes) == len(self.parts) else None

    def _log_growth(self, X: Any, m: int, n_labels: int = 2) -> float | None:
        growths = []
        for part in self.parts:
            if (growth := part._log_growth(X, m, n_labels)) is not None:
                growths.append(growth)
            elif (size := part._size()) is not None:
                growths.append(math.log(size))
        return float(logsumexp(growths)) if len(growths) == len(self.parts) else None

    def _values(self, X: Any) -> Array:
        return np.vstack([part._values(X) for part in self.parts])

    def _fit(self, X: Any, codes: Labels, n_labels: int) -> Member:
        fits = [part._fit(X, codes, n_labels) for part in self.parts]
        return self.member(min(fits, key=lambda fit: int(np.sum(fit._codes(X) != codes))))


class Sum(_Combination):
    """Sums of one member from each of the classes in `parts`.

    Examples:
        >>> found = cx.rademacher(cx.Sum(cx.Stumps(), cx.Linear()), X)
    """

    binary = False

    def member(self, *members: Member) -> Member:
        if len(members) != len(self.parts):
            raise InputError(f"give one member for each of the {len(self.parts)} parts, in order")
        terms = tuple(map(check_member, members, self.parts))
        return _weighted(self, f"a sum of {len(terms)} scores", terms, np.ones(len(terms)))

    def _on(self, X: Any) -> Restriction:
        parts = [part._on(X) for part in self.parts]
        return Restriction(
            lambda signs: np.sum([part.suprema(signs) for part in parts], axis=0),
            np.sum([part.envelope for part in parts], axis=0),
            sum(part.ceiling for part in parts),
        )


@dataclass(frozen=True)
class _Transformed(_Made):
    base: HypothesisClass

    binary = False

    def __post_init__(self) -> None:
        self._make_from(self.base)


@dataclass(frozen=True)
class Scaled(_Transformed):
    """Every member of `base` times `factor`, which may be negative.

    Examples:
        >>> half = cx.Scaled(cx.Stumps(), 0.5).member(cx.Stumps().member(0, 0.0))
    """

    factor: float

    def __post_init__(self) -> None:
        super().__post_init__()
        check_finite("factor", self.factor)

    def member(self, member: Member) -> Member:
        description = f"{self.factor:g} times {check_member(member, self.base).description}"
        return _weighted(self, description, (member,), np.array([self.factor]))

    def _on(self, X: Any) -> Restriction:
        return _scaled(self.base._on(X), self.factor)

    def _values(self, X: Any) -> Array:
        return float(self.factor) * self.base._values(X)


@dataclass(frozen=True)
class AbsoluteConvexHull(_Transformed):
    """Weighted sums of members of `base`, with weights whose sizes add up to at most 1.

    Examples:
        >>> stumps = [cx.Stumps().member(0, 0.0), cx.Stumps().member(1, 0.5)]
        >>> vote = cx.AbsoluteConvexHull(cx.Stumps()).member(stumps, weights=[0.9, -0.1])
    """

    def member(self, members: Sequence[Member], weights: Any) -> Member:
        terms = tuple(check_member(member, self.base) for member in members)
        vector = as_vector("weights", weights)
        if len(vector) != len(terms) or np.abs(vector).sum() > 1 + 1e-12:
            raise InputError("give each member one weight, with sizes that add up to at most 1")
        return _weighted(self, f"a weighted vote of {len(terms):,}", terms, vector)

    def _on(self, X: Any) -> Restriction:
        base = self.base._on(X)
        return base if self.base._symmetric else _union([base, _scaled(base, -1)], self)


@dataclass(frozen=True)
class Contraction(_Transformed):
    """Every member of `base` followed by one fixed `function`, applied to each value.

    You vouch that its slope is at most `lipschitz` in size; a grid of values is checked. The
    contraction inequality holds on average over the signs only, so this class is never exact.

    Examples:
        >>> found = cx.rademacher(cx.Contraction(cx.Linear(), np.tanh), X)
    """

    function: Callable[[Floats], Floats]
    lipschitz: float = 1.0

    exact = False

    def __post_init__(self) -> None:
        super().__post_init__()
        limit = check_positive("lipschitz", self.lipschitz) * (1 + 1e-4)
        grid = np.sinh(np.linspace(-5, 5, 401))
        if not callable(self.function) or np.shape(values := self.function(grid)) != grid.shape:
            raise InputError("function must map an array to one of the same shape, as np.tanh does")
        coarse, steepest = (_steepest(self.function, grid, values, n) for n in (10, 20))
        if steepest > 100 * coarse:
            raise InputError("the function jumps, so it has no Lipschitz constant; use a ramp")
        if not steepest <= limit:
            raise InputError(f"the function has a slope of {steepest:.3g}; raise `lipschitz`")

    def __repr__(self) -> str:
        name = getattr(self.function, "__name__", "function")
        return f"Contraction({self.base}, {name}, lipschitz={self.lipschitz:g})"

    def _vouched(self) -> tuple[str, ...]:
        return *super()._vouched(), f"The Lipschitz constant of {self} holds everywhere."

    def member(self, member: Member) -> Member:
        description = f"a Lipschitz function of {check_member(member, self.base).description}"
        return Member(self, description, partial(self._score, member), member.labels)

    def _score(self, member: Member, X: Any) -> Floats:
        return self.function(member.decision_function(X))

    def _on(self, X: Any) -> Restriction:
        scaled = _scaled(self.base._on(X), self.lipschitz)
        # An offset costs nothing on average, but widens the draws that a union takes the best of.
        return replace(scaled, envelope=scaled.envelope + abs(self.function(np.zeros(1))[0]))

    def _values(self, X: Any) -> Array:
        return self.function(self.base._values(X).astype(np.float64))


def _steepest(
    function: Callable[[Floats], Floats], grid: Floats, values: Floats, halvings: int
) -> float:
    """The largest slope found by following the steeper half of each interval of the grid."""
    left, width, low, high = grid[:-1], np.diff(grid), values[:-1], values[1:]
    for _ in range(halvings):
        width = width / 2
        middle = function(left + width)
        rightwards = np.abs(high - middle) > np.abs(middle - low)
        left = left + rightwards * width
        low, high = np.where(rightwards, middle, low), np.where(rightwards, high, middle)
    return float(np.max(np.abs(high - low) / width))


def _scaled(base: Restriction, factor: float) -> Restriction:
    size = abs(factor)
    return Restriction(
        lambda signs: size * base.suprema(signs if factor > 0 else -signs),
        size * base.envelope,
        size * base.ceiling if size else 0.0,
    )


def _union(parts: list[Restriction], whole: HypothesisClass) -> Restriction:
    """The best of K suprema has a mean at most Massart's term for K above the best of their means.

    Exact suprema need no such term: their maximum is the union's own supremum. Nor does a search,
    which proves no bound.
    """
    longest = max(float(np.linalg.norm(part.envelope)) for part in parts)
    choice = float(bounds.massart(longest, len(parts), parts[0].n_rows))
    extra = 0.0 if whole.exact or whole._is_searched() else choice
    return Restriction(
        lambda signs: np.max([part.suprema(signs) for part in parts], axis=0) + extra,
        np.max([part.envelope for part in parts], axis=0),
        max(part.ceiling for part in parts) + choice,
    )


def _weighted(
    owner: HypothesisClass, description: str, terms: tuple[Member, ...], weights: Floats
) -> Member:
    named = [term.labels for term in terms if term.labels is not None]
    if any(len(labels) > 2 or labels.tolist() != named[0].tolist() for labels in named):
        raise InputError("only predictors of the same two labels can be combined")
    function = partial(_weighted_sum, terms, weights)
    return Member(owner, description, function, named[0] if named else None)


def _weighted_sum(terms: tuple[Member, ...], weights: Floats, X: Any) -> Floats:
    return np.asarray(sum(w * t.decision_function(X) for w, t in zip(weights, terms, strict=True)))

"""Real scores of bounded norm: linear in the features, or in a kernel's."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
from scipy.spatial.distance import cdist

from genbound import bounds
from genbound.complexity._base import HypothesisClass, Member, Restriction, Signs
from genbound.complexity._inputs import as_points, as_vector
from genbound.core.arrays import Floats
from genbound.core.errors import InputError, check_count, check_finite, check_positive

MAX_KERNEL_ROWS = 10_000

# A norm may pass the radius by rounding alone. The complexity is padded by far more.
_NORM_SLACK = 1 + 1e-12
_INSIDE = 1 - 1e-9
_KERNEL_BLOCK = 2_000


@dataclass(frozen=True)
class Linear(HypothesisClass):
    """Scores `weights·x + intercept`, where weights and intercept together have norm ≤ `radius`.

    Scale the features by a rule that does not read the measured rows. `norm` is 1 or 2. With
    `intercept` off, the scores have none.

    Examples:
        >>> score = cx.Linear(radius=2).member(weights=[1, 0], intercept=0.5)
    """

    radius: float = 1.0
    norm: Literal[1, 2] = 2
    intercept: bool = True

    _symmetric = True
    binary = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "radius", check_positive("radius", self.radius))
        if self.norm not in (1, 2):
            raise InputError(f"norm is {self.norm!r}, but must be 1 or 2")

    def member(self, weights: Any, intercept: float = 0.0) -> Member:
        vector = as_vector("weights", weights)
        if check_finite("intercept", intercept) and not self.intercept:
            raise InputError(f"{self} has no intercept; leave it out")
        vector = np.append(vector, intercept) if self.intercept else vector
        _check_norm(self, float(np.linalg.norm(vector, self.norm)))
        return Member(self, "a linear score", partial(self._score, vector))

    def _design(self, X: Any, columns: int | None = None) -> Floats:
        points = _moderate(as_points(X, columns=columns))
        return np.column_stack([points, np.ones(len(points))]) if self.intercept else points

    def _score(self, vector: Floats, X: Any) -> Floats:
        return self._design(X, len(vector) - self.intercept) @ vector

    def _on(self, X: Any) -> Restriction:
        design = self._design(X)
        n_rows, dual = len(design), 2 if self.norm == 2 else np.inf
        if self.norm == 2:
            size = float(np.linalg.norm(design))
            ceiling = bounds.rademacher_linear_l2(self.radius, size, n_rows)
        else:
            longest = np.linalg.norm(design, axis=0).max()
            ceiling = bounds.rademacher_linear_l1(self.radius, longest, design.shape[1], n_rows)
        return Restriction(
            lambda signs: self.radius * np.linalg.norm(design.T @ signs, dual, axis=0) / n_rows,
            self.radius * np.linalg.norm(design, dual, axis=1),
            float(ceiling),
        )

    def _fit_signs(self, X: Any, signs: Signs) -> Member:
        design = self._design(X)
        signed, radius = signs[:, None] * design, self.radius * _INSIDE
        step = 1 / max(float(np.vdot(signed, signed)), 1e-300)

        def descend(vector: Floats) -> Floats:
            moved = vector + step * (_pull(signed @ vector) @ signed)
            if self.norm == 1:
                return _into_l1_ball(moved, radius)
            return moved * (radius / max(radius, math.sqrt(moved @ moved)))

        vector = _accelerated(descend, np.zeros(design.shape[1]))
        return self.member(vector[:-1], vector[-1]) if self.intercept else self.member(vector)


@dataclass(frozen=True)
class Kernel(HypothesisClass):
    """Scores `Σ coefficient·k(centre, x)` of norm at most `radius` in the kernel's space.

    Args:
        kernel: "rbf" is `exp(−γ‖a − b‖₂²)`, "laplacian" is `exp(−γ‖a − b‖₁)`, and "polynomial" is
            `(1 + γ a·b)` to the power `degree`.
        gamma: γ. Choose it without the measured rows.

    Examples:
        >>> score = cx.Kernel(radius=2).member(centres=X[:2], coefficients=[1, -1])
    """

    radius: float = 1.0
    kernel: Literal["rbf", "laplacian", "polynomial"] = "rbf"
    gamma: float = 1.0
    degree: int = 3

    _symmetric = True
    binary = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "radius", check_positive("radius", self.radius))
        object.__setattr__(self, "gamma", check_positive("gamma", self.gamma))
        check_count("degree", self.degree)
        if self.kernel not in ("rbf", "laplacian", "polynomial"):
            raise InputError(f"kernel is {self.kernel!r}, but must be rbf, laplacian or polynomial")

    def member(self, centres: Any, coefficients: Any) -> Member:
        """The centres may be the measured rows, as an SVM's support vectors are."""
        points, vector = as_points(centres).copy(), as_vector("coefficients", coefficients)
        if len(points) != len(vector):
            raise InputError("give one coefficient for each centre")
        _check_norm(self, _kernel_norm(self._gram(points), vector))
        return Member(self, "a kernel score", partial(self._score, points, vector))

    def _between(self, first: Floats, second: Floats) -> Floats:
        if self.kernel == "polynomial":
            return _moderate((1 + self.gamma * first @ second.T) ** self.degree)
        distances = cdist(first, second, "sqeuclidean" if self.kernel == "rbf" else "cityblock")
        distances *= -self.gamma
        return np.exp(distances, out=distances)

    def _gram(self, points: Floats) -> Floats:
        if len(points) > MAX_KERNEL_ROWS:
            raise InputError(
                f"a kernel class takes at most {MAX_KERNEL_ROWS:,} rows, not {len(points):,}; "
                "use a random subset"
            )
        return self._between(points, points)

    def _score(self, centres: Floats, vector: Floats, X: Any) -> Floats:
        points = as_points(X, columns=centres.shape[1])
        blocks = np.split(points, range(_KERNEL_BLOCK, len(points), _KERNEL_BLOCK))
        return np.concatenate([self._between(block, centres) @ vector for block in blocks])

    def _on(self, X: Any) -> Restriction:
        gram = self._gram(as_points(X))
        scale = self.radius / len(gram)
        return Restriction(
            lambda signs: scale * np.sqrt(np.maximum(np.sum(signs * (gram @ signs), axis=0), 0)),
            self.radius * np.sqrt(gram.diagonal()),
            float(bounds.rademacher_linear_l2(self.radius, np.sqrt(gram.trace()), len(gram))),
        )

    def _fit_signs(self, X: Any, signs: Signs) -> Member:
        points = as_points(X)
        gram, radius = self._gram(points), self.radius * _INSIDE
        step = 1 / np.linalg.norm(gram)

        def descend(state: Floats) -> Floats:
            """`state` holds the coefficients and their scores, which saves a product."""
            coefficients = state[0] + step * signs * _pull(signs * state[1])
            scores = gram @ coefficients
            norm = math.sqrt(abs(coefficients @ scores))
            return np.array([coefficients, scores]) * (radius / max(radius, norm))

        vector = _accelerated(descend, np.zeros((2, len(points))))[0]
        return self.member(points, vector * (radius / max(radius, _kernel_norm(gram, vector))))


def _moderate(values: Floats) -> Floats:
    """Norms square these values and add them up, which must not overflow."""
    if not -1e100 < values.min() <= values.max() < 1e100:
        raise InputError("the features are too large for their norms; scale them down")
    return values


def _kernel_norm(gram: Floats, vector: Floats) -> float:
    """Large coefficients can cancel, so the norm includes what rounding could hide."""
    hidden = 1e-15 * float(np.abs(vector) @ np.sqrt(gram.diagonal())) ** 2
    return math.sqrt(abs(vector @ gram @ vector) + hidden)


def _check_norm(hypotheses: Linear | Kernel, norm: float) -> None:
    if not norm <= hypotheses.radius * _NORM_SLACK:
        raise InputError(
            f"the predictor has norm {norm:.6g}, outside {hypotheses}; scale it down, "
            "since a radius read off the predictor would void the bound"
        )


def _pull(margins: Floats) -> Floats:
    """Minus the slope of a hinge whose corner is rounded between the margins 0 and 1."""
    return np.minimum(np.maximum(1 - margins, 0), 1)


def _accelerated(descend: Callable[[Floats], Floats], start: Floats) -> Floats:
    """Projected gradient descent with momentum. What it returns has just been projected."""
    previous = ahead = start
    for count in range(1000):
        current = descend(ahead)
        if np.abs(current - ahead).max() <= 1e-4 * np.abs(current).max():
            break
        previous, ahead = current, current + count / (count + 3) * (current - previous)
    return current


def _into_l1_ball(vector: Floats, radius: float) -> Floats:
    sizes = np.abs(vector)
    if sizes.sum() <= radius:
        return vector
    shrink = ((np.sort(sizes)[::-1].cumsum() - radius) / np.arange(1, len(sizes) + 1)).max()
    return np.sign(vector) * np.maximum(sizes - shrink, 0)

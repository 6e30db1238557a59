"""Classes whose members can be listed on any rows, so that their best fit is found exactly."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numba import njit

from genbound import bounds
from genbound.complexity import _inputs
from genbound.complexity._base import HypothesisClass, Member, Restriction, Signs
from genbound.complexity._inputs import as_signs, count_rows, encode_labels
from genbound.core.arrays import Array, Floats, Ints, Longs, Mask, Rows
from genbound.core.errors import InputError, check_count


class Finite(HypothesisClass):
    """A list of deterministic predictors, none of them fitted or chosen on the measured rows.

    Args:
        members: callables or fitted models, or a matrix that holds one predictor's answers in each
            of its rows; `X` may then be None.
        labels: the two answers, negative first. By default the models' `classes_`, or else 0 and 1,
            or −1 and 1.
        scores: the answers are real scores, from `decision_function` where a model has one.

    Examples:
        >>> rules = cx.Finite([lambda X: X[:, 0] > 0.2, lambda X: X[:, 1] > 0.2])
        >>> certificate = cx.certify(rules.member(0), X, y)
    """

    def __init__(self, members: Any, *, labels: Sequence[Any] | None = None, scores: bool = False):
        self.binary = not scores
        listed = isinstance(members, list | tuple) and len(members) > 0
        is_code = listed and all(callable(m) or hasattr(m, "predict") for m in members)
        self._models = tuple(members) if is_code else ()
        if labels is None and is_code and all(hasattr(m, "classes_") for m in members):
            labels = sorted({label for m in members for label in np.asarray(m.classes_).tolist()})
        self._labels = None if labels is None else encode_labels(labels, labels)[0]
        if self._labels is not None:
            _inputs.check_two_labels("Finite", len(self._labels))
        self._matrix = None if is_code else self._as_values(_as_matrix(members))

    def __len__(self) -> int:
        return len(self._models if self._matrix is None else self._matrix)

    def __repr__(self) -> str:
        return f"Finite({len(self):,} members)"

    def member(self, index: int) -> Member:
        """The predictor at this position of the list."""
        check_count("index", index, 0, len(self) - 1)
        return Member(self, f"number {index} of {self}", partial(self._one, index), self._labels)

    def _as_values(self, answers: Array) -> Array:
        if not self.binary:
            if answers.dtype.kind not in "biuf" or not np.isfinite(answers).all():
                raise InputError("with scores=True every answer must be a finite number")
            return answers.astype(np.float64)
        if self._labels is not None:
            return as_signs(encode_labels(answers.ravel(), self._labels)[1]).reshape(answers.shape)
        positive = answers == 1
        if not (positive | (answers == 0) | (answers == -1)).all():
            raise InputError(
                "a member answers with something other than 0, 1 or −1; "
                "name its two answers in `labels`, or pass scores=True"
            )
        return np.where(positive, np.int8(1), np.int8(-1))

    def _one(self, index: int, X: Any) -> Array:
        if self._matrix is not None:
            return self._values(X)[index]
        model, n_rows = self._models[index], count_rows(X)
        answer = getattr(model, "predict", model)
        if not self.binary:
            answer = getattr(model, "decision_function", answer)
        answers = np.asarray(answer(X))
        if answers.shape not in ((n_rows,), (n_rows, 1)):
            raise InputError(
                f"member {index} gave answers of shape {answers.shape} for {n_rows:,} rows; "
                "it must give one for each row"
            )
        return self._as_values(answers.ravel())

    def _values(self, X: Any) -> Array:
        if self._matrix is None:
            _inputs.check_listable(len(self), count_rows(X))
            return np.stack([self._one(index, X) for index in range(len(self))])
        if X is not None and count_rows(X) != self._matrix.shape[1]:
            raise InputError(
                f"the matrix answers for {self._matrix.shape[1]:,} rows and X has "
                f"{count_rows(X):,}; give the matrix one column for each row of X"
            )
        return self._matrix

    def _on(self, X: Any) -> Restriction:
        values = self._values(X).astype(np.float64)
        ceiling = bounds.massart(np.linalg.norm(values, axis=1).max(), *values.shape)
        return Restriction(
            partial(_best_listed, values), np.abs(values).max(axis=0), float(ceiling)
        )

    def _size(self) -> int:
        return len(self)

    def _own_labels(self) -> Array | None:
        return self._labels

    def _fit_signs(self, X: Any, signs: Signs) -> Member:
        if self._matrix is not None:
            raise InputError(
                "a matrix of answers cannot predict new rows; list the predictors themselves, "
                "or pass one `member` to `certify`"
            )
        return self.member(int(np.sum((self._values(X) > 0) != (signs > 0), axis=1).argmin()))


def _as_matrix(members: Any) -> Array:
    try:
        matrix = np.asarray(members)
    except ValueError:
        matrix = np.empty(0)
    if matrix.ndim != 2 or not matrix.size:
        raise InputError(
            "members must be a list of callables or fitted models, "
            "or a matrix with one predictor's answers in each row"
        )
    return matrix


def _best_listed(values: Floats, signs: Signs) -> Floats:
    return (values @ signs).max(axis=0) / len(signs)


class _Column(NamedTuple):
    """One feature in rising order, with its missing values at one end."""

    feature: int
    missing_above: bool
    order: Rows
    values: Floats
    cuts: Mask
    """Whether a threshold of the class falls between each value and the next."""


@dataclass(frozen=True, repr=False)
class Stumps(HypothesisClass):
    """`sign` where `x[feature] > threshold` and `−sign` elsewhere, and the two constants.

    Args:
        thresholds: for each feature, a list of the thresholds allowed, chosen without the measured
            rows. By default all.
        missing: allows NaN, which each stump sends to the side of its choice. The threshold `−inf`
            then parts missing values from the rest.

    Examples:
        >>> labels = cx.Stumps().member(feature=0, threshold=0.5).predict(X)
    """

    thresholds: Any = None
    missing: bool = False

    _symmetric = True

    def __post_init__(self) -> None:
        if self.thresholds is None:
            return
        try:
            grid = [np.asarray(cuts, dtype=np.float64) for cuts in self.thresholds]
        except (TypeError, ValueError):
            grid = []
        if not grid or any(cuts.ndim != 1 or np.isnan(cuts).any() for cuts in grid):
            raise InputError("thresholds must hold one list of numbers for each feature")
        object.__setattr__(self, "thresholds", tuple(tuple(np.unique(c).tolist()) for c in grid))

    def __repr__(self) -> str:
        grid = self.thresholds
        settings = [] if grid is None else [f"{sum(map(len, grid)):,} thresholds"]
        return f"Stumps({', '.join(settings + ['missing=True'] * self.missing)})"

    def member(
        self, feature: int, threshold: float, sign: int = 1, *, missing_above: bool = False
    ) -> Member:
        """One stump. The threshold `inf`, which is always allowed, gives the constant `−sign`."""
        feature, grid = check_count("feature", feature, 0), self.thresholds
        if sign not in (-1, 1) or not isinstance(threshold, int | float | np.number):
            raise InputError("a stump takes a number as its threshold, and 1 or −1 as its sign")
        if threshold == np.inf:
            missing_above = False
        elif grid is not None and (feature >= len(grid) or threshold not in grid[feature]):
            raise InputError(f"{threshold!r} is not a threshold of feature {feature} in {self}")
        description = f"the stump {sign:+g} where feature {feature} > {threshold:.6g}"
        answer = partial(self._answer, feature, float(threshold), sign, missing_above)
        return Member(self, description, answer)

    def _points(self, X: Any) -> Floats:
        columns = None if self.thresholds is None else len(self.thresholds)
        return _inputs.as_points(X, columns=columns, missing=self.missing)

    def _answer(
        self, feature: int, threshold: float, sign: int, missing_above: bool, X: Any
    ) -> Array:
        points = self._points(X)
        if feature >= points.shape[1]:
            raise InputError(f"the stump reads feature {feature}, but X has {points.shape[1]}")
        values = points[:, feature]
        return np.where((values > threshold) | (np.isnan(values) & missing_above), sign, -sign)

    def _columns(self, points: Floats) -> Iterator[_Column]:
        for feature, column in enumerate(points.T):
            absent = np.isnan(column)
            for missing_above in (False, True) if absent.any() else (False,):
                filled = np.where(absent, np.inf if missing_above else -np.inf, column)
                order = np.argsort(filled)
                ranks = values = filled[order]
                if self.thresholds is not None:
                    ranks = np.searchsorted(self.thresholds[feature], values).astype(np.float64)
                cuts = np.append(ranks[:-1] < ranks[1:], False)
                yield _Column(feature, missing_above, order, values, cuts)

    def _on(self, X: Any) -> Restriction:
        points = self._points(X)
        pairs = [(c.order.astype(np.int32), c.cuts) for c in self._columns(points)]
        orders, cuts = map(np.stack, zip(*pairs, strict=True))
        ceiling = bounds.rademacher_growth(len(points), log_growth=np.log(2 + 2 * cuts.sum()))
        return Restriction(
            partial(_best_stumps, orders, cuts), np.ones(len(points)), float(ceiling)
        )

    def _size(self) -> int | None:
        if self.thresholds is None:
            return None
        return 2 + (4 if self.missing else 2) * sum(map(len, self.thresholds))

    def _log_growth(self, X: Any, m: int, n_labels: int = 2) -> float:
        # A free side for missing values is as rich as a second copy of each feature.
        features = self._points(X).shape[1] * (2 if self.missing else 1)
        return float(bounds.log_growth_stumps(n=m, features=features))

    def _values(self, X: Any) -> Array:
        points = self._points(X)
        columns = list(self._columns(points))
        _inputs.check_listable(
            2 + 2 * sum(int(column.cuts.sum()) for column in columns), len(points)
        )
        above = [np.argsort(c.order) > np.flatnonzero(c.cuts)[:, None] for c in columns]
        rising = np.vstack([np.ones(len(points), bool), *above]).astype(np.int8) * 2 - 1
        return np.vstack([rising, -rising])

    def _cover_sizes(self, X: Any, radii: Floats) -> Longs:
        """Without listing. Two stumps on a feature that part m rows are `2·√(m/n)` apart."""
        points = self._points(X)
        # The middle of so many neighbouring places to cut is within the radius of them all.
        widths = 2 * np.floor(len(points) * np.minimum(radii, 2) ** 2 / 4 * (1 - 1e-12)) + 1
        sizes = np.full(len(radii), 2)
        for column in self._columns(points):
            places = np.flatnonzero(column.cuts)
            sizes += 2 * np.array([len(np.unique(places // width)) for width in widths])
        return sizes

    def _fit_signs(self, X: Any, signs: Signs) -> Member:
        points, total = self._points(X), int(signs.sum())
        best, member = abs(total), self.member(0, np.inf, -1 if total > 0 else 1)
        for column in self._columns(points):
            sums = np.where(column.cuts, total - 2 * np.cumsum(signs[column.order]), 0)
            cut = int(np.abs(sums).argmax())
            if abs(sums[cut]) > best:
                best, sign = abs(sums[cut]), int(np.sign(sums[cut]))
                place = column.feature, self._threshold(column, cut)
                member = self.member(*place, sign, missing_above=column.missing_above)
        return member

    def _threshold(self, column: _Column, cut: int) -> float:
        low, high = column.values[cut : cut + 2].tolist()
        if self.thresholds is not None:
            grid = self.thresholds[column.feature]
            return float(grid[np.searchsorted(grid, low)])
        middle = low / 2 + high / 2
        return float(middle if low <= middle < high else low)


def _best_stumps(orders: Ints, cuts: Mask, signs: Signs) -> Floats:
    return _best_sums(orders, cuts, np.ascontiguousarray(signs)) / len(signs)


@njit(cache=True, nogil=True)
def _best_sums(orders: Ints, cuts: Mask, signs: Signs) -> Longs:
    """For each column of `signs`, the largest `Σ σ·h` over stumps of both signs and constants.

    `orders[j]` lists the rows by feature j, and `cuts[j, i]` allows a threshold after the i-th.
    A stump scores ±(total − 2·the sum below its threshold), so the extreme sums decide. A row's
    signs are adjacent bytes, which lets the inner loops run in SIMD lanes.
    """
    draws = signs.shape[1]
    below = np.zeros(draws, np.int32)
    lowest = np.zeros(draws, np.int32)
    highest = np.zeros(draws, np.int32)
    for feature in range(orders.shape[0]):
        below[:] = 0
        for position in range(orders.shape[1]):
            row = orders[feature, position]
            if cuts[feature, position]:
                for draw in range(draws):
                    partial = np.int32(below[draw] + signs[row, draw])
                    below[draw] = partial
                    lowest[draw] = min(lowest[draw], partial)
                    highest[draw] = max(highest[draw], partial)
            else:
                for draw in range(draws):
                    below[draw] += signs[row, draw]
    total = below.astype(np.int64)
    return np.maximum(total - 2 * lowest.astype(np.int64), 2 * highest.astype(np.int64) - total)

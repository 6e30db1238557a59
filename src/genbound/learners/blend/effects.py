"""A category of many levels as one number: the mean target of its rows, shrunk towards all rows'.

Trees that may split such levels in any way fit their noise, and 0/1 columns drown a kernel.
"""

from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np

from genbound.core.arrays import Array, Floats, Mask, Rows
from genbound.core.saved import Inline, Saved, State, below, value_field
from genbound.learners.blend.features import MODERATE

_FEWEST_LEVELS, _MOST_LEVELS = 25, 1_000
_ROWS_OF_PRIOR = 20
FOLDS = 8


class Effect(Saved, frozen=True):
    column: Annotated[int, below("n_features")]
    values: Annotated[Floats, "n_levels", MODERATE, lambda values, _: values.size]
    """For each code. The last is for a gap, and for any higher code."""

    def of(self, X: Floats) -> Floats:
        return self.values[_positions(X[:, self.column], len(self.values))]


def _read(state: State, /, **known: Any) -> list[Effect]:
    saved = value_field(state, "effects", list) if "effects" in state else []
    return [Effect.from_state(one, **known) for one in saved]


OPTIONAL = Inline(lambda own: {"effects": [one.to_state() for one in own]} if own else {}, _read)


def with_effects(X: Floats, effects: Sequence[Effect]) -> Floats:
    replaced = X.copy() if effects else X
    for effect in effects:
        replaced[:, effect.column] = effect.of(X)
    return replaced


def fit_effects(X: Floats, y: Array, categorical: Mask, folds: Rows) -> tuple[list[Effect], Floats]:
    """For two classes or for numbers. The rows get the effects that the other folds show."""
    effects, unseen, centred = [], X, y - y.mean()
    for column in np.flatnonzero(categorical).tolist():
        levels = np.unique(X[~np.isnan(X[:, column]), column])
        if len(levels) < _FEWEST_LEVELS or levels[-1] > _MOST_LEVELS:
            continue
        codes = _positions(X[:, column], size := int(levels[-1]) + 2)
        sums, rows = np.zeros((2, folds.max() + 1, size))
        np.add.at(sums, (folds, codes), centred)
        np.add.at(rows, (folds, codes), 1)
        effects.append(Effect(column, sums.sum(axis=0) / (rows.sum(axis=0) + _ROWS_OF_PRIOR)))
        others = (sums.sum(axis=0) - sums) / (rows.sum(axis=0) - rows + _ROWS_OF_PRIOR)
        unseen = X.copy() if unseen is X else unseen
        unseen[:, column] = others[folds, codes]
    return effects, unseen


def _positions(codes: Floats, size: int) -> Rows:
    return np.where((codes >= 0) & (codes < size), codes, size - 1).astype(np.intp)

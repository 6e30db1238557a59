"""Every theorem takes a model's label for a row to depend on that row alone."""

from collections.abc import Callable

import numpy as np

from genbound.core.arrays import Array, Rows
from genbound.core.errors import InputError

ROW_BY_ROW = "The model's label for a row does not depend on the other rows that it is given."

_ROWS_IN_A_BATCH = 1000
_ROWS_ALONE = 16
_NEAR_TIES = 1  # rounding may turn this many answers
_REGRESSION_SLACK = 1e-2  # half precision is that coarse

LabelRows = Callable[[Rows], Array]
"""From positions in a table to a user's model's answers for those rows, asked for in one batch."""


def draws_at_random(label_rows: LabelRows, n_rows: int, *, allow_seeded: bool = True) -> bool:
    """Whether the model answers the same rows differently when asked again or in another order.

    One whose answer depends on the rows beside it is refused: its errors are not independent, and
    it is another predictor on another batch. A seeded one repeats its draws in every batch, so
    allow it only where all rows are scored in one.
    """
    first = np.arange(min(n_rows, _ROWS_IN_A_BATCH))
    together = label_rows(first)
    if _changes(label_rows(first), together):
        return True
    alone = np.concatenate([label_rows(row[None]) for row in first[:_ROWS_ALONE]])
    by_order = _changes(label_rows(first[::-1].copy())[::-1], together)
    if by_order and allow_seeded:
        # A seeded draw goes with a row's position, whatever its neighbours are.
        swapped = first.copy()
        swapped[1::2] = first[1::2][::-1]
        if _changes(label_rows(swapped)[::2], together[::2]) <= _NEAR_TIES:
            return True
    if max(by_order, _changes(alone, together[: len(alone)])) > _NEAR_TIES:
        raise InputError(
            "the model answers a row differently in another batch, so its errors are not "
            "independent; make every step learn in fit, as StandardScaler does, put a network in "
            "eval mode, and do not seed draws in predict"
        )
    return False


def _changes(found: Array, before: Array) -> int:
    if found.dtype.kind == before.dtype.kind == "f":
        finite = before[np.isfinite(before)]
        slack = _REGRESSION_SLACK * np.abs(finite).mean() if (finite % 1).any() else 0
        return int(np.count_nonzero(~np.isclose(found, before, 0, slack, equal_nan=True)))
    # As text, so that a missing answer equals itself.
    return int(np.count_nonzero(found.astype(str) != before.astype(str)))

"""Whether the rows support a fit that is declared to owe nothing to them.

A predictor that memorised the rows does far better on them than a model learnt from their other
rows. So does a good pretrained one, which is why only the two extremes are refused.
"""

import math
import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics.pairwise import euclidean_distances

from genbound import bounds
from genbound.core.arrays import Array, Floats
from genbound.core.errors import InputError
from genbound.core.frames import as_pandas

_MOST_ROWS, _MOST_COLUMNS = 2000, 1000
_TIMES_FEWER, _LEAST_RIVAL_ERROR = 20, 0.04
_TIMES_THE_GAIN = 8
_WIDE_LEAD = 0.05


def spread_over(n_rows: int) -> slice:
    return slice(None, None, math.ceil(n_rows / _MOST_ROWS))


def is_flawless(error: float, rival: float, n_rows: int) -> bool:
    """Whether it makes next to no errors on rows that give its rival many."""
    return rival >= max(_LEAST_RIVAL_ERROR, _TIMES_FEWER * (error + 0.5 / n_rows))


def memorised(what: str, sign: str) -> InputError:
    return InputError(
        f"{what} may have been fitted on these rows, which would void the bound: {sign}; start "
        'from something that never met them or, if it did not, add declare="unseen" '
        "(--declare unseen)"
    )


@dataclass(frozen=True)
class Support:
    """The rows as numbers, with their class numbers. `X` is `None` where no quick model applies."""

    X: Array | None
    codes: Array

    @classmethod
    def of(cls, X: Any, codes: Array) -> "Support":
        """From an array with any axes, or a data frame."""
        rows = spread_over(len(codes))
        if isinstance(X := as_pandas(X), pd.DataFrame):
            X = X.iloc[rows].apply(lambda c: c if c.dtype.kind in "biuf" else pd.factorize(c)[0])
            rows, codes = slice(None), codes[rows]
        try:
            numbers = np.asarray(np.asarray(X)[rows], np.float32).reshape(len(codes[rows]), -1)
        except (TypeError, ValueError, IndexError):
            return cls(None, codes)
        numbers = numbers[:, :: 1 + numbers.shape[1] // _MOST_COLUMNS]
        return cls(np.nan_to_num(numbers, nan=0, posinf=0, neginf=0), codes[rows])

    def check(self, what: str, error: float, bound: float | None = None, sign: str = "") -> None:
        """`error` is that of `what` on these rows, and `bound` what would be certified from it.

        With another `sign` against it, any wide lead over the quick models is refused.
        """
        n = len(self.codes)
        if bound is None:
            bound = float(bounds.holdout(round(error * n), n, 0.01))
        guess = 1 - np.unique(self.codes, return_counts=True)[1].max() / n
        if bound >= guess or bound >= (rival := guess if self.X is None else self._quick_error):
            return
        if self.X is None:
            if is_flawless(error, guess, n):
                raise memorised(what, f"the error on them is only {error:.1%}")
            return
        luck = 2 * math.sqrt(guess * (1 - guess) / n)
        gain, quick_gain = guess - bound, max(guess - rival, 0)
        is_baseless = gain > 2 * quick_gain + luck and quick_gain < luck + gain / _TIMES_THE_GAIN
        if (sign and rival - error >= _WIDE_LEAD) or is_baseless or is_flawless(error, rival, n):
            raise memorised(
                what,
                f"the error on them is {error:.1%}, where a constant guess has {guess:.1%} and the "
                f"best of three cross-validated quick models {rival:.1%}{sign}",
            )

    @cached_property
    def _quick_error(self) -> float:
        """Of a forest out of bag, and of a linear and a Gaussian ridge with each row left out."""
        X, codes = np.asarray(self.X, np.float64), pd.factorize(self.codes)[0]
        forest = ExtraTreesClassifier(60, bootstrap=True, oob_score=True, random_state=0)
        with warnings.catch_warnings(action="ignore"):  # of rows that are in every bag
            errors = [1 - forest.fit(X, codes).oob_score_]
        X = (X - X.mean(0)) / (X.std(0) + 1e-12) / math.sqrt(X.shape[1])
        for kernel in (X @ X.T, np.exp(-euclidean_distances(X, squared=True) / 2)):
            errors.append(_left_out_error(kernel, codes))
        return float(min(errors))


def _left_out_error(kernel: Floats, codes: Array) -> float:
    votes = np.eye(codes.max() + 1)[codes]
    inverse = np.linalg.inv(kernel + 1 + 0.1 * np.eye(len(codes)))
    left_out = votes - inverse @ votes / inverse.diagonal()[:, None]
    return float(np.mean(left_out.argmax(1) != codes))

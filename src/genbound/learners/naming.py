"""What a saved model may name: no identifier, and no text that only a few rows have."""

import numpy as np
import pandas as pd

from genbound.checks.columns import names_people
from genbound.core.arrays import Array, Mask
from genbound.core.sample import Sample
from genbound.tables import TableEncoder
from genbound.tables.cells import NUMBER, split_cells
from genbound.tables.limits import FEWEST_ROWS_TO_NAME

_FEWEST_ROWS_OF_A_CLASS = 3
_MOST_STRAYS = 0.02


def discreet_encoder(sample: Sample, fewest: int = FEWEST_ROWS_TO_NAME) -> TableEncoder:
    """It knows the categories that at least `fewest` of the sample's draws have."""
    if sample.keep_rows:
        return TableEncoder.fit(sample.features)
    return TableEncoder.fit(sample.features, fewest, sample.owners, names_people)


def identifiers(sample: Sample) -> list[str]:
    """The columns of a data frame of numbers that `discreet_encoder` would ignore."""
    if sample.keep_rows or not isinstance(frame := sample.features, pd.DataFrame):
        return []
    return [
        str(n) for n, column in frame.items() if names_people(str(n), split_cells(column), NUMBER)
    ]


def stray_rows(labels: Array) -> Mask:
    """The rows of classes too rare to learn, which are more likely a remark in the wrong cell."""
    codes = pd.factorize(labels)[0]
    is_rare = np.bincount(codes) < _FEWEST_ROWS_OF_A_CLASS
    are_few = is_rare[codes].mean() <= _MOST_STRAYS and np.count_nonzero(~is_rare) > 1
    return is_rare[codes] & are_few

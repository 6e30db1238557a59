"""Warnings about a sample, whatever form its features have."""

import numpy as np
import pandas as pd

from genbound.core.provenance import Provenance
from genbound.core.sample import Sample
from genbound.tables import data_warnings


def sample_warnings(sample: Sample, rows: Provenance | None) -> list[str]:
    """Signs that the rows are not i.i.d. or not as intended. Only tables can be inspected.

    `rows` is the hold-out split, or `None` where every row trains.
    """
    features = sample.features
    if isinstance(features, np.ndarray) and features.ndim == 2:
        features = pd.DataFrame(features, copy=False)
    if not isinstance(features, pd.DataFrame):
        return []
    train, held = (np.arange(len(sample)), np.arange(0)) if rows is None else rows.split()
    return data_warnings(features, sample.labels, train, held)

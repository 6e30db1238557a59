"""No table makes a check raise or warn."""

import numpy as np
import pandas as pd
import pytest

from genbound.checks import after_scoring, before_training, copies

NAMES = ["id", "date", "year", "t", "who", "who", "patient", 0, "", "年", ("a", "b")]


def odd_columns(rng, n):
    rows = np.arange(n)
    return [
        np.zeros(n),
        np.full(n, np.nan),
        np.full(n, None),
        rows,
        rows // 2,
        rows // 7,
        rows % 9,
        rows % 2 == 0,
        np.where(rows < 22, rows // 2, np.nan),
        np.where(rows < 3, rows + 2000, np.nan),
        rng.choice([np.inf, -np.inf, 1e308, 1e-308, 0], n),
        rng.normal(size=n),
        rng.normal(size=n).astype(np.float16),
        rows.astype(np.uint64) + np.uint64(2**63),
        rows + 1j,
        pd.Series([[row % 11] for row in rows], dtype=object),
        pd.Series([{"a": 1}, "x", 3, None] * n)[:n],
        pd.Series(rows // 3, dtype="Int64").where(rows % 5 > 0),
        pd.Categorical(rows % 12),
        pd.to_datetime(rows // 4, unit="D", utc=True).where(rows % 6 > 0),
        pd.to_timedelta(rows % 20, unit="h"),
    ]


@pytest.mark.parametrize("seed", range(150))
def test_odd_tables(seed):
    rng = np.random.default_rng(seed)
    n = rng.choice([0, 1, 60, 61, 130, 400])
    columns = odd_columns(rng, n)
    chosen = rng.integers(0, len(columns), rng.integers(0, 6))
    frame = pd.DataFrame({k: columns[i] for k, i in enumerate(chosen)}, index=range(n))
    frame.columns = pd.Index(
        [NAMES[i] for i in rng.integers(0, len(NAMES), len(chosen))], tupleize_cols=False
    )
    target = np.asarray(columns[rng.integers(len(columns))])
    split = rng.integers(0, 6)
    for numeric in (False, True):
        before_training.find_dependence(
            frame.iloc[:, :split], target, frame.iloc[:, split:], numeric=numeric
        )
    for losses in (np.zeros(n), rng.random(n), np.arange(n) // 5 % 2.0):
        after_scoring.dependence_in_losses(frame, losses, truth=target)
    copies.find_copies(copies.telling_columns(frame), copies.case_codes(frame))
    assert len(copies.case_codes(frame)) == n

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets

from genbound.checks.columns import data_warnings

N = 400
RNG = np.random.default_rng(1)
LABELS = np.repeat(["no", "yes"], N // 2)
ORDER = RNG.permutation(N)
TRAIN, HELD = ORDER[:300], ORDER[300:]
NOISE = RNG.normal(size=N)
YES = LABELS == "yes"


def warnings_for(labels=LABELS, **columns):
    return data_warnings(pd.DataFrame({"noise": NOISE, **columns}), labels, TRAIN, HELD)


def test_ordinary_columns_raise_no_alarm():
    assert not warnings_for(
        age=RNG.integers(18, 90, N),
        salary=RNG.integers(10**4, 10**6, N),
        year=RNG.integers(1990, 2020, N),
        reaction_time=RNG.exponential(size=N),
        region_id=RNG.integers(0, 5, N),
        city=RNG.choice([f"c{i}" for i in range(150)], N),
        useful=YES + RNG.normal(0, 0.4, N),
        constant=1,
        empty=np.nan,
    )


@pytest.mark.parametrize("load", [datasets.load_wine, datasets.load_breast_cancer])
def test_real_tables_raise_no_alarm(load):
    features, labels = load(return_X_y=True, as_frame=True)
    order = np.random.default_rng(0).permutation(len(labels))
    assert not data_warnings(features, labels, order[50:], order[:50])


@pytest.mark.parametrize(
    ("name", "values", "sign"),
    [
        ("row", RNG.permutation(N), "identifier"),
        ("customerId", RNG.integers(0, 90, N), "identifier"),
        ("ticket", [f"T-{i}" for i in RNG.permutation(N)], "identifier"),
        ("seen", pd.to_datetime(RNG.integers(0, 900, N), unit="D"), "a time"),
        ("timestamp", RNG.integers(16 * 10**8, 17 * 10**8, N), "a time"),
        ("score", YES + RNG.uniform(0, 0.9, N), "predicts the target"),
        ("reason", RNG.integers(0, 15, N) * 2 + YES, "predicts the target"),
        ("paid", np.where(YES, NOISE, np.nan), "predicts the target"),
        ("price", ["ask", *NOISE[1:]], "text in 1 cell"),
        ("comma", [f"{x:.2f}".replace(".", ",") for x in NOISE], "treated as categories"),
    ],
)
def test_a_doubtful_column_is_named_with_the_remedy(name, values, sign):
    [warning] = warnings_for(**{name: values})
    assert sign in warning
    assert warning.endswith(f"--drop {name}")


def test_advice_to_drop_a_column_does_not_look_at_held_out_labels():
    flipped = LABELS.copy()
    flipped[HELD] = LABELS[::-1][HELD]
    assert warnings_for(flipped, copy=YES) == warnings_for(copy=YES) != []


def test_a_class_without_training_rows_is_named():
    labels = YES.astype(int)
    labels[HELD[0]] = 5
    [warning] = warnings_for(labels)
    assert "class of 1 row" in warning


def test_many_doubtful_columns_share_a_line():
    warnings = warnings_for(**{f"my copy {i}": YES for i in range(50)})
    assert len(warnings) == 6
    assert warnings[0].endswith("--drop 'my copy 0'")
    assert warnings[-1].endswith("and 40 more")

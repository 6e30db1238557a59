import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from genbound.checks.after_scoring import dependence_in_losses


def reading(columns, losses, **options):
    frame = pd.DataFrame(columns, index=range(len(losses)))
    found = dependence_in_losses(frame, np.asarray(losses, float), **options)
    return found and (found.kind, found.column)


@pytest.mark.parametrize("name", ["patient_id", "PATIENTID", "customer", "hotelId"])
def test_a_repeated_id_needs_no_sign_in_the_losses(name):
    assert reading({name: np.arange(600) % 30}, np.zeros(600)) == ("groups", name)


@pytest.mark.parametrize(
    ("name", "n_values"), [("store_type_id", 12), ("shop_id", 4), ("paid", 30), ("id", 590)]
)
def test_categories_and_stray_repeats_are_no_ids(name, n_values):
    assert reading({name: np.arange(600) % n_values}, np.zeros(600)) is None


def test_losses_that_cluster_within_values(rng):
    who = rng.integers(0, 100, 2000)
    losses = rng.random(2000) < rng.beta(0.5, 1.5, 100)[who]
    assert reading({"who": who}, losses) == ("groups", "who")
    assert reading({"country": who}, losses) is None
    assert reading({"who": who}, rng.random(2000) < who / 100) is None


def test_losses_that_cluster_along_the_file(rng):
    losses = rng.random(2000) < np.repeat(rng.beta(0.5, 1.5, 200), 10)
    assert reading({}, losses) == ("runs", None)
    assert reading({}, rng.permutation(losses)) is None


def test_a_file_sorted_by_class_or_score_has_no_runs(rng):
    classes = np.sort(rng.integers(0, 40, 4000))
    assert reading({}, rng.random(4000) < rng.random(40)[classes], truth=classes) is None
    score = np.sort(rng.normal(0, 4, 4000))
    truth = score > rng.logistic(size=4000)
    assert reading({}, truth != (score > 0), truth=truth) is None


def test_losses_that_drift(rng):
    days = rng.integers(0, 700, 2000)
    dates = {"seen": pd.to_datetime(days, unit="D")}
    assert reading(dates, rng.random(2000) < 0.05 + days / 3000) == ("time", "seen")
    assert reading(dates, rng.random(2000) < 0.2) is None


def test_copies_but_not_equal_coarse_rows(rng):
    twice = np.tile(rng.normal(size=(300, 3)), (2, 1))
    assert reading(twice, np.zeros(600)) == ("copies", None)
    assert reading(rng.integers(0, 6, (600, 3)), np.zeros(600)) is None


def test_nothing_slow_is_imported():
    code = (
        "import sys, genbound.checks.after_scoring;"
        "assert not {'sklearn', 'numba'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_an_id_by_which_losses_do_not_differ_hides_no_drift(rng):
    days = rng.integers(0, 700, 2000)
    columns = {"seen": pd.to_datetime(days, unit="D"), "store_id": rng.integers(100, size=2000)}
    assert reading(columns, rng.random(2000) < 0.05 + days / 3000) == ("time", "seen")
    assert reading(columns, rng.random(2000) < 0.2) == ("groups", "store_id")


def test_a_rare_class_that_was_oversampled(rng):
    rows = np.r_[np.arange(10_000), np.repeat(np.arange(30), 9)]
    columns, truth = rng.normal(size=(10_000, 4))[rows], (rows < 30).astype(int)
    assert reading(columns, np.zeros(len(rows)), truth=truth) == ("copies", None)


@pytest.mark.parametrize("name", ["store_id", "order_id"])
def test_an_id_that_matters_hides_no_drift_either(rng, name):
    days, stores = np.sort(rng.integers(0, 700, 9000)), rng.integers(100, size=9000)
    ids = stores if name == "store_id" else np.arange(9000) // 3
    losses = rng.random(9000) < (0.02 + days / 2500) * rng.uniform(0.2, 1.8, 3000)[ids]
    assert reading({"seen": pd.to_datetime(days, unit="D"), name: ids}, losses) == ("time", "seen")

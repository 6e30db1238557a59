import numpy as np
import pandas as pd
import pytest

from genbound.checks.copies import case_codes, find_copies, telling_columns


def beyond_chance(frame):
    return find_copies(telling_columns(frame), case_codes(frame))


def test_codes_follow_first_appearance_in_any_format():
    frame = pd.DataFrame({"a": [2.5, 0.0, 2.5, -0.0, np.nan, np.nan], "b": list("xyxyxx")})
    for form in (frame, frame[["b", "a"]], frame.astype(str), frame.astype({"b": "category"})):
        assert case_codes(form).tolist() == [0, 1, 0, 1, 2, 2]


@pytest.mark.parametrize("ids", [np.arange(200), [f"r{i}" for i in range(200)]])
def test_a_fresh_id_hides_no_copy(rng, ids):
    frame = pd.DataFrame(np.tile(rng.normal(size=(100, 3)), (2, 1))).assign(tag=ids)
    assert case_codes(frame).tolist() == [*range(100)] * 2
    assert beyond_chance(frame).kind == "copies"


def test_rows_with_nothing_but_an_id_all_differ():
    assert case_codes(pd.DataFrame({"id": range(5)})).tolist() == [*range(5)]


def test_a_bootstrap_sample_holds_copies(rng):
    assert beyond_chance(
        pd.DataFrame(rng.normal(size=(300, 4))).sample(300, replace=True, random_state=0)
    )


@pytest.mark.parametrize("n_columns", [1, 4, 7, 9])
def test_coarse_rows_repeat_by_chance(rng, n_columns):
    frame = pd.DataFrame(rng.integers(0, 3, (4000, n_columns)))
    assert beyond_chance(frame) is None
    assert beyond_chance(pd.get_dummies(frame.astype(str))) is None


def test_a_doubled_coarse_table_lacks_single_rows(rng):
    frame = pd.DataFrame(rng.integers(0, 3, (1000, 7)))
    assert beyond_chance(pd.concat([frame, frame])).kind == "copies"

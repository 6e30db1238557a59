import datetime as dt
import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from genbound.core.errors import InputError
from genbound.tables import TableEncoder, read_labelled
from genbound.tables.intake import Intake
from tests.tables.reading import read_features

NAN = np.nan
DAY = dt.datetime(1970, 1, 3)


def encode(train, new=None):
    encoder = TableEncoder.fit(pd.DataFrame({"x": train}))
    return encoder.transform(pd.DataFrame({"x": train if new is None else new}))[:, 0]


@pytest.mark.parametrize("cell", ["oops", "", "?", "1e99", "2030-01-01", "true", "total", "7"])
@pytest.mark.parametrize("column", ["age", "income", "city", "joined", "member"])
def test_a_held_out_row_changes_nothing_else(frame, save, column, cell):
    def run(table):
        features = read_labelled(save(table.to_csv(index=False)), "outcome").features
        encoder = TableEncoder.fit(features[:16])
        return encoder.to_state(), encoder.transform(features)

    state, matrix = run(frame)
    changed = frame.astype({column: object})
    changed.loc[23, column] = cell
    changed_state, changed_matrix = run(changed)
    assert changed_state == state
    assert len(changed_matrix) == 24
    np.testing.assert_array_equal(changed_matrix[:23], matrix[:23])


def test_one_row_gets_what_it_gets_in_a_batch(frame, save):
    frame["code"] = ["007", "7.0", "x", "TRUE", "2024-01-31", "NA"] * 4
    frame["dirty"] = [*range(23), "about 5"]
    header, *lines = frame.to_csv(index=False).splitlines(keepends=True)
    features = read_labelled(save(header + "".join(lines)), "outcome").features
    encoder = TableEncoder.fit(features)
    batch = encoder.transform(features)
    assert list(map(len, encoder.to_state()["categories"])) == [0, 0, 3, 0, 0, 4, 0]
    for row, line in enumerate(lines):
        alone = read_features(save(header + line), encoder.columns)
        np.testing.assert_array_equal(encoder.transform(alone)[0], batch[row])
        np.testing.assert_array_equal(encoder.transform(features[row : row + 1])[0], batch[row])


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (pd.Series([True, False]), [1, 0]),
        (pd.Series([True, None], dtype="boolean"), [1, NAN]),
        (pd.Series([3, None], dtype="Int64"), [3, NAN]),
        (pd.Series([3, None], dtype="int8[pyarrow]"), [3, NAN]),
        (pd.Series([3, NAN], dtype="Sparse[float]"), [3, NAN]),
        (pd.Series(["b", None, "a"], dtype="string"), [1, NAN, 0]),
        (pd.Series(pd.Categorical(["b", None, "a"], ["z", "b", "a"])), [1, NAN, 0]),
        (pd.Series([1, "2.5", Decimal(3), None, pd.NA], dtype=object), [1, 2.5, 3, NAN, NAN]),
        (pd.Series([[1], {"a": 1}, [1], b"b"]), [0, 2, 0, 1]),
        (pd.Series([DAY, None], dtype="datetime64[ns]"), [2, NAN]),
        (pd.Series([DAY, None], dtype="timestamp[s][pyarrow]"), [2, NAN]),
        (pd.Series([DAY]).dt.tz_localize("Etc/GMT+6"), [2.25]),
        (pd.Series([DAY.date(), "1970-01-04", DAY.replace(tzinfo=dt.UTC)]), [2, 3, 2]),
        (pd.Series([DAY]).dt.to_period("D"), [2]),
        (pd.Series([dt.timedelta(hours=36), None]), [1.5, NAN]),
        (pd.Series([dt.timedelta(hours=36), None], dtype=object), [1.5, NAN]),
        (pd.Series(pd.cut([1, 9], [0, 5, 10])), [0, 1]),
        (pd.Series([None, None]), [NAN, NAN]),
    ],
)
def test_any_dtype(column, expected):
    np.testing.assert_array_equal(encode(column), expected)


def test_a_category_dtype_of_numbers_holds_categories():
    codes = pd.Series([30, 10, 20], dtype="category")
    np.testing.assert_array_equal(encode(codes, [10, 20.0, 25]), [0, 1, NAN])


def test_infinities_become_finite_and_keep_their_order():
    values = encode([-np.inf, 0, 1e30, np.inf])
    assert np.isfinite(values.astype(np.float32)).all()
    assert (np.diff(values) > 0).all()


def test_only_the_commonest_categories_get_codes():
    common = [f"z{i:03}" for i in range(254)]
    codes = encode(["rare", *common, *common], ["rare", "unseen", *common])
    np.testing.assert_array_equal(codes, [NAN, NAN, *range(254)])


def test_case_is_ignored_only_where_it_carries_no_meaning():
    codes = encode(["Aa", "aa", "Oslo"], ["Aa", "aa", "AA", " OSLO"])
    np.testing.assert_array_equal(codes, [0, 2, NAN, 1])


def test_numbers_among_words_are_categories_unless_they_are_many():
    np.testing.assert_array_equal(encode(["2", "4", "more"]), [0, 1, 2])
    np.testing.assert_array_equal(encode([*range(12), *["<1"] * 20])[11:13], [11, NAN])


def test_a_spreadsheet_serial_number_is_a_date_in_a_date_column():
    np.testing.assert_array_equal(encode([DAY], [25571, 3]), [2, NAN])


def test_columns_are_matched_by_name():
    encoder = TableEncoder.fit(pd.DataFrame({"a": [0], "A": [0], 7: [0], "Size": [0]}))
    new = pd.DataFrame({"size ": [4, 4], "extra": [9, 9], "7": [3, 3], "A": [2, 2], "a": [1, 1]})
    matrix = encoder.transform(new)
    assert matrix.tolist() == [[1, 2, 3, 4]] * 2
    assert matrix.flags.c_contiguous
    with pytest.raises(InputError, match="no column 'A'"):
        encoder.transform(new.drop(columns="A"))


def test_cells_that_are_lost_are_reported():
    encoder = TableEncoder.fit(pd.DataFrame({"n": [1], "c": ["u"]}))
    intake = Intake(encoder, [clean := pd.DataFrame({"n": [2, None], "c": ["u", None]})])
    intake.encode(clean)
    assert intake.warnings() == []
    intake.encode(pd.DataFrame({"n": ["x"], "c": ["v"]}))
    number, category = intake.warnings()
    assert "'n' has 1 cell with no number, such as 'x'" in number
    assert "no known category, such as 'v'" in category


def test_the_state_survives_json(frame):
    encoder = TableEncoder.fit(frame)
    restored = TableEncoder.from_state(json.loads(json.dumps(encoder.to_state())))
    np.testing.assert_array_equal(restored.transform(frame), encoder.transform(frame))
    assert restored.categorical.tolist() == [False, False, True, False, False, True]


@pytest.mark.parametrize(
    "change",
    [
        {"columns": None},
        {"columns": ["n", "n"]},
        {"columns": ["n", 1]},
        {"kinds": ["number"]},
        {"kinds": ["number", "other"]},
        {"categories": [[]]},
        {"categories": [["u"], ["u"]]},
        {"categories": [[], "u"]},
        {"categories": [[], ["u", "u"]]},
        {"categories": [[], [f"c{i}" for i in range(255)]]},
    ],
)
def test_a_damaged_state_is_refused(change):
    state = TableEncoder.fit(pd.DataFrame({"n": [1], "c": ["u"]})).to_state()
    with pytest.raises(InputError, match=next(iter(change))):
        TableEncoder.from_state(state | change)

"""Numbers, dates and labels as people write them."""

import math

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from genbound.core.errors import InputError
from genbound.tables import ReadOptions, label_key, read_labelled
from genbound.tables.arrow_types import dictionary_encoded
from genbound.tables.cells import standard_cell
from genbound.tables.notation import ANY, plain_readings, readings
from genbound.tables.options import Version1Options


def first(path, **options):
    return read_labelled(path, "y", options=ReadOptions(**options)).features["x"][0]


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("1,234.5", 1234.5),
        ("1.234,5", 1234.5),
        ("1\xa0234,5", 1234.5),
        ("1'234.5", 1234.5),
        ("12,34,567", 1234567),
        ("1,234,567", 1234567),
        ("0,123", 0.123),
        ("1,5E+03", 1500),
        ("−3", -3),
        ("(3.5)", -3.5),
        ("3.5-", -3.5),
        ("１２", 12),
        ("12.5%", 0.125),
        ("-$1,200.50", -1200.5),
        ("7,5 €", 7.5),
        ("TRUE", 1),
        ("-inf", -math.inf),
        ("31/01/2024", pd.Timestamp("2024-01-31")),
        ("1/31/24 1:05 PM", pd.Timestamp("2024-01-31 13:05")),
        ("01.02.2024", pd.Timestamp("2024-02-01")),
        ("2024/1/2", pd.Timestamp("2024-01-02")),
        ("31-Jan-24", pd.Timestamp("2024-01-31")),
        ("2024-01-31T01:00:00+02:00", pd.Timestamp("2024-01-30 23:00")),
        *((text, text) for text in ["192.168.100.200", "1.2.10", "10²", "3-5", "2024-02-30"]),
        *((text, text) for text in ["None", "1_000", "0x10", "1,2,3"]),
        ("31/12/9999 23:59:59.9999999", "31/12/9999 23:59:59.9999999"),
    ],
)
def test_a_cell_with_one_reading(columns, cell, value):
    assert first(columns(x=[cell])) == value


@pytest.mark.parametrize(
    ("sep", "cell", "flag", "option", "value"),
    [
        (",", "1,234", "--decimal", {"decimal": "."}, 1234),
        (";", "1,234", "--decimal", {"decimal": ","}, 1.234),
        (";", "1.234", "--decimal", {"decimal": ","}, 1234),
        ("\t", "1.000", "--decimal", {"decimal": "."}, 1),
        (",", "01/02/2024", "--date-order", {"date_order": "dmy"}, pd.Timestamp("2024-02-01")),
        (",", "01/02/2024", "--date-order", {"date_order": "mdy"}, pd.Timestamp("2024-01-02")),
    ],
)
def test_an_ambiguous_cell_needs_a_flag(columns, sep, cell, flag, option, value):
    path = columns(sep, x=[cell, ""])
    with pytest.raises(InputError, match=f"'{cell}' on line 2 in column 'x' .*{flag}"):
        first(path)
    assert first(path, **option) == value


def test_an_ambiguous_cell_follows_its_column_and_then_the_file(columns):
    assert first(columns(";", x=["1.234", "2,5"], z=["0.5"])) == 1234
    assert first(columns(";", x=["1.234"], z=["2,5"])) == 1234
    assert first(columns(";", x=["1,234"], z=["2.5"])) == 1234
    assert first(columns(x=["1.234"])) == 1.234
    assert first(columns(x=["01/02/2024"], z=["12/31/2024"])) == pd.Timestamp("2024-01-02")


@pytest.mark.parametrize("others", [["1"], ["0.5"]])
@pytest.mark.parametrize("cell", ["5.487 €", "$5.487", "5.487 kr"])
def test_money_has_three_decimals_only_if_its_own_column_says_so(columns, cell, others):
    with pytest.raises(InputError, match=r"on line 2 in column 'x' is ambiguous.*--decimal"):
        first(path := columns(x=[cell], z=others))
    assert (first(path, decimal=","), first(path, decimal=".")) == (5487, 5.487)
    assert read_labelled(path, "y", options=Version1Options()).features["x"][0] in (5.487, cell)
    assert first(columns(x=[cell, "0.25 €"])) == 5.487
    assert first(columns(";", x=[cell], z=["2,5"])) == 5487


@pytest.mark.parametrize(
    "cells",
    [
        {"x": ["1.234", "1.5", "2,5"]},
        {"x": ["1.234"], "z": ["2,5"]},
        {"x": ["1,234"], "z": ["2,5"], "w": ["2.5"]},
        {"x": ["31/01/2024", "01/31/2024"]},
    ],
)
def test_contrary_evidence_is_refused(columns, cells):
    with pytest.raises(InputError, match=r"on line \d.*(give --decimal|correct one)"):
        first(columns(**cells))


@given(st.text("0123456789.,-+eE/: ()%'T", max_size=14) | st.text(max_size=6))
def test_any_text_has_a_reading_that_agrees_with_the_standard_one(text):
    found, standard = readings(text), standard_cell(text)
    assert found
    assert isinstance(standard, str) or standard in found.values()


def test_labels_stay_as_written(columns):
    labels = ["None", "NA", "007", "1.0", "yes", " Mild"]
    table = read_labelled(columns(x=[1], y=labels), "y")
    assert table.labels[:6].tolist() == labels
    assert table.label_keys[:6].tolist() == ["none", "na", "7", "1", "yes", "mild"]


def test_merged_spellings_are_reported_and_can_be_kept_apart(columns):
    path = columns(x=[1], y=["Mild", "mild ", "1", "1.0"])
    assert "'Mild' = 'mild ', '1' = '1.0'; --exact-labels" in read_labelled(path, "y").warnings[0]
    exact = read_labelled(path, "y", options=ReadOptions(exact_labels=True))
    assert exact.label_keys[:4].tolist() == ["Mild", "mild", "1", "1.0"]


@pytest.mark.parametrize(
    ("a", "b"), [("0", "-0.0"), ("100", "1e+02"), (">50K", ">50k."), ("é", "e\u0301"), ("1", "1,0")]
)
def test_one_label(a, b):
    assert label_key(a) == label_key(b)


@pytest.mark.parametrize(
    ("a", "b"), [("1", "-1"), ("9" * 30, "9" * 29 + "8"), ("1E3", "1000"), ("A+", "A"), (".", "")]
)
def test_two_labels(a, b):
    assert label_key(a) != label_key(b)


@pytest.mark.parametrize("classes", [[0.5, 1.0, 1.5], list(range(1000)), [200, 404, 500]])
def test_numbers_can_be_classes(columns, classes):
    assert len(set(read_labelled(columns(x=[1], y=classes * 4), "y").label_keys)) == len(classes)


@pytest.mark.parametrize(
    "cell", ["1.", ".5", "+1", "1e999", "1e-999", "Infinity", "-nan(ind)", "0.1", "9" * 25, "1d3"]
)
def test_the_compiled_parser_agrees_with_the_rule_for_one_cell(columns, cell):
    among_numbers, among_words = (first(columns(x=[cell, "0.5", last])) for last in ("1", "word"))
    assert among_numbers == among_words or (pd.isna(among_numbers) and pd.isna(among_words))


def test_a_date_that_contradicts_the_flag_is_refused(columns):
    with pytest.raises(InputError, match=r"'01/31/2024' on line 3 .* contradicts --date-order"):
        first(columns(x=["01/02/2024", "01/31/2024"]), date_order="dmy")


def test_whole_numbers_that_may_be_a_quantity_are_reported(columns):
    [warning] = read_labelled(columns(x=[1], y=list(range(18, 80)) * 9), "y").warnings
    assert "62 different numbers" in warning
    assert not read_labelled(columns(x=[1], y=list(range(62)) * 9), "y").warnings


_PIECES = ["0", "1", "12", "2024", "e", "E", "-", "+", ".", "/", "_", "#", "@", "x", "ab", "T", " "]
_PIECES += ["jan", "Sept", "USD", "kr", "Fr", "Rs", "R$", "inf", "nan", ":", ",", "%", "٣", "\n"]


def test_ids_that_are_read_in_bulk_are_read_as_one_by_one():
    rng = np.random.default_rng(0)
    texts = np.array(["".join(rng.choice(_PIECES, 1 + n % 5)) for n in range(10_000)], object)
    is_whole, is_tag = plain_readings(pa.array(texts))
    assert min(is_whole.sum(), is_tag.sum()) > 200
    assert all(readings(text) == {ANY: float(text)} for text in texts[is_whole])
    assert all(readings(text) == {ANY: text} for text in texts[is_tag])


@pytest.mark.parametrize("spell", [str, "{:05}".format, "{}0000000".format])
@pytest.mark.parametrize("odd", [[], ["7", "007"], ["0", "00"], ["9" * 19], [None], ["-1"]])
def test_numbered_ids_are_coded_as_any_text_is(spell, odd):
    numbers = np.random.default_rng(0).integers(1500, size=2000).tolist()
    texts = pa.array([*map(spell, numbers), *odd])
    assert dictionary_encoded(texts).equals(texts.dictionary_encode())

"""One table, saved in many ways, reads as one table."""

import csv

import numpy as np
import pandas as pd
import pytest

from genbound.core.errors import InputError
from genbound.tables import ReadOptions, TableEncoder, delimited, read_labelled
from tests.tables.reading import read_features


def text(frame, **options):
    return frame.to_csv(index=False, **{"lineterminator": "\n", **options})


def with_line(frame, number, line):
    lines = text(frame).splitlines()
    lines.insert(number - 1, line)
    return "\n".join(lines) + "\n"


SAVED = {
    "semicolons": lambda f: text(f, sep=";"),
    "tabs": lambda f: text(f, sep="\t"),
    "bars": lambda f: text(f, sep="|"),
    "decimal comma": lambda f: text(f, sep=";", decimal=","),
    "quoted decimal comma": lambda f: text(f, decimal=","),
    "crlf": lambda f: text(f, lineterminator="\r\n"),
    "cr": lambda f: text(f, lineterminator="\r"),
    "bom": lambda f: "\ufeff" + text(f),
    "no final line end": lambda f: text(f).rstrip(),
    "all quoted": lambda f: text(f, quoting=csv.QUOTE_ALL),
    "space after separator": lambda f: text(f, sep=";").replace(";", "; "),
    "space before quotes": lambda f: text(f, quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "space before one quote": lambda f: text(f).replace(',"Oslo', ', "Oslo'),
    "sep line": lambda f: "sep=:\n" + text(f, sep=":"),
    "title": lambda f: "Outcome\n\n" + text(f),
    "export notes": lambda f: "Target:,outcome\nRows:,24\n" + text(f),
    "group names": lambda f: "Person,,,,,Outcome\n" + text(f),
    "code fence": lambda f: f"```csv\n{text(f)}```\n",
    "footer": lambda f: text(f) + "\n(24 rows)\n",
    "blank rows": lambda f: with_line(f, 4, "") + ",,,,,\n\n",
    "line of spaces": lambda f: with_line(f, 4, "  "),
    "empty last column": lambda f: text(f).replace("\n", ",\n"),
    "separator after rows only": lambda f: text(f).replace("\n", ",\n").replace(",\n", "\n", 1),
    "separator after header only": lambda f: text(f).replace("\n", ",\n", 1),
    "reversed columns": lambda f: text(f.iloc[:, ::-1]),
    "shouted names": lambda f: text(f.rename(columns=lambda name: name.upper() + " ")),
    "missing markers": lambda f: text(f, na_rep="NA"),
    "day first": lambda f: text(f, date_format="%d/%m/%Y"),
    "month first": lambda f: text(f, date_format="%m/%d/%y"),
    "month names": lambda f: text(f, date_format="%b %d, %Y"),
    "units": lambda f: with_line(f, 2, "years,EUR,,,,"),
    "dashes": lambda f: with_line(f, 2, "-,-,,,,"),
    "repeated header": lambda f: with_line(f, 9, ",".join(f.columns)),
    "totals": lambda f: text(f) + "Total,12.5,,,,\n",
}


@pytest.mark.parametrize("way", SAVED)
def test_a_file_reads_as_its_clean_form(frame, save, way):
    clean = read_labelled(save(text(frame), "clean.csv"), "outcome")
    path = save(SAVED[way](frame))
    table = read_labelled(path, "outcome")
    assert table.digest == clean.digest
    assert table.labels.tolist() == frame["outcome"].tolist()
    features = read_features(path, list(clean.features)).dropna(how="all")
    pd.testing.assert_frame_equal(features, clean.features)


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx", "XLSX"])
def test_each_format_gives_the_frames_own_encoding(frame, save, tmp_path, suffix):
    path = tmp_path / f"saved.{suffix}"
    with path.open("wb") as file:
        getattr(frame, "to_" + suffix.lower().replace("xlsx", "excel"))(file, index=False)
    table = read_labelled(path, "outcome")
    features = frame.drop(columns="outcome")
    encoder = TableEncoder.fit(features)
    assert TableEncoder.fit(table.features).to_state() == encoder.to_state()
    np.testing.assert_array_equal(encoder.transform(table.features), encoder.transform(features))
    assert table.digest == read_labelled(save(text(frame)), "outcome").digest
    assert table.warnings == ()


def test_the_digest_is_fixed_and_follows_cells_labels_names_and_row_order(columns):
    def digest(**cells):
        return read_labelled(columns(**cells), "y").digest

    base = {"x": ["1.5", "", "-0"], "c": ["u", "2024-01-31", "7"]}
    assert digest(**base) == "b6f041bdc5b3437f75d0eb5757b531bb4a6a1e5c3deda14f8c8e668b75c10bef"
    changes = [{"x": ["1.5", "0", "0"]}, {"x": ["", "1.5", "0"]}, {"c": ["v", "2024-01-31", "7"]}]
    others = [digest(**base | change) for change in [*changes, {"y": ["b", "a"]}]]
    assert len({digest(**base), *others, digest(z=base["x"], c=base["c"])}) == 6


def test_rows_that_are_no_data_are_reported_by_line(save):
    rows = [f"{i},{i * i},{i % 2}" for i in range(1, 13)]
    lines = ["Report", "a,b,y", "[m],[s],", *rows[:6], "", "a,b,y", "5,5,", *rows[6:], "83,655,6"]
    table = read_labelled(save("\n".join(lines) + "\n"), "y")
    assert table.lines.tolist() == [4, 5, 6, 7, 8, 9, 13, 14, 15, 16, 17, 18]
    assert table.rows_read == 16
    assert set(table.warnings) == {
        "left out line 3: units, not data",
        "left out line 11: repeated header, not data",
        "left out line 19: totals, not data",
        "left out 1 row without a label: line 12",
    }


def test_a_total_in_the_target_column_is_no_class(save):
    rows = [["y", "x"], *(["ab"[i % 2], i] for i in range(12)), ["Total", 66], ["Mean", 5.5]]
    assert set(read_labelled(save(rows), "y").labels) == {"a", "b"}


@pytest.mark.parametrize("cells", [["total", *"pq" * 6], [*"pq" * 6, "total"], [*"12" * 6, "mean"]])
def test_a_labelled_row_that_only_resembles_a_total_stays(columns, cells):
    assert len(read_labelled(columns(c=cells, x=[3, 1, 4]), "y").labels) == 13


def test_line_numbers_count_breaks_inside_cells(columns):
    table = read_labelled(columns(note=["one\ntwo", "x", "y", "z"], y=["a", "b", "b"]), "y")
    assert table.lines[:6].tolist() == [2, 4, 5, 6, 7, 9]


def test_stray_quotes_that_join_rows_are_refused(save):
    path = save("c,x,y\n" + "u,1,a\nv,2,b\n" * 6 + '"w,3,a\nz",4,b\n')
    with pytest.raises(InputError, match="quote on line 14 swallows"):
        read_labelled(path, "y")
    prose = save("c,x,y\n" + "u,1,a\nv,2,b\n" * 6 + '"Well, yes, and\nno",4,b\n')
    assert len(read_labelled(prose, "y").labels) == 13


def test_tsv_without_quoting_keeps_its_quotes(save):
    table = read_labelled(save("c\ty\n" + '"open\ta\nplain\tb\n' * 6, "t.tsv"), "y")
    assert table.features["c"].tolist() == ['"open', "plain"] * 6


def test_the_one_sheet_with_the_target_is_read(frame, tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        notes = pd.DataFrame({"column": list(frame), "meaning": "see the codebook"})
        notes.to_excel(book, sheet_name="Notes", index=False)
        frame.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
    table = read_labelled(path, "outcome")
    assert table.lines.tolist() == list(range(4, 28))
    assert list(table.features) == list(frame)[:-1]
    assert "'Data'" in table.warnings[0]
    with pd.ExcelWriter(path, mode="a") as book:
        frame[:12].to_excel(book, sheet_name="Half", index=False)
    with pytest.raises(InputError, match="'Data', 'Half' all have these columns"):
        read_labelled(path, "outcome")
    assert len(read_labelled(path, "outcome", options=ReadOptions(sheet="half")).labels) == 12


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8"])
def test_a_named_encoding_is_used(frame, save, encoding):
    path = save(text(frame).encode(encoding))
    table = read_labelled(path, "outcome", options=ReadOptions(encoding=encoding))
    assert "Zürich" in set(table.features["city"])


@pytest.mark.parametrize("sep", [" ", "~", "§"])
def test_a_named_separator_is_used(frame, save, sep):
    frame = frame.dropna()
    table = read_labelled(save(text(frame, sep=sep)), "outcome", options=ReadOptions(sep=sep))
    assert table.features["age"].tolist() == frame["age"].tolist()


def test_a_column_may_change_between_blocks(columns, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 200)
    cells = [*map(str, range(100)), "2.5", "?", "word", *map(str, range(100))]
    table = read_labelled(columns(x=cells), "y")
    assert table.features["x"].tolist() == [*range(100), 2.5, None, "word", *range(100)]
    assert table.lines.tolist() == list(range(2, 205))


def test_features_come_by_name_with_one_row_for_each_data_row(save):
    path = save('id,B ,junk,junk,a\n1,x,"1,234",01/02/2024,5\n\n2,,,,\n3,y,,,7\n')
    features = read_features(path, ["a", "b"])
    assert list(features) == ["a", "b"]
    np.testing.assert_array_equal(features["a"], [5, np.nan, 7])
    assert features["b"].tolist() == ["x", None, "y"]
    assert features.attrs["warnings"] == (
        "every feature is missing on line 4; delete what is no data",
    )


def test_numbers_may_name_columns_and_a_class_may_share_the_targets_name(save):
    assert read_features(save("0,1\n0,1\n1,0\n"), ["1", "0"])["1"].tolist() == [1, 0]
    table = read_labelled(save("x,spam\n" + "1,spam\n2,ham\n" * 6), "spam")
    assert table.labels.tolist() == ["spam", "ham"] * 6


def test_names_that_differ_only_in_case_stay_apart(columns):
    path = columns(Skew=[1], skew=[2])
    assert read_features(path, ["skew", "Skew"]).iloc[0].tolist() == [2, 1]
    assert list(read_labelled(path, "Y", drop=["skew"]).features) == ["Skew"]

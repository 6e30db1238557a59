"""Bad input gets one line that names the cause and the remedy."""

import openpyxl
import pandas as pd
import pytest

from genbound.core.errors import InputError
from genbound.tables import ReadOptions, limits, read_labelled
from tests.tables.reading import read_features

GOOD = "x,z,label\n" + "1,2,yes\n3,4,no\n" * 6


def refusal(path, target="label", **arguments):
    with pytest.raises(InputError) as caught:
        read_labelled(path, target, **arguments)
    message = str(caught.value)
    assert "\n" not in message
    assert len(message) < 400
    return message


def labelled(labels):
    return "x,label\n" + "".join(f"1,{label}\n" for label in labels)


BAD = {
    "is empty": "",
    "the file is empty": "\n \n",
    "0 rows with a label": "x,label\n",
    "at least 10": labelled("ababababa"),
    "one class only": labelled(["a", "A "] * 6),
    "limit is 1,000": labelled([f"c{i}" for i in range(1001)] * 2),
    "30 different numbers": labelled([i / 7 for i in range(30)] * 9),
    "12 different numbers": labelled(range(100, 700, 50)),
    "names rows": labelled("abcdefghijkl"),
    "no feature columns": "label\n" + "a\nb\n" * 6,
    "named 'x'": GOOD.replace("z", "x"),
    "fits several columns": GOOD.replace("z", "label"),
    "line 14 has 2; the file looks truncated": GOOD + "1,2",
    "line 14 ends in 'ye'": GOOD + "1,2,ye",
    "line 14 has 1; complete": GOOD + "1\n1,2,yes\n",
    "line 14 has 4; quote": GOOD + "1,5,2,yes\n",
    "quote on line 14": GOOD + '1,2,"yes\n3,4,no\n',
    "--encoding": GOOD.replace("yes", "sí").encode("cp1252"),
    "not UTF-8": (GOOD + "1,2,yes\n" * 5000 + "1,2,sí\n").encode("cp1252"),
    "--sep": GOOD.replace(",", " ~~~~ "),
    "add a row of column names": GOOD.partition("\n")[2],
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_file(save, cause):
    assert cause in refusal(save(BAD[cause]))


def test_a_misspelt_column(save):
    path = save("Export of today\n\n" + GOOD.replace(",", ";"))
    assert refusal(path, "lable") == "the table has no column 'lable'; did you mean 'label'?"
    assert "no column 'zz'; add it, or check the name against 'x', 'z'" in refusal(
        path, drop=["zz"]
    )
    assert "is the target" in refusal(path, drop=["label"])
    assert "no feature columns" in refusal(path, drop=["x", "z"])
    with pytest.raises(InputError, match="no column 'w'"):
        read_features(path, ["x", "w"])


@pytest.mark.parametrize("content", [GOOD, "c,d,label\n" + "p,q,yes\nr,s,no\nt,u,yes\n" * 4])
def test_a_class_given_for_the_target_does_not_make_a_row_the_header(save, content):
    assert "no column 'yes'" in refusal(save(content), "yes")


def test_a_bad_path(tmp_path, save):
    assert "holds no table" in refusal(tmp_path)
    assert "there is no file" in refusal(tmp_path / "absent.csv")
    assert "truncated" in refusal(save(b"\x1f\x8b", "table.csv.gz"))


@pytest.mark.parametrize(("suffix", "writer"), [("parquet", "to_parquet"), ("xlsx", "to_excel")])
def test_a_truncated_binary_file(frame, tmp_path, suffix, writer):
    path = tmp_path / f"table.{suffix}"
    getattr(frame, writer)(path)
    path.write_bytes(path.read_bytes()[:-200])
    assert "truncated" in refusal(path, "outcome")


def test_an_unknown_sheet(frame, tmp_path):
    frame.to_excel(tmp_path / "t.xlsx")
    assert "'Sheet1'" in refusal(tmp_path / "t.xlsx", "outcome", options=ReadOptions(sheet="S"))


def test_a_nested_column_must_be_dropped(tmp_path):
    path = tmp_path / "t.parquet"
    pd.DataFrame({"x": 1, "tags": [[1]] * 12, "label": [0, 1] * 6}).to_parquet(path)
    assert "--drop tags" in refusal(path)
    assert read_labelled(path, "label", drop=["tags"]).labels[:2].tolist() == ["0", "1"]


@pytest.mark.parametrize(
    "limit", ["MAX_ROWS", "MAX_COLUMNS", "MAX_CELLS", "MAX_FILE_BYTES", "MAX_LINE_CHARACTERS"]
)
def test_a_table_past_a_limit(save, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 2)
    message = refusal(save(GOOD))
    assert "use a part" in message or "over 2 characters" in message


@pytest.mark.parametrize(
    ("name", "value"), [("sep", ";;"), ("encoding", "x"), ("decimal", "'"), ("date_order", "ymd")]
)
def test_a_bad_option_names_its_flag(name, value):
    with pytest.raises(InputError, match="--" + name.replace("_", "-")):
        ReadOptions(**{name: value})


def test_a_sheet_with_a_cell_in_its_far_corner(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD100000"] = "label", 1
    book.save(tmp_path / "t.xlsx")
    assert "XFD100000" in refusal(tmp_path / "t.xlsx")


def test_parquet_with_damaged_text(frame, tmp_path):
    path = tmp_path / "t.parquet"
    frame.to_parquet(path, compression=None)
    path.write_bytes(path.read_bytes().replace(b"Severe", b"Sev\xffre"))
    assert "damaged" in refusal(path, "outcome")

"""Compressed text, JSON, Feather, partitions and workbooks give the clean file's table."""

import bz2
import csv
import gzip
import io
import json
import lzma
import uuid
import zipfile
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from genbound import InputError
from genbound.tables import ReadOptions, formats, limits, read_labelled
from genbound.tables.options import Version1Options
from genbound.tables.stream import Table


def text(frame):
    return frame.to_csv(index=False).encode()


def zipped(*members):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in members:
            archive.writestr(name, member)
    return content.getvalue()


def arrow(frame, new):
    table, sink = pa.Table.from_pandas(frame), io.BytesIO()
    with new(sink, table.schema) as writer:
        writer.write_table(table, max_chunksize=7)
    return sink.getvalue()


def records(frame, **options):
    return frame.to_json(**{"orient": "records", "date_format": "iso"} | options).encode()


def as_r_writes(frame, sep):
    rows = frame.astype({"joined": "string"}).rename(index=lambda row: str(row + 1))
    written = rows.to_csv(sep=sep, quoting=csv.QUOTE_NONNUMERIC, na_rep="NA")
    return written.removeprefix(f'""{sep}').encode()


SAVED = {
    "t.csv.gz": lambda f: gzip.compress(text(f)),
    "two-members.csv.gz": lambda f: gzip.compress(text(f)[:99]) + gzip.compress(text(f)[99:]),
    "t.csv.bz2": lambda f: bz2.compress(text(f)),
    "t.tsv.xz": lambda f: lzma.compress(f.to_csv(index=False, sep="\t").encode()),
    "t.csv.zst": lambda f: pa.compress(text(f), "zstd", asbytes=True),
    "t.zip": lambda f: zipped(("d/t.csv", text(f)), ("__MACOSX/d/._t.csv", b"\0")),
    "t.jsonl": lambda f: records(f, lines=True),
    "T.JSONL.GZ": lambda f: gzip.compress(records(f, lines=True, force_ascii=False)),
    "t.json": lambda f: b"\xef\xbb\xbf" + records(f, indent=2),
    "schema.json": lambda f: records(f, orient="table", index=False),
    "unnamed json": lambda f: records(f, lines=True).replace(b"\n", b"\r\n\r\n"),
    "t.feather": lambda f: arrow(f, pa.ipc.new_file),
    "t.arrow": lambda f: arrow(f, pa.ipc.new_stream),
    "t.parquet.gzip": lambda f: f.to_parquet(compression="gzip"),
    "numbered.parquet": lambda f: f.rename_axis("id").to_parquet(),
}


def column(path, name, **options):
    table = Table(path, {"it": name}, {}, ReadOptions(**options))
    return table.whole().columns["it"].strings().tolist()


@pytest.mark.parametrize("name", SAVED)
def test_a_file_reads_as_its_clean_form(frame, save, monkeypatch, name):
    clean = read_labelled(save(text(frame), "clean.csv"), "outcome")
    table = read_labelled(path := save(SAVED[name](frame), name), "outcome")
    assert (table.digest, table.warnings) == (clean.digest, ())
    monkeypatch.setattr(formats, "WHOLE_TEXT_BYTES", 0)
    assert column(path, "outcome") == frame["outcome"].tolist()


@pytest.mark.parametrize("name", [name for name in SAVED if "unnamed" not in name])
def test_a_file_that_was_cut_off_is_refused(frame, save, name):
    with pytest.raises(InputError, match="truncated"):
        read_labelled(save(SAVED[name](frame)[:-30], name), "outcome")


@pytest.mark.parametrize("sep", [" ", "\t"])
def test_r_gives_its_row_names_no_heading(frame, save, sep):
    clean = read_labelled(save(text(frame), "clean.csv"), "outcome")
    table = read_labelled(save(as_r_writes(frame, sep), "t.txt"), "outcome")
    assert table.digest == clean.digest


def test_an_unheaded_last_column_is_not_taken_for_row_names(save):
    path = save("id,y\n" + "".join(f"{row},{row % 2},0.5\n" for row in range(12)))
    with pytest.raises(InputError, match="line 2 has 3"):
        read_labelled(path, "y")


def test_an_archive_of_several_tables_is_refused(frame, save):
    path = save(zipped(("train.csv", text(frame)), ("test.csv", text(frame))), "t.zip")
    with pytest.raises(InputError, match=r"holds 'train.csv', 'test.csv'"):
        read_labelled(path, "outcome")


LOG = [
    {"doc": {"id": 2**70, "gold": "A"}, "out": {"choices": [{"text": "A"}]}, "ok": True},
    {"doc": {"id": 2**70 + 1, "gold": 2}, "out": None, "ok": 1},
    {"ok": float("nan"), "doc": {"gold": "2024-01-01", "id": 3}, "late": "\ud83d"},
]


@pytest.mark.parametrize(
    "content",
    [
        "\n".join(map(json.dumps, LOG)),
        "\n".join(json.dumps(record, indent=1) for record in LOG),
        json.dumps({"version": 2, "ok": 0.5, "steps": [{"solver": "generate"}], "samples": LOG}),
    ],
)
def test_a_log_has_dotted_names_and_fields_whose_type_varies(save, content):
    path = save(content, "log.json")
    assert column(path, "doc.gold") == ["A", "2", "2024-01-01"]
    assert column(path, "Doc.ID") == [str(2**70), str(2**70 + 1), "3"]
    assert column(path, "out.choices.0.text") == ["A", "", ""]
    assert column(path, "ok") == ["true", "1", ""]
    assert column(path, "late") == ["", "", "\\ud83d"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"y": 1}\n\n"timed out"\n', "line 3 holds no JSON object"),
        ('{"y": 1}\nERROR\n{"y": 1}\n', "line 2"),
        ('{"train": [{"y": 1}], "test": [{"y": 0}]}', "under 'train', 'test'"),
        ('{"y": {"0": 1, "1": 0}}', "orient='records'"),
        ('{"results": [{"y": 1}], "failed": [{"id": 2}]}', "under 'results', 'failed'"),
        ("[]", "no records"),
    ],
)
def test_json_that_is_no_table(save, content, cause):
    with pytest.raises(InputError, match=cause):
        column(save(content, "t.json"), "y")


def test_json_follows_the_rules_for_encodings_and_sizes(save, monkeypatch):
    path = save('{"y": "sí"}\n{"y": "no"}'.encode("cp1252"), "t.jsonl")
    with pytest.raises(InputError, match="--encoding"):
        column(path, "y")
    assert column(path, "y", encoding="cp1252") == ["sí", "no"]
    monkeypatch.setattr(limits, "MAX_JSON_CHARACTERS", 9)
    with pytest.raises(InputError, match="over 9 characters"):
        column(path, "y", encoding="cp1252")


def test_a_record_is_dropped_by_its_own_name(tmp_path):
    rows = pd.DataFrame({"x": 1, "meta": [{"a": 1, "b": [2]}] * 12, "y": [0, 1] * 6})
    rows.to_parquet(path := tmp_path / "t.parquet")
    assert list(read_labelled(path, "y", drop=["meta"]).features) == ["x"]
    assert list(read_labelled(path, "y", drop=["meta.b"]).features) == ["x", "meta.a"]
    assert column(path, "meta.a") == ["1"] * 12


def scalars():
    numbers = np.arange(12)
    whole, texts = numbers.tolist(), [f"v{number}" for number in numbers]
    ids = [number.to_bytes(8, "big") for number in whole]
    yield from (pa.array(numbers.astype(kind)) for kind in ("i1", "u8", "f2", "f4"))
    yield from (pa.array(texts, kind) for kind in (pa.large_string(), pa.string_view()))
    yield from (pa.array(ids, kind) for kind in (pa.binary(), pa.binary(8), pa.binary_view()))
    yield pa.array([bytes([200 + number]) for number in whole], pa.large_binary())
    yield pa.array([f"a\0{number}" for number in whole])
    yield pa.array(ids, pa.binary(8)).dictionary_encode()
    yield pa.array([Decimal(number) / 4 for number in whole], pa.decimal256(40, 2))
    yield pa.array([date(2024, 1, 1 + number) for number in whole], pa.date64())
    yield pa.array([time(1, number) for number in whole], pa.time32("s"))
    yield pa.array(whole, pa.time64("ns"))
    yield pa.array([datetime(2024, 1, 1, n) for n in whole], pa.timestamp("ns", "Asia/Tokyo"))
    yield pa.array([timedelta(hours=number) for number in whole])
    yield pa.array([(number, 1, 0) for number in whole], pa.month_day_nano_interval())
    yield pa.compute.run_end_encode(pa.array(texts))
    yield pa.array(pd.period_range("2024-01", periods=12, freq="M").array)
    yield pa.array(pd.interval_range(0, 12).array)
    if hasattr(pa, "uuid"):
        yield pa.array([uuid.UUID(int=number).bytes for number in whole], pa.uuid())


@pytest.mark.parametrize("values", scalars(), ids=lambda values: str(values.type))
@pytest.mark.parametrize("suffix", ["parquet", "feather"])
def test_every_scalar_type_keeps_its_values_apart(tmp_path, values, suffix):
    table, path = pa.table({"x": values, "y": [0, 1] * 6}), tmp_path / f"t.{suffix}"
    if suffix == "feather":
        with pa.ipc.new_file(path, table.schema) as writer:
            writer.write_table(table)
    else:
        try:
            pq.write_table(table, path)
        except pa.ArrowNotImplementedError:
            pytest.skip("Parquet has no such type")
    assert read_labelled(path, "y").features["x"].nunique() == 12
    assert len(set(column(path, "x")) - {""}) == 12


def test_a_period_and_a_counting_index_are_spelt_as_pandas_shows_them(tmp_path):
    months = pd.period_range("2024-11", periods=3, freq="M")
    rows = pd.DataFrame({"month": months}, pd.RangeIndex(10, 16, 2, name="id"))
    rows.to_parquet(path := tmp_path / "t.parquet")
    assert column(path, "month") == ["2024-11", "2024-12", "2025-01"]
    assert column(path, "id") == ["10", "12", "14"]
    pq.write_table(pq.read_table(path).slice(1), path)
    with pytest.raises(InputError, match="no column 'id'"):
        column(path, "id")


def test_bytes_and_periods_are_read_for_a_released_model_as_it_knows_them(tmp_path):
    months = pa.array(pd.period_range("1970-02", periods=12, freq="M").array)
    cells = {"code": pa.array([b"AB", b"C\0"] * 6, pa.binary(2)), "month": months, "y": [0, 1] * 6}
    pq.write_table(pa.table(cells), path := tmp_path / "t.parquet")
    old, new = (read_labelled(path, "y", options=o()) for o in (Version1Options, ReadOptions))
    assert old.features[:2].values.tolist() == [["AB", 1], ["C", 2]]
    assert new.features[:2].values.tolist() == [["AB", "1970-02"], ["0x4300", "1970-03"]]


def test_shards_are_read_in_the_order_of_their_numbers(save, tmp_path):
    for part in range(12):
        save(f"y\n{part}\n", f"part.{part}.csv")
    save("", "part.12.csv"), save("", "_SUCCESS")
    assert column(tmp_path, "y") == list(map(str, range(12)))


def test_two_sheets_of_one_column_stop_the_run(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "t.xlsx", engine="openpyxl") as book:
        for name in ("train", "test"):
            pd.DataFrame({"loss": [0.1, 0.2]}).to_excel(book, sheet_name=name)
    with pytest.raises(InputError, match="'train', 'test' all have"):
        column(path, "loss")


def test_partitions_are_columns(frame, tmp_path):
    pq.write_to_dataset(pa.Table.from_pandas(frame), tmp_path, partition_cols=["outcome", "city"])
    table = read_labelled(tmp_path, "outcome")
    found = table.features.assign(outcome=table.labels).fillna({"city": ""})
    key = ["age", "city", "outcome"]
    assert sorted(found[key].values.tolist()) == sorted(frame[key].fillna("").values.tolist())
    assert sorted(column(tmp_path, "city")) == sorted(frame["city"].fillna(""))


@pytest.mark.parametrize("named", [".", "lake", "lake/day=1"])
def test_a_delta_table_is_refused(frame, tmp_path, named):
    (tmp_path / "lake" / "_delta_log").mkdir(parents=True)
    (tmp_path / "lake" / "day=1").mkdir()
    frame.to_parquet(tmp_path / "lake" / "day=1" / "removed.parquet")
    with pytest.raises(InputError, match="Delta Lake table"):
        read_labelled(tmp_path / named, "outcome")


def test_a_hidden_sheet_is_read_only_by_name(frame, tmp_path):
    with pd.ExcelWriter(path := tmp_path / "t.xlsx", engine="openpyxl") as book:
        frame[:12].assign(old=1).to_excel(book, sheet_name="Old", index=False)
        frame.to_excel(book, sheet_name="New", index=False)
        book.book["Old"].sheet_state, book.book.active = "hidden", 1
    assert len(column(path, "outcome")) == 24
    assert len(column(path, "outcome", sheet="Old")) == 12
    with pytest.raises(InputError, match="only --sheet reads 'Old', hidden"):
        column(path, "old")
    assert len(read_labelled(path, "outcome", options=Version1Options()).labels) == 12


def test_a_merged_cell_holds_for_each_of_its_rows(frame, tmp_path):
    frame = frame.sort_values(["outcome", "member"])
    indexed = frame.set_index(["outcome", "member"])
    indexed.to_excel(path := tmp_path / "t.xlsx", engine="openpyxl", startrow=2, startcol=1)
    assert column(path, "outcome") == frame["outcome"].tolist()
    assert read_labelled(path, "outcome").features["member"].tolist() == frame["member"].tolist()


def test_a_remark_across_columns_is_no_right_answer(tmp_path):
    book = openpyxl.Workbook()
    for row in (["y", "p"], ["a", "b"], ["checked"]):
        book.active.append(row)
    book.active.merge_cells("A3:B3")
    book.save(path := tmp_path / "t.xlsx")
    assert column(path, "p") == ["b", ""]


def open_document(path, rows, attributes=""):
    cell = f'<table:table-cell office:value-type="string" {attributes}><text:p>{{}}</text:p>'
    lines = ("".join(f"{cell.format(text)}</table:table-cell>" for text in row) for row in rows)
    sheet = "".join(f"<table:table-row>{line}</table:table-row>" for line in lines)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="rows">{sheet}</table:table>')
    return path


def test_an_ods_file_is_read_unless_its_cells_are_merged(tmp_path):
    rows = ["yp", "ab", "bb"]
    assert column(open_document(tmp_path / "t.ods", rows), "y") == ["a", "b"]
    merged = open_document(tmp_path / "m.ods", rows, 'table:number-rows-spanned="2"')
    with pytest.raises(InputError, match="has merged cells"):
        column(merged, "y")


def test_a_stray_cell_meets_the_documented_limit(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["GZ1048576"] = "y", 1
    book.save(path := tmp_path / "t.xlsx")
    with pytest.raises(InputError, match="GZ1048576, over 100,000,000 cells"):
        column(path, "y")


@pytest.mark.parametrize(
    ("written", "plain"),
    [
        ("31Oct2024", "2024-10-31"),
        ("31OCT24:13:05:00", "2024-10-31 13:05"),
        ("Thu, 31 Oct 2024", "2024-10-31"),
        ("Thursday, October 31, 2024", "2024-10-31"),
        ("Thu, 31 Oct 2024 13:05:00 +0100", "2024-10-31 12:05"),
        ("CHF 1'234.50", "1234.5"),
        ("-5 kr", "-5"),
        ("R$ 5,50", "5.5"),
    ],
)
def test_more_ways_to_write_a_cell(columns, written, plain):
    clean = read_labelled(columns(x=[plain]), "y").digest
    assert read_labelled(path := columns(x=[written]), "y").digest == clean
    # A released model knows such a cell as a category.
    assert read_labelled(path, "y", options=Version1Options()).features["x"][0] == written


@pytest.mark.parametrize("text", ["TOP 10", "Sun 5", "kroner 5", "5 EURO", "Monday"])
def test_a_word_beside_a_number_stays_text(columns, text):
    assert read_labelled(columns(x=[text]), "y").features["x"][0] == text


def test_one_value_in_several_spellings_is_one_class(columns):
    path = columns(x=[1], y=["1", "True", "0", "False", "1,00"])
    assert set(read_labelled(path, "y").label_keys) == {"0", "1"}
    assert len(set(read_labelled(path, "y", options=Version1Options()).label_keys)) == 5

"""A file that is read a batch at a time gives what it would give whole."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from genbound.cli import predict
from genbound.tables import columnar, delimited, formats, intake, stream
from genbound.tables.source import Source

PREDICT = "predict", "result", "--probabilities", "--keep", "id"


@pytest.fixture
def new(genbound, loans):
    loans.to_csv("loans.csv", index=False)
    genbound("fit", "loans.csv", "--target", "grade", "--learner", "adaboost", "--out", "result")
    rows = loans.sample(frac=1, random_state=0).drop(columns="grade").fillna(50)
    return rows.assign(id=[f"{number:04}" for number in range(300)]).reset_index(drop=True)


@pytest.fixture
def both_ways(genbound, monkeypatch):
    """Runs `predict` on a table whole and in small batches, and gives the one outcome."""

    def run(text):
        Path("new.csv").write_text(text if isinstance(text, str) else text.to_csv(index=False))
        whole = genbound(*PREDICT, "new.csv")
        with monkeypatch.context() as patch:
            patch.setattr(formats, "WHOLE_TEXT_BYTES", 0)
            patch.setattr(delimited, "BLOCK_BYTES", 1500)
            patch.setattr(delimited, "BATCH_CELLS", 1)
            patch.setattr(predict, "_MOST_ROWS", 40)
            patch.delattr(Source, "loaded")
            assert genbound(*PREDICT, "new.csv") == whole
        return whole

    return run


def test_a_late_cell_settles_the_notation_of_every_batch(both_ways, new):
    new = new.assign(income=new.income.round() + 0.125, opened=pd.Timestamp("2020-02-01"))
    new.loc[250, ["income", "opened"]] = 50.5, pd.Timestamp("2020-01-13")
    local = new.to_csv(index=False, sep=";", decimal=",", date_format="%d/%m/%Y")
    assert both_ways(local) == both_ways(new)
    for old, other, words in (
        ("13/01", "12/01", "is ambiguous"),
        ("01/02/2020;0100", "01/14/2020;0100", "differ in their order"),
        ("50,5", "50,125", "is ambiguous"),
    ):
        run = both_ways(local.replace(old, other))
        assert (run.code, run.out, words in run.err) == (2, "", True)


def test_a_point_in_an_ignored_column_counts_too(both_ways, new):
    new = new.assign(income=new.income.round() + 0.125)
    new.insert(0, "other", 0.5)
    assert both_ways(new.to_csv(index=False, sep=";")).code == 0


@pytest.mark.parametrize("note", [[], ["# a comment, which takes the slower parser"]])
def test_lines_that_are_no_data_keep_their_place(both_ways, new, note):
    header, *lines = new.to_csv(index=False).splitlines()
    total = f'"{new.income.sum():.2f}",Total,,'.replace(".", ",")
    middle = [*lines[:60], *note, *lines[60:90], ",,,", "", header, *lines[90:]]
    run = both_ways("\n".join([header, "(EUR),,,", *middle, total, ",,,", header]) + "\n")
    ids = [line.split(",")[0] for line in run.out.splitlines()[1:]]
    assert ids == ["", *new.id[:90], "", "", *new.id[90:], "", "", ""]
    assert "left 4 empty" in run.err


def test_totals_are_judged_by_the_whole_column(both_ways, new):
    new = new.assign(count=np.arange(300))
    for count, is_total in ((new["count"].sum(), True), (7, False)):
        run = both_ways(f"{new.to_csv(index=False)}{new.income.sum()},,,,{count}\n")
        assert ("totals, not data" in run.err) == is_total
    for region, is_total in (("north", True), ("Total", False)):
        new.loc[150, "region"] = region
        run = both_ways(f"{new.to_csv(index=False)},Total,,,\n")
        assert ("totals, not data" in run.err) == is_total


def test_a_column_is_unreadable_or_respelt_only_as_a_whole(both_ways, new, monkeypatch):
    monkeypatch.setattr(intake, "SAMPLED_CELLS", 40)
    run = both_ways(new.assign(region=new.region.where(new.index >= 100, "west")))
    assert run.err.splitlines() == [
        "Warning: column 'region' has 100 cells with no known category, such as 'west', "
        "treated as missing"
    ]
    assert both_ways(new.assign(opened=new.opened.dt.strftime("%Y%m%d"))) == both_ways(new)
    for change, words in (
        ({"region": np.where(new.index < 200, "", "west")}, "has values such as 'west'"),
        ({"income": np.where(new.index < 200, "#REF!", "")}, "holds only errors"),
    ):
        run = both_ways(new.assign(**change))
        assert (run.code, run.out, words in run.err) == (2, "", True)
    assert both_ways(new.assign(income=new.income.where(new.index > 200))).err == ""
    assert both_ways(new.assign(income=None)).err.count("is empty throughout") == 1


def test_parquet_and_folders_stream_into_each_format(genbound, new, monkeypatch):
    new = pd.concat([new] * 60, ignore_index=True).assign(id=np.arange(18_000))
    new.to_feather("new.feather")
    Path("parts").mkdir()
    new[:17_000].to_parquet("parts/1.parquet", index=False)
    new[17_000:].to_parquet("parts/2.parquet", index=False)
    for suffix in ("csv", "jsonl", "parquet"):
        genbound(*PREDICT, "new.feather", "--out", f"whole.{suffix}")
    monkeypatch.setattr(columnar, "_CELLS_AT_ONCE", 1)
    monkeypatch.delattr(Source, "loaded")
    for suffix in ("csv", "jsonl", "parquet"):
        assert "18,000" in genbound(*PREDICT, "parts", "--out", f"p.{suffix}").out
    for suffix in ("csv", "jsonl"):
        assert Path(f"p.{suffix}").read_bytes() == Path(f"whole.{suffix}").read_bytes()
    assert pd.read_parquet("p.parquet").equals(pd.read_parquet("whole.parquet"))


@pytest.mark.parametrize("out", ["p.csv", "p.parquet"])
def test_a_failure_half_way_leaves_the_earlier_file(genbound, new, monkeypatch, out):
    new.to_csv("new.csv", index=False)
    genbound(*PREDICT, "new.csv", "--out", out)
    earlier, before, rows = Path(out).read_bytes(), set(Path().iterdir()), stream.Table.rows

    def failing(table, names, kept=None):
        yield from rows(table, names, kept)
        if kept:
            raise OSError(28, "No space left on device")

    monkeypatch.setattr(stream.Table, "rows", failing)
    run = genbound("predict", "result", "new.csv", "--keep", "id", "--out", out)
    assert (run.code, f"cannot write {out}" in run.err) == (2, True)
    assert (Path(out).read_bytes(), set(Path().iterdir())) == (earlier, before)

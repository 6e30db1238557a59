"""Intervals, sets, probabilities and kept columns, in each format."""

import json
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import genbound as library

FORMATS = "p.csv", "p.tsv", "p.parquet", "p.jsonl"
PREDICT = "predict", "result", "loans.csv"


def read(name):
    if name.endswith(".parquet"):
        return pd.DataFrame(pq.read_table(name).to_pydict())
    if name.endswith(".jsonl"):
        return pd.DataFrame(map(json.loads, Path(name).read_text().splitlines()))
    sep = "\t" if name.endswith(".tsv") else ","
    return pd.read_csv(name, sep=sep, dtype=str, keep_default_na=False)


def fit(genbound, *flags):
    run = genbound("fit", "loans.csv", "--effort", "low", "--out", "result", *flags)
    assert run.code == 0, run.err
    return library.load("result")


def test_intervals_are_the_certified_ones_to_the_last_digit(genbound):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"x": rng.uniform(1, 9, 400).round(3)})
    rows.assign(y=1e-7 * rows.x * rng.lognormal(0, 0.3, 400)).to_csv("loans.csv", index=False)
    model = fit(genbound, "--target", "y")
    expected = np.column_stack([model.predict(rows), model.predict_interval(rows)])
    for name in FORMATS * 2:
        assert genbound(*PREDICT, "--out", name).code == 0
        assert list(read(name)) == ["prediction", "lower", "upper"]
        assert np.array_equal(read(name).map(float), expected)
    run = genbound(*PREDICT, "--probabilities")
    assert (run.code, run.out, "a regressor that gives no" in run.err) == (2, "", True)
    assert "predict writes itself" in genbound(*PREDICT, "--keep", "Lower").err
    fit(genbound, "--target", "y", "--tolerance", 1e-7, "--overwrite")
    assert genbound(*PREDICT).out.startswith("prediction\n")


def test_sets_and_probabilities_are_the_models(genbound, loans):
    loans.assign(grade=loans.grade.where(loans.index % 4 > 0, "007")).to_csv(
        "loans.csv", index=False
    )
    model = fit(genbound, "--target", "grade", "--coverage", 0.9)
    rows = loans.drop(columns="grade")
    sets = [model.classes_[members].tolist() for members in model.predict_set(rows)]
    assert len(set(map(len, sets))) > 1
    names = ["probability_007", "probability_a, b", "probability_None"]
    for name in FORMATS * 2:
        assert genbound(*PREDICT, "--probabilities", "--out", name).code == 0
        found = read(name)
        assert list(found) == ["prediction", "set", *names]
        assert list(found.set.map(json.loads) if name.endswith("sv") else found.set) == sets
        assert np.array_equal(found[names].map(float), model.predict_proba(rows))
    genbound(*PREDICT, "--probabilities", "--keep", "grade", "--out", "p.csv")
    flags = "--target", "grade", "--probabilities", "probability_", "--coverage", 0.9
    assert genbound("certify", "p.csv", *flags, "--independent").code == 0


def test_a_learner_without_probabilities_says_so(genbound, loans):
    loans.to_csv("loans.csv", index=False)
    fit(genbound, "--target", "grade", "--learner", "linear", "--no-holdout")
    run = genbound(*PREDICT, "--probabilities")
    assert (run.code, "gives no probabilities" in run.err) == (2, True)


def test_kept_text_stays_as_written_and_beside_its_row(genbound, fitted):
    header, row = "Id,income,region,opened,note", "north,2020-01-04"
    lines = [header, f"007,70.50,{row},=1+1", ",,,,", header, f'1e3,40,{row},"NA, é"']
    Path("new.csv").write_text("\n".join(lines))
    keep = "--keep", "note", "--keep", "id", "--keep", "income"
    for name in FORMATS * 2:
        assert genbound("predict", "result", "new.csv", *keep, "--out", name).code == 0
        found = read(name).fillna("")
        assert found.to_dict("list") | {"prediction": None} == {
            "note": ["'" * name.endswith("sv") + "=1+1", "", "", "NA, é"],
            "Id": ["007", "", "", "1e3"],
            "income": ["70.50", "", "", "40"],
            "prediction": None,
        }
        assert list(found) == ["note", "Id", "income", "prediction"]
        assert (found.prediction != "").tolist() == [True, True, False, True]


def test_kept_parquet_types_stay(genbound, fitted, loans):
    kept = pa.table(
        {
            "id": pa.array([2**63 + 1, None], pa.uint64()),
            "price": [Decimal("1.10"), None],
            "day": [date(2024, 1, 2), None],
            "at": pa.array([datetime(2024, 1, 2), None], pa.timestamp("ms", "UTC")),
            "hour": [time(3), None],
            "kind": pa.array(["=a", None]).dictionary_encode(),
            "tags": [["a"], None],
            "raw": [b"\xff\x00", None],
            "size": [np.inf, None],
        }
    )
    features = {name: pa.array(column) for name, column in loans[:2].items()}
    pq.write_table(pa.table(features | {n: kept[n] for n in kept.column_names}), "new.parquet")
    keep = [f"--keep={name}" for name in kept.column_names]
    for name in FORMATS:
        assert genbound("predict", "result", "new.parquet", *keep, "--out", name).code == 0
    stored = pq.read_table("new.parquet", columns=kept.column_names)
    assert pq.read_table("p.parquet").drop_columns("prediction").equals(stored)
    texts = ["1.10", "2024-01-02", "2024-01-02 00:00:00.000Z", "03:00:00.000000"]
    first, second = (list(json.loads(x).values()) for x in Path("p.jsonl").read_text().splitlines())
    assert first[:-1] == [2**63 + 1, *texts, "=a", ["a"], "0xff00", "inf"]
    assert second[:-1] == [None] * 9
    first, second = read("p.csv").to_numpy().tolist()
    assert first[:-1] == [str(2**63 + 1), *texts, "'=a", '["a"]', "0xff00", "inf"]
    assert second[:-1] == [""] * 9


def test_the_files_of_a_folder_share_a_kept_columns_type(genbound, fitted, loans):
    for year, ids in (("01", [1, 2]), ("02", [0.5, 3])):
        Path(f"new/year={year}").mkdir(parents=True)
        loans[:2].assign(id=ids).to_parquet(f"new/year={year}/part.parquet", index=False)
    predict = "predict", "result", "new", "--keep", "id", "--keep", "year", "--out", "p.parquet"
    assert genbound(*predict).code == 0
    found = read("p.parquet")
    assert (list(found.id), list(found.year)) == ([1, 2, 0.5, 3], ["01", "01", "02", "02"])
    loans[:2].assign(id="a").to_parquet("new/year=02/part.parquet", index=False)
    assert "no one type holds column 'id'" in genbound(*predict).err


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("regoin", "did you mean 'region'"),
        ("prediction", "predict writes itself"),
        ("probability_007", "predict writes itself"),
    ],
)
def test_a_column_that_cannot_be_kept_is_named(genbound, fitted, name, words):
    run = genbound(*PREDICT, "--probabilities", "--keep", name)
    assert (run.code, run.out, words in run.err) == (2, "", True)


def test_out_never_loses_the_input_or_other_columns(genbound, fitted, loans):
    genbound(*PREDICT, "--keep", "grade", "--out", "p.csv")
    assert "--overwrite" in genbound(*PREDICT, "--out", "p.csv").err
    assert genbound(*PREDICT, "--out", "p.csv", "--overwrite").code == 0
    Path("link.csv").symlink_to("loans.csv")
    Path("new").mkdir()
    loans.to_csv("new/a.csv", index=False)
    for data, out in (("loans.csv", "loans.csv"), ("loans.csv", "link.csv"), ("new", "new/a.csv")):
        run = genbound("predict", "result", data, "--out", out, "--overwrite")
        assert (run.code, "is read as input" in run.err) == (2, True)


def test_a_name_that_promises_another_format_is_refused(genbound, fitted):
    for name in ("p.csv.gz", "p.json", "p.XLSX", "p.feather", "p.orc"):
        run = genbound(*PREDICT, "--out", name, "--overwrite")
        assert f"writes no {Path(name).suffix.lower()} files" in run.err
        assert not Path(name).exists()
    assert genbound(*PREDICT, "--out", "p.v2").code == 0


def test_images_get_probabilities_and_keep_nothing(genbound):
    pytest.importorskip("torch")
    X = np.random.default_rng(0).integers(255, size=(60, 8, 8), dtype="u1")
    np.savez("x.npz", X=X, y=np.arange(60) % 2 + 3)
    assert genbound("fit", "x.npz", "--effort", "low", "--out", "result").code == 0
    assert genbound("predict", "result", "x.npz", "--probabilities", "--out", "p.csv").code == 0
    found = read("p.csv").map(float)
    assert np.allclose(found.probability_3 + found.probability_4, 1)
    assert (found.prediction == 3 + (found.probability_4 > 0.5)).all()
    assert "images have none" in genbound("predict", "result", "x.npz", "--keep", "id").err

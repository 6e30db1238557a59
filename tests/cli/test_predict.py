import io
from pathlib import Path

import pandas as pd


def labels(text):
    return pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)["prediction"].tolist()


def test_labels_come_back_as_they_were_written(genbound, fitted, loans):
    predicted = labels(genbound("predict", "result", "loans.csv").out)
    assert set(predicted) == {"None", "007", "a, b"}
    assert (loans.grade == predicted).mean() > 0.9


def test_columns_are_matched_by_name(genbound, fitted, loans):
    other = loans[["opened", "region", "income"]].rename(columns=str.upper).assign(note="hello")
    other.to_csv("new.csv", index=False, sep=";")
    assert genbound("predict", "result", "new.csv") == genbound("predict", "result", "loans.csv")


def test_an_unseen_category_gets_a_label(genbound, fitted):
    Path("new.csv").write_text("income,region,opened\n70,west,2021-03-04\n,,2020-01-02\n")
    run = genbound("predict", "result", "new.csv")
    assert (len(labels(run.out)), "west" in run.err) == (2, True)


def test_a_missing_column_is_named(genbound, fitted, loans):
    loans.drop(columns="region").to_csv("new.csv", index=False)
    run = genbound("predict", "result", "new.csv")
    assert (run.code, "region" in run.err) == (2, True)


def test_out_replaces_earlier_predictions_but_no_other_file(genbound, fitted):
    predict = ("predict", "result", "loans.csv")
    assert [genbound(*predict, "--out", "p.csv").code for _ in range(2)] == [0, 0]
    assert Path("p.csv").read_text() == genbound(*predict).out
    table = Path("loans.csv").read_bytes()
    assert genbound(*predict, "--out", "loans.csv").code == 2
    assert Path("loans.csv").read_bytes() == table


def test_the_notation_given_to_fit_carries_over(genbound):
    amounts = range(1001, 9000, 37)
    truth = ["high" if amount > 5000 else "low" for amount in amounts]
    written = [f"{amount:,}".replace(",", ".") for amount in amounts]
    pd.DataFrame({"amount": written, "y": truth}).to_csv("de.csv", index=False)
    genbound("fit", "de.csv", "--target", "y", "--decimal", ",", "--out", "de")
    assert (pd.Series(truth) == labels(genbound("predict", "de", "de.csv").out)).mean() > 0.9
    Path("en.csv").write_text("amount\n8123.5\n1200.25\n")
    assert labels(genbound("predict", "de", "en.csv").out) == ["high", "low"]


def test_a_row_without_any_feature_is_labelled_but_named(genbound, fitted):
    Path("new.csv").write_text(
        "income,region,opened\n-,,\n70,east,2020-01-04\n40,east,2020-01-02\n"
    )
    run = genbound("predict", "result", "new.csv")
    assert (len(labels(run.out)), "missing on line 2;" in run.err) == (3, True)


def test_a_label_is_no_formula_in_a_csv_and_is_verbatim_in_other_formats(genbound):
    formulas, plain = ["=1+1", "@SUM(A1)", "-ve"], ["-1", "+2.5", "a=b"]
    rows = pd.DataFrame({"x": list(range(6)) * 30, "y": [*formulas, *plain] * 30})
    rows.to_csv("all.csv", index=False)
    genbound("fit", "all.csv", "--target", "y", "--effort", "low", "--out", "result")
    said = labels(genbound("predict", "result", "all.csv").out)
    assert said == [*(f"'{label}" for label in formulas), *plain] * 30
    for file in ("said.parquet", "said.jsonl") * 2:
        assert genbound("predict", "result", "all.csv", "--out", file).code == 0
    assert pd.read_parquet("said.parquet").prediction.tolist() == rows.y.tolist()
    assert pd.read_json("said.jsonl", lines=True).prediction.tolist() == rows.y.tolist()
    rows.to_parquet("other.parquet")
    assert "--overwrite" in genbound("predict", "result", "all.csv", "--out", "other.parquet").err


def test_images_given_to_a_model_for_tables_are_named_as_such(genbound, fitted):
    Path("new.npz").write_bytes(b"PK\xff")
    run = genbound("predict", "result", "new.npz")
    assert (run.code, "a table is needed" in run.err) == (2, True)

import json
import shutil
from pathlib import Path

import pytest

from genbound import bounds

CERTIFICATE = Path("result/certificate.json")
REPLAY = ("verify", "result", "--data", "loans.csv")


def edit(**changes):
    CERTIFICATE.write_text(json.dumps({**json.loads(CERTIFICATE.read_text()), **changes}))


def test_each_level_is_named(genbound, fitted):
    assert genbound("verify", "result").out.startswith("Verified at the arithmetic level")
    assert genbound(*REPLAY).out.startswith("Verified at the replay level")


@pytest.mark.parametrize(
    ("key", "value", "named"),
    [
        ("risk_bound", 0.001, "risk_bound"),
        ("empirical_risk", 0.5, "empirical_risk"),
        ("n_rows", 5000, "n_rows"),
        ("delta", 0.001, "risk_bound"),
        ("predictor", "randomized", "predictor"),
    ],
)
def test_an_edited_figure_fails(genbound, fitted, key, value, named):
    edit(**{key: value})
    run = genbound("verify", "result")
    assert (run.code, run.out) == (1, "")
    assert f"does not follow from the evidence: {named}" in run.err


def test_another_model_fails_verify_and_predict(genbound, fitted):
    genbound("fit", "loans.csv", "--target", "grade", "--seed", "1", "--out", "other")
    shutil.copy("other/model.zip", "result/model.zip")
    for run in (genbound("verify", "result"), genbound("predict", "result", "loans.csv")):
        assert (run.code, "another model" in run.err) == (1, True)


def test_another_split_fails(genbound, fitted):
    edit(rows={**fitted["rows"], "seed": 1})
    assert "other rows" in genbound("verify", "result").err


def test_false_counts_pass_the_arithmetic_and_fail_the_replay(genbound, fitted):
    errors, n = fitted["evidence"]["errors"] + 1, fitted["n_rows"]
    bound = bounds.holdout(errors, n, 0.05)
    false = {"evidence": {"errors": errors, "n": n}, "empirical_risk": errors / n}
    edit(**false, risk_bound=bound, claims=[], lower_bound=None)
    Path("result/report.json").unlink()  # it holds the certificate's hash
    assert genbound("verify", "result").code == 0
    run = genbound(*REPLAY, "--json")
    assert (run.code, run.json["verified"]) == (1, False)
    assert "counts are false" in run.err


@pytest.mark.parametrize(
    "change",
    [
        lambda table: table.iloc[1:],
        lambda table: table.iloc[::-1],
        lambda table: table.assign(income=table.income + 0.01),
        lambda table: table.rename(columns={"grade": "mark"}),
    ],
)
def test_other_data_fails(genbound, fitted, loans, change):
    change(loans).to_csv("loans.csv", index=False)
    run = genbound(*REPLAY)
    assert (run.code, "other data" in run.err) == (1, True)


def test_the_same_table_saved_another_way_replays(genbound, fitted, loans):
    loans.to_csv("loans.tsv", sep="\t", index=False, lineterminator="\r\n")
    loans.to_parquet("loans.parquet", index=False)
    loans.to_excel("loans.xlsx", index=False)
    for name in ("loans.tsv", "loans.parquet", "loans.xlsx"):
        assert genbound("verify", "result", "--data", name).code == 0


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda: edit(format_version=99), "upgrade"),
        (lambda: edit(theorem="magic"), "magic"),
        (lambda: edit(evidence={}), "evidence"),
        (lambda: CERTIFICATE.write_text('{"risk'), "JSON"),
        (CERTIFICATE.unlink, "certificate.json"),
        (Path("loans.csv").unlink, "loans.csv"),
    ],
)
def test_what_cannot_be_checked_is_bad_input(genbound, fitted, damage, cause):
    damage()
    run = genbound(*REPLAY)
    assert (run.code, cause in run.err) == (2, True)


def test_another_division_of_delta_fails(genbound, fitted):
    bound = bounds.holdout(**fitted["evidence"], delta=0.025)
    edit(budget={"error": "1/2"}, risk_bound=bound)
    run = genbound("verify", "result")
    assert (run.code, "divides delta" in run.err) == (1, True)


def test_a_warning_that_was_edited_out_is_noticed(genbound, fitted):
    path = Path("result/certificate.json")
    saved = json.loads(path.read_text())
    path.write_text(json.dumps({**saved, "warnings": [] if saved["warnings"] else ["added"]}))
    run = genbound("verify", "result")
    assert (run.code, "edited" in run.err) == (1, True)

import json
import pickle
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from genbound import bounds

PLAIN = ("certify", "rows.csv", "--target", "truth", "--prediction", "new")


def sample(seed=0, n=400):
    rng = np.random.default_rng(seed)
    x, position = rng.normal(size=n).round(6), np.arange(n)
    truth = np.where(x + rng.normal(0, 0.3, n) > 0, "yes", "no")
    other = np.where(truth == "yes", "no", "yes")
    return pd.DataFrame(
        {
            "id": position + 1000 * seed,
            "ward": rng.integers(100, size=n) + 1000 * seed,
            "site": np.where(position % 3, "north", "south"),
            "x": x,
            "z": rng.normal(size=n).round(6),
            "truth": truth,
            "new": np.where(position < 8, other, truth),
            "old": np.where(position < 30, other, truth),
            "sure": np.where(position < 50, 0.55, 0.9),
        }
    )


@pytest.fixture
def rows(genbound):
    frame = sample()
    frame.to_csv("rows.csv", index=False)
    return frame


def test_the_plain_command_writes_nothing(genbound, rows):
    saved = genbound(*PLAIN, "--json").json
    assert saved["risk_bound"] == bounds.holdout(8, 400, 0.05)
    assert (saved["rows_read"], saved["folder"], saved["gate"]) == (400, None, None)
    assert [path.name for path in Path().iterdir()] == ["rows.csv"]


@pytest.mark.parametrize(
    "flags",
    [
        "--prediction old --per-class --by site --tried 5",
        "--group ward --metric precision --by site",
        "--baseline old --group ward",
        "--metric balanced-error",
        "--metric top-2 --prediction old",
        "--costs costs.csv",
        "--confidence sure --max-error 0.02",
        "--anytime",
    ],
)
def test_a_saved_result_verifies_and_notices_other_data(genbound, rows, flags):
    Path("costs.csv").write_text("truth,no,yes\nno,0,1\nyes,5,0\n")
    assert genbound(*PLAIN, *flags.split(), "--out", "r").code == 0
    Path("costs.csv").unlink()
    assert "Not checked" in genbound("verify", "r").out
    rows.to_parquet("same.parquet")
    assert genbound("verify", "r", "--data", "same.parquet", "--json").json["level"] == "replay"
    rows.assign(new=rows.truth).to_csv("edited.csv", index=False)
    assert genbound("verify", "r", "--data", "edited.csv").code == 1


def test_regression_and_given_losses_agree(genbound, rows):
    rows.assign(miss=(rows.x - rows.z).abs()).to_csv("rows.csv", index=False, sep=";", decimal=",")
    common = ("certify", "rows.csv", "--clip", 3, "--json")
    mae = genbound(*common, "--target", "x", "--prediction", "z", "--metric", "mae", "--out", "r")
    assert mae.json["empirical_risk"] == pytest.approx((rows.x - rows.z).abs().clip(0, 3).mean())
    assert genbound(*common, "--loss", "miss").json["risk_bound"] == pytest.approx(
        mae.json["risk_bound"]
    )
    rows.to_parquet("same.parquet")
    assert genbound("verify", "r", "--data", "same.parquet").code == 0


@pytest.mark.parametrize(
    "edit",
    [
        lambda saved: saved["claims"][0].update(bound=0.01),
        lambda saved: saved["claims"][0]["evidence"].update(errors=0),
        lambda saved: saved["claims"][0].update(share="error"),
        lambda saved: saved["claims"][-1].update(holds="together"),
        lambda saved: saved.update(lower_bound=0.0),
        lambda saved: saved.update(at_least=0.999),
        lambda saved: saved.update(tried=50),
    ],
)
def test_a_hand_edited_figure_fails(genbound, rows, edit):
    genbound(*PLAIN, "--metric", "recall", "--per-class", "--out", "r")
    file = Path("r/certificate.json")
    saved = json.loads(file.read_text())
    edit(saved)
    file.write_text(json.dumps(saved))
    assert genbound("verify", "r").code == 1


def test_the_gate_fails_after_printing_and_saving(genbound, rows):
    assert genbound(*PLAIN, "--max-error", 0.04).code == 0
    run = genbound(*PLAIN, "--max-error", 0.03, "--out", "r", "--json")
    assert (run.code, run.json["gate"]["verdict"]) == (1, "not shown")
    assert run.json["gate"]["more_rows"] == bounds.plan_rows(0.02, 0.03, 0.05) - 400
    assert genbound("verify", "r").code == 0
    assert "refuted" in genbound(*PLAIN, "--max-error", 0.001, "--anytime").out


def test_a_join_accounts_for_every_row(genbound, rows):
    rows[["id", "truth"]].to_csv("truth.csv", index=False)
    answers = pd.concat([rows[:-3], sample(1)[:2]])[["id", "new"]].astype({"id": float})
    answers[::-1].to_csv("said.csv", index=False)
    command = ("certify", "truth.csv", *PLAIN[2:], "--join", "said.csv", "--id", "id")
    saved = genbound(*command, "--out", "r", "--json").json
    assert saved["evidence"] == {"errors": 11, "n": 400}
    assert "lacks 3 rows" in saved["warnings"][1]
    assert "left out 2 rows" in saved["warnings"][2]
    assert "--join said.csv" in genbound("verify", "r", "--data", "truth.csv").err
    assert genbound("verify", "r", "--data", "truth.csv", "--join", "said.csv").code == 0
    pd.concat([answers, answers[:1]]).to_csv("said.csv", index=False)
    assert "is on lines 2, 401" in genbound(*command).err


def test_training_rows_are_found_by_features_ids_or_groups(genbound, rows):
    def run(train, *flags):
        train.drop(columns=["new", "old", "sure"]).to_csv("train.csv", index=False)
        return genbound(*PLAIN, "--train", "train.csv", *flags)

    train = sample(1)
    assert run(train, "--group", "ward", "--id", "id").code == 0
    copied = pd.concat([train, rows[:40].assign(id=range(5000, 5040))])
    assert "40 of the 400 rows are also training rows" in run(copied).err
    train.loc[0, "ward"] = rows.ward[0]
    assert "share 1 group" in run(train, "--group", "ward").err
    assert "share 2 ids" in run(train.assign(id=train.id - 602), "--id", "id").err
    one = run(pd.concat([train, rows[:1]]))
    assert (one.code, "chance can explain" in one.out) == (0, True)


def test_a_model_file_is_named_again_to_verify(genbound, rows):
    train = sample(1)
    for name, strength in (("a.pkl", 1.0), ("b.pkl", 1e-3)):
        model = LogisticRegression(C=strength).fit(train[["z", "x"]], train.truth)
        Path(name).write_bytes(pickle.dumps(model))
    command = ("certify", "rows.csv", "--target", "truth", "--model", "b.pkl", "--out", "r")
    assert "--allow-pickle" in genbound(*command).err
    printed = genbound(*command, "--baseline-model", "a.pkl", "--allow-pickle").out
    check = shlex.split(printed.partition("To check")[2])[1:]
    assert genbound(*check).code == 0
    assert genbound("verify", "r", "--model", "a.pkl", "--allow-pickle").code == 1
    rows.assign(z=rows.z + 1e-6).to_csv("rows.csv", index=False)
    assert "other data" in genbound(*check).err


def test_a_model_without_names_takes_the_other_columns(genbound, rows):
    model = LogisticRegression().fit(sample(1)[["x", "z"]].to_numpy(), sample(1).truth == "yes")
    model.classes_ = np.array([0, 1])
    Path("m.pkl").write_bytes(pickle.dumps(model))
    command = ("certify", "t.csv", "--target", "truth", "--model", "m.pkl", "--allow-pickle")
    rows[["id", "x", "z", "ward", "truth"]].to_csv("t.csv", index=False)
    assert "--drop" in genbound(*command).err
    command += ("--id", "id", "--group", "ward", "--json")
    assert "--classes" in genbound(*command).err
    assert genbound(*command, "--classes", "no,yes").json["empirical_risk"] < 0.15


def test_a_genbound_folder_is_a_model_but_not_on_its_own_table(genbound, loans, fitted):
    command = ("--target", "grade", "--model", "result")
    assert "trained on these very rows" in genbound("certify", "loans.csv", *command).err
    loans.assign(income=loans.income + 0.001)[::2].to_csv("fresh.csv", index=False)
    saved = genbound("certify", "fresh.csv", *command, "--json").json
    assert (saved["model"]["sha256"], saved["n_rows"]) == (fitted["model"]["sha256"], 150)
    assert (
        "holds an input"
        in genbound("certify", "fresh.csv", *command, "--out", "result", "--overwrite").err
    )

    assert genbound("transfer", "result", "loans.csv", "--model", "result").code == 2
    printed = genbound("transfer", "result", "fresh.csv", "--prediction", "grade", "--out", "t").out
    assert genbound(*shlex.split(printed.partition("To check")[2])[1:]).code == 0


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--target truth", "--prediction COL"),
        ("--prediction new", "--target"),
        ("--target truth --prediction truth", "is the truth"),
        ("--target truth --prediction nwe", "no column 'nwe'"),
        ("--target truth --prediction sure", "look like scores"),
        ("--target x --prediction z --metric error", "a quantity"),
        ("--target x --prediction new --tolerance 1", "must hold numbers, but line 2"),
        ("--target truth --prediction new --join rows.csv", "--id"),
        ("--target truth --prediction new --threshold 0.5", "--confidence"),
        ("--target truth --prediction new --train absent.csv", "no file"),
        ("--target truth --model absent.onnx", "not a file"),
    ],
)
def test_bad_input_is_one_line_and_exit_2(genbound, rows, flags, message):
    run = genbound("certify", "rows.csv", *flags.split())
    assert (run.code, run.out, run.err.count("\n")) == (2, "", 1)
    assert message in run.err

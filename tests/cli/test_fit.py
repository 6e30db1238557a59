import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from scipy.stats import beta

from genbound.cli.commands import LEARNER_HELP
from genbound.learners.catalog import LEARNERS

FIT = ("fit", "loans.csv", "--target", "grade")


def test_the_bound_is_the_exact_binomial_one_on_the_held_rows(fitted):
    errors, n = fitted["evidence"]["errors"], fitted["n_rows"]
    assert fitted["risk_bound"] == pytest.approx(beta.isf(0.05, errors + 1, n - errors))
    assert fitted["empirical_risk"] == errors / n < 0.15
    assert (fitted["delta"], fitted["predictor"]) == (0.05, "deterministic")
    assert n + fitted["rows"]["fixing"] == fitted["rows_read"] == 300
    assert json.loads(Path("result/certificate.json").read_text()).items() <= fitted.items()


def test_plain_words_name_what_a_reader_needs(genbound, fitted):
    out = genbound(*FIT, "--delta", "0.01").out
    assert out.startswith("With 99% confidence")
    for words in ("Observed", "Constant guess", "Covers", "300 rows read", "seed 0", "Assumes"):
        assert words in out


def test_without_out_each_run_gets_a_new_folder(genbound, fitted):
    folders = [genbound(*FIT, "--json").json["folder"] for _ in range(2)]
    assert folders == ["genbound-result", "genbound-result-2"]
    assert Path(folders[1], "model.zip").read_bytes() == Path("result/model.zip").read_bytes()


def test_an_earlier_result_is_replaced_only_when_asked(genbound, fitted):
    again = (*FIT, "--out", "result", "--seed", "1")
    refused = genbound(*again)
    assert (refused.code, "--overwrite" in refused.err) == (2, True)
    assert genbound("verify", "result", "--json").json["rows"]["given_seed"] == 0
    assert genbound(*again, "--overwrite").code == 0
    assert genbound("verify", "result", "--json").json["rows"]["given_seed"] == 1


def test_overwrite_spares_a_folder_with_other_files(genbound, fitted):
    Path("result/notes.txt").write_text("mine")
    assert genbound(*FIT, "--out", "result", "--overwrite").code == 2
    assert Path("result/notes.txt").read_text() == "mine"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("fit", "loans.csv", "--target", "grad"), "grade"),
        (("fit", "absent.csv", "--target", "grade"), "absent.csv"),
        ((*FIT, "--drop", "regin"), "region"),
        ((*FIT, "--delta", "95"), "delta"),
        ((*FIT, "--delta", "nan"), "delta"),
        ((*FIT, "--seed", "-1"), "seed"),
        ((*FIT, "--learner", "magic"), "adaboost"),
        ((*FIT, "--out", "loans.csv"), "is a file"),
        ((*FIT, "--out", "."), "folder of its own"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(genbound, loans, arguments, cause):
    loans.to_csv("loans.csv", index=False)
    run = genbound(*arguments, "--json")
    assert (run.code, run.out, run.err.count("\n")) == (2, "", 1)
    assert cause in run.err
    assert os.listdir() == ["loans.csv"]


def test_warnings_reach_the_certificate_and_drop_silences_them(genbound, loans):
    leaky = loans.assign(verdict=loans.grade.map({"None": "x", "007": "y", "a, b": "z"}))
    leaky.to_csv("loans.csv", index=False)
    assert "verdict" in " ".join(genbound(*FIT, "--json").json["warnings"])
    assert "verdict" not in " ".join(genbound(*FIT, "--json", "--drop", "verdict").json["warnings"])


def test_the_demo_certifies_and_writes_nothing(genbound):
    assert 0 < genbound("demo", "--json").json["risk_bound"] < 0.1
    assert os.listdir() == []


def test_a_kept_demo_replays(genbound):
    assert genbound("demo", "--out", "kept").code == 0
    assert genbound("verify", "kept", "--data", "kept/demo-table.csv").code == 0


def test_help_loads_no_heavy_library():
    run = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "genbound", "--help"],
        capture_output=True,
        text=True,
    )
    assert "verify" in run.stdout
    assert "numpy" not in run.stderr


def test_help_names_every_learner():
    assert set(LEARNERS) <= set(re.findall(r"[\w-]+", LEARNER_HELP))

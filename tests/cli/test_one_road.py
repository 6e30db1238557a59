"""`fit` and `certify` take the same choices, and read the same rows in the same way."""

import shlex

import numpy as np
import pandas as pd
import pytest

FIT = "fit visits.csv --target sick --drop said --learner adaboost --out result"


@pytest.fixture
def visits(genbound):
    """A hundred people under a name that says nothing. `said` errs on all rows of a fifth."""
    rng = np.random.default_rng(0)
    person = rng.permutation(np.repeat(np.arange(100), 6))
    traits = rng.normal(size=(100, 4))[person]
    is_sick = traits[:, 0] + traits[:, 3] > 0
    table = pd.DataFrame(traits[:, :3] + rng.normal(0, 0.05, (600, 3)), columns=list("abc")).assign(
        x4=person,
        site=np.where(traits[:, 1] > 0, "north", "south"),
        day=np.datetime64("2024-01-01") + rng.integers(300, size=600),
        sick=np.where(is_sick, "yes", "no"),
        said=np.where(is_sick ^ (rng.random(100) < 0.2)[person], "yes", "no"),
    )
    table.to_csv("visits.csv", index=False)
    with open("costs.csv", "w") as file:
        file.write("truth,yes,no\nyes,0,5\nno,1,0\n")
    return table


def replays(genbound):
    return genbound("verify", "result", "--data", "visits.csv").code == 0


@pytest.mark.parametrize(
    "command", [FIT, f"{FIT} --drop x4", "certify visits.csv --target sick --prediction said"]
)
def test_people_are_found_with_no_flag(genbound, visits, command):
    run = genbound(*shlex.split(command), *["--out", "result"] * command.startswith("certify"))
    assert run.code == 0, run.err
    shown = " ".join(run.out.split())
    assert "on a random row for a new `x4`" in shown
    assert "Read as groups by `x4`, since" in shown
    assert replays(genbound)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--metric recall --positive yes", "its recall is at least"),
        ("--metric balanced-error --independent", "balanced error on new rows"),
        ("--per-class --by site", "By slice site = 'north'"),
        ("--costs costs.csv --group x4", "mean cost"),
        ("--baseline said --metric precision --positive yes --independent", "that of 'said'"),
        ("--time day", "later period of `day`"),
        ("--threshold 0.51", "only at a confidence of 0.51"),
        ("--tried 4", "picking one of 4"),
        ("--max-error 0.99", "passed"),
    ],
)
def test_fit_takes_the_choices_of_certify(genbound, visits, flags, words):
    run = genbound(*shlex.split(f"{FIT} {flags}"))
    assert run.code == 0, run.err
    assert words in " ".join(run.out.split())
    assert replays(genbound)


def test_a_missed_target_exits_1_and_keeps_the_result(genbound, visits):
    run = genbound(*shlex.split(FIT), "--max-error", 0.01, "--json")
    assert (run.code, run.json["gate"]["verdict"]) == (1, "refuted")
    assert replays(genbound)


def test_fit_bounds_a_loss_on_numbers(genbound, visits):
    run = genbound(*shlex.split("fit visits.csv --target a --tolerance 2 --out result --json"))
    assert (run.json["measure"]["name"], run.json["measure"]["group"]) == ("tolerance", "x4")
    assert replays(genbound)
    said = genbound("predict", "result", "visits.csv").out.split()[1:]
    assert np.corrcoef(np.array(said, float), visits["a"])[0, 1] > 0.3


def test_predict_abstains_where_the_certificate_does(genbound, visits):
    assert genbound(*shlex.split(FIT), "--threshold", 0.7).code == 0
    run = genbound("predict", "result", "visits.csv", "--out", "said.csv")
    said = pd.read_csv("said.csv", skip_blank_lines=False)["prediction"]
    assert len(said) == 600
    assert 0 < said.isna().sum() < 600
    assert f"left {said.isna().sum()} empty" in run.err


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--anytime", "each fit trains another"),
        ("--no-holdout --metric recall", "plain error alone"),
        ("--group nobody", "no column 'nobody'"),
        ("--time site", "which is no time"),
    ],
)
def test_what_fit_refuses_has_a_reason(genbound, visits, flags, words):
    run = genbound(*shlex.split(f"{FIT} {flags}"))
    assert (run.code, words in " ".join(run.err.split())) == (2, True), run.err


def test_both_commands_read_a_folder_of_parquet_files(genbound, visits, tmp_path):
    (tmp_path / "parts").mkdir()
    for number, part in enumerate((visits[:250], visits[250:])):
        part.to_parquet(f"parts/{number}.parquet", index=False)
    for command in (FIT + " --overwrite", "certify visits.csv --target sick --prediction said"):
        whole, parts = (
            genbound(*shlex.split(command.replace("visits.csv", table)), "--json").json
            for table in ("visits.csv", "parts")
        )
        assert whole["risk_bound"] == parts["risk_bound"]

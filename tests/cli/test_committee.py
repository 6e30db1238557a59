"""Scores, requirements, grades and strata, from the command line to the report."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import genbound as library
from genbound import bounds

SCORED = ("loans.csv", "--target", "y", "--score", "score", "--independent")


@pytest.fixture
def loans(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    x = rng.normal(size=3000)
    table = pd.DataFrame({"x": x, "score": expit(2 * x - 2), "old": x + rng.normal(size=3000)})
    table["y"] = np.where(rng.random(3000) < table["score"], "yes", "no")
    table["site"] = rng.choice(["a", "b"], 3000)
    table.to_csv("loans.csv", index=False)
    return table


def test_each_requirement_has_its_verdict_and_all_decide_the_exit_code(genbound, loans):
    rules = ["recall>=0.4", "error[site]<=0.05", "gap(recall,site)<=0.05", "auc >= 80%"]
    flags = [*SCORED, "--cutoff", 0.5, "--json"]
    run = genbound("certify", *flags, *(f"--require={rule}" for rule in rules), "--out", "r")
    verdicts = [one["verdict"] for one in run.json["requirements"]]
    assert (run.code, verdicts) == (1, ["proved", "refuted", "not shown", "proved"])
    assert genbound("certify", *flags, "--require", rules[0], "--require", rules[3]).code == 0
    assert "not met" in genbound("verify", "r", "--data", "loans.csv").out
    page = library.report.to_markdown(library.verify("r")).replace("\\", "")
    assert all(word in page for word in ("recall", "site", "AUC"))


def test_measures_divide_delta(loans):
    found = library.certify(
        X=loans,
        y=loans["y"],
        score="score",
        cutoff=0.5,
        metric=["error", "recall"],
        independent=True,
    )
    errors = int(((loans["score"] >= 0.5) != (loans["y"] == "yes")).sum())
    assert found.risk_bound == pytest.approx(bounds.holdout(errors, 3000, 0.025))
    assert [claim.claim.delta for claim in found.claims if claim.kind == "measure"] == [0.025]


def test_a_plan_file_gives_what_the_flags_give(genbound, loans, tmp_path):
    (tmp_path / "plan.toml").write_text(
        'target = "y"\nscore = "score"\nindependent = true\ncutoff = "auto"\n'
        'metric = ["auc", "brier"]\nrequire = ["recall>=0.6"]\n'
    )
    flags = ("--cutoff", "auto", "--metric", "auc", "--metric", "brier", "--require", "recall>=0.6")
    typed = genbound("certify", *SCORED, *flags, "--json").json
    assert genbound("certify", "loans.csv", "--plan", "plan.toml", "--json").json == typed
    found = library.certify(score=loans["score"], y=loans["y"], plan="plan.toml")
    assert (found.risk_bound, found.cutoff) == (typed["risk_bound"], typed["cutoff"])
    (tmp_path / "plan.toml").write_text('requires = "recall>=0.6"')
    assert "did you mean 'require'" in genbound("certify", *SCORED, "--plan", "plan.toml").err


def test_a_cutoff_from_the_grid_is_paid_for(genbound, loans):
    chosen = genbound(
        "certify", *SCORED, "--cutoff=auto", "--require=precision>=0.6", "--json"
    ).json
    fixed = genbound(
        "certify", *SCORED, f"--cutoff={chosen['cutoff']}", "--metric=precision", "--json"
    ).json
    assert fixed["empirical_risk"] == chosen["empirical_risk"]
    assert 0.6 <= chosen["at_least"] < fixed["at_least"] - 0.02


def test_the_fitted_model_answers_by_its_cutoff(genbound, loans):
    flags = (
        "--target",
        "y",
        "--learner",
        "adaboost",
        "--cutoff",
        "auto",
        "--require",
        "recall>=0.9",
    )
    run = genbound("fit", "loans.csv", *flags, "--out", "r", "--json")
    assert (run.code, genbound("verify", "r", "--data", "loans.csv").code) == (0, 0)
    model = library.load("r")
    expected = np.where(model.predict_proba(loans)[:, 1] >= run.json["cutoff"], "yes", "no")
    genbound("predict", "r", "loans.csv", "--out", "said.csv")
    assert pd.read_csv("said.csv").iloc[:, -1].tolist() == expected.tolist()
    assert np.mean(expected[loans["y"] == "yes"] == "yes") > 0.9


def test_an_estimator_answers_by_its_cutoff(loans):
    X, choices = loans[["x"]], {"cutoff": 0.2, "metric": ["recall", "auc"], "random_state": 0}
    model = library.CertifiedClassifier(LogisticRegression(), **choices).fit(X, loans["y"])
    assert ((model.predict(X) == "yes") == (model.predict_proba(X)[:, 1] >= 0.2)).all()


def test_a_stratified_sample_speaks_of_its_population(genbound, loans):
    loans["band"] = np.where(loans["score"] > 0.3, "high", "low")
    drawn = loans.groupby("band").sample(500, random_state=0)
    drawn["w"] = drawn["band"].map(loans["band"].value_counts()) / 500
    drawn.to_csv("loans.csv", index=False)
    flags = (*SCORED, "--cutoff", 0.5, "--strata", "band", "--weight", "w", "--json")
    found = genbound("certify", *flags, "--out", "r").json
    wrong = (drawn["score"] >= 0.5) != (drawn["y"] == "yes")
    assert found["empirical_risk"] == pytest.approx(np.average(wrong, weights=drawn["w"]))
    assert genbound("verify", "r", "--data", "loans.csv").code == 0
    drawn.assign(w=drawn["w"] * np.linspace(1, 2, 1000)).to_csv("loans.csv", index=False)
    assert "no simple random sample" in genbound("certify", *flags).err
    drawn.assign(w=drawn["w"] * np.where(drawn["band"] == "low", 2, 1)).to_csv(
        "loans.csv", index=False
    )
    assert genbound("verify", "r", "--data", "loans.csv").code == 1


def test_passes_get_the_exact_bound_and_a_log_shows_that_b_beats_a(genbound, loans):
    log = pd.DataFrame({"question": np.arange(900) // 3, "a": loans["old"][:900] > 1})
    log["b"] = np.where(log["a"] | (loans["x"][:900] > 0), "pass", "fail")
    log.to_json("log.jsonl", orient="records", lines=True)
    alone = genbound("certify", "log.jsonl", "--grade", "b", "--independent", "--json").json
    failed = int((log["b"] == "fail").sum())
    assert alone["at_least"] == pytest.approx(1 - bounds.holdout(failed, 900, 0.05))
    flags = ("--baseline", "a", "--group", "question", "--require", "grade>baseline")
    run = genbound("certify", "log.jsonl", "--grade", "b", *flags)
    assert (run.code, "points above that of 'a'" in " ".join(run.out.split())) == (0, True)


def test_a_forecast_has_about_its_power(genbound):
    flags = ("--require", "auc>=0.8", "--expect", "auc=0.85", "--prevalence", 0.2, "--json")
    n, rng, proved = genbound("plan", *flags).json["rows_needed"], np.random.default_rng(0), []
    for _ in range(40):
        y = (rng.random(n) < 0.2).astype(int)
        found = library.certify(score=rng.normal(size=n) + 1.466 * y, y=y, independent=True)
        proved.append(found.at_least >= 0.8)
    assert 0.75 <= np.mean(proved) < 1


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--require recall>=55 --cutoff 0.5", "write 55% as 0.55"),
        ("--require recall<=0.5 --cutoff 0.5", "points the wrong way"),
        ("--require recall --cutoff 0.5", "is unclear"),
        ("--require recall>=0.5", "goes with --cutoff"),
        ("--require auc>=baseline", "give --baseline"),
        ("--cutoff auto", "give --require"),
        ("--cutoff 0.5 --metric auc", "does not go with auc alone"),
        ("--strata site", "--strata and --weight go together"),
        ("--strata site --weight x", "weight above 0"),
        ("--anytime", "for a fixed number of rows"),
        ("--metric brier --baseline old", "from 0 to 1"),
    ],
)
def test_what_has_no_valid_route_is_refused_by_name(genbound, loans, flags, cause):
    run = genbound("certify", *SCORED, *flags.split())
    assert (run.code, cause in run.err) == (2, True), run.err

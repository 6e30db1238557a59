import os

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine
from sklearn.ensemble import RandomForestClassifier

from genbound import AdaBoostClassifier, margins

X, y = load_wine(return_X_y=True, as_frame=True)
NAMES = np.array(["Red", "white", "rosé"])
MARGINS = ("margins", "wine.csv", "--target", "kind")


@pytest.fixture(autouse=True)
def _table(genbound):
    X.assign(kind=NAMES[y]).to_csv("wine.csv", index=False)


def test_the_files_hold_each_rounds_margins_and_bounds(genbound):
    found = genbound(*MARGINS, "--rounds", "20,5", "--depth", 2, "--out", "out", "--json").json
    assert [stage["rounds"] for stage in found["stages"]] == [5, 20]
    assert not any("no training row" in warning for warning in found["warnings"])
    model = AdaBoostClassifier(5, max_depth=2).fit(X, np.char.lower(NAMES)[y])
    saved = pd.read_csv("out/margins.csv").query("rounds == 5")
    np.testing.assert_allclose(saved.margin, model.margins(X, np.char.lower(NAMES)[y]), atol=1e-12)
    rungs = pd.read_csv("out/bounds.csv").query("rounds == 20")
    assert rungs.theorem.tolist() == [rung["theorem"] for rung in found["bounds"]["rungs"]]
    assert os.path.getsize("out/margins.png") > 1000
    assert "earlier result" in genbound(*MARGINS, "--out", "out").err


def test_the_labels_come_from_fixing_rows_that_give_no_evidence(genbound):
    bounds = genbound(*MARGINS, "--rounds", 3, "--json").json["bounds"]
    assert bounds["n_rows"] == len(X) - bounds["rows"]["fixing"] < len(X)
    assert not any("declared" in text or "rare label" in text for text in bounds["assumptions"])
    X.assign(kind=[*NAMES[y][:-3], *["port"] * 3]).to_csv("wine.csv", index=False)
    bounds = genbound(*MARGINS, "--rounds", 3, "--json").json["bounds"]
    assert "rare label" in bounds["assumptions"][-1]


@pytest.mark.parametrize("learner", ["adaboost", "arc-gv", "adaboost-star", "lpboost", "stumps"])
def test_learners(genbound, learner):
    run = genbound(*MARGINS, "--learner", learner)
    assert "These are diagnostics" in run.out, run.err
    assert ("margin-kl" in run.out) == (learner != "stumps")
    assert os.listdir() == ["wine.csv"]


def test_a_model_file_with_numbered_classes(genbound):
    forest = RandomForestClassifier(5, max_depth=2, random_state=0).fit(X, y)
    joblib.dump(forest, "forest.joblib")
    command = (*MARGINS, "--model", "forest.joblib", "--allow-pickle", "--json")
    assert "--classes" in genbound(*command).err
    found = genbound(*command, "--classes", ",".join(NAMES)).json
    assert found["mean"] == pytest.approx(margins(forest, X, y).mean)
    assert found["bounds"] is None
    assert "confidence" in found["no_bounds_because"]


@pytest.mark.parametrize("library", ["xgboost", "lightgbm", "catboost"])
def test_a_boosters_own_file(genbound, library):
    module = pytest.importorskip(library)
    if library == "xgboost":
        model = module.XGBClassifier(n_estimators=4, n_jobs=1).fit(X, y).get_booster()
    elif library == "lightgbm":
        model = module.LGBMClassifier(n_estimators=4, n_jobs=1, verbose=-1).fit(X, y).booster_
    else:
        model = module.CatBoostClassifier(4, depth=2, verbose=0, thread_count=1).fit(X, y)
    model.save_model("model.json")
    options = ("--model", "model.json", "--classes", ",".join(NAMES), "--rounds", "2,4", "--json")
    run = genbound(*MARGINS, *options)
    assert run.code == 0, run.err
    means = [margins(model, X, y, rounds).mean for rounds in (2, 4)]
    assert [stage["mean"] for stage in run.json["stages"]] == pytest.approx(means)


def test_a_result_folder_with_text_labels_and_categories(genbound, fitted):
    found = genbound(
        "margins", "loans.csv", "--target", "grade", "--model", "result", "--json"
    ).json
    assert found["n_rows"] == 300
    assert found["error"] < 0.1


def test_categories_give_diagnostics(genbound, loans):
    loans.to_csv("loans.csv", index=False)
    assert "split on categories" in genbound("margins", "loans.csv", "--target", "grade").out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--rounds", "0"), "--rounds"),
        (("--rounds", "five"), "--rounds"),
        (("--depth", "0"), "--depth"),
        (("--grid", "4"), "bin the columns"),
        (("--learner", "forest", "--rounds", "3"), "no rounds"),
        (("--learner", "nobody"), "no learner"),
        (("--learner", "adaboost", "--model", "m.json"), "already trained"),
        (("--model", "absent.json"), "not a file"),
    ],
)
def test_bad_input(genbound, options, message):
    run = genbound(*MARGINS, *options)
    assert run.code == 2
    assert message in run.err


def test_a_dropped_id_still_ties_its_rows_together(genbound):
    rng = np.random.default_rng(0)
    patient = np.arange(800) // 20
    traits = rng.normal(size=(40, 3))[patient] + rng.normal(0, 0.1, (800, 3))
    frame = pd.DataFrame(traits, columns=list("abc"))
    frame = frame.assign(patient_id=patient, sick=rng.integers(2, size=40)[patient])
    frame.sample(frac=1, random_state=0).to_csv("visits.csv", index=False)
    found = genbound("margins", "visits.csv", "--target", "sick", "--drop", "patient_id", "--json")
    assert "patient_id" in found.json["no_bounds_because"]

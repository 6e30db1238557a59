import shlex
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from genbound import certify, load
from genbound.export import blend, model
from genbound.results.opening import load_result
from tests.export.conftest import FITS, people

onnx = pytest.importorskip("onnx")
runtime = pytest.importorskip("onnxruntime")


def deployed(file, frame):
    """The outputs by name, with nothing of genbound's in between."""
    session = runtime.InferenceSession(file)
    feed = {
        one.name: frame[[one.name]].fillna("").to_numpy(object)
        if one.type == "tensor(string)"
        else frame[[one.name]].to_numpy(float)
        for one in session.get_inputs()
    }
    names = [one.name for one in session.get_outputs()]
    return dict(zip(names, session.run(None, feed), strict=True))


def exported(genbound, folder, *flags):
    run = genbound("export", folder, "--onnx", "m.onnx", "--json", *flags)
    assert run.code == 0, run.err
    return run.json


@pytest.mark.parametrize("name", ["kind", "cutoff", "gains", "sets", "abstains"])
def test_a_classifier_answers_as_its_original(genbound, fit, name):
    said, rows = exported(genbound, fit(name)), people(500, 2)
    rows.loc[::7, "region"] = "moon"
    onnx.checker.check_model("m.onnx", full_check=True)
    original, found = load_result(fit(name)).model, deployed("m.onnx", rows)
    chances, labels = original.predict_proba(rows), original.predict_as_written(rows)
    if name == "abstains":
        labels[chances.max(axis=1) < 0.7] = ""
    # A column has the name "label", so the output gives way.
    assert found["label_"].tolist() == labels.tolist()
    assert found["probabilities"] == pytest.approx(chances, abs=1e-5)
    has_rule = (labels != np.array(said["classes"])[chances.argmax(axis=1)]).any()
    assert has_rule == (name in ("cutoff", "gains", "abstains"))
    assert list(said["inputs"]) == ["fine (mm)", "label", "region", "code", "member", "make"]
    assert ("set" in found) == (name == "sets")
    if name == "sets":
        assert set(found["set"].sum(axis=1)) > {1}
        assert (found["set"] == load(fit(name)).predict_set(rows)).all()


def test_a_regressor_gives_its_certified_intervals(genbound, fit):
    exported(genbound, fit("amount"))
    onnx.checker.check_model("m.onnx", full_check=True)
    original, rows = load(fit("amount")), people(200, 2)
    assert load_result(fit("amount")).model.learner.model_.mean.effects
    found = deployed("m.onnx", rows)
    assert found["prediction"] == pytest.approx(original.predict(rows), rel=1e-4, abs=1e-4)
    ends = np.column_stack([found["lower"], found["upper"]])
    assert ends == pytest.approx(original.predict_interval(rows), rel=1e-4, abs=1e-3)
    y = found["prediction"] + np.linspace(0, 2, 200) * np.diff(ends)[:, 0] / 2
    own = certify(
        "m.onnx", rows[original.estimator_.encoder.columns], y, coverage=0.9, independent=True
    )
    assert own.empirical_risk == 0.5


@pytest.mark.parametrize("name", FITS)
def test_the_printed_command_certifies_the_file(genbound, fit, name):
    table = fit(name).parent / "new.csv"
    said = exported(genbound, fit(name), "--data", table)
    assert (said["check"]["rows"], said["check"]["answers_differ"]) == (300, 0)
    _, command, *words = shlex.split(said["next_command"])
    assert command == ("transfer" if name == "kind" else "certify")
    run = genbound(command, *[table if word.endswith(".csv") else word for word in words], "--json")
    assert run.code == 0, run.err
    assert run.json["model"]["sha256"] == said["sha256"]
    assert run.json["risk_bound"] < 0.35
    assert command == "certify" or run.json["evidence"]["disagreements"] == 0


def test_a_lone_column_of_typed_categories_is_fed_by_name(genbound):
    rng = np.random.default_rng(0)
    for file in ("a.parquet", "b.parquet"):
        code = rng.choice(["1", "2", "x"], 200)
        frame = pd.DataFrame({"other": 1.5, "code": code, "y": code == "2"})
        frame.to_parquet(file)
    frame.assign(code=rng.choice([1.0, 2.0, np.nan], 200)).to_parquet("b.parquet")
    genbound("fit", "a.parquet", "--target", "y", "--drop", "other", "--independent", "--out", "r")
    command = exported(genbound, "r")["next_command"].replace("NEW.csv", "b.parquet")
    run = genbound(*shlex.split(command)[1:], "--json")
    assert run.code == 0, run.err
    assert run.json["evidence"]["disagreements"] == 0


@pytest.mark.parametrize(
    ("name", "fault"),
    [("kind", "scores"), ("amount", "scores"), ("amount", "ends"), ("cutoff", "rule")],
)
def test_a_wrong_graph_is_not_written(genbound, fit, monkeypatch, name, fault):
    folder, classify = fit(name), model._classify
    if fault == "scores":
        monkeypatch.setattr(model, "logits", lambda g, *of: g("Mul", blend.logits(g, *of), 1.002))
    elif fault == "ends":
        monkeypatch.setattr(model, "coverage", type("Wide", (), {"_OUTWARD": 0.01}))
    else:
        monkeypatch.setattr(
            model, "_classify", lambda g, own, *rest: classify(g, replace(own, cutoff=None), *rest)
        )
    run = genbound("export", folder, "--onnx", "m.onnx")
    assert (run.code, "more than rounding" in run.err) == (1, True)
    assert not Path("m.onnx").exists()


def test_a_spelling_that_only_the_original_knows_fails_the_check(genbound, fit):
    people(50, 3).replace("north", "NoRTh").to_csv("odd.csv", index=False)
    run = genbound("export", fit("kind"), "--onnx", "m.onnx", "--data", "odd.csv")
    assert (run.code, "'NoRTh', which the original reads as 'north'" in run.err) == (1, True)
    assert not Path("m.onnx").exists()


def test_a_file_is_replaced_only_on_request(genbound, fit):
    Path("m.onnx").write_text("mine")
    assert "--overwrite" in genbound("export", fit("kind"), "--onnx", "m.onnx").err
    assert Path("m.onnx").read_text() == "mine"
    run = genbound("export", fit("kind"), "--onnx", "m.onnx", "--overwrite")
    assert "It covers the original" in run.out
    onnx.checker.check_model("m.onnx")
    assert "ends in .onnx" in genbound("export", fit("kind"), "--onnx", "m.csv").err


def test_the_missing_extra_is_named(genbound, fit, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    run = genbound("export", fit("kind"), "--onnx", "m.onnx")
    assert (run.code, "pip install onnx onnxruntime" in run.err) == (2, True)


@pytest.mark.parametrize(
    ("columns", "command", "cause"),
    [
        (["note"], ["fit"], "free text in 'note'"),
        (["born"], ["fit"], "dates in 'born'"),
        ([], ["fit", "--learner", "adaboost"], "only the default learner"),
        ([], ["fit", "--keep-rows"], "holds training rows"),
        (["said"], ["certify", "--prediction", "said"], "no model"),
    ],
)
def test_what_cannot_be_exported_is_refused_by_name(genbound, columns, command, cause):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(200, 2)), columns=["a", "b"])
    frame["y"] = frame["said"] = np.hypot(frame.a, frame.b) > 1.1
    frame["born"] = np.datetime64("1990-01-01") + rng.integers(0, 9000, 200)
    frame["note"] = [" ".join(rng.choice(["it", "was", "so", "good", "bad"], 9)) for _ in frame.a]
    frame[["a", "b", "y", *columns]].to_csv("t.csv", index=False)
    assert genbound(*command, "t.csv", "--target", "y", "--independent", "--out", "r").code == 0
    run = genbound("export", "r", "--onnx", "m.onnx")
    assert (run.code, cause in run.err) == (2, True), run.err
    assert not Path("m.onnx").exists()


@pytest.mark.parametrize(("name", "cause"), [("images", "a network"), ("out-of-bag", "no model")])
def test_other_kinds_of_result_are_refused(genbound, name, cause):
    [folder, *_] = Path(__file__).parents[1].glob(f"saved/results/**/{name}")
    run = genbound("export", folder, "--onnx", "m.onnx")
    assert (run.code, cause in run.err) == (2, True), run.err

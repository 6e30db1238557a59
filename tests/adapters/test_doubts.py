"""Where the model's inputs cannot be told, the run stops and names the column."""

import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

import genbound
from genbound import InputError
from genbound.adapters import load_model
from genbound.cli.app import main
from tests.adapters import libraries
from tests.adapters.libraries import MODELS, Trained
from tests.adapters.test_differential import N_TRAIN, from_file, table

pytestmark = pytest.mark.filterwarnings("ignore")
LISTING = ["threshold", "xgboost", "lightgbm", "lightgbm in a pipeline", "catboost", "onnx"]


def trained_on(model, kinds, folder):
    X, y = table(kinds, seed=0)
    return MODELS[model](X, y, N_TRAIN, folder), y[N_TRAIN:]


def errors(trained, y):
    return {"errors": int(np.sum(trained.predictions != y)), "n": len(y)}


def printed(capsys, *arguments):
    capsys.readouterr()
    with pytest.raises(SystemExit):
        main([*map(str, arguments), "--json", "--independent"])
    output = capsys.readouterr()
    return json.loads(output.out) if output.out else output.err


@pytest.mark.parametrize("model", LISTING)
def test_values_that_the_model_does_not_know_stop_the_run(model, tmp_path):
    trained, y = trained_on(model, ["plain", "leading zeros"], tmp_path)
    rows = trained.rows
    trained.rows = rows.assign(kind=rows.kind.astype(str) + "ish")
    with pytest.raises(InputError, match="no value in column 'kind'"):
        genbound.certify(trained.model, trained.rows, y)
    with pytest.raises(InputError, match="no value in column 'kind'"):
        from_file(trained, y, tmp_path / "rows.csv")
    trained.rows = rows.assign(**{"post code": rows["post code"].astype(str).astype(int)})
    for name in ("rows.csv", "rows.parquet"):
        with pytest.raises(InputError, match=r"'post code'.*7'? stands for the model's '007'"):
            from_file(trained, y, tmp_path / name)


@pytest.mark.parametrize("model", ["second transformer", "lightgbm", "catboost"])
def test_a_baseline_in_fit_gets_its_own_values_too(model, tmp_path, capsys):
    trained, y = trained_on(model, ["leading zeros", "floats as text"], tmp_path)
    rows = trained.rows.assign(y=np.where(np.arange(len(y)) == 3, None, y))
    rows.assign(said=trained.predictions).to_csv(path := tmp_path / "rows.csv", index=False)
    fit = [
        "fit",
        path,
        "--target",
        "y",
        "--learner",
        "stumps",
        "--overwrite",
        "--out",
        tmp_path / "r",
    ]
    by_model = printed(capsys, *fit, "--drop", "said", "--baseline-model", trained.path)
    assert by_model["evidence"] == printed(capsys, *fit, "--baseline", "said")["evidence"]


@pytest.mark.parametrize("model", ["one-hot", "xgboost", "lightgbm", "catboost"])
def test_margins_are_those_of_the_models_own_values(model, tmp_path, capsys):
    trained, y = trained_on(model, ["leading zeros", "ordered"], tmp_path)
    trained.rows.assign(y=y).to_csv(path := tmp_path / "rows.csv", index=False)
    found = printed(capsys, "margins", path, "--target", "y", "--model", trained.path)
    own = genbound.margins(trained.model, trained.rows, y)
    assert found["mean"] == pytest.approx(own.mean)
    assert np.sum(own.values <= 0) == errors(trained, y)["errors"]


@pytest.mark.parametrize("model", ["one-hot", "xgboost", "lightgbm", "catboost", "onnx"])
def test_other_files_and_frames_give_the_same_answers(model, tmp_path, capsys):
    trained, y = trained_on(model, ["leading zeros", "gaps"], tmp_path)
    rows = trained.rows.assign(y=y)
    rows.to_excel(tmp_path / "rows.xlsx", index=False)
    rows.to_json(tmp_path / "rows.jsonl", orient="records", lines=True)
    rows.to_parquet(tmp_path / "parts", partition_cols=["kind"], index=False)
    (tmp_path / "spaced.csv").write_text(rows.to_csv(index=False).replace(",", ", "))
    for name in ("rows.xlsx", "rows.jsonl", "parts", "spaced.csv"):
        found = printed(
            capsys, "certify", tmp_path / name, "--target", "y", "--model", trained.path
        )
        assert found["evidence"] == errors(trained, y), name
    frame = pytest.importorskip("polars").from_pandas(trained.rows)
    for X in (frame, frame.to_arrow()):
        assert genbound.certify(trained.model, X, y).evidence == errors(trained, y)


def test_lightgbm_tells_an_ordered_category_from_a_declared_integer(tmp_path):
    X, y = table(["ordered", "booleans"], seed=0)
    X = X[["1st", "kind", "a b"]]
    model = libraries.lightgbm().fit(X[:N_TRAIN], y[:N_TRAIN], categorical_feature=[0])
    rows, y = X[N_TRAIN:], y[N_TRAIN:]
    trained = Trained(model, libraries.with_own_format(model, tmp_path), rows, model.predict(rows))
    assert from_file(trained, y, tmp_path / "rows.csv").evidence == errors(trained, y)


def test_a_file_that_forgot_the_labels_1_and_2_asks_for_them(tmp_path, capsys):
    trained, y = trained_on("lightgbm", ["plain", "plain"], tmp_path)
    trained.rows.assign(y=y + 1).to_csv(path := tmp_path / "rows.csv", index=False)
    command = ["certify", path, "--target", "y", "--model", trained.path]
    assert "the truth has 1, 2; name them" in printed(capsys, *command)
    assert printed(capsys, *command, "--classes", "1,2")["evidence"] == errors(trained, y)


def test_a_percentage_is_no_number_for_a_foreign_model(tmp_path):
    trained, y = trained_on("one-hot", ["plain", "plain"], tmp_path)
    trained.rows = trained.rows.assign(**{"1st": trained.rows["1st"].map("{}%".format)})
    with pytest.raises(InputError, match=r"column '1st' has '\d%'"):
        from_file(trained, y, tmp_path / "rows.csv")


def looked_up(X):
    return np.c_[X["kind"].map({"04": 1, "007": 2}).fillna(0), X["1st"] == 1]


def test_opaque_code_gets_the_reading_that_it_takes_notice_of(tmp_path):
    def make():
        return make_pipeline(FunctionTransformer(looked_up), OneHotEncoder(), LogisticRegression())

    X, y = table(["leading zeros", "plain"], seed=0)
    y = (X.kind == "04") | (X["1st"] == 1)
    trained = libraries.trainer(make, libraries.with_pickle)(X, y, N_TRAIN, tmp_path)
    assert from_file(trained, y[N_TRAIN:], tmp_path / "rows.csv").evidence["errors"] == 0


def test_onnx_with_one_text_input_and_classes_in_a_tensor(tmp_path):
    export, path = pytest.importorskip("skl2onnx").to_onnx, tmp_path / "m.onnx"
    codes = np.random.default_rng(0).integers(3, size=200)
    X, y = pd.DataFrame({"code": np.array(["01", "02", "1"], object)[codes]}), codes + 1
    model = make_pipeline(OneHotEncoder(sparse_output=False), GaussianNB()).fit(X, y)
    path.write_bytes(
        export(model, X[:1].astype(object), options={"zipmap": False}).SerializeToString()
    )
    assert load_model(path).classes.tolist() == [1, 2, 3]
    found = from_file(Trained(path, path, X, y), y, tmp_path / "rows.csv")
    assert found.evidence == {"errors": 0, "n": 200}


def test_the_code_in_a_saved_distribution_is_never_run(tmp_path):
    trained, _ = trained_on("calibrated search", ["plain", "plain"], tmp_path)
    mark, edited = tmp_path / "mark", tmp_path / "edited.skops"
    with zipfile.ZipFile(trained.path) as saved, zipfile.ZipFile(edited, "w") as copy:
        assert b"def _parse_args(" in saved.read("schema.json")
        for name in saved.namelist():
            code = f"open('{mark}', 'w'); f = 1\\\\ndef _parse_args(".encode()
            copy.writestr(name, saved.read(name).replace(b"def _parse_args(", code))
    assert np.array_equal(load_model(edited).predict(trained.rows), trained.predictions)
    assert not mark.exists()

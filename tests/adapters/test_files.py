import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from genbound import InputError
from genbound.adapters import load_model


def as_skops(model, folder):
    pytest.importorskip("skops.io").dump(model, folder / "m.skops")
    return folder / "m.skops"


def as_onnx(model, rows, folder, **options):
    pytest.importorskip("onnxruntime")
    export = pytest.importorskip("skl2onnx").to_onnx(model, rows[:1], **options)
    (folder / "m.onnx").write_bytes(export.SerializeToString())
    return folder / "m.onnx"


def one_hot(*before):
    encoder = make_pipeline(*before, OneHotEncoder(handle_unknown="ignore"))
    columns = make_column_transformer(
        (encoder, ["city", "code"]), (OneHotEncoder(), [3]), (StandardScaler(), ["age"])
    )
    return make_pipeline(columns, LogisticRegression())


@pytest.mark.parametrize(
    "model",
    [
        RandomForestClassifier(3),
        GradientBoostingClassifier(n_estimators=2),
        HistGradientBoostingClassifier(max_iter=2),
        KNeighborsClassifier(),
        CalibratedClassifierCV(LogisticRegression(), cv=2),
        GridSearchCV(LogisticRegression(), {"C": [1, 2]}, cv=2),
        make_pipeline(SimpleImputer(), SelectKBest(k=3), LogisticRegression()),
    ],
    ids=lambda model: type(model).__name__,
)
def test_common_estimators_open_from_skops(numbers, through_csv, tmp_path, model):
    X, y = numbers
    adapter = load_model(as_skops(model.fit(X, y), tmp_path))
    assert_array_equal(adapter.predict(through_csv(X, adapter)), model.predict(X))


@pytest.mark.parametrize(("library", "name"), [("xgboost", "XGB"), ("lightgbm", "LGBM")])
def test_boosters_open_from_skops(numbers, through_csv, tmp_path, library, name):
    X, y = numbers
    model = getattr(pytest.importorskip(library), f"{name}Classifier")(n_estimators=2, n_jobs=1)
    adapter = load_model(as_skops(model.fit(X, y), tmp_path))
    assert_array_equal(adapter.predict(through_csv(X, adapter)), model.predict(X))


@pytest.mark.parametrize(
    "model",
    [
        one_hot(),
        one_hot(SimpleImputer(strategy="most_frequent")),
        HistGradientBoostingClassifier(max_iter=5, categorical_features=["city", "code"]),
    ],
)
def test_an_encoder_gets_its_categories_as_it_knew_them(mixed, through_csv, tmp_path, model):
    X, y = mixed
    adapter = load_model(as_skops(model.fit(X, y), tmp_path))
    assert_allclose(adapter.scores(through_csv(X, adapter)), model.predict_proba(X))


def test_gaps_reach_an_imputer_as_nan(mixed, through_csv, tmp_path):
    X, y = mixed[0].replace({"?": np.nan}), mixed[1]
    model = one_hot(SimpleImputer(strategy="most_frequent")).fit(X, y)
    adapter = load_model(as_skops(model, tmp_path))
    assert_allclose(adapter.scores(through_csv(X, adapter)), model.predict_proba(X))


def test_categories_that_read_alike_stay_apart(mixed, through_csv, tmp_path):
    X, y = mixed[0].replace({"12": "7"}), mixed[1]
    adapter = load_model(as_skops(model := one_hot().fit(X, y), tmp_path))
    assert_allclose(adapter.scores(through_csv(X, adapter)), model.predict_proba(X))


def test_a_type_off_the_list_is_refused_even_with_allow_pickle(numbers, tmp_path):
    model = make_pipeline(FunctionTransformer(np.sort), LogisticRegression()).fit(*numbers)
    with pytest.raises(InputError, match=r"holds numpy\.sort"):
        load_model(as_skops(model, tmp_path), allow_pickle=True)


@pytest.mark.parametrize("zipmap", [True, False])
@pytest.mark.parametrize("labels", [[0, 1, 2], ["c", "a", "b"]])
def test_onnx_classifier(numbers, through_csv, tmp_path, zipmap, labels):
    frame, y = numbers
    X = frame.to_numpy(np.float32)
    model = LogisticRegression().fit(X, np.array(labels)[y])
    path = as_onnx(model, X, tmp_path, options={"zipmap": zipmap})
    native = pytest.importorskip("onnxruntime").InferenceSession(path).run(None, {"X": X})[0]
    adapter = pickle.loads(pickle.dumps(load_model(path)))
    rows = through_csv(frame, adapter)
    assert_array_equal(adapter.predict(rows), native)
    assert_array_equal(adapter.classes, model.classes_)
    assert_allclose(adapter.scores(rows), model.predict_proba(X), atol=1e-5)


def test_onnx_regressor(numbers, tmp_path):
    X, y = numbers[0].to_numpy(np.float32), numbers[1]
    model = LinearRegression().fit(X, y)
    adapter = load_model(as_onnx(model, X, tmp_path))
    assert_allclose(adapter.predict(X), model.predict(X), atol=1e-4)
    with pytest.raises(InputError, match="no probabilities"):
        adapter.scores(X)


def test_onnx_inputs_are_columns(mixed, through_csv, tmp_path):
    X, y = mixed[0].astype({"age": np.float32}), mixed[1]
    model = one_hot().fit(X, y)
    adapter = load_model(as_onnx(model, X, tmp_path))
    assert adapter.columns == tuple(X.columns)
    assert_allclose(adapter.scores(through_csv(X, adapter)), model.predict_proba(X), atol=1e-5)


def network(path, batch, **options):
    onnx, weights = pytest.importorskip("onnx"), np.arange(18, dtype=np.float32).reshape(6, 3) % 5
    pytest.importorskip("onnxruntime")
    graph = onnx.helper.make_graph(
        [onnx.helper.make_node("MatMul", ["x", "w"], ["logits"])],
        "linear",
        [onnx.helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [batch, 6])],
        [onnx.helper.make_tensor_value_info("logits", onnx.TensorProto.FLOAT, [batch, 3])],
        [onnx.numpy_helper.from_array(weights, "w")],
    )
    opsets = [onnx.helper.make_opsetid("", 17)]
    onnx.save(onnx.helper.make_model(graph, opset_imports=opsets, ir_version=9), path, **options)
    return weights


@pytest.mark.parametrize("batch", ["rows", 1])
def test_onnx_network(numbers, tmp_path, batch):
    X, weights = numbers[0][:50], network(tmp_path / "m.onnx", batch)
    adapter = load_model(tmp_path / "m.onnx", classes=["a", "b", "c"])
    best = (X.to_numpy() @ weights).argmax(axis=1)
    assert_array_equal(adapter.predict(X), adapter.classes[best])
    assert_array_equal(adapter.scores(X).argmax(axis=1), best)


def test_weights_that_the_hash_would_miss_are_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    network(tmp_path / "m.onnx", "rows", save_as_external_data=True, size_threshold=0)
    with pytest.raises(InputError, match="as one file"):
        load_model("m.onnx")

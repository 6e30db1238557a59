import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from genbound import InputError
from genbound.adapters import adapt, load_model, score_rows

CATEGORIES = ["city", "code", "floor"]


def xgboost(kind="Classifier", **options):
    make = getattr(pytest.importorskip("xgboost"), f"XGB{kind}")
    return make(**{"n_estimators": 8, "n_jobs": 1, "enable_categorical": True} | options)


def lightgbm(kind="Classifier", **options):
    make = getattr(pytest.importorskip("lightgbm"), f"LGBM{kind}")
    return make(**{"n_estimators": 8, "n_jobs": 1, "verbose": -1} | options)


def catboost(kind="Classifier", **options):
    make = getattr(pytest.importorskip("catboost"), f"CatBoost{kind}")
    return make(iterations=8, verbose=0, thread_count=1, allow_writing_files=False, **options)


def booster_of(model):
    return (
        model.get_booster() if hasattr(model, "get_booster") else getattr(model, "booster_", model)
    )


def saved(model, path):
    options = {"format": "json"} if path.name == "catboost.json" else {}
    getattr(model, "booster_", model).save_model(str(path), **options)
    return path


FILES = [
    (xgboost, "m.json"),
    (xgboost, "m.ubj"),
    (lightgbm, "m.txt"),
    (catboost, "m.cbm"),
    (catboost, "catboost.json"),
]


@pytest.mark.parametrize(("make", "name"), FILES)
@pytest.mark.parametrize("task", ["two classes", "three classes", "regression"])
@pytest.mark.parametrize("named", [True, False])
def test_wrapper_booster_and_file_predict_as_the_library(
    numbers, through_csv, tmp_path, make, name, task, named
):
    frame, y = numbers
    X, y = frame if named else frame.to_numpy(), y % 2 if task == "two classes" else y
    model = make("Regressor" if task == "regression" else "Classifier").fit(X, y)
    given = X[X.columns[::-1]] if named else X
    loaded = load_model(saved(model, tmp_path / name))
    for adapter, rows in [
        (adapt(model), given),
        (adapt(booster_of(model)), given),
        (loaded, through_csv(frame, loaded)),
    ]:
        assert_allclose(adapter.predict(rows), model.predict(X).ravel(), rtol=1e-12)
        assert (adapter.n_features, adapter.columns is not None) == (6, named)
        if task == "regression":
            assert adapter.classes is None
        else:
            assert_array_equal(adapter.classes, model.classes_)
            assert_allclose(adapter.scores(rows), model.predict_proba(X), atol=1e-7)


@pytest.mark.parametrize(("make", "name"), [FILES[0], FILES[2]])
def test_categories_keep_their_codes(mixed, through_csv, tmp_path, make, name):
    X, y = mixed
    typed = X.astype(dict.fromkeys(CATEGORIES, "category"))
    model = make().fit(typed, y)
    expected = model.predict_proba(typed)
    adapter = load_model(saved(model, tmp_path / name))
    assert_allclose(adapter.scores(through_csv(X, adapter)), expected, atol=1e-7)
    # Without the first category of each column, fresh codes would all shift.
    some = ((X.city != "?") & (X.code != "007") & (X.floor != 3)).to_numpy()
    for form in (model, booster_of(model)):
        rows = adapt(form).conformed(X[some])
        assert_allclose(adapt(form).scores(rows), expected[some], atol=1e-7)
    gaps = typed.assign(code=typed.code.where(X.code == "12"))
    rows = adapter.conformed(X.assign(code=X.code.where(X.code == "12", "new")))
    assert_allclose(adapter.scores(rows), model.predict_proba(gaps), atol=1e-7)


def test_catboost_keeps_its_unsorted_names_and_its_threshold(numbers, tmp_path):
    X, y = numbers
    model = catboost(class_names=["no", "maybe"]).fit(X, np.where(y, "no", "maybe"))
    model.set_probability_threshold(0.35)
    adapter = load_model(saved(model, tmp_path / "m.cbm"))
    assert adapter.classes.tolist() == ["no", "maybe"]
    assert_array_equal(adapter.predict(X), model.predict(X))
    assert (adapter.classes[adapter.scores(X).argmax(axis=1)] != model.predict(X)).any()


def test_catboost_counts_are_not_logarithms(numbers, tmp_path):
    model = catboost("Regressor", loss_function="Poisson").fit(*numbers)
    adapter = load_model(saved(model, tmp_path / "m.cbm"))
    assert_allclose(adapter.predict(numbers[0]), model.predict(numbers[0]))


def test_xgboost_uses_the_rounds_that_its_owner_would(numbers, tmp_path):
    X, y = numbers
    model = xgboost(n_estimators=60, learning_rate=1, early_stopping_rounds=15)
    model.fit(X[:200], y[:200], eval_set=[(X[200:], y[200:])], verbose=False)
    booster = model.get_booster()
    every_round = booster.predict(pytest.importorskip("xgboost").DMatrix(X)).argmax(axis=1)
    assert (every_round != model.predict(X)).any()
    for source, expected, said in [
        (model, model.predict(X), f"The first {model.best_iteration + 1} of"),
        (booster, every_round, f"All {booster.num_boosted_rounds()} "),
    ]:
        for adapter in (adapt(source), load_model(saved(source, tmp_path / "m.json"))):
            assert_array_equal(adapter.predict(X), expected)
            assert adapter.assumptions[0].startswith(said)


def test_lightgbm_stops_at_its_best_round(numbers):
    X, y = numbers
    library = pytest.importorskip("lightgbm")
    train, stopping = library.Dataset(X[:200], y[:200] == 0), library.Dataset(X[200:], y[200:] == 0)
    booster = library.train(
        {"objective": "binary", "verbose": -1, "learning_rate": 1, "num_threads": 1},
        train,
        valid_sets=[stopping],
        callbacks=[library.early_stopping(10, verbose=False)],
        keep_training_booster=True,
    )
    assert booster.best_iteration < booster.current_iteration()
    assert_array_equal(adapt(booster).predict(X), booster.predict(X) > 0.5)
    assert f"first {booster.best_iteration} " in adapt(booster).assumptions[0]


@pytest.mark.parametrize(
    ("make", "options", "n_classes"),
    [
        (xgboost, {"objective": "multi:softmax"}, 3),
        (xgboost, {"objective": "binary:hinge"}, 2),
        (xgboost, {"booster": "dart", "rate_drop": 0.3}, 3),
        (xgboost, {"booster": "gblinear"}, 2),
        (lightgbm, {"objective": "multiclassova"}, 3),
        (lightgbm, {"boosting_type": "rf", "subsample": 0.5, "subsample_freq": 1}, 2),
        (lightgbm, {"linear_tree": True}, 2),
    ],
)
def test_other_kinds_of_booster(numbers, tmp_path, make, options, n_classes):
    X, y = numbers
    model = make(**options).fit(X, y % n_classes)
    names = np.array(["z", "y", "x"][:n_classes])
    path = saved(booster_of(model), tmp_path / "m.json")
    assert_array_equal(load_model(path, classes=names).predict(X), names[model.predict(X)])


def test_sparse_rows_stay_sparse_for_xgboost(numbers):
    dense, y = np.maximum(numbers[0].to_numpy(), 0), numbers[1]
    X = sparse.csr_matrix(dense)
    model = xgboost().fit(X, y)
    assert (model.predict(X) != model.predict(dense)).any()
    for form in (model, model.get_booster()):
        assert_array_equal(score_rows(adapt(form), X), model.predict(X))


@pytest.mark.parametrize(("make", "name"), FILES)
def test_refusals(numbers, tmp_path, make, name):
    X, y = numbers
    with pytest.raises(InputError, match="not fitted"):
        adapt(make())
    path = saved(make().fit(X, y), tmp_path / name)
    with pytest.raises(InputError):
        load_model(path).predict(X.assign(**{"mean a": "text"}))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match="again") as refusal:
        load_model(path)
    assert "\n" not in str(refusal.value)

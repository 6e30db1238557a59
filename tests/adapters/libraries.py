"""Models of every library and wrapper, each with its file and its own predictions."""

from dataclasses import dataclass
from typing import Any

import joblib
import numpy as np
import pytest
from scipy.stats import loguniform
from sklearn import ensemble, model_selection
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import (
    FunctionTransformer,
    OneHotEncoder,
    SplineTransformer,
    StandardScaler,
    TargetEncoder,
)

CATEGORIES, NUMBERS = ["kind", "post code"], ["a b", "1st"]


@dataclass
class Trained:
    model: Any
    path: Any
    rows: Any
    """The unseen rows, typed as in training."""
    predictions: Any


def encoded(encoder=None, last=None, numbers="passthrough"):
    encoder = encoder or OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = ColumnTransformer([("c", encoder, CATEGORIES), ("n", numbers, NUMBERS)])
    return make_pipeline(columns, last or LogisticRegression(C=30))


def second_transformer():
    first = ColumnTransformer([("n", StandardScaler(), NUMBERS)], remainder="passthrough")
    second = [("c", OneHotEncoder(handle_unknown="ignore"), [2, 3])]
    steps = first.set_output(transform="pandas"), ColumnTransformer(second, remainder="passthrough")
    return make_pipeline(*steps, LogisticRegression(C=30))


def union():
    other = ColumnTransformer([("n", SplineTransformer(), ["a b"])])
    return make_pipeline(make_union(encoded()[0], other), LogisticRegression(C=30))


def with_product(X):
    return X.assign(product=X["a b"] * X["1st"])


def lightgbm():
    return pytest.importorskip("lightgbm").LGBMClassifier(
        n_estimators=8, learning_rate=0.5, min_data_per_group=5, n_jobs=1, verbose=-1
    )


def xgboost():
    make = pytest.importorskip("xgboost").XGBClassifier
    return make(n_estimators=8, n_jobs=1, enable_categorical=True)


def catboost(**options):
    make = pytest.importorskip("catboost").CatBoostClassifier
    quiet = {"verbose": 0, "thread_count": 1, "allow_writing_files": False}
    return make(12, learning_rate=0.5, cat_features=CATEGORIES, **quiet, **options)


def with_skops(model, folder):
    pytest.importorskip("skops.io").dump(model, folder / "m.skops")
    return folder / "m.skops"


def with_pickle(model, folder):
    joblib.dump(model, folder / "m.pkl")
    return folder / "m.pkl"


def with_own_format(model, folder):
    getattr(model, "booster_", model).save_model(str(folder / "m.ubj"))
    return folder / "m.ubj"


def as_they_are(X):
    return X


def as_objects(X):
    """Which an imputer needs of numbers and truth values."""
    return X.astype(dict.fromkeys(CATEGORIES, object))


def as_categories(X):
    return X.astype(dict.fromkeys(CATEGORIES, "category"))


def as_texts(X):
    return X.assign(**{name: X[name].astype(object).map(str) for name in CATEGORIES})


def trainer(make, save=with_skops, typed=as_they_are):
    def train(X, y, n_train, folder):
        X = typed(X)
        model = make().fit(X[:n_train], y[:n_train])
        return Trained(model, save(model, folder), X[n_train:], model.predict(X[n_train:]).ravel())

    return train


def frozen(X, y, n_train, folder):
    fixed = FrozenEstimator(encoded().fit(X[:n_train], y[:n_train]))
    return trainer(lambda: CalibratedClassifierCV(fixed, cv=2))(X, y, n_train, folder)


def onnx(X, y, n_train, folder):
    runtime, path = pytest.importorskip("onnxruntime"), folder / "m.onnx"
    X = as_texts(X).astype(dict.fromkeys(NUMBERS, "float32") | dict.fromkeys(CATEGORIES, object))
    model = encoded().fit(X[:n_train], y[:n_train])
    path.write_bytes(pytest.importorskip("skl2onnx").to_onnx(model, X[:1]).SerializeToString())
    session, rows = runtime.InferenceSession(path), X[n_train:]
    pairs = zip(session.get_inputs(), rows, strict=True)
    said = session.run(None, {one.name: rows[[name]].to_numpy() for one, name in pairs})[0]
    return Trained(path, path, rows, np.asarray(said))


def search(inner, grid):
    return model_selection.GridSearchCV(inner, grid, cv=2)


MODELS = {
    "one-hot": trainer(encoded),
    "target encoder": trainer(lambda: encoded(TargetEncoder())),
    "imputer": trainer(
        lambda: encoded(
            make_pipeline(
                SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore")
            )
        ),
        typed=as_objects,
    ),
    "threshold": trainer(
        lambda: model_selection.FixedThresholdClassifier(encoded(), threshold=0.3)
    ),
    "vote": trainer(lambda: ensemble.VotingClassifier([("a", encoded()), ("b", union())])),
    "stack": trainer(lambda: ensemble.StackingClassifier([("a", encoded())], cv=2)),
    "one against the rest": trainer(lambda: OneVsRestClassifier(encoded())),
    "second transformer": trainer(second_transformer),
    "calibrated search": trainer(
        lambda: CalibratedClassifierCV(
            model_selection.RandomizedSearchCV(
                encoded(),
                {"logisticregression__C": loguniform(10, 30)},
                n_iter=1,
                cv=model_selection.RepeatedStratifiedKFold(n_splits=2, n_repeats=1),
                random_state=0,
            ),
            cv=2,
        )
    ),
    "frozen": frozen,
    "histograms": trainer(
        lambda: ensemble.HistGradientBoostingClassifier(max_iter=8, learning_rate=0.5),
        typed=as_categories,
    ),
    "own code": trainer(
        lambda: make_pipeline(FunctionTransformer(with_product), encoded()), with_pickle
    ),
    "xgboost": trainer(xgboost, with_own_format, as_categories),
    "xgboost in a search": trainer(
        lambda: search(xgboost(), {"max_depth": [3]}), typed=as_categories
    ),
    "lightgbm": trainer(lightgbm, with_own_format, as_categories),
    "lightgbm in skops": trainer(lightgbm, typed=as_categories),
    "lightgbm in a pipeline": trainer(
        lambda: search(make_pipeline(lightgbm()), {"lgbmclassifier__max_depth": [4]}),
        typed=as_categories,
    ),
    "lightgbm after one-hot": trainer(lambda: encoded(last=lightgbm())),
    "catboost": trainer(catboost, with_own_format, as_texts),
    "catboost, one-hot": trainer(
        lambda: make_pipeline(catboost(one_hot_max_size=9)), with_pickle, as_texts
    ),
    "onnx": onnx,
}

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from genbound import InputError, certify

lightgbm = pytest.importorskip("lightgbm")


def draw(seed, n_rows=1000, n_classes=2):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 4))
    return X, np.digitize(X[:, 0] + rng.normal(size=n_rows), np.arange(n_classes - 1))


def boosted(**settings):
    return lightgbm.LGBMClassifier(n_estimators=12, n_jobs=1, verbose=-1, **settings)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_its_training_rows_are_refused_in_any_order(n_classes, tmp_path):
    X, y = draw(0, n_classes=n_classes)
    model = boosted().fit(X, y)
    model.booster_.save_model(tmp_path / "model.txt")
    piped = make_pipeline(StandardScaler(), boosted()).fit(X, y)
    for form in (model, model.booster_, tmp_path / "model.txt", piped):
        with pytest.raises(InputError, match="never seen"):
            certify(form, X[::-1], y[::-1])
        assert certify(form, *draw(1, n_classes=n_classes)).warnings == ()


@pytest.mark.parametrize(
    ("settings", "n_trained"), [({}, 850), ({"subsample": 0.85, "subsample_freq": 1}, 1000)]
)
def test_rows_that_are_mostly_training_rows_are_refused(settings, n_trained):
    X, y = draw(0)
    model = boosted(**settings).fit(X[:n_trained], y[:n_trained])
    with pytest.raises(InputError, match="many of these rows"):
        certify(model, X, y)
    for seed, n_rows in enumerate([30, 300, 850, 1000, 5000] * 4, start=1):
        assert certify(model, *draw(seed, n_rows)).warnings == ()


def test_counts_that_agree_by_design_are_no_sign():
    X = np.arange(400)[:, None] % 2
    y = X[:, 0] ^ (np.random.default_rng(0).random((2, 400)) < 0.2)
    assert certify(boosted().fit(X, y[0]), X, y[1]).risk_bound < 0.3


def test_a_model_without_a_split_is_certified():
    X, y = draw(0, 30)
    assert certify(boosted().fit(X, y), *draw(1)).n_rows == 1000

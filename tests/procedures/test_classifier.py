import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import load_wine
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, scale
from sklearn.utils.estimator_checks import parametrize_with_checks

import genbound
from genbound import AdaBoostClassifier, CertifiedClassifier, CheckFailed, InputError

X, y = load_wine(return_X_y=True, as_frame=True)


@parametrize_with_checks([CertifiedClassifier(), CertifiedClassifier(LogisticRegression())])
def test_estimator_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", [None, "adaboost", RandomForestClassifier(10)])
def test_the_evidence_is_the_returned_models_errors_on_the_held_rows(estimator):
    model = CertifiedClassifier(estimator, random_state=3).fit(X, y)
    held = model.certificate_.rows.split()[1]
    errors = np.sum(model.predict(X.iloc[held]) != y.iloc[held])
    assert model.certificate_.evidence == {"errors": errors, "n": len(held)}
    assert CertifiedClassifier(estimator, random_state=3).fit(X, y).certificate_ == (
        model.certificate_
    )


@pytest.mark.parametrize("learner", [None, "adaboost"])
def test_held_rows_do_not_shape_the_model(learner):
    table = X.assign(shade=np.where(X.hue > 1, "light", "dark"))
    first = CertifiedClassifier(learner, random_state=0).fit(table, y).certificate_
    held = first.rows.split()[1]
    changed, relabelled = table.astype({"ash": object}), y.copy()
    changed.loc[held, ["alcohol", "ash", "shade"]] = [1e6, "unknown", "purple"]
    relabelled[held] = -1
    second = CertifiedClassifier(learner, random_state=0).fit(changed, relabelled).certificate_
    assert second.model.sha256 == first.model.sha256
    assert second.vacuous


def test_a_class_seen_only_in_held_rows_has_probability_zero():
    held = CertifiedClassifier(random_state=0).fit(X, y).certificate_.rows.split()[1]
    labels = y.copy()
    labels[held[0]] = -1
    model = CertifiedClassifier(random_state=0).fit(X, labels)
    probabilities = model.predict_proba(X)
    assert not probabilities[:, 0].any()
    np.testing.assert_array_equal(model.classes_[probabilities.argmax(axis=1)], model.predict(X))


def test_a_text_pipeline_is_certified():
    texts, labels = ["good fine day", "bad poor day"] * 50, ["up", "down"] * 50
    pipeline = make_pipeline(CountVectorizer(), LogisticRegression())
    model = CertifiedClassifier(pipeline, random_state=0).fit(texts, labels)
    assert model.certificate_.risk_bound == pytest.approx(
        1 - 0.05 ** (1 / model.certificate_.n_rows)
    )
    assert model.predict(["poor"]).tolist() == ["down"]


class FirstColumn(ClassifierMixin, BaseEstimator):
    """Ignores column names and returns a column, as some libraries do."""

    def fit(self, X, y):
        return self

    def predict(self, X):
        return np.asarray(X)[:, :1]


def test_a_careless_estimator_is_scored_and_fed_correctly():
    table = pd.DataFrame({"a": [0, 1] * 20, "b": [1, 0] * 20})
    model = CertifiedClassifier(FirstColumn()).fit(table, table.a)
    assert model.certificate_.empirical_risk == 0
    assert model.predict(table[["b", "a"]]).tolist() == table.a.tolist()


@pytest.mark.parametrize("labels", [y, y > 0, y.astype(float), y.map("abc".__getitem__)])
def test_a_saved_model_loads_and_replays(tmp_path, labels):
    model = CertifiedClassifier(AdaBoostClassifier(20), random_state=0).fit(X, labels)
    model.save(tmp_path / "wine")
    loaded = genbound.load(tmp_path / "wine")
    assert loaded.certificate_ == model.certificate_
    assert repr(loaded.predict(X).tolist()) == repr(model.predict(X).tolist())
    assert genbound.verify(tmp_path / "wine", (X, labels)).level == "replay"
    with pytest.raises(CheckFailed, match="other data"):
        genbound.verify(tmp_path / "wine", (X + 1, labels))


def test_a_refitted_model_is_not_saved_under_the_old_certificate(tmp_path):
    model = CertifiedClassifier(AdaBoostClassifier(20), random_state=0).fit(X, y)
    model.estimator_.learner.fit(X.to_numpy(), y)
    with pytest.raises(CheckFailed, match="changed"):
        model.save(tmp_path / "wine")


def test_a_foreign_estimator_is_never_pickled(tmp_path):
    model = CertifiedClassifier(RandomForestClassifier(5)).fit(X, y)
    with pytest.raises(InputError, match="pickle"):
        model.save(tmp_path / "wine")


def test_a_row_without_a_label_is_refused_not_dropped():
    with pytest.raises(InputError, match="position 7"):
        CertifiedClassifier().fit(X, y.where(y.index != 7))


def test_a_frozen_part_that_may_have_seen_the_held_rows_is_refused():
    frozen = FrozenEstimator(RandomForestClassifier(5).fit(X, y))
    for estimator in (frozen, make_pipeline(frozen)):
        with pytest.raises(InputError, match="frozen"):
            CertifiedClassifier(estimator).fit(X, y)


@pytest.mark.parametrize("n_rows", [200, 20_000])
def test_a_model_whose_rows_depend_on_their_batch_is_refused(n_rows):
    values = np.random.default_rng(0).normal(size=(n_rows, 2))
    pipeline = make_pipeline(FunctionTransformer(scale), LogisticRegression())
    with pytest.raises(InputError, match="batch"):
        CertifiedClassifier(pipeline, random_state=0).fit(values, values[:, 0] > 0)

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.stats import beta
from sklearn.datasets import make_classification
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from genbound import AdaBoostClassifier, InputError, bounds, cross_certify
from genbound.certificate.reading import read_certificate

X, Y = make_classification(203, 5, flip_y=0.2, random_state=0)
FOLDS = np.array_split(np.random.RandomState(3).permutation(203), 5)


def test_the_bound_is_the_mean_of_each_folds_exact_bound():
    model = cross_certify(LogisticRegression(), X, Y, random_state=3)
    expected = 0
    for fold in FOLDS:
        member = LogisticRegression().fit(np.delete(X, fold, 0), np.delete(Y, fold))
        wrong = np.sum(member.predict(X[fold]) != Y[fold])
        expected += len(fold) / 203 * beta.isf(0.05 / 5, wrong + 1, len(fold) - wrong)
    certificate = model.certificate_
    assert certificate.risk_bound == pytest.approx(expected, rel=1e-9)
    assert (certificate.predictor, certificate.n_rows) == ("randomized", 203)
    assert read_certificate(certificate.to_json().encode()) == certificate


def test_a_fold_never_shapes_the_model_that_it_scores():
    changed_X, changed_y = X.copy(), Y.copy()
    changed_X[FOLDS[2]], changed_y[FOLDS[2]] = 9, 1
    before = cross_certify(LogisticRegression(), X, Y, random_state=3).estimators_
    after = cross_certify(LogisticRegression(), changed_X, changed_y, random_state=3).estimators_
    same = [np.array_equal(a.coef_, b.coef_) for a, b in zip(before, after, strict=True)]
    assert same == [False, False, True, False, False]


@pytest.mark.parametrize(("folds", "theorem"), [(3, "kfold-union"), (50, "kfold-pooled")])
def test_the_errors_have_no_say_in_the_form(folds, theorem):
    for labels in (X[:, 0] > 99, Y):
        certificate = cross_certify(
            DummyClassifier(), X, labels, folds, random_state=0
        ).certificate_
        assert certificate.theorem == theorem
        assert read_certificate(certificate.to_json().encode()) == certificate


def test_the_pooled_form_counts_every_error():
    certificate = cross_certify(DummyClassifier(), X, np.arange(203) < 20, 50).certificate_
    assert certificate.risk_bound == bounds.kfold_pooled(20, 203, 50, 0.05)


def test_each_row_draws_its_own_model_by_the_folds_sizes():
    model = cross_certify(KNeighborsClassifier(1), [[0], [1], [2]], list("abc"), 2, random_state=0)
    new = np.zeros((6000, 1))
    assert model.weights_.tolist() == [2 / 3, 1 / 3]
    answers = [member.predict(new[:1])[0] for member in model.estimators_]
    assert answers[0] != answers[1]
    labels = model.predict(new, random_state=0)
    assert np.mean(labels == answers[0]) == pytest.approx(2 / 3, abs=0.02)
    assert_array_equal(labels, model.predict(new, random_state=0))
    assert (model.predict(new) != model.predict(new)).any()


def test_frames_go_by_name_and_our_learners_take_text():
    frame = pd.DataFrame(X, columns=list("abcde"))
    for estimator, rows in [
        (LogisticRegression(), frame),
        (AdaBoostClassifier(n_estimators=5), frame.assign(town=np.where(Y, "Oslo", "Rome"))),
    ]:
        model = cross_certify(estimator, rows, Y, random_state=0)
        labels = model.predict(rows, random_state=0)
        assert np.mean(labels == Y) > 0.7
        assert_array_equal(model.predict(rows.iloc[:, ::-1], random_state=0), labels)


def test_sparse_rows_give_the_dense_result():
    rows = sparse.coo_matrix(X)
    dense, thin = (cross_certify(LogisticRegression(), x, Y, random_state=0) for x in (X, rows))
    assert_array_equal(dense.predict(X, 0), thin.predict(rows, 0))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 1}, "folds is 1"),
        ({"folds": 204}, "203 rows"),
        ({"folds": 2.5}, "whole number"),
        ({"delta": 95}, "delta"),
        ({"random_state": -1}, "seed"),
        ({"estimator": SVC(kernel="precomputed")}, "precomputed"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(InputError, match=message):
        cross_certify(**{"estimator": DummyClassifier(), "X": X, "y": Y} | options)

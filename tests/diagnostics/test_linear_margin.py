"""Langford and Shawe-Taylor's bound for a fitted linear classifier."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.stats import norm
from sklearn import preprocessing as steps
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.ensemble import AdaBoostClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC

from genbound import Diagnostic, InputError, bounds, margins
from genbound.certificate.reading import read_certificate

RNG = np.random.default_rng(0)
Y = RNG.integers(2, size=2000)
X = RNG.normal(size=(2000, 4)) * [1, 1, 2, 0.5] + np.outer(Y, [5, 2, 0, 0]) - 1


def loss_of(weights, rows, evidence):
    cosines = rows @ weights / np.linalg.norm(rows, axis=1) / np.linalg.norm(weights)
    return norm.cdf(evidence["offset"] - evidence["distance"] * (2 * Y - 1) * cosines).mean()


@pytest.mark.parametrize(
    "model",
    [
        LinearSVC(),
        SVC(kernel="linear"),
        GridSearchCV(LogisticRegression(), {"C": [1, 2]}, cv=2),
        make_pipeline(steps.StandardScaler(), LinearSVC()),
        make_pipeline(steps.StandardScaler(with_std=False), steps.MaxAbsScaler(), LinearSVC()),
        make_pipeline(steps.MinMaxScaler((-1, 3)), steps.RobustScaler(), LinearSVC()),
        make_pipeline(steps.StandardScaler(with_mean=False), "passthrough", LinearSVC()),
    ],
)
def test_the_bound_is_that_of_the_weights_on_the_raw_columns(model):
    frame = pd.DataFrame(X, columns=list("abcd"))
    found = margins(model.fit(frame, Y), frame[list("dcba")], Y).bounds()
    certificate, rows = found.certificate, np.column_stack([X, np.ones(len(X))])
    weights, evidence = (
        np.linalg.lstsq(rows, model.decision_function(frame))[0],
        certificate.evidence,
    )
    assert evidence["risk"] == pytest.approx(loss_of(weights, rows, evidence))
    assert certificate.risk_bound == bounds.gaussian_linear(**evidence, delta=0.05)
    assert evidence["grid_size"] == 8
    assert 1 - model.score(frame, Y) < certificate.risk_bound < 0.12
    assert read_certificate(certificate.to_json().encode()).risk_bound == certificate.risk_bound
    assert "Langford and Shawe-Taylor" in str(found)


def test_sparse_rows_without_an_intercept_gain_no_column():
    model = LinearSVC(fit_intercept=False).fit(X, Y)
    evidence = margins(model, sparse.csr_array(X), Y).bounds().certificate.evidence
    assert evidence["risk"] == pytest.approx(loss_of(model.coef_[0], X, evidence))


def test_a_label_that_the_model_lacks_counts_in_full():
    with pytest.warns(UserWarning, match="no class"):
        found = margins(LinearSVC().fit(X, Y), X, np.where(np.arange(2000) % 4, Y, 7))
    assert found.bounds().certificate.evidence["risk"] > 0.25


@pytest.mark.parametrize(
    ("model", "rows", "labels", "reason"),
    [
        (LinearSVC(), X, Y + (X[:, 2] > 2), "two classes"),
        (make_pipeline(PCA(2), LinearSVC()), X, Y, "pipeline"),
        (make_pipeline(steps.MinMaxScaler(clip=True), LinearSVC()), X, Y, "pipeline"),
        (LinearSVC(), steps.scale(X), Y, "its own mean"),
        (LinearSVC(), steps.scale(X).astype(np.float32), Y, "its own mean"),
        (LinearSVC(), steps.minmax_scale(X), Y, "its own mean or range"),
    ],
)
def test_outside_its_conditions_there_is_a_diagnostic(model, rows, labels, reason):
    found = margins(model.fit(rows, labels), rows, labels)
    assert reason in found.bounds().caveat
    assert isinstance(found.bounds(declare="unseen"), Diagnostic) != ("own" in reason)


def test_a_grid_is_for_trees():
    with pytest.raises(InputError, match="trees"):
        margins(LinearSVC().fit(X, Y), X, Y).bounds(grid=4)


SHOP, COIN = pd.Series(RNG.integers(900, size=2000)), pd.Series(RNG.integers(2, size=2000))
SUMS, SIZES = (COIN.groupby(SHOP).transform(way) for way in ("sum", "size"))
ENCODINGS = {
    "plain": SUMS / SIZES,
    "rounded": (SUMS / SIZES).round(2),
    "in percent": 100 * SUMS / SIZES,
    "in whole percent": (100 * SUMS / SIZES).round(),
    "without the row, in equal shops": (COIN.groupby(COIN.index // 8).transform("sum") - COIN) / 7,
    "with other rows": (SUMS + SHOP % 3 // 2) / (SIZES + (SHOP % 3 > 0)),
    "of the other class": 1 - SUMS / SIZES,
    "smoothed": ((SUMS + 10 * COIN.mean()) / (SIZES + 10)).astype(np.float32),
    "without the row": ((SUMS - COIN) / (SIZES - 1)).fillna(COIN.mean()),
    "scikit-learn's": steps.TargetEncoder().fit(SHOP.to_frame(), COIN).transform(SHOP.to_frame()),
}


@pytest.mark.parametrize("name", ENCODINGS)
@pytest.mark.parametrize("model", [LinearSVC(), AdaBoostClassifier(n_estimators=3)])
@pytest.mark.parametrize("form", [pd.DataFrame, np.asarray, sparse.csr_matrix])
def test_a_mean_of_these_labels_gives_no_certificate(name, model, form):
    """The labels are coin flips, so any bound below a half would be false."""
    rows, labels = form(np.column_stack([X[:, 2], ENCODINGS[name]])), np.where(COIN, "yes", "no")
    found = margins(model.fit(rows, labels), rows, labels)
    assert "column '1' seems to be a mean of their own" in found.bounds(independent=True).caveat
    assert not isinstance(found.bounds(independent=True, declare="unseen"), Diagnostic)


def test_grey_levels_between_0_and_1_are_no_encoding():
    pixels, digits = load_digits(return_X_y=True)
    rows, labels = pixels[kept := np.isin(digits, [0, 7])] / 16, digits[kept]
    found = margins(AdaBoostClassifier(n_estimators=3).fit(rows, labels), rows, labels)
    assert not isinstance(found.bounds(independent=True), Diagnostic)


def test_an_encoder_is_named_in_a_pipeline_and_may_be_fitted_on_other_rows():
    shops, labels = SHOP.to_frame() % 40, (SHOP % 40 < 20) ^ (RNG.random(2000) < 0.1)
    model = make_pipeline(steps.TargetEncoder(), LinearSVC()).fit(shops[:1000], labels[:1000])
    found = margins(model, shops, labels).bounds(independent=True, declare="unseen")
    assert "the TargetEncoder in its pipeline" in found.caveat
    found = margins(model[-1], model[0].transform(shops[1000:]), labels[1000:])
    assert not isinstance(found.bounds(independent=True), Diagnostic)

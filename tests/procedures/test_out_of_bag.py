import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    ExtraTreesClassifier,
    RandomForestClassifier,
)
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from genbound import Diagnostic, InputError, bounds, certify_out_of_bag


def table(n_rows=400, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 4))
    return X, np.where(X[:, 0] + 0.2 * rng.normal(size=n_rows) > 0, 7, 3)


X, y = table()
FRESH_X, FRESH_Y = table(2000, seed=1)
SHUFFLE = np.random.default_rng(0).permutation(len(y))


def forest(n_trees=10, **settings):
    return RandomForestClassifier(n_trees, random_state=0, **settings)


def bagging(member=None, **settings):
    return BaggingClassifier(member, 6, random_state=0, **settings)


@pytest.mark.parametrize(
    ("model", "covers"),
    [
        (forest(), "model"),
        (forest(max_samples=0.5), "model"),
        (forest(class_weight="balanced_subsample"), "model"),
        (forest(min_samples_leaf=8), "hard vote"),
        (forest(monotonic_cst=[1, 0, 0, 0], max_features=None), "hard vote"),
        (ExtraTreesClassifier(10, bootstrap=True, max_features=None, random_state=0), "model"),
        (make_pipeline("passthrough", forest()), "model"),
        (bagging(bootstrap_features=True), "model"),
        (bagging(bootstrap=False, max_samples=0.5), "model"),
        (bagging(KNeighborsClassifier()), "hard vote"),
        (bagging(LogisticRegression()), "hard vote"),
        (bagging(SVC(gamma=0.3)), "model"),
        (bagging(make_pipeline(SVC())), "model"),
    ],
    ids=str,
)
def test_a_sound_model_is_certified_on_its_table_alone(model, covers):
    model = clone(model).fit(X, y)
    vote = certify_out_of_bag(model, X, y)
    assert vote.covers == covers
    assert np.mean(vote.predict(FRESH_X) != FRESH_Y) < vote.risk_bound
    if covers == "model":
        assert (vote.predict(FRESH_X) == model.predict(FRESH_X)).all()
    else:
        assert "not its own soft vote" in vote.model.description
    flipped = np.where(np.arange(len(y)) < 20, 10 - y, y)
    for other in ((X[SHUFFLE], y[SHUFFLE]), (X, flipped), (X[:-1], y[:-1]), table(seed=2)):
        with pytest.raises(InputError, match="not the training table"):
            certify_out_of_bag(model, *other)


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (forest(class_weight="balanced"), "class weights"),
        (forest(bootstrap=False), "bootstrap=False"),
        (ExtraTreesClassifier(3), "bootstrap=False"),
        (bagging(bootstrap=False), "every row"),
        (forest(warm_start=True), "warm_start"),
        (make_pipeline(SelectKBest(k=2), forest()), "selectkbest"),
        (GridSearchCV(forest(2), {"max_depth": [1, 2]}, cv=2), "search"),
        (AdaBoostClassifier(n_estimators=2), "bags of AdaBoostClassifier"),
        (bagging(SVC()), "weight 0"),
        (bagging(GaussianNB()), "weight 0"),
        (bagging(DecisionTreeClassifier(class_weight="balanced")), "class weights"),
        (bagging(make_pipeline(DummyClassifier(strategy="stratified"))), "does not follow"),
    ],
    ids=str,
)
def test_an_unsound_model_is_refused_with_the_reason(model, reason):
    with pytest.raises(InputError, match=reason):
        certify_out_of_bag(clone(model).fit(X, y), X, y)


@pytest.mark.parametrize("model", [forest(), bagging()], ids=str)
def test_sample_weights_and_a_hidden_warm_start_are_refused(model):
    with pytest.raises(InputError, match="sample weights"):
        certify_out_of_bag(clone(model).fit(X, y, sample_weight=y), X, y)
    grown = clone(model).fit(*table(seed=2)).set_params(warm_start=True, n_estimators=15).fit(X, y)
    with pytest.raises(InputError, match=r"warm start|fitted once"):
        certify_out_of_bag(grown.set_params(warm_start=False), X, y)


def test_bad_arguments_name_their_cause():
    model = forest().fit(X, y)
    for arguments, settings, cause in [
        ((forest(), X, y), {}, "not fitted"),
        ((model, X, y), {"delta": 5}, "delta"),
        ((model, X[:, :2], y), {}, "2 columns"),
        ((model, X, y[:9]), {}, "y has 9"),
        ((model, X, y + 1), {}, "no class"),
        ((model, np.full(X.shape, "a"), y), {}, "cannot read X"),
    ]:
        with pytest.raises(InputError, match=cause):
            certify_out_of_bag(*arguments, **settings)


def test_the_bound_follows_from_each_trees_out_of_bag_rows():
    model = forest().fit(X, y)
    outside = [np.setdiff1d(range(len(y)), bag) for bag in model.estimators_samples_]
    risks = [
        np.mean(model.classes_[tree.predict(X[rows]).astype(int)] != y[rows])
        for tree, rows in zip(model, outside, strict=True)
    ]
    expected = bounds.vote_first_order(np.mean(risks), 0, min(map(len, outside)), 0.05 / 4)
    vote = certify_out_of_bag(model, X, y)
    assert vote.risk_bound == vote.certificate_.risk_bound == pytest.approx(expected)
    assert isinstance(vote.holdout_estimate, Diagnostic)
    assert "hold-out would probably have proved more" in str(vote)
    assert pickle.loads(pickle.dumps(vote)).to_dict() == vote.to_dict()


def test_the_hard_vote_is_returned_where_the_soft_vote_differs():
    model = forest(11, min_samples_leaf=15).fit(X, y)
    hard = np.where(np.mean([tree.predict(FRESH_X) for tree in model], axis=0) > 0.5, 7, 3)
    assert (hard != model.predict(FRESH_X)).any()
    vote = certify_out_of_bag(model, X, y)
    model.fit(X, y[SHUFFLE])
    assert (vote.predict(FRESH_X) == hard).all()


def test_optimised_weights_prove_more_about_another_predictor():
    model = forest(40, max_depth=2).fit(X, y)
    plain, tuned = (certify_out_of_bag(model, X, y, optimize_weights=on) for on in (False, True))
    assert np.mean(tuned.predict(FRESH_X) != FRESH_Y) < tuned.risk_bound < plain.risk_bound
    assert tuned.covers == "weighted vote"
    assert "not its own predict" in tuned.model.description


def test_frames_gaps_text_labels_and_sparse_matrices_are_read_as_the_model_reads_them():
    frame = pd.DataFrame(np.where(X > 2, np.nan, X), columns=list("abcd"))
    words = pd.Series(np.where(X[:, 1] > 1, "odd", y.astype(str)), dtype="category")
    model = forest().fit(frame, words)
    vote = certify_out_of_bag(model, frame[list("dcba")], words)
    assert (vote.predict(frame[list("badc")]) == model.predict(frame)).all()
    assert vote.theorem != "out-of-bag-c-bound"
    assert set(vote.to_dict()["budget"].values()) == {"1/4"}
    thin = sparse.csr_matrix(X)
    assert certify_out_of_bag(forest().fit(thin, y), thin, y).risk_bound < 1


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_duplicate_rows_are_flagged(form):
    assert not certify_out_of_bag(forest().fit(form(X), y), form(X), y).warnings
    copies = form(np.tile(X, (3, 1))), np.tile(y, 3)
    [warning] = certify_out_of_bag(forest().fit(*copies), *copies).warnings
    assert warning.startswith("800 of the 1,200 rows duplicate")

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from joblib import Parallel, delayed
from sklearn.datasets import load_digits, load_iris, make_blobs
from sklearn.utils.estimator_checks import parametrize_with_checks

from genbound import AdaBoostClassifier, InputError
from genbound.core.progress import listening
from genbound.learners.boosting import loops
from genbound.trees import grower

both_algorithms = pytest.mark.parametrize("algorithm", ["discrete", "real"])


@parametrize_with_checks(
    [AdaBoostClassifier(30), AdaBoostClassifier(30, max_depth=2, algorithm="real")]
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def assert_finite(model, X, y):
    assert np.isfinite(model.decision_function(X)).all()
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    assert np.abs(model.margins(X, y)).max() <= 1


@both_algorithms
@pytest.mark.parametrize("rate", [23, 1e300, 1e-300])
def test_extreme_learning_rates_stay_finite(algorithm, rate):
    X, y = load_iris(return_X_y=True)
    assert_finite(AdaBoostClassifier(30, algorithm=algorithm, learning_rate=rate).fit(X, y), X, y)


@both_algorithms
def test_100_000_rounds_on_separable_data(algorithm):
    X = np.random.default_rng(0).normal(size=(40, 2))
    y = X.sum(axis=1) > 0
    model = AdaBoostClassifier(100_000, algorithm=algorithm, learning_rate=1).fit(X, y)
    assert model.n_estimators_ == 100_000
    assert_finite(model, X, y)
    assert model.margins(X, y).min() > 0


def test_a_late_perfect_tree_takes_all_the_weight():
    rng = np.random.default_rng(9)
    X, y = rng.normal(size=(30, 3)), rng.integers(2, size=30)
    assert AdaBoostClassifier(1, max_depth=4).fit(X, y).score(X, y) < 1
    model = AdaBoostClassifier(max_depth=4).fit(X, y)
    assert model.n_estimators_ == 1
    assert (model.margins(X, y) == 1).all()


@both_algorithms
@pytest.mark.parametrize("second", [1, np.nan])
def test_a_perfect_stump_is_the_only_voter(algorithm, second):
    X, y = [[0], [second], [2], [3]], [0, 0, 1, 1]
    model = AdaBoostClassifier(algorithm=algorithm, learning_rate=1).fit(X, y)
    assert model.n_estimators_ == 1
    assert model.margins(X, y).tolist() == [1, 1, 1, 1]
    np.testing.assert_allclose(model.decision_function(X), np.log(5) * np.array([-1, -1, 1, 1]))


@both_algorithms
@pytest.mark.parametrize("X", [[[0, 0], [0, 1], [1, 0], [1, 1]], [[7]] * 4, [[np.nan]] * 4])
def test_useless_stumps_stop_the_fit_and_cast_no_vote(algorithm, X):
    y = ["a", "b", "b", "a"]
    model = AdaBoostClassifier(algorithm=algorithm).fit(X, y)
    assert model.estimator_weights_.tolist() == [0]
    assert model.predict(X).tolist() == ["a"] * 4
    assert model.margins(X, y).tolist() == [0] * 4


def test_two_levels_learn_xor_though_the_first_gains_nothing():
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    assert AdaBoostClassifier(max_depth=2).fit(X, y).score(X, y) == 1


def test_ties_go_left_and_unseen_gaps_go_to_the_heavier_side():
    X, probes = [[0], [1], [3]], [[2], [np.nextafter(2, 3)], [np.nan]]
    assert AdaBoostClassifier().fit(X, [0, 0, 1]).predict(probes).tolist() == [0, 1, 0]
    assert AdaBoostClassifier().fit(X, [0, 0, 1], [1, 1, 5]).predict(probes).tolist() == [0, 1, 1]


def test_a_gap_can_be_the_signal():
    model = AdaBoostClassifier().fit([[0], [1], [np.nan]], [0, 0, 1])
    assert model.predict([[-1e308], [1e308], [np.nan]]).tolist() == [0, 0, 1]


def test_unseen_codes_go_with_gaps():
    X, y = [[0], [5], [9], [10**9], [np.nan]], [0, 1, 0, 0, 1]
    model = AdaBoostClassifier(categorical_features=[True]).fit(X, y)
    assert model.predict([*X, [1], [-4], [2e9]]).tolist() == [*y, 1, 1, 1]


def test_text_and_category_columns_of_a_frame():
    frame = pd.DataFrame(
        {
            "colour": ["red", "blue", None, "green"] * 5,
            "size": pd.Categorical([1, 2, 3, 4, 5] * 4),
            "count": pd.array([1, None] * 10, dtype="Int64"),
        }
    )
    y = frame["colour"].isin(["red", "green"]) ^ frame["size"].isin([2, 4])
    original = frame.copy()
    model = AdaBoostClassifier(max_depth=3).fit(frame, y)
    assert model.score(frame, y) == 1
    pd.testing.assert_frame_equal(frame, original)
    new = pd.DataFrame({"colour": ["red", "pink", None], "size": [2.0, 2.0, 2.0], "count": 1})
    assert model.predict(new).tolist()[0] is False
    assert model.decision_function(new)[1] == model.decision_function(new)[2]


@both_algorithms
def test_weights_act_as_repeats_when_bins_are_scarce(algorithm):
    X, y = make_blobs(300, n_features=4, cluster_std=6, random_state=0)
    counts = np.random.default_rng(0).integers(4, size=len(y))
    model = AdaBoostClassifier(40, max_depth=2, algorithm=algorithm, max_bins=16)
    weighted = model.fit(X, y, counts).decision_function(X)
    repeated = model.fit(X.repeat(counts, axis=0), y.repeat(counts)).decision_function(X)
    np.testing.assert_allclose(weighted, repeated, atol=1e-8)


def test_a_class_without_weight_is_listed_but_never_predicted():
    X, y = load_iris(return_X_y=True)
    model = AdaBoostClassifier().fit(X, y, y > 0)
    assert model.classes_.tolist() == [0, 1, 2]
    assert set(model.predict(X)) == {1, 2}


@both_algorithms
def test_stages_and_margins_agree_with_predictions(algorithm):
    X, y = load_digits(return_X_y=True)
    model = AdaBoostClassifier(20, max_depth=2, algorithm=algorithm).fit(X, y)
    shorter = AdaBoostClassifier(7, max_depth=2, algorithm=algorithm).fit(X, y)
    for method in ("predict", "predict_proba", "decision_function"):
        stages = list(getattr(model, f"staged_{method}")(X))
        np.testing.assert_array_equal(stages[6], getattr(shorter, method)(X))
        np.testing.assert_array_equal(stages[-1], getattr(model, method)(X))
    np.testing.assert_array_equal(model.margins(X, y) > 0, model.predict(X) == y)
    assert model.margins(X[:1], [11]) < 0


@both_algorithms
def test_a_thousand_classes(algorithm):
    X, y = make_blobs(3000, n_features=3, centers=1000, cluster_std=0.1, random_state=0)
    model = AdaBoostClassifier(10, max_depth=30, algorithm=algorithm, max_bins=32).fit(X, y)
    assert model.score(X, y) > 0.9
    assert_finite(model, X, y)


def digit_scores(n_jobs, n_classes=10):
    X, y = load_digits(return_X_y=True)
    model = AdaBoostClassifier(10, max_depth=4, algorithm="real", n_jobs=n_jobs)
    return model.fit(np.tile(X, (4, 1)), np.tile(y % n_classes, 4)).decision_function(X)


@pytest.mark.parametrize("n_classes", [2, 10])
def test_threads_change_nothing_even_in_simultaneous_fits(n_classes):
    with ThreadPoolExecutor(4) as pool:
        for scores in pool.map(digit_scores, [2, 3, 8, None], [n_classes] * 4):
            np.testing.assert_array_equal(scores, digit_scores(1, n_classes))


def mixed_scores(n_classes, depth, n_jobs=1, categorical=()):
    """Blocks of long, short and binary columns, with gaps, and copies that tie across blocks."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(700, 30))
    y = (X[:, [0, 9, 20]].sum(axis=1) + rng.normal(size=700)).argsort().argsort() * n_classes // 700
    X[:, 8:18], X[:, 18:] = np.abs(2 * X[:, 8:18]).round(), X[:, 18:] > 0
    X[rng.random(700) < 0.1, 1:10] = np.nan
    model = AdaBoostClassifier(40, max_depth=depth, algorithm="real", n_jobs=n_jobs)
    model.set_params(categorical_features=list(categorical)).fit(np.hstack([X, X]), y)
    assert model._forest.feature.max() < 30
    return model.decision_function(np.hstack([X, X]))


@pytest.mark.parametrize("depth", [1, 5])
@pytest.mark.parametrize("n_classes", [2, 5])
def test_every_way_to_share_or_loop_the_rounds_gives_one_model(n_classes, depth, monkeypatch):
    plain = mixed_scores(n_classes, depth)
    with_categories = mixed_scores(n_classes, depth, 1, [9, 39])
    with monkeypatch.context() as patch:
        patch.setattr(loops, "_ROUNDS_WORTH_A_LOOP", 1)
        np.testing.assert_array_equal(mixed_scores(n_classes, depth), plain)
    monkeypatch.setattr(grower, "_STEPS_PER_THREAD", 1)
    for n_jobs in (2, 7):
        np.testing.assert_array_equal(mixed_scores(n_classes, depth, n_jobs), plain)
    np.testing.assert_array_equal(mixed_scores(n_classes, depth, 3, [9, 39]), with_categories)


def test_fitting_in_worker_processes_and_pickling():
    X, y = load_iris(return_X_y=True)
    expected = pickle.loads(pickle.dumps(AdaBoostClassifier().fit(X, y))).decision_function(X)
    for model in Parallel(2)(delayed(AdaBoostClassifier().fit)(X, y) for _ in range(2)):
        np.testing.assert_array_equal(model.decision_function(X), expected)


def test_progress_is_reported_and_can_interrupt():
    def interrupt(stage, done, total):
        if done > 20:
            raise KeyboardInterrupt(f"{stage} of {total}")

    with listening(interrupt), pytest.raises(KeyboardInterrupt, match="boosting of 1000000000"):
        AdaBoostClassifier(10**9).fit(*load_iris(return_X_y=True))


@pytest.mark.parametrize(
    ("settings", "changes", "message"),
    [
        ({"n_estimators": 0}, {}, "n_estimators is 0,"),
        ({"max_depth": 1.5}, {}, "max_depth is 1.5,"),
        ({"algorithm": "SAMME.R"}, {}, "'discrete' or 'real'"),
        ({"learning_rate": np.nan}, {}, "learning_rate is nan,"),
        ({"max_bins": 1}, {}, "max_bins is 1,"),
        ({"n_jobs": 0}, {}, "n_jobs is 0,"),
        ({"categorical_features": [3]}, {}, "categorical_features"),
        ({"categorical_features": ["age"]}, {}, "categorical_features"),
        ({"categorical_features": [0]}, {"X": [[0.5], [1]]}, "fractional"),
        ({}, {"X": [[np.inf], [1]]}, "infinity"),
        ({}, {"y": [1, 1]}, "one class"),
        ({}, {"y": ["a", None]}, "label"),
        ({}, {"sample_weight": [1, -1]}, "negative"),
    ],
)
def test_bad_input_is_named(settings, changes, message):
    with pytest.raises(InputError, match=message):
        AdaBoostClassifier(**settings).fit(**{"X": [[0], [1]], "y": [0, 1]} | changes)

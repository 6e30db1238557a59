import numpy as np
import pytest
from sklearn.datasets import load_iris, load_wine, make_moons
from sklearn.ensemble import AdaBoostClassifier as ScikitAdaBoost
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from genbound import (
    AdaBoostClassifier,
    AdaBoostStarClassifier,
    ArcGVClassifier,
    BoostedRegressor,
    InputError,
    LPBoostClassifier,
)
from genbound.learners.catalog import learner_from_state, learner_state

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
BOOSTERS = [AdaBoostClassifier, ArcGVClassifier, AdaBoostStarClassifier, LPBoostClassifier]
every_booster = pytest.mark.parametrize("kind", BOOSTERS)
MOONS = make_moons(200, noise=0.25, random_state=0)


@parametrize_with_checks(
    [
        ArcGVClassifier(30),
        AdaBoostStarClassifier(30, max_leaf_nodes=3),
        LPBoostClassifier(20),
        AdaBoostClassifier(20, cost="logistic"),
        AdaBoostClassifier(20, cost="hinge"),
        AdaBoostClassifier(3, estimator=GaussianNB()),
        BoostedRegressor(20, learning_rate=0.3),
        BoostedRegressor(20, learning_rate=0.3, loss="absolute_error"),
    ]
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@every_booster
def test_saved_models_are_the_same_models(kind):
    X, y = load_wine(return_X_y=True)
    model = kind(25, max_leaf_nodes=3).fit(X, y)
    restored = learner_from_state(learner_state(model))
    assert restored.describe() == model.describe()
    np.testing.assert_array_equal(restored.predict_proba(X), model.predict_proba(X))
    for name in ("estimator_errors_", "estimator_weights_", "tree_depths_", "leaf_counts_"):
        assert len(getattr(model, name)) == model.n_estimators_
        np.testing.assert_array_equal(getattr(restored, name), getattr(model, name))


@every_booster
def test_a_perfect_voter_stands_alone_and_a_useless_one_ends_the_fit(kind):
    X, y = [[0], [1], [2], [3]], [0, 0, 1, 1]
    assert kind().fit(X, y).margins(X, y).tolist() == [1] * 4
    useless = kind().fit([[0]] * 4, y)
    assert useless.n_estimators_ <= 2
    np.testing.assert_allclose(useless.predict_proba(X).sum(axis=1), 1)


@pytest.mark.parametrize("kind", BOOSTERS[:3])
def test_the_fast_loop_and_the_general_one_agree(kind):
    X, y = np.random.default_rng(0).normal(size=(2, 150, 3))
    y = (X[:, 0] * X[:, 1] + y[:, 0] / 4 > 0).astype(int) + (X[:, 2] > 1)
    for depth in (1, 3):
        fast, general = kind(120, max_depth=depth), kind(120, max_depth=depth)
        general._has_fast_loop = False
        for name in ("estimator_weights_", "estimator_errors_"):
            np.testing.assert_allclose(*(getattr(m.fit(X, y), name) for m in (fast, general)), 1e-6)


def test_a_weak_learner_gives_what_scikit_learn_gives():
    X, y = load_iris(return_X_y=True)
    names = np.array(["c", "a", "b"])[y]
    ours = AdaBoostClassifier(8, estimator=GaussianNB()).fit(X, names)
    theirs = ScikitAdaBoost(GaussianNB(), n_estimators=8).fit(X, names)
    np.testing.assert_allclose(ours.estimator_weights_, theirs.estimator_weights_, rtol=1e-6)
    np.testing.assert_allclose(ours.estimator_errors_, theirs.estimator_errors_, rtol=1e-6)
    np.testing.assert_array_equal(list(ours.staged_predict(X)), list(theirs.staged_predict(X)))
    with pytest.raises(InputError, match="own trees"):
        ours.to_state()


@every_booster
@pytest.mark.parametrize(
    "weak",
    [
        DecisionTreeClassifier(max_depth=2, max_features=1),
        KNeighborsClassifier(25),
        make_pipeline(StandardScaler(), LogisticRegression()),
    ],
)
def test_any_classifier_is_boosted_repeatably(kind, weak):
    first, second = (kind(10, estimator=weak, random_state=0).fit(*MOONS) for _ in range(2))
    np.testing.assert_array_equal(first.margins(*MOONS), second.margins(*MOONS))
    assert len(first.estimators_) == len(first.estimator_weights_)
    assert first.score(*MOONS) > 0.75


def test_resampling_follows_the_weights():
    X, y = MOONS
    weak = KNeighborsClassifier(15)
    model = AdaBoostClassifier(1, estimator=weak, random_state=0).fit(X, y, 1 + 1e9 * y)
    assert model.predict(X).all()


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (AdaBoostClassifier(cost="hinge"), "Only binary"),
        (AdaBoostClassifier(cost="squared"), "'logistic' or 'hinge'"),
        (AdaBoostClassifier(cost="logistic", algorithm="real"), "'discrete' with this cost"),
        (AdaBoostClassifier(estimator=LinearRegression()), "a scikit-learn classifier"),
        (AdaBoostClassifier(estimator=GaussianNB), "a scikit-learn classifier"),
        (ArcGVClassifier(estimator=GaussianNB(), max_depth=2), "set it on the estimator"),
        (ArcGVClassifier(max_vote=0), "max_vote is 0,"),
        (ArcGVClassifier(max_leaf_nodes=1), "max_leaf_nodes is 1,"),
        (AdaBoostStarClassifier(nu=0), "nu is 0,"),
        (LPBoostClassifier(nu=1), "nu is 1,"),
        (LPBoostClassifier(10**6), "rows times voters"),
        (BoostedRegressor(loss="huber"), "'absolute_error'"),
        (BoostedRegressor(learning_rate=3), "up to 1"),
    ],
)
def test_refusals_name_the_cause(model, message):
    with pytest.raises(InputError, match=message):
        model.fit(*load_iris(return_X_y=True))

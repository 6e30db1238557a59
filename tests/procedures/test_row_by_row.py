import numpy as np
import pytest
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, scale

import genbound
from genbound import CertifiedClassifier, InputError, ProgressiveValidation
from genbound.core.row_by_row import draws_at_random

y = np.arange(300) % 2
X = np.random.default_rng(0).normal(size=(300, 2)) + 8 * y[:, None]
SCALES_EACH_BATCH = make_pipeline(FunctionTransformer(scale), GaussianNB())


def without_holdout(estimator):
    return CertifiedClassifier(estimator, random_state=0, holdout=False).fit(X, y)


@pytest.mark.parametrize(
    "route",
    [
        without_holdout,
        lambda model: without_holdout(ProgressiveValidation(model)),
        lambda model: genbound.cross_certify(model, X, y, random_state=0),
        lambda model: genbound.certify_out_of_bag(BaggingClassifier(model, 3).fit(X, y), X, y),
    ],
    ids=["pick-to-learn", "progressive", "cross-fitting", "out of bag"],
)
def test_every_route_refuses_a_model_that_depends_on_its_batch(route):
    with pytest.raises(InputError, match="batch"):
        route(SCALES_EACH_BATCH)
    assumptions = route(make_pipeline(GaussianNB())).certificate_.assumptions
    assert any("other rows" in assumption for assumption in assumptions)


def test_a_forest_with_picked_trees_is_refused():
    forest = RandomForestClassifier(10, random_state=0).fit(X, y)
    forest.estimators_ = forest.estimators_[:3]
    with pytest.raises(InputError, match="picked"):
        genbound.certify_out_of_bag(forest, X, y)


def test_seeded_draws_are_told_from_reading_the_row_before():
    def seeded(rows):
        return np.random.default_rng(0).integers(2, size=len(rows)) ^ y[rows]

    assert draws_at_random(seeded, 300)
    with pytest.raises(InputError, match="batch"):
        draws_at_random(lambda rows: np.diff(X[rows, 0] % 1, prepend=0) > 0, 300)


def test_rounding_in_a_regressors_answers_is_no_dependence():
    assert not draws_at_random(lambda rows: X[rows, 0] + 1e-6 * len(rows), 300)

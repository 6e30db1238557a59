from dataclasses import replace

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from genbound import CertifiedClassifier, InputError, ProgressiveValidation
from genbound.learners.self_certifying import BoundRows


def noise():
    rng = np.random.default_rng(0)
    X, y = rng.random((200, 3)), rng.integers(2, size=200)
    return BoundRows(X[:20], y[:20], X[20:], y[20:], 2, np.zeros(3, bool))


def fit(rows, estimator=None):
    return ProgressiveValidation(estimator, effort="low", random_state=0).fit_bound(rows, 0.05)


def answers(learner, X):
    return [learner.model_.answers(block, X) for block in range(len(learner.model_.ends))]


@pytest.mark.parametrize("estimator", [None, DecisionTreeClassifier()])
def test_a_blocks_model_depends_on_earlier_blocks_alone(estimator):
    rows = noise()
    honest = fit(rows, estimator)
    from_third_block = np.arange(len(rows.y)) >= honest.model_.ends[1]
    changed = fit(replace(rows, y=rows.y ^ from_third_block), estimator)
    same = list(map(np.array_equal, answers(honest, rows.X), answers(changed, rows.X)))
    assert same == [True] * 3 + [False] * (len(same) - 3)
    assert honest.evidence(rows)["progressive"]["risk"] > 0.4


def test_models_are_drawn_in_proportion_to_their_blocks():
    rows = noise()
    learner = fit(rows)
    votes = answers(learner, rows.X)
    expected = np.average(votes, axis=0, weights=np.diff(learner.model_.ends, prepend=0))
    drawn = learner.predict(np.tile(rows.X, (400, 1)), random_state=0).reshape(400, -1)
    assert drawn.mean(axis=0) == pytest.approx(expected, abs=0.1)


def test_a_users_estimator_gets_a_randomized_certificate():
    X = np.random.default_rng(0).random((500, 2))
    wrapped = ProgressiveValidation(DecisionTreeClassifier())
    certificate = CertifiedClassifier(wrapped, random_state=0).fit(X, X[:, 0] > 0.5).certificate_
    assert (certificate.theorem, certificate.predictor) == ("progressive", "randomized")
    assert certificate.risk_bound < 0.1


def test_blocks_out_of_order_are_refused():
    state = fit(noise()).to_state()
    with pytest.raises(InputError, match="blocks"):
        ProgressiveValidation.from_state({**state, "ends": state["ends"][::-1]})

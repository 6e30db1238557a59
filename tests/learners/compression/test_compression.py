from dataclasses import replace

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.tree import ExtraTreeClassifier

from genbound import AdaBoostClassifier, CertifiedClassifier, InputError, PickToLearn
from genbound.learners.compression import pick_to_learn
from genbound.learners.compression.fourier_ridge import FourierRidge, FourierWeights
from genbound.learners.compression.machine import RidgeMachine
from genbound.learners.compression.pick_to_learn import FourierPickToLearn, by_content
from genbound.learners.compression.svm import CompressedSVM, SupportVectorMachine
from genbound.learners.self_certifying import UNKNOWN_CLASS, BoundRows

every_kind = pytest.mark.parametrize("kind", [CompressedSVM, PickToLearn, FourierPickToLearn])
either_loop = pytest.mark.parametrize("kind", [PickToLearn, FourierPickToLearn])


def disc(n_rows=300, fixing=4):
    """Few distinct points, so that scores tie and some twins have conflicting labels."""
    rng = np.random.default_rng(0)
    X = rng.integers(-4, 5, size=(n_rows, 2)).astype(float)
    y = ((np.hypot(*X.T) > 3.2) ^ (rng.random(n_rows) < 0.01)).astype(int)
    y[-3:] = UNKNOWN_CLASS
    return BoundRows(X[:fixing], y[:fixing], X[fixing:], y[fixing:], 2, np.zeros(2, bool))


def only(rows, positions):
    return replace(rows, X=rows.X[positions], y=rows.y[positions])


def picks(rows, estimator):
    """The content of the picked rows, in the order of picking."""
    order = by_content(rows)
    if estimator in (RidgeMachine, FourierRidge):
        run = pick_to_learn._Ridges(rows, estimator).run(3, order, len(order))
    else:
        run = PickToLearn(estimator)._refitted(rows, order)
    assert run.finished
    return order[run.picked], np.column_stack([rows.X, rows.y])[order[run.picked]].tolist()


@pytest.mark.parametrize("estimator", [RidgeMachine, FourierRidge, ExtraTreeClassifier()])
@pytest.mark.parametrize("fixing", [1, 4])
def test_shuffling_and_dropping_unpicked_rows_changes_no_pick(estimator, fixing):
    rows, rng = disc(150, fixing), np.random.default_rng(1)
    picked, content = picks(rows, estimator)
    assert 3 < len(picked) < 100
    for share in (0, 0.5, 1):
        staying = np.union1d(picked, np.flatnonzero(rng.random(len(rows.y)) < share))
        assert picks(only(rows, rng.permutation(staying)), estimator)[1] == content


@pytest.mark.parametrize("noise", [0, 0.3])
def test_the_loop_gives_up_on_noise_alone_and_loses_nothing_by_it(noise, monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 3))
    y = ((X[:, 0] * X[:, 1] > 0) ^ (rng.random(1500) < noise)).astype(int)
    rows = BoundRows(X[:50], y[:50], X[50:], y[50:], 2, np.zeros(3, bool))
    ridges, order = pick_to_learn._Ridges(rows, RidgeMachine), by_content(rows)
    monkeypatch.setattr(pick_to_learn, "_PICKS_TO_SET_A_PACE", 40)
    whole, hasty = (ridges.run(3, order, len(order), goal) for goal in (np.inf, 300))
    assert whole.finished
    assert (len(whole.picked) > 300) == bool(noise)
    assert hasty.picked.tolist() == whole.picked[: 40 if noise else None].tolist()


def test_preparing_rows_ahead_changes_no_pick(monkeypatch):
    plain = picks(disc(), RidgeMachine)[1]
    monkeypatch.setattr(pick_to_learn, "_CELLS_WORTH_FORESIGHT", 0)
    assert picks(disc(), RidgeMachine)[1] == plain


@either_loop
def test_rows_of_unknown_classes_count_as_picked_and_a_replay_reruns_the_loop(kind):
    rows = disc()
    learner = kind().fit_bound(rows, 0.05)
    found = learner.evidence(rows)
    assert found["pick-to-learn"]["kept"] == len(learner.model_.kept) + 3
    assert found["compression"]["errors"] == 3
    assert kind.from_state(learner.to_state()).evidence(rows) == found


def test_rows_that_the_loop_did_not_pick_get_the_compression_bound_alone():
    rows = disc()
    learner = PickToLearn().fit_bound(rows, 0.05)
    ridges = learner.model_
    learner.model_ = ridges.of(rows, ridges.space, ridges.choice, by_content(rows))
    assert list(learner.evidence(rows)) == ["compression"]


@pytest.mark.parametrize("fixing", [1, 4, 20])
def test_the_weights_predict_as_the_loop_did_after_each_pick(fixing):
    """A class's first picks wait until there are three, in the loop and in the rebuilt model."""
    rows = disc(150, fixing)
    order, ridges = by_content(rows), pick_to_learn._Ridges(rows, FourierRidge)
    run = ridges.run(4, order, len(order))
    for count, errors in enumerate(run.errors):
        ridge = ridges.build(4, order[np.sort(run.picked[:count])])
        assert not np.isin(np.bincount(ridge.y), [1, 2]).any()
        assert FourierWeights.of(ridge).evidence(rows)["compression"]["errors"] == errors + 3


@pytest.mark.parametrize(
    "forge",
    [
        lambda state: state.update(weights=state["weights"] * 1.001),
        lambda state: state.update(intercepts=state["intercepts"] + 1e-6),
        lambda state: state.update(kept=state["kept"][1:]),
        lambda state: state.update(kept=np.append(state["kept"], 115)),  # of an unknown class
        lambda state: state["waves"].update(seed=1),
    ],
)
def test_weights_that_the_kept_rows_do_not_give_have_no_evidence(forge):
    state = FourierPickToLearn().fit_bound(disc(120), 0.05).to_state()
    forge(state)
    assert FourierPickToLearn.from_state(state).evidence(disc(120)) == {}


def test_a_loop_that_is_cut_short_gets_the_compression_bound_alone(monkeypatch):
    monkeypatch.setitem(pick_to_learn._MOST_REFITS, "normal", 3)
    learner = PickToLearn(ExtraTreeClassifier()).fit_bound(disc(), 0.05)
    assert list(learner.evidence(disc())) == ["compression"]


@every_kind
def test_the_model_is_rebuilt_from_the_fixing_and_kept_rows_and_no_others(kind):
    rows = disc(120)
    learner = kind.from_state(kind(effort="low", random_state=0).fit_bound(rows, 0.05).to_state())
    assert len(learner.model_.kept) > 0
    is_kept = np.isin(np.arange(len(rows.y)), learner.model_.kept)[:, None]
    assert "compression" in learner.evidence(replace(rows, X=rows.X + ~is_kept))
    assert learner.evidence(replace(rows, X=rows.X + is_kept)) == {}
    assert learner.evidence(replace(rows, fixing_X=rows.fixing_X * 2)) == {}
    assert ("training rows" in learner.describe()) == (kind is not FourierPickToLearn)


@every_kind
@pytest.mark.parametrize("field", ["choice", "n_classes", "kept", "y"])
def test_a_damaged_model_is_refused(kind, field):
    state = kind(effort="low", random_state=0).fit_bound(disc(120), 0.05).to_state()
    field = field if field in state else "n_features"
    with pytest.raises(InputError, match="saved field"):
        kind.from_state({**state, field: -1 - state[field]})


def test_the_machine_meets_the_optimality_conditions_of_its_dual():
    points = np.random.default_rng(0).normal(size=(30, 2))
    y, gram = (points[:, 0] > 0).astype(int), points @ points.T + 0.1 * np.eye(30)
    signs, weights = 2 * y - 1, SupportVectorMachine.solve(gram, y, 2)[:, 1]
    margins = signs * (gram @ weights)
    assert 0 < np.count_nonzero(weights) < 30
    assert (signs * weights >= 0).all()
    assert (margins > 1 - 1e-9).all()
    assert margins[weights != 0] == pytest.approx(1)


@pytest.mark.parametrize("estimator", [LogisticRegression(), AdaBoostClassifier(5)])
def test_without_a_holdout_any_estimator_is_wrapped(estimator, tmp_path):
    X = np.random.default_rng(0).normal(size=(300, 2))
    y = np.where(X[:, 0] > 0, "east", "west")
    model = CertifiedClassifier(estimator, random_state=0, holdout=False).fit(X, y)
    assert "Pick-to-Learn" in model.certificate_.model.description
    assert np.mean(model.predict(X) != y) < model.certificate_.risk_bound < 0.2
    with pytest.raises(InputError, match="without a pickle"):
        model.save(tmp_path / "result")


@pytest.mark.parametrize(
    ("estimator", "cell", "message"),
    [
        (DummyClassifier(strategy="uniform"), 0, "deterministic"),
        (LogisticRegression(), np.nan, "NaN"),
    ],
)
def test_an_estimator_that_cannot_serve_is_refused(estimator, cell, message):
    with pytest.raises(InputError, match=message):
        CertifiedClassifier(estimator, random_state=0, holdout=False).fit(
            np.full((100, 1), cell), np.arange(100) % 2
        )


@pytest.mark.parametrize(("kind", "n_rows"), [(PickToLearn, 300_000), (CompressedSVM, 100)])
def test_a_table_past_the_limit_is_refused(kind, n_rows):
    with pytest.raises(InputError, match="choose another learner"):
        kind().fit(np.zeros((n_rows, 1)), np.arange(n_rows) % 60)

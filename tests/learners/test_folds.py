import numpy as np
import pandas as pd
import pytest

from genbound.core.sample import Sample
from genbound.learners.blend import kernels, ridge, training_set
from genbound.learners.blend.estimator import _FAMILIES, Blend
from genbound.learners.blend.training_set import TrainingSet
from genbound.learners.folds import deal, usable_groups
from genbound.learners.table_model import TableModel
from genbound.learners.tuned_boosters import TunedAdaBoost, TunedLPBoost
from genbound.store.archive import pack, unpack
from genbound.trees.threads import Team

pytestmark = pytest.mark.filterwarnings("error")


def people(n_people, visits, seed, signal=1.0):
    """A label for each person, a noisy sign of it in each row, and traits that only identify."""
    generator = np.random.default_rng(seed)
    groups = generator.permutation(np.repeat(np.arange(n_people), visits))
    y = groups % 2
    sign = signal * (2 * y - 1) + generator.standard_normal(len(y))
    X = np.column_stack([sign, generator.standard_normal((n_people, 5))[groups]])
    return X, y, 7 * groups - 20


def prepared(X, y, groups):
    return TrainingSet(X, y, np.zeros(X.shape[1], bool), 1.0, 0, Team(1), groups)


def test_parts_keep_groups_whole_and_are_even():
    groups = np.random.default_rng(0).permutation(np.repeat(np.arange(60), [100, 80] + [7] * 58))
    part = deal(groups % 2, groups, 4)
    assert (pd.Series(part).groupby(groups).nunique() == 1).all()
    assert np.ptp(np.bincount(part)) <= 7


def test_a_group_of_most_rows_is_never_held_out():
    groups = np.repeat([5, 1, 9], [200, 20, 20])
    assert deal(groups % 2, groups, 4)[[0, 200, 220]].tolist() == [4, 0, 1]


def test_groups_that_cannot_validate_are_ignored():
    rows = np.arange(100)
    for groups in (0 * rows, rows, rows % 2, rows // 98):
        assert usable_groups(groups, rows % 2) is None
    assert usable_groups(rows // 50 * 9, rows % 2).tolist() == (rows // 50).tolist()


def test_a_large_group_is_held_out_whole_but_scored_in_part(monkeypatch):
    monkeypatch.setattr(training_set, "_MOST_SCORED_ROWS", 200)
    data = prepared(*people(8, 400, 0))
    assert data.n_scored == 200
    for fold in data.folds:
        trained_on = data.groups[fold.others(data.n_rows)]
        assert len(trained_on) == 2800
        assert not np.isin(data.groups[fold.rows], trained_on).any()


def test_scores_without_a_group_are_those_of_a_refit():
    generator = np.random.default_rng(0)
    points = generator.standard_normal((350, 3), np.float32)
    groups = generator.permutation(np.repeat([0, 2, 3, 4, 7], [1, 20, 20, 9, 300]))
    targets = ridge.indicators((points[:, 0] > 0.5).astype(int), 2)
    gram = ridge.similarities(ridge.distances(points, points, ridge.GAUSSIAN), 0.1)
    left_out = ridge.solve(gram.copy(), targets, 0.01, groups).left_out
    for group in np.unique(groups):
        own = groups == group
        refit = ridge.solve(gram[~own][:, ~own], targets[~own], 0.01)
        scores = gram[own][:, ~own] @ refit.coefficients + refit.intercept
        np.testing.assert_allclose(left_out[own], scores, atol=5e-3)


def accuracies(train, data):
    return [np.mean(one.unseen.argmax(axis=1) == data.scored_y) for one in train(data)]


@pytest.mark.parametrize("train", _FAMILIES.values(), ids=lambda train: train.__name__)
def test_no_member_is_rewarded_for_knowing_people(train):
    assert max(accuracies(train, prepared(*people(80, 5, 0, signal=0)))) < 0.62


def test_nor_are_kernels_in_cells(monkeypatch):
    for name, rows in {"_MOST_ROWS_IN_ONE_CELL": 0, "_OWN_ROWS": 60, "_CELL_ROWS": 150}.items():
        monkeypatch.setattr(kernels, name, rows)
    monkeypatch.setattr(kernels, "_MOST_ROWS_CROSS_FITTED", 0)
    X, y, groups = people(80, 5, 0, signal=0)
    assert min(accuracies(kernels.train_kernels, prepared(X, y, None))) > 0.8
    assert max(accuracies(kernels.train_kernels, prepared(X, y, groups))) < 0.62


@pytest.mark.parametrize(
    "learner", [Blend(effort="low", random_state=0), TunedAdaBoost(random_state=0)]
)
def test_memorising_people_misleads_only_the_ungrouped_tuning(learner):
    (X, y, groups), (new_X, new_y, _) = people(40, 12, 0), people(2000, 1, 1)
    errors = []
    for codes in (None, groups):
        sample = Sample(pd.DataFrame(X), y, groups=codes).take(np.arange(400))
        model = TableModel.fit(learner, sample)
        errors.append(np.mean(model.predict(pd.DataFrame(new_X)) != new_y))
    assert errors[1] < errors[0] - 0.08


_ROWS = np.arange(240)
AWKWARD = {
    "one group": (0 * _ROWS, _ROWS % 2),
    "two groups": (_ROWS // 120, _ROWS % 2),
    "a vast group": (_ROWS // 200, _ROWS % 2),
    "one row and the rest": (_ROWS // 239, _ROWS % 2),
    "uneven groups": (np.log2(_ROWS + 1).astype(int), _ROWS % 3),
    "a class in one group": (_ROWS // 30, np.where(_ROWS < 30, 0, 1 + _ROWS % 2)),
    "a class for each group": (_ROWS // 30, _ROWS // 30),
    "groups of one class": (_ROWS // 60, _ROWS // 120),
    "four rows": (_ROWS[:4] // 2, _ROWS[:4] % 2),
}


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_groups_give_finite_scores_and_a_useful_blend(name):
    groups, y = AWKWARD[name]
    X = y[:, None] + 0.1 * np.random.default_rng(0).standard_normal((len(y), 2))
    data = prepared(X, y, groups)
    assert all(np.isfinite(one.unseen).all() for train in _FAMILIES.values() for one in train(data))
    for learner in (
        TunedLPBoost(random_state=0),
        Blend(effort="low", random_state=0, keep_rows=len(y) < 6),
    ):
        model = learner.from_state(unpack(pack(learner.fit(X, y, groups).to_state())))
        assert np.isfinite(model.predict_proba(X)).all()
    assert np.mean(model.predict(X) != y) < 0.05

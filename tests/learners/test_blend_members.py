import copy

import numpy as np
import pytest

from genbound import InputError
from genbound.learners.blend import boosting, kernels, ridge
from genbound.learners.blend.estimator import _FAMILIES
from genbound.learners.blend.pooling import calibrate, pool
from genbound.learners.blend.training_set import TrainingSet
from genbound.store.archive import pack, unpack
from genbound.trees.threads import Team


def table(n_rows, seed):
    generator = np.random.default_rng(seed)
    X = generator.standard_normal((n_rows, 4))
    X[:, 2] = generator.integers(7, size=n_rows)
    X[:, 2:][generator.random((n_rows, 2)) < 0.15] = np.nan
    lead = X[:, 0] + np.isin(X[:, 2], [1, 5]) - np.isnan(X[:, 3]) + np.isnan(X[:, 2])
    return X, np.digitize(lead, [-0.3, 0.8])


def training_set(X, y, effort=1.0):
    return TrainingSet(X, y, np.arange(X.shape[1]) == 2, effort, 0, Team(1))


@pytest.fixture(scope="module", params=_FAMILIES.values(), ids=lambda train: train.__name__)
def family(request):
    return request.param


@pytest.fixture(scope="module")
def trained(family):
    data = training_set(*table(420, 0))
    candidates = family(data)
    assert candidates
    return data, candidates


def test_unseen_scores_foretell_the_error_on_new_rows(trained):
    data, candidates = trained
    X, y = table(2000, 1)
    for _, member, unseen in candidates:
        error = np.mean(member.scores(X, data.features.transform(X)).argmax(axis=1) != y)
        assert error < 0.22
        assert np.mean(unseen.argmax(axis=1) != data.scored_y) == pytest.approx(error, abs=0.06)


def test_unseen_scores_know_nothing_of_random_labels(family):
    generator = np.random.default_rng(0)
    X = np.abs(generator.standard_normal((400, 30)).round(1))
    X[:, 2] = 0
    data = training_set(X, generator.integers(2, size=400))
    for candidate in family(data):
        assert np.mean(candidate.unseen.argmax(axis=1) != data.scored_y) > 0.42


def test_a_loaded_members_scores_are_the_same_in_any_batch(trained):
    data, candidates = trained
    X, _ = table(300, 1)
    for _, member, _ in candidates:
        state = unpack(pack(member.to_state()))
        loaded = type(member).from_state(state, n_features=4, n_classes=3, features=data.features)
        batches = np.split(X, [1, 2, 9, 42])
        scores = [loaded.scores(batch, data.features.transform(batch)) for batch in batches]
        whole = member.scores(X, data.features.transform(X))
        np.testing.assert_array_equal(np.concatenate(scores), whole)


def arrays(state):
    for value in state.values() if isinstance(state, dict) else state:
        if isinstance(value, dict | list):
            yield from arrays(value)
        elif isinstance(value, np.ndarray) and value.size and value.dtype != bool:
            yield value


def test_every_array_of_a_saved_member_is_checked(trained):
    data, [(_, member, _), *_] = trained
    for index, _ in enumerate(arrays(member.to_state())):
        state = copy.deepcopy(member.to_state())
        array = list(arrays(state))[index]
        array.fill(np.nan if array.dtype.kind == "f" else 10**8)
        with pytest.raises(InputError):
            type(member).from_state(state, n_features=4, n_classes=3, features=data.features)


def test_leave_one_out_scores_are_those_of_a_refit():
    points = np.random.default_rng(0).standard_normal((350, 3), np.float32)
    targets = ridge.indicators((points[:, 0] > 0.5).astype(int), 2)
    gram = ridge.similarities(ridge.distances(points, points, ridge.GAUSSIAN), 0.3)
    left_out = ridge.solve(gram.copy(), targets, 0.1).left_out
    for row in (0, 180, 349):
        others = np.delete(np.arange(350), row)
        system = np.pad(gram[np.ix_(others, others)] + 0.1 * np.eye(349), (0, 1), constant_values=1)
        system[-1, -1] = 0
        fit = np.linalg.solve(system, np.vstack([targets[others], [0, 0]]))
        np.testing.assert_allclose(left_out[row], np.append(gram[row, others], 1) @ fit, atol=1e-3)


def test_cells_predict_about_as_well_as_one_fit(monkeypatch):
    data, (X, y) = training_set(*table(600, 0), effort=0.25), table(2000, 1)

    def error():
        member = kernels.train_kernels(data)[0].member
        labels = member.scores(X, data.features.transform(X)).argmax(axis=1)
        return len(member.centres), np.mean(labels != y)

    _, whole = error()
    for name, rows in {"_MOST_ROWS_IN_ONE_CELL": 0, "_OWN_ROWS": 120, "_CELL_ROWS": 300}.items():
        monkeypatch.setattr(kernels, name, rows)
    assert error() == (5, pytest.approx(whole, abs=0.02))


def test_saved_boosted_trees_score_as_they_did_on_bins():
    data = training_set(*table(400, 0))
    data.folds, data.n_scored = data.folds[:1], data.folds[0].rows.stop
    data.scored_y = data.y[: data.n_scored]
    [(_, member, unseen)] = boosting.train_boosted_trees(data)
    X = data.X[data.order[: data.n_scored]]
    np.testing.assert_allclose(member.scores(X, None), unseen, atol=1e-4)


def test_the_pool_finds_the_scale_and_drops_noise():
    generator = np.random.default_rng(0)
    logits, noise = 2 * generator.standard_normal((2, 5000, 3))
    y = (logits + generator.gumbel(size=logits.shape)).argmax(axis=1)
    assert calibrate(10 * logits, y).factor == pytest.approx(0.1, rel=0.05)
    found = pool([10 * logits, logits + 5 * noise], y, np.bincount(y))
    assert found.factors.tolist() == [pytest.approx(0.1, rel=0.05), 0]

"""By default, no array in a saved model gives a training row back."""

import numpy as np
import pytest

from genbound import CertifiedClassifier, explain
from genbound.learners.blend import estimator, kernels
from genbound.learners.blend.estimator import Blend
from genbound.learners.blend.training_set import TrainingSet
from genbound.learners.catalog import LEARNERS, self_certifying_learners
from genbound.learners.gaussian.learner import GaussianLinear
from genbound.learners.votes.forest import OutOfBagForest
from genbound.store.archive import pack, unpack
from genbound.trees.threads import Team

WIDTH = 11  # a prime, and no other axis of a model has this length
MADE_OF_ROWS = {"svm", "pick-to-learn"}


def table(n_rows, lone_class=False):
    """A curved border, which kernels suit. The first row is the largest in every column."""
    generator = np.random.default_rng(n_rows)
    y = np.arange(n_rows) % 2
    X = generator.standard_normal((n_rows, WIDTH)) * (1 + 1.5 * y[:, None])
    X[0] = X.max(axis=0) + generator.random(WIDTH)
    y[1] += lone_class
    return X * generator.uniform(1, 50, WIDTH) + generator.uniform(-99, 99, WIDTH), y


def arrays(state):
    for value in state.values() if isinstance(state, dict) else state:
        if isinstance(value, dict | list):
            yield from arrays(value)
        elif isinstance(value, np.ndarray) and value.dtype.kind == "f":
            yield value


def stacks(array):
    """Each way to read the array as vectors with a number for each column."""
    for axis in np.flatnonzero(np.array(array.shape) == WIDTH):
        yield np.moveaxis(array, axis, -1).reshape(-1, WIDTH).astype(float)


def rows_under_affine_maps(vectors, X, centres, scales):
    """With any of these vectors as the offset and the factor. Rounding may move a cell a little."""
    found = set()
    for centre in centres:
        for scale in scales:
            guesses = vectors[:2000] * scale + centre
            close = np.abs(guesses[:, None, 0] - X[:, 0]) < 1e-4 * X[:, 0].std()
            for guess, row in np.argwhere(close):
                if (np.abs(guesses[guess] - X[row]) < 1e-4 * X.std(axis=0)).all():
                    found.add(row)
    return found


def rows_under_monotone_maps(vectors, X):
    """Rows that compare with each other, column by column, as some successive vectors do.

    Chains of six make a chance match all but impossible. Sorted quantiles make no chain.
    """
    for start in range(0, min(len(vectors), 60) - 5, 6):
        chain, matches = vectors[start : start + 6], np.arange(len(X))[:, None]
        signs = np.sign(chain[:, None] - chain)
        if (signs == signs[..., :1]).all():
            continue
        for length in range(1, 6):
            fits = np.ones((len(matches), len(X)), bool)
            for earlier in range(length):
                for column in range(WIDTH):
                    gaps = X[:, column] - X[matches[:, earlier], column, None]
                    fits &= np.sign(gaps) == signs[length, earlier, column]
                if not fits.any():
                    break
            before, row = np.nonzero(fits)
            matches = np.column_stack([matches[before], row])[:2000]
        if len(matches):
            return set(matches[0])
    return set()


def rows_in(model, X):
    found = [part for array in arrays(unpack(pack(model.to_state()))) for part in stacks(array)]
    singles = [vectors[0] for vectors in found if len(vectors) == 1]
    centres, scales = [np.zeros(WIDTH), *singles], [np.ones(WIDTH), *singles]
    rows = set()
    for vectors in found:
        rows |= rows_under_affine_maps(vectors, X, centres, scales)
        rows |= rows_under_monotone_maps(vectors, X)
    return rows


def fit(X, y, learner=None, **settings):
    return CertifiedClassifier(learner, random_state=0, effort="low", **settings).fit(X, y)


@pytest.mark.parametrize("holdout", [True, False])
@pytest.mark.parametrize(("n_rows", "lone_class"), [(24, True), (45, False), (400, True)])
def test_a_default_model_holds_no_row(holdout, n_rows, lone_class):
    X, y = table(n_rows, lone_class)
    model = fit(X, y, holdout=holdout)
    assert not rows_in(model.estimator_, X)
    assert "contains" not in model.certificate_.model.description


@pytest.mark.parametrize("holdout", [True, False])
def test_the_search_finds_the_rows_that_are_kept_on_request(holdout):
    X, y = table(400)
    model = fit(X, y, holdout=holdout, keep_rows=True)
    assert len(rows_in(model.estimator_, X)) > 5
    assert "contains" in model.certificate_.model.description


@pytest.mark.parametrize("n_rows", [24, 150])
@pytest.mark.parametrize("name", sorted(set(LEARNERS) - MADE_OF_ROWS - {"auto"}))
def test_a_named_learner_holds_no_row(name, n_rows):
    X, y = table(n_rows, lone_class=True)
    model = fit(X, y, name, holdout=name not in self_certifying_learners())
    assert not rows_in(model.estimator_, X)


@pytest.mark.parametrize("name", sorted(MADE_OF_ROWS))
def test_naming_a_learner_that_is_made_of_rows_opts_in(name):
    X, y = table(150)
    assert rows_in(fit(X, y, name, holdout=False).estimator_, X)


def test_the_default_menu_follows_keep_rows():
    def menu(**settings):
        shares = fit(*table(100), holdout=False, **settings).certificate_.budget.shares
        return {name.partition(":")[0] for name, _ in shares}

    without, with_rows = menu(), menu(keep_rows=True)
    assert (without - with_rows, with_rows - without) == ({"pick-to-learn-fourier"}, MADE_OF_ROWS)


@pytest.mark.parametrize("n_rows", [24, 150])
def test_the_explained_model_holds_no_row(n_rows):
    X, y = table(n_rows)
    assert not rows_in(explain(X, y, random_state=0).model, X)


@pytest.mark.parametrize("learner", [Blend, GaussianLinear, OutOfBagForest])
@pytest.mark.parametrize("scarce", [[1], [1, 2]])
def test_nothing_depends_on_the_cells_of_a_scarce_class(learner, scarce):
    """Its mean, its logistic weights and the other classes' sums would each give them back."""
    X, y = table(60)
    y[scarce] = 2
    moved = X.copy()
    moved[scarce] += 1

    def files_agree(**settings):
        fits = (learner(effort="low", random_state=0, **settings).fit(one, y) for one in (X, moved))
        return len({pack(model.to_state()) for model in fits}) == 1

    assert files_agree()
    assert not files_agree(keep_rows=True)


@pytest.mark.parametrize("keep_rows", [False, True])
def test_an_outlier_is_neither_a_centre_nor_a_knot(keep_rows, monkeypatch):
    for name, rows in {"_MOST_ROWS_IN_ONE_CELL": 0, "_OWN_ROWS": 25, "_CELL_ROWS": 100}.items():
        monkeypatch.setattr(kernels, name, rows)
    X, y = table(300)
    X[:20] *= 30
    X[0] = np.abs(X).max(axis=0) + 1
    data = TrainingSet(X, y, np.zeros(WIDTH, bool), 0.25, 0, Team(1), keep_rows=keep_rows)
    member = estimator.train_kernels(data)[0].member
    points = data.numbers[:, member.columns] * member.scale
    is_row = np.isclose(member.centres[:, None], points).all(axis=2)
    assert is_row.any() == np.array_equal(data.features.knots[:, -1], X[0]) == keep_rows

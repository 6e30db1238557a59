import ctypes
import itertools
from fractions import Fraction

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.stats import multivariate_normal

from genbound import bounds
from genbound.learners.gaussian.learner import forward_order, plan_for
from genbound.learners.gaussian.menu import Recipe, axes_of, subset_sizes
from genbound.learners.gaussian.model import Draw
from genbound.learners.gaussian.normal import Normal, class_codes, winners
from genbound.learners.gaussian.posterior import Problem, Trainer, catoni_objective, smooth_errors


@pytest.mark.parametrize("is_linear", [True, False])
@pytest.mark.parametrize("width", [0, 1, 2, 6])
def test_the_weights_of_the_whole_menu_add_up_to_one(is_linear, width):
    axes = axes_of(is_linear)
    total = sum(
        Fraction(1, Recipe(columns=columns, **dict(zip(axes, options, strict=True))).price(width))
        for options in itertools.product(*axes.values())
        for size in [*subset_sizes(width), width]
        for columns in itertools.combinations(range(width), size)
    )
    assert total == 1


def test_the_log_ratio_is_that_of_the_two_densities_even_on_skew_axes():
    rng = np.random.default_rng(0)
    posterior = Normal(
        rng.normal(size=(5, 2)), rng.normal(size=(5, 3)) / 3, np.array([0.1, 0.5, 2])
    )
    point, log_ratio = Draw(posterior, count=4, index=2).replay(seed=7)
    root = posterior.stretch(np.eye(5))
    expected = sum(
        multivariate_normal(mean, root @ root.T).logpdf(column)
        - multivariate_normal(np.zeros(5)).logpdf(column)
        for mean, column in zip(posterior.mean.T, point.T, strict=True)
    )
    assert log_ratio == pytest.approx(expected, rel=1e-10)


def test_the_mean_log_ratio_of_draws_is_the_kl():
    posterior = Normal(np.array([[1.0], [2.0]]), np.eye(2, 1), np.array([0.3]))
    ratios = [Draw(posterior, 1, 0).replay(seed)[1] for seed in range(2000)]
    kl = bounds.kl_gaussian([1, 2], [0.09, 1], [0, 0], [1, 1])
    assert np.mean(ratios) == pytest.approx(kl, abs=0.15)


@pytest.mark.parametrize("n_classes", [2, 3, 7])
def test_each_code_wins_its_own_class(n_classes):
    assert winners(class_codes(n_classes), n_classes).tolist() == list(range(n_classes))


@pytest.mark.parametrize("n_classes", [2, 5])
def test_smooth_errors_match_sampled_ones_and_their_gradient(n_classes):
    rng = np.random.default_rng(0)
    scores, y = 2 * rng.normal(size=(n_classes - 1, 6)), rng.integers(n_classes, size=6)
    losses, gradient = smooth_errors(scores, y)
    noisy = scores.T + rng.normal(size=(20_000, *scores.T.shape))
    np.testing.assert_allclose(losses, np.mean(winners(noisy, n_classes) != y, axis=0), atol=0.04)
    numerical = approx_fprime(
        scores.ravel(), lambda flat: smooth_errors(flat.reshape(scores.shape), y)[0].sum()
    )
    np.testing.assert_allclose(gradient.ravel(), numerical, atol=1e-5)


@pytest.mark.parametrize("point", [(0.001, 0.0005), (0.1, 0.05), (0.5, 2.0)])
def test_the_objective_is_the_kl_bound(point):
    value, *slopes = catoni_objective(*point)
    assert -np.expm1(-value) == pytest.approx(bounds.kl_upper(*point), rel=1e-8)
    numerical = approx_fprime(point, lambda moved: catoni_objective(*moved)[0])
    np.testing.assert_allclose(slopes, numerical, rtol=1e-4)


def test_training_and_turning_each_lower_the_bound():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(400, 10)).astype(np.float32)
    y = (features[:, :3].sum(axis=1) > 0).astype(int)
    trainer = Trainer(Problem(features, np.zeros((400, 1), np.float32), y, 2, 400, 8.0, 0.0), 10)
    trainer.train(0, 1e-4)
    at_first = trainer.bound
    trainer.train(50, 1e-4)
    trained = trainer.bound
    trainer.turn_axes()
    trainer.train(50, 1e-4)
    assert trainer.bound + 0.002 < trained < at_first - 0.002


def test_forward_selection_skips_a_copy_and_finds_a_bend():
    cells = np.random.default_rng(0).normal(size=(1000, 12))
    cells[:, 1] = cells[:, 0]
    y = (cells[:, 0] + 2 * np.abs(cells[:, 9]) > 1.6).astype(int)
    assert set(forward_order(cells, y, 2, bent=True)) == {0, 9}


@pytest.mark.parametrize("is_linear", [True, False])
@pytest.mark.parametrize(("width", "n_classes"), [(10, 2), (5000, 2), (10, 1000)])
def test_a_million_rows_train_in_bounded_memory(is_linear, width, n_classes):
    for stage in plan_for(10**6, width, n_classes, is_linear, 1.0):
        assert stage.rows * max(width, n_classes, 0 if is_linear else 2 * stage.waves) <= 4e7


@pytest.mark.filterwarnings("error")
def test_stale_nans_on_the_stack_raise_no_warning():
    """Some BLAS kernels for five columns compute with memory that they never set."""

    class SignallingNaNs(ctypes.Structure):
        _fields_ = (("words", ctypes.c_uint32 * 8192),)

    nans = SignallingNaNs((0x7FA00000,) * 8192)
    put_on_the_stack = ctypes.CFUNCTYPE(None, SignallingNaNs)(lambda _: None)

    class Littering(np.ndarray):
        def __matmul__(self, other):
            plain = np.asarray(self)
            put_on_the_stack(nans)
            return plain @ other

    features = np.random.default_rng(0).normal(size=(110, 5)).astype(np.float32)
    y = (features[:, 0] > 0).astype(int)
    trainer = Trainer(Problem(features, np.zeros((110, 1), np.float32), y, 2, 110, 8.0, 0.0), 5)
    trainer._squares = trainer._squares.view(Littering)
    trainer.train(5, 1e-4)
    assert trainer.bound < 0.6

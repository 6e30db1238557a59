import pytest

pytest.importorskip("torch")

import torch
from torch.distributions import MultivariateNormal, kl

from genbound import CheckFailed
from genbound.nn.stochastic.gaussian import Gaussian, kl_divergence, log_ratio
from genbound.nn.stochastic.plan import BOUND, MONTE_CARLO, PRIORS, Scheme, grid_prior
from genbound.nn.stochastic.posterior import Posterior


def random(*shape, seed):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)


def dense(gaussian):
    """The same law over the flattened weights, with its covariance written out."""
    left = torch.eye(3).double() if gaussian.left is None else gaussian.left
    right = torch.eye(4).double() if gaussian.right is None else gaussian.right
    factor = torch.kron(left, right) * gaussian.spread.flatten()
    return MultivariateNormal(gaussian.mean.flatten(), factor @ factor.T)


CENTRE = random(3, 4, seed=0)
# Far from orthonormal, so that the distances must account for the axes themselves.
AXES = (random(3, 3, seed=1), random(4, 4, seed=2))
POSTERIOR = Gaussian(CENTRE, random(3, 4, seed=3), random(3, 4, seed=4).exp(), *AXES)
EARLIER = Gaussian(CENTRE, random(3, 4, seed=5), random(3, 4, seed=6).exp(), *AXES)


@pytest.mark.parametrize("prior", [Gaussian.isotropic(CENTRE, 0.7), EARLIER])
def test_distances_are_those_of_the_full_covariances_rounded_up(prior):
    exact = float(kl.kl_divergence(dense(POSTERIOR), dense(prior)))
    assert kl_divergence({"w": POSTERIOR}, {"w": prior}) == pytest.approx(exact, rel=1e-8)
    noise = random(3, 4, seed=7)
    weights = POSTERIOR.at(noise).flatten()
    ratio = float(dense(POSTERIOR).log_prob(weights) - dense(prior).log_prob(weights))
    found = log_ratio({"w": POSTERIOR}, {"w": prior}, {"w": noise})
    assert found == pytest.approx(ratio, rel=1e-7)


def test_a_prior_that_is_not_isotropic_allows_no_other_axes():
    with pytest.raises(CheckFailed, match="other axes"):
        kl_divergence({"w": POSTERIOR}, {"w": Gaussian(CENTRE, EARLIER.shift, EARLIER.spread)})


def test_a_distance_that_is_nan_is_an_error_and_never_a_number():
    broken = Gaussian(CENTRE, CENTRE * torch.nan, POSTERIOR.spread)
    with pytest.raises(CheckFailed, match="not a finite number"):
        kl_divergence({"w": broken}, {"w": Gaussian.isotropic(CENTRE, 1.0)})


@pytest.mark.parametrize("holds_mean", [False, True])
def test_training_pays_the_kl_that_is_certified_after_turning_and_rounding(holds_mean):
    posterior = Posterior.on_grid({"w": CENTRE}, [1.4], search=True)
    posterior.steps["w"] += random(3, 4, seed=8)
    if holds_mean:
        posterior.hold_mean_at({"w": POSTERIOR.mean})
    mean = posterior.distribution()["w"].mean
    posterior.turn("w", [random(9, 4, seed=9)], [random(9, 3, seed=10)])
    posterior.settle_prior()
    law, prior = posterior.distribution(), grid_prior({"w": CENTRE}, posterior.places())
    assert torch.allclose(law["w"].mean, mean)
    assert kl_divergence(law, prior) == pytest.approx(float(posterior.kl()))


@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize("tensors", [1, 4, 500])
def test_the_budget_spends_all_of_delta_and_the_grid_once(prior, tensors):
    plan = Scheme(prior, False, 0.05, 0)
    budget = plan.budget(tensors)
    shares = dict(budget.shares)
    assert sum(shares.values()) == 1
    assert shares[MONTE_CARLO] > 0
    assert budget.delta_for(BOUND) > 0
    if prior != "recursive":
        assert shares["other priors of the grid"] == shares[BOUND] * (plan.grid_size(tensors) - 1)

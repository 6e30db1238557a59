"""PyTorch networks. Those with Gaussian weights are linear, so that their risk is an exact sum."""

import copy
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from scipy.special import ndtr
from torch import nn

from benchmarks.coverage import faults, worlds
from benchmarks.coverage.simulation import LEAKED, Case, Checked, Twin, checked
from genbound import fit_images
from genbound.certificate.claim import Claim
from genbound.nn import (
    Stochastic,
    certify_compressed,
    certify_trained,
    fit_stochastic,
    fit_subspace,
    measure,
)
from genbound.nn.head.training import Schedule
from genbound.nn.rows import as_rows
from genbound.nn.running import seeded
from genbound.nn.stochastic.gaussian import Gaussian
from genbound.nn.stochastic.monte_carlo import MonteCarlo
from genbound.nn.stochastic.wrapped import Wrapped

# The declaration is true, and keeps the check on free weights from stopping a twin.
_QUICK = {"steps": 3, "slack": 0.005, "declare": "unseen"}


def _linear(width, rng, convolution=False):
    with seeded(worlds.seed(rng)):
        if not convolution:
            return nn.Linear(width, 1, bias=False)
        layers = nn.Unflatten(1, (1, width)), nn.Conv1d(1, 1, width, bias=False), nn.Flatten()
        return nn.Sequential(*layers)


def _least_squares(module, X, y):
    weight = next(module.parameters()).data
    solved = np.linalg.lstsq(np.asarray(X), 2.0 * np.asarray(y) - 1)[0]
    weight.copy_(weight.new_tensor(solved).view_as(weight))
    return module


def _chance_of_one(gaussian, points):
    mean, variance = (part.numpy().ravel() for part in (gaussian.mean, gaussian.variance))
    along = points if gaussian.right is None else points @ gaussian.right.numpy()
    return ndtr(points @ mean / np.sqrt(along**2 @ variance))


def _checked(result, world):
    if result.certificate_.predictor == "deterministic":
        return checked(result.certificate_, world.risk(result.predict(world.points)))
    (gaussian,) = result._predictor.chain.posteriors[-1].values()
    ones = _chance_of_one(gaussian, world.points)
    zero, one = world.label_chances.T
    return checked(result.certificate_, np.mean(ones * zero + (1 - ones) * one))


def _settings(rng, delta, **options):
    return {"delta": delta, "random_state": worlds.seed(rng), "independent": True, **options}


def _stochastic(world, n_rows, rng, delta, **options):
    module = _linear(world.points.shape[1], rng)
    settings = _settings(rng, delta, **_QUICK | options)
    return _checked(fit_stochastic(module, world.draw(n_rows, rng), **settings), world)


def _trained(world, n_rows, rng, delta, **options):
    data, initial = world.draw(n_rows, rng), _linear(world.points.shape[1], rng)
    module = _least_squares(copy.deepcopy(initial), *data)
    settings = _settings(rng, delta, **_QUICK | options)
    return _checked(certify_trained(module, initial, data, **settings), world)


def _compressed(world, n_rows, rng, delta):
    data = world.draw(n_rows, rng)
    module = _least_squares(_linear(world.points.shape[1], rng), *data)
    return _checked(certify_compressed(module, data, **_settings(rng, delta, steps=0)), world)


def _own_loop(world, n_rows, rng, delta, price=1.0, rate=0.2, deterministic=False, **options):
    """Two certificates along the way, which must hold together."""
    settings, slack = (
        _settings(rng, delta, **{"prior_std": 0.5} | options),
        0.008 if price else 0.03,
    )
    net = Stochastic(_linear(world.points.shape[1], rng), world.draw(n_rows, rng), **settings)
    (X, y), optimiser, found = net.bound_rows, torch.optim.Adam(net.parameters(), rate), []
    with seeded(worlds.seed(rng)):
        for step in range(1, 31):
            optimiser.zero_grad()
            risk = nn.functional.cross_entropy(net(X), y)
            (risk + price * 30 * net.kl() / net.n).backward()
            optimiser.step()
            if step % 15 == 0:
                found += _checked(net.certify(deterministic=deterministic, slack=slack), world)
    return found


def _objective(world, n_rows, rng, delta, price=1.0, **options):
    def objective(scores, y, kl, n):
        return nn.functional.cross_entropy(scores, y) + price * 30 * kl / n

    return _stochastic(world, n_rows, rng, delta, **{"steps": 60} | options, objective=objective)


def _batch_norm(world, n_rows, rng, delta):
    """Only the statistics are trained, and they hold the labels: each point has its own channel."""
    X, y = map(torch.tensor, world.draw(n_rows, rng))
    initial = _Looking(world.points)
    model = copy.deepcopy(initial)
    channels = torch.cdist(X.float(), initial.points).argmin(1)
    model.norm.running_mean.index_add_(0, channels, 1.0 - 2 * y).sign_()
    settings = _settings(rng, delta, **_QUICK | {"steps": 25, "deterministic": True})
    return _checked(certify_trained(model, initial, (X.float(), y), **settings), world)


class _Looking(nn.Module):
    def __init__(self, points):
        super().__init__()
        self.register_buffer("points", torch.tensor(points).float())
        self.norm = nn.BatchNorm1d(len(points))

    def forward(self, X):
        channel = torch.cdist(X, self.points).argmin(1, keepdim=True)
        return self.norm(X.new_zeros(len(X), len(self.points))).gather(1, channel)


def _subspace(world, n_rows, rng, delta, **options):
    settings = _settings(rng, delta, **{"steps": 30} | options)
    module = _linear(world.points.shape[1], rng)
    return _checked(fit_subspace(module, world.draw(n_rows, rng), **settings), world)


def _subspace_factors(world, n_rows, rng, delta, **options):
    """Kept weights that never met the rows, moved by factors of rank one."""
    with seeded(worlds.seed(rng)):
        module = nn.Sequential(nn.Linear(world.points.shape[1], 8), nn.Linear(8, 1))
    settings = _settings(rng, delta, **{"steps": 30, "rank": 1, "keep_weights": True} | options)
    return _checked(fit_subspace(module, world.draw(n_rows, rng), **settings), world)


def _squared_miss(output, y):
    return (output[:, 0] - y) ** 2


def _subspace_regression(world, n_rows, rng, delta, loss="squared-error", clip=2, **options):
    (X, y), module = world.draw(n_rows, rng), _linear(world.points.shape[1], rng)
    settings = _settings(rng, delta, **{"steps": 30} | options)
    result = fit_subspace(module, (X, 2.0 * y - 1), loss=loss, clip=clip, **settings)
    misses = np.abs(result.predict(world.points)[:, None] - [-1, 1]).clip(max=2)
    return checked(result.certificate_, np.mean((misses**2 * world.label_chances).sum(1)))


def _subspace_language(letters, n_rows, rng, delta, **options):
    """Uniform letters, so that a model's true loss is its mean cost over all pairs."""
    rows, model = rng.integers(letters, size=(n_rows, 12)), nn.Embedding(letters, letters)
    settings = _settings(rng, delta, **{"steps": 20} | options)
    result = fit_subspace(model, rows, loss="next-token", **settings)
    chances = result.predict(np.arange(letters)[None])
    return checked(result.certificate_, -np.log2(chances).mean())


def _occam_variance(n_rows, rng, delta):
    """The formula alone, where it is nearly exact: a loss that is small but for rare disasters."""
    losses = np.where(rng.random(n_rows) < 0.02, 1.0, 0.3 + 0.02 * rng.random(n_rows))
    found = {"mean_loss": losses.mean(), "variance": losses.var(ddof=1), "loss_cap": 1}
    claim = Claim("compressed-network-loss", found | {"n": n_rows, "bits": 0}, delta)
    return [Checked(claim, 0.02 + 0.98 * 0.31)]


def _norms(world, n_rows, rng, delta):
    """A least-squares score, written as relu(s) − relu(−s). Its five bounds hold together."""
    X, y = world.draw(n_rows, rng)
    weights = np.linalg.lstsq(X, 2.0 * y - 1)[0]
    first, last = nn.Linear(X.shape[1], 2, bias=False), nn.Linear(2, 1, bias=False)
    first.weight.data = torch.tensor(np.stack([weights, -weights]))
    last.weight.data = torch.tensor([[1.0, -1.0]], dtype=torch.float64)
    model = nn.Sequential(first, nn.ReLU(), last)
    found = measure(model, (torch.tensor(X), y), delta=delta, sharpness=False).bounds.values()
    risk = world.risk((world.points @ weights > 0).astype(int))
    return [Checked(Claim(one.theorem, one.evidence, one.delta), risk) for one in found]


# Every step of a real fit, with few enough iterations to run many times.
_BRIEF = faults.replaced(
    "nn.head.learner.PLANS",
    {"low": Schedule(rounds=3, steps=2, axes=16, full_size=24, backbone_operations=0)},
)


def _images(holdout, n_rows, rng, delta):
    """Speckle, with labels from a coin."""
    X, y = rng.integers(256, size=(n_rows, 8, 8), dtype=np.uint8), rng.integers(2, size=n_rows)
    with _BRIEF():
        found = fit_images(X, y, holdout=holdout, effort="low", **_settings(rng, delta))
    return checked(found.certificate_, 0.5)


def _sampled(draws, rng, delta, *, convolution):
    """The Monte Carlo step alone: the rest of the bound gets so many rows that it adds nothing."""
    rows, module = as_rows((1 + rng.random((30, 2)), np.zeros(30))), _linear(2, rng, convolution)
    ((name, weight),) = module.named_parameters()
    wrapped, law = (
        Wrapped(module, [name], rows.X),
        Gaussian.isotropic(-torch.ones_like(weight), 2.0),
    )
    sampler = MonteCarlo(wrapped.noisy, wrapped.features(rows), {name: law})
    rate = sampler.rates(draws, worlds.seed(rng))["wrong"]
    evidence = {"wrong": rate, "kl": 0, "n": 10**12, "sampling_delta": delta}
    claim = Claim("stochastic-network", evidence, delta)
    return [Checked(claim, _chance_of_one(law, rows.X.numpy()).mean())]


def _rows_as_draws(rate, self, counted, scored):
    return {"mean": rate(self, counted, scored)["mean"], "draws": int(scored.sum())}


def _case(name, trial, twin_name, fault, world, rows, **settings):
    """The twin runs on so many `rows` of a `world` where its fault matters, with these settings."""
    twin = Twin(twin_name, fault, 4, partial(trial, world, rows, **settings))
    trial = partial(trial, worlds.NOISY, 20_000)
    return Case("networks", name, trial, 4, twins=(twin,))


def _loose(*arguments, **settings):
    """A case whose bound is too far from the truth to catch more than its twin."""
    return replace(_case(*arguments, **settings), catches=())


_FREE_TRAINING = faults.replaced("nn.stochastic.priors.kl_price", lambda *_: lambda *_: 1e-6)
_NO_KL = faults.both(
    _FREE_TRAINING, faults.replaced("nn.stochastic.chain.kl_divergence", lambda *_: 0.0)
)
_NO_RATIO = faults.both(_FREE_TRAINING, faults.uncharged("network-draw", log_ratio=0))
_ALL_ROWS = faults.replaced("nn.stochastic.priors.blocks", lambda n, stages: [slice(0, n)] * stages)
_NO_BITS = faults.uncharged("compressed-network", bits=0)
_FREE_BITS = faults.both(
    faults.replaced("nn.subspace.training._price", lambda *_: 0.0),
    _NO_BITS,
    faults.uncharged("compressed-network-loss", bits=0),
)
_ROOMY = {"dimension": 1000, "steps": 70}
_NO_NORM = faults.uncharged("network-frobenius", data_norm=0)
_NO_HEAD_RATIO = faults.both(
    faults.replaced("nn.head.training.Training._nats_per_error", lambda *_: 100.0),
    faults.uncharged("gaussian-draw", log_ratio=0),
)
_ROWS_AS_DRAWS = faults.around("nn.stochastic.monte_carlo.MonteCarlo._rate", _rows_as_draws)
_UNPAID_KL, _UNPAID_RATIO = "the KL is not paid for", "the density ratio is not paid for"
_UNPAID_BITS = "bits are not paid for"
_SMALL, _ROUGH = (worlds.WIDE_NOISE, 100), {"slack": 0.03, "steps": 80}
_LEARNT = partial(_stochastic, prior="learnt", train_prior=_least_squares)
_RECURSIVE = partial(_stochastic, prior="recursive", steps=40)
_ONE_DRAW = partial(_stochastic, deterministic=True, steps=40)
_LEARNT_LOOP = partial(
    _own_loop, prior="learnt", prior_std=None, train_prior=_least_squares, declare="unseen"
)
_DRAWN_LOOP = partial(_own_loop, deterministic=True)
_OWN_LOSS = partial(_subspace_regression, loss=_squared_miss, clip=4)
_LEAK = LEAKED, faults.overlapping_split, *_SMALL
_UNPAID_SUBSPACE = _UNPAID_BITS, _FREE_BITS, *_SMALL

CASES = [
    _case(
        "a data-free prior", partial(_stochastic, steps=80), _UNPAID_KL, _NO_KL, *_SMALL, **_ROUGH
    ),
    _case("a learnt prior", _LEARNT, *_LEAK, slack=0.03),
    _case(
        "a recursive prior",
        _RECURSIVE,
        "each stage trains on all rows, with no KL",
        faults.both(_NO_KL, _ALL_ROWS),
        worlds.coin_flips(200),
        200,
        slack=0.03,
    ),
    _case("one draw", _ONE_DRAW, _UNPAID_RATIO, _NO_RATIO, *_SMALL, **_ROUGH),
    _case("already trained", _trained, _UNPAID_KL, _NO_KL, *_SMALL, **_ROUGH),
    _case("compressed", _compressed, _UNPAID_BITS, _NO_BITS, worlds.WIDE_NOISE, 200),
    _case("an own loop, certified twice", _own_loop, _UNPAID_KL, _NO_KL, *_SMALL, price=0),
    _case("an own loop, a learnt prior", _LEARNT_LOOP, *_LEAK, price=0, rate=1e-4),
    _case("an own loop, one draw", _DRAWN_LOOP, _UNPAID_RATIO, _NO_RATIO, *_SMALL, price=0),
    _case("an own objective", _objective, _UNPAID_KL, _NO_KL, *_SMALL, price=0, slack=0.03),
    _case("trained with batch norm", _batch_norm, _UNPAID_RATIO, _NO_RATIO, worlds.NOISE, 100),
    _case("a subspace", _subspace, _UNPAID_BITS, _FREE_BITS, worlds.WIDE_NOISE, 200, **_ROOMY),
    _case("a subspace, kept weights and LoRA", _subspace_factors, *_UNPAID_SUBSPACE, **_ROOMY),
    _loose("a subspace, squared error", _subspace_regression, *_UNPAID_SUBSPACE, **_ROOMY),
    _loose("a subspace, an own loss", _OWN_LOSS, *_UNPAID_SUBSPACE, **_ROOMY),
    Case(
        "networks",
        "a subspace, next token",
        partial(_subspace_language, 8, 3000),
        4,
        catches=(),
        twins=(Twin(_UNPAID_BITS, _FREE_BITS, 4, partial(_subspace_language, 60, 150, **_ROOMY)),),
    ),
    Case("networks", "Occam with the variance", partial(_occam_variance, 2000), 200, catches=()),
    Case(
        "networks",
        "five norm bounds",
        partial(_norms, worlds.NOISY, 200_000),
        6,
        catches=(),
        twins=(
            Twin(
                "the inputs' norm is left out",
                _NO_NORM,
                4,
                partial(_norms, worlds.coin_flips(800), 800),
            ),
        ),
    ),
    Case(
        "networks",
        "Monte Carlo, a draw for each row",
        partial(_sampled, 4000, convolution=False),
        100,
    ),
    Case(
        "networks",
        "Monte Carlo, a kernel for each block",
        partial(_sampled, 1000, convolution=True),
        10,
        cut=0.75,
        catches=(),
        twins=(
            Twin(
                "a block's rows count as draws",
                _ROWS_AS_DRAWS,
                60,
                partial(_sampled, 20, convolution=True),
            ),
        ),
    ),
    Case(
        "images",
        "hold-out",
        partial(_images, True, 600),
        4,
        catches=(),
        twins=(Twin(LEAKED, faults.overlapping_split, 4, partial(_images, True, 100)),),
    ),
    Case(
        "images",
        "no hold-out",
        partial(_images, False, 1000),
        4,
        cut=0.8,
        catches=(),
        twins=(Twin(_UNPAID_RATIO, _NO_HEAD_RATIO, 4, partial(_images, False, 100)),),
    ),
]

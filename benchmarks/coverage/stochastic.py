"""Networks with Gaussian weights. They are linear here, so that the Gibbs risk is an exact sum."""

import copy
from functools import partial
from importlib.util import find_spec

import numpy as np
from scipy.special import ndtr

from benchmarks.coverage import worlds
from benchmarks.coverage.simulation import Case
from genbound import bounds
from genbound.certificate.claim import Claim
from genbound.certificate.theorems.stochastic import rate_upper

_WIDE_NOISE = worlds.World(
    np.random.default_rng(0).standard_normal((2000, 40)), worlds.PURE_NOISE.label_chances
)
_CLEAN = worlds.World(4 * worlds.NEARLY_CLEAN.points[:, :1] - 3, worlds.NEARLY_CLEAN.label_chances)
_REPEATS = 50


def _network(width, convolution=False):
    from torch import nn

    if not convolution:
        return nn.Linear(width, 1, bias=False)
    layers = (nn.Unflatten(1, (1, width)), nn.Conv1d(1, 1, width, bias=False), nn.Flatten())
    return nn.Sequential(*layers)


def _chance_of_one(gaussian, points):
    mean, variance = (part.numpy().ravel() for part in (gaussian.mean, gaussian.variance))
    along = points if gaussian.right is None else points @ gaussian.right.numpy()
    return ndtr(points @ mean / np.sqrt(along**2 @ variance))


def _true_risk(result, world):
    if result.certificate_.predictor == "deterministic":
        return world.risk(result.predict(world.points))
    (gaussian,) = result._predictor.chain.posteriors[-1].values()
    ones = _chance_of_one(gaussian, world.points)
    return np.mean(ones * world.label_chances[:, 0] + (1 - ones) * world.label_chances[:, 1])


def _least_squares(module, X, y):
    weight = next(module.parameters()).data
    solved = np.linalg.lstsq(np.asarray(X), 2.0 * np.asarray(y) - 1)[0]
    weight.copy_(weight.new_tensor(solved).view_as(weight))


def _fit(X, y, rng, delta, convolution=False, **options):
    from genbound.nn import fit_stochastic

    options = {"steps": 3, "slack": 0.04, "random_state": int(rng.integers(2**32)), **options}
    return fit_stochastic(_network(X.shape[1], convolution), (X, y), delta=delta, **options)


def _honest(world, n_rows, rng, delta, **options):
    result = _fit(*world.draw(n_rows, rng), rng, delta, **options)
    return result.certificate_.risk_bound, _true_risk(result, world)


def _overfitted(rng, delta, **options):
    X, y = _WIDE_NOISE.draw(40, rng)
    copies = np.tile(X, (_REPEATS, 1)), np.tile(y, _REPEATS)
    return _fit(*copies, rng, delta, independent=True, **options)


def _unpaid(rng, delta, *, deterministic):
    result = _overfitted(rng, delta, deterministic=deterministic, steps=100)
    evidence = {**result.certificate_.evidence, "n": 40}
    if deterministic:
        evidence |= {"errors": evidence["errors"] // _REPEATS, "log_ratio": 0}
    else:
        evidence |= {"kl": 0}
    return Claim(result.certificate_.theorem, evidence, delta).bound, _true_risk(
        result, _WIDE_NOISE
    )


def _repeated_blocks(rng, delta):
    result = _overfitted(rng, delta, prior="recursive", steps=25)
    return result.certificate_.risk_bound, _true_risk(result, _WIDE_NOISE)


def _leaking_prior(rng, delta):
    X, y = _WIDE_NOISE.draw(50, rng)
    leak = {"prior": "learnt", "train_prior": lambda module, *_: _least_squares(module, X, y)}
    result = _fit(X, y, rng, delta, **leak)
    return result.certificate_.risk_bound, _true_risk(result, _WIDE_NOISE)


def _trained(world, n_rows, rng, delta, late_copy=False):
    from genbound.nn import certify_trained
    from genbound.nn.running import seeded

    (X, y), seed = world.draw(n_rows, rng), int(rng.integers(2**32))
    with seeded(seed):
        module = _network(X.shape[1])
    initial = copy.deepcopy(module)
    _least_squares(module, X, y)
    if late_copy:
        initial.weight.data = 0.999 * module.weight.data
    effort = {"steps": 60 if late_copy else 3, "slack": 0.04}
    result = certify_trained(module, initial, (X, y), **effort, delta=delta, random_state=seed)
    return result.certificate_.risk_bound, _true_risk(result, world)


def _sampled(rng, delta, convolution, rows_as_draws=False):
    """The Monte Carlo step alone, against the exact error on rows that are much alike."""
    import torch

    from genbound.nn.rows import as_rows
    from genbound.nn.stochastic.gaussian import Gaussian
    from genbound.nn.stochastic.monte_carlo import ROWS_IN_BLOCK, MonteCarlo
    from genbound.nn.stochastic.wrapped import Wrapped

    rows, module = as_rows((1 + rng.random((30, 2)), np.zeros(30))), _network(2, convolution)
    ((name, weight),) = module.named_parameters()
    wrapped, law = (
        Wrapped(module, [name], rows.X),
        Gaussian.isotropic(-torch.ones_like(weight), 2.0),
    )
    sampler = MonteCarlo(wrapped.noisy, wrapped.features(rows), {name: law})
    rate = sampler.rates(10 if rows_as_draws else 50, int(rng.integers(2**32)))["wrong"]
    upper = rate_upper(rate, delta)
    if rows_as_draws:
        upper = bounds.chernoff(rate["mean"], rate["draws"] * ROWS_IN_BLOCK, delta)
    return upper, _chance_of_one(law, rows.X.numpy()).mean()


def _cases(procedure, honest, fault, broken, broken_trials=8):
    name = f"stochastic network, {procedure}"
    cases = [Case(name, situation, trial, quick_trials=10) for situation, trial in honest.items()]
    return [*cases, Case(name, fault, broken, broken=True, quick_trials=broken_trials)]


def _both_worlds(trial, **options):
    return {
        "pure noise": partial(trial, _WIDE_NOISE, 200, **options),
        "nearly clean labels": partial(trial, _CLEAN, 600, **options),
    }


_LEARNT = {"prior": "learnt", "train_prior": _least_squares}
_CONVOLUTION = partial(_honest, worlds.NOISY, 200, convolution=True, slack=0.25)

CASES = [
    *_cases(
        "data-free prior",
        {**_both_worlds(_honest), "a convolution": _CONVOLUTION},
        "the KL is not paid for",
        partial(_unpaid, deterministic=False),
    ),
    *_cases(
        "learnt prior", _both_worlds(_honest, **_LEARNT), "the prior saw every row", _leaking_prior
    ),
    *_cases(
        "recursive",
        _both_worlds(_honest, prior="recursive"),
        "later blocks repeat earlier rows",
        _repeated_blocks,
    ),
    *_cases(
        "single draw",
        _both_worlds(_honest, deterministic=True),
        "the density ratio is not paid for",
        partial(_unpaid, deterministic=True),
    ),
    *_cases(
        "already trained",
        _both_worlds(_trained),
        "the initial weights were copied after training",
        partial(_trained, _WIDE_NOISE, 50, late_copy=True),
    ),
    *_cases(
        "Monte Carlo",
        {
            "a draw for each row": partial(_sampled, convolution=False),
            "a kernel for each block": partial(_sampled, convolution=True),
        },
        "a block's rows count as draws",
        partial(_sampled, convolution=True, rows_as_draws=True),
        broken_trials=250,
    ),
]
if find_spec("torch") is None:
    CASES = []

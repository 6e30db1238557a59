"""Learning a prior on its own rows, and the posteriors that each kind of prior leads to."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from genbound.certificate.theorems.stochastic import catoni_tradeoff
from genbound.core.progress import report_progress
from genbound.nn.rows import Rows
from genbound.nn.running import class_scores, placed, seeded
from genbound.nn.stochastic.chain import Chain
from genbound.nn.stochastic.gaussian import Distribution
from genbound.nn.stochastic.parameters import supported_copy
from genbound.nn.stochastic.plan import BOUND, CALIBRATED, GRID, Scheme, grid_prior
from genbound.nn.stochastic.posterior import Posterior
from genbound.nn.stochastic.randomized import block_ends
from genbound.nn.stochastic.training import Price, batch_size, kl_price, train
from genbound.nn.stochastic.wrapped import Wrapped

Trainer = Callable[[nn.Module, Tensor, Tensor], Any]

_PRIOR_EPOCHS, _PRIOR_BATCH, _LEAST_PRIOR_STEPS = 20, 128, 300
_EPOCHS, _LEAST_STEPS, _MOST_STEPS = 30, 300, 4000
_STEPS_FROM_LEARNT_PRIOR = 150
_ROWS_TO_CALIBRATE = 2000
_TOLERATED_NOISE = 0.03
_SEARCH_STARTS_AT = -2
_MOST_STAGES, _LEAST_FIRST_BLOCK = 4, 250


def learn_prior(module: nn.Module, rows: Rows, trainer: Trainer | None, seed: int) -> nn.Module:
    """The trainer sees these rows only. It trains the module in place, or returns another."""
    with seeded(seed):
        trained = (trainer or _default_trainer)(module.train(), rows.X.clone(), rows.y.clone())
    return supported_copy(trained if isinstance(trained, nn.Module) else module)


def _default_trainer(module: nn.Module, X: Tensor, y: Tensor) -> None:
    size = min(len(y), _PRIOR_BATCH)
    steps = max(_PRIOR_EPOCHS * (len(y) // size), _LEAST_PRIOR_STEPS)
    optimiser = torch.optim.AdamW(module.parameters(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, total_steps=steps)
    waiting = y[:0]
    for step in range(steps):
        if len(waiting) < size:
            waiting = torch.randperm(len(y))
        chosen, waiting = waiting[:size], waiting[size:]
        scores = class_scores(module(placed(X[chosen], module)), size)
        optimiser.zero_grad()
        labels = y[chosen].to(scores.device)
        functional.cross_entropy(scores, labels, label_smoothing=0.05).backward()
        optimiser.step()
        schedule.step()
        report_progress("learning the prior", step + 1, steps)


def default_steps(n: int) -> int:
    return min(max(_EPOCHS * n // batch_size(n), _LEAST_STEPS), _MOST_STEPS)


def grid_price(wrapped: Wrapped, plan: Scheme, n: int) -> Price:
    return kl_price(n, -math.log(plan.budget(len(wrapped.centres)).delta_for(BOUND)))


def searching(wrapped: Wrapped, plan: Scheme) -> Posterior:
    """A posterior that picks its own prior from the grid."""
    return Posterior.on_grid(wrapped.centres, [0] * plan.groups(len(wrapped.centres)), search=True)


def data_free(wrapped: Wrapped, plan: Scheme, features: Rows, steps: int | None) -> Chain:
    posterior, n = searching(wrapped, plan), len(features)
    price, steps = grid_price(wrapped, plan, n), steps or default_steps(n)
    seed = plan.seed_for("training")
    law = train(wrapped, posterior, features, price, steps=steps, seed=seed, from_scratch=True)
    return Chain(plan, BOUND, posterior.places(), [law])


def from_learnt(
    wrapped: Wrapped, plan: Scheme, fixing: Rows, features: Rows, steps: int | None
) -> list[Chain]:
    """Three to pick from: the calibrated prior itself, and a posterior for it and for the grid.

    A good prior leaves little to learn, so the nats for a grid and a λ would be most of the gap.
    """
    places, n = [_calibrated_place(wrapped, plan, fixing)], len(features)
    chains = [Chain(plan, CALIBRATED, places, [grid_prior(wrapped.centres, places)])]
    prices: dict[str, Price] = {
        CALIBRATED: lambda rates, kl: 1 / (n * catoni_tradeoff(n)),
        BOUND: grid_price(wrapped, plan, n),
    }
    steps = steps or _STEPS_FROM_LEARNT_PRIOR
    for share, price in prices.items():
        start = places if share == CALIBRATED else [_SEARCH_STARTS_AT]
        posterior = Posterior.on_grid(wrapped.centres, start, search=share == BOUND)
        law = train(
            wrapped, posterior, features, price, steps=steps, seed=plan.seed_for("training")
        )
        chains.append(Chain(plan, share, posterior.places(), [law]))
    return chains


@torch.no_grad()
def _calibrated_place(wrapped: Wrapped, plan: Scheme, fixing: Rows) -> int:
    """The widest prior that barely moves the scores of the prior's own rows, found by halving.

    Counting changed answers would allow too much noise, as those rows were fitted with a margin.
    """
    X = wrapped.features_of(fixing.X[:_ROWS_TO_CALIBRATE])
    clean = wrapped.scores_at(wrapped.centres, X).to(X.device)
    generator = torch.Generator().manual_seed(plan.seed_for("prior", 1))
    low, high = GRID[0], GRID[-1] + 1
    while high - low > 1:
        middle = (low + high) // 2
        prior = grid_prior(wrapped.centres, [middle])
        noise = wrapped.scores(X, prior, generator) - clean
        is_tolerated = noise.var(1).mean() <= _TOLERATED_NOISE**2 * clean.var(1).mean()
        low, high = (middle, high) if is_tolerated else (low, middle)
    return low


def recursive(wrapped: Wrapped, plan: Scheme, features: Rows, steps: int | None) -> Chain:
    """Each stage trains on its own block alone, so the next prior knows no later row."""
    n = len(features)
    stages = min(max((n // _LEAST_FIRST_BLOCK).bit_length(), 2), _MOST_STAGES)
    ends, first = block_ends(n, stages), searching(wrapped, plan)
    laws: list[Distribution] = []
    for stage, (start, end) in enumerate(zip([0, *ends], ends, strict=False)):
        block = features.take(slice(start, end))
        posterior = Posterior.after(laws[-1]) if laws else first
        law = train(
            wrapped,
            posterior,
            block,
            kl_price(n - start, math.log(3 * stages / plan.delta)),
            steps=steps or default_steps(len(block)),
            seed=plan.seed_for("training", stage),
            from_scratch=not laws,
            was_wrong=_errors(wrapped, plan, block, laws[-1]) if laws else None,
        )
        laws.append(law)
    return Chain(plan, BOUND, first.places(), laws)


@torch.no_grad()
def _errors(wrapped: Wrapped, plan: Scheme, block: Rows, law: Distribution) -> Tensor:
    generator = torch.Generator().manual_seed(plan.seed_for("prior"))
    answers = [wrapped.scores(X, law, generator).argmax(1) for X in block.X.split(512)]
    return torch.cat(answers) != block.y

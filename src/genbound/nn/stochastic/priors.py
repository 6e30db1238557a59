"""The posteriors that each kind of prior leads to."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from genbound.core.errors import InputError, refusing
from genbound.nn.rows import Rows
from genbound.nn.stochastic.chain import Chain
from genbound.nn.stochastic.gaussian import Distribution
from genbound.nn.stochastic.plan import BOUND, CALIBRATED, GRID, Scheme, blocks, grid_prior
from genbound.nn.stochastic.start import Start
from genbound.nn.stochastic.training import (
    Objective,
    Posterior,
    batch_size,
    catoni_price,
    kl_price,
    train,
)

_EPOCHS, _LEAST_STEPS, _MOST_STEPS = 30, 300, 4000
_STEPS_FROM_LEARNT_PRIOR = 150
_ROWS_TO_CALIBRATE = 2000
_TOLERATED_NOISE = 0.03
_SEARCH_STARTS_AT = -2
_MOST_STAGES, _LEAST_FIRST_BLOCK = 4, 250


@dataclass(frozen=True)
class Posteriors:
    """Trains the chains that each kind of prior offers."""

    start: Start
    plan: Scheme
    steps: int | None
    objective: Objective | None = None

    def data_free(self) -> list[Chain]:
        steps = _usual_steps(len(self.start.features))
        return [self._trained(self._searching(), steps, scratch=True)]

    def around(self, trained: nn.Module, principal_axes: bool) -> list[Chain]:
        posterior = self._searching()
        posterior.hold_mean_at(dict(trained.named_parameters()))
        posterior.may_turn = principal_axes
        return [self._trained(posterior, _usual_steps(len(self.start.features) // 6 + 1))]

    def from_learnt(self) -> list[Chain]:
        """The calibrated prior itself, a posterior for it, and one for the grid.

        A good prior leaves little to learn, so nats for a grid and a λ would be most of the gap.
        """
        centres, places = self.start.wrapped.centres, [calibrated_place(self.start, self.plan)]
        calibrated = Posterior.on_grid(centres, places, search=False)
        searching = Posterior.on_grid(centres, [_SEARCH_STARTS_AT], search=True)
        untrained = Chain(self.plan, CALIBRATED, places, [grid_prior(centres, places)])
        return [
            *[untrained] * (self.objective is None),
            self._trained(calibrated, _STEPS_FROM_LEARNT_PRIOR, CALIBRATED),
            self._trained(searching, _STEPS_FROM_LEARNT_PRIOR),
        ]

    def recursive(self) -> list[Chain]:
        """Each stage trains on its own block alone, so the next prior knows no later row."""
        n, first = len(self.start.features), self._searching()
        stages = min(max((n // _LEAST_FIRST_BLOCK).bit_length(), 2), _MOST_STAGES)
        laws: list[Distribution] = []
        for stage, block in enumerate(blocks(n, stages)):
            rows, seed = self.start.features.take(block), self.plan.seed_for("training", stage)
            price = kl_price(n - block.start, math.log(3 * stages / self.plan.delta))
            steps = self.steps or _usual_steps(len(rows))
            posterior = Posterior.after(laws[-1]) if laws else first
            before = self._errors(rows, laws[-1]) if laws else None
            # A user's function may hold any rows, so it trains no posterior that becomes a prior.
            own = self._on_rows(n - block.start) if stage == stages - 1 else None
            laws.append(
                train(
                    self.start.wrapped, posterior, rows, price, steps, seed, not laws, before, own
                )
            )
        return [Chain(self.plan, BOUND, first.places(), laws)]

    def _on_rows(self, n: int) -> Callable[[Tensor, Tensor, Tensor], Tensor] | None:
        """The user's objective, for a bound on `n` rows."""
        if (objective := self.objective) is None:
            return None

        def checked(scores: Tensor, y: Tensor, kl: Tensor) -> Tensor:
            with refusing(
                "the objective fails", "write it as objective(scores, y, kl, n)", TypeError
            ):
                value = objective(scores, y, kl, n)
            if not (isinstance(value, Tensor) and value.numel() == 1 and value.requires_grad):
                raise InputError("objective must return one number, as a tensor with a gradient")
            if not value.isfinite():
                raise InputError(f"the objective gave {value.item()}; keep it finite")
            return value

        return checked

    def _searching(self) -> Posterior:
        """A posterior that picks its own prior from the grid."""
        centres = self.start.wrapped.centres
        return Posterior.on_grid(centres, [0] * self.plan.groups(len(centres)), search=True)

    def _trained(
        self, posterior: Posterior, usual_steps: int, share: str = BOUND, scratch: bool = False
    ) -> Chain:
        wrapped, rows = self.start.wrapped, self.start.features
        n, delta = len(rows), self.plan.budget(len(posterior.base)).delta_for(BOUND)
        price = kl_price(n, -math.log(delta)) if share == BOUND else catoni_price(n)
        steps, seed = self.steps or usual_steps, self.plan.seed_for("training")
        law = train(wrapped, posterior, rows, price, steps, seed, scratch, None, self._on_rows(n))
        return Chain(self.plan, share, posterior.places(), [law])

    @torch.no_grad()
    def _errors(self, rows: Rows, law: Distribution) -> Tensor:
        generator = torch.Generator().manual_seed(self.plan.seed_for("prior"))
        answers = [
            self.start.wrapped.scores(X, law, generator).argmax(1) for X in rows.X.split(512)
        ]
        return torch.cat(answers) != rows.y


@torch.no_grad()
def calibrated_place(start: Start, plan: Scheme) -> int:
    """The widest prior that barely moves the scores of the prior's own rows, found by halving.

    Counting changed answers would allow too much noise: those rows were fitted with a margin.
    """
    wrapped, fixing = start.wrapped, start.given.drawn.split(start.rows)[0]
    X = wrapped.features_of(fixing.X[:_ROWS_TO_CALIBRATE])
    clean = wrapped.scores_at(wrapped.centres, X).to(wrapped.device)
    generator = torch.Generator().manual_seed(plan.seed_for("prior", 1))
    low, high = GRID[0], GRID[-1] + 1
    while high - low > 1:
        middle = (low + high) // 2
        noise = wrapped.scores(X, grid_prior(wrapped.centres, [middle]), generator) - clean
        is_tolerated = noise.var(1).mean() <= _TOLERATED_NOISE**2 * clean.var(1).mean()
        low, high = (middle, high) if is_tolerated else (low, middle)
    return low


def _usual_steps(n: int) -> int:
    return min(max(_EPOCHS * n // batch_size(n), _LEAST_STEPS), _MOST_STEPS)

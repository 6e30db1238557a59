"""Training the few weights that still differ from their origins, rounded to a grid or not."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import Module, functional

from genbound.nn.compression.code import decoded, notch_near, step_of
from genbound.nn.loose import is_identical
from genbound.nn.predictor import Weights
from genbound.nn.rows import Rows
from genbound.nn.running import Substitutable, class_scores, placed

_BATCH = 256
_RATE = 0.03
"""Adam's peak rate, as a share of the typical weight that survives in the same tensor."""
_LEAST_TYPICAL = 0.02
_DECAYS = (0.9, 0.99)
_PRUNING_SHARE, _STEPS_BETWEEN_PRUNINGS = 0.5, 10
_BATCHES_FOR_CURVATURE = 8
_TINY = 1e-30


@dataclass(frozen=True)
class Survivors:
    """Positions in all the tuned tensors laid end to end, and the weights there."""

    positions: Tensor
    owners: Tensor
    """The number of each one's tensor."""
    changes: Tensor
    curvature: Tensor
    """The running mean of the squared gradient."""

    def __len__(self) -> int:
        return len(self.positions)

    def take(self, chosen: Tensor) -> "Survivors":
        return Survivors(*(column[chosen] for column in vars(self).values()))

    def most_salient(self, count: int) -> Tensor:
        """Those whose removal would raise the loss most, to second order."""
        return (self.changes.abs() * (self.curvature + _TINY).sqrt()).topk(count).indices


class Tuner:
    """Changes `network` only in `install`."""

    def __init__(self, network: Module, origins: Weights, rows: Rows) -> None:
        self._network, self._rows = network, rows
        self._weights = {
            name: weight
            for name, weight in network.named_parameters()
            if weight.is_floating_point()
            and (weight.requires_grad or not is_identical(weight, origins[name]))
        }
        self._origins = {name: origins[name].to(w.device) for name, w in self._weights.items()}
        self._substitutable = Substitutable(network, self._weights)
        self._sizes = [weight.numel() for weight in self._weights.values()]

    def has_weights(self) -> bool:
        return sum(self._sizes) > 0

    def everything(self) -> Survivors:
        changes = torch.cat(
            [(w.detach() - self._origins[n]).float().flatten() for n, w in self._weights.items()]
        )
        owners = torch.repeat_interleave(torch.tensor(self._sizes, device=changes.device))
        whole = Survivors(torch.arange(len(owners), device=owners.device), owners, changes, changes)
        n_batches = min(_BATCHES_FOR_CURVATURE, 1 + len(self._rows) // _BATCH)
        squares = sum(self._slope(whole, changes).square() for _ in range(n_batches))
        return replace(whole, curvature=torch.as_tensor(squares) / n_batches)

    def pruned(self, alive: Survivors, count: int, steps: int) -> Survivors:
        """Train while the survivors dwindle to `count`."""
        alive = self._trained(alive, steps, count, None)
        return alive.take(alive.most_salient(count))

    def notches(self, alive: Survivors, levels: float) -> list[int]:
        """Steps at which the mean weight is `levels` steps long, finer for steeper tensors."""
        coarseness = (self._by_tensor(alive, alive.curvature) + _TINY).rsqrt()
        unit = (alive.changes.abs() / coarseness[alive.owners]).mean() / levels
        # No tensor is rounded away just because its gradients are small.
        coarsest = 1.5 * self._by_tensor(alive, alive.changes.abs())
        return list(map(notch_near, (unit * coarseness).minimum(coarsest).nan_to_num().tolist()))

    def rounded(self, alive: Survivors, notches: list[int], steps: int) -> Survivors:
        """Train with the weights rounded in the forward pass."""
        return self._trained(alive, steps, len(alive), self._spacing(alive, notches))

    @torch.no_grad()
    def install(self, alive: Survivors, notches: list[int]) -> dict[str, int]:
        """Write the rounded weights into the network, and return each tensor's notch."""
        levels = self._spread(alive, (alive.changes / self._spacing(alive, notches)).round())
        named = dict(zip(self._weights, notches, strict=True))
        for name, weight in self._weights.items():
            weight.copy_(
                decoded(levels[name].nan_to_num(0, 0, 0).long(), named[name], self._origins[name])
            )
        return named

    def _trained(
        self, alive: Survivors, steps: int, count: int, spacing: Tensor | None
    ) -> Survivors:
        first, momentum = len(alive), torch.zeros_like(alive.changes)
        typical = self._by_tensor(alive, alive.changes.square()).sqrt().clamp(min=_LEAST_TYPICAL)
        for step in range(steps):
            if len(alive) > count and step % _STEPS_BETWEEN_PRUNINGS == 0:
                way = min((step + 1) / (_PRUNING_SHARE * steps), 1)
                chosen = alive.most_salient(round(first * (count / first) ** way))
                alive, momentum = alive.take(chosen), momentum[chosen]
            seen = alive.changes if spacing is None else (alive.changes / spacing).round() * spacing
            slope = self._slope(alive, seen)
            momentum = momentum.lerp(slope, 1 - _DECAYS[0])
            curvature = alive.curvature.lerp(slope.square(), 1 - _DECAYS[1])
            rates = _RATE * (1 - step / steps) * typical[alive.owners]
            changes = alive.changes - rates * momentum / (curvature + _TINY).sqrt()
            alive = replace(alive, changes=changes, curvature=curvature)
        return alive

    @torch.enable_grad()
    def _slope(self, alive: Survivors, changes: Tensor) -> Tensor:
        """The gradient of the cross-entropy on a random batch."""
        changes = changes.detach().requires_grad_()
        weights = {
            name: self._origins[name] + change.to(self._origins[name].dtype)
            for name, change in self._spread(alive, changes).items()
        }
        rows = self._rows
        batch = rows if len(rows) <= _BATCH else rows.take(torch.randint(len(rows), (_BATCH,)))
        output = self._substitutable.with_values(placed(batch.X, self._network), weights)
        scores = class_scores(output, len(batch)).float()
        if not scores.requires_grad:
            return torch.zeros_like(changes)
        loss = functional.cross_entropy(scores, batch.y.to(scores.device))
        return torch.autograd.grad(loss, changes, materialize_grads=True)[0].nan_to_num(0, 0, 0)

    def _spread(self, alive: Survivors, values: Tensor) -> Weights:
        """Tensors of the weights' shapes, with `values` at the survivors and zeros elsewhere."""
        parts = values.new_zeros(sum(self._sizes)).scatter_(0, alive.positions, values)
        named = zip(self._weights.items(), parts.split(self._sizes), strict=True)
        return {name: part.view(weight.shape) for (name, weight), part in named}

    def _spacing(self, alive: Survivors, notches: list[int]) -> Tensor:
        return alive.changes.new_tensor([step_of(notch) for notch in notches])[alive.owners]

    def _by_tensor(self, alive: Survivors, values: Tensor) -> Tensor:
        """The mean of `values` in each tensor, or 0."""
        means = values.new_zeros(len(self._sizes))
        return means.scatter_reduce(0, alive.owners, values, "mean", include_self=False)

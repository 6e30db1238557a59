"""Small dense networks, trained by plain loops that leave the global random state alone."""

import math
from collections.abc import Iterator
from itertools import pairwise

import torch
from torch import nn

from genbound.experiments.networks.data import Pixels

_BATCH = 100


def dense_network(
    inputs: int, hidden: list[int], outputs: int, seed: int, *, bias: bool = False
) -> nn.Sequential:
    """A ReLU network whose initial weights have variance 1/fan-in, and biases 0."""
    generator = torch.Generator().manual_seed(seed)
    layers: list[nn.Module] = []
    for fan_in, fan_out in pairwise([inputs, *hidden, outputs]):
        layer = nn.Linear(fan_in, fan_out, bias=bias, device="meta").to_empty(device="cpu")
        nn.init.normal_(layer.weight, std=1 / math.sqrt(fan_in), generator=generator)
        if bias:
            nn.init.zeros_(layer.bias)
        layers += [layer, nn.ReLU()]
    return nn.Sequential(*layers[:-1])


def tensors(rows: Pixels) -> tuple[torch.Tensor, torch.Tensor]:
    return torch.from_numpy(rows.X), torch.from_numpy(rows.y)


def epochs(model: nn.Module, rows: Pixels, optimiser: torch.optim.Optimizer) -> Iterator[float]:
    """Train on cross-entropy for as long as the caller iterates; yields each epoch's mean loss."""
    X, y = tensors(rows)
    generator = torch.Generator().manual_seed(0)
    while True:
        total = 0.0
        for chosen in torch.randperm(len(y), generator=generator).split(_BATCH):
            optimiser.zero_grad()
            loss = nn.functional.cross_entropy(model(X[chosen]), y[chosen])
            loss.backward()
            optimiser.step()
            total += loss.item() * len(chosen)
        yield total / len(y)


def with_momentum(model: nn.Module, rate: float = 0.03) -> torch.optim.Optimizer:
    return torch.optim.SGD(model.parameters(), lr=rate, momentum=0.9)


def fit(model: nn.Module, rows: Pixels, most_epochs: int) -> Iterator[tuple[int, bool]]:
    """Train until the loss is under 0.01. Yields each epoch's number, and if it is the last."""
    for epoch, loss in enumerate(epochs(model, rows, with_momentum(model)), start=1):
        last = loss < 0.01 or epoch == most_epochs
        yield epoch, last
        if last:
            return


@torch.no_grad()
def error(model: nn.Module, rows: Pixels) -> float:
    return float((model(torch.from_numpy(rows.X)).argmax(1).numpy() != rows.y).mean())

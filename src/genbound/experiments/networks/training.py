"""Small dense networks, trained by plain loops that leave the global random state alone."""

import copy
import math
from collections.abc import Iterator
from itertools import pairwise

import torch
from torch import nn

from genbound.experiments.data import Rows

_BATCH = 100


class Trainee:
    """A ReLU network, whose initial weights have variance 1/fan-in and biases 0, and its rows."""

    def __init__(self, train: Rows, test: Rows, widths: list[int], *, bias: bool = False) -> None:
        self.train, self.test = train, test
        self.X, self.y = map(torch.from_numpy, train)
        generator = torch.Generator().manual_seed(0)
        layers: list[nn.Module] = []
        for fan_in, fan_out in pairwise([train.X.shape[1], *widths]):
            layer = nn.Linear(fan_in, fan_out, bias=bias, device="meta").to_empty(device="cpu")
            nn.init.normal_(layer.weight, std=1 / math.sqrt(fan_in), generator=generator)
            if bias:
                nn.init.zeros_(layer.bias)
            layers += [layer, nn.ReLU()]
        self.model = nn.Sequential(*layers[:-1])
        self.initial = copy.deepcopy(self.model)

    def sgd(self, rate: float, momentum: float = 0.9) -> torch.optim.Optimizer:
        return torch.optim.SGD(self.model.parameters(), rate, momentum)

    def epochs(self, optimiser: torch.optim.Optimizer, count: int) -> Iterator[tuple[int, float]]:
        """Train on cross-entropy. Yields each epoch's number and mean loss."""
        X, y, generator = self.X, self.y, torch.Generator().manual_seed(0)
        for epoch in range(1, count + 1):
            total = 0.0
            for chosen in torch.randperm(len(y), generator=generator).split(_BATCH):
                optimiser.zero_grad()
                loss = nn.functional.cross_entropy(self.model(X[chosen]), y[chosen])
                loss.backward()
                optimiser.step()
                total += loss.item() * len(chosen)
            yield epoch, total / len(y)

    def fit(self, most_epochs: int) -> Iterator[tuple[int, bool]]:
        """Train until the loss is under 0.01. Yields each epoch's number, and if it is the last."""
        for epoch, loss in self.epochs(self.sgd(0.03), most_epochs):
            yield epoch, loss < 0.01 or epoch == most_epochs
            if loss < 0.01:
                return

    @torch.no_grad()
    def errors(self) -> dict[str, float]:
        return {
            name: float((self.model(torch.from_numpy(X)).argmax(1).numpy() != y).mean())
            for name, (X, y) in (("training_error", self.train), ("test_error", self.test))
        }

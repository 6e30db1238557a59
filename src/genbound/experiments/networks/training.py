"""Small dense networks, trained by plain loops that leave the global random state alone."""

import copy
import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from genbound.core.progress import listening
from genbound.experiments.data import Rows
from genbound.nn import BoostResNet
from genbound.nn.boost_resnet import Block, dense_branch, linear_head, rate_share
from genbound.nn.running import placed, seeded

_BATCH, _RESIDUAL_BATCH = 100, 128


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

    def errors(self) -> dict[str, float]:
        return _errors(self.model, self.train, self.test)


class Contest:
    """One residual network trained in two ways, with its arithmetic counted."""

    def __init__(self, train: Rows, test: Rows, classes: int, width: int) -> None:
        self._train, self._test, self._classes, self._width = train, test, classes, width
        self._spent = 0.0

    def boosted(self, blocks: int, epochs: int, rate: float) -> list[dict[str, Any]]:
        stem, *branches, head = self._parts(blocks)
        model = BoostResNet(
            branches, stem=stem, head=head, epochs=epochs, batch_size=_RESIDUAL_BATCH, lr=rate
        )
        spent: dict[int, float] = {}
        with listening(lambda _, depth, total: spent.update({depth: self._spent})):
            model.fit(self._train)
        return [
            self._measured(model.network(found.depth), found.depth, spent[found.depth])
            | {"edge": found.edge, "training_error_bound": found.training_error_bound}
            for found in model.rounds_
        ]

    def end_to_end(self, blocks: int, budget: float, rate: float) -> dict[str, Any]:
        """Train with boosting's optimiser and schedule, until `budget` is spent."""
        stem, *branches, head = self._parts(blocks)
        model = nn.Sequential(stem, *[Block(branch, torch.ones(())) for branch in branches], head)
        model.to(next(head.parameters()).device)
        X, y = (placed(torch.from_numpy(part), model) for part in self._train)
        optimiser, order = torch.optim.Adam(model.parameters()), torch.Generator().manual_seed(0)
        while self._spent < budget:
            for batch in torch.randperm(len(y), generator=order).split(_RESIDUAL_BATCH):
                optimiser.zero_grad()
                nn.functional.cross_entropy(model(X[batch]), y[batch]).backward()
                if self._spent >= budget:
                    break
                optimiser.param_groups[0]["lr"] = rate * rate_share(self._spent / budget)
                optimiser.step()
        return self._measured(model, blocks, self._spent)

    def _parts(self, blocks: int) -> list[nn.Module]:
        """The stem, the branches and the head, with the count set back to zero."""
        like = torch.ones(1, self._width)
        with seeded(0):
            parts: list[nn.Module] = [nn.Linear(self._train.X.shape[1], self._width)]
            parts += [dense_branch(like, self._width) for _ in range(blocks)]
            parts.append(linear_head(like, self._classes))

        # A function and not a method, so that copies of the layers still count here.
        def count(layer: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
            """A dense layer's product, and the one or two more that its backward pass will take."""
            products = 1 + output.requires_grad + inputs[0].requires_grad
            self._spent += inputs[0].numel() * output.shape[-1] * products / 1e9

        for layer in nn.ModuleList(parts).modules():
            if isinstance(layer, nn.Linear):
                layer.register_forward_hook(count)
        self._spent = 0.0
        return parts

    def _measured(self, model: nn.Module, depth: int, spent: float) -> dict[str, Any]:
        errors = _errors(model, self._train, self._test)
        return {"depth": depth, "billion_operations": spent, **errors}


@torch.no_grad()
def _errors(model: nn.Module, train: Rows, test: Rows) -> dict[str, float]:
    return {
        name: float((model(placed(torch.from_numpy(X), model)).argmax(1).cpu().numpy() != y).mean())
        for name, (X, y) in (("training_error", train), ("test_error", test))
    }

"""One residual network trained in two ways, with its arithmetic counted."""

from typing import Any

import torch
from torch import Tensor, nn

from genbound.core.progress import listening
from genbound.experiments.data import Rows
from genbound.nn import BoostResNet
from genbound.nn.boost_resnet import Block, dense_branch, linear_head, rate_share
from genbound.nn.running import placed, scores_of, seeded

_BATCH = 128


class Contest:
    def __init__(self, train: Rows, test: Rows, classes: int, width: int) -> None:
        self._train, self._test, self._classes, self._width = train, test, classes, width
        self._spent = 0.0

    def boosted(self, blocks: int, epochs: int, rate: float) -> list[dict[str, Any]]:
        stem, *branches, head = self._parts(blocks)
        model = BoostResNet(
            branches, stem=stem, head=head, epochs=epochs, batch_size=_BATCH, lr=rate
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
            for batch in torch.randperm(len(y), generator=order).split(_BATCH):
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
        found: dict[str, Any] = {"depth": depth, "billion_operations": spent}
        for name, (X, y) in ("training_error", self._train), ("test_error", self._test):
            found[name] = (scores_of(model, torch.from_numpy(X)).argmax(1).numpy() != y).mean()
        return found

"""One call of a PyTorch function, as the rules that turn it into steps see it.

The message of a rule's `NotCovered` continues "this layer ...".
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from genbound.nn.calls import NotCovered, TorchCall
from genbound.nn.measures.graph import Activation, MaxPool, Step, Sum, Wiring
from genbound.nn.measures.layers import Diagonal, Layer, Shape


def _written(setting: Any) -> str:
    if isinstance(setting, Tensor):
        raise NotCovered("takes a tensor as a setting, where only a fixed number is covered")
    if isinstance(setting, slice):
        return ":".join(map(_written, (setting.start, setting.stop, setting.step)))
    if isinstance(setting, tuple | list):
        return f"({', '.join(map(_written, setting))})"
    return "x" if isinstance(setting, Step) else str(setting)


class Call(TorchCall):
    """Arguments that depend on the network's input have been replaced by their steps."""

    @property
    def shape(self) -> Shape:
        return tuple(self.result.shape[1:])

    @property
    def input(self) -> Step:
        step = self.get(0, "input")
        if not isinstance(step, Step):
            raise NotCovered("takes the rows in the place of its weights")
        return step

    def constant(self, place: int, name: str, default: float | None = None) -> Tensor:
        value = self.get(place, name, default)
        if isinstance(value, Step):
            raise NotCovered("multiplies or divides by values that depend on the input")
        constant = torch.as_tensor(value, dtype=torch.float64, device=self.result.device)
        if not constant.isfinite().all():
            raise NotCovered("holds NaN or infinity among its weights")
        # A copy, because the forward pass and the sharpness measures change tensors in place.
        return constant.detach().clone()

    def optional(self, place: int, name: str) -> Tensor | None:
        return None if self.get(place, name) is None else self.constant(place, name)

    def again(self) -> Callable[[Tensor], Tensor]:
        """The same call on another input."""
        function, args = self.function, self.args[1:]
        kwargs = {key: value for key, value in self.kwargs.items() if key != "input"}
        return lambda x: function(x, *args, **kwargs)

    def ones(self) -> Tensor:
        return self.result.new_ones(1, *self.input.shape, dtype=torch.float64)

    def step(self, operation: Layer | Wiring | Activation | MaxPool | Sum, *reads: Step) -> Step:
        is_plain = isinstance(operation, Layer | Sum) or getattr(operation, "only_reshapes", False)
        settings = "" if is_plain else self._settings()
        return Step(self.name, self.shape, operation, reads or (self.input,), settings)

    def _settings(self) -> str:
        named = sorted((key, value) for key, value in self.kwargs.items() if key != "inplace")
        return f"{self.function.__name__.strip('_')} {_written([self.args, named])}"

    def scaled(self, step: Step, factor: Tensor | float, shift: Tensor | None = None) -> Step:
        """`step` times a constant, plus another."""
        if step.shape != self.shape:
            raise NotCovered("spreads its input over a larger shape")
        weight = torch.as_tensor(factor, dtype=torch.float64, device=self.result.device)
        bias = None if shift is None else self._for_one_row(shift)
        return self.step(Diagonal(self._for_one_row(weight), bias, self.shape, self.shape), step)

    def _for_one_row(self, constant: Tensor) -> Tensor:
        constant = constant[(None,) * (self.result.ndim - constant.ndim)]
        if not constant.isfinite().all():
            raise NotCovered("divides by zero")
        if not (constant == constant[:1]).all():
            raise NotCovered("treats each row of a batch differently")
        return constant[0]

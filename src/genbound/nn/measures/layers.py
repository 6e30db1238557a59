"""The affine layers of a traced network. Weights are float64; a bias broadcasts over one row."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from genbound.core.arrays import Mask

Shape = tuple[int, ...]
_IN_NUMPY: dict[str, Any] = {"reflect": "reflect", "replicate": "edge", "circular": "wrap"}


@dataclass(frozen=True, eq=False)
class Layer:
    weight: Tensor
    bias: Tensor | None
    reads: Shape
    gives: Shape

    def linear(self, x: Tensor) -> Tensor:
        """The layer without its bias."""
        raise NotImplementedError

    def row_norms(self) -> tuple[Tensor, Tensor]:
        """The 2-norms of the rows of the unrolled matrix, and how many rows have each."""
        raise NotImplementedError

    def __call__(self, x: Tensor) -> Tensor:
        return self.linear(x) if self.bias is None else self.linear(x).add_(self.bias)

    def to(self, dtype: torch.dtype) -> Self:
        bias = None if self.bias is None else self.bias.to(dtype)
        return replace(self, weight=self.weight.to(dtype), bias=bias)

    def less(self, other: "Layer") -> Self:
        bias = None if self.bias is None or other.bias is None else self.bias - other.bias
        return replace(self, weight=self.weight - other.weight, bias=bias)

    def outline(self) -> tuple[object, ...]:
        """All but the values of its weights."""
        shapes = (tuple(tensor.shape) for tensor in (self.weight, self.bias) if tensor is not None)
        return (type(self).__name__, *shapes)

    @property
    def parameters(self) -> int:
        return self.weight.numel() + (0 if self.bias is None else self.bias.numel())

    @property
    def multiplications(self) -> int:
        return math.prod(self.gives) * self.weight[0].numel()

    def bias_norm(self, order: int) -> float:
        """The norm of the bias as a vector with one entry for each output."""
        if self.bias is None:
            return 0.0
        return float(torch.linalg.vector_norm(self.bias.expand(self.gives), order))


class Dense(Layer):
    """One matrix on the last axis."""

    def linear(self, x: Tensor) -> Tensor:
        return functional.linear(x, self.weight)

    def row_norms(self) -> tuple[Tensor, Tensor]:
        return self.weight.norm(dim=1), self.weight.new_tensor(math.prod(self.gives[:-1]))


class Diagonal(Layer):
    """A factor on each entry: batch norm, or arithmetic with constants."""

    def linear(self, x: Tensor) -> Tensor:
        return x * self.weight

    def row_norms(self) -> tuple[Tensor, Tensor]:
        repeats = math.prod(self.gives) // self.weight.numel()
        return self.weight.abs(), self.weight.new_tensor(repeats)

    @property
    def multiplications(self) -> int:
        return math.prod(self.gives)


@dataclass(frozen=True)
class Axis:
    """How a convolution walks along one axis of its input."""

    size: int
    taps: int
    stride: int
    dilation: int
    before: int
    after: int

    @property
    def outputs(self) -> int:
        reach = (self.taps - 1) * self.dilation + 1
        return (self.before + self.size + self.after - reach) // self.stride + 1

    def padded(self, mode: str) -> NDArray[np.intp]:
        """The input that each place of the padded axis holds; −1 is a zero."""
        places, widths = np.arange(self.size), (self.before, self.after)
        if mode == "constant":
            return np.pad(places, widths, constant_values=-1)
        return np.pad(places, widths, _IN_NUMPY[mode])

    def overlaps(self, mode: str) -> tuple[Mask, NDArray[np.intp]]:
        """Which pairs of taps read one input, for each kind of position; and each kind's count."""
        starts = np.arange(self.outputs)[:, None] * self.stride
        read = self.padded(mode)[starts + np.arange(self.taps) * self.dilation]
        relative = np.where(read < 0, -1, read.max(axis=1, keepdims=True) - read)
        kinds, counts = np.unique(relative, axis=0, return_counts=True)
        return (kinds[:, :, None] == kinds[:, None, :]) & (kinds[:, :, None] >= 0), counts


@dataclass(frozen=True, eq=False)
class Convolution(Layer):
    """A convolution with its padding. One in 1-D has a kernel, and a first axis, of height 1."""

    axes: tuple[Axis, Axis]
    mode: str
    groups: int

    def outline(self) -> tuple[object, ...]:
        return (*super().outline(), self.axes, self.mode, self.groups)

    def linear(self, x: Tensor) -> Tensor:
        down, across = self.axes
        x = x.reshape(len(x), -1, down.size, across.size)
        zeros = (down.before, across.before)
        if self.mode != "constant" or zeros != (down.after, across.after):
            x = functional.pad(x, (across.before, across.after, down.before, down.after), self.mode)
            zeros = (0, 0)
        strides, dilations = (down.stride, across.stride), (down.dilation, across.dilation)
        out = functional.conv2d(x, self.weight, None, strides, zeros, dilations, self.groups)
        return out.reshape(len(x), *self.gives)

    def row_norms(self) -> tuple[Tensor, Tensor]:
        # Padding can make two taps read one input, and then their weights add up in the matrix.
        (down, heights), (across, widths) = (
            map(self.weight.new_tensor, axis.overlaps(self.mode)) for axis in self.axes
        )
        pairs = torch.einsum("oiab,oicd->oacbd", self.weight, self.weight)
        squares = torch.einsum(
            "opbd,qbd->opq", torch.einsum("oacbd,pac->opbd", pairs, down), across
        )
        return squares.clamp(min=0).sqrt(), torch.outer(heights, widths)

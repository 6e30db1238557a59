"""The affine layers of a traced network, and their norms as matrices on their whole input.

Weights are float64, and a bias broadcasts over one row. METHOD.md has the proofs.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from genbound.core.arrays import Mask

Shape = tuple[int, ...]
PAD = 1e-7
"""Relative room for float64 rounding in a sum, a Gram matrix or its factorisation."""

_UNROLLED_SIDE = 512
_UNROLLED_ENTRIES = 2**22
_ENTRIES_AT_ONCE = 2**19
_LANCZOS_STEPS = 64
_LANCZOS_STRIDE = 8
_LANCZOS_SETTLED = 3e-4
_IN_NUMPY: dict[str, Any] = {"reflect": "reflect", "replicate": "edge", "circular": "wrap"}


@dataclass(frozen=True)
class LayerNorms:
    """The norms of one layer's unrolled matrix, with batch norm folded in and without its bias."""

    name: str
    kind: str
    spectral: float
    """The operator norm. For a large convolution, an estimate from below."""
    spectral_bound: float
    """A proved upper bound on the operator norm."""
    frobenius: float
    norm_2_1: float
    """The sum, over output units, of the 2-norm of the unit's weights."""
    norm_2_1_from_initial: float | None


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

    def apply(self, x: Tensor) -> Tensor:
        return self.linear(x) if self.bias is None else self.linear(x).add_(self.bias)

    def to(self, dtype: torch.dtype) -> Self:
        bias = None if self.bias is None else self.bias.to(dtype)
        return replace(self, weight=self.weight.to(dtype), bias=bias)

    @property
    def tensors(self) -> list[Tensor]:
        return [self.weight] if self.bias is None else [self.weight, self.bias]

    def less(self, other: "Layer") -> Self:
        bias = None if self.bias is None or other.bias is None else self.bias - other.bias
        return replace(self, weight=self.weight - other.weight, bias=bias)

    def outline(self) -> tuple[object, ...]:
        """All but the values of its weights."""
        return (type(self).__name__, *(tuple(tensor.shape) for tensor in self.tensors))

    @property
    def multiplications(self) -> int:
        return math.prod(self.gives) * self.weight[0].numel()

    def norms(self, name: str, initial: "Layer | None") -> LayerNorms:
        rows, counts = self.row_norms()
        frobenius, norm_2_1 = float((rows**2 * counts).sum().sqrt()), float((rows * counts).sum())
        moved = None if initial is None else float(torch.mul(*self.less(initial).row_norms()).sum())
        kind = type(self).__name__.lower()
        return LayerNorms(name, kind, *_operator_norm(self), frobenius, norm_2_1, moved)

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


def is_in_range(values: Tensor) -> bool:
    """Whether a sum of their squares neither underflows to nothing nor overflows."""
    largest = max(float(values.max()), -float(values.min()))
    return largest == 0 or 1e-100 < largest < 1e100


def _operator_norm(layer: Layer) -> tuple[float, float]:
    """The norm, or an estimate of it, and an upper bound."""
    largest = float(layer.weight.abs().max())
    if not largest or isinstance(layer, Diagonal):
        return largest, largest * (1 + PAD)
    # With weights of at most 1, nothing below overflows.
    unit = replace(layer, weight=layer.weight / largest)
    side, other = sorted(map(math.prod, (layer.reads, layer.gives)))
    if not isinstance(unit, Convolution):
        matrix = unit.weight
    elif side <= _UNROLLED_SIDE and side * other <= _UNROLLED_ENTRIES:
        basis = torch.eye(side).to(unit.weight)
        is_tall = side == math.prod(unit.reads)
        turn, shape = (
            (unit.linear, unit.reads) if is_tall else (_transposed(unit, side), unit.gives)
        )
        matrix = turn(basis.reshape(side, *shape)).flatten(1)
    else:
        bound = largest * fourier_bound(unit)
        return min(largest * lanczos_estimate(unit), bound), bound
    exact = largest * float(torch.linalg.eigvalsh(_gram(matrix))[-1].sqrt())
    return exact, exact * (1 + PAD)


def _gram(matrices: Tensor) -> Tensor:
    is_wide = matrices.shape[-2] <= matrices.shape[-1]
    return matrices @ matrices.mH if is_wide else matrices.mH @ matrices


def _transposed(layer: Layer, rows: int) -> Callable[[Tensor], Tensor]:
    x = layer.weight.new_zeros(rows, *layer.reads, requires_grad=True)
    with torch.enable_grad():
        out = layer.linear(x)
    return lambda v: torch.autograd.grad(out, x, v, retain_graph=True)[0]


def lanczos_estimate(layer: Convolution) -> float:
    """The largest stretch that the layer gives any vector of a Krylov space."""
    unit = layer.to(torch.float32)
    transposed = _transposed(unit, 1)
    start = torch.randn(1, *layer.reads, generator=torch.Generator().manual_seed(0))
    vector = (start / start.norm()).to(unit.weight)
    previous, length, estimate = torch.zeros_like(vector), 0.0, 0.0
    projected = np.zeros((_LANCZOS_STEPS + 1, _LANCZOS_STEPS + 1))
    for step in range(_LANCZOS_STEPS):
        image = transposed(unit.linear(vector)) - length * previous
        projected[step, step] = along = float((image * vector).sum())
        image -= along * vector
        projected[step + 1, step] = length = float(image.norm())
        is_spent = length <= 1e-5 * projected.max()
        if is_spent or (step + 1) % _LANCZOS_STRIDE == 0:
            before, estimate = estimate, np.linalg.eigvalsh(projected[: step + 1, : step + 1])[-1]
            if is_spent or estimate <= before * (1 + _LANCZOS_SETTLED):
                break
        previous, vector = vector, image / length
    return math.sqrt(max(estimate, 0.0))


def _torus(axis: Axis, mode: str) -> tuple[int, int]:
    """Strides around a ring that holds the axis, and the most copies of one input on the ring."""
    if mode == "constant":
        places = axis.size + max(axis.before, axis.after)
        return max(-(-places // axis.stride), axis.outputs), 1
    if mode == "circular" and axis.outputs * axis.stride == axis.size:
        return axis.outputs, 1
    held = axis.padded(mode)
    return -(-len(held) // axis.stride), int(np.bincount(held).max())


def _waves(axis: Axis, period: int, frequencies: int) -> Tensor:
    """By frequency, tap and place within a stride: the factor on that tap's weight."""
    lags, places = np.divmod(np.arange(axis.taps) * axis.dilation, axis.stride)
    turns = np.outer(np.arange(frequencies), lags) % period / period
    waves = np.exp(2j * np.pi * turns)[:, :, None] * (places[:, None] == np.unique(places))
    return torch.from_numpy(waves)


def fourier_bound(layer: Convolution) -> float:
    """The norm of a convolution on a torus, of which this one is a part."""
    (height, copies_down), (width, copies_across) = (_torus(a, layer.mode) for a in layer.axes)
    # A real kernel has conjugate matrices at opposite frequencies, so half of them suffice.
    half = width // 2 + 1
    down, across = _waves(layer.axes[0], height, height), _waves(layer.axes[1], width, half)
    kernel = layer.weight.flatten(2).flatten(0, 1).to(torch.complex128)
    entries = len(kernel) * down.shape[2] * across.shape[2]
    # In a random order, few frequencies beat all those before them and need their eigenvalues.
    order = torch.randperm(height * half, generator=torch.Generator().manual_seed(0))
    level = 0.0
    for some in order.split(max(_ENTRIES_AT_ONCE // entries, 1)):
        waves = torch.einsum("fap,fbq->fabpq", down[some // half], across[some % half])
        symbols = kernel @ waves.flatten(3).flatten(1, 2).to(kernel.device)
        grams = _gram(symbols.reshape(len(some) * layer.groups, layer.gives[0] // layer.groups, -1))
        level = _largest_eigenvalue(grams, level)
    return math.sqrt(level * copies_down * copies_across) * (1 + PAD)


def _largest_eigenvalue(grams: Tensor, level: float) -> float:
    """Or `level`, if that is larger. A Cholesky factor of level·I − G shows that it is."""
    room = -grams
    room.diagonal(dim1=1, dim2=2).add_(level)
    above = grams[torch.linalg.cholesky_ex(room).info != 0]
    return max(level, float(torch.linalg.eigvalsh(above).max())) if len(above) else level

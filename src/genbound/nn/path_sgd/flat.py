"""A compiled step for networks on the CPU whose layers all act on one flat vector a row.

SGD is so cheap on these that squaring the weights, and writing out κ, would cost nearly as much
again. But a dense layer's κ is the outer product of the path sums into its inputs and out of its
outputs, so neither matrix needs to exist.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from numba import njit
from torch import Tensor

from genbound.core.arrays import Floats
from genbound.nn.path_sgd import rules
from genbound.nn.path_sgd.sums import Node, Step

Vector = Floats

_ONE = np.ones(1)
# The product of two such sums, or of their inverses, is finite.
_LEAST, _MOST = 1e-150, 1e150
_REORDER = {"reassoc", "contract"}


class _Layer(NamedTuple):
    """Without a weight it adds up what it reads. With running statistics it is a batch norm."""

    result: Node
    reads: tuple[Node, ...]
    weight: Node | None = None
    bias: Node | None = None
    statistics: tuple[Any, ...] = ()


def _as_layer(step: Step) -> _Layer | None:
    call, result, rule = step.call, step.results[0], rules.RULES[step.call.name]
    if rule in (rules.reshape, rules.add):
        reads = call.args[: 1 + (rule is rules.add)]
        fits = all(isinstance(x, Node) and x.tensor.numel() == call.result.numel() for x in reads)
        return _Layer(result, reads) if fits and "alpha" not in call.kwargs else None
    if call.name == "batch_norm":
        weight, bias, *statistics = rules.norm_of(call)
    elif call.name == "linear" and call.get(1, "weight").tensor.ndim == 2:
        weight, bias, statistics = call.get(1, "weight"), call.get(2, "bias"), []
    else:
        return None
    fits = weight is not None and len(weight.tensor) == call.result.numel()
    return _Layer(result, call.args[:1], weight, bias, tuple(statistics)) if fits else None


class FlatNetwork:
    def __init__(self, layers: list[_Layer], outputs: list[Node]) -> None:
        nodes = dict.fromkeys([*outputs, *(x for one in layers for x in (one.result, *one.reads))])
        ends = np.cumsum([node.tensor.numel() for node in nodes])
        self._layers, self._sums = layers, np.zeros((2, ends[-1]))
        # Each node's path sums: from the inputs to it, and from it to the outputs.
        self._into, self._out_of = (
            dict(zip(nodes, np.split(sums, ends[:-1]), strict=True)) for sums in self._sums
        )
        for node in nodes:
            self._into[node][:] = 0 if node.fixed is None else node.fixed.flatten().numpy()
            self._out_of[node][:] = outputs.count(node)
        self._initial = self._sums.copy()

    @classmethod
    def of(cls, steps: list[Step], outputs: list[Node]) -> "FlatNetwork | None":
        """None unless every step is flat, and every weight is used once and is on the CPU."""
        layers = [layer for layer in map(_as_layer, steps) if layer]
        weights = [node for layer in layers for node in (layer.weight, layer.bias) if node]
        fits = (
            len(layers) == len(steps)
            and len(set(weights)) == len(weights)
            and all(w.is_weight and w.tensor.is_cpu and w.tensor.itemsize >= 4 for w in weights)
            and not any(x.is_weight for x in (*outputs, *(x for one in layers for x in one.reads)))
        )
        return cls(layers, outputs) if fits else None

    @np.errstate(all="ignore")
    def factors(self) -> dict[Tensor, tuple[Vector, Vector]] | None:
        """For each weight, two vectors whose outer product is κ. They last until the next call.

        None if a sum is too large or small.
        """
        into, out_of, found, kept = self._into, self._out_of, {}, {}
        self._sums[:] = self._initial
        for result, reads, weight, bias, statistics in self._layers:
            if weight is None:
                for read in reads:
                    into[result] += into[read]
            elif statistics:
                mean, variance, eps = statistics
                spread, gain = variance.numpy() + np.float64(eps), _squared(weight.tensor)
                reaching = (into[reads[0]] + _squared(mean)) / spread
                into[result][:], kept[weight] = reaching * gain, (reaching, gain / spread)
            else:
                _forward(weight.tensor.detach().numpy(), into[reads[0]], into[result])
                found[weight.tensor] = out_of[result], into[reads[0]]
            if bias is not None:
                into[result] += _squared(bias.tensor)
                found[bias.tensor] = _ONE, out_of[result]
        for result, reads, weight, _, statistics in reversed(self._layers):
            if weight is None:
                for read in reads:
                    out_of[read] += out_of[result]
            elif statistics:
                reaching, passed_on = kept[weight]
                out_of[reads[0]] += passed_on * out_of[result]
                found[weight.tensor] = _ONE, reaching * out_of[result]
            elif reads[0].fixed is None:
                _backward(weight.tensor.detach().numpy(), out_of[result], out_of[reads[0]])
        sums = self._sums[self._sums != 0]
        return found if _LEAST < sums.min() <= sums.max() < _MOST else None


def _squared(vector: Tensor) -> Vector:
    return np.square(vector.detach().numpy(), dtype=np.float64)


def move(weight: Tensor, direction: Tensor, factors: tuple[Vector, Vector], rate: float) -> None:
    """weight −= rate · direction / κ, wherever κ is not zero."""
    values, steps = weight.detach().numpy(), direction.detach().numpy()
    if values.ndim == 1:
        values, steps = values[None], steps[None]
    _move(values, steps, *factors, rate)
    torch.autograd.graph.increment_version(weight)


@njit(cache=True, fastmath=_REORDER)
def _forward(weights: Any, into: Vector, result: Vector) -> None:
    for j in range(len(result)):
        total = 0.0
        for i in range(len(into)):
            weight = np.float64(weights[j, i])
            total += weight * weight * into[i]
        result[j] = total


@njit(cache=True, fastmath=_REORDER)
def _backward(weights: Any, out_of: Vector, result: Vector) -> None:
    for j in range(len(out_of)):
        onward = out_of[j]
        for i in range(len(result)):
            weight = np.float64(weights[j, i])
            result[i] += weight * weight * onward


@njit(cache=True, fastmath=_REORDER, error_model="numpy")
def _move(weights: Any, direction: Any, rows: Vector, columns: Vector, rate: float) -> None:
    inverses = np.empty(len(columns))
    for i in range(len(columns)):
        inverses[i] = 1 / columns[i] if columns[i] > 0 else 0.0
    for j in range(len(rows)):
        if rows[j] > 0:
            step = rate / rows[j]
            for i in range(len(columns)):
                weights[j, i] -= step * inverses[i] * direction[j, i]

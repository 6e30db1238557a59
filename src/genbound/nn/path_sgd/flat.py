"""A compiled step for networks on the CPU whose layers all act on one flat vector a row.

SGD is so cheap on these that squaring the weights, and writing out κ, would cost nearly as much
again. But a dense layer's κ is the outer product of the path sums into its inputs and out of its
outputs, so neither matrix needs to exist.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numba import njit
from torch import Tensor

from genbound.core.arrays import Floats
from genbound.nn.path_sgd.trace import Node, Step

Vector = Floats
Factors = dict[Tensor, tuple[Vector, Vector]]
"""For each weight, two vectors whose outer product is κ."""

_ONE = np.ones(1)
# The product of two such sums, or of their inverses, is finite.
_LEAST, _MOST = 1e-150, 1e150
_REORDER = {"reassoc", "contract"}


@dataclass(frozen=True)
class _Unit:
    """A layer's path sums: from the inputs to it, and from it to the outputs."""

    into: Vector
    out_of: Vector


class FlatNetwork:
    def __init__(self, steps: Sequence[Step], outputs: Sequence[Node]) -> None:
        nodes = dict.fromkeys([*outputs, *(n for s in steps for n in (*s.args, s.results))])
        self._sums = np.zeros((2, sum(node.size for node in nodes)))
        parts = np.split(self._sums, np.cumsum([node.size for node in nodes])[:-1], axis=1)
        units = {node: _Unit(*part) for node, part in zip(nodes, parts, strict=True)}
        for node, unit in units.items():
            unit.out_of[:] = outputs.count(node)
            unit.into[:] = 0 if node.fixed is None else node.fixed.flatten().numpy()
        self._initial = self._sums.copy()
        self._layers = [
            (s.rule.flat, [units[node] for node in s.args], units[s.results], s.args[0])
            for s in steps
        ]

    @classmethod
    def of(cls, steps: Sequence[Step], outputs: Sequence[Node]) -> "FlatNetwork | None":
        """None unless every step is flat, and every weight is used once and is on the CPU."""
        if any(step.rule.flat is None for step in steps):
            return None
        weights = [w for step in steps for w in (step.rule.flat or ())[:2] if w is not None]
        nodes = [*outputs, *(node for step in steps for node in step.args)]
        fits = (
            len(set(weights)) == len(weights)
            and all(w.is_cpu and w.dtype in (torch.float32, torch.float64) for w in weights)
            and all(node.weight is None for node in nodes)
        )
        return cls(steps, outputs) if fits else None

    def factors(self) -> Factors | None:
        """None if a sum is too large or small. They last until the next call."""
        self._sums[:] = self._initial
        found: dict[Any, tuple[Vector, Vector]] = {}
        kept: list[Any] = []
        for flat, sources, unit, _ in self._layers:
            if not flat:
                for source in sources:
                    np.add(unit.into, source.into, out=unit.into)
                kept.append(None)
                continue
            weight, bias, *statistics = flat
            values, into = weight.detach().numpy(), sources[0].into
            if statistics:
                mean, variance, eps = statistics
                values = _normalise(values, mean.numpy(), variance.numpy(), eps, into, unit.into)
            else:
                _forward(values, into, unit.into)
            if bias is not None:
                _add_squares(bias.detach().numpy(), unit.into)
                found[bias] = _ONE, unit.out_of
            kept.append(values)
        for flat, sources, unit, first in reversed(self._layers):
            source, values = sources[0], kept.pop()
            if not flat:
                for source in sources:
                    np.add(source.out_of, unit.out_of, out=source.out_of)
            elif len(flat) > 2:
                found[flat[0]] = _ONE, _denormalise(values, unit.out_of, source.out_of)
            else:
                if first.fixed is None:
                    _backward(values, unit.out_of, source.out_of)
                found[flat[0]] = unit.out_of, source.into
        return found if _within_range(self._sums.ravel()) else None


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


@njit(cache=True)
def _add_squares(bias: Any, result: Vector) -> None:
    for j in range(len(result)):
        result[j] += np.float64(bias[j]) ** 2


@njit(cache=True, error_model="numpy")
def _normalise(
    gain: Any, mean: Any, variance: Any, eps: float, into: Vector, result: Vector
) -> Vector:
    """Batch norm. Returns the sums that reach γ, and the squared weight of the whole layer."""
    kept = np.empty((2, len(into)))
    for j in range(len(into)):
        square, spread = np.float64(gain[j]) ** 2, variance[j] + eps
        kept[0, j], kept[1, j] = (into[j] + np.float64(mean[j]) ** 2) / spread, square / spread
        result[j] = kept[0, j] * square
    return kept


@njit(cache=True)
def _denormalise(kept: Vector, out_of: Vector, result: Vector) -> Vector:
    """Pass the outgoing sums back through batch norm, and return γ's κ."""
    kappa = np.empty(len(result))
    for j in range(len(result)):
        result[j] += kept[1, j] * out_of[j]
        kappa[j] = kept[0, j] * out_of[j]
    return kappa


@njit(cache=True)
def _within_range(sums: Vector) -> bool:
    for value in sums:  # noqa: SIM110
        if not (_LEAST < value < _MOST or value == 0):
            return False
    return True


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

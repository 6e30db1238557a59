"""The squared network, one pass through which yields every weight's κ.

Let G be the sum, over the paths that end in an output, of the product of the squared weights on
the path. It is the summed output of the network with its weights squared and its activations
removed, on an input of ones. A weight w has κ = ∂G/∂(w²).
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import torch
from torch import Tensor

from genbound.nn.calls import Call


@dataclass(eq=False)
class Node:
    """What a tensor of the network is in the squared network."""

    tensor: Tensor
    signal: bool = False
    """Whether it depends on the input."""
    fixed: Tensor | None = None
    """Its value, if no step of training can change that."""
    closed_by: str | None = None

    @property
    def is_weight(self) -> bool:
        return isinstance(self.tensor, torch.nn.Parameter)


Squared = Callable[["PathSums"], Any]
"""The path sums of a call's results, from those so far."""


class Step(NamedTuple):
    call: Call
    apply: Squared
    results: list[Node]


class PathSums:
    """Passes through the squared network in one precision.

    Autograd would form a dense layer's κ anew at every time step. Such layers are tapped instead:
    their inputs and outputs are noted, and one matrix product at the end covers all their uses.
    """

    def __init__(self, dtype: torch.dtype) -> None:
        self.dtype = dtype
        self._values: dict[Node, Tensor] = {}
        self._squares: dict[Node, Tensor] = {}
        self._leaves: dict[Node, Tensor] = {}
        # Fresh memory is slow, so a tapped weight keeps one tensor for its squares and then its κ.
        self._buffer = cache(lambda node: node.tensor.new_empty(node.tensor.shape, dtype=dtype))
        self._tapped: list[Tensor] = []
        # For each use of a weight: which tapped output it adds to, and from which rows.
        self._taps: dict[Node, list[tuple[int, Any]]] = defaultdict(list)

    def of(self, item: Any) -> Any:
        """The path sums of a node. Those of a weight are its squares, which autograd follows."""
        if not isinstance(item, Node):
            return item
        if item in self._values:
            return self._values[item]
        if item.fixed is not None:
            return self._values.setdefault(item, item.fixed.to(self.dtype))
        if item not in self._leaves:
            self._leaves[item] = item.tensor.detach().to(self.dtype).square().requires_grad_()
        return self._leaves[item]

    def take(self, step: Step) -> None:
        found = step.apply(self)
        # A maximum's indices have no path sums.
        found = [found] if isinstance(found, Tensor) else found
        self._values.update(zip(step.results, found, strict=False))

    def dense(self, products: list[tuple[Node, Tensor]], biases: Sequence[Node | None]) -> Tensor:
        """The sum of the biases, and of each matrix times its rows."""
        present = [bias for bias in biases if bias]
        y, *others = [*map(self._square, present)] or [products[0][1].new_zeros(())]
        y = sum(others, y)
        for weight, rows in products:
            y = torch.addmm(y, rows, self._square(weight))
        tap = len(self._tapped)
        for weight, read in (*products, *((bias, None) for bias in present)):
            self._taps[weight].append((tap, read))
        self._tapped.append(y.requires_grad_())
        return y

    def recurrence(self, x: Tensor, state: Tensor, weights: Sequence[Node]) -> Tensor:
        """One direction of one recurrent layer. `x` has a row for each time, and `state` one."""
        entering, recurrent, *biases = weights
        drive = self.dense([(entering, x)], biases)
        states = _Scan.apply(drive, state, self._square(recurrent))
        self._taps[recurrent].append((len(self._tapped) - 1, torch.cat([state, states[:-1]])))
        return states

    def _square(self, weight: Node) -> Tensor:
        """Transposed, if a matrix."""
        if weight not in self._squares:
            plain = weight.tensor.detach().to(self.dtype)
            self._squares[weight] = torch.mul(plain, plain, out=self._buffer(weight)).t()
        return self._squares[weight]

    @torch.no_grad()
    def kappas(self, steps: list[Step], outputs: list[Node]) -> dict[Tensor, Tensor]:
        """The κ of every weight that the steps use, at its present value. They last one pass."""
        self._squares, self._leaves, self._tapped, self._taps = {}, {}, [], defaultdict(list)
        with torch.enable_grad():
            for step in steps:
                self.take(step)
            totals = [self.of(output).sum() for output in outputs]
            total = sum(totals[1:], totals[0])
        wanted = [*self._tapped, *self._leaves.values()]
        slopes = torch.autograd.grad(total, wanted, materialize_grads=True)
        kappas = dict(zip(self._leaves, slopes[len(self._tapped) :], strict=True))
        for weight, taps in self._taps.items():
            after = torch.cat([slopes[tap] for tap, _ in taps])
            if weight.tensor.ndim == 1:
                kappa = after.sum(0)
            else:
                product = torch.mm if len(after) > 1 else torch.mul
                before = torch.cat([rows for _, rows in taps])
                kappa = product(after.T, before, out=self._buffer(weight))
            kappas[weight] = kappa.add_(kappas[weight]) if weight in kappas else kappa
        return {weight.tensor: kappa for weight, kappa in kappas.items()}


class _Scan(torch.autograd.Function):
    """h[t] = drive[t] + h[t − 1] @ matrix, as one node of the graph instead of one a step."""

    @staticmethod
    def forward(ctx: Any, drive: Tensor, state: Tensor, matrix: Tensor) -> Tensor:
        ctx.matrix, states = matrix, drive.clone()
        last, transposed = state[0], matrix.t()
        for row in states.unbind():
            last = row.addmv_(transposed, last)
        return states

    @staticmethod
    def backward(ctx: Any, *given: Tensor) -> tuple[Tensor, Tensor, None]:
        slopes = given[0].clone(memory_format=torch.contiguous_format)
        *rows, last = slopes.unbind()
        for row in reversed(rows):
            last = row.addmv_(ctx.matrix, last)
        return slopes, (ctx.matrix @ last)[None], None

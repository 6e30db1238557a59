"""A network as a list of steps, each of which reads earlier ones, with constants folded in."""

import hashlib
import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from genbound.nn.measures.layers import Convolution, Dense, Diagonal, Layer, LayerNorms, Shape

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Wiring:
    """A linear map without parameters: reshaping, padding, slicing or averaging."""

    apply: Callable[[Tensor], Tensor]
    weight: Tensor | float = 1.0
    """The weight on every edge into an output."""
    gain: float = 1.0
    """At least the operator norm."""
    column_sum: float = 1.0
    only_reshapes: bool = False
    pads: tuple[tuple[int, ...], str] | None = None
    """The widths and mode of padding that a convolution can take over."""


def reshaping(shape: Shape) -> Wiring:
    return Wiring(lambda x: x.reshape(len(x), *shape), only_reshapes=True)


@dataclass(frozen=True, eq=False)
class Activation:
    """A function of each entry, or of each window in a max pool, that maps 0 to 0."""

    apply: Callable[[Tensor], Tensor]
    gain: float
    """At least its Lipschitz constant."""
    slope: float | None = None
    """For a ReLU or a leaky one, the slope below 0."""


@dataclass(frozen=True, eq=False)
class MaxPool(Activation):
    window: int = 1

    @property
    def rounds(self) -> int:
        """Of a knockout among a window's entries, in which each match is b + relu(a − b)."""
        return (self.window - 1).bit_length()


class Sum:
    """The sum of two steps of one shape."""

    apply = staticmethod(torch.add)


Operation = Layer | Wiring | Activation | Sum


@dataclass(frozen=True, eq=False)
class Step:
    name: str
    shape: Shape
    """The shape of one row's result."""
    operation: Operation | None = None
    """None for the input, and for a softmax."""
    reads: tuple["Step", ...] = ()
    settings: str = ""
    """Which function it is, with its slope or window, if it has no weights."""

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def before_reshaping(self) -> "Step":
        is_reshaped = isinstance(self.operation, Wiring) and self.operation.only_reshapes
        return self.reads[0].before_reshaping() if is_reshaped else self


@dataclass(frozen=True)
class Graph:
    steps: list[Step]
    """From the input to the scores."""
    head: str | None
    """The softmax, log_softmax or sigmoid that the module ends in, which changes no prediction."""
    sources: set[Tensor]
    """The tensors, there before the forward pass, that its constants came from."""
    initial: dict[Step, Layer] = field(default_factory=dict)
    """Each layer as it was before training, if that is known."""

    @property
    def layers(self) -> dict[Step, Layer]:
        return {step: step.operation for step in self.steps if isinstance(step.operation, Layer)}

    @cached_property
    def norms(self) -> dict[Step, LayerNorms]:
        return {s: layer.norms(s.name, self.initial.get(s)) for s, layer in self.layers.items()}

    @property
    def multiplications(self) -> int:
        return sum(layer.multiplications for layer in self.layers.values())

    def outline(self) -> list[tuple[object, ...]]:
        """The architecture, without the weights."""
        places = {step: place for place, step in enumerate(self.steps)}
        layers = {step: layer.outline() for step, layer in self.layers.items()}
        return [
            (s.shape, layers.get(s, s.settings), *(places[read] for read in s.reads))
            for s in self.steps
        ]

    def digest(self) -> str:
        sha = hashlib.sha256(repr(self.outline()).encode())
        for layer in self.layers.values():
            for tensor in layer.tensors:
                sha.update(tensor.cpu().contiguous().numpy().data)
        return sha.hexdigest()

    def carried(self, first: T, through: Callable[[Step, list[T]], T]) -> T:
        """What becomes of a value at the input, if each step makes its own from those it reads."""
        values = {self.steps[0]: first}
        last_reader = {read: step for step in self.steps for read in step.reads}
        for step in self.steps[1:]:
            values[step] = through(step, [values[read] for read in step.reads])
            values = {held: x for held, x in values.items() if last_reader.get(held) is not step}
        return values[self.steps[-1]]

    def scorer(self, like: Tensor) -> Callable[[Tensor], Tensor]:
        """The network as a function, which computes in the type and on the device of `like`."""
        apply = {step: step.operation.apply for step in self.steps if step.operation}
        apply |= {step: layer.to(like.dtype).apply for step, layer in self.layers.items()}
        return lambda X: self.carried(X.to(like), lambda step, given: apply[step](*given))

    def log_path_sums(self, power: int, *, pools_as_relus: bool = False) -> Tensor:
        """For each output, ln of the sum over paths of ∏|weight|^power.

        A bias starts a path. A max pool passes on its window's largest sum; written with ReLUs, it
        has at most three times as much after each round.
        """
        logs = next(iter(self.layers.values())).weight.new_zeros(1, *self.steps[0].shape)
        return self.carried(logs, partial(_log_path_sums, power, pools_as_relus)).flatten()

    def log_product(self, kind: str) -> float:
        """ln of the sum, over the routes to the output, of the product of this kind of norm."""
        gains = {step: getattr(step.operation, "gain", 1.0) for step in self.steps}
        gains |= {step: getattr(norms, kind) for step, norms in self.norms.items()}
        logs = {step: math.log(gain) if gain else -math.inf for step, gain in gains.items()}
        return self.carried(0.0, lambda step, given: float(np.logaddexp.reduce(given)) + logs[step])


def _log_path_sums(power: int, pools_as_relus: bool, step: Step, given: list[Tensor]) -> Tensor:
    operation, logs = step.operation, given[0]
    if isinstance(operation, MaxPool):
        return operation.apply(logs) + (operation.rounds * math.log(3) if pools_as_relus else 0)
    if isinstance(operation, Wiring):
        edges = logs.new_ones(()) * operation.weight
        return _through(operation.apply, logs) + (edges ** (power - 1)).log()
    if isinstance(operation, Layer):
        largest = operation.weight.abs().max().clamp(min=1e-300)
        shares = ((operation.weight.abs() / largest) ** power).clamp(min=1e-100)
        positive = replace(operation, weight=shares.masked_fill(operation.weight == 0, 0.0))
        logs = _through(positive.linear, logs) + power * largest.log()
        bias = operation.bias
        return logs if bias is None else torch.logaddexp(logs, power * bias.abs().log())
    return torch.logaddexp(*given) if isinstance(operation, Sum) else logs


def _through(linear: Callable[[Tensor], Tensor], logs: Tensor) -> Tensor:
    """A map with no negative weight, on values that are held as logarithms."""
    largest = logs.max().nan_to_num(neginf=0.0)
    # The floor errs upward: a sum that underflowed could be one that later weights make large.
    values = (logs - largest).clamp(min=-400).exp().masked_fill(logs.isinf(), 0.0)
    return linear(values).log() + largest


def upstream(output: Step) -> list[Step]:
    """The steps that the output depends on, each after those that it reads."""
    ordered: dict[Step, None] = {}
    waiting = [output]
    while waiting:
        missing = [read for read in waiting[-1].reads if read not in ordered]
        if missing:
            waiting.append(missing[0])
        else:
            ordered[waiting.pop()] = None
    return list(ordered)


def folded(output: Step) -> list[Step]:
    """Its steps, with arithmetic by constants folded into the layer before it or after it.

    What is folded depends on shapes alone, never on the weights, so the architecture stays fixed.
    """
    steps = upstream(output)
    for fold in (_into_previous, _into_next):
        counts = readers(steps)
        new: dict[Step, Step] = {}
        shared: set[Step] = set()
        for old in steps:
            step = replace(old, reads=tuple(new[read] for read in old.reads))
            new[old] = fold(step, shared) or step
            if counts[old] > 1:
                shared.add(new[old])
        steps = upstream(new[steps[-1]])
    return steps


def readers(steps: list[Step]) -> Counter[Step]:
    return Counter(read for step in steps for read in step.reads)


def _along(factor: Tensor, axis: int) -> Tensor | None:
    """The factor as a vector, if it varies along that axis only."""
    return factor.flatten() if not factor.ndim or factor.numel() == factor.shape[axis] else None


def _plus(first: Tensor | None, second: Tensor | None) -> Tensor | None:
    return second if first is None else first if second is None else first + second


def _into_previous(step: Step, shared: set[Step]) -> Step | None:
    scaling = step.operation
    if not isinstance(scaling, Diagonal) or step.reads[0] in shared:
        return None
    if not isinstance(layer := step.reads[0].operation, Layer):
        return None
    factor: Tensor | None = scaling.weight
    if not isinstance(layer, Diagonal):
        factor = _along(scaling.weight, -1 if isinstance(layer, Dense) else 0)
        factor = None if factor is None else factor.reshape(-1, *[1] * (layer.weight.ndim - 1))
    if factor is None:
        return None
    bias = _plus(None if layer.bias is None else layer.bias * scaling.weight, scaling.bias)
    return replace(step.reads[0], operation=replace(layer, weight=layer.weight * factor, bias=bias))


def _into_next(step: Step, shared: set[Step]) -> Step | None:
    layer = step.operation
    if not isinstance(layer, Dense | Convolution):
        return None
    source = step.reads[0].before_reshaping()
    if not isinstance(scaling := source.operation, Diagonal):
        return None

    def spread(constant: Tensor) -> Tensor:
        return constant.expand(scaling.gives).reshape(1, *layer.reads)

    if scaling.weight.numel() == 1:
        factor = scaling.weight.reshape(())
    elif isinstance(layer, Dense) and len(layer.reads) == 1:
        factor = spread(scaling.weight)
    elif (
        isinstance(layer, Convolution)
        and scaling.gives == layer.reads
        and (channels := _along(scaling.weight, 0)) is not None
    ):
        by_group = channels.reshape(layer.groups, -1, 1, 1)
        factor = by_group.repeat_interleave(len(layer.weight) // layer.groups, dim=0)
    else:
        return None
    shift = None if scaling.bias is None else layer.linear(spread(scaling.bias))[0]
    merged = replace(layer, weight=layer.weight * factor, bias=_plus(layer.bias, shift))
    reshaped = Step(source.name, layer.reads, reshaping(layer.reads), source.reads)
    return replace(step, operation=merged, reads=(reshaped,))

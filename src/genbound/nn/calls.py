"""Following a forward pass call by call, for the norm bounds and for Path-SGD."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.nn import Module, functional
from torch.overrides import TorchFunctionMode

T = TypeVar("T")

RESHAPES = ["flatten", "unflatten", "view", "reshape", "squeeze", "unsqueeze"]
POOLS = ["max_pool", "avg_pool", "adaptive_max_pool", "adaptive_avg_pool"]
# These read only the shape, the layout or the type of their first argument.
_FACTS = {"size", "dim", "ndimension", "numel", "len", "stride"}
_FACTS |= {"is_contiguous", "is_floating_point"}
_LIKE = {"new_full", "new_ones", "new_tensor", "new_zeros"}
_LIKE |= {"empty_like", "full_like", "ones_like", "zeros_like"}


class NotCovered(Exception):
    """Says what, in a call, the tracer has no rule for."""


def found_in(value: Any, kind: type[T]) -> Iterator[T]:
    """Everything of this kind in a call's arguments or result, however they are nested."""
    if isinstance(value, kind):
        yield value
    elif isinstance(value, list | tuple | Mapping):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from found_in(item, kind)


def mapped(function: Callable[[Any], Any], value: Any) -> Any:
    """The same nesting of lists, tuples and dicts, with `function` of each item."""
    if isinstance(value, dict):
        return {name: mapped(function, item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        items = [mapped(function, item) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return function(value)


@dataclass(frozen=True)
class Call:
    name: str
    function: Callable[..., Any]
    args: tuple[Any, ...]
    """With the tracer's own record in the place of each tensor, as in `kwargs`."""
    kwargs: dict[str, Any]
    tensors: list[Tensor]
    """Those whose values it read."""
    result: Any

    def get(self, place: int, name: str, default: Any = None) -> Any:
        value = self.args[place] if place < len(self.args) else self.kwargs.get(name)
        return default if value is None else value

    def again(self) -> Callable[[Tensor], Tensor]:
        """The same call on another input."""
        function, args, kwargs = self.function, self.args[1:], self.kwargs
        return lambda x: function(x, *args, **kwargs)

    def per_axis(self, place: int, name: str, default: Any) -> tuple[int, ...]:
        """A setting of a convolution or a pool, once for each spatial axis: conv2d has 2."""
        value = self.get(place, name) or default
        values = tuple(value) if isinstance(value, tuple | list) else (value,)
        return values * int(self.name[-2]) if len(values) == 1 else values

    def windows(self) -> list[Tensor]:
        """For each axis of a pool, outputs × the places that they read, from 1. A 0 fills a row."""
        axes, tables = range(-int(self.name[-2]), 0), []
        for axis in axes:
            size, outputs = self.tensors[0].shape[axis], self.result.shape[axis]
            at = torch.arange(outputs)[:, None]
            if "adaptive" in self.name:
                first, end = at * size // outputs, -(-(at + 1) * size // outputs)
                places = first + torch.arange(int((end - first).max()))
            else:
                window, end = self.per_axis(1, "kernel_size", 1), torch.tensor(size)
                gap = self.per_axis(4, "dilation", 1)[axis] if "max" in self.name else 1
                first = at * self.per_axis(2, "stride", window)[axis]
                places = first + gap * torch.arange(window[axis])
                places -= self.per_axis(3, "padding", 0)[axis]
            tables.append((places + 1).where((places >= 0) & (places < end), 0))
        return [table.to(self.result.device) for table in tables]

    def pool_weights(self) -> Tensor:
        """An average pool's weight on every edge into each output, for one row."""
        ones = self.result.new_ones(1, *self.tensors[0].shape[1:], dtype=torch.float64)
        return self.again()(ones) / window_sums(ones, self.windows())


def window_sums(x: Tensor, windows: list[Tensor]) -> Tensor:
    for table in windows:
        x = functional.pad(x.movedim(-len(windows), -1), (1, 0))[..., table].sum(-1)
    return x


class Tracer(TorchFunctionMode):
    """Sees every PyTorch function that a module calls. After a refusal, it still says where."""

    def __init__(self) -> None:
        super().__init__()
        self.inside = ["a hook"]
        self.called = ""

    def run(self, model: Module, *inputs: Any) -> Any:
        """While a layer runs, `inside` ends in its name."""

        def leave(*_: Any) -> None:
            self.inside.pop()

        with ExitStack() as hooks:
            for path, layer in model.named_modules():
                enter = partial(lambda name, *_: self.inside.append(name), _label(path, layer))
                hooks.enter_context(layer.register_forward_pre_hook(enter, prepend=True))
                hooks.enter_context(layer.register_forward_hook(leave))
            with torch.no_grad(), self:
                return model(*inputs)

    @abstractmethod
    def follows(self, tensor: Tensor) -> bool:
        """Whether a call that reads it is recorded."""

    @abstractmethod
    def operand(self, item: Any) -> Any:
        """What stands for an argument. It is asked before the call, which may overwrite that."""

    @abstractmethod
    def record(self, call: Call) -> None: ...

    @abstractmethod
    def pass_by(self, tensors: list[Tensor], result: Any) -> None:
        """For any other call."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, is_attribute = dict(kwargs or {}), func.__name__ == "__get__"
        self.called = name = (func.__self__ if is_attribute else func).__name__.strip("_")
        run = partial(func, *args, **kwargs)
        if name in _FACTS or (is_attribute and not isinstance(run(), Tensor)):
            return run()
        # The rules look for the operands by their places.
        for place, operand in enumerate(("input", "other")):
            if len(args) == place and operand in kwargs:
                args = (*args, kwargs.pop(operand))
        tensors = list(found_in([args[1:] if name in _LIKE else args, kwargs], Tensor))
        if name in ("to", "type_as"):
            del tensors[1:]
        if any(map(self.follows, tensors)):
            given, named = mapped(self.operand, (args, kwargs))
            self.record(Call(name, func, given, named, tensors, result := run()))
        else:
            self.pass_by(tensors, result := run())
        return result


def _label(path: str, layer: Module) -> str:
    kind = type(layer).__name__
    is_stock = type(layer).__module__.startswith("torch.nn")
    return f"layer {path or 'model'!r} ({kind})" if is_stock else f"{path or kind}.forward"

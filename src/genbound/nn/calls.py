"""Watching a forward pass: the PyTorch calls that it makes, and the layer that makes each."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from torch import Tensor
from torch.nn import Module, functional

T = TypeVar("T")


class NotCovered(Exception):
    """Says what, in a call, the tracer has no rule for."""


@dataclass(frozen=True)
class TorchCall:
    name: str
    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    result: Any

    def get(self, place: int, name: str, default: Any = None) -> Any:
        value = self.args[place] if place < len(self.args) else self.kwargs.get(name)
        return default if value is None else value

    @property
    def axes(self) -> int:
        """How many spatial axes a convolution or a pool has, as its name tells: conv2d has 2."""
        return int(self.function.__name__[-2])

    def per_axis(self, place: int, name: str, default: Any) -> tuple[int, ...]:
        """A setting of a convolution or a pool, once for each of its spatial axes."""
        value = self.get(place, name) or default
        values = tuple(value) if isinstance(value, tuple | list) else (value,)
        return values * self.axes if len(values) == 1 else values

    def window_sums(self, ceil_mode: bool) -> Callable[[Tensor], Tensor]:
        """The pool of this call, adding up each window in place of its mean or maximum."""
        window = self.per_axis(1, "kernel_size", 1)
        stride = self.per_axis(2, "stride", window)
        padding = self.per_axis(3, "padding", 0)
        pool = functional.avg_pool3d if self.axes == 3 else functional.avg_pool2d
        if self.axes > 1:
            return lambda x: pool(x, window, stride, padding, ceil_mode, divisor_override=1)
        planar = (1, *window), (1, *stride), (0, *padding), ceil_mode
        return lambda x: pool(x.unsqueeze(-2), *planar, divisor_override=1).squeeze(-2)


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


@contextmanager
def noting_layers(
    model: Module, inside: list[str], label: Callable[[str, Module], str]
) -> Iterator[None]:
    """While a layer runs, `inside` ends in the `label` of its dotted name and itself."""

    def leave(*_: Any) -> None:
        inside.pop()

    with ExitStack() as hooks:
        for path, layer in model.named_modules():
            name = label(path, layer)
            enter = layer.register_forward_pre_hook(
                lambda *_, name=name: inside.append(name), prepend=True
            )
            hooks.enter_context(enter)
            hooks.enter_context(layer.register_forward_hook(leave))
        yield

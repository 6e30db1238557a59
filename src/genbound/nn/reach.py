"""Everything that a module's attributes and hooks lead to, however it is wrapped."""

import gc
import logging
from collections.abc import Iterator
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

import numpy as np
from torch import Tensor, nn

_HOOKS = {"_forward_hooks", "_forward_pre_hooks"}
# PyTorch's own records, and a recurrent layer's second list of its parameters.
BOOKKEEPING = {*vars(nn.Module()), "_flat_weights"}
# These lead to the whole program, or hold nothing that is learnt.
_ENDS = (type, ModuleType, CodeType, FrameType, logging.Logger)
_RANDOM = (np.random.Generator, np.random.RandomState)


def attributes(module: nn.Module) -> Iterator[tuple[str, Any]]:
    """Each layer's plain attributes and forward hooks, by their dotted names."""
    for path, layer in module.named_modules():
        for name, value in vars(layer).items():
            if name in _HOOKS or name not in BOOKKEEPING:
                yield f"{path}.{name}".lstrip("."), value


def tensors_of(module: nn.Module, *, once: bool = True) -> dict[str, Tensor]:
    """Parameters, buffers and tensors that are plain attributes. A tied one is listed `once`."""
    plain = {name: value for name, value in attributes(module) if isinstance(value, Tensor)}
    parameters = dict(module.named_parameters(remove_duplicate=once))
    return parameters | dict(module.named_buffers(remove_duplicate=once)) | plain


def reached(module: nn.Module) -> Iterator[tuple[str, list[Any]]]:
    """For each attribute, the arrays behind it that the module has not registered."""
    registered = {id(held) for held in (*module.modules(), *module.parameters(), *module.buffers())}
    for name, value in attributes(module):
        yield name, list(_behind(value, registered))


def shared(module: nn.Module, copy: nn.Module, kind: type = object) -> list[str]:
    """The copy's attributes that lead to an array of this kind which was not copied."""
    found = {name: [x for x in held if isinstance(x, kind)] for name, held in reached(copy)}
    if not any(found.values()):
        return []
    theirs = [*module.parameters(), *module.buffers()]
    places = {id(held) for held in theirs} | {id(x) for _, held in reached(module) for x in held}
    return [name for name, held in found.items() if not places.isdisjoint(map(id, held))]


def _is_array(value: Any) -> bool:
    """A tensor, or numbers that NumPy reads as an array, as those of a pandas table."""
    if isinstance(value, Tensor):
        return True
    if isinstance(value, np.generic) or not hasattr(type(value), "__array__"):
        return False
    array = np.asarray(value)
    if array.dtype.kind == "O":
        return not all(isinstance(item, str) for item in array.flat)
    return array.dtype.kind in "biufc"


def _behind(start: Any, registered: set[int]) -> Iterator[Any]:
    waiting, seen = [start], set()
    while waiting:
        value = waiting.pop()
        if id(value) in seen or id(value) in registered or isinstance(value, _ENDS + _RANDOM):
            continue
        seen.add(id(value))
        if _is_array(value):
            yield value
        if isinstance(value, FunctionType):  # not its globals, which are the whole program's
            waiting += [value.__closure__, value.__defaults__, value.__kwdefaults__, vars(value)]
        elif not hasattr(type(value), "__array__"):
            waiting += gc.get_referents(value)

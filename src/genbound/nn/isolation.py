"""Refusing a module that computes with numbers from outside itself, for which nothing pays."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from genbound.core.errors import InputError
from genbound.nn.calls import found_in
from genbound.nn.reach import shared
from genbound.nn.running import own_copy, scores_of

_LARGEST_LITERAL = 16
"""A tensor of this many numbers, such as the means of the channels, counts as code."""
_REMEDY = "keep layers as attributes of the module and arrays as its buffers"


def check_self_contained(module: nn.Module, other: nn.Module, X: Tensor) -> None:
    """`other` is a copy with other weights, and is given other rows.

    Whatever the two have in common lies outside both: in a closure, a class or a global.
    """
    first = own_copy(module)
    ours, theirs = _operands(first, X[:2].clone()), _operands(other, X[[-1, 0, -1]])
    for name in shared(first, other):
        raise InputError(f"the network's {name} uses an array from outside the network; {_REMEDY}")
    for key in ours.keys() & theirs.keys():
        raise InputError(
            f"the network computes with an array of shape {tuple(ours[key].shape)} that it "
            f"does not hold, such as a global variable or another network's weight; {_REMEDY}"
        )


def _operands(module: nn.Module, X: Tensor) -> dict[object, Any]:
    """By address, or by content if made from Python's data. Holding one reserves its address."""
    met: dict[object, Any] = {}

    # Below Python's functions, which TorchScript and the legacy constructors bypass.
    class Tensors(TorchDispatchMode):
        def __torch_dispatch__(
            self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            for value in found_in([args, kwargs], Tensor):
                if value.numel():
                    met[value.data_ptr() if value.layout == torch.strided else id(value)] = value
            if func is torch.ops.aten.lift_fresh.default and args[0].numel() > _LARGEST_LITERAL:
                met[args[0].shape, repr(args[0].tolist())] = args[0]
            return func(*args, **kwargs or {})

    class Arrays(TorchFunctionMode):
        def __torch_function__(
            self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            for value in found_in([args, kwargs], np.ndarray):
                if value.size:
                    met[value.ctypes.data] = value
            return func(*args, **kwargs or {})

    with Tensors(), Arrays():
        scores_of(module, X)
    return met

"""Rules for the functions that have no parameters: reshaping, padding and pooling."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from genbound.nn.calls import NotCovered
from genbound.nn.measures.calls import Call
from genbound.nn.measures.graph import MaxPool, Step, Sum, Wiring

_MIXES_ROWS = "mixes the rows of a batch"


def reshape(call: Call) -> Step:
    shape = call.shape
    if math.prod(shape) != call.input.size:
        raise NotCovered(_MIXES_ROWS)
    return call.step(Wiring(lambda x: x.reshape(len(x), *shape), only_reshapes=True))


def _wiring(call: Call, weight: Tensor | float = 1.0, **rest: Any) -> Step:
    apply, ones = call.again(), call.ones().requires_grad_()
    with torch.enable_grad():
        rows = apply(ones)
        (columns,) = torch.autograd.grad(rows.sum(), ones)
    if rows.shape != (1, *call.shape):
        raise NotCovered(_MIXES_ROWS)
    if columns.min() < 0:
        raise NotCovered("averages with negative weights")
    return call.step(
        Wiring(apply, weight, float(rows.detach().max()), float(columns.max()), **rest)
    )


def select(call: Call) -> Step:
    index = call.args[1] if isinstance(call.args[1], tuple) else call.args[1:]
    if not all(item is None or item is ... or isinstance(item, int | slice) for item in index):
        raise NotCovered("indexes with more than numbers and slices")
    return _wiring(call)


def pad(call: Call) -> Step:
    widths, mode = tuple(call.get(1, "pad")), call.get(2, "mode", "constant")
    if call.get(3, "value", 0):
        raise NotCovered("pads with another constant than zero")
    return _wiring(call, pads=(widths, mode) if min(widths) >= 0 else None)


def mean(call: Call) -> Step:
    return _wiring(call, math.prod(call.shape) / call.input.size)


def _spatial(call: Call) -> None:
    if call.input.shape[:1] != call.shape[:1] or len(call.shape) not in (2, 3):
        raise NotCovered("needs inputs with an axis of channels")


def average_pool(call: Call) -> Step:
    _spatial(call)
    add_up, ones = call.window_sums(call.get(4, "ceil_mode", False)), call.ones()
    return _wiring(call, call.again()(ones) / add_up(ones))


def _adaptive_windows(call: Call) -> list[np.ndarray]:
    """For each spatial axis, which inputs each output reads."""
    _spatial(call)
    windows = []
    for size, outputs in zip(call.input.shape[1:], call.shape[1:], strict=True):
        at, places = np.arange(outputs)[:, None], np.arange(size)
        windows.append((at * size // outputs <= places) & (places * outputs < (at + 1) * size))
    return windows


def adaptive_average_pool(call: Call) -> Step:
    counts = math.prod(np.ix_(*(axis.sum(axis=1) for axis in _adaptive_windows(call))))
    return _wiring(call, call.ones().new_tensor(1 / counts))


def _max_pool(call: Call, overlap: int, window: int) -> Step:
    """`overlap` is the most windows that one input lies in."""
    return call.step(MaxPool(call.again(), math.sqrt(overlap), window))


def max_pool(call: Call) -> Step:
    _spatial(call)
    window = call.per_axis(1, "kernel_size", 1)
    axes = zip(
        window, call.per_axis(2, "stride", window), call.per_axis(4, "dilation", 1), strict=True
    )
    overlap = math.prod(min(k, (k - 1) * gap // stride + 1) for k, stride, gap in axes)
    return _max_pool(call, overlap, math.prod(window))


def adaptive_max_pool(call: Call) -> Step:
    windows = _adaptive_windows(call)
    overlap, window = (math.prod(int(w.sum(axis).max()) for w in windows) for axis in (0, 1))
    return _max_pool(call, overlap, window)


def concatenate(call: Call) -> Step:
    """A sum of the parts, each padded with zeros into its place."""
    parts, axis = call.get(0, "tensors"), call.get(1, "dim", 0) % call.result.ndim - 1
    if axis < 0 or not all(isinstance(part, Step) for part in parts):
        raise NotCovered("joins rows, or joins them with constants")
    placed, start = [], 0
    for part in parts:
        end = start + part.shape[axis]
        widths = (0, 0) * (len(call.shape) - axis - 1) + (start, call.shape[axis] - end)
        placed.append(call.step(Wiring(partial(functional.pad, pad=widths)), part))
        start = end
    total = placed[0]
    for step in placed[1:]:
        total = call.step(Sum(), total, step)
    return total


RESHAPES = ["flatten", "unflatten", "view", "reshape", "squeeze", "unsqueeze"]
REORDERINGS = ["permute", "transpose", "movedim"]

RULES: dict[str, Callable[[Call], Step]] = {
    **dict.fromkeys(RESHAPES, reshape),
    **dict.fromkeys([*REORDERINGS, "sum"], _wiring),
    **dict.fromkeys(["avg_pool1d", "avg_pool2d"], average_pool),
    **dict.fromkeys(["adaptive_avg_pool1d", "adaptive_avg_pool2d"], adaptive_average_pool),
    **dict.fromkeys(["max_pool1d", "max_pool2d"], max_pool),
    **dict.fromkeys(["adaptive_max_pool1d", "adaptive_max_pool2d"], adaptive_max_pool),
    **dict.fromkeys(["cat", "concat", "concatenate"], concatenate),
    "getitem": select,
    "mean": mean,
    "pad": pad,
}

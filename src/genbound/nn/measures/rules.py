"""The PyTorch functions that the theorems cover, and the steps that each becomes.

The message of a rule's `NotCovered` continues "this layer ...".
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from genbound.nn import calls
from genbound.nn.calls import POOLS, RESHAPES, NotCovered
from genbound.nn.measures.graph import Activation, MaxPool, Operation, Step, Sum, Wiring, reshaping
from genbound.nn.measures.layers import Axis, Convolution, Dense, Diagonal, Layer, Shape

_MIXES_ROWS = "mixes the rows of a batch"


def _written(setting: Any) -> str:
    if isinstance(setting, Tensor):
        raise NotCovered("takes a tensor as a setting, where only a fixed number is covered")
    if isinstance(setting, slice):
        return ":".join(map(_written, (setting.start, setting.stop, setting.step)))
    if isinstance(setting, tuple | list):
        return f"({', '.join(map(_written, setting))})"
    return "x" if isinstance(setting, Step) else str(setting)


@dataclass(frozen=True)
class Call(calls.Call):
    """An argument is a step if it depends on the network's input, and otherwise a copy."""

    place: str

    @property
    def shape(self) -> Shape:
        return tuple(self.result.shape[1:])

    @property
    def input(self) -> Step:
        step = self.get(0, "input")
        if not isinstance(step, Step):
            raise NotCovered("takes the rows in the place of its weights")
        return step

    def constant(self, place: int, name: str, default: float | None = None) -> Tensor:
        value = self.get(place, name, default)
        if isinstance(value, Step):
            raise NotCovered("multiplies or divides by values that depend on the input")
        constant = torch.as_tensor(value, dtype=torch.float64, device=self.result.device)
        if not constant.isfinite().all():
            raise NotCovered("holds NaN or infinity among its weights")
        return constant

    def optional(self, place: int, name: str) -> Tensor | None:
        return None if self.get(place, name) is None else self.constant(place, name)

    def step(self, operation: Operation, *reads: Step) -> Step:
        is_plain = isinstance(operation, Layer | Sum) or getattr(operation, "only_reshapes", False)
        named = sorted((key, value) for key, value in self.kwargs.items() if key != "inplace")
        settings = "" if is_plain else f"{self.name} {_written([self.args, named])}"
        return Step(self.place, self.shape, operation, reads or (self.input,), settings)

    def scaled(self, step: Step, factor: Tensor | float, shift: Tensor | None = None) -> Step:
        """`step` times a constant, plus another."""
        if step.shape != self.shape:
            raise NotCovered("spreads its input over a larger shape")
        weight = torch.as_tensor(factor, dtype=torch.float64, device=self.result.device)
        bias = None if shift is None else self._for_one_row(shift)
        return self.step(Diagonal(self._for_one_row(weight), bias, self.shape, self.shape), step)

    def _for_one_row(self, constant: Tensor) -> Tensor:
        constant = constant[(None,) * (self.result.ndim - constant.ndim)]
        if not constant.isfinite().all():
            raise NotCovered("divides by zero")
        if not (constant == constant[:1]).all():
            raise NotCovered("treats each row of a batch differently")
        return constant[0]


def _reshape(call: Call) -> Step:
    if math.prod(call.shape) != call.input.size:
        raise NotCovered(_MIXES_ROWS)
    return call.step(reshaping(call.shape))


def _wiring(
    call: Call, weight: Tensor | float = 1.0, pads: tuple[Shape, str] | None = None
) -> Step:
    ones = call.result.new_ones(1, *call.input.shape, dtype=torch.float64, requires_grad=True)
    with torch.enable_grad():
        rows = call.again()(ones)
        (columns,) = torch.autograd.grad(rows.sum(), ones)
    if rows.shape != (1, *call.shape):
        raise NotCovered(_MIXES_ROWS)
    if columns.min() < 0:
        raise NotCovered("averages with negative weights")
    row_sum, column_sum = float(rows.detach().max()), float(columns.max())
    gain = math.sqrt(row_sum * column_sum)  # Schur's test
    return call.step(Wiring(call.again(), weight, gain, column_sum, pads=pads))


def _select(call: Call) -> Step:
    index = call.args[1] if isinstance(call.args[1], tuple) else call.args[1:]
    if not all(item is None or item is ... or isinstance(item, int | slice) for item in index):
        raise NotCovered("indexes with more than numbers and slices")
    return _wiring(call)


def _pad(call: Call) -> Step:
    widths, mode = tuple(call.get(1, "pad")), call.get(2, "mode", "constant")
    if call.get(3, "value", 0):
        raise NotCovered("pads with another constant than zero")
    return _wiring(call, pads=(widths, mode) if min(widths) >= 0 else None)


def _pool(call: Call) -> Step:
    if call.input.shape[:1] != call.shape[:1] or len(call.shape) not in (2, 3):
        raise NotCovered("needs inputs with an axis of channels")
    if "avg" in call.name:
        return _wiring(call, call.pool_weights())
    # The gain is the root of the most windows that one input lies in.
    tables = call.windows()
    overlap = math.prod(int(table[table > 0].bincount(minlength=1).max()) for table in tables)
    window = math.prod(int(table.count_nonzero(1).max()) for table in tables)
    return call.step(MaxPool(call.again(), math.sqrt(overlap), window=window))


def _concatenate(call: Call) -> Step:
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
    return reduce(partial(call.step, Sum()), placed)


def _dense(call: Call, weight: Tensor, bias: Tensor | None = None) -> Step:
    if weight.ndim != 2 or not call.input.shape:
        raise NotCovered("multiplies by something other than one matrix")
    return call.step(Dense(weight, bias, call.input.shape, call.shape))


def _convolution(call: Call) -> Step:
    step, kernel, bias = call.input, call.constant(1, "weight"), call.optional(2, "bias")
    if len(step.shape) != kernel.ndim - 1:
        raise NotCovered("needs inputs with an axis of channels")
    taps, dilations = kernel.shape[2:], call.per_axis(5, "dilation", 1)
    if isinstance(named := call.get(4, "padding"), str):
        totals = [(k - 1) * gap * (named == "same") for k, gap in zip(taps, dilations, strict=True)]
        pads = [(total // 2, total - total // 2) for total in totals]
    else:
        pads = [(width, width) for width in call.per_axis(4, "padding", 0)]
    mode, before = "constant", step.operation
    # A module with a `padding_mode` pads first, and that belongs to its operator.
    if isinstance(before, Wiring) and before.pads and not any(map(sum, pads)):
        widths = before.pads[0]
        if len(widths) == 2 * len(taps):
            pads = list(zip(widths[::2], widths[1::2], strict=True))[::-1]
            mode, step = before.pads[1], step.reads[0]
    strides = call.per_axis(3, "stride", 1)
    settings = zip(step.shape[1:], taps, strides, dilations, pads, strict=True)
    axes = [Axis(1, 1, 1, 1, 0, 0), *(Axis(n, k, s, d, *ends) for n, k, s, d, ends in settings)]
    layer = Convolution(
        kernel.reshape(*kernel.shape[:2], axes[-2].taps, axes[-1].taps),
        None if bias is None else bias.reshape(-1, *[1] * len(taps)),
        step.shape,
        call.shape,
        (axes[-2], axes[-1]),
        mode,
        call.get(6, "groups", 1),
    )
    return call.step(layer, step)


def _batch_norm(call: Call) -> Step:
    if call.get(5, "training", False) or call.function is not functional.batch_norm:
        raise NotCovered("normalises by the statistics of each batch, not by running ones")
    spread = (call.constant(2, "running_var") + call.get(7, "eps", 1e-5)).sqrt()
    factor = call.constant(3, "weight", 1.0) / spread
    shift = call.constant(4, "bias", 0.0) - factor * call.constant(1, "running_mean")
    shape = (-1, *[1] * (len(call.shape) - 1))
    return call.scaled(call.input, factor.reshape(shape), shift.reshape(shape))


def _add(signs: tuple[int, int], call: Call) -> Step:
    if call.kwargs.get("alpha", 1) != 1:
        raise NotCovered("adds with `alpha`, where a multiplication would do")
    terms = call.get(0, "input"), call.get(1, "other")
    if all(isinstance(term, Step) for term in terms):
        if terms[0].shape != terms[1].shape:
            raise NotCovered("adds values of two shapes")
        pairs = zip(signs, terms, strict=True)
        return call.step(Sum(), *(t if sign > 0 else call.scaled(t, sign) for sign, t in pairs))
    own = 0 if isinstance(terms[0], Step) else 1
    shift = signs[1 - own] * call.constant(1 - own, ("input", "other")[1 - own])
    return call.scaled(terms[own], signs[own], shift)


def _multiply(call: Call) -> Step:
    if isinstance(call.get(0, "input"), Step):
        return call.scaled(call.input, call.constant(1, "other"))
    return call.scaled(call.get(1, "other"), call.constant(0, "input"))


def _divide(call: Call) -> Step:
    if call.kwargs.get("rounding_mode"):
        raise NotCovered("rounds")
    return call.scaled(call.input, 1 / call.constant(1, "other"))


def _activation(call: Call, gain: float = 1.0, slope: float | None = None) -> Step:
    # In place, it would overwrite values that other steps read.
    function, args = getattr(functional, call.name), call.args[1:]
    settings = {key: value for key, value in call.kwargs.items() if key not in ("inplace", "out")}
    return call.step(Activation(lambda x: function(x, *args, **settings), gain, slope))


def _leaky_relu(call: Call) -> Step:
    if abs(slope := float(call.get(1, "negative_slope", 0.01))) > 1:
        raise NotCovered("has a slope above 1")
    return _activation(call, slope=slope)


def _clipped(call: Call) -> Step:
    if not call.get(1, "min_val", -1.0) <= 0 <= call.get(2, "max_val", 1.0):
        raise NotCovered("clips to a range without zero")
    return _activation(call)


def _sigmoid(call: Call) -> Step:
    centred = call.step(Activation(lambda x: torch.tanh(x / 2) / 2, 0.25))
    return call.scaled(centred, 1.0, call.result.new_tensor(0.5, dtype=torch.float64))


def _softmax(call: Call) -> Step:
    """A step without an operation, since nothing may follow it."""
    if call.result.ndim != 2 or call.shape == (1,) or call.get(1, "dim", 1) not in (1, -1):
        raise NotCovered("is not taken over the classes")
    return Step(call.place, call.shape, None, (call.input,))


def _dropout(call: Call) -> Step:
    if call.get(2, "training", call.kwargs.get("train", True)) and call.get(1, "p", 0.5):
        raise NotCovered("drops units even in evaluation mode (pass training=self.training)")
    return call.input


_DROPOUTS = ["dropout", "dropout1d", "dropout2d", "alpha_dropout", "feature_alpha_dropout"]
REORDERINGS = ["permute", "transpose", "movedim"]
COPIES = ["clone", "contiguous", "detach", "double", "float", "to", "type", "type_as"]

RULES: dict[str, Callable[[Call], Step]] = {
    **dict.fromkeys(RESHAPES, _reshape),
    **dict.fromkeys([*REORDERINGS, "sum"], _wiring),
    **{f"{pool}{axes}d": _pool for pool in POOLS for axes in "12"},
    **dict.fromkeys(["cat", "concat", "concatenate"], _concatenate),
    "getitem": _select,
    "mean": lambda call: _wiring(call, math.prod(call.shape) / call.input.size),
    "pad": _pad,
    **dict.fromkeys(_DROPOUTS, _dropout),
    **dict.fromkeys(COPIES, lambda call: call.input),
    **dict.fromkeys(["conv1d", "conv2d"], _convolution),
    **dict.fromkeys(["matmul", "mm"], lambda call: _dense(call, call.constant(1, "other").t())),
    **dict.fromkeys(["add", "radd", "iadd"], partial(_add, (1, 1))),
    **dict.fromkeys(["sub", "isub"], partial(_add, (1, -1))),
    **dict.fromkeys(["mul", "rmul", "imul"], _multiply),
    **dict.fromkeys(["div", "idiv", "truediv", "itruediv", "true_divide"], _divide),
    "rsub": partial(_add, (-1, 1)),
    "neg": lambda call: call.scaled(call.input, -1.0),
    "linear": lambda call: _dense(call, call.constant(1, "weight"), call.optional(2, "bias")),
    "batch_norm": _batch_norm,
    "relu": partial(_activation, slope=0.0),
    "leaky_relu": _leaky_relu,
    **dict.fromkeys(["relu6", "tanh"], _activation),
    "hardtanh": _clipped,
    "sigmoid": _sigmoid,
    **dict.fromkeys(["softmax", "log_softmax"], _softmax),
    "elu": lambda call: _activation(call, max(abs(call.get(1, "alpha", 1.0)), 1.0)),
    # The steepest slopes are 1.1290 and 1.0999.
    "gelu": partial(_activation, gain=1.13),
    "silu": partial(_activation, gain=1.1),
}

"""The PyTorch functions that the theorems cover, and the steps that each becomes."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from genbound.nn.calls import NotCovered
from genbound.nn.measures import wiring
from genbound.nn.measures.calls import Call
from genbound.nn.measures.graph import Activation, Step, Sum, Wiring
from genbound.nn.measures.layers import Axis, Convolution, Dense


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
    settings = zip(
        step.shape[1:], taps, call.per_axis(3, "stride", 1), dilations, pads, strict=True
    )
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


def _leaky_relu(call: Call) -> Step:
    slope = float(call.get(1, "negative_slope", 0.01))
    if abs(slope) > 1:
        raise NotCovered("has a slope above 1")
    return call.step(Activation(partial(functional.leaky_relu, negative_slope=slope), 1.0, slope))


def _clipped(call: Call) -> Step:
    low, high = call.get(1, "min_val", -1.0), call.get(2, "max_val", 1.0)
    if not low <= 0 <= high:
        raise NotCovered("clips to a range without zero")
    return call.step(Activation(partial(torch.clamp, min=low, max=high), 1.0))


def _elu(call: Call) -> Step:
    alpha = call.get(1, "alpha", 1.0)
    return call.step(Activation(partial(functional.elu, alpha=alpha), max(abs(alpha), 1.0)))


def _sigmoid(call: Call) -> Step:
    centred = call.step(Activation(lambda x: torch.tanh(x / 2) / 2, 0.25))
    return call.scaled(centred, 1.0, torch.tensor(0.5).to(call.ones()))


def _fixed(activation: Activation) -> Callable[[Call], Step]:
    return lambda call: call.step(activation)


def _dropout(call: Call) -> Step:
    if call.get(2, "training", call.kwargs.get("train", True)) and call.get(1, "p", 0.5):
        raise NotCovered("drops units even in evaluation mode (pass training=self.training)")
    return call.input


_DROPOUTS = ["dropout", "dropout1d", "dropout2d", "alpha_dropout", "feature_alpha_dropout"]
COPIES = ["clone", "contiguous", "detach", "double", "float", "to", "type", "type_as"]

RULES: dict[str, Callable[[Call], Step]] = {
    **wiring.RULES,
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
    "relu": _fixed(Activation(torch.relu, 1.0, slope=0.0)),
    "leaky_relu": _leaky_relu,
    "relu6": _fixed(Activation(functional.relu6, 1.0)),
    "hardtanh": _clipped,
    "tanh": _fixed(Activation(torch.tanh, 1.0)),
    "sigmoid": _sigmoid,
    "elu": _elu,
    # The steepest slopes are 1.1290 and 1.0999.
    "gelu": lambda call: call.step(Activation(call.again(), 1.13)),
    "silu": _fixed(Activation(functional.silu, 1.1)),
}

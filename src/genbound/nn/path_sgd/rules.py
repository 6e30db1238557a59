"""What each operation of a network becomes in the squared network.

A rule is given the call that was traced, and returns a function of the current `PathSums` and the
call's arguments, in which every tensor stands for its path sums.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from genbound.nn.calls import NotCovered, TorchCall
from genbound.nn.path_sgd import sums as layers
from genbound.nn.path_sgd.sums import PathSums

Squared = Callable[..., Any]


@dataclass(frozen=True)
class Call(TorchCall):
    signals: int
    """How many of the arguments depend on the network's input."""


@dataclass(frozen=True)
class Rule:
    apply: Squared
    reads: int | None = None
    """How many leading arguments `apply` takes. None is all of them, keywords included."""
    flat: tuple[Any, ...] | None = None
    """The step as `FlatNetwork` takes it, if it can: () for a plain sum of the arguments, (weight,
    bias) for a dense layer, and those with the mean, variance and eps for batch norm."""


def _same(call: Call) -> Rule:
    """For what only moves or adds up numbers."""
    if call.name == "pad" and call.get(3, "value"):
        raise NotCovered("padding with a value other than zero")
    return Rule(lambda _, *args, **kwargs: call.function(*args, **kwargs))


def _reshape(call: Call) -> Rule:
    shape = call.result.shape
    return Rule(lambda _, x: x.reshape(shape), 1, ())


def _product(call: Call) -> Rule:
    if call.signals > 1:
        raise NotCovered("a product of two activations, as in a gate or attention,")
    return _same(call)


def _linear(call: Call) -> Rule:
    weight, bias = call.get(1, "weight"), call.get(2, "bias")
    if not (call.args and weight.ndim == 2 and _are_parameters(weight, bias)):
        return _product(call)
    flat = (weight, bias) if call.result.numel() == len(weight) else None
    return Rule(lambda sums, x: layers.dense(sums, x, weight, bias), 1, flat)


def _embedding(call: Call) -> Rule:
    """A dense layer on one-hot rows, whose input of ones lights every token at once."""
    shape = call.result.shape
    return Rule(lambda _, tokens, table: table.sum(0).expand(shape), 2)


def _squared(operand: Any) -> Any:
    return operand if isinstance(operand, Tensor) else operand**2


def _add(call: Call) -> Rule:
    alpha = call.kwargs.get("alpha", 1) ** 2
    alike = all(isinstance(x, Tensor) and x.shape == call.result.shape for x in call.args[:2])
    flat = () if alike and alpha == 1 else None
    return Rule(lambda _, x, y: torch.add(x, _squared(y), alpha=alpha), 2, flat)


def _multiply(call: Call) -> Rule:
    _product(call)
    return Rule(lambda _, x, y: x * _squared(y), 2)


def _divide(call: Call) -> Rule:
    return Rule(lambda _, x, y: x / _squared(y), 2)


def _reduce(call: Call) -> Rule:
    """A maximum passes on every path, and a mean of n numbers has weights 1/n."""
    dim, result = call.get(1, "dim"), call.result
    if isinstance(dim, Tensor):
        return _add(call)
    paired = isinstance(result, tuple)
    shape = (result[0] if paired else result).shape
    weight = (shape.numel() / call.args[0].numel()) ** 2 if call.name == "mean" else 1

    def apply(_: PathSums, x: Tensor) -> Any:
        total = x.sum(dim).reshape(shape) * weight
        return (total, None) if paired else total

    return Rule(apply, 1)


def _pool(call: Call) -> Rule:
    is_max, x = "max" in call.name, call.args[0]
    if "adaptive" in call.name:
        add_up = _adaptive_sums(call)
    elif is_max and max(call.per_axis(4, "dilation", 1)) > 1:
        raise NotCovered("dilated pooling")
    else:
        add_up = call.window_sums(call.get(5 if is_max else 4, "ceil_mode", False))
    if is_max:
        return Rule(lambda _, x: add_up(x), 1)
    ones = torch.ones_like(x, dtype=torch.float64)
    weights = (call.function(ones, *call.args[1:], **call.kwargs) / add_up(ones)).square()
    return Rule(lambda _, x: add_up(x) * weights.to(x.dtype), 1)


def _adaptive_sums(call: Call) -> Callable[[Tensor], Tensor]:
    shape, counts = call.result.shape[-call.axes :], torch.ones((), device=call.result.device)
    for n, m in zip(call.args[0].shape[-call.axes :], shape, strict=True):
        widths = [math.ceil((i + 1) * n / m) - i * n // m for i in range(m)]
        counts = counts[..., None] * counts.new_tensor(widths)
    pool = getattr(functional, f"adaptive_avg_pool{call.axes}d")
    return lambda x: pool(x, shape) * counts


def _batch_norm(call: Call) -> Rule:
    """The affine map of the running statistics: a bias −mean, the weight γ/σ, and a bias β."""
    mean, variance = call.get(1, "running_mean"), call.get(2, "running_var")
    if mean is None:
        raise NotCovered("batch norm without running statistics")
    weight, bias = call.get(3, "weight"), call.get(4, "bias")
    if not _are_parameters(weight, bias):
        raise NotCovered("batch norm with computed weights")
    eps, shape = call.get(7, "eps", 1e-5), (-1, *[1] * (call.result.ndim - 2))

    def apply(sums: PathSums, x: Tensor) -> Tensor:
        gain = (variance.to(x.dtype) + eps).reciprocal_()
        gain = gain if weight is None else gain * sums.leaf(weight)
        offset = gain * mean.to(x.dtype).square()
        offset = offset if bias is None else offset + sums.leaf(bias)
        return torch.addcmul(offset.view(shape), x, gain.view(shape))

    is_flat = weight is not None and call.result.numel() == len(mean)
    return Rule(apply, 1, (weight, bias, mean, variance, eps) if is_flat else None)


def _cell(call: Call) -> Rule:
    weights = tuple(weight for weight in call.args[2:] if weight is not None)
    _check_recurrent(weights, len(call.args[0]))
    return Rule(lambda sums, x, state: layers.cell(sums, x, state, weights), 2)


def _rnn(call: Call) -> Rule:
    if isinstance(call.args[2], Tensor):
        raise NotCovered("a packed sequence")
    _, start, flat, has_bias, _, _, _, both_ways, batch_first = call.args
    _check_recurrent(flat, start.shape[1])
    each, ways, batch_dim = 4 if has_bias else 2, 1 + both_ways, 0 if batch_first else 1
    weights = [tuple(flat[i : i + each]) for i in range(0, len(flat), each)]

    def apply(sums: PathSums, x: Tensor, start: Tensor) -> tuple[Tensor, Tensor]:
        x, ends = x.squeeze(batch_dim), []
        for first in range(0, len(weights), ways):
            runs = [
                layers.recurrence(sums, x, start[first + way], weights[first + way], way == 1)
                for way in range(ways)
            ]
            ends += [run[0 if way else -1] for way, run in enumerate(runs)]
            x = torch.cat(runs, 1)
        return x.unsqueeze(batch_dim), torch.stack(ends)[:, None]

    return Rule(apply, 2)


def _check_recurrent(weights: Any, sequences: int) -> None:
    if not _are_parameters(*weights):
        raise NotCovered("a recurrent layer with computed weights")
    if sequences != 1:
        raise NotCovered(
            f"a recurrent layer that sees {sequences} sequences in one row (if time comes first "
            "in the input, pass batch_dim=1)"
        )


def _are_parameters(*weights: Tensor | None) -> bool:
    return all(weight is None or isinstance(weight, torch.nn.Parameter) for weight in weights)


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


UNSEEN = _names(
    "relu leaky_relu abs neg dropout dropout1d dropout2d dropout3d clone contiguous detach "
    "to type_as float double half bfloat16"
)
"""These leave every path's weight as it is, up to its sign."""
LAST_ONLY = _names("softmax log_softmax sigmoid")
"""These count as part of the loss, so nothing may follow them."""
SHAPE_ONLY = _names("zeros_like ones_like empty_like full_like new_zeros new_ones new_full")
DIVISIONS = _names("div truediv itruediv")

_POOLS = " ".join(
    f"{kind}_pool{rank}d"
    for kind in ("max", "avg", "adaptive_max", "adaptive_avg")
    for rank in "123"
)
_RULES: dict[str, Callable[[Call], Rule]] = {
    " ".join(LAST_ONLY) + " view reshape flatten unflatten squeeze unsqueeze": _reshape,
    "permute transpose t T mT movedim getitem select narrow chunk split unbind cat concat stack "
    "flip roll repeat expand pad sum": _same,
    "conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d matmul mm": _product,
    "linear": _linear,
    "embedding": _embedding,
    "add radd iadd sub rsub isub maximum minimum": _add,
    "mul rmul imul": _multiply,
    " ".join(DIVISIONS): _divide,
    "mean max amax": _reduce,
    _POOLS: _pool,
    "batch_norm": _batch_norm,
    "rnn_relu_cell": _cell,
    "rnn_relu": _rnn,
}
RULES = {name: rule for names, rule in _RULES.items() for name in names.split()}

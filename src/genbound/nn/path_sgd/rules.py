"""Following one row through a module: what each of its calls becomes in the squared network."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from genbound.core.errors import InputError, refusing
from genbound.nn.calls import (
    POOLS,
    RESHAPES,
    Call,
    NotCovered,
    Tracer,
    found_in,
    mapped,
    window_sums,
)
from genbound.nn.path_sgd.sums import Node, PathSums, Squared, Step


def squared_network(model: nn.Module, inputs: tuple[Any, ...]) -> tuple[list[Step], list[Node]]:
    """Its steps and its outputs."""
    tracer, modes = _Tracer(inputs), {module: module.training for module in model.modules()}
    problem = "the model fails on one row of the example"
    remedy = "pass a batch of its inputs, with batch_dim if the rows are not on dimension 0"
    try:
        for module in modes:
            module.training = False
        with refusing(problem, remedy, RuntimeError, TypeError, IndexError):
            result = tracer.run(model, *inputs)
    except NotCovered as refusal:
        raise InputError(
            f"Path-SGD does not cover {refusal} in {tracer.inside[-1]}; build the model from "
            "dense, convolutional, pooling, batch norm and ReLU layers, or use plain SGD"
        ) from None
    finally:
        for module, training in modes.items():
            module.training = training
    outputs = [tracer.operand(y) for y in found_in(result, Tensor) if tracer.follows(y)]
    if all(output.fixed is not None for output in outputs):
        raise InputError("no parameter leads to the model's output; return its scores")
    return tracer.steps, outputs


class _Tracer(Tracer):
    def __init__(self, inputs: tuple[Any, ...]) -> None:
        super().__init__()
        self.steps: list[Step] = []
        self._nodes: dict[Tensor, Node] = {}
        self._whole_numbers: set[Tensor] = set()
        self._add_inputs(inputs)

    def _add_inputs(self, inputs: Any) -> None:
        """Paths start at floats, so bytes or tokens count from where they are turned into those."""
        for x in found_in(inputs, Tensor):
            if x.is_floating_point():
                self._nodes[x] = Node(x, True, torch.ones_like(x, dtype=torch.float64))
            else:
                self._whole_numbers.add(x)

    def follows(self, tensor: Tensor) -> bool:
        return tensor in self._nodes or isinstance(tensor, nn.Parameter)

    def pass_by(self, tensors: list[Tensor], result: Any) -> None:
        if self._whole_numbers.intersection(tensors):
            self._add_inputs(result)

    def operand(self, item: Any) -> Any:
        if isinstance(item, Tensor) and self.follows(item):
            return self._nodes.setdefault(item, Node(item))
        is_constant = isinstance(item, Tensor) and item.is_floating_point()
        return Node(item, fixed=item.double().square()) if is_constant else item

    def record(self, call: Call) -> None:
        name, read, results = call.name, _nodes(call), list(found_in(call.result, Tensor))
        if not results and name not in _READS_VALUES:
            return
        if closed := next((node.closed_by for node in read if node.closed_by), None):
            raise NotCovered(f"{closed} before the output")
        if name in _UNSEEN and results:
            self._nodes[call.result] = call.args[0]
            return
        if name not in RULES:
            raise NotCovered(_KNOWN_AS.get(name, name))
        signal = name == "embedding" or any(node.signal for node in read)
        made = [Node(y, signal, closed_by=name if name in _LAST_ONLY else None) for y in results]
        step = Step(call, RULES[name](call), made)
        # What is done to the input alone is worked out once. Running statistics keep changing.
        if name != "batch_norm" and all(node.fixed is not None for node in read):
            (sums := PathSums(torch.float64)).take(step)
            for node in made:
                node.fixed = sums.of(node) if node.tensor.is_floating_point() else None
        else:
            self.steps.append(step)
        self._nodes |= {node.tensor: node for node in made if node.tensor.is_floating_point()}


def _nodes(call: Call) -> list[Node]:
    return list(found_in([call.args, call.kwargs], Node))


def are_weights(*nodes: Node | None) -> bool:
    return all(node is None or node.is_weight for node in nodes)


def _same(call: Call) -> Squared:
    """For what only moves or adds up numbers."""
    if call.name == "pad" and call.get(3, "value"):
        raise NotCovered("padding with a value other than zero")
    return lambda sums: call.function(*mapped(sums.of, call.args), **mapped(sums.of, call.kwargs))


def reshape(call: Call) -> Squared:
    x, shape = call.args[0], call.result.shape
    return lambda sums: sums.of(x).reshape(shape)


def _product(call: Call) -> Squared:
    if sum(node.signal for node in _nodes(call)) > 1:
        raise NotCovered("a product of two activations, as in a gate or attention,")
    return _same(call)


def _linear(call: Call) -> Squared:
    x, shape = call.args[0], call.result.shape
    weight, bias = call.get(1, "weight"), call.get(2, "bias")
    if weight.tensor.ndim != 2 or not are_weights(weight, bias):
        return _product(call)
    if len(shape) == 2:
        return lambda sums: sums.dense([(weight, sums.of(x))], [bias])
    return lambda sums: sums.dense([(weight, sums.of(x)[None].flatten(0, -2))], [bias]).view(shape)


def _embedding(call: Call) -> Squared:
    """A dense layer on one-hot rows, whose input of ones lights every token at once."""
    table, shape = call.get(1, "weight"), call.result.shape
    return lambda sums: sums.of(table).sum(0).expand(shape)


def _operands(call: Call, sums: PathSums) -> list[Any]:
    return [sums.of(x) if isinstance(x, Node) else x**2 for x in call.args[:2]]


def add(call: Call) -> Squared:
    return lambda sums: torch.add(*_operands(call, sums), alpha=call.kwargs.get("alpha", 1) ** 2)


def _multiply(call: Call) -> Squared:
    _product(call)
    return lambda sums: torch.mul(*_operands(call, sums))


def _divide(call: Call) -> Squared:
    if isinstance(divisor := call.args[1], Node) and (divisor.signal or divisor.fixed is None):
        raise NotCovered("division by an activation or a weight")
    return lambda sums: torch.div(*_operands(call, sums))


def _reduce(call: Call) -> Squared:
    """A maximum passes on every path, and a mean of n numbers has weights 1/n."""
    x, dim, shape = call.args[0], call.get(1, "dim"), next(found_in(call.result, Tensor)).shape
    if isinstance(dim, Node):
        return add(call)
    weight = (shape.numel() / x.tensor.numel()) ** 2 if call.name == "mean" else 1
    return lambda sums: sums.of(x).sum(dim).reshape(shape) * weight


def _pool(call: Call) -> Squared:
    x, windows = call.args[0], call.windows()
    if "max" in call.name:
        return lambda sums: window_sums(sums.of(x), windows)
    weights = Node(call.result, fixed=call.pool_weights().square())
    return lambda sums: window_sums(sums.of(x), windows) * sums.of(weights)


def norm_of(call: Call) -> tuple[Node | None, Node | None, Tensor, Tensor, float]:
    """A batch norm's γ, β, running mean and variance, and eps."""
    mean, variance = call.get(1, "running_mean"), call.get(2, "running_var")
    if mean is None:
        raise NotCovered("batch norm without running statistics")
    weight, bias = call.get(3, "weight"), call.get(4, "bias")
    if not are_weights(weight, bias):
        raise NotCovered("batch norm with computed weights")
    return weight, bias, mean.tensor, variance.tensor, call.get(7, "eps", 1e-5)


def _batch_norm(call: Call) -> Squared:
    """The affine map of the running statistics: a bias −mean, the weight γ/σ, and a bias β."""
    weight, bias, mean, variance, eps = norm_of(call)
    shape = (-1, *[1] * (call.result.ndim - 2))

    def apply(sums: PathSums) -> Tensor:
        gain = (sums.of(weight) if weight else 1) / (variance.to(sums.dtype) + eps)
        offset = gain * mean.to(sums.dtype).square() + (sums.of(bias) if bias else 0)
        return torch.addcmul(offset.view(shape), sums.of(call.args[0]), gain.view(shape))

    return apply


def _cell(call: Call) -> Squared:
    x, state, entering, recurrent, *biases = call.args
    _check_recurrent(call.args[2:], len(x.tensor))
    return lambda sums: sums.dense([(entering, sums.of(x)), (recurrent, sums.of(state))], biases)


def _rnn(call: Call) -> Squared:
    if isinstance(call.args[2], Node):
        raise NotCovered("a packed sequence")
    rows, start, flat, has_bias, _, _, _, both_ways, batch_first = call.args
    _check_recurrent(flat, start.tensor.shape[1])
    each, ways, batch_dim = 4 if has_bias else 2, 1 + both_ways, 0 if batch_first else 1
    weights = [flat[i : i + each] for i in range(0, len(flat), each)]

    def apply(sums: PathSums) -> tuple[Tensor, Tensor]:
        x, ends = sums.of(rows).squeeze(batch_dim), []
        for first in range(0, len(weights), ways):
            runs = [
                sums.recurrence(x.flip(0) if i > first else x, sums.of(start)[i], weights[i])
                for i in range(first, first + ways)
            ]
            ends += [run[-1] for run in runs]
            x = torch.cat([runs[0], runs[1].flip(0)], 1) if both_ways else runs[0]
        return x.unsqueeze(batch_dim), torch.stack(ends)[:, None]

    return apply


def _check_recurrent(weights: Any, sequences: int) -> None:
    if not are_weights(*weights):
        raise NotCovered("a recurrent layer with computed weights")
    if sequences != 1:
        raise NotCovered(
            f"a recurrent layer that sees {sequences} sequences in one row (if time comes first "
            "in the input, pass batch_dim=1)"
        )


# These leave every path's weight as it is, up to its sign.
_UNSEEN = {"relu", "leaky_relu", "abs", "neg", "dropout", "dropout1d", "dropout2d", "dropout3d"}
_UNSEEN |= {"clone", "contiguous", "detach", "to", "type_as", "float", "double", "half", "bfloat16"}
# These count as part of the loss, so nothing may follow them.
_LAST_ONLY = ["softmax", "log_softmax", "sigmoid"]
_READS_VALUES = {"bool", "item", "tolist", "numpy", "int", "float", "setitem"}
_KNOWN_AS = {
    "rnn_tanh": "a tanh recurrence (use nonlinearity='relu')",
    "rnn_tanh_cell": "a tanh recurrence (use nonlinearity='relu')",
    "setitem": "assignment into a tensor (use torch.stack or torch.cat)",
    "bool": "a branch on a tensor's value",
}
_RULES: dict[str, Callable[[Call], Squared]] = {
    " ".join(_LAST_ONLY + RESHAPES): reshape,
    "permute transpose t T mT movedim getitem select narrow chunk split unbind cat concat stack "
    "flip roll repeat expand pad sum": _same,
    "conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d matmul mm": _product,
    "linear": _linear,
    "embedding": _embedding,
    "add radd iadd sub rsub isub maximum minimum": add,
    "mul rmul imul": _multiply,
    "div truediv itruediv": _divide,
    "mean max amax": _reduce,
    " ".join(f"{pool}{axes}d" for pool in POOLS for axes in "123"): _pool,
    "batch_norm": _batch_norm,
    "rnn_relu_cell": _cell,
    "rnn_relu": _rnn,
}
RULES = {name: rule for names, rule in _RULES.items() for name in names.split()}

"""Follow one row through a module, and keep the squared network as a list of steps."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from genbound.core.errors import InputError, refusing
from genbound.nn.calls import NotCovered, found_in, mapped, noting_layers
from genbound.nn.path_sgd import rules
from genbound.nn.path_sgd.rules import Call, Rule
from genbound.nn.path_sgd.sums import Kappa, PathSums

_READS_VALUES = frozenset({"bool", "item", "tolist", "numpy", "int", "float", "setitem"})
_KNOWN_AS = {
    "rnn_tanh": "a tanh recurrence (use nonlinearity='relu')",
    "rnn_tanh_cell": "a tanh recurrence (use nonlinearity='relu')",
    "setitem": "assignment into a tensor (use torch.stack or torch.cat)",
    "bool": "a branch on a tensor's value",
}


@dataclass(eq=False)
class Node:
    """A tensor of the squared network."""

    size: int
    signal: bool = False
    """Whether it depends on the input."""
    weight: Tensor | None = None
    """The parameter that it is the square of, if any."""
    fixed: Tensor | None = None
    """Its value, if no step of training can change that."""
    closed_by: str | None = None


@dataclass(frozen=True)
class Step:
    rule: Rule
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    results: Any


class SquaredNetwork:
    def __init__(self, model: nn.Module, inputs: tuple[Any, ...]) -> None:
        tracer = _Tracer(model, inputs)
        self.outputs, self.steps = tracer.run(), tracer.steps
        self._buffers: dict[Tensor, Tensor] = {}
        self._constants: dict[torch.dtype, dict[Node, Tensor]] = {}

    def kappas(self, dtype: torch.dtype) -> dict[Tensor, Kappa]:
        sums, constants = PathSums(dtype, self._buffers), self._constants.setdefault(dtype, {})
        values: dict[Node, Tensor] = dict(constants)

        def value(item: Any) -> Any:
            if not isinstance(item, Node):
                return item
            if item.weight is not None:
                return sums.leaf(item.weight)
            if item not in values and item.fixed is not None:
                values[item] = constants[item] = item.fixed.to(dtype)
            return values[item]

        with torch.enable_grad():
            for step in self.steps:
                args, kwargs = mapped(value, step.args), mapped(value, step.kwargs)
                result = step.rule.apply(sums, *args, **kwargs)
                if isinstance(step.results, Node):
                    values[step.results] = result
                else:
                    values.update(zip(step.results, result, strict=True))
            return sums.kappas([value(output) for output in self.outputs])


class _Tracer(TorchFunctionMode):
    def __init__(self, model: nn.Module, inputs: tuple[Any, ...]) -> None:
        super().__init__()
        self.steps: list[Step] = []
        self._model, self._inputs = model, inputs
        self._places: list[str] = []
        # Tensors hash by identity, and are kept alive here so that no identity is reused.
        self._nodes: dict[Tensor, Node] = {p: Node(p.numel(), weight=p) for p in model.parameters()}
        self._whole_numbers: set[Tensor] = set()
        self._add_inputs(inputs)

    def _add_inputs(self, inputs: Any) -> None:
        """Paths start at floats, so bytes or tokens count from where they are turned into those."""
        for x in found_in(inputs, Tensor):
            if x.is_floating_point():
                ones = torch.ones_like(x, dtype=torch.float64)
                self._nodes[x] = Node(x.numel(), signal=True, fixed=ones)
            else:
                self._whole_numbers.add(x)

    def run(self) -> list[Node]:
        modes = {module: module.training for module in self._model.modules()}
        for module in modes:
            module.training = False
        problem = "the model fails on one row of the example"
        remedy = "pass a batch of its inputs, with batch_dim if the rows are not on dimension 0"
        guard = refusing(problem, remedy, RuntimeError, TypeError, IndexError)
        try:
            with guard, noting_layers(self._model, self._places, _label), torch.no_grad(), self:
                result = self._model(*self._inputs)
        finally:
            for module, training in modes.items():
                module.training = training
        outputs = [self._nodes[y] for y in found_in(result, Tensor) if y in self._nodes]
        if all(output.fixed is not None for output in outputs):
            raise InputError("no parameter leads to the model's output; return its scores")
        return outputs

    def __torch_function__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        kwargs = dict(kwargs or {})
        if len(args) == 1 and "other" in kwargs:
            args = (*args, kwargs.pop("other"))
        known = [self._nodes[x] for x in found_in((args, kwargs), Tensor) if x in self._nodes]
        raw = func.__self__.__name__ if func.__name__ == "__get__" else func.__name__
        name = raw.strip("_")
        if name in rules.SHAPE_ONLY:
            return func(*args, **kwargs)
        if not known:
            result = func(*args, **kwargs)
            if self._whole_numbers.intersection(found_in((args, kwargs), Tensor)):
                self._add_inputs(result)
            return result
        # Read before the call, which may overwrite its first argument.
        operands = mapped(self._operand, (args, kwargs))
        result = func(*args, **kwargs)
        if name not in _READS_VALUES and not any(True for _ in found_in(result, Tensor)):
            return result
        call = Call(name, func, args, kwargs, result, sum(node.signal for node in known))
        try:
            self._record(call, known, *operands)
        except NotCovered as refusal:
            raise InputError(
                f"Path-SGD does not cover {refusal} in {self._places[-1]}; build the model from "
                "dense, convolutional, pooling, batch norm and ReLU layers, or use plain SGD"
            ) from None
        return result

    def _operand(self, item: Any) -> Any:
        if not isinstance(item, Tensor):
            return item
        if item in self._nodes:
            return self._nodes[item]
        if not item.is_floating_point():
            return item
        return Node(item.numel(), fixed=item.double().square())

    def _record(
        self, call: Call, known: list[Node], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> None:
        name, result = call.name, call.result
        if closed := next((node.closed_by for node in known if node.closed_by), None):
            raise NotCovered(f"{closed} before the output")
        if name not in rules.RULES.keys() | rules.UNSEEN or result is None:
            raise NotCovered(_KNOWN_AS.get(name, name))
        if not args:
            raise NotCovered(f"{name} with its input given by keyword")
        if name in rules.UNSEEN:
            if call.args[0] in self._nodes:
                self._nodes[result] = args[0]
            return
        if name in rules.DIVISIONS and any(args[1] is node for node in known):
            raise NotCovered("division by an activation or a weight")
        rule = rules.RULES[name](call)
        if rule.reads is not None:
            args, kwargs = args[: rule.reads], {}
        signal = call.signals > 0 or name == "embedding"
        single = isinstance(result, Tensor)
        results = [result] if single else result
        made = [Node(y.numel(), signal) for y in results]
        if name in rules.LAST_ONLY:
            made[0].closed_by = name
        # What is done to the input alone is worked out once. Running statistics keep changing.
        if name != "batch_norm" and all(node.fixed is not None for node in known):
            found = rule.apply(None, *mapped(_fixed, args), **mapped(_fixed, kwargs))
            for node, fixed in zip(made, [found] if single else found, strict=True):
                node.fixed = fixed
        else:
            self.steps.append(Step(rule, args, kwargs, made[0] if single else made))
        self._nodes |= {y: n for y, n in zip(results, made, strict=True) if y.is_floating_point()}


def _fixed(item: Any) -> Any:
    return item.fixed if isinstance(item, Node) else item


def _label(path: str, layer: nn.Module) -> str:
    return f"{type(layer).__name__} {path!r}" if path else type(layer).__name__

"""A module's graph, from every PyTorch function that one forward pass calls."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import Module

from genbound.core.errors import InputError
from genbound.nn.calls import RESHAPES, Call, NotCovered, Tracer, found_in
from genbound.nn.measures import rules
from genbound.nn.measures.graph import Graph, Step, folded
from genbound.nn.measures.layers import is_in_range
from genbound.nn.running import class_scores, in_batches, placed, running_on

# Unlikely to equal another axis, so that a function which moves the rows' axis shows.
_ROWS = 13
_ROWS_CHECKED = 2
_AGREEMENT = 1e-3
_MOVES = {*rules.COPIES, *RESHAPES, *rules.REORDERINGS, "getitem"}
_TO_PYTHON = {"item", "bool", "float", "int", "index", "tolist", "numpy", "array"}
_TO_PYTHON |= {"equal", "allclose", "is_nonzero", "contains"}
_CHANGED_IN_PLACE = "reads a value that was changed in place through another view of it"
_EACH_ROW_ALONE = "check that its forward pass treats each row alone, and draws nothing at random"
_BEYOND_NORMS = {
    "Attention": "multiplies inputs by inputs, so no norm of its weights limits its slope",
    "LayerNorm": "divides by the input's own spread, so no norm of its weights limits its slope",
    "Embedding": "looks tokens up, and the theorems need inputs that are vectors",
}
_INSTEAD = "certify it with fit_subspace, certify_trained or a hold-out"
_COVERED = (
    "the theorems cover only dense and convolutional layers, batch norm, pooling, sums and usual "
    "activations, so replace it or use a hold-out certificate"
)


class Uncovered(InputError):
    """The network may be sound, but no norm bound here covers it."""


def trace(model: Module, X: Any) -> Graph:
    """The folded graph of a module in evaluation mode, checked against the module on some rows."""
    if any(isinstance(module, torch.jit.ScriptModule) for module in model.modules()):
        raise InputError("a TorchScript module hides its layers; give the module it was made from")
    # The tracer would stop at some harmless step on the way to these.
    for mark, reason in _BEYOND_NORMS.items():
        for path, part in model.named_modules():
            if mark in (kind := type(part).__name__):
                raise Uncovered(f"layer {path or 'model'!r} ({kind}) {reason}; {_INSTEAD}")
    if not isinstance(X, Tensor):
        raise Uncovered(f"the theorems are for one vector of inputs, not several; {_INSTEAD}")
    graph = _Tracer(placed(X[torch.arange(_ROWS) % len(X)], model)).graph_of(model)
    if not graph.layers:
        raise InputError("the network has no weights to measure; give one with at least one layer")
    for step, layer in graph.layers.items():
        if not all(map(is_in_range, layer.tensors)):
            raise InputError(
                f"{step.name} has weights as small as 1e-100 or as large as 1e100; rescale them"
            )
    # The norms are of the graph, so it must be the module, in a batch of another size too.
    rows = placed(X[-_ROWS_CHECKED:], model)
    if _Tracer(rows).graph_of(model).digest() != graph.digest():
        raise InputError(
            f"the network computes another function on another batch; {_EACH_ROW_ALONE}"
        )
    own = finite(in_batches(model, rows.clone()).double().reshape(len(rows), -1))
    scores = in_batches(graph.scorer(rows.double()), rows).reshape(len(rows), -1)
    room = _AGREEMENT * float(scores.abs().max().maximum(own.abs().max()))
    if graph.head:
        scores = scores.sigmoid() if graph.head == "sigmoid" else getattr(scores, graph.head)(1)
    if not scores.allclose(own, 0, room):
        raise InputError(
            f"the network's scores differ from those of its traced layers; {_EACH_ROW_ALONE}"
        )
    return graph


def finite(scores: Tensor) -> Tensor:
    if not scores.isfinite().all():
        raise InputError("the network's scores are NaN or infinite; check its weights and inputs")
    return scores


class _Tracer(Tracer):
    """Training may have set any tensor that was there before the pass, and all made from those."""

    def __init__(self, rows: Tensor) -> None:
        super().__init__()
        self._X = X = rows.clone()
        self._rows = len(rows)
        self._steps = {X: (X._version, Step("input", tuple(X.shape[1:])))}
        # Each softmax or sigmoid, and the scores that it was taken of.
        self._heads: dict[Step, tuple[str, Step]] = {}
        self._sources: set[Tensor] = set()
        # Each constant that this pass made, and whether a source went into it.
        self._made: dict[Tensor, bool] = {}
        self._overwritten: set[int] = set()

    def graph_of(self, model: Module) -> Graph:
        try:
            with running_on(self._X):
                output = self.run(model, self._X)
        except NotCovered as reason:
            raise Uncovered(f"{self._place} {reason}; {_COVERED}") from None
        class_scores(output, self._rows)
        if not self.follows(output):
            raise InputError(
                "the network's output does not come from its input by PyTorch functions"
            )
        version, last = self._steps[output]
        if version != output._version:
            raise Uncovered(f"the network's output {_CHANGED_IN_PLACE}; {_COVERED}")
        head, scores = self._heads.get(last.before_reshaping(), (None, last))
        steps = folded(scores)
        for step in steps:
            if step.reads and step.operation is None:
                raise Uncovered(f"{step.name} is covered only as the last layer; {_COVERED}")
        return Graph(steps, head, self._sources)

    @property
    def _place(self) -> str:
        inside = self.inside[-1]
        return inside if inside.endswith(")") else f"{self.called} in {inside}"

    def follows(self, tensor: Tensor) -> bool:
        return tensor in self._steps

    def operand(self, item: Any) -> Any:
        if not isinstance(item, Tensor):
            return item
        if not self.follows(item):
            self._may_be_trained(item)
            # The forward pass and the sharpness measures change tensors in place.
            return item.detach().clone()
        version, step = self._steps[item]
        if version != item._version:
            raise NotCovered(_CHANGED_IN_PLACE)
        return step

    def _may_be_trained(self, constant: Tensor) -> bool:
        if self._overwritten and constant.untyped_storage().data_ptr() in self._overwritten:
            raise NotCovered(_CHANGED_IN_PLACE)
        if constant not in self._made:
            self._sources.add(constant)
        return self._made.get(constant, True)

    def pass_by(self, tensors: list[Tensor], result: Any) -> None:
        made = list(found_in(result, Tensor))
        if not made and self.called not in _TO_PYTHON:
            return
        is_trained = sum(map(self._may_be_trained, tensors)) > 0
        if is_trained and not made:
            # It could then choose a branch, a slope or a window, which no norm pays for.
            raise NotCovered(
                "turns one of the network's own tensors into a Python value "
                "(in arithmetic, use the tensor itself)"
            )
        self._made |= dict.fromkeys(made, is_trained)

    def record(self, call: Call) -> None:
        name, result = call.name, call.result
        if name not in rules.RULES:
            raise NotCovered(f"applies `{name}` to the input")
        if call.kwargs.get("out") is not None:
            raise NotCovered("writes to `out`, where an assignment would do")
        if not isinstance(result, Tensor) or result.shape[:1] != (self._rows,):
            raise NotCovered("mixes the rows of a batch, or gives more than one result")
        is_moved = name in _MOVES and result.dtype == call.tensors[0].dtype
        if result.dtype not in (torch.float32, torch.float64) and not is_moved:
            raise NotCovered(f"computes in {result.dtype}, which rounds or wraps around")
        if result in self._made or result in self._sources:
            # This constant depends on the input from now on, and so does every other view of it.
            self._overwritten.add(result.untyped_storage().data_ptr())
        step = rules.RULES[name](rules.Call(**vars(call), place=self._place))
        self._steps[result] = result._version, step
        if name in ("softmax", "log_softmax", "sigmoid"):
            self._heads[step] = name, call.args[0]

"""PyTorch modules."""

import copy
from collections.abc import Mapping
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from genbound.adapters.base import Function, network_probabilities
from genbound.adapters.batches import Arguments
from genbound.adapters.intake import NUMBER
from genbound.core.arrays import Array, row_chunks
from genbound.core.errors import InputError, refusing, require

_BATCH_ROWS = 256
_library = partial(require, "torch", "a PyTorch module")


class Module(Function):
    """Several outputs are scores of classes. A single output is a regressor's number."""

    chunk_rows, takes = 4096, NUMBER
    assumptions = (
        "The module is deployed in eval mode, and predicts the class of its largest output.",
    )

    def __init__(self, module: Any) -> None:
        self.module = evaluation_copy(module)
        self.description = f"the PyTorch {type(module).__name__}"
        parts = {type(part).__name__ for part in module.modules()}
        self.randomized = "StochasticNetwork" in parts  # what `fit_stochastic` hands out

    def _scores(self, X: Any) -> Any:
        return network_probabilities(self._output(X))

    def _output(self, X: Any) -> Array:
        if isinstance(X, Arguments):
            return self._forward(X.positional, X.named)
        if isinstance(X, pd.DataFrame | pd.Series):
            X = X.to_numpy()
        batches = (self._tensor(X[rows]) for rows in row_chunks(len(X), _BATCH_ROWS))
        return np.concatenate([self._forward([batch], {}) for batch in batches])

    def _tensor(self, rows: Any) -> Any:
        torch = _library()
        if torch.is_tensor(rows):
            return rows
        if torch.is_tensor(rows[0]):
            return torch.stack(list(rows))
        tensor = torch.from_numpy(np.array(rows))
        looks_up = any("Embedding" in type(part).__name__ for part in self.module.modules())
        return tensor if looks_up else tensor.double()

    def _forward(self, positional: Any, named: Mapping[str, Any]) -> Array:
        torch = _library()
        with torch.inference_mode():
            output = self.module(*map(self._placed, positional), **self._placed(named))
        if isinstance(output, Mapping) and "logits" in output:
            output = output["logits"]
        if not torch.is_tensor(output):
            raise InputError(
                f"the module returns a {type(output).__name__}; "
                "wrap it in a module that returns one tensor of scores"
            )
        output = output.detach().cpu()
        first = next(iter((*positional, *named.values())), None)
        if tuple(getattr(first, "shape", ()))[:1] == (1,) and output.shape[:1] != (1,):
            output = output[None]  # a bare squeeze() drops a batch of one row too
        return (output.double() if output.is_floating_point() else output).numpy()

    def _placed(self, value: Any) -> Any:
        """`value` on the module's device and, if it is real, in the module's precision."""
        if isinstance(value, Mapping):
            return {name: self._placed(item) for name, item in value.items()}
        if type(value) in (list, tuple):
            return type(value)(map(self._placed, value))
        torch = _library()
        if not torch.is_tensor(value):
            return value
        held = chain(self.module.parameters(), self.module.buffers(), [torch.zeros(0)])
        like = next(tensor for tensor in held if tensor.is_floating_point())
        return value.to(like.device, like.dtype if value.is_floating_point() else value.dtype)


def evaluation_copy(module: Any) -> Any:
    """A copy in eval mode. Training mode drops units, and its passes change the statistics."""
    for name, part in module.named_modules():
        if "BatchNorm" in type(part).__name__ and not getattr(part, "track_running_stats", True):
            raise InputError(
                f"layer {name!r} normalises by the batch, so one row's prediction depends on the "
                "others; train it with track_running_stats=True"
            )
    remedy = "wrap it in a function that returns its labels"
    with refusing("the module cannot be copied into eval mode", remedy, RuntimeError, TypeError):
        return copy.deepcopy(module).eval()

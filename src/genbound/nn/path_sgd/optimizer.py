"""The optimiser: each weight's gradient is divided by that weight's κ."""

import math
import warnings
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from genbound.core.errors import InputError
from genbound.nn.inputs import as_tensor
from genbound.nn.path_sgd import flat
from genbound.nn.path_sgd.rules import squared_network
from genbound.nn.path_sgd.sums import PathSums

# Far enough inside single precision that neither κ nor a gradient divided by it loses digits.
_LEAST_SINGLE, _MOST_SINGLE = 1e-25, 1e25


class PathSGD(torch.optim.Optimizer):
    """Path-SGD (Neyshabur, Salakhutdinov and Srebro, 2015), for ReLU networks.

    A step is w ← w − lr · gradient / κ. Here κ sums, over the paths through w, the product of the
    other weights' squares. Two networks that differ by rescaled units so stay the same function.

    Args:
        model: the module, already on its device.
        example: a batch of inputs, or a tuple of them. Only its shape matters: it fixes the paths,
            and so the length to which a recurrence is unrolled.
        lr: tune it by powers of ten. κ depends on the depth, so SGD's rate does not carry over.
        momentum: as in `torch.optim.SGD`, applied before the division by κ.
        params: the parameters or groups to train. The others still count in the paths.
        batch_dim: the dimension of the rows; 1 for a sequence whose time comes first.

    Examples:
        >>> optimizer = genbound.nn.PathSGD(network, torch.ones(1, 2), lr=0.05)
        >>> network(torch.ones(1, 2)).square().mean().backward()
        >>> optimizer.step()
    """

    def __init__(
        self,
        model: nn.Module,
        example: Tensor | np.ndarray | tuple[Any, ...],
        lr: float = 0.01,
        momentum: float = 0.0,
        *,
        params: Iterable[Any] | None = None,
        batch_dim: int = 0,
    ) -> None:
        if not isinstance(model, nn.Module):
            raise InputError("Path-SGD follows paths, so pass the model and not its parameters")
        if (first := next(model.parameters(), None)) is None:
            raise InputError("the model has no parameters; pass one with weights to train")
        if isinstance(model, torch.jit.ScriptModule):
            raise InputError("Path-SGD cannot follow TorchScript; pass the plain module")
        if any(map(nn.parameter.is_lazy, model.parameters())):
            raise InputError("the model's lazy layers have no weights yet; run it on a batch first")
        self._model = model
        self._inputs = _one_row(example, batch_dim, first.device)
        self._trace()
        self._wide = False
        chosen = model.parameters() if params is None else params
        super().__init__(chosen, {"lr": lr, "momentum": momentum})

    def _trace(self) -> None:
        self._names = {weight: name for name, weight in self._model.named_parameters()}
        self._network = squared_network(self._model, self._inputs)
        self._single, self._double = PathSums(torch.float32), PathSums(torch.float64)
        self._flat = flat.FlatNetwork.of(*self._network)

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        if unknown := param_group.keys() & {"weight_decay", "nesterov", "dampening", "maximize"}:
            raise InputError(f"Path-SGD has no {min(unknown)}; a group takes lr and momentum")
        settings = self.defaults | param_group
        if not 0 <= settings["lr"] < math.inf:
            raise InputError(f"lr is {settings['lr']}; give a finite rate of at least 0")
        if not 0 <= settings["momentum"] < 1:
            raise InputError(f"momentum is {settings['momentum']}; give at least 0 and below 1")
        super().add_param_group(param_group)
        if any(weight not in self._names for weight in self.param_groups[-1]["params"]):
            self.param_groups.pop()
            raise InputError("a parameter is not the model's; give it an optimiser of its own")

    def scalings(self) -> dict[str, Tensor]:
        """Each parameter's κ at the present weights, by name, in double precision."""
        found = self._double.kappas(*self._network)
        return {name: found[w].clone() for w, name in self._names.items() if w in found}

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = None
        if closure is not None:
            with torch.enable_grad():
                loss = closure()
        factors = self._flat.factors() if self._flat else None
        kappas: dict[Tensor, Any] = factors or self._divisors()
        moving = [
            (weight, group)
            for group in self.param_groups
            for weight in group["params"]
            if weight.grad is not None
        ]
        if stray := [self._names[weight] for weight, _ in moving if weight not in kappas]:
            raise InputError(
                f"{stray[0]} has a gradient but lies on no path that the example takes in "
                "evaluation mode; leave it out of params"
            )
        with torch.no_grad():
            for weight, group in moving:
                direction = weight.grad.to_dense()
                if group["momentum"]:
                    state = self.state[weight]
                    if "momentum_buffer" not in state:
                        state["momentum_buffer"] = torch.zeros_like(direction)
                    direction = state["momentum_buffer"].mul_(group["momentum"]).add_(direction)
                kappa, rate = kappas[weight], float(group["lr"])
                if factors:
                    flat.move(weight, direction, kappa, rate)
                else:
                    weight.addcdiv_(direction, kappa, value=-rate)
        return loss

    def _divisors(self) -> dict[Tensor, Tensor]:
        """Each κ, in single precision while that is enough, which is about twice as fast.

        It is made infinite for the weights that must stay: those on no path, and those on too many.
        """
        if not self._wide and all(weight.dtype != torch.float64 for weight in self._names):
            found = self._single.kappas(*self._network)
            if all(map(_fits_single, found.values())):
                return found
        found = self._double.kappas(*self._network)
        extreme = {weight: kappa for weight, kappa in found.items() if not _fits_single(kappa)}
        self._wide = bool(extreme)
        if not all(kappa.max() < math.inf for kappa in extreme.values()):
            warnings.warn(
                "some path sums exceed 1e308, so their weights do not move; start from smaller "
                "weights, or lower lr if training has diverged",
                RuntimeWarning,
                stacklevel=1,
            )
        return found | {w: kappa.where(kappa > 0, math.inf) for w, kappa in extreme.items()}

    def __getstate__(self) -> dict[str, Any]:
        kept = {"_model": self._model, "_inputs": self._inputs, "_wide": self._wide}
        return super().__getstate__() | kept

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_model" in state:  # a copy, which `load_state_dict` is not
            self._trace()


def _fits_single(kappa: Tensor) -> bool:
    least, most = torch.aminmax(kappa)
    return least.item() > _LEAST_SINGLE and most.item() < _MOST_SINGLE


def _one_row(example: Any, batch_dim: int, device: torch.device) -> tuple[Any, ...]:
    given = example if isinstance(example, tuple) else (example,)
    inputs = [as_tensor(x) if isinstance(x, np.ndarray) else x for x in given]
    batches = [x for x in inputs if isinstance(x, Tensor)]
    if not batches or any(not 0 <= batch_dim < x.ndim or not x.numel() for x in batches):
        raise InputError(
            f"the example must be a tensor with rows on dimension {batch_dim}; pass a batch of "
            "the model's inputs, as in PathSGD(model, X[:1], lr=0.01)"
        )
    return tuple(
        x.detach().narrow(batch_dim, 0, 1).to(device, copy=True) if isinstance(x, Tensor) else x
        for x in inputs
    )

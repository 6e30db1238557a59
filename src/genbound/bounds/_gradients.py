"""Gradients through the formulas: a body that is written for NumPy runs again on tensors.

Nothing imports this until a formula is handed a tensor, so PyTorch stays optional.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.lib.mixins import NDArrayOperatorsMixin

from genbound.bounds._formula import check_broadcast
from genbound.core.errors import InputError

_EDGE = 1e-12
"""At a rate of 0 or 1, or a divergence of 0, the kl inverse is infinitely steep."""


def _rel_entr(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    return x * (x.clamp(min=1e-300).log() - y.log().where(x > 0, 0))


_SPECIAL: dict[str, Any] = {
    "power": torch.pow,
    "fabs": torch.abs,
    "equal": torch.eq,
    "psi": torch.digamma,
    "rel_entr": _rel_entr,
    "entr": lambda x: -_rel_entr(x, torch.ones_like(x)),
}
_ELEMENTWISE = {
    *("add", "subtract", "multiply", "divide", "negative", "absolute", "maximum", "minimum"),
    *("sqrt", "square", "exp", "expm1", "log", "log1p", "isinf", "isfinite", "bitwise_and"),
    *("less", "less_equal", "greater", "greater_equal", "where", "clip"),
    *("gammaln", "ndtr", "logaddexp"),
}


class _NoGradient(Exception):
    pass


class Traced(NDArrayOperatorsMixin):
    """A float64 tensor that NumPy's elementwise functions accept."""

    def __init__(self, tensor: torch.Tensor) -> None:
        self.tensor = tensor

    def __array__(self, *_: Any, **__: Any) -> Any:
        raise _NoGradient

    def __array_ufunc__(self, function: Any, method: str, *given: Any, **options: Any) -> Any:
        name = function.__name__
        if options or method != "__call__" or name not in _ELEMENTWISE | _SPECIAL.keys():
            raise _NoGradient
        own = _SPECIAL.get(name) or getattr(torch, name, None) or getattr(torch.special, name)
        return Traced(own(*map(self._beside, given)))

    def __array_function__(self, function: Any, _: Any, given: Any, options: Any) -> Any:
        if function.__name__ in ("where", "clip"):
            return self.__array_ufunc__(function, "__call__", *given)
        if function.__name__ not in ("sum", "amax", "all"):
            raise _NoGradient
        return Traced(getattr(torch, function.__name__)(self.tensor, **options))

    def __getitem__(self, index: Any) -> "Traced":
        return Traced(self.tensor[index])

    def __len__(self) -> int:
        return len(self.tensor)

    def __bool__(self) -> bool:
        return bool(self.tensor.all())

    def _beside(self, value: Any) -> torch.Tensor:
        if isinstance(value, Traced):
            return value.tensor
        return torch.tensor(np.asarray(value), device=self.tensor.device)

    def inverted(self, inverse: Callable[..., Any], rate: Any, divergence: Any) -> "Traced":
        """The root p of kl(q‖p) = c, with the slopes that differentiating that equation gives."""
        q, c = torch.broadcast_tensors(self._beside(rate), self._beside(divergence))
        root = self._beside(inverse(*(part.detach().cpu().numpy() for part in (q, c))))
        p, near = (part.detach().clamp(_EDGE, 1 - _EDGE) for part in (root, q))
        by_divergence = root * (1 - root) / (p - near).abs().clamp(min=_EDGE).copysign(p - near)
        by_rate = (by_divergence * (p.logit() - near.logit())).where(c > 0, 1)
        return Traced(root + _only_slope(by_rate * q + by_divergence * c))


def _only_slope(value: torch.Tensor) -> torch.Tensor:
    return (value - value.detach()).where(value.isfinite(), 0)


def on_tensors(formula: Any, body: Callable[..., Any], given: dict[str, Any]) -> torch.Tensor:
    """The formula's own value in float64, rounded outward, with the gradient of its `body`."""
    tensors = {name: _stacked(value) for name, value in given.items()}
    tensors = {name: value.double() for name, value in tensors.items() if torch.is_tensor(value)}
    device = next(iter(tensors.values())).device
    if formula.__name__ == "kl_gaussian":  # a layer's weights have any shape, and a prior one size
        parts = [_as_double(tensors.get(name, value)).to(device) for name, value in given.items()]
        check_broadcast({name: tuple(part.shape) for name, part in zip(given, parts, strict=True)})
        tensors = dict(zip(given, map(torch.flatten, torch.broadcast_tensors(*parts)), strict=True))
    plain = {name: value.detach().cpu().numpy() for name, value in tensors.items()}
    exact = torch.tensor(np.asarray(formula(**given | plain)), device=device)
    if not (torch.is_grad_enabled() and any(value.requires_grad for value in tensors.values())):
        return exact
    others = given.keys() - plain
    values = {p.name: p.checked(given[p.name]) for p in formula.parameters if p.name in others}
    try:
        found = body(values | {name: Traced(value) for name, value in tensors.items()})
    except (_NoGradient, AttributeError, TypeError):
        raise InputError(
            f"{formula.__name__} has no gradient; detach its tensors, or take a PAC-Bayes bound"
        ) from None
    constant = sum(_only_slope(value).sum() for value in tensors.values()) * 0
    return exact + (_only_slope(found.tensor) if isinstance(found, Traced) else constant)


def _stacked(value: Any) -> Any:
    """A list of tensors, such as a network's layers, is laid end to end."""
    is_several = isinstance(value, list | tuple) and any(map(torch.is_tensor, value))
    return torch.cat([_as_double(item).flatten() for item in value]) if is_several else value


def _as_double(value: Any) -> torch.Tensor:
    return value.double() if torch.is_tensor(value) else torch.tensor(np.asarray(value, float))

"""Running a network over rows: where, with which seed, and what counts as an error."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any

import torch
from torch import Tensor
from torch.nn import Module, Parameter

from genbound.core.errors import InputError
from genbound.nn.reach import attributes, shared

DOUBT = 1e-4
"""A row is counted as wrong unless its class wins by this share of its largest score.

Another machine or batch size rounds differently, so a nearer tie could go the other way there.
"""

_ROWS_AT_ONCE = 512
_ROWS_ALONE = 8


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed PyTorch inside the block, and leave the caller's random state as it was."""
    with torch.random.fork_rng(devices=range(torch.cuda.device_count())):
        torch.manual_seed(seed)
        yield


def own_copy(module: Module) -> Module:
    """A copy in evaluation mode on the best device, so that the caller's module never changes."""
    if not isinstance(module, Module):
        raise InputError(f"the network must be a torch.nn.Module, not a {type(module).__name__}")
    # PyTorch does not copy what was computed with gradients, such as a pruned layer's weight.
    computed: dict[int, Any] = {
        id(value): value.detach().clone()
        for _, value in attributes(module)
        if isinstance(value, Tensor) and not value.is_leaf
    }
    try:
        copied = copy.deepcopy(module, computed)
    except (KeyError, RuntimeError, TypeError) as error:
        raise InputError(f"copy.deepcopy fails on the network, with {error!r}") from error
    # Functions are not copied, so a lambda or a hook would go on calling the caller's own layers.
    for name in shared(module, copied, Parameter):
        raise InputError(
            f"the network's {name} holds a function that reaches layers which are not copied with "
            "the network; write it as a method, and keep the layers as attributes of the module"
        )
    return copied.to(best_device()).eval()


def placed(X: Tensor, module: Module) -> Tensor:
    """Inputs on the module's device and, if they are floats, in its type."""
    floats = (t for t in chain(module.parameters(), module.buffers()) if t.is_floating_point())
    like = next(floats, X)
    return X.to(like.device, like.dtype if X.is_floating_point() else X.dtype)


def class_scores(output: Tensor, n_rows: int) -> Tensor:
    """One score for each row and class. A single output is the score of class 1 against 0."""
    if n_rows == 1 and isinstance(output, Tensor) and output.ndim < 2:
        output = output.reshape(1, -1)  # a bare squeeze() drops a batch of one row too
    if not isinstance(output, Tensor) or output.shape[:1] != (n_rows,) or output.ndim > 2:
        found = tuple(output.shape) if isinstance(output, Tensor) else type(output).__name__
        raise InputError(f"the network must give one row of class scores a row, but gives {found}")
    output = output.reshape(n_rows, -1)
    return torch.cat([torch.zeros_like(output), output], 1) if output.shape[1] == 1 else output


def in_batches(
    function: Callable[[Tensor], Tensor], X: Tensor, size: int = _ROWS_AT_ONCE
) -> Tensor:
    """`function` of all the rows, on the CPU and without gradients."""
    # A GPU's default for convolutions rounds more coarsely than `DOUBT` allows.
    with torch.no_grad(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        return torch.cat([function(batch).cpu() for batch in X.split(size)])


def scores_of(module: Module, X: Tensor) -> Tensor:
    """The class scores of a module that is in evaluation mode."""

    def of_batch(some: Tensor) -> Tensor:
        given = placed(some, module).clone()  # a forward pass may overwrite its input
        return class_scores(module(given), len(some))

    with running_on(X):
        return in_batches(of_batch, X)


@contextmanager
def running_on(X: Tensor) -> Iterator[None]:
    """A failure of the user's network within the block is bad input."""
    try:
        yield
    except (RuntimeError, IndexError, TypeError) as error:
        raise InputError(
            f"the network fails on inputs of shape {tuple(X.shape[1:])} and type {X.dtype}: {error}"
        ) from error


def margins(scores: Tensor, y: Tensor) -> Tensor:
    """The true class's score less the best other one; −∞ for a class that has no score, or NaN."""
    known = (y >= 0) & (y < scores.shape[1])
    own = y.where(known, 0)[:, None]
    gaps = scores.gather(1, own)[:, 0] - scores.scatter(1, own, -torch.inf).amax(1)
    return gaps.where(known & ~gaps.isnan(), -torch.inf)


def is_wrong(scores: Tensor, y: Tensor, doubt: float = DOUBT) -> Tensor:
    """For each row, whether it counts as an error. Ties and NaN do."""
    largest = scores.nan_to_num(0, 0, 0).abs().amax(1)
    return ~(margins(scores, y) > doubt * largest)


def error_evidence(scores: Tensor, y: Tensor, doubt: float = DOUBT) -> dict[str, int]:
    return {"errors": int(is_wrong(scores, y, doubt).sum()), "n": len(y)}


def is_close(
    found: Tensor, expected: Tensor, doubt: float = DOUBT, *, equal_nan: bool = False
) -> bool:
    room = doubt * float(expected.nan_to_num(0, 0, 0).abs().max())
    return found.shape == expected.shape and found.allclose(expected, 0, room, equal_nan)


def check_row_by_row(module: Module, X: Tensor) -> int:
    """Refuse a module whose scores for a row are random or depend on its batch.

    Returns its number of classes.
    """
    together = scores_of(module, X[:_ROWS_AT_ONCE])[:_ROWS_ALONE].double()
    alone = torch.cat([scores_of(module, row[None]) for row in X[:_ROWS_ALONE]]).double()
    if not is_close(alone, together, 10 * DOUBT, equal_nan=True):
        raise InputError(
            "the network's scores for a row are random, or depend on the other rows in its batch, "
            "even in evaluation mode; give batch norm running statistics and turn dropout off"
        )
    return together.shape[1]

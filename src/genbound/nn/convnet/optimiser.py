"""Muon for the kernels and Adam for the rest, with all of its state in named tensors."""

import torch
from torch import Tensor

from genbound.nn.convnet.trainee import Trainee

_MOMENTUM = 0.8
_KERNEL_TRAVEL = 3.0
"""The kernels' peak rate, as a share of their norm, times the square root of the steps."""
_BIAS_RATE, _HEAD_RATE = 0.02, 0.003
_ADAM_DECAYS = (0.9, 0.99)
_WARM_UP = 0.03

# Muon's quintic, which pushes every singular value towards 1.
_QUINTIC = (3.4445, -4.775, 2.0315)
_ITERATIONS = 3


class Optimiser:
    def __init__(self, trainee: Trainee, steps: int) -> None:
        self._steps = steps
        self._others = {stage.bias: _BIAS_RATE for stage in trainee.stages}
        self._others[trainee.head] = _HEAD_RATE
        # A kernel's momentum, or another weight's two moments.
        self._kept = {stage.kernel: torch.zeros_like(stage.kernel) for stage in trainee.stages}
        self._kept |= {weight: weight.new_zeros(2, *weight.shape) for weight in self._others}

    def state(self) -> dict[str, Tensor]:
        """The live tensors, to be saved or copied into."""
        return {f"optimiser.{i}": kept for i, kept in enumerate(self._kept.values())}

    def step(self, loss: Tensor, done: int) -> None:
        """The rates rise briefly and then fall in a line to zero."""
        slopes = torch.autograd.grad(loss, list(self._kept))
        share = min((done + 1) / (_WARM_UP * self._steps), 1 - done / self._steps)
        with torch.no_grad():
            for (weight, kept), slope in zip(self._kept.items(), slopes, strict=True):
                if weight in self._others:
                    _adam(weight, kept, slope, share * self._others[weight], done + 1)
                else:
                    _muon(weight, kept, slope, share * _KERNEL_TRAVEL / self._steps**0.5)


def _muon(kernel: Tensor, momentum: Tensor, slope: Tensor, rate: float) -> None:
    """Batch norm ignores a kernel's norm, so holding that fixed does the work of weight decay."""
    slope = slope.contiguous()
    momentum.mul_(_MOMENTUM).add_(slope)
    direction = orthogonalised(slope.add(momentum, alpha=_MOMENTUM).flatten(1))
    kernel.mul_(min(direction.shape) ** 0.5 / kernel.norm())
    kernel.sub_(direction.reshape(kernel.shape), alpha=rate)


def _adam(weight: Tensor, moments: Tensor, slope: Tensor, rate: float, step: int) -> None:
    (mean, square), (first, second) = moments, _ADAM_DECAYS
    mean.lerp_(slope, 1 - first)
    square.lerp_(slope.square(), 1 - second)
    spread = (square / (1 - second**step)).sqrt_().add_(1e-8)
    weight.addcdiv_(mean, spread, value=-rate / (1 - first**step))


def orthogonalised(matrix: Tensor) -> Tensor:
    """`matrix` with all but its least singular values near 1.

    The Newton–Schulz steps run on the Gram matrix, which is a ninth of a kernel's size.
    """
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-30)
    gram = matrix @ matrix.T
    size = gram.norm() + 1e-30
    gram, identity = gram / size, torch.eye(len(gram), device=gram.device)
    (constant, linear, square), product = _QUINTIC, identity
    for iteration in range(_ITERATIONS):
        factor = torch.addmm(constant * identity + linear * gram, gram, gram, alpha=square)
        product = factor @ product if iteration else factor
        if iteration + 1 < _ITERATIONS:
            gram = factor @ gram @ factor
    return (product / size.sqrt()) @ matrix

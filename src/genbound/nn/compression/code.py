"""The code for a network's tensors. It is part of every saved certificate, so it never changes.

Each tensor is described against its origin, which the rows did not shape, in one of three ways:
as unchanged, as the origin plus whole multiples of a step, or bit for bit. Each length is −log₂ of
a probability that depends only on the tensor's shape and type, so Kraft's inequality holds.
"""

import math

import torch
from torch import Tensor

from genbound.nn.loose import is_identical

NOTCHES = range(128)
"""The names of the steps: four to each power of two, from 2⁻²⁴ up."""

_UNCHANGED_BITS, _GRID_BITS, _VERBATIM_BITS = 1, 2, 2
_LARGEST_LEVEL = 2**31
# Far more than the rounding error of the logarithms in a length.
_ROUNDING_BITS = 1e-3


def step_of(notch: int) -> float:
    """Three significant bits, so that its multiples are exact on every machine."""
    return math.ldexp(4 + notch % 4, notch // 4 - 26)


def notch_near(step: float) -> int:
    return min(max(round(4 * math.log2(max(step, step_of(0)) / step_of(0))), 0), NOTCHES[-1])


def decoded(levels: Tensor, notch: int, origin: Tensor) -> Tensor:
    return (origin.double() + levels.double() * step_of(notch)).to(origin.dtype)


def description_bits(
    tensors: dict[str, Tensor], origins: dict[str, Tensor], notches: dict[str, int]
) -> int:
    """The length for all the tensors. A notch is only a hint: a wrong one costs more bits."""
    lengths = (tensor_bits(tensors[name], origins[name], notches.get(name)) for name in tensors)
    return math.ceil(math.fsum(lengths) + _ROUNDING_BITS)


def tensor_bits(tensor: Tensor, origin: Tensor, notch: int | None) -> float:
    tensor, origin = tensor.detach().cpu(), origin.cpu()
    if is_identical(tensor, origin):
        return _UNCHANGED_BITS
    verbatim = _VERBATIM_BITS + 8 * tensor.element_size() * tensor.numel()
    if notch is None:
        return verbatim
    levels = ((tensor.double() - origin.double()) / step_of(notch)).round()
    levels = levels.nan_to_num(0, 0, 0).clamp(-_LARGEST_LEVEL, _LARGEST_LEVEL).long()
    if not is_identical(decoded(levels, notch, origin), tensor):
        return verbatim
    return min(verbatim, _GRID_BITS + math.log2(len(NOTCHES)) + level_bits(levels))


def level_bits(levels: Tensor) -> float:
    """Which units and inputs are in use, which of their weights, and those weights' values."""
    bits, used = 0.0, torch.atleast_1d(levels != 0)
    if used.ndim > 1:
        used = used.reshape(*used.shape[:2], -1)
        units, inputs = used.any(2).any(1), used.any(2).any(0)
        bits += _flag_bits(units) + _flag_bits(inputs)
        used = used[units][:, inputs]
    bits += _flag_bits(used)
    sizes = levels[levels != 0].abs()
    if len(sizes):
        largest = int(sizes.max())
        elias_gamma, signs = 2 * largest.bit_length() - 1, len(sizes)
        counts = sizes.unique(return_counts=True)[1].tolist()
        bits += elias_gamma + signs + _adaptive_bits(counts, largest)
    return bits


def _flag_bits(flags: Tensor) -> float:
    raised = int(flags.sum())
    return _adaptive_bits([raised, flags.numel() - raised], 2)


def _adaptive_bits(counts: list[int], n_symbols: int) -> float:
    """The Krichevsky–Trofimov length of a sequence of known size. It pays for the frequencies."""
    nats = math.lgamma(sum(counts) + n_symbols / 2) - math.lgamma(n_symbols / 2)
    nats -= math.fsum(math.lgamma(count + 0.5) - math.lgamma(0.5) for count in counts)
    return nats / math.log(2)

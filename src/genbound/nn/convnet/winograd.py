"""3 × 3 convolution of small maps in a fifth of the multiplications, as plain matrix products.

Convolving is multiplying polynomials, which is done point by point once both are evaluated at
enough points (Toom–Cook; Winograd). Maps are laid out height × width × rows × channels, so that
each step is one large product. Only training on a CPU uses this, since it keeps
only four digits.
"""

from functools import cache

import numpy as np
import torch
from torch import Tensor

from genbound.core.arrays import Floats

_LONGEST_TILE = 8
# Reciprocal pairs keep the interpolation well conditioned. Infinity is always the last point.
_POINTS = (0, 1, -1, 1 / 2, -1 / 2, 2, -2, 1 / 4, -4)


def _powers(n_points: int, n_terms: int) -> Floats:
    """From a polynomial's coefficients to its values."""
    finite = np.vander(_POINTS[: n_points - 1], n_terms, increasing=True)
    return np.vstack([finite, np.eye(n_terms)[-1]])


@cache
def _transforms(side: int) -> tuple[Tensor, Tensor, Tensor]:
    """Along one axis: signal to values, kernel to values, and values to the output.

    Values are ordered by point and then by tile. The kernel's are the same in every tile.
    """
    tiles = -(-side // _LONGEST_TILE)
    length = -(-side // tiles)
    points = length + 2
    window = np.linalg.inv(_powers(points, points)).T
    signal = np.zeros((points, tiles, tiles * length + 2))
    output = np.zeros((tiles * length, points, tiles))
    for tile in range(tiles):
        start = tile * length
        signal[:, tile, start : start + points] = window
        output[start : start + length, :, tile] = _powers(points, length).T
    matrices = (
        signal[:, :, 1 : side + 1].reshape(-1, side),
        _powers(points, 3),
        output[:side].reshape(side, -1),
    )
    first, second, third = (torch.tensor(matrix, dtype=torch.float32) for matrix in matrices)
    return first, second, third


def _along_both_axes(down: Tensor, across: Tensor, maps: Tensor) -> Tensor:
    height, width = down.shape[1], across.shape[1]
    halfway = (down @ maps.reshape(height, -1)).view(len(down), width, -1)
    return torch.bmm(across.expand(len(down), -1, -1), halfway)


def convolve(maps: Tensor, kernel: Tensor) -> Tensor:
    """Zero-padded convolution of H × W × N × C maps with an out × C × 3 × 3 kernel."""
    if maps.is_cuda:
        return torch.conv2d(maps.permute(2, 3, 0, 1), kernel, padding=1).permute(2, 3, 0, 1)
    height, width, n_rows, channels = maps.shape
    signal_down, kernel_down, output_down = _transforms(height)
    signal_across, kernel_across, output_across = _transforms(width)
    kernel_down = kernel_down.repeat_interleave(len(signal_down) // len(kernel_down), dim=0)
    taps = kernel.permute(2, 3, 1, 0).reshape(9, -1)
    kernel_values = (torch.kron(kernel_down, kernel_across) @ taps).view(-1, channels, len(kernel))
    values = _along_both_axes(signal_down, signal_across, maps)
    products = torch.bmm(values.view(len(kernel_values), -1, channels), kernel_values)
    return _along_both_axes(output_down, output_across, products).view(height, width, n_rows, -1)

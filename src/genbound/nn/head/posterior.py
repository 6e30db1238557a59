"""A Gaussian over the head's weights where the prior is N(0, I), shaped by the risk's curvature.

A margin is a row's score for its own class less its score for a rival. `stiffness`, rows ×
classes, holds twice the cost in nats of a unit of variance in each margin.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

_BLOCK_ROWS = 1024
_SAMPLED_ROWS_PER_AXIS = 10


@dataclass(frozen=True)
class Shape:
    """A covariance of weights that are laid out as features × classes.

    Along the first few axes it is full, across axes and classes. Along the other axes it is
    diagonal, and at right angles to them all it is the prior's.
    """

    axes: Tensor
    """Features × axes, orthonormal."""
    root: Tensor
    """The lower Cholesky factor of the precision along the first axes, ordered class by class."""
    variances: Tensor
    """The other axes × classes."""

    @property
    def n_classes(self) -> int:
        return self.variances.shape[1]

    @property
    def n_full(self) -> int:
        return self.axes.shape[1] - len(self.variances)

    @cached_property
    def covariance(self) -> Tensor:
        """Class × axis × class × axis, along the first axes."""
        full = torch.cholesky_inverse(self.root).contiguous()
        return full.view(self.n_classes, self.n_full, self.n_classes, self.n_full)

    def log_volume(self) -> float:
        """The logarithm of the determinant of `stretch`."""
        return float(self.variances.log().sum() / 2 - self.root.diagonal().log().sum())

    def divergence(self) -> float:
        """KL from the prior, at a mean of zero."""
        trace = torch.einsum("kiki->", self.covariance) + self.variances.sum()
        return float(trace - self.axes.shape[1] * self.n_classes) / 2 - self.log_volume()

    def stretch(self, noise: Tensor) -> Tensor:
        """From standard normal noise, draws × features × classes, to noise of this shape."""
        along = self.axes.T @ noise
        first = along[:, : self.n_full].mT.flatten(1)
        first = torch.linalg.solve_triangular(self.root, first, upper=False, left=False)
        first = first.reshape(len(noise), self.n_classes, self.n_full).mT
        others = along[:, self.n_full :] * self.variances.sqrt()
        return noise + self.axes @ (torch.cat([first, others], 1) - along)

    def times(self, weights: Tensor) -> Tensor:
        """The covariance times `weights`."""
        along = self.axes.T @ weights
        first = self.covariance.view(self.root.shape) @ along[: self.n_full].T.flatten()
        first = first.view(self.n_classes, self.n_full).T
        others = along[self.n_full :] * self.variances
        return weights + self.axes @ (torch.cat([first, others]) - along)

    def freedom(self) -> Tensor:
        """For each feature, by how much its weights' variances are below the prior's, in all."""
        first, others = self.axes[:, : self.n_full], self.axes[:, self.n_full :]
        kept = (first @ torch.einsum("kikj->ij", self.covariance) * first).sum(1)
        kept += others.square() @ self.variances.sum(1)
        return self.n_classes * self.axes.square().sum(1) - kept


@dataclass(frozen=True)
class Projection:
    """Rows, scaled as the prior says and seen along some axes."""

    axes: Tensor
    along: Tensor
    beyond: Tensor
    """Each row's squared length at right angles to the axes."""
    beyond_stiffness: Tensor
    """For each feature, the cost in nats that the noise beyond the axes owes to it, doubled."""


def project(features: Tensor, scales: Tensor, stiffness: Tensor, axes: Tensor) -> Projection:
    """Turn `axes` towards those along which noise costs most, by one step of subspace iteration."""
    chosen, shares = _sample(stiffness.sum(1), _SAMPLED_ROWS_PER_AXIS * axes.shape[1])
    sample = features[chosen].mul_(scales).mul_(shares.sqrt()[:, None])
    pulled = sample.T @ (sample @ axes)
    # A little of the old axes keeps them distinct where the rows span fewer directions.
    axes = torch.linalg.qr(pulled + 1e-6 * pulled.norm(dim=0).max() * axes).Q
    seen = sample @ axes
    axes = axes @ torch.linalg.eigh((seen.T @ seen).double()).eigenvectors.flip(1).float()
    owed = 2 * sample.addmm_(sample @ axes, axes.T, alpha=-1).square_().sum(0)
    along = features @ (scales[:, None] * axes)
    lengths = squared_lengths(features, scales)
    beyond = torch.maximum(lengths - along.square().sum(1), 1e-6 * lengths)
    return Projection(axes, along, beyond, owed)


def squared_lengths(features: Tensor, scales: Tensor) -> Tensor:
    return torch.cat([block.square() @ scales.square() for block in features.split(256)])


def best_shape(seen: Projection, codes: Tensor, stiffness: Tensor, n_full: int) -> Shape:
    """The precision is the prior's plus the curvature."""
    n_classes = stiffness.shape[1]
    pairs = stiffness.new_zeros(n_classes, n_classes, n_full, n_full)
    totals = stiffness.sum(1)
    for code, rows in _by_class(codes, totals > 1e-3 * totals.mean()):
        first = seen.along[rows, :n_full]
        weighted = (stiffness[rows, :, None] * first[:, None]).flatten(1)
        pairs[code] += (weighted.T @ first).view(n_classes, n_full, n_full)
    pairs = (pairs + pairs.transpose(0, 1)).double()
    own = pairs.sum(1)
    pairs.neg_().diagonal().copy_(own.permute(1, 2, 0))
    precision = pairs.transpose(1, 2).reshape(n_classes * n_full, -1)
    # The factor keeps the matrix positive definite whatever the rounding of the sums above.
    precision.diagonal().mul_(1 + 1e-5).add_(1)
    touching = stiffness.scatter(1, codes[:, None], totals[:, None])
    variances = 1 / (1 + seen.along[:, n_full:].square().T @ touching)
    return Shape(seen.axes, torch.linalg.cholesky(precision).float(), variances)


def margin_variances(seen: Projection, codes: Tensor, shape: Shape) -> Tensor:
    """Rows × classes. The entry of a row's own class means nothing."""
    n_full = shape.n_full
    apart = seen.along[:, n_full:].square() @ shape.variances + seen.beyond[:, None]
    variances = apart + apart.gather(1, codes[:, None])
    own = torch.einsum("kikj->ikj", shape.covariance)
    for code, rows in _by_class(codes, codes >= 0):
        across = shape.covariance[code]
        of_margins = own + across[:, code, None] - 2 * across
        first = seen.along[rows, :n_full]
        turned = (first @ of_margins.flatten(1)).view(len(rows), -1, n_full)
        variances[rows] += (turned * first[:, None]).sum(2).clamp_min(0)
    return variances


def _by_class(codes: Tensor, wanted: Tensor) -> Iterator[tuple[int, Tensor]]:
    for code in codes[wanted].unique().tolist():
        for rows in torch.nonzero(wanted & (codes == code))[:, 0].split(_BLOCK_ROWS):
            yield code, rows


def _sample(weights: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """At most `size` rows, evenly spaced by weight, and the weight that each stands for."""
    if len(weights) <= size:
        return torch.arange(len(weights), device=weights.device), weights
    edges = weights.double().cumsum(0)
    marks = (torch.arange(size, device=weights.device) + 0.5) / size * edges[-1]
    chosen, counts = torch.searchsorted(edges, marks).unique(return_counts=True)
    return chosen, (counts * edges[-1] / size).float()

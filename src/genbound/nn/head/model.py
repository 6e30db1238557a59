"""A fitted head: its draw from the posterior, its scores, its evidence and its saved form."""

import math
from functools import cached_property
from typing import Annotated, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import Module

from genbound.certificate.theorems import Evidence
from genbound.core.arrays import Singles
from genbound.core.provenance import MAX_SEED
from genbound.core.saved import (
    Known,
    Saved,
    State,
    between,
    damaged,
    positive,
    require,
    value_field,
)
from genbound.nn.head.features import Features
from genbound.nn.head.posterior import Shape
from genbound.nn.head.prior import MOST_NOTCHES, Menu, price
from genbound.nn.predictor import Predictor, Weights
from genbound.nn.rows import Rows
from genbound.nn.running import DOUBT, error_evidence, in_batches

MOST_PARTS = 32
OPTIONS = 16


class Draw(Saved, frozen=True):
    """A prior, a posterior and one point of it, in the coordinates where the prior is N(0, I).

    The noise is a sum of parts, each picked from a few seeded options and scaled so that the sum is
    standard normal. Every way of picking is therefore a draw from the posterior, and the best of
    options^parts draws can be searched for at the cost of options × parts.
    """

    notches: Annotated[list[int], between(-MOST_NOTCHES, MOST_NOTCHES)]
    seed: Annotated[int, between(0, MAX_SEED)]
    picks: Annotated[list[int], between(0, OPTIONS - 1)]
    mean: Annotated[Singles, "width n_classes"]
    axes: Annotated[Singles, "width n_axes"]
    root: Annotated[Singles, "n_packed"]
    """The lower triangle of the shape's root, row by row."""
    variances: Annotated[Singles, "n_others n_classes", positive]

    @classmethod
    def of(cls, notches: Tensor, seed: int, picks: list[int], mean: Tensor, shape: Shape) -> Self:
        tensors = mean, shape.axes, shape.root.cpu()[_lower(len(shape.root))], shape.variances
        arrays = (tensor.cpu().contiguous().numpy() for tensor in tensors)
        return cls(notches.long().tolist(), seed, picks, *arrays)

    def _check(self, known: Known) -> None:
        require(len(self.notches) == known.n_dials, "notches", "is not on the menu")
        require(1 <= len(self.picks) <= MOST_PARTS, "picks", "has the wrong length")
        require(known.n_others < known.n_axes <= known.width, "axes", "has the wrong shape")
        ends = np.arange(1, (known.n_axes - known.n_others) * known.n_classes + 1).cumsum()
        require(ends[-1] == known.n_packed, "root", "has the wrong length")
        require(self.root[ends - 1] > 0, "root", "has a diagonal that is not positive")

    @property
    def grid_size(self) -> float:
        """How many draws it was chosen among, over the weight of its prior."""
        return float(price(torch.tensor(self.notches)) * OPTIONS ** len(self.picks))

    @cached_property
    def replayed(self) -> tuple[Tensor, float]:
        """The point, and ln(posterior density / prior density) there, in double precision."""
        arrays = self.mean, self.axes, self.root, self.variances
        mean, axes, packed, variances = (torch.tensor(x, dtype=torch.float64) for x in arrays)
        size = math.isqrt(2 * len(packed))
        root = packed.new_zeros(size, size).masked_scatter_(_lower(size), packed)
        # The volume is right only for orthonormal axes, which single precision cannot hold.
        axes, triangle = torch.linalg.qr(axes)
        shape = Shape(axes * torch.where(triangle.diagonal() < 0, -1, 1), root, variances)
        noise = torch.zeros_like(mean)
        for part, pick in enumerate(self.picks):
            noise += option(self.seed, part, pick, noise.shape) / math.sqrt(len(self.picks))
        point = mean + shape.stretch(noise[None])[0]
        return point, float((point.square() - noise.square()).sum()) / 2 - shape.log_volume()

    def head(self, menu: Menu) -> Tensor:
        return (menu.scales(torch.tensor(self.notches))[:, None] * self.replayed[0]).float()


def option(seed: int, part: int, pick: int, shape: tuple[int, ...]) -> Tensor:
    """NumPy has frozen RandomState, so any later version replays the same numbers."""
    return torch.from_numpy(np.random.RandomState([seed, part, pick]).randn(*shape))


def _lower(size: int) -> Tensor:
    return torch.ones(size, size, dtype=torch.bool).tril()


class HeadNetwork(Module):
    """From pixels between 0 and 255 to class scores. A backbone is not part of its state."""

    head: Tensor

    def __init__(self, features: Features, head: Tensor) -> None:
        super().__init__()
        self.features = features
        self.register_buffer("head", head)

    def forward(self, pixels: Tensor) -> Tensor:
        return self.features(pixels).to(self.head) @ self.head


class HeadModel(Predictor):
    kind = "head"
    network: HeadNetwork

    def __init__(self, features: Features, head: Tensor, draw: Draw | None = None) -> None:
        """Without the draw that gave it, the head needs a hold-out."""
        self.network, self._draw = HeadNetwork(features, head).eval(), draw
        self._known: tuple[str, Tensor] | None = None

    def describe(self) -> str:
        backbone = self.network.features.backbone
        source = "fixed features" + (f" and {backbone.pretrained.name}" if backbone else "")
        drawn = ", drawn once" if self._draw else ""
        return f"a linear head of {self.network.head.numel():,} weights on {source}{drawn}"

    def scores(self, X: Tensor) -> Tensor:
        return in_batches(self.network, X)

    def remember(self, rows: Rows, features: Tensor) -> None:
        """Spare the first count of errors on these rows another pass through the backbone."""
        self._known = rows.digest(), (features @ self.network.head.to(features)).cpu()

    def evidence(self, certifying: Rows, doubt: float = DOUBT) -> Evidence:
        known, self._known = self._known, None
        is_known = known is not None and known[0] == certifying.digest()
        scores = known[1] if known and is_known else self.scores(certifying.X)
        counts = error_evidence(scores, certifying.y, doubt)
        if self._draw is None:
            return dict(counts)
        return {**counts, "log_ratio": self._draw.replayed[1], "grid_size": self._draw.grid_size}

    def to_state(self) -> State:
        state = {"features": self.network.features.to_state()}
        return state | ({"draw": self._draw.to_state()} if self._draw else {})

    @classmethod
    def from_saved(cls, weights: Weights, state: State, module: Module | None) -> Self:
        features = Features.from_state(value_field(state, "features", dict))
        head = weights.get("head", torch.empty(0))
        if head.dtype != torch.float32 or head.ndim != 2 or head.shape[0] != features.width:
            raise damaged("head", "is missing or has the wrong type or shape")
        if head.shape[1] < 2 or not head.isfinite().all():
            raise damaged("head", "does not give two or more finite scores")
        if "draw" not in state:
            return cls(features, head)
        sizes = {"width": len(head), "n_classes": head.shape[1]}
        draw = Draw.from_state(state["draw"], n_dials=features.menu.dials.shape[1], **sizes)
        if not torch.allclose(draw.head(features.menu), head, 1e-5, 1e-9):
            raise damaged("head", "is not what the saved draw gives")
        return cls(features, head, draw)

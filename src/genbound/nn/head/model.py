"""A fitted head: its scores, its evidence and its saved form."""

from typing import Annotated, Self

import numpy as np
import torch
from msgspec import Meta
from torch import Tensor
from torch.nn import Module

from genbound.certificate.theorems import Evidence
from genbound.core.provenance import MAX_SEED
from genbound.core.saved import State, array_field, damaged, list_field, value_field
from genbound.nn.head.draw import MOST_PARTS, OPTIONS, Draw
from genbound.nn.head.features import Features
from genbound.nn.head.posterior import Shape
from genbound.nn.head.prior import MOST_NOTCHES, price
from genbound.nn.predictor import Predictor, Weights, saved_as
from genbound.nn.rows import Rows
from genbound.nn.running import DOUBT, error_evidence, in_batches

_PICK = Annotated[int, Meta(ge=0, lt=OPTIONS)]
_PICKS = Annotated[list[_PICK], Meta(min_length=1, max_length=MOST_PARTS)]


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

    def __init__(
        self, features: Features, head: Tensor, origin: tuple[Tensor, Draw] | None = None
    ) -> None:
        """`origin` is the prior's notches and the draw. Without it the head needs a hold-out."""
        self.network = HeadNetwork(features, head).eval()
        self._origin = origin
        self._known: tuple[str, Tensor] | None = None

    @classmethod
    def drawn(cls, features: Features, notches: Tensor, draw: Draw) -> Self:
        head = features.menu.scales(notches)[:, None] * draw.replay()[0]
        return cls(features, head.float(), (notches, draw))

    def describe(self) -> str:
        backbone = self.network.features.backbone
        source = "fixed features" + (f" and {backbone.pretrained.name}" if backbone else "")
        drawn = ", drawn once" if self._origin else ""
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
        if self._origin is None:
            return dict(counts)
        notches, draw = self._origin
        grid_size = float(price(notches) * draw.count)
        return {**counts, "log_ratio": draw.replay()[1], "grid_size": grid_size}

    def to_state(self) -> State:
        state = {"features": self.network.features.to_state()}
        if self._origin is not None:
            notches, draw = self._origin
            state["draw"] = {
                "notches": [int(notch) for notch in notches],
                "seed": draw.seed,
                "picks": draw.picks,
                "mean": draw.mean.contiguous().numpy(),
                "axes": draw.shape.axes.contiguous().numpy(),
                "root": draw.shape.root[_lower(len(draw.shape.root))].numpy(),
                "variances": draw.shape.variances.contiguous().numpy(),
            }
        return state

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
        notches = list_field(state["draw"], "notches", int)
        if len(notches) != features.menu.dials.shape[1] or max(map(abs, notches)) > MOST_NOTCHES:
            raise damaged("notches", "is not on the menu")
        origin = torch.tensor(notches), _read_draw(state["draw"], *head.shape)
        if not torch.allclose(cls.drawn(features, *origin).network.head, head, 1e-5, 1e-9):
            raise damaged("head", "is not what the saved draw gives")
        return cls(features, head, origin)


def _read_draw(state: State, width: int, n_classes: int) -> Draw:
    def read(name: str, *shape: int | None) -> Tensor:
        array = torch.tensor(array_field(state, name, np.float32, shape))
        if not array.isfinite().all():
            raise damaged(name, "is not finite")
        return array

    seed = saved_as(Annotated[int, Meta(ge=0, le=MAX_SEED)], state, "seed")
    picks = saved_as(_PICKS, state, "picks")
    axes, variances = read("axes", width, None), read("variances", None, n_classes)
    if not len(variances) < axes.shape[1] <= width:
        raise damaged("axes", "has the wrong number of columns")
    size = (axes.shape[1] - len(variances)) * n_classes
    packed = read("root", size * (size + 1) // 2)
    root = packed.new_zeros(size, size).masked_scatter(_lower(size), packed)
    if (root.diagonal() <= 0).any() or (variances <= 0).any():
        raise damaged("variances", "are not all positive")
    return Draw(read("mean", width, n_classes), Shape(axes, root, variances), seed, picks)


def _lower(size: int) -> Tensor:
    return torch.ones(size, size, dtype=torch.bool).tril()

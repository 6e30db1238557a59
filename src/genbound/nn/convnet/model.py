"""The network's shape, the trained network in standard layers, and its saved form."""

from dataclasses import asdict, dataclass
from typing import Annotated, Literal, Self, cast

import torch
from msgspec import Meta
from torch import Tensor, nn
from torch.nn import functional

from genbound.core.saved import State, damaged
from genbound.nn.predictor import Predictor, Weights, saved_as
from genbound.nn.running import best_device

_Side = Annotated[int, Meta(ge=8, le=64)]
_Count = Annotated[int, Meta(ge=1)]
_HALVED_AFTER = (0, 2)
"""The convolutions after the stem whose maps are pooled to half their size."""

# Few enough for the stem's maps to stay in a CPU's cache.
_ROWS_AT_ONCE = 32


@dataclass(frozen=True)
class Design:
    """A stem that leaves maps of at most 16 × 16, then 3 × 3 convolutions, then a linear layer."""

    channels: Literal[1, 3]
    height: _Side
    width: _Side
    n_classes: _Count
    widths: Annotated[tuple[_Count, ...], Meta(min_length=1, max_length=32)]
    """The channels of the stem and of each convolution."""
    mirror: bool
    """Whether an image and its mirror image are taken to be of one class."""

    @property
    def stride(self) -> int:
        return 2 if max(self.height, self.width) > 32 else 1

    @property
    def patch(self) -> int:
        """The side of the stem's kernel, which overlaps its neighbours by two pixels."""
        return self.stride + 2

    @property
    def pools(self) -> tuple[bool, ...]:
        """For the stem and each convolution, whether 2 × 2 max pooling follows."""
        later = (layer in _HALVED_AFTER for layer in range(len(self.widths) - 1))
        return (max(self.height, self.width) > 16, *later)


class Features(nn.Module):
    """From pixels in 0..255 to each last map's peak, averaged over shifted and mirrored views."""

    def __init__(self, design: Design) -> None:
        super().__init__()
        self.design = design
        layers: list[nn.Module] = []
        for index, (width, pool) in enumerate(zip(design.widths, design.pools, strict=True)):
            layers.append(
                nn.Conv2d(design.widths[index - 1], width, 3, padding=1)
                if index
                else nn.Conv2d(design.channels, width, design.patch, design.stride)
            )
            layers += [nn.MaxPool2d(2, ceil_mode=True)] * pool + [nn.ReLU()]
        self.layers = nn.Sequential(*layers)

    def forward(self, pixels: Tensor) -> Tensor:
        at_once = len(pixels) if pixels.is_cuda else _ROWS_AT_ONCE
        return torch.cat([self._averaged(some) for some in pixels.split(at_once)])

    def _averaged(self, pixels: Tensor) -> Tensor:
        step, (height, width) = self.design.stride, pixels.shape[2:]
        padded = functional.pad(pixels.float(), (step + 1,) * 4, mode="replicate")
        mirrored = padded.flip(3) if self.design.mirror else padded
        corners = [(padded, step, step), (padded, 0, 0), (mirrored, 2 * step, 2 * step)]
        corners += [(mirrored, step, step)] * self.design.mirror
        seen = [whole[:, :, y : y + height + 2, x : x + width + 2] for whole, y, x in corners]
        features = self.layers(torch.cat(seen).to(memory_format=torch.channels_last))
        return features.amax((2, 3)).unflatten(0, (len(seen), -1)).mean(0)


def assembled(design: Design, weights: Weights) -> nn.Sequential:
    """The network with these weights, in evaluation mode."""
    with torch.device("meta"):
        network = nn.Sequential(Features(design), nn.Linear(design.widths[-1], design.n_classes))
    laid_out = {
        name: weight.to(memory_format=torch.channels_last) if weight.ndim == 4 else weight
        for name, weight in weights.items()
    }
    network.load_state_dict(laid_out, assign=True)
    return network.to(best_device()).eval()


@dataclass
class ConvNet(Predictor):
    """What `train_convnet` returns, as a kind of network that is certified on held-out rows."""

    kind = "convnet"

    network: nn.Sequential

    def describe(self) -> str:
        n_weights = sum(weight.numel() for weight in self.network.parameters())
        return f"a convolutional network of {n_weights:,} weights"

    def to_state(self) -> State:
        return asdict(cast(Features, self.network[0]).design)

    @classmethod
    def from_saved(cls, weights: Weights, state: State, module: nn.Module | None) -> Self:
        design = saved_as(Design, state)
        if any(weight.dtype != torch.float32 for weight in weights.values()):
            raise damaged("weights", "is not of 32-bit floats")
        try:
            return cls(assembled(design, weights))
        except (RuntimeError, TypeError) as error:
            raise damaged("widths", "does not fit the weights") from error

"""The trained network, in standard layers, and its saved form."""

from dataclasses import asdict, dataclass
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from genbound.core.state import State, damaged, list_field, value_field
from genbound.nn.convnet.design import SIDES, Design
from genbound.nn.predictor import Predictor, Weights
from genbound.nn.running import best_device

# Few enough for the stem's maps to stay in a CPU's cache.
_ROWS_AT_ONCE = 32
_MOST_LAYERS = 32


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

    @property
    def design(self) -> Design:
        features = self.network[0]
        assert isinstance(features, Features)
        return features.design

    def describe(self) -> str:
        n_weights = sum(weight.numel() for weight in self.network.parameters())
        return f"a convolutional network of {n_weights:,} weights"

    def to_state(self) -> State:
        return {**asdict(self.design), "widths": list(self.design.widths)}

    @classmethod
    def from_saved(cls, weights: Weights, state: State, module: nn.Module | None) -> Self:
        channels, height, width, n_classes = (
            value_field(state, name, int) for name in ("channels", "height", "width", "n_classes")
        )
        if channels not in (1, 3) or height not in SIDES or width not in SIDES:
            raise damaged("channels, height or width", "is not that of a usable image")
        widths = tuple(list_field(state, "widths", int))
        if not 0 < len(widths) <= _MOST_LAYERS or min(*widths, n_classes) < 1:
            raise damaged("widths or n_classes", "is out of range")
        if any(weight.dtype != torch.float32 for weight in weights.values()):
            raise damaged("weights", "is not of 32-bit floats")
        mirror = value_field(state, "mirror", bool)
        try:
            return cls(
                assembled(Design(channels, height, width, n_classes, widths, mirror), weights)
            )
        except (RuntimeError, TypeError) as error:
            raise damaged("widths", "does not fit the weights") from error

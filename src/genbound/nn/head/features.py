"""From pixels to what the head weighs: edges, lines, roughness, tone, colour and a backbone.

Saved heads depend on every number here. A change needs a new `RECIPE`, beside this one.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal, Self

import torch
from msgspec import Meta
from torch import Tensor
from torch.nn import functional

from genbound.core.errors import InputError
from genbound.core.saved import State, value_field
from genbound.nn.head.backbone import Backbone
from genbound.nn.head.prior import Menu, Spectrum, blurred, menu_for, pooled
from genbound.nn.predictor import saved_as
from genbound.nn.running import best_device, in_batches

RECIPE = 1

_Side = Annotated[int, Meta(ge=1)]
# Few enough that a batch's maps stay in the processor's cache.
_ROWS_AT_ONCE = 32
_LONGEST_SIDE = 32
_GRID = (8, 12)
_WINDOW = (0.65, 0.75)
_LUMA = (0.299, 0.587, 0.114)
# The levels of roughness, as logarithms of the local contrast.
_ROUGHNESS = (-5.5, -4.3, -3.1, -1.9)

# Rings, directions, the most spatial frequencies, and the resting log scale.
_GREY = {
    "edges": (1, 16, 64, 0.0),
    "lines": (2, 4, 56, -0.6),
    "long lines": (4, 1, 56, -0.3),
    "roughness": (8, 1, 32, -1.4),
    "tone": (1, 1, 80, -1.0),
}
_COLOUR = {"hues": (6, 1, 24, -0.5), "colour edges": (8, 1, 16, -0.5)}


@dataclass(frozen=True)
class Features:
    """A function of one image at a time, which no row has shaped."""

    shape: tuple[int, ...]
    """Channels, height and width."""
    backbone: Backbone | None = None

    @cached_property
    def families(self) -> list[tuple[Spectrum, float]]:
        """Each with its resting log scale. A backbone's come last."""
        grid = tuple(map(min, _GRID, self.shape[1:]))
        listed = _GREY | (_COLOUR if self.shape[0] == 3 else {})
        fixed = [
            (Spectrum(rings, directions, grid, waves), scale)
            for rings, directions, waves, scale in listed.values()
        ]
        return fixed + (self.backbone.families if self.backbone else [])

    @cached_property
    def menu(self) -> Menu:
        return menu_for(self.families, len(self.backbone.families) if self.backbone else 0)

    @property
    def width(self) -> int:
        return len(self.menu.resting)

    def __call__(self, pixels: Tensor) -> Tensor:
        """`pixels` run from 0 to 255. The result is on the CPU."""
        if pixels.shape[1:] != self.shape:
            raise InputError(
                f"the head takes images of shape {self.shape}, not {tuple(pixels.shape[1:])}"
            )
        if not len(pixels):
            return torch.zeros(0, self.width, dtype=torch.float32)
        return in_batches(self._of_batch, pixels, _ROWS_AT_ONCE)

    def _of_batch(self, pixels: Tensor) -> Tensor:
        light = pixels.to(best_device(), torch.float32) / 255
        maps = _fixed_maps(light, self.families[0][0].grid)
        maps += self.backbone.maps(light) if self.backbone else []
        pairs = zip(self.families, maps, strict=True)
        return torch.cat([spectrum(some) for (spectrum, _), some in pairs], 1)

    def to_state(self) -> State:
        state: State = {"recipe": RECIPE, "shape": list(self.shape)}
        return state | ({"backbone": self.backbone.to_state()} if self.backbone else {})

    @classmethod
    def from_state(cls, state: State) -> Self:
        if value_field(state, "recipe", int) != RECIPE:
            raise InputError("this version of genbound has other image features; upgrade genbound")
        shape = saved_as(tuple[Literal[1, 3], _Side, _Side], state, "shape")
        backbone = Backbone.from_state(state["backbone"]) if "backbone" in state else None
        return cls(shape, backbone)


def _fixed_maps(light: Tensor, grid: tuple[int, ...]) -> list[Tensor]:
    """One pooled map for each family, from pixels between 0 and 1."""
    size = [min(side, _LONGEST_SIDE) for side in light.shape[2:]]
    if size != list(light.shape[2:]):
        light = functional.interpolate(light, size, mode="bilinear", antialias=True)
    is_grey = light.shape[1] == 1
    tone = (light if is_grey else _mixed(light.new_tensor([_LUMA]), light)).sqrt()
    framed = functional.pad(tone, (1, 1, 1, 1))

    def powered(maps: Tensor, power: float = 0.5) -> Tensor:
        # The floor keeps the power from magnifying rounding errors near 0.
        return (pooled(maps, grid, _WINDOW) + 1e-4) ** power

    return [
        powered(_edges(framed), 0.75),
        *map(powered, (*_lines(framed), _roughness(tone))),
        pooled(tone, grid, (0.35, 0.35)),
        *map(powered, () if is_grey else _colours(light.sqrt())),
    ]


def _edges(tone: Tensor) -> Tensor:
    """The slope's size in each of sixteen directions, relative to the contrast around it."""
    slopes = _filtered(tone, [_SOBEL_DOWN, _SOBEL_DOWN.T])
    # Directions change within a pixel, so they are read on a grid twice as fine.
    slopes = functional.interpolate(slopes, scale_factor=2, mode="bilinear")
    energy = slopes.square().sum(1, keepdim=True) + 1e-10
    slopes = torch.cat([slopes, energy.sqrt()], 1) * (blurred(energy, 4, 4) + 1e-4) ** -0.375
    return _mixed(10 * functional.pad(_compass(16), (0, 1), value=-0.9), slopes).relu_()


def _lines(tone: Tensor) -> tuple[Tensor, Tensor]:
    """Valleys and ridges in four directions, however faint; and long upright or level ones."""
    parts = _filtered(tone, [_SLOPE, _SLOPE.T, _BEND, _BEND.T, _TWIST])
    energy = _mixed(torch.tensor([[1, 1, 0.25, 0.25, 0.5]]), parts.square())
    down, across, twist = (parts[:, 2:] * (blurred(energy, 0.7, 0.7) + 5e-5).rsqrt()).split(1, 1)
    mean = (down + across) / 2
    bends = torch.cat(
        [blurred(down, 0.1, 0.75), mean + twist, blurred(across, 0.75, 0.1), mean - twist], 1
    )
    # A line bends the tone across itself and not along itself.
    along = bends.roll(2, 1).abs_().add_(0.1)
    long = torch.cat([blurred(across, 2, 0.1), blurred(down, 0.1, 2)], 1)
    return (
        torch.cat([bends - along, -bends - along], 1).relu_(),
        torch.cat([long - 0.1, -long - 0.1], 1).relu_(),
    )


def _roughness(tone: Tensor) -> Tensor:
    """Soft histograms of the contrast down and across."""
    parts = _filtered(tone, [_SLOPE, _SLOPE.T, _BEND / 2, _BEND.T / 2]).square_()
    level = (parts[:, :2] + parts[:, 2:] + 1e-6).log_()[:, :, None] / 2
    apart = (level - tone.new_tensor(_ROUGHNESS)[:, None, None]).abs_()
    return apart.div_(_ROUGHNESS[0] - _ROUGHNESS[1]).add_(1).relu_().flatten(1, 2)


def _colours(tones: Tensor) -> tuple[Tensor, Tensor]:
    """The strength of six hues, and the rises and falls of the two opponent colours."""
    opponents = _mixed(_compass(3).T, tones)
    slopes = [_filtered(one, [_SOBEL_DOWN, _SOBEL_DOWN.T]) for one in opponents.split(1, 1)]
    rises = torch.cat(slopes, 1)
    return _mixed(_compass(6), opponents).relu_(), torch.cat([rises, -rises], 1).relu_() * 8


_SOBEL_DOWN = torch.tensor([[-1.0, -2, -1], [0, 0, 0], [1, 2, 1]]) / 8
_SLOPE = torch.tensor([[0.0, -1, 0], [0, 0, 0], [0, 1, 0]]) / 2
_BEND = torch.tensor([[0.0, 1, 0], [0, -2, 0], [0, 1, 0]])
_TWIST = torch.tensor([[1.0, 0, -1], [0, 0, 0], [-1, 0, 1]]) / 4


def _filtered(tone: Tensor, kernels: list[Tensor]) -> Tensor:
    padded = functional.pad(tone, (1, 1, 1, 1), mode="replicate")
    return functional.conv2d(padded, torch.stack(kernels)[:, None].to(tone)).contiguous()


def _compass(count: int) -> Tensor:
    angles = 2 * math.pi * torch.arange(count, dtype=torch.float64) / count
    return torch.stack([angles.cos(), angles.sin()], 1)


def _mixed(matrix: Tensor, maps: Tensor) -> Tensor:
    return (matrix.to(maps) @ maps.flatten(2)).unflatten(2, maps.shape[2:])

"""Features from the blocks of a pretrained network, convolutional or transformer."""

import inspect
import math
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import torch
from msgspec import to_builtins
from torch import Tensor
from torch.nn import ModuleList, functional
from torch.utils.flop_counter import FlopCounterMode

from genbound.core.errors import InputError, refusing
from genbound.core.saved import State, damaged, value_field
from genbound.nn.head import hub
from genbound.nn.head.prior import Spectrum, pooled
from genbound.nn.predictor import saved_as
from genbound.nn.running import best_device, seeded

# The side of the input and the share of the blocks that run, from the dearest to the cheapest.
_VIEWS = (
    *((side, 1.0) for side in (224, 160, 128, 96, 80, 64)),
    (64, 0.75),
    (48, 0.75),
    (48, 0.5),
    (48, 0.25),
)
# With this many operations for an image, any network sees it whole. ResNet-18 needs a bit less.
_AMPLE = 3.75e9
_MOST_ENLARGEMENT = 8
_FEWEST_PATCHES = 4
_GRID = 4
_FEATURES_PER_BLOCK = 1536
_ROUNDING = 1e-3
_SOURCE = "name", "revision", "sha256"
_RESTING_LOG_SCALE = -0.2
# Pretraining made the pooled output fit for a linear head, so it outweighs the other families.
_POOLED_LOG_SCALE = 2.0


class _DeepEnough(Exception):
    """Ends the forward pass after the last block that is read."""


@dataclass(frozen=True)
class Backbone:
    pretrained: hub.Pretrained
    side: int
    depth: int
    """How many blocks run."""
    mirrored: bool
    """The mirror image runs too, which lowers the noise of a small input to convolutions."""

    @classmethod
    def affordable(cls, name: str, source_side: int, operations: float) -> Self:
        """The fullest view that this many operations allow, counted on a blank image.

        A network that needs more than `_AMPLE` for its fullest view gets more in proportion, since
        a large one on a small input does worse than a small one on a large input.
        """
        pretrained = hub.load(name)
        n_blocks = len(_blocks(pretrained))
        patch = getattr(pretrained.model.config, "patch_size", 1)
        patch = patch if isinstance(patch, int) else 1
        # A network of patches gains far more from more of them than from the mirror image.
        mirrored = patch == 1 and operations < _AMPLE
        views = []
        for side, share in _VIEWS:
            patches = round(min(side, _MOST_ENLARGEMENT * max(source_side, 8)) / patch)
            side = patch * max(patches, _FEWEST_PATCHES)
            views.append(cls(pretrained, side, math.ceil(share * n_blocks), mirrored))
        fullest = replace(views[0], mirrored=False)._operations()
        for view in views:
            if view._operations() / max(fullest, _AMPLE) <= operations / _AMPLE:
                break
        view._check_image_by_image()
        return view

    def _operations(self) -> int:
        with FlopCounterMode(display=False) as counter:
            self.maps(self._blank())
        return counter.get_total_flops()

    @property
    def _reads_pooled_output(self) -> bool:
        return not self.mirrored and self.depth == len(_blocks(self.pretrained))

    def _check_image_by_image(self) -> None:
        """Some networks, such as masked autoencoders, stay random in evaluation mode."""
        with seeded(0):
            light = torch.rand(2, 1, self.side, self.side).to(self._blank())
            pairs = zip(self.maps(light), self.maps(light[1:]), strict=True)
        for together, alone in pairs:
            if not together[1:].allclose(alone, 0, _ROUNDING * float(alone.abs().max())):
                raise InputError(
                    f"the backbone {self.pretrained.name} gives an image other features each "
                    "time, or in each batch, so no certificate would hold; name another"
                )

    @cached_property
    def families(self) -> list[tuple[Spectrum, float]]:
        spectra = [
            Spectrum(channels, 1, tuple(grid), max(1, _FEATURES_PER_BLOCK // channels))
            for _, channels, *grid in (some.shape for some in self.maps(self._blank()))
        ]
        last = _POOLED_LOG_SCALE if self._reads_pooled_output else _RESTING_LOG_SCALE
        return [*((some, _RESTING_LOG_SCALE) for some in spectra[:-1]), (spectra[-1], last)]

    def maps(self, light: Tensor) -> list[Tensor]:
        """Grids from the last block and one two thirds as deep, then any pooled output."""
        outputs = self._outputs(torch.cat([light, light.flip(3)]) if self.mirrored else light)
        final = []
        if self._reads_pooled_output:
            # What a linear probe reads: the class token after the final norm, or else the mean.
            final.append(_as_maps(outputs.pop())[0].mean((2, 3), keepdim=True))
        maps = []
        for *class_token, whole in map(_as_maps, outputs):
            grid = tuple(min(_GRID, size) for size in whole.shape[2:])
            maps += [*class_token, pooled(whole, grid, (0.5, 0.5))]
        if self.mirrored:
            maps = [(some[: len(light)] + some[len(light) :].flip(3)) / 2 for some in maps]
        # A square root, rounded off near 0, tames the few channels that dwarf the rest.
        return [
            some * (some.abs() + 0.1 * some.abs().mean((1, 2, 3), keepdim=True) + 1e-20).rsqrt()
            for some in maps
        ] + final

    def _outputs(self, light: Tensor) -> list[Tensor]:
        """Those of the blocks that are read, and the network's own if it runs to its end."""
        model, outputs = self.pretrained.model, []
        read = sorted({math.ceil(2 * self.depth / 3), self.depth})
        to_the_end = self._reads_pooled_output

        def keep(_block: Any, _inputs: Any, output: Any) -> None:
            outputs.append((output if isinstance(output, Tensor) else output[0]).clone())
            if len(outputs) == len(read) and not to_the_end:
                raise _DeepEnough

        mode = "bilinear" if self.mirrored else "bicubic"
        light = functional.interpolate(light, self.side, mode=mode, antialias=True)
        # Cubic weights overshoot at sharp edges.
        light = light if self.mirrored else light.clamp(0, 1)
        values = self.pretrained.normalisation.applied(light)
        if getattr(model.config, "num_channels", 3) == 1:
            values = values.mean(1, keepdim=True)
        else:
            values = values.expand(-1, 3, -1, -1).contiguous(memory_format=torch.channels_last)
        options = {"interpolate_pos_encoding"} & set(inspect.signature(model.forward).parameters)
        blocks = _blocks(self.pretrained)
        problem = f"the backbone {self.pretrained.name} fails on images of {self.side} pixels"
        remedy = f"name another, {hub.EXAMPLE}"
        with ExitStack() as hooks, suppress(_DeepEnough):
            for depth in read:
                hooks.enter_context(blocks[depth - 1].register_forward_hook(keep))
            with refusing(problem, remedy, RuntimeError, TypeError, ValueError):
                outputs.append(model(pixel_values=values, **dict.fromkeys(options, True))[0])
        if len(outputs) != len(read) + to_the_end or not {some.ndim for some in outputs} <= {3, 4}:
            raise _unsuitable(self.pretrained)
        return outputs

    def _blank(self) -> Tensor:
        return torch.zeros(1, 1, self.side, self.side, dtype=torch.float32, device=best_device())

    def to_state(self) -> State:
        source = {key: getattr(self.pretrained, key) for key in _SOURCE}
        source["normalisation"] = to_builtins(self.pretrained.normalisation)
        return {**source, "side": self.side, "depth": self.depth, "mirrored": self.mirrored}

    @classmethod
    def from_state(cls, state: State) -> Self:
        name, revision, sha256 = (value_field(state, key, str) for key in _SOURCE)
        side, depth = value_field(state, "side", int), value_field(state, "depth", int)
        # Format 1 has neither of these.
        state = {"normalisation": None, "mirrored": True, **state}
        scaling = saved_as(hub.Normalisation | None, state, "normalisation")
        pretrained = hub.load(name, revision, sha256, scaling)
        if not (1 <= side <= 512 and 1 <= depth <= len(_blocks(pretrained))):
            raise damaged("backbone", "has a side or a depth that is out of range")
        return cls(pretrained, side, depth, value_field(state, "mirrored", bool))


def _as_maps(output: Tensor) -> list[Tensor]:
    """Images × channels × rows × columns: the class token, if there is one, and the rest."""
    if output.ndim == 4:
        return [output]
    side = math.isqrt(output.shape[1])
    patches = output[:, -(side**2) :].mT.unflatten(2, (side, side))
    return [output[:, 0, :, None, None], patches] if output.shape[1] > side**2 else [patches]


def _blocks(pretrained: hub.Pretrained) -> ModuleList:
    """The network's stages or layers: the list of modules that holds the most weights."""
    lists = [part for part in pretrained.model.modules() if isinstance(part, ModuleList) and part]
    if not lists or getattr(pretrained.model, "main_input_name", None) != "pixel_values":
        raise _unsuitable(pretrained)
    return max(lists, key=lambda blocks: sum(p.numel() for p in blocks.parameters()))


def _unsuitable(pretrained: hub.Pretrained) -> InputError:
    return InputError(
        f"the backbone {pretrained.name} is no stack of blocks over an image; "
        f"name a convolutional network or a vision transformer, {hub.EXAMPLE}"
    )

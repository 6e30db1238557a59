"""Images that are no exact copies, and yet no draws of their own."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional

from genbound.nn.rows import Rows
from genbound.nn.running import in_batches
from genbound.sampling.designs import DependentRows

_PROBES, _SIDE, _NEIGHBOURS = 400, 12, 20
_NEAR, _MOST_NEAR = 0.3, 0.2
_FEWEST_FOLDERS, _MOST_BEYOND_CHANCE = 10, 0.3


def refuse_related(rows: Rows, names: Sequence[str] | None) -> None:
    """Looks at the nearest images of each one's own class, turned or mirrored in any way."""
    sizes = torch.bincount(rows.y + 1)[rows.y + 1]
    probes = torch.randperm(len(rows), generator=torch.Generator().manual_seed(0))
    if len(probes := probes[sizes[probes] >= _NEIGHBOURS][:_PROBES]) < _NEIGHBOURS:
        return
    distances, nearest = _neighbours(rows, probes)
    # A gap follows an image's copies. In a class that varies little, distances grow smoothly.
    gaps = (distances[:, :-1] < _NEAR * distances[:, 1:]) & (
        2 * torch.arange(1, _NEIGHBOURS) < sizes[probes, None]
    )
    if (share := float(gaps.any(1).double().mean())) > _MOST_NEAR:
        raise _refusal(
            f"{share:.0%} of the images have a near copy, as augmentation gives",
            "give one image of each, without augmentation",
        )
    folders, distinct = pd.factorize(np.array([name.rpartition("/")[0] for name in names or ()]))
    if len(distinct) >= _FEWEST_FOLDERS:
        own = folders[probes.numpy()]
        by_chance = np.mean((np.bincount(folders)[own] - 1) / (sizes[probes].numpy() - 1))
        share = float(np.mean(folders[nearest[:, 0].numpy()] == own))
        if share > by_chance + _MOST_BEYOND_CHANCE:
            raise _refusal(
                f"{share:.0%} of the images look most like one in their own subfolder, as those "
                "of one person or session do",
                "give one image of each subfolder",
            )


def _refusal(cause: str, remedy: str) -> DependentRows:
    return DependentRows(
        f"{cause}, so the bound would not hold for new ones; {remedy} or, if new images come "
        "from the same sources as these, declare them --independent"
    )


def _neighbours(rows: Rows, probes: Tensor) -> tuple[Tensor, Tensor]:
    def thumbnails(pixels: Tensor) -> Tensor:
        small = functional.adaptive_avg_pool2d(pixels.float(), _SIDE)
        centred = small - small.mean((1, 2, 3), keepdim=True)
        return functional.normalize(centred.flatten(1)).view_as(small)

    small = in_batches(thumbnails, rows.X)
    likeness = torch.full((len(probes), len(rows)), -1.0)
    for seen in (small[probes], small[probes].flip(3)):
        for turns in range(4):
            found = seen.rot90(turns, (2, 3)).flatten(1) @ small.flatten(1).T
            torch.maximum(likeness, found, out=likeness)
    likeness.masked_fill_(rows.y[probes, None] != rows.y, -1)[range(len(probes)), probes] = -1
    likeness, nearest = likeness.topk(_NEIGHBOURS)
    # The floor keeps rounding from telling apart images that are all alike.
    return (1 - likeness).clamp(min=1e-5).sqrt(), nearest

"""The training run. Its work depends on the data's shape and never on the clock."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from genbound.core.progress import report_progress
from genbound.nn.checkpoints import Checkpoints
from genbound.nn.convnet.model import Design
from genbound.nn.convnet.trainee import Optimiser, Trainee
from genbound.nn.running import best_device

_WORK = {"low": 0.2, "normal": 1.0, "high": 4.0}
_USUAL_ROWS, _USUAL_VISITS = 54_000, 860_000
_USUAL_WIDTHS = (32, 96, 128, 160, 160)
_MOST_EPOCHS, _FEWEST_STEPS = 40, 120
_CHECKPOINT = "convnet"
_STEPS_BETWEEN_CHECKPOINTS = 200
_WHITENING_ROWS = 500
_SMOOTHING = 0.1
_FULL_PASSES = 2
_SHARE_OF_LATER_PASSES = 0.5
_LEAST_PRIORITY = 0.15

_COMPARED_ROWS = 5000
_COMPARED_SIDE = 14
_POOLED_AT_ONCE = 500


def train_convnet(
    pixels: Tensor,
    codes: Tensor,
    n_classes: int,
    *,
    seed: int,
    effort: str,
    checkpoints: Checkpoints | None = None,
) -> nn.Sequential:
    """A network from N × C × H × W pixels in 0..255 to class scores, in evaluation mode.

    Its last layer is a plain `Linear`. `checkpoints` must belong to these rows and settings.
    """
    checkpoints = checkpoints or Checkpoints()
    run = _Run(pixels.cpu(), codes.cpu().long(), n_classes, seed, _WORK[effort])
    if (saved := checkpoints.load(_CHECKPOINT)) is not None:
        run.resume(saved)
    while run.done < run.steps:
        run.step()
        if run.done % _STEPS_BETWEEN_CHECKPOINTS == 0 or run.done == run.steps:
            checkpoints.save(_CHECKPOINT, run.state())
        report_progress("Training the network", run.done, run.steps)
    return run.trainee.finished()


class _Run:
    """Passes over the rows. After the first few, each takes half of them, mostly the hard ones."""

    def __init__(self, pixels: Any, codes: Tensor, n_classes: int, seed: int, work: float) -> None:
        n_rows, channels, height, width = pixels.shape
        self.pixels, self.codes, self.device = pixels, codes, best_device()
        visits = min(_MOST_EPOCHS * n_rows, _USUAL_VISITS * math.sqrt(n_rows / _USUAL_ROWS))
        self.batch = min(n_rows, 32 if n_rows < 1000 else 64 if n_rows < 4000 else 128)
        self.steps = round(work * max(visits / self.batch, _FEWEST_STEPS))
        scale = min(max((work * n_rows / _USUAL_ROWS) ** 0.2, 0.4), 1.5)
        # Multiples of 16 fill a CPU's vector registers.
        widths = tuple(16 * max(2, round(scale * usual / 16)) for usual in _USUAL_WIDTHS)
        self.generator = generator = torch.Generator().manual_seed(seed)
        mirror = mirroring_suits(pixels, codes, generator)
        design = Design(channels, height, width, n_classes, widths, mirror)
        self.mirrored = torch.zeros(n_rows).bool().bernoulli_(mirror / 2, generator=generator)
        sample = self.pixels[torch.randperm(n_rows, generator=generator)[:_WHITENING_ROWS]]
        self.trainee = Trainee(design, sample, self.steps, generator).to(self.device)
        self.optimiser = Optimiser(self.trainee, self.steps)
        self.hardness = torch.ones(n_rows)
        self.waiting = torch.zeros(0, dtype=torch.int64)
        self.done = 0

    def state(self) -> dict[str, Tensor]:
        """The live tensors, to be saved or copied into."""
        kept = {f"optimiser.{i}": x for i, x in enumerate(self.optimiser.kept.values())}
        of_rows = {"mirrored": self.mirrored, "hardness": self.hardness, "waiting": self.waiting}
        position = {"done": torch.tensor(self.done), "generator": self.generator.get_state()}
        return self.trainee.state_dict() | kept | of_rows | position

    def resume(self, saved: dict[str, Tensor]) -> None:
        self.generator.set_state(saved["generator"])
        self.waiting, self.done = saved["waiting"], int(saved["done"])
        for name, tensor in self.state().items():
            tensor.copy_(saved[name])

    @torch.enable_grad()
    def step(self) -> None:
        rows = self._next_rows()
        scores = self.trainee(self._augmented(rows).to(self.device))
        codes = self.codes[rows].to(self.device)
        loss = functional.cross_entropy(scores, codes, label_smoothing=_SMOOTHING)
        self.optimiser.step(loss, self.done)
        chance = scores.detach().softmax(1).gather(1, codes[:, None])[:, 0].cpu()
        aim = 1 - _SMOOTHING + _SMOOTHING / scores.shape[1]
        self.hardness[rows] = (1 - chance / aim).clamp(min=0)
        self.done += 1

    def _next_rows(self) -> Tensor:
        batch, n_rows = self.batch, len(self.codes)
        if len(self.waiting) < batch:
            luck = torch.rand(n_rows, generator=self.generator)
            chosen = (luck / (self.hardness + _LEAST_PRIORITY)).argsort(stable=True)
            if self.done >= _FULL_PASSES * (n_rows // batch):
                chosen = chosen[: max(batch, int(_SHARE_OF_LATER_PASSES * n_rows))]
            self.waiting = chosen[torch.randperm(len(chosen), generator=self.generator)]
        rows, self.waiting = self.waiting[:batch], self.waiting[batch:]
        return rows

    def _augmented(self, rows: Tensor) -> Tensor:
        if self.trainee.design.mirror:
            # Taking turns shows both sides of a row sooner than tossing a coin would.
            self.mirrored[rows] ^= True
        shift = self.trainee.design.stride
        down, across = torch.randint(-shift, shift + 1, (2, len(rows)), generator=self.generator)
        return views(self.pixels[rows], down, across, self.mirrored[rows])


def views(images: Tensor, down: Tensor, across: Tensor, mirrored: Tensor) -> Tensor:
    """Each image moved and mirrored in its own way, with a rim of one pixel. Edges are repeated."""
    _, channels, height, width = images.shape
    lines = torch.arange(-1, height + 1, device=images.device) + down[:, None]
    columns = torch.arange(-1, width + 1, device=images.device) + across[:, None]
    columns = torch.where(mirrored[:, None], width - 1 - columns, columns)
    sources = lines.clamp(0, height - 1)[:, :, None] * width + columns.clamp(0, width - 1)[:, None]
    picked = images.flatten(2).gather(2, sources.flatten(1)[:, None].expand(-1, channels, -1))
    return picked.unflatten(2, (height + 2, width + 2))


def mirroring_suits(pixels: Tensor, codes: Tensor, generator: torch.Generator) -> bool:
    """Whether mirror images do no harm as further neighbours in a nearest-neighbour rule.

    They mislead it where the direction tells classes apart, as with digits and arrows.
    """
    chosen = torch.randperm(len(codes), generator=generator)[:_COMPARED_ROWS]
    pool = nn.AdaptiveAvgPool2d(tuple(min(side, _COMPARED_SIDE) for side in pixels.shape[2:]))
    small = torch.cat([pool(pixels[some].float()) for some in chosen.split(_POOLED_AT_ONCE)])
    small = functional.normalize((small - small.mean((1, 2, 3), True)).flatten(1)).view_as(small)
    codes = codes[chosen]
    (likeness, neighbour), (mirror_likeness, mirror_neighbour) = (
        (small.flatten(1) @ others.flatten(1).T).fill_diagonal_(-math.inf).max(1)
        for others in (small, small.flip(3))
    )
    was_right = codes[neighbour] == codes
    is_right = codes[neighbour.where(likeness >= mirror_likeness, mirror_neighbour)] == codes
    mended, broken = int((is_right & ~was_right).sum()), int((was_right & ~is_right).sum())
    return broken - mended < math.sqrt(broken + mended)

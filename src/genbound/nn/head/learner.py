"""Fitting a head: features, rounds of training, and the draw."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from genbound.core.progress import report_progress
from genbound.nn.checkpoints import Checkpoints
from genbound.nn.head.backbone import Backbone
from genbound.nn.head.features import Features
from genbound.nn.head.model import MOST_PARTS, OPTIONS, Draw, HeadModel, option
from genbound.nn.head.posterior import Shape
from genbound.nn.head.prior import Menu
from genbound.nn.head.training import Progress, Schedule, Training
from genbound.nn.rows import Rows
from genbound.nn.running import best_device, margins
from genbound.store.archive import digest

PLANS = {
    "low": Schedule(rounds=8, steps=3, axes=192, full_size=640, backbone_operations=5e12),
    "normal": Schedule(rounds=16, steps=6, axes=1000, full_size=4000, backbone_operations=3e13),
    "high": Schedule(rounds=28, steps=8, axes=1600, full_size=6000, backbone_operations=1.2e14),
}

_MOST_FEATURE_CELLS = 450_000_000
_MOST_DRAW_CELLS = 200_000_000
_ROWS_PER_CHECKPOINT = 2048
_ROWS_RECOMPUTED = 8
_ROUNDING = 1e-5
# Noise does not overturn a margin of this many standard deviations often enough to search on.
_DECIDED = 3.5
# The search gains more where the rows have narrowed the posterior more.
_NATS_PER_PART = 60
_SWEEPS = 3


def fit_head(
    pixels: Tensor,
    codes: Tensor,
    n_classes: int,
    *,
    backbone: str | None,
    delta: float,
    seed: int,
    effort: str,
    checkpoints: Checkpoints,
    draw: bool = True,
) -> HeadModel:
    """A head whose `evidence` on these same rows fits the theorem "gaussian-draw".

    `pixels` is uint8, rows × channels × height × width. A code of −1 is always an error. With
    `draw=False` the head is the mean of a posterior trained for accuracy, and needs a hold-out.
    """
    plan, n = PLANS[effort], len(codes)
    # The features depend on the number and the size of the images, but on no image.
    features = Features(tuple(pixels.shape[1:]))
    if backbone is not None:
        view = Backbone.affordable(backbone, max(pixels.shape[2:]), plan.backbone_operations / n)
        features = replace(features, backbone=view)
        # Work that other weights or another scaling left behind must not be resumed.
        source = digest(repr(view.to_state()).encode())
        checkpoints = Checkpoints(checkpoints.folder and checkpoints.folder / source[:16])
    stride = math.ceil(n * max(features.width, 16 * n_classes) / _MOST_FEATURE_CELLS)
    values = _feature_matrix(features, pixels[::stride], checkpoints)
    codes, device = codes.to(values.device), values.device
    menu = Menu(features.menu.resting.to(device), features.menu.dials.to(device))
    training = Training(values, codes[::stride], n_classes, menu, plan, n, delta, not draw)
    found = _train(training, checkpoints)
    notches, mean = found["notches"], found["mean"]
    if not draw:
        return HeadModel(features, features.menu.scales(notches)[:, None] * mean.cpu())

    report_progress("Drawing the head", 0, 1)
    shape = Shape(found["axes"], found["root"], found["variances"])
    undecided = found["clearance"].abs() < _DECIDED
    nats_per_error = float(found["nats_per_error"]) * n / len(values)
    scaled = values[undecided].mul_(menu.scales(notches))
    contest = Contest(scaled, training.codes[undecided], mean, shape, nats_per_error)
    cells = OPTIONS * n_classes * (len(scaled) + 2 * features.width)
    # Errors on rows that the search does not see would not fall, so it would only pay for them.
    most_parts = min(_MOST_DRAW_CELLS // cells, MOST_PARTS) if stride == 1 else 1
    # The posterior alone settles the number of parts, before any noise is seen.
    parts = max(1, min(round(shape.divergence() / _NATS_PER_PART), most_parts))
    best = Draw.of(notches, seed, contest.search(seed, parts), mean, shape)
    model = HeadModel(features, best.head(features.menu), best)
    if stride == 1:
        model.remember(Rows(pixels, codes.cpu()), values)
    report_progress("Drawing the head", 1, 1)
    return model


def _feature_matrix(features: Features, pixels: Tensor, checkpoints: Checkpoints) -> Tensor:
    values = torch.empty(len(pixels), features.width, dtype=torch.float32, device=best_device())
    for start in range(0, len(pixels), _ROWS_PER_CHECKPOINT):
        report_progress("Computing features", start, len(pixels))
        rows, name = slice(start, start + _ROWS_PER_CHECKPOINT), f"head-features-{start}"
        saved = checkpoints.load(name)
        if saved is None or not _still_true(saved["values"], features, pixels[rows]):
            saved = {"values": features(pixels[rows])}
            checkpoints.save(name, saved)
        values[rows] = saved["values"]
    report_progress("Computing features", len(pixels), len(pixels))
    return values


def _still_true(kept: Tensor, features: Features, pixels: Tensor) -> bool:
    """Errors are counted from these values, and a library may have changed since they were kept."""
    if kept.shape != (len(pixels), features.width):
        return False
    tried = torch.linspace(0, len(pixels) - 1, _ROWS_RECOMPUTED).long()
    return kept[tried].allclose(features(pixels[tried]), 0, _ROUNDING)


def _train(training: Training, checkpoints: Checkpoints) -> Progress:
    rounds = training.schedule.rounds
    progress = checkpoints.load("head-training") or training.start()
    while True:
        # A resumed run must see the same memory layout, or its sums would round differently.
        device = training.features.device
        progress = {name: value.to(device).contiguous().clone() for name, value in progress.items()}
        report_progress("Training the head", int(progress["round"]), rounds)
        if progress["round"] == rounds:
            return progress
        progress = training.improve(progress)
        checkpoints.save("head-training", progress)


@dataclass(frozen=True)
class Contest:
    """The rows that noise may make right or wrong, and the posterior."""

    features: Tensor
    """Scaled as the prior says."""
    codes: Tensor
    mean: Tensor
    shape: Shape
    nats_per_error: float

    def search(self, seed: int, parts: int) -> list[int]:
        """Picks that lower the bound, found one part at a time."""
        tables = [self._table(seed, part, parts) for part in range(parts)]
        picks = [0] * parts
        totals = [sum(table[i][0] for table in tables) for i in range(3)]
        totals[1], totals[2] = totals[1] + self.mean, totals[2] + self.features @ self.mean
        for part in [*range(parts)] * (_SWEEPS if parts > 1 else 1):
            noises, points, scores = (
                total - options[picks[part]] + options
                for total, options in zip(totals, tables[part], strict=True)
            )
            gaps = margins(scores.flatten(0, 1), self.codes.repeat(OPTIONS)).view(OPTIONS, -1)
            ratios = (points.square() - noises.square()).sum((1, 2)) / 2
            costs = ratios + self.nats_per_error * (gaps <= 0).sum(1)
            picks[part] = best = int(costs.argmin())
            totals = [noises[best], points[best], scores[best]]
        return picks

    def _table(self, seed: int, part: int, parts: int) -> list[Tensor]:
        """For each option of a part: its noise, and what it adds to the weights and the scores."""
        options = [option(seed, part, pick, self.mean.shape) for pick in range(OPTIONS)]
        noises = torch.stack(options).to(self.mean) / math.sqrt(parts)
        points = self.shape.stretch(noises)
        scores = self.features @ points.transpose(0, 1).flatten(1)
        return [noises, points, scores.unflatten(1, (OPTIONS, -1)).transpose(0, 1).contiguous()]

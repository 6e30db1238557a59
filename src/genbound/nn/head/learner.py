"""Fitting a head: features, rounds of training, and the draw."""

import math
from dataclasses import replace

import torch
from torch import Tensor

from genbound.core.progress import report_progress
from genbound.nn.checkpoints import Checkpoints
from genbound.nn.head.backbone import Backbone
from genbound.nn.head.draw import OPTIONS, Contest, Draw
from genbound.nn.head.features import Features
from genbound.nn.head.model import HeadModel
from genbound.nn.head.posterior import Shape
from genbound.nn.head.training import Progress, Schedule, Training
from genbound.nn.rows import Rows
from genbound.nn.running import best_device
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
        folder = checkpoints.folder and checkpoints.folder / source[:16]
        checkpoints = Checkpoints(folder)
    stride = math.ceil(n * max(features.width, 16 * n_classes) / _MOST_FEATURE_CELLS)
    values = _feature_matrix(features, pixels[::stride], checkpoints)
    trained_codes, menu = codes[::stride].to(values.device), features.menu.to(values.device)
    training = Training(values, trained_codes, n_classes, menu, plan, n, delta, not draw)
    progress = _train(training, checkpoints)
    notches = progress["notches"].cpu()
    if not draw:
        return HeadModel(features, features.menu.scales(notches)[:, None] * progress["mean"].cpu())
    report_progress("Drawing the head", 0, 1)
    contest = _contest(training, progress)
    cells = OPTIONS * n_classes * (len(contest.codes) + 2 * features.width)
    # Errors on rows that the search does not see would not fall, so it would only pay for them.
    most_parts = _MOST_DRAW_CELLS // cells if stride == 1 else 1
    model = HeadModel.drawn(features, notches, Draw.best(contest, seed, most_parts))
    if stride == 1:
        model.remember(Rows(pixels, codes), values)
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


def _contest(training: Training, progress: Progress) -> Contest:
    undecided = progress["clearance"].abs() < _DECIDED
    return Contest(
        training.features[undecided].mul_(training.menu.scales(progress["notches"])),
        training.codes[undecided],
        progress["mean"],
        Shape(progress["axes"], progress["root"], progress["variances"]),
        float(progress["nats_per_error"]) * training.n / len(training.codes),
    )

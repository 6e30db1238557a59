"""The Gaussian head on fixed image features, by its best draw."""

from functools import partial
from unittest.mock import patch

import numpy as np
import torch

from benchmarks.coverage.simulation import Case
from benchmarks.coverage.worlds import World
from genbound import bounds
from genbound.nn.checkpoints import Checkpoints
from genbound.nn.head import learner
from genbound.nn.head.training import Schedule
from genbound.nn.rows import Rows

# Every step of a real fit, with few enough iterations to run thousands of times.
_BRIEF = {"low": learner.Effort(Schedule(rounds=3, steps=2, axes=16, full_size=24), 0)}


def _world(n_classes, noise):
    """Speckled images in which each class has a brighter line of its own."""
    pictures = np.random.default_rng(0).integers(0, 128, (120, 1, 8, 8), dtype=np.uint8)
    classes = np.arange(len(pictures)) % n_classes
    pictures[np.arange(len(pictures)), 0, 3 * classes] += 127
    return World(pictures, (1 - noise) * np.eye(n_classes)[classes] + noise / n_classes)


def _certified(world, n_rows, pays, rng, delta):
    rows = Rows(*map(torch.tensor, world.draw(n_rows, rng)))
    # The twin trains as if it had each row many times, and then ignores what that costs.
    copies = 1 if pays else 10
    with patch.dict(learner.PLANS, _BRIEF):
        model = learner.fit_head(
            rows.X.repeat(copies, 1, 1, 1),
            rows.y.repeat(copies),
            world.label_chances.shape[1],
            backbone=None,
            delta=delta,
            seed=int(rng.integers(2**32)),
            effort="low",
            checkpoints=Checkpoints(),
        )
    evidence = model.evidence(rows) | ({} if pays else {"log_ratio": 0, "grid_size": 1})
    risk = world.risk(model.labels(world.points))
    return bounds.occam_hammer(**evidence, delta=delta), risk


def _case(situation, world, n_rows, broken=False):
    trial = partial(_certified, world, n_rows, not broken)
    return Case("image head", situation, trial, broken, quick_trials=15)


CASES = [
    _case("pure noise", _world(2, 1.0), 100),
    _case("three classes", _world(3, 0.3), 150),
    _case("risk near 0", _world(2, 0.01), 150),
    _case("the density ratio is not paid for", _world(2, 1.0), 30, broken=True),
]

"""Distributions on finitely many points, so that any model's true risk is an exact sum.

Draws from so few points repeat like copies, so a simulation declares its rows independent.
"""

from dataclasses import dataclass

import numpy as np

from genbound.certificate.plan import Plan
from genbound.core.sample import Sample
from genbound.procedures.labelled import Drawn, LabelledRows
from genbound.sampling.choosing import named


@dataclass(frozen=True)
class World:
    points: np.ndarray
    """Equally likely feature vectors."""
    label_chances: np.ndarray
    """The chance of each class at each point."""

    def draw(self, n_rows: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        chosen = rng.integers(len(self.points), size=n_rows)
        thresholds = self.label_chances[chosen].cumsum(axis=1)[:, :-1]
        return self.points[chosen], (rng.random((n_rows, 1)) >= thresholds).sum(axis=1)

    def risk(self, predictions: np.ndarray) -> float:
        """The true error of the model that gives these labels to `points`."""
        return 1 - float(self.label_chances[np.arange(len(self.points)), predictions].mean())


def _world(n_classes: int, noise: float, gap: float = 0.0) -> World:
    """Classes are bands of the first feature, `gap` apart. A `noise` share of labels is random."""
    points = np.random.default_rng(0).random((2000, 4))
    bands = (points[:, 0] * n_classes).astype(int)
    points[:, 0] += gap * bands
    return World(points, (1 - noise) * np.eye(n_classes)[bands] + noise / n_classes)


NOISY = _world(2, noise=0.3)
THREE_CLASSES = _world(3, noise=0.3)
PURE_NOISE = _world(2, noise=1.0)
NEARLY_CLEAN = _world(2, noise=0.01, gap=0.5)


def as_independent(sample: Sample, delta: float, seed: int) -> Drawn:
    """For a procedure that is called without an estimator around it."""
    return LabelledRows(sample).drawn(Plan(delta=delta, sampling=named(independent=True)), seed)

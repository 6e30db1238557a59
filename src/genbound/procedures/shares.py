"""How many rows to hold out. Only rows that train in any case are read to decide that."""

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri, softmax
from sklearn.metrics import roc_auc_score

from genbound import bounds
from genbound.bounds._search import first_whole
from genbound.bounds.planning import most_errors
from genbound.certificate.plan import Plan
from genbound.core.arrays import Floats, Labels
from genbound.core.progress import listening, report_progress
from genbound.core.sample import Sample
from genbound.learners.blas import one_blas_thread
from genbound.learners.blend.estimator import QUICK_FAMILIES, Blend, blended
from genbound.learners.blend.model import Blended
from genbound.learners.blend.training_set import TrainingSet
from genbound.learners.folds import deal
from genbound.learners.naming import discreet_encoder
from genbound.procedures.labelled import Drawn
from genbound.tables.cells import is_prose, split_cells
from genbound.trees.threads import Team

LARGEST_SHARE = 0.7
_PILOT_ROWS = 250, 6_000
_SHARES = np.arange(4, 15) / 20
_EFFORT = 0.35
_FEWEST_OF_A_CLASS = 9
# The error is taken to fall with the square root of the rows. On business tables, the blend's falls
# about so many times as fast as the Brier score of the pilot's quicker models.
_PACE = 1.7
RARE, _WEIGHT_OF_A_RANKING = 0.15, 0.15


def held_share(estimator: Any, drawn: Drawn) -> float | None:
    """Groups and periods keep the usual share, which is None, as their number limits the bound."""
    plan, sample = drawn.plan, drawn.table.sample
    if plan.sampling.group is not None or plan.strata or plan.sliced or plan.per_class:
        return None
    if plan.metric == "interval" and len(plan.goals) == 1:
        return _for_intervals(len(sample), plan)
    if not isinstance(estimator, Blend) or plan.coverage or plan.baseline or plan.thresholds:
        return None
    pilot = drawn.planning(held_share=LARGEST_SHARE).split()[0][: _PILOT_ROWS[1]]
    return _for_classes(sample.take(pilot), len(sample), plan, drawn.seed)


def _for_intervals(n_draws: int, plan: Plan) -> float:
    """Few held rows widen intervals by about 2/√n, and few training rows by a fifth of their lack.

    It is then the fewest rows that allow as many to fall outside.
    """
    target, delta = plan.most_outside, plan.delta / len(plan.goals) / plan.tried
    shares = np.arange(5, 51) / 100
    costs = 2 * np.sqrt(0.1 / target / (shares * n_draws)) + 0.2 * shares / (1 - shares)
    n = math.ceil(shares[costs.argmin()] * n_draws)
    outside = most_errors(n, target, delta)
    n = first_whole(
        lambda m: m >= n_draws or bounds.holdout(outside, m, delta) <= target, n, outside + 1
    )
    return min((n - 0.5) / n_draws, LARGEST_SHARE)


def _for_classes(pilot: Sample, n_rows: int, plan: Plan, seed: int) -> float | None:
    """That with the lowest forecast bound, from how much the pilot's models gain by more rows."""
    y = pd.factorize(pilot.labels, sort=True)[0]
    pilot = pilot.take(kept := np.flatnonzero(np.bincount(y)[y] >= _FEWEST_OF_A_CLASS))
    y = np.unique(y[kept], return_inverse=True)[1]
    has_prose = any(is_prose(split_cells(column)) for _, column in pilot.features.items())
    if has_prose or len(pilot) < _PILOT_ROWS[0] or not 0 < y.max() < 10:
        return None
    report_progress("Measuring what more rows would teach", 0, 1)
    labels, few, many = _learning_curve(pilot, y, seed)
    is_rare, truth = labels == (rare := np.bincount(labels).argmin()), np.eye(y.max() + 1)[labels]
    z = -ndtri(plan.delta / len(plan.goals))

    def forecast(loss: float, gain: float, concerned: float) -> Floats:
        """`gain` is what three times the rows brought."""
        trained, held = (1 - _SHARES) * n_rows, _SHARES * n_rows * concerned
        fall = max(gain, 0.005 * loss) / (3**0.5 - 1) * (1 - np.sqrt(len(pilot) / trained))
        losses = np.maximum(loss - fall, loss * len(pilot) / trained)
        return np.log(losses + z * np.sqrt(losses * (1 - losses) / held) + z * z / (2 * held))

    briers = [np.square(chances - truth).sum(axis=1).mean() / 2 for chances in (few, many)]
    of_error = forecast(np.mean(many.argmax(axis=1) != labels), _PACE * (briers[0] - briers[1]), 1)
    # For other measures the rarest class sets the margin, and the ranking what a cut-off can do.
    areas = [roc_auc_score(is_rare, chances[:, rare]) for chances in (few, many)]
    of_ranking = forecast(1 - areas[1], areas[1] - areas[0], is_rare.mean())
    if any(one.about_one_class or one.averages_classes for one in plan.measures):
        return float(_SHARES[of_ranking.argmin()])
    weight = _WEIGHT_OF_A_RANKING * (is_rare.mean() < RARE)
    return float(_SHARES[(of_error + weight * of_ranking).argmin()])


def _learning_curve(pilot: Sample, y: Labels, seed: int) -> tuple[Labels, Floats, Floats]:
    """Some rows' classes, and the probabilities from a third of the other rows and from most."""
    encoder = discreet_encoder(pilot)
    X, thirds = encoder.transform(pilot.features), deal(y, None, 3)

    def fit(rows: np.ndarray) -> tuple[TrainingSet, Blended, Floats]:
        data = TrainingSet(X[rows], y[rows], encoder.categorical, _EFFORT, seed, team)
        return data, *blended(data, QUICK_FAMILIES)

    with one_blas_thread(), Team.for_jobs(None) as team, listening(None):
        data, _, many = fit(np.arange(len(y)))
        scored, few = data.order[: data.n_scored], np.zeros_like(many)
        for third in range(3):
            own = np.flatnonzero(thirds[scored] == (third + 1) % 3)
            few[own] = fit(np.flatnonzero(thirds == third))[1].from_logits(X[scored[own]], np.copy)
    return y[scored], softmax(few, axis=1), softmax(many, axis=1)

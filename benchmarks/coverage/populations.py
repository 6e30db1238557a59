"""Finite populations of scored rows, whose true figures are known for every measure and design.

The figures are computed here from their definitions, with no code of genbound's.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtri

OF_SCORES = ("auc", "average-precision", "brier", "calibration-error")
OF_ANSWERS = ("error", "balanced-error", "recall", "precision", "f1", "macro-f1")


def losses(rows, weights, cutoff, score="score"):
    """Each measure as a loss, for each row of `weights`."""
    order = np.argsort(-rows[score].to_numpy(), kind="stable")
    y, p = rows["y"].to_numpy()[order], rows[score].to_numpy()[order]
    w = np.atleast_2d(weights)[:, order]
    w = w / w.sum(axis=1, keepdims=True)
    starts = np.flatnonzero(np.r_[True, np.diff(p) != 0])
    positive, negative = (np.add.reduceat(w * side, starts, axis=1) for side in (y, 1 - y))
    hits, alarms = positive.cumsum(axis=1), negative.cumsum(axis=1)
    n_positive, n_negative = hits[:, -1], alarms[:, -1]
    missed, false_alarm = w @ (y * (p < cutoff)), w @ ((1 - y) * (p >= cutoff))
    bins = np.minimum(p * 10, 9).astype(int)[:, None] == np.arange(10)
    with np.errstate(invalid="ignore", divide="ignore"):
        precisions = np.nan_to_num(hits / (hits + alarms))
        f1 = (missed + false_alarm) / (2 * n_positive - missed + false_alarm)
        other_f1 = (missed + false_alarm) / (2 * n_negative + missed - false_alarm)
        return {
            "auc": (positive * (alarms - negative / 2)).sum(axis=1) / (n_positive * n_negative),
            "average-precision": 1 - (positive * precisions).sum(axis=1) / n_positive,
            "brier": w @ (y - p) ** 2,
            "calibration-error": np.abs(w @ (bins * (y - p)[:, None])).sum(axis=1),
            "error": missed + false_alarm,
            "balanced-error": (missed / n_positive + false_alarm / n_negative) / 2,
            "recall": missed / n_positive,
            "precision": false_alarm / (n_positive - missed + false_alarm),
            "false-positive-rate": false_alarm / n_negative,
            "f1": f1,
            "macro-f1": (f1 + other_f1) / 2,
        }


def loss_of(goal, rows, weights, cutoff, score="score"):
    if goal.scope != "all":
        parts = (weights * (rows[goal.column] == value).to_numpy() for value in ("a", "b"))
        each = [losses(rows, part, cutoff, score)[goal.metric] for part in parts]
        return np.max(each, axis=0) - (goal.scope == "gap") * np.min(each, axis=0)
    own = losses(rows, weights, cutoff, score)[goal.metric]
    return own - losses(rows, weights, cutoff, "old")[goal.metric] if goal.is_difference else own


@dataclass(frozen=True)
class Population:
    prevalence: float
    auc: float
    grouped: bool = False
    """Then a group has one to six rows, which share their class and most of their score."""
    is_behind: bool = False
    """Whether the baseline, `old`, is the better model."""

    @cached_property
    def rows(self):
        rng, n = np.random.default_rng(0), 60_000
        sizes = rng.integers(1, 7, n // 3) if self.grouped else np.ones(n, int)
        group = np.repeat(np.arange(len(sizes)), sizes)
        y = (rng.random(len(sizes)) < self.prevalence).astype(int)[group]
        site = (rng.random(len(sizes)) < 0.4)[group]
        noise = 0.9 * rng.normal(size=len(sizes))[group] + 0.19**0.5 * rng.normal(size=len(y))
        distance = 2**0.5 * ndtri(self.auc)
        signal = noise + distance * (y * np.where(site, 0.8, 1.13) - 0.5)
        both = signal, signal + rng.normal(0, 1.5 if self.is_behind else 0.5, len(y))
        scores = {
            name: expit(distance * values + logit(self.prevalence) + 0.5).round(4)
            for name, values in zip(("score", "old"), both[:: 1 - 2 * self.is_behind], strict=True)
        }
        own = {"y": y, "site": np.where(site, "b", "a"), "group": group, "share": 1 / sizes[group]}
        rows = pd.DataFrame(own | scores)
        cuts = np.quantile(rows["score"], [0.6, 0.85])
        return rows.assign(band=np.searchsorted(cuts, rows["score"]))

    @cached_property
    def cutoff(self):
        return float(np.quantile(self.rows["score"], 1 - self.prevalence).round(2))

    def truth(self, goal, cutoff):
        return _truth(self, goal, self.cutoff if cutoff is None else cutoff)

    def sample(self, rng, n, *, stratified=False):
        """So many rows, or groups. `draw` numbers them, and `w` is what a row weighs."""
        rows = self.rows
        if self.grouped:
            sizes = np.bincount(rows["group"])
            drawn = rng.integers(len(sizes), size=n)
            draw = np.repeat(np.arange(n), sizes[drawn])
            within = np.arange(len(draw)) - np.searchsorted(draw, draw)
            found = rows.iloc[(np.cumsum(sizes) - sizes)[drawn][draw] + within]
            return found.assign(draw=draw, w=found["share"]).reset_index(drop=True)
        pools = [np.flatnonzero(rows["band"] == band) for band in range(3)]
        pools = pools if stratified else [np.arange(len(rows))]
        each = n // len(pools)
        found = rows.iloc[np.concatenate([rng.choice(pool, each) for pool in pools])]
        w = np.repeat([len(pool) / each for pool in pools], each)
        return found.assign(draw=np.arange(len(w)), w=w).reset_index(drop=True)


@cache
def _truth(population, goal, cutoff):
    rows = population.rows
    return float(loss_of(goal, rows, rows["share"].to_numpy(), cutoff)[0])


COMMON, RARE, GROUPED = Population(0.3, 0.85), Population(0.01, 0.98), Population(0.3, 0.85, True)

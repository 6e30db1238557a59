"""The evidence of every bound on a weighted vote over a fixed, finite class of voters."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import logsumexp, ndtr

from genbound import bounds
from genbound.certificate.theorems import THEOREMS, Evidence
from genbound.certificate.what_if import with_more_rows
from genbound.core.arrays import Floats
from genbound.core.diagnostic import Diagnostic
from genbound.core.rounding import is_vacuous

# Fixed here, so that the bounds that need it can pay for a choice from it.
THETAS = np.geomspace(0.01, 1, 32)
LARGEST_LOG_SIZE = 600.0
"""Beyond this the number of voters is no floating-point number."""

_ROUNDING = 1e-12
_CONCENTRATIONS = np.geomspace(2, 2e5, 16)
_TRAINING_THETAS = (0.0, 0.05, 0.1, 0.25)


@dataclass(frozen=True)
class VoteOnRows:
    """The class must give each label the same number of votes on any row."""

    wrong_weight: Floats
    """For each certifying row, the share of the weight that voted wrongly."""
    weights: Floats
    """Of the distinct voters, adding up to 1."""
    log_size: float
    """Of the number of voters in the class, used or not."""
    n_classes: int
    log_growth: float = math.inf
    """Of the labellings that the class can give to any n rows."""

    @property
    def n(self) -> int:
        return len(self.wrong_weight)

    @property
    def kl(self) -> float:
        """From the uniform prior on the whole class."""
        return max(0.0, self.log_size - float(bounds.entropy(self.weights)) + _ROUNDING)

    @property
    def models(self) -> int | float:
        size = max(2.0, math.exp(self.log_size))
        return round(size) if size < 1e12 else float(math.ceil(size * (1 + _ROUNDING)))

    @cached_property
    def margins(self) -> Floats:
        """In ascending order. These theorems need 1 − 2 × the wrong weight."""
        return np.sort(1 - 2 * self.wrong_weight)

    def moment(self, name: str, power: int) -> Evidence:
        return {name: float(np.mean(self.wrong_weight**power)), "kl": self.kl, "n": self.n}

    def at_best_theta(
        self, theorem: str, delta: float, thetas: Floats = THETAS, **others: Any
    ) -> Evidence:
        # A margin within rounding of θ counts as low.
        low = np.searchsorted(self.margins, thetas + _ROUNDING, side="right")
        if "grid_size" not in others:
            # Any θ is allowed, so it rises for free to just under the next margin.
            following = np.append(self.margins, 0)[low] - 2 * _ROUNDING
            low, first = np.unique(low, return_index=True)
            thetas = np.maximum(thetas, following)[first]
        fixed = {**others, "n": self.n}
        [best] = _best(theorem, {"margin_risk": low / self.n, "theta": thetas, **fixed}, delta)
        return {"margin_risk": int(low[best]) / self.n, "theta": float(thetas[best]), **fixed}


def _best(theorem: str, trial: Evidence, delta: float) -> tuple[Any, ...]:
    """Where every choice is vacuous, the telling one is the first that more rows would rescue."""
    for factor in (16**power for power in range(6)):
        values = THEOREMS[theorem].unclipped(with_more_rows(trial, factor), delta)
        if not is_vacuous(values.min()):
            break
    return np.unravel_index(np.argmin(values), values.shape)


def _rademacher(vote: VoteOnRows, delta: float) -> Evidence:
    # Each voter is right or wrong on each row, and Massart's bound holds on every sample.
    patterns = min(vote.log_size, vote.log_growth)
    rademacher = bounds.rademacher_growth(n=vote.n, log_growth=patterns)
    fixed = {"rademacher": rademacher, "observed": False, "grid_size": len(THETAS)}
    return vote.at_best_theta("vote-margin-rademacher", delta, **fixed)


def _dirichlet(vote: VoteOnRows, delta: float) -> Evidence:
    """The posterior is a uniform prior of total 1, plus a multiple of the vote's weights.

    The prior adds the same to every label, so the posterior's mean is still this vote.
    """
    prior = np.full(len(vote.weights), math.exp(-vote.log_size))
    # The unused voters keep their prior, so they count as one.
    unused = [rest] if (rest := 1 - prior.sum()) > _ROUNDING else []
    posteriors = [np.append(prior + added * vote.weights, unused) for added in _CONCENTRATIONS]
    kl = np.array([bounds.kl_dirichlet(alpha, np.append(prior, unused)) for alpha in posteriors])

    def smoothed(wrong: Floats, added: Any) -> Floats:
        # Where every used voter is wrong, the label may be one that no voter has.
        of_prior = np.where(wrong > 1 - _ROUNDING, 1.0, 1 - 1 / vote.n_classes)
        return np.clip((added * wrong + of_prior) / (added + 1), 0, 1)

    # The search may be rough: binned rows, and normal tails for the beta ones.
    levels, counts = np.unique(vote.wrong_weight.round(2), return_counts=True)
    totals = _CONCENTRATIONS[:, None] + 1
    mean = smoothed(levels, totals - 1)
    spread = np.sqrt((mean * (1 - mean) + 1e-3) / (totals + 1))
    risks = ndtr((mean - (0.5 - THETAS / 4)[:, None, None]) / spread) @ counts / vote.n
    fixed = {"n": vote.n, "grid_size": len(THETAS)}
    trial = {"risk": risks.clip(0, 1), "theta": THETAS[:, None], "concentration": totals[:, 0]}
    row, column = _best("margin-dirichlet", {**trial, "kl": kl, **fixed}, delta)
    theta, total = float(THETAS[row]), float(totals[column, 0])
    levels, counts = np.unique(vote.wrong_weight, return_counts=True)
    losses = bounds.margin_dirichlet_loss(1 - 2 * smoothed(levels, total - 1), theta, total)
    risk = min(1.0, float(losses @ counts) / vote.n)
    return {"risk": risk, "theta": theta, "concentration": total, "kl": float(kl[column]), **fixed}


def _by_class_size(theorem: str, thetas: Floats = THETAS) -> Callable[..., Evidence]:
    return lambda vote, delta: vote.at_best_theta(theorem, delta, thetas, models=vote.models)


NEED_CLASS_SIZE: dict[str, Callable[[VoteOnRows, float], Evidence]] = {
    "margin-finite": _by_class_size("margin-finite"),
    "margin-minimum": _by_class_size("margin-minimum", np.array([1e-6])),
    "margin-kth": _by_class_size("margin-kth"),
    "margin-bernstein": _by_class_size("margin-bernstein"),
    "margin-dirichlet": _dirichlet,
}
VOTE_EVIDENCE: dict[str, Callable[[VoteOnRows, float], Evidence]] = {
    "vote-margin-rademacher": _rademacher,
    **NEED_CLASS_SIZE,
    "margin-kl": lambda vote, delta: vote.at_best_theta("margin-kl", delta, kl=vote.kl),
    "vote-first-order": lambda vote, _: vote.moment("risk", 1),
    "vote-tandem": lambda vote, _: vote.moment("tandem_risk", 2),
}


def training_bound(margins: Floats, total_step: float, rounds: int) -> Diagnostic:
    """AdaBoost's bound on the share of low margins, from the sum of its steps ½·ln((1−e)/e).

    The product of the rounds' normalisers is the mean exponential cost, which is measured here.
    """
    log_cost = logsumexp(-total_step * margins) - math.log(len(margins))
    normalisers = np.full(rounds, math.exp(log_cost / rounds))
    thetas = np.array(_TRAINING_THETAS)
    values = {
        "theta": thetas.tolist(),
        "margin_error": (margins[:, None] <= thetas).mean(axis=0).tolist(),
        "at_most": bounds.boosting_training(normalisers, thetas, total_step).tolist(),
    }
    caveat = "It is about the rows at hand, and says nothing about new ones."
    return Diagnostic("AdaBoost's bound on its own margin error", values, caveat)

"""Rounds that improve the prior's scales, the posterior's shape and its mean in turn."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from genbound import bounds
from genbound.nn.head import posterior
from genbound.nn.head.posterior import Shape
from genbound.nn.head.prior import Menu, price

# Few rows determine few weights, and a full covariance of more would only cost time.
_FULL_WEIGHTS_PER_ROOT_ROW = 25

Progress = dict[str, Tensor]
"""All that one round hands to the next."""

_LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2
# A margin this many standard deviations wide is as good as safe. The cap also avoids denormals.
_SAFE = 7.0
_HOPELESS = -50.0
# A pair of classes with less curvature than this leans on the other pairs.
_FEW_ROWS = 3


@dataclass(frozen=True)
class Schedule:
    rounds: int
    steps: int
    """Of the mean, in each round."""
    axes: int
    full_size: int
    """How many weights have a full covariance."""
    backbone_operations: float
    """For all the rows together."""


@dataclass(frozen=True)
class Training:
    features: Tensor
    codes: Tensor
    n_classes: int
    menu: Menu
    schedule: Schedule
    n: int
    """How many rows will certify. The rows here may be a part of them."""
    delta: float
    for_accuracy: bool

    def start(self) -> Progress:
        n_rows, width = self.features.shape
        new = self.features.new_zeros
        notches = new(self.menu.dials.shape[1])
        lengths = posterior.squared_lengths(self.features, self.menu.scales(notches))
        stiffness = (self.codes >= 0) * self.n / n_rows / self.n_classes / lengths
        stiffness = stiffness[:, None] + new(self.n_classes)
        n_axes = min(self.schedule.axes, width, n_rows)
        axes = torch.randn(width, n_axes, generator=torch.Generator().manual_seed(0))
        return {
            "round": torch.tensor(0),
            "mean": new(width, self.n_classes),
            "notches": notches,
            "stiffness": stiffness.scatter(1, self.codes.clamp_min(0)[:, None], 0),
            "axes": axes.to(notches) / math.sqrt(width),
            "nats_per_error": new(()) + 0.5,
        }

    def improve(self, progress: Progress) -> Progress:
        """One round. The early ones have a convex loss, and the last leave the prior alone."""
        number, codes = int(progress["round"]), self.codes.clamp_min(0)
        left = self.schedule.rounds - 1 - number
        settling = max(1, self.schedule.rounds // 4)
        notches, stiffness = progress["notches"], progress["stiffness"]
        scales = self.menu.scales(notches)
        seen = posterior.project(self.features, scales, stiffness, progress["axes"])
        # The early rounds only have to find the prior, for which a rougher shape will do.
        full_size = min(self.schedule.full_size, _FULL_WEIGHTS_PER_ROOT_ROW * math.isqrt(self.n))
        n_full = full_size // self.n_classes // (1 if left < settling else 2)
        n_full = min(max(n_full, 1), seen.axes.shape[1])
        shape = posterior.best_shape(seen, codes, stiffness, n_full)
        spreads = posterior.margin_variances(seen, codes, shape).sqrt()

        sharpness = min(max(2.5 * number / self.schedule.rounds, 0.05), 1)
        weight = float(progress["nats_per_error"])
        if self.for_accuracy:
            sharpness, weight = min(sharpness, 0.5), 4
        risk = Risk(self.codes, spreads, sharpness, weight * self.n / len(self.codes))
        mean, scores = descend(
            self.features, scales, progress["mean"], shape, risk, self.schedule.steps
        )
        log_right, widths, *_ = risk.measure(scores)
        error_rate = float(1 - log_right.exp().mean())
        nats = shape.divergence() + float(mean.square().sum()) / 2 + math.log(price(notches))
        stiffness = torch.lerp(stiffness, risk.stiffness(scores), 0.7)

        freedom = (shape.freedom() + seen.beyond_stiffness).clamp_min(1e-12)
        if left >= settling:
            notches = self.menu.turned(notches, mean.square().sum(1), freedom, left == settling)
            mean = mean * (scales / self.menu.scales(notches))[:, None]
        if left:
            # Shrinking mean and noise together keeps the risk. Taking turns would do it slowly.
            excess = (mean.square().sum() / freedom.sum()).clamp(0.5, 2)
            mean, stiffness = mean / excess.sqrt(), stiffness * excess
        return {
            "round": progress["round"] + 1,
            "mean": mean,
            "notches": notches,
            "stiffness": stiffness,
            "axes": shape.axes,
            "root": shape.root,
            "variances": shape.variances,
            "nats_per_error": mean.new_tensor(self._nats_per_error(error_rate, nats)),
            "clearance": widths.amin(1),
        }

    def _nats_per_error(self, error_rate: float, nats: float) -> float:
        """What one error less is worth at this point of the kl bound."""
        error_rate = min(max(error_rate, 1 / self.n), 0.9)
        bound = min(bounds.kl_upper(error_rate, (nats + 4 - math.log(self.delta)) / self.n), 0.999)
        odds = bound * (1 - error_rate) / (error_rate * (1 - bound))
        return min(max(math.log(odds), 0.05), 4)


@dataclass(frozen=True)
class Risk:
    """A row is right with chance p ≈ ∏ Φ(margin/spread), and loses (1 − p^q)/q.

    At a `sharpness` q of 1 that is the chance of an error. Near 0 it is the convex −ln p.
    """

    codes: Tensor
    spreads: Tensor
    sharpness: float
    nats_per_error: float

    def measure(self, scores: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Each row's ln p; and for each margin its width, the hazard there, and −∂loss/∂width."""
        own = self.codes.clamp_min(0)[:, None]
        widths = ((scores.gather(1, own) - scores) / self.spreads).clamp_(_HOPELESS, _SAFE)
        widths.scatter_(1, own, _SAFE).masked_fill_(self.codes[:, None] < 0, _HOPELESS)
        log_chances = torch.special.log_ndtr(widths)
        hazards = torch.exp((-widths.square() / 2 - _LOG_ROOT_TWO_PI) - log_chances)
        log_right = log_chances.sum(1)
        pulls = torch.exp((self.sharpness * log_right).clamp_min(-30))[:, None] * hazards
        return log_right, widths, hazards, pulls.scatter_(1, own, 0)

    def cost(self, scores: Tensor) -> tuple[float, Tensor]:
        """The cost in nats, and its gradient by the scores."""
        log_right, _, _, pulls = self.measure(scores)
        losses = -torch.expm1(self.sharpness * log_right).sum(dtype=torch.float64) / self.sharpness
        slopes = pulls * self.nats_per_error / self.spreads
        slopes.scatter_(1, self.codes.clamp_min(0)[:, None], -slopes.sum(1, keepdim=True))
        return self.nats_per_error * float(losses), slopes

    def stiffness(self, scores: Tensor) -> Tensor:
        """The curvature by each margin.

        The true curvature is negative at rows that are wrong, which could leave no valid shape.
        Its positive part stands in, shrunk to the true total for each pair of classes. While the
        loss is convex, that blends into the Gauss–Newton curvature.
        """
        _, widths, hazards, pulls = self.measure(scores)
        positive = pulls * (widths + (1 - self.sharpness) * hazards).clamp_min(0)
        codes = self.codes.clamp_min(0)
        members = torch.nn.functional.one_hot(codes, scores.shape[1]).T.to(scores)
        true, kept = ((sums := members @ part) + sums.T for part in (pulls * widths, positive))
        overall = true.sum() / kept.sum().clamp_min(1e-30)
        shares = (true + _FEW_ROWS * overall) / (kept + _FEW_ROWS)
        shares = shares.clamp_min(max(0.1, 1 - self.sharpness))
        return shares[codes] * self.nats_per_error * positive / self.spreads.square()


def descend(
    features: Tensor, scales: Tensor, mean: Tensor, shape: Shape, risk: Risk, steps: int
) -> tuple[Tensor, Tensor]:
    """The mean and its scores after L-BFGS on cost + |mean|²/2, which starts from the covariance.

    Scores are linear in the mean, so a line search reads the features only once.
    """
    scales = scales[:, None]
    scores = features @ (scales * mean)
    cost, slopes = risk.cost(scores)
    cost += _dot(mean, mean) / 2
    history: list[tuple[Tensor, Tensor]] = []
    last: tuple[Tensor, Tensor] | None = None
    for _ in range(steps):
        gradient = mean + scales * (slopes.T @ features).T
        if last is not None and _dot(last[0], gradient - last[1]) > 1e-8:
            history.append((last[0], gradient - last[1]))
        step = -_inverse_curvature(gradient, history, shape)
        change = features @ (scales * step)
        for length in (1, 0.4, 0.1, 0.02, 0.002):
            moved, moved_scores = mean + length * step, scores + length * change
            new_cost, slopes = risk.cost(moved_scores)
            new_cost += _dot(moved, moved) / 2
            if new_cost < cost:
                break
        else:
            break
        mean, scores, cost, last = moved, moved_scores, new_cost, (length * step, gradient)
    return mean, scores


def _inverse_curvature(
    gradient: Tensor, history: list[tuple[Tensor, Tensor]], shape: Shape
) -> Tensor:
    shares = []
    for step, change in reversed(history):
        shares.append(_dot(step, gradient) / _dot(step, change))
        gradient = gradient - shares[-1] * change
    direction = shape.times(gradient)
    for (step, change), share in zip(history, reversed(shares), strict=True):
        direction = direction + (share - _dot(change, direction) / _dot(step, change)) * step
    return direction


def _dot(first: Tensor, second: Tensor) -> float:
    return float((first * second).sum())

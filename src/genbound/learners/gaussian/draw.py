"""The single draw that makes a posterior one model."""

import math
from typing import Annotated, Self

import numpy as np

from genbound import bounds
from genbound.core.arrays import Array
from genbound.core.saved import Known, Saved, below, require
from genbound.learners.gaussian.normal import Normal, stream, winners
from genbound.learners.gaussian.posterior import Problem, catoni_objective

_PILOT_DRAWS = 32
_MOST_DRAWS = 4096
_MOST_NUMBERS = 4_000_000


class Draw(Saved, frozen=True):
    """Number `index` of `count` seeded draws, in the coordinates where the prior is N(0, I)."""

    posterior: Normal
    count: int
    index: Annotated[int, below("count")]

    @classmethod
    def best(cls, posterior: Normal, problem: Problem, seed: int, work: float) -> Self:
        """The best of J draws pays ln J, and gains about √(2 ln J) standard deviations.

        A pilot stream settles J, since the theorem wants it settled before the real draws.
        """
        size = posterior.mean.size
        most = min(_most_draws(size), int(work / (max(len(problem.y), 1) * (size + 300))))
        if most < 2 or not len(problem.y):
            return cls(posterior, 1, 0)
        pilot = stream(seed, "pilot").standard_normal((min(_PILOT_DRAWS, most), size))
        risks, ratios = _measure(posterior, problem, pilot)
        budget = (max(ratios.mean(), 0) + problem.nats) / problem.n
        _, by_risk, by_budget = catoni_objective(risks.mean(), budget)
        exchange = problem.n * by_risk / by_budget
        count = round(math.exp(min(np.var(exchange * risks + ratios) / 2, math.log(most))))
        noise = stream(seed, "draws").standard_normal((count, size))
        risks, ratios = _measure(posterior, problem, noise)
        ratios = ratios + problem.nats + math.log(count)
        scores = bounds.kl_upper(risks, np.maximum(ratios, 0) / problem.n)
        return cls(posterior, count, int(np.argmin(scores)))

    def replay(self, seed: int) -> tuple[Array, float]:
        """The drawn point, and ln(posterior density / prior density) there."""
        shape = self.posterior.mean.shape
        noise = stream(seed, "draws").standard_normal((self.index + 1, *shape))[-1]
        point = self.posterior.mean + self.posterior.stretch(noise)
        log_ratio = np.sum(point**2 - noise**2) / 2 - shape[1] * self.posterior.log_volume()
        return point, float(log_ratio)

    def _check(self, known: Known) -> None:
        require(self.count <= _most_draws(self.posterior.mean.size), "count", "is too large")


def _most_draws(size: int) -> int:
    return max(1, min(_MOST_DRAWS, _MOST_NUMBERS // size))


def _measure(posterior: Normal, problem: Problem, noises: Array) -> tuple[Array, Array]:
    """The error rate and the log density ratio that each row of `noises` gives."""
    width, n_codes = posterior.mean.shape
    volume = n_codes * posterior.log_volume()
    batch = max(1, _MOST_NUMBERS // (len(problem.y) * n_codes))
    risks, ratios = [], []
    for start in range(0, len(noises), batch):
        noise = noises[start : start + batch].reshape(-1, width, n_codes).transpose(1, 0, 2)
        points = posterior.stretch(noise.reshape(width, -1)).reshape(noise.shape)
        points += posterior.mean[:, None]
        ratios.append(np.sum(points**2 - noise**2, axis=(0, 2)) / 2 - volume)
        scores = problem.features @ points.reshape(width, -1).astype(np.float32)
        scores = scores.reshape(len(problem.y), -1, n_codes) + problem.offsets[:, None]
        risks.append(np.mean(winners(scores, problem.n_classes) != problem.y[:, None], axis=0))
    return problem.with_unknown(np.concatenate(risks)), np.concatenate(ratios)

"""The fitted predictor, and the measuring of its evidence from nothing but its state and rows."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Annotated, ClassVar, Self

import numpy as np

from genbound import bounds
from genbound.core.arrays import Array, Floats, row_chunks
from genbound.core.provenance import MAX_SEED
from genbound.core.saved import OPTIONAL, Known, Saved, agree, below, between, require
from genbound.learners.blas import one_blas_thread
from genbound.learners.design import Design
from genbound.learners.gaussian.menu import FeatureMap, Fixed, prior_for
from genbound.learners.gaussian.normal import Normal, stream, winners
from genbound.learners.gaussian.posterior import OFFSETS, Problem, catoni_objective
from genbound.learners.self_certifying import UNKNOWN_CLASS, BoundRows, Findings, Model

_PILOT_DRAWS = 32
_MOST_DRAWS = 4096
_MOST_NUMBERS = 4_000_000

_BLOCK_CELLS = 1_000_000
_agree = partial(agree, rtol=1e-8, atol=1e-8)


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
    risks, ratios = [], []
    for some in row_chunks(len(noises), _MOST_NUMBERS // (len(problem.y) * n_codes)):
        noise = noises[some].reshape(-1, width, n_codes).transpose(1, 0, 2)
        points = posterior.stretch(noise.reshape(width, -1)).reshape(noise.shape)
        points += posterior.mean[:, None]
        ratios.append(np.sum(points**2 - noise**2, axis=(0, 2)) / 2 - volume)
        scores = problem.features @ points.reshape(width, -1).astype(np.float32)
        scores = scores.reshape(len(problem.y), -1, n_codes) + problem.offsets[:, None]
        risks.append(np.mean(winners(scores, problem.n_classes) != problem.y[:, None], axis=0))
    return problem.with_unknown(np.concatenate(risks)), np.concatenate(ratios)


class GaussianModel(Model, frozen=True):
    design: Design
    features: FeatureMap
    seed: Annotated[int, between(0, MAX_SEED)]
    discreet: Annotated[bool, OPTIONAL]
    weights: Annotated[Floats, "n_weights n_codes"]

    theorem: ClassVar[str]
    _origin: ClassVar[str]

    def predict(self, X: Array) -> Array:
        blocks = self._blocks(X)
        return np.concatenate([winners(block @ self.weights, self.n_classes) for block in blocks])

    @one_blas_thread()
    def evidence(self, rows: BoundRows) -> Findings:
        """Empty unless the features, and any draw, are what these fixing rows and the seed give."""
        fixed = Fixed.of(rows, self.seed, self.discreet)
        if not _agree(fixed.design, self.design):
            return {}
        features = FeatureMap.fit(self.features.recipe, fixed, self.features.mixing.shape[1])
        if not _agree(features, self.features):
            return {}
        return self.evidence_under(prior_for(features, fixed), rows)

    def evidence_under(self, prior: Normal, rows: BoundRows) -> Findings:
        raise NotImplementedError

    def describe(self) -> str:
        shape, size = self.features.recipe.shape, len(self.features.recipe.columns)
        kind = {"linear": "a linear", "radial": "a radial kernel", "additive": "an additive kernel"}
        return f"{kind[shape]} model on {size:,} input{'s' * (size != 1)}, {self._origin}"

    def _grid_size(self, n_choices: int) -> float:
        return float(self.features.recipe.price(self.design.width) * n_choices)

    def _blocks(self, X: Array) -> Iterator[Array]:
        """The features of successive rows."""
        for rows in row_chunks(len(X), _BLOCK_CELLS // max(self.design.width, *self.weights.shape)):
            yield self.features.apply(self.design.transform(X[rows]))

    def _check(self, known: Known) -> None:
        shape = self.features.width, max(1, self.n_classes - 1)
        require(self.weights.shape == shape, "weights", "does not match the features and classes")


class DrawnModel(GaussianModel, frozen=True):
    draw: Draw
    theorem, _origin = "gaussian-draw", "drawn once from a Gaussian posterior"

    def evidence_under(self, prior: Normal, rows: BoundRows) -> Findings:
        point, log_ratio = self.draw.replay(self.seed)
        if not _agree(prior.mean + prior.stretch(point), self.weights):
            return {}
        errors, paid = int(np.sum(self.predict(rows.X) != rows.y)), self._grid_size(self.draw.count)
        evidence = {"errors": errors, "log_ratio": log_ratio, "n": len(rows.y), "grid_size": paid}
        return {self.theorem: evidence}


class MarginModel(GaussianModel, frozen=True):
    offset: Annotated[float, lambda offset, known: offset in OFFSETS and known.n_classes == 2]
    """Of the margin bound that the weights minimise."""
    theorem, _origin = "gaussian-margin", "trained for a wide margin"

    def evidence_under(self, prior: Normal, rows: BoundRows) -> Findings:
        scores = [
            block @ self.weights[:, 0] / np.linalg.norm(prior.stretch(block.T), axis=0)
            for block in self._blocks(rows.X)
        ]
        losses = bounds.gaussian_linear_loss((1 - 2 * rows.y) * np.concatenate(scores), self.offset)
        # The floor keeps rounding noise out of a distance that is really 0.
        distance = max(float(np.linalg.norm(prior.unstretch(self.weights - prior.mean))), 0.01)
        risk = float(np.where(rows.y == UNKNOWN_CLASS, 1, losses).mean())
        paid = {"offset": self.offset, "grid_size": self._grid_size(len(OFFSETS))}
        return {self.theorem: {"risk": risk, "distance": distance, "n": len(rows.y), **paid}}

"""The fitted predictor, and the measuring of its evidence from nothing but its state and rows."""

from collections.abc import Iterator
from functools import partial
from typing import Annotated, ClassVar

import numpy as np

from genbound import bounds
from genbound.core.arrays import Array, Floats, row_chunks
from genbound.core.provenance import MAX_SEED
from genbound.core.saved import Inline, Known, agree, between, require
from genbound.learners.blas import one_blas_thread
from genbound.learners.design import Design
from genbound.learners.gaussian.draw import Draw
from genbound.learners.gaussian.features import FeatureMap, Fixed, prior_for
from genbound.learners.gaussian.normal import Normal, winners
from genbound.learners.gaussian.posterior import OFFSETS, signs
from genbound.learners.self_certifying import UNKNOWN_CLASS, BoundRows, Findings, Model

_BLOCK_CELLS = 1_000_000
_agree = partial(agree, rtol=1e-8, atol=1e-8)
# Models of format 1 lack this field.
_IF_TRUE = Inline(
    write=lambda discreet: {"discreet": True} if discreet else {},
    read=lambda state, **_: state.get("discreet") is True,
)


class GaussianModel(Model, frozen=True):
    design: Design
    features: FeatureMap
    seed: Annotated[int, between(0, MAX_SEED)]
    discreet: Annotated[bool, _IF_TRUE]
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
        losses = bounds.gaussian_linear_loss(signs(rows.y) * np.concatenate(scores), self.offset)
        # The floor keeps rounding noise out of a distance that is really 0.
        distance = max(float(np.linalg.norm(prior.unstretch(self.weights - prior.mean))), 0.01)
        evidence = {
            "risk": float(np.where(rows.y == UNKNOWN_CLASS, 1, losses).mean()),
            "distance": distance,
            "n": len(rows.y),
            "offset": self.offset,
            "grid_size": self._grid_size(len(OFFSETS)),
        }
        return {self.theorem: evidence}

"""A trained blend: its saved form and its predictions, which need no scikit-learn."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np

from genbound.core.arrays import Array, Floats, Labels, Singles, row_chunks
from genbound.core.errors import InputError
from genbound.core.saved import OPTIONAL, Known, Saved, State, between, require, tagged, value_field
from genbound.core.special import softmax
from genbound.learners.blend.discriminant import Discriminant
from genbound.learners.blend.features import MODERATE, Effect, Features, with_effects
from genbound.learners.blend.kernels import FourierMachine, KernelMachine
from genbound.learners.blend.network import Networks
from genbound.learners.blend.training_set import Member
from genbound.trees.forest import Forest
from genbound.trees.threads import Team

FLOOR = 0.02  # on a class's share of the votes
_FINITE = between(-1e300, 1e300)
LEAST_MISS, MOST_MISS = 0.25, 20.0
"""As multiples of the usual one."""
SPREAD_POWER = 0.75
"""Below 1, since an estimated miss is noisy, and covering the hardest rows costs most width."""


@dataclass(frozen=True)
class Votes:
    """Forests whose summed votes are log odds, or else shares of 1."""

    forests: Sequence[Forest]
    n_classes: int
    shares: bool = False
    """Trees that vote in shares read `Features`, and the others the encoded table."""

    @property
    def takes_logarithm(self) -> bool:
        """Shares of a number are its mean."""
        return self.shares and self.n_classes > 1

    def scores(self, X: Floats, numbers: Singles) -> Floats:
        scores = np.zeros((len(X), self.n_classes))
        for forest in self.forests:
            forest.add_scores(numbers if self.shares else X, range(forest.n_trees), scores, Team(1))
        return np.log(np.abs(scores) + FLOOR) if self.takes_logarithm else scores

    def to_state(self) -> State:
        return {"forests": [forest.to_state() for forest in self.forests], "shares": self.shares}

    @classmethod
    def from_state(cls, state: State, /, **known: Any) -> Self:
        shares, n_classes = value_field(state, "shares", bool), known["n_classes"]
        width = known["features"].width if shares else known["n_features"]
        saved = value_field(state, "forests", list)
        return cls([Forest.from_state(one, width, n_classes) for one in saved], n_classes, shares)


_SAVED_TYPES: dict[str, Any] = {
    "discriminant": Discriminant,
    "fourier": FourierMachine,
    "kernel": KernelMachine,
    "networks": Networks,
    "votes": Votes,
}
_CELLS_AT_ONCE = 1 << 21
_MOST_ROWS_AT_ONCE = 4_096


class Part(Saved, frozen=True):
    name: str
    factor: Annotated[float, between(0, 1e30)]
    member: Annotated[Member, tagged(_SAVED_TYPES)]


class Blended(Saved, frozen=True):
    n_features: int
    features: Features
    offsets: Annotated[Floats, "n_classes", MODERATE]
    parts: list[Part]
    effects: Annotated[list[Effect], OPTIONAL]
    """These replace their columns before anything else reads the table."""

    @property
    def n_classes(self) -> int:
        return len(self.offsets)

    def predict(self, X: Floats) -> Labels:
        return self.from_logits(X, lambda logits: logits.argmax(axis=1))

    def predict_proba(self, X: Floats) -> Floats:
        return self.from_logits(X, lambda logits: softmax(logits, axis=1))

    def from_logits(self, X: Floats, finish: Callable[[Floats], Array]) -> Array:
        X = np.asarray(X, np.float64)
        if X.ndim != 2 or X.shape[1] != self.n_features:
            raise InputError(f"X has shape {X.shape}; give rows of {self.n_features} columns")

        def answer(rows: slice) -> Array:
            numbers = self.features.transform(own := with_effects(X[rows], self.effects))
            logits = np.tile(self.offsets, (len(numbers), 1))
            for part in self.parts:
                logits += part.factor * part.member.scores(own, numbers).astype(np.float64)
            return finish(logits)

        widest = max(self.features.width, self.n_classes)
        step = int(np.clip(_CELLS_AT_ONCE // widest, 256, _MOST_ROWS_AT_ONCE))
        with Team.for_jobs(None if len(X) > step else 1) as team:
            return np.concatenate(team.map(answer, row_chunks(len(X), step)))

    def describe(self) -> str:
        *others, last = (part.name for part in self.parts)
        words = f"a blend of {', '.join(others)} and {last}" if others else last
        if any(isinstance(part.member, KernelMachine) for part in self.parts):
            return f"{words}; the saved model contains training rows"
        return words

    def _check(self, known: Known) -> None:
        require(len(self.parts) and self.n_classes, "parts", "holds no model")


class Scale(Saved, frozen=True):
    """The members learn `(asinh(y/bend) − centre)/unit`, or with no bend `(y − centre)/unit`."""

    bend: Annotated[float, between(0, 1e300)]
    centre: Annotated[float, _FINITE]
    unit: Annotated[float, between(1e-300, 1e300)]
    least: Annotated[float, between(-1e6, 1e6)]
    most: Annotated[float, between(-1e6, 1e6)]

    def inward(self, y: Floats) -> Floats:
        return ((np.arcsinh(y / self.bend) if self.bend else y) - self.centre) / self.unit

    def outward(self, scores: Floats) -> tuple[Floats, Floats]:
        """The numbers, and their slopes."""
        bent = scores.clip(self.least, self.most) * self.unit + self.centre
        if not self.bend:
            return bent, np.full(len(bent), self.unit)
        with np.errstate(over="ignore"):
            return self.bend * np.sinh(bent), self.bend * self.unit * np.cosh(bent)


class Regression(Saved, frozen=True):
    scale: Scale
    mean: Blended
    miss: list[Blended]
    """None or one. It also reads the first's score, and gives the miss ÷ the usual one, less 1."""

    @property
    def n_features(self) -> int:
        return self.mean.n_features

    def describe(self) -> str:
        return self.mean.describe()

    def predict(self, X: Floats) -> Floats:
        return self.scale.outward(self.mean.from_logits(X, np.ravel))[0]

    def with_spreads(self, X: Floats) -> tuple[Floats, Floats]:
        scores = self.mean.from_logits(X, np.ravel)
        numbers, slopes = self.scale.outward(scores)
        for blend in self.miss:
            misses = 1 + blend.from_logits(np.column_stack([X, scores]), np.ravel)
            slopes = slopes * misses.clip(LEAST_MISS, MOST_MISS)
        usual = self.scale.outward(np.zeros(1))[1]
        return numbers, (slopes / usual) ** SPREAD_POWER

    def _check(self, known: Known) -> None:
        shapes = [(one.n_features, one.n_classes) for one in (self.mean, *self.miss)]
        expected = [(self.mean.n_features + more, 1) for more in range(2)]
        require(shapes == expected[: len(shapes)], "miss", "does not match the mean")

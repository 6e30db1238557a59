"""The closed table of learners that have a name, and so can be asked for and saved."""

from typing import Any

import numpy as np

from genbound.core.arrays import Floats, Labels
from genbound.core.errors import InputError
from genbound.core.saved import Saved, tagged
from genbound.learners.blend.estimator import Blend
from genbound.learners.compression.pick_to_learn import FourierPickToLearn, PickToLearn
from genbound.learners.compression.svm import CompressedSVM
from genbound.learners.gaussian.learner import GaussianKernel, GaussianLinear
from genbound.learners.grid_vote import GridVote
from genbound.learners.progressive import ProgressiveValidation
from genbound.learners.readable.stump_search import ShortStumps
from genbound.learners.readable.tree_search import ShortTree
from genbound.learners.self_certifying import SelfCertifying
from genbound.learners.tuned_boosters import BOOSTERS, TUNED
from genbound.learners.votes.dirichlet import DirichletMarginVote, StochasticVote
from genbound.learners.votes.forest import OutOfBagForest

DEFAULT_LEARNER = "auto"


class OneClass(Saved, frozen=True):
    """The model for training rows that happen to be all of one class."""

    n_features: int
    classes_ = np.arange(1)

    @property
    def n_features_in_(self) -> int:
        return self.n_features

    def predict(self, X: Floats) -> Labels:
        return np.zeros(len(X), np.intp)

    def predict_proba(self, X: Floats) -> Floats:
        return np.ones((len(X), 1))

    def describe(self) -> str:
        return "a constant guess, since the training rows held one class"


_SELF_CERTIFYING: dict[str, type[SelfCertifying]] = {
    "dirichlet": StochasticVote,
    "dirichlet-margin": DirichletMarginVote,
    "forest": OutOfBagForest,
    "kernel": GaussianKernel,
    "linear": GaussianLinear,
    "pick-to-learn": PickToLearn,
    "pick-to-learn-fourier": FourierPickToLearn,
    "progressive": ProgressiveValidation,
    "stumps": ShortStumps,
    "svm": CompressedSVM,
    "tree": ShortTree,
}

LEARNERS: dict[str, Any] = {"auto": Blend, **TUNED, **_SELF_CERTIFYING}
"""Each is either `SelfCertifying` or has the parameter `categorical_features`."""

_SAVED_TYPES = {
    **BOOSTERS,
    **{f"tuned-{name}": kind for name, kind in TUNED.items()},
    **_SELF_CERTIFYING,
    "blend": Blend,
    "grid-vote": GridVote,
    "one-class": OneClass,
}
learner_state, learner_from_state = tagged(_SAVED_TYPES)


def make_learner(name: str) -> Any:
    if name not in LEARNERS:
        raise InputError(f"there is no learner {name!r}; choose from {', '.join(LEARNERS)}")
    return LEARNERS[name]()


def self_certifying_learners() -> dict[str, SelfCertifying]:
    return {name: make() for name, make in _SELF_CERTIFYING.items()}


def is_ours(estimator: Any) -> bool:
    """Whether it takes the matrix that a `TableEncoder` makes."""
    return type(estimator) in _SAVED_TYPES.values()


def can_save(estimator: Any) -> bool:
    """One of ours cannot be saved if it wraps another estimator."""
    return is_ours(estimator) and getattr(estimator, "estimator", None) is None

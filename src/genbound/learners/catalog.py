"""The closed table of learners that have a name, and so can be asked for and saved."""

from typing import Any

from genbound.core.errors import InputError
from genbound.core.saved import tagged
from genbound.learners.blend.estimator import Blend
from genbound.learners.compression.pick_to_learn import PickToLearn
from genbound.learners.compression.svm import CompressedSVM
from genbound.learners.constant import OneClass
from genbound.learners.gaussian.learner import GaussianKernel, GaussianLinear
from genbound.learners.grid_vote import BOOSTERS, GridVote
from genbound.learners.progressive import ProgressiveValidation
from genbound.learners.readable.stump_search import ShortStumps
from genbound.learners.readable.tree_search import ShortTree
from genbound.learners.self_certifying import SelfCertifying
from genbound.learners.tuned_boosters import (
    TunedAdaBoost,
    TunedAdaBoostStar,
    TunedArcGV,
    TunedLPBoost,
)
from genbound.learners.votes.dirichlet import DirichletMarginVote, StochasticVote
from genbound.learners.votes.forest import OutOfBagForest

DEFAULT_LEARNER = "auto"

_TUNED = {
    "adaboost": TunedAdaBoost,
    "adaboost-star": TunedAdaBoostStar,
    "arc-gv": TunedArcGV,
    "lpboost": TunedLPBoost,
}
_SELF_CERTIFYING: dict[str, type[SelfCertifying]] = {
    "dirichlet": StochasticVote,
    "dirichlet-margin": DirichletMarginVote,
    "forest": OutOfBagForest,
    "kernel": GaussianKernel,
    "linear": GaussianLinear,
    "pick-to-learn": PickToLearn,
    "progressive": ProgressiveValidation,
    "stumps": ShortStumps,
    "svm": CompressedSVM,
    "tree": ShortTree,
}

LEARNERS: dict[str, Any] = {"auto": Blend, **_TUNED, **_SELF_CERTIFYING}
"""Each is either `SelfCertifying` or has the parameter `categorical_features`."""

_SAVED_TYPES = {
    **BOOSTERS,
    **{f"tuned-{name}": kind for name, kind in _TUNED.items()},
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

"""Learning from experts, one round at a time, with guarantees that hold on every sequence."""

from genbound.online.learners import (
    AdaHedge,
    CertifiedExperts,
    Hedge,
    RandomizedWeightedMajority,
    WeightedMajority,
)

__all__ = [
    "AdaHedge",
    "CertifiedExperts",
    "Hedge",
    "RandomizedWeightedMajority",
    "WeightedMajority",
]

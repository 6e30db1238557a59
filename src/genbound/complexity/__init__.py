"""The complexity of a class of predictors, measured on data, and the certificates that follow."""

from genbound.complexity._base import HypothesisClass, Member
from genbound.complexity._calculus import AbsoluteConvexHull, Contraction, Scaled, Sum, Union
from genbound.complexity._certify import ERMClassifier, SRMClassifier, certify
from genbound.complexity._counted import Halfspaces, Trees
from genbound.complexity._custom import Custom, Network
from genbound.complexity._linear import Kernel, Linear
from genbound.complexity._listed import Finite, Stumps
from genbound.complexity._measure import Complexity, maximum_discrepancy, rademacher
from genbound.complexity._on_points import (
    chaining,
    covering_numbers,
    find_shattered,
    growth,
    shatters,
)

__all__ = [
    "AbsoluteConvexHull",
    "Complexity",
    "Contraction",
    "Custom",
    "ERMClassifier",
    "Finite",
    "Halfspaces",
    "HypothesisClass",
    "Kernel",
    "Linear",
    "Member",
    "Network",
    "SRMClassifier",
    "Scaled",
    "Stumps",
    "Sum",
    "Trees",
    "Union",
    "certify",
    "chaining",
    "covering_numbers",
    "find_shattered",
    "growth",
    "maximum_discrepancy",
    "rademacher",
    "shatters",
]

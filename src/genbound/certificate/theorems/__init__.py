"""The closed table of theorems that a certificate can rest on, one family to a module.

An id never changes its meaning: a changed formula gets a new id.
"""

from genbound.certificate.theorems import (
    classes,
    descriptions,
    held_out,
    measures,
    norms,
    stochastic,
    votes,
)
from genbound.certificate.theorems.record import Evidence, PredictorKind, Theorem

__all__ = ["THEOREMS", "Evidence", "PredictorKind", "Theorem"]

FAMILIES = stochastic, held_out, norms, measures, classes, votes, descriptions

THEOREMS: dict[str, Theorem] = {
    name: theorem for family in FAMILIES for name, theorem in family.THEOREMS.items()
}

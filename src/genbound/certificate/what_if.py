"""Evidence that was not observed, for diagnostics. No certificate is issued from it."""

import math

import numpy as np

from genbound.certificate.claim import Claim
from genbound.certificate.theorems import Evidence

# The formulas give one idea one name, so these cover every theorem.
_COMPLEXITIES = (
    *("bits", "distance", "kept", "kl", "log_growth", "log_growth_2n", "log_ratio"),
    *("rademacher", "vc_dimension"),
)
_COUNTS = ("errors", "n", "n_pairs", "total_loss", "only_first", "only_second", "disagreements")
_WEIGHTS = ("counts", "other_counts", "sized_for", "weight", "part_of", "positives", "negatives")


def without_complexity(evidence: Evidence) -> Evidence:
    # A vote of several models cannot have been picked from fewer.
    least = dict.fromkeys(_COMPLEXITIES, 0) | {"models": np.size(evidence.get("errors", 0))}
    return {name: least.get(name, value) for name, value in evidence.items()}


def with_more_rows(evidence: Evidence, factor: float) -> Evidence:
    """What `factor` times the rows would give at the same observed rates."""
    larger = dict(evidence)
    for name in evidence.keys() & _COUNTS:
        larger[name] = np.round(np.multiply(evidence[name], float(factor))).tolist()
    for name in evidence.keys() & _WEIGHTS if "n" in evidence else ():
        larger[name] = np.multiply(evidence[name], larger["n"] / evidence["n"]).tolist()
    if "counts" in evidence and "n" not in evidence:  # a histogram shares a row between two levels
        n_rows = round(sum(evidence["counts"]))
        larger["counts"] = np.multiply(evidence["counts"], round(n_rows * factor) / n_rows).tolist()
    if terms := evidence.get("terms"):
        larger["terms"] = [{**t, "evidence": with_more_rows(t["evidence"], factor)} for t in terms]
    for name in evidence.keys() & {"log_growth", "log_growth_2n"}:
        larger[name] *= math.log(larger["n"] + 1) / math.log(evidence["n"] + 1)
    for name in evidence.keys() & {"data_norm", "column_norm"}:  # Euclidean norms over the rows
        larger[name] *= math.sqrt(factor)
    if "rademacher" in evidence:
        larger["rademacher"] /= math.sqrt(factor)
    return larger


def grown(claim: Claim, factor: float) -> Claim:
    return Claim(claim.theorem, with_more_rows(claim.evidence, factor), claim.delta)

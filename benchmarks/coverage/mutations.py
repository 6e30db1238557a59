"""Faults between the counting and the formula, applied to the claims that a run has recorded.

The model, candidate and threshold stay those that the sound code chose, so no second run is needed.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from benchmarks.coverage.simulation import DOUBLED, DROPPED, UNDIVIDED, Outcome
from genbound.certificate.claim import Claim

Evidence = dict[str, Any]
_ERRORS = ("errors", "only_first", "disagreements")
_WEIGHTS = ("counts", "other_counts", "sized_for", "positives", "negatives")
_COUNTS = (*_ERRORS, *_WEIGHTS, "only_second", "n", "n_pairs", "draws")
_RATES = ("risk", "tandem_risk", "margin_risk", "mean")


def _throughout(change: Callable[[Evidence], Evidence], evidence: Any) -> Any:
    """Also in the evidence of a sum's terms, a recursion's stages and a sampled rate."""
    if isinstance(evidence, list):
        return [_throughout(change, item) for item in evidence]
    if not hasattr(evidence, "items"):
        return evidence
    inner = {name: _throughout(change, value) for name, value in evidence.items()}
    return inner | change(inner)


def _picked(evidence: Evidence) -> tuple[str, ...]:
    """Pick-to-Learn counts its errors as the rows that it keeps."""
    return () if "errors" in evidence else ("kept",)


def _doubled(claim: Claim, delta: float) -> Claim:
    """Every row is counted twice."""

    def twice(found: Evidence) -> Evidence:
        names = found.keys() & {*_COUNTS, *_picked(found), *["weight"] * ("part_of" in found)}
        return {name: np.multiply(found[name], 2).tolist() for name in names}

    return Claim(claim.theorem, _throughout(twice, claim.evidence), claim.delta)


def _dropped(claim: Claim, delta: float) -> Claim:
    def fewer(found: Evidence) -> Evidence:
        whole = found.keys() & {*_ERRORS, *_picked(found)}
        changes = {name: np.rint(np.multiply(found[name], 0.9)).astype(int) for name in whole}
        changes |= {name: 0.9 * found[name] for name in found.keys() & _RATES}
        for name in found.keys() & {"levels", "differences", *["losses"] * ("counts" in found)}:
            losses, counts = np.array(found[name]), np.array(found["counts"])
            changes[name] = np.append(losses, losses.clip(max=0))
            changes["counts"] = np.append(0.9 * counts, 0.1 * counts)
        if "concerned" in found:
            changes["concerned"] = np.tile(found["concerned"], 2)
        return changes

    return Claim(claim.theorem, _throughout(fewer, claim.evidence), claim.delta)


def _undivided(claim: Claim, delta: float) -> Claim:
    """Each share of the budget gets all of δ, and so does each part within a formula."""
    evidence = dict(claim.evidence)
    if "grid_size" in evidence:
        evidence["grid_size"] = 1
    if "surrogate_delta" in evidence:
        evidence["surrogate_delta"] *= 1e-9
    parts = evidence.get("parts", 1) * len(evidence.get("tradeoffs", [1]))
    if isinstance(evidence.get("errors"), list) and "shares" not in evidence:
        parts *= evidence.get("models", len(evidence["errors"]))
    return Claim(claim.theorem, evidence, min(delta * parts, 0.999))


MUTATIONS = {UNDIVIDED: _undivided, DOUBLED: _doubled, DROPPED: _dropped}


def mutated(outcome: Outcome, name: str) -> Outcome:
    mutation = MUTATIONS[name]
    return outcome.changed(lambda one: replace(one, claim=mutation(one.claim, outcome.delta)))

"""The theorems for scores, strata, and measures that are made of other bounds."""

from collections.abc import Callable
from dataclasses import replace
from itertools import permutations
from math import log
from operator import itemgetter, mul
from typing import Any

from genbound import bounds
from genbound.bounds import curves, scores, sign_off, strata
from genbound.certificate import evidence as records
from genbound.certificate.theorems.held_out import HOLDOUT
from genbound.certificate.theorems.record import Evidence, Theorem
from genbound.certificate.theorems.sign_off import (
    PAD,
    SUMMANDS,
    histogram_mean,
    histogram_rows,
    term_bound,
    term_observed,
    term_rows,
    with_randomized,
)

N_BINS = 10
_MOST_PAIRED_SLICES = 12
Terms = list[records.Summand]


def _theorem(title: str, formula: Any, record: Any, observed: Any, rows: Any) -> Theorem:
    return replace(
        HOLDOUT, title=title, formula=formula, record=record, observed=observed, rows=rows
    )


def _with_lower(name: str, theorem: Theorem, lower: Callable[..., float]) -> dict[str, Theorem]:
    return {name: theorem, f"{name}-lower": replace(theorem, formula=lower)}


def _rest(upper: Any) -> float:
    return max(1 - float(upper) - PAD, 0.0)


def _stratified_lower(errors: list[int], n: list[int], shares: list[float], delta: float) -> float:
    """Statement: `R ≥ 1 − stratified(n − errors, n, shares, δ)`."""
    return _rest(
        bounds.stratified([b - a for a, b in zip(errors, n, strict=True)], n, shares, delta)
    )


def _stratified_mean(evidence: Evidence) -> float:
    each = zip(evidence["errors"], evidence["n"], evidence["shares"], strict=True)
    return sum(share * errors / n for errors, n, share in each)


def _weighted_lower(losses: list[float], least: float, most: float, **rest: Any) -> float:
    """Statement: minus the `weighted_mean` of the losses with their signs changed."""
    return -sign_off.weighted_mean([-loss for loss in losses], least=-most, most=-least, **rest)


def _weighted_mean(evidence: Evidence) -> float:
    weights = list(map(mul, evidence["counts"], evidence["concerned"]))
    return sum(map(mul, evidence["losses"], weights)) / sum(weights)


def _pairs_lower(risk: float, n: int, delta: float) -> float:
    """Statement: `R ≥ 1 − auc_pairs(1 − risk, n, δ)`."""
    return _rest(bounds.auc_pairs(1 - risk, n, delta))


def _blocks_lower(levels: list[float], **rest: Any) -> float:
    """Statement: one minus `auc_blocks` for the shares of rightly ordered pairs."""
    return _rest(scores.auc_blocks([1 - level for level in levels], **rest))


def _placements_lower(levels: list[float], other_levels: list[float], **rest: Any) -> float:
    """Statement: one minus `auc_placements` for the shares of rightly ordered pairs."""
    own, others = ([1 - level for level in side] for side in (levels, other_levels))
    return _rest(scores.auc_placements(own, other_levels=others, **rest))


def _calibration(
    risk: float, second_moment: float, weight: float, part_of: float, n: int, delta: float
) -> float:
    """Statement: `R ≤ calibration(risk, second_moment, weight, δ)`, where `weight` counts the draws
    by their weights, of which the largest is 1. If they are a random part of a sample whose weight
    is `part_of`, that sets the λⱼ, and the second moment is taken as `(√second_moment + u)²`.
    """
    if not (weight <= n + 1e-6 and part_of >= 0):
        raise ValueError("the draws weigh more than their number")
    whole = bounds.calibration(risk, second_moment, weight, delta)
    if not part_of:
        return whole
    return min(scores.calibration_limit(risk, second_moment, weight, -log(delta), part_of) + PAD, 1)


def _calibration_lower(risk: float, part_of: float, delta: float, **rest: Any) -> float:
    """Statement: R is at least `risk` less what `calibration` adds to 0 at `δ/2¹⁰`, which pays for
    the sign in each bin. For a part of a sample it is at least 0.
    """
    slack = 1.0 if part_of else _calibration(0, part_of=0, delta=delta / 2**N_BINS, **rest)
    return max(risk - slack - PAD, 0.0)


def _of_curve(formula: Callable[..., float]) -> Callable[..., float]:
    def bound(risk: float, **curve: Any) -> float:
        return formula(**curve)

    bound.__doc__ = formula.__doc__
    return bound


def _as_f1(overlap_loss: float) -> float:
    return overlap_loss / (2 - overlap_loss)


def _f1(terms: Terms, delta: float) -> float:
    """Statement: `1 − F1 ≤ B/(2 − B)`, where B is the term's own bound on the share of errors among
    the rows that are positive or are called so.
    """
    [term] = terms
    return min(_as_f1(term_bound(term, delta, lower=False)) + PAD, 1.0)


def _f1_lower(terms: Terms, delta: float) -> float:
    """Statement: `1 − F1 ≥ B/(2 − B)`, where B is the term's own lower bound."""
    [term] = terms
    return max(_as_f1(term_bound(term, delta, lower=True)) - PAD, 0.0)


def _controlled(terms: Terms, target: float, delta: float) -> float:
    """Statement: `R ≤ max(target, B)`, where B is the term's own bound. The intervals or sets were
    grown on these rows until B was within the target. That choice is free, since they are nested.
    """
    [term] = terms
    return max(target, term_bound(term, delta, lower=False))


def _worst(terms: Terms, names: list[str], most: float, delta: float) -> float:
    """Statement: the highest R of any slice is at most the highest of the slices' own bounds, each
    at the whole δ, since only that of the truly worst must hold. A slice with no term has `most`.
    """
    found = [term_bound(term, delta, lower=False) for term in terms]
    return max(found) if len(terms) == len(names) else most


def _worst_lower(terms: Terms, names: list[str], most: float, delta: float) -> float:
    """Statement: the highest R is at least the highest lower bound, each of S at `δ/S`."""
    return max(term_bound(term, delta / len(names) * (1 - PAD), lower=True) for term in terms)


def _gap(terms: Terms, names: list[str], most: float, delta: float) -> float:
    """Statement: the widest `Rᵢ − Rⱼ` is at most the highest bound for an ordered pair of slices,
    each at the whole δ. For counts in up to 12 slices that is the largest
    `Bin⁺(kᵢ, nᵢ, Φ(−z₁)) − Bin⁻(kⱼ, nⱼ, Φ(−z₂))` with `Σ (z + 3a)² ≤ c`, where a is the unit
    vector along `1/√n` and c the 1 − δ quantile of `χ²₂(9)`. Otherwise it is the one's upper bound
    less the other's lower, each at δ/2. A slice without terms gives `most`.
    """
    if len(terms) != 2 * len(names):
        return most
    uppers, lowers = terms[::2], terms[1::2]
    are_counts = all(term["theorem"] in ("holdout", "holdout-lower") for term in terms)
    if are_counts and len(names) <= _MOST_PAIRED_SLICES:
        pairs = permutations(range(len(names)), 2)
        return max(
            strata.rate_gap(uppers[i]["evidence"], lowers[j]["evidence"], delta) for i, j in pairs
        )
    highs, lows = (
        [term_bound(term, delta / 2 * (1 - PAD), lower=side is lowers) for term in side]
        for side in (uppers, lowers)
    )
    return min(_widest(highs, lows) + PAD * most, most)


def _widest(highs: list[float], lows: list[float]) -> float:
    lowest = sorted(range(len(lows)), key=lows.__getitem__)[:2]
    return max(
        (high - lows[j] for i, high in enumerate(highs) for j in lowest if j != i), default=0
    )


def _gap_observed(evidence: Evidence) -> float:
    figures = list(map(term_observed, evidence["terms"]))
    return _widest(figures[::2], figures[1::2])


def _rows_of_terms(evidence: Evidence) -> int:
    return sum(term_rows(term) for term in evidence["terms"] if term["weight"] > 0)


_N = itemgetter("n")
_RISK = itemgetter("risk")
_DETERMINISTIC = {
    **_with_lower(
        "stratified",
        _theorem(
            "bound on a weighted sum of independent binomial rates",
            bounds.stratified,
            records.StratumCounts,
            _stratified_mean,
            lambda evidence: sum(evidence["n"]),
        ),
        _stratified_lower,
    ),
    **_with_lower(
        "weighted",
        _theorem(
            "betting bound on a weighted mean (after Waudby-Smith and Ramdas, 2024)",
            sign_off.weighted_mean,
            records.Weighted,
            _weighted_mean,
            _N,
        ),
        _weighted_lower,
    ),
    **_with_lower(
        "auc-pairs",
        _theorem(
            "binomial bound on a U-statistic (after Hoeffding, 1963, and Bentkus, 2004)",
            bounds.auc_pairs,
            records.Pairs,
            _RISK,
            _N,
        ),
        _pairs_lower,
    ),
    **_with_lower(
        "auc-blocks",
        _theorem(
            "betting bound on a U-statistic (after Hoeffding, 1963)",
            scores.auc_blocks,
            records.Blocks,
            histogram_mean,
            histogram_rows,
        ),
        _blocks_lower,
    ),
    **_with_lower(
        "auc-placements",
        _theorem(
            "betting bound on a U-statistic, with the spread of both classes' placements",
            scores.auc_placements,
            records.Placements,
            histogram_mean,
            _N,
        ),
        _placements_lower,
    ),
    **_with_lower(
        "calibration",
        _theorem(
            "empirical Bernstein bound on binned calibration (after Fan, Grama and Liu, 2015)",
            _calibration,
            records.Residuals,
            _RISK,
            _N,
        ),
        _calibration_lower,
    ),
    **_with_lower(
        "average-precision",
        _theorem(
            "the area under bands that hold at every cut-off",
            _of_curve(curves.precision_shortfall),
            records.Curve,
            _RISK,
            _N,
        ),
        _of_curve(curves.precision_shortfall_lower),
    ),
    **_with_lower(
        "f1",
        _theorem(
            "a bound on the overlap of true and called positives, as F1",
            _f1,
            records.Wrapped,
            lambda evidence: _as_f1(term_observed(evidence["terms"][0])),
            lambda evidence: term_rows(evidence["terms"][0]),
        ),
        _f1_lower,
    ),
    **_with_lower(
        "worst",
        _theorem(
            "the highest of the slices' bounds",
            _worst,
            records.Slices,
            lambda evidence: max(map(term_observed, evidence["terms"])),
            _rows_of_terms,
        ),
        _worst_lower,
    ),
    "risk-control": _theorem(
        "a tolerance bound on nested intervals or sets (Wilks, 1941; Bates et al., 2021)",
        _controlled,
        records.Controlled,
        lambda evidence: term_observed(evidence["terms"][0]),
        lambda evidence: term_rows(evidence["terms"][0]),
    ),
    "gap": _theorem(
        "the highest bound on a difference of two slices",
        _gap,
        records.Slices,
        _gap_observed,
        _rows_of_terms,
    ),
}
SUMMANDS.update(_DETERMINISTIC)
THEOREMS = with_randomized(_DETERMINISTIC)

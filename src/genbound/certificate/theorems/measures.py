"""Theorems for measures of scores, and for measures that are made of other bounds: their terms."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import permutations
from math import log
from typing import Any

from genbound import bounds
from genbound.bounds import curves, scores, strata
from genbound.certificate import evidence as records
from genbound.certificate.theorems import held_out
from genbound.certificate.theorems.held_out import PAD, histogram_mean, histogram_rows, rest_of
from genbound.certificate.theorems.record import Evidence, Theorem, with_variants

N_BINS = 10
_MOST_PAIRED_SLICES = 12
Terms = list[records.Summand]


def _pairs_lower(risk: float, n: int, delta: float) -> float:
    """Statement: `R ≥ 1 − auc_pairs(1 − risk, n, δ)`."""
    return rest_of(bounds.auc_pairs(1 - risk, n, delta))


def _blocks_lower(levels: list[float], **rest: Any) -> float:
    """Statement: one minus `auc_blocks` for the shares of rightly ordered pairs."""
    return rest_of(scores.auc_blocks([1 - level for level in levels], **rest))


def _placements_lower(levels: list[float], other_levels: list[float], **rest: Any) -> float:
    """Statement: one minus `auc_placements` for the shares of rightly ordered pairs."""
    own, others = ([1 - level for level in side] for side in (levels, other_levels))
    return rest_of(scores.auc_placements(own, other_levels=others, **rest))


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


def term_bound(term: records.Summand, delta: float, *, lower: bool) -> float:
    if term["theorem"].endswith("-lower") != lower:
        raise ValueError("a term is bounded from the wrong side")
    return float(_OF_TERMS[term["theorem"]].formula(**term["evidence"], delta=delta))


def term_observed(term: records.Summand) -> float:
    return _OF_TERMS[term["theorem"]].observed(term["evidence"])


def term_rows(term: records.Summand) -> int:
    return _OF_TERMS[term["theorem"]].rows(term["evidence"])


def upper_terms(evidence: Evidence) -> Terms:
    return [term for term in evidence.get("terms", ()) if term["weight"] > 0]


def _rows_of_terms(evidence: Evidence) -> int:
    return sum(map(term_rows, upper_terms(evidence)))


def _sum(terms: Terms, parts: int, unseen: float, delta: float) -> float:
    """Statement: `R ≤ Σ weight·B + unseen`, where B is each term's own bound at `δ/parts`: from
    above for a positive weight, and from below for a negative one.
    """
    if not 0 < len(terms) <= parts or unseen < 0:
        raise ValueError("each term needs one of the parts of delta")
    share, total = delta / parts * (1 - PAD), unseen + PAD
    for term in terms:
        total += term["weight"] * term_bound(term, share, lower=term["weight"] < 0)
    return min(total, 1.0)


def _sum_lower(terms: Terms, parts: int, unseen: float, delta: float) -> float:
    """Statement: `R ≥ Σ weight·B`, where B is each term's own lower bound at `δ/parts`."""
    if not 0 < len(terms) <= parts or min(term["weight"] for term in terms) < 0:
        raise ValueError("each term needs one of the parts of delta, and a positive weight")
    share = delta / parts * (1 - PAD)
    return max(sum(t["weight"] * term_bound(t, share, lower=True) for t in terms) - PAD, 0.0)


def _sum_observed(evidence: Evidence) -> float:
    total = sum(term["weight"] * term_observed(term) for term in evidence["terms"])
    return total / (1 - evidence["unseen"])


def _sum_rows(evidence: Evidence) -> int:
    """The classes of a macro-F1 share their rows, as do all terms under strata."""
    own = upper_terms(evidence)
    overlap = any(term["theorem"].startswith(("f1", "weighted")) for term in own)
    return (max if overlap else sum)(map(term_rows, own))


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


_of_one_term = partial(Theorem, rows=lambda evidence: term_rows(evidence["terms"][0]))
_of_slices = partial(Theorem, rows=_rows_of_terms, record=records.Slices)
_SUM = Theorem(
    "sum of bounds that share δ (union bound)",
    _sum,
    observed=_sum_observed,
    rows=_sum_rows,
    record=records.Sum,
)
_DETERMINISTIC = {
    "auc-pairs": Theorem(
        "binomial bound on a U-statistic (after Hoeffding, 1963, and Bentkus, 2004)",
        bounds.auc_pairs,
        lower=_pairs_lower,
        record=records.Pairs,
    ),
    "auc-blocks": Theorem(
        "betting bound on a U-statistic (after Hoeffding, 1963)",
        scores.auc_blocks,
        lower=_blocks_lower,
        observed=histogram_mean,
        rows=histogram_rows,
        record=records.Blocks,
    ),
    "auc-placements": Theorem(
        "betting bound on a U-statistic, with the spread of both classes' placements",
        scores.auc_placements,
        lower=_placements_lower,
        observed=histogram_mean,
        record=records.Placements,
    ),
    "calibration": Theorem(
        "empirical Bernstein bound on binned calibration (after Fan, Grama and Liu, 2015)",
        _calibration,
        lower=_calibration_lower,
        record=records.Residuals,
    ),
    "average-precision": Theorem(
        "the area under bands that hold at every cut-off",
        _of_curve(curves.precision_shortfall),
        lower=_of_curve(curves.precision_shortfall_lower),
        record=records.Curve,
    ),
    "sum": replace(_SUM, lower=_sum_lower),
    "anytime-sum": replace(_SUM, title=f"anytime-valid {_SUM.title}", assumptions=held_out.LOOKS),
    "f1": _of_one_term(
        "a bound on the overlap of true and called positives, as F1",
        _f1,
        lower=_f1_lower,
        observed=lambda evidence: _as_f1(term_observed(evidence["terms"][0])),
        record=records.Wrapped,
    ),
    "risk-control": _of_one_term(
        "a tolerance bound on nested intervals or sets (Wilks, 1941; Bates et al., 2021)",
        _controlled,
        observed=lambda evidence: term_observed(evidence["terms"][0]),
        record=records.Controlled,
    ),
    "worst": _of_slices(
        "the highest of the slices' bounds",
        _worst,
        lower=_worst_lower,
        observed=lambda evidence: max(map(term_observed, evidence["terms"])),
    ),
    "gap": _of_slices(
        "the highest bound on a difference of two slices", _gap, observed=_gap_observed
    ),
}
THEOREMS = with_variants(_DETERMINISTIC)
_OF_TERMS = {
    name: theorem
    for name, theorem in (held_out.THEOREMS | THEOREMS).items()
    if theorem.held_out and theorem.predictor == "deterministic"
}

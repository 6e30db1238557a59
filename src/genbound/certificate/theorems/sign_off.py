"""The theorems for a fixed model's measures on held rows."""

from dataclasses import replace
from operator import mul
from statistics import fmean
from typing import Any

from genbound import bounds
from genbound.certificate import evidence as records
from genbound.certificate.theorems.held_out import HOLDOUT
from genbound.certificate.theorems.record import INDEPENDENT_DRAWS, Evidence, Theorem

LOOKS = (
    "Rows were labelled in an order that does not depend on whether the model is right.",
    "Each row keeps its prediction from one look to the next; none is drawn again.",
)
CLASSES = (
    "The mean is over the classes that these rows have, and any others that the model lists. "
    "A class of the population that is neither is left out."
)
_UNUSED = "Neither model was trained, tuned, distilled or calibrated on the unlabelled rows."
PAD = 2.0**-40


def histogram_rows(evidence: Evidence) -> int:
    return round(sum(evidence["counts"]))


def histogram_mean(evidence: Evidence) -> float:
    values = evidence.get("levels") or evidence["differences"]
    counts, shares = evidence["counts"], evidence.get("concerned")
    weights = counts if shares is None else list(map(mul, counts, shares))
    total = sum(value * weight for value, weight in zip(values, weights, strict=True))
    return total / (histogram_rows(evidence) if shares is None else sum(weights))


def _balanced(evidence: Evidence) -> float:
    return fmean(errors / n for errors, n in zip(evidence["errors"], evidence["n"], strict=True))


def term_bound(term: records.Summand, delta: float, *, lower: bool) -> float:
    if term["theorem"].endswith("-lower") != lower:
        raise ValueError("a term is bounded from the wrong side")
    return float(SUMMANDS[term["theorem"]].formula(**term["evidence"], delta=delta))


def term_observed(term: records.Summand) -> float:
    return SUMMANDS[term["theorem"]].observed(term["evidence"])


def term_rows(term: records.Summand) -> int:
    return SUMMANDS[term["theorem"]].rows(term["evidence"])


def _sum(terms: list[records.Summand], parts: int, unseen: float, delta: float) -> float:
    """Statement: `R ≤ Σ weight·B + unseen`, where B is each term's own bound at `δ/parts`: from
    above for a positive weight, and from below for a negative one.
    """
    if not 0 < len(terms) <= parts or unseen < 0:
        raise ValueError("each term needs one of the parts of delta")
    total = unseen + PAD
    for term in terms:
        share = delta / parts * (1 - PAD)
        total += term["weight"] * term_bound(term, share, lower=term["weight"] < 0)
    return min(total, 1.0)


def _sum_lower(terms: list[records.Summand], parts: int, unseen: float, delta: float) -> float:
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
    own = [term for term in evidence["terms"] if term["weight"] > 0]
    overlap = any(term["theorem"].startswith(("f1", "weighted")) for term in own)
    return (max if overlap else sum)(map(term_rows, own))


def _like(title: str, formula: Any, **changes: Any) -> Theorem:
    """Each holds the model fixed, as the hold-out does."""
    return replace(HOLDOUT, title=title, formula=formula, **changes)


def _bets(formula: Any, record: type[records.Record], *, anytime: bool = False) -> Theorem:
    return _like(
        "anytime-valid " * anytime
        + "betting bound on a histogram (after Waudby-Smith and Ramdas, 2024)",
        formula,
        observed=histogram_mean,
        rows=histogram_rows,
        record=record,
        assumptions=LOOKS * anytime,
    )


_ANYTIME = "anytime-valid binomial bound (Ville, 1939; Robbins, 1970)"
_SIMPLE = {
    "holdout-lower": _like(HOLDOUT.title, bounds.holdout_lower),
    "anytime": _like(_ANYTIME, bounds.anytime, assumptions=LOOKS),
    "anytime-lower": _like(_ANYTIME, bounds.anytime_lower, assumptions=LOOKS),
    "histogram": _bets(bounds.histogram_mean, records.Histogram),
    "histogram-lower": _bets(bounds.histogram_mean_lower, records.Histogram),
    "histogram-difference": _bets(bounds.histogram_difference, records.Differences),
    "anytime-histogram": _bets(bounds.anytime_mean, records.Histogram, anytime=True),
    "anytime-histogram-lower": _bets(bounds.anytime_mean_lower, records.Histogram, anytime=True),
    "anytime-histogram-difference": _bets(
        bounds.anytime_difference, records.Differences, anytime=True
    ),
    "paired": _like(
        "exact paired bound (after McNemar, 1947)",
        bounds.paired_conditional,
        observed=lambda counts: (counts["only_first"] - counts["only_second"]) / counts["n"],
        record=records.Paired,
    ),
}
_SIMPLE |= {
    name.replace("histogram", "histogram-ratio"): replace(
        theorem,
        title=theorem.title.replace("a histogram", "a ratio of means"),
        record=records.RatioOfDifferences if "difference" in name else records.Ratio,
    )
    for name, theorem in _SIMPLE.items()
    if "histogram" in name
}
_SUM = _like(
    "sum of bounds that share δ (union bound)",
    _sum,
    observed=_sum_observed,
    rows=_sum_rows,
    record=records.Sum,
)
_DETERMINISTIC = {
    **_SIMPLE,
    "balanced": _like(
        "mean of an exact binomial bound for each class (Clopper and Pearson, 1934)",
        bounds.balanced_error,
        observed=_balanced,
        rows=lambda evidence: sum(evidence["n"]),
        assumptions=(CLASSES,),
        record=records.ClassCounts,
    ),
    "sum": _SUM,
    "sum-lower": replace(_SUM, formula=_sum_lower),
    "anytime-sum": replace(_SUM, title=f"anytime-valid {_SUM.title}", assumptions=LOOKS),
    "transfer": _like(
        "the original's bound plus an exact binomial bound on the disagreement",
        bounds.transfer,
        observed=lambda evidence: evidence["disagreements"] / evidence["n"],
        observed_as="Disagreement",
        assumptions=(_UNUSED,),
        record=records.Record,
    ),
}
SUMMANDS = {"holdout": HOLDOUT, **_DETERMINISTIC}
"""The theorems that can bound a term of another."""


def with_randomized(theorems: dict[str, Theorem]) -> dict[str, Theorem]:
    return theorems | {
        f"{name}-randomized": replace(
            theorem, predictor="randomized", assumptions=(*theorem.assumptions, INDEPENDENT_DRAWS)
        )
        for name, theorem in theorems.items()
        if not name.startswith("anytime")  # such a model would draw again at each look
    }


THEOREMS = with_randomized(_DETERMINISTIC)

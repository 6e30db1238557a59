"""The theorems for a fixed model's measures on held rows."""

from dataclasses import replace
from operator import mul
from statistics import fmean
from typing import Any

from genbound import bounds
from genbound.certificate import evidence as records
from genbound.certificate.theorems.held_out import HOLDOUT
from genbound.certificate.theorems.record import INDEPENDENT_DRAWS, Evidence, Theorem

_LOOKS = (
    "Rows were labelled in an order that does not depend on whether the model is right.",
    "Each row keeps its prediction from one look to the next; none is drawn again.",
)
CLASSES = (
    "The mean is over the classes of the truth, and any others that the model lists as its own."
)
_UNUSED = "Neither model was trained, tuned, distilled or calibrated on the unlabelled rows."
_PAD = 2.0**-40


def _histogram_rows(evidence: Evidence) -> int:
    return round(sum(evidence["counts"]))


def _histogram_mean(evidence: Evidence) -> float:
    values = evidence.get("levels") or evidence["differences"]
    counts, shares = evidence["counts"], evidence.get("concerned")
    weights = counts if shares is None else list(map(mul, counts, shares))
    total = sum(value * weight for value, weight in zip(values, weights, strict=True))
    return total / (_histogram_rows(evidence) if shares is None else sum(weights))


def _balanced(evidence: Evidence) -> float:
    return fmean(errors / n for errors, n in zip(evidence["errors"], evidence["n"], strict=True))


def _sum(terms: list[records.Summand], parts: int, unseen: float, delta: float) -> float:
    """Statement: `R ≤ Σ weight·B + unseen`, where B is each term's own bound at `δ/parts`: from
    above for a positive weight, and from below for a negative one.
    """
    if not 0 < len(terms) <= parts or unseen < 0:
        raise ValueError("each term needs one of the parts of delta")
    total = unseen + _PAD
    for term in terms:
        if term["theorem"].endswith("-lower") != (term["weight"] < 0):
            raise ValueError("only a negative weight takes a lower bound")
        formula = _SUMMANDS[term["theorem"]].formula
        total += term["weight"] * formula(**term["evidence"], delta=delta / parts * (1 - _PAD))
    return min(total, 1.0)


def _sum_observed(evidence: Evidence) -> float:
    terms = evidence["terms"]
    total = sum(t["weight"] * _SUMMANDS[t["theorem"]].observed(t["evidence"]) for t in terms)
    return total / (1 - evidence["unseen"])


def _sum_rows(evidence: Evidence) -> int:
    own = (term for term in evidence["terms"] if term["weight"] > 0)
    return sum(_SUMMANDS[term["theorem"]].rows(term["evidence"]) for term in own)


def _like(title: str, formula: Any, **changes: Any) -> Theorem:
    """Each holds the model fixed, as the hold-out does."""
    return replace(HOLDOUT, title=title, formula=formula, **changes)


def _bets(formula: Any, record: type[records.Record], *, anytime: bool = False) -> Theorem:
    return _like(
        "anytime-valid " * anytime
        + "betting bound on a histogram (after Waudby-Smith and Ramdas, 2024)",
        formula,
        observed=_histogram_mean,
        rows=_histogram_rows,
        record=record,
        assumptions=_LOOKS * anytime,
    )


_ANYTIME = "anytime-valid binomial bound (Ville, 1939; Robbins, 1970)"
_SIMPLE = {
    "holdout-lower": _like(HOLDOUT.title, bounds.holdout_lower),
    "anytime": _like(_ANYTIME, bounds.anytime, assumptions=_LOOKS),
    "anytime-lower": _like(_ANYTIME, bounds.anytime_lower, assumptions=_LOOKS),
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
_SUMMANDS = {"holdout": HOLDOUT, **_SIMPLE}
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
    "anytime-sum": replace(_SUM, title=f"anytime-valid {_SUM.title}", assumptions=_LOOKS),
    "transfer": _like(
        "the original's bound plus an exact binomial bound on the disagreement",
        bounds.transfer,
        observed=lambda evidence: evidence["disagreements"] / evidence["n"],
        observed_as="Disagreement",
        assumptions=(_UNUSED,),
        record=records.Record,
    ),
}
THEOREMS = _DETERMINISTIC | {
    f"{name}-randomized": replace(
        theorem, predictor="randomized", assumptions=(*theorem.assumptions, INDEPENDENT_DRAWS)
    )
    for name, theorem in _DETERMINISTIC.items()
    if not name.startswith("anytime")  # such a model would draw again at each look
}

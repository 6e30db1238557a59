"""Theorems for a mean loss on rows that the model did not see."""

from collections.abc import Callable
from dataclasses import replace
from operator import mul
from statistics import fmean
from typing import Any

from genbound import bounds
from genbound.bounds.sign_off import weighted_mean
from genbound.certificate import evidence as records
from genbound.certificate.theorems.record import (
    INDEPENDENT_DRAWS,
    Evidence,
    Theorem,
    error_rate,
    with_variants,
)

LOOKS = (
    "Rows were labelled in an order that does not depend on whether the model is right.",
    "Each row keeps its prediction from one look to the next; none is drawn again.",
)
CLASSES = (
    "The mean is over the classes that these rows have, and any others that the model lists. "
    "A class of the population that is neither is left out."
)
_UNUSED = "Neither model was trained, tuned, distilled or calibrated on the unlabelled rows."
_FIXED_EXPERTS = "Each expert is a fixed rule, made without these rows."
PAD = 2.0**-40


def rest_of(upper: Any) -> float:
    """A lower bound, from an upper bound on the complement."""
    return max(1 - float(upper) - PAD, 0.0)


def histogram_rows(evidence: Evidence) -> int:
    return round(sum(evidence["counts"]))


def histogram_mean(evidence: Evidence) -> float:
    values = evidence.get("levels") or evidence.get("losses") or evidence["differences"]
    counts, shares = evidence["counts"], evidence.get("concerned")
    weights = counts if shares is None else list(map(mul, counts, shares))
    total = sum(value * weight for value, weight in zip(values, weights, strict=True))
    return total / (histogram_rows(evidence) if shares is None else sum(weights))


def _balanced_mean(evidence: Evidence) -> float:
    return fmean(errors / n for errors, n in zip(evidence["errors"], evidence["n"], strict=True))


def _stratified_mean(evidence: Evidence) -> float:
    each = zip(evidence["errors"], evidence["n"], evidence["shares"], strict=True)
    return sum(share * errors / n for errors, n, share in each)


def _stratified_lower(errors: list[int], n: list[int], shares: list[float], delta: float) -> float:
    """Statement: `R ≥ 1 − stratified(n − errors, n, shares, δ)`."""
    right = [rows - wrong for wrong, rows in zip(errors, n, strict=True)]
    return rest_of(bounds.stratified(right, n, shares, delta))


def _weighted_lower(losses: list[float], least: float, most: float, **rest: Any) -> float:
    """Statement: minus the `weighted_mean` of the losses with their signs changed."""
    return -weighted_mean([-loss for loss in losses], least=-most, most=-least, **rest)


def _bets(name: str, upper: Any, lower: Any, difference: Any) -> dict[str, Theorem]:
    """For a mean and for a difference of two. With weights, each is a ratio of means."""
    anytime = name.startswith("anytime")
    title = "anytime-valid " * anytime + "betting bound on {} (after Waudby-Smith and Ramdas, 2024)"
    return {
        name + suffix: Theorem(
            title.format("a ratio of means" if "ratio" in suffix else "a histogram"),
            difference if "difference" in suffix else upper,
            lower=None if "difference" in suffix else lower,
            observed=histogram_mean,
            rows=histogram_rows,
            record=record,
            assumptions=LOOKS * anytime,
        )
        for suffix, record in (
            ("", records.Histogram),
            ("-difference", records.Differences),
            ("-ratio", records.Ratio),
            ("-ratio-difference", records.RatioOfDifferences),
        )
    }


def _cross_fitted(form: str, formula: Callable[..., Any], total: Callable[[Any], int]) -> Theorem:
    return Theorem(
        f"K-fold mixture bound, {form} (after Blum, Kalai and Langford, 1999)",
        formula,
        predictor="randomized",
        holds_fixed="the estimator or its settings",
        observed=lambda evidence: total(evidence["errors"]) / total(evidence["n"]),
        rows=lambda evidence: total(evidence["n"]),
        assumptions=(
            "Whatever learns from rows (scaling, selection, tuning) is inside the estimator.",
            "Each new row gets a model drawn afresh; a vote or a refitted model is not covered.",
        ),
        observed_as="Out-of-fold error",
    )


def _vote_of_experts(risk: float, n: int, tradeoffs: Any, delta: float) -> Any:
    """Statement: `R ≤ 2·bounds.progressive_grid(risk, n, δ, tradeoffs)`."""
    return min(1.0, 2 * bounds.progressive_grid(risk, n, delta, tradeoffs))


_HOLDOUT = Theorem(
    "exact binomial hold-out bound (Clopper and Pearson, 1934)",
    bounds.holdout,
    lower=bounds.holdout_lower,
    observed=error_rate,
    record=records.Count,
)
_OF_ONE_MODEL = {
    "holdout": _HOLDOUT,
    "anytime": replace(
        _HOLDOUT,
        title="anytime-valid binomial bound (Ville, 1939; Robbins, 1970)",
        formula=bounds.anytime,
        lower=bounds.anytime_lower,
        assumptions=LOOKS,
    ),
    **_bets(
        "histogram", bounds.histogram_mean, bounds.histogram_mean_lower, bounds.histogram_difference
    ),
    **_bets(
        "anytime-histogram",
        bounds.anytime_mean,
        bounds.anytime_mean_lower,
        bounds.anytime_difference,
    ),
    "paired": Theorem(
        "exact paired bound (after McNemar, 1947)",
        bounds.paired_conditional,
        observed=lambda counts: (counts["only_first"] - counts["only_second"]) / counts["n"],
        record=records.Paired,
    ),
    "balanced": Theorem(
        "mean of an exact binomial bound for each class (Clopper and Pearson, 1934)",
        bounds.balanced_error,
        observed=_balanced_mean,
        rows=lambda evidence: sum(evidence["n"]),
        assumptions=(CLASSES,),
        record=records.ClassCounts,
    ),
    "stratified": Theorem(
        "bound on a weighted sum of independent binomial rates",
        bounds.stratified,
        lower=_stratified_lower,
        observed=_stratified_mean,
        rows=lambda evidence: sum(evidence["n"]),
        record=records.StratumCounts,
    ),
    "weighted": Theorem(
        "betting bound on a weighted mean (after Waudby-Smith and Ramdas, 2024)",
        weighted_mean,
        lower=_weighted_lower,
        observed=histogram_mean,
        record=records.Weighted,
    ),
    "transfer": Theorem(
        "the original's bound plus an exact binomial bound on the disagreement",
        bounds.transfer,
        observed=lambda evidence: evidence["disagreements"] / evidence["n"],
        observed_as="Disagreement",
        assumptions=(_UNUSED,),
    ),
}
THEOREMS = with_variants(_OF_ONE_MODEL) | {
    "progressive": Theorem(
        "progressive validation bound (after Blum, Kalai and Langford, 1999)",
        bounds.progressive_grid,
        predictor="randomized",
        holds_fixed="the encoding and the first model",
        assumptions=(INDEPENDENT_DRAWS,),
    ),
    "online-to-batch": Theorem(
        "online-to-batch bound (after Cesa-Bianchi, Conconi and Gentile, 2004)",
        bounds.progressive_grid,
        predictor="randomized",
        holds_fixed="the experts",
        assumptions=(_FIXED_EXPERTS, "An expert is drawn independently for each prediction."),
        observed_as="Online loss",
    ),
    "online-to-batch-vote": Theorem(
        "twice the online-to-batch bound (after Cesa-Bianchi, Conconi and Gentile, 2004)",
        _vote_of_experts,
        holds_fixed="the experts",
        assumptions=(_FIXED_EXPERTS,),
        observed_as="Online loss",
    ),
    "kfold-union": _cross_fitted("fold by fold", bounds.kfold_union, sum),
    "kfold-pooled": _cross_fitted("from the total of errors", bounds.kfold_pooled, int),
}

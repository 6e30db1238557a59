"""Theorems for models that did not see the rows on which they are scored."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from genbound import bounds
from genbound.certificate.evidence import Count
from genbound.certificate.theorems.record import INDEPENDENT_DRAWS, Theorem, error_rate

HOLDOUT = Theorem(
    "exact binomial hold-out bound (Clopper and Pearson, 1934)",
    bounds.holdout,
    holds_fixed="the model",
    observed=error_rate,
    record=Count,
)


_FIXED_EXPERTS = "Each expert is a fixed rule, made without these rows."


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


THEOREMS: dict[str, Theorem] = {
    "holdout": HOLDOUT,
    "holdout-randomized": replace(
        HOLDOUT,
        predictor="randomized",
        assumptions=(INDEPENDENT_DRAWS,),
    ),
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

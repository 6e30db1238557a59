"""Bounds in which every row both trains and tests: progressive validation, folds and experts."""

import numpy as np

from genbound.bounds._formula import Real, Reals, formula, per_item, risk_bound, round_up
from genbound.bounds._kl import upper_inverse
from genbound.bounds._terms import catoni_inverse, confidence, deviation
from genbound.bounds.held_out import per_class


@formula("randomized")
def progressive_kl(total_loss: Real, n: Real, delta: Real) -> Real:
    """Progressive validation: each row is scored by the model trained on the rows before it.

    Statement: `R ≤ kl⁺(⌈total_loss⌉/n, ln(n/δ)/n)`, where R is the mean risk of the n successive
    models. This also turns an online learner's loss into a bound on its risk.

    Assumptions: the losses are in [0, 1], and n and the order of the rows do not depend on the
    data. The last model alone is not covered, and `holdout` is not valid on these losses.

    Source: after Blum, Kalai and Langford (1999); proved in bounds/METHOD.md.
    """
    return upper_inverse(np.ceil(total_loss) / n, confidence(delta, n) / n)


@formula("randomized", clips=True)
def progressive_hoeffding(risk: Real, n: Real, delta: Real) -> Real:
    """Progressive validation in its square-root form.

    Statement: `R ≤ risk + √(ln(1/δ)/(2n))`.

    Assumptions: as for `progressive_kl`.

    Source: Blum, Kalai and Langford (1999); proved in bounds/METHOD.md.
    """
    return risk + deviation(n, confidence(delta))


@formula("randomized", clips=True)
def progressive_grid(risk: Real, n: Real, delta: Real, tradeoffs: Reals) -> Real:
    """Progressive validation that pays for a few values of λ instead of n counts.

    Statement: `R ≤ (1 − exp(−λ·risk − ln(J/δ)/n))/(1 − e^(−λ))` at the best of the J `tradeoffs`.

    Assumptions: as for `progressive_kl`, and the tradeoffs were fixed beforehand.

    Source: after Catoni (2007); proved in bounds/METHOD.md.
    """
    grid = np.asarray(tradeoffs)
    each = catoni_inverse(per_item(risk), per_item(confidence(delta, grid.size) / n), grid)
    return np.min(each, axis=-1)


@formula("randomized")
def kfold_union(errors: Reals, n: Reals, delta: Real) -> Real:
    """Cross-validation, with one hold-out bound for each fold's model.

    Statement: `R ≤ Σ (n_j/Σn)·Bin⁺(errors_j, n_j, δ/K)`, for the predictor that uses fold j's
    model with probability `n_j/Σn`. The vote with those weights has at most twice that risk.

    Assumptions: the folds do not depend on the data, and nothing in fold j's model, tuning
    included, saw fold j. A model refitted on all rows is not covered.

    Source: after Blum, Kalai and Langford (1999); proved in bounds/METHOD.md.
    """
    return risk_bound(np.average(per_class(errors, n, delta), axis=-1, weights=n))


@formula("randomized")
def kfold_pooled(errors: Real, n: Real, folds: Real, delta: Real) -> Real:
    """Cross-validation, from the total of the out-of-fold errors.

    Statement: `R ≤ kl⁺(errors/n, folds·(1 + ln(1/δ))/n)`, for the predictor of `kfold_union`.

    Assumptions: as for `kfold_union`. Choose between the two before seeing the errors.

    Source: after Blum, Kalai and Langford (1999); proved in bounds/METHOD.md.
    """
    return upper_inverse(errors / n, folds / n * (1 + confidence(delta)))


@formula("quantity")
def weighted_majority_mistakes(best_loss: Real, experts: Real, shrink: Real = 0.5) -> Real:
    """The most mistakes that the weighted majority can make.

    Statement: `(best_loss·ln(1/β) + ln experts)/ln(2/(1+β))`, where β is `shrink`.

    Assumptions: the losses are 0 or 1, and the experts start with equal weights.

    Source: Littlestone and Warmuth (1994).
    """
    return round_up((np.log(experts) - best_loss * np.log(shrink)) / -np.log1p((shrink - 1) / 2))


@formula("quantity")
def randomized_majority_loss(best_loss: Real, experts: Real, shrink: Real = 0.5) -> Real:
    """The most expected loss from following an expert drawn by weight.

    Statement: `(best_loss·ln(1/β) + ln experts)/(1 − β)`, where β is `shrink`.

    Assumptions: the losses are in [0, 1], and each expert's weight is β to the power of its loss.

    Source: Littlestone and Warmuth (1994); Freund and Schapire (1997).
    """
    return round_up((np.log(experts) - best_loss * np.log(shrink)) / (1 - shrink))


@formula("quantity")
def hedge_regret(experts: Real, rounds: Real, learning_rate: Real | None = None) -> Real:
    """The most by which exponential weights can trail the best expert.

    Statement: `ln(experts)/η + η·rounds/8`, which is `√(rounds·ln(experts)/2)` at the best rate,
    `η = √(8·ln(experts)/rounds)`.

    Assumptions: the losses are in [0, 1], and the weights are proportional to exp(−η·total loss).

    Source: Freund and Schapire (1997); Cesa-Bianchi and Lugosi (2006).
    """
    if learning_rate is None:
        return round_up(np.sqrt(rounds / 2 * np.log(experts)))
    return round_up(np.log(experts) / learning_rate + learning_rate * rounds / 8)


@formula("quantity")
def adahedge_regret(best_loss: Real, experts: Real, rounds: Real) -> Real:
    """The most by which AdaHedge, which tunes its own rate, can trail the best expert.

    Statement: `2·√(best_loss·(rounds − best_loss)·ln(experts)/rounds) + (16/3)·ln(experts) + 2`.

    Assumptions: the losses are in [0, 1], and the rate is ln(experts) over the mixability gap so
    far.

    Source: de Rooij, van Erven, Grünwald and Koolen (2014); proved in bounds/METHOD.md.
    """
    spread = best_loss / rounds * (rounds - best_loss) * np.log(experts)
    return round_up(2 * np.sqrt(spread) + 16 / 3 * np.log(experts) + 2)

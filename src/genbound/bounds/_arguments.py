"""Every argument name in `genbound.bounds`: what it means and which values it takes."""

import math
import sys
from dataclasses import dataclass

_LARGEST = sys.float_info.max
_SMALLEST = math.ulp(0.0)
_BELOW_ONE = math.nextafter(1.0, 0.0)


@dataclass(frozen=True)
class Range:
    """The doubles from `low` to `high`, both included."""

    words: str
    low: float
    high: float = _LARGEST
    whole: bool = False


@dataclass(frozen=True)
class Argument:
    range: Range
    meaning: str
    at_most: str = ""
    """The name of another argument that this one cannot exceed."""


COUNT = Range("a whole number, 0 or more", 0, whole=True)
SIZE = Range("a whole number, 1 or more", 1, whole=True)
TWO_OR_MORE = Range("a whole number, 2 or more", 2, whole=True)
RATE = Range("between 0 and 1", 0, 1)
OPEN_RATE = Range("above 0 and below 1", _SMALLEST, _BELOW_ONE)
POSITIVE_RATE = Range("above 0 and at most 1", _SMALLEST, 1)
POSITIVE = Range("a finite number above 0", _SMALLEST)
NOT_NEGATIVE = Range("a finite number, 0 or more", 0)
COMPLEXITY = Range("0 or more, or inf", 0, math.inf)
FINITE = Range("a finite number", -_LARGEST)
ANY_NUMBER = Range("a number", -math.inf, math.inf)
MARGIN = Range("between -1 and 1", -1, 1)

ARGUMENTS = {
    # The sample
    "n": Argument(SIZE, "rows on which the bound is evaluated"),
    "errors": Argument(COUNT, "rows that the model gets wrong", at_most="n"),
    "risk": Argument(RATE, "mean loss on the rows (the empirical risk)"),
    "delta": Argument(OPEN_RATE, "total probability that the statement fails"),
    "true_risk": Argument(RATE, "mean loss on the whole population"),
    "divergence": Argument(COMPLEXITY, "largest kl allowed between two rates, in nats"),
    "variance": Argument(Range("between 0 and 0.5", 0, 0.5), "sample variance, divided by n − 1"),
    "losses": Argument(RATE, "each row's loss, in an order that does not depend on the losses"),
    "second_moment": Argument(RATE, "the mean squared residual, which is the Brier score"),
    "levels": Argument(NOT_NEGATIVE, "the values that the loss takes"),
    "differences": Argument(FINITE, "the values of the first model's loss less the second's"),
    "counts": Argument(NOT_NEGATIVE, "rows at each value; a row may be shared between two"),
    "concerned": Argument(RATE, "the share of each group's rows that its loss is the mean of"),
    "stake_cap": Argument(OPEN_RATE, "largest share of its wealth that one bet may lose"),
    "gap": Argument(POSITIVE_RATE, "distance between the true and the empirical risk"),
    "total_loss": Argument(NOT_NEGATIVE, "sum of the losses on the rows", at_most="n"),
    "folds": Argument(SIZE, "folds of the cross-validation", at_most="n"),
    "shares": Argument(RATE, "each class's share of the population; they sum to 1"),
    "groups": Argument(SIZE, "independent groups of rows", at_most="n"),
    "size_cap": Argument(SIZE, "most rows that any group can have, known beforehand"),
    "loss_cap": Argument(
        POSITIVE, "largest value that the loss or cost can take, known beforehand"
    ),
    "mean_loss": Argument(NOT_NEGATIVE, "mean loss or cost on the rows", at_most="loss_cap"),
    # Choices that cost delta
    "models": Argument(SIZE, "models in the class, counting every one that was looked at"),
    "bits": Argument(COMPLEXITY, "length of the model in a prefix-free code fixed beforehand"),
    "prior_weight": Argument(RATE, "the model's weight; over all models they sum to at most 1"),
    "grid_size": Argument(SIZE, "settings fixed beforehand, among which this one was chosen"),
    "grid_index": Argument(SIZE, "position, from 1, in an endless list fixed beforehand"),
    # Growth functions
    "vc_dimension": Argument(COMPLEXITY, "an upper bound on the VC dimension of the class"),
    "log_growth": Argument(COMPLEXITY, "ln of the most labellings that the class gives n points"),
    "log_growth_2n": Argument(COMPLEXITY, "the same as log_growth, but for 2n points"),
    "pseudo_dimension": Argument(SIZE, "pseudo-dimension of the class of losses"),
    "features": Argument(SIZE, "columns of the data matrix"),
    "leaves": Argument(SIZE, "most leaves that a tree may have"),
    "classes": Argument(TWO_OR_MORE, "distinct labels"),
    "rounds": Argument(SIZE, "rounds of boosting or of online play"),
    "widths": Argument(SIZE, "units in each layer, from the input to the single output"),
    # Rademacher complexity
    "rademacher": Argument(COMPLEXITY, "Rademacher complexity: no absolute value, no factor 2"),
    "rademachers": Argument(COMPLEXITY, "the Rademacher complexity of each class"),
    "correlation": Argument(MARGIN, "mean over sign draws of the best correlation with the signs"),
    "discrepancy": Argument(MARGIN, "largest gap in the class between the two halves' risks"),
    "draws": Argument(SIZE, "independent random draws"),
    "vector_norm": Argument(NOT_NEGATIVE, "largest 2-norm of a model's n outputs"),
    "weight_norm": Argument(NOT_NEGATIVE, "cap on the norm of the weights, fixed beforehand"),
    "data_norm": Argument(NOT_NEGATIVE, "Frobenius norm of the data; for a kernel, √trace"),
    "column_norm": Argument(NOT_NEGATIVE, "largest 2-norm of a column of the data"),
    "radius": Argument(POSITIVE, "largest root mean square of a model's outputs on the rows"),
    "scales": Argument(POSITIVE, "radii of the covers, in root mean square"),
    "log_covering": Argument(COMPLEXITY, "ln of the covering number at each scale"),
    # Margins
    "margin": Argument(ANY_NUMBER, "a row's margin: above 0 where the prediction is right"),
    "theta": Argument(POSITIVE, "margin threshold"),
    "margin_risk": Argument(RATE, "share of the rows whose margin is at most theta"),
    "lipschitz": Argument(POSITIVE, "Lipschitz constant of the cost"),
    "total_weight": Argument(POSITIVE, "cap on the sum of the voters' weights, fixed beforehand"),
    "committee": Argument(SIZE, "voters sampled in the proof; left out, the best of a grid"),
    "round_errors": Argument(RATE, "weighted error of each round's voter"),
    "normalisers": Argument(NOT_NEGATIVE, "each round's sum of row weights before rescaling"),
    "concentration": Argument(POSITIVE, "sum of the Dirichlet posterior's parameters"),
    "distance": Argument(COMPLEXITY, "2-norm of the weights less the prior's mean"),
    "offset": Argument(NOT_NEGATIVE, "margin threshold of the smoothed loss, fixed beforehand"),
    # PAC-Bayes
    "kl": Argument(COMPLEXITY, "KL(posterior ‖ prior), in nats"),
    "entropy": Argument(COMPLEXITY, "entropy of the posterior, in nats"),
    "tradeoff": Argument(POSITIVE, "λ, which weighs the empirical risk against the complexity"),
    "tradeoffs": Argument(POSITIVE, "values of λ, fixed beforehand"),
    "total_rows": Argument(SIZE, "all rows, including those that the prior saw"),
    "prior_rows": Argument(COUNT, "rows on which the prior was learnt", at_most="total_rows"),
    "sampling_delta": Argument(OPEN_RATE, "the part of delta that pays for sampling"),
    "log_ratio": Argument(ANY_NUMBER, "ln(posterior density / prior density) at the drawn model"),
    "first_risk": Argument(RATE, "empirical risk at the first stage or level"),
    "first_kl": Argument(COMPLEXITY, "KL at the first stage or level, in nats"),
    "first_n": Argument(SIZE, "rows on which the first stage is evaluated"),
    "stages": Argument(TWO_OR_MORE, "stages in all, fixed beforehand"),
    "previous_bound": Argument(RATE, "the bound of the stage before"),
    "discount": Argument(OPEN_RATE, "γ, the weight of the previous stage's loss"),
    "not_better": Argument(RATE, "rate at which the new draw errs or the previous draw is right"),
    "wrong": Argument(RATE, "rate at which the new draw errs"),
    "worse": Argument(RATE, "mean positive part of the new loss less the previous loss"),
    "better": Argument(RATE, "mean negative part of the new loss less the previous loss"),
    "posterior": Argument(RATE, "the posterior's weights, or its Dirichlet parameters"),
    "prior": Argument(RATE, "the prior's weights, or its Dirichlet parameters"),
    "posterior_mean": Argument(FINITE, "the posterior's mean of each parameter"),
    "posterior_variance": Argument(POSITIVE, "the posterior's variance of each parameter"),
    "prior_mean": Argument(FINITE, "the prior's mean of each parameter"),
    "prior_variance": Argument(POSITIVE, "the prior's variance of each parameter"),
    "risks": Argument(RATE, "the empirical risk of each model"),
    "inverse_temperature": Argument(NOT_NEGATIVE, "weight of the risk against the KL, such as λn"),
    # Votes and pairs of models
    "tandem_risk": Argument(RATE, "rate at which two independently drawn voters are both wrong"),
    "disagreement": Argument(RATE, "rate at which two independently drawn voters disagree"),
    "n_pairs": Argument(COUNT, "rows on which pairs of voters are evaluated; left out, n"),
    "shift": Argument(
        Range("a finite number below 0.5", -1e150, math.nextafter(0.5, 0)),
        "μ, the centre of the second moment; left out, the best one",
    ),
    "right_weight": Argument(NOT_NEGATIVE, "sum of the right voters' Dirichlet parameters"),
    "wrong_weight": Argument(NOT_NEGATIVE, "sum of the wrong voters' Dirichlet parameters"),
    "surrogate_bound": Argument(RATE, "the bound on the surrogate's risk"),
    "surrogate_delta": Argument(OPEN_RATE, "the part of delta that the surrogate's bound spent"),
    "disagreements": Argument(COUNT, "rows on which the two models disagree", at_most="n"),
    "only_first": Argument(COUNT, "rows that only the first model gets wrong"),
    "only_second": Argument(COUNT, "rows that only the second model gets wrong"),
    "kept": Argument(COUNT, "rows from which the model is rebuilt", at_most="n"),
    # Networks
    "spectral_norms": Argument(POSITIVE, "an upper bound on each layer's spectral norm"),
    "frobenius_norms": Argument(NOT_NEGATIVE, "an upper bound on each layer's Frobenius norm"),
    "row_norm_sums": Argument(NOT_NEGATIVE, "each layer's (2,1) distance from its reference"),
    "path_norm": Argument(NOT_NEGATIVE, "cap on an output's sum over paths of ∏|weight|"),
    "layers": Argument(SIZE, "weight matrices in the network"),
    "width": Argument(SIZE, "most units in any layer, the input included"),
    "grid_bits": Argument(NOT_NEGATIVE, "log₂ of a further factor on grid_size, too large to form"),
    "parameter_counts": Argument(SIZE, "parameters on which each stage of tests depends"),
    "sign_tests": Argument(SIZE, "each stage's tests for one input, times their degree"),
    "outputs": Argument(SIZE, "output units"),
    "noise": Argument(POSITIVE, "standard deviation of the Gaussian noise on each weight"),
    "input_norm": Argument(POSITIVE, "cap on the 2-norm of every input in the population"),
    # Online learning
    "experts": Argument(SIZE, "experts to choose among"),
    "best_loss": Argument(NOT_NEGATIVE, "total loss of the best expert", at_most="rounds"),
    "shrink": Argument(OPEN_RATE, "factor on the weight of an expert who errs"),
    "learning_rate": Argument(POSITIVE, "η; left out, the best one for this many rounds"),
    # Planning
    "target": Argument(OPEN_RATE, "the risk to be certified"),
    "power": Argument(
        Range("at least 0.5 and below 1", 0.5, _BELOW_ONE), "wanted probability of success"
    ),
}

OPTIONS = {
    "clip": "cut the result at the largest possible risk; turn it off to see how vacuous it is",
    "observed": "the complexity was measured on these rows; if false, it bounds the expectation",
    "capped": "the cost was cut at 1 before it was averaged",
    "ordered": "rebuilding needs the kept rows in a stated order",
    "intercept": "the vote has a constant term",
    "two_sided": "use the equation that also leaves room for a lower bound",
    "form": "which of the published forms, named before the rows are seen",
    "cost": "the cost function",
    "measure": "which measure",
}
"""The meanings of the arguments that are flags or words."""

"""AdaBoost, and arc-gv and AdaBoost*, whose other steps raise the least margin.

The margin of those two is 1 − 2 × the share of the votes against a row, for any number of classes.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from genbound.core.arrays import Floats
from genbound.core.errors import InputError, check_positive, check_setting
from genbound.learners.boosting.booster import Booster
from genbound.learners.boosting.loops import COSTS, Problem
from genbound.learners.boosting.rounds import WORST_ROW, WORST_VOTER, Steps
from genbound.trees.workspace import EXPONENTIAL, GINI

_DEFAULT_LEARNING_RATE = {"discrete": 1.0, "real": 0.15}


@dataclass(eq=False, repr=False, kw_only=True)
class AdaBoostClassifier(Booster):
    """Discrete and real AdaBoost on stumps or deeper trees, with gaps and categories.

    Args:
        n_estimators: the most rounds. A perfect or a useless voter ends the fit sooner.
        max_depth: of a tree. None means stumps, unless `max_leaf_nodes` is given.
        max_leaf_nodes: grows each tree best first, to at most this many leaves.
        algorithm: "discrete" (SAMME), where a tree casts one vote, or "real" (SAMME.R), where each
            leaf rates its confidence.
        cost: "exponential", "logistic" or, for two classes, "hinge". The last two are discrete.
        learning_rate: multiplies every vote. None means 1 for "discrete" and 0.15 for "real".
        estimator: any scikit-learn classifier, as the weak learner in place of genbound's trees.
            One that takes no `sample_weight` is fitted on weighted resamples.
        max_bins: the most bins for a numeric feature. None tries every threshold.
        categorical_features: a mask, positions or names of columns that hold codes 0, 1, 2, ... or
            NaN. A frame's text and category columns are always categorical, and its dates are read
            as days since 1970.
        n_jobs: threads; None uses every core. The model does not depend on it.
        random_state: seeds the copies of `estimator` and their resamples. Our trees need none.

    Attributes:
        classes_: the sorted labels.
        n_estimators_: the number of voters kept.
        estimator_weights_: each voter's largest vote, in log odds.
        estimator_errors_: each voter's weighted error in its round.
        tree_depths_: the depth of each of genbound's own trees; `leaf_counts_` has their leaves.
        estimators_: the fitted copies of `estimator`, if one is given.

    Examples:
        >>> genbound.AdaBoostClassifier(50).fit(X, y).score(X, y)
        1.0
    """

    algorithm: str = "discrete"
    cost: str = "exponential"
    learning_rate: float | None = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = self.cost != "hinge"
        return tags

    @property
    def _name(self) -> str:
        if self.cost == "exponential":
            return f"{self.algorithm} AdaBoost"
        return f"boosting of the {self.cost} cost"

    def _steps(self, problem: Problem) -> Steps:
        rate = float(self.learning_rate or _DEFAULT_LEARNING_RATE[self.algorithm])
        return Steps(1 / problem.size, self.algorithm == "real", rate)

    def _criterion(self, problem: Problem) -> int:
        if self.algorithm == "discrete":
            return super()._criterion(problem)
        # √(W₊W₋) is the loss after a full step. A short step follows the gradient, and Gini is
        # the least-squares fit to that.
        full_step = problem.n_classes == 2 and self._steps(problem).learning_rate >= 1
        return EXPONENTIAL if full_step else GINI

    def _probabilities(self, scores: Floats) -> Floats:
        if self.cost == "logistic":
            # The cost is least where a class's probability is proportional to 1 + exp(its lead).
            rivals = scores.sum(axis=1, keepdims=True) - scores
            scores = np.logaddexp(0, scores - rivals / (scores.shape[1] - 1))
        return super()._probabilities(scores)

    def _check_problem(self, problem: Problem) -> None:
        super()._check_problem(problem)
        if self.cost == "hinge" and problem.n_classes > 2:
            raise InputError(
                "Only binary classification is supported. With more classes the hinge cost can "
                "settle on a wrong one; give cost='logistic'"
            )

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_setting("cost", self.cost, self.cost in COSTS, "'exponential', 'logistic' or 'hinge'")
        plain = self.cost == "exponential" and self.estimator is None
        offered = self.algorithm == "discrete" or (self.algorithm == "real" and plain)
        algorithms = "'discrete' or 'real'" if plain else "'discrete' with this cost or estimator"
        check_setting("algorithm", self.algorithm, offered, algorithms)
        if self.learning_rate is not None:
            check_positive("learning_rate", self.learning_rate)


@dataclass(eq=False, repr=False, kw_only=True)
class ArcGVClassifier(Booster):
    """Breiman's arc-gv. A vote shrinks as its voter's edge nears the least margin so far.

    While that margin is negative the votes are longer than AdaBoost's, and at −1 infinite, so they
    are cut at `max_vote`, in log odds. The other arguments and the attributes are those of
    `AdaBoostClassifier`.

    Examples:
        >>> least = genbound.ArcGVClassifier().fit(X, y).margins(X, y).min()
    """

    max_vote: float = 1.0
    _name = "arc-gv"

    def _steps(self, problem: Problem) -> Steps:
        return Steps(1 / problem.size, target=WORST_ROW, max_vote=float(self.max_vote))

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_positive("max_vote", self.max_vote)


@dataclass(eq=False, repr=False, kw_only=True)
class AdaBoostStarClassifier(Booster):
    """Rätsch and Warmuth's AdaBoost*ν, which comes within `nu` of the best least margin.

    On n rows that takes 2 ln(n)/nu² rounds. `nu=None` is the precision that `n_estimators` rounds
    afford. The other arguments and the attributes are those of `AdaBoostClassifier`.

    Examples:
        >>> model = genbound.AdaBoostStarClassifier(1000, nu=0.05).fit([[0], [1], [2]], [0, 1, 0])
    """

    nu: float | None = None
    _name = "AdaBoost*"

    def _steps(self, problem: Problem) -> Steps:
        nu = self.nu or math.sqrt(2 * math.log(problem.size) / self.n_estimators)
        return Steps(1 / problem.size, target=WORST_VOTER, slack=float(nu) / 2)  # an edge is 1 − 2e

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.nu is not None:
            check_positive("nu", self.nu, below=1)

"""The blend as an estimator: training its members, predicting, and the saved form."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.utils import check_random_state

from genbound.core.arrays import Array, Floats, Labels, Mask, Rows
from genbound.core.errors import InputError
from genbound.core.progress import report_progress
from genbound.learners._inputs import categorical_mask
from genbound.learners.blas import one_blas_thread
from genbound.learners.blend.boosting import train_boosted_trees
from genbound.learners.blend.discriminant import train_discriminant
from genbound.learners.blend.forests import train_adaboost, train_extra_trees
from genbound.learners.blend.kernels import train_kernels
from genbound.learners.blend.linear import train_linear
from genbound.learners.blend.model import Blended, Part
from genbound.learners.blend.network import train_networks
from genbound.learners.blend.pooling import pool, pool_numbers
from genbound.learners.blend.training_set import Candidate, TrainingSet
from genbound.learners.few_rows import blank_scarce_classes
from genbound.learners.folds import Groups
from genbound.learners.learner import Estimator, Learner, chosen
from genbound.trees.threads import Team

EFFORTS = {"low": 0.25, "normal": 1.0, "high": 4.0}
_FAMILIES: dict[str, Callable[[TrainingSet], list[Candidate]]] = {
    "Fitting a linear model": train_linear,
    "Fitting discriminants": train_discriminant,
    "Fitting kernel models": train_kernels,
    "Growing extra-trees": train_extra_trees,
    "Running AdaBoost": train_adaboost,
    "Boosting trees": train_boosted_trees,
    "Training neural networks": train_networks,
}
QUICK_FAMILIES = train_linear, train_extra_trees, train_boosted_trees


def blended(data: TrainingSet, families: Collection[Any] | None = None) -> tuple[Blended, Floats]:
    """With the scores that the scored rows got from members that were not trained on them."""
    trained = {}
    # AdaBoost goes last, since on a first run another process may be compiling it.
    stages = sorted(_FAMILIES.items(), key=lambda stage: stage[1] is train_adaboost)
    for number, (stage, train) in enumerate(stages):
        is_apt = not (data.is_numeric and train in (train_discriminant, train_adaboost))
        if is_apt and (families is None or train in families):
            report_progress(stage, number, len(_FAMILIES))
            trained[stage] = train(data)
    candidates = [candidate for stage in _FAMILIES for candidate in trained.get(stage, [])]
    unseen, y = [candidate.unseen for candidate in candidates], data.scored_y
    found = pool_numbers(unseen, y) if data.is_numeric else pool(unseen, y, np.bincount(data.y))
    parts = [
        Part(candidates[index].name, float(found.factors[index]), candidates[index].member)
        for index in np.argsort(-found.shares, kind="stable")
        if found.shares[index]
    ]
    scores = found.offsets + np.tensordot(found.factors, unseen, 1)
    return Blended(data.X.shape[1], data.features, found.offsets, parts, data.effects), scores


@dataclass(eq=False, repr=False)
class Blending(Estimator):
    categorical_features: Any = None
    effort: str = "normal"
    keep_rows: bool = False

    def _blend(
        self, X: Floats, y: Array, categorical: Mask, groups: Groups, quick: bool = False
    ) -> tuple[Blended, Floats, Rows]:
        """What `blended` returns, and the rows that were scored."""
        effort = chosen("effort", self.effort, EFFORTS) / (2 if quick else 1)
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        with one_blas_thread(), Team.for_jobs(None) as team:
            data = TrainingSet(X, y, categorical, effort, seed, team, groups, self.keep_rows)
            return *blended(data, QUICK_FAMILIES if quick else None), data.order[: data.n_scored]


@dataclass(eq=False, repr=False)
class Blend(Blending, Learner):
    """Every class from 0 up must occur. `unseen_` has some rows, and cross-fitted probabilities."""

    _model_type = Blended

    def fit(self, X: Floats, y: Labels, groups: Groups = None) -> Self:
        X, class_sizes = np.asarray(X, np.float64), np.bincount(y)
        if len(class_sizes) < 2 or not class_sizes.all():
            raise InputError("the classes are not 0, 1, ... with a row of each; renumber them")
        categorical = categorical_mask(self.categorical_features, X)
        X = X if self.keep_rows else blank_scarce_classes(X, y, categorical)
        model, logits, rows = self._blend(X, y, categorical, groups)
        self.unseen_ = rows, softmax(logits, axis=1)
        return self._adopt(model)

    def predict_proba(self, X: Floats) -> Floats:
        return self.model_.predict_proba(X)

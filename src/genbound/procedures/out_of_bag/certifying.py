"""Certifying a user's fitted forest from its own training table."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from genbound import bounds
from genbound.certificate.certificate import Certificate
from genbound.certificate.issue import Offer, issue, least
from genbound.certificate.records import ModelRecord
from genbound.complexity._inputs import checked_plan
from genbound.core.arrays import Array, Floats, Mask, Rows
from genbound.core.budget import Budget, check_delta
from genbound.core.diagnostic import Diagnostic
from genbound.core.errors import InputError
from genbound.core.layout import headed
from genbound.core.notebook import ShowsCertificate
from genbound.core.provenance import Provenance, holdout_rows
from genbound.core.rounding import percent
from genbound.core.row_by_row import ROW_BY_ROW
from genbound.core.sample import Sample
from genbound.evaluate.doubts import even_classes
from genbound.learners.votes.bagged import BaggedErrors, pac_bayes_theorems
from genbound.procedures.in_memory import as_labels
from genbound.procedures.out_of_bag.bagged_model import (
    BaggedModel,
    audited_outside,
    not_the_training_table,
)
from genbound.procedures.scoring import constant_guess, predictions_digest

Coverage = Literal["model", "hard vote", "weighted vote"]

_NOT_PICKED = "No member was kept or dropped after fitting."
_DESCRIPTIONS = {
    "model": "the fitted {kind}'s own predict, which equals the hard vote of its {count:,} members",
    "hard vote": "the hard vote of the {kind}'s {count:,} members, not its own soft vote",
    "weighted vote": "a reweighted hard vote of the {kind}'s {count:,} members, "
    "not its own predict",
}


@dataclass(frozen=True, eq=False, repr=False)
class CertifiedVote(ShowsCertificate):
    """The predictor that an out-of-bag certificate covers.

    The certificate's attributes, such as `risk_bound`, can be read here too.
    """

    estimator_: Any
    """A copy of the model, which later changes to the original do not reach."""
    weights_: Floats
    covers: Coverage
    """"model" if the model's own `predict` is the same function as this `predict`."""
    certificate_: Certificate
    holdout_estimate: Diagnostic

    @property
    def classes_(self) -> Array:
        return self.estimator_.classes_

    def predict(self, X: Any) -> Array:
        """The class with the most weight. A tie goes to the first in `classes_`."""
        bagged = BaggedModel(self.estimator_)
        return _vote(bagged, self.weights_, bagged.matrix(X))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "certificate_":
            raise AttributeError(name)
        return getattr(self.certificate_, name)

    def __str__(self) -> str:
        likely = self.holdout_estimate.values["bound"]
        verdict = "more" if likely < self.certificate_.risk_bound else "no more"
        estimate = f"a hold-out would probably have proved {verdict}: about {percent(likely)}"
        details = [*self.certificate_.details(), ("Estimate only", estimate)]
        return headed(self.certificate_.statement, details)

    def __repr__(self) -> str:
        return f"<CertifiedVote, covering the {self.covers}: {self.certificate_.statement}>"


def certify_out_of_bag(
    forest: Any,
    X: Any,
    y: Any,
    *,
    delta: float = 0.05,
    optimize_weights: bool = False,
    independent: bool = False,
    declare: Any = (),
) -> CertifiedVote:
    """Bound the error of a fitted forest's vote, with no rows but those that it was fitted on.

    `InputError` gives the reason wherever the bound can be seen to be invalid, as for rows that
    look dependent. The other arguments are those of `certify`.

    Args:
        forest: a scikit-learn `RandomForestClassifier`, `ExtraTreesClassifier` or
            `BaggingClassifier`, whose settings and features were not tuned or fitted on these rows.
        X: its training rows, in the same order, with their labels in `y`.
        optimize_weights: reweighs the members for a smaller bound, which gives another predictor.

    Returns:
        The vote and its `certificate_`. Use its `predict`, unless its `covers` is "model".

    Examples:
        >>> from sklearn.ensemble import RandomForestClassifier
        >>> forest = RandomForestClassifier(20, random_state=0).fit(X, y)
        >>> vote = genbound.certify_out_of_bag(forest, X, y)
    """
    delta = check_delta(delta)
    bagged = BaggedModel(deepcopy(BaggedModel.checked(forest).model))
    classes, matrix, labels = bagged.model.classes_, bagged.matrix(X), as_labels(y)
    if len(labels) != (n_rows := matrix.shape[0]):
        raise InputError(f"X has {n_rows:,} rows and y has {len(labels):,}; give each row a label")
    if ((codes := pd.Index(classes).get_indexer(labels)) < 0).any():
        raise not_the_training_table(f"the model knows no class {labels[codes < 0].tolist()[0]!r}")
    outside = audited_outside(bagged, matrix, codes)
    plan = checked_plan(X, labels, independent, declare, "an out-of-bag bound")
    errors, vote_error = _score(bagged, matrix, codes, outside)

    theorems = pac_bayes_theorems(len(classes))
    # The labels must not choose the shares, so the C-bound keeps its own with any classes.
    budget = Budget.equal(delta, pac_bayes_theorems(2))
    level = budget.delta_for(theorems[0])
    weights = np.full(len(outside), 1 / len(outside))
    if optimize_weights:
        weights = errors.best_weights(theorems, level)
    offers = [Offer(name, one, name) for name, one in errors.evidence(weights, theorems).items()]

    covers: Coverage = "model" if bagged.votes_hard else "hard vote"
    if np.ptp(weights) > 0:
        covers = "weighted vote"
    description = _DESCRIPTIONS[covers].format(kind=type(bagged.model).__name__, count=len(weights))
    digest = predictions_digest(_vote(bagged, weights, matrix))
    even = even_classes(np.bincount(codes), plan)
    certificate = issue(
        least(offers, budget),
        budget,
        plan=plan,
        rows=Provenance(0, len(codes), None),
        model=ModelRecord(description, digest, "predictions"),
        constant_guess=constant_guess(Sample(None, labels)),
        also_assumes=(_NOT_PICKED, *[ROW_BY_ROW] * (not bagged.of_trees), *even),
    )
    held = holdout_rows(n_rows, 0).certifying
    bound = bounds.holdout(round(vote_error * held), held, delta)
    estimate = Diagnostic(
        "what a hold-out would probably have proved",
        {"bound": bound, "held_rows": held, "out_of_bag_error": vote_error},
        "It supposes that a model fitted without those rows would err at the out-of-bag rate.",
    )
    return CertifiedVote(bagged.model, weights, covers, certificate, estimate)


def _score(
    bagged: BaggedModel, matrix: Any, codes: Rows, outside: Mask
) -> tuple[BaggedErrors, float]:
    """The members' errors, and the usual out-of-bag error of their vote, which proves nothing."""
    wrong = np.zeros_like(outside)
    tally = np.zeros((len(codes), len(bagged.model.classes_)), np.int32)
    for number, mask in enumerate(outside):
        rows = np.flatnonzero(mask)
        ballot = bagged.ballot(number, matrix[rows])
        wrong[number, rows] = ballot != codes[rows]
        tally[rows, ballot] += 1
    vote_error = np.mean(tally.argmax(axis=1) != codes, where=outside.any(axis=0))
    return BaggedErrors.count(wrong, outside), float(vote_error)


def _vote(bagged: BaggedModel, weights: Floats, matrix: Any) -> Array:
    rows = np.arange(matrix.shape[0])
    tally = np.zeros((len(rows), len(bagged.model.classes_)))
    # Equal weights become whole numbers, so that ties are exact.
    for number, weight in enumerate(weights / weights.max()):
        tally[rows, bagged.ballot(number, matrix)] += weight
    return bagged.model.classes_[tally.argmax(axis=1)]

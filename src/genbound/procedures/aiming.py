"""The rule for answering and any further measures, chosen on training rows alone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from genbound.certificate.goals import Goal
from genbound.certificate.plan import Plan
from genbound.core.arrays import Floats, Labels, Rows
from genbound.core.sample import Sample
from genbound.evaluate.answers import positive_position
from genbound.evaluate.roles import WEIGHT
from genbound.learners.blend.estimator import Blend
from genbound.learners.table_model import TableModel
from genbound.measures.measure import Answers, Measure
from genbound.procedures.labelled import Drawn
from genbound.procedures.scoring import class_names
from genbound.procedures.shares import RARE
from genbound.tables.labels import answer_key

_ODDS = np.exp(np.linspace(-7, 7, 141))
_SURE_ENOUGH, _LEAST_RECALL = 0.97, 0.1
_OF_ONE_SIDE = ("recall", "precision", "false-positive-rate", "positive-rate")


def with_measures_aside(estimator: Any, drawn: Drawn, train: Sample) -> Drawn:
    """For a rare class the error says little, so its AUC and recall are bounded too."""
    plan, (codes, classes) = drawn.plan, pd.factorize(train.labels)
    is_open = plan.is_plain and plan.metric == "error" and plan.positive is None
    is_binary = len(classes) == len(pd.unique(drawn.table.sample.labels)) == 2
    is_rare = 3 <= (sizes := np.bincount(codes)).min() < RARE * len(train)
    if not (is_open and is_binary and is_rare and isinstance(estimator, Blend)):
        return drawn
    rare = class_names(drawn.table.sample)[classes[sizes.argmin()]]
    return drawn.planning(aside=("auc", "recall"), positive=rare)


def aimed(model: Any, drawn: Drawn, training: Rows, n_held: int) -> Any:
    if not (isinstance(model, TableModel) and hasattr(model.learner, "unseen_")):
        return model
    (rows, probabilities), sample = vars(model.learner).pop("unseen_"), drawn.table.sample
    y = pd.Index(model.classes_).get_indexer(sample.labels[training[rows]])
    weights = drawn.marked.columns.get(WEIGHT, np.ones(len(sample)))[training[rows]]
    classes = list(map(class_names(sample).__getitem__, model.classes_.tolist()))
    trial = Trial(drawn.plan, classes, y, probabilities, weights, n_held)
    return replace(model, gains=trial.gains())


@dataclass(frozen=True)
class Trial:
    """Training rows, with probabilities from models that did not see them."""

    plan: Plan
    classes: Sequence[str]
    y: Labels
    probabilities: Floats
    weights: Floats
    n_held: int

    def gains(self) -> Floats | None:
        """By truth and answer. None where the likeliest class is the answer that the plan wants."""
        plan = self.plan
        pairs = zip(plan.goals, plan.measures, strict=True)
        goals = [g for g, m in pairs if not (m.reads_scores or m.covers or m.k or m.is_numeric)]
        means = [goal for goal in goals if not goal.is_difference and goal.scope != "gap"]
        limits = [(goal, most) for goal, most in plan.limits if goal in means]
        free = [goal.metric for goal in goals if goal in plan.reported and goal not in dict(limits)]
        if not limits and set(free) <= set(_OF_ONE_SIDE):  # which one constant answer would win
            is_precise = "precision" in free and "recall" not in free
            limits = [(Goal("recall"), 1 - _LEAST_RECALL)] * is_precise
            free = ["balanced-error"] if "recall" in free else ["precision"] * is_precise
        elif not limits:
            free = [name for name in free if name not in _OF_ONE_SIDE]
        names = {*free, *(goal.metric for goal, _ in limits)}
        is_settled = plan.cutoff is not None or plan.thresholds or plan.coverage
        if is_settled or names <= {"error", "accuracy"}:
            return None
        return min(self._rules(), key=partial(self._rank, limits, [*free, "error"][0]))

    def _rules(self) -> Iterator[Floats]:
        size, plan = len(self.classes), self.plan
        yield np.eye(size)
        if plan.costs is not None:
            yield -plan.named("cost")[1].term(self._answers).loss.reshape(size, size)
        if size == 2 or self._answers.positive is not None:
            is_positive = np.arange(size) == (self._answers.positive or 0)
            yield from (np.diag(np.where(is_positive, odds, 1.0)) for odds in _ODDS)
        shares = self.weights @ self.probabilities / self.weights.sum()
        yield from (np.diag(shares**-power) for power in (0.25, 0.5, 0.75, 1))

    def _rank(
        self, limits: list[tuple[Goal, float]], metric: str, gains: Floats
    ) -> tuple[float, float]:
        """The chance of proving every requirement, and then the bound on the `metric`."""
        said, size = (self.probabilities @ gains).argmax(axis=1), len(self.classes)
        # Half of each label is replaced by its probabilities, which are far less noisy.
        truth = (self.probabilities + np.eye(size)[self.y]) / 2 * self.weights[:, None]
        confusion = np.array([np.bincount(said, column, size) for column in truth.T], float)
        confusion /= confusion.sum()
        chance, z = 1.0, -ndtri(self.plan.delta / len(self.plan.goals))
        for goal, limit in limits:
            loss, error = self._loss(self.plan.named(goal.metric)[1], confusion)
            luck = error * np.sqrt(1 + self.n_held / len(self.y))
            chance *= ndtr((limit - loss - z * error) / luck)
        loss, error = self._loss(self.plan.named(metric)[1], confusion)
        return -min(chance, _SURE_ENOUGH), loss + z * error * (metric in _OF_ONE_SIDE)

    def _loss(self, measure: Measure, confusion: Floats) -> tuple[float, float]:
        """With its standard error on the held rows."""
        sizes, hits = confusion.sum(axis=1), confusion.diagonal()
        if measure.averages_classes:
            both = (sizes + confusion.sum(axis=0)) / 2 if measure.is_f1 else sizes
            loss, share = 1 - np.mean(hits / both), 1 / np.mean(1 / sizes) * len(sizes)
        else:
            term = measure.term(self._answers)
            masses = confusion.ravel() * term.concerned + 1e-15
            loss, share = np.average(term.loss, weights=masses), masses.sum()
            loss = loss / (2 - loss) if measure.is_f1 else loss
        draws = share * self.n_held
        error = np.sqrt((loss * (1 - loss) + 1 / draws) / draws)
        return float(measure.floor + loss * measure.span), float(error * measure.span)

    @cached_property
    def _answers(self) -> Answers:
        """One for each cell of a confusion matrix."""
        truth, said = np.divmod(np.arange(len(self.classes) ** 2), len(self.classes))
        has_one = any(measure.about_one_class for measure in self.plan.measures)
        positive = positive_position(self.plan, self.classes) if has_one else None
        key_of = partial(answer_key, exact=self.plan.exact_labels)
        return Answers(truth, [said], np.zeros(len(said), bool), positive, self.classes, key_of)

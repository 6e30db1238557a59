"""The fitted form of every boosted classifier: a weighted vote of trees, or of any classifiers."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import ClassifierMixin, clone, is_regressor
from sklearn.dummy import DummyClassifier
from sklearn.utils import check_random_state, get_tags
from sklearn.utils.validation import column_or_1d, has_fit_parameter

from genbound.core.arrays import Array, Floats, Mask
from genbound.core.errors import InputError, check_setting
from genbound.core.progress import listening, report_progress
from genbound.core.saved import State, array_field, require, value_field
from genbound.learners import _inputs
from genbound.learners.boosting.ensemble import Ensemble
from genbound.learners.boosting.loops import Problem, Votes, WeakLearner, boost, descend
from genbound.learners.boosting.rounds import Steps
from genbound.trees.forest import Forest, Tree
from genbound.trees.grower import Grower
from genbound.trees.threads import Team
from genbound.trees.workspace import ERROR, GINI


@dataclass(eq=False, repr=False, kw_only=True)
class Booster(ClassifierMixin, Ensemble):
    """A subclass says how a round's vote is sized, in `_steps`, or replaces `_vote`.

    Fitted on our own trees it has `_forest`; on the user's `estimator`, `estimators_`.
    """

    estimator: Any = None
    random_state: Any = None
    cost = "exponential"

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Boost. A whole-number weight acts as that many copies of its row."""
        X, y, weights, categorical = self._read_training(X, y, sample_weight)
        self.classes_, labels = _inputs.encode_labels(y)
        rows = np.argsort(labels, kind="stable") if self.estimator is None else np.arange(len(y))
        rows = rows[weights[rows] > 0]
        weighed_classes, labels = np.unique(labels[rows], return_inverse=True)
        problem = Problem(weights[rows], len(weighed_classes), int(self.n_estimators))
        self._check_problem(problem)

        if self.estimator is None:
            with Team.for_jobs(self.n_jobs) as team:
                table = self._binned(X, rows, problem.weights, categorical, team)
                grower = Grower(table, labels, self._limits, self._criterion(problem), team)
                forest, self.estimator_errors_ = self._grow_forest(grower, problem)
            vote_class = weighed_classes[forest.vote_class].astype(np.int32)
            self._forest = forest._replace(vote_class=vote_class)
            self.estimator_weights_ = forest.largest_votes()
        else:
            votes = self._vote(self._weak_learner(X[rows], y[rows], problem.size), problem)
            self.estimators_, self.estimator_weights_, self.estimator_errors_ = _columns(votes)
        report_progress("boosting", problem.n_rounds, problem.n_rounds)
        self.n_estimators_, self._start = len(self.estimator_weights_), np.zeros(len(self.classes_))
        return self

    def predict(self, X: Any) -> Array:
        """The class with the highest score; on a tie, the first in `classes_`."""
        winners = [scores.argmax(axis=1) for scores in self._scores(self._checked(X))]
        return self.classes_[np.concatenate(winners)]

    def decision_function(self, X: Any) -> Floats:
        """The lead of the second of two classes, or a centred score for each of more."""
        return np.concatenate([_decision(scores) for scores in self._scores(self._checked(X))])

    def predict_proba(self, X: Any) -> Floats:
        """Estimates from the scores. They are not calibrated."""
        return np.concatenate(list(map(self._probabilities, self._scores(self._checked(X)))))

    def staged_predict(self, X: Any) -> Iterator[Array]:
        """`predict` after each round."""
        return (self.classes_[scores.argmax(axis=1)] for scores in self._staged_scores(X))

    def staged_decision_function(self, X: Any) -> Iterator[Floats]:
        """`decision_function` after each round."""
        return (_decision(scores) for scores in self._staged_scores(X))

    def staged_predict_proba(self, X: Any) -> Iterator[Floats]:
        """`predict_proba` after each round."""
        return (self._probabilities(scores) for scores in self._staged_scores(X))

    def margins(self, X: Any, y: Any) -> Floats:
        """The true class's lead over its best rival, as a share of `sum(estimator_weights_)`.

        Margins lie in [-1, 1]. A row with a positive one is predicted rightly, a row with a
        negative one wrongly. A label that the model has never seen has a score of 0.
        """
        X = self._checked(X)
        with _inputs.as_input_errors():
            y = column_or_1d(y)
        if len(y) != len(X):
            raise InputError(f"X has {len(X)} rows and y has {len(y)}; give one label a row")
        index_of = {label: index for index, label in enumerate(self.classes_.tolist())}
        truth = np.array([index_of.get(label, -1) for label in y.tolist()])
        leads = []
        for scores in self._scores(X):
            own = truth[: len(scores), None] == np.arange(len(self.classes_))
            leads.append((scores * own).sum(axis=1) - (scores * ~own).max(axis=1))
            truth = truth[len(scores) :]
        # Summed in the predictor's order, so that a unanimous vote gives exactly 1.
        return np.concatenate(leads) / (np.cumsum(self.estimator_weights_)[-1] or 1.0)

    def to_state(self) -> State:
        """The fitted model as JSON values and numeric arrays. `n_jobs` is no part of it."""
        if self.estimator is not None:
            raise InputError("only genbound's own trees save as arrays; leave out estimator")
        state = self._shared_state() | {"errors": self.estimator_errors_}
        return state | {"classes": _inputs.classes_to_state(self.classes_)}

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Rebuild a model from `to_state`'s result. Raises `InputError` if that is damaged."""
        classes = _inputs.classes_from_state(value_field(state, "classes", dict))
        model = cls._from_shared_state(state, np.zeros(len(classes)))
        require(model._forest.vote_weight >= 0, "vote_weight", "holds a negative vote")
        model.classes_, model.estimator_weights_ = classes, model._forest.largest_votes()
        model.estimator_errors_ = array_field(state, "errors", np.float64, (model.n_estimators_,))
        return model

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if hasattr(self.estimator, "__sklearn_tags__"):
            tags.input_tags.allow_nan = get_tags(self.estimator).input_tags.allow_nan
        return tags

    def _steps(self, problem: Problem) -> Steps:
        raise NotImplementedError

    def _vote(self, learn: WeakLearner, problem: Problem) -> Votes:
        return descend(learn, problem, self._steps(problem), self.cost)

    def _grow_forest(self, grower: Grower, problem: Problem) -> tuple[Forest, Floats]:
        if self.cost == "exponential":
            return boost(grower, problem, self._steps(problem))

        def learn(weights: Floats) -> tuple[Tree, Mask]:
            tree, leaf_of = grower.fit_tree(weights)
            return tree, tree.votes["label"][leaf_of] != grower.rows.labels

        trees, weights, errors = _columns(self._vote(learn, problem))
        return Forest.of(trees).weighted(weights), errors

    def _weak_learner(self, X: Array, y: Array, size: float) -> WeakLearner:
        """Copies of `estimator`, fitted with weights that sum to `size`, or else on a resample."""
        with _inputs.as_input_errors():
            weak, random = self.estimator, check_random_state(self.random_state)
        weighs = has_fit_parameter(weak, "sample_weight")
        seeded = [name for name in weak.get_params() if name.split("__")[-1] == "random_state"]

        def learn(weights: Floats) -> tuple[Any, Mask]:
            shares = weights / weights.sum()
            rows = np.flatnonzero(shares) if weighs else random.choice(len(y), len(y), p=shares)
            # Many classifiers refuse rows of one class.
            voter = DummyClassifier() if (y[rows] == y[rows[0]]).all() else clone(weak)
            if type(voter) is type(weak):
                voter.set_params(**{name: random.randint(2**31 - 1) for name in seeded})
            options = {"sample_weight": size * shares[rows]} if weighs else {}
            with listening(None):
                voter.fit(X[rows], y[rows], **options)
            return voter, np.ravel(voter.predict(X)) != y

        return learn

    def _criterion(self, problem: Problem) -> int:
        return ERROR if self._limits.depth == 1 else GINI

    def _probabilities(self, scores: Floats) -> Floats:
        return softmax(scores, axis=1)

    def _check_problem(self, problem: Problem) -> None:
        if problem.n_classes < 2:
            raise InputError("the rows hold only one class; give rows of two or more classes")

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if (weak := self.estimator) is None:
            return
        usable = all(hasattr(weak, name) for name in ("__sklearn_tags__", "fit", "predict"))
        usable = usable and not isinstance(weak, type) and not is_regressor(weak)
        check_setting("estimator", weak, usable, "a scikit-learn classifier, such as GaussianNB()")
        for name in ("max_depth", "max_leaf_nodes"):
            limit = getattr(self, name)
            check_setting(name, limit, limit is None, "None; set it on the estimator")

    def _add_votes(self, X: Array, rounds: range, scores: Floats, team: Team) -> None:
        if hasattr(self, "_forest"):
            super()._add_votes(X, rounds, scores, team)
            return
        for index in rounds:
            said = np.searchsorted(self.classes_, np.ravel(self.estimators_[index].predict(X)))
            scores[np.arange(len(X)), said] += self.estimator_weights_[index]


def _columns(votes: Votes) -> tuple[list[Any], Floats, Floats]:
    voters, weights, errors = zip(*votes, strict=True)
    return list(voters), np.array(weights), np.array(errors)


def _decision(scores: Floats) -> Floats:
    if scores.shape[1] == 2:
        return scores[:, 1] - scores[:, 0]
    return scores - scores.mean(axis=1, keepdims=True)

"""A user's fitted forest or bagging model: its members, their bags, and when those can be trusted.

An out-of-bag bound needs bags that were drawn blind to the data, and members that learned
nothing from the rows outside their bag.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import BaggingClassifier, ExtraTreesClassifier, RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier
from sklearn.utils import check_array
from sklearn.utils.validation import has_fit_parameter

from genbound.adapters.inputs import model_columns
from genbound.core.errors import InputError, refusing
from genbound.core.frames import as_pandas

_KINDS = (RandomForestClassifier, ExtraTreesClassifier, BaggingClassifier)
_TREES = (DecisionTreeClassifier, ExtraTreeClassifier)
_OTHERWISE = "or certify it on a hold-out with CertifiedClassifier"


def refusal(cause: str, remedy: str) -> InputError:
    return InputError(f"no out-of-bag bound: {cause}; {remedy}, {_OTHERWISE}")


@dataclass(frozen=True)
class BaggedModel:
    model: Any

    @classmethod
    def checked(cls, model: Any) -> Self:
        """Refuse any model whose settings would make an out-of-bag bound false."""
        model = _unwrapped(model)
        _check_bags(model)
        if type(model) is BaggingClassifier:
            _check_member(model.estimator_)
        return cls(model)

    @property
    def members(self) -> list[Any]:
        return self.model.estimators_

    @property
    def of_trees(self) -> bool:
        return type(self.members[0]) in _TREES

    @property
    def votes_hard(self) -> bool:
        """Whether the model's own `predict` is the hard vote on every possible row.

        It is if each member always gives its whole probability to one class: the sums are then
        whole numbers, and a tie goes to the first class in both.
        """
        if self.of_trees:
            return all(map(_has_pure_leaves, self.members))
        return not hasattr(self.members[0], "predict_proba")

    def matrix(self, X: Any) -> Any:
        """`X` as the model handed it to its members, with named columns matched by name."""
        if hasattr(X := as_pandas(X), "columns") and hasattr(self.model, "feature_names_in_"):
            X = model_columns(X, list(self.model.feature_names_in_), None)
        dtype = np.float32 if self.of_trees else None
        with refusing("the model cannot read X", "pass it as in fit", TypeError, ValueError):
            matrix = check_array(X, accept_sparse="csr", dtype=dtype, ensure_all_finite="allow-nan")
        if matrix.shape[1] != self.model.n_features_in_:
            raise InputError(
                f"X has {matrix.shape[1]} columns, but the model was fitted on "
                f"{self.model.n_features_in_}; pass the same columns"
            )
        return matrix

    def inputs(self, number: int, matrix: Any) -> Any:
        """The columns that one member reads."""
        if type(self.model) is not BaggingClassifier:
            return matrix
        return matrix[:, self.model.estimators_features_[number]]

    def ballot(self, number: int, matrix: Any) -> NDArray[np.intp]:
        """One member's answers, which are positions in the model's `classes_`."""
        return self.members[number].predict(self.inputs(number, matrix)).astype(np.intp)


def _has_pure_leaves(member: Any) -> bool:
    shares = member.tree_.value[member.tree_.children_left < 0]
    return bool(((shares == 0) | (shares == 1)).all())


def _unwrapped(model: Any) -> Any:
    if isinstance(model, Pipeline):
        if steps := [name for name, step in model.steps[:-1] if step not in (None, "passthrough")]:
            raise refusal(
                f"the pipeline's step {steps[0]!r} was fitted on the out-of-bag rows too",
                "fit the forest without any step that learns from the rows",
            )
        return _unwrapped(model.steps[-1][1])
    if hasattr(model, "cv") and hasattr(model, "refit"):
        raise refusal(
            f"{type(model).__name__} is a search, which chose the settings on the out-of-bag rows",
            "fit a forest whose settings were fixed beforehand",
        )
    # A subclass may draw its bags by class.
    if type(model) not in _KINDS:
        raise refusal(
            f"the bags of {type(model).__name__} are unknown",
            "pass a RandomForestClassifier, ExtraTreesClassifier or BaggingClassifier",
        )
    if not hasattr(model, "estimators_"):
        raise InputError(f"this {type(model).__name__} is not fitted; call its fit method first")
    return model


def _check_bags(model: Any) -> None:
    if getattr(model, "n_outputs_", 1) > 1:
        raise InputError("the model predicts several columns; fit and certify one for each")
    if model.warm_start:
        raise refusal(
            "with warm_start, the earlier members' rows and bags are not recorded",
            "fit it in one go with warm_start=False",
        )
    if not model.bootstrap and type(model) is not BaggingClassifier:
        raise refusal("with bootstrap=False no row is out of bag", "fit it with bootstrap=True")
    # "balanced_subsample" draws uniformly, and weighs each bag by its own labels.
    if getattr(model, "class_weight", None) not in (None, "balanced_subsample"):
        raise refusal(
            "class weights make the bags or the trees depend on every row's label",
            "fit it with class_weight=None",
        )
    weights = getattr(model, "_sample_weight", None)
    if weights is not None and np.ptp(weights) > 0:
        raise refusal(
            "sample weights made some rows likelier to be out of bag than others",
            "fit it without sample_weight",
        )


def _check_member(member: Any) -> None:
    name = type(member).__name__
    if any(isinstance(part, FrozenEstimator) for part in [member, *member.get_params().values()]):
        raise refusal("a frozen part of each member was fitted elsewhere", "unfreeze it")
    if not has_fit_parameter(member, "sample_weight"):
        return  # it was handed its bag alone
    if getattr(member, "class_weight", None) is not None:
        raise refusal(
            f"each {name} has class weights, which can depend on every row's label",
            "fit it with class_weight=None",
        )
    if not _ignores_weightless_rows(member):
        raise refusal(
            f"each {name} was given its out-of-bag rows at weight 0, and may depend on them",
            "bag make_pipeline(member) instead, which sees its bag alone",
        )


def _ignores_weightless_rows(member: Any) -> bool:
    if type(member) is SVC:
        reads_all_rows = member.gamma == "scale" and member.kernel != "linear"
        return not reads_all_rows and not hasattr(member, "predict_proba")
    if type(member) is LogisticRegression:
        return member.solver == "lbfgs"
    return type(member) in _TREES

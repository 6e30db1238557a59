"""A user's fitted forest or bagging model: its members, their bags, and when those can be trusted.

An out-of-bag bound needs bags that were drawn blind to the data, and members that learned
nothing from the rows outside their bag.
"""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.ensemble import BaggingClassifier, ExtraTreesClassifier, RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier
from sklearn.utils import check_array
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.validation import has_fit_parameter

from genbound.adapters.inputs import model_columns
from genbound.core.arrays import Array, Mask, Rows
from genbound.core.errors import InputError, refusing
from genbound.core.frames import as_pandas
from genbound.core.row_by_row import draws_at_random

_KINDS = (RandomForestClassifier, ExtraTreesClassifier, BaggingClassifier)
_TREES = (DecisionTreeClassifier, ExtraTreeClassifier)
_OTHERWISE = "or certify it on a hold-out with CertifiedClassifier"
_PROBED_ROWS = 2_000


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
            leaves = (one.tree_.value[one.tree_.children_left < 0] for one in self.members)
            return all(((shares == 0) | (shares == 1)).all() for shares in leaves)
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

    def ballot(self, number: int, matrix: Any) -> Rows:
        """One member's answers, which are positions in the model's `classes_`."""
        return self.members[number].predict(self.inputs(number, matrix)).astype(np.intp)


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


def not_the_training_table(sign: str) -> InputError:
    return InputError(
        f"this is not the training table in its order: {sign}; pass the X and y that were given "
        "to fit, unshuffled, for a model fitted once and without sample weights"
    )


def audited_outside(bagged: BaggedModel, matrix: Any, codes: Rows) -> Mask:
    """By member and row, whether the row is out of bag. Refuses any other table.

    Bags are row positions, so a shuffled or edited table would pass in-bag rows off as out-of-bag.
    """
    fitted_on = getattr(bagged.model, "_n_samples", len(codes))
    if fitted_on != len(codes):
        raise not_the_training_table(f"it has {len(codes):,} rows, and that had {fitted_on:,}")
    bags = bagged.model.estimators_samples_
    if len(bags) != len(bagged.members):
        raise refusal("after a warm start, some members' bags are lost", "fit it in one go")
    if len(bags) != bagged.model.n_estimators:
        raise refusal("members were picked after fitting, perhaps on these rows", "keep them all")
    outside = np.ones((len(bags), len(codes)), bool)
    for number, bag in enumerate(bags):
        outside[number, bag] = False
    if not outside.any(axis=1).all():
        raise refusal(
            "a member trained on every row, so none is out of its bag",
            "fit it with bootstrap=True or a smaller max_samples",
        )
    for number, bag in enumerate(bags):
        member, inputs = bagged.members[number], bagged.inputs(number, matrix)
        if bagged.of_trees:
            fits = _tree_fits(bagged.model, member, inputs, codes, bag, regrow=number == 0)
        else:
            fits = _refit_agrees(member, inputs, codes, bag)
        if not fits:
            raise not_the_training_table(f"member {number} does not follow from its bag's rows")
    if not bagged.of_trees:
        inputs = bagged.inputs(0, matrix)
        draws_at_random(lambda some: bagged.members[0].predict(inputs[some]), len(codes))
    return outside


def _tree_fits(model: Any, tree: Any, inputs: Any, codes: Rows, bag: Rows, *, regrow: bool) -> bool:
    """Whether the bag's rows give each leaf the class counts that it recorded."""
    weights = np.bincount(bag, minlength=len(codes)).astype(float)
    if getattr(model, "class_weight", None) == "balanced_subsample":
        weights *= compute_sample_weight("balanced", codes, indices=bag)
    nodes, constrained = tree.tree_, tree.monotonic_cst is not None
    # Counts miss a shuffle within well-separated classes, and constraints overwrite them.
    if regrow or constrained:
        twin = clone(tree).fit(inputs, codes, sample_weight=weights).tree_
        same_cuts = np.array_equal(twin.threshold, nodes.threshold)
        return same_cuts and _close(twin.value, nodes.value)
    drawn = np.flatnonzero(weights)
    counts = np.zeros((nodes.node_count, len(model.classes_)))
    np.add.at(counts, (tree.apply(inputs[drawn]), codes[drawn]), weights[drawn])
    recorded = nodes.value[:, 0] * nodes.weighted_n_node_samples[:, None]
    leaves = nodes.children_left < 0
    return _close(counts[leaves], recorded[leaves])


def _refit_agrees(member: Any, inputs: Any, codes: Rows, bag: Rows) -> bool:
    """Whether a copy fitted on the bag alone answers alike, on these rows and between them."""
    twin = clone(member)
    with warnings.catch_warnings(action="ignore"):  # the user has seen them once
        try:
            if has_fit_parameter(member, "sample_weight"):
                drawn, times = np.unique(bag, return_counts=True)
                twin.fit(inputs[drawn], codes[drawn], sample_weight=times)
            else:
                twin.fit(inputs[bag], codes[bag])
        except ValueError:
            return False
    probes = [inputs[:_PROBED_ROWS]]
    if not sparse.issparse(inputs):
        probes.append(np.random.default_rng(0).permuted(probes[0], axis=0))
    methods = ("decision_function", "predict_proba", "predict")
    method = next(name for name in methods if hasattr(member, name))
    # Backwards for the twin, which exposes a member that answers at random.
    return all(
        _close(getattr(member, method)(rows), getattr(twin, method)(rows[::-1])[::-1])
        for rows in probes
    )


def _close(first: Array, second: Array) -> bool:
    return first.shape == second.shape and np.allclose(first, second, rtol=1e-6, atol=1e-6)

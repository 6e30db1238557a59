"""Checking that each member of a bagged model is what its bag of this table would give.

Bags are row positions, so a shuffled or edited table would pass in-bag rows off as out-of-bag.
"""

import warnings
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.validation import has_fit_parameter

from genbound.core.arrays import Array, Mask, Rows
from genbound.core.errors import InputError
from genbound.core.row_by_row import draws_at_random
from genbound.procedures.out_of_bag.bagged_model import BaggedModel, refusal

_PROBED_ROWS = 2_000


def not_the_training_table(sign: str) -> InputError:
    return InputError(
        f"this is not the training table in its order: {sign}; pass the X and y that were given "
        "to fit, unshuffled, for a model fitted once and without sample weights"
    )


def audited_outside(bagged: BaggedModel, matrix: Any, codes: Rows) -> Mask:
    """By member and row, whether the row is out of bag. Refuses any other table."""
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

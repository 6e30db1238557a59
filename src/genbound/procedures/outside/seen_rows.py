"""Refusing rows that a model itself shows it was trained on."""

import warnings
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from genbound.adapters import Adapter
from genbound.adapters.inputs import take_rows
from genbound.adapters.lightgbm import LightGBM
from genbound.certificate.certificate import Certificate
from genbound.checks.overlap import Counts, are_the_same, are_too_alike, overlap_warnings
from genbound.core.arrays import Array
from genbound.core.errors import InputError
from genbound.procedures.in_memory import as_frame
from genbound.procedures.outside.own_models import OwnAdapter
from genbound.procedures.scoring import predictions_digest
from genbound.tables.batch import Coded
from genbound.tables.digest import table_digest

_TREES_READ = 10
_TELLING_LEAVES = 10
_TELLING_ROWS = 30


def seen_rows_warnings(adapter: Adapter, X: Any, truth: Any) -> list[str]:
    """Raises where these are the model's training rows. Most models cannot tell."""
    model, size = getattr(adapter, "model", None), None
    if isinstance(adapter, OwnAdapter):
        size = adapter.certificate.rows.in_table
        is_labelled = isinstance(truth, Coded) != (adapter.certificate.origin.kind == "regressor")
        is_seen = is_labelled and adapter.was_fitted_on(X, truth)
    elif isinstance(certificate := getattr(model, "certificate_", None), Certificate):
        size = certificate.rows.in_table
        is_seen = size == len(truth) and _is_certified_on(model, certificate, X, truth)
    elif trees := _lightgbm_counts(adapter, X):
        is_seen = are_the_same(trees)
        if not is_seen and are_too_alike(trees):
            return [
                "these rows fill the model's leaves more like its training rows than new rows "
                "would; if it was trained on any of them, the bound is void (--train checks that)"
            ]
    else:
        estimator, features = _last_step(model, adapter, X)
        if features is None:
            return []
        if (kept := getattr(estimator, "_fit_X", None)) is not None:
            return _among_neighbours(kept, features)
        is_seen = _fills_every_leaf(estimator, features) or _holds_supports(estimator, features)
    if is_seen:
        raise InputError(
            f"{adapter.description} was trained on these very rows, so its errors on them prove "
            "nothing; certify on rows that it has never seen"
        )
    if size == len(truth):
        return [
            f"the model's own table also had {size:,} rows; if these are the same rows, edited or "
            "in another order, the bound is void (--train checks that)"
        ]
    return []


def _is_certified_on(model: Any, certificate: Certificate, X: Any, truth: Any) -> bool:
    """Whether the rows have the certified hash, or give back the answers that name the model."""
    if certificate.origin.kind == "regressor" and not isinstance(truth, Coded):
        return table_digest(as_frame(X), truth) == certificate.data.sha256
    if certificate.rows.certifying < _TELLING_ROWS or certificate.plan.sampling.group is not None:
        return False
    answers = model.predict(take_rows(X, certificate.rows.split()[1]))
    is_varied = np.unique(answers, return_counts=True)[1].max() <= len(answers) - 5
    return bool(is_varied) and predictions_digest(answers) == certificate.model.sha256


def _lightgbm_counts(adapter: Adapter, X: Any) -> list[Counts]:
    """Nothing, unless the model is LightGBM's or a search or pipeline that ends in one."""
    if isinstance(adapter, LightGBM):
        return adapter.leaf_counts(X, _TREES_READ)
    steps, last = _steps_and_last(getattr(adapter, "model", None))
    if type(last).__module__.startswith("lightgbm."):
        with suppress(TypeError, ValueError):
            return LightGBM(last).leaf_counts(_reaching(steps, adapter, X), _TREES_READ)
    return []


def _steps_and_last(model: Any) -> tuple[Pipeline | None, Any]:
    model = getattr(model, "best_estimator_", model)
    if not isinstance(model, Pipeline):
        return None, model
    return model[:-1] if len(model) > 1 else None, model[-1]


def _reaching(steps: Pipeline | None, adapter: Adapter, X: Any) -> Any:
    """The features that reach a pipeline's last step."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return adapter.select(X) if steps is None else steps.transform(adapter.select(X))


def _last_step(model: Any, adapter: Adapter, X: Any) -> tuple[Any, Array | None]:
    """The estimator that ends a pipeline, and the numbers that reach it."""
    steps, last = _steps_and_last(model)
    marks = ("_fit_X", "support_vectors_", "tree_", "estimators_")
    if type(last).__module__.startswith("sklearn.") and any(hasattr(last, m) for m in marks):
        with suppress(TypeError, ValueError):  # such as sparse features
            return last, np.asarray(_reaching(steps, adapter, X), float)
    return last, None


def _among_neighbours(kept: Any, features: Array) -> list[str]:
    if not isinstance(kept, np.ndarray):
        return []
    return overlap_warnings(pd.DataFrame(features), pd.DataFrame(kept))


def _fills_every_leaf(estimator: Any, features: Array) -> bool:
    """Whether each leaf gets back as many rows as grew it, which fresh rows almost never do."""
    members = np.ravel(
        np.asarray(getattr(estimator, "estimators_", [estimator])[:_TREES_READ], object)
    )
    trees = [member.tree_ for member in members if hasattr(member, "tree_")]
    if not trees or hasattr(estimator, "estimators_features_"):
        return False
    grown_on = getattr(estimator, "_n_samples", trees[0].n_node_samples[0])
    if grown_on != len(features) or features.shape[1] != trees[0].n_features:
        return False
    rows, small = np.ascontiguousarray(features, np.float32), 0
    for tree in trees:
        leaves = tree.children_left < 0
        if (np.bincount(tree.apply(rows), minlength=len(leaves)) < tree.n_node_samples)[
            leaves
        ].any():
            return False
        small += int(np.count_nonzero(tree.n_node_samples[leaves] == 1))
    return bool(small >= _TELLING_LEAVES * len(trees))


def _holds_supports(estimator: Any, features: Array) -> bool:
    supports = getattr(estimator, "support_vectors_", None)
    if not isinstance(supports, np.ndarray) or len(np.unique(supports, axis=0)) < _TELLING_LEAVES:
        return False
    at = estimator.support_
    return bool(at.max() < len(features)) and np.allclose(features[at], supports, rtol=1e-6, atol=0)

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
from genbound.certificate.declarations import UNSEEN
from genbound.certificate.plan import Plan
from genbound.checks.leaves import Counts, are_the_same, are_too_alike
from genbound.checks.overlap import overlap_warnings
from genbound.checks.sketch import Sketch
from genbound.core.arrays import Array
from genbound.core.errors import InputError
from genbound.procedures.in_memory import as_frame
from genbound.procedures.outside.own_models import OwnAdapter
from genbound.procedures.scoring import hashes_for, predictions_digest
from genbound.tables.batch import Coded
from genbound.tables.digest import dense_if_small, row_hashes, table_digest

_TREES_READ = 10
_TELLING_ROWS = 30
_TELLING_SUPPORTS = 10
_MANY = "seems to have been trained on many of these rows"


def seen_rows_warnings(adapter: Adapter, X: Any, truth: Any, plan: Plan) -> list[str]:
    """Raises where these are the model's training rows, or hold many. Most models cannot tell."""
    model, may_guess = getattr(adapter, "model", None), _may_guess(plan)
    is_seen, doubt = False, None
    if isinstance(adapter, OwnAdapter):
        is_labelled = isinstance(truth, Coded) != (adapter.certificate.origin.kind == "regressor")
        is_seen = is_labelled and adapter.was_fitted_on(X, truth)
        if may_guess and not is_seen:
            hashes = None if adapter.seen is None else adapter.hashes(X)
            doubt = _own_doubt(adapter.certificate, adapter.seen, hashes, len(truth))
    elif isinstance(
        certificate := getattr(_steps_and_last(model)[1], "certificate_", 0), Certificate
    ):
        steps, last = _steps_and_last(model)
        rows, seen = (
            X if steps is None else _reaching(steps, adapter, X),
            getattr(last, "_seen", None),
        )
        is_seen = _is_certified_on(last, certificate, rows, truth)
        if may_guess and not is_seen:
            hashes = seen and hashes_for(None, getattr(last, "_as_fitted", lambda X: X)(rows))
            doubt = _own_doubt(certificate, seen, hashes, len(truth))
    else:
        estimator, features = _last_step(model, adapter, X)
        if features is not None and isinstance(getattr(estimator, "_fit_X", None), np.ndarray):
            return overlap_warnings(pd.DataFrame(features), pd.DataFrame(estimator._fit_X))
        trees = _lightgbm_counts(adapter, X) or _tree_counts(estimator, features)
        is_seen = are_the_same(trees)
        if may_guess and (are_too_alike(trees) or _holds_supports(estimator, features)):
            doubt = _MANY
    if is_seen or doubt:
        cause = "was trained on these very rows" if is_seen else doubt
        raise InputError(
            f"{adapter.description} {cause}, so its errors on them prove nothing; certify on rows "
            "that it has never seen" + f" or, if it has not, add --declare {UNSEEN}" * (not is_seen)
        )
    return []


def _may_guess(plan: Plan) -> bool:
    return UNSEEN not in plan.declared and not plan.counts_as_version_1


def _own_doubt(certificate: Certificate, seen: Sketch | None, hashes: Any, size: int) -> str | None:
    if seen is not None and seen.holds_many_of(hashes):
        return _MANY
    own = certificate.rows.in_table
    if abs(size - own) <= max(1, own // 50) and not (seen and seen.would_know(hashes)):
        return f"had a table of {own:,} rows, and cannot tell it from these {size:,}"
    return None


def _is_certified_on(model: Any, certificate: Certificate, X: Any, truth: Any) -> bool:
    """Whether the rows have the certified hash, or give back the answers that name the model."""
    if certificate.rows.in_table != len(truth):
        return False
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
        with suppress(TypeError, ValueError):  # such as a sparse matrix that is too large
            return last, np.asarray(dense_if_small(_reaching(steps, adapter, X)), float)
    return last, None


def _tree_counts(estimator: Any, features: Array | None) -> list[Counts]:
    if features is None:
        return []
    members = getattr(estimator, "estimators_", [estimator])[:_TREES_READ]
    members = members.ravel() if isinstance(members, np.ndarray) else members
    columns = getattr(estimator, "estimators_features_", [slice(None)] * len(members))
    counts = []
    for member, used in zip(members, columns, strict=False):
        rows = np.ascontiguousarray(features[:, used], np.float32)
        if hasattr(member, "tree_") and (tree := member.tree_).n_features == rows.shape[1]:
            found = np.bincount(tree.apply(rows), minlength=tree.node_count)
            leaves = tree.children_left < 0
            counts.append((tree.n_node_samples[leaves], found[leaves]))
    return counts


def _holds_supports(estimator: Any, features: Array | None) -> bool:
    """Whether a tenth of the support vectors are among the rows, where chance explains none."""
    supports = dense_if_small(getattr(estimator, "support_vectors_", None))
    if features is None or not isinstance(supports, np.ndarray) or not supports.size:
        return False
    own, rows = row_hashes(supports), row_hashes(features)
    recurring = 1 - len(np.unique(rows)) / len(rows)
    shared = np.isin(distinct := np.unique(own), rows)
    return bool(shared.sum() >= max(_TELLING_SUPPORTS, len(distinct) * min(1, 0.1 + 5 * recurring)))

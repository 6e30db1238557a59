"""Refusing rows that a model itself shows it was trained on."""

import warnings
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, repeat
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
from genbound.tables.labels import answer_key

_TREES_READ = 10
_TELLING_ROWS = 30
_TELLING_SUPPORTS = 10
_TELLING_PARTS = (
    *("_fit_X", "support_vectors_", "tree_", "_predictors"),
    *("estimators_", "estimator_", "calibrated_classifiers_"),
)
_MANY = "seems to have been trained on many of these rows"


def seen_rows_warnings(
    adapter: Adapter, X: Any, truth: Any, plan: Plan, said: Array | None = None
) -> list[str]:
    """Raises where these are the model's training rows, or hold many. Most models cannot tell."""
    steps, last = steps_and_last(getattr(adapter, "model", None))
    may_guess, doubt = UNSEEN not in plan.declared and not plan.counts_as_version_1, None
    if isinstance(adapter, OwnAdapter):
        is_labelled = isinstance(truth, Coded) != (adapter.certificate.origin.kind == "regressor")
        is_seen = is_labelled and adapter.was_fitted_on(X, truth)
        if may_guess and not is_seen:
            hashes = None if adapter.seen is None else adapter.hashes(X)
            doubt = _own_doubt(adapter.certificate, adapter.seen, hashes, truth, said)
    elif isinstance(certificate := getattr(last, "certificate_", None), Certificate):
        rows = X if steps is None else _reaching(steps, adapter, X)
        is_seen, seen = (
            _is_certified_on(last, certificate, rows, truth),
            getattr(last, "_seen", None),
        )
        if may_guess and not is_seen:
            hashes = seen and hashes_for(None, getattr(last, "_as_fitted", lambda X: X)(rows))
            doubt = _own_doubt(certificate, seen, hashes, truth, said)
    else:
        library, features = type(last).__module__.partition(".")[0], None
        trees = adapter.leaf_counts(X, _TREES_READ) if isinstance(adapter, LightGBM) else []
        with suppress(TypeError, ValueError):  # such as a sparse matrix that is too large
            if library == "lightgbm" and not isinstance(adapter, LightGBM):
                trees = LightGBM(last).leaf_counts(_reaching(steps, adapter, X), _TREES_READ)
            elif library == "sklearn" and any(hasattr(last, mark) for mark in _TELLING_PARTS):
                features = np.asarray(dense_if_small(_reaching(steps, adapter, X)), float)
        if features is not None and isinstance(getattr(last, "_fit_X", None), np.ndarray):
            return overlap_warnings(pd.DataFrame(features), pd.DataFrame(last._fit_X))
        trees += islice(_tree_counts(last, features), _TREES_READ)
        is_seen = are_the_same(trees)
        if may_guess and (are_too_alike(trees) or _holds_supports(last, features)):
            doubt = _MANY
    if is_seen or doubt:
        cause = "was trained on these very rows" if is_seen else doubt
        raise InputError(
            f"{adapter.description} {cause}, so its errors on them prove nothing; certify on rows "
            "that it has never seen" + f" or, if it has not, add --declare {UNSEEN}" * (not is_seen)
        )
    return []


def _own_doubt(
    certificate: Certificate, seen: Sketch | None, hashes: Any, truth: Any, said: Array | None
) -> str | None:
    if seen is not None and seen.holds_many_of(hashes):
        return _MANY
    own, size = certificate.rows.in_table, len(truth)
    is_as_large = abs(size - own) <= max(1, own // 50)
    is_blind = not (seen and seen.would_know(hashes))
    if is_blind and (is_as_large or (seen and certificate.plan.sampling.group_column)):
        return f"had a table of {own:,} rows, and cannot tell it from these {size:,}"
    if (is_as_large or is_blind) and _does_better(certificate, truth, said):
        return "does far better here than on its held-out rows, as if trained on these"
    return None


def _does_better(certificate: Certificate, truth: Any, said: Array | None) -> bool:
    """By three standard errors."""
    if certificate.theorem != "holdout" or not certificate.measure.is_plain_error:
        return False
    if said is None or not isinstance(truth, Coded):
        return False
    columns = truth, Coded.from_values(said)
    true, given = (np.array([answer_key(t, False) for t in c.texts])[c.codes] for c in columns)
    before, n = certificate.empirical_risk, certificate.n_rows
    spread = np.sqrt(before * (1 - before) * (1 / n + 1 / len(true)))
    return bool(before - np.mean(true != given) > 3 * spread)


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


def steps_and_last(model: Any) -> tuple[Pipeline | None, Any]:
    model = getattr(model, "best_estimator_", model)
    if not isinstance(model, Pipeline):
        return None, model
    return model[:-1] if len(model) > 1 else None, model[-1]


def _reaching(steps: Pipeline | None, adapter: Adapter, X: Any) -> Any:
    """The features that reach a pipeline's last step."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return adapter.select(X) if steps is None else steps.transform(adapter.select(X))


def _tree_counts(estimator: Any, features: Array | None) -> Iterator[Counts]:
    """Of the trees in scikit-learn's ensembles and wrappers that pass the features on."""
    if features is None or getattr(estimator, "n_features_in_", None) != features.shape[1]:
        return
    if hasattr(estimator, "tree_"):
        tree, rows = estimator.tree_, np.ascontiguousarray(features, np.float32)
        found = np.bincount(tree.apply(rows), minlength=tree.node_count)
        leaves = tree.children_left < 0
        yield tree.n_node_samples[leaves], found[leaves]
    elif hasattr(estimator, "_predictors") and estimator.is_categorical_ is None:
        for tree, *_ in estimator._predictors:  # a histogram booster's leaves are known by value
            leaves = tree.nodes[tree.nodes["is_leaf"] == 1]
            values, at = np.unique(leaves["value"], return_inverse=True)
            said = tree.predict(features, *estimator._bin_mapper.make_known_categories_bitsets(), 1)
            found = np.bincount(np.searchsorted(values, said), minlength=len(values))
            yield np.bincount(at, leaves["count"]).astype(int), found
    else:
        members = getattr(estimator, "estimators_", [getattr(estimator, "estimator_", None)])
        if calibrated := getattr(estimator, "calibrated_classifiers_", ()):
            members = [one.estimator for one in calibrated]
        columns = getattr(estimator, "estimators_features_", repeat(slice(None)))
        for member, used in zip(getattr(members, "flat", members), columns, strict=False):
            yield from _tree_counts(member, features[:, used])


def _holds_supports(estimator: Any, features: Array | None) -> bool:
    """Whether a tenth of the support vectors are among the rows, where chance explains none."""
    supports = dense_if_small(getattr(estimator, "support_vectors_", None))
    if features is None or not isinstance(supports, np.ndarray) or not supports.size:
        return False
    own, rows = row_hashes(supports), row_hashes(features)
    recurring = 1 - len(np.unique(rows)) / len(rows)
    shared = np.isin(distinct := np.unique(own), rows)
    return bool(shared.sum() >= max(_TELLING_SUPPORTS, len(distinct) * min(1, 0.1 + 5 * recurring)))

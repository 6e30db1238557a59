"""Which reader takes which model apart."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np
from sklearn import ensemble
from sklearn.base import BaseEstimator, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC, NuSVC
from sklearn.tree import DecisionTreeClassifier

from genbound.adapters import Adapter, adapt
from genbound.adapters.catboost import CatBoost
from genbound.adapters.inputs import model_columns
from genbound.adapters.lightgbm import LightGBM
from genbound.adapters.scikit_learn import Estimator, check_fitted
from genbound.adapters.xgboost import XGBoost
from genbound.core.errors import InputError
from genbound.diagnostics import boosted_trees, own, scikit_learn
from genbound.diagnostics.parts import Halfspace, before_step, unless_split_on
from genbound.diagnostics.scorer import Scorer, described, positions
from genbound.learners.table_model import TableModel

_READERS: dict[type, Callable[[Any, int | None], Scorer]] = {
    DecisionTreeClassifier: scikit_learn.averaged,
    NuSVC: scikit_learn.support_vectors,
    SVC: scikit_learn.support_vectors,
    ensemble.AdaBoostClassifier: scikit_learn.adaboost,
    ensemble.BaggingClassifier: scikit_learn.averaged,
    ensemble.ExtraTreesClassifier: scikit_learn.averaged,
    ensemble.GradientBoostingClassifier: boosted_trees.gradient_boosting,
    ensemble.HistGradientBoostingClassifier: boosted_trees.histogram_boosting,
    ensemble.RandomForestClassifier: scikit_learn.averaged,
    CatBoost: boosted_trees.catboost,
    LightGBM: boosted_trees.lightgbm,
    XGBoost: boosted_trees.xgboost,
}


def scorer_of(model: Any, rounds: int | None) -> Scorer:
    if isinstance(model, TableModel):
        if model.cutoff is not None:
            raise InputError("a model with a cut-off has no margins; fit it without --cutoff")
        inner = scorer_of(model.learner, rounds)
        parts = unless_split_on(inner.parts, np.flatnonzero(model.encoder.categorical))
        if isinstance(parts, Halfspace):
            parts = "its columns were encoded from these rows"
        inner = replace(inner, parts=parts).after(model.encoder.transform)
        return _renamed(inner, model.written_classes)
    if _is_own(model):
        return _own(model, rounds)
    if isinstance(adapter := adapt(model), Estimator):
        inner = (_own if _is_own(adapter.model) else _estimator)(adapter.model, rounds)
        if isinstance(inner.parts, Halfspace):
            inner = replace(inner, parts=inner.parts.selecting(adapter.select))
        inner = inner.through(adapter.run)
        return inner if adapter.own_classes is None else _renamed(inner, adapter.classes)
    if adapter.classes is None or adapter.randomized:
        raise _no_margins(adapter)
    if type(adapter) not in _READERS:
        return scikit_learn.by_its_scores(adapter, rounds)
    inner = _READERS[type(adapter)](adapter, rounds)
    return replace(inner, scores=partial(adapter.run, inner.scores))


def _is_own(model: Any) -> bool:
    kinds = type(model).__mro__
    return Adapter not in kinds and any(kind.__module__.startswith("genbound.") for kind in kinds)


def _own(model: Any, rounds: int | None) -> Scorer:
    if isinstance(model, BaseEstimator):
        check_fitted(model)
    if hasattr(model, "certificate_") and hasattr(model, "estimator_"):
        return scorer_of(model.estimator_, rounds)
    if hasattr(model, "booster_"):
        return scorer_of(model.booster_, rounds)
    if getattr(model, "randomized", False):
        raise InputError("a randomized model has no margins; choose a deterministic learner")
    if (reader := own.reader_for(model)) is None:
        raise _no_margins(model)
    scorer = reader(model, rounds)
    if (names := getattr(model, "feature_names_in_", None)) is None:
        return scorer
    return scorer.after(lambda X: model_columns(X, list(names), None))


def _estimator(model: Any, rounds: int | None) -> Scorer:
    if isinstance(model, Pipeline):
        inner = scorer_of(model[-1], rounds)
        steps = [step for _, step in model.steps[:-1] if step not in (None, "passthrough")]
        inner = replace(inner, parts=reduce(before_step, reversed(steps), inner.parts))
        return inner.after(model[:-1].transform) if steps else inner
    if hasattr(model, "best_estimator_"):
        return scorer_of(model.best_estimator_, rounds)
    for kind, reader in _READERS.items():
        if isinstance(model, kind):
            return reader(model, rounds)
    has_scores = hasattr(model, "decision_function")
    if has_scores and hasattr(model, "coef_") and is_classifier(model):
        return scikit_learn.linear(model, rounds)
    if (has_scores or hasattr(model, "predict_proba")) and hasattr(model, "classes_"):
        return scikit_learn.by_its_scores(model, rounds)
    raise _no_margins(model)


def _renamed(inner: Scorer, names: Any) -> Scorer:
    renamed = inner.through(lambda method, X: names[positions(inner.classes, np.ravel(method(X)))])
    return replace(inner, classes=names, predict=renamed.predict)


def _no_margins(model: Any) -> InputError:
    return InputError(
        f"genbound has no margins for {described(model)}; give a classifier that has scores, and "
        "names for its classes"
    )

"""Models that are known only by their scores: an array of them, a function or a network."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from genbound.adapters import adapt
from genbound.adapters.base import Function, are_probabilities
from genbound.core.arrays import Array, Floats
from genbound.core.errors import InputError, refusing
from genbound.core.frames import column_names, is_module
from genbound.diagnostics.scorer import Scorer, shares


def are_scores(given: Any) -> bool:
    return isinstance(given, list | tuple) or (hasattr(given, "__array__") and not callable(given))


def given_scores(model: Any, X: Any, labels: Array, classes: Any) -> tuple[Scorer, Floats] | None:
    """A scorer whose rows are the scores themselves, and those. `None` for any other model."""
    if (found := _output_of(model, X)) is None:
        return None
    description, output = found
    scores = _as_shares(description, output)
    if classes is None:
        named = getattr(getattr(model, "config", None), "id2label", None) or {}
        own = column_names(output) or [named[number] for number in sorted(named)]
        classes = _classes(scores.shape[1], list(own), set(labels.tolist()))
    if np.ndim(classes) != 1 or not len(classes) == len(set(classes)) == scores.shape[1]:
        raise InputError(
            f"there are scores for {scores.shape[1]} classes; pass as many different labels as "
            "`classes`, in the order of the columns"
        )
    return Scorer(description, np.array(list(classes), object), np.asarray), scores


def _output_of(model: Any, X: Any) -> tuple[str, Any] | None:
    if are_scores(model):
        return "the given scores", model
    if is_module(model):
        return _of_module(model, X)
    if isinstance(model, BaseEstimator | type) or hasattr(model, "classes_"):
        return None
    for method in ("predict_proba", "decision_function"):
        if hasattr(model, method):
            return _called(f"the {type(model).__name__}", getattr(model, method), X)
    if not callable(model) or getattr(adapter := adapt(model), "classes", None) is not None:
        return None
    name = adapter.description if isinstance(adapter, Function) else f"the {type(model).__name__}"
    return _called(name, model, X)


def _called(description: str, function: Any, X: Any) -> tuple[str, Any]:
    with refusing(f"{description} failed on these rows", "give it rows that it takes", Exception):
        return description, function(X)


def _of_module(module: Any, X: Any) -> tuple[str, Any]:
    from genbound.nn.inputs import as_inputs
    from genbound.nn.running import own_copy, scores_of

    if any(type(part).__name__ == "StochasticNetwork" for part in module.modules()):
        raise InputError("a randomized model has no margins; choose a deterministic network")
    scores = scores_of(own_copy(module), as_inputs(X))
    is_single = scores.shape[1] == 2 and not scores[:, 0].any()  # it may be a probability
    return f"the PyTorch {type(module).__name__}", scores[:, 1] if is_single else scores


def _as_shares(description: str, output: Any) -> Floats:
    """Probabilities as they are, and the softmax of anything else."""
    output = output if isinstance(output, pd.DataFrame) else getattr(output, "logits", output)
    remedy = "give a number for each row, or for each row and class"
    with refusing(f"{description} cannot be read as numbers", remedy, TypeError, ValueError):
        raw = np.array(
            output.detach().cpu().double().numpy() if hasattr(output, "detach") else output, float
        )
    if raw.ndim not in (1, 2) or not raw.size:
        raise InputError(f"the scores have the shape {raw.shape}; {remedy}")
    raw = raw.reshape(len(raw), -1)
    if not np.isfinite(raw.max(axis=1)).all():  # the log of a probability may be −∞
        raise InputError("some scores are NaN or infinite; fill missing features as in training")
    if raw.shape[1] == 1:
        if (raw >= -1).all() and not (raw % 1).any():
            raise InputError(f"these are whole numbers, so labels and not scores; {remedy}")
        if ((raw >= 0) & (raw <= 1)).all():
            return np.hstack([1 - raw, raw])
    return raw if are_probabilities(raw) else shares(raw)


def _classes(count: int, named: list[Any], present: set[Any]) -> list[Any]:
    """The model's own names, or else the columns' numbers, or else the sorted labels."""
    if len(named) == count and present <= set(named):
        return named
    return list(range(count)) if present <= set(range(count)) else sorted(present)

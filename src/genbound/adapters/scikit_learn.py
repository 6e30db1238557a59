"""Estimators with scikit-learn's interface, and where each column ends up inside them."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import reduce
from itertools import repeat
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.validation import check_is_fitted

from genbound.adapters.base import Adapter, not_fitted
from genbound.adapters.inputs import documents
from genbound.adapters.intake import NUMBER, OPAQUE, TEXT, Intake, Values
from genbound.core.errors import InputError

Sources = list[int | None]
"""For each column that reaches a part, the model's input that it still equals, if any."""

# The last two may be unfitted templates.
_INNER = (
    *("_preprocessor", "best_estimator_", "regressor_", "calibrated_classifiers_"),
    *("estimators_", "estimator_", "estimator"),
)
_PRECEDENCE = ("category", "value", "text", "opaque", "number", "unread")


class Estimator(Adapter):
    def __init__(self, model: Any, adapter_of: Callable[[Any], Adapter | None]) -> None:
        """`adapter_of` knows the parts that come from other libraries."""
        self._adapter_of, name = adapter_of, type(model).__name__
        if isinstance(model, BaseEstimator) and hasattr(model, "fit"):
            check_fitted(model)
        self.model = model
        self.description = f"the fitted {name}"
        if (names := getattr(model, "feature_names_in_", None)) is not None:
            self.columns = tuple(map(str, names))
        if (classes := getattr(model, "classes_", None)) is not None and len(classes):
            if np.ndim(classes[0]):
                raise InputError(f"the {name} has several targets; certify one at a time")
            self.classes = np.asarray(classes)
        self.n_features = getattr(model, "n_features_in_", None) or None

    def _predict(self, X: Any) -> Any:
        return self.model.predict(X)

    def _scores(self, X: Any) -> Any:
        if not hasattr(self.model, "predict_proba"):
            raise self._no_scores()
        return self.model.predict_proba(X)

    def own_cover(self, X: Any) -> Any:
        model: Any = self.model
        steps: list[Any] = []
        while not hasattr(model, "certificate_"):
            if isinstance(model, Pipeline):
                steps, model = steps + [model[:-1]] * (len(model) > 1), model[-1]
            elif (model := getattr(model, "best_estimator_", None)) is None:
                return None
        if getattr(model.certificate_, "covering", None) is None:
            return None
        cover = getattr(model, "predict_set", None) or model.predict_interval
        return self.run(lambda rows: cover(reduce(lambda at, s: s.transform(at), steps, rows)), X)

    def margins(self, X: Any) -> Any:
        if hasattr(self.model, "predict_proba") or not hasattr(self.model, "decision_function"):
            return None
        found = self.run(self.model.decision_function, X)
        return found if found.ndim > 1 else found[:, None] * [-1.0, 1.0]

    def intakes(self, width: int, values: Values) -> list[Intake]:
        return Trace(values, self._adapter_of).intakes(self.model, width)

    def _typed(self, X: pd.DataFrame) -> Any:
        is_unnamed = self.n_features is None and self.columns is None
        if is_unnamed and reads_documents(self.model):
            # A vectorizer would take the names of the columns for its documents.
            is_first = self.intakes(1, lambda _: X.iloc[:, 0])[0].kind == "text"
            return documents(X) if is_first or (X.shape[1] == 1 and not self._takes(X)) else X
        is_matrix = self.from_file and self.columns is None and self.n_features is not None
        return X.to_numpy() if is_matrix and "category" not in list(map(str, X.dtypes)) else X

    def _takes(self, X: pd.DataFrame) -> bool:
        """A step of the user's own may pick the column out, or may clean its texts."""
        with suppress(Exception):
            return len(self.model.predict(X.iloc[[0, 0]])) == 2
        return False

    def _respell(self, name: str) -> str:
        """A wrapper repeats the names that LightGBM reports."""
        return name.replace(" ", "_")


def check_fitted(model: BaseEstimator) -> None:
    try:
        check_is_fitted(model)
    except NotFittedError:
        raise not_fitted(model) from None


@dataclass
class Trace:
    values: Values
    adapter_of: Callable[[Any], Adapter | None]
    """For a part from another library, such as a booster."""
    found: dict[int, list[Intake]] = field(default_factory=dict)
    imputed: set[int | None] = field(default_factory=set)

    def intakes(self, model: Any, width: int) -> list[Intake]:
        self._follow(model, list(range(width)))
        each = (self.found.get(position, [Intake("unread")]) for position in range(width))
        return [_combined(found, at in self.imputed) for at, found in enumerate(each)]

    def _follow(self, part: Any, sources: Sources) -> Sources | None:
        """Gives what comes out, or None if that is all new."""
        if part is None or isinstance(part, str) or hasattr(part, "fit_resample"):
            return [] if part == "drop" else sources
        if all(source is None for source in sources):
            return None
        if isinstance(part, Pipeline):
            out: Sources | None = sources
            for _, step in part.steps:
                out = out and self._follow(step, out)
            return out
        if isinstance(part, ColumnTransformer):
            return self._columns(part, sources)
        if isinstance(part, FeatureUnion):
            return self._union(part, sources)
        if type(part) is FunctionTransformer and part.func is None:
            return sources
        if isinstance(part, SimpleImputer):
            return self._imputer(part, sources)
        self._note(sources, self._reads(part, sources))
        return None

    def _reads(self, part: Any, sources: Sources) -> Sequence[Intake]:
        width, library = len(sources), type(part).__module__.partition(".")[0]
        if (adapter := self.adapter_of(part)) is not None:
            nothing = pd.Series([], dtype=object)
            return adapter.intakes(
                width, lambda at: nothing if (s := sources[at]) is None else self.values(s)
            )
        if isinstance(part, FunctionTransformer):
            return [NUMBER if isinstance(part.func, np.ufunc) else OPAQUE] * width
        if library not in ("sklearn", "genbound") or isinstance(part, MissingIndicator):
            return [OPAQUE] * width
        if hasattr(part, "build_analyzer"):
            return [TEXT]
        if len(lists := getattr(part, "categories_", ())) == width:
            return [Intake("value", tuple(known.tolist())) for known in lists]
        members = _members(part, sources)
        for member, used in members:
            self._follow(member, used)
        return [OPAQUE if library == "genbound" and not members else NUMBER] * width

    def _columns(self, part: ColumnTransformer, sources: Sources) -> Sources:
        out: Sources = []
        for name, step, _ in part.transformers_:
            chosen = [sources[at] for at in part._transformer_to_input_indices[name]]
            span = part.output_indices_[name]
            out += _as_wide(self._follow(step, chosen), span.stop - span.start)
        return out

    def _union(self, part: FeatureUnion, sources: Sources) -> Sources | None:
        outs = [(step, self._follow(step, sources)) for _, step in part.transformer_list]
        if not any(out for _, out in outs):
            return None
        try:
            widths = [len(step.get_feature_names_out() if o is None else o) for step, o in outs]
        except (AttributeError, TypeError, ValueError):
            self._note(sources, repeat(OPAQUE))
            return None
        return [s for (_, out), n in zip(outs, widths, strict=True) for s in _as_wide(out, n)]

    def _imputer(self, part: SimpleImputer, sources: Sources) -> Sources:
        if isinstance(mark := part.missing_values, str | None):
            # It never reaches an encoder, and must not be taken for a gap of the usual kind.
            self._note(sources, repeat(Intake("value", (mark,))))
        else:
            self.imputed.update(sources)
        kept = ~pd.isna(part.statistics_) | part.keep_empty_features | (part.strategy == "constant")
        out = [source for source, is_kept in zip(sources, kept, strict=True) if is_kept]
        return out + [None] * (len(part.get_feature_names_out()) - len(out))

    def _note(self, sources: Sources, intakes: Iterable[Intake]) -> None:
        for source, intake in zip(sources, intakes, strict=False):
            if source is not None:
                self.found.setdefault(source, []).append(intake)


def reads_documents(model: Any) -> bool:
    """Whether the model takes a list of texts, and no table."""
    if isinstance(model, Pipeline):
        return any(reads_documents(step) for _, step in model.steps)
    if isinstance(model, FeatureUnion):
        return any(reads_documents(step) for _, step in model.transformer_list)
    members = _members(model, [0]) if type(model).__module__.startswith("sklearn.") else ()
    return hasattr(model, "build_analyzer") or any(reads_documents(one) for one, _ in members)


def _as_wide(out: Sources | None, width: int) -> Sources:
    return out if out is not None and len(out) == width else [None] * width


def _members(wrapper: Any, sources: Sources) -> list[tuple[Any, Sources]]:
    """The fitted models to which a wrapper hands its columns, each with those that it gets."""
    parts = vars(wrapper)
    for inner in map(parts.get, _INNER):
        members = inner if isinstance(inner, list) else [inner]
        subsets = parts.get("estimators_features_", repeat(range(len(sources))))
        if found := [
            (member, [sources[at] for at in subset])
            for member, subset in zip(members, subsets, strict=False)
            if _is_fitted(member)
            and (getattr(member, "n_features_in_", None) or len(subset)) == len(subset)
        ]:
            return found
    return []


def _is_fitted(part: Any) -> bool:
    if isinstance(part, Pipeline):
        return _is_fitted(part[-1])
    if hasattr(part, "__sklearn_is_fitted__"):
        return bool(part.__sklearn_is_fitted__())
    if hasattr(part, "is_fitted"):
        return bool(part.is_fitted())
    return any(
        name.endswith("_") or name == "calibrators" for name in getattr(part, "__dict__", ())
    )


def _combined(intakes: list[Intake], is_imputed: bool) -> Intake:
    """Text that spells a number serves a part that takes numbers, but not the other way round."""
    first = min(intakes, key=lambda intake: _PRECEDENCE.index(intake.kind))
    # Each NaN is a value of its own to a set.
    known = (np.nan if value != value else value for one in intakes for value in one.known)
    kind = "value" if is_imputed and first.kind == "text" else first.kind  # which keeps its gaps
    return Intake(kind, tuple(dict.fromkeys(known)), is_imputed)

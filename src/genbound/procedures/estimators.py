"""The scikit-learn face of the main job."""

from dataclasses import KW_ONLY, dataclass, fields
from os import PathLike
from typing import Any, Self

import numpy as np
from sklearn import base
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from genbound.adapters.inputs import model_columns
from genbound.certificate.gate import passed_gate
from genbound.certificate.plan import COVERAGE, Plan
from genbound.certificate.plan_file import with_plan_file
from genbound.core.arrays import Array, Floats, Mask
from genbound.core.errors import InputError
from genbound.core.frames import as_pandas, column_names, for_estimator
from genbound.core.notebook import ShowsCertificate
from genbound.core.seeding import as_seed
from genbound.learners.catalog import is_ours
from genbound.learners.table_model import TableModel, TableRegressor
from genbound.measures.coverage import interval_ends, set_members
from genbound.procedures.in_memory import as_frame
from genbound.procedures.outside.arguments import Beside, names_a_loss, settled_choices
from genbound.procedures.training import Training
from genbound.report.diagnostics import Diagnostics
from genbound.results.result import Result


@dataclass(eq=False, repr=False)
class _Certified(ShowsCertificate, base.MetaEstimatorMixin, base.BaseEstimator):
    """What both estimators share. The fields are their parameters."""

    estimator: Any = None
    _: KW_ONLY
    delta: float = 0.05
    random_state: Any = None
    clip: float | None = None
    loss: Any = None
    tried: int = 1
    max_error: float | None = None
    independent: bool = False
    declare: Any = ()
    keep_rows: bool = False
    exact_labels: bool = False
    require: Any = ()
    plan: Any = None
    coverage: float | None = None
    effort: str = "normal"
    backbone: str | None = None

    _diagnostics = Diagnostics()
    _seen = None

    def fit(
        self,
        X: Any,
        y: Any,
        *,
        groups: Any = None,
        time: Any = None,
        by: Any = None,
        baseline: Any = None,
        baseline_score: Any = None,
        strata: Any = None,
        weight: Any = None,
    ) -> Self:
        """Train on some rows and certify on the rest.

        The keywords are as in `certify`: values for each row, or the name of a column of `X`.
        A baseline may also be a model that never saw these rows.
        """
        columns = {"groups": groups, "time": time, "by": by, "strata": strata, "weight": weight}
        columns |= {"baseline": baseline, "baseline_score": baseline_score}
        defaults = dict.fromkeys(columns) | {one.name: one.default for one in fields(self)}
        choices = with_plan_file(self.get_params(deep=False) | columns, defaults, self.plan)
        beside, plan = self._settled(X, y, choices)
        training = Training(
            self.estimator,
            plan,
            as_seed(self.random_state),
            choices.get("holdout", True),
            self.effort,
            self.keep_rows,
            self.backbone,
            base.is_regressor(self),
        )
        table = training.rows(y, beside)
        if not training.is_regression:
            if len(classes := np.unique(table.sample.labels)) < 2:
                raise InputError("y holds only one class; a classifier needs rows of at least two")
            self.classes_ = classes
        self._adopt(result := training.run(table))
        seen = X if table.origin.unused else table.sample.features
        validate_data(self, as_pandas(seen), skip_check_array=True)
        passed_gate(result.certificate)
        return self

    def _settled(self, X: Any, y: Any, choices: dict[str, Any]) -> tuple[Beside, Plan]:
        return settled_choices(X, y, choices)

    def save(self, folder: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write a result folder, without a pickle. This serves genbound's own learners only."""
        check_is_fitted(self, "certificate_")
        result = Result(self.estimator_, self.certificate_, self._diagnostics, self._seen)
        result.save(folder, overwrite=overwrite)

    def _reach(self) -> float:
        check_is_fitted(self, "certificate_")
        if (covering := self.certificate_.covering) is None:
            raise InputError("no interval or set was certified; fit with coverage=0.9")
        return covering.reach

    def _adopt(self, result: Result) -> Self:
        self.estimator_, self.certificate_ = result.model, result.certificate
        self._diagnostics, self._seen = result.diagnostics, result.seen
        return self

    def _as_fitted(self, X: Any) -> Any:
        """`X` with its columns matched by name, which some estimators would not do."""
        check_is_fitted(self, "certificate_")
        if hasattr(self.estimator_, "encoder"):
            return as_frame(X, self.estimator_.encoder.columns, type(self).__name__)
        names = getattr(self.estimator_, "feature_names_in_", ())
        names, X = getattr(self, "feature_names_in_", names), for_estimator(X)
        used = [name for name in names if name not in self.certificate_.origin.unused]
        return model_columns(X, used, None) if used and column_names(X) else X


def _gives_probabilities(self: "CertifiedClassifier") -> bool:
    model = getattr(self, "estimator_", self.estimator)
    if isinstance(model, TableModel):
        model = model.learner
    if model is None or isinstance(model, str):
        return bool(self.holdout)
    return bool(self.holdout) and hasattr(model, "predict_proba")


@dataclass(eq=False, repr=False)
class CertifiedClassifier(base.ClassifierMixin, _Certified):
    """A classifier that comes with a proved bound on its error on new rows.

    `fit` trains on some rows and certifies on the rest. The model is never refitted on all rows,
    because the certificate would not cover the refitted one. The other arguments are those of
    `certify`. With a `cutoff`, `predict` answers by it.

    Args:
        estimator: any scikit-learn classifier or pipeline, or the name of one of genbound's
            learners, which also take text, dates and missing values. None is "auto".
        random_state: fixes the split, and every `random_state` that the estimator leaves as None.
        holdout: False computes the bound on the training rows, with a learner made for that.
        effort: "low", "normal" or "high"; how much time a named learner may trade for tightness.
        keep_rows: lets the model hold training rows, identifiers and rare categories.
        coverage: certifies that the sets of `predict_set` hold the true class this often.
        backbone: a pretrained sentence encoder, for columns of free text.

    Attributes:
        certificate_: the `Certificate`.
        estimator_: the fitted model that it covers. A frame's columns are matched by name.
        classes_: the labels in `y`.

    Examples:
        >>> model = genbound.CertifiedClassifier(GaussianNB(), random_state=0).fit(X, y)
        >>> model.certificate_.risk_bound < 0.15
        True
    """

    delta: float = 0.05
    random_state: Any = None
    _: KW_ONLY
    holdout: bool = True
    metric: Any = None
    positive: Any = None
    per_class: bool = False
    costs: Any = None
    abstain: bool = False
    threshold: float | None = None
    cutoff: float | str | None = None

    def predict(self, X: Any) -> Array:
        features = self._as_fitted(X)
        if isinstance(self.estimator_, TableModel):
            return self.estimator_.predict_as_written(features)
        return np.asarray(self.estimator_.predict(features)).ravel()

    @available_if(_gives_probabilities)
    def predict_proba(self, X: Any) -> Floats:
        """The model's own estimates. No certificate says that they are calibrated."""
        features = self._as_fitted(X)
        known = self.estimator_.predict_proba(features)
        if known.shape[1] == len(self.classes_):
            return known
        # A rare class can be absent from the training rows.
        probabilities = np.zeros((len(known), len(self.classes_)))
        probabilities[:, np.searchsorted(self.classes_, self.estimator_.classes_)] = known
        return probabilities

    def predict_set(self, X: Any) -> Mask:
        """Rows by `classes_`: whether the class is in the row's certified set."""
        return set_members(self.predict_proba(X), self._reach())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if self.estimator is None or isinstance(self.estimator, str) or is_ours(self.estimator):
            tags.input_tags.allow_nan = tags.input_tags.string = True
        else:
            wrapped = get_tags(self.estimator)
            tags.input_tags = wrapped.input_tags
            tags.non_deterministic = wrapped.non_deterministic
            if wrapped.classifier_tags is not None:
                tags.classifier_tags.multi_class = wrapped.classifier_tags.multi_class
                tags.classifier_tags.poor_score = wrapped.classifier_tags.poor_score
        return tags


@dataclass(eq=False, repr=False, kw_only=True)
class CertifiedRegressor(base.RegressorMixin, _Certified):
    """A regressor whose intervals provably hold most new rows, or with a proved bound on its loss.

    `fit` trains on some rows and certifies on the rest. Only a bounded loss can be certified, so
    for one give `tolerance`, or `clip`. Choose either without looking at these rows. The other
    arguments, and the attributes, are those of `CertifiedClassifier`.

    Args:
        estimator: any scikit-learn regressor or pipeline. None is the default blend, which also
            takes text, dates and gaps, and whose intervals are wider where it is less sure.
        coverage: the share of rows that `predict_interval` must hold; 0.9 if no loss is named.
        tolerance: bounds the share of predictions that miss by more than this.
        clip: bounds the mean `loss`, with each miss cut at this size.
        loss: "absolute-error" (the default), "squared-error", or a function of `(y, predictions)`
            that gives each row's loss, which is then what `clip` cuts.

    Examples:
        >>> model = genbound.CertifiedRegressor(genbound.BoostedRegressor(), random_state=0)
        >>> model.fit(X, X.sum(axis=1)).predict_interval(X).shape
        (400, 2)
    """

    tolerance: float | None = None
    metric: Any = None

    def predict(self, X: Any) -> Array:
        features = self._as_fitted(X)
        return np.asarray(self.estimator_.predict(features)).ravel()

    def predict_interval(self, X: Any) -> Floats:
        """Each row's lower and upper end."""
        reach = self._reach()
        if isinstance(self.estimator_, TableRegressor):
            numbers, spreads = self.estimator_.with_spreads(self._as_fitted(X))
        else:
            spreads = np.ones(len(numbers := self.predict(X)))
        return np.column_stack(interval_ends(numbers, spreads, reach))

    def _settled(self, X: Any, y: Any, choices: dict[str, Any]) -> tuple[Beside, Plan]:
        loss, clip, tolerance, metric = map(choices.get, ("loss", "clip", "tolerance", "metric"))
        if loss is not None and clip is None and tolerance is None:
            raise InputError("only a bounded loss can be certified; give clip=, where it is cut")
        is_named = callable(loss) and names_a_loss(metric)
        if loss is not None and not is_named and (tolerance, metric) != (None, None):
            raise InputError("loss goes with clip, and not with tolerance or metric; leave one out")
        if not callable(loss):
            sizes = {"tolerance": tolerance, "absolute-error": clip}
            usual = [name for name, size in sizes.items() if size is not None] or COVERAGE
            metric = loss or metric or usual
            choices |= {"metric": "interval" if metric == COVERAGE else metric, "loss": None}
        beside, plan = settled_choices(X, y, choices)
        chosen = self.estimator
        is_instance = hasattr(chosen, "__sklearn_tags__") and not isinstance(chosen, type)
        if chosen is not None and (not is_instance or base.is_classifier(chosen)):
            raise InputError("the estimator must be a scikit-learn regressor, such as Ridge()")
        if not plan.measure.is_numeric:
            raise InputError(f"{plan.metric} is a measure of classes; use CertifiedClassifier")
        return beside, plan

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if self.estimator is None:
            tags.input_tags.allow_nan = tags.input_tags.string = True
        else:
            tags.input_tags = get_tags(self.estimator).input_tags
        return tags

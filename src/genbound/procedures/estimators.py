"""The scikit-learn face of the main job."""

from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from genbound.adapters.inputs import model_columns
from genbound.certificate.records import DataRecord
from genbound.core.errors import InputError
from genbound.core.notebook import ShowsCertificate
from genbound.core.seeding import as_seed
from genbound.learners.catalog import is_ours
from genbound.learners.table_model import TableModel
from genbound.procedures.in_memory import as_frame, foreign_sample, own_sample, sample_record
from genbound.procedures.result import Result
from genbound.procedures.training import Training
from genbound.report.diagnostics import Diagnostics
from genbound.results.folder import (
    check_destination,
    save_files,
)


def _gives_probabilities(self: "CertifiedClassifier") -> bool:
    model = getattr(self, "estimator_", self.estimator)
    if isinstance(model, TableModel):
        model = model.learner
    if model is None or isinstance(model, str):
        return bool(self.holdout)
    return bool(self.holdout) and hasattr(model, "predict_proba")


class CertifiedClassifier(ShowsCertificate, MetaEstimatorMixin, ClassifierMixin, BaseEstimator):
    """A classifier that comes with a proved bound on its error on new rows.

    `fit` shuffles the rows, trains on some and certifies on the rest. The model is never refitted
    on all rows, because the certificate would not cover the refitted one.

    Parameters
    ----------
    estimator : classifier, str or None
        Any scikit-learn classifier or pipeline, or the name of one of genbound's learners, which
        also take text, dates and missing values. `None` is the default learner.
    delta : float
        The chance allowed for the bound to be false.
    random_state : int, RandomState or None
        Fixes the shuffle, and every `random_state` that the estimator leaves as `None`.
    holdout : bool
        `False` computes the bound on the training rows, with a learner made for that.
    effort : "low", "normal" or "high"
        How much time a named learner may trade for tightness.

    Attributes
    ----------
    certificate_ : Certificate
    estimator_ : the fitted model that the certificate covers
    classes_ : the labels in `y`

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> model = CertifiedClassifier(random_state=0).fit(*load_breast_cancer(return_X_y=True))
    >>> model.certificate_.risk_bound < 0.1
    True
    """

    _diagnostics = Diagnostics()

    def __init__(
        self,
        estimator: Any = None,
        delta: float = 0.05,
        random_state: Any = None,
        *,
        holdout: bool = True,
        effort: str = "normal",
    ) -> None:
        self.estimator = estimator
        self.delta = delta
        self.random_state = random_state
        self.holdout = holdout
        self.effort = effort

    def fit(self, X: Any, y: Any) -> Self:
        training = Training(
            self.estimator, self.delta, as_seed(self.random_state), self.holdout, self.effort
        )
        estimator = training.estimator()
        if get_tags(estimator).input_tags.pairwise:
            raise InputError("a precomputed kernel cannot be split by rows; pass the features")
        if is_ours(estimator):
            sample = own_sample(X, y)
            data = sample_record(sample)
        else:
            sample, data = foreign_sample(X, y), DataRecord()
        classes = np.unique(sample.labels)
        if len(classes) < 2:
            raise InputError("y holds only one class; a classifier needs rows of at least two")
        result = training.run(sample, data)
        validate_data(self, sample.features, skip_check_array=True)
        self.estimator_, self.certificate_ = result.model, result.certificate
        self._diagnostics = result.diagnostics
        self.classes_ = classes
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        features = self._as_fitted(X)
        if isinstance(self.estimator_, TableModel):
            return self.estimator_.predict_as_written(features)
        return np.asarray(self.estimator_.predict(features)).ravel()

    @available_if(_gives_probabilities)
    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """The model's own estimates. The certificate covers `predict` alone."""
        features = self._as_fitted(X)
        known = self.estimator_.predict_proba(features)
        if known.shape[1] == len(self.classes_):
            return known
        # A rare class can be absent from the training rows.
        probabilities = np.zeros((len(known), len(self.classes_)))
        probabilities[:, np.searchsorted(self.classes_, self.estimator_.classes_)] = known
        return probabilities

    def save(self, folder: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write the model and its certificate as a result folder, without a pickle."""
        check_is_fitted(self)
        check_destination(Path(folder), overwrite=overwrite)
        files = Result(self.estimator_, self.certificate_, self._diagnostics).files()
        save_files(files, Path(folder), overwrite=overwrite)

    def _as_fitted(self, X: Any) -> Any:
        """`X` with its columns matched by name, which some estimators would not do."""
        check_is_fitted(self)
        if isinstance(self.estimator_, TableModel):
            return as_frame(X, self.estimator_.encoder.columns)
        if isinstance(X, pd.DataFrame) and hasattr(self, "feature_names_in_"):
            return model_columns(X, list(self.feature_names_in_), None)
        return X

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

"""A regressor with a proved bound on a bounded loss."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, MetaEstimatorMixin, RegressorMixin, is_classifier
from sklearn.utils import Tags, column_or_1d, get_tags, indexable
from sklearn.utils.validation import check_is_fitted, validate_data

from genbound.certificate.certificate import Certificate
from genbound.certificate.plan import Plan
from genbound.certificate.records import DataRecord, ModelRecord
from genbound.core.errors import CheckFailed, InputError
from genbound.core.notebook import ShowsCertificate
from genbound.core.provenance import Provenance
from genbound.core.sample import Sample
from genbound.core.seeding import as_seed
from genbound.learners._inputs import as_input_errors
from genbound.learners.boosting.regressor import BoostedRegressor, numeric_targets
from genbound.procedures.holdout import holdout_rows
from genbound.procedures.in_memory import regression_record
from genbound.procedures.outside.python import certify
from genbound.procedures.training import Training
from genbound.results.folder import (
    CERTIFICATE_FILE,
    MODEL_FILE,
    check_destination,
    save_files,
    settled,
)
from genbound.store import archive


class CertifiedRegressor(ShowsCertificate, MetaEstimatorMixin, RegressorMixin, BaseEstimator):
    """A regressor that comes with a proved bound on its loss on new rows.

    `fit` shuffles the rows, trains on some and certifies on the rest. Only a bounded loss can be
    certified, so give `tolerance`, or `clip`. Choose either without looking at these rows.

    Parameters
    ----------
    estimator : any scikit-learn regressor or pipeline. None is a `BoostedRegressor`.
    tolerance : bounds the share of predictions that miss by more than this.
    clip : bounds the mean `loss`, with each miss cut at this size.
    loss : "absolute-error" (the default), "squared-error", or a function of `(y, predictions)`
        that gives each row's loss, which is then what `clip` cuts.
    delta : the chance allowed for the bound to be false.
    random_state : fixes the shuffle, and every `random_state` that the estimator leaves as None.

    Attributes
    ----------
    certificate_ : Certificate
    estimator_ : the fitted model that the certificate covers

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> model = CertifiedRegressor(clip=200, random_state=0).fit(*load_diabetes(return_X_y=True))
    >>> model.certificate_.risk_bound < 70
    True
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        tolerance: float | None = None,
        clip: float | None = None,
        loss: Any = None,
        delta: float = 0.05,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.tolerance = tolerance
        self.clip = clip
        self.loss = loss
        self.delta = delta
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        plan, seed = self._checked_plan(), as_seed(self.random_state)
        estimator, sample = self._unfitted(seed), regression_sample(X, y)
        rows = holdout_rows(len(sample), seed)
        train = sample.take(rows.split()[0])
        estimator.fit(train.features, train.labels)
        own_loss = self.loss if callable(self.loss) else None
        certificate = held_out_certificate(estimator, sample, rows, plan, own_loss)
        if type(estimator) is BoostedRegressor and own_loss is None:
            digest = archive.digest(_model_file(estimator, plan, certificate))
            model = ModelRecord(estimator.describe(), digest, "model file")
            certificate = replace(certificate, model=model, data=regression_record(sample))
        validate_data(self, sample.features, skip_check_array=True)
        self.estimator_, self.certificate_, self._plan = estimator, certificate, plan
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        check_is_fitted(self)
        return np.asarray(self.estimator_.predict(X)).ravel()

    def save(self, folder: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write the model and its certificate as a result folder, without a pickle."""
        check_is_fitted(self)
        if self.certificate_.model.hashed != "model file":
            raise InputError(
                "only a BoostedRegressor with a built-in loss can be saved without a pickle; save "
                "estimator_ with its own library, and the certificate with certificate_.to_json()"
            )
        check_destination(Path(folder), overwrite=overwrite)
        content = _model_file(self.estimator_, self._plan, self.certificate_)
        if archive.digest(content) != self.certificate_.model.sha256:
            raise CheckFailed("the model has changed since it was certified; fit it again")
        files = {CERTIFICATE_FILE: f"{self.certificate_.to_json()}\n".encode(), MODEL_FILE: content}
        save_files(files, Path(folder), overwrite=overwrite)

    def _checked_plan(self) -> Plan:
        if (self.tolerance is None) == (self.clip is None):
            raise InputError(
                "only a bounded loss can be certified; give either tolerance=, the largest miss "
                "that is no error, or clip=, the size at which a miss is cut"
            )
        if self.tolerance is not None and self.loss is not None:
            raise InputError("loss goes with clip, and not with tolerance; leave one of them out")
        usual = "tolerance" if self.clip is None else "absolute-error"
        metric = "loss" if callable(self.loss) else self.loss or usual
        return Plan(delta=self.delta, metric=metric, tolerance=self.tolerance, clip=self.clip)

    def _unfitted(self, seed: int) -> Any:
        chosen = BoostedRegressor() if self.estimator is None else self.estimator
        is_instance = hasattr(chosen, "__sklearn_tags__") and not isinstance(chosen, type)
        if not is_instance or is_classifier(chosen):
            raise InputError("the estimator must be a scikit-learn regressor, such as Ridge()")
        if get_tags(chosen).input_tags.pairwise:
            raise InputError("a precomputed kernel cannot be split by rows; pass the features")
        return Training(chosen, self.delta, seed).estimator()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        wrapped = BoostedRegressor() if self.estimator is None else self.estimator
        tags.input_tags = get_tags(wrapped).input_tags
        return tags


def regression_sample(X: Any, y: Any) -> Sample:
    if y is None:
        raise InputError("a regressor requires y to be passed, but the target y is None")
    with as_input_errors():
        X = X if hasattr(X, "shape") or isinstance(X, list) else np.asarray(X)
        return Sample(*indexable(X, numeric_targets(column_or_1d(y, warn=True))))


def held_out_certificate(
    estimator: Any, sample: Sample, rows: Provenance, plan: Plan, loss: Any = None
) -> Certificate:
    held = sample.take(rows.split()[1])
    found = certify(
        estimator, held.features, held.labels, delta=plan.delta, loss=loss, **_measure(plan)
    )
    return replace(found, rows=rows, data=DataRecord())


def _measure(plan: Plan) -> dict[str, Any]:
    return {"metric": plan.metric, "tolerance": plan.tolerance, "clip": plan.clip}


def _model_file(estimator: BoostedRegressor, plan: Plan, certificate: Certificate) -> bytes:
    state = {"measure": _measure(plan), "regressor": estimator.to_state()}
    return archive.pack({**settled(certificate.rows, certificate.budget), **state})

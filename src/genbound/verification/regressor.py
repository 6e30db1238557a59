"""Opening a regressor's result folder, and counting its rows again."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from sklearn.base import clone

from genbound.certificate.certificate import Certificate
from genbound.certificate.plan import Plan
from genbound.core.errors import CheckFailed, InputError
from genbound.core.state import value_field
from genbound.learners.boosting.regressor import BoostedRegressor
from genbound.procedures.in_memory import regression_record
from genbound.procedures.regressor import (
    CertifiedRegressor,
    held_out_certificate,
    regression_sample,
)
from genbound.results.folder import MODEL_FILE, certified_content, check_same_data, check_settled
from genbound.store import archive
from genbound.verification.outside import check_same_findings
from genbound.verification.recipe import restored


def load_regressor(folder: Path, certificate: Certificate) -> CertifiedRegressor:
    state = archive.unpack(certified_content(folder / MODEL_FILE, certificate.model.sha256))
    check_settled(state, certificate)
    plan = replace(restored(Plan, state, "measure"), delta=certificate.delta)
    if plan.measure(None, None) != certificate.measure:
        raise CheckFailed("the certificate names another measure than the one that was counted")
    estimator = BoostedRegressor.from_state(value_field(state, "regressor", dict))
    loaded = CertifiedRegressor(
        clone(estimator),
        tolerance=plan.tolerance,
        clip=plan.clip,
        loss=None if plan.clip is None else plan.metric,
        delta=plan.delta,
        random_state=certificate.rows.seed,
    )
    loaded.estimator_, loaded.certificate_, loaded._plan = estimator, certificate, plan
    loaded.n_features_in_ = estimator.n_features_in_
    return loaded


def verify_regressor(folder: Path, certificate: Certificate, data: Any) -> None:
    """Without `data`, only the model's hash and the measure are checked."""
    loaded = load_regressor(folder, certificate)
    if data is None:
        return
    if not isinstance(data, tuple) or len(data) != 2:
        raise InputError(
            "a regressor is fitted in Python; replay it with genbound.verify(folder, (X, y))"
        )
    sample = regression_sample(*data)
    check_same_data(certificate, len(sample), regression_record(sample).sha256)
    found = held_out_certificate(loaded.estimator_, sample, certificate.rows, loaded._plan)
    check_same_findings(replace(found, model=certificate.model, data=certificate.data), certificate)

"""A model with its certificate, and the folder that holds them."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from genbound.certificate.certificate import Certificate
from genbound.certificate.records import ModelRecord
from genbound.core.budget import Budget
from genbound.core.errors import CheckFailed, InputError
from genbound.core.provenance import Provenance
from genbound.core.sample import Sample
from genbound.core.state import value_field
from genbound.learners.catalog import can_save
from genbound.learners.table_model import TableModel
from genbound.procedures.scoring import predict_labels, predictions_digest
from genbound.report.diagnostics import Diagnostics
from genbound.results.folder import (
    CERTIFICATE_FILE,
    DIAGNOSTICS_FILE,
    MODEL_FILE,
    RULES_FILE,
    certified_content,
    check_settled,
    is_for_network,
    is_for_regressor,
    load_certificate,
    settled,
    text_file,
)
from genbound.store import archive


@dataclass(frozen=True)
class Result:
    model: Any
    certificate: Certificate
    diagnostics: Diagnostics = field(default_factory=Diagnostics)

    def files(self) -> dict[str, bytes]:
        if self.certificate.model.hashed != "model file":
            raise InputError(
                "only genbound's own learners can be saved without a pickle; save this estimator "
                "with its own library, and the certificate with certificate_.to_json()"
            )
        content = _model_file(self.model, self.certificate.rows, self.certificate.budget)
        if archive.digest(content) != self.certificate.model.sha256:
            raise CheckFailed("the model has changed since it was certified; fit it again")
        files = {CERTIFICATE_FILE: f"{self.certificate.to_json()}\n".encode(), MODEL_FILE: content}
        files[DIAGNOSTICS_FILE] = self.diagnostics.to_json(files[CERTIFICATE_FILE])
        if (rules := self.model.rules()) is not None:
            files[RULES_FILE] = text_file(f"{rules}\n")
        return files


def model_record(model: Any, rows: Provenance, budget: Budget, certifying: Sample) -> ModelRecord:
    """Name a model by its file or, if we cannot save it, by its labels for the certifying rows."""
    if not isinstance(model, TableModel):
        description = f"the fitted {type(model).__name__}"
        labels = predict_labels(model, certifying)
    elif can_save(model.learner):
        digest = archive.digest(_model_file(model, rows, budget))
        return ModelRecord(model.describe(), digest, "model file")
    else:
        description, labels = model.describe(), model.predict(certifying.features, random_state=0)
    return ModelRecord(description, predictions_digest(labels), "predictions")


def _model_file(model: TableModel, rows: Provenance, budget: Budget) -> bytes:
    return archive.pack({**settled(rows, budget), "model": model.to_state()})


def is_for_outside_model(certificate: Certificate) -> bool:
    """Whether `certify` or `transfer` wrote it, so that no model is saved beside it."""
    return "certify" in certificate.data.reading


def load_result(folder: Path) -> Result:
    """Open a folder whose figures follow from its evidence and whose model is the certified one."""
    certificate = load_certificate(folder)
    if is_for_outside_model(certificate):
        raise InputError(
            f"{folder} holds a certificate and no model; name a folder that `genbound fit` wrote"
        )
    if is_for_network(certificate):
        raise InputError(
            f"{folder} holds a network, and this needs a model that was fitted on a table"
        )
    if is_for_regressor(certificate):
        raise InputError(f"{folder} holds a regressor; open it in Python, with genbound.load")
    state = archive.unpack(certified_content(folder / MODEL_FILE, certificate.model.sha256))
    check_settled(state, certificate)
    return Result(TableModel.from_state(value_field(state, "model", dict)), certificate)

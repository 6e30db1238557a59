"""A network with its certificate."""

from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import safetensors.torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import Module

from genbound.certificate.certificate import Certificate
from genbound.certificate.records import DataRecord, ModelRecord
from genbound.core.budget import Budget
from genbound.core.errors import CheckFailed
from genbound.core.notebook import ShowsCertificate
from genbound.core.provenance import Provenance
from genbound.nn.predictor import Predictor
from genbound.nn.rows import Rows
from genbound.nn.running import margins
from genbound.report.diagnostics import Curve, Diagnostics
from genbound.results.folder import (
    CERTIFICATE_FILE,
    DIAGNOSTICS_FILE,
    MODEL_FILE,
    STATE_HASH,
    WEIGHTS_FILE,
    check_destination,
    save_files,
    settled,
)
from genbound.store import archive

ROWS_FOR_MARGINS = 1_000


@dataclass(frozen=True, repr=False)
class CertifiedNetwork(ShowsCertificate):
    """A network, and a proved bound on its error on new rows.

    `certificate_.predictor` says whether `network` is deterministic, or draws its weights afresh
    for each row.
    """

    _predictor: Predictor
    certificate_: Certificate
    _diagnostics: Diagnostics = field(default_factory=Diagnostics)

    @property
    def network(self) -> Module:
        """The covered module, in evaluation mode. Training it further voids the certificate."""
        return self._predictor.network

    def predict(self, X: Any) -> NDArray[Any]:
        """The covered network's class for each row."""
        return self._predictor.labels(X)

    def save(self, folder: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write a result folder, with the weights as safetensors."""
        check_destination(Path(folder), overwrite=overwrite)
        save_files(result_files(self), Path(folder), overwrite=overwrite)

    def __str__(self) -> str:
        return str(self.certificate_)

    def __repr__(self) -> str:
        return f"<CertifiedNetwork: {self.certificate_.statement}>"


def issue(
    predictor: Predictor, data: Rows, *, rows: Provenance, budget: Budget, **fields: Any
) -> CertifiedNetwork:
    """Certify `predictor`. `data` is all the rows; `fields` are the other ones of `Certificate`."""
    weights = _model_files(predictor, rows, budget)[WEIGHTS_FILE]
    model = ModelRecord(predictor.describe(), archive.digest(weights), "model file")
    fields.setdefault("constant_guess", data.split(rows)[1].constant_guess())
    record = fields.pop("record", None) or DataRecord(data.digest(), None, {"network": True})
    certificate = Certificate(rows=rows, budget=budget, model=model, data=record, **fields)
    if "network" not in record.reading or certificate.predictor == "randomized":
        return CertifiedNetwork(predictor, certificate)
    some = data.take(rows.split()[1][:ROWS_FOR_MARGINS])
    curve = margin_curve(predictor.scores(some.X), some.y, held_out=False)
    return CertifiedNetwork(predictor, certificate, Diagnostics(margins=(curve,)))


def margin_curve(scores: Tensor, y: Tensor, *, held_out: bool) -> Curve:
    """For the report. A margin is the lead in probability, as for a table's soft vote."""
    leads = margins(scores.double().softmax(1), y).clamp(min=-1)
    return Curve.of_margins(leads.numpy(), held_out=held_out)


def result_files(certified: CertifiedNetwork) -> dict[str, bytes]:
    certificate = certified.certificate_
    files = _model_files(certified._predictor, certificate.rows, certificate.budget)
    if archive.digest(files[WEIGHTS_FILE]) != certificate.model.sha256:
        raise CheckFailed("the network has changed since it was certified; certify it again")
    claim = f"{certificate.to_json()}\n".encode()
    return {
        CERTIFICATE_FILE: claim,
        DIAGNOSTICS_FILE: certified._diagnostics.to_json(claim),
        **files,
    }


def _model_files(predictor: Predictor, rows: Provenance, budget: Budget) -> dict[str, bytes]:
    state = archive.pack(
        {**settled(rows, budget), "kind": predictor.kind, "model": predictor.to_state()}
    )
    # Copies, because safetensors refuses tied weights and other memory layouts.
    weights = {
        name: tensor.detach().cpu().contiguous().clone()
        for name, tensor in predictor.weights().items()
    }
    content = safetensors.torch.save(weights, {STATE_HASH: archive.digest(state)})
    return {WEIGHTS_FILE: content, MODEL_FILE: state}

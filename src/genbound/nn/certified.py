"""A network with its certificate."""

from dataclasses import dataclass, field, replace
from os import PathLike
from typing import Any

import safetensors.torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import Module

from genbound.certificate.certificate import Certificate
from genbound.certificate.issue import Offer, issue
from genbound.certificate.plan import Plan
from genbound.certificate.records import DataRecord, ModelRecord, Origin
from genbound.core.budget import Budget
from genbound.core.notebook import ShowsCertificate
from genbound.core.provenance import Provenance
from genbound.core.state import State
from genbound.nn.predictor import Predictor
from genbound.nn.rows import Rows, as_rows
from genbound.nn.running import margins
from genbound.report.diagnostics import Curve, Diagnostics
from genbound.results.folder import MODEL_FILE, STATE_HASH, WEIGHTS_FILE
from genbound.results.result import Result, model_files
from genbound.sampling.choosing import as_table, before_training, named
from genbound.sampling.designs import AnySampling, Columns
from genbound.store import archive
from genbound.tables.digest import split_seed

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
        self._result().save(folder, overwrite=overwrite)

    def _result(self) -> Result:
        return Result(_Saved(self._predictor), self.certificate_, self._diagnostics)

    def __str__(self) -> str:
        return str(self.certificate_)

    def __repr__(self) -> str:
        return f"<CertifiedNetwork: {self.certificate_.statement}>"


@dataclass(frozen=True)
class NetworkRows:
    """A user's rows, and one for each independent draw among them."""

    every: Rows
    drawn: Rows
    sampling: AnySampling

    @classmethod
    def of(cls, data: Any, independent: bool) -> "NetworkRows":
        every = as_rows(data)
        columns = Columns(as_table(every.array()))
        sampling = before_training(named(independent=independent), columns, every.y.numpy())
        return cls(every, every.drawn(sampling), sampling)

    def shuffled(self, fixing: int, seed: int) -> Provenance:
        derived = split_seed(seed, self.every.array(), self.every.y.numpy())
        return Provenance(fixing, len(self.drawn) - fixing, derived, given_seed=seed)


def network_record(
    predictor: Predictor, rows: Provenance, budget: Budget, plan: Plan
) -> ModelRecord:
    digest = model_files(_Saved(predictor), rows, budget, plan)[1]
    return ModelRecord(predictor.describe(), digest, "model file")


def certified_network(
    predictor: Predictor,
    data: NetworkRows,
    offer: Offer,
    rows: Provenance,
    budget: Budget,
    **about: Any,
) -> CertifiedNetwork:
    """`about` has the certificate's further assumptions and warnings."""
    plan, rows = Plan(sampling=data.sampling), replace(rows, unused=len(data.every) - rows.total)
    certificate = issue(
        offer,
        budget,
        plan=plan,
        rows=rows,
        model=network_record(predictor, rows, budget, plan),
        origin=Origin("network"),
        data=DataRecord(data.every.digest()),
        constant_guess=data.drawn.split(rows)[1].constant_guess(),
        **about,
    )
    if certificate.predictor == "randomized":
        return CertifiedNetwork(predictor, certificate)
    some = data.drawn.take(rows.split()[1][:ROWS_FOR_MARGINS])
    curve = margin_curve(predictor.scores(some.X), some.y, held_out=False)
    return CertifiedNetwork(predictor, certificate, Diagnostics(margins=(curve,)))


def margin_curve(scores: Tensor, y: Tensor, *, held_out: bool) -> Curve:
    """For the report. A margin is the lead in probability, as for a table's soft vote."""
    leads = margins(scores.double().softmax(1), y).clamp(min=-1)
    return Curve.of_margins(leads.numpy(), held_out=held_out)


@dataclass(frozen=True)
class _Saved:
    predictor: Predictor

    def files(self, settled: State) -> dict[str, bytes]:
        predictor = self.predictor
        state = archive.pack({**settled, "kind": predictor.kind, "model": predictor.to_state()})
        # Copies, because safetensors refuses tied weights and other memory layouts.
        weights = {
            name: tensor.detach().cpu().contiguous().clone()
            for name, tensor in predictor.weights().items()
        }
        content = safetensors.torch.save(weights, {STATE_HASH: archive.digest(state)})
        return {WEIGHTS_FILE: content, MODEL_FILE: state}

"""A certificate with the model that it covers, if genbound can save that."""

from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

from genbound.certificate.certificate import Certificate
from genbound.certificate.plan import Plan
from genbound.certificate.records import Covering
from genbound.checks.sketch import Sketch
from genbound.core.budget import Budget
from genbound.core.errors import CheckFailed, InputError
from genbound.core.provenance import Provenance
from genbound.report.diagnostics import Diagnostics
from genbound.results.folder import (
    CERTIFICATE_FILE,
    DIAGNOSTICS_FILE,
    MODEL_FILE,
    RULES_FILE,
    WEIGHTS_FILE,
    save_files,
    settled,
    text_file,
)
from genbound.store import archive


@dataclass(frozen=True)
class Result:
    model: Any
    """None where the model is someone else's."""
    certificate: Certificate
    diagnostics: Diagnostics = field(default_factory=Diagnostics)
    seen: Sketch | None = None
    """Of the training rows. It is saved with the model, whose hash covers it."""

    def save(self, folder: str | PathLike[str] | None, *, overwrite: bool = False) -> Path:
        """Write a result folder and return it. `None` asks for a new one in the working folder."""
        path = None if folder is None else Path(folder)
        return save_files(self.files(), path, overwrite=overwrite)

    def files(self) -> dict[str, bytes]:
        certificate = self.certificate
        claim = f"{certificate.to_json()}\n".encode()
        files = {CERTIFICATE_FILE: claim, DIAGNOSTICS_FILE: self.diagnostics.to_json(claim)}
        if self.model is None:
            return files
        if certificate.model.hashed != "model file":
            raise InputError(
                "only genbound's own learners can be saved without a pickle; save estimator_ with "
                "its own library, and the certificate with certificate_.to_json()"
            )
        fixed = certificate.rows, certificate.budget, certificate.plan
        own, digest = model_files(self.model, *fixed, self.seen, certificate.covering)
        if digest != certificate.model.sha256:
            raise CheckFailed("the model has changed since it was certified; certify it again")
        if hasattr(self.model, "rules") and (rules := self.model.rules()) is not None:
            files[RULES_FILE] = text_file(f"{rules}\n")
        return files | own


def model_files(
    model: Any,
    rows: Provenance,
    budget: Budget,
    plan: Plan,
    seen: Sketch | None = None,
    covering: Covering | None = None,
) -> tuple[dict[str, bytes], str]:
    """The files of a network, a regressor or a classifier, and the hash that names it."""
    state = settled(rows, budget, plan) | ({} if seen is None else {"seen": seen.to_state()})
    state |= {} if covering is None else {"reach": covering.reach}
    if hasattr(model, "files"):
        files = model.files(state)
        return files, archive.digest(files[WEIGHTS_FILE])
    if hasattr(model, "classes_"):
        state["model"] = model.to_state()
    else:
        state["measure"] = {"metric": plan.metric, "tolerance": plan.tolerance, "clip": plan.clip}
        state["table_regressor" if hasattr(model, "encoder") else "regressor"] = model.to_state()
    content = archive.pack(state)
    return {MODEL_FILE: content}, archive.digest(content)

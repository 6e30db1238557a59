"""`genbound.load`."""

from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

from genbound.core.errors import CheckFailed, InputError
from genbound.procedures.classifier import CertifiedClassifier
from genbound.procedures.result import load_result
from genbound.results.folder import is_for_network, is_for_regressor, load_certificate, load_report
from genbound.verification.regressor import load_regressor


def load(folder: str | PathLike[str], model: Any = None) -> Any:
    """Open a result folder, checking its figures and its model's hash. This runs no saved code.

    Returns a `CertifiedClassifier`, a `CertifiedRegressor` or a `genbound.nn.CertifiedNetwork`.
    For a network with code of its own, `model` is a freshly built one, which is copied.
    """
    if is_for_network(certificate := load_certificate(Path(folder))):
        from genbound.nn.loading import load_network

        return load_network(Path(folder), certificate, model)
    if model is not None:
        raise InputError(f"{folder} holds its own model; give only the folder")
    if is_for_regressor(certificate):
        return load_regressor(Path(folder), certificate)
    return _load_classifier(Path(folder))


def _load_classifier(folder: Path) -> CertifiedClassifier:
    result = load_result(folder)
    model, certificate = result.model, result.certificate
    loaded = CertifiedClassifier(delta=certificate.delta, random_state=certificate.rows.seed)
    loaded.estimator_, loaded.certificate_ = model, certificate
    loaded.classes_, loaded.n_features_in_ = model.written_classes, len(model.encoder.columns)
    with suppress(InputError, CheckFailed):  # a model can predict without its report
        loaded._diagnostics = load_report(folder).diagnostics
    return loaded

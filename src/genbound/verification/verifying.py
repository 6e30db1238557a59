"""Checking a saved result, at one of two levels."""

from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from genbound.certificate.certificate import Certificate
from genbound.certificate.claim import plain_evidence
from genbound.certificate.reading import differences
from genbound.certificate.records import DataRecord
from genbound.certificate.theorems import Evidence
from genbound.core.errors import CheckFailed, InputError
from genbound.core.sample import Sample
from genbound.core.state import list_field, value_field
from genbound.learners.self_certifying import SelfCertifying
from genbound.procedures.in_memory import own_sample, sample_record
from genbound.procedures.result import Result, is_for_outside_model, load_result
from genbound.procedures.scoring import constant_guess, error_count, predict_labels
from genbound.procedures.table_file import TableFile
from genbound.report.content import Content
from genbound.results.folder import (
    MODEL_FILE,
    check_same_data,
    is_for_network,
    is_for_regressor,
    load_certificate,
    load_report,
    network_files,
)
from genbound.studies.ladder import LADDER, replayed
from genbound.tables import ReadOptions
from genbound.verification.outside import Again, check_model_file, replay
from genbound.verification.regressor import verify_regressor


@dataclass(frozen=True)
class Verification:
    """A check that held.

    At the level `arithmetic`, the figures follow from the evidence and the model is the certified
    one. At `replay`, the data is also the certified data, and the model gives that evidence on it.
    """

    level: Literal["arithmetic", "replay"]
    certificate: Certificate
    model_checked: bool = True
    """False at the arithmetic level for a model that is neither in the folder nor named again."""
    _folder: Path = field(default=Path(), repr=False, compare=False)

    def _report(self) -> Content:
        return load_report(self._folder)


def verify(folder: str | PathLike[str], data: Any = None, **again: Any) -> Verification:
    """Check a result folder. Raises `CheckFailed`, saying what is wrong, if it does not hold.

    `data` is what the model was fitted on: the table's path, or `(X, y)` for a fit in Python.
    For a folder from `certify`, name again what it cannot hold, such as `model=` or `groups=`.
    For a network with code of its own, give a freshly built one as `model=`.
    """
    checked = verify_with_options(Path(folder), data, {}, **again)
    return replace(checked, _folder=Path(folder).absolute())


def verify_with_options(
    folder: Path, data: Any, options: dict[str, Any], **again: Any
) -> Verification:
    """`options` replace the `ReadOptions` with which the table was first read."""
    checked = _verify_claim(folder, data, options, again)
    # Nothing else shows an assumption or a warning that was edited out.
    with suppress(InputError):
        load_report(folder)
    return checked


def _verify_claim(
    folder: Path, data: Any, options: dict[str, Any], again: dict[str, Any]
) -> Verification:
    named = Again(**again, options=options)
    if is_for_outside_model(certificate := load_certificate(folder)):
        if data is None:
            return Verification("arithmetic", certificate, check_model_file(certificate, named))
        replay(certificate, data, named)
        return Verification("replay", certificate)
    # The code of a user's own network is not saved, so only that can be named again.
    module = again.pop("model") if is_for_network(certificate) and callable(named.model) else None
    if any(value is not None and value is not False for value in again.values()):
        raise InputError(f"{folder} holds its own model; give only the data")
    if is_for_network(certificate):
        return _verify_network(folder, certificate, data, module)
    if is_for_regressor(certificate):
        verify_regressor(folder, certificate, data)
        return Verification("arithmetic" if data is None else "replay", certificate)
    if certificate.model.hashed == "predictions" and not (folder / MODEL_FILE).exists():
        if data is not None:
            raise InputError(f"{folder} holds no model to score rows with; leave out the data")
        return Verification("arithmetic", certificate, model_checked=False)
    result = load_result(folder)
    if data is None:
        return Verification("arithmetic", result.certificate)
    certified = result.certificate.data
    sample, found = _read_again(data, certified, options)
    # A ladder's bound can come from its training rows alone; the hash covers the others too.
    is_ladder = LADDER in certified.reading and found.sha256 == certified.sha256
    n_rows = certificate.rows.total if is_ladder else len(sample)
    check_same_data(certificate, n_rows, found.sha256)
    if wrong := _false_counts(result, sample):
        raise CheckFailed("the counts are false: " + "; ".join(wrong))
    return Verification("replay", result.certificate)


def _verify_network(folder: Path, certificate: Certificate, data: Any, module: Any) -> Verification:
    if data is None:
        network_files(folder, certificate)
        return Verification("arithmetic", certificate)
    from genbound.verification.networks import replay_network

    replay_network(folder, certificate, data, module)
    return Verification("replay", certificate)


def _read_again(
    data: Any, certified: DataRecord, options: dict[str, Any]
) -> tuple[Sample, DataRecord]:
    if certified.file is None:
        if not isinstance(data, tuple) or len(data) != 2:
            raise InputError(
                "this model was fitted in Python; replay it with genbound.verify(folder, (X, y))"
            )
        sample = own_sample(*data)
        return sample, sample_record(sample)
    if not isinstance(data, str | PathLike):
        raise InputError(f"this model was fitted on a file; give the path of {certified.file}")
    reading = certified.reading
    saved = {option.name: reading.get(option.name) for option in fields(ReadOptions)}
    target, drop = value_field(reading, "target", str), list_field(reading, "drop", str)
    try:
        table = TableFile.read(Path(data), target, drop, ReadOptions(**{**saved, **options}))
    except InputError as error:
        if not Path(data).is_file():
            raise
        raise CheckFailed(f"this is other data, or it needs other options: {error}") from error
    return table.sample, table.record


def _replayed_fit(result: Result, sample: Sample) -> tuple[Evidence | None, Sample]:
    model, certificate = result.model, result.certificate
    fixing, certifying = (sample.take(part) for part in certificate.rows.split())
    if certificate.theorem == "holdout":
        return error_count(predict_labels(model, certifying), certifying), certifying
    if not isinstance(model.learner, SelfCertifying):
        return None, certifying
    rows = model.bound_rows(fixing, certifying)
    return model.learner.evidence(rows).get(certificate.theorem), certifying


def _false_counts(result: Result, sample: Sample) -> list[str]:
    certificate = result.certificate
    measure = replayed if LADDER in certificate.data.reading else _replayed_fit
    measured, certifying = measure(result, sample)
    if measured is None:
        return [f"the theorem {certificate.theorem!r} does not cover this model on this data"]
    wrong = differences(certificate.evidence, plain_evidence(measured))
    if certificate.constant_guess is not None:
        name = "the constant guess's error"
        wrong += differences(
            {name: certificate.constant_guess.error}, {name: constant_guess(certifying).error}
        )
    return wrong

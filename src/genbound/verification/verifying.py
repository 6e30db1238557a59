"""Checking a saved result, at one of two levels."""

from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from genbound.certificate.certificate import Certificate
from genbound.certificate.gate import Gate, gate_of
from genbound.core.errors import InputError
from genbound.report.content import Content
from genbound.report.proof import can_replay
from genbound.results.folder import MODEL_FILE, load_certificate, load_report, network_files
from genbound.results.opening import load_result
from genbound.verification.comparing import Supplied
from genbound.verification.fitted import replay_fit
from genbound.verification.outside import check_model_file, replay_outside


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

    @property
    def gate(self) -> Gate | None:
        """The verdict on the run's target. A true certificate may well miss it."""
        return gate_of(self.certificate)

    @property
    def checked(self) -> list[str]:
        found = ["The bound follows from the evidence."]
        found += ["The model has the certified hash."] * self.model_checked
        if self.level == "arithmetic":
            return found
        ids = self.certificate.origin.columns.id and not self.certificate.plan.counts_as_version_1
        found.append(f"The data has the certified hash{', ids included' * bool(ids)}.")
        if self.certificate.carried_from is not None:
            return [*found, "Comparing the two models again gives the same disagreements."]
        return [*found, "Re-scoring the certifying rows gives the same evidence."]

    @property
    def not_checked(self) -> list[str]:
        certificate, found = self.certificate, []
        is_a_column = certificate.origin.is_outside and certificate.model.hashed == "predictions"
        if self.level == "arithmetic":
            in_python = "call genbound.verify(folder, data) in Python"
            how = "add --data DATA" if certificate.data.file else in_python
            again = f" To re-score the rows, {how}." * can_replay(certificate)
            found.append(f"Whether the evidence is true.{again}")
        elif certificate.carried_from is not None:
            found.append("The original's errors, which were not recounted. Verify its folder too.")
        elif is_a_column and (
            certificate.plan.counts_as_version_1 or not certificate.origin.columns.id
        ):
            found.append("Which rows these are: without --id, any with the same counts would pass.")
        if not self.model_checked:
            found.append("Which model it covers, as the folder holds none.")
        elif is_a_column:
            found.append("Which model made the predictions.")
        if not certificate.origin.is_outside:
            found.append("The training, which was not run again.")
        if certificate.plan.counts_as_version_1:
            found.append("Its first release's way of counting. See the changelog for what to redo.")
        return [*found, "The assumptions, and whether rows were deleted before certifying."]

    def _report(self) -> Content:
        return load_report(self._folder)


def verify(folder: str | PathLike[str], data: Any = None, **again: Any) -> Verification:
    """Check a result folder. Raises `CheckFailed`, saying what is wrong, if it does not hold.

    `data` is what the model was fitted on: the table's path, or `(X, y)` for a fit in Python.
    Name again what the folder cannot hold, such as `model=` or `groups=`.
    For a network with code of its own, give a freshly built one as `model=`.
    """
    if unknown := again.keys() - {one.name for one in fields(Supplied)}:
        raise InputError(
            f"verify takes no {min(unknown)}=; give grades, like labels, as (X, grades)"
        )
    checked = _verify_claim(Path(folder), data, Supplied(**again))
    # Nothing else shows an assumption or a warning that was edited out.
    with suppress(InputError):
        load_report(Path(folder))
    return replace(checked, _folder=Path(folder).absolute())


def _verify_claim(folder: Path, data: Any, again: Supplied) -> Verification:
    certificate = load_certificate(folder)
    origin, done = (
        certificate.origin,
        Verification("arithmetic" if data is None else "replay", certificate),
    )
    if origin.is_outside:
        if data is None:
            return replace(done, model_checked=check_model_file(certificate, again))
        replay_outside(certificate, data, again)
        return done
    # The code of a user's own network is not saved, so only that can be named again.
    module = again.model if origin.is_network and callable(again.model) else None
    if again.model is not module or again.join is not None:
        raise InputError(f"{folder} holds its own model; give only the data")
    if origin.is_network and data is None:
        network_files(folder, certificate)
    elif origin.is_network:
        from genbound.verification.networks import replay_network

        replay_network(folder, certificate, data, module)
    elif origin.kind == "unsaved" and not (folder / MODEL_FILE).exists():
        if data is not None:
            raise InputError(f"{folder} holds no model to score rows with; leave out the data")
        return replace(done, model_checked=False)
    elif data is None:
        load_result(folder)
    else:
        replay_fit(load_result(folder), data, again)
    return done

"""Checking a saved result, at one of two levels."""

from contextlib import suppress
from dataclasses import dataclass, field, fields
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from genbound.certificate.certificate import Certificate
from genbound.certificate.gate import Gate, gate_of
from genbound.core.errors import InputError
from genbound.procedures.outside.arguments import BESIDE
from genbound.report.content import Content
from genbound.report.proof import can_replay
from genbound.results.folder import (
    MODEL_FILE,
    SIGNATURE_FILE,
    load_certificate,
    load_report,
    network_files,
)
from genbound.verification.commitments import check_commitments, check_whole
from genbound.verification.replay import Replay

_COMMITMENTS = {
    "seed": "The seed is the given one.",
    "fingerprint": "The fingerprint is the given one.",
    "lock": "The plan and the model are those of the lock.",
    "population": "Drawing from the population again gives the locked rows and predictions.",
}
_UNCHECKED = {
    "fingerprint": "Whether other plans or draws were tried. Add --fingerprint HASH.",
    "lock": "Whether the plan is the locked one. Add --lock DIR.",
    "population": "Whether the rows were fairly drawn. Add --population TABLE, and any --model.",
}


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
    signature: dict[str, Any] | None = None
    """If a key was given, what it signed: the `date`, the `files` and what was `checked` then."""
    _folder: Path = field(default=Path(), repr=False, compare=False)
    _given: frozenset[str] = field(default=frozenset(), repr=False, compare=False)

    @property
    def gate(self) -> Gate | None:
        """The verdict on the run's target. A true certificate may well miss it."""
        return gate_of(self.certificate)

    @property
    def checked(self) -> list[str]:
        found = ["The bound follows from the evidence."]
        found += ["The model has the certified hash."] * self.model_checked
        found += [text for name, text in _COMMITMENTS.items() if name in self._given]
        if signed := self.signature:
            found.append(f"{signed['key']} signed every file, by its clock at {signed['date']}.")
        if self.level == "arithmetic":
            return found
        found.append(f"The data has the certified hash{', ids included' * self._has_ids}.")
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
            how += " and --lock DIR" * bool(certificate.origin.lock)
            again = f" To re-score the rows, {how}." * can_replay(certificate)
            found.append(f"Whether the evidence is true.{again}")
        elif certificate.carried_from is not None:
            found.append("The original's errors, which were not recounted. Verify its folder too.")
        elif is_a_column and not self._has_ids:
            found.append("Which rows these are: without --id, any with the same counts would pass.")
        if not self.model_checked:
            found.append("Which model it covers, as the folder holds none.")
        elif is_a_column:
            found.append("Which model made the predictions.")
        if not certificate.origin.is_outside:
            found.append("The training, which was not run again.")
        if certificate.plan.counts_as_version_1:
            found.append("Its first release's way of counting. See the changelog for what to redo.")
        if self.signature is None and (self._folder / SIGNATURE_FILE).exists():
            found.append("The signature. To check it, add --key with the signer's public key.")
        if "seed" in self._given and self.level == "arithmetic" and not certificate.origin.lock:
            found.append("Whether the split follows from that seed, which needs --data.")
        if "fingerprint" in self._given and "seed" not in self._given:
            found.append("Whether other seeds were tried. Add --seed with the one that you gave.")
        if certificate.origin.lock:
            found += [text for name, text in _UNCHECKED.items() if name not in self._given]
            return [*found, "The assumptions, and above all whether the labels are true."]
        return [*found, "The assumptions, and whether rows were deleted before certifying."]

    @property
    def _has_ids(self) -> bool:
        plan, columns = self.certificate.plan, self.certificate.origin.columns
        return bool(columns.id) and not plan.counts_as_version_1

    def _report(self) -> Content:
        return load_report(self._folder)


def verify(folder: str | PathLike[str], data: Any = None, **again: Any) -> Verification:
    """Check a result `folder`. Raises `CheckFailed`, saying what is wrong, if it does not hold.

    Args:
        data: what the model was fitted on: the table's path, or `(X, y)` for a fit in Python.
        **again: what the folder cannot hold, such as `model=` or `groups=`. For a network with code
            of its own, `model=` is a freshly built one. An auditor may add the signer's public
            `key=`, the `seed=` and `fingerprint=` that were exchanged beforehand, and the `lock=`
            and `population=` of a drawn sample.

    Returns:
        The check's `level`, the `certificate`, its `gate`, and what was `checked` and
            `not_checked`.

    Examples:
        >>> genbound.CertifiedClassifier("adaboost", random_state=0).fit(X, y).save("checked")
        >>> genbound.verify("checked", (X, y)).level
        'replay'
    """
    given = {name: value for name, value in again.items() if value is not None}
    own = {one.name for one in fields(Replay)} - {"certificate", "beside"}
    if unknown := again.keys() - {*own, *BESIDE, "key"}:
        raise InputError(
            f"verify takes no {min(unknown)}=; give grades, like labels, as (X, grades)"
        )
    folder, signature = Path(folder), None
    if "key" in given:  # first, so that an edit fails this check whatever else it breaks
        from genbound.verification.signing import check_signature

        signature = check_signature(folder, Path(given["key"]))
    beside, rest = ({n: x for n, x in given.items() if n in names} for names in (BESIDE, own))
    model_checked = _check(folder, replay := Replay(load_certificate(folder), data, beside, **rest))
    # Nothing else shows an assumption or a warning that was edited out.
    with suppress(InputError):
        load_report(folder)
    found = replay.certificate, model_checked, signature, folder.absolute(), frozenset(given)
    return Verification("arithmetic" if data is None else "replay", *found)


def _check(folder: Path, replay: Replay) -> bool:
    """Returns whether the model could be checked too."""
    certificate, origin, data = replay.certificate, replay.certificate.origin, replay.data
    labelling = check_commitments(folder, replay)
    if origin.is_outside:
        if data is None:
            return replay.check_model_file() or labelling is not None
        found = replay.outside(labelling)
        if labelling is not None:
            check_whole(found, certificate, labelling.lock)
        return True
    # The code of a user's own network is not saved, so only that can be named again.
    is_named = replay.model is not None and not (origin.is_network and callable(replay.model))
    if is_named or replay.join is not None:
        raise InputError(f"{folder} holds its own model; give only the data")
    if origin.is_network and data is None:
        network_files(folder, certificate)
    elif origin.is_network:
        from genbound.verification.networks import replay_network

        replay_network(folder, replay)
    elif origin.kind == "unsaved" and not (folder / MODEL_FILE).exists():
        if data is not None:
            raise InputError(f"{folder} holds no model to score rows with; leave out the data")
        return False
    else:
        from genbound.results.opening import load_result

        result = load_result(folder, bare=data is None)
        if data is not None:
            from genbound.verification.fitted import replay_fit

            replay_fit(result, replay)
    return True

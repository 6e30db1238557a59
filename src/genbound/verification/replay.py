"""A certificate with what it is given again. A replay reruns its plan, and compares the result.

Whatever opens a model is imported only where it is used, as it loads scikit-learn.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from os import PathLike
from pathlib import Path
from typing import Any

from genbound.certificate.certificate import Certificate
from genbound.certificate.plan import Plan
from genbound.certificate.reading import differences
from genbound.certificate.records import ConstantGuess, DataRecord, Roles
from genbound.core.errors import CheckFailed, InputError
from genbound.procedures.audit.labels import Labelling
from genbound.procedures.outside.arguments import Beside, candidates_and_rows, named_candidates
from genbound.procedures.outside.files import FileJob
from genbound.tables import ReadOptions
from genbound.tables.options import Version1Options

_COUNTED = ("theorem", "evidence", "delta", "budget", "tried", "measure", "claims", "rows", "trend")
_DRAWN_AFRESH = (
    "but a model that draws afresh at each run cannot repeat its answers, so verify such a one "
    "without the data"
)


@dataclass(frozen=True)
class Replay:
    """The further fields are what a certificate names but cannot hold, as `certify` calls them."""

    certificate: Certificate
    data: Any
    beside: dict[str, Any]
    """Those keywords of `Beside` that were given."""
    model: Any = None
    join: Any = None
    allow_pickle: bool = False
    classes: Any = None
    lock: Any = None
    population: Any = None
    seed: int | None = None
    fingerprint: str | None = None
    options: dict[str, Any] = field(default_factory=dict)
    """These replace the `ReadOptions` with which the table was first read."""

    @property
    def path(self) -> Path:
        if not isinstance(self.data, str | PathLike):
            file = self.certificate.data.file
            raise InputError(f"this was certified on a file; give the path of {file}")
        return Path(self.data)

    def pair(self, remedy: str) -> tuple[Any, Any]:
        if not isinstance(self.data, tuple) or len(self.data) != 2:
            raise InputError(remedy)
        return self.data

    def read_options(self, other: DataRecord | None = None) -> ReadOptions:
        """Of the certified table, or of that other one."""
        reading = other.reading if other else self.certificate.data.reading | self.options
        kind = Version1Options if self.certificate.plan.counts_as_version_1 else ReadOptions
        saved: dict[str, Any] = {one.name: reading.get(one.name) for one in fields(ReadOptions)}
        return kind(**saved)

    def files(self) -> tuple[list[Path], Path | None, Path | None]:
        """The models, the baseline's model and the second table, as many as were certified."""
        origin, found = self.certificate.origin, []
        for flag, certified, given in (
            ("--model", origin.models, self.model),
            ("--baseline-model", [origin.baseline_model], self.beside.get("baseline")),
            ("--join", [origin.join], self.join),
        ):
            listed = given if isinstance(given, list | tuple) else [given]
            found.append([Path(path) for path in listed if path is not None])
            if len(names := list(filter(None, certified))) != len(found[-1]):
                wanted = " ".join(f"{flag} {name}" for name in names) or f"no {flag}"
                raise InputError(f"to count the rows again as they were certified, give {wanted}")
        return found[0], next(iter(found[1]), None), next(iter(found[2]), None)

    def job(self, path: Path, plan: Plan, columns: Roles, **more: Any) -> FileJob:
        models, baseline, join = self.files()
        more |= {"baseline_model": baseline, "join": join, "allow_pickle": self.allow_pickle}
        return FileJob(plan=plan, table=path, columns=columns, models=models, **more)

    def check_model_file(self) -> bool:
        """Whether a model was named and is known by its file. Raises if it is another one."""
        if self.model is None or self.certificate.model.hashed != "model file":
            return False
        from genbound.procedures.outside.models import open_model

        models = (model for _, model in named_candidates(self.model))
        hashes = [open_model(one, None, allow_pickle=self.allow_pickle).sha256 for one in models]
        if self.certificate.model.sha256 not in hashes:
            raise self._another_model(hashes[0])
        return True

    def check_data(self, n_rows: int, sha256: str | None) -> None:
        own_rows, own = self.certificate.rows.in_table, self.certificate.data.sha256
        if (n_rows, sha256) != (own_rows, own):
            raise CheckFailed(
                f"this is other data: it has {n_rows:,} rows and the hash {sha256!s:.12}, "
                f"and the certified data has {own_rows:,} rows and the hash {own!s:.12}"
            )

    def check_counts(self, wrong: Sequence[str], guess: ConstantGuess | None) -> None:
        if not wrong and (given := self.certificate.constant_guess) is not None:
            name = "the constant guess's error"
            wrong = differences({name: given.error}, {name: guess and guess.error})
        if wrong:
            raise CheckFailed("the counts are false: " + "; ".join(wrong))

    def check_same(self, found: Certificate) -> None:
        given, again = self.certificate.to_dict(), found.to_dict()
        is_old = self.certificate.plan.counts_as_version_1
        if is_old and self.certificate.lower_bound is None:  # as a fit had
            again["claims"] = [claim for claim in again["claims"] if claim["kind"] != "lower"]
        names = _COUNTED if is_old else (*_COUNTED, "answered", "covering")
        self.check_counts(differences(given, {n: again[n] for n in names}), found.constant_guess)

    def outside(self, lock: Labelling | None) -> Certificate:
        """Raises `CheckFailed` unless the data and the models give this very certificate."""
        certificate, columns = self.certificate, self.certificate.origin.columns
        if lock is not None:
            with other_data(path := self.path):
                found, _ = lock.certify(path, columns.target, columns.id, self.read_options())
            self.check_model_file()
        else:
            found = self._in_python() if certificate.data.file is None else self._from_files()
        same_rows = found.data.sha256 == certificate.data.sha256
        is_telling = same_rows or found.model.hashed == "model file"
        try:
            if is_telling and found.model.sha256 != certificate.model.sha256:
                raise self._another_model(found.model.sha256)
            self.check_data(found.rows.total, found.data.sha256)
            self.check_same(found)
        except CheckFailed as failure:
            if found.predictor == "randomized" and same_rows:
                raise CheckFailed(f"{failure}; {_DRAWN_AFRESH}") from None
            raise
        return found

    def _another_model(self, found: str | None) -> CheckFailed:
        return CheckFailed(
            f"this is another model: its hash is {found!s:.12}, "
            f"and the certificate covers {self.certificate.model.sha256:.12}"
        )

    def _from_files(self) -> Certificate:
        plan, columns = self.certificate.plan, self.certificate.origin.columns
        path, options, (models, baseline, join) = self.path, self.read_options(), self.files()
        with other_data(path, *models, baseline, join):
            if (original := self.certificate.carried_from) is None:
                return self.job(path, plan, columns, options=options).run(check=False)
            from genbound.procedures.outside.transfer import transfer_files

            given: dict[str, Any] = {"model": next(iter(models), None), "original_model": baseline}
            given |= {"allow_pickle": self.allow_pickle, "check": False}
            return transfer_files(original, path, columns, options, plan, **given)

    def _in_python(self) -> Certificate:
        from genbound.procedures.outside.python import ArrayJob
        from genbound.procedures.outside.transfer import transfer_arrays

        plan, given = self.certificate.plan, dict(self.beside)
        if (original := self.certificate.carried_from) is not None:
            old, new = given.get("baseline"), self.model
            if old is None or new is None:
                call = "genbound.verify(folder, X, model=..., baseline=...)"
                raise InputError(f"replay this with {call}")
            return transfer_arrays(original, (old, new), self.data, self.classes, plan)
        X, y = self.pair(
            "this was certified in Python; replay it with genbound.verify(folder, (X, y), "
            "model=...), or with (predictions, y)"
        )
        said = self.model, X, y, given.get("score"), None
        if plan.measure.reads_grades:  # the data is the rows, if any, and their grades
            said = None, X, None, None, y
        candidates, X, y, given["score"] = candidates_and_rows(*said)
        beside = Beside.again(plan, X, given)
        return ArrayJob(candidates, y, beside, self.classes).run(plan, check=False)


@contextmanager
def other_data(*paths: Path | None) -> Iterator[None]:
    """A table that cannot be read as it was is not the certified one."""
    try:
        yield
    except InputError as error:
        is_setup = any(remedy in str(error) for remedy in ("--allow-pickle", "pip install"))
        if is_setup or not all(path.exists() for path in paths if path is not None):
            raise
        raise CheckFailed(f"this is other data, or it needs other options: {error}") from error

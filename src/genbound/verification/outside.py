"""Counting the rows again for a certificate that `certify` or `transfer` saved."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from os import PathLike
from pathlib import Path
from typing import Any

from genbound.certificate.certificate import Certificate
from genbound.certificate.plan import Plan
from genbound.certificate.reading import differences
from genbound.core.errors import CheckFailed, InputError
from genbound.core.state import State, list_field, value_field
from genbound.evaluate.findings import Source
from genbound.procedures.outside.arguments import (
    candidates_and_rows,
    named_candidates,
    named_columns,
)
from genbound.procedures.outside.arrays import ArrayJob
from genbound.procedures.outside.files import Columns, FileJob
from genbound.procedures.outside.models import open_model
from genbound.procedures.outside.transfer import carry, in_memory_answers
from genbound.procedures.outside.transfer_files import transfer_files
from genbound.results.folder import check_same_data
from genbound.tables import ReadOptions
from genbound.verification.recipe import restored

_COUNTED = (
    *("theorem", "evidence", "delta", "budget", "tried", "measure", "claims", "rows"),
    "constant_guess",
)
_DRAWN_AFRESH = (
    "but a model that draws afresh at each run cannot repeat its answers, so verify such a one "
    "without the data"
)


@dataclass(frozen=True, kw_only=True)
class Again:
    """What a certificate names but cannot hold, under the names that `certify` gives it."""

    model: Any = None
    baseline: Any = None
    join: Any = None
    allow_pickle: bool = False
    groups: Any = None
    by: Any = None
    confidence: Any = None
    loss: Any = None
    classes: Any = None
    options: dict[str, Any] = field(default_factory=dict)


def check_model_file(certificate: Certificate, again: Again) -> bool:
    """Whether a model was named and is known by its file. Raises if it is not the certified one."""
    if again.model is None or certificate.model.hashed != "model file":
        return False
    models = [model for _, model in named_candidates(again.model)]
    hashes = [open_model(model, None, allow_pickle=again.allow_pickle).sha256 for model in models]
    if certificate.model.sha256 not in hashes:
        raise _another_model(hashes[0], certificate)
    return True


def _another_model(found: str | None, certificate: Certificate) -> CheckFailed:
    return CheckFailed(
        f"this is another model: its hash is {found!s:.12}, "
        f"and the certificate covers {certificate.model.sha256:.12}"
    )


def replay(certificate: Certificate, data: Any, again: Again) -> None:
    """Raises `CheckFailed` unless the data and the models give this very certificate."""
    recipe = value_field(certificate.data.reading, "certify", dict)
    if certificate.data.file is None:
        found = _in_python(certificate, recipe, data, again)
    elif isinstance(data, str | PathLike):
        found = _from_files(certificate, recipe, Path(data), again)
    else:
        raise InputError(f"this was certified on a file; give the path of {certificate.data.file}")
    try:
        check_same_findings(found, certificate)
    except CheckFailed as failure:
        if found.predictor == "randomized" and found.data.sha256 == certificate.data.sha256:
            raise CheckFailed(f"{failure}; {_DRAWN_AFRESH}") from None
        raise


def check_same_findings(found: Certificate, certificate: Certificate) -> None:
    same_rows = found.data.sha256 == certificate.data.sha256
    if found.model.sha256 != certificate.model.sha256 and (
        same_rows or found.model.hashed == "model file"
    ):
        raise _another_model(found.model.sha256, certificate)
    check_same_data(certificate, found.rows.total, found.data.sha256)
    recounted = found.to_dict()
    if wrong := differences(certificate.to_dict(), {name: recounted[name] for name in _COUNTED}):
        raise CheckFailed("the counts are false: " + "; ".join(wrong))


def _from_files(certificate: Certificate, recipe: State, table: Path, again: Again) -> Certificate:
    reading = certificate.data.reading
    saved = {option.name: reading.get(option.name) for option in fields(ReadOptions)}
    options = ReadOptions(**{**saved, **again.options})
    columns = restored(Columns, recipe, "columns")
    listed = again.model if isinstance(again.model, list | tuple) else [again.model]
    models = [Path(path) for path in listed if path is not None]
    baseline, join = (None if path is None else Path(path) for path in (again.baseline, again.join))
    for flag, names, paths in (
        ("--model", list_field(recipe, "models", str), models),
        ("--baseline-model", list(filter(None, [recipe.get("baseline_model")])), [baseline]),
        ("--join", list(filter(None, [recipe.get("join")])), [join]),
    ):
        if len(names) != len(list(filter(None, paths))):
            wanted = " ".join(f"{flag} {name}" for name in names) or f"no {flag}"
            raise InputError(f"to count the rows again as they were certified, give {wanted}")
    with _other_data([table, *models, *filter(None, [baseline, join])]):
        if (original := certificate.carried_from) is not None:
            files = {"model": next(iter(models), None), "original_model": baseline}
            return transfer_files(
                original, table, columns, options, **files, allow_pickle=again.allow_pickle
            )
        return FileJob(
            plan=restored(Plan, recipe, "plan"),
            table=table,
            columns=columns,
            options=options,
            models=models,
            baseline_model=baseline,
            join=join,
            allow_pickle=again.allow_pickle,
        ).run()


@contextmanager
def _other_data(paths: list[Path]) -> Iterator[None]:
    """A table that cannot be read as it was is not the certified one."""
    try:
        yield
    except InputError as error:
        is_setup = any(remedy in str(error) for remedy in ("--allow-pickle", "pip install"))
        if is_setup or not all(path.exists() for path in paths):
            raise
        raise CheckFailed(f"this is other data, or it needs other options: {error}") from error


def _in_python(certificate: Certificate, recipe: State, data: Any, again: Again) -> Certificate:
    if (original := certificate.carried_from) is not None:
        if again.model is None or again.baseline is None:
            raise InputError("replay this with genbound.verify(folder, X, model=..., baseline=...)")
        old, new = (
            in_memory_answers(m, data, again.classes) for m in (again.baseline, again.model)
        )
        return carry(original, old, new, Source(reading=certificate.data.reading))
    if not isinstance(data, tuple) or len(data) != 2:
        raise InputError(
            "this was certified in Python; replay it with genbound.verify(folder, (X, y), "
            "model=...), or with (predictions, y)"
        )
    plan = restored(Plan, recipe, "plan")
    candidates, X, y = candidates_and_rows(again.model, *data)
    groups = named_columns(plan.group if again.groups is None else again.groups, X, "group")
    slices = named_columns(plan.by or None if again.by is None else again.by, X, "slice")
    needed = {
        "baseline": plan.baseline is not None,
        "loss": plan.metric == "loss",
    }
    for name, is_needed in needed.items():
        if is_needed != (getattr(again, name) is not None):
            raise InputError(f"to replay this, give {name}= just as it was given to certify")
    if (len(groups), len(slices)) != (plan.group is not None, len(plan.by)):
        raise InputError("to replay this, give groups= and by= just as they were given to certify")
    return ArrayJob(
        plan,
        candidates,
        X,
        y,
        groups=next(iter(groups.values()), None),
        by=list(slices.values()),
        baseline=again.baseline,
        confidence=again.confidence,
        loss=again.loss,
        classes=again.classes,
    ).run()

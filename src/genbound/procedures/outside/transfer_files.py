"""Carrying a certificate over with the unlabelled rows of a file."""

from pathlib import Path
from typing import Any

from genbound.certificate.certificate import Certificate
from genbound.certificate.plan import Plan
from genbound.certificate.records import Origin, Roles, file_name
from genbound.checks.copied_files import refuse_copied_files
from genbound.core.errors import InputError
from genbound.procedures.outside.certifying import Candidate, Source, data_record, rows_checked
from genbound.procedures.outside.models import open_for_table
from genbound.procedures.outside.own_models import OwnModel
from genbound.procedures.outside.seen_rows import seen_rows_warnings
from genbound.procedures.outside.transfer import carry, labels_of
from genbound.tables import ReadOptions
from genbound.tables.batch import TRUTH, Column
from genbound.tables.digest import table_digest
from genbound.tables.names import fold
from genbound.tables.stream import Table
from genbound.tables.wording import quoted


def transfer_files(
    original: Certificate,
    path: Path,
    columns: Roles,
    options: ReadOptions,
    plan: Plan,
    *,
    model: Path | None,
    original_model: Path | None,
    allow_pickle: bool,
    check: bool = True,
) -> Certificate:
    """Each model is a file, or a column: `columns.baseline` for the original's predictions."""
    named = [*columns.baseline, *columns.predictions]
    if len(set(named)) < len(named):
        raise InputError(f"{quoted(named[0])} is named for both models; name each one's column")
    table = Table(path, {name: name for name in named}, {}, options, columns.drop)
    models = tuple(filter(None, [file_name(model)]))
    origin = Origin("transfer", columns, models, file_name(original_model))
    source, notes = Source(origin, data_record(path, options)), list[str]()
    features: list[str] = []  # a model without names for them takes the original's, if they fit

    def answers(file: Path | None, names: tuple[str, ...]) -> Column:
        if file is None:
            if not names:
                raise InputError("a model is named neither by its file nor by a column")
            source.candidates.append(Candidate(f"the predictions in {quoted(names[0])}"))
            return table.whole().columns[names[0]]
        adapter = open_for_table(file, columns.classes, allow_pickle=allow_pickle)
        if adapter.columns is not None or adapter.n_features != len(features):
            spelt = adapter.columns_among(table.header)
            taken = set(map(fold, table.wanted))
            features[:] = spelt or [name for name in table.header if fold(name) not in taken]
        reader = table if table.wanted else Table(path, {}, {}, options, features)
        X, parsed = adapter.read(reader, features, plan.takes_values_as_written)
        if isinstance(adapter, OwnModel):
            _refuse_own_table(adapter, path, X, options, plan)
        notes.extend(parsed.attrs["warnings"])
        source.digest += table_digest(parsed)
        return labels_of(adapter, X, None, plan, source)

    old, new = answers(original_model, columns.baseline), answers(model, columns.predictions)
    source.warnings += table.notes + notes
    whole = Table(path, {}, {}, options, [*named, *features])
    others = [name for name in whole.header if fold(name) not in map(fold, named)]
    if check:
        refuse_copied_files(whole, next(iter(columns.baseline), None), table.notes)
    seen = whole.glance(others, rows_checked(len(others))) if check else None
    return carry(original, old, new, source, plan, seen)


def _refuse_own_table(own: OwnModel, path: Path, X: Any, options: ReadOptions, plan: Plan) -> None:
    """A table that still has its labels can be known by its hash."""
    if (target := own.certificate.origin.columns.target) is not None:
        try:
            truth = Table(path, {TRUTH: target}, {}, options).whole().columns[TRUTH]
        except InputError:
            return
        if len(truth) == len(X):
            seen_rows_warnings(own, X, truth, plan)

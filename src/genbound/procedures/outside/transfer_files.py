"""Carrying a certificate over with the unlabelled rows of a file."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from genbound.certificate.certificate import Certificate
from genbound.core.errors import InputError
from genbound.evaluate.findings import Candidate, Source
from genbound.evaluate.tally import TRUTH
from genbound.procedures.outside.file_models import features_digest, refuse_image_models
from genbound.procedures.outside.files import Columns
from genbound.procedures.outside.models import open_model
from genbound.procedures.outside.own_models import OwnModel
from genbound.procedures.outside.seen_rows import seen_rows_warnings
from genbound.procedures.outside.transfer import Answers, answers_of, carry
from genbound.tables import ReadOptions
from genbound.tables.names import fold
from genbound.tables.stream import ColumnStream, header_of, read_frame, whole
from genbound.tables.wording import quoted


def transfer_files(
    original: Certificate,
    table: Path,
    columns: Columns,
    options: ReadOptions,
    *,
    model: Path | None,
    original_model: Path | None,
    allow_pickle: bool,
) -> Certificate:
    """Each model is a file, or a column: `columns.baseline` for the original's predictions."""
    refuse_image_models([model, original_model])
    named = [name for name in (columns.baseline, *columns.predictions) if name is not None]
    if len(set(named)) < len(named):
        raise InputError(f"{quoted(named[0])} is named for both models; name each one's column")
    anchors = [*named, *columns.drop]  # by which the header is found
    notes, digest = [], ""
    features: list[str] = []  # a model without names for them takes the original's, if they fit

    def answers(path: Path | None, column: str | None) -> Answers:
        nonlocal digest
        if path is None:
            stream = ColumnStream(table, {TRUTH: str(column)}, {}, options)
            labels = whole(stream).columns[TRUTH]
            notes.extend(stream.notes)
            return Candidate(f"the predictions in {quoted(str(column))}"), labels, []
        adapter = open_model(path, columns.classes, allow_pickle=allow_pickle)
        if adapter.columns is not None or adapter.n_features != len(features):
            features[:] = adapter.columns_among(spellings()) or unnamed_features()
        X = read_frame(table, features, options)
        if isinstance(adapter, OwnModel):
            _refuse_own_table(adapter, table, X, options)
        notes.extend(X.attrs.get("warnings", ()))
        digest += features_digest(X)
        return answers_of(adapter, X)

    def spellings() -> list[str]:
        return header_of(table, anchors, options) if anchors else features

    def unnamed_features() -> list[str]:
        return [n for n in header_of(table, anchors, options) if fold(n) not in map(fold, anchors)]

    old = answers(original_model, columns.baseline)
    new = answers(model, next(iter(columns.predictions), None))
    recipe = {
        "transfer": True,
        "columns": asdict(columns),
        "models": [model.resolve().name] if model else [],
        "baseline_model": original_model and original_model.resolve().name,
    }
    reading = {"certify": recipe, **asdict(options)}
    source = Source(table.resolve().name, reading, digest, list(dict.fromkeys(notes)))
    return carry(original, old, new, source)


def _refuse_own_table(own: OwnModel, table: Path, X: Any, options: ReadOptions) -> None:
    """A table that still has its labels can be known by its hash."""
    if isinstance(target := own.certificate.data.reading.get("target"), str):
        try:
            truth = whole(ColumnStream(table, {TRUTH: target}, {}, options)).columns[TRUTH]
        except InputError:
            return
        if len(truth) == len(X):
            seen_rows_warnings(own, X, truth)

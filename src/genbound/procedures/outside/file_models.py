"""Scoring models from files on a table from a file."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from genbound.adapters import Adapter
from genbound.core.errors import InputError
from genbound.evaluate.answers import answer_columns, needs_scores
from genbound.evaluate.findings import Candidate
from genbound.evaluate.tally import BASELINE, TRUTH, answer_role
from genbound.procedures.outside.models import ask, open_model
from genbound.procedures.outside.seen_rows import seen_rows_warnings
from genbound.results.folder import load_certificate
from genbound.tables.batch import Batch
from genbound.tables.digest import table_digest
from genbound.tables.names import fold, match_columns
from genbound.tables.repeats import copy_warnings
from genbound.tables.stream import ColumnStream, header_of, read_frame, whole
from genbound.tables.wording import listed_texts, quoted

if TYPE_CHECKING:
    from genbound.procedures.outside.files import FileJob


@dataclass
class ScoredFiles:
    batch: Batch
    candidates: list[Candidate] = field(default_factory=list)
    baseline: Candidate | None = None
    features_digest: str = ""
    warnings: list[str] = field(default_factory=list)


def score_files(job: "FileJob", stream: ColumnStream, first: int, in_use: set[str]) -> ScoredFiles:
    """The rows with each model's answers added. The models are the candidates from `first` on."""
    paths = [*job.models, *filter(None, [job.baseline_model])]
    refuse_image_models(paths)
    plan, columns, rows = job.plan, job.columns, whole(stream)
    scored = ScoredFiles(Batch(dict(rows.columns), rows.lines))
    frames: dict[tuple[str, ...], pd.DataFrame] = {}
    for position, path in enumerate(paths):
        adapter = open_model(path, columns.classes, allow_pickle=job.allow_pickle)
        names = feature_names(adapter, job, in_use)
        if names not in frames:
            frames[names] = read_frame(job.table, names, job.options)
            if plan.group is None:
                scored.warnings += copy_warnings(frames[names])
            scored.features_digest += features_digest(frames[names])
        X = frames[names]
        if len(X) != len(rows):
            raise InputError("a row of units or totals is unclear; delete it from the table")
        if adapter.columns is None:
            adapter.assumptions += (f"The model's features are {listed_texts(names)}, in order.",)
        with_scores = needs_scores(plan, has_confidence=columns.confidence is not None)
        record, predictions, scores = ask(adapter, X, with_scores=with_scores)
        scored.warnings += seen_rows_warnings(adapter, X, rows.columns.get(TRUTH, X))
        answers = answer_columns(plan, first + position, predictions, scores, adapter.classes)
        if position < len(job.models):
            scored.candidates.append(record)
            # A column of confidences that the user named is the one that counts.
            scored.batch.columns.update(answers | scored.batch.columns)
        else:
            scored.baseline = record
            scored.batch.columns[BASELINE] = answers[answer_role(first + position)]
    return scored


def refuse_image_models(paths: Iterable[Path | None]) -> None:
    for folder in (path for path in paths if path is not None and path.is_dir()):
        if "images" in load_certificate(folder).data.reading:
            raise InputError(
                f"the network in {folder} takes images, and this command reads tables; in Python, "
                "give genbound.certify or genbound.transfer that folder and an array of images"
            )


def features_digest(features: pd.DataFrame) -> str:
    return table_digest(features, [], np.zeros(0, np.intp))


def feature_names(adapter: Adapter, job: "FileJob", in_use: set[str]) -> tuple[str, ...]:
    """The model's own names or, if it has none, the table's other columns in their order."""
    columns, target = job.columns, job.columns.target
    if adapter.columns is not None:
        if target is not None and fold(target) in map(fold, adapter.columns):
            raise InputError(
                f"the model takes the target {quoted(target)} as a feature; train it without that"
            )
        return adapter.columns_among(header_of(job.table, sorted(in_use), job.options))
    header = header_of(job.table, sorted(in_use), job.options)
    slices = set(job.plan.by)
    left_out = [*(in_use - slices), *columns.drop, *filter(None, [columns.id])]
    # A column that gives slices or groups may well be a feature too. The model's width decides.
    group = {job.plan.group} - {target}
    for unused in (set(left_out) - group, set(left_out), {*left_out, *slices}):
        positions = {match_columns([name], header)[0] for name in unused}
        names = tuple(name for i, name in enumerate(header) if i not in positions)
        if adapter.n_features == len(names):
            return names
    if adapter.n_features is None:
        return names
    raise InputError(
        f"the model takes {adapter.n_features} features by position, and the table has "
        f"{len(names)} other columns ({listed_texts(names)}); leave out the extra ones with --drop"
    )

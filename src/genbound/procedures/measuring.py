"""The diagnostics of a model whose certificate is settled, from a bounded number of rows."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from genbound.core.arrays import Array
from genbound.core.errors import InputError
from genbound.core.sample import Sample
from genbound.diagnostics.own import reader_for
from genbound.diagnostics.scorer import positions
from genbound.learners.table_model import TableModel
from genbound.procedures.scoring import written_labels
from genbound.report.diagnostics import ClassErrors, Curve, Diagnostics
from genbound.tables.limits import FEWEST_ROWS_TO_NAME

_MOST_ROWS = 1_000
_MOST_SCORES = 50_000
_MOST_POINTS = 120


def measure(
    model: Any, train: Sample, held: Sample | None = None, predictions: Array | None = None
) -> Diagnostics:
    """The rows are shuffled, and `predictions` are those for `held`."""
    try:
        classes = () if held is None or predictions is None else errors_by_class(held, predictions)
        if not isinstance(model, TableModel) or model.randomized:
            return Diagnostics(classes=classes)
        first = np.arange(min(_MOST_ROWS, max(100, _MOST_SCORES // len(model.classes_))))
        parts = [part.take(first[: len(part)]) for part in (train, held) if part is not None]
        return Diagnostics(*_curves(model, parts), classes)
    except Exception as error:  # no picture is worth a trained model
        warnings.warn(f"the report will lack its diagnostics: {error!r}", stacklevel=2)
        return Diagnostics()


def errors_by_class(held: Sample, predictions: Array) -> tuple[ClassErrors, ...]:
    codes = pd.factorize(held.labels, use_na_sentinel=False)[0]
    _, first_rows, sizes = np.unique(codes, return_index=True, return_counts=True)
    errors = np.bincount(codes, predictions != held.labels)
    said = set(pd.unique(predictions))  # any other rare label may be a stray cell
    written = written_labels(held)
    return tuple(
        ClassErrors(str(written[row]), int(wrong), int(size))
        for row, wrong, size in zip(first_rows, errors, sizes, strict=True)
        if size >= FEWEST_ROWS_TO_NAME or held.labels[row] in said
    )


def _curves(
    model: TableModel, parts: Sequence[Sample]
) -> tuple[tuple[Curve, ...], tuple[Curve, ...]]:
    learner = getattr(model.learner, "booster_", model.learner)
    reader, margins, learning = reader_for(learner), [], []
    for held_out, part in zip((False, True), parts, strict=False):
        X, truth = model.encoder.transform(part.features), positions(model.classes_, part.labels)
        if reader is not None and len(model.classes_) > 1:
            with suppress(InputError):  # its scores cannot be rebuilt, so it has no margins
                scorer = reader(learner, None)
                if scorer.kind == "soft vote":  # its highest score wins, which saves a second pass
                    scorer = replace(scorer, predict=None)
                margins.append(Curve.of_margins(scorer.measure(X, truth)[0], held_out=held_out))
        stages = learner.staged_predict(X) if hasattr(learner, "staged_predict") else ()
        if len(errors := [float(np.mean(said != truth)) for said in stages]) > 1:
            rounds = sorted({round(at) for at in np.geomspace(1, len(errors), _MOST_POINTS)})
            shown = tuple(errors[count - 1] for count in rounds)
            learning.append(Curve(held_out, len(part), tuple(rounds), shown))
    return tuple(margins), tuple(learning)

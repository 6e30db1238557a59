"""Comparing an export, as onnxruntime runs it, with the model that it was made from."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from genbound.adapters.inputs import cell_text
from genbound.adapters.onnx import Onnx
from genbound.certificate.certificate import Certificate
from genbound.core.arrays import Array, Floats, Mask, row_chunks
from genbound.core.errors import CheckFailed
from genbound.export.model import Model, blends, spellings, used_columns
from genbound.learners.table_model import TableModel, TableRegressor
from genbound.measures.coverage import interval_ends, set_members
from genbound.tables.stream import Table
from genbound.tables.wording import quoted

_MADE_UP_ROWS = 2_000
_ROUNDING = 1e-4  # of a probability, or of the target's standard deviation


@dataclass(frozen=True)
class Comparison:
    rows: int
    answers_differ: int
    """Rows with another label or set, or with a number that is off by more than rounding."""
    largest_difference: float
    """In a probability, a prediction or an end of an interval."""


def made_up_rows(model: Model) -> pd.DataFrame:
    """Values on the model's quantiles and around them, its categories, unknown ones and gaps."""
    random, n, features = np.random.default_rng(0), _MADE_UP_ROWS, blends(model)[0].features
    design, texts, columns = features.design, spellings(model.encoder), {}
    for index, name in enumerate(model.encoder.columns):
        if name in texts:
            columns[name] = random.choice(np.array([*texts[name], "never seen"], object), n)
            columns[name][random.random(n) < 0.05] = ""
            continue
        own = design.numeric == index
        centre, scale = design.centre[own].sum(), design.scale[own].sum()
        landmarks = features.knots[features.ranked == index], design.level[design.flagged == index]
        values = random.choice(np.concatenate([[centre], *landmarks], axis=None), n)
        values += scale * random.normal(size=n) * (random.random(n) < 0.5)
        columns[name] = np.where(random.random(n) < 0.05, np.nan, values)
    return pd.DataFrame(columns)[used_columns(model.encoder)]


def table_rows(model: Model, export: Onnx, table: Table) -> pd.DataFrame:
    """As the export takes them, if it knows each category that the original would know."""
    rows, parsed = export.read(table, used_columns(model.encoder))
    parsed = model.encoder.readable(parsed.reindex(columns=model.encoder.columns))
    codes = pd.DataFrame(model.encoder.transform(parsed), rows.index, model.encoder.columns)
    for name, known in spellings(model.encoder).items():
        if len(lost := rows[name][codes[name].notna() & ~rows[name].isin(list(known))]):
            code = int(codes[name][lost.index[0]])
            meant = model.encoder.to_state()["categories"][model.encoder.columns.index(name)][code]
            raise CheckFailed(
                f"column {quoted(name)} has {quoted(lost.iloc[0])}, which the original reads as "
                f"{quoted(meant)} and the export would take for missing, so nothing was written; "
                "respell it, here and wherever the export will run"
            )
    return rows


def compare(model: Model, certificate: Certificate, export: Onnx, rows: pd.DataFrame) -> Comparison:
    chunks = (export.outputs(rows.iloc[part]) for part in row_chunks(len(rows), export.chunk_rows))
    outputs = [np.concatenate(output) for output in zip(*chunks, strict=True)]
    rows = rows.reindex(columns=model.encoder.columns)
    if isinstance(model, TableModel):
        gaps, differ, is_off = _classes_apart(model, certificate, rows, outputs)
    else:
        gaps, differ, is_off = _numbers_apart(model, certificate, rows, outputs)
    # Rounding can carry a rare row over a split, or into another cell of a kernel model.
    jumps = min(len(rows) // 50, 2 + len(rows) // 1_000)
    if is_off.sum() > jumps or not np.isfinite(gaps).all():
        raise CheckFailed(
            f"the export differs from the original by more than rounding on {is_off.sum():,} of "
            f"{len(rows):,} rows, and by up to {gaps.max():.2g}, so nothing was written"
        )
    return Comparison(len(rows), int(differ.sum()), float(gaps.max()))


def _classes_apart(
    model: TableModel, certificate: Certificate, rows: pd.DataFrame, outputs: list[Array]
) -> tuple[Floats, Mask, Mask]:
    (labels, found, *sets), texts = outputs, np.array(list(map(cell_text, model.written_classes)))

    def differ(chances: Floats) -> Mask:
        """Where the export departs from the original's rules, given these probabilities."""
        said = texts[model.decided(chances)]
        said[chances.max(axis=1) < (certificate.threshold or 0)] = ""
        if (covering := certificate.covering) is None:
            return said != labels
        return (said != labels) | (set_members(chances, covering.reach) != sets[0]).any(axis=1)

    own = model.predict_proba(rows)
    gaps = np.abs(found - own).max(axis=1)
    return gaps, differ(own), (gaps > _ROUNDING) | differ(found)


def _numbers_apart(
    model: TableRegressor, certificate: Certificate, rows: pd.DataFrame, outputs: list[Array]
) -> tuple[Floats, Mask, Mask]:
    own, scale = [numbers := model.predict(rows)], model.learner.model_.scale
    if certificate.covering is not None:
        own += interval_ends(numbers, model.with_spreads(rows)[1], certificate.covering.reach)
    gaps = np.abs(np.subtract(outputs, own)).max(axis=0)
    units = scale.outward(scale.inward(numbers))[1]  # a bent scale stretches rounding too
    is_off = gaps > _ROUNDING * units + 4 * np.spacing(np.abs(numbers))
    return gaps, is_off, is_off

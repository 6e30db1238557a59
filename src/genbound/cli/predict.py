"""`genbound predict`: what a model says about each row or image, a batch at a time."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from genbound.cli.commands import Predict
from genbound.cli.flags import Notation
from genbound.cli.output import Shown, showing_progress
from genbound.core.arrays import Array, Floats
from genbound.core.errors import InputError
from genbound.learners.table_model import TableModel
from genbound.measures.coverage import interval_ends, set_members
from genbound.results.folder import load_certificate
from genbound.results.opening import load_result
from genbound.store.atomic import whole_or_absent
from genbound.tables.formats import named_format, table_files
from genbound.tables.intake import Intake
from genbound.tables.names import fold
from genbound.tables.options import ReadOptions, Version1Options
from genbound.tables.stream import Table
from genbound.tables.wording import quoted
from genbound.tables.writing import check_format, columns_in, write_batches

_FILE, _PREDICTION, _SET, _PROBABILITY = "file", "prediction", "set", "probability_"
_ENDS = "lower", "upper"
_MOST_ROWS, _MOST_CELLS = 2**16, 2**22

Columns = dict[str, pa.Array]


def predict(given: Predict) -> Shown:
    given.keep, out = list(dict.fromkeys(given.keep)), given.out
    # Rows that are printed as they come would break up the bar.
    is_shown = out is None and sys.stdout.isatty()
    with nullcontext() if is_shown else showing_progress(f"Labelling {given.table.name}"):
        if out is None:
            write_batches(labelling := _Labelling(given), sys.stdout.buffer)
            sys.stdout.flush()
        else:
            _check_out(out, given)
            with whole_or_absent(out) as file:
                count = write_batches(labelling := _Labelling(given), file, out.suffix)
    for warning in labelling.warnings:
        print(f"Warning: {warning}", file=sys.stderr)
    return Shown("" if out is None else f"Wrote {count:,} predictions to {out}")


def _check_out(out: Path, given: Predict) -> None:
    check_format(out)
    if not out.exists():
        return
    if not out.is_file():
        raise InputError(f"{out} is not a file; give --out a file name")
    if given.table.is_dir() and load_certificate(given.folder).origin.is_network:
        # Earlier predictions may lie among the pictures.
        read = [file for file in given.table.rglob("*") if named_format(file) is None]
    else:
        read = table_files(given.table)
    if any(file.exists() and out.samefile(file) for file in read):
        raise InputError(f"{out} is read as input; give --out another file")
    if not given.overwrite and out.stat().st_size and not _are_predictions(out, given.keep):
        raise InputError(
            f"{out} exists and holds no earlier predictions, or other columns beside them; "
            "choose another file, or replace it with --overwrite"
        )


def _are_predictions(file: Path, kept: Sequence[str]) -> bool:
    """Only columns that are kept again, since a table with the truth may end in `prediction`."""
    if _PREDICTION not in (columns := columns_in(file)):
        return False
    at = columns.index(_PREDICTION)
    before, after = columns[:at], [c for c in columns[at + 1 :] if not c.startswith(_PROBABILITY)]
    is_kept = before == [_FILE] or set(map(fold, before)) <= set(map(fold, kept))
    return is_kept and after in ([], [_SET], list(_ENDS))


class _Labelling:
    """Iterating gives the output in batches. Bad input stops it before the first."""

    def __init__(self, given: Predict) -> None:
        self.given, self.certificate = given, load_certificate(given.folder)
        self.warnings: list[str] = []  # complete after the last batch
        self._unsure = 0
        certified = self.certificate.covering, self.certificate.threshold
        self._needs_chances = given.probabilities or certified != (None, None)

    def __iter__(self) -> Iterator[pa.Table]:
        yield from self._images() if self.certificate.origin.is_network else self._rows()
        if self._unsure:
            below = f"their confidence is below {self.certificate.threshold:g}"
            self.warnings.append(f"left {self._unsure:,} empty, as {below}")

    def _rows(self) -> Iterator[pa.Table]:
        model = load_result(folder := self.given.folder, bare=True).model
        if not hasattr(model, "encoder"):
            raise InputError(f"{folder} holds a regressor; open it in Python, with genbound.load")
        if not isinstance(model, TableModel):
            self._refuse_probabilities("a regressor")
        elif not hasattr(model.learner, "predict_proba"):
            self._refuse_probabilities("a kind of classifier")
        names, width = model.encoder.columns, len(model.encoder.categorical)
        # Each batch is encoded once, however many questions the model is asked about it.
        asked = replace(model, encoder=SimpleNamespace(transform=lambda X: X))
        # Regardless of case, as columns are matched when the output is read again.
        written = set(map(fold, self._answers(asked, np.empty((0, width)))))
        if clashes := [name for name in self.given.keep if fold(name) in written]:
            raise InputError(
                f"--keep {quoted(clashes[0])} names a column that predict writes itself; "
                "rename it in the table, or leave it out"
            )
        table = Table(self.given.table, {}, {}, self._options(), names)
        kept = table.schema_of(self.given.keep) if self.given.keep else None
        intake = Intake(model.encoder, (rows.cells[rows.is_data] for rows in table.rows(names)))
        width += len(getattr(model, "classes_", ()))
        size, no_data = min(_MOST_ROWS, max(1, _MOST_CELLS // width)), 0
        for rows in (part for batch in table.rows(names, kept) for part in batch.split(size)):
            answers = pa.table(self._answers(asked, intake.encode(rows.cells[rows.is_data])))
            if not rows.is_data.all():  # so that no later answer moves up beside another row
                answers = answers.take(pa.array(rows.is_data.cumsum() - 1, mask=~rows.is_data))
                no_data += int(np.count_nonzero(~rows.is_data))
            both = [answers] if rows.kept is None else [rows.kept, answers]
            yield pa.table({name: part[name] for part in both for name in part.column_names})
        self.warnings += [*table.notes, *intake.warnings()]
        if no_data:
            self.warnings.append(f"left {no_data:,} empty, for the lines that are no data")

    def _options(self) -> ReadOptions:
        # 4.326 must not mean one number to the certificate and another here.
        certified = self.certificate.data.reading
        notation = {name: certified[name] for name in certified.keys() & {"decimal", "date_order"}}
        kind = Version1Options if self.certificate.plan.counts_as_version_1 else ReadOptions
        return kind(**notation | self.given.of(Notation))

    def _answers(self, model: Any, X: Floats) -> Columns:
        if isinstance(model, TableModel):
            classes, chances = model.written_classes, None
            if self._needs_chances:
                chances = model.predict_proba(X) if len(X) else np.empty((0, len(classes)))
            return self._classes(model.predict_as_written(X), classes, chances)
        numbers, spreads = model.with_spreads(X)
        columns = {_PREDICTION: numbers}
        if (covering := self.certificate.covering) is not None:
            columns |= zip(_ENDS, interval_ends(numbers, spreads, covering.reach), strict=True)
        return {name: pa.array(numbers, pa.float64()) for name, numbers in columns.items()}

    def _classes(self, labels: Array, classes: Array, chances: Floats | None) -> Columns:
        known, codes = _column(classes.tolist()), pd.Index(classes, object).get_indexer(labels)
        if chances is None:
            return {_PREDICTION: known.take(codes)}
        # The certificate covers only the answers from its threshold on.
        unsure = chances.max(axis=1) < (self.certificate.threshold or 0)
        self._unsure += int(unsure.sum())
        columns = {_PREDICTION: known.take(pa.array(codes, mask=unsure))}
        if (covering := self.certificate.covering) is not None:
            members = set_members(chances, covering.reach)[:, : len(known)]
            starts = pa.array(np.append(0, members.sum(axis=1).cumsum()), pa.int32())
            columns[_SET] = pa.ListArray.from_arrays(starts, known.take(members.nonzero()[1]))
        for at, label in enumerate(known.to_pylist() if self.given.probabilities else ()):
            columns[f"{_PROBABILITY}{label}"] = pa.array(chances[:, at], pa.float64())
        return columns

    def _images(self) -> Iterator[pa.Table]:
        from genbound.images.read import read_images, read_npz
        from genbound.verification.loading import load

        if self.given.keep:
            raise InputError("--keep copies a table's columns, and images have none; leave it out")
        certified = load(self.given.folder)
        if self.certificate.origin.kind != "images":
            self._refuse_probabilities("a network")
            inputs = read_npz(self.given.table, labelled=False)[0]
            yield pa.table({_PREDICTION: certified.predict(inputs)})
            return
        images, model = read_images(self.given.table, "test", labelled=False), certified._predictor
        chances = model.chances(images) if self._needs_chances else None
        columns = self._classes(certified.predict(images), np.array(model.classes), chances)
        self.warnings += images.warnings
        if images.source is not None:
            print(f"Read {images.source}", file=sys.stderr)
        # With the folder in front, no file's name can start a formula in a spreadsheet.
        files = {} if images.names is None else {_FILE: _column(f"./{n}" for n in images.names)}
        yield pa.table(files | columns)

    def _refuse_probabilities(self, model: str) -> None:
        if self.given.probabilities:
            raise InputError(
                f"{self.given.folder} holds {model} that gives no probabilities; leave out "
                "--probabilities, or fit a classifier with the default learner"
            )


def _column(values: Iterable[Any]) -> pa.Array:
    """The name of a file or a class's folder may hold bytes that are no text."""
    return pa.array(
        [v.encode(errors="backslashreplace").decode() if isinstance(v, str) else v for v in values]
    )

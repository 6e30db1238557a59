"""The tables that experiments run on: the user's, the published ones, or scikit-learn's."""

import socket
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn import datasets

from genbound.core.arrays import Array, Floats, Mask
from genbound.core.errors import InputError, first_line
from genbound.core.progress import report_progress
from genbound.experiments.experiment import Experiment
from genbound.tables import ReadOptions, TableEncoder, read_labelled

# These keep every experiment within minutes.
_MOST_COLUMNS, _MOST_CLASSES, _CELLS_A_ROW = 200, 30, 64
_FEWEST_ROWS = 50
_SECONDS_OF_SILENCE = 30


class DownloadFailed(Exception):
    """The message is a reason to use other data."""


class Rows(NamedTuple):
    X: Array
    y: Array


@dataclass(frozen=True)
class Table:
    name: str
    source: str
    X: Floats
    y: NDArray[np.intp]
    categorical: Mask
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, name: str, source: str, features: pd.DataFrame, labels: Any) -> "Table":
        encoder, y = TableEncoder.fit(features), np.unique(labels, return_inverse=True)[1]
        return cls(name, source, encoder.transform(features), y, encoder.categorical)

    @property
    def n_classes(self) -> int:
        return len(np.unique(self.y))

    @property
    def n_train(self) -> int:
        """For a 70/30 split."""
        return len(self.y) * 7 // 10

    def take(self, rows: Any) -> "Table":
        return replace(self, X=self.X[rows], y=self.y[rows])

    def split(self, seed: int | None, n_train: int) -> tuple[Rows, Rows]:
        """Training and test rows, shuffled unless `seed` is None."""
        order = np.arange(len(self.y))
        if seed is not None:
            np.random.default_rng(seed).shuffle(order)
        train, test = (Rows(self.X[rows], self.y[rows]) for rows in np.split(order, [n_train]))
        if (train.y == train.y[0]).all():
            raise InputError(
                f"{n_train:,} random rows of {self.name} hold only one class; "
                "give a table whose classes are better balanced"
            )
        return train, test

    def in_two_classes(self) -> "Table":
        """The first classes against the rest, cut where that is nearest to half of the rows."""
        shares = np.cumsum(np.bincount(self.y))[:-1] / len(self.y)
        return replace(self, y=(self.y > np.abs(shares - 0.5).argmin()).astype(np.intp))

    def to_dict(self) -> dict[str, Any]:
        size = {"rows": len(self.y), "columns": self.X.shape[1], "classes": self.n_classes}
        return {"name": self.name, "source": self.source, **size, "notes": list(self.notes)}

    def __str__(self) -> str:
        size = "{name} ({source}): {rows:,} rows, {columns:,} columns, {classes:,} classes"
        return size.format(**self.to_dict())


def own_tables(
    paths: Sequence[Path], targets: Sequence[str], drop: Sequence[str], options: ReadOptions
) -> list[Table]:
    """One target serves every table."""
    if len(targets) not in (1, len(paths)):
        raise InputError("--data needs --target; give one for each table, or one for all")
    tables: list[Table] = []
    for position, path in enumerate(paths):
        read = read_labelled(path, targets[position % len(targets)], drop=drop, options=options)
        if (name := path.stem) in (table.name for table in tables):
            name += f" ({position + 1})"
        table = Table.of(name, path.name, read.features, read.label_keys)
        tables.append(replace(table, notes=read.warnings))
    return tables


def usual_tables(experiment: Experiment, offline: bool) -> tuple[list[Table], list[str]]:
    """The published tables if they can be had, and otherwise stand-ins, with the reason."""
    reason = "--offline was given"
    if experiment.originals and not offline:
        try:
            found = ((name, download(name, as_frame=True)) for name in experiment.originals)
            return [Table.of(name, "OpenML", d.data, d.target.astype(str)) for name, d in found], []
        except DownloadFailed as failure:
            reason = str(failure)
    notes = [f"this is not the published data: {reason}"] if experiment.originals else []
    return [_shipped(name) for name in experiment.shipped], notes


def within_limits(table: Table, most_rows: int) -> Table:
    n_rows, n_columns = table.X.shape
    if n_rows < _FEWEST_ROWS or n_columns > _MOST_COLUMNS or table.n_classes > _MOST_CLASSES:
        raise InputError(
            f"{table.name} has {n_rows:,} rows, {n_columns:,} columns and {table.n_classes:,} "
            f"classes; give a table with at least {_FEWEST_ROWS} rows, and at most "
            f"{_MOST_COLUMNS} columns and {_MOST_CLASSES} classes"
        )
    if n_rows <= (kept := most_rows * _CELLS_A_ROW // max(n_columns, _CELLS_A_ROW)):
        return table
    sample = table.take(np.random.default_rng(0).choice(n_rows, kept, replace=False))
    return replace(sample, notes=(*table.notes, f"using {kept:,} random rows of {n_rows:,}"))


def download(name: str, *, as_frame: bool) -> Any:
    report_progress(f"Downloading {name} from OpenML", 0, 1)
    before = socket.getdefaulttimeout()
    socket.setdefaulttimeout(before or _SECONDS_OF_SILENCE)  # scikit-learn takes no timeout
    try:
        with warnings.catch_warnings(action="ignore"):  # of each retry
            return datasets.fetch_openml(name, version=1, as_frame=as_frame, n_retries=1)
    except MemoryError:
        raise
    except Exception as error:  # a bad answer fails in gzip, json, pandas or a missing key
        cause = "an unexpected answer" if isinstance(error, LookupError) else first_line(error)
        raise DownloadFailed(f"the download from OpenML failed ({cause})") from error
    finally:
        socket.setdefaulttimeout(before)


def _shipped(name: str) -> Table:
    found = getattr(datasets, f"load_{name.replace(' ', '_')}")(as_frame=True)
    # The target of diabetes is a quantity.
    labels = found.target > found.target.median() if name == "diabetes" else found.target
    return Table.of(name, "scikit-learn", found.data, labels)

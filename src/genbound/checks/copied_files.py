"""Files of one folder that hold the same rows, which would then be counted twice."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from genbound.core.arrays import Array
from genbound.core.errors import InputError
from genbound.tables.digest import row_hashes
from genbound.tables.names import fold
from genbound.tables.stream import Table, table_files
from genbound.tables.wording import quoted

_ROWS_COMPARED = 2_000_000
_TELLING_RUNS = 32
"""Two stretches of coin flips agree in so many runs by a chance of 3⁻³²."""
_TELLING_KINDS = 12
_COPY_SUFFIX = re.compile(r"([\W_]*(copy( of)?|kopie|backup|bak|old|\(\d+\))[\W_]*\d*)+")


def refuse_copied_files(table: Table, target: str | None, *, may_overlap: bool) -> None:
    """`may_overlap` says that rows in common do no harm, as when they fall into one group."""
    if len(files := table_files(table.path)) < 2:
        return
    owners: dict[bytes, Path] = {}
    for file in files:
        one = replace(table, path=file, notes=[], _last=None)
        rows = one.glance(sorted(one.names, key=fold), max(200, _ROWS_COMPARED // 20 // len(files)))
        hashes = row_hashes(rows)
        marks = list(_marks_of_the_whole(file, hashes))
        if not may_overlap:
            truth = rows.loc[:, [fold(name) == fold(target or "") for name in rows]]
            marks += [*_stretches(hashes), *_stretches(row_hashes(truth))]
        for mark in marks:
            if (first := owners.setdefault(mark, file)) != file:
                names = (quoted(str(path.relative_to(table.path))) for path in (first, file))
                raise InputError(
                    f"{' and '.join(names)} hold the same rows, which would count twice; move one "
                    "out of the folder, or name one file"
                )


def _marks_of_the_whole(file: Path, hashes: Array) -> Iterator[bytes]:
    """Equal for two files with the same rows, where chance cannot explain that."""
    if not len(hashes):
        return
    content = np.sort(hashes).tobytes()
    yield content + bytes(file.parent / _COPY_SUFFIX.sub("", file.stem.lower()).join("[]"))
    if len(np.unique(hashes)) >= _TELLING_KINDS:
        yield content
    if np.count_nonzero(np.diff(hashes)) >= _TELLING_RUNS:
        yield hashes.tobytes()


def _stretches(hashes: Array) -> list[bytes]:
    """Stretches of runs of equal rows. A file that repeats one has a design, which others share."""
    starts = np.flatnonzero(np.diff(hashes)) + 1
    if len(starts) <= _TELLING_RUNS:
        return []
    runs = hashes[starts[:-1]] + np.diff(starts).astype(np.uint64)
    windows = pd.Series([window.tobytes() for window in sliding_window_view(runs, _TELLING_RUNS)])
    return [] if windows.duplicated().any() else windows.tolist()

"""Files of one folder that hold the same rows, which would then be counted twice."""

import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from genbound.core.arrays import Array
from genbound.core.errors import InputError
from genbound.tables.digest import row_hashes
from genbound.tables.formats import partition_of
from genbound.tables.header import REPEATED_HEADER
from genbound.tables.names import fold
from genbound.tables.stream import Table
from genbound.tables.wording import quoted

_ROWS_COMPARED = 100_000
_TELLING_RUNS = 32
"""Two stretches of coin flips agree in so many runs by a chance of 3⁻³²."""
_FALSE_ALARM = 1e-3
_COPY_SUFFIX = re.compile(
    r"([\W_]*(copy( of)?|kopie|backup|bak|old|new|final|v\d+|\(\d+\))[\W_]*\d*)+"
)


def refuse_copied_files(
    table: Table, target: str | None, notes: Sequence[str] = (), *, may_overlap: bool = False
) -> None:
    """`may_overlap` says that rows in common do no harm, as when they fall into one group.

    `notes` are those from reading it, which show exports that were pasted into one file.
    """
    is_pasted = not may_overlap and any(REPEATED_HEADER in note for note in notes)
    if len(files := table.files) < 2 and not is_pasted:
        return
    owners: dict[bytes, Path] = {}
    for file in files:
        # Without the columns of its partition, which would tell any two copies apart.
        shared = set(map(fold, partition_of(file, table.path)))
        one = Table(file, {}, {}, table.options, [n for n in table.wanted if fold(n) not in shared])
        rows = one.glance(sorted(one.names, key=fold), max(200, _ROWS_COMPARED // len(files)))
        hashes = row_hashes(rows)
        marks, own = list(_marks_of_the_whole(file, hashes, len(files))), _stretches(hashes)
        if is_pasted and len(own) > len(set(own)) > 2 * _TELLING_RUNS:
            raise InputError(f"{quoted(file.name)} holds one export twice; delete the repeat")
        if not may_overlap:
            truth = rows.loc[:, [fold(name) == fold(target or "") for name in rows]]
            for stretches in (own, _stretches(row_hashes(truth))):
                # A file that repeats a stretch has a design, which other files may share.
                marks += stretches if len(set(stretches)) == len(stretches) else []
        for mark in marks:
            if (first := owners.setdefault(mark, file)) != file:
                names = (quoted(str(path.relative_to(table.path))) for path in (first, file))
                raise InputError(
                    f"{' and '.join(names)} hold the same rows, which would count twice; move one "
                    "out of the folder, or name one file"
                )


def _marks_of_the_whole(file: Path, hashes: Array, n_files: int) -> Iterator[bytes]:
    """Equal for two files with the same rows, where chance cannot explain that."""
    if not len(hashes):
        return
    content, sizes = np.sort(hashes).tobytes(), np.unique(hashes, return_counts=True)[1]
    yield content + bytes(file.parent / f"[{_COPY_SUFFIX.sub('', file.stem.lower())}]")
    # By the normal approximation, two samples have the same counts with about this chance.
    log_chance = (np.log(4 * np.pi * len(hashes)) - np.log(4 * np.pi * sizes).sum()) / 2
    is_balanced = np.count_nonzero(sizes == sizes.max()) > 2 and sizes.max() > 2  # by design
    if not is_balanced and log_chance < np.log(_FALSE_ALARM / math.comb(max(n_files, 2), 2)):
        yield content
    if np.count_nonzero(np.diff(hashes)) >= _TELLING_RUNS:
        yield hashes.tobytes()


def _stretches(hashes: Array) -> list[bytes]:
    """Stretches of runs of equal rows."""
    starts = np.flatnonzero(np.diff(hashes)) + 1
    if len(starts) <= _TELLING_RUNS:
        return []
    runs = hashes[starts[:-1]] + np.diff(starts).astype(np.uint64)
    return [window.tobytes() for window in sliding_window_view(runs, _TELLING_RUNS)]

"""Reading a table to train on, or to predict for."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from genbound.core.errors import InputError
from genbound.tables.batch import TRUTH, Batch, Coded, concatenate
from genbound.tables.cells import standard_cell
from genbound.tables.digest import table_digest
from genbound.tables.files import data_rows
from genbound.tables.frames import as_frame, as_they_come, check_readable, stacked
from genbound.tables.header import with_placeholders
from genbound.tables.labels import check_classes, label_key, label_warnings
from genbound.tables.limits import MIN_ROWS
from genbound.tables.names import check_distinct, match_columns, tidy
from genbound.tables.options import ReadOptions
from genbound.tables.raw import RawTable
from genbound.tables.resolve import resolve_columns
from genbound.tables.stream import Table
from genbound.tables.wording import counted, drop_flag, listed_lines, quoted

_DEFAULTS = ReadOptions()


@dataclass(frozen=True, eq=False)
class LabelledTable:
    """The labelled rows of a file or a folder, in its order."""

    features: pd.DataFrame
    dropped: pd.DataFrame
    roles: Batch
    """The columns that were asked for by role."""
    target: str
    labels: NDArray[Any]
    """Each row's label as the user wrote it, or its number."""
    label_keys: NDArray[Any]
    """Each row's class: spellings of one label share a key."""
    rows_read: int
    """The rows below the header that are not blank, used or not."""
    warnings: tuple[str, ...]

    @property
    def lines(self) -> NDArray[np.int64]:
        return np.asarray(self.roles.lines)

    @property
    def digest(self) -> str:
        return table_digest(self.features, self.label_keys)


def read_labelled(
    path: str | PathLike[str],
    target: str,
    *,
    drop: Sequence[str] = (),
    options: ReadOptions = _DEFAULTS,
    texts: Mapping[str, str] | None = None,
    numbers: Mapping[str, str] | None = None,
) -> LabelledTable:
    """The features are all columns but the `target` and those in `drop`.

    `texts` and `numbers` name columns by role. The target holds classes unless `numbers` has it.
    """
    numbers = numbers or {}
    texts = {**({} if TRUTH in numbers else {TRUTH: target}), **(texts or {})}
    table, parts, rows_read, may_be_cut = Table(Path(path), texts, numbers, options), [], 0, False
    for raw in table.parsed_files():
        at, positions, dropped = _choose_columns(raw, target, drop)
        keep, notes = data_rows(raw)
        labelled = _has_label(table.batch_of(raw, keep).columns[TRUTH])
        if unlabelled := raw.lines[keep][~labelled].tolist():
            rows = counted(len(unlabelled), "row")
            notes.append(f"left out {rows} without a label: {listed_lines(unlabelled)}")
        keep[keep] = labelled
        table.notes += notes
        rows_read += len(raw.lines) + sum(map(len, raw.skipped.values()))
        may_be_cut = raw.ends_mid_line and bool(keep[-1:].any()) and at == len(raw.names) - 1
        target, names = raw.names[at], [raw.names[position] for position in positions]
        batch, rest = table.batch_of(raw, keep), as_they_come(raw, dropped, keep, options)
        parts.append((as_frame(names, resolve_columns(raw, positions, keep, options)), rest, batch))
    frames, rests, batches = zip(*parts, strict=True)
    roles = concatenate(batches)
    if len(roles) < MIN_ROWS:
        raise InputError(
            f"the table has {counted(len(roles), 'row')} with a label in column "
            f"{quoted(target)}, too few to train and certify on; give it at least {MIN_ROWS}"
        )
    labels = keys = truth = roles.columns.pop(TRUTH)
    if isinstance(truth, Coded):
        last_line = int(roles.lines[-1]) if may_be_cut else None
        labels, keys = _classes(truth, target, last_line, table)
    about = target, labels, keys, rows_read, tuple(table.notes)
    return LabelledTable(stacked(frames), stacked(rests), roles, *about)


def read_features(
    path: str | PathLike[str], columns: Sequence[str], *, options: ReadOptions = _DEFAULTS
) -> pd.DataFrame:
    return Table(Path(path), {}, {}, options, columns).frame(columns)


def _has_label(truth: Coded | NDArray[np.float64]) -> NDArray[np.bool_]:
    if isinstance(truth, Coded):
        return np.array([bool(tidy(text)) for text in truth.texts], bool)[truth.codes]
    return ~np.isnan(truth)


def _classes(
    truth: Coded, target: str, last_line: int | None, table: Table
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each row's label and key. `last_line` is that of a label that may have been cut off."""
    used, codes, counts = np.unique(truth.codes, return_inverse=True, return_counts=True)
    texts = [truth.texts[code] for code in used]
    keys = [text.strip() if table.options.exact_labels else label_key(text) for text in texts]
    class_sizes: Counter[str] = Counter()
    for key, count in zip(keys, counts.tolist(), strict=True):
        class_sizes[key] += count
    if last_line is not None:
        _check_last_label(keys[codes[-1]], class_sizes, last_line)
    check_classes(target, class_sizes)
    table.notes += label_warnings(texts, keys)
    return np.array(texts, object)[codes], np.array(keys, object)[codes]


def _choose_columns(
    table: RawTable, target: str, drop: Sequence[str]
) -> tuple[int, list[int], list[str]]:
    """The positions of the target and the features, and the dropped names. Names unnamed ones."""
    present = [i for i, name in enumerate(table.names) if name or table.columns[i].has_content()]
    table.names = with_placeholders(table.names)
    check_distinct(table.names)
    [target_position] = match_columns([target], table.names)
    dropped = {match_columns([name], table.names)[0] for name in drop}
    if target_position in dropped:
        raise InputError(f"column {quoted(target)} is the target; leave out {drop_flag(target)}")
    positions = [i for i in present if i != target_position and i not in dropped]
    if not positions:
        remedy = "use --drop on fewer" if drop else "add some, or name the separator with --sep"
        raise InputError(f"the table has no feature columns beside {quoted(target)}; {remedy}")
    check_readable(table, [target_position, *positions])
    return target_position, positions, [table.names[position] for position in sorted(dropped)]


def _check_last_label(key: str, class_sizes: Counter[str], line: int) -> None:
    """Refuse a file that was cut off inside its last cell, which would make up a class."""
    if class_sizes[key] == 1 and isinstance(standard_cell(key), str):
        for other, size in class_sizes.items():
            if size > 1 and other.startswith(key):
                raise InputError(
                    f"the file looks truncated: line {line} ends in {quoted(key)}, the start of "
                    f"{quoted(other)}; export it again, or end that line with a line break"
                )

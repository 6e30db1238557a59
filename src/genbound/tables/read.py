"""Reading a table to train on."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from genbound.core.arrays import Array, Longs, Mask
from genbound.core.errors import InputError
from genbound.tables.batch import TRUTH, Batch, Coded, concatenate, refuse_gaps, unlabelled
from genbound.tables.cells import standard_cell
from genbound.tables.digest import table_digest
from genbound.tables.labels import check_classes, class_keys, label_warnings
from genbound.tables.limits import MIN_ROWS
from genbound.tables.names import check_distinct, match_columns, with_fields
from genbound.tables.options import ReadOptions
from genbound.tables.raw import RawColumn
from genbound.tables.source import Source, check_readable
from genbound.tables.stream import Table, stacked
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
    labels: Array
    """Each row's label as the user wrote it, or its number."""
    label_keys: Array
    """Each row's class: spellings of one label share a key."""
    rows_read: int
    """The rows below the header that are not blank, used or not."""
    warnings: tuple[str, ...]
    source: Table
    used: Mask
    """Which of the source's data rows these are."""

    @property
    def unlabelled(self) -> int:
        return int(np.count_nonzero(~self.used))

    @property
    def percentages(self) -> set[str]:
        return self.source.percentages

    @property
    def lines(self) -> Longs:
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
    skip_markers: bool = False,
) -> LabelledTable:
    """The features are all columns but the `target` and those in `drop`.

    `texts` and `numbers` name columns by role. The target holds classes unless `numbers` has it.
    With `skip_markers`, NA and the like are no labels.
    """
    numbers = numbers or {}
    texts = {**({} if TRUTH in numbers else {TRUTH: target}), **(texts or {})}
    table, parts, rows_read, may_be_cut = Table(Path(path), texts, numbers, options), [], 0, False
    for source in table.in_each_file(lambda file: [table.open(file).loaded()]):
        at, columns, dropped = _choose_columns(source, target, drop)
        keep, notes = source.data_rows()
        labelled = ~unlabelled(table.batch_of(source, keep), markers=skip_markers)
        if gaps := source.lines[keep][~labelled].tolist():
            count = counted(len(gaps), "row")
            notes.append(f"left out {count} without a label: {listed_lines(gaps)}")
        keep[keep] = labelled
        table.notes += notes
        rows_read += len(source.lines) + sum(map(len, source.skipped.values()))
        may_be_cut = source.ends_mid_line and bool(keep[-1:].any()) and at == len(source.names) - 1
        target, batch = source.names[at], table.batch_of(source, keep)
        rest = source.frame(dropped, keep, doubts={}, frees=True)
        parts.append((source.frame(columns, keep, frees=True), rest, batch, labelled))
    frames, rests, batches, used = zip(*parts, strict=True)
    roles = concatenate(batches)
    if len(roles) < MIN_ROWS:
        raise InputError(
            f"the table has {counted(len(roles), 'row')} with a label in column "
            f"{quoted(target)}, too few to train and certify on; give it at least {MIN_ROWS}"
        )
    labels = keys = truth = roles.columns.pop(TRUTH)
    if not isinstance(truth, Coded):
        is_infinite = ~(np.abs(truth) < 1e150)
        refuse_gaps(roles, is_infinite, "finite target", "correct it, or empty the cell")
    else:
        last_line = int(roles.lines[-1]) if may_be_cut else None
        labels, keys = _classes(truth, target, last_line, table)
    about = target, labels, keys, rows_read, tuple(table.notes), table, np.concatenate(used)
    return LabelledTable(stacked(frames), stacked(rests), roles, *about)


def _classes(truth: Coded, target: str, last_line: int | None, table: Table) -> tuple[Array, Array]:
    """Each row's label and key. `last_line` is that of a label that may have been cut off."""
    used, codes, counts = np.unique(truth.codes, return_inverse=True, return_counts=True)
    texts = [truth.texts[code] for code in used]
    keys = class_keys(texts, table.options)
    class_sizes: Counter[str] = Counter()
    for key, count in zip(keys, counts.tolist(), strict=True):
        class_sizes[key] += count
    if last_line and class_sizes[last := keys[codes[-1]]] == 1:
        fuller = [key for key, size in class_sizes.items() if size > 1 and key.startswith(last)]
        if fuller and isinstance(standard_cell(last), str):  # the cut would make up a class
            raise InputError(
                f"the file looks truncated: line {last_line} ends in {quoted(last)}, the start of "
                f"{quoted(fuller[0])}; export it again, or end that line with a line break"
            )
    check_classes(target, class_sizes)
    table.notes += label_warnings(texts, keys, class_sizes)
    return np.array(texts, object)[codes], np.array(keys, object)[codes]


def _choose_columns(
    source: Source, target: str, drop: Sequence[str]
) -> tuple[int, dict[str, RawColumn], dict[str, RawColumn]]:
    """The position of the target, the features, and the dropped columns."""
    check_distinct(source.names)
    [at] = match_columns([target], source.names)
    dropped = {position for name in drop for position in with_fields(name, source.names)}
    dropped |= set(match_columns(source.index_names, source.names)) - {at}
    if at in dropped:
        raise InputError(f"column {quoted(target)} is the target; leave out {drop_flag(target)}")
    columns = {
        raw.name: raw
        for i, raw in enumerate(source.columns)
        if i != at and i not in dropped
        if source.header[i] or any(map(str.strip, raw.texts)) or not np.isnan(raw.numbers).all()
    }
    if not columns:
        remedy = "use --drop on fewer" if drop else "add some, or name the separator with --sep"
        raise InputError(f"the table has no feature columns beside {quoted(target)}; {remedy}")
    check_readable([source.columns[at], *columns.values()])
    return at, columns, {source.names[i]: source.columns[i] for i in sorted(dropped)}

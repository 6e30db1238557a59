"""Looking through the files for rows that would void a certificate."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from genbound.core.errors import InputError
from genbound.tables import ReadOptions
from genbound.tables.names import fold
from genbound.tables.overlap import overlap_warnings, refuse_shared
from genbound.tables.repeats import may_name_groups, shared_id_warnings
from genbound.tables.stream import ColumnStream, header_of, read_frame, table_files, whole
from genbound.tables.wording import listed_texts, quoted


def repeated_ids(table: Path, names: Sequence[str], options: ReadOptions) -> list[str]:
    """Judged on the first batch of rows."""
    ids = {name: name for name in names if may_name_groups(name)}
    with suppress(InputError):  # a column that nobody asked for must not stop the run
        for batch in ColumnStream(table, ids, {}, options) if ids else ():
            return shared_id_warnings({name: batch.columns[name].strings() for name in ids})
    return []


def training_overlap(
    table: Path,
    train: Path,
    names: Sequence[str],
    keys: Mapping[str, str | None],
    options: ReadOptions,
) -> list[str]:
    """Compare the `keys` (an id, a group) exactly, and the other `names` against chance."""
    there = set(map(fold, _training_header(train, names, options)))
    compared, warnings = set(), []
    for what, name in keys.items():
        if name is not None and fold(name) in there:
            ours, theirs = (_values(path, name, options) for path in (table, train))
            refuse_shared(what, ours, theirs, exact=options.exact_labels)
            compared.add(fold(name))
        elif name is not None:
            warnings.append(f"{train.name} has no column {quoted(name)}, so no {what} was compared")
    shared = [name for name in names if fold(name) in there - compared]
    if compared and not shared:
        return warnings
    return warnings + overlap_warnings(*(read_frame(p, shared, options) for p in (table, train)))


def _training_header(train: Path, names: Sequence[str], options: ReadOptions) -> list[str]:
    """The header that holds any of `names`."""
    if not table_files(train)[0].is_file():
        raise InputError(f"there is no file {str(train)!r}; check the path of --train")
    cause = "the table has no column beside the truth and the predictions"
    for name in names:
        try:
            return header_of(train, [name], options)
        except InputError as error:
            if "no column" not in str(error):
                raise InputError(f"in {train.name}: {error}") from None
            cause = f"{train.name} has none of the columns {listed_texts(names)}"
    raise InputError(
        f"{cause}, so no row can be compared; give --train a table with the same features or ids"
    )


def _values(path: Path, name: str, options: ReadOptions) -> list[str]:
    column = whole(ColumnStream(path, {name: name}, {}, options)).columns[name]
    return [column.texts[code] for code in np.unique(column.codes)]

"""Comparing the rows that are to certify with a file of training rows."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from genbound.checks.overlap import overlap_warnings, refuse_shared
from genbound.core.errors import InputError
from genbound.tables.names import NoSuchColumn, fold
from genbound.tables.stream import Table, table_files
from genbound.tables.wording import listed_texts, quoted


def training_overlap(
    table: Table, path: Path, names: Sequence[str], keys: Mapping[str, str | None]
) -> list[str]:
    """Compare the `keys` (an id, a group) exactly, and the other `names` against chance."""
    train = _training_table(path, [*filter(None, keys.values()), *names], table)
    there, compared, warnings = set(map(fold, train.header)), set(), []
    for what, name in keys.items():
        if name is not None and fold(name) in there:
            ours, theirs = (_values(one, name) for one in (table, train))
            refuse_shared(what, ours, theirs, exact=table.options.exact_labels)
            compared.add(fold(name))
        elif name is not None:
            warnings.append(f"{path.name} has no column {quoted(name)}, so no {what} was compared")
    shared = [name for name in names if fold(name) in there - compared]
    if compared and not shared:
        return warnings
    return warnings + overlap_warnings(table.frame(shared), train.frame(shared))


def _training_table(path: Path, names: Sequence[str], like: Table) -> Table:
    """With the header that holds any of `names`."""
    if not table_files(path)[0].is_file():
        raise InputError(f"there is no file {str(path)!r}; check the path of --train")
    cause = "the table has no column beside the truth and the predictions"
    for name in names:
        try:
            if (train := Table(path, {}, {}, like.options, [name])).header:
                return train
        except NoSuchColumn:
            cause = f"{path.name} has none of the columns {listed_texts(names)}"
        except InputError as error:
            raise InputError(f"in {path.name}: {error}") from None
    raise InputError(
        f"{cause}, so no row can be compared; give --train a table with the same features or ids"
    )


def _values(table: Table, name: str) -> list[str]:
    column = Table(table.path, {name: name}, {}, table.options).whole().columns[name]
    return [column.texts[code] for code in np.unique(column.codes)]

"""Rows that are to certify a model, and that it was also trained on."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from genbound.checks.columns import is_id
from genbound.core.arrays import Longs
from genbound.core.errors import InputError
from genbound.core.special import xlog1py
from genbound.tables.cells import DATE, NUMBER, TEXT, column_kind, split_cells
from genbound.tables.formats import table_files
from genbound.tables.labels import label_key
from genbound.tables.names import NoSuchColumn, fold
from genbound.tables.stream import Table
from genbound.tables.wording import counted, listed_texts, quoted

_SPLIT = re.compile(r"(.*\.)?(data[ _]?)?(split|set|subset|partition)")
_TRAINING = re.compile(r"(?<![a-z])train(ing)?(set|data)?(?![a-z])")
_BY_CHANCE = 1e-3
_TILTS = np.geomspace(1e-3, 30, 200)[:, None]


def overlap_warnings(rows: pd.DataFrame, train: pd.DataFrame) -> list[str]:
    """Compare the columns that both have. Refuse more shared rows than chance explains."""
    if not len(train) and len(train.columns):
        raise InputError(
            "the training table has no rows; give the rows that the model was fitted on"
        )
    by_fold = {fold(str(name)): name for name in train.columns}
    pooled = {
        str(name): pd.concat([rows[name], train[by_fold[fold(str(name))]]], ignore_index=True)
        for name in rows.columns
        if fold(str(name)) in by_fold and not str(name).startswith("Unnamed: ")
    }
    if not pooled:
        raise InputError(
            "the training table shares no feature column with these rows, so nothing can be "
            "compared; give tables with the same features, or with an --id or --group column"
        )
    n_rows = len(rows)
    pooled = {n: c for n, c in pooled.items() if not _names_the_split(c, n_rows)} or pooled
    # A copy may have been given a fresh id, and an export may have little but its id.
    features = {n: c for n, c in pooled.items() if not _names_rows(n, c[:n_rows])}
    with_ids = {n: c for n, c in pooled.items() if n in features or not _restarts(c, n_rows)}
    if features and len(with_ids) > len(features):
        _compare(with_ids, n_rows)
    return _compare(features or pooled, n_rows)


def _compare(features: dict[str, pd.Series], n_rows: int) -> list[str]:
    """Each column holds the certifying rows and then the training rows."""
    kinds: Any = 0
    for column in features.values():
        kinds = pd.factorize(kinds * len(column) + _codes(column))[0]
    here, there = (np.bincount(k, minlength=kinds.max() + 1) for k in np.split(kinds, [n_rows]))
    count = int(here[there > 0].sum())
    if not count:
        return []
    found = (
        f"{count:,} of the {n_rows:,} rows are also training rows, comparing "
        f"{counted(len(features), 'column')} ({listed_texts(list(features))})"
    )
    is_copy = len(here) >= 10 and np.array_equal(here, there)
    if is_copy or _chance_of_sharing(here, there) < _BY_CHANCE:
        raise InputError(
            f"{found}, far more than chance repeats explain; "
            "certify on rows that the model has never seen"
        )
    return [f"{found}; chance can explain that, so they are kept, but check that none is a copy"]


def refuse_shared(what: str, here: list[str], there: list[str], *, exact: bool) -> None:
    """Refuse ids or groups that occur on both sides."""
    key = str.strip if exact else label_key
    trained = set(map(key, there)) - {""}
    if shared := sorted({key(text) for text in here} & trained):
        is_respelt = set(map(str.strip, here)).isdisjoint(map(str.strip, there))
        hint = ", or add --exact-labels if their spellings tell them apart" * is_respelt
        raise InputError(
            f"the training rows share {counted(len(shared), what)} with these rows "
            f"({listed_texts(shared)}); split by {what}, and certify on the unseen ones{hint}"
        )


def not_compared(train: str, column: str, what: str, is_harmless: bool) -> str:
    """A warning. Other rows of a group would pass a comparison of rows, so that is a refusal."""
    found = f"{train} has no column {quoted(column)}, so no {what} was compared"
    if not is_harmless:
        raise InputError(f"{found}; add it or, if they share no {what}, add --declare unseen")
    return found


def _names_the_split(column: pd.Series, n_rows: int) -> bool:
    """Whether it says no more than "test", which would hide every copy."""
    codes = _codes(column)
    return n_rows > 1 and not codes[:n_rows].any() and bool(codes[n_rows:].all())


def _restarts(column: pd.Series, n_rows: int) -> bool:
    """Whether each table numbers its own rows, so that equal numbers mean nothing."""
    sides = np.split(split_cells(column).values, [n_rows])
    return column.dtype.kind in "iuf" and all(
        np.array_equal(side, side[0] + np.arange(len(side))) and side[0] in (0, 1) for side in sides
    )


def _names_rows(name: str, column: pd.Series) -> bool:
    cells = split_cells(column)
    kind = column_kind(cells, column.dtype)
    values = cells.of_kind(kind)
    # Free text is as unique as an id, and is the very thing to compare.
    is_prose = kind == TEXT and any(" " in text for text in cells.texts[:20])
    return kind != DATE and not is_prose and is_id(name, values, kind)


def _codes(column: pd.Series) -> Longs:
    """Equal for equal cells. Single precision hides what a round trip through a file changed."""
    cells = split_cells(column)
    rounded = (cells.kinds == NUMBER) & (cells.values != np.floor(cells.values))
    with np.errstate(over="ignore"):
        values = np.where(rounded, cells.values.astype(np.float32), cells.values)
    return replace(cells, values=values).codes()


def _chance_of_sharing(here: Longs, there: Longs) -> float:
    """At most how likely so many distinct rows would lie on both sides, were sides drawn by lot.

    Rows that repeat by chance repeat within a side as readily as across the two; copies do not.
    """
    share = here.sum() / (here.sum() + there.sum())
    sizes, counts = np.unique(here + there, return_counts=True)
    straddles = np.clip(1 - share**sizes - (1 - share) ** sizes, 0, 1)
    shared = np.count_nonzero((here > 0) & (there > 0))
    chernoff = xlog1py(counts, straddles * np.expm1(_TILTS)).sum(axis=1) - _TILTS[:, 0] * shared
    return float(np.exp(chernoff.min()))


def refuse_training_part(table: Table) -> None:
    """A data set's folder, or a table with a column `split`, holds the training rows too."""
    own = tuple(f"{fold(name)}=" for name in table.wanted)  # a class may be called train
    paths = (file.relative_to(table.path).parts for file in table.files)
    parts = {"/".join(p for p in path if not fold(p).startswith(own)) for path in paths}
    found = {"the folder": parts} if len(parts) > 1 else {}
    if columns := [name for name in table.header if _SPLIT.fullmatch(fold(name))]:
        roles = {f"column {quoted(name)}": name for name in columns}
        for batch in Table(table.path, roles, {}, table.options, table.wanted):
            for where, column in batch.columns.items():
                found.setdefault(where, set()).update(column.used_texts())
    for where, names in found.items():
        if trained := sorted(name for name in names if _TRAINING.search(name.lower())):
            raise InputError(
                f"{where} has {quoted(trained[0])}, and errors on training rows prove nothing; "
                "keep only the test rows or, if the model saw none, add --declare unseen"
            )


def training_overlap(
    table: Table, path: Path, names: Sequence[str], keys: Mapping[str, str | None], is_vouched: bool
) -> list[str]:
    """Compare the `keys` (an id, a group) exactly, and the other `names` against chance."""
    train = _training_table(path, [*filter(None, keys.values()), *names], table)
    there, compared, warnings = set(map(fold, train.header)), set(), []
    for what, name in keys.items():
        if name is not None and fold(name) in there:
            both = (Table(one.path, {what: name}, {}, one.options) for one in (table, train))
            ours, theirs = (one.whole().columns[what].used_texts() for one in both)
            refuse_shared(what, ours, theirs, exact=table.options.exact_labels)
            compared.add(fold(name))
        elif name is not None:
            warnings.append(not_compared(path.name, name, what, is_vouched or what == "id"))
    shared = [name for name in names if fold(name) in there - compared]
    if compared and not shared:
        return warnings
    frames = (one.frame(shared, with_lists=True) for one in (table, train))
    return warnings + overlap_warnings(*frames)


def _training_table(path: Path, names: Sequence[str], like: Table) -> Table:
    """With the header that holds any of `names`."""
    if not table_files(path)[0].is_file():
        raise InputError(f"there is no file {str(path)!r}; check the path of --train")
    options = like.options
    if options.sheet is not None and path.samefile(like.path):
        raise InputError("--sheet names one sheet; save the training sheet as a file of its own")
    with suppress(InputError):  # --sheet is for the training table only if that needs it
        alone = replace(options, sheet=None)
        if options.sheet and Table(path, {}, {}, alone, names[:1]).header:
            options = alone
    cause = "the table has no column beside the truth and the predictions"
    for name in names:
        try:
            if (train := Table(path, {}, {}, options, [name])).header:
                return train
        except NoSuchColumn:
            cause = f"{path.name} has none of the columns {listed_texts(names)}"
        except InputError as error:
            raise InputError(f"in {path.name}: {error}") from None
    raise InputError(
        f"{cause}, so no row can be compared; give --train a table with the same features or ids"
    )

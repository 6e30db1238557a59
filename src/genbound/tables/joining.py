"""Truth and predictions from two files, matched by an id with every row accounted for."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from genbound.core.arrays import Array
from genbound.core.errors import InputError
from genbound.tables.arrow_types import dictionary_encoded
from genbound.tables.batch import ID, Batch, Coded
from genbound.tables.labels import label_key
from genbound.tables.texts import in_arrow, stripped
from genbound.tables.wording import counted, listed_lines, listed_texts, quoted


def join(
    truth: Batch, answers: Batch, names: tuple[str, str], *, exact: bool = False
) -> tuple[Batch, int, list[str]]:
    """Each row of `truth` with any answers, how many answers have no truth, and warnings.

    Both batches have the column `ID`. `names` are those of their files.
    """
    (left, own), (right, others) = _coded_ids([truth, answers], names)
    rows_by_id = np.full(len(left) + len(right), -1)
    rows_by_id[others] = np.arange(len(right))
    found = rows_by_id[own]
    respelt = [] if exact else _match_spellings(left, right, found)
    if (found < 0).all():
        raise InputError(
            f"no id in {names[0]} ({listed_texts(left[:3].tolist())}) is in {names[1]} "
            f"({listed_texts(right[:3].tolist())}); check --id and the two files"
        )
    joined = {role: _at(column, found) for role, column in answers.columns.items() if role != ID}
    lines = np.asarray(truth.lines)
    unanswered, spare = lines[found < 0], np.delete(np.asarray(answers.lines), found[found >= 0])
    notes = []
    if respelt:
        notes.append(
            f"matched {counted(len(respelt), 'id')} regardless of case or number format "
            f"({listed_lines(lines[respelt].tolist())}); --exact-labels keeps them apart"
        )
    if len(unanswered):
        rows, where = counted(len(unanswered), "row"), listed_lines(unanswered.tolist())
        notes.append(f"{names[1]} lacks {rows} of {names[0]}: {where}")
    if len(spare):
        rows, where = counted(len(spare), "row"), listed_lines(spare.tolist())
        notes.append(f"left out {rows} of {names[1]} with no truth: {where}")
    return Batch(truth.columns | joined, truth.lines), len(spare), notes


def unique_ids(batch: Batch, file: str) -> None:
    _coded_ids([batch], [file])


def _coded_ids(batches: Sequence[Batch], files: Sequence[str]) -> list[tuple[pa.Array, Array]]:
    """The ids of each batch, and codes for them that all batches share."""
    columns = [batch.columns[ID] for batch in batches]
    each = [stripped(in_arrow(c.texts)).take(c.codes) for c in columns]
    codes = dictionary_encoded(pa.concat_arrays(each)).indices.to_numpy()
    found = list(zip(each, np.split(codes, np.cumsum(list(map(len, each)))[:-1]), strict=True))
    for (ids, own), batch, file in zip(found, batches, files, strict=True):
        lines = np.asarray(batch.lines)
        if len(blank := lines[pc.binary_length(ids).to_numpy() == 0]):
            raise InputError(
                f"{file} has no id on {listed_lines(blank.tolist())}; fill it in, "
                "or delete what is no data"
            )
        if np.bincount(own).max(initial=0) > 1:
            again = pd.Index(own).duplicated().argmax()
            where = listed_lines(lines[own == own[again]].tolist())
            raise InputError(
                f"the id {quoted(ids[again].as_py())} is on {where} of {file}; "
                "each row needs an id of its own (for rows of one customer, use --group)"
            )
    return found


def _match_spellings(left: pa.Array, right: pa.Array, found: NDArray[np.intp]) -> list[int]:
    """Pair leftover ids such as 007 and 7.0 in `found`, where only one way can. Gives the rows."""
    if found.min(initial=0) >= 0:
        return []
    keys = []
    spare = np.delete(np.arange(len(right)), found[found >= 0])
    for ids, rows in ((left, np.flatnonzero(found < 0)), (right, spare)):
        by_key = pd.Series(rows, index=list(map(label_key, ids.take(rows).tolist())))
        keys.append(by_key[~by_key.index.duplicated(keep=False)])
    shared = keys[0].index.intersection(keys[1].index)
    found[keys[0].loc[shared].to_numpy()] = keys[1].loc[shared].to_numpy()
    return keys[0].loc[shared].tolist()


def _at(column: Any, found: NDArray[np.intp]) -> Any:
    if isinstance(column, Coded):
        codes = np.append(column.codes.astype(np.intp), -1)
        return Coded.from_codes(codes[found], column.texts)
    return np.append(column, np.nan)[found]

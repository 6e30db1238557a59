"""Signs that a column is not what its owner thinks.

Advice to drop a column rests on training rows only: following it must not tune on held-out rows.
"""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from genbound.checks.candidates import Column, is_time
from genbound.checks.vocabulary import names_id, names_serial
from genbound.core.arrays import Floats, Rows
from genbound.tables.cells import DATE, NUMBER, TEXT, Cells, column_kind, is_prose, split_cells
from genbound.tables.notation import readings
from genbound.tables.wording import SHOWN, counted, drop_flag, listed_lines, listed_texts, quoted

SAMPLE_ROWS = 20_000


def data_warnings(
    features: pd.DataFrame,
    labels: ArrayLike,
    train_rows: ArrayLike,
    held_rows: ArrayLike,
    groups: Any = None,
    lines: Any = None,
) -> list[str]:
    """One line for each doubt about this table and its split, with the remedy.

    They are saved, so they quote no cell. `lines` says where each row stands in its file.
    """
    train, held = np.asarray(train_rows, np.intp), np.asarray(held_rows, np.intp)
    classes = pd.factorize(np.asarray(labels), use_na_sentinel=False)[0]
    # Shuffled, so that the order of a file sorted by class cannot pass for a signal.
    sample = np.random.default_rng(0).permutation(train)
    if groups is not None:  # whatever is fixed for a person would seem to give the label away
        sample = sample[~pd.Series(groups[sample]).duplicated()]
    sample = sample[:SAMPLE_ROWS]
    file_order, sample_classes = np.argsort(sample), classes[sample]
    found: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for label, column in features.items():
        name, cells = str(label), split_cells(column)
        sampled = cells.take(sample)
        kind = column_kind(sampled, column.dtype)
        values = sampled.take(file_order).of_kind(kind)
        if _gives_away(sampled, sample_classes, features.shape[1]):
            found["predict the target by themselves"].append((name, _LEAK))
        # A year or a month that does not run with the rows is an ordinary feature.
        is_clock = (
            kind == NUMBER and len(values) >= 10 and is_time(one := Column(name, kind, values))
        )
        if kind == DATE or (is_clock and (one.is_in_blocks or values.min() > 9999)):
            found["look like times"].append((name, _TIME))
        elif kind == TEXT and _has_local_notation(sampled):
            found["hold numbers or dates as text"].append((name, _AS_TEXT))
        elif is_id(name, values, kind) and not is_prose(sampled):
            found["look like identifiers"].append((name, _ID))
        if kind != TEXT and cells.texts:
            where = _where(np.flatnonzero(cells.kinds == TEXT), "cell", lines)
            stray = _STRAY.format("dates" if kind == DATE else "numbers", where)
            found["have stray text"].append((name, stray))

    warnings = []
    for summary, columns in found.items():
        for name, message in columns[:SHOWN]:
            warnings.append(f"column {quoted(name)} {message} {drop_flag(name)}")
        if rest := [name for name, _ in columns[SHOWN:]]:
            warnings.append(f"more columns {summary}: {listed_texts(rest)}")
    if len(unseen := np.sort(held[~np.isin(classes[held], classes[train])])):
        warnings.append(
            f"no training row has the class of {_where(unseen, 'row', lines)}, so the model never "
            "predicts it; check its spelling, or add rows of it"
        )
    return warnings


_LEAK = "predicts the target almost perfectly by itself; if it is only known afterwards, use"
_TIME = (
    "looks like a time; to certify on later rows name it with --time, and to keep the model from "
    "leaning on it, use"
)
_AS_TEXT = "is treated as categories, but holds numbers or dates as text; convert it, or use"
_STRAY = "holds {}, but has text in {}, treated as missing; correct the text, or use"
_ID = (
    "looks like an identifier, which says nothing about new rows; if rows that share one are "
    "related name it with --group, and otherwise use"
)


def _where(rows: Rows, noun: str, lines: Any) -> str:
    found = counted(len(rows), noun)
    return found if lines is None else f"{found} ({listed_lines(np.asarray(lines)[rows].tolist())})"


def is_id(name: str, values: Floats, kind: int) -> bool:
    column = Column(name, kind, values)
    if len(values) < 10 or not np.isfinite(values).all() or not column.is_whole:
        return False
    if names_id(name):
        return column.count >= max(10, 0.05 * len(values))
    if kind == TEXT:
        return column.count >= 0.95 * len(values)
    is_dense = bool(np.ptp(values) < 2 * len(values)) and column.count > 30
    return column.count == len(values) and (names_serial(name) or column.is_in_blocks or is_dense)


def _has_local_notation(cells: Cells) -> bool:
    """Whether the texts of a data frame's column are numbers or dates in a local form."""
    texts = [cells.texts[int(code)] for code in np.unique(cells.of_kind(TEXT)[:50])]
    local = [text for text in texts if text not in readings(text).values()]
    return len(local) > max(2, 0.8 * len(texts))


def _gives_away(cells: Cells, classes: NDArray[np.intp], n_columns: int) -> bool:
    """Whether rows that are neighbours in this column nearly always share their class."""
    sizes = np.bincount(classes)
    chance = 1 - np.sum((sizes / max(1, len(classes))) ** 2)
    order = np.lexsort((cells.values, cells.kinds))
    values, kinds, classes = cells.values[order], cells.kinds[order], classes[order]
    changes = classes[1:] != classes[:-1]
    tied = (kinds[1:] == kinds[:-1]) & ((values[1:] == values[:-1]) | np.isnan(values[1:]))
    borders = np.count_nonzero(sizes) - 1
    # The more columns, the likelier that one of them sorts a few rows by luck.
    needed = 8 + np.log2(n_columns)
    comparisons = [(changes.sum() - borders, chance * len(changes) - borders)]
    if tied.sum() > 0.8 * len(tied):
        comparisons.append((changes[tied].sum(), chance * tied.sum()))
    return any(expected >= needed and seen <= 0.02 * expected for seen, expected in comparisons)

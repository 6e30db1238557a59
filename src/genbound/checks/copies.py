"""Rows that are copies of one case, and whether chance can explain them."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from genbound.checks.candidates import (
    FEWEST_ROWS,
    Column,
    Dependence,
    is_time,
    is_too_even,
    read_column,
)
from genbound.checks.vocabulary import names_serial
from genbound.core.arrays import Rows, mixed
from genbound.tables.cells import DATE, TEXT

_FEWEST_COPIES = 15


def case_codes(features: pd.DataFrame) -> NDArray[np.intp]:
    """Equal for rows that are copies, and numbered by first appearance."""
    return codes_of(telling_columns(features), len(features))


def telling_columns(frame: pd.DataFrame) -> list[Column]:
    """All but row numbers, by name, so that the table's own order of columns decides nothing."""
    columns = (read_column(str(label), series) for label, series in frame.items())
    return sorted((c for c in columns if not _numbers_rows(c)), key=lambda c: c.name.casefold())


def _numbers_rows(column: Column) -> bool:
    """Whether it gives each row its own serial number or tag, which a copy would get afresh."""
    head, n_rows = column.values[:100], len(column.values)
    if not n_rows or np.any(head != np.floor(head)) or column.kind == DATE or is_time(column):
        return False
    if len(np.unique(head)) < len(head) or column.count < n_rows or not column.is_whole:
        return False
    is_dense = np.ptp(column.values) < 10 * n_rows
    return bool(column.kind == TEXT or is_dense or names_serial(column.name))


def codes_of(columns: list[Column], n_rows: int) -> Rows:
    """By a 64-bit hash: two of a million different rows meet in one table of thirty million."""
    hashes = np.zeros(n_rows, np.uint64)
    for column in columns:
        hashes ^= np.where(np.isnan(column.values), np.inf, column.values + 0.0).view(np.uint64)
        mixed(hashes)
    return pd.factorize(hashes)[0] if columns else np.arange(n_rows)


def find_copies(
    columns: list[Column], cases: Rows, classes: Rows | None = None
) -> Dependence | None:
    """In the whole table, or in one class: oversampling a rare class adds few rows in all."""
    n_rows = len(cases)
    surplus = n_rows - cases.max(initial=-1) - 1
    if n_rows < FEWEST_ROWS or surplus < _FEWEST_COPIES or not columns:
        return None
    parts = [np.arange(n_rows)]
    if classes is not None:
        parts += [np.flatnonzero(classes == code) for code in range(min(20, classes.max() + 1))]
    firsts = np.unique(cases, return_index=True)[1]
    for rows in parts:
        sizes = np.bincount(cases[rows])
        # Fewer surplus rows move a bound by little beside its slack, which falls as 1/√n.
        needed = min(0.1 * len(rows), 7 * np.sqrt(len(rows)))
        copies = len(rows) - np.count_nonzero(sizes)
        if copies >= max(_FEWEST_COPIES, needed) and (
            _is_multiplied(sizes[sizes > 0])
            or copies * _share_unlikely(columns, firsts, sizes) >= needed
        ):
            found = f"{surplus:,} of {n_rows:,} rows repeat another row, more than chance explains"
            return Dependence("copies", found)
    return None


def _is_multiplied(counts: Rows) -> bool:
    """Whether the numbers of rows of the cases show a pattern that chance does not make."""
    if len(counts) >= 20 and np.ptp(counts) and np.gcd.reduce(counts) > 1:
        return True  # each of 20 unequal counts is even by a chance of one in a million
    # More than ten of each is a balanced design, not oversampling.
    return len(counts) >= 30 and counts.mean() <= 10 and is_too_even(counts)


def _share_unlikely(columns: list[Column], firsts: Rows, sizes: Rows) -> float:
    """The share of copies whose values are rare together, with no other case nearly the same.

    Rows that repeat by chance lie where the table is crowded, among many near misses.
    """
    if np.count_nonzero(sizes > 1) < _FEWEST_COPIES or len(firsts) < sizes.sum() / 20:
        return 0.0  # a short list of kinds, each with its fixed traits
    columns = columns[:: 1 + len(columns) // 200]
    cells = np.array([column.values[firsts] for column in columns])
    cells[np.isnan(cells)] = np.inf
    copies = np.repeat(np.arange(len(sizes)), np.maximum(sizes - 1, 0))
    n_probes = int(np.clip(3e7 / cells.size, 6, 60))
    probes = copies[np.linspace(0, len(copies) - 1, n_probes).astype(int)]
    unlikely = 0
    for case in probes:
        same = cells == cells[:, [case]]
        surprise = -np.log((np.count_nonzero(same, axis=1) - 0.5) / len(firsts))
        same[:, case] = False
        shared = np.einsum("c,cr->r", surprise, same).max()
        unlikely += surprise.sum() > np.log(100 * len(firsts)) and shared < 0.8 * surprise.sum()
    return unlikely / n_probes

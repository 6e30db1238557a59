"""Rows that agree in every key, counted together."""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from genbound.core.arrays import Array, Floats
from genbound.tables.arrow_types import factorized
from genbound.tables.batch import Coded

_DENSE_CELLS = 2**16


@dataclass(frozen=True)
class Cells:
    keys: dict[str, Coded]
    n: Floats
    """The rows in each cell: whole numbers, which doubles hold exactly."""
    loss: Floats
    """The sum of their losses, each divided by the largest possible loss."""

    def __len__(self) -> int:
        return len(self.n)

    @property
    def rows(self) -> int:
        return int(self.n.sum())

    def codes(self, name: str) -> Array:
        return self.keys[name].codes

    def having(self, name: str, key: Coded) -> "Cells":
        return replace(self, keys={**self.keys, name: key})

    def marked(self, name: str, is_so: Any = True) -> "Cells":
        return self.having(name, Coded(np.broadcast_to(is_so, len(self)).astype(np.uint8), "01"))

    def where(self, chosen: Any) -> "Cells":
        keys = {name: key[chosen] for name, key in self.keys.items()}
        return Cells(keys, self.n[chosen], self.loss[chosen])

    def joined(self, other: "Cells") -> "Cells":
        """With more cells of the same table."""
        pairs = {name: (key, other.keys[name]) for name, key in self.keys.items()}
        keys = {name: Coded(np.append(a.codes, b.codes), a.texts) for name, (a, b) in pairs.items()}
        return Cells(keys, np.append(self.n, other.n), np.append(self.loss, other.loss))

    def costing(self, each: Array) -> "Cells":
        """These cells with `each` as the loss of every row in them."""
        return replace(self, loss=each * self.n)

    def by(self, *names: str) -> "Cells":
        """Merged over all other keys, and sorted by the codes of these."""
        return count({name: self.keys[name] for name in names}, self.n, self.loss, in_order=True)

    def split(self, name: str) -> Iterator[tuple[str, "Cells"]]:
        key = self.keys[name]
        order = np.argsort(key.codes, kind="stable")
        for part in np.split(order, np.flatnonzero(np.diff(key.codes[order])) + 1):
            yield key.texts[key.codes[part[0]]], self.where(part)


def count(
    keys: Mapping[str, Coded], n: Any = None, loss: Any = None, *, in_order: bool = False
) -> Cells:
    """One cell for each combination of codes that occurs. `n` is 1 for each row if left out."""
    sizes = [len(key.texts) for key in keys.values()]
    cell = _combined(keys.values())
    if math.prod(sizes) < max(_DENSE_CELLS, 8 * len(cell) * in_order):
        if loss is not None:
            cell = cell.astype(np.intp)  # which each of two counts would otherwise do
        rows = np.bincount(cell, n)
        used = np.flatnonzero(rows)
        codes = list(np.unravel_index(used, sizes))
    else:
        if in_order:
            _, example, cell = np.unique(cell, return_index=True, return_inverse=True)
        else:
            cell, example = factorized(cell)
        rows = np.bincount(cell, n)
        used = np.arange(len(rows))
        codes = [key.codes[example].astype(np.intp) for key in keys.values()]
    return Cells(
        {name: Coded(c, key.texts) for (name, key), c in zip(keys.items(), codes, strict=True)},
        rows[used].astype(float),
        np.zeros(len(used)) if loss is None else np.bincount(cell, loss)[used].astype(float),
    )


def _combined(keys: Collection[Coded]) -> Array:
    """One number for each row, in the order of its codes."""
    first, *rest = keys
    most = math.prod(max(1, len(key.texts)) for key in keys)
    # A byte or two a row keep a batch in the processor's cache.
    small: Any = np.uint8 if most < 256 else np.uint16 if most < _DENSE_CELLS else np.int64
    cell, span = first.codes.astype(small), len(first.texts)
    for key in rest:
        if span * len(key.texts) >= 2**63:
            cell, span = np.unique(cell, return_inverse=True)[1], len(cell)
        cell *= small(len(key.texts))
        cell += key.codes.astype(small, copy=False)
        span *= len(key.texts)
    return cell

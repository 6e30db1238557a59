"""Labelled rows as two tensors, from arrays, a data set or a data loader."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils import data as loading

from genbound.certificate.records import ConstantGuess
from genbound.checks.sketch import Sketch
from genbound.core.errors import InputError
from genbound.core.provenance import Provenance
from genbound.sampling.choosing import independent_draws
from genbound.sampling.designs import AnySampling

UNKNOWN_CLASS = -1
"""The label of a row whose class the network cannot name, so that it is always an error."""

_ROWS_READ_AT_ONCE = 1024
_ROWS_READ_TWICE = 16


@dataclass(frozen=True)
class Rows:
    """`X` has one input a row; `y` holds class numbers, as int64. Both are on the CPU."""

    X: Tensor
    y: Tensor

    def __len__(self) -> int:
        return len(self.y)

    def take(self, positions: Any) -> "Rows":
        return Rows(self.X[positions], self.y[positions])

    def split(self, provenance: Provenance) -> tuple["Rows", "Rows"]:
        """The fixing rows and the certifying rows."""
        fixing, certifying = provenance.split()
        return self.take(fixing), self.take(certifying)

    def drawn(self, sampling: AnySampling) -> "Rows":
        """A random row of each independent draw."""
        if sampling.group is None:
            return self
        return self.take(independent_draws(sampling, self.array(), self.y.numpy()))

    def array(self) -> np.ndarray:
        return (self.X.float() if self.X.dtype == torch.bfloat16 else self.X).numpy()

    def digest(self) -> str:
        sha = hashlib.sha256(f"{self.X.dtype} {tuple(self.X.shape)}".encode())
        for tensor in (self.X, self.y):
            sha.update(tensor.contiguous().flatten().view(torch.uint8).numpy().data)
        return sha.hexdigest()

    def sketch(self) -> Sketch:
        return Sketch.of(input_hashes(self.X))

    def constant_guess(self) -> ConstantGuess:
        labels, counts = self.y.unique(return_counts=True)
        return ConstantGuess(str(int(labels[counts.argmax()])), 1 - int(counts.max()) / len(self))


def input_hashes(X: Tensor) -> np.ndarray:
    """64 bits for each row, whatever its type and axes. Saved networks depend on these.

    The last 8 bits of a single do not count, so that a trip through a file changes few rows.
    """
    singles = ((row.flatten().float() + 0.0).numpy().view(np.uint32) for row in X)
    digests = (hashlib.sha256(((bits + 128) >> 8).astype("<u4").data).digest() for bits in singles)
    return np.frombuffer(b"".join(digest[:8] for digest in digests), "<u8")


def as_rows(data: Any) -> Rows:
    """Read `(X, y)`, a `Dataset` or a `DataLoader` once, every row exactly once and in order.

    A loader's shuffle and `drop_last` are ignored. Whatever would make the rows other than
    independent draws from the population (weighted sampling, random augmentation) is refused.
    """
    if isinstance(data, Rows):
        return data
    if isinstance(data, loading.Dataset):
        data = loading.DataLoader(data)
    if isinstance(data, loading.DataLoader):
        X, y = _read(data)
    elif isinstance(data, tuple | list) and len(data) == 2:
        X, y = data
    else:
        raise InputError(f"give (X, y), a Dataset or a DataLoader, not a {type(data).__name__}")
    X, y = as_inputs(X), _class_numbers(y)
    if len(X) != len(y) or not len(y):
        raise InputError(
            f"there are {len(X):,} inputs and {len(y):,} labels; give one of each a row"
        )
    if X.is_floating_point() and not X.isfinite().all():
        raise InputError(
            "the inputs hold NaN or infinity; fill those in, by a rule fixed beforehand"
        )
    return Rows(X, y)


def as_inputs(X: Any) -> Tensor:
    """A tensor as it is; anything else as a tensor, with floats in PyTorch's default type."""
    if not isinstance(X, Tensor):
        try:
            X = torch.from_numpy(np.array(X, order="C"))
        except (TypeError, ValueError) as error:
            raise InputError(f"the rows must be one array of numbers ({error})") from error
        if X.is_floating_point():
            X = X.to(torch.get_default_dtype())
    if X.ndim == 0:
        raise InputError("a single number is no set of rows; give an array with one entry a row")
    return X.detach().cpu()


def _class_numbers(y: Any) -> Tensor:
    wanted = "the labels must be the class numbers 0, 1, ..., one a row"
    try:
        labels = as_inputs(y).double()
    except InputError as error:
        raise InputError(wanted) from error
    labels = labels[:, 0] if labels.shape[1:] == (1,) else labels
    if labels.ndim != 1 or not (labels.isfinite() & (labels >= 0) & (labels % 1 == 0)).all():
        raise InputError(wanted)
    return labels.long()


def _read(loader: "loading.DataLoader[Any]") -> tuple[Tensor, Tensor]:
    def read(positions: list[int]) -> tuple[Tensor, Tensor]:
        at_once = None if loader.batch_sampler is None else _ROWS_READ_AT_ONCE
        return _joined(
            loading.DataLoader(
                loader.dataset,
                batch_size=at_once,
                sampler=positions,
                collate_fn=loader.collate_fn,
                generator=torch.Generator(),
            )
        )

    if isinstance(loader.dataset, loading.IterableDataset):
        return _joined(loader)
    positions = _positions(loader)
    first, again = read(positions[:_ROWS_READ_TWICE]), read(positions[:_ROWS_READ_TWICE])
    if not all(
        a.shape == b.shape and a.allclose(b, 0, 0, True) for a, b in zip(first, again, strict=True)
    ):
        raise InputError(
            "the data set gives another row each time it is read; "
            "turn random augmentation off, so that the rows are those that the network will meet"
        )
    return read(positions)


def _positions(loader: "loading.DataLoader[Any]") -> list[int]:
    batches = loader.batch_sampler
    sampler = loader.sampler if batches is None else getattr(batches, "sampler", batches)
    if isinstance(sampler, loading.SubsetRandomSampler):
        positions = sorted(map(int, sampler.indices))
    elif isinstance(sampler, list | range):
        positions = sorted(map(int, sampler))
    elif isinstance(sampler, loading.SequentialSampler | loading.RandomSampler):
        positions = list(range(len(loader.dataset)))  # type: ignore[arg-type]
    else:
        raise InputError(
            f"the loader picks rows with a {type(sampler).__name__}, which may repeat or favour "
            "some; give its data set instead"
        )
    if len(set(positions)) < len(positions):
        raise InputError("the loader's sampler names a row twice; give each row once")
    return positions


def _joined(loader: "loading.DataLoader[Any]") -> tuple[Tensor, Tensor]:
    inputs, labels = [], []
    for batch in loader:
        if isinstance(batch, Mapping | Tensor) or len(batch) != 2:
            raise InputError("each item of the data set must be a pair: an input and its label")
        X, y = batch
        if loader.batch_sampler is None and np.ndim(y) == 0:
            X, y = as_inputs(X)[None], [y]
        inputs.append(as_inputs(X))
        labels.append(_class_numbers(y))
    if len({X.shape[1:] for X in inputs}) != 1:
        raise InputError("the data set must hold at least one row, and inputs of one shape")
    return torch.cat(inputs), torch.cat(labels)

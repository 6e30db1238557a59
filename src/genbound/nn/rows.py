"""Labelled rows as tensors, from arrays, a data set or a data loader."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.utils import data as loading

from genbound.adapters.batches import LABEL_KEYS
from genbound.certificate.records import ConstantGuess
from genbound.checks.sketch import Sketch
from genbound.core.errors import InputError
from genbound.core.provenance import Provenance
from genbound.nn.inputs import Bundle, Inputs, as_tensor, input_hashes, joined, parts_of
from genbound.nn.inputs import as_inputs as as_inputs
from genbound.sampling.choosing import as_table, independent_draws
from genbound.sampling.designs import AnySampling

UNKNOWN_CLASS = -1
"""The label of a row whose class the network cannot name, so that it is always an error."""

_ROWS_READ_AT_ONCE = 1024
_ROWS_READ_TWICE = 16
_MOST_CHARACTERS = 300
_MOST_ITEMS = 9
_FORMS = "the rows have no labels; give (X, y), a dict with 'labels', or a data set of either"
_LETTERS = str.maketrans("0123456789", "abcdefghij")
Targets = Callable[[Inputs, Any], Tensor]
"""Checks what was given as `y`, or `None`, beside these inputs."""


@dataclass(frozen=True)
class Rows:
    """`X` has one input a row, and `y` its target. Both are on the CPU."""

    X: Any
    """A tensor or a `Bundle`."""
    y: Tensor
    kind: Literal["classes", "numbers", "tokens"] = "classes"

    def __len__(self) -> int:
        return len(self.y)

    def take(self, positions: Any) -> "Rows":
        return Rows(self.X[positions], self.y[positions], self.kind)

    def copies(self) -> tuple[Any, Tensor]:
        """`(X, y)` for a user's code, so that nothing which it does to them reaches the bound."""
        X = self.X.clone()
        return X.plain() if isinstance(X, Bundle) else X, self.y.clone()

    def split(self, provenance: Provenance) -> tuple["Rows", "Rows"]:
        """The fixing rows and the certifying rows."""
        fixing, certifying = provenance.split()
        return self.take(fixing), self.take(certifying)

    def drawn(self, sampling: AnySampling) -> "Rows":
        """A random row of each independent draw."""
        if sampling.group is None:
            return self
        return self.take(independent_draws(sampling, self.table(), self.target()))

    def table(self) -> Any:
        """The inputs as the checks for dependence read them. Tokens become a column of text."""
        if self.kind == "tokens":
            return _as_text(self.y).to_frame("text")
        if isinstance(self.X, Tensor):
            return _as_array(self.X)
        columns, texts = {}, self.X.texts()
        for at, part in enumerate(self.X.parts):
            name = self.X.names[at] if self.X.names else f"input {at}"
            if at in texts:
                columns[name] = _as_text(part)
            elif not any(part.shape == self.X.parts[text].shape for text in texts):
                columns |= dict(as_table(_as_array(part)).add_prefix(f"{name} ").items())
        return pd.DataFrame(columns).sort_index(axis=1)

    def target(self) -> np.ndarray:
        """One number a row for those checks. For a text, how rare its tokens are."""
        if self.kind != "tokens":
            return self.y.reshape(len(self), -1)[:, 0].numpy()
        tokens, counts = self.y.unique(return_inverse=True, return_counts=True)[1:]
        return ((counts[tokens] * (self.y >= 0)).sum(1) / (self.y >= 0).sum(1)).numpy()

    def digest(self) -> str:
        X = self.X.sorted() if isinstance(self.X, Bundle) else self.X
        parts = parts_of(X)
        kinds = [f"{part.dtype} {tuple(part.shape)}" for part in parts]
        names = X.names if isinstance(X, Bundle) else ()
        sha = hashlib.sha256(" ".join([*kinds, *names]).encode())
        for tensor in (*parts, self.y):
            sha.update(tensor.contiguous().flatten().view(torch.uint8).numpy().data)
        return sha.hexdigest()

    def sketch(self) -> Sketch:
        return Sketch.of(input_hashes(self.X))

    def constant_guess(self) -> ConstantGuess:
        labels, counts = self.y.unique(return_counts=True)
        return ConstantGuess(str(int(labels[counts.argmax()])), 1 - int(counts.max()) / len(self))


def _as_array(X: Tensor) -> np.ndarray:
    return (X.float() if X.dtype == torch.bfloat16 else X).numpy()


def _as_text(tokens: Tensor) -> pd.Series:
    """A made-up word for each token, or a syllable if they are characters. Padding collapses."""
    distinct, codes = (part.numpy() for part in tokens.unique(return_inverse=True))
    is_new = np.diff(codes, prepend=-1) != 0
    spelt = np.array([str(code).translate(_LETTERS) for code in range(len(distinct))], object)
    if len(distinct) > _MOST_CHARACTERS:
        spelt += " "
    else:
        spelt += "z"
        spelt[np.bincount(codes[is_new]).argmax()] = " "
    return pd.Series(["".join(spelt[row[new]]) for row, new in zip(codes, is_new, strict=True)])


def class_numbers(X: Inputs, y: Any) -> Tensor:
    wanted = "the labels must be the class numbers 0, 1, ..., one a row"
    if y is None:
        raise InputError(_FORMS)
    try:
        labels = as_tensor(y).double()
    except InputError as error:
        raise InputError(wanted) from error
    labels = labels[:, 0] if labels.shape[1:] == (1,) else labels
    if labels.ndim != 1 or not (labels.isfinite() & (labels >= 0) & (labels % 1 == 0)).all():
        raise InputError(wanted)
    return labels.long()


def as_rows(data: Any, targets: Targets = class_numbers) -> Rows:
    """Read `(X, y)`, a dict, a `Dataset` or a `DataLoader`, every row exactly once and in order.

    A loader's shuffle and `drop_last` are ignored. Whatever would make the rows other than
    independent draws from the population (weighted sampling, random augmentation) is refused.
    """
    if isinstance(data, Rows):
        return data
    if isinstance(data, loading.Dataset):
        data = loading.DataLoader(data)
    if isinstance(data, loading.DataLoader):
        X, y = _read(data, targets)
    else:
        X, y = _divided(data)
        y = targets(X := as_inputs(X), y)
    if len(X) != len(y) or not len(y):
        raise InputError(
            f"there are {len(X):,} inputs and {len(y):,} labels; give one of each a row"
        )
    if not all(part.isfinite().all() for part in parts_of(X)):
        raise InputError(
            "the inputs hold NaN or infinity; fill those in, by a rule fixed beforehand"
        )
    return Rows(X, y)


def _divided(data: Any) -> tuple[Any, Any]:
    """The inputs, and the labels if there are any."""
    if isinstance(data, Mapping):
        key = next((key for key in LABEL_KEYS if key in data), None)
        return {name: part for name, part in data.items() if name != key}, data.get(key)
    if isinstance(data, tuple | list) and 1 < len(data) <= _MOST_ITEMS:
        return data[0] if len(data) == 2 else tuple(data[:-1]), data[-1]
    return data[0] if isinstance(data, tuple | list) and len(data) == 1 else data, None


def _read(loader: "loading.DataLoader[Any]", targets: Targets) -> tuple[Inputs, Tensor]:
    def read(positions: list[int]) -> tuple[Inputs, Tensor]:
        at_once = None if loader.batch_sampler is None else _ROWS_READ_AT_ONCE
        return _joined(
            loading.DataLoader(
                loader.dataset,
                batch_size=at_once,
                sampler=positions,
                collate_fn=loader.collate_fn,
                generator=torch.Generator(),
            ),
            targets,
        )

    if isinstance(loader.dataset, loading.IterableDataset):
        return _joined(loader, targets)
    positions = _positions(loader)
    first, again = (
        (*parts_of(X), y) for X, y in (read(positions[:_ROWS_READ_TWICE]) for _ in range(2))
    )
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


def _joined(loader: "loading.DataLoader[Any]", targets: Targets) -> tuple[Inputs, Tensor]:
    inputs, labels = [], []
    for X, y in map(_divided, loader):
        is_collated = isinstance(X, list) and all(isinstance(part, Tensor) for part in X)
        X = as_inputs(tuple(X) if is_collated else X)  # PyTorch collates a tuple into a list
        if loader.batch_sampler is None and y is not None and np.ndim(y) == 0:
            X, y = X[None], [y]
        inputs.append(X)
        labels.append(targets(X, y))
    return joined(inputs), torch.cat(labels)

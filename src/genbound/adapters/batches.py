"""The rows and labels of a PyTorch data loader."""

import multiprocessing
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from genbound.core.arrays import Array, Rows
from genbound.core.errors import InputError, require

LABEL_KEYS = ("labels", "label", "target", "y")


@dataclass(frozen=True)
class Arguments:
    """One batch's inputs, as a model is called with them."""

    positional: Sequence[Any]
    named: Mapping[str, Any]


Batch = tuple[Arguments, Array]


@dataclass(frozen=True, eq=False)
class LoaderRows:
    """Rows that are loaded only while they are scored. Indexing selects some of them."""

    positions: Rows
    labels: Array
    source: Callable[[Rows], Iterator[Batch]] | list[Batch]
    """What loads given rows. A stream need not repeat its order, so its batches are kept."""

    @property
    def shape(self) -> tuple[int]:
        return (len(self),)

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, rows: Any) -> Self:
        positions, labels = np.atleast_1d(self.positions[rows], self.labels[rows])
        return replace(self, positions=positions, labels=labels)

    def __iter__(self) -> Iterator[Self]:
        return (self[row] for row in range(len(self)))

    def apply(self, method: Callable[[Arguments], Any]) -> Array:
        """What `method` makes of each batch, joined in the order of the rows."""
        if isinstance(self.source, list):
            starts = np.cumsum([0, *(len(labels) for _, labels in self.source)])
            batch_of = np.searchsorted(starts, self.positions, side="right") - 1
            needed, which = np.unique(batch_of, return_inverse=True)
            parts = [np.asarray(method(self.source[batch][0])) for batch in needed]
            offsets = np.cumsum([0, *map(len, parts)])
            return np.concatenate(parts)[offsets[which] + self.positions - starts[batch_of]]
        batches = self.source(self.positions)
        outputs, labels = zip(*((method(x), y) for x, y in batches), strict=True)
        if not np.array_equal(np.concatenate(labels), self.labels):
            raise InputError(
                "the loader gave other labels on a second pass; "
                "turn off whatever draws or mixes its rows at random"
            )
        return np.concatenate(outputs)


def labelled_batches(loader: Any) -> tuple[LoaderRows, Array]:
    """The inputs, for `Adapter.predict` or `score_rows`, and their labels in the same order.

    A data set with an index is read in its own order, once here and once for each scoring.
    """
    data = require("torch", "a data loader").utils.data
    if not isinstance(loader, data.DataLoader):
        raise InputError(f"a {type(loader).__name__} is no DataLoader; give the labels as y")
    if loader.drop_last or getattr(loader.batch_sampler, "drop_last", False):
        raise InputError("the loader leaves out its last rows; build it with drop_last=False")
    is_stream = isinstance(loader.dataset, data.IterableDataset)
    if is_stream and loader.num_workers > 1:
        raise InputError(
            "each worker may repeat a streamed data set's rows; use num_workers=0 or 1"
        )
    positions = None if is_stream else _sampled_positions(loader, data)
    if positions is None or loader.batch_sampler is None:
        labels = _labels(held := list(map(_split, loader)))
        return LoaderRows(np.arange(len(labels)), labels, held), labels
    size = loader.batch_size or len(next(iter(loader.batch_sampler), [0]))
    source = partial(_batches, loader.dataset, size, loader.collate_fn, loader.num_workers)
    if len(labels := _labels(source(positions))) != len(positions):
        raise InputError(
            f"the loader gave {len(labels):,} labels for {len(positions):,} rows; "
            "its collate_fn must keep every row"
        )
    return LoaderRows(positions, labels, source), labels


def _batches(dataset: Any, size: int, collate: Any, workers: int, rows: Rows) -> Iterator[Batch]:
    torch = require("torch", "a data loader")
    # A worker of joblib or Dask may start no processes of its own.
    workers = 0 if multiprocessing.parent_process() else workers
    settings = {"collate_fn": collate, "num_workers": workers, "generator": torch.Generator()}
    return map(_split, torch.utils.data.DataLoader(dataset, size, None, rows.tolist(), **settings))


def _sampled_positions(loader: Any, data: Any) -> Rows:
    source = loader.sampler if loader.batch_sampler is None else loader.batch_sampler
    sampler = getattr(source, "sampler", source)
    if isinstance(sampler, data.WeightedRandomSampler):
        raise InputError(
            "a weighted sampler does not draw rows as they arrive; build the loader without it"
        )
    drawn = np.concatenate([np.zeros(0, np.intp), *map(np.atleast_1d, source)])
    positions = np.unique(drawn)
    is_subset = isinstance(sampler, data.SubsetRandomSampler | Sequence | np.ndarray)
    if len(positions) < len(drawn) or not (is_subset or len(positions) == len(loader.dataset)):
        raise InputError(
            "the loader's sampler repeats or skips rows; build the loader without it, "
            "on a Subset if you want only some rows"
        )
    return positions


def _split(batch: Any) -> Batch:
    if isinstance(batch, Mapping) and (key := next((k for k in LABEL_KEYS if k in batch), None)):
        inputs, labels = Arguments((), {k: v for k, v in batch.items() if k != key}), batch[key]
    elif isinstance(batch, list | tuple) and len(batch) > 1:
        inputs, labels = Arguments(tuple(batch[:-1]), {}), batch[-1]
    else:
        raise InputError(
            "the loader's batches have no labels; each must be (inputs, labels), "
            "or a dict with the key 'labels'"
        )
    labels = np.asarray(labels.cpu() if hasattr(labels, "cpu") else labels)
    if labels.ndim == 0 or labels.shape[1:] not in ((), (1,)):
        raise InputError(
            f"a batch's labels have shape {labels.shape}; give the loader a batch_size, "
            "and one class number for each row"
        )
    return inputs, labels.ravel()


def _labels(batches: Iterable[Batch]) -> Array:
    if not (labels := [labels for _, labels in batches]):
        raise InputError("the loader has no rows; supply some that the model has not seen")
    return np.concatenate(labels)

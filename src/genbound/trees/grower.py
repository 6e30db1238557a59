"""Grows one tree after another on the same binned rows, level by level."""

from typing import NamedTuple

import numpy as np

from genbound.core.arrays import Array, Floats
from genbound.core.errors import InputError
from genbound.trees.best_first import drop_undone_nodes, undo_surplus_splits
from genbound.trees.binning import BLOCK, MAX_CATEGORIES, Binned
from genbound.trees.forest import NODE
from genbound.trees.partition import plan_level, split_level
from genbound.trees.search import Search, search_level
from genbound.trees.threads import Team
from genbound.trees.workspace import JOB, NO_SLOT, SPLIT, Batch, Growth, Rows, Scratch

_KEPT_CELLS = 1 << 25  # 256 MB of histograms; nodes beyond that are counted afresh
_SCRATCH_CELLS = 1 << 27
_STEPS_PER_THREAD = 250_000  # with less to do, waking a thread costs more than it saves
_NO_CATEGORIES = np.empty(0)


class Limits(NamedTuple):
    depth: int
    leaves: int | None
    """If given, a tree grows best first."""

    @property
    def most_leaves(self) -> int:
        return min(2 ** min(self.depth, 31), self.leaves or 2**31)


class Grower:
    """Owns the buffers, and keeps the root's histogram from one tree to the next.

    Before the first tree, set `rows.units` and `rows.scale` and call `recount`. After a change to
    a few rows' units, put the differences in `batch` and call `amend` instead.
    """

    def __init__(
        self, table: Binned, labels: Array, limits: Limits, criterion: int, team: Team
    ) -> None:
        """`labels` must be ascending, with every class from 0 upward present."""
        n_rows, n_classes = len(labels), int(labels[-1]) + 1
        self._table, self._criterion, self._team = table, criterion, team
        self._max_depth = min(limits.depth, n_rows)
        self._max_leaves = limits.leaves and limits.most_leaves
        self.most_leaves = limits.most_leaves
        order, spare, batched, batched_labels = (np.empty(n_rows, np.uint32) for _ in range(4))
        units, scale = np.empty(n_rows), np.empty(n_classes)
        self.rows = Rows(labels.astype(np.uint32), units, scale, order, spare)
        self.batch = Batch(batched, batched_labels, np.empty(n_rows))
        self.n_nodes = self._n_categories = self._n_batched = 0
        self._any_categorical = bool(table.categorical.any())
        self.growth = self._allocate(3)
        self.growth.spans[0] = 0, n_rows

        # Slot 0 is the root's. Odd and even levels take turns with the two halves of the rest.
        self._n_cells = len(table.values) * n_classes
        self._rows_worth_a_slot = self._n_cells // len(table.categorical)
        affordable = _KEPT_CELLS // self._n_cells
        widest = 2 ** min(self._max_depth - 1, 12) if self._max_depth > 1 else 0
        self._level_slots = max(0, min(widest, (affordable - 1) // 2))
        n_slots = 1 + 2 * self._level_slots if affordable else 0
        self._histograms = np.zeros((n_slots, self._n_cells))
        self._slots = np.full(2 * n_rows if limits.depth > 1 else 1, 0 if affordable else NO_SLOT)
        self._root_job = np.array((0, 0, 0, self._slots[0], NO_SLOT, 1), np.int64)
        self._scratch = self._allocate_scratch()

    def recount(self) -> None:
        """Start again from `rows.units`."""
        self.batch.rows[:] = np.arange(len(self.batch.rows))
        self.batch.labels[:] = self.rows.labels
        self.batch.amounts[:] = self.rows.units
        self.growth.totals[0] = np.bincount(self.rows.labels, self.rows.units)
        self._histograms[:1] = 0
        self._n_batched = len(self.batch.rows)

    def amend(self, n_changes: int) -> None:
        """Accept the changes at the front of `batch`. `growth.totals[0]` must include them."""
        self._n_batched = n_changes
        if not len(self._histograms):
            self.recount()

    def grow(self) -> None:
        """Split every impure node above the depth limit. The tree is left in `growth`."""
        self._root_job[2] = self._n_batched
        self.growth.jobs[:1] = self._root_job.view(JOB)
        self.n_nodes, self._n_categories = 1, 0
        n_jobs, n_batched, first = 1, self._n_batched, 0
        for depth in range(1, self._max_depth + 1):
            self._search(n_jobs, n_batched)
            stop = self.n_nodes
            self.n_nodes, self._n_categories = split_level(
                self._table, self.rows, self.growth, n_jobs, stop, self._n_categories
            )
            if self._max_leaves:
                undo_surplus_splits(self.rows, self.growth, self.n_nodes, self._max_leaves)
            if depth == self._max_depth:
                break
            self._reserve(self.n_nodes + 2 * (self.n_nodes - stop))
            slot = 1 + depth % 2 * self._level_slots
            room = slot, slot + self._level_slots, self._rows_worth_a_slot
            n_jobs, n_batched = plan_level(
                self.rows, self.batch, self.growth, self._slots, (first, stop), room
            )
            first = stop
            if n_jobs == 0:
                break
        if self._max_leaves and self.n_nodes >= 2 * self._max_leaves:
            self.n_nodes, self._n_categories = drop_undone_nodes(
                self.rows, self.growth, self.n_nodes
            )

    @property
    def grows_small_stumps(self) -> bool:
        """Whether trees are numeric stumps that one thread finds best, so a kernel can loop."""
        steps = self._table.codes.size // 4 + self._n_cells
        small = steps < _STEPS_PER_THREAD and len(self._histograms) > 0
        return small and self._max_depth == 1 and not self._any_categorical

    def resume(self) -> tuple[Search, Rows, int]:
        """What such a kernel needs after a first `grow`. It must be followed by `amend`."""
        return self._search_by(0), self.rows, self._n_batched

    def structure(self) -> tuple[Array, Floats]:
        """Copies of the last tree's nodes and of the categories that they list."""
        listed = self.growth.categories[: self._n_categories]
        nodes = np.frombuffer(self.growth.nodes[: self.n_nodes].tobytes(), NODE)
        return nodes, listed.copy() if len(listed) else _NO_CATEGORIES

    def _search_by(self, member: int) -> Search:
        shared = self._table, self.batch, self.growth, self.rows.scale, self._histograms
        return Search(*shared, self._scratch[member], self._criterion)

    def _search(self, n_jobs: int, n_batched: int) -> None:
        n_blocks = len(self._table.codes)
        steps = n_batched * n_blocks * BLOCK + n_jobs * self._n_cells
        members = max(1, min(len(self._scratch), steps // _STEPS_PER_THREAD))

        def search_share(member: int) -> None:
            first, stop = -(-n_blocks * member // members), -(-n_blocks * (member + 1) // members)
            search_level(self._search_by(member), n_jobs, first, stop)

        if members == 1:
            search_share(0)
        else:
            self._team.run(search_share, members)

    def _allocate(self, n_nodes: int) -> Growth:
        n_jobs, n_blocks = n_nodes // 2, len(self._table.codes)
        n_sides = (MAX_CATEGORIES + 1) * self._any_categorical
        return Growth(
            nodes=np.zeros(n_nodes, NODE),
            spans=np.empty((n_nodes, 2), np.int64),
            totals=np.empty((n_nodes, len(self.rows.scale))),
            categories=np.empty(n_jobs * n_sides),
            jobs=np.empty(n_jobs, JOB),
            splits=np.empty((n_jobs, n_blocks), SPLIT),
            sides=np.empty((n_jobs, n_blocks, n_sides), np.int8),
        )

    def _reserve(self, n_nodes: int) -> None:
        if n_nodes > len(self.growth.nodes):
            old, self.growth = self.growth, self._allocate(n_nodes + n_nodes // 4)
            for name in ("nodes", "spans", "totals", "categories"):
                filled = getattr(old, name)
                getattr(self.growth, name)[: len(filled)] = filled

    def _allocate_scratch(self) -> list[Scratch]:
        offsets, n_classes = self._table.offsets, len(self.rows.scale)
        n_bins = int(np.diff(offsets).max())
        n_cells = int(np.diff(offsets[::BLOCK]).max()) * n_classes
        if n_cells > _SCRATCH_CELLS:
            raise InputError(
                f"{n_bins - 1:,} bins for each of {n_classes:,} classes need over 1 GB a thread;"
                " set a smaller max_bins"
            )
        return [
            Scratch(
                np.zeros(n_cells),
                np.empty(n_bins + 2, np.int64),
                np.zeros(n_bins),
                np.empty(n_classes + 8, np.int64),
                np.empty((8, n_classes)),  # spare rows keep threads off each other's cache lines
                np.empty((2, n_bins + 16)),
                np.empty(n_bins + 16, np.float32),
            )
            for _ in range(min(self._team.size, len(self._table.codes), _SCRATCH_CELLS // n_cells))
        ]

"""Grows one tree after another on the same binned rows, level by level."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from genbound.core.arrays import Array, Floats, Longs
from genbound.core.errors import InputError
from genbound.trees.binning import MAX_CATEGORIES, Binned
from genbound.trees.forest import LEAF, NODE, VOTE, Tree
from genbound.trees.partition import Room, close_gaps, plan_level, split_level, undo_surplus
from genbound.trees.search import Search, search_level
from genbound.trees.threads import Team
from genbound.trees.workspace import JOB, NO_SLOT, SPLIT, TIE, Batch, Blocks, Growth, Rows, Scratch

UNITS = 2.0**48  # each class starts with these, and is rescaled when it has 16 times more or fewer
LIGHTEST = 1e-60  # keeps every product of weights above zero
RESCALE = -1

_KEPT_CELLS = 1 << 25  # 256 MB of histograms; nodes beyond that are counted afresh
_SCRATCH_CELLS = 1 << 27
_STEPS_PER_THREAD = 250_000  # with less to do, waking a thread costs more than it saves
_MOST_LOOPED_LEAVES = 256


class Limits(NamedTuple):
    depth: int
    leaves: int | None
    """If given, a tree grows best first."""

    @property
    def most_leaves(self) -> int:
        return min(2 ** min(self.depth, 31), self.leaves or 2**31)


class Grower:
    """Owns the buffers, and keeps the root's histogram from one tree to the next.

    Call `weigh` before the first tree. After a change to a few rows' units, put the differences in
    `batch` and call `amend` instead.
    """

    def __init__(
        self, table: Binned, labels: Array, limits: Limits, criterion: int, team: Team
    ) -> None:
        """`labels` must be ascending, with every class from 0 upward present."""
        n_rows, n_classes = len(labels), int(labels[-1]) + 1
        self._table, self._team, self._max_depth = table, team, min(limits.depth, n_rows)
        self.most_leaves, self._is_best_first = limits.most_leaves, limits.leaves is not None
        order, spare, batched, batched_labels = (np.empty(n_rows, np.uint32) for _ in range(4))
        units, scale = np.empty(n_rows), np.empty(n_classes)
        goes_left = np.empty(table.n_bins.max(), np.uint8)
        self.rows = Rows(labels.astype(np.uint32), units, scale, order, spare, goes_left)
        self.exact_units = np.empty(n_rows)  # before rounding
        self.batch = Batch(batched, batched_labels, np.empty(n_rows, np.int64))
        self.n_nodes = self._n_categories = self._n_batched = 0
        self._any_categorical = bool(table.categorical.any())
        self._blocks = Blocks.of(table, n_classes)
        self.growth = self._allocate(3)
        self.growth.spans[0] = 0, n_rows

        self._n_cells = int(self._blocks.starts[-1])
        # The steps that a row takes in the blocks before each.
        self._adding = np.append(0, np.cumsum(np.where(self._blocks.binary, 3, 8)))
        rows_worth_a_slot = self._n_cells // self._blocks.lanes.size
        wanted = min(2 ** min(self._max_depth - 1, 12), 2 * n_rows // rows_worth_a_slot)
        n_slots = min(1 + wanted * (self._max_depth > 1), _KEPT_CELLS // self._n_cells)
        self._room = n_slots, rows_worth_a_slot
        self._histograms = np.zeros((n_slots, self._n_cells), np.int64)  # the first is the root's
        self._slots = np.empty(2 * n_rows if limits.depth > 1 else 1, np.int64)
        shared = self._blocks, self.batch, self.growth, scale, self._histograms
        self._searches = [Search(*shared, own) for own in self._allocate_scratch(criterion)]

    def weigh(self, weights: Floats) -> None:
        """Start again from these weights of the rows."""
        self.exact_units[:], self.rows.scale[:] = np.maximum(weights / weights.max(), LIGHTEST), 1
        self.amend(RESCALE)

    def amend(self, n_changes: int) -> None:
        """Accept the changes at the front of `batch`. `growth.totals[0]` must include them.

        `RESCALE` instead gives every class `UNITS` units, and makes the weights sum to 1.
        """
        labels, units, scale, *_ = self.rows
        if n_changes == RESCALE:
            totals = np.bincount(labels, self.exact_units)
            self.exact_units *= (UNITS / totals)[labels]
            np.ceil(self.exact_units, out=units)
            scale *= totals
            scale[:] = np.maximum(scale / scale.sum(), LIGHTEST) / UNITS
        if n_changes == RESCALE or not len(self._histograms):  # count every row afresh
            self.batch.rows[:] = np.arange(n_changes := len(labels))
            self.batch.labels[:], self.batch.amounts[:] = labels, units
            self.growth.totals[0], self._histograms[:1] = np.bincount(labels, units), 0
        self._n_batched = n_changes

    def grow(self) -> None:
        """Split every impure node above the depth limit. The tree is left in `growth`."""
        root_slot = 0 if len(self._histograms) else NO_SLOT
        self.growth.jobs[0] = 0, 0, self._n_batched, root_slot, NO_SLOT, 1
        self.n_nodes, self._n_categories = 1, 0
        rows, n_jobs, n_batched, first = self.rows, 1, self._n_batched, 0
        for depth in range(1, self._max_depth + 1):
            self._search(n_jobs, n_batched)
            stop = self.n_nodes
            self.n_nodes, self._n_categories = split_level(
                self._table, rows, self.growth, n_jobs, stop, self._n_categories
            )
            if has_surplus := self._is_best_first and self.n_nodes >= 2 * self.most_leaves:
                scratch = np.empty(self.n_nodes, np.int64), np.empty(self.n_nodes)
                nodes, totals = self.growth.nodes[: self.n_nodes], self.growth.totals
                undo_surplus(nodes, totals, rows.scale, self.most_leaves, *scratch)
            if depth == self._max_depth:
                break
            self._reserve(self.n_nodes + 2 * (self.n_nodes - stop))
            n_jobs, n_batched = plan_level(
                rows, self.batch, self.growth, self._slots, (first, stop), self._room
            )
            first = stop
            if n_jobs == 0:
                break
        if has_surplus:
            places, undone = np.zeros(self.n_nodes, np.int64), np.empty((self.n_nodes, 2), np.int64)
            self.n_nodes, self._n_categories, n_undone = close_gaps(self.growth, places, undone)
            for start, end in undone[:n_undone].tolist():
                rows.order[start:end].sort()

    def tree(self, votes: Array) -> Tree:
        """The last tree, with these votes. Bytes copy many times faster than records."""
        nodes = np.frombuffer(self.growth.nodes[: self.n_nodes].tobytes(), NODE)
        categories = self.growth.categories[: self._n_categories].copy()
        return Tree(nodes, categories, votes)

    def fit_tree(self, weights: Floats) -> tuple[Tree, Longs]:
        """A tree whose leaves vote 1 for their heaviest class, and each row's leaf by number."""
        self.weigh(weights)
        self.grow()
        nodes = self.growth.nodes[: self.n_nodes]
        nodes["n_votes"][leaves := np.flatnonzero(nodes["feature"] == LEAF)] = 1
        mass, votes = self.growth.totals[leaves] * self.rows.scale, np.ones(len(leaves), VOTE)
        votes["label"] = (mass * (1 + TIE) >= mass.max(axis=1, keepdims=True)).argmax(axis=1)
        starts, ends = self.growth.spans[leaves].T
        in_order, leaf_of = np.argsort(starts), np.empty(len(weights), np.int64)
        leaf_of[self.rows.order] = np.repeat(in_order, (ends - starts)[in_order])
        return self.tree(votes), leaf_of

    @property
    def grows_small_trees(self) -> bool:
        """Whether one thread grows them best, and they are plain enough for a kernel to loop."""
        steps = len(self.rows.order) * int(self._adding[-1]) + self._n_cells * self.most_leaves // 4
        plain = len(self._histograms) > 0 and not (self._is_best_first or self._any_categorical)
        return plain and steps < 8 * _STEPS_PER_THREAD and self.most_leaves <= _MOST_LOOPED_LEAVES

    def resume(self) -> tuple[Search, Binned, Rows, Longs, Room, int, int]:
        """What such a kernel needs after a first `grow`. It must be followed by `amend`."""
        self._reserve(2 * self.most_leaves)
        shared = self._searches[0], self._table, self.rows, self._slots, self._room
        return *shared, self._max_depth, self._n_batched

    def _search(self, n_jobs: int, n_batched: int) -> None:
        steps = n_batched * int(self._adding[-1]) + n_jobs * self._n_cells // 2
        members = min(len(self._searches), steps // _STEPS_PER_THREAD)
        if members < 2:
            search_level(self._searches[0], n_jobs, 0, len(self._blocks.codes))
            return
        work = self._adding * n_batched + self._blocks.starts // 2 * n_jobs
        cuts = work.searchsorted([work[-1] * k // members for k in range(members + 1)]).tolist()
        shares = zip(self._searches, pairwise(cuts), strict=False)
        self._team.map(lambda share: search_level(share[0], n_jobs, *share[1]), shares)

    def _allocate(self, n_nodes: int) -> Growth:
        n_jobs, n_blocks = n_nodes // 2, len(self._blocks.codes)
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
            self._searches = [search._replace(growth=self.growth) for search in self._searches]

    def _allocate_scratch(self, criterion: int) -> list[Scratch]:
        n_classes, n_cells = len(self.rows.scale), int(np.diff(self._blocks.starts).max())
        if n_cells > _SCRATCH_CELLS:
            raise InputError(
                f"{len(self.rows.goes_left) - 1:,} bins for each of {n_classes:,} classes need over"
                " 1 GB a thread; set a smaller max_bins"
            )
        members = min(self._team.size, len(self._blocks.codes), _SCRATCH_CELLS // n_cells)
        sizes = n_cells, n_classes, self._any_categorical
        return [Scratch.of(criterion, *sizes) for _ in range(members)]

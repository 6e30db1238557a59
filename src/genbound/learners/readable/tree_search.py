"""The search for the tree with the least Occam bound.

Near any tree the bound is a straight line in errors and bits, which makes it a sum over subtrees.
Each sweep fixes that line, then offers every node, from the leaves up, a few replacements.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from genbound.core.arrays import Floats, Ints, Labels, Mask, Rows
from genbound.learners.readable import scans
from genbound.learners.readable.menu import Menu, ReadableLearner
from genbound.learners.readable.models import SPLIT, Tree

_MOST_DEPTH = 60
_MOST_CLASSES_A_SCAN = 32
_SHAPE_BITS = 2.0  # for each split, since there are about 4^m shapes with m splits
_STEPS = 2e9  # inner-loop steps at normal effort
_STEPS_A_CALL = 30_000
_MOST_SWEEPS = 150
_ROWS_PER_SWEEP = 20
_SWEEPS_A_START = 8


class _Node(NamedTuple):
    cost: float
    """The subtree's errors and the price of its bits."""
    item: int
    """A question's place in the menu or, in a leaf, the class."""
    children: tuple["_Node", ...] = ()

    def walk(self) -> Iterator["_Node"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def items(self) -> list[int]:
        return [node.item for node in self.walk() if node.children]


class _Search:
    def __init__(self, menu: Menu, work: float, rng: np.random.Generator) -> None:
        self.menu, self.rng, self.work = menu, rng, work
        self.steps_left = work * _STEPS
        self.rows = np.arange(len(menu.y))
        counts = np.arange(len(menu.y) + 1)
        self.x_log_x = xlogy(counts, counts) / np.log(2)
        self.class_bits = -np.log2(menu.code.class_chances)
        self.guesses = np.empty_like(menu.y)

    def run(self) -> Tree:
        menu = self.menu
        self._set_prices(0.3, [])
        root = self._leaf(self.rows)
        best, least, rate = self._judge(root)
        if len(menu) == 0:
            return best
        best_root, best_rate = root, 0.3
        sweeps = min(_MOST_SWEEPS, len(menu.y) / _ROWS_PER_SWEEP) * self.work
        for sweep in range(max(2, round(sweeps))):
            if sweep == 0:
                root = self._grow(self.rows, 0, 0.0)
            elif sweep % _SWEEPS_A_START == 0:
                # Cheap bits, for one sweep, let in branches that only pay off once refined.
                self._set_prices(best_rate * self.rng.uniform(0.3, 0.8), best_root.items())
                afresh = self.rng.random() < 0.5
                start = self._grow(self.rows, 0, 0.3) if afresh else best_root
                root = self._improve(start, self.rows, 0)
            else:
                self._set_prices(min(rate, best_rate * 1.2), root.items())
                root = self._improve(root, self.rows, 0)
            tree, bound, rate = self._judge(root)
            if bound < least:
                least, best, best_root, best_rate = bound, tree, root, rate
            if self.steps_left <= 0 and sweep > 0:
                break
        return best

    def _set_prices(self, errors_per_bit: float, items: list[int]) -> None:
        self.bits = self.menu.next_bits(items) + _SHAPE_BITS
        self.prices = errors_per_bit * self.bits
        self.leaf_prices = errors_per_bit * self.class_bits
        self.cheapest_split = self.prices.min(initial=np.inf) + self.leaf_prices.min()

    def _judge(self, root: _Node) -> tuple[Tree, float, float]:
        """The tree, its exact bound, and the exchange rate between errors and bits near it."""
        nodes = np.array([SPLIT if node.children else node.item for node in root.walk()], np.int64)
        tree = Tree(*self.menu.code.shape, list(map(self.menu.question, root.items())), nodes)
        return tree, *self.menu.judge(tree, int(self._wrong(root, self.rows).sum()))

    def _leaf(self, rows: Rows) -> _Node:
        right = np.bincount(self.menu.y[rows], minlength=len(self.leaf_prices))
        costs = self.leaf_prices - right
        label = int(costs.argmin())
        return _Node(len(rows) + costs[label], label)

    def _parts(self, item: int, rows: Rows) -> tuple[Rows, Rows]:
        self.steps_left -= _STEPS_A_CALL / 2 + 8 * len(rows)
        yes = self.menu.answers(item, rows)
        return rows[yes], rows[~yes]

    def _joined(self, item: int, yes: _Node, no: _Node, leaf: _Node) -> _Node:
        """The split, unless `leaf` costs less."""
        cost = self.prices[item] + yes.cost + no.cost
        if not yes.children and not no.children:
            if yes.item == no.item:
                return leaf
            cost -= self.leaf_prices.min()
        return _Node(cost, item, (yes, no)) if cost < leaf.cost else leaf

    def _grow(self, rows: Rows, depth: int, noise: float, first: int | None = None) -> _Node:
        """A greedy subtree, pruned. Its top question is `first` if that is given."""
        leaf = self._leaf(rows)
        is_spent = depth >= _MOST_DEPTH or self.steps_left < -self.work * _STEPS
        if is_spent or leaf.cost <= self.cheapest_split:
            return leaf
        if first is None:
            merit = self._merit(rows, noise)
            first = int(merit.argmax())
            if merit[first] < -self.bits[first] / 3:
                return leaf
        yes, no = (self._grow(part, depth + 1, noise) for part in self._parts(first, rows))
        return self._joined(first, yes, no, leaf)

    def _merit(self, rows: Rows, noise: float) -> Floats:
        """Each question's information less its length. `noise` favours some columns at random."""
        labels = self.menu.y[rows]
        if len(self.leaf_prices) > 2:
            rank = np.argsort(np.argsort(-np.bincount(labels), kind="stable"))
            labels = np.minimum(rank, _MOST_CLASSES_A_SCAN - 1)[labels]
        gains = np.empty(len(self.menu))
        scans.information(self.menu.bins, *self._count(rows, labels), self.x_log_x, gains)
        if noise:
            favour = 1 - noise * self.rng.random(len(self.menu.code.column_chances))
            gains *= favour[self.menu.column]
        return gains - self.bits

    def _count(self, rows: Rows, labels: Labels) -> tuple[Ints, Ints]:
        total = np.bincount(labels, minlength=2).astype(np.int32)
        sums = np.zeros((self.menu.n_bins, len(total)), np.int32)
        scans.count_labels(self.menu.bins, rows, labels, total, sums)
        self.steps_left -= _STEPS_A_CALL + len(rows) * self.menu.entries_per_row + 5 * sums.size
        return total, sums

    def _wrong(self, node: _Node, rows: Rows) -> Mask:
        waiting = [(node, rows)]
        while waiting:
            node, part = waiting.pop()
            if node.children and len(part):
                waiting += zip(node.children, self._parts(node.item, part), strict=True)
            else:
                self.guesses[part] = node.item
        return self.guesses[rows] != self.menu.y[rows]

    def _pruned(self, node: _Node, rows: Rows) -> _Node:
        """The same questions on other rows, with the best leaves and without idle splits."""
        leaf = self._leaf(rows)
        if not node.children or leaf.cost <= self.cheapest_split:
            return leaf
        parts = self._parts(node.item, rows)
        yes, no = map(self._pruned, node.children, parts)
        if not len(parts[0]) or not len(parts[1]):
            return yes if len(parts[0]) else no
        return self._joined(node.item, yes, no, leaf)

    def _improve(self, node: _Node, rows: Rows, depth: int) -> _Node:
        leaf = self._leaf(rows)
        if leaf.cost <= self.cheapest_split:
            return leaf
        if node.children:
            parts = zip(node.children, self._parts(node.item, rows), strict=True)
            yes, no = (self._improve(child, part, depth + 1) for child, part in parts)
            node = self._joined(node.item, yes, no, leaf)
        else:
            node = leaf
        if self.steps_left <= 0:
            return node
        rivals = [node, self._grow(rows, depth, 0.3, self._other_first(node, rows))]
        if node.children:
            rivals += self._rearranged(node, rows)
        return min(rivals, key=lambda rival: rival.cost)

    def _other_first(self, node: _Node, rows: Rows) -> int:
        """A question to look ahead from: one of the subtree's own, or a promising one."""
        if node.children and self.rng.random() < 0.4:
            return int(self.rng.choice(node.items()))
        return int(self._merit(rows, 1.0).argmax())

    def _rearranged(self, node: _Node, rows: Rows) -> list[_Node]:
        """The subtree under its best top question, each child alone, and a rotation."""
        yes, no = node.children
        wrong_if_yes, wrong_if_no = self._wrong(yes, rows), self._wrong(no, rows)
        matters = wrong_if_yes != wrong_if_no
        total, sums = self._count(rows[matters], wrong_if_yes[matters].astype(np.intp))
        harm = sums[:, 1] - sums[:, 0]
        harm = harm[self.menu.bins.last] - harm[self.menu.bins.before]
        costs = np.concatenate([total[0] + harm, total[1] - harm]) + np.tile(self.prices, 2)
        swapped, item = divmod(int(costs.argmin()), len(self.menu))
        shapes = [child for child in node.children if child.children]
        if shapes:
            lifted = shapes[self.rng.integers(len(shapes))].item
            shapes.append(_Node(0.0, lifted, (node, node)))
        if swapped or item != node.item:
            shapes.append(_Node(0.0, item, (no, yes) if swapped else (yes, no)))
        return [self._pruned(shape, rows) for shape in shapes]


class ShortTree(ReadableLearner):
    """The decision tree that best trades its errors against its length."""

    _model_type, _search = Tree, _Search

"""Fitted trees as flat arrays, ours or scikit-learn's: their predictor and their checks on load."""

from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple, Self

import numpy as np

from genbound.core.arrays import LARGEST, Array, Floats, Ints, Longs, Mask, row_chunks
from genbound.core.saved import Known, State, below, between, damaged, read_record, require
from genbound.trees.deferred import deferred_kernel, suits_numpy
from genbound.trees.threads import Team

LEAF = -1
_LARGEST_VOTE = 1e100  # no sum of such votes overflows
_CELLS_PER_CHUNK = 1 << 15

NODE = np.dtype(
    [
        ("threshold", np.float64),
        ("feature", np.int32),
        ("left", np.int32),
        ("n_categories", np.int32),
        ("n_votes", np.int32),
        ("missing_left", np.bool_),
    ],
    align=True,
)
VOTE = np.dtype([("weight", np.float64), ("label", np.int32)], align=True)


class Tree(NamedTuple):
    """One tree, or several end to end. Categories and votes are in the order of their nodes."""

    nodes: Array
    categories: Floats
    votes: Array


class Forest(NamedTuple):
    """Trees whose leaves add weights to the scores of a few classes.

    A row goes left where its value is at most the threshold, and NaN follows `missing_left`.
    A node that lists categories sends those the other way from NaN, and all others with NaN.

    Tree t owns the nodes `tree_start[t]:tree_start[t + 1]`. Nodes own categories and votes alike.
    """

    tree_start: Annotated[Longs, "n_tree_starts"]
    feature: Annotated[Ints, "n_nodes"]  # LEAF at a leaf
    threshold: Annotated[Floats, "n_nodes"]
    missing_left: Annotated[Mask, "n_nodes", lambda flags, _: flags.view(np.uint8) <= 1]
    left: Annotated[Ints, "n_nodes"]  # counted from the tree's root; the right child is the next
    category_start: Annotated[Longs, "n_starts"]
    categories: Annotated[Floats, "n_categories"]  # ascending within a node
    vote_start: Annotated[Longs, "n_starts"]
    vote_class: Annotated[Ints, "n_votes", below("n_classes")]
    vote_weight: Annotated[Floats, "n_votes", between(-_LARGEST_VOTE, _LARGEST_VOTE)]

    @classmethod
    def of(cls, trees: Sequence[Tree]) -> Self:
        # Joining bytes is many times faster than concatenating small record arrays.
        nodes = np.frombuffer(b"".join(tree.nodes.tobytes() for tree in trees), NODE)
        votes = np.frombuffer(b"".join(tree.votes.tobytes() for tree in trees), VOTE)
        # A tree ends as soon as it has one leaf more than it has splits.
        ended = np.maximum.accumulate(_starts(np.where(nodes["feature"] == LEAF, 1, -1)))
        return cls(
            tree_start=ended.searchsorted(np.arange(ended[-1] + 1)).astype(np.int64),
            feature=nodes["feature"].copy(),
            threshold=nodes["threshold"].copy(),
            missing_left=nodes["missing_left"].copy(),
            left=nodes["left"].copy(),
            category_start=_starts(nodes["n_categories"]),
            categories=np.concatenate([tree.categories for tree in trees]),
            vote_start=_starts(nodes["n_votes"]),
            vote_class=votes["label"].copy(),
            vote_weight=votes["weight"].copy(),
        )

    @property
    def n_trees(self) -> int:
        return len(self.tree_start) - 1

    def vote_owners(self) -> Ints:
        """The tree that casts each vote."""
        sizes = np.diff(self.vote_start[self.tree_start])
        return np.repeat(np.arange(self.n_trees, dtype=np.int32), sizes)

    def weighted(self, weights: Floats) -> Self:
        """With each tree's weight in place of all its votes' own."""
        return self._replace(vote_weight=weights[self.vote_owners()])

    def largest_votes(self) -> Floats:
        """The largest weight that each tree can give to a class."""
        largest = np.zeros(self.n_trees)
        np.maximum.at(largest, self.vote_owners(), self.vote_weight)
        return largest

    def leaf_counts(self) -> Longs:
        return (np.diff(self.tree_start) + 1) // 2

    def depths(self) -> Longs:
        """The most splits on a path from each tree's root."""
        depths, nodes = np.zeros(self.n_trees, np.int64), self.tree_start[:-1]
        while len(nodes := nodes[self.feature[nodes] != LEAF]):
            owners = np.searchsorted(self.tree_start, nodes, side="right") - 1
            depths[np.unique(owners)] += 1
            left = self.tree_start[owners] + self.left[nodes]
            nodes = np.unique([left, left + 1])
        return depths

    def add_scores(self, X: Array, trees: range, scores: Floats, team: Team) -> None:
        """Add the votes of consecutive `trees` to `scores[row, class]`, tree by tree."""
        step = max(64, _CELLS_PER_CHUNK // max(X.shape[1], scores.shape[1]))

        def score_chunk(rows: slice) -> None:
            chunk = np.require(X[rows], np.float64, ["C", "W"])
            add = _add_in_numpy if suits_numpy(3e-7 * len(chunk) * len(trees)) else _add_scores
            add(self, chunk, trees.start, trees.stop, scores[rows])

        team.map(score_chunk, row_chunks(len(X), step))

    def to_state(self) -> State:
        return self._asdict()

    @classmethod
    def from_state(cls, state: State, /, n_features: int, n_classes: int, **_: Any) -> Self:
        """Rebuild a forest, refusing any that could lead the predictor out of its arrays."""
        known = Known(n_features=n_features, n_classes=n_classes)
        forest = read_record(cls, state, known)
        forest._check(known)
        return cls._make(array.copy() for array in forest)

    def _check(self, known: Known) -> None:
        require(known.n_starts == known.n_nodes + 1, "vote_start", "does not match the nodes")
        _check_starts(self.tree_start, "tree_start", known.n_nodes)
        _check_starts(self.category_start, "category_start", known.n_categories)
        _check_starts(self.vote_start, "vote_start", known.n_votes)
        sizes = np.diff(self.tree_start)
        position = np.arange(len(self.feature)) - np.repeat(self.tree_start[:-1], sizes)
        # Children that come after their parent rule out cycles.
        children_follow = (position < self.left) & (self.left < np.repeat(sizes, sizes) - 1)
        owner = np.repeat(np.arange(len(self.feature)), np.diff(self.category_start))
        ascending = (self.categories[:-1] < self.categories[1:]) | (owner[:-1] != owner[1:])
        impossible = "holds a value that no tree can have"
        require(sizes > 0, "tree_start", impossible)
        require((self.feature >= LEAF) & (self.feature < known.n_features), "feature", impossible)
        require(children_follow | (self.feature == LEAF), "left", impossible)
        require(ascending, "categories", impossible)


def _starts(counts: Any) -> Longs:
    return np.append(0, np.cumsum(counts, dtype=np.int64))


def _check_starts(starts: Longs, name: str, total: int) -> None:
    if len(starts) < 2 or starts[0] != 0 or starts[-1] != total or any(starts[1:] < starts[:-1]):
        raise damaged(name, f"does not rise from 0 to {total}")


@deferred_kernel
def _add_scores(forest: Forest, X: Floats, first: int, stop: int, scores: Floats) -> None:
    for tree in range(first, stop):
        root = forest.tree_start[tree]
        for row in range(len(X)):
            node = np.uint64(root)
            while forest.feature[node] != LEAF:
                value = X[row, np.uint64(forest.feature[node])]
                missing_left = forest.missing_left[node]
                low, end = forest.category_start[node], forest.category_start[node + np.uint64(1)]
                if low == end:
                    left = (value <= forest.threshold[node]) | ((value != value) & missing_left)
                else:
                    while end - low > 1:
                        middle = (low + end) >> 1
                        if forest.categories[middle] <= value:
                            low = middle
                        else:
                            end = middle
                    left = (forest.categories[low] == value) != missing_left
                node = np.uint64(root + forest.left[node] + 1 - left)
            for vote in range(forest.vote_start[node], forest.vote_start[node + np.uint64(1)]):
                label = np.uint64(forest.vote_class[np.uint64(vote)])
                scores[row, label] += forest.vote_weight[np.uint64(vote)]


def _add_in_numpy(forest: Forest, X: Floats, first: int, stop: int, scores: Floats) -> None:
    """All rows go down all trees at once, and the votes are added in the kernel's order."""
    roots = np.repeat(forest.tree_start[first:stop], len(X))
    nodes, rows = roots.copy(), np.tile(np.arange(len(X)), stop - first)
    going = np.arange(len(nodes))
    while len(going := going[forest.feature[nodes[going]] != LEAF]):
        at = nodes[going]
        values, missing_left = X[rows[going], forest.feature[at]], forest.missing_left[at]
        left = (values <= forest.threshold[at]) | (np.isnan(values) & missing_left)
        asking, listed = _owned(forest.category_start, at)
        left[asking] = missing_left[asking]
        left[asking[forest.categories[listed] == values[asking]]] ^= True
        nodes[going] = roots[going] + forest.left[at] + 1 - left
    voting, votes = _owned(forest.vote_start, nodes)
    np.add.at(scores, (rows[voting], forest.vote_class[votes]), forest.vote_weight[votes])


def _owned(starts: Longs, nodes: Longs) -> tuple[Longs, Longs]:
    """For each item of these nodes, its node's place among them and its own position."""
    sizes = starts[nodes + 1] - starts[nodes]
    owners = np.repeat(np.arange(len(nodes)), sizes)
    return owners, np.arange(len(owners)) + (starts[nodes + 1] - sizes.cumsum())[owners]


def import_tree(fitted: Any, labels: Array, *, soft: bool, weight: float = 1.0) -> Tree:
    """A classifier tree whose leaves vote `weight` for their commonest class, or share it out.

    `labels[k]` is the class position that the tree's k-th class stands for. As our arrays, it
    opens under any later version of scikit-learn.
    """
    tree = fitted.tree_
    splits = np.flatnonzero(tree.children_left >= 0)
    children = np.column_stack([tree.children_left[splits], tree.children_right[splits]])
    order = np.append(0, children)  # siblings side by side, after their parent
    position = np.argsort(order)

    nodes = np.zeros(len(order), NODE)
    nodes["feature"] = LEAF
    at = position[splits]
    nodes["feature"][at] = tree.feature[splits]
    nodes["threshold"][at] = np.minimum(tree.threshold[splits], LARGEST)
    nodes["missing_left"][at] = tree.missing_go_to_left[splits]
    nodes["left"][at] = position[children[:, 0]]

    leaves = np.flatnonzero(nodes["feature"] == LEAF)
    shares = tree.value[order[leaves], 0]
    owner, voted = np.nonzero(shares) if soft else (np.arange(len(leaves)), shares.argmax(axis=1))
    nodes["n_votes"][leaves] = np.bincount(owner, minlength=len(leaves))
    votes = np.zeros(len(voted), VOTE)
    votes["label"] = labels[voted]
    votes["weight"] = weight * shares[owner, voted] if soft else weight
    return Tree(nodes, np.zeros(0), votes)

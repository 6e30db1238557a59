"""scikit-learn's fitted trees as our flat arrays, which open under any later version of it."""

from typing import Any

import numpy as np

from genbound.core.arrays import LARGEST, Array
from genbound.trees.forest import LEAF, NODE, VOTE, Tree


def import_tree(fitted: Any, labels: Array, *, soft: bool, weight: float = 1.0) -> Tree:
    """A classifier tree whose leaves vote `weight` for their commonest class, or share it out.

    `labels[k]` is the class position that the tree's k-th class stands for.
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

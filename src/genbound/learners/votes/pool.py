"""Voters made from the fixing rows alone, and so fixed for the rows that weigh them."""

from itertools import permutations

import numpy as np

from genbound.core.arrays import Floats, Labels, Singles
from genbound.learners.self_certifying import BoundRows
from genbound.learners.votes.growing import grow_tree, rare_classes_allowed, score_chunks
from genbound.trees.forest import LEAF, NODE, VOTE, Forest, Tree

_MOST_STUMPS = 4_000
_FEWEST_STUMPS = 200
_MOST_BALLOTS = 400_000_000  # rows times stumps
_MOST_CUTS = 12  # of one column
_MOST_CLASSES_FOR_STUMPS = 4
_ROWS_FOR_A_TREE = 4  # fewer fixing rows get fewer trees
_MOST_TREES = 96
_MOST_TREE_CELLS = 300_000
_LEAF_LIMITS = (4, 16, 256)
_LEAF_NODE = (0.0, LEAF, 0, 0, 1, False)

Cut = tuple[int, float, bool, bool]
"""A column, a value, whether that value is a category, and whether gaps go left."""


@rare_classes_allowed()
def fixed_voters(rows: BoundRows, rng: np.random.RandomState) -> Forest:
    """Small trees of the fixing rows and, for few classes, stumps with every pair of labels."""
    X, y, n_classes, n_scored = rows.fixing_X, rows.fixing_y, rows.n_classes, len(rows.y)
    kept = max(100, _MOST_TREE_CELLS // X.shape[1])
    seeds = rng.randint(2**31, size=np.clip(len(y) // _ROWS_FOR_A_TREE, 1, _MOST_TREES))
    voters = [
        grow_tree(X[:kept], y[:kept], number, int(seed), _LEAF_LIMITS[number % len(_LEAF_LIMITS)])
        for number, seed in enumerate(seeds)
    ]
    if 2 <= n_classes <= _MOST_CLASSES_FOR_STUMPS:
        pairs = list(permutations(range(n_classes), 2))
        room = int(np.clip(_MOST_BALLOTS // n_scored, _FEWEST_STUMPS, _MOST_STUMPS)) // len(pairs)
        per_column = int(np.clip(room // X.shape[1], 1, _MOST_CUTS))
        cuts = [
            cut
            for column in rng.permutation(X.shape[1])[:room]
            for cut in _cuts(column, X[:kept, column], rows.categorical[column], per_column)
        ]
        voters += [_stump(cut, pair) for cut in cuts[: 2 * room] for pair in pairs]
        voters += [_constant(label) for label in range(n_classes)]
    return Forest.of(voters)


def _cuts(column: int, cells: Floats, is_category: bool, most: int) -> list[Cut]:
    present = cells[~np.isnan(cells)]
    values, counts = np.unique(present, return_counts=True)
    if is_category:
        commonest = values[np.argsort(-counts, kind="stable")[:most]]
        return [(column, value, True, False) for value in commonest]
    between = values[:-1] / 2 + values[1:] / 2
    if len(between) > most:
        ranks = len(present) * np.arange(1, most + 1) / (most + 1)
        places = np.minimum(np.searchsorted(counts.cumsum(), ranks), len(between) - 1)
        between = between[np.unique(places)]
    sides = (False, True) if len(present) < len(cells) else (False,)
    return [(column, value, False, side) for value in between for side in sides]


def _stump(cut: Cut, labels: tuple[int, ...]) -> Tree:
    column, value, is_category, missing_left = cut
    root = (value, column, 1, is_category, 0, missing_left)
    nodes = np.array([root, _LEAF_NODE, _LEAF_NODE], NODE)
    votes = np.array([(1.0, label) for label in labels], VOTE)
    return Tree(nodes, np.full(int(is_category), value), votes)


def _constant(label: int) -> Tree:
    return Tree(np.array([_LEAF_NODE], NODE), np.zeros(0), np.array([(1.0, label)], VOTE))


def mistakes(voters: Forest, X: Floats, y: Labels) -> Singles:
    """By voter and row, 1 where the voter is wrong and 0 elsewhere."""
    # Each tree writes its label into a column of its own, so that one pass serves all of them.
    columns = voters.vote_owners()
    writers = voters._replace(vote_class=columns, vote_weight=voters.vote_class.astype(float))
    chunks = score_chunks(writers, X, range(voters.n_trees), voters.n_trees)
    labels = np.vstack([chunk.astype(np.int32) for chunk in chunks])
    return np.ascontiguousarray((labels != y[:, None]).T, np.float32)

"""Trees as voters: randomised ones, the pool of fixed ones, and the votes that they cast."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import permutations

import numpy as np
from sklearn import config_context
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from genbound.core.arrays import Floats, Labels, Singles, row_chunks
from genbound.core.saved import Known, require
from genbound.learners.self_certifying import BoundRows, Model
from genbound.trees.forest import LEAF, NODE, VOTE, Forest, Tree, import_tree
from genbound.trees.threads import Team

_CELLS_PER_CHUNK = 1 << 22
_MOST_COLUMNS_TRIED = 64
_MOST_CLASSES_SEARCHED = 40  # a search visits every class at every possible cut
_LARGEST = float(np.finfo(np.float32).max)

# For the pool.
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


class TreeVote(Model, frozen=True):
    """Trees in which each leaf casts one whole vote."""

    trees: Forest

    def _check(self, known: Known) -> None:
        one_each = np.array_equal(np.diff(self.trees.vote_start), self.trees.feature == LEAF)
        whole = one_each and (self.trees.vote_weight == 1).all()
        require(whole, "trees", "has a leaf that does not cast one vote")


@contextmanager
def rare_classes_allowed() -> Iterator[None]:
    """scikit-learn takes them for a regression target. Enter this outside any threads."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The number of unique classes")
        yield


def grow_tree(X: Floats, y: Labels, number: int, seed: int, leaves: int | None) -> Tree:
    """A tree that depends on these rows alone. Two kinds take turns by `number`.

    Random cuts in many columns suit smooth borders, and searched cuts in a few suit sharp ones.
    """
    width = X.shape[1]
    few = max(1, round(width**0.5))
    many = max(few, min(-(-width // 2), _MOST_COLUMNS_TRIED))
    classes, codes = np.unique(y, return_inverse=True)
    searched = number % 2 and len(classes) <= _MOST_CLASSES_SEARCHED
    kind, columns = (DecisionTreeClassifier, few) if searched else (ExtraTreeClassifier, many)
    tree = kind(criterion="entropy", max_features=columns, max_leaf_nodes=leaves, random_state=seed)
    cells = np.asfortranarray(np.clip(X, -_LARGEST, _LARGEST), np.float32)
    with config_context(skip_parameter_validation=True), np.errstate(over="ignore"):
        # Only the checked path looks for gaps.
        tree.fit(cells, codes, check_input=bool(np.isnan(cells).any()))
    return import_tree(tree, classes, soft=False)


def score_chunks(forest: Forest, X: Floats, trees: range, width: int) -> Iterator[Floats]:
    """The summed votes of `trees`, by row and class, for a bounded number of rows at a time."""
    with Team.for_jobs(None if len(X) * len(trees) > 1 << 20 else 1) as team:
        for rows in row_chunks(len(X), _CELLS_PER_CHUNK // width):
            scores = np.zeros((len(X[rows]), width))
            forest.add_scores(X[rows], trees, scores, team)
            yield scores


def top_classes(forest: Forest, X: Floats, trees: range, n_classes: int) -> Labels:
    chunks = score_chunks(forest, X, trees, n_classes)
    return np.concatenate([scores.argmax(axis=1) for scores in chunks])


@rare_classes_allowed()
def fixed_voters(rows: BoundRows, rng: np.random.RandomState) -> Forest:
    """Small trees of the fixing rows and, for few classes, stumps with every pair of labels.

    Made from those rows alone, they are fixed for the rows that weigh them.
    """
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

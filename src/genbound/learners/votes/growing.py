"""Randomised trees grown by scikit-learn, and the votes that they cast."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from sklearn import config_context
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from genbound.core.arrays import Floats, Labels, row_chunks
from genbound.core.saved import Known
from genbound.core.state import damaged
from genbound.learners.self_certifying import Model
from genbound.trees.forest import LEAF, Forest, Tree
from genbound.trees.imported import import_tree
from genbound.trees.threads import Team

_CELLS_PER_CHUNK = 1 << 22
_MOST_COLUMNS_TRIED = 64
_MOST_CLASSES_SEARCHED = 40  # a search visits every class at every possible cut
_LARGEST = float(np.finfo(np.float32).max)


class TreeVote(Model, frozen=True):
    """Trees in which each leaf casts one whole vote."""

    trees: Forest

    def _check(self, known: Known) -> None:
        one_each = np.array_equal(np.diff(self.trees.vote_start), self.trees.feature == LEAF)
        if not one_each or (self.trees.vote_weight != 1).any():
            raise damaged("trees", "has a leaf that does not cast one vote")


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

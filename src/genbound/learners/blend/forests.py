"""Two members made of trees: extra-trees and AdaBoost."""

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.tree import ExtraTreeClassifier, ExtraTreeRegressor

from genbound.core.arrays import Floats, Singles
from genbound.core.progress import listening
from genbound.learners.adaboost import AdaBoostClassifier
from genbound.learners.blend.model import FLOOR, Votes
from genbound.learners.blend.training_set import Candidate, Fold, TrainingSet
from genbound.learners.few_rows import FEWEST_ROWS
from genbound.trees.forest import Forest, Tree, import_tree

FEWEST_ROWS_TO_BOOST = 200

_PARTS = 5  # a tree leaves out one of them
_MOST_LEAF_ROWS = 1_200_000  # trees × rows, which bounds the saved size
_MOST_CLASS_CELLS = 5_000_000  # scikit-learn keeps a count for every node and class
_ADABOOST_DEPTH = 4
_MOST_CLASSES_FOR_ADABOOST = 2 * 2**_ADABOOST_DEPTH  # a tree has too few leaves for more


def train_extra_trees(data: TrainingSet) -> list[Candidate]:
    n_rows, width = len(data.numbers), data.features.design.width
    tried = max(1, round(min(width / 3, 2 * width**0.5) * (1 + data.is_numeric)))
    tree_seconds = n_rows * np.log2(n_rows) * (tried + 3 + data.n_classes / 10) / 1.2e8
    limits = data.work / 2 / tree_seconds, data.effort * _MOST_LEAF_ROWS / n_rows
    n_rounds = int(min(*limits, data.effort * min(200, n_rows))) // _PARTS
    if n_rounds < 4 or n_rows * data.n_classes > _MOST_CLASS_CELLS:
        return []
    views = [data.features.view(by_rank=False), data.features.view(by_rank=True)]
    tables = [np.asfortranarray(data.numbers[:, view]) for view in views]
    y, labels = data.y[:n_rows], np.arange(1) if data.is_numeric else np.unique(data.y[:n_rows])
    groups = np.arange(n_rows) if data.groups is None else pd.factorize(data.groups[:n_rows])[0]
    kind = ExtraTreeRegressor if data.is_numeric else ExtraTreeClassifier
    fewest = FEWEST_ROWS if data.is_numeric else 1

    def grow_round(number: int) -> tuple[list[Tree], Singles]:
        """Trees that between them leave each group out once, and the votes on its rows."""
        generator = data.generator("extra-trees", number)
        part = generator.permutation(groups.max() + 1)[groups] % _PARTS
        random = np.random.RandomState(generator.bit_generator)
        table, view = tables[number // 2 % 2], views[number // 2 % 2]
        trees, votes = [], np.zeros((data.n_scored, data.n_classes), np.float32)
        for left_out in range(_PARTS):
            learner = kind(max_features=tried, min_samples_leaf=fewest, random_state=random)
            with config_context(skip_parameter_validation=True):
                learner.fit(table, y, (part != left_out).astype(float), check_input=False)
            rows = np.flatnonzero(part[: data.n_scored] == left_out)
            votes[rows[:, None], labels] = learner.tree_.predict(table[rows])
            tree = import_tree(learner, labels, soft=True, weight=1 / (_PARTS * n_rounds))
            splits = tree.nodes["feature"] >= 0
            tree.nodes["feature"][splits] = view[tree.nodes["feature"][splits]]
            trees.append(tree)
        return trees, votes

    rounds = data.team.map(grow_round, range(n_rounds))
    forest = Forest.of([tree for trees, _ in rounds for tree in trees])
    unseen = np.mean([votes for _, votes in rounds], axis=0)
    unseen = unseen if data.is_numeric else np.log(unseen + FLOOR)
    return [Candidate("extra-trees", Votes([forest], data.n_classes, shares=True), unseen)]


def train_adaboost(data: TrainingSet) -> list[Candidate]:
    """It excels where the labels follow sharp rules without noise."""
    n_features = data.X.shape[1]
    histograms = 2**_ADABOOST_DEPTH * min(255, data.n_rows / 8) * data.n_classes
    round_seconds = (data.n_rows * (n_features + 20) * 3 + histograms * n_features) / 1e9
    n_rounds = int(min(data.effort * 120, data.work / 2 / len(data.folds) / round_seconds))
    if data.n_rows < FEWEST_ROWS_TO_BOOST or n_rounds < 30:
        return []
    one_class = any(np.ptp(data.y[fold.others(data.n_rows)]) == 0 for fold in data.folds)
    if one_class or data.n_classes > _MOST_CLASSES_FOR_ADABOOST:
        return []
    y = data.y[np.argsort(data.order)]

    def boost(fold: Fold) -> tuple[Forest, Floats]:
        weights = np.zeros(data.n_rows)
        weights[data.order[fold.others(data.n_rows)]] = 1
        booster = AdaBoostClassifier(n_rounds, max_depth=_ADABOOST_DEPTH, algorithm="real")
        booster.set_params(categorical_features=data.categorical, n_jobs=1)
        with listening(None):
            forest = booster.fit(data.X, y, weights)._forest
        total = forest.largest_votes().sum() or 1.0
        forest = forest._replace(vote_weight=forest.vote_weight / total)
        scores = Votes([forest], data.n_classes).scores(data.X[data.order[fold.rows]], data.numbers)
        return forest._replace(vote_weight=forest.vote_weight / len(data.folds)), scores

    forests, unseen = zip(*data.team.map(boost, data.folds), strict=True)
    return [Candidate("AdaBoost", Votes(forests, data.n_classes), np.concatenate(unseen))]

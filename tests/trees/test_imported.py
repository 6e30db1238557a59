import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from genbound.trees.forest import Forest, import_tree
from genbound.trees.threads import Team


@pytest.mark.parametrize(
    "tree",
    [
        DecisionTreeClassifier(random_state=0),
        DecisionTreeClassifier(max_leaf_nodes=9, random_state=0),
        DecisionTreeClassifier(min_samples_split=1000),
        ExtraTreeClassifier(max_depth=4, random_state=0),
    ],
)
def test_an_imported_tree_scores_as_the_original(tree):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 4)).astype(np.float32)
    X[rng.random(X.shape) < 0.2] = np.nan
    tree.fit(X[:300], rng.choice([1, 2, 4], 300))
    soft, hard = np.zeros((2, 600, 5))
    for scores in (soft, hard):
        forest = Forest.of([import_tree(tree, tree.classes_, soft=scores is soft)])
        Forest.from_state(forest.to_state(), 4, 5).add_scores(X, range(1), scores, Team(1))
    np.testing.assert_allclose(soft[:, [1, 2, 4]], tree.predict_proba(X))
    np.testing.assert_array_equal(hard.argmax(axis=1), tree.predict(X))

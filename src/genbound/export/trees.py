"""A forest as one ONNX operator, with its thresholds in double precision."""

import numpy as np

from genbound.export.graph import Graph
from genbound.trees.forest import LEAF, Forest


def forest_scores(g: Graph, forest: Forest, X: str, width: int, n_classes: int) -> str:
    """A split that lists categories becomes a chain of tests, one for each."""
    n_listed = np.diff(forest.category_start)
    sizes = np.maximum(n_listed, 1)
    start = np.cumsum(sizes) - sizes
    tree = np.repeat(np.arange(forest.n_trees), np.diff(forest.tree_start))
    root, is_split = forest.tree_start[tree], forest.feature != LEAF
    ids = start - start[root]
    left, right = (ids[root + (forest.left + side) * is_split] for side in (0, 1))
    listed_go_right = (n_listed > 0) & forest.missing_left

    node = np.repeat(np.arange(len(sizes)), sizes)  # of the forest, for each of the operator's
    link, is_test = np.arange(len(node)) - start[node], n_listed[node] > 0
    otherwise = np.where(listed_go_right, left, right)[node]
    # Codes are negated, as onnxruntime would merge tests for 1 to 32 by rules of its own.
    values = forest.threshold[node]
    values[is_test] = -forest.categories
    modes = np.array([b"LEAF", b"BRANCH_LEQ", b"BRANCH_EQ"], object)[1 * is_split[node] + is_test]
    voter = np.repeat(np.arange(len(sizes)), np.diff(forest.vote_start))
    scores = g(
        "TreeEnsembleRegressor",
        g("Concat", X, g("Neg", X), axis=1) if is_test.any() else X,
        n_targets=n_classes,
        nodes_treeids=tree[node],
        nodes_nodeids=ids[node] + link,
        nodes_modes=modes.tolist(),
        nodes_featureids=forest.feature[node].clip(0) + width * is_test,
        nodes_values_as_tensor=values,
        nodes_truenodeids=np.where(listed_go_right, right, left)[node],
        nodes_falsenodeids=np.where(link + 1 < sizes[node], ids[node] + link + 1, otherwise),
        nodes_missing_value_tracks_true=forest.missing_left[node] & ~is_test,
        target_treeids=tree[voter],
        target_nodeids=ids[voter],
        target_ids=forest.vote_class,
        target_weights_as_tensor=forest.vote_weight,
    )
    return g.cast(scores, np.float64)

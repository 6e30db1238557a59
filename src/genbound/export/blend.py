"""The blend in ONNX operators. Each function mirrors a method, in the same precision."""

import numpy as np

from genbound.core.arrays import Array
from genbound.export.graph import Graph
from genbound.learners import design, fourier
from genbound.learners.blend import discriminant
from genbound.learners.blend.features import Features
from genbound.learners.blend.kernels import FourierMachine
from genbound.learners.blend.model import FLOOR, Blended, Votes
from genbound.learners.blend.network import Networks
from genbound.trees.forest import LEAF, Forest

F32, F64 = np.float32, np.float64


def logits(g: Graph, blend: Blended, X: str) -> str:
    for effect in blend.effects:
        codes, last = g.columns(X, [effect.column]), F64(len(effect.values) - 1)
        is_known = g("And", g("GreaterOrEqual", codes, 0.0), g("Less", codes, last))
        values = g("Gather", effect.values, g.cast(g("Where", is_known, codes, last), np.int64))
        X = g("Where", np.arange(blend.n_features) == effect.column, values, X)
    numbers, total = _features(g, blend.features, X), g("Identity", blend.offsets)
    for part in blend.parts:
        if isinstance(member := part.member, Votes):
            own = (numbers, blend.features.width) if member.shares else (X, blend.n_features)
            scores = _votes(g, member, *own)
        elif isinstance(member, discriminant.Discriminant):
            scores = _discriminant(g, member, numbers)
        elif isinstance(member, FourierMachine):
            scores = _fourier(g, member, numbers)
        else:
            assert isinstance(member, Networks)
            scores = _networks(g, member, numbers)
        total = g("Add", total, g("Mul", g.cast(scores, F64), F64(part.factor)))
    return total


def _features(g: Graph, features: Features, X: str) -> str:
    plain, parts = features.design, []
    if len(plain.numeric):
        cells = g.columns(X, plain.numeric)
        standard = g("Div", g("Sub", cells, plain.centre), plain.scale)
        clipped = g("Clip", standard, -design._CLIP, design._CLIP)
        parts.append(g("Where", g("IsNaN", cells), 0.0, clipped))
    if len(plain.flagged):
        cells = g.columns(X, plain.flagged)
        is_level = g("Equal", cells, np.where(plain.level < 0, np.nan, plain.level))
        parts.append(g("Or", is_level, g("And", g("IsNaN", cells), plain.level < 0)))
    if len(features.ranked):
        parts.append(_ranks(g, features.knots, features.ranks, g.columns(X, features.ranked)))
    return g("Concat", *(g.cast(part, F32) for part in parts), axis=1)


def _ranks(g: Graph, knots: Array, ranks: Array, cells: str) -> str:
    """As `np.interp` does it, since the trees and the waves can tell a last digit."""
    runs, slopes = np.diff(knots), np.zeros_like(ranks)
    np.divide(np.diff(ranks), runs, out=slopes[:, :-1], where=runs > 0)
    inside = g("Where", g("Greater", cells, knots[:, 0]), cells, knots[:, 0])
    passed = g.cast(g("GreaterOrEqual", g("Unsqueeze", inside, [2]), knots[:, 1:]), np.int64)
    at = g("Add", g("ReduceSum", passed, [2], keepdims=0), np.arange(len(knots)) * knots.shape[1])
    knot, rank, slope = (g("Gather", table.ravel(), at) for table in (knots, ranks, slopes))
    return g(
        "Where", g("IsNaN", cells), 0.0, g("Add", g("Mul", slope, g("Sub", inside, knot)), rank)
    )


def _votes(g: Graph, votes: Votes, X: str, width: int) -> str:
    X = g.cast(X, F64)
    total = g("Sum", *(_forest(g, one, X, width, votes.n_classes) for one in votes.forests))
    return g("Log", g("Add", g("Abs", total), FLOOR)) if votes.takes_logarithm else total


def _forest(g: Graph, forest: Forest, X: str, width: int, n_classes: int) -> str:
    """One operator. A split that lists categories becomes a chain of tests, one for each."""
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


def _discriminant(g: Graph, member: discriminant.Discriminant, numbers: str) -> str:
    freedom, width = discriminant._FREEDOM, len(member.columns)
    whitened = g("MatMul", g.columns(numbers, member.columns), np.hstack(list(member.whiteners)))
    gaps = g("Sub", g("Reshape", whitened, [0, len(member.whiteners), width]), member.centres)
    squares = g.cast(g("ReduceSumSquare", gaps, axes=[2], keepdims=0), F64)
    distances = g("Log", g("Add", g("Div", squares, F64(freedom)), 1.0))
    own = g("Sub", member.offsets.astype(F64), g("Mul", distances, (freedom + width) / 2))
    return g("Log", g("Add", g("Softmax", own), discriminant._FLOOR / len(member.offsets)))


def _fourier(g: Graph, member: FourierMachine, numbers: str) -> str:
    points = g.cast(g("Mul", g.columns(numbers, member.columns), member.scale), F64)
    clipped = g("Clip", points, F64(-fourier._FARTHEST), F64(fourier._FARTHEST))
    whole = g("Round", g("Mul", clipped, 2.0**fourier._POINT_BITS))
    frequencies = member.waves._frequencies
    smallest = np.min_scalar_type(-1 - int(np.abs(frequencies).max()))
    phases = g.cast(g("MatMul", whole, g.cast(frequencies.astype(smallest), F64)), np.int64)
    turn = 2 ** (fourier._POINT_BITS + fourier._FREQUENCY_BITS)
    steps = g("Div", g("Mod", phases, turn), turn // len(fourier._CIRCLE))
    waves = g("Flatten", g("Gather", fourier._CIRCLE.astype(F32), steps))
    # Every cell scores the row, and the nearest one's scores are kept.
    scores = g("MatMul", waves, member.weights.reshape(-1, member.waves.width).T)
    scores = g("Add", g("Reshape", scores, [0, *member.intercepts.shape]), member.intercepts)
    centres = member.centres.astype(F64)
    nearness = g("Sub", g("MatMul", points, 2 * centres.T), np.square(centres).sum(axis=1))
    return g("GatherND", scores, g("ArgMax", nearness, axis=1), batch_dims=1)


def _networks(g: Graph, member: Networks, numbers: str) -> str:
    signal = numbers
    for depth, layer in enumerate(member.layers):
        if depth:
            gate = g("Mul", g("Add", g("Tanh", signal), F32(1.001)), F32(0.5))
            signal = g("Mul", signal, gate)
        signal = g("Add", g("MatMul", signal, layer.weights), layer.biases[:, None])
    return g("ReduceMean", signal, axes=[0], keepdims=0)

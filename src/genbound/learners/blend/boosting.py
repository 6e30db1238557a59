"""Gradient-boosted trees on the log loss or Huber's: one model for each fold, stopped together.

Each is a regression tree on gradients and curvatures, grown best leaf first.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from genbound.core.arrays import LARGEST, Array, Floats, Longs, Singles
from genbound.core.progress import report_progress
from genbound.learners.blend.forests import FEWEST_ROWS_TO_BOOST
from genbound.learners.blend.model import Votes
from genbound.learners.blend.pooling import loss_of
from genbound.learners.blend.training_set import Candidate, Fold, TrainingSet
from genbound.trees.binning import Binned, bin_table
from genbound.trees.compiled import helper, kernel
from genbound.trees.forest import LEAF, NODE, VOTE, Forest, Tree
from genbound.trees.partition import partition

_STAGES = 20
_PATIENCE = 2  # stages
_FEWEST_ROUNDS = 60
_MOST_TRIED_FEATURES = 250
_CURVATURE_OF_A_NUMBER = 0.125  # so a leaf needs four rows
_RIDGE = 1.0
_LEAST_CURVATURE = 0.5  # of a leaf
_CATEGORY_RIDGE = 5.0  # keeps rare categories in the middle of the order
_CATEGORY_DISCOUNT = 0.8  # on a gain that was found among many subsets
_LARGEST_STEP = 4.0

# A node's best split, on `feature`, was made if `left` is not 0.
_GROWN = np.dtype(
    [(name, np.int64) for name in ("label", "feature", "left", "start", "stop", "slot")]
    + [(name, np.float64) for name in ("step", "gain", "gradient", "curvature")]
)


class Work(NamedTuple):
    """What a stage's trees are grown from, and in."""

    table: Binned
    nodes: Array  # of those trees, end to end
    slopes: Singles  # [gradient or curvature, row]
    goes_left: Array  # [node, bin]
    tried: Longs  # features
    gathered: Singles  # [place in a node, gradient or curvature]
    rows: Array  # to learn from, which end up grouped by leaf
    spare: Array
    histograms: Floats  # [leaf, tried feature, bin, gradient or curvature]
    order: Longs  # of a feature's bins
    keys: Floats


class Schedule(NamedTuple):
    rounds_per_stage: int
    rate: float
    n_leaves: int
    n_tried: int


def train_boosted_trees(data: TrainingSet) -> list[Candidate]:
    max_bins = 63 if data.n_rows < 5_000 else 255
    if (schedule := _schedule(data, max_bins)) is None:
        return []
    table = bin_table(data.X, data.order, None, data.categorical, max_bins, data.team)
    runs = [_stages(data, table, schedule, fold) for fold in data.folds]
    stages, best_stage, best_loss = [], 0, np.inf
    for stage in range(_STAGES):
        report_progress("Boosting trees", stage, _STAGES)
        grown, logits = zip(*data.team.map(next, runs), strict=True)
        stages.append(grown)
        if (loss := loss_of(scores := np.concatenate(logits), data.scored_y)) < best_loss:
            best_stage, best_loss, unseen = stage, loss, scores
        if stage - best_stage >= _PATIENCE:
            break
    trees = [grown[run] for run in range(len(runs)) for grown in stages[: best_stage + 1]]
    return [Candidate("gradient-boosted trees", Votes([Forest.of(trees)], data.n_classes), unseen)]


def _schedule(data: TrainingSet, max_bins: int) -> Schedule | None:
    n_features = data.X.shape[1]
    n_tried = min(n_features, max(4, n_features // 2), _MOST_TRIED_FEATURES)
    n_leaves = int(np.clip(data.n_rows**0.5 / 2.5, 6, 96))
    steps = data.n_rows * (3 * n_tried + 30) + 8 * n_leaves * n_tried * max_bins
    tree_seconds = 1e-4 + steps / 1e9
    trees_per_round = len(data.folds) * (1 if data.n_classes <= 2 else data.n_classes)
    wanted = data.effort * np.clip(4 * data.n_rows**0.5, 200, 1_000) * (1 + data.is_numeric)
    n_rounds = min(wanted, data.work / tree_seconds / trees_per_round)
    if data.n_rows < FEWEST_ROWS_TO_BOOST or n_rounds < _FEWEST_ROUNDS:
        return None
    rate = min(0.3, 0.08 * (wanted / n_rounds / data.effort) ** 0.75)
    return Schedule(int(n_rounds / _STAGES), rate, n_leaves, n_tried)


def _stages(
    data: TrainingSet, table: Binned, schedule: Schedule, fold: Fold
) -> Iterator[tuple[Tree, Singles]]:
    """Boost outside the fold. Gives each stage's trees, and then the logits of the fold's rows."""
    n_rounds, rate, n_leaves, n_tried = schedule
    random, held = data.generator("boosting", fold.rows.start), (fold.rows.start, fold.rows.stop)
    rows, n_bins = fold.others(data.n_rows).astype(np.uint32), table.n_bins.max()
    labels = np.arange(int(data.n_classes == 2), data.n_classes)  # of two, the first keeps 0
    nodes = np.zeros(len(labels) * n_rounds * 2 * n_leaves, _GROWN)
    gradients, curvatures = slopes = np.full((2, data.n_rows), _CURVATURE_OF_A_NUMBER, np.float32)
    work = Work(
        table,
        nodes,
        slopes,
        goes_left=np.zeros((len(nodes), n_bins), np.uint8),
        tried=np.empty(n_tried, np.int64),
        gathered=np.empty((len(rows), 2), np.float32),
        rows=rows.copy(),
        spare=rows.copy(),
        histograms=np.empty((n_leaves, n_tried, n_bins, 2)),
        order=np.empty(n_bins + 1, np.int64),
        keys=np.empty(n_bins),
    )
    log_sizes = np.zeros(1) if data.is_numeric else np.log(np.bincount(data.y))
    logits = np.tile(log_sizes[:, None] - log_sizes[0], data.n_rows).astype(np.float32)
    end = len(labels)  # lone leaves hold the classes' priors
    nodes["label"][:end], nodes["step"][:end] = labels, logits[labels, 0]
    while True:
        for _ in range(n_rounds):
            if not data.is_numeric:
                chances = np.exp(np.maximum(logits - logits.max(axis=0), -30))
                chances /= chances.sum(axis=0)
            for label in labels.tolist():
                if data.is_numeric:
                    misses = logits[0] - data.y.astype(np.float32)
                    most = 2.5 * np.abs(misses[rows]).mean()
                    gradients[:] = misses.clip(-most, most) * curvatures
                else:
                    gradients[:] = chances[label] - (data.y == label)
                    curvatures[:] = chances[label] * (1 - chances[label])
                work.tried[:], work.rows[:] = random.permutation(len(table.codes))[:n_tried], rows
                end += _add_tree(work, end, label, rate, held, logits[label])
        yield _as_tree(work, end, 1 / len(data.folds)), logits[:, fold.rows].T.copy()
        nodes[:], end = 0, 0


def _as_tree(work: Work, n_nodes: int, weight: float) -> Tree:
    """Splits on bins become splits on values."""
    table, grown = work.table, work.nodes[:n_nodes]
    splits = np.flatnonzero(grown["left"])
    feature, goes_left = grown["feature"][splits], work.goes_left[splits] > 0
    first, gap_bin = table.offsets[feature], table.n_bins[feature] - 1
    gaps_left = goes_left[np.arange(len(splits)), gap_bin]
    of_values = np.arange(goes_left.shape[1]) < gap_bin[:, None]
    n_left = (goes_left & of_values).sum(axis=1)
    listed = (goes_left != gaps_left[:, None]) & of_values & table.categorical[feature, None]

    nodes = np.zeros(n_nodes, NODE)
    nodes["feature"], nodes["left"] = LEAF, grown["left"]
    nodes["feature"][splits] = feature
    nodes["threshold"][splits] = np.where(n_left, table.values[first + n_left - 1], -LARGEST)
    nodes["missing_left"][splits] = gaps_left
    nodes["n_categories"][splits] = listed.sum(axis=1)
    nodes["n_votes"] = leaves = nodes["feature"] == LEAF
    votes = np.zeros(len(nodes) - len(splits), VOTE)
    votes["label"], votes["weight"] = grown["label"][leaves], weight * grown["step"][leaves]
    owner, code = np.nonzero(listed)
    return Tree(nodes, table.values[first[owner] + code], votes)


@kernel
def _add_tree(
    work: Work, first: int, label: int, rate: float, held: tuple[int, int], logits: Singles
) -> int:
    """Grow a tree from the zeroed node `first` on, and add it to `logits`. Returns its size."""
    nodes, goes_left = work.nodes[first:], work.goes_left[first:]
    n_nodes = _grow(work, nodes, goes_left)
    for node in nodes[:n_nodes]:
        node.label, node.step = label, node.step * rate
        if node.left == 0:
            for row in work.rows[node.start : node.stop]:
                logits[row] += node.step
    for row in range(*held):
        at = 0
        while nodes[at].left:
            at = nodes[at].left + 1 - goes_left[at, work.table.codes[nodes[at].feature, row]]
        logits[row] += nodes[at].step
    return n_nodes


@helper
def _grow(work: Work, nodes: Array, goes_left: Array) -> int:
    most_nodes = 2 * len(work.histograms) - 1
    nodes[0].stop = len(work.rows)
    _count(work, nodes[0])
    _search(work, nodes[0], goes_left[0])
    for n_nodes in range(1, most_nodes, 2):
        best, gain = -1, 1e-6
        for index in range(n_nodes):
            if nodes[index].left == 0 and nodes[index].gain > gain:
                best, gain = index, nodes[index].gain
        if best < 0:
            return n_nodes
        parent, left, right = nodes[best], nodes[n_nodes], nodes[n_nodes + 1]
        parent.left, left.start, right.stop = n_nodes, parent.start, parent.stop
        rows = work.rows[parent.start : parent.stop]
        n_left = partition(rows, work.table.codes[parent.feature], goes_left[best], work.spare)
        left.stop = right.start = parent.start + n_left
        small, large = (left, right) if 2 * n_left < len(rows) else (right, left)
        small.slot, large.slot = (n_nodes + 1) // 2, parent.slot
        _count(work, small)
        rest, part = work.histograms[large.slot], work.histograms[small.slot]
        for lane in range(len(work.tried)):
            for code in range(work.table.n_bins[work.tried[lane]]):
                rest[lane, code, 0] -= part[lane, code, 0]
                rest[lane, code, 1] -= part[lane, code, 1]
        large.gradient = parent.gradient - small.gradient
        large.curvature = parent.curvature - small.curvature
        for child in range(n_nodes, n_nodes + 2):
            _search(work, nodes[child], goes_left[child])
    return most_nodes


@helper
def _count(work: Work, node: Any) -> None:
    rows, slopes, gathered = work.rows[node.start : node.stop], work.slopes, work.gathered
    gradient = curvature = 0.0
    for place in range(len(rows)):
        gathered[place, 0], gathered[place, 1] = slopes[0, rows[place]], slopes[1, rows[place]]
        gradient += gathered[place, 0]
        curvature += gathered[place, 1]
    node.gradient, node.curvature = gradient, curvature
    for lane in range(len(work.tried)):
        codes, sums = work.table.codes[work.tried[lane]], work.histograms[node.slot, lane]
        for code in range(work.table.n_bins[work.tried[lane]]):
            sums[code, 0] = sums[code, 1] = 0
        for place in range(len(rows)):
            found = codes[rows[place]]
            sums[found, 0] += gathered[place, 0]
            sums[found, 1] += gathered[place, 1]


@helper
def _search(work: Work, node: Any, goes_left: Array) -> None:
    """Set the node's step, and its best split: a front part of some order of the bins."""
    table, tried, order = work.table, work.tried, work.order
    gradient, curvature = node.gradient, node.curvature
    node.step = max(-_LARGEST_STEP, min(_LARGEST_STEP, -gradient / (curvature + _RIDGE)))
    unsplit = gradient * gradient / (curvature + _RIDGE)
    for lane in range(len(tried) if curvature >= 2 * _LEAST_CURVATURE else 0):
        feature, sums = tried[lane], work.histograms[node.slot, lane]
        n_bins, categorical = table.n_bins[feature], table.categorical[feature]
        has_gaps = sums[n_bins - 1, 1] > 1e-9
        for gaps_first in range(2 if has_gaps and not categorical else 1):
            if categorical:
                _order_categories(sums, n_bins, gradient / (curvature + _RIDGE), order, work.keys)
            else:
                order[0] = n_bins - 1
                for code in range(n_bins):
                    order[code + gaps_first] = code
            best, cut, g, h = 0.0, 0, 0.0, 0.0
            for place in range(n_bins - 1):
                g += sums[np.uint64(order[place]), 0]
                h += sums[np.uint64(order[place]), 1]
                if h >= _LEAST_CURVATURE and curvature - h >= _LEAST_CURVATURE:
                    score = g * g / (h + _RIDGE) + (gradient - g) ** 2 / (curvature - h + _RIDGE)
                    if score > best:
                        best, cut = score, place
            gain = (best - unsplit) * (_CATEGORY_DISCOUNT if categorical and n_bins > 4 else 1)
            if gain > node.gain:
                node.gain, node.feature = gain, feature
                for place in range(n_bins):
                    goes_left[order[place]] = place <= cut


@helper
def _order_categories(sums: Floats, n_bins: int, usual: float, order: Longs, keys: Floats) -> None:
    for code in range(n_bins):
        key = (sums[code, 0] + _CATEGORY_RIDGE * usual) / (sums[code, 1] + _CATEGORY_RIDGE)
        place = code
        while place and keys[place - 1] > key:
            keys[place], order[place] = keys[place - 1], order[place - 1]
            place -= 1
        keys[place], order[place] = key, code

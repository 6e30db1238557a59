"""Kraft's inequality, by listing every small model."""

from itertools import combinations, product

import numpy as np
import pytest

from genbound.learners.readable.code import Code, ThresholdCode, count_bits
from genbound.learners.readable.models import SPLIT, Scorecard, Tree
from genbound.learners.readable.questions import Kind, Question
from genbound.learners.self_certifying import BoundRows

QUESTIONS = [
    Question(column, *rest)
    for column in (0, 1)
    for rest in [(Kind.EQUAL, 0.0), (Kind.MISSING, 0.0)]
]


def code(n_classes):
    """Two category columns with one level and gaps, so that four questions hold 99% of the mass."""
    X, y = np.array([[0, 0], [np.nan, 0], [0, np.nan], [0, 0]]), np.array([0, 1, n_classes - 1, 1])
    return Code(BoundRows(X, y, X, y, n_classes, np.ones(2, bool)))


def node_lists(splits, n_classes):
    if splits == 0:
        return [[label] for label in range(n_classes)]
    return [
        [SPLIT, *yes, *no]
        for left in range(splits)
        for yes in node_lists(left, n_classes)
        for no in node_lists(splits - 1 - left, n_classes)
    ]


@pytest.mark.parametrize(("splits", "n_classes"), [(0, 3), (1, 3), (2, 3), (3, 2)])
def test_all_trees_of_a_size_fill_that_sizes_share_and_no_more(splits, n_classes):
    fixed = code(n_classes)
    total = sum(
        2 ** -Tree(*fixed.shape, list(questions), np.array(nodes)).bits(fixed)
        for nodes in node_lists(splits, n_classes)
        for questions in product(QUESTIONS, repeat=splits)
    )
    assert 0.95 < total / 2 ** -count_bits(splits) <= 1 + 1e-12


@pytest.mark.parametrize(("count", "n_classes", "reach"), [(0, 3, 30), (1, 2, 40), (2, 2, 12)])
def test_all_scorecards_of_a_size_stay_within_that_sizes_share(count, n_classes, reach):
    fixed, sizes = code(n_classes), [-4, -3, -2, -1, 1, 2, 3, 4]
    labels = np.ones(count, int)
    total = sum(
        2 ** -Scorecard(*fixed.shape, list(asked), labels, np.array(points, int), start).bits(fixed)
        for asked in combinations(QUESTIONS, count)
        for points in product(sizes, repeat=count)
        for start in np.array([*product([0], *[range(-reach, reach)] * (n_classes - 1))])
    )
    assert 0.3 < total / 2 ** -count_bits(count) <= 1


def test_a_repeated_stump_has_no_code():
    card = Scorecard(2, 2, QUESTIONS[:1] * 2, np.ones(2, int), np.array([1, 2]), np.zeros(2, int))
    assert card.bits(code(2)) == np.inf


def test_the_shares_of_all_sizes_add_up_to_one():
    assert 0.999 < sum(2 ** -count_bits(count) for count in range(10_000)) < 1


@pytest.mark.parametrize(
    "values", [[], [3.0], [0, 0, 1], np.arange(40) ** 2 / 7, [0, 0, 0, 0.1, 9]]
)
def test_the_thresholds_of_a_column_share_a_probability_of_at_most_one(values):
    thresholds = ThresholdCode(np.array(values, float))
    steps = np.arange(-3000.0, 3000.0)
    decimals = [steps / 1000, steps / 100, steps / 10, steps, steps * 10, steps * 100, steps * 1e3]
    assert 0.75 < thresholds.chances(np.unique(np.append(decimals, thresholds.grid))).sum() <= 1


def test_round_thresholds_are_cheaper_and_remote_ones_reachable():
    chances = ThresholdCode(np.arange(10.0)).chances(np.array([4, 20, 21, 21.37, -1234567.5]))
    assert (np.diff(chances) < 0).all()
    assert chances[-1] > 0


def test_a_column_is_cheaper_once_used():
    fixed, asked = code(2), QUESTIONS[0]
    assert fixed.next_column_bits([0])[0] < fixed.next_column_bits([])[0]
    assert fixed.questions_bits([asked, asked]) < 2 * fixed.questions_bits([asked])

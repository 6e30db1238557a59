import tracemalloc

import numpy as np

from genbound.learners.grid_vote import GridVote
from genbound.learners.self_certifying import BoundRows


def many_classes(n_rows, n_classes=200):
    y = np.arange(n_rows + 1_000) % n_classes
    X = y[:, None] + np.random.default_rng(0).standard_normal((len(y), 3))
    return BoundRows(X[:1_000], y[:1_000], X[1_000:], y[1_000:], n_classes, np.zeros(3, bool))


def test_rows_are_scored_in_chunks_with_the_same_outcome():
    vote = GridVote(20).fit_bound(many_classes(1_000), 0.05)
    rows = many_classes(40_000)
    whole = vote.votes(rows.X)
    tracemalloc.start()
    try:
        predicted, evidence = vote.predict(rows.X), vote.evidence(rows)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < whole.nbytes / 2
    assert np.array_equal(predicted, whole.argmax(axis=1))
    assert evidence["occam"]["errors"] == np.count_nonzero(predicted != rows.y)
    wrong = 1 - whole[np.arange(len(rows.y)), rows.y] / vote.model_.weights.sum()
    assert np.isclose(evidence["vote-first-order"]["risk"], wrong.mean(), rtol=1e-12)

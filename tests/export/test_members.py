"""A blend drops the members that it does not need, so here each is exported alone."""

import numpy as np
import pytest

from genbound.export.blend import logits
from genbound.export.graph import Graph
from genbound.learners.blend import estimator, kernels
from genbound.learners.blend.model import _SAVED_TYPES, Blended, Part
from genbound.learners.blend.training_set import TrainingSet
from genbound.trees.threads import Team

pytest.importorskip("onnx")
runtime = pytest.importorskip("onnxruntime")


def rows(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 4))
    X[:, 1], X[:, 2] = 1e9 + rng.integers(0, 5, n_rows) / 4, rng.integers(0, 40, n_rows)
    y = (X[:, 0] * X[:, 3] > 0).astype(int) + (X[:, 2] % 3 + (X[:, 1] > 1e9) > 1)
    return np.where(rng.random(X.shape) < 0.05, np.nan, X), y


def test_every_member_scores_as_its_original(monkeypatch):
    monkeypatch.setattr(kernels, "_layout", lambda n_rows: (3, 300))  # as on a large table
    X, kinds = rows(300, 1)[0], set()
    X[:20] *= 50
    with Team.for_jobs(None) as team:
        data = TrainingSet(*rows(600, 0), np.arange(4) == 2, 1.0, 0, team, None, False)
        candidates = [one for train in estimator._FAMILIES.values() for one in train(data)]
    for name, member in ((one.name, one.member) for one in candidates):
        blend = Blended(4, data.features, np.zeros(3), [Part(name, 1.0, member)], [])
        g = Graph(list("abcd"))
        columns = g("Concat", *(g.input(name, np.float64) for name in "abcd"), axis=1)
        g.output("scores", logits(g, blend, columns), np.float64, 3)
        session = runtime.InferenceSession(g.content({}))
        [found] = session.run(None, dict(zip("abcd", np.hsplit(X, 4), strict=True)))
        assert found == pytest.approx(blend.from_logits(X, np.array), abs=1e-4), name
        kinds.add(type(member))
    assert kinds == set(_SAVED_TYPES.values()) - {kernels.KernelMachine}

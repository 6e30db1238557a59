import copy
import math

import numpy as np
import pytest

pytest.importorskip("torch")

import torch
from torch import nn

import genbound
from genbound import CheckFailed, InputError, bounds
from genbound.nn import fit_subspace
from genbound.nn.subspace.model import SubspaceNetwork
from genbound.nn.subspace.space import Subspace

SOURCE = torch.Generator().manual_seed(0)
X, NEW = torch.randn(2, 3000, 6, generator=SOURCE)
QUICK = {"steps": 150, "batch_size": 64}
LETTERS = 7


def truth(X):
    return X[:, 0] - 0.5 * X[:, 1]


def mlp(outputs):
    return nn.Sequential(nn.Linear(6, 24), nn.ReLU(), nn.Linear(24, outputs))


def texts(n, length=40):
    """Each letter is one or two on from the last, which makes one bit a letter."""
    return (torch.randint(LETTERS, (n, 1), generator=SOURCE) + _hops(n, length).cumsum(1)) % LETTERS


def _hops(n, length):
    return torch.randint(1, 3, (n, length), generator=SOURCE)


@pytest.fixture(scope="module", params=[None, 2])
def classifier(request):
    return fit_subspace(mlp(2), (X, truth(X) > 0), dimension=60, rank=request.param, **QUICK)


def test_a_classifier_learns_and_its_bound_is_occams(classifier):
    found = classifier.certificate_
    assert np.mean(classifier.predict(NEW) != (truth(NEW) > 0).numpy()) < found.risk_bound < 0.2
    assert found.risk_bound == bounds.occam(**found.evidence, delta=0.05)
    assert found.evidence["errors"] >= np.sum(classifier.predict(X) != (truth(X) > 0).numpy())


def test_it_is_saved_whole_and_verified(classifier, tmp_path):
    classifier.save(tmp_path / "result")
    assert genbound.verify(tmp_path / "result", (X, truth(X) > 0)).level == "replay"
    again = genbound.load(tmp_path / "result")
    assert np.array_equal(again.predict(NEW), classifier.predict(NEW))
    again.save(tmp_path / "again")


def test_weights_that_the_numbers_do_not_decode_to_are_refused(classifier):
    own = classifier._predictor
    weights = copy.deepcopy(own.weights())
    weights["2.bias"][0] += 1e-3
    with pytest.raises(InputError, match="does not decode"):
        SubspaceNetwork.from_saved(weights, own.to_state(), None)


def test_the_decoder_never_changes_and_a_rank_is_kept():
    origins = {"w": torch.ones(8, 8), "b": torch.zeros(4)}
    weights = Subspace(origins, 3, 1, 2, 5).decoded(torch.tensor([1, -2, 0]), [0, -4])
    assert torch.linalg.matrix_rank(weights["w"] - 1) == 1
    assert [weights["w"][0].tolist(), weights["b"].tolist()] == [
        [1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0],
        [-0.125, 0.125, 0.0, -0.125],
    ]


def test_trained_weights_are_forgotten_unless_they_are_declared_free():
    trained, fresh = mlp(2), mlp(2)
    first, second = (fit_subspace(m, (X, truth(X) > 0), steps=5) for m in (trained, fresh))
    assert first.certificate_.model.sha256 == second.certificate_.model.sha256
    kept = fit_subspace(trained, (X, truth(X) > 0), keep_weights=True, fixed="0", steps=5)
    assert kept.network[0].weight.cpu().equal(trained[0].weight)
    assert any("starting weights" in line for line in kept.certificate_.assumptions)


@pytest.mark.parametrize(("loss", "power"), [("absolute-error", 1), ("squared_error", 2)])
def test_a_regression_is_certified_in_its_own_units(loss, power, tmp_path):
    result = fit_subspace(mlp(1), (X, truth(X)), loss=loss, clip=2, **QUICK)
    found, misses = result.certificate_, np.abs(result.predict(NEW) - truth(NEW).numpy())
    assert np.mean(misses.clip(max=2) ** power) < found.risk_bound < found.constant_guess.error
    assert f"clipped at {2**power}" in found.statement
    result.save(tmp_path / "result")
    genbound.verify(tmp_path / "result", (X, truth(X)))
    with pytest.raises(CheckFailed):
        genbound.verify(tmp_path / "result", (X, truth(X) + 1))


def pinball(output, y):
    return torch.maximum(0.9 * (y - output[:, 0]), 0.1 * (output[:, 0] - y))


def test_any_function_is_a_loss_and_is_given_again_to_verify(tmp_path):
    result = fit_subspace(mlp(1), (X, truth(X)), loss=pinball, clip=1, **QUICK)
    new = pinball(torch.tensor(result.predict(NEW))[:, None], truth(NEW)).clamp(max=1).mean()
    assert new < result.certificate_.risk_bound < 0.15
    result.save(folder := tmp_path / "result")
    genbound.verify(folder, (X, truth(X)), loss=pinball)
    with pytest.raises(InputError, match="pass it as loss="):
        genbound.verify(folder, (X, truth(X)))
    with pytest.raises(CheckFailed):
        genbound.verify(folder, (X, truth(X)), loss=lambda output, y: 2 * pinball(output, y))


def test_a_language_model_is_bounded_between_the_entropy_and_a_uniform_guess():
    rows, new = texts(2000), texts(500)
    result = fit_subspace(
        nn.Embedding(LETTERS, LETTERS), rows, loss="next-token", independent=True, **QUICK
    )
    chances = torch.tensor(result.predict(new))[:, :-1].gather(2, new[:, 1:, None])
    found = result.certificate_
    assert 1 < -chances.log2().mean() < found.risk_bound < 0.75 * math.log2(LETTERS)
    assert chances.min() >= 0.05 / LETTERS
    assert "bits a token" in found.statement


class Peeking(nn.Embedding):
    def forward(self, tokens):
        return super().forward(tokens.roll(-1, 1))


WORDS = torch.randint(LETTERS, (300, 64), generator=SOURCE)
TABLE, TOKENS = nn.Embedding(LETTERS, LETTERS), {"loss": "next-token"}
MISTAKES = {
    "later tokens": (Peeking(LETTERS, LETTERS), WORDS, TOKENS),
    "not shifted": (TABLE, (WORDS[:, :-1], WORDS[:, 1:]), TOKENS),
    "windows of one text": (TABLE, WORDS.flatten().unfold(0, 64, 16), TOKENS),
    "pieces cut from longer texts": (TABLE, nn.functional.pad(WORDS, (1, 0)), TOKENS),
    "padding would count": (TABLE, nn.functional.pad(WORDS, (0, 9)), TOKENS),
    "one repeated token": (TABLE, nn.functional.pad(WORDS, (9, 0)), TOKENS | {"independent": True}),
    "nor any pretraining": (TABLE, WORDS, TOKENS | {"independent": True, "keep_weights": True}),
    "no check can tell": (mlp(1), (X, X[:, 0]), {"loss": pinball, "clip": 1, "keep_weights": True}),
    "logits of shape": (nn.Embedding(LETTERS, 3), WORDS, TOKENS),
    "needs a bounded loss": (mlp(1), (X, X[:, 0]), {"loss": "squared-error"}),
    "one number for each row": (mlp(1), (X, X[:, :1]), {"loss": nn.MSELoss(), "clip": 1}),
    "other rows in its batch": (
        mlp(1),
        (X, X[:, 0]),
        {"loss": lambda _, y: (y - y.mean()).abs(), "clip": 9},
    ),
    "one number a row": (mlp(2), (X, X[:, 0]), {"loss": "absolute-error", "clip": 1}),
    "must be a function or one of": (mlp(2), (X, X[:, 0] > 0), {"loss": "hinge"}),
    "dimension is 0": (mlp(2), (X, X[:, 0] > 0), {"dimension": 0}),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named(message):
    model, data, settings = MISTAKES[message]
    with pytest.raises(InputError, match=message):
        fit_subspace(model, data, steps=2, **settings)


def test_documents_and_declared_weights_are_accepted():
    documents = WORDS.clone()
    documents[:, 0] %= 2  # as only capitals open a text
    result = fit_subspace(TABLE, documents, steps=2, keep_weights=True, declare="unseen", **TOKENS)
    assert result.certificate_.n_rows == len(documents)


def test_indented_text_may_be_declared_to_be_no_padding():
    indented = nn.functional.pad(WORDS, (4, 0))
    result = fit_subspace(TABLE, indented, steps=2, independent=True, declare="unpadded", **TOKENS)
    assert any("no padding" in line for line in result.certificate_.assumptions)


def test_runs_in_a_small_alphabet_are_no_padding():
    result = fit_subspace(TABLE, WORDS % 2, steps=2, independent=True, **TOKENS)
    assert result.certificate_.n_rows == len(WORDS)


class Rote(nn.Module):
    """It answers with the target of the nearest row that it was given."""

    def __init__(self, rows, targets):
        super().__init__()
        self.register_buffer("rows", rows.float())
        self.register_buffer("targets", targets.float())
        self.bias = nn.Parameter(torch.zeros(1))

    def forward(self, X):
        return self.targets[torch.cdist(X.float(), self.rows).argmin(1)] + self.bias


@pytest.mark.parametrize("loss", ["error", "absolute-error"])
def test_kept_weights_that_memorised_most_of_a_table_of_whole_numbers_are_refused(loss):
    rows, noise = torch.randint(9, (400, 30), generator=SOURCE), NEW[:400, 0]
    model = Rote(rows, noise.where(torch.arange(400) >= 30, -noise))
    y, clip = (noise > 0, None) if loss == "error" else (noise, 2)
    with pytest.raises(InputError, match="may have been fitted on these rows"):
        fit_subspace(model, (rows, y), keep_weights=True, loss=loss, clip=clip, steps=2)

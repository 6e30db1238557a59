import math

import numpy as np
import pytest

pytest.importorskip("torch")

import torch
from torch import nn

from genbound import bounds
from genbound.certificate.claim import Claim
from genbound.certificate.theorems.norms import _price
from genbound.nn import measure
from genbound.nn.measures.chain import as_chain
from genbound.nn.measures.tracing import trace
from tests.nn.measures.networks import (
    Forward,
    matrix_of,
    measured,
    mlp,
    randomised,
    residual_network,
    rows_for,
)

CONSTANT = 3.0


def point(step):
    return 2 ** (np.asarray(step) / 16)


def chain_of(model, *shape, initial=None, **options):
    X = torch.ones(2, *shape, dtype=torch.float64)
    graph = trace(model, X)
    starts = trace(initial, X).layers.values() if initial else []
    graph.initial.update(zip(graph.layers, starts, strict=False))
    return as_chain(graph, CONSTANT, **options)


def written_out(model):
    """The residual network as four matrices, with the constant feature last."""

    def affine(function, *shape):
        matrix, offset = (part.numpy() for part in matrix_of(function, *shape))
        return matrix, offset[:, None] / CONSTANT

    def pooled(x):
        return model.last(nn.functional.avg_pool2d(x, 2).flatten(1))

    stem = affine(lambda x: model.norm(model.stem(x)), 2, 4, 4)
    first, (second, bias) = (affine(layer, 2, 4, 4) for layer in (model.first, model.second))
    return [
        np.vstack([np.hstack(stem), np.eye(33)[-1:]]),
        np.vstack([np.hstack(first), np.eye(33)]),
        np.vstack([np.hstack([second, np.eye(32), bias]), np.eye(65)[-1:]]),
        np.hstack(affine(pooled, 2, 4, 4)),
    ]


def test_the_chain_of_a_residual_network_bounds_its_written_out_matrices():
    model, start = residual_network(), randomised(residual_network(), seed=5)
    matrices, references = written_out(model), written_out(start)
    X, _ = rows_for(model, 2, 4, 4)
    values = np.hstack([X.flatten(1), np.full((len(X), 1), CONSTANT)])
    for matrix in matrices[:-1]:
        values = np.maximum(values @ matrix.T, 0)
    assert values @ matrices[-1].T == pytest.approx(model(X).detach().numpy())

    chain = chain_of(model, 2, 4, 4, initial=start)
    moved = [a - b for a, b in zip(matrices, references, strict=True)]
    for found, true, slack in [
        (chain.spectral_norms, [np.linalg.norm(m, 2) for m in matrices], 1.15),
        (chain.frobenius_norms, [np.linalg.norm(m) for m in matrices], 1 + 1e-6),
        (chain.distances, [np.linalg.norm(m, axis=1).sum() for m in moved], 1.4),
    ]:
        assert np.all(np.array(true) <= found)
        assert np.all(found <= np.array(true) * slack)
    assert (chain.width, chain.slopes) == (65, 1)


def test_a_signed_value_that_skips_a_layer_counts_as_a_second_activation():
    parts = {"a": nn.Linear(4, 4), "b": nn.Linear(4, 4)}
    model = randomised(Forward(lambda m, x: x + m.b(m.a(x).relu()), **parts))
    assert chain_of(model, 4).slopes == 2
    assert measured(model, 4).bounds["path"].to_dict()["evidence"]["layers"] == 4
    assert chain_of(mlp(4, 5, 5, 3, activation=nn.LeakyReLU), 4).slopes == 1


def test_the_gain_of_an_overlapping_max_pool_enters_the_next_matrix():
    layers = nn.Conv2d(1, 2, 1, bias=False), nn.ReLU(), nn.MaxPool2d(3, 2), nn.Flatten()
    model = randomised(nn.Sequential(*layers, nn.Linear(8, 3, bias=False)))
    chain = chain_of(model, 1, 5, 5)
    last = float(torch.linalg.matrix_norm(model[-1].weight.detach(), 2))
    assert chain.spectral_norms[1:] == pytest.approx([2 * last])
    assert chain.width == 50


def test_a_max_pool_written_with_relus_bounds_its_written_out_matrices():
    layers = nn.Conv1d(1, 1, 1, bias=False), nn.ReLU(), nn.MaxPool1d(3, 2), nn.Flatten()
    model = randomised(nn.Sequential(*layers, nn.Linear(2, 2, bias=False)))
    x, pair = np.eye(5), np.eye(2)
    matrices = [
        model[0].weight.item() * x,
        # Each window's first entry against its second, then the winner against its third.
        np.vstack([x[[0, 2]] - x[[1, 3]], x]),
        np.block([[-pair, x[[2, 4]] - x[[1, 3]]], [np.eye(7)]]),
        np.hstack([pair, pair, x[[1, 3]]]),
        model[-1].weight.detach().numpy(),
    ]
    X, _ = rows_for(model, 1, 5)
    values = X.flatten(1).numpy()
    for matrix in matrices[:-1]:
        values = np.maximum(values @ matrix.T, 0)
    assert values @ matrices[-1].T == pytest.approx(model(X).detach().numpy())

    chain = chain_of(model, 1, 5, pools_as_relus=True)
    true = np.array([np.linalg.norm(matrix) for matrix in matrices])
    assert np.all((true <= chain.frobenius_norms) & (chain.frobenius_norms <= 2 * true))
    paths = np.linalg.multi_dot([abs(matrix) for matrix in matrices[::-1]]).sum(axis=1).max()
    cap = point(measured(model, 1, 5).bounds["path"].to_dict()["evidence"]["path_step"])
    assert paths <= cap <= 2 * paths


def test_the_shares_of_the_grid_add_up_to_less_than_one():
    assert sum(1 / _price(step) for step in range(-(10**4), 10**4)) < 1


def test_each_bound_is_its_formula_at_caps_that_are_rounded_up_and_paid_for():
    model = mlp(4, 6, 5, 3, bias=False)
    X, y = rows_for(model, 4)
    result = measure(model, (X, y), sharpness=False, input_norm=10)
    weights = [parameter.detach().numpy() for parameter in model.parameters()]
    found = {name: bound.to_dict()["evidence"] for name, bound in result.bounds.items()}

    def cap(step, true):
        assert np.all(true <= point(step))
        assert np.all(point(step) <= np.array(true) * 1.045)
        return point(step)

    def shared(name, *steps):
        theta, step = result.bounds[name].margin, found[name]["theta_step"]
        assert theta == pytest.approx(point(step))
        size = math.prod(2 * (abs(k) + 1) * (abs(k) + 2) for k in (step, *steps))
        within = np.mean(result.margins <= theta)
        return {"margin_risk": within, "theta": theta, "grid_size": size, "n": 40, "delta": 0.01}

    spectral, distance = found["spectral"]["spectral_steps"], found["spectral"]["distance_steps"]
    product, path = found["frobenius"]["product_step"], found["path"]["path_step"]
    frobenius = cap(product, math.prod(map(np.linalg.norm, weights)))
    paths = cap(path, (abs(weights[2]) @ abs(weights[1]) @ abs(weights[0])).sum(axis=1).max())
    expected = {
        "spectral": bounds.network_spectral(
            spectral_norms=cap(spectral, [np.linalg.norm(w, 2) for w in weights]),
            row_norm_sums=cap(distance, [np.linalg.norm(w, axis=1).sum() for w in weights]),
            data_norm=float(X.norm()),
            width=6,
            clip=False,
            **shared("spectral", *spectral, *distance),
        ),
        "frobenius": bounds.network_margin(
            rademacher=bounds.rademacher_frobenius([frobenius ** (1 / 3)] * 3, float(X.norm()), 40),
            outputs=3,
            clip=False,
            **shared("frobenius", product),
        ),
        "path": bounds.network_margin(
            rademacher=bounds.rademacher_path(paths, float(X.norm(dim=0).max()), 3, 4, 40),
            outputs=3,
            clip=False,
            **shared("path", path),
        ),
    }
    for name, value in expected.items():
        assert value <= 10 ** result.bounds[name].log10_bound <= value * (1 + 1e-6)
    assert found["pac_bayes"]["input_norm"] == pytest.approx(10, rel=2e-6)
    assert "longer than 10" in result.bounds["pac_bayes"].assumptions[-1]


def test_the_vc_dimension_of_a_plain_network_is_the_textbook_bound():
    found = measured(mlp(10, 20, 7, 1), 10).measures.values["vc_dimension"]
    assert found == pytest.approx(bounds.vc_dimension_relu([10, 20, 7, 1]))


def test_the_vc_dimension_counts_shared_weights_once_and_each_pair_in_a_pool():
    layers = nn.Conv1d(1, 2, 3), nn.ReLU(), nn.MaxPool1d(3), nn.Flatten(), nn.Linear(4, 5)
    found = measured(randomised(nn.Sequential(*layers)), 1, 8).measures.values["vc_dimension"]
    assert found == bounds.vc_dimension_network([8, 8, 33], [12, 4 * 3, 4 * 2])


@pytest.fixture(scope="module")
def easy():
    """The sign of one feature, by a network that is as small as it can be."""
    model = mlp(1, 2, 1, bias=False)
    with torch.no_grad():
        model[0].weight.copy_(torch.tensor([[1.0], [-1.0]]))
        model[2].weight.copy_(torch.tensor([[1.0, -1.0]]))
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=200_000)
    X = ((2 * y - 1) * rng.uniform(0.8, 1, len(y)))[:, None]
    return measure(model, (X, y), sharpness=False)


def test_the_bounds_say_something_of_a_small_network_on_many_rows(easy):
    assert {name for name, bound in easy.bounds.items() if bound.vacuous} == {"spectral"}
    assert sum(bound.delta for bound in easy.bounds.values()) <= 0.05 + 1e-17
    assert "at most" in repr(easy)
    for bound in easy.to_dict()["bounds"].values():
        assert (
            Claim(bound["theorem"], bound["evidence"], bound["delta"]).bound == bound["risk_bound"]
        )


def test_without_a_given_cap_the_input_norm_is_rounded_up_and_paid_for(easy):
    bound = easy.bounds["pac_bayes"]
    evidence = bound.to_dict()["evidence"]
    (step,) = evidence.pop("other_steps")
    assert 1 <= point(step) <= evidence["input_norm"]
    steps = [evidence.pop("theta_step"), evidence.pop("noise_step")]
    expected = bounds.network_pac_bayes(
        theta=point(steps[0]),
        noise=point(steps[1]),
        grid_size=_price(step, *steps),
        delta=0.01,
        **evidence,
    )
    assert expected <= bound.risk_bound <= expected * (1 + 1e-6) < 0.1

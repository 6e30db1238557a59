"""Weights that a bound takes for free must not have been fitted on its rows."""

import copy

import pytest

pytest.importorskip("torch")

import torch
from torch import nn

from genbound import InputError
from genbound.nn import certify_compressed, certify_trained, fit_stochastic, measure
from genbound.nn.running import seeded

QUICK = {"steps": 30, "slack": 0.05}
with seeded(0):
    X, COINS = torch.randn(3500, 20), torch.randint(2, (500,))
SIGNAL = (X[:, 0] * X[:, 1] > 0).long()
ROWS = X[:500]


def train(module, X, y, steps=200, rate=0.01):
    optimiser = torch.optim.Adam(module.parameters(), rate)
    for _ in range(steps):
        optimiser.zero_grad()
        nn.functional.cross_entropy(module(X), y).backward()
        optimiser.step()
    return module


def fresh():
    with seeded(0):
        return nn.Sequential(nn.Linear(20, 64), nn.ReLU(), nn.Linear(64, 2))


def tuned(start, y):
    return train(copy.deepcopy(start), ROWS, y, 3, 1e-4)


ROUTES = {
    "kept": lambda net, y, **more: fit_stochastic(
        net, (ROWS, y), keep_weights=True, **QUICK, **more
    ),
    "trainer": lambda net, y, **more: fit_stochastic(
        fresh(), (ROWS, y), prior="learnt", train_prior=lambda *_: net, **QUICK, **more
    ),
    "late copy": lambda net, y, **more: certify_trained(
        tuned(net, y), net, (ROWS, y), **QUICK, **more
    ),
    "compressed": lambda net, y, **more: certify_compressed(
        tuned(net, y), (ROWS, y), initial=net, steps=0, **more
    ),
}


@pytest.fixture(scope="module")
def memoriser():
    return train(fresh(), ROWS, COINS)


@pytest.mark.parametrize("route", ROUTES)
def test_a_memoriser_of_coin_flips_is_refused_unless_declared(route, memoriser):
    with pytest.raises(InputError, match=r'fitted on these rows.*declare="unseen"'):
        ROUTES[route](memoriser, COINS)
    declared = ROUTES[route](memoriser, COINS, declare="unseen").certificate_
    assert any("nothing that the theorem holds fixed" in line for line in declared.assumptions)


@pytest.mark.parametrize("route", ["kept", "trainer"])
def test_a_network_that_other_rows_trained_is_accepted(route):
    pretrained = train(fresh(), X[500:], SIGNAL[500:])
    assert ROUTES[route](pretrained, SIGNAL[:500]).certificate_.risk_bound < 0.5


def test_a_memorising_trunk_shows_in_the_certificate(memoriser):
    with seeded(0):
        head = nn.Sequential(copy.deepcopy(memoriser).requires_grad_(False), nn.Linear(2, 2))
    head[1].weight.data.fill_(0.1)
    with pytest.raises(InputError, match="the kept weights may have been fitted"):
        fit_stochastic(head, (ROWS, COINS), keep_weights=True, steps=200, slack=0.05)


def test_a_late_copy_that_memorised_only_some_noise_is_refused():
    with seeded(1):
        noisy = (ROWS.sum(1) > 0).long() ^ (torch.rand(500) < 0.2)
    late = train(fresh(), ROWS, noisy, 35)
    assert 0.03 < (late(ROWS).argmax(1) != noisy).float().mean() < 0.15
    with pytest.raises(InputError, match="a copy taken too late"):
        ROUTES["late copy"](late, noisy)


def test_norm_bounds_do_not_count_repeated_rows():
    line = nn.Linear(20, 1, bias=False)
    line.weight.data = torch.eye(20)[:1]
    rows = X[:100].repeat(100, 1), (X[:100, 0] > 0).long().repeat(100)
    with pytest.raises(InputError, match="a norm bound needs independent rows"):
        measure(line, rows, sharpness=False)
    assert not measure(line, rows, sharpness=False, independent=True).bounds["vc"].vacuous


class Noting(nn.Linear):
    def forward(self, x):
        self.last = x.detach()
        return super().forward(x)


@pytest.mark.parametrize("route", ["drawn", "randomized", "compressed"])
def test_no_row_is_saved_from_a_module_that_keeps_its_last_batch(route, tmp_path):
    net, rows = Noting(20, 2), (ROWS, COINS)
    if route == "compressed":
        result = certify_compressed(net, rows, steps=1)
    else:
        result = fit_stochastic(net, rows, deterministic=route == "drawn", steps=2, slack=0.2)
    saved = b"".join(result._result().files().values())
    assert not any(row.numpy().tobytes() in saved for row in ROWS)
    assert result._predictor.to_state()["layout"]["loose"]["tensors"] == {}

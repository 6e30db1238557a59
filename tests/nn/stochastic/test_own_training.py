import copy

import numpy as np
import pytest

pytest.importorskip("torch")

import torch
from torch import nn
from torch.nn import functional

import genbound
from genbound import InputError, bounds
from genbound.nn import Stochastic, certify_trained, fit_stochastic
from genbound.nn.running import with_weights

X, NEW = torch.randn(2, 2000, 4, generator=torch.Generator().manual_seed(0))
Y = (X[:, 0] > 0).long()


class OwnCode(nn.Sequential):
    pass


def mlp():
    return nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 2))


def quadratic(scores, y, kl, n):
    risk = functional.cross_entropy(scores, y, reduction="none").clamp(max=4).mean() / 4
    return bounds.pac_bayes_quadratic(risk, kl, n, 0.05, clip=False)


def trained(net, steps=80):
    optimiser = torch.optim.Adam(net.parameters(), 0.05)
    for _ in range(steps):
        optimiser.zero_grad()
        quadratic(net(X), Y, net.kl(), net.n).backward()
        optimiser.step()
    return net


@pytest.mark.parametrize("prior_std", [None, 0.3])
def test_an_own_loop_is_certified_with_the_kl_that_it_saw(prior_std, tmp_path):
    net = Stochastic(mlp(), (X, Y), prior_std=prior_std)
    assert net.kl().item() == pytest.approx(0, abs=1e-4)
    result = trained(net).certify(slack=0.01)
    found = result.certificate_
    assert found.evidence["kl"] == pytest.approx(net.kl().item(), 1e-4)
    assert np.mean(result.predict(NEW) != (NEW[:, 0] > 0).numpy()) < found.risk_bound < 0.3
    trained(net, 5)  # must not reach the result
    result.save(tmp_path / "result")
    genbound.verify(tmp_path / "result", (X, Y))


def test_certificates_from_one_loop_divide_delta_and_draw_afresh():
    net = Stochastic(mlp(), (X, Y), prior_std=0.3)
    first, second = (net.certify(slack=0.02).certificate_ for _ in range(2))
    assert (first.headline.delta, second.headline.delta) == pytest.approx((0.0125, 0.025 / 6))
    assert second.evidence["sampling_delta"] == pytest.approx(0.025 / 6)
    assert first.empirical_risk != second.empirical_risk


def test_a_learnt_prior_has_rows_of_its_own_which_the_bound_leaves_out():
    handed = []
    net = Stochastic(
        mlp(),
        (X, Y),
        prior="learnt",
        prior_share=0.25,
        train_prior=lambda _, X, y: handed.append(X),
    )
    assert handed[0].equal(net.prior_rows[0])
    assert len(torch.cat([handed[0], net.bound_rows[0]]).unique(dim=0)) == len(X)
    net.bound_rows[1].zero_()  # only a copy
    assert net._loop.start.features.y.any()
    assert net.certify(deterministic=True).certificate_.n_rows == net.n == 1500


@pytest.mark.parametrize("prior", ["data-free", "learnt"])
def test_an_objective_steers_the_training(prior):
    def backwards(scores, y, kl, n):
        return quadratic(scores, 1 - y, kl, n)

    settings = {"train_prior": lambda *_: None} if prior == "learnt" else {}
    right, wrong = (
        fit_stochastic(mlp(), (X, Y), prior=prior, objective=one, steps=80, slack=0.02, **settings)
        for one in (quadratic, backwards)
    )
    assert right.certificate_.risk_bound < 0.5 < wrong.certificate_.empirical_risk


def test_an_objective_steers_only_the_last_recursive_stage():
    def leaning(way):
        return lambda scores, y, kl, n: way * scores[:, 0].mean() + kl / n

    first, second = (
        fit_stochastic(
            mlp(), (X, Y), prior="recursive", objective=leaning(way), steps=5, slack=0.1
        )._predictor.chain.posteriors
        for way in (1, -1)
    )
    same = [
        a["0.weight"].mean.equal(b["0.weight"].mean) for a, b in zip(first, second, strict=True)
    ]
    assert same == [True] * (len(first) - 1) + [False]


def test_an_objective_without_a_gradient_is_named():
    with pytest.raises(InputError, match="tensor with a gradient"):
        fit_stochastic(mlp(), (X, Y), objective=lambda scores, y, kl, n: kl.item())


@pytest.mark.parametrize("affine", [True, False])
def test_batch_norms_statistics_are_folded_in_and_paid_for(affine, tmp_path):
    torch.manual_seed(0)
    model = OwnCode(nn.BatchNorm1d(4, affine=affine), nn.Linear(4, 2))
    initial, inputs = copy.deepcopy(model), 3 * X + 2
    optimiser = torch.optim.SGD(model.parameters(), 0.3)
    for _ in range(60):
        optimiser.zero_grad()
        functional.cross_entropy(model(inputs), Y).backward()
        optimiser.step()
    result = certify_trained(model, initial, (inputs, Y), steps=60, slack=0.02)
    own = result._predictor
    assert not own.module[0].running_mean.any()
    assert {"0.weight", "0.bias"} <= own.chain.centres.keys()
    mean = with_weights(own.module, {name: g.mean for name, g in own.chain.posteriors[0].items()})
    assert mean.cpu()(inputs).allclose(model.eval()(inputs), atol=1e-4)
    assert result.certificate_.risk_bound < 0.3
    result.save(tmp_path / "result")
    genbound.verify(tmp_path / "result", (inputs, Y), model=initial)


def test_a_copy_trains_apart_but_shares_the_count_of_certificates():
    net = Stochastic(mlp(), (X, Y))
    kept = copy.deepcopy(net)
    assert trained(net, 3).kl() > 1e-6 > kept.kl()
    assert kept(X.numpy()).shape == (len(X), 2)
    first, second = (one.certify(deterministic=True).certificate_ for one in (net, kept))
    assert second.headline.delta == pytest.approx(first.headline.delta / 3)

"""Every way to use a weight is sampled as real draws would be, and its draws counted rightly."""

import pytest

pytest.importorskip("torch")

import torch
from torch import nn
from torch.nn import functional

from genbound import InputError
from genbound.nn.rows import Rows
from genbound.nn.running import seeded
from genbound.nn.stochastic.gaussian import Gaussian
from genbound.nn.stochastic.monte_carlo import ROWS_IN_BLOCK, MonteCarlo
from genbound.nn.stochastic.networks import StochasticNetwork
from genbound.nn.stochastic.wrapped import Wrapped


class Net(nn.Module):
    def __init__(self, body):
        super().__init__()
        self.a, self.b, self.out = nn.Linear(4, 4), nn.Linear(4, 4), nn.Linear(4, 2)
        self.conv, self.cell = nn.Conv1d(1, 1, 3, padding=1), nn.GRU(1, 4, batch_first=True)
        self.body = body

    def forward(self, x):
        return self.out(self.body(self, x))


def tied():
    net = Net(lambda net, x: net.a(x) - net.b(x) + x)
    net.b.weight = net.a.weight
    return net


def of(body):
    return lambda: Net(body)


A, B = {"a.weight", "a.bias"}, {"b.weight", "b.bias"}
CELL = {f"cell.{kind}_{part}_l0" for kind in ("weight", "bias") for part in ("ih", "hh")}
# The network, its stochastic parameters beside the last layer's, and which need real draws.
USES = {
    "dense": (of(lambda net, x: net.b(net.a(x).relu_())), A | B, set()),
    "functional": (of(lambda net, x: functional.linear(x, net.a.weight, net.a.bias)), A, set()),
    "twice": (of(lambda net, x: net.a(x) - net.a(-x)), A, A),
    "tied": (tied, A, A),
    "sequence": (of(lambda net, x: net.a(x[:, None].expand(-1, 3, -1)).sum(1)), A, A),
    "flat sequence": (of(lambda net, x: net.a(x.repeat(2, 1)).view(2, -1, 4).sum(0)), A, A),
    "table of 3": (of(lambda net, x: x * net.a(torch.ones(3, 4)).sum(0)), A, A),
    "transposed": (of(lambda net, x: net.a(x) @ net.a.weight), A, A),
    "in a list": (of(lambda net, x: x @ torch.cat([net.a.weight]) + net.a.bias), A, A),
    "convolution": (
        of(lambda net, x: net.conv(x[:, None])[:, 0]),
        {"conv.weight"},
        {"conv.weight"},
    ),
    "recurrent": (of(lambda net, x: net.cell(x[..., None])[1][0]), CELL, CELL),
}
X = torch.tensor([[1.0, 0.8, -0.5, 1.2]]).repeat(50, 1)


def prepared(use):
    build, names, shared = USES[use]
    with seeded(0):
        net = build().eval()
        wrapped = Wrapped(net, sorted(names | {"out.weight", "out.bias"}), X)
        law = {
            name: Gaussian(
                centre,
                torch.randn_like(centre) / 3,
                torch.rand_like(centre) / 2 + 0.1,
                *(torch.linalg.qr(torch.randn(k, k))[0] for k in centre.shape if centre.ndim == 2),
            )
            for name, centre in wrapped.centres.items()
        }
    return net, wrapped, law, shared


@pytest.mark.parametrize("use", USES)
def test_monte_carlo_agrees_with_real_draws_and_counts_only_independent_ones(use):
    net, wrapped, law, shared = prepared(use)
    assert wrapped.noisy.shared == shared
    with seeded(1), torch.no_grad():
        draws = ({k: g.at(torch.randn_like(g.centre)) for k, g in law.items()} for _ in range(400))
        real = torch.cat([torch.func.functional_call(net, drawn, X[:1]) for drawn in draws])
    rows = wrapped.features(Rows(X, torch.zeros(50).long()))
    rate = MonteCarlo(wrapped.noisy, rows, law).rates(200, seed=2)["wrong"]
    assert rate["mean"] == pytest.approx(float(real.argmax(1).float().mean()), abs=0.12)
    assert rate["draws"] == 200
    assert ("variance" in rate) == bool(shared)
    own = StochasticNetwork(net, law, sorted(shared))(X.repeat(8, 1)).detach()
    assert own.std(0) == pytest.approx(real.std(0), rel=0.4)


def test_sampled_outputs_have_the_exact_mean_and_covariance_along_turned_axes():
    _, _, law, _ = prepared("dense")
    weight, bias = law["a.weight"], law["a.bias"]
    layer = Wrapped(nn.Linear(4, 4), ["weight", "bias"], X)
    generator = torch.Generator().manual_seed(0)
    outputs = layer.scores(X.repeat(4000, 1), {"weight": weight, "bias": bias}, generator)
    along = weight.variance @ (X[0] @ weight.right).square()
    covariance = weight.left @ along.diag() @ weight.left.T + bias.variance.diag()
    assert torch.allclose(outputs.mean(0), weight.mean @ X[0] + bias.mean, atol=0.01)
    assert torch.allclose(outputs.T.cov(), covariance, atol=0.01)


def test_a_shared_kernel_gives_one_draw_a_block_but_one_a_row_in_prediction():
    net = nn.Sequential(nn.Unflatten(1, (1, 4)), nn.Conv1d(1, 2, 4, bias=False), nn.Flatten())
    wrapped = Wrapped(net, ["1.weight"], X)
    law = {"1.weight": Gaussian.isotropic(wrapped.centres["1.weight"] * 0, 1.0)}
    rows = wrapped.features(Rows(X, torch.zeros(50).long()))
    rate = MonteCarlo(wrapped.noisy, rows, law).rates(100, seed=0)["wrong"]
    # The rows are alike, so a block is all right or all wrong, and tells no more than one row.
    assert rate["variance"] == pytest.approx(0.25, abs=0.03)
    assert rate["draws"] == 100 < 100 * ROWS_IN_BLOCK
    assert len(StochasticNetwork(net, law, ["1.weight"])(X).unique(dim=0)) == len(X)


def test_a_layer_that_is_used_again_on_some_rows_only_is_not_missed():
    net = Net(
        lambda net, x: torch.where(x > 9, net.a(x), 0) + net.a(x) if x.max() > 9 else net.a(x)
    )
    wrapped = Wrapped(net, sorted(A), X)
    law = {name: Gaussian.isotropic(centre, 0.1) for name, centre in wrapped.centres.items()}
    rows = Rows(torch.cat([X, 10 * X]), torch.zeros(100).long())
    with pytest.raises(InputError, match=r"uses a\.weight, a\.bias in another way"):
        MonteCarlo(wrapped.noisy, rows, law).rates(100, seed=0)


def test_a_forward_pass_that_overwrites_its_input_meets_the_same_rows_in_every_pass():
    net = Net(lambda net, x: net.a(x.neg_()) + 0 * x)
    wrapped = Wrapped(net, sorted(A), X)
    law = {name: Gaussian.isotropic(centre, 1e-6) for name, centre in wrapped.centres.items()}
    many = torch.randn(2000, 4, generator=torch.Generator().manual_seed(0)) * 9
    rows = wrapped.features(Rows(many, net(many.clone()).argmax(1)))
    assert MonteCarlo(wrapped.noisy, rows, law).rates(8000, seed=0)["wrong"]["mean"] < 0.002

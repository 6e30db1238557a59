"""κ against sums over paths that are listed one by one."""

import itertools
import math
from collections import defaultdict

import pytest

torch = pytest.importorskip("torch")

from torch import nn  # noqa: E402
from torch.nn import functional  # noqa: E402

from genbound.core.errors import InputError  # noqa: E402
from genbound.nn import PathSGD  # noqa: E402
from genbound.nn.running import seeded  # noqa: E402


@pytest.fixture(autouse=True)
def _seed():
    with seeded(0):
        yield


class Net(nn.Module):
    def __init__(self, forward, **parts):
        super().__init__()
        self.run = forward
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, x):
        return self.run(self, x)


# A unit is the list of the paths that reach it. A path is a tuple of its edges, and an edge is a
# number or (parameter name, index).
INPUT = [()]


def through(unit, *edges):
    return [(*path, *edges) for path in unit]


def dense(units, outputs, weight, bias=None):
    return [
        [path for i, unit in enumerate(units) for path in through(unit, (weight, (j, i)))]
        + ([((bias, (j,)),)] if bias else [])
        for j in range(outputs)
    ]


def added(first, second):
    return [a + b for a, b in zip(first, second, strict=True)]


def assert_kappas(model, example, outputs, **options):
    weights = {name: p.detach().double().numpy() for name, p in model.named_parameters()}
    expected = defaultdict(float)
    for path in itertools.chain(*outputs):
        values = [weights[e[0]][e[1]] if isinstance(e, tuple) else e for e in path]
        for at, edge in enumerate(path):
            if isinstance(edge, tuple):
                expected[edge] += math.prod(values[:at] + values[at + 1 :]) ** 2
    found = PathSGD(model, example, **options).scalings()
    assert found.keys() == weights.keys()
    for name, kappa in found.items():
        for index in itertools.product(*map(range, kappa.shape)):
            assert float(kappa[index]) == pytest.approx(expected[name, index], 1e-6), (name, index)


def test_dense_layers_with_biases_dropout_and_a_final_softmax():
    model = nn.Sequential(
        nn.Linear(3, 4), nn.ReLU(True), nn.Dropout(), nn.Linear(4, 2), nn.LogSoftmax(1)
    )
    hidden = dense([INPUT] * 3, 4, "0.weight", "0.bias")
    assert_kappas(model, torch.randn(5, 3), dense(hidden, 2, "3.weight", "3.bias"))


def test_residual_sums_constants_and_a_shared_layer():
    def forward(self, x):
        x = self.a(x)
        y = self.b(x.relu()) * 3
        y += x
        return (y / 2 - self.b(y)) @ self.c.T

    model = Net(forward, a=nn.Linear(2, 2), b=nn.Linear(2, 2), c=nn.Parameter(torch.randn(3, 2)))
    x = dense([INPUT] * 2, 2, "a.weight", "a.bias")
    y = added([through(unit, 3) for unit in dense(x, 2, "b.weight", "b.bias")], x)
    z = added([through(unit, 0.5) for unit in y], dense(y, 2, "b.weight", "b.bias"))
    assert_kappas(model, torch.randn(1, 2), dense(z, 3, "c"))


@pytest.mark.parametrize(
    ("pool", "windows", "averages"),
    [
        (nn.MaxPool1d(2), [[0, 1], [2, 3]], False),
        (nn.MaxPool1d(3, 3, ceil_mode=True), [[0, 1, 2], [3, 4]], False),
        (nn.MaxPool1d(2, dilation=2), [[0, 2], [2, 4]], False),
        (nn.AvgPool1d(3, 3, 1, count_include_pad=False), [[0, 1], [2, 3, 4]], True),
        (nn.AdaptiveAvgPool1d(2), [[0, 1, 2], [2, 3, 4]], True),
        (nn.AdaptiveMaxPool1d(3), [[0, 1], [1, 2, 3], [3, 4]], False),
        (Net(lambda _, x: x.mean(2)), [range(5)], True),
        (Net(lambda _, x: x.max(dim=2).values), [range(5)], False),
        (Net(lambda _, x: functional.max_pool2d(x[:, :, None], (1, 2))), [[0, 1], [2, 3]], False),
    ],
)
def test_convolution_batch_norm_and_pooling(pool, windows, averages):
    norm = nn.BatchNorm1d(2)
    for values in (norm.weight.data, norm.bias.data, norm.running_mean, norm.running_var):
        values.uniform_(0.5, 2)
    head = nn.Linear(2 * len(windows), 2)
    model = nn.Sequential(nn.Conv1d(1, 2, 3, padding=1), norm, nn.ReLU(), pool, nn.Flatten(), head)

    def unit(channel, at):
        taps = [(("0.weight", (channel, 0, k)),) for k in range(3) if 0 <= at + k - 1 < 5]
        centred = [*taps, (("0.bias", (channel,)),), (float(norm.running_mean[channel]),)]
        gain = (float(norm.running_var[channel]) + norm.eps) ** -0.5, ("1.weight", (channel,))
        return [*through(centred, *gain), (("1.bias", (channel,)),)]

    pooled = [
        [path for at in window for path in through(unit(c, at), 1 / len(window) ** averages)]
        for c in range(2)
        for window in windows
    ]
    assert_kappas(model, torch.randn(4, 1, 5), dense(pooled, 2, "5.weight", "5.bias"))


def unrolled(sequence, suffix=""):
    states, state = [], [[], []]
    for units in sequence:
        entering = dense(units, 2, f"rnn.weight_ih{suffix}", f"rnn.bias_ih{suffix}")
        state = added(entering, dense(state, 2, f"rnn.weight_hh{suffix}", f"rnn.bias_hh{suffix}"))
        states.append(state)
    return states


@pytest.mark.parametrize("batch_first", [True, False])
def test_a_stacked_rnn_in_both_directions(batch_first):
    rnn = nn.RNN(1, 2, 2, "relu", batch_first=batch_first, bidirectional=True)
    sequence, ends = [[INPUT]] * 3, []
    for layer in ("_l0", "_l1"):
        ahead, back = unrolled(sequence, layer), unrolled(sequence[::-1], f"{layer}_reverse")[::-1]
        sequence = [a + b for a, b in zip(ahead, back, strict=True)]
        ends += ahead[-1] + back[0]
    example = torch.randn(5, 3, 1) if batch_first else torch.randn(3, 5, 1)
    outputs = [*itertools.chain(*sequence), *ends]
    model = Net(lambda self, x: self.rnn(x), rnn=rnn)
    assert_kappas(model, example, outputs, batch_dim=0 if batch_first else 1)


def test_a_cell_in_a_loop_over_embedded_tokens():
    def forward(self, tokens):
        state = None
        for x in self.table(tokens).unbind(1):
            state = self.rnn(x, state)
        return state

    model = Net(forward, table=nn.Embedding(3, 1), rnn=nn.RNNCell(1, 2, nonlinearity="relu"))
    embedded = [[(("table.weight", (token, 0)),) for token in range(3)]]
    assert_kappas(model, torch.randint(3, (4, 3)), unrolled([embedded] * 3)[-1])


def test_an_rnn_that_starts_from_a_learnt_state():
    rnn, start = nn.RNN(1, 2, nonlinearity="relu", bias=False), nn.Parameter(torch.randn(2))
    model = Net(lambda self, x: self.rnn(x, self.h.expand(1, x.shape[1], 2))[1], rnn=rnn, h=start)
    state = [[(("h", (i,)),)] for i in range(2)]
    for _ in range(3):
        state = added(dense([INPUT], 2, "rnn.weight_ih_l0"), dense(state, 2, "rnn.weight_hh_l0"))
    assert_kappas(model, torch.randn(3, 4, 1), state, batch_dim=1)


def test_bytes_count_as_inputs_whatever_their_values_and_an_operand_may_be_a_keyword():
    def forward(self, pixels):
        x = pixels.flatten(1).float() / 255
        return torch.add(self.a(x), other=self.b(x))

    model, x = Net(forward, a=nn.Linear(2, 2), b=nn.Linear(2, 2)), [through(INPUT, 1 / 255)] * 2
    outputs = added(dense(x, 2, "a.weight", "a.bias"), dense(x, 2, "b.weight", "b.bias"))
    assert_kappas(model, torch.tensor([[[0, 7]]], dtype=torch.uint8).numpy(), outputs)


def test_a_whole_number_as_a_factor_is_squared_like_any_other():
    model = Net(lambda self, x: self.a(x) * torch.tensor([2, 3]), a=nn.Linear(2, 2, bias=False))
    units = zip(dense([INPUT] * 2, 2, "a.weight"), (2, 3), strict=True)
    assert_kappas(model, torch.randn(1, 2), [through(unit, factor) for unit, factor in units])


def assign(_, x):
    out = torch.zeros(len(x), 4, 4)
    out[:] = x
    return out


@pytest.mark.parametrize(
    ("layer", "named"),
    [
        (nn.Tanh(), r"tanh in layer '1' \(Tanh\)"),
        (nn.ReLU6(), r"in layer '1' \(ReLU6\)"),
        (nn.LayerNorm(4), r"layer_norm in layer '1' \(LayerNorm\)"),
        (nn.LSTM(4, 4, batch_first=True), r"lstm in layer '1' \(LSTM\)"),
        (nn.RNN(4, 4, batch_first=True), "a tanh recurrence"),
        (nn.RNN(4, 4, nonlinearity="relu"), "batch_dim=1"),
        (nn.BatchNorm1d(4, track_running_stats=False), "without running statistics"),
        (nn.Sequential(nn.Sigmoid(), nn.Linear(4, 4)), "sigmoid before the output"),
        (Net(lambda _, x: x * x), "product of two activations"),
        (Net(lambda _, x: x / x.sum()), "division by an activation"),
        (Net(lambda _, x: x if x.sum() else -x), "a branch"),
        (Net(assign), "assignment"),
        (nn.Linear(3, 3), "fails on one row"),
    ],
)
def test_what_has_no_paths_is_refused_by_name(layer, named):
    model = nn.Sequential(nn.Linear(4, 4), layer)
    with pytest.raises(InputError, match=named):
        PathSGD(model, torch.randn(2, 4, 4))
    assert all(module.training and not module._forward_hooks for module in model.modules())

import itertools

import pytest

pytest.importorskip("torch")

import torch
from torch import nn

from genbound.nn.measures.layers import fourier_bound, lanczos_estimate
from genbound.nn.measures.tracing import trace
from tests.nn.measures.networks import matrix_of, randomised

SETTINGS = [
    {"kernel_size": 3, "padding": 1},
    {"kernel_size": (2, 3), "padding": "same", "dilation": (1, 2)},
    {"kernel_size": 3, "padding": 1, "stride": 2, "groups": 2},
    {"kernel_size": (3, 2), "padding": (2, 0), "stride": (3, 2), "dilation": 2},
    {"kernel_size": 1, "padding": 3, "stride": 2},
    {"kernel_size": 5, "padding": 4},
    {"kernel_size": 4, "padding": "valid", "stride": 3},
]
MODES = ["zeros", "circular", "reflect", "replicate"]

pytestmark = pytest.mark.filterwarnings("ignore:Using padding='same'")


def only_layer(module, *shape):
    graph = trace(nn.Sequential(module, nn.Flatten()), torch.ones(2, *shape, dtype=torch.float64))
    (layer,) = graph.layers.values()
    return layer


def assert_matches_its_matrix(module, *shape):
    layer, (matrix, offset) = only_layer(module, *shape), matrix_of(module, *shape)
    norms, true = layer.norms("", None), float(torch.linalg.matrix_norm(matrix, 2))
    assert norms.spectral == pytest.approx(true, rel=1e-9)
    assert true <= norms.spectral_bound <= true * (1 + 1e-6)
    assert norms.frobenius == pytest.approx(float(matrix.norm()))
    assert norms.norm_2_1 == pytest.approx(float(matrix.norm(dim=1).sum()))
    assert layer.bias_norm(2) == pytest.approx(float(offset.norm()))
    return layer, true


@pytest.mark.parametrize(("settings", "mode"), list(itertools.product(SETTINGS, MODES)))
def test_a_convolution_has_the_norms_of_its_unrolled_matrix(settings, mode):
    for seed, shape in enumerate([(4, 6, 8), (4, 7, 5)]):
        module = randomised(nn.Conv2d(4, 2 + 4 * seed, padding_mode=mode, **settings), seed)
        layer, true = assert_matches_its_matrix(module, *shape)
        assert true <= fourier_bound(layer)
        assert true * 0.995 <= lanczos_estimate(layer) <= true * (1 + 1e-5)


@pytest.mark.parametrize("mode", MODES)
def test_one_dimension(mode):
    module = randomised(nn.Conv1d(3, 6, 4, 2, padding=3, dilation=2, groups=3, padding_mode=mode))
    layer, true = assert_matches_its_matrix(module, 3, 17)
    assert true <= fourier_bound(layer)


def test_a_dense_layer_at_each_position_and_a_lone_batch_norm():
    assert_matches_its_matrix(randomised(nn.Linear(3, 4)), 5, 3)
    assert_matches_its_matrix(randomised(nn.BatchNorm2d(3)), 3, 2, 4)


def test_a_kernel_of_ones_is_not_given_the_norm_of_its_reshaped_matrix():
    module = nn.Conv2d(1, 1, 3, padding=1).double()
    nn.init.ones_(module.weight)
    layer = only_layer(module, 1, 8, 8)
    assert layer.norms("", None).spectral == pytest.approx(8.2909, abs=1e-4)
    assert fourier_bound(layer) == pytest.approx(9)


@pytest.mark.parametrize("stride", [1, 2])
def test_the_fourier_bound_is_exact_on_a_torus(stride):
    module = randomised(nn.Conv2d(3, 4, 3, stride, padding=1, padding_mode="circular"))
    layer, true = assert_matches_its_matrix(module, 3, 6, 8)
    assert fourier_bound(layer) == pytest.approx(true, rel=1e-6)


def test_a_large_convolution_is_bracketed_closely(monkeypatch):
    monkeypatch.setattr("genbound.nn.measures.layers._ENTRIES_AT_ONCE", 100)
    module = randomised(nn.Conv2d(3, 3, 3, padding=1))
    norms = only_layer(module, 3, 14, 14).norms("", None)
    true = float(torch.linalg.matrix_norm(matrix_of(module, 3, 14, 14)[0], 2))
    assert true * 0.999 <= norms.spectral <= true * (1 + 1e-5) < norms.spectral_bound < true * 1.04


@pytest.mark.parametrize(
    "pool",
    [
        nn.AvgPool2d(2),
        nn.AvgPool2d(3, 2, 1, ceil_mode=True, count_include_pad=False),
        nn.AvgPool2d(3, 1, 1, divisor_override=2),
        nn.AdaptiveAvgPool2d((3, 4)),
        nn.AdaptiveAvgPool2d(1),
        nn.ReplicationPad2d(2),
    ],
    ids=str,
)
def test_a_fixed_linear_map_has_the_sums_and_weights_of_its_matrix(pool):
    model = randomised(nn.Sequential(nn.Conv2d(1, 1, 1), pool, nn.Flatten()))
    step = trace(model, torch.ones(2, 1, 5, 6, dtype=torch.float64)).steps[2]
    matrix, _ = matrix_of(pool, 1, 5, 6)
    assert step.operation.gain >= float(torch.linalg.matrix_norm(matrix, 2)) * (1 - 1e-12)
    assert step.operation.column_sum == pytest.approx(float(matrix.sum(0).max()))
    weights = torch.ones(step.shape, dtype=torch.float64) * step.operation.weight
    assert weights.flatten().allclose(matrix.amax(1))


@pytest.mark.parametrize(
    "pool",
    [
        nn.MaxPool2d(2),
        nn.MaxPool2d(3, 2, 1),
        nn.MaxPool2d(2, 2, dilation=2),
        nn.MaxPool2d(2, 2, dilation=3),
        nn.AdaptiveMaxPool2d(4),
    ],
    ids=str,
)
def test_a_max_pool_stretches_a_spike_by_just_its_gain(pool):
    model = randomised(nn.Sequential(nn.Conv2d(1, 1, 1), pool, nn.Flatten()))
    gain = trace(model, torch.ones(2, 1, 7, 7, dtype=torch.float64)).steps[2].operation.gain
    stretch = float(matrix_of(pool, 1, 7, 7)[0].norm(dim=0).max())
    assert stretch == gain

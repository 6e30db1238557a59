import copy
import json
import math

import numpy as np
import pytest

pytest.importorskip("torch")

import torch
from matplotlib.figure import Figure
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from genbound.core.diagnostic import Diagnostic
from genbound.core.errors import InputError
from genbound.nn import measure
from tests.nn.measures.networks import Forward, measured, mlp, residual_network, rows_for


def test_a_loader_gives_what_its_rows_give_and_nothing_of_the_callers_changes():
    model = residual_network().float()
    X, y = rows_for(residual_network(), 2, 4, 4)
    model.train().stem.requires_grad_(False)
    weights, state = copy.deepcopy(model.state_dict()), torch.get_rng_state()
    loader = DataLoader(TensorDataset(X.float(), y), batch_size=7, shuffle=True, drop_last=True)
    result = measure(model, loader)
    assert result.n_rows == 40
    assert result.to_dict() == measure(model, (X.float(), y)).to_dict()
    assert model.training
    assert all(parameter.grad is None for parameter in model.parameters())
    assert all(map(torch.equal, weights.values(), model.state_dict().values()))
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("context", [torch.no_grad, torch.inference_mode])
def test_it_works_where_gradients_are_off(context):
    model = residual_network()
    expected = measured(model, 2, 4, 4, sharpness=True).to_dict()
    with context():
        assert measured(model, 2, 4, 4, sharpness=True).to_dict() == expected


def test_whole_numbers_as_inputs_and_half_precision_weights():
    X, y = np.arange(24, dtype=np.uint8).reshape(6, 4), [0, 1, 2] * 2
    model = mlp(4, 5, 3).bfloat16()
    plain = measure(copy.deepcopy(model).float(), (X.astype(np.float32), y))
    assert measure(model, (X, y)).margins == pytest.approx(plain.margins)
    converting = Forward(lambda m, x: m.inner(x.float() / 1), inner=model)
    assert measure(converting, (X, y)).margins == pytest.approx(plain.margins)


def test_initial_weights_may_be_a_module_or_its_state():
    model, start = mlp(4, 5, 3), mlp(4, 5, 3, seed=1)
    result = measured(model, 4, initial=start)
    assert result.to_dict() == measured(model, 4, initial=start.state_dict()).to_dict()
    assert "initial weights" in result.bounds["spectral"].assumptions[-1]
    assert "distance_from_initial" not in measured(model, 4).measures.values


def test_a_layer_of_zeros_is_measured():
    model = mlp(4, 5, 3, bias=False)
    nn.init.zeros_(model[0].weight)
    result = measured(model, 4, sharpness=True)
    assert result.measures.values["training_error"] == 1
    assert all(bound.vacuous for bound in result.bounds.values())
    assert not result.normalised_margins.any()
    json.dumps(result.to_dict(), allow_nan=False)


def test_the_result_as_text_json_and_html():
    model = nn.Sequential()
    model.add_module("<a>", mlp(4, 5, 3, activation=nn.Tanh))
    X, y = rows_for(model, 4)
    result = measure(model, (X, (y + 1) % 3), sharpness_rows=10)
    assert isinstance(result.measures, Diagnostic)
    saved = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert float(saved["measures"]["values"]["log10_path_norm_2_over_margin"]) == math.inf
    assert saved["measures"]["values"]["sharpness_rows"] == 10
    for shown in (str(result), result._repr_html_()):
        for words in ("vacuous: 10^", "refused", "(Tanh)", "not certificates", "independent draws"):
            assert words in shown
    assert "<a>" not in result._repr_html_()


def test_the_margins_are_drawn_on_the_given_axes():
    result, ax = measured(mlp(4, 5, 3), 4), Figure().subplots()
    assert result.plot(ax, label="one") is result.plot(ax, normalised=False) is ax
    assert ax.lines[0].get_xdata() == pytest.approx(np.sort(result.normalised_margins))
    assert ax.lines[1].get_xdata() == pytest.approx(np.sort(result.margins))
    assert ax.lines[1].get_ydata()[[0, -1]].tolist() == [1 / 40, 1]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"delta": 5}, "delta"),
        ({"input_norm": 0}, "input_norm is 0"),
        ({"input_norm": 1}, "a row has the norm"),
        ({"sharpness_rows": 0.5}, "sharpness_rows"),
        ({"random_state": -1}, "seed"),
        ({"initial": mlp(4, 6, 3)}, "this network, or its state_dict"),
        ({"initial": "weights.pt"}, "this network, or its state_dict"),
        ({"initial": mlp(4, 5, 3).state_dict()}, "holds the trained weights"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        measured(mlp(4, 5, 3), 4, **settings)


def test_bad_rows_and_weights_are_named():
    model, X = mlp(4, 5, 3), torch.ones(2, 4)
    with pytest.raises(InputError, match="label 3"):
        measure(model, (X, [0, 3]))
    with pytest.raises(InputError, match="only one row"):
        measure(model, (X[:1], [0]))
    with pytest.raises(InputError, match=r"torch\.nn\.Module"):
        measure(model.state_dict(), (X, [0, 1]))
    nn.init.constant_(model[2].bias, math.nan)
    with pytest.raises(InputError, match=r"'2' \(Linear\) holds NaN"):
        measure(model, (X, [0, 1]))

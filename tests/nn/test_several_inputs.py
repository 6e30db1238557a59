"""Dicts, tuples and a transformer's outputs, on every route to a certificate."""

import copy

import numpy as np
import pytest

pytest.importorskip("torch")

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import genbound
from genbound.nn import (
    Stochastic,
    certify_compressed,
    certify_trained,
    fit_stochastic,
    fit_subspace,
    measure,
)
from genbound.nn.rows import as_rows
from genbound.nn.stochastic.parameters import reinitialise
from genbound.nn.subspace.losses import NextToken

SOURCE = torch.Generator().manual_seed(0)
LEFT, RIGHT = torch.randn(2, 240, 3, generator=SOURCE)
Y = (LEFT[:, 0] > RIGHT[:, 0]).long()
TOKENS = {
    "input_ids": torch.randint(2, 400, (240, 20), generator=SOURCE),
    "attention_mask": torch.ones(240, 20, dtype=torch.int64),
}


class Pair(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(6, 2)

    def forward(self, right, left):
        return {"logits": self.layer(torch.cat([left, right], 1))}


class Whole(Pair):
    def forward(self, batch):
        return super().forward(**batch)


def bert():
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": 8, "num_attention_heads": 2, "intermediate_size": 8}
    config = transformers.BertConfig(vocab_size=400, num_hidden_layers=1, **sizes)
    return transformers.BertForSequenceClassification(config)


def after_a_step(model, data):
    initial = copy.deepcopy(model)
    [*model.parameters()][-1].data += 0.1
    return certify_trained(model, initial, data, steps=2, slack=0.2)


KEPT = {"keep_weights": True}
ROUTES = {
    "stochastic": lambda m, data: fit_stochastic(m, data, steps=2, slack=0.2, **KEPT),
    "learnt": lambda m, data: fit_stochastic(
        m, data, prior="learnt", train_prior=lambda *_: None, steps=2, slack=0.2, **KEPT
    ),
    "own loop": lambda m, data: Stochastic(m, data, **KEPT).certify(deterministic=True),
    "trained": after_a_step,
    "compressed": lambda m, data: certify_compressed(m, data, initial=copy.deepcopy(m), steps=0),
    "subspace": lambda m, data: fit_subspace(m, data, rank=1, steps=3, **KEPT),
}
NETWORKS = {
    "tuple": (Pair, (RIGHT, LEFT)),
    "dict": (Pair, {"right": RIGHT, "left": LEFT}),
    "one dict": (Whole, {"right": RIGHT, "left": LEFT}),
    "transformer": (bert, TOKENS),
}


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("network", NETWORKS)
def test_it_is_certified_saved_and_verified(network, route, tmp_path):
    build, X = NETWORKS[network]
    result = ROUTES[route](build(), (X, Y))
    assert (result.certificate_.n_rows, len(result.predict(X))) == (
        120 if route == "learnt" else 240,
        240,
    )
    result.save(tmp_path / "result")
    assert genbound.verify(tmp_path / "result", (X, Y), model=build()).level == "replay"


def test_every_form_of_the_rows_is_read_alike():
    named = {"right": RIGHT, "left": LEFT}
    items = [{"left": a, "right": b, "labels": y} for a, b, y in zip(LEFT, RIGHT, Y, strict=True)]
    forms = (named, Y), {**named, "labels": Y}, DataLoader(items, 7, shuffle=True)
    assert len({as_rows(form).digest() for form in forms}) == 1
    pairs = [((a, b), y) for a, b, y in zip(RIGHT, LEFT, Y, strict=True)]
    forms = ((RIGHT, LEFT), Y), TensorDataset(RIGHT, LEFT, Y), DataLoader(pairs, 7)
    assert len({as_rows(form).digest() for form in forms}) == 1


def test_texts_that_nearly_repeat_are_one_draw():
    thrice = {name: part.repeat(3, 1) for name, part in TOKENS.items()}
    thrice["input_ids"][:, 0] = torch.randint(2, 400, (720,), generator=SOURCE)
    assert ROUTES["subspace"](bert(), (thrice, Y.repeat(3))).certificate_.n_rows == 240


def test_a_transformer_gets_every_measure_that_needs_no_theorem():
    model = bert().eval()
    initial = copy.deepcopy(model)
    model.classifier.weight.data += 0.25
    found = measure(model, (TOKENS, Y), initial=initial, sharpness_rows=32)
    logits = model(**TOKENS).logits.detach()
    assert found.margins == pytest.approx((logits.diff()[:, 0] * (2 * Y - 1)).numpy(), abs=1e-6)
    assert found.measures.values["distance_from_initial"] == pytest.approx(1)
    assert found.measures.values["worst_case_sharpness"] > 0
    assert found.layers[-1].spectral == pytest.approx(
        np.linalg.norm(model.classifier.weight.detach(), 2)
    )
    assert found.bounds == {}
    assert "Attention) multiplies inputs by inputs" in found.refused["spectral"]
    assert "No norm bound covers" in str(found)
    assert found.to_dict()["normalised_margin_percentiles"] == {}


class InOrder(Pair):
    def forward(self, batch):
        return super().forward(*batch.values())


def test_a_dicts_order_changes_no_hash_and_a_network_that_reads_it_is_refused():
    one, other = {"right": RIGHT, "left": LEFT}, {"left": LEFT, "right": RIGHT}
    assert as_rows((one, Y)).digest() == as_rows((other, Y)).digest()
    with pytest.raises(genbound.InputError, match="order of its dict's keys"):
        fit_subspace(InOrder(), (one, Y), steps=2)


def test_a_transformer_is_initialised_afresh_from_its_configuration():
    first, second = (fit_subspace(bert(), (TOKENS, Y), steps=2).certificate_ for _ in range(2))
    assert first.model.sha256 == second.model.sha256


def test_what_follows_left_padding_is_not_predicted():
    transformers = pytest.importorskip("transformers")
    config = transformers.GPT2Config(
        vocab_size=400, n_embd=8, n_layer=1, n_head=2, attn_implementation="eager"
    )
    mask = (torch.arange(20) >= torch.arange(240)[:, None] % 11).long()
    texts = {**TOKENS, "attention_mask": mask}
    counted = NextToken("next-token", 0.05).rows(texts).y[:, 1:] >= 0
    assert counted.equal(mask[:, :-1] > 0)
    model = transformers.GPT2LMHeadModel(config)
    result = fit_subspace(model, texts, loss="next-token", steps=2, independent=True)
    assert result.certificate_.risk_bound > np.log2(398)


def test_left_padding_that_reads_ahead_is_refused_wherever_its_rows_are():
    class SeesAllFromPadding(nn.Module):
        def forward(self, tokens, mask):
            return ((1 - mask) * tokens.sum(1, True))[..., None] * torch.linspace(0, 1, 400)

    mask = (torch.arange(20) >= torch.arange(240)[:, None] // 24).long()
    loss, tokens = NextToken("next-token", 0.05), TOKENS["input_ids"]
    rows = loss.rows(((tokens, mask), tokens.where(mask > 0, -100)))
    with pytest.raises(genbound.InputError, match="depends on later tokens"):
        loss.measure(SeesAllFromPadding(), rows)


def test_a_configuration_that_loads_weights_is_not_taken_for_fresh(monkeypatch):
    trained = bert().bert.state_dict()
    monkeypatch.setattr(type(bert()), "post_init", lambda self: self.bert.load_state_dict(trained))
    model, name = bert(), "embeddings.word_embeddings.weight"
    assert model.bert.get_parameter(name).equal(trained[name])
    with pytest.raises(genbound.InputError, match="cannot be initialised afresh"):
        reinitialise(model, 0)


def test_weights_that_always_start_the_same_are_fresh():
    transformers = pytest.importorskip("transformers")
    config = transformers.MambaConfig(vocab_size=20, hidden_size=8, num_hidden_layers=1)
    model = transformers.MambaForCausalLM(config)
    start = (decay := model.backbone.layers[0].mixer.A_log.data).clone()
    decay += 1
    reinitialise(model, 0)
    assert decay.equal(start)


def test_a_layer_with_weight_norm_is_initialised_afresh():
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": 16, "num_attention_heads": 2, "intermediate_size": 8}
    config = transformers.Wav2Vec2Config(num_hidden_layers=1, conv_dim=(4,) * 7, **sizes)
    layer = (model := transformers.Wav2Vec2Model(config)).encoder.pos_conv_embed.conv
    before = layer.weight.clone()
    reinitialise(model, 0)
    assert layer.weight.isfinite().all()
    assert not layer.weight.equal(before)


def test_a_subclass_that_loads_weights_as_it_is_built_forgets_them():
    trained = bert().bert
    trained.embeddings.word_embeddings.weight.data.fill_(7)

    class Loading(pytest.importorskip("transformers").BertPreTrainedModel):
        def __init__(self, config):
            super().__init__(config)
            self.bert = copy.deepcopy(trained)

    reinitialise(model := Loading(trained.config), 0)
    assert model.bert.embeddings.word_embeddings.weight.max() < 1

import json
import shutil

import pytest
from PIL import Image

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

from genbound.core.errors import CheckFailed, InputError  # noqa: E402
from genbound.nn.head import hub  # noqa: E402
from genbound.nn.head.backbone import Backbone  # noqa: E402
from genbound.nn.head.model import HeadModel  # noqa: E402
from genbound.nn.rows import Rows  # noqa: E402
from genbound.nn.running import seeded  # noqa: E402

LAYERS = {"hidden_size": 8, "num_hidden_layers": 3, "num_attention_heads": 2}
CONFIGS = {
    "resnet": {"embedding_size": 4, "hidden_sizes": [4, 8, 8], "depths": [1, 1, 1]},
    "vit": {**LAYERS, "intermediate_size": 8, "image_size": 32, "patch_size": 16},
    "dinov2": {**LAYERS, "image_size": 28, "patch_size": 14},
    "vit_mae": {**LAYERS, "intermediate_size": 8, "image_size": 32, "patch_size": 16},
    "bert": {**LAYERS, "intermediate_size": 8, "vocab_size": 10},
}


def saved(kind, folder, seed=0):
    config = transformers.AutoConfig.for_model(kind, **CONFIGS[kind])
    with seeded(seed):
        transformers.AutoModel.from_config(config).save_pretrained(folder)
    return str(folder)


@pytest.mark.parametrize("kind", ["resnet", "vit", "dinov2"])
def test_a_backbone_adds_features_and_survives_saving(stripes, fit, tmp_path, kind):
    rows = Rows(*stripes(60))
    model = fit(rows.X, rows.y, backbone=saved(kind, tmp_path))
    assert len(model.weights()["head"]) > len(fit(rows.X, rows.y).weights()["head"])
    loaded = HeadModel.from_saved(model.weights(), model.to_state(), None)
    assert loaded.evidence(rows) == pytest.approx(model.evidence(rows))
    features = loaded.network.features
    assert torch.allclose(features(rows.X[:1]), features(rows.X)[:1], atol=1e-5)


def test_other_weights_are_refused_and_are_not_resumed(stripes, fit, tmp_path):
    rows, backbone = stripes(40), saved("resnet", tmp_path / "net")
    model = fit(*rows, backbone=backbone, folder=tmp_path / "work")
    saved("resnet", tmp_path / "net", seed=1)
    with pytest.raises(CheckFailed, match="not those that were certified"):
        HeadModel.from_saved(model.weights(), model.to_state(), None)
    after, fresh = (fit(*rows, backbone=backbone, folder=f) for f in (tmp_path / "work", None))
    assert torch.equal(after.weights()["head"], fresh.weights()["head"])
    shutil.rmtree(backbone)
    with pytest.raises(InputError, match="does not exist"):
        HeadModel.from_saved(model.weights(), model.to_state(), None)


def test_fewer_operations_buy_a_smaller_view(tmp_path):
    name = saved("resnet", tmp_path)
    rich, poor = (Backbone.affordable(name, 64, operations) for operations in (1e12, 0))
    assert (rich.side, rich.depth) == (224, 3)
    assert (poor.side, poor.depth) == (48, 1)


def test_a_dear_network_still_sees_few_images_whole(tmp_path):
    sizes = {"embedding_size": 128, "hidden_sizes": [512, 8], "depths": [1, 1]}
    config = transformers.ResNetConfig(layer_type="basic", **sizes)
    with seeded(0):
        transformers.ResNetModel(config).save_pretrained(tmp_path)
    view = Backbone.affordable(str(tmp_path), 32, 3.75e9)
    assert (view.side, view.depth, view.mirrored) == (224, 2, False)
    assert view._operations() > 4 * 3.75e9


@pytest.mark.parametrize("kind", ["resnet", "vit", "dinov2"])
def test_the_usual_pooled_output_leads_the_features(tmp_path, kind):
    view = Backbone.affordable(saved(kind, tmp_path), 224, 1e10)
    light = torch.rand(2, 3, 224, 224, generator=torch.Generator().manual_seed(0))
    values = view.pretrained.normalisation.applied(light)
    options = {"interpolate_pos_encoding": True} if kind == "vit" else {}
    output = view.pretrained.model(values, **options)
    usual = output.last_hidden_state[:, 0] if kind == "vit" else output.pooler_output.flatten(1)
    assert torch.allclose(view.maps(light)[-1].flatten(1), usual, atol=1e-4)
    *others, own = (scale for _, scale in view.families)
    assert own > max(others) + 1


@pytest.mark.parametrize(("kind", "mirrored"), [("resnet", True), ("dinov2", False)])
def test_only_convolutions_spend_a_small_budget_on_the_mirror_image(tmp_path, kind, mirrored):
    view = Backbone.affordable(saved(kind, tmp_path), 8, 1e9)
    assert view.mirrored is Backbone.from_state(view.to_state()).mirrored is mirrored


def test_pickled_weights_are_never_opened(tmp_path):
    saved("resnet", tmp_path)
    (tmp_path / "model.safetensors").rename(tmp_path / "pytorch_model.bin")
    with pytest.raises(InputError, match="pickles are never loaded"):
        hub.load(str(tmp_path))


def test_a_folders_own_code_is_never_run(tmp_path):
    saved("resnet", tmp_path)
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    (tmp_path / "config.json").write_text(
        '{"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"}}'
    )
    with pytest.raises(InputError, match="remote code"):
        hub.load(str(tmp_path))
    assert not (tmp_path / "ran").exists()


def test_missing_weights_are_not_made_up(tmp_path):
    saved("resnet", tmp_path / "net")
    saved("vit", tmp_path / "other")
    shutil.copy(tmp_path / "other" / "model.safetensors", tmp_path / "net")
    with pytest.raises(InputError, match="has no weights for"):
        hub.load(str(tmp_path / "net"))


@pytest.fixture
def served(tmp_path, monkeypatch):
    """Stands in for Hugging Face: serves the folder `remote` through the folder `cache`."""
    remote, cache = tmp_path / "remote", tmp_path / "commit"
    remote.mkdir()
    cache.mkdir()

    def download(name, *, revision, allow_patterns, local_files_only=False):
        for pattern in [] if local_files_only else allow_patterns:
            for path in remote.glob(pattern):
                shutil.copy(path, cache)
        return str(cache)

    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    return remote, cache


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ('{"model_type": "bert"}', "no plain image model"),
        ('{"model_type": "whisper"}', "no plain image model"),
        ('{"architecture": "resnet18", "num_classes": 2, "pretrained_cfg": {}}', "format of timm"),
    ],
)
def test_another_kind_of_model_is_refused_before_its_weights_are_fetched(served, config, cause):
    remote, cache = served
    (remote / "config.json").write_text(config)
    (remote / "model.safetensors").touch()
    for name in ("some/model", str(remote)):
        with pytest.raises(InputError, match=f"{cause}.*microsoft/resnet-18$"):
            hub.load(name)
    assert not (cache / "model.safetensors").exists()


def test_a_saved_backbone_completes_a_partial_cache_and_then_needs_no_connection(served):
    remote, cache = served
    saved("resnet", remote)
    first = hub.load("some/model")
    (cache / "model.safetensors").unlink()
    assert hub.load(first.name, first.revision, first.sha256).sha256 == first.sha256
    (remote / "config.json").write_text("must not be fetched")
    assert hub.load(first.name, first.revision, first.sha256).sha256 == first.sha256


def test_a_backbone_that_stays_random_is_refused(tmp_path):
    with pytest.raises(InputError, match="other features each time"):
        Backbone.affordable(saved("vit_mae", tmp_path), 8, 1e9)


COLOUR = (200, 90, 30)
VIT = {"image_processor_type": "ViTImageProcessor"}
OWN = {"image_mean": [0.1, 0.2, 0.3], "image_std": [0.5, 0.4, 0.3]}


def with_settings(folder, plain=None, nested=None):
    if plain is not None:
        (folder / "preprocessor_config.json").write_text(json.dumps(plain))
    if nested is not None:
        (folder / "processor_config.json").write_text(json.dumps({"image_processor": nested}))
    return saved("resnet", folder)


def fed(view):
    """What the network is given for a pixel of `COLOUR`."""
    seen = []
    view.pretrained.model.register_forward_pre_hook(
        lambda _, __, named: seen.append(named["pixel_values"]), with_kwargs=True
    )
    view.maps((torch.tensor(COLOUR) / 255).view(1, 3, 1, 1).expand(1, 3, 8, 8))
    return seen[0][0, :, 0, 0].tolist()


@pytest.mark.parametrize(
    ("plain", "nested"),
    [
        (VIT, None),
        (VIT | OWN | {"do_normalize": False}, None),
        (VIT | {"do_normalize": False, "image_mean": None, "image_std": None}, None),
        (VIT | {"do_rescale": False, "image_mean": 120, "image_std": 60}, None),
        (None, VIT | OWN),
        (VIT, VIT | OWN),
        ({"image_processor_type": "MobileViTImageProcessor"}, None),
        ({"image_processor_type": "EfficientNetImageProcessor"}, None),
    ],
)
def test_pixels_are_scaled_as_by_the_models_own_processor(tmp_path, plain, nested):
    view = Backbone.affordable(with_settings(tmp_path, plain, nested), 8, 1e9)
    processor = transformers.AutoImageProcessor.from_pretrained(tmp_path)
    own = processor(Image.new("RGB", (8, 8), COLOUR), return_tensors="pt")["pixel_values"]
    assert fed(view) == pytest.approx(own[0, :, 99, 99].tolist(), abs=1e-5)
    (tmp_path / "processor_config.json").write_text(json.dumps({"image_processor": VIT}))
    assert fed(Backbone.from_state(json.loads(json.dumps(view.to_state())))) == fed(view)


@pytest.mark.parametrize(
    ("settings", "mean", "deviation"),
    [
        (OWN, *OWN.values()),
        (OWN | {"do_normalize": False}, [0], [1]),
        ({"do_rescale": False, "image_mean": 51, "image_std": 255}, [0.2], [1]),
        ({"image_mean": None, "image_std": None}, [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]),
    ],
)
def test_a_processor_that_cannot_run_has_its_settings_read(served, settings, mean, deviation):
    with_settings(served[0], nested=settings | {"image_processor_type": "Unknown"})
    found = hub.load("some/model").normalisation
    assert (found.mean, found.deviation) == (mean, deviation)


def test_a_deviation_of_zero_is_refused(tmp_path):
    with pytest.raises(InputError, match="image_std not 0"):
        hub.load(with_settings(tmp_path, VIT | {"image_std": [0, 0, 0]}))


def test_a_backbone_of_format_1_keeps_its_digest_and_its_scaling(tmp_path):
    name = with_settings(tmp_path, VIT | OWN | {"do_normalize": False})
    state = {"name": name, "revision": "", "sha256": hub.load(name).sha256, "side": 8, "depth": 3}
    with_settings(tmp_path, nested=VIT)
    then = [(c / 255 - m) / s for c, m, s in zip(COLOUR, *OWN.values(), strict=True)]
    assert fed(Backbone.from_state(state)) == pytest.approx(then, abs=1e-5)

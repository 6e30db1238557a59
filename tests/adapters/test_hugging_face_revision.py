"""A pipeline is described with the commit that it was loaded from, or with none."""

import pytest

from genbound.adapters import adapt

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

NAME, OLD, MAIN = "shop/sorter", "a" * 40, "b" * 40


@pytest.fixture
def publish(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)

    def publish(commit, seed, cache="cache"):
        torch.manual_seed(seed)
        config = transformers.ResNetConfig(embedding_size=4, hidden_sizes=[4], depths=[1])
        home = tmp_path / cache / "models--shop--sorter"
        model = transformers.ResNetForImageClassification(config)
        model.save_pretrained(home / "snapshots" / commit)
        (home / "refs").mkdir(exist_ok=True)
        (home / "refs" / "main").write_text(commit)

    return publish


def loaded(**options):
    kind = transformers.ResNetForImageClassification
    model = kind.from_pretrained(NAME, local_files_only=True, **options)
    vars(model.config).pop("_commit_hash", None)  # which older versions keep
    processor = transformers.ViTImageProcessor()
    return transformers.pipeline("image-classification", model, image_processor=processor)


@pytest.mark.parametrize(
    ("options", "commit"), [({}, MAIN), ({"revision": OLD}, OLD), ({"dtype": "bfloat16"}, MAIN)]
)
def test_the_commit_is_the_one_that_was_loaded(publish, options, commit):
    publish(OLD, seed=0)
    publish(MAIN, seed=1)
    assert adapt(loaded(**options)).description.endswith(f"{NAME} at {commit[:12]}")


def test_two_commits_with_the_same_weights_cannot_be_told_apart(publish):
    publish(OLD, seed=0)
    publish(MAIN, seed=0)
    assert adapt(loaded(revision=OLD)).description.endswith(NAME)


def test_a_model_from_another_cache_is_not_given_the_commit_in_this_one(publish, tmp_path):
    publish(OLD, seed=0)
    publish(MAIN, seed=1, cache="other")
    assert adapt(loaded(cache_dir=tmp_path / "other")).description.endswith(NAME)


def test_a_model_trained_since_it_was_loaded_has_no_commit(publish):
    publish(MAIN, seed=0)
    pipeline = loaded()
    pipeline.model.classifier[1].weight.data += 1
    assert adapt(pipeline).description.endswith(NAME)

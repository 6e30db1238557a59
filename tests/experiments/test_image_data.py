import gzip
from types import SimpleNamespace
from urllib.error import URLError

import numpy as np
import pytest
from sklearn import datasets

from genbound import InputError
from genbound.experiments.networks import data

RNG = np.random.default_rng(0)


def pictures(count, side=28):
    return RNG.integers(256, size=(count, side, side), dtype=np.uint8)


def write_idx(folder, prefix, count):
    folder.mkdir(exist_ok=True)
    labels = (np.arange(count) % 3).astype(np.uint8)
    for name, array in (("images-idx3", pictures(count)), ("labels-idx1", labels)):
        header = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
        (folder / f"{prefix}-{name}-ubyte.gz").write_bytes(gzip.compress(header + array.tobytes()))


def sizes(images):
    return len(images.train.y), len(images.test.y)


@pytest.fixture(autouse=True)
def debian(tmp_path, monkeypatch):
    monkeypatch.setattr(data, "DEBIAN_FOLDER", tmp_path / "debian")
    return tmp_path / "debian"


def test_an_idx_folder_keeps_its_own_test_set(tmp_path):
    write_idx(tmp_path, "train", 120)
    write_idx(tmp_path, "t10k", 30)
    images = data.own_images(tmp_path)
    assert sizes(images) == (120, 30)
    assert images.train.images.shape[1:] == (1, 14, 14)


def test_a_single_set_never_tests_on_its_training_images(tmp_path):
    write_idx(tmp_path, "t10k", 150)
    train, test = data.own_images(tmp_path).sample(1_000)
    assert (len(train.y), len(test.y)) == (120, 30)
    assert len(np.unique(np.vstack([train.X, test.X]), axis=0)) == 150


def test_each_image_is_scaled_by_itself_even_a_blank_one():
    images = np.stack([np.full((1, 8, 8), 7), np.arange(64).reshape(1, 8, 8)]).astype(np.uint8)
    X = data.Part(images, np.arange(2)).pixels().X
    assert X.dtype == np.float32
    assert [*X.mean(axis=1), *X.std(axis=1)] == pytest.approx([0, 0, 0, 1], abs=1e-6)


def test_the_usual_images_are_debians_or_downloaded_or_digits(debian, monkeypatch):
    found = SimpleNamespace(data=pictures(140).reshape(140, -1), target=np.tile(["0", "1"], 70))
    monkeypatch.setattr(datasets, "fetch_openml", lambda name, **options: found)
    images, notes = data.usual_images(offline=False)
    assert (images.source, sizes(images), notes) == ("OpenML", (120, 20), [])

    def fail(name, **options):
        raise URLError("no route")

    monkeypatch.setattr(datasets, "fetch_openml", fail)
    images, [note] = data.usual_images(offline=False)
    assert (images.name, "no route" in note) == ("digits", True)
    write_idx(debian, "train", 100)
    assert data.usual_images(offline=False)[0].source == "Debian"
    assert data.usual_images(offline=True)[0].name == "digits"


@pytest.mark.parametrize(("count", "classes"), [(99, 2), (100, 1), (101, 101)])
def test_impossible_sets_are_refused(tmp_path, count, classes):
    np.savez(tmp_path / "set.npz", X=pictures(count, 8), y=np.arange(count) % classes)
    with pytest.raises(InputError, match="at least 100 images"):
        data.own_images(tmp_path / "set.npz")


def test_label_noise_redraws_its_share_and_extends_a_smaller_one():
    rows = data.Rows(np.zeros((1_000, 1)), np.full(1_000, -1))
    none, some, more = (data.with_label_noise(rows, share, 10).y for share in (0, 0.2, 0.5))
    assert [(y >= 0).sum() for y in (none, some, more)] == [0, 200, 500]
    assert (more[some >= 0] == some[some >= 0]).all()

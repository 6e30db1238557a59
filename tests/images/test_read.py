import gzip
import os
import sys

import numpy as np
import pytest
from PIL import Image

from genbound import InputError
from genbound.images import Shape, from_arrays, read_images
from genbound.images.collection import assumed_shares, check_labelled

GREY = np.random.default_rng(0).integers(0, 256, (12, 9, 10), dtype=np.uint8)
COLOUR = np.random.default_rng(1).integers(0, 256, (12, 9, 10, 3), dtype=np.uint8)
LABELS = np.arange(12) % 3


def as_read(images):
    return images.pixels(images.usual_shape(64))


def write_idx(path, array):
    content = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
    content += array.astype(np.uint8).tobytes()
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)


def write_pictures(folder, pictures, labels, suffix=".png"):
    for number, (picture, label) in enumerate(zip(pictures, labels, strict=True)):
        (folder / str(label)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture).save(folder / str(label) / f"{number:02}{suffix}")


@pytest.mark.parametrize(
    "written",
    [GREY, GREY[:, None], GREY[..., None], GREY / 255, GREY.astype(float), GREY.astype(int)],
)
def test_every_way_to_store_grey_arrays_gives_the_same_pixels(written):
    assert np.array_equal(as_read(from_arrays(written)), GREY[:, None])


@pytest.mark.parametrize(
    "written", [COLOUR, COLOUR.transpose(0, 3, 1, 2), np.insert(COLOUR, 3, 255, axis=3)]
)
def test_colour_channels_may_come_first_or_last(written):
    assert np.array_equal(as_read(from_arrays(written)), COLOUR.transpose(0, 3, 1, 2))


def test_an_image_is_read_alike_whatever_the_other_images_are():
    mixed = np.concatenate([GREY[:1] / 255, GREY[1:].astype(float)])
    assert np.array_equal(as_read(from_arrays(mixed)), GREY[:, None])


@pytest.mark.parametrize(
    "written", [LABELS[:, None], LABELS.astype(float), np.eye(3)[LABELS], LABELS.astype(object)]
)
def test_labels_may_be_a_column_floats_or_one_hot(written):
    assert from_arrays(GREY, written).labels.tolist() == LABELS.tolist()


@pytest.mark.parametrize(
    ("X", "y", "cause"),
    [
        (GREY.reshape(12, -1), LABELS, "height, width"),
        (COLOUR[0], None, "that of one image"),
        (GREY, LABELS * 1e30, "too large"),
        (GREY, LABELS.astype(np.uint64) + 2**63, "too large"),
        (GREY - 127.5, LABELS, "without standardising"),
        (np.full((12, 9, 10), np.nan), LABELS, "pixels run from nan"),
        (GREY[:0], LABELS[:0], "holds no image"),
        (GREY, LABELS[1:], "one label for each of 12"),
        (GREY, LABELS / 2, "gaps or fractions"),
        (GREY, np.array([None, *"abababababa"]), "gaps or mixed"),
        ([GREY[0], GREY[1, 1:]], [0, 1], "differ in size"),
    ],
)
def test_arrays_that_are_no_labelled_images_are_refused(X, y, cause):
    with pytest.raises(InputError, match=cause):
        from_arrays(X, y)


def test_labels_that_are_no_utf8_stay_apart():
    written = np.array(["bär".encode("latin-1"), "bör".encode("latin-1"), "bär".encode()])
    assert from_arrays(GREY[:3], written).labels.tolist() == [r"b\xe4r", r"b\xf6r", "bär"]


def test_an_npz_file_may_name_its_arrays_in_either_case(tmp_path):
    np.savez_compressed(tmp_path / "a.npz", x=GREY, Y=LABELS)
    assert read_images(tmp_path / "a.npz").labels.tolist() == LABELS.tolist()


def test_a_bad_npz_file_is_refused_with_its_cause(tmp_path):
    np.savez(tmp_path / "keras.npz", x_train=GREY, y_train=LABELS)
    np.savez(tmp_path / "pickled.npz", X=GREY, y=LABELS.astype(object))
    (tmp_path / "cut.npz").write_bytes((tmp_path / "keras.npz").read_bytes()[:300])
    for name, cause in [
        ("keras", "x_train, y_train"),
        ("pickled", "savez"),
        ("cut", "cannot read"),
    ]:
        with pytest.raises(InputError, match=cause):
            read_images(tmp_path / f"{name}.npz")


@pytest.mark.parametrize("ending", ["-idx3-ubyte", ".idx3-ubyte", "-idx3-ubyte.gz"])
def test_an_idx_folder_has_two_sets_and_a_file_names_one(tmp_path, ending):
    for prefix, rows in [("train", slice(8)), ("t10k", slice(8, None))]:
        write_idx(tmp_path / f"{prefix}-images{ending}", GREY[rows])
        write_idx(tmp_path / f"{prefix}-labels{ending.replace('3', '1')}", LABELS[rows])
    assert np.array_equal(as_read(read_images(tmp_path))[:, 0], GREY[:8])
    assert read_images(tmp_path, "test").labels.tolist() == LABELS[8:].tolist()
    assert len(read_images(tmp_path / f"t10k-images{ending}")) == 4


def test_a_cut_or_incomplete_idx_folder_is_refused(tmp_path):
    file = tmp_path / "train-images-idx3-ubyte"
    write_idx(file, GREY)
    with pytest.raises(InputError, match="lacks the idx file of the train-labels"):
        read_images(tmp_path)
    file.write_bytes(file.read_bytes()[:-5])
    with pytest.raises(InputError, match="cut short"):
        read_images(tmp_path, labelled=False)


def test_a_folder_for_each_class_ignores_clutter_and_says_what_it_left_out(tmp_path):
    write_pictures(tmp_path, COLOUR, LABELS, ".PNG")
    for name in (".DS_Store", "0/._00.PNG", "1/Thumbs.db", "notes.txt"):
        (tmp_path / name).write_bytes(b"?")
    images = read_images(tmp_path)
    order = np.argsort(LABELS, kind="stable")
    assert np.array_equal(as_read(images), COLOUR[order].transpose(0, 3, 1, 2))
    assert images.labels.tolist() == sorted(map(str, LABELS))
    assert images.warnings == ("left out 1 files that are no pictures",)
    (tmp_path / "0" / "labels.json").write_bytes(b"?")
    check_labelled(read_images(tmp_path))
    (tmp_path / "0" / "night.HEIC").write_bytes(b"?")
    with pytest.raises(InputError, match=r"such as 0/night\.HEIC, may be images"):
        check_labelled(read_images(tmp_path))


def test_pictures_of_mixed_size_depth_and_orientation_come_to_one_shape(tmp_path):
    upright = Image.fromarray(GREY[0])
    upright.save(tmp_path / "a.png")
    Image.fromarray(GREY[0].astype(np.uint16) * 257).save(tmp_path / "b.png")
    exif = Image.Exif()
    exif[0x0112] = 6
    upright.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "c.png", exif=exif)
    Image.new("RGBA", (300, 200)).save(tmp_path / "d.png")
    images = read_images(tmp_path, labelled=False)
    assert images.usual_shape(64) == Shape(3, 9, 10)
    pixels = images.pixels(Shape(1, 9, 10))[:, 0]
    assert (pixels[:3] == GREY[0]).all()
    assert (pixels[3] == 255).all()


def test_a_picture_that_cannot_be_read_or_has_no_class_is_named(tmp_path):
    write_pictures(tmp_path, GREY, LABELS)
    (tmp_path / "1/broken.jpg").write_bytes(b"<html>")
    with pytest.raises(InputError, match=r"broken\.jpg"):
        read_images(tmp_path)
    (tmp_path / "1/broken.jpg").unlink()
    Image.fromarray(GREY[0]).save(tmp_path / "loose.png")
    with pytest.raises(InputError, match=r"loose\.png has no class"):
        read_images(tmp_path)


@pytest.mark.parametrize(
    "names", [("Train", "Test"), ("training_set", "test_set"), ("train2017", "val2017", "extra")]
)
def test_train_and_test_folders_are_not_taken_for_classes(tmp_path, names):
    for name in names:
        write_pictures(tmp_path / name, GREY, LABELS)
    with pytest.raises(InputError, match="parts of a split"):
        read_images(tmp_path)


def test_a_class_may_be_called_train_and_have_subfolders(tmp_path):
    for name in ("train", "steam_train"):
        write_pictures(tmp_path / name, GREY, LABELS)
    assert set(read_images(tmp_path).labels) == {"train", "steam_train"}


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_folder_names_that_are_no_utf8_become_text(tmp_path):
    write_pictures(tmp_path, GREY[:2], [os.fsdecode(b"b\xe4r"), "bär"])
    assert set(read_images(tmp_path).labels) == {r"b\xe4r", "bär"}


def test_a_link_is_followed_unless_it_leads_back_up(tmp_path):
    write_pictures(tmp_path / "set", GREY, LABELS)
    write_pictures(tmp_path, GREY, ["elsewhere"] * 12)
    (tmp_path / "set/3").symlink_to(tmp_path / "elsewhere")
    assert len(read_images(tmp_path / "set")) == 24
    (tmp_path / "set/0/up").symlink_to(tmp_path / "set")
    with pytest.raises(InputError, match="links to a folder above it"):
        read_images(tmp_path / "set")


@pytest.mark.parametrize(
    ("count", "labels", "cause"),
    [(5, LABELS, "at least 10"), (12, [4] * 12, "every image"), (12, range(12), "occurs twice")],
)
def test_too_few_images_or_classes_are_refused(count, labels, cause):
    with pytest.raises(InputError, match=cause):
        check_labelled(from_arrays(GREY[:count], list(labels)[:count]))


def test_classes_of_exactly_one_size_settle_the_population():
    assert assumed_shares(from_arrays(GREY, LABELS)) == []
    (even,) = assumed_shares(from_arrays(np.tile(GREY, (5, 1, 1)), np.tile(LABELS, 5)))
    assert "each has 20" in even

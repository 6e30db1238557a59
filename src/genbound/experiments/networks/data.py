"""The images that experiments run on: the user's, Fashion-MNIST, or scikit-learn's digits."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn import datasets

from genbound.core.arrays import Longs
from genbound.core.errors import InputError
from genbound.experiments.data import DownloadFailed, Rows, download
from genbound.images import Images, from_arrays, read_images
from genbound.images.read import is_idx_file

DEBIAN_FOLDER = Path("/usr/share/datasets/fashion-mnist")
"""Where the package dataset-fashion-mnist installs it."""
_FASHION = "Fashion-MNIST"
# These keep every experiment within minutes.
_LONGEST_SIDE, _MOST_CLASSES = 14, 100
_FEWEST_IMAGES = 100


class Part(NamedTuple):
    """Images of shape (rows, channels, height, width), and the numbers of their classes."""

    images: NDArray[np.uint8]
    y: Longs

    def take(self, rows: Any) -> "Part":
        return Part(self.images[rows], self.y[rows])

    def pixels(self) -> Rows:
        """Flat, and each scaled by itself to mean 0 and variance 1, so no row shapes another."""
        X = self.images.reshape(len(self.y), -1).astype(np.float32)
        X -= X.mean(axis=1, keepdims=True)
        spread = X.std(axis=1, keepdims=True)
        X /= np.where(spread > 0, spread, 1)
        return Rows(X, self.y)


@dataclass(frozen=True)
class ImageSet:
    name: str
    source: str
    train: Part
    test: Part
    n_classes: int
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, name: str, source: str, *sets: Images) -> "ImageSet":
        """From a training set and a test set, or from one set of which a random fifth tests."""
        labels = np.concatenate([np.asarray(one.labels) for one in sets])
        classes, y = np.unique(labels, return_inverse=True)
        n_train = len(sets[0])
        if n_train < _FEWEST_IMAGES or not 2 <= len(classes) <= _MOST_CLASSES:
            raise InputError(
                f"{name} has {n_train:,} images in {len(classes):,} classes; give at least "
                f"{_FEWEST_IMAGES} images, in 2 to {_MOST_CLASSES} classes"
            )
        shape = sets[0].usual_shape(_LONGEST_SIDE)
        whole = Part(np.concatenate([one.pixels(shape) for one in sets]), y.astype(np.int64))
        if len(sets) == 1:
            whole, n_train = whole.take(_shuffled(n_train)), n_train * 4 // 5
        train, test = whole.take(slice(n_train)), whole.take(slice(n_train, None))
        return cls(name, source, train, test, len(classes), sets[0].warnings)

    def sample(self, n_train: int, n_test: int = 5_000) -> tuple[Rows, Rows]:
        """Random training and test rows: as many as asked, or all that there are."""
        train, test = (
            part.take(_shuffled(len(part.y))[:most]).pixels()
            for part, most in ((self.train, n_train), (self.test, n_test))
        )
        return train, test

    def to_dict(self) -> dict[str, Any]:
        rows, columns = len(self.train.y) + len(self.test.y), self.train.images[0].size
        size = {"rows": rows, "columns": columns, "classes": self.n_classes}
        return {"name": self.name, "source": self.source, **size, "notes": list(self.notes)}

    def __str__(self) -> str:
        height, width = self.train.images.shape[2:]
        return (
            f"{self.name} ({self.source}): {len(self.train.y):,} training and {len(self.test.y):,} "
            f"test images in {self.n_classes} classes, used at {height}×{width} pixels"
        )


def own_images(path: Path) -> ImageSet:
    return ImageSet.of(path.resolve().stem, path.resolve().name, *_sets_in(path))


def usual_images(offline: bool) -> tuple[ImageSet, list[str]]:
    """Fashion-MNIST if it can be had, and otherwise digits, with the reason."""
    reason = "--offline was given"
    if not offline:
        if DEBIAN_FOLDER.is_dir():
            return ImageSet.of(_FASHION, "Debian", *_sets_in(DEBIAN_FOLDER)), []
        try:
            return _downloaded(), []
        except DownloadFailed as failure:
            reason = str(failure)
    return digits(), [f"this is not {_FASHION}: {reason}"]


def digits() -> ImageSet:
    found = datasets.load_digits()
    return ImageSet.of("digits", "scikit-learn", from_arrays(found.images, found.target))


def with_label_noise(rows: Rows, share: float, n_classes: int) -> Rows:
    """`share` of the labels are drawn anew from all classes. A larger share extends a smaller."""
    rng = np.random.default_rng(1)
    redrawn = rng.permutation(len(rows.y)) < round(share * len(rows.y))
    return Rows(rows.X, np.where(redrawn, rng.integers(n_classes, size=len(rows.y)), rows.y))


def _shuffled(count: int) -> Longs:
    return np.random.default_rng(0).permutation(count)


def _sets_in(path: Path) -> list[Images]:
    """Only an idx folder with the images and labels of two sets has a test set of its own."""
    files = filter(is_idx_file, path.iterdir()) if path.is_dir() else ()
    has_two = len({file.name.lower().removesuffix(".gz") for file in files}) > 2
    return [read_images(path), read_images(path, "test")] if has_two else [read_images(path)]


def _downloaded() -> ImageSet:
    found = download(_FASHION, as_frame=False)
    X, y = found.data.reshape(-1, 28, 28), found.target
    cut = len(y) * 6 // 7  # the official test set is the last 10,000 of 70,000
    sets = from_arrays(X[:cut], y[:cut]), from_arrays(X[cut:], y[cut:])
    return ImageSet.of(_FASHION, "OpenML", *sets)

"""Images in memory: bringing them to one size, and whether their labels can be certified."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from genbound.core.arrays import Array
from genbound.core.errors import InputError

Pixels = NDArray[np.uint8]

MAX_BYTES = 8 * 2**30
MIN_SIDE = 8
MIN_IMAGES = 10
MAX_CLASSES = 1_000

_TOO_EVEN_FOR_CHANCE = 20
_NOTE = re.compile(
    r"(readme|licen[cs]e|\.(txt|md|csv|tsv|xlsx?|docx?|json|xml|xmp|aae|ya?ml|html?|log|py|ipynb|sh))$",
    re.IGNORECASE,
)


class Shape(NamedTuple):
    channels: int
    height: int
    width: int


@dataclass(frozen=True)
class Images:
    """`pictures` are uint8 arrays, channels first, grey or RGB: one array, or each read on demand.

    `labels` are numbers or texts, and `names` the files of the pictures, where they have any.
    """

    pictures: Pixels | Sequence[Pixels]
    shapes: Sequence[Shape]
    labels: Array | None = None
    names: Sequence[str] | None = None
    left_out: tuple[str, ...] = ()
    """The files beside them that are no pictures in a format that we read."""
    source: str | None = None
    """The file that was read, where a folder holds several sets."""

    def __len__(self) -> int:
        return len(self.shapes)

    @property
    def warnings(self) -> tuple[str, ...]:
        """These are saved, so they name no file."""
        count = len(self.left_out)
        return (f"left out {count:,} files that are no pictures",) if count else ()

    def take(self, rows: NDArray[np.intp]) -> "Images":
        """These of the labelled pictures."""
        pictures: Any = self.pictures
        chosen = pictures[rows] if isinstance(pictures, np.ndarray) else pictures.take(rows)
        labels, shapes = np.asarray(self.labels)[rows], [self.shapes[row] for row in rows]
        names = self.names and [self.names[row] for row in rows]
        return replace(self, pictures=chosen, shapes=shapes, labels=labels, names=names)

    def fingerprints(self) -> NDArray[np.uint8]:
        """Equal for exact copies."""
        hashes = b"".join(hashlib.sha256(picture.tobytes()).digest() for picture in self.pictures)
        return np.frombuffer(hashes, np.uint8).reshape(len(self), 1, -1)

    def usual_shape(self, longest: int, among: Any = None) -> Shape:
        """The commonest size of the pictures at these positions, with no side above `longest`."""
        shapes = self.shapes if among is None else [self.shapes[row] for row in among]
        height, width = Counter(shape[1:] for shape in shapes).most_common(1)[0][0]
        scale = min(1.0, longest / max(height, width))
        sides = (max(MIN_SIDE, round(side * scale)) for side in (height, width))
        return Shape(max(shape.channels for shape in shapes), *sides)

    def pixels(self, shape: Shape) -> Pixels:
        """Every picture in this shape, each by a rule that looks at that picture alone."""
        if isinstance(self.pictures, np.ndarray) and self.pictures.shape[1:] == shape:
            return self.pictures
        check_bytes(len(self) * int(np.prod(shape)))
        return np.stack([_reshaped(picture, shape) for picture in self.pictures])


def check_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"the images take more than {MAX_BYTES // 2**30} GiB; use a part of them")


def _reshaped(picture: Pixels, shape: Shape) -> Pixels:
    image = Image.fromarray(picture[0] if len(picture) == 1 else picture.transpose(1, 2, 0))
    image = image.convert("L" if shape.channels == 1 else "RGB")
    image = image.resize((shape.width, shape.height), Image.Resampling.BILINEAR)
    return np.atleast_3d(np.asarray(image)).transpose(2, 0, 1)


def check_labelled(images: Images) -> None:
    classes = np.unique(np.asarray(images.labels))
    if lost := [name for name in images.left_out if "/" in name and not _NOTE.search(name)]:
        raise InputError(
            f"{len(lost):,} files in the classes' folders, such as {lost[0]}, may be images in a "
            "format that cannot be read, which the bound would miss; convert them to PNG, or "
            "move them away"
        )
    if len(images) < MIN_IMAGES:
        raise InputError(f"there are {len(images)} images; supply at least {MIN_IMAGES}")
    if len(classes) == 1:
        raise InputError(f"every image has the class {str(classes[0])!r}; add images of another")
    if len(classes) == len(images):
        raise InputError("no label occurs twice, so the labels name images and not classes")
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"there are {len(classes):,} classes and the limit is {MAX_CLASSES:,}; merge classes"
        )


def assumed_shares(images: Images) -> list[str]:
    """Classes of exactly one size were picked by class, which settles the population."""
    counts = np.unique(np.asarray(images.labels), return_counts=True)[1]
    equal = (
        f"Among new images every class is equally common, as here, where each has {counts[0]:,}; "
        "the bound says nothing about other shares."
    )
    return [equal] if counts.min() == counts.max() >= _TOO_EVEN_FOR_CHANCE else []


def image_warnings(images: Images) -> list[str]:
    classes = np.unique(np.asarray(images.labels))
    are_alike = len({str(label).strip().casefold() for label in classes}) < len(classes)
    apart = "labels that differ only in case or spacing count as different classes"
    return [*images.warnings, *[apart] * are_alike]

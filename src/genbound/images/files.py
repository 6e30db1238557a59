"""Picture files, in a folder for each class or in any folder."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageOps

from genbound.core.errors import InputError, refusing
from genbound.core.progress import report_progress
from genbound.images.collection import Images, Pixels, Shape

_FORMATS = ("bmp", "gif", "jfif", "jpeg", "jpg", "pgm", "png", "ppm", "tif", "tiff", "webp")
_CLUTTER = {"thumbs.db", "desktop.ini", "__macosx", "ehthumbs.db", "icon\r"}
_SPLITS = {"train", "training", "test", "testing", "val", "valid", "validation"}
_GREY_MODES = ("1", "L", "LA", "I", "I;16", "I;16B", "F")
_ON_ITS_SIDE = (5, 6, 7, 8)


def is_picture(path: Path) -> bool:
    return path.suffix.lower()[1:] in _FORMATS


@dataclass(frozen=True)
class _OnDemand(Sequence[Pixels]):
    """Photographs at full size would not fit in memory together."""

    paths: list[Path]

    def __len__(self) -> int:
        return len(self.paths)

    def take(self, rows: Any) -> "_OnDemand":
        return _OnDemand([self.paths[row] for row in rows])

    def __getitem__(self, position: Any) -> Any:
        path = self.paths[position]
        report_progress("Reading the images", position, len(self))
        with _opened(path) as image:
            return _pixels(ImageOps.exif_transpose(image), path)


def read_files(path: Path, *, labelled: bool) -> Images:
    """The pictures under a folder, sorted by name, or one picture."""
    folder = path if path.is_dir() else path.parent
    found = sorted(_visible_files(path), key=lambda file: file.parts) if path.is_dir() else [path]
    paths = [file for file in found if is_picture(file)]
    if not paths:
        raise InputError(f"{path} holds no idx file and no picture (.{', .'.join(_FORMATS)})")
    places = [file.relative_to(folder) for file in paths]
    return Images(
        _OnDemand(paths),
        [_shape(file) for file in paths],
        _labels(folder, places) if labelled else None,
        [place.as_posix() for place in places],
        tuple(file.relative_to(folder).as_posix() for file in found if not is_picture(file)),
    )


def _visible_files(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    if (real := folder.resolve()) in above:
        raise InputError(
            f"{folder} links to a folder above it, so pictures repeat; remove the link"
        )
    for path in folder.iterdir():
        name = path.name.lower()
        if not (name.startswith(".") or name.endswith("zone.identifier") or name in _CLUTTER):
            yield from _visible_files(path, (*above, real)) if path.is_dir() else [path]


def _labels(folder: Path, places: list[Path]) -> Any:
    if loose := [place for place in places if len(place.parts) == 1]:
        raise InputError(
            f"{folder / loose[0]} has no class; put each picture in a folder named after its class"
        )
    # A name that is no UTF-8, as from an old archive, is spelt with escapes.
    labels = np.array(
        [os.fsencode(place.parts[0]).decode(errors="backslashreplace") for place in places]
    )
    if {label.lower() for label in labels} <= _SPLITS or _splits_share_a_class(places):
        raise InputError(
            f"the folders in {folder} are parts of a split, not classes; name one of them instead"
        )
    return labels


def _splits_share_a_class(places: list[Path]) -> bool:
    """As do `training_set/cat` and `test_set/cat`, whatever other folders lie beside them."""
    nested = {place.parts[:2] for place in places if len(place.parts) > 2}
    words = {top: _SPLITS.intersection(re.findall("[a-z]+", top.lower())) for top, _ in nested}
    inner = [name for _, name in {(min(words[top]), name) for top, name in nested if words[top]}]
    return len(set(inner)) < len(inner)


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    damage = OSError, ValueError, SyntaxError, Image.DecompressionBombError
    guard = refusing(f"cannot read the picture {path}", "replace it", *damage)
    with guard, Image.open(path) as image:
        yield image


def _shape(path: Path) -> Shape:
    with _opened(path) as image:
        turned = image.getexif().get(ExifTags.Base.Orientation) in _ON_ITS_SIDE
        sides = image.size if turned else image.size[::-1]
        return Shape(1 if image.mode in _GREY_MODES else 3, *sides)


def _pixels(image: Image.Image, path: Path) -> Pixels:
    if image.mode == "F":
        raise InputError(f"{path} holds floating-point pixels; save it with 8 or 16 bits")
    if image.mode.startswith("I"):  # Pillow would clip 16 bits, not scale them
        return (np.asarray(image).clip(0, 2**16 - 1) >> 8).astype(np.uint8)[None]
    mode = "L" if image.mode in _GREY_MODES else "RGB"
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.atleast_3d(np.asarray(image.convert(mode))).transpose(2, 0, 1)

"""The three ways to store images: picture files, an .npz file and idx files."""

import gzip
import math
import os
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, Literal

import numpy as np
from PIL import ExifTags, Image, ImageOps

from genbound.core.arrays import Array
from genbound.core.errors import InputError, refusing
from genbound.core.progress import report_progress
from genbound.images.arrays import from_arrays
from genbound.images.collection import Images, Pixels, Shape, check_bytes

_TABLES = {".csv", ".tsv", ".tab", ".json", ".jsonl", ".ndjson", ".xlsx", ".xls", ".ods"}
_TABLES |= {".parquet", ".pq", ".feather", ".arrow"}
_NAMES_READ = 1_000
Part = Literal["train", "test"]

_NAME = re.compile(r"(.*?)(images|labels)[-._]idx\d[-._]ubyte(\.gz)?", re.IGNORECASE)
_TEST = re.compile(r"t10k|test", re.IGNORECASE)
_UNSIGNED_BYTES = b"\0\0\x08"
_FORMATS = ("bmp", "gif", "jfif", "jpeg", "jpg", "pgm", "png", "ppm", "tif", "tiff", "webp")
_CLUTTER = {"thumbs.db", "desktop.ini", "__macosx", "ehthumbs.db", "icon\r"}
_SPLITS = {"train", "training", "test", "testing", "val", "valid", "validation"}
_GREY_MODES = ("1", "L", "LA", "I", "I;16", "I;16B", "F")
_ON_ITS_SIDE = (5, 6, 7, 8)


def holds_images(path: Path) -> bool:
    """Whether this is to be read as images and not as a table. Only names are looked at."""
    if path.is_dir():
        files = islice(filter(Path.is_file, path.rglob("*")), _NAMES_READ)
        holds_tables = any(suffix.lower() in _TABLES for file in files for suffix in file.suffixes)
        pictures = (is_picture(file) or is_idx_file(file) for file in path.rglob("*"))
        return not holds_tables or any(pictures)
    return path.suffix.lower() == ".npz" or is_picture(path) or is_idx_file(path)


def read_images(path: Path, part: Part = "train", *, labelled: bool = True) -> Images:
    """`part` chooses between the two sets of an idx folder. The other forms hold one set."""
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if not holds_images(path):
        raise InputError(f"{path} is no .npz file, idx folder or folder of pictures")
    if is_idx_file(path) or (path.is_dir() and any(map(is_idx_file, path.iterdir()))):
        return read_idx(path, part, labelled=labelled)
    if path.is_dir() or is_picture(path):
        return read_files(path, labelled=labelled)
    return from_arrays(*read_npz(path, labelled=labelled))


def read_npz(path: Path, *, labelled: bool) -> list[np.ndarray]:
    """The arrays X and, if `labelled`, y. Their names may be in either case."""
    wanted = ["X", "y"][: 1 + labelled]
    if path.suffix.lower() != ".npz":
        raise InputError(f"this network takes the arrays of an .npz file, and {path} is none")
    damage = ValueError, EOFError, zipfile.BadZipFile, zlib.error
    with refusing(f"cannot read {path}", "save numbers or text with numpy.savez", *damage):
        with zipfile.ZipFile(path) as packed:
            check_bytes(sum(entry.file_size for entry in packed.infolist()) // 2)
        with np.load(path, allow_pickle=False) as arrays:
            names = {name.lower(): name for name in arrays.files}
            if all(name.lower() in names for name in wanted):
                return [arrays[name if name in arrays else names[name.lower()]] for name in wanted]
    raise InputError(
        f"{path} holds the arrays {', '.join(names.values()) or '(none)'}; "
        f"it needs {' and '.join(wanted)}, as in numpy.savez(file, X=images, y=labels)"
    )


def is_idx_file(path: Path) -> bool:
    return not path.name.startswith(".") and bool(_NAME.fullmatch(path.name)) and path.is_file()


def read_idx(path: Path, part: Part, *, labelled: bool) -> Images:
    """One set in MNIST's format: the one that `path` is a file of, the only one, or this part."""
    folder = path if path.is_dir() else path.parent
    sets: dict[str, dict[str, Path]] = {}
    for file in sorted(filter(is_idx_file, folder.iterdir())):
        prefix, content, _ = _NAME.findall(file.name.lower())[0]
        sets.setdefault(prefix, {}).setdefault(content, file)
    if not path.is_dir():
        wanted = [_NAME.findall(path.name.lower())[0][0]]
    elif len(sets) == 1 and (part == "train" or not labelled):
        wanted = list(sets)
    else:
        wanted = [prefix for prefix in sets if bool(_TEST.search(prefix)) == (part == "test")]
    if len(wanted) != 1:
        raise InputError(
            f"{folder} holds {len(wanted)} sets of {part} images; name the idx file of the images"
        )
    files = sets[wanted[0]]
    for content in ("images", "labels")[: 1 + labelled]:
        if content not in files:
            raise InputError(f"{folder} lacks the idx file of the {wanted[0]}{content}")
    images = from_arrays(_array(files["images"]), _array(files["labels"]) if labelled else None)
    return Images(images.pictures, images.shapes, images.labels, source=files["images"].name)


def _array(path: Path) -> Array:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    damage = ValueError, IndexError, EOFError, gzip.BadGzipFile, zlib.error
    guard = refusing(f"{path} is damaged or cut short", "copy it again", *damage)
    with guard, opener(path, "rb") as file:
        if file.read(3) != _UNSIGNED_BYTES:
            raise ValueError("it does not start as an idx file of bytes does")
        shape = np.frombuffer(file.read(4 * file.read(1)[0]), ">u4").tolist()
        check_bytes(size := math.prod(shape))
        return np.frombuffer(bytearray(file.read(size + 1)), np.uint8).reshape(shape)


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

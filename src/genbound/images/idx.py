"""A folder of idx files, the format of MNIST and its relatives."""

import gzip
import math
import re
import zlib
from pathlib import Path
from typing import Any, Literal

import numpy as np

from genbound.core.arrays import Array
from genbound.core.errors import InputError, refusing
from genbound.images.arrays import from_arrays
from genbound.images.collection import Images, check_bytes

Part = Literal["train", "test"]

_NAME = re.compile(r"(.*?)(images|labels)[-._]idx\d[-._]ubyte(\.gz)?", re.IGNORECASE)
_TEST = re.compile(r"t10k|test", re.IGNORECASE)
_UNSIGNED_BYTES = b"\0\0\x08"


def is_idx_file(path: Path) -> bool:
    return not path.name.startswith(".") and bool(_NAME.fullmatch(path.name)) and path.is_file()


def read_idx(path: Path, part: Part, *, labelled: bool) -> Images:
    """One set of a folder: the one that `path` names a file of, the only one, or this part."""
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

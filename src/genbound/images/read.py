"""Telling the three ways to store images apart, and reading the two that hold arrays."""

import gzip
import math
import re
import zipfile
import zlib
from itertools import islice
from pathlib import Path
from typing import Any, Literal

import numpy as np

from genbound.core.arrays import Array
from genbound.core.errors import InputError, refusing
from genbound.images.arrays import from_arrays
from genbound.images.collection import Images, check_bytes
from genbound.images.files import is_picture, read_files

_TABLES = {".csv", ".tsv", ".tab", ".json", ".jsonl", ".ndjson", ".xlsx", ".xls", ".ods"}
_TABLES |= {".parquet", ".pq", ".feather", ".arrow"}
_NAMES_READ = 1_000
Part = Literal["train", "test"]

_NAME = re.compile(r"(.*?)(images|labels)[-._]idx\d[-._]ubyte(\.gz)?", re.IGNORECASE)
_TEST = re.compile(r"t10k|test", re.IGNORECASE)
_UNSIGNED_BYTES = b"\0\0\x08"


def holds_images(path: Path) -> bool:
    """Whether this is to be read as images and not as a table. Only names are looked at."""
    if path.is_dir():
        files = (file for file in path.rglob("*") if file.is_file())
        holds_tables = any(
            _TABLES.intersection(map(str.lower, f.suffixes)) for f in islice(files, _NAMES_READ)
        )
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

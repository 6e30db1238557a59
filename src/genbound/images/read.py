"""Telling the three ways to store images apart."""

import zipfile
import zlib
from itertools import islice
from pathlib import Path

import numpy as np

from genbound.core.errors import InputError
from genbound.images.arrays import from_arrays
from genbound.images.collection import Images, check_bytes
from genbound.images.files import is_picture, read_files
from genbound.images.idx import Part, is_idx_file, read_idx

_TABLES = (".csv", ".tsv", ".tab", ".parquet", ".pq", ".xlsx", ".xls", ".ods")
_NAMES_READ = 1_000


def holds_images(path: Path) -> bool:
    """Whether this is to be read as images and not as a table. Only names are looked at."""
    if path.is_dir():
        files = (file for file in path.rglob("*") if file.is_file())
        holds_tables = any(file.suffix.lower() in _TABLES for file in islice(files, _NAMES_READ))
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
    try:
        with zipfile.ZipFile(path) as packed:
            check_bytes(sum(entry.file_size for entry in packed.infolist()) // 2)
        with np.load(path, allow_pickle=False) as arrays:
            names = {name.lower(): name for name in arrays.files}
            if all(name.lower() in names for name in wanted):
                return [arrays[name if name in arrays else names[name.lower()]] for name in wanted]
    except InputError:
        raise
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"cannot read {path} ({error}); save arrays of numbers or text with numpy.savez"
        ) from error
    raise InputError(
        f"{path} holds the arrays {', '.join(names.values()) or '(none)'}; "
        f"it needs {' and '.join(wanted)}, as in numpy.savez(file, X=images, y=labels)"
    )

"""The bytes of a file that may be compressed."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from genbound.core.errors import InputError, refusing
from genbound.tables.wording import listed_texts

SUFFIXES = (".gz", ".gzip", ".bz2", ".xz", ".zst", ".zip")
_DAMAGE = EOFError, OSError, RuntimeError, lzma.LZMAError, zipfile.BadZipFile, zlib.error


def _only_member(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        # macOS adds a twin of each file, with a dot before its name.
        names = [n for n in archive.namelist() if n[-1:] != "/" and "/." not in f"/{n}"]
        if len(names) != 1:
            raise InputError(
                f"{path.name} holds {listed_texts(names) or 'no file'}; unpack it, and name one"
            )
        return archive.open(names[0])


_OPENERS: dict[bytes, Callable[[Path], Any]] = {
    b"\x1f\x8b": gzip.open,
    **{b"BZh%d1AY" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda path: io.BufferedReader(pa.input_stream(path, "zstd")),
    b"PK\x03\x04": _only_member,
}


def first_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(8)


def is_compressed(path: Path) -> bool:
    return first_bytes(path).startswith(tuple(_OPENERS))


@contextmanager
def unpacked(path: Path) -> Iterator[Any]:
    start = first_bytes(path)
    opener = next((one for mark, one in _OPENERS.items() if start.startswith(mark)), None)
    problem, kinds = f"{path.name} is truncated, damaged or locked", _DAMAGE * bool(opener)
    with (
        refusing(problem, "compress it again", *kinds),
        opener(path) if opener else path.open("rb") as file,
    ):
        yield file

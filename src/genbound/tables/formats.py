"""Which files make a table, and the format of each."""

import re
import zipfile
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from genbound.core.errors import InputError
from genbound.tables.columnar import Feather, JsonRecords, Parquet
from genbound.tables.delimited import Delimited
from genbound.tables.source import Source, reading, unpacked, unpacker
from genbound.tables.wording import quoted
from genbound.tables.workbook import Workbook

WHOLE_TEXT_BYTES = 2**24
"""A text file up to this size is read whole, which also finds its rows of units and totals."""
PACKED = (".gz", ".gzip", ".bz2", ".xz", ".zst", ".zip")
_BY_SUFFIX: dict[str, type[Source]] = {
    **dict.fromkeys((".csv", ".tsv", ".txt", ".tab"), Delimited),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), JsonRecords),
    **dict.fromkeys((".parquet", ".pq"), Parquet),
    **dict.fromkeys((".feather", ".arrow", ".arrows", ".ipc"), Feather),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), Workbook),
}
_BY_START: dict[bytes, type[Source]] = {
    rb"PAR1[\x15\x00]": Parquet,
    rb"ARROW1\0|FEA1\0|\xff{4}": Feather,
    rb"\xd0\xcf\x11\xe0|PK\x03\x04": Workbook,
    rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"': JsonRecords,
}
_WORKBOOK_PARTS = {"[Content_Types].xml", "mimetype"}
_CHANGE_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def named_format(path: Path) -> type[Source] | None:
    """What the name promises, such as for `t.csv.gz`."""
    is_packed = path.suffix.lower() in PACKED
    return _BY_SUFFIX.get(Path(path.stem if is_packed else path.name).suffix.lower())


def format_of(path: Path) -> type[Source] | None:
    """The first bytes decide, since a pipe has no name and a name can mislead."""
    if path.suffix.lower() in (".npz", ".npy", ".png", ".jpg", ".jpeg"):
        raise InputError(f"{str(path)!r} holds images or arrays, and a table is needed here")
    if path.suffix.lower() in (".7z", ".rar", ".tgz") or ".tar" in path.suffixes:
        raise InputError(f"{str(path)!r} is an archive; unpack it first")
    with reading(path):
        is_packed, named = unpacker(path), named_format(path)
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
            if _WORKBOOK_PARTS.intersection(archive.namelist()):
                return Workbook
        if _BY_SUFFIX.get(path.suffix.lower()) is Workbook and is_packed:
            return Workbook
        with unpacked(path) as file:
            start = file.read(200)
    found = next((kind for mark, kind in _BY_START.items() if re.match(mark, start)), named)
    if is_packed and found in (Parquet, Feather, Workbook):
        raise InputError(f"{str(path)!r} is compressed, and holds no text; unpack it first")
    return found


def streams(file: Path) -> bool:
    """Whether it is counted a batch at a time."""
    if not file.is_file() or not file.stat().st_size:
        return False
    if (kind := format_of(file) or Delimited) is not Delimited:
        return kind is Parquet
    if not unpacker(file):
        return file.stat().st_size > WHOLE_TEXT_BYTES
    with unpacked(file) as text:
        return len(text.read(WHOLE_TEXT_BYTES + 1)) > WHOLE_TEXT_BYTES


def table_files(path: Path, is_version_1: bool = False) -> list[Path]:
    """The file itself, or the tables anywhere in the folder, by name: `part.2` before `part.10`."""
    if not path.is_dir():
        return [path]
    found, whole = sorted(path.rglob("*"), key=None if is_version_1 else _counted), path.resolve()
    while "=" in whole.name:
        whole = whole.parent
    for log in (*found, *(whole / name for name in _CHANGE_LOGS)):
        if log.name in _CHANGE_LOGS and log.is_dir():
            raise InputError(
                f"{quoted(log.parent.name)} is a {_CHANGE_LOGS[log.name]} table, whose folder "
                "keeps deleted and replaced rows; export its current rows to Parquet"
            )
    # Writers of datasets leave markers and checksums under names that start so.
    files = [
        file
        for file in found
        if file.is_file()
        and file.name.lower() not in ("thumbs.db", "desktop.ini", "icon\r")  # from file managers
        and (file.stat().st_size or not (path / "_SUCCESS").exists())  # Spark's empty parts
        and not any(map(_is_hidden, file.relative_to(path).parts))
    ]
    for file in files:
        if named_format(file) is None and format_of(file) is None:
            raise InputError(
                f"the folder holds {quoted(file.name)}, which is no table of a known format; "
                "move it away, or name one file"
            )
    if not files:
        raise InputError(f"the folder {quoted(str(path))} holds no table; check the path")
    return files


def partition_of(file: Path, table: Path) -> dict[str, str | None]:
    """The columns that folders such as `year=2024` give to all the rows below them."""
    pairs = (part.partition("=") for part in file.relative_to(table).parts[:-1])
    return {
        unquote(name): None if value == _HIVE_NULL else unquote(value)
        for name, sign, value in pairs
        if name and sign
    }


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "~$")) or (name.startswith("_") and "=" not in name)


def _counted(path: Path) -> list[str]:
    return [re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), part) for part in path.parts]

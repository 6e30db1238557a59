"""Folders and files that appear complete or not at all, and are not lost where that fails."""

import errno
import os
import shutil
import tempfile
import uuid
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import BinaryIO

from genbound.core.errors import InputError
from genbound.store.signals import stops_postponed

Files = Mapping[str, bytes]

# What Finder, Explorer and Dolphin drop into any folder that they show.
_LITTER = {".ds_store", ".localized", "icon\r", "thumbs.db", "desktop.ini", ".directory"}


class _Refused(InputError):
    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(f"{cause}; {remedy}")
        self.cause = cause


def check_folder_is_free(folder: Path, *, overwrite: bool, ours: Collection[str]) -> None:
    """Refuse a folder in which writing would fail or lose something. `ours` names our files."""
    target = folder.resolve()
    with _explained(folder):
        nearest = next(path for path in (target, *target.parents) if path.exists())
        if not nearest.is_dir():
            raise _Refused(f"{nearest} is a file, not a folder", "choose another folder")
        # Neither can be replaced by a rename.
        if target == Path.cwd() or os.path.ismount(target):
            raise _Refused("the result needs a folder of its own", f"name a new one in {target}")
        present = _contents(target)
        if foreign := [name for name in present if name not in ours]:
            cause = f"{folder} holds {foreign[0]}, which is no part of a result"
            raise _Refused(cause, "choose a new folder")
        if present and not overwrite:
            raise _Refused(
                f"{folder} holds an earlier result",
                "choose a new folder, or replace it with --overwrite (in Python, overwrite=True)",
            )
        with _staged(target if nearest == target else nearest / "trial", {"trial": b"\n"}):
            pass


def write_folder(
    folder: Path, files: Files, *, overwrite: bool = False, ours: Collection[str] | None = None
) -> None:
    """Write `files` as `folder`. Of two runs into one folder, the later one is refused.

    With `ours`, the folder is checked once more, as it may have changed during the work. After
    any refusal the files are kept elsewhere, and the error says where.
    """

    def write() -> Path:
        if ours is not None:
            check_folder_is_free(folder, overwrite=overwrite, ours=ours)
        target = folder.resolve()
        with _staged(target, files) as staging:
            if not (_replace(staging, target) if overwrite else _claim(staging, target)):
                raise _Refused(f"another run has just written {folder}", "choose a new folder")
        return folder

    _write_or_rescue(write, folder, files)


def write_new_folder(stem: Path, files: Files) -> Path:
    """Write `files` as the first of `stem`, `stem-2`, `stem-3`, ... that does not exist."""
    return _write_or_rescue(lambda: _write_numbered(stem, files), stem, files)


def write_file(path: Path, content: bytes) -> None:
    with stops_postponed(), whole_or_absent(path) as file:
        file.write(content)


@contextmanager
def whole_or_absent(path: Path) -> Iterator[BinaryIO]:
    """The file takes its name only once the block has ended well."""
    target = path.resolve()
    with _explained(path), _staged(target, {}) as staging:
        with (staging / target.name).open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        (staging / target.name).replace(target)


def _write_or_rescue(write: Callable[[], Path], wanted: Path, files: Files) -> Path:
    with stops_postponed() as notes:
        try:
            with _explained(wanted):
                written = write()
        except _Refused as refusal:
            if (rescued := _rescue(wanted, files)) is None:
                raise
            notes.append(f"{refusal.cause}, so the result is in {rescued} instead")
            raise InputError(f"{notes[-1]}; move it to where you want it") from refusal
        notes.append(f"the result is complete in {written}")
    return written


def _rescue(wanted: Path, files: Files) -> Path | None:
    """Beside the wanted folder or else among the temporary files, which may be on another disk."""
    with suppress(OSError, ValueError):
        return _write_numbered(wanted.with_name(f"{wanted.name}-rescued"), files)
    with suppress(OSError):
        private = Path(tempfile.mkdtemp(prefix="genbound-"))
        try:
            return _write_numbered(private / "rescued", files)
        except OSError:
            private.rmdir()
    return None


def _write_numbered(stem: Path, files: Files) -> Path:
    with _staged(stem, files) as staging:
        return next(name for name in free_names(stem) if _claim(staging, name))


def free_names(stem: Path) -> Iterator[Path]:
    names = (stem if number == 1 else Path(f"{stem}-{number}") for number in count(1))
    return (name for name in names if not os.path.lexists(name))


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = f"cannot write {path} ({error.strerror})"
        raise _Refused(cause, "make room or choose another place") from error


@contextmanager
def _staged(target: Path, files: Files) -> Iterator[Path]:
    """The files on disk in a hidden folder beside `target`, from which a rename is atomic."""
    staging = target.with_name(f".genbound-{uuid.uuid4().hex}")
    try:
        staging.mkdir(parents=True)
        for name, content in files.items():
            with (staging / name).open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        yield staging
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def is_litter(name: str) -> bool:
    return name.lower() in _LITTER or name.startswith("._")


def _contents(folder: Path) -> list[str]:
    names = os.listdir(folder) if folder.is_dir() else []
    return sorted(name for name in names if not is_litter(name))


def _claim(staging: Path, target: Path) -> bool:
    """Rename, unless `target` has come to hold something. No step can replace another's file."""
    try:
        if target.is_dir() and not _contents(target):
            for name in filter(is_litter, os.listdir(target)):
                (target / name).unlink(missing_ok=True)
            target.rmdir()
        staging.rename(target)
    except OSError:
        if _contents(target):
            return False
        raise
    return True


def _replace(staging: Path, target: Path) -> bool:
    # In plain sight, in case the power fails between the two renames.
    earlier = target.with_name(f"genbound-replaced-{uuid.uuid4().hex[:8]}")
    with suppress(FileNotFoundError):
        target.rename(earlier)
    try:
        claimed = _claim(staging, target)
    except BaseException:
        if earlier.exists():
            _put_back(earlier, target)
        raise
    shutil.rmtree(earlier, ignore_errors=True)
    return claimed


def _put_back(earlier: Path, target: Path) -> None:
    """Unless another run's result has replaced it meanwhile."""
    try:
        earlier.rename(target)
    except OSError as error:
        if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
            raise
        shutil.rmtree(earlier, ignore_errors=True)

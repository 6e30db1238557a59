"""A state as a zip of `manifest.json` and `.npy` arrays. Reading one runs no code."""

import hashlib
import io
import json
import zipfile
from typing import Any

import numpy as np

from genbound.core.errors import InputError
from genbound.core.saved import State

_MANIFEST = "manifest.json"
_ARRAY = "$array"
_MOST_DIGITS = 300  # so that any whole number converts to a float


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def pack(state: State) -> bytes:
    """Equal states give equal bytes, so the file's hash names the model."""
    arrays: dict[str, np.ndarray] = {}

    def set_aside(value: Any) -> dict[str, str]:
        if not isinstance(value, np.ndarray):
            raise TypeError(f"a state cannot hold a {type(value).__name__}")
        name = f"{len(arrays)}.npy"
        arrays[name] = value
        return {_ARRAY: name}

    manifest = json.dumps(state, default=set_aside, allow_nan=False, sort_keys=True, indent=1)
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(_undated(_MANIFEST), manifest)
        for name, array in arrays.items():
            with archive.open(_undated(name), "w", force_zip64=True) as member:
                np.save(member, np.asarray(array, order="C"), allow_pickle=False)
    return buffer.getvalue()


def unpack(content: bytes) -> State:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if any(entry.compress_type != zipfile.ZIP_STORED for entry in archive.infolist()):
                raise ValueError("it was zipped again")

            def fetch(fields: dict[str, Any]) -> Any:
                if list(fields) != [_ARRAY]:
                    return fields
                with archive.open(fields[_ARRAY]) as member:
                    return np.lib.format.read_array(member, allow_pickle=False)

            state = json.loads(archive.read(_MANIFEST), object_hook=fetch, parse_int=_whole)
    except Exception as error:  # zipfile, json and NumPy fail on damaged bytes in many ways
        raise InputError(
            f"the model file is damaged ({error}); restore the original file"
        ) from error
    if not isinstance(state, dict):
        raise InputError("the model file holds no model; restore the original file")
    return state


def _whole(digits: str) -> int:
    if len(digits) > _MOST_DIGITS:
        raise ValueError("a number is too large")
    return int(digits)


def _undated(name: str) -> zipfile.ZipInfo:
    entry = zipfile.ZipInfo(name)
    entry.create_system = 3  # else it names the operating system
    entry.external_attr = 0o644 << 16
    return entry

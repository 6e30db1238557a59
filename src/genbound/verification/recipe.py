"""The settings that a certificate carries for its replay, read back with their types checked."""

from collections.abc import Sequence
from types import UnionType
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

from genbound.core.state import State, damaged, value_field

T = TypeVar("T")


def restored(kind: type[T], saved: State, name: str) -> T:
    settings, hints = value_field(saved, name, dict), get_type_hints(kind)
    if settings.keys() - hints.keys():
        raise damaged(name, "holds settings that this version does not know")
    for key, value in settings.items():
        if not _fits(value, hints[key]):
            raise damaged(key, "holds a value of the wrong kind")
    return kind(**settings)


def _fits(value: Any, hint: Any) -> bool:
    origin, parts = get_origin(hint), get_args(hint)
    if origin is UnionType:
        return any(_fits(value, part) for part in parts)
    if origin in (tuple, Sequence):
        return isinstance(value, list) and all(_fits(item, parts[0]) for item in value)
    if origin is dict:
        items = list(value.values()) if isinstance(value, dict) else []
        return bool(items) and all(_fits(item, parts[1]) for item in items)
    if hint is float:
        return type(value) in (int, float) and abs(value) < 1e300
    return type(value) is hint

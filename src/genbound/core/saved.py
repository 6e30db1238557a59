"""Fitted records whose fields declare what a file may hold, so one checked reader serves all.

A field is a JSON value, an array, an object with `to_state` and `from_state`, or a list of those.
`Annotated` adds rules for its values. Floats that have no rule must be finite.

An array's annotation also names its axes, in one string. A name is that of an earlier field, of
this record or one around it (`n_classes`, `design.width`), or else stands for the first length
found under it. A number stands for itself.
"""

from collections.abc import Callable, Mapping
from functools import cache, partial
from operator import attrgetter
from types import SimpleNamespace
from typing import (
    Annotated,
    Any,
    ClassVar,
    NamedTuple,
    Self,
    TypeVar,
    get_args,
    get_origin,
    get_type_hints,
)

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple
from numpy.typing import DTypeLike

from genbound.core.arrays import Array, Floats, Ints, Longs, Mask, Singles
from genbound.core.errors import InputError

Known = SimpleNamespace
"""The fields read so far, and the lengths of the axes."""
Rule = Callable[[Any, Known], Any]

_DTYPES = {Floats: np.float64, Singles: np.float32, Longs: np.int64, Ints: np.int32, Mask: np.bool_}
OPTIONAL = object()
"""Among the rules of a list or a flag: the file leaves it out while it is empty or false."""

State = dict[str, Any]
"""Nested dicts and lists of strict JSON values (no NaN or infinity) and numeric arrays."""

T = TypeVar("T")


def damaged(field: str, problem: str) -> InputError:
    return InputError(f"the saved field {field!r} {problem}; restore the original file")


def value_field(state: State, name: str, kind: type[T]) -> T:
    """The JSON value `name`, which must be of this type. A whole number serves as a float."""
    value = state.get(name) if isinstance(state, dict) else None
    if kind is float and type(value) is int and abs(value) < 2**1023:
        value = float(value)
    if not isinstance(value, kind) or (isinstance(value, bool) and kind is not bool):
        raise damaged(name, f"is missing or is no {kind.__name__}")
    return value


def list_field(state: State, name: str, kind: type[T]) -> list[T]:
    """The JSON list `name`, whose items must be of this type."""
    return [value_field({name: item}, name, kind) for item in value_field(state, name, list)]


def array_field(state: State, name: str, dtype: DTypeLike, shape: tuple[int | None, ...]) -> Array:
    """The array `name`, which must have this dtype and shape. `None` allows any length."""
    array = value_field(state, name, np.ndarray)
    fits = array.ndim == len(shape) and all(
        wanted in (None, found) for wanted, found in zip(shape, array.shape, strict=True)
    )
    if array.dtype != dtype or not fits:
        raise damaged(name, f"has the wrong type or shape ({array.dtype}, {array.shape})")
    return np.ascontiguousarray(array)


class Saved(Struct, frozen=True, dict=True):
    def to_state(self) -> State:
        state: State = {}
        for name, _, rules in _fields(type(self)):
            value = getattr(self, name)
            if isinstance(rules, Inline):
                state |= rules.write(value)
            elif OPTIONAL not in rules or value:
                state[name] = _plain(value)
        return state

    @classmethod
    def from_state(cls, state: State, /, **outer: Any) -> Self:
        known = Known(**outer)
        record = read_record(cls, state, known)
        record._check(known)
        return record

    def _check(self, known: Known) -> None:
        """Refuse what no rule about a single field can."""


class Inline(NamedTuple):
    """In place of rules, for a field that adds keys of its own to its record's state."""

    write: Callable[[Any], State]
    read: Callable[..., Any]


def between(least: float, most: float) -> Rule:
    return lambda value, _: (value >= least) & (value <= most)


def below(size: str) -> Rule:
    """For positions in something of this size."""
    return lambda value, known: (value >= 0) & (value < attrgetter(size)(known))


def positive(value: Any, _: Known) -> Any:
    return (value > 0) & np.isfinite(value)


def tagged(types: Mapping[str, Any]) -> Inline:
    """For a record of one of these types. A tag in a file is looked up here, never imported."""

    def write(record: Any) -> State:
        tag = next(tag for tag, kind in types.items() if type(record) is kind)
        return {"type": tag, "state": record.to_state()}

    def read(state: State, /, **known: Any) -> Any:
        if (tag := value_field(state, "type", str)) not in types:
            raise InputError(f"this version of genbound knows no model {tag!r}; upgrade genbound")
        return types[tag].from_state(value_field(state, "state", dict), **known)

    return Inline(write, read)


def require(holds: Any, field: str, problem: str) -> None:
    if not np.all(holds):
        raise damaged(field, problem)


def agree(first: Any, second: Any, rtol: float, atol: float) -> bool:
    """Equality of two records, up to the rounding of another machine."""
    if isinstance(first, Saved):
        pairs = zip(astuple(first), astuple(second), strict=True)
        return all(agree(one, other, rtol, atol) for one, other in pairs)
    if isinstance(first, np.ndarray | float):
        return np.shape(first) == np.shape(second) and np.allclose(first, second, rtol, atol)
    return bool(first == second)


def read_record(cls: Any, state: State, known: Known) -> Any:
    for name, kind, rules in _fields(cls):
        setattr(known, name, _read(state, name, kind, rules, known))
    return cls(*(getattr(known, name) for name, *_ in _fields(cls)))


@cache
def _fields(cls: type) -> list[tuple[str, Any, Any]]:
    """The name, type and rules of each."""
    fields = []
    for name, hint in get_type_hints(cls, include_extras=True).items():
        kind, *rules = get_args(hint) if get_origin(hint) is Annotated else (hint,)
        if get_origin(kind) is not ClassVar:
            fields.append((name, kind, rules[0] if Inline in map(type, rules) else rules))
    return fields


def _plain(value: Any) -> Any:
    if hasattr(value, "to_state"):
        return value.to_state()
    return list(map(_plain, value)) if isinstance(value, list | tuple) else value


def _read(state: State, name: str, kind: Any, rules: Any, known: Known) -> Any:
    if isinstance(rules, Inline):
        return rules.read(state, **vars(known))
    if OPTIONAL in rules:
        if name not in state:
            return kind()
        rules = [rule for rule in rules if rule is not OPTIONAL]
    if (sequence := get_origin(kind)) in (list, tuple):
        items, kind = value_field(state, name, list), get_args(kind)[0]
        return sequence(_read({name: item}, name, kind, rules, known) for item in items)
    if hasattr(kind, "from_state"):
        return kind.from_state(value_field(state, name, dict), **vars(known))
    if kind in _DTYPES:
        axes, rules = rules[0].split(), rules[1:]
        value = array_field(state, name, _DTYPES[kind], (None,) * len(axes))
        wanted = tuple(map(partial(_length, known), axes, value.shape))
        require(value.shape == wanted, name, f"has the shape {value.shape}, and not {wanted}")
    else:
        value = value_field(state, name, kind)
    if not rules and np.asarray(value).dtype.kind == "f":
        require(np.isfinite(value), name, "is not finite")
    for rule in rules:
        require(rule(value, known), name, "is out of range")
    return value


def _length(known: Known, axis: str, found: int) -> int:
    if axis.isidentifier():
        return vars(known).setdefault(axis, found)
    return int(axis) if axis.isdigit() else attrgetter(axis)(known)

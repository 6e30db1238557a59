"""What every public formula shares: checked arguments, broadcasting and outward rounding."""

import functools
import inspect
import reprlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, ParamSpec, TypeAlias, get_origin

import numpy as np
from numpy.typing import NDArray

from genbound.bounds._arguments import ARGUMENTS, OPTIONS, Range
from genbound.core.errors import InputError

Real: TypeAlias = float | NDArray[Any]
"""A number, or an array of them that broadcasts against the other arguments."""

Reals: TypeAlias = Sequence[float] | NDArray[Any]
"""A flat list with one number per row, class, fold, voter or layer."""

Bounded = Literal["model", "vote", "randomized", "difference"]
Kind = Bounded | Literal["model from below", "randomized from below", "quantity", "diagnostic"]
"""Whose true risk a formula bounds or, if it bounds none, what it gives."""

P = ParamSpec("P")

# Relative. About 450 units in the last place, where evaluation loses a few dozen at worst.
PAD = 1e-13
_CLIP = inspect.Parameter("clip", inspect.Parameter.KEYWORD_ONLY, default=True, annotation=bool)


def round_up(value: Real) -> Real:
    return value + np.fabs(value) * PAD


def round_down(value: Real) -> Real:
    return value - np.fabs(value) * PAD


def risk_bound(value: Real, clip: bool = True) -> Real:
    """An upper bound on a risk, rounded up and, unless `clip` is off, cut at 1."""
    value = np.maximum(round_up(value), 0.0)
    return np.minimum(value, 1.0) if clip else value


def require(condition: Any, message: str) -> None:
    if not (condition.all() if isinstance(condition, np.ndarray) else condition):
        raise InputError(message)


def one_of(**options: Any) -> Real:
    """The value of the one option that was given."""
    given = [value for value in options.values() if value is not None]
    require(len(given) == 1, f"give exactly one of {', '.join(options)}")
    return given[0]


def per_item(value: Real) -> NDArray[Any]:
    """`value` with a new last axis, to broadcast against the items of a list."""
    return (value if is_traced(value) else np.asarray(value))[..., None]  # type: ignore[index]


@dataclass(frozen=True)
class Parameter:
    name: str
    form: Literal["number", "list", "flag", "word"]
    meaning: str
    allowed: str
    required: bool
    default: Any
    accepts: Any
    """The `Range` of a number or a list, or else the words to choose from."""

    @classmethod
    def of(cls, declared: inspect.Parameter, ranges: dict[str, Range]) -> "Parameter":
        name, kind = declared.name, declared.annotation
        required = declared.default is declared.empty
        given = required, None if required else declared.default
        if kind is bool:
            return cls(name, "flag", OPTIONS[name], "true or false", *given, ())
        if get_origin(kind) is Literal:
            words = kind.__args__
            return cls(name, "word", OPTIONS[name], " or ".join(words), *given, words)
        meaning, limits = ARGUMENTS[name].meaning, ranges.get(name, ARGUMENTS[name].range)
        if kind in (Reals, Reals | None):
            return cls(name, "list", meaning, f"a list, each {limits.words}", *given, limits)
        return cls(name, "number", meaning, limits.words, *given, limits)

    def checked(self, value: Any) -> Any:
        """`value` as the formula's body takes it."""
        name, accepts = self.name, self.accepts
        if self.form == "number" and type(value) in (int, float):  # the usual case, made quick
            is_inside = accepts.low <= value <= min(accepts.high, 1e300)
            if is_inside and not (accepts.whole and value % 1):
                return np.float64(value)
        if self.form == "flag":
            if not isinstance(value, bool | np.bool_):
                raise InputError(f"{name} must be true or false, not {value!r}")
            return bool(value)
        if self.form == "word":
            if not (isinstance(value, str) and value in accepts):
                raise InputError(f"{name} must be one of {', '.join(accepts)}, not {value!r}")
            return value
        if value is None and self.default is None and not self.required:
            return None
        array = _as_array(name, value, self.form == "list")
        fits = (array >= accepts.low) & (array <= accepts.high)
        if accepts.whole:
            fits &= array == np.floor(array)
        if not fits.all():
            subject = name if array.ndim == 0 else f"every value of {name}"
            raise InputError(f"{subject} must be {accepts.words}, not {array[~fits][0]:.15g}")
        return array[()]


def _as_array(name: str, value: Any, is_list: bool) -> NDArray[np.float64]:
    wanted = "a flat, non-empty list of numbers" if is_list else "a number"
    try:
        given = np.asarray(value)
        if given.dtype.kind == "O" and all(type(item) in (int, float) for item in given.flat):
            given = given.astype(float)
    except OverflowError:
        raise InputError(f"{name} is too large: numbers must be below 1e308") from None
    except ValueError:
        given = np.asarray(None)
    is_numeric = given.dtype.kind in ("biuf" if is_list else "iuf")
    if not is_numeric or (is_list and (given.ndim != 1 or given.size == 0)):
        raise InputError(f"{name} must be {wanted}, not {' '.join(reprlib.repr(value).split())}")
    return given.astype(float, copy=False)


def formula(
    kind: Kind, *, clips: bool = False, **ranges: Range
) -> Callable[[Callable[P, Any]], Callable[P, Any]]:
    """Enrol a function in the catalog, check its arguments, and return a float for scalars.

    With `clips`, the body's value goes through `risk_bound`, and the function gains its option
    `clip`. `ranges` overrides the table of names for this function. The body sees float64 scalars
    and arrays.
    """

    def decorate(body: Callable[..., Any]) -> Callable[P, Any]:
        signature = inspect.signature(body)
        if clips:
            signature = signature.replace(parameters=[*signature.parameters.values(), _CLIP])
        parameters = {name: Parameter.of(p, ranges) for name, p in signature.parameters.items()}
        lists = [name for name, p in parameters.items() if p.form == "list"]
        ordered = [(name, ARGUMENTS[name].at_most) for name in parameters if name in ARGUMENTS]
        positional = inspect.getfullargspec(body).args

        def evaluated(values: dict[str, Any]) -> Any:
            clip = values.pop("clip", True) if clips else False
            # Infinite complexities are legal and unused branches of `where` are evaluated.
            with np.errstate(all="ignore"):
                value = body(**values)
                return risk_bound(value, clip) if clips else value

        @functools.wraps(body)
        def public(*args: Any, **kwargs: Any) -> Any:
            given = dict(zip(positional, args, strict=False)) | kwargs
            if len(given) != len(args) + len(kwargs) or not given.keys() <= parameters.keys():
                signature.bind(*args, **kwargs)  # raises Python's own TypeError
            if any(map(_holds_tensor, given.values())):
                from genbound.bounds._gradients import on_tensors

                return on_tensors(public, evaluated, given)
            values = {name: parameters[name].checked(value) for name, value in given.items()}
            _check_shapes(values, lists)
            for small, large in ordered:
                if small in values and large in values:
                    require(values[small] <= values[large], f"{small} cannot exceed {large}")
            result = np.asarray(evaluated(values), dtype=np.float64)
            return result if result.ndim else float(result)

        vars(public).update(kind=kind, parameters=[*parameters.values()], __signature__=signature)
        return public

    return decorate


def _holds_tensor(value: Any) -> bool:
    items = value if isinstance(value, list | tuple) else (value,)
    return any(hasattr(kind, "requires_grad") for kind in set(map(type, items)))


def is_traced(value: Any) -> bool:
    """Whether it stands for a tensor, while a body runs again for its gradient."""
    return hasattr(value, "inverted")


def _check_shapes(values: dict[str, Any], lists: list[str]) -> None:
    shapes = {name: value.shape for name, value in values.items() if type(value) is np.ndarray}
    if len(shapes) < 2:
        return
    lengths = {name: shapes.pop(name)[0] for name in lists if name in shapes}
    if len(set(lengths.values())) > 1:
        found = ", ".join(f"{name} has {length}" for name, length in lengths.items())
        raise InputError(f"the lists must be equally long, but {found}")
    check_broadcast(shapes)


def check_broadcast(shapes: dict[str, tuple[int, ...]]) -> None:
    try:
        np.broadcast_shapes(*shapes.values())
    except ValueError:
        found = ", ".join(f"{name} is {shape}" for name, shape in shapes.items())
        raise InputError(f"the shapes do not broadcast: {found}") from None

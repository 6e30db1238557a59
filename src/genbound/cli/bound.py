"""`genbound bound`."""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from difflib import get_close_matches
from itertools import groupby
from typing import TYPE_CHECKING, Any

from genbound.cli.commands import Bound
from genbound.cli.output import Shown
from genbound.core.errors import InputError
from genbound.core.layout import headed
from genbound.core.rounding import confidence

if TYPE_CHECKING:
    from genbound.bounds.catalog import Entry, Parameter

_FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_DIGITS = 6


def bound(given: Bound) -> Shown:
    if given.name is None and not given.listing:
        if not given.explain:
            raise InputError("name a bound; `genbound bound --list` shows them all")
        return Shown(given.context.get_help())
    from genbound.bounds.catalog import CATALOG, find

    if given.name is None:
        return _listed(list(CATALOG.values()))
    if given.listing:
        raise InputError("give either a name or --list, not both")
    entry = find(given.name)
    return _help(entry) if given.explain else _result(entry, _read_arguments(entry, given.settings))


def _read_arguments(entry: "Entry", settings: list[str]) -> dict[str, Any]:
    known = {parameter.name: parameter for parameter in entry.parameters}
    see_help = f"see `genbound bound {entry.spelt} --help`"
    arguments = {}
    for setting in settings:
        typed, equals, text = setting.partition("=")
        key = typed.replace("-", "_").lower()
        if not (equals and key):
            raise InputError(f"write each argument as KEY=VALUE without spaces, not {setting!r}")
        if key not in known:
            close = get_close_matches(key, known, n=1)
            hint = f"did you mean {close[0]}?" if close else f"it takes {', '.join(known)}"
            raise InputError(f"{entry.spelt} has no argument {typed!r}; {hint}")
        if key in arguments:
            raise InputError(f"{key} is given twice; keep one")
        arguments[key] = _read_value(known[key], text.strip())
    if missing := [key for key in known if known[key].required and key not in arguments]:
        raise InputError(f"{entry.spelt} needs {', '.join(missing)}; {see_help}")
    return arguments


def _read_value(parameter: "Parameter", text: str) -> Any:
    if parameter.form == "flag":
        return _FLAGS.get(text.lower(), text)
    if parameter.form == "word":
        return text.lower()
    if parameter.form == "list" or text.startswith("["):
        items = text.removeprefix("[").removesuffix("]").split(",")
        return [_read_number(parameter.name, item.strip()) for item in items]
    if "," in text:
        raise InputError(
            f"the comma in {parameter.name}={text} is ambiguous; write a number as 10000 or 0.05,"
            " and several as [10,20]"
        )
    return _read_number(parameter.name, text)


def _read_number(key: str, text: str) -> float:
    try:
        exact = Decimal(text[:-1]) / 100 if text.endswith("%") else Decimal(text)
        number = float(exact)
    except (ArithmeticError, ValueError):
        raise InputError(f"{key} must be a number, not {text!r}") from None
    if exact.is_finite() and exact != 0 and abs(number) in (0, math.inf):
        raise InputError(f"{key}={text} is out of range; sizes run from 1e-308 to 1e308")
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def _strict(value: Any) -> Any:
    """JSON has no infinity, so it is written as text."""
    if isinstance(value, list):
        return [_strict(item) for item in value]
    return str(value) if isinstance(value, float) and math.isinf(value) else value


def _rounded(value: Any, rounding: str) -> str:
    if isinstance(value, list):
        return f"[{', '.join(_rounded(item, rounding) for item in value)}]"
    if math.isinf(value) or (value.is_integer() and abs(value) < 1e15):
        return f"{value:.0f}"
    return f"{float(Context(prec=_DIGITS, rounding=rounding).create_decimal(repr(value))):g}"


def _result(entry: "Entry", arguments: dict[str, Any]) -> Shown:
    result = entry.function(**arguments)
    is_vacuous = entry.says_nothing(result, arguments)
    value = result if isinstance(result, float) else result.tolist()
    given = {key: _strict(item) for key, item in arguments.items()}
    fields = _fields(entry) | {"value": _strict(value), "vacuous": is_vacuous, "arguments": given}
    shown = _rounded(value, ROUND_FLOOR if entry.is_lower_limit else ROUND_CEILING)
    label = " (vacuous)" if is_vacuous else " (diagnostic)" if entry.status == "diagnostic" else ""
    details = [("This is", f"{entry.standing}.")]
    if is_vacuous:
        details.append(("Vacuous", "It is true, but says no more than was known without data."))
    elif entry.status == "bound" and not isinstance(arguments["delta"], list):
        chance = f"with probability at least {confidence(arguments['delta'])}, on i.i.d. data."
        details.append(("It holds", chance))
    return Shown(headed(f"{entry.spelt} = {shown}{label}", details + _sections(entry)), fields)


def _sections(entry: "Entry") -> list[tuple[str, str]]:
    return [(title, text.replace("`", "")) for title, text in entry.sections.items()]


def _fields(entry: "Entry") -> dict[str, Any]:
    about = {f: getattr(entry, f) for f in ("family", "status", "predictor", "side", "summary")}
    return {"name": entry.spelt, **about, **{t.lower(): text for t, text in entry.sections.items()}}


def _described(entry: "Entry") -> dict[str, Any]:
    fields = ("name", "form", "meaning", "allowed", "required", "default")
    return _fields(entry) | {"keys": [{f: getattr(p, f) for f in fields} for p in entry.parameters]}


def _help(entry: "Entry") -> Shown:
    keys = (f"{p.name}=..." if p.required else f"[{p.name}=...]" for p in entry.parameters)
    usage = f"Usage: genbound bound {entry.spelt} {' '.join(keys)}"
    about = [("Summary", entry.summary), ("Result", f"{entry.standing}."), *_sections(entry)]
    meanings = []
    for key in entry.parameters:
        default = "" if key.default is None else f"; by default {str(key.default).lower()}"
        meanings.append((key.name, f"{key.meaning} ({key.allowed}{default})"))
    return Shown(f"{headed(usage, about)}\n\n{headed('Keys:', meanings)}", _described(entry))


def _listed(entries: list["Entry"]) -> Shown:
    width, lines = max(len(entry.name) for entry in entries), []
    for family, members in groupby(entries, lambda entry: entry.family):
        rows = (
            f"  {e.spelt:{width}}  {e.status:10}  {e.summary.replace('`', '')}" for e in members
        )
        lines += [family, *rows, ""]
    lines += ["Only a bound is a guarantee on true risk. For details: genbound bound NAME --help"]
    return Shown("\n".join(lines), {"bounds": list(map(_described, entries))})

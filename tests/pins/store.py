"""The file of pins: one line for each case, which lists its `fields` in order.

Many cases share their evidence or hashes. A field that is named under `shared` is the position of
its value in that list.
"""

import json

from tests.pins.cases import PINS

_SHARED = ("evidence", "data", "model", "constant_guess", "claims")


def read():
    saved = json.loads(PINS.read_text())
    return {
        name: {
            field: saved["shared"][field][value] if field in saved["shared"] else value
            for field, value in zip(saved["fields"], line, strict=True)
        }
        for name, line in saved["cases"].items()
    }


def write(cases):
    shared = {field: {} for field in _SHARED}

    def stored(field, value):
        known = shared.get(field)
        return value if known is None else known.setdefault(_text(value), len(known))

    lines = [
        f"{_text(name)}:{_text([stored(*item) for item in found.items()])}"
        for name, found in cases.items()
    ]
    lists = [f"{_text(field)}:[{_lines(values)}]" for field, values in shared.items()]
    parts = [
        f'"fields":{_text(list(next(iter(cases.values()))))}',
        f'"cases":{{{_lines(lines)}}}',
        f'"shared":{{{_lines(lists)}}}',
    ]
    PINS.write_text(f"{{{_lines(parts)}}}\n")


def _lines(texts):
    return "\n" + ",\n".join(texts) + "\n"


def _text(value):
    """With twelve digits, which is three more than are compared."""
    short = json.loads(json.dumps(value), parse_float=lambda text: float(f"{float(text):.12g}"))
    return json.dumps(short, separators=(",", ":"))

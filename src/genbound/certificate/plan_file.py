"""A team's sign-off rules in a TOML file, whose keys are the flags without their dashes."""

import tomllib
from os import PathLike
from pathlib import Path
from typing import Any

from genbound.core.errors import InputError, refusing
from genbound.tables.names import nearest_name

COLUMNS = (
    *("target", "prediction", "score", "grade", "spread", "probabilities", "loss", "confidence"),
    *("baseline", "baseline-score", "id", "drop"),
)
"""Keys that say where a file has the answers. In Python those are arguments."""
CHOICES = (
    *("metric", "require", "cutoff", "positive", "per-class", "by", "costs", "tolerance", "clip"),
    *("coverage", "grade-range", "strata", "weight", "group", "time", "independent", "declare"),
    *("abstain", "threshold", "tried", "anytime", "max-error", "delta", "exact-labels", "classes"),
)
_NAME_COLUMNS = ("groups", "time", "by", "strata", "weight")
_SWITCHES = ("per-class", "independent", "abstain", "anytime", "exact-labels")
_MOST_BYTES = 2**20


def read_plan_file(path: str | PathLike[str]) -> dict[str, Any]:
    """Flags that open or replace files are no part of a plan."""
    path = Path(path)
    with refusing(f"the plan {path} cannot be read", "give a TOML file", OSError, ValueError):
        with path.open("rb") as file:
            content = file.read(_MOST_BYTES + 1)
        if len(content) > _MOST_BYTES:
            raise InputError(f"the plan {path} is larger than 1 MiB; give a TOML file of choices")
        saved = tomllib.loads(content.decode("utf-8-sig"))
    found = {key.lower().replace("_", "-"): value for key, value in saved.items()}
    for key, value in found.items():
        if key not in (*COLUMNS, *CHOICES):
            near = nearest_name(key, [*COLUMNS, *CHOICES])
            remedy = f"did you mean {near!r}?" if near else f"choose from {', '.join(CHOICES)}"
            raise InputError(f"the plan has the unknown key {key!r:.40}; {remedy}")
        if not all(isinstance(one, str | int | float) for one in _as_list(value)):
            raise InputError(f"the plan's {key} must be a text, a number or a list of them")
        if key in _SWITCHES and not isinstance(value, bool):
            raise InputError(f"the plan's {key} must be true or false")
    if len(found) < len(saved):
        raise InputError("the plan has one key in two spellings; keep one")
    if "costs" in found:
        found["costs"] = str(path.parent / str(found["costs"]))
    return found


def with_plan_file(given: dict[str, Any], defaults: dict[str, Any], path: Any) -> dict[str, Any]:
    """Keywords in Python. Lists add up, and a setting that both have is refused."""
    merged = dict(given)
    for key, value in ({} if path is None else read_plan_file(path)).items():
        name = "groups" if key == "group" else key.replace("-", "_")
        if key in COLUMNS:
            # An argument stands for a file's column. Without one, a column of X must.
            stands_for_model = key in ("score", "grade") and given.get("model", 0) is None
            if (stands_for_model or key.startswith("baseline")) and given[name] is None:
                merged[name] = value[0] if isinstance(value, list) and len(value) == 1 else value
            continue
        if name not in given:
            raise InputError(f"the plan has {key}, which this does not take; leave it out")
        own = given[name]
        harmless = [value] if name == "delta" else [value, defaults[name]]
        if own is defaults[name] or (isinstance(own, str | int | float) and own in harmless):
            merged[name] = value
        elif name in ("require", "metric", "declare"):
            merged[name] = [*_as_list(value), *_as_list(own)]
        elif name in _NAME_COLUMNS and not isinstance(own, str | list):
            columns = _as_list(value)  # the plan names the columns, and the caller has their values
            has_names = hasattr(own, "keys") and not hasattr(own, "name")
            merged[name] = own if has_names else {columns[0]: own}
            if set(columns) - set(merged[name]):
                raise InputError(f"the plan's {key} has {columns}; give each of them as {name}=")
        else:
            raise InputError(f"{name} is given both in the plan and as a keyword; keep one")
    return merged


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]

"""A certificate of format version 1 as one of version 2. The file itself is never rewritten."""

import math

import msgspec

from genbound.certificate.quantity import Quantity
from genbound.certificate.records import DataRecord, ModelRecord
from genbound.core.saved import State, list_field, value_field

# Version 1 showed its kind by a key among the options for reading the data.
_KINDS = {"regression": "regressor", "ladder": "ladder", "network": "network", "images": "images"}


def from_version_1(saved: State) -> State:
    """Version 1 had no `plan` or `origin`, and kept what it had of them in `data.reading`."""
    data = msgspec.convert(saved.get("data"), DataRecord)
    model = msgspec.convert(saved.get("model"), ModelRecord)
    reading, origin = dict(data.reading), {}
    kind = next((_KINDS[key] for key in _KINDS if key in reading), None)
    if "certify" in reading:
        recipe = value_field(reading, "certify", dict)
        kind = "transfer" if recipe.get("transfer") else "outside"
        origin = {key: recipe[key] for key in recipe.keys() & {"models", "baseline_model", "join"}}
        origin["columns"] = _columns(recipe)
        plan = _plan(recipe) if kind == "outside" else {"max_error": recipe.get("max_error")}
    elif kind == "regressor" or data.sha256 is None or model.hashed == "predictions":
        plan = _plan_behind(msgspec.convert(saved.get("measure"), Quantity))
    else:
        plan, kind = {}, kind or "classifier"
    if "target" in reading:
        origin["columns"] = {"target": reading["target"], "drop": reading.get("drop")}
    plan["counts_as_version_1"] = True
    plan.setdefault("anytime", str(saved.get("theorem")).startswith("anytime"))
    plan.setdefault("exact_labels", reading.get("exact_labels", False))
    origin |= {"kind": kind or "unsaved", "kept_apart": reading.get("kept_apart", [])}
    merges = (
        text for text in list_field(saved, "warnings", str) if text.startswith("read as one label")
    )
    origin["merged_labels"] = any("--exact-labels" in text for text in merges)
    for key in ("certify", "kept_apart", "regression", "ladder", "network"):
        reading.pop(key, None)
    data_record = {**vars(data), "reading": reading}
    return {**saved, "data": data_record, "plan": plan, "origin": origin, "trend": []}


def _columns(recipe: State) -> State:
    columns = value_field(recipe, "columns", dict) if "columns" in recipe else {}
    return {**columns, "baseline": [name for name in [columns.get("baseline")] if name is not None]}


def _plan(recipe: State) -> State:
    plan = dict(value_field(recipe, "plan", dict))
    if (group := plan.pop("group", None)) is not None:
        plan["sampling"] = {"kind": "grouped", "column": group, "basis": "named"}
    return plan


def _plan_behind(measure: Quantity) -> State:
    """For a regressor or an `AnytimeBound`, which saved no plan."""
    settings: dict[str, State] = {
        "tolerance": {"tolerance": measure.setting},
        "absolute-error": {"clip": measure.cap},
        "squared-error": {"clip": math.sqrt(abs(measure.cap))},
        "loss": {"clip": measure.cap},
    }
    return {"metric": measure.name, "positive": measure.label, **settings.get(measure.name, {})}

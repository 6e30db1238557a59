"""The ways in which a caller in Python may give models, predictions, columns and choices."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from os import PathLike
from typing import Any, Self

import numpy as np
import pandas as pd

from genbound.certificate.plan import Plan
from genbound.core.errors import InputError
from genbound.core.frames import as_pandas, column_names
from genbound.evaluate.answers import as_array, as_column, check_alignment
from genbound.evaluate.costs import given_costs
from genbound.evaluate.roles import (
    STRATUM,
    WEIGHT,
    confidence_role,
    score_role,
    slice_role,
    spread_role,
)
from genbound.sampling.choosing import named
from genbound.tables.batch import GROUP

_ROLES = {
    "groups": GROUP,
    "strata": STRATUM,
    "weight": WEIGHT,
    "score": score_role(0),
    "spread": spread_role(0),
    "confidence": confidence_role(0),
    "baseline_score": score_role(None),
}
BESIDE = {*_ROLES, "time", "by", "baseline", "loss"}
"""The keywords of `Beside.of`."""
_OF_A_PLAN = {one.name for one in fields(Plan)} - BESIDE | {"independent", "classes"}


def is_model(thing: Any) -> bool:
    if isinstance(thing, pd.DataFrame | pd.Series | np.ndarray):
        return False
    return isinstance(thing, str | PathLike) or hasattr(thing, "predict") or callable(thing)


def is_column(name: Any, X: Any) -> bool:
    return isinstance(name, str) and name in (column_names(X) or ())


def describe_predictions(thing: Any, name: Any = None) -> str:
    """How the certificate names a set of predictions."""
    name = name if name is not None else getattr(as_pandas(thing), "name", None)
    if isinstance(name, str | int):
        return f"the predictions {name!r}"
    return "the given predictions"


def _items(given: Any) -> list[tuple[Any, Any]] | None:
    """Of a dict or a frame."""
    if isinstance(given, Mapping | pd.DataFrame):
        return list(given.items())
    return None if column_names(given) is None else [(n, given[n]) for n in as_pandas(given)]


def named_candidates(model: Any) -> list[tuple[Any, Any]]:
    """A list of labels is one candidate; a list of models, or of their predictions, is several."""
    if (items := _items(model)) is not None:
        return items
    is_list = isinstance(model, list | tuple) and len(model) > 0 and not isinstance(model[0], str)
    if is_list and (is_model(model[0]) or np.ndim(model[0]) > 0):
        return list(enumerate(model))
    return [(None, model)]


def named_columns(given: Any, X: Any, default: str) -> dict[str, Any]:
    """Arrays by name, from an array, a column name of `X`, a list of names, a dict or a frame."""
    if given is None:
        return {}
    if (items := _items(given)) is not None:
        return {str(name): values for name, values in items}
    names = [given] if isinstance(given, str) else given
    columns = column_names(X) or ()
    if isinstance(names, list | tuple) and all(isinstance(n, str) and n in columns for n in names):
        return {name: X[name] for name in names}
    if isinstance(given, str):
        raise InputError(f"X has no column {given!r}; give the values themselves")
    name = getattr(as_pandas(given), "name", None)
    return {default if name is None else str(name): given}


def candidates_and_rows(
    model: Any, X: Any, y: Any, score: Any, grade: Any
) -> tuple[list[tuple[Any, Any]], Any, Any, Any]:
    """The candidates, rows and truth, and the `score` unless it stands for the model."""
    if grade is not None and (model is not None or score is not None):
        raise InputError("grade stands for a model and its answers; give only the grades")
    if model is None and (said := score if grade is None else grade) is not None:
        has_names = isinstance(said, list) and said and is_column(said[0], X)
        model = named_columns(said, X, "") if has_names or isinstance(said, str) else said
        y, score = y if grade is None else named_candidates(model)[0][1], None
    elif model is None:
        model, X = X, None
    candidates = named_candidates(model)
    if y is None and not any(is_model(candidate) for _, candidate in candidates):
        X, y = None, X
    elif y is None and hasattr(X, "dataset"):
        from genbound.adapters import labelled_batches

        X, y = labelled_batches(X)
    if y is None:
        raise InputError("y is missing; give the true value of each row")
    return candidates, X, y, score


def names_a_loss(metric: Any) -> bool:
    """Whether it is one measure, whose values a function of the caller's gives."""
    return np.ravel(metric).tolist() in (["loss"], ["bits-per-token"])


@dataclass(frozen=True)
class Beside:
    """What a caller says of the rows of `X` beside their truth and the model's answers."""

    X: Any
    columns: dict[str, tuple[str, Any]]
    """By keyword, a name and a value for each row."""
    slices: dict[str, Any]
    baseline: Any
    """A model, its predictions, or the name of their column."""
    loss: Any

    @classmethod
    def of(cls, X: Any, groups: Any = None, **given: Any) -> Self:
        by, baseline, loss = (given.pop(key, None) for key in ("by", "baseline", "loss"))
        columns: dict[str, tuple[str, Any]] = {}
        for key, values in {"groups": groups, **given}.items():
            if len(found := named_columns(values, X, key.removesuffix("s"))) > 1:
                raise InputError(f"{key} names several columns; give one value for each row")
            columns |= {key: next(iter(found.items()))} if found else {}
        return cls(X, columns, named_columns(by, X, "slice"), baseline, loss)

    @classmethod
    def again(cls, plan: Plan, X: Any, given: dict[str, Any]) -> Self:
        """For a replay, under the plan's names. What is left out is looked for in `X`."""
        needs_rival = plan.baseline and (
            "baseline_score" not in given or plan.compares(scores=False)
        )
        for key, is_needed in ("baseline", needs_rival), ("loss", plan.measure.reads_losses):
            if bool(is_needed) != (key in given):
                raise InputError(f"to replay this, give {key}= just as it was first given")
        sampling = plan.sampling if plan.sampling.basis == "named" else named()
        clock = sampling.columns[0] if sampling.unit == "period" else None
        ties = {"groups": sampling.group_column, "time": clock}
        by = plan.by[0] if len(plan.by) == 1 else plan.by or None
        found = cls.of(X, **ties | {"by": by, "strata": plan.strata, "weight": plan.weight} | given)
        names = {key: name for key, name in ties.items() if name is not None}
        if len(found.slices) != len(plan.by) or found.columns.keys() & ties != names.keys():
            raise InputError("to replay this, give groups=, time= and by= as they were first given")
        columns = {key: (names.get(key, own), x) for key, (own, x) in found.columns.items()}
        slices = dict(zip(plan.by, found.slices.values(), strict=True))
        return replace(found, columns=columns, slices=slices)

    def plan(self, y: Any, *, independent: Any = False, costs: Any = None, **choices: Any) -> Plan:
        """`choices` are the `classes`, and those keywords that a plan holds as they are."""
        names, classes = self.names, choices.pop("classes", None)
        if self.loss is not None:
            choices["metric"] = choices.get("metric") or "loss"
            if not names_a_loss(choices["metric"]):
                raise InputError("give loss or metric, not both")
        name, strata = self.columns.get("strata", ("", ()))
        has_rival = self.baseline is not None or "baseline_score" in names
        choices |= {key: names[key] for key in names.keys() & {"strata", "weight"}}
        plan = Plan(
            **choices,
            strata_are_classes=strata is y or name == getattr(y, "name", None) != "",
            sampling=named(names.get("groups"), names.get("time"), independent),
            costs=None if costs is None else given_costs(costs, y, classes),
            by=tuple(self.slices),
            baseline="the baseline" if has_rival else None,
        )
        if self.loss is None and plan.measure.reads_losses:
            raise InputError(
                f"the metric {plan.metric} needs loss=, a function of (y, predictions)"
            )
        return plan

    @property
    def names(self) -> dict[str, str]:
        return {key: name for key, (name, _) in self.columns.items()}

    @property
    def rival(self) -> Any:
        """The baseline's model or predictions."""
        return self.X[self.baseline] if is_column(self.baseline, self.X) else self.baseline

    def roles(self, plan: Plan, n_rows: int) -> dict[str, Any]:
        roles = {}
        for position, name in enumerate(plan.sliced):
            if name not in self.slices and not is_column(name, self.X):
                raise InputError(f"a requirement names {name!r}; give that column in X, or in by=")
            values = self.slices[name] if name in self.slices else self.X[name]
            roles[slice_role(position)] = as_column(values, "by", n_rows)
        for key in filter(self.columns.get, _ROLES):
            numbers = key not in ("groups", "strata")
            roles[_ROLES[key]] = as_column(self.columns[key][1], key, n_rows, numbers=numbers)
        return roles

    def others(self, n_rows: int) -> pd.DataFrame:
        """What is no feature but may tie rows together: times, and an index beyond row numbers."""
        found = {}
        if column_names(self.X) is not None:
            X = as_pandas(self.X)  # an Arrow table remembers the index of the frame it came from
            for level in map(X.index.get_level_values, range(X.index.nlevels)):
                if (level.name or level.dtype.kind not in "iu") and level.name not in X.columns:
                    found[str(level.name or "index")] = level
        if clock := self.columns.get("time"):
            as_column(clock[1], "time", n_rows)
            found[clock[0]] = clock[1]
        return pd.DataFrame({name: as_array(values).ravel() for name, values in found.items()})

    def check_aligned_with(self, rows: dict[str, Any]) -> None:
        own = {key: values for key, (_, values) in self.columns.items()}
        own |= {f"by ({name})": values for name, values in self.slices.items()}
        check_alignment(rows | own | {"baseline": self.rival})


def settled_choices(X: Any, y: Any, choices: dict[str, Any]) -> tuple[Beside, Plan]:
    """From the keywords of `certify`, or the parameters of an estimator."""
    beside = Beside.of(X, **{key: one for key, one in choices.items() if key in BESIDE})
    own = {key: one for key, one in choices.items() if key in _OF_A_PLAN}
    return beside, beside.plan(y, declared=choices["declare"], **own)

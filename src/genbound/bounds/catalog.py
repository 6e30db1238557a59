"""The closed table of formulas. `@formula` exports one and enrols it in docs, CLI and tests."""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from importlib import import_module
from typing import Any

import numpy as np

from genbound.bounds._formula import Parameter
from genbound.core.errors import InputError
from genbound.core.rounding import is_vacuous

_FAMILY_OF_MODULE = {
    "divergences": "Divergences and the Gibbs posterior",
    "concentration": "Concentration",
    **dict.fromkeys(["held_out", "sign_off", "strata", "scores"], "Held-out rows"),
    "comparison": "Transfer and comparison",
    "finite": "Finite classes, Occam and sample compression",
    "vc": "Growth functions and VC bounds",
    "rademacher": "Rademacher complexity and cost functions",
    "margins": "Margin bounds",
    "pac_bayes": "PAC-Bayes",
    "votes": "Majority votes",
    "networks": "Neural networks",
    "online": "Progressive validation, folds and experts",
    "planning": "Planning",
}
_UPPER, _LOWER = "an upper bound on the true risk of", "a lower bound on the true risk of"
_FIXED = "a deterministic model"
_DRAWN = "a randomized predictor, which draws a model afresh for each prediction"
_GAP = "an upper bound on the difference between two deterministic models' true risks"
_KINDS: dict[str, tuple[str, str | None, str | None, str]] = {
    "model": ("bound", "deterministic", "upper", f"{_UPPER} {_FIXED}"),
    "model from below": ("bound", "deterministic", "lower", f"{_LOWER} {_FIXED}"),
    "difference": ("bound", "deterministic", "difference", _GAP),
    "vote": ("bound", "vote", "upper", f"{_UPPER} a deterministic weighted vote"),
    "randomized": ("bound", "randomized", "upper", f"{_UPPER} {_DRAWN}"),
    "randomized from below": ("bound", "randomized", "lower", f"{_LOWER} {_DRAWN}"),
    "quantity": ("quantity", None, None, "a helper quantity, not a bound on true risk"),
    "diagnostic": ("diagnostic", None, None, "a diagnostic, not a guarantee"),
}
"""The last four fields of an `Entry`."""
_IN_UNITS_OF_LOSS = ("vc_regression", "histogram_mean", "histogram_difference")


@dataclass(frozen=True)
class Entry:
    """A formula. Only one whose status is "bound" says something proved about true risk."""

    function: Callable[..., Any]
    family: str
    parameters: list[Parameter]
    status: str
    predictor: str | None
    side: str | None
    standing: str
    """What kind of thing the result is, in words."""

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def spelt(self) -> str:
        """As the command line writes its name."""
        return self.name.replace("_", "-")

    @property
    def summary(self) -> str:
        return self._paragraphs()[0]

    @property
    def sections(self) -> dict[str, str]:
        """The docstring's Statement, Assumptions and Source."""
        parts = (paragraph.partition(": ") for paragraph in self._paragraphs()[1:])
        return {title: text for title, _, text in parts}

    @property
    def is_lower_limit(self) -> bool:
        """Whether the safe way to round the result is down. For all others it is up."""
        return self.side == "lower" or self.name in ("kl_lower", "delta_share", "plan_power")

    def says_nothing(self, value: Any, arguments: dict[str, Any]) -> bool:
        """Whether this result of a bound is vacuous: it was known without any data."""
        if self.status != "bound":
            return False
        if self.side == "lower":
            return bool(np.all(np.less_equal(value, 0)))
        worst = arguments.get("loss_cap", 1) if self.name in _IN_UNITS_OF_LOSS else 1
        return all(map(is_vacuous, np.ravel(np.divide(value, worst))))

    def _paragraphs(self) -> list[str]:
        text = inspect.getdoc(self.function) or ""
        return [" ".join(paragraph.split()) for paragraph in text.split("\n\n")]


def _entries() -> Iterator[Entry]:
    for name, family in _FAMILY_OF_MODULE.items():
        module = import_module(f"genbound.bounds.{name}")
        for member in vars(module).values():
            if inspect.getmodule(member) is module and hasattr(member, "kind"):
                yield Entry(member, family, member.parameters, *_KINDS[member.kind])


CATALOG = {entry.name: entry for entry in _entries()}


def find(name: str) -> Entry:
    """The entry of this name, written with underscores or hyphens."""
    key = name.replace("-", "_").lower()
    if key in CATALOG:
        return CATALOG[key]
    close = [known for known in CATALOG if known.startswith(key)] or get_close_matches(key, CATALOG)
    if "-" in name:
        close = [known.replace("_", "-") for known in close]
    hint = f"did you mean {' or '.join(close[:4])}?" if close else "see `genbound bound --list`"
    raise InputError(f"there is no bound named {name!r}; {hint}")

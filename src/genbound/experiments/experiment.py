"""What an experiment declares beforehand, and what it hands back: numbers and a row of panels."""

import io
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

ERRORS = ("test_error", "training_error")
FITTED = 0.005
"""A network with no more training error has fitted its rows."""

Verdict = tuple[bool | None, str]
"""Whether a criterion is met (None if it does not apply), and the figures."""

Panel = Callable[[Any], None]
"""Draws on matplotlib's axes."""

_STROKES, _FEW = ("-", "--", ":"), 10
_SPELT = {"vc": "VC", "pac_bayes": "PAC-Bayes", "frobenius": "Frobenius", "over": "/"}
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a table's name may hold dollar signs
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


@dataclass(frozen=True)
class Outcome:
    method: str
    numbers: pd.DataFrame
    """Everything measured: one observation a row."""
    summary: pd.DataFrame
    """A few rows, for the screen."""
    verdicts: list[Verdict]
    panels: list[Panel]


@dataclass(frozen=True)
class Experiment:
    name: str
    finding: str
    criteria: tuple[str, ...]
    """The finding has appeared if all of these that apply are met."""
    run: Callable[..., Outcome]
    """Takes the data. Its other arguments set its size, and have defaults."""
    most_rows: int = 0
    """Of each table in its list. An experiment with none takes one `ImageSet`, and needs torch."""
    most_tables: int = 1
    originals: tuple[str, ...] = ()
    """The names on OpenML of the published data, if any."""
    shipped: tuple[str, ...] = ("breast cancer", "digits", "diabetes")
    """What stands in for them, from scikit-learn."""


def declared(name: str, finding: str, *criteria: str, **data: Any) -> Callable[..., Experiment]:
    """A decorator for `run`, whose verdicts are in the order of these criteria."""
    return lambda run: Experiment(name, finding, criteria, run, **data)


def above(first: float, second: float, form: str = ".2f") -> Verdict:
    return first > second, against(first, second, form)


def against(first: float, second: float, form: str) -> str:
    return f"{first:{form}} against {second:{form}}"


def all_fitted(networks: pd.DataFrame) -> Verdict:
    return networks.training_error.max() <= FITTED, f"at most {networks.training_error.max():.2%}"


def lines(numbers: pd.DataFrame, x: str, *ys: str, by: str | None = None, **settings: Any) -> Panel:
    """Each of the columns `ys` against `x`, in one colour for each group `by`, if there are any."""

    def draw(ax: Any) -> None:
        marker = "." if len(places := numbers[x].unique()) <= _FEW else None
        groups = [("", numbers)] if by is None else numbers.groupby(by, sort=False)
        for at, (group, own) in enumerate(groups):
            for nth, y in enumerate(y for y in ys if own[y].notna().any()):
                label = ", ".join([str(group)] * bool(by) + [in_words(y)] * (len(ys) > 1))
                stroke = _STROKES[(nth if len(ys) > 1 else at) % len(_STROKES)]
                ax.plot(own[x], own[y], f"C{at if by else nth}{stroke}", marker=marker, label=label)
        ax.set(**{"xlabel": in_words(x), "ylabel": in_words(ys[0]) * (len(ys) == 1), **settings})
        if marker:
            ax.set_xticks(places)
        ax.xaxis.set_major_formatter("{x:,g}")
        are_rates = all(y.endswith("_error") for y in ys)
        ax.yaxis.set_major_formatter(lambda y, _: f"{100 * y:g}%" if are_rates else f"{y:,.7g}")
        ax.minorticks_off()
        ax.legend(fontsize="small", loc="upper center", bbox_to_anchor=(0.5, -0.16), ncols=2)

    return draw


def in_words(column: str) -> str:
    return " ".join(_SPELT.get(word, word) for word in re.findall("pac_bayes|[^_]+", column))


def as_png(panels: Sequence[Panel]) -> bytes:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    with rc_context(_STYLE):
        figure, content = Figure((10, 4), layout="constrained"), io.BytesIO()
        for at, panel in enumerate(panels, 1):
            panel(figure.add_subplot(1, len(panels), at))
        figure.savefig(content, format="png", dpi=110)
    return content.getvalue()

"""An experiment's figure, as a row of panels."""

import io
import re
from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd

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

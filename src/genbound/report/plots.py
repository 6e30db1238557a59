"""The report's pictures on matplotlib axes."""

from dataclasses import replace
from typing import Any

from genbound.certificate.wording import legible
from genbound.report.blocks import COLOURS, Bars, Lines, shortened, tick_text

_MOST_BARS = 30
_LONGEST_LABEL = 40
_PLAIN = {"fontsize": "small", "frameon": False}


def draw(chart: Bars | Lines, ax: Any, *, proved: bool) -> Any:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.gca()
    if isinstance(chart, Bars):
        _draw_bars(chart, ax, hatch=None if proved else "////")
        figure = ax.figure.figure
        if figure.get_layout_engine() is None and figure.axes == [ax]:  # or it cuts off the names
            figure.set_layout_engine("tight")
            figure.set_figheight(max(figure.get_figheight(), 2 + 0.2 * len(ax.get_yticks())))
    else:
        _draw_lines(chart, ax)
    if not proved:
        ax.set_title("Diagnostic, not a certificate", loc="right", fontsize="small", style="italic")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _draw_bars(chart: Bars, ax: Any, hatch: str | None) -> None:
    from matplotlib.lines import Line2D
    from matplotlib.patches import Patch
    from matplotlib.transforms import ScaledTranslation

    axis = chart.axis
    if len(chart.bars) > _MOST_BARS:
        axis += f" (the first {_MOST_BARS} of {len(chart.bars):,})"
        chart = replace(chart, bars=chart.bars[:_MOST_BARS])
    look: dict[str, Any] = {"hatch": hatch, "edgecolor": "white", "linewidth": 0}
    mark: dict[str, Any] = {"marker": "o", "mfc": "white", "color": COLOURS["target"], "ls": ""}
    for row, bar in enumerate(chart.bars):
        for colour, start, length in bar.laid_out():
            ax.barh(row, length, 0.6, start, facecolor=COLOURS[colour], **look)
        if bar.mark is not None:
            ax.plot(bar.mark, row, clip_on=False, **mark)
        ax.text(1.01, row, bar.text, transform=ax.get_yaxis_transform(), va="center")
    labels = list(map(_literal, _short([legible(bar.label) for bar in chart.bars])))
    ax.set_yticks(range(len(labels)), labels)
    ax.set(xlim=chart.span, ylim=(len(labels) - 0.5, -0.5), xlabel=_literal(axis))
    ax.xaxis.set_major_formatter(lambda value, _: tick_text(value, chart.in_percent))
    handles = [
        Line2D([], [], label=name, **mark)
        if colour == "mark"
        else Patch(facecolor=COLOURS[colour], label=name, **look)
        for colour, name in chart.legend
    ]
    if chart.rule is not None:
        name, value = chart.rule
        handles.append(ax.axvline(value, color=COLOURS["target"], linestyle="--", label=name))
    if handles:
        under_the_label = ax.transAxes + ScaledTranslation(0, -0.5, ax.figure.dpi_scale_trans)
        legend = ax.legend(handles=handles, loc="upper right", borderaxespad=0, **_PLAIN)
        legend.set_bbox_to_anchor((1, 0), under_the_label)


def _short(labels: list[str]) -> list[str]:
    """Names that would be cut to the same text are shown from where they differ."""
    cut = [shortened(label, _LONGEST_LABEL) for label in labels]
    for text in {text for text in cut if cut.count(text) > 1}:
        twins = [at for at, other in enumerate(cut) if other == text]
        letters = enumerate(zip(*(labels[at] for at in twins), strict=False))
        start = max(next((at for at, each in letters if len(set(each)) > 1), 0) - 12, 0)
        for at in twins:
            cut[at] = "…" * bool(start) + shortened(labels[at][start:], _LONGEST_LABEL)
    return cut


def _draw_lines(chart: Lines, ax: Any) -> None:
    for line in chart.lines:
        style = "--" if line.dashed else "-"
        ax.plot(line.x, line.y, style, color=COLOURS[line.colour], label=line.label)
    if chart.is_band:
        floor, observed = chart.lines
        edge = [*floor.x, *observed.x[::-1]], [*floor.y, *observed.y[::-1]]
        ax.fill(*edge, color=COLOURS["allowance"], alpha=0.3, linewidth=0)
    ax.set(xscale="log" if chart.log_x else "linear", xlabel=chart.x_axis, ylabel=chart.y_axis)
    ax.set_xticks(chart.x_ticks, [tick_text(tick, chart.is_band) for tick in chart.x_ticks])
    ax.yaxis.set_major_formatter(lambda value, _: tick_text(value, chart.in_percent))
    ax.grid(alpha=0.3)
    ax.legend(fontsize="small")


def _literal(text: str) -> str:
    """matplotlib reads what lies between two dollar signs as a formula."""
    return text.replace("$", r"\$")

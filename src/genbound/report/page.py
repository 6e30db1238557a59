"""The page: one HTML file with no script, image or font, whose pictures are CSS and SVG."""

import math
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from genbound import __version__
from genbound.core.rounding import confidence, percent
from genbound.report import accounts
from genbound.report.charts import COLOURS, Bar, Line, Lines, shortened, tick_text
from genbound.report.content import Content
from genbound.report.headline import sentence
from genbound.report.proof import can_replay


def render_page(content: Content) -> str:
    page = _templates().get_template("page.html")
    return page.render(content=content, certificate=content.certificate, headline=content.headline)


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("genbound.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    helpers = (can_replay, confidence, sentence, shortened, tick_text)
    geometry = (across, segments, along, up, points)
    templates.globals |= {function.__name__: function for function in (*helpers, *geometry)}
    templates.globals |= {"accounts": accounts, "colours": COLOURS, "version": __version__}
    templates.globals["percent"] = percent
    return templates


def across(span: tuple[float, float], value: float) -> float:
    """Where `value` lies in a range, from 0 to 100."""
    low, high = span
    return round(100 * min(max((value - low) / (high - low), 0.0), 1.0), 2)


def segments(span: tuple[float, float], bar: Bar) -> list[tuple[str, float, float]]:
    """Each part's colour, left edge and width."""
    found, start = [], 0.0
    for colour, length in bar.parts:
        left, right = sorted(across(span, end) for end in (start, start + length))
        if right > left:
            found.append((colour, left, round(right - left, 2)))
        start += length
    return found


def along(chart: Lines, x: float) -> float:
    scale = math.log if chart.log_x else float
    return across((scale(chart.x_span[0]), scale(chart.x_span[1])), scale(x))


def up(chart: Lines, y: float) -> float:
    return across((chart.y_ticks[0], chart.y_ticks[-1]), y)


def points(chart: Lines, line: Line) -> str:
    pairs = zip(line.x, line.y, strict=True)
    return " ".join(f"{along(chart, x):g},{100 - up(chart, y):g}" for x, y in pairs)

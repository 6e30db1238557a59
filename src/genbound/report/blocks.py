"""What a report is made of, apart from how the page, the Markdown and matplotlib show it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

COLOURS = {
    "proved": "#1c5cab",
    "allowance": "#7fb0e8",
    "observed": "#8a94a3",
    "guess": "#c3c9d2",
    "vacuous": "#c98a83",
    "target": "#1b2430",
    "trained": "#8a94a3",
    "fixed": "#c3c9d2",
    "empirical": "#5d6675",
    "complexity": "#c9862b",
    "confidence": "#8f7fc4",
    "held": "#7a4fb0",
}
"""Blue is kept for what is proved."""


@dataclass(frozen=True)
class Bar:
    label: str
    parts: Sequence[tuple[str, float]]
    """Lengths laid end to end from 0, each with a key of `COLOURS`."""
    text: str
    note: str = ""
    mark: float | None = None
    """An observed value, drawn across the bar."""
    tone: str = ""

    @property
    def length(self) -> float:
        return sum(length for _, length in self.parts)

    def laid_out(self) -> Iterator[tuple[str, float, float]]:
        """Each part's colour, start and length."""
        starts = accumulate((length for _, length in self.parts), initial=0.0)
        return ((colour, next(starts), length) for colour, length in self.parts)


@dataclass(frozen=True)
class Bars:
    bars: Sequence[Bar]
    axis: str
    in_percent: bool = True
    rule: tuple[str, float] | None = None
    """A named line across all the bars."""
    legend: Sequence[tuple[str, str]] = ()
    cut_at: float = math.inf
    are_parts: bool = False
    """Whether the bars add up to a whole, which is then the scale."""

    @cached_property
    def span(self) -> tuple[float, float]:
        if self.are_parts:
            return 0.0, sum(bar.length for bar in self.bars)
        ends = [0.0, *(bar.length for bar in self.bars), *(bar.mark or 0.0 for bar in self.bars)]
        if self.rule is not None:
            ends.append(self.rule[1])
        low, high = min(ends), min(max(ends), self.cut_at)
        room = 0.02 * (high - low) or 1.0
        return low - room * (low < 0), high + room

    def across(self, value: float) -> float:
        return _place(value, *self.span)

    def segments(self, bar: Bar) -> Iterator[tuple[str, float, float]]:
        """Each part's colour, left edge and width."""
        for colour, start, length in bar.laid_out():
            left, right = sorted(map(self.across, (start, start + length)))
            if right > left:
                yield colour, left, round(right - left, 2)


@dataclass(frozen=True)
class Line:
    label: str
    colour: str
    x: Sequence[float]
    y: Sequence[float]
    dashed: bool = False


@dataclass(frozen=True)
class Lines:
    lines: Sequence[Line]
    x_axis: str
    y_axis: str
    in_percent: bool = True
    log_x: bool = False
    is_band: bool = False
    """Whether to shade between the two lines. Both axes are then shares."""

    @cached_property
    def x_span(self) -> tuple[float, float]:
        values = [x for line in self.lines for x in line.x] + [0.0, 1.0] * self.is_band
        return min(values), max(values)

    @cached_property
    def x_ticks(self) -> list[float]:
        low, high = self.x_span
        if not self.log_x:
            return [tick for tick in _round_ticks(low, high) if low <= tick <= high]
        powers = range(math.floor(math.log10(low)), math.floor(math.log10(high)) + 1)
        sizes = (1, 3) if high / low < 200 else (1,)
        ticks = (size * 10.0**power for power in powers[:: len(powers) // 6 + 1] for size in sizes)
        return [tick for tick in ticks if low <= tick <= high]

    @cached_property
    def y_ticks(self) -> list[float]:
        values = [0.0, float(self.is_band), *(y for line in self.lines for y in line.y)]
        return _round_ticks(min(values), max(values))

    def across(self, x: float) -> float:
        return _place(*map(math.log if self.log_x else float, (x, *self.x_span)))

    def up(self, y: float) -> float:
        return _place(y, self.y_ticks[0], self.y_ticks[-1])

    def points(self, line: Line) -> list[str]:
        pairs = zip(line.x, line.y, strict=True)
        return [f"{self.across(x):g},{100 - self.up(y):g}" for x, y in pairs]


class Facts(list[tuple[str, ...]]):
    """Each has a name, a text and, if it is a verdict, a tone."""


class Items(list[str]): ...


class Heading(str): ...


class Code(str): ...


Block = str | list[str] | Facts | Bars | Lines
"""A plain text is a paragraph, and so is a plain list, of prose and formulas by turns."""


@dataclass(frozen=True)
class Section:
    id: str
    title: str
    blocks: Sequence[Block]
    style: str = ""
    tag: str = ""
    in_summary: bool = True
    on_page: bool = True


def _place(value: float, low: float, high: float) -> float:
    """Where `value` lies in a range, from 0 to 100."""
    return round(100 * min(max((value - low) / (high - low), 0.0), 1.0), 2)


def _round_ticks(low: float, high: float) -> list[float]:
    """A few round numbers, evenly spaced, that enclose the range."""
    if high - low < 1e-12:
        high = low + 0.01
    rough = (high - low) / 5
    unit = 10.0 ** math.floor(math.log10(rough))
    step = next(unit * size for size in (1, 2, 5, 10) if unit * size >= rough * (1 - 1e-9))
    first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
    return [count * step for count in range(first, last + 1)]


def tick_text(value: float, in_percent: bool = False) -> str:
    for size, suffix in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= max(size, 1e4):
            return f"{value / size:g}{suffix}"
    return (f"{100 * value:g}%" if in_percent else f"{value:,g}").replace("-", "−")


def shortened(text: str, longest: int = 90) -> str:
    """Cut in the middle, since long labels often differ only at one end."""
    return text if len(text) <= longest else f"{text[: longest * 2 // 3]}…{text[-longest // 4 :]}"

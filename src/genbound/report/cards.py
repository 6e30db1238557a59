"""The pictures that prove nothing: a bound's terms, errors, margins and forecasts."""

import math
from collections.abc import Iterator, Sequence

from genbound.certificate.certificate import Certificate
from genbound.certificate.rung import Rung
from genbound.certificate.theorems import THEOREMS
from genbound.certificate.what_if import grown, without_complexity
from genbound.core.errors import InputError
from genbound.core.rounding import percent
from genbound.report.blocks import Bar, Bars, Block, Line, Lines, Section
from genbound.report.content import Content, unit
from genbound.report.diagnostics import Curve
from genbound.tables.wording import counted

_FACTORS = (1, 2, 5, 10, 20, 50, 100)
_FACTORS_IF_VACUOUS = (1, 10, 100, 1_000, 10_000, 100_000, 1_000_000)
_TERMS = {
    "empirical": "base: what would remain with endless rows",
    "complexity": "complexity: the price of choosing the model",
    "confidence": "confidence: the price of a finite sample",
}


def cards(content: Content) -> Iterator[Section]:
    certificate, found = content.certificate, content.diagnostics
    if rungs := found.ladder or _own_rung(certificate):
        is_ladder, chart = bool(found.ladder), _ladder(rungs, certificate)
        title = "The ladder of bounds" if is_ladder else "What the bound is made of"
        blocks: list[Block] = [*[content.ladder_caption] * is_ladder, chart]
        yield Section("ladder", title, blocks, "card", "Terms are diagnostics", is_ladder)
    if found.classes:
        text, bars = "On the held-out rows. These counts bound no class.", []
        if certificate.measure.group:
            text += f" Here each row counts once; in the claim, each {unit(certificate)} does."
        for one in sorted(found.classes, key=lambda c: (-c.errors / c.n_rows, -c.n_rows)):
            rate, note = one.errors / one.n_rows, f"{one.errors:,} wrong of {one.n_rows:,}"
            bars.append(Bar(f"Class {one.label!r}", [("held", rate)], percent(rate), note))
        yield _card("class-errors", "Observed error by class", text, Bars(bars, "observed error"))
    if lines := list(map(_line, found.margins)):
        text = "A margin is the right answer's lead over its best rival."
        shares = Lines(lines, "margin", "share of rows with at most this margin")
        yield _card("margins", "Margin distribution", text, shares)
    if lines := list(map(_line, found.learning)):
        text = "The held-out rows had no say in when the model stopped growing."
        errors = Lines(lines, "rounds of boosting", "observed error", log_x=True)
        yield _card("learning", "Learning curves", text, errors)
    if forecast := more_rows(certificate):
        text = "A forecast, if the observed rates and the model's size stayed."
        yield _card("more-rows", "With more rows", text, forecast)


def _card(key: str, title: str, *blocks: Block) -> Section:
    return Section(key, title, blocks, "card half", "Diagnostic, not proved", in_summary=False)


def _ladder(rungs: Sequence[Rung], certificate: Certificate) -> Bars:
    measure, bars = certificate.measure, []
    for rung in sorted(rungs, key=lambda rung: rung.unclipped):
        text, *notes = rung.in_words(measure)
        bars.append(Bar(rung.name, list(rung.terms().items()), text, ":\n".join(notes)))
    legend, rule = dict(_TERMS), None
    if any("sampling_delta" in rung.claim.evidence for rung in rungs):
        legend["empirical"] += ", plus the Monte Carlo's slack"
    if any(rung.vacuous for rung in rungs):
        rule = f"{measure.shown(measure.cap)}: a bound there proves nothing", measure.cap
    axis, in_percent = "bound", not measure.kind.is_graded
    return Bars(bars, axis, in_percent, rule, list(legend.items()), 1.5 * measure.cap)


def more_rows(certificate: Certificate) -> Lines | None:
    """The bound at multiples of the rows, if the evidence can grow with its rates unchanged."""
    observed, rows, bounds = certificate.empirical_risk, [], []
    for factor in _FACTORS_IF_VACUOUS if certificate.vacuous else _FACTORS:
        try:
            claim = grown(certificate.headline, factor)
        except InputError:
            return None
        is_alike = math.isclose(claim.observed, observed, rel_tol=1e-6, abs_tol=1e-9)
        if not is_alike or claim.n_rows != factor * certificate.n_rows:
            return None
        rows.append(claim.n_rows)
        bounds.append(claim.bound)
    if bounds[-1] >= bounds[0]:
        return None
    name = THEOREMS[certificate.theorem].observed_as.lower()
    if certificate.measure.name != "error" or certificate.measure.baseline is not None:
        name = "observed value"
    lines = [
        Line("forecast of the bound", "held", rows, bounds),
        Line(f"{name}, supposed to stay", "trained", rows, [observed] * len(rows), dashed=True),
    ]
    x_axis = f"{unit(certificate)}s that give the bound"
    return Lines(lines, x_axis, "bound", not certificate.measure.kind.is_graded, log_x=True)


def _own_rung(certificate: Certificate) -> tuple[Rung, ...]:
    """The certificate's bound as a ladder of one, if its theorem charges for complexity."""
    if without_complexity(certificate.evidence) == certificate.evidence:
        return ()
    rung = Rung(certificate.headline, False, 1.0)
    try:
        rung.terms()
    except (ArithmeticError, ValueError):  # the formula has no meaning without its complexity
        return ()
    return (rung,)


def _line(curve: Curve) -> Line:
    colour, rows = ("held", "held-out row") if curve.held_out else ("trained", "training row")
    return Line(counted(curve.n_rows, rows), colour, curve.x, curve.y, not curve.held_out)

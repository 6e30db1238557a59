"""The pictures of diagnostics: the ladder's terms, margins, learning curves and more rows."""

import math
from collections.abc import Sequence

from genbound.certificate.certificate import Certificate
from genbound.certificate.claim import Claim
from genbound.certificate.rung import Rung
from genbound.certificate.theorems import THEOREMS
from genbound.certificate.what_if import with_more_rows, without_complexity
from genbound.core.errors import InputError
from genbound.core.rounding import percent, percent_up
from genbound.report.charts import Bar, Bars, Line, Lines, shortened, tick_text
from genbound.report.diagnostics import ClassErrors, Curve
from genbound.report.headline import unit
from genbound.tables.wording import counted

_FACTORS = (1, 2, 5, 10, 20, 50, 100)
_FACTORS_IF_VACUOUS = (1, 10, 100, 1_000, 10_000, 100_000, 1_000_000)
_TERMS = {
    "empirical": "empirical: what was observed",
    "complexity": "complexity: the price of choosing the model",
    "confidence": "confidence: the price of a finite sample",
}


def own_rung(certificate: Certificate) -> tuple[Rung, ...]:
    """The certificate's bound as a ladder of one, if its theorem charges for complexity."""
    if without_complexity(certificate.evidence) == certificate.evidence:
        return ()
    delta = certificate.budget.delta_for(certificate.share)
    rung = Rung(Claim(certificate.theorem, certificate.evidence, delta), False, 1.0)
    try:
        rung.terms()
    except (
        InputError,
        ArithmeticError,
        ValueError,
    ):  # the formula has no meaning without its complexity
        return ()
    return (rung,)


def ladder_chart(rungs: Sequence[Rung]) -> Bars | None:
    bars = []
    for rung in sorted(rungs, key=lambda rung: rung.unclipped):
        terms = rung.terms()
        note = " + ".join(f"{term:,.1%}" for term in terms.values())
        label = f"{rung.theorem}, on {rung.claim.n_rows:,} {'held-out ' * rung.held_out}rows"
        text = f"≤ {percent_up(rung.unclipped)}"
        if rung.vacuous:
            text = "vacuous"
            if (needed := rung.rows_to_reach(0.999)) is not None:
                note += f"; needs about {tick_text(float(f'{needed:.2g}'))} rows"
        bars.append(Bar(label, list(terms.items()), text, note))
    legend = dict(_TERMS)
    if any("sampling_delta" in rung.claim.evidence for rung in rungs):
        legend["empirical"] += ", plus the Monte Carlo's slack"
    rule = ("100%: a bound that reaches it is vacuous", 1.0)
    return (
        Bars(
            bars,
            "bound on the error",
            rule=rule if any(rung.vacuous for rung in rungs) else None,
            legend=list(legend.items()),
            cut_at=1.5,
        )
        if bars
        else None
    )


def class_chart(classes: Sequence[ClassErrors]) -> Bars | None:
    bars = [
        Bar(
            f"Class {shortened(one.label)!r}",
            [("held", one.errors / one.n_rows)],
            percent(one.errors / one.n_rows),
            f"{one.errors:,} wrong of {one.n_rows:,}",
        )
        for one in sorted(classes, key=lambda one: (-one.errors / one.n_rows, -one.n_rows))
    ]
    return Bars(bars, "observed error") if bars else None


def margin_chart(curves: Sequence[Curve]) -> Lines | None:
    lines = list(map(_line, curves))
    return Lines(lines, "margin", "share of rows with at most this margin") if lines else None


def learning_chart(curves: Sequence[Curve]) -> Lines | None:
    lines = list(map(_line, curves))
    return Lines(lines, "rounds of boosting", "observed error", log_x=True) if lines else None


def _line(curve: Curve) -> Line:
    label = counted(curve.n_rows, "held-out row" if curve.held_out else "training row")
    return Line(
        label, "held" if curve.held_out else "trained", curve.x, curve.y, not curve.held_out
    )


def more_rows_chart(certificate: Certificate) -> Lines | None:
    """The bound at multiples of the rows, if the evidence can be grown with its rates unchanged."""
    delta, observed = certificate.budget.delta_for(certificate.share), certificate.empirical_risk
    rows, bounds = [], []
    for factor in _FACTORS_IF_VACUOUS if certificate.vacuous else _FACTORS:
        try:
            claim = Claim(certificate.theorem, with_more_rows(certificate.evidence, factor), delta)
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
